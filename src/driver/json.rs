//! One line of an agent's JSON, read in bounded memory however the agent wrote it.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memchr3_iter};
use serde_json::Value;

use crate::text::without_lone_surrogates;
use crate::trace::{Action, Event};

/// A parsed value takes some forty times the room of `0,`.
const MAX_VALUES: usize = 100_000;
/// Twice the longest command that can be graded, and far more than a model can write.
const MAX_STRING_BYTES: usize = 2 << 20;

pub enum Line {
    Json(Value),
    NotJson,
    TooManyValues,
}

pub fn parse(line: &[u8]) -> Line {
    let abridged = if line.len() > MAX_VALUES {
        abridge(line, MAX_STRING_BYTES).map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(line))
    };
    let Some(line) = abridged else { return Line::TooManyValues };
    let text = String::from_utf8_lossy(&line);
    serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&text)))
        .map_or(Line::NotJson, Line::Json)
}

/// A line as an object, or else the event that says what is wrong with it.
pub fn event(line: &[u8]) -> Result<Value, Box<Event>> {
    Err(Box::new(match parse(line) {
        Line::Json(event @ Value::Object(_)) => return Ok(event),
        Line::TooManyValues => Event::Oversized,
        _ if memchr::memmem::find(line, b"{\"").is_some() => Event::Broken,
        _ => Event::Noise,
    }))
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Every string at any depth.
pub fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// What a call does, going by the names that checks use, which are Claude Code's.
pub fn action(tool: &str, input: &Value) -> Action {
    match (tool, input["command"].as_str(), input["skill"].as_str()) {
        ("Bash" | "Monitor", Some(command), _) => Action::Shell(command.to_owned()),
        ("Skill", _, Some(skill)) | ("Skill", Some(skill), _) => {
            Action::Skill(skill.trim_start_matches('/').to_owned())
        }
        _ => Action::Other,
    }
}

pub fn call(id: &str, action: Action, tool: &str, input: &Value) -> Event {
    let (id, tool) = (id.to_owned(), tool.to_owned());
    Event::Call { id, action, tool, input: input.to_string(), texts: strings(input) }
}

/// `json` with each string cut to about `longest` bytes. `None` if it has too many values.
fn abridge(json: &[u8], longest: usize) -> Option<Vec<u8>> {
    let (mut out, mut values, mut rest) = (Vec::new(), 0, json);
    while !rest.is_empty() {
        let (outside, inside) = rest.split_at(memchr(b'"', rest).map_or(rest.len(), |quote| quote + 1));
        values += memchr3_iter(b',', b'[', b'{', outside).count();
        out.extend(outside);
        // `kept` never falls inside an escape.
        let (mut end, mut kept) = (0, 0);
        loop {
            let plain = end + memchr2(b'"', b'\\', &inside[end..]).unwrap_or(inside.len() - end);
            if end <= longest {
                kept = plain.min(longest);
            }
            end = plain;
            if inside.get(end) != Some(&b'\\') {
                break;
            }
            let is_code = inside
                .get(end + 1..end + 6)
                .is_some_and(|code| code[0] == b'u' && code[1..].iter().all(u8::is_ascii_hexdigit));
            end = (end + if is_code { 6 } else { 2 }).min(inside.len());
        }
        out.extend(inside[..kept].iter().chain(inside.get(end)));
        rest = inside.get(end + 1..).unwrap_or_default();
    }
    (values <= MAX_VALUES).then_some(out)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn commas_count_only_outside_strings() {
        let commas = "0,".repeat(MAX_VALUES + 1);
        assert!(matches!(parse(format!("[{commas}0]").as_bytes()), Line::TooManyValues));
        assert!(matches!(parse(format!(r#"["\"{commas}"]"#).as_bytes()), Line::Json(_)));
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn abridged_json_is_json_with_the_start_of_each_string(
            strings in prop::collection::vec("[a\"\\\\u0\n\x01,]{0,12}", 0..4),
            longest in 0..30usize,
        ) {
            let json = serde_json::to_vec(&strings).unwrap();
            prop_assert_eq!(abridge(&json, 100).unwrap(), json.clone());
            let cut: Vec<String> = serde_json::from_slice(&abridge(&json, longest).unwrap()).unwrap();
            prop_assert_eq!(cut.len(), strings.len());
            prop_assert!(strings.iter().zip(&cut).all(|(whole, cut)| whole.starts_with(cut) && cut.len() <= longest));
        }

        #[test]
        fn what_is_not_json_is_not_changed_into_it(text in "[a\"\\\\u0\\[\\],]{0,16}") {
            prop_assert_eq!(abridge(text.as_bytes(), 100).unwrap(), text.as_bytes());
        }
    }
}
