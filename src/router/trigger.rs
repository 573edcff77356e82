//! One trigger of a rule: what it looks for, and the name under which its hits are counted.

use std::fmt::Write;

use serde_json::Value;

use super::corpus::Prompt;
use super::glob::Glob;
use crate::task::document::Field;
use crate::text::{one_line, suggest};

type Make = fn(&str) -> Test;

/// Highest first. Of a trigger's kinds, only the highest applies.
const KINDS: [(&str, Make); 6] = [
    ("keyword", |value| Test::Text(value.to_lowercase())),
    ("phrase", |value| Test::Text(value.to_lowercase())),
    ("command", |value| Test::Command(value.to_owned())),
    ("path_prefix", |value| Test::PathPrefix(value.to_owned())),
    ("file_pattern", |value| Test::FilePattern(Glob::new(value))),
    ("intent", |_| Test::Intent),
];

pub struct Trigger {
    /// The whole object, as in `{"keyword": "sql"}`.
    pub spelling: String,
    pub test: Test,
}

pub enum Test {
    /// In lower case.
    Text(String),
    Command(String),
    PathPrefix(String),
    FilePattern(Glob),
    /// Only a model can tell.
    Intent,
    Unknown,
}

impl Trigger {
    pub fn read(field: &Field) -> Option<Trigger> {
        let object = field.object()?;
        object.report_repeats();
        let Some(first_key) = object.keys().next() else {
            return field.problem(r#"is empty; write a kind and its value, as in {"keyword": "push"}"#);
        };
        let given = KINDS
            .iter()
            .filter_map(|(kind, test)| Some(value(&object.get(kind)?).map(|value| (*kind, test(value)))));
        // Every value is read, even after one that is wrong.
        let given: Option<Vec<_>> = given.collect::<Vec<_>>().into_iter().collect();
        let mut given = given?.into_iter();
        let test = match given.next() {
            Some((highest, test)) => {
                if let Some((lower, _)) = given.find(|(_, test)| !matches!(test, Test::Intent)) {
                    field.warn(format_args!(
                        "has `{highest}`, so its `{lower}` is not used; give each a trigger of its own"
                    ));
                }
                test
            }
            None => {
                let fix = suggest(first_key, &KINDS.map(|(kind, _)| kind));
                let kind = one_line(first_key, 60);
                field.warn(format_args!("never hits, as `{kind}` is no kind that replay knows; {fix}"));
                Test::Unknown
            }
        };
        Some(Trigger { spelling: spell(&field.to_json()), test })
    }

    pub fn hits(&self, prompt: &Prompt) -> bool {
        let mut paths = prompt.open_files.iter();
        match &self.test {
            Test::Text(text) => prompt.lower_case.contains(text),
            Test::Command(start) => prompt.command.starts_with(start),
            Test::PathPrefix(start) => paths.any(|path| path.starts_with(start)),
            Test::FilePattern(glob) => paths.any(|path| glob.matches(path)),
            Test::Intent | Test::Unknown => false,
        }
    }
}

fn value<'a>(field: &Field<'a>) -> Option<&'a str> {
    if field.is_list() {
        return field.problem("must be text, not a list; give each value a trigger of its own");
    }
    match field.scalar()? {
        "" => field.problem("is empty; give it a value, or remove the trigger"),
        value => Some(value),
    }
}

/// As Python's `json.dumps(value, sort_keys=True)` writes it.
fn spell(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spell).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            let member =
                |(key, value): (&String, _)| format!("{}: {}", spell(&key.as_str().into()), spell(value));
            format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string().encode_utf16().fold(String::new(), |mut ascii, unit| {
            match u8::try_from(unit) {
                Ok(byte @ ..=b'~') => ascii.push(byte.into()),
                _ => _ = write!(ascii, "\\u{unit:04x}"),
            }
            ascii
        }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_trigger_is_spelled_as_python_would() {
        let trigger =
            json!({ "why": [1, null, { "b": true, "a": 0.5 }], "keyword": "é🚀\"\\\n\u{1}\u{7f}/" });
        let spelled = r#"{"keyword": "\u00e9\ud83d\ude80\"\\\n\u0001\u007f/", "why": [1, null, {"a": 0.5, "b": true}]}"#;
        assert_eq!(spell(&trigger), spelled);
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_spelling_is_ascii_and_reads_back(members in prop::collection::btree_map("(?s).{0,4}", "(?s).{0,8}", 0..4)) {
            let (trigger, spelled) = (json!(members), spell(&json!(members)));
            prop_assert!(spelled.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            prop_assert_eq!(serde_json::from_str::<Value>(&spelled).unwrap(), trigger);
        }
    }
}
