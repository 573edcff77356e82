//! Lists of cases: the `evals.json` family, trigger sets, `scenarios` files and AutoHarness fixtures.
//! Real files mix their keys, so one reader takes them all.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::case::{Case, note_unread};
use super::keys::{Keys, has_any, is_blank, items, text};
use super::site::{Site, slug};
use super::{MAX_CASES, assertion, rules};
use crate::task::Sourced;

pub const LISTS: &[&str] = &[
    "evals",
    "cases",
    "output_evals",
    "scenarios",
    "test_cases",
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
    "rubric",
    "checks",
];
pub const FORBIDDEN: &[&str] = &["anti_assertions", "must_not", "forbidden_behaviors"];
pub const ACTIVATION: &[&str] = &[
    "expected_skill",
    "expected_skills",
    "skills_expected_to_activate",
    "acceptable_skills",
    "skill_should_trigger",
    "should_trigger",
    "trigger",
    "expect",
    "expect_activation",
];
pub const TRIGGER_LISTS: &[(&str, bool)] = &[("should_trigger", true), ("should_not_trigger", false)];
const SKILL: &[&str] = &["skill_name", "skill", "skill_path"];
/// They say nothing that a trial needs. `expected_script` may be a solution.
const LABELS: &[&str] =
    &["version", "description", "trap", "failure_mode", "note", "notes", "route", "expected_script"];
/// Leaving one of these out would make it another task.
const SHAPING: &[&str] = &["codebase", "turns", "responder", "messages", "conversation", "history"];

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
        for holder in [value, &value["trigger_evals"]] {
            for &(key, wanted) in TRIGGER_LISTS {
                top.all(&[key]);
                cases.extend(items(&holder[key]).iter().map(|query| (key, as_query(query, wanted))));
            }
        }
    }
    if cases.len() > MAX_CASES {
        return Err(format!("{}: a file can have {MAX_CASES} cases at most; split it", site.source));
    } else if cases.is_empty() && has_any(value, &["fixtureVersion"]) {
        return Err(format!("{}: `tasks` is empty; add a task", site.source));
    }
    let (mut tasks, mut unread, mut positions) = (Vec::new(), BTreeSet::new(), [0, 0]);
    for (list, entry) in &cases {
        let keys = Keys::new(entry);
        let is_query = has_any(entry, ACTIVATION)
            && [CHECKS, FORBIDDEN, REFERENCE]
                .iter()
                .all(|names| names.iter().all(|key| is_blank(&entry[key])));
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
            "scenarios" => "scenarios",
            _ if has_any(entry, &["taskDescription"]) => "autoharness",
            _ => "evals",
        };
        let named = keys.text(SKILL).or_else(|| keys.texts(&["skills"]).into_iter().next());
        let expected = || entry["expected_skill"].as_str().filter(|_| site.skill.is_none()).map(String::from);
        let about = site.about(named.or_else(expected).as_deref());
        let name = if is_query { format!("trigger-{name}") } else { name };
        let prompt =
            PROMPT.iter().find_map(|key| entry[key].as_str().filter(|_| keys.text(&[key]).is_some()));
        let mut case = Case::new(about, format, &name, prompt.unwrap_or_default().to_owned());
        let shared = if is_one_case { &keys } else { &top };
        world(&mut case, &keys, shared);
        checks(&mut case, &keys);
        activation(&mut case, entry, &keys, is_query);
        case.task.tags = keys.texts(&["tags", "category"]);
        keys.text(&["split"]).inspect(|split| case.set_split(split));
        case.task.measures = keys.text(&["description"]).unwrap_or_default();
        keys.all(LABELS);
        unread.extend(keys.unread().into_iter().map(String::from));
        tasks.push(case.finish());
    }
    top.all(LABELS);
    top.all(&["fixtureVersion"]);
    unread.extend(top.unread().into_iter().filter(|_| !is_one_case).map(String::from));
    note_unread(&mut tasks, &site, &unread);
    Ok(tasks)
}

/// An entry of a list of queries that should, or should not, activate the skill.
fn as_query(entry: &Value, wanted: bool) -> Value {
    let mut query = if entry.is_object() { entry.clone() } else { json!({ "query": entry }) };
    query["should_trigger"] = wanted.into();
    query
}

