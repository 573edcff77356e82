//! Which skills a case expects to be used, and the shapes of trigger sets.

use serde_json::{Value, json};

use super::assertion;
use super::case::Case;
use super::keys::{Keys, is_blank, items, text};
use super::rules::activation;

pub const KEYS: &[&str] = &[
    "expected_skill",
    "expected_skills",
    "skills_expected_to_activate",
    "acceptable_skills",
    "skill_should_trigger",
    "should_trigger",
    "trigger",
    "expect",
    "expect_activation",
    "forbid",
];
/// Lists of queries, and whether each should activate the skill.
pub const LISTS: &[(&str, bool)] =
    &[("should_trigger", true), ("should", true), ("should_not_trigger", false), ("should_not", false)];

/// The queries of a file's two lists, as cases. The lists may be under `trigger_evals`, or under each of `skills`.
pub fn queries(file: &Value) -> Vec<Value> {
    let by_skill = file["skills"].as_object().into_iter().flatten().map(|(name, lists)| (Some(name), lists));
    let mut queries = Vec::new();
    for (skill, holder) in [(None, file), (None, &file["trigger_evals"])].into_iter().chain(by_skill) {
        for &(key, wanted) in LISTS {
            for entry in holder[key].as_array().into_iter().flatten() {
                let mut query = if entry.is_object() { entry.clone() } else { json!({ "query": entry }) };
                query["should_trigger"] = wanted.into();
                if let Some(skill) = skill {
                    query["skill"] = skill.as_str().into();
                }
                queries.push(query);
            }
        }
    }
    queries
}

/// `is_query` is for a case that asks nothing else, so that this is its assertion.
pub fn read(case: &mut Case, entry: &Value, keys: &Keys, is_query: bool) {
    keys.all(KEYS);
    let own = case.own_skill();
    let acceptable = keys.labels(&["acceptable_skills"]);
    let mut checks = Vec::new();
    for (&key, value) in KEYS.iter().filter_map(|key| Some((key, entry.get(key)?))) {
        let is_name = |item: &Value| item.as_str().is_some_and(|name| !name.contains(char::is_whitespace));
        let names: Vec<String> = items(value).iter().filter_map(text).filter(|name| name != "none").collect();
        let any_of = |names: Vec<String>| activation([names, acceptable.clone()].concat(), true);
        if is_query && key.ends_with("trigger") && is_blank(value) {
            case.block(key, "it is blank; write true or false");
        }
        match (key, value) {
            (_, Value::Bool(true)) if own.is_empty() => checks.push(activation(Vec::new(), true)),
            (_, Value::Bool(true)) => checks.push(any_of(own.clone())),
            (_, Value::Bool(false)) => checks.push(activation(own.clone(), false)),
            ("acceptable_skills", _)
                if items(value).iter().all(is_name) && (!checks.is_empty() || names.is_empty()) => {}
            // In some files these two hold checks, and no skills.
            ("expect" | "forbid", _) if !items(value).iter().all(is_name) => {
                items(value).iter().for_each(|check| assertion::add(case, key, check, key == "forbid"));
            }
            _ if !items(value).iter().all(is_name) => {
                let why = "it must be true, false or the name of a skill".to_owned();
                case.assert(Some("activation".to_owned()), key, "skill_used", Err(why));
            }
            ("forbid", _) => checks.extend((!names.is_empty()).then(|| activation(names, false))),
            ("expect", _) if names.is_empty() => checks.push(activation(names, false)),
            _ if names.is_empty() => checks.push(activation(own.clone(), false)),
            _ if key == "expect" || !acceptable.is_empty() => checks.push(any_of(names)),
            _ => checks.extend(names.into_iter().map(|name| activation(vec![name], true))),
        }
    }
    checks.dedup();
    for check in checks {
        if is_query {
            case.assert(Some("activation".to_owned()), "activation", "skill_used", Ok(check));
        } else {
            case.derive("activation", check);
        }
    }
}
