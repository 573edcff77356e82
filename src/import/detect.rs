//! What a file is, by its content.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use super::activation;
use super::evals::{LISTS, PROMPT, has_outcome};
use super::keys::{has_any, items};
use crate::text::decode;
use crate::{data, task};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// The `evals.json` family, trigger sets, `scenarios` files and AutoHarness fixtures.
    Cases,
    Promptfoo,
    Results,
}

/// How much of a file is searched for a suite's keys before it is parsed.
pub const GLANCE: usize = 256 << 10;

/// With `expected`, the file's place or the user says that it is a suite, so less evidence will do.
pub fn format(value: &Value, expected: bool) -> Option<Format> {
    let lists = || LISTS.iter().filter_map(|key| value.get(key)?.as_array());
    let cases = || lists().flatten().chain(items(value));
    let is_test = |test: &Value| test["assert"].is_array() && (has_any(test, &["vars"]) || expected);
    let is_ours = |task: &Value| has_any(task, &["checks", "oracle"]) && !has_any(task, &["expected_output"]);
    let is_case = |case: &Value| {
        let has_text = |keys: &[&str]| keys.iter().any(|key| case[key].is_string());
        let of_skills = ["expected_behavior", "expected_behaviors", "should_trigger", "expected_skill"];
        // Tests of an API have a `query` or an `input`, and assertions too.
        has_text(&["prompt", "question", "taskDescription"])
            && has_any(case, &["assertions", "expectations", "expectedBehavior"])
            || has_text(PROMPT)
                && (has_any(case, &of_skills)
                    || expected && (has_outcome(case) || has_any(case, activation::KEYS)))
    };
    let in_evals = |case: &Value| has_any(case, PROMPT) || expected && case.is_object();
    let has_tests = has_any(value, &["tests", "defaultTest"]);
    if is_results(value, cases(), expected) {
        Some(Format::Results)
    } else if has_tests
        && has_any(value, &["prompts"])
        && (expected || has_any(value, &["providers", "targets"]))
        || cases().any(|test| is_test(test) && !has_any(test, PROMPT))
        || has_tests && has_any(&value["defaultTest"], &["assert"])
    {
        Some(Format::Promptfoo)
    } else if is_ours(value)
        || value["schema_version"] == 2 && has_any(value, &["prompt", "tasks"])
        || items(&value["tasks"]).iter().any(is_ours)
    {
        None
    } else {
        let found = cases().any(is_case)
            || value["evals"].as_array().is_some_and(|cases| cases.iter().any(in_evals))
            || has_any(value, &["fixtureVersion"]) && has_any(value, &["tasks"])
            || expected && !activation::queries(value).is_empty()
            || value["should_trigger"].is_array() && value["should_not_trigger"].is_array();
        found.then_some(Format::Cases)
    }
}

/// Saved results repeat their suite's keys, and add what happened.
fn is_results<'a>(value: &'a Value, cases: impl Iterator<Item = &'a Value>, expected: bool) -> bool {
    let graded = |check: &Value| check["passed"].is_boolean() && has_any(check, &["evidence"]);
    let ran = |case: &Value| {
        has_any(case, &["trigger_rate"]) && has_any(case, PROMPT)
            || ["expectations", "assertions", "assertion_results"]
                .iter()
                .any(|key| items(&case[key]).iter().any(graded))
            || has_any(case, &["eval_id"]) && has_any(case, &["configuration", "run_number"])
            || case["arms"].is_object() && expected && has_any(value, &["cases"])
    };
    cases.chain(["results", "query_results", "runs"].iter().flat_map(|key| items(&value[key]))).any(ran)
        || has_any(&value["run_summary"], &["with_skill", "without_skill"])
        || has_any(value, &["evalId"]) && has_any(value, &["results"])
        || has_any(value, &["harnessSuccessRate"])
}

pub fn is_data(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| ["json", "yaml", "yml"].iter().any(|ours| end.eq_ignore_ascii_case(ours)))
}

/// Whether a path speaks of evals.
pub fn is_expected(path: &Path) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)(^|[^a-z])(evals?|evaluations?|triggers?|promptfoo(config)?)([^a-z]|$)";
        Regex::new(pattern).expect("a valid constant")
    });
    WORD.is_match(path.as_os_str().as_encoded_bytes())
}

/// Whether a file's name alone says that it is a suite, so that it must not be passed over if it is broken.
pub fn is_named_as_suite(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == "evals.json" || name.starts_with("promptfooconfig")
}

/// Whether a file has a key that some suite has. Most files stop here, unparsed.
pub fn is_worth_parsing(bytes: &[u8]) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let keys = "evals|assert|assertions|expectations|expected_behaviors?|expectedBehavior|should_trigger|expected_skill\
            |prompts|fixtureVersion|harnessSuccessRate|evidence|run_summary|evalId|eval_id|trigger_rate|prompt|checks";
        Regex::new(&format!(r#"(?-u)\b({keys})["']?\s*:"#)).expect("a valid constant")
    });
    let start = &bytes[..bytes.len().min(GLANCE)];
    // UTF-16 has a zero beside each letter.
    if start.iter().take(4).any(|&byte| byte == 0) {
        return KEY.is_match(&start.iter().copied().filter(|&byte| byte != 0).collect::<Vec<_>>());
    }
    KEY.is_match(start)
}

/// Whether a file holds tasks, their answers or saved results, and so must stay out of every arm.
/// `path` is below the repository's root.
pub fn is_suite_part(path: &Path, bytes: &[u8]) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let folders = || path.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
    let in_evals = || folders().any(is_evals_folder);
    let says = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    if name.ends_with(".md") {
        let is_grader = folders().next_back() == Some("graders");
        return (name == "prompt.md" || is_grader) && in_evals() || is_grader && is_typed_grader(bytes);
    } else if path == Path::new(super::CONFIG_FILE) {
        // It says where the suites are, and an edit to it is no change to a skill.
        return true;
    } else if name == "task.toml" {
        return says("[verifier]");
    } else if !is_data(path) {
        return false;
    }
    let is_case = || in_evals() || says("schema_version") && (says("graders") || says("execution"));
    let may_be = is_expected(path) || is_worth_parsing(bytes);
    if name == "evals.json" || name == "case.yaml" && is_case() || may_be && task::is_task_file(path, bytes) {
        return true;
    }
    // A skill that teaches how to write evals ships samples of them.
    let shipped = ["assets", "references", "templates", "examples"];
    if !may_be || folders().any(|folder| shipped.contains(&folder)) && !in_evals() {
        return false;
    }
    data::parse(name, bytes).is_ok_and(|value| format(&value, is_expected(path)).is_some())
}

pub fn is_evals_folder(name: &str) -> bool {
    matches!(name.trim_start_matches('.'), "eval" | "evals" | "evaluation" | "evaluations")
}

fn is_typed_grader(bytes: &[u8]) -> bool {
    let typed = |text: String| {
        let head = super::keys::front_matter(&text).0.and_then(|head| data::yaml(head).ok())?;
        Some(super::plugin_eval::GRADERS.contains(&head["type"].as_str()?))
    };
    decode(bytes).ok().and_then(typed).unwrap_or(false)
}
