//! Lists of cases: the `evals.json` family, trigger sets, `scenarios` files and AutoHarness fixtures.
//! Real files mix their keys, so one reader takes them all.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::case::{Case, note_unread};
use super::keys::{Keys, has_any, is_blank, items, text};
use super::site::{Site, slug};
use super::{MAX_CASES, activation, assertion, setting};
use crate::task::Sourced;

pub const LISTS: &[&str] = &[
    "evals",
    "cases",
    "output_evals",
    "scenarios",
    "stimuli",
    "test_cases",
    "testCases",
    "tests",
    "evaluations",
    "tasks",
    "trigger_evals",
    "queries",
    "eval_queries",
    "prompts",
];
pub const PROMPT: &[&str] =
    &["prompt", "question", "task", "query", "taskDescription", "q", "user_prompt", "input", "text"];
pub const REFERENCE: &[&str] = &["expected_output", "ground_truth", "expected_outcome", "expected"];
pub const CHECKS: &[&str] = &[
    "assertions",
    "expectations",
    "expected_behavior",
    "expected_behaviors",
    "expectedBehavior",
    "success_criteria",
    "evaluation_criteria",
    "acceptance_criteria",
    "graders",
    "rubric",
    "checks",
];
pub const FORBIDDEN: &[&str] = &["anti_assertions", "must_not", "forbidden_behaviors"];
/// Lists whose every item is a check of one type: the key, the type, and the item's name in it.
const SHORTHAND: &[(&str, &str, &str)] = &[
    ("must_include", "contains", "value"),
    ("must_contain", "contains", "value"),
    ("must_avoid", "not_contains", "value"),
    ("must_not_include", "not_contains", "value"),
    ("must_not_contain", "not_contains", "value"),
    ("expect_tools", "tool_used", "tool"),
    ("reject_tools", "not_tool_used", "tool"),
];
const SKILL: &[&str] = &["skill_name", "skill", "skill_path"];
/// They say nothing that a trial needs. `expected_script` may be a solution.
const LABELS: &[&str] =
    &["version", "description", "trap", "failure_mode", "note", "notes", "route", "expected_script"];

/// Whether a case says anything of its outcome, as a trigger query does not.
pub fn has_outcome(case: &Value) -> bool {
    let shorthand = SHORTHAND.iter().map(|(key, ..)| key);
    CHECKS.iter().chain(FORBIDDEN).chain(REFERENCE).chain(shorthand).any(|key| !is_blank(&case[key]))
}

pub fn read(site: &Site, value: &Value) -> Result<Vec<Sourced>, String> {
    let top = Keys::new(value);
    let site = site.about(top.text(SKILL).as_deref());
    let mut cases: Vec<(&str, Value)> = Vec::new();
    let is_one_case =
        PROMPT.iter().any(|key| value[key].is_string()) && !LISTS.iter().any(|key| value[key].is_array());
    if is_one_case || value.is_array() {
        cases.extend(items(value).iter().map(|case| ("", case.clone())));
    } else {
        for (key, list) in top.all(LISTS) {
            cases.extend(list.as_array().into_iter().flatten().map(|case| (key, case.clone())));
        }
        cases.extend(activation::queries(value).into_iter().map(|query| ("", query)));
        top.all(&["skills", "should_trigger", "should", "should_not_trigger", "should_not"]);
    }
    if cases.len() > MAX_CASES {
        return Err(format!("{}: a file can have {MAX_CASES} cases at most; split it", site.source));
    } else if cases.is_empty() && has_any(value, &["fixtureVersion"]) {
        return Err(format!("{}: `tasks` is empty; add a task", site.source));
    }
    let (mut tasks, mut unread, mut positions) = (Vec::new(), BTreeSet::new(), [0, 0]);
    for (list, entry) in &cases {
        let keys = Keys::new(entry);
        let is_query = has_any(entry, activation::KEYS) && !has_outcome(entry);
        let position = &mut positions[usize::from(is_query)];
        *position += 1;
        let stem = site.path.file_stem().filter(|stem| is_one_case && *stem != "evals");
        let name =
            keys.all(&["id", "eval_id", "name", "eval_name"]).into_iter().filter_map(|(_, name)| text(name));
        let name = name
            .chain(stem.map(|stem| stem.to_string_lossy().into_owned()))
            .find(|name| !slug(name).is_empty());
        let name = name.unwrap_or_else(|| position.to_string());
        let format = match *list {
            _ if is_query => "triggers",
            "scenarios" | "stimuli" => "scenarios",
            _ if has_any(entry, &["taskDescription"]) => "autoharness",
            _ => "evals",
        };
        let named = keys.text(SKILL).or_else(|| keys.labels(&["skills"]).into_iter().next());
        let expected = || entry["expected_skill"].as_str().filter(|_| site.skill.is_none()).map(String::from);
        let about = site.about(named.or_else(expected).as_deref());
        let name = if is_query { format!("trigger-{name}") } else { name };
        let prompt =
            PROMPT.iter().find_map(|key| entry[key].as_str().filter(|_| keys.text(&[key]).is_some()));
        let mut case = Case::new(about, format, &name, prompt.unwrap_or_default().to_owned());
        let shared = if is_one_case { &keys } else { &top };
        setting::read(&mut case, &keys, shared);
        checks(&mut case, entry, &keys);
        if value.is_array() && has_any(entry, &["checks"]) {
            advise_tasks_key(&mut case);
        }
        activation::read(&mut case, entry, &keys, is_query);
        case.task.tags = keys.labels(&["tags", "category"]);
        keys.text(&["split"]).inspect(|split| case.set_split(split));
        case.task.measures = keys.text(&["description"]).unwrap_or_default();
        keys.all(LABELS);
        refuse_private_checks(&mut case, entry, &keys);
        unread.extend(keys.unread().into_iter().map(String::from));
        tasks.push(case.finish());
    }
    top.all(LABELS);
    top.all(&["fixtureVersion"]);
    unread.extend(top.unread().into_iter().filter(|_| !is_one_case).map(String::from));
    note_unread(&mut tasks, &site, &unread);
    Ok(tasks)
}

