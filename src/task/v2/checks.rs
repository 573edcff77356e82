//! A task's checks: their kinds, their options and their ids.

use serde_json::Value;

use super::files::Shelf;
use super::rules::rule;
use super::schema::{self, MODIFIERS};
use super::values::slug;
use crate::task::document::Field;
use crate::task::{Check, FilesRule, Role, Rule, RunRule, WorldRule};
use crate::text::{one_line, suggest};

/// A check whose id and scoring may still depend on the others.
#[derive(Clone)]
pub struct Draft<'a> {
    field: Field<'a>,
    check: Check,
    named: bool,
    scored: Option<bool>,
}

pub fn draft<'a>(field: &Field<'a>, cwd: &str, shelf: &Shelf) -> Option<Draft<'a>> {
    let check = asked(field, cwd, shelf, false);
    if !field.is_object() {
        return Some(Draft { field: field.clone(), check: check?, named: false, scored: None });
    }
    let keys = field.object()?;
    let role = keys.optional("role", |role| role.choice(&Role::ALL.map(|role| (role.as_str(), role))));
    let (weight, scored) =
        (keys.optional("weight", Field::positive), keys.optional("scored", Field::boolean));
    let id = keys.optional("id", |field| match field.text()? {
        id if id.len() <= 64 && crate::task::v1::is_name(id, '_') => Some(id.to_owned()),
        _ => field.expected("up to 64 lower-case letters, digits and underscores"),
    })?;
    let (check, named) = (check?, id.is_some());
    let check =
        Check { id: id.unwrap_or(check.id), role: role?.unwrap_or(check.role), weight: weight?, ..check };
    Some(Draft { field: field.clone(), check, named, scored: scored? })
}

/// What a check asks, under an id that says so.
fn asked(field: &Field, cwd: &str, shelf: &Shelf, under_not: bool) -> Option<Check> {
    let (kind, value) = match field.peek_text() {
        Some(sentence) => match mistyped(sentence) {
            Some(fix) => return field.problem(format_args!(
                "looks like a mistyped check; write `{fix}` with no quotes around it, or put `judge:` before a sentence for the judge"
            )),
            None => ("judge", field.clone()),
        },
        None if field.is_object() => kind(field, under_not)?,
        None => return field.expected("a sentence for the judge, or a check such as `reply_contains: done`"),
    };
    if kind != "not" {
        let id = slug(&format!("{kind} {}", words(&value.to_json())), "_", 40);
        return Some(Check::new(id, rule(kind, &value, cwd, shelf)?));
    }
    let check = asked(&value, cwd, shelf, true)?;
    if asks_for_several(&check.rule) {
        return value.problem("would pass if just one of these were missing; write a `not` for each");
    }
    Some(Check { id: format!("not_{}", check.id), negated: true, ..check })
}

/// The check that was meant by a sentence such as `file:a.txt` or `reply_contains OK`.
fn mistyped(sentence: &str) -> Option<String> {
    let sentence = sentence.trim();
    let end = sentence.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(sentence.len());
    let (word, rest) = (&sentence[..end], sentence[end..].trim_start());
    // A sentence may well start with `File:`, but not with `Reply_contains`.
    let kind = if word.contains('_') { word.to_lowercase() } else { word.to_owned() };
    let is_kind = schema::keys("check_map").contains(&kind.as_str()) && !MODIFIERS.contains(&kind.as_str());
    let value = rest.trim_start_matches([':', '=', ' ']);
    (is_kind && (kind.contains('_') || rest.starts_with(':'))).then(|| {
        format!("{kind}: {}", if value.is_empty() { "VALUE".to_owned() } else { one_line(value, 60) })
    })
}

/// The one key that says what to check, and its value.
fn kind<'a>(field: &Field<'a>, under_not: bool) -> Option<(&'a str, Field<'a>)> {
    let keys = field.object()?;
    let (mut kinds, mut others) = (schema::keys("check_map"), Vec::new());
    kinds.retain(|key| !MODIFIERS.contains(key));
    let found: Vec<&str> = keys.keys().filter(|key| kinds.contains(key)).collect();
    others.extend(keys.keys().filter(|key| !kinds.contains(key) && !MODIFIERS.contains(key)));
    match (found.as_slice(), others.first()) {
        ([], _) if others.contains(&"kind") => field.problem(
            "has `kind`, as in version 1; here the kind is the key, as in `path_present: notes.txt`",
        ),
        ([], Some(words)) if words.contains(' ') => {
            field.problem("holds `: `, so YAML reads it as a key; put the sentence in quotes")
        }
        ([], Some(word)) => {
            field.problem(format_args!("has no kind `{}`; {}", one_line(word, 60), suggest(word, &kinds)))
        }
        ([], None) => field.problem(format_args!("asks nothing; add one of {}", kinds.join(", "))),
        (["not"], _) if under_not => field.problem("holds another `not`; remove both"),
        ([kind], _) => {
            keys.allow_keys(&[kind], if under_not { &[] } else { &MODIFIERS });
            Some((kind, keys.get(kind)?))
        }
        ([one, another, ..], _) => {
            field.problem(format_args!("has both `{one}` and `{another}`; start each check with its own `-`"))
        }
    }
}

fn asks_for_several(rule: &Rule) -> bool {
    match rule {
        Rule::Run(RunRule::Reply { search } | RunRule::Transcript { search })
        | Rule::Files(FilesRule::FileContains { search, .. }) => search.patterns.len() > 1,
        Rule::World(WorldRule::RefPresent { refs, .. }) => refs.len() > 1,
        _ => false,
    }
}

/// The values that tell a check from others of its kind, whatever the order of their keys.
fn words(value: &Value) -> String {
    const TELLING: [&str; 13] = [
        "path", "name", "text", "run", "at", "contains", "matches", "input", "first", "then", "refs", "head",
        "value",
    ];
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(" "),
        Value::Object(keys) => TELLING.map(|key| keys.get(key).map(words).unwrap_or_default()).join(" "),
        Value::Null | Value::Bool(_) => String::new(),
    }
}

/// Makes the ids distinct, in a way that the order of the checks does not change.
pub fn finish(drafts: &[Draft], task: &Field) -> Option<Vec<Check>> {
    // Only an arm with the skill could pass these, so they would flatter it.
    let is_activation = |draft: &Draft| matches!(draft.check.rule, Rule::Run(RunRule::SkillUsed { .. }));
    let only_activation = drafts.iter().all(is_activation);
    let mut checks = Vec::<Check>::new();
    for draft in drafts {
        let mut check = draft.check.clone();
        check.unscored = !draft.scored.unwrap_or(only_activation || !is_activation(draft));
        if !draft.named && drafts.iter().filter(|other| other.check.id == check.id).count() > 1 {
            let digest = crate::id::sha256(serde_json::json!(check.rule).to_string());
            check.id = format!("{}_{}", check.id, &digest[..6]);
        }
        if checks.iter().any(|other| other.id == check.id) {
            draft.field.problem::<()>(match draft.named {
                true => format!("repeats the id `{}`; give each check its own", check.id),
                false => "repeats an earlier check; remove one".to_owned(),
            });
        }
        checks.push(check);
    }
    if checks.iter().all(|check| check.unscored) {
        return task.problem("has no check that is scored; add one, or set `scored: true`");
    }
    Some(checks)
}