fn world(case: &mut Case, keys: &Keys, top: &Keys) {
    for (key, value) in keys.all(SHAPING).into_iter().chain(top.all(&["codebase"])) {
        if !is_blank(value) {
            case.block(key, "it is not supported, and the task would be another without it; put it in the prompt or in `files`");
        }
    }
    let root = keys.text(&["files_root"]).or_else(|| top.text(&["files_root"]));
    stage(case, keys, root.as_deref());
    case.set_timeout("timeout", keys.count(&["timeout", "timeout_seconds"]));
    match keys.count(&["max_turns"]) {
        Ok(turns) => case.task.staging.max_turns = turns.filter(|turns| *turns > 0),
        Err(why) => case.block("max_turns", why),
    }
    let Some(setup) = keys.get(&["setup"]).filter(|setup| !is_blank(setup)) else { return };
    if !setup.is_object() {
        return case
            .block("setup", "only an object with `files`, `commands` or `copy_test_files` is supported");
    }
    let setup = Keys::new(setup);
    if setup.get(&["copy_test_files"]) == Some(&Value::Bool(true)) {
        let (folder, before) = (case.site.folder.clone(), case.task.staging.files.len());
        match case.copy(&folder, Path::new("")) {
            _ if folder.join("SKILL.md").exists() => case.block(
                "setup.copy_test_files",
                "it would copy the skill; move the suite to a folder of its own",
            ),
            Ok(()) if case.task.staging.files.len() == before => {
                case.block("setup.copy_test_files", "the fixtures are missing; add them beside the suite")
            }
            Ok(()) => {}
            Err(why) => case.block("setup.copy_test_files", why),
        }
    }
    stage(case, &setup, None);
    let commands = setup.texts(&["commands"]);
    if !commands.is_empty() {
        case.origin.scripted = true;
        case.task.setup.push(format!("cd {}", case.task.cwd));
        case.task.setup.extend(commands);
    }
    for key in setup.unread() {
        case.block(&format!("setup.{key}"), "it is not supported; use `files` or `commands`");
    }
}

fn stage(case: &mut Case, keys: &Keys, root: Option<&str>) {
    for (key, list) in keys.all(&["files", "input_files", "fixtures"]) {
        match list.as_object().filter(|_| !has_any(list, &["path", "source"])) {
            Some(by_path) => by_path.iter().for_each(|(path, content)| {
                case.stage_entry(key, root, &json!({ "path": path, "content": content }))
            }),
            None => items(list).iter().for_each(|entry| case.stage_entry(key, root, entry)),
        }
    }
}

fn checks(case: &mut Case, keys: &Keys) {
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
        for (index, entry) in items(list).iter().enumerate() {
            assertion::add(case, &format!("{key}[{index}]"), entry, FORBIDDEN.contains(&key));
        }
    }
}

fn activation(case: &mut Case, entry: &Value, keys: &Keys, is_query: bool) {
    let own = case.site.skill.as_ref().map(|skill| skill.names()).unwrap_or_default();
    let acceptable = keys.texts(&["acceptable_skills"]);
    let given = keys.all(ACTIVATION);
    let flag = given.iter().find_map(|(_, value)| value.as_bool());
    let names = given.iter().filter(|(key, value)| *key != "acceptable_skills" && !value.is_boolean());
    let names: Vec<String> =
        names.flat_map(|(_, value)| items(value)).filter_map(text).filter(|name| name != "none").collect();
    if names.iter().any(|name| name.contains(char::is_whitespace)) {
        // `expect` is prose in some files.
        return names.iter().for_each(|prose| assertion::add(case, "expect", &json!(prose), false));
    }
    let checks = match flag {
        _ if !has_any(entry, ACTIVATION) => Vec::new(),
        Some(false) => vec![rules::activation(own, false)],
        Some(true) if names.is_empty() => vec![rules::activation([own, acceptable].concat(), true)],
        _ if !acceptable.is_empty() => vec![rules::activation([names, acceptable].concat(), true)],
        _ if names.is_empty() => vec![rules::activation(own, false)],
        _ => names.into_iter().map(|name| rules::activation(vec![name], true)).collect(),
    };
    for check in checks {
        if is_query {
            case.assert(Some("activation".to_owned()), "activation", "skill_used", Ok(check));
        } else {
            case.derive("activation", check);
        }
    }
}
