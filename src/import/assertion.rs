//! One entry of a list of checks, in the `evals.json` family or a `scenarios` file.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::case::Case;
use super::keys::{Keys, has_any, text};
use super::mechanical;
use super::rules::{self, judge, negated};
use crate::task::Check;

const PROSE: &[&str] =
    &["text", "rubric", "criterion", "criteria", "assertion", "expectation", "description", "statement"];
const JUDGED: &[&str] =
    &["semantic", "llm_judge", "llm", "judge", "rubric", "llm_rubric", "qualitative", "manual", "human"];
const LABELS: &[&str] = &[
    "id", "name", "trap", "weight", "category", "severity", "required", "critical", "note", "notes", "tags",
];

/// Whether an object has the keys of one check.
pub fn is_one(entry: &Value) -> bool {
    has_any(entry, PROSE) || has_any(entry, &["type", "kind", "check"])
}

/// `forbidden` is for a list of what must not happen.
pub fn add(case: &mut Case, key: &str, entry: &Value, forbidden: bool) {
    let flat = flattened(entry);
    let (entry, keys) = (&flat, Keys::new(&flat));
    let words = keys.all(&["type", "kind", "check"]).into_iter().filter_map(|(_, word)| word.as_str());
    // `check` holds a kind in some files, and prose in others.
    let is_word =
        |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'-'));
    let (kinds, sentences): (Vec<&str>, Vec<&str>) = words.partition(is_word);
    let kind = kinds.first().map(|kind| kind.to_lowercase().replace('-', "_"));
    let prose = text(entry).or_else(|| sentences.first().map(|&s| s.to_owned())).or_else(|| keys.text(PROSE));
    keys.all(PROSE);
    keys.all(LABELS);
    let has_operands = !keys.unread().is_empty();
    let private_scope = keys
        .text(&["scope"])
        .filter(|scope| !["full", "all", "output", "response"].contains(&scope.as_str()));
    let made = match (kind.as_deref(), prose) {
        (None, None) if !has_operands && keys.text(&["name"]).is_some() => {
            Ok(judged(case, &keys.text(&["name"]).unwrap_or_default(), forbidden))
        }
        (None, None) => Err("it has no prose and no `type`; write it as a sentence".to_owned()),
        (None, Some(prose)) => Ok(judged(case, &with_details(prose, entry, &keys), forbidden)),
        (Some(kind), prose) if JUDGED.contains(&kind) => {
            match prose.or_else(|| keys.text(&["value", "prompt"])) {
                Some(prose) => Ok(judged(case, &with_details(prose, entry, &keys), forbidden)),
                None => Err("it has nothing to judge; add `text`".to_owned()),
            }
        }
        (Some(kind), Some(prose)) if !has_operands || private_scope.is_some() => {
            case.note_of_file("typed checks with only prose to go by, or with a `scope` of their own, are judged by their prose");
            let typed = format!("{prose} (The suite calls this a `{kind}` check.)");
            Ok(judged(case, if private_scope.is_some() { &prose } else { &typed }, forbidden))
        }
        (Some(_), None) if private_scope.is_some() => {
            Err("its `scope` has a private meaning; write it as a sentence".to_owned())
        }
        (Some(kind), _) => mechanical::check(case, kind, &keys).map(|check| {
            let not = forbidden && !check.negated;
            negated(check, not)
        }),
    };
    let made = made
        .and_then(|check| rules::weighted(check, keys.get(&["weight"]).filter(|weight| weight.is_number())));
    case.assert(keys.text(&["id", "name"]), key, kind.as_deref().unwrap_or("unknown"), made);
}

/// Some files keep a check's operands under `config`.
fn flattened(entry: &Value) -> Value {
    let Some((outer, inner)) = entry.as_object().zip(entry["config"].as_object()) else {
        return entry.clone();
    };
    outer.clone().into_iter().filter(|(key, _)| key != "config").chain(inner.clone()).collect()
}

/// Whatever else an entry says, the judge should know.
fn with_details(prose: String, entry: &Value, keys: &Keys) -> String {
    let details: Vec<String> = keys.unread().iter().map(|key| format!("{key}: {}", entry[key])).collect();
    if details.is_empty() { prose } else { format!("{prose} ({})", details.join("; ")) }
}

fn judged(case: &mut Case, prose: &str, forbidden: bool) -> Check {
    static NEGATIVE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)^\W*(no\b|never\b|avoids?\b|not\b|(\w+ ){0,3}((does|do|did|must|should|is|are) ?(not|n['’]t|never)\b))";
        Regex::new(pattern).expect("a valid constant")
    });
    static NEEDS_SKILL: LazyLock<Regex> = LazyLock::new(|| {
        let subject = r"((the )?(agent|assistant|model|claude) )?(should |must |first )?";
        let verb = "(read|load|open|consult|invoke|activate|trigger|use)(s|d|ed)?";
        Regex::new(&format!(r"(?i)^{subject}{verb} (the |this )?(\S+ )?(\S*SKILL\.md|skill($|[ .,]))"))
            .expect("a valid constant")
    });
    if forbidden && !NEGATIVE.is_match(prose) {
        return judge(format!("The agent avoided this, which is forbidden: {prose}"), None);
    }
    let reviews_a_skill = case.task.staging.files.iter().any(|file| file.path.ends_with("SKILL.md"));
    let unscored = NEEDS_SKILL.is_match(prose) && !reviews_a_skill;
    if unscored {
        case.note_of_file("checks that the skill was read or used are shown but not scored, as only an arm with it could pass");
    }
    Check { unscored, ..judge(prose, None) }
}