/// An unknown list whose name says that it holds checks. To run without it would score another task.
fn refuse_private_checks(case: &mut Case, entry: &Value, keys: &Keys) {
    let names_checks = |key: &str| {
        key.starts_with("must_") || ["scorer", "assert", "criteri"].iter().any(|word| key.contains(word))
    };
    let holds_some = |value: &Value| (value.is_array() || value.is_object()) && !is_blank(value);
    for key in keys.unread().into_iter().filter(|key| names_checks(key) && holds_some(&entry[key])) {
        let why = "it seems to hold checks of a private kind; write them as sentences in `assertions`";
        case.assert(Some(key.to_owned()), key, key, Err(why.to_owned()));
    }
}

/// A bare list is read as another tool's, whose checks are not ours.
fn advise_tasks_key(case: &mut Case) {
    let is_json = case.site.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
    let version = if is_json { ", beside `\"schema_version\": 2`" } else { "" };
    let advice = format!("if these are pairtrial's own tasks, put the list under `tasks:`{version}");
    for problem in case.origin.unsupported.iter_mut().filter(|problem| problem.contains(": checks[")) {
        *problem =
            problem.replace(assertion::NO_PROSE, &format!("{advice}; otherwise write it as a sentence"));
    }
}

fn checks(case: &mut Case, entry: &Value, keys: &Keys) {
    let reference = keys.all(REFERENCE).into_iter().map(|(_, value)| value).filter(|value| !is_blank(value));
    let reference: Vec<String> =
        reference.map(|value| text(value).unwrap_or_else(|| value.to_string())).collect();
    case.task.reference = (!reference.is_empty()).then(|| reference.join("\n\n"));
    let lists: Vec<_> = keys.all(CHECKS).into_iter().filter(|(_, list)| !is_blank(list)).collect();
    if ["assertions", "expectations"].iter().all(|name| lists.iter().any(|(key, _)| key == name)) {
        case.note_of_file(
            "`assertions` and `expectations` are both kept, so a point that is in both counts twice",
        );
    }
    for (key, list) in lists.into_iter().chain(keys.all(FORBIDDEN)).filter(|(_, list)| !is_blank(list)) {
        // A map from names to prose, as against one check that is an object.
        let named =
            list.as_object().filter(|map| map.values().all(Value::is_string) && !assertion::is_one(list));
        let named: Option<Vec<Value>> =
            named.map(|map| map.iter().map(|(id, text)| json!({ "id": id, "text": text })).collect());
        for (index, entry) in named.as_deref().unwrap_or(items(list)).iter().enumerate() {
            if key == "graders"
                && entry.as_object().is_some_and(|grader| grader.len() == 1)
                && ["prompt", "pairwise"].iter().any(|kind| entry["type"] == *kind)
            {
                case.note_of_file("`prompt` and `pairwise` graders only say how to judge the `rubric`; each line of it is judged by itself");
            } else {
                assertion::add(case, &format!("{key}[{index}]"), entry, FORBIDDEN.contains(&key));
            }
        }
    }
    let constraints = Keys::new(
        entry
            .get("constraints")
            .filter(|map| map.is_object() && keys.get(&["constraints"]).is_some())
            .unwrap_or(&Value::Null),
    );
    for &(key, kind, name) in SHORTHAND {
        let lists = [keys.get(&[key]), constraints.get(&[key])].into_iter().flatten();
        for (index, item) in lists.filter(|list| !is_blank(list)).flat_map(items).enumerate() {
            let key = format!("{key}[{index}]");
            match text(item) {
                Some(item) => assertion::add(case, &key, &json!({ "type": kind, name: item }), false),
                None => case.assert(None, &key, kind, Err("it is not text; write it as a string".to_owned())),
            }
        }
    }
    for key in constraints.unread() {
        case.assert(
            Some(key.to_owned()),
            &format!("constraints.{key}"),
            key,
            Err("it is not supported; write it as a sentence in `rubric`".to_owned()),
        );
    }
}
