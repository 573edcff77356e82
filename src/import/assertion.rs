//! One entry of a list of checks, in the `evals.json` family or a `scenarios` file.

use serde_json::Value;

use super::case::Case;
use super::keys::{Keys, has_any, text};
use super::rules::{self, judge, negated};
use super::{mechanical, wording};
use crate::task::Check;

const PROSE: &[&str] =
    &["text", "rubric", "criterion", "criteria", "assertion", "expectation", "description", "statement"];
const JUDGED: &[&str] =
    &["semantic", "llm_judge", "llm", "judge", "rubric", "llm_rubric", "qualitative", "manual", "human"];
const LABELS: &[&str] = &[
    "id", "name", "trap", "weight", "category", "severity", "required", "critical", "note", "notes", "tags",
];

pub const NO_PROSE: &str = "it has no prose and no `type`; write it as a sentence";

/// Whether an object has the keys of one check.
pub fn is_one(entry: &Value) -> bool {
    has_any(entry, PROSE) || has_any(entry, &["type", "kind", "check"])
}

/// `forbidden` is for a list of what must not happen.
pub fn add(case: &mut Case, key: &str, entry: &Value, forbidden: bool) {
    let mut flat = flattened(entry);
    // A boolean says whether the check should hold. Anything else there is an operand.
    let expected = flat["expected"].as_bool();
    if let Some(fields) = flat.as_object_mut().filter(|_| expected.is_some()) {
        fields.remove("expected");
    }
    let denied = expected == Some(false);
    let mut as_written = false;
    let mut judged = |case: &Case, prose: &str| {
        let inverted = forbidden && !denied && !wording::is_negative(prose);
        as_written = forbidden && !inverted;
        negated(by_prose(case, prose, inverted), denied)
    };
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
            Ok(judged(case, &keys.text(&["name"]).unwrap_or_default()))
        }
        (None, None) => Err(NO_PROSE.to_owned()),
        (None, Some(prose)) => Ok(judged(case, &with_details(prose, entry, &keys))),
        (Some(kind), prose) if JUDGED.contains(&kind) => {
            match prose.or_else(|| keys.text(&["value", "prompt"])) {
                Some(prose) => Ok(judged(case, &with_details(prose, entry, &keys))),
                None => Err("it has nothing to judge; add `text`".to_owned()),
            }
        }
        (Some(kind), Some(prose)) if !has_operands || private_scope.is_some() => {
            case.note_of_file("typed checks with only prose to go by, or with a `scope` of their own, are judged by their prose");
            let typed = format!("{prose} (The suite calls this a `{kind}` check.)");
            Ok(judged(case, if private_scope.is_some() { &prose } else { &typed }))
        }
        (Some(_), None) if private_scope.is_some() => {
            Err("its `scope` has a private meaning; write it as a sentence".to_owned())
        }
        (Some(kind), _) => mechanical::check(case, kind, &keys, denied).map(|check| {
            as_written = forbidden && check.negated;
            let not = forbidden && !check.negated;
            negated(check, not)
        }),
    };
    let (is_made, of_skill) = (made.is_ok(), made.as_ref().is_ok_and(|check| check.unscored));
    let made = made
        .and_then(|check| rules::weighted(check, keys.get(&["weight"]).filter(|weight| weight.is_number())));
    case.assert(keys.text(&["id", "name"]), key, kind.as_deref().unwrap_or("unknown"), made);
    let id = case.origin.listed.last().filter(|_| is_made).map(|listed| listed.id.clone());
    case.of_skill.extend(id.clone().filter(|_| of_skill));
    case.as_written.extend(id.filter(|_| as_written));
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

fn by_prose(case: &Case, prose: &str, inverted: bool) -> Check {
    let used = wording::skill_use(case, prose);
    let start = if inverted { "The agent avoided this, which is forbidden: " } else { "" };
    // The judge is shown a plugin's files being read only for a check that speaks of a skill.
    let file = used.filter(|_| !prose.to_lowercase().contains("skill"));
    let end = file.map(|file| format!(" ({file} is a file of the skill.)")).unwrap_or_default();
    Check { unscored: used.is_some(), ..judge(format!("{start}{prose}{end}"), None) }
}
