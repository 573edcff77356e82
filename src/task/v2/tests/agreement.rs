//! The schema and the reader accept and refuse the same things.

use std::cell::RefCell;
use std::collections::BTreeMap;

use regex::Regex;

use super::*;

/// Just the keywords of draft 7 that our schema uses. The validator crates bring dozens of others.
struct Validator {
    root: Value,
    patterns: RefCell<BTreeMap<String, Regex>>,
}

impl Validator {
    fn accepts(&self, schema: &Value, value: &Value) -> bool {
        let Some(keywords) = schema.as_object() else { return *schema == true };
        keywords.iter().all(|(keyword, rule)| self.holds(keyword, rule, schema, value))
    }

    fn holds(&self, keyword: &str, rule: &Value, schema: &Value, value: &Value) -> bool {
        let rules = || rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        let members = || value.as_object().into_iter().flatten();
        let compares =
            |holds: fn(&f64, &f64) -> bool| value.as_f64().is_none_or(|n| holds(&n, &rule.as_f64().unwrap()));
        let least = || usize::try_from(rule.as_u64().unwrap()).unwrap();
        match keyword {
            "$schema" | "title" | "description" | "default" | "definitions" | "then" | "else" => true,
            "$ref" => self.accepts(self.root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
            "if" => self.accepts(&schema[if self.accepts(rule, value) { "then" } else { "else" }], value),
            "allOf" => rules().all(|rule| self.accepts(rule, value)),
            "anyOf" => rules().any(|rule| self.accepts(rule, value)),
            "oneOf" => rules().filter(|rule| self.accepts(rule, value)).count() == 1,
            "not" => !self.accepts(rule, value),
            "const" | "enum" => rules().any(|allowed| allowed == value),
            "type" => rules().any(|name| match value {
                Value::Null => name == "null",
                Value::Bool(_) => name == "boolean",
                Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
                Value::String(_) => name == "string",
                Value::Array(_) => name == "array",
                Value::Object(_) => name == "object",
            }),
            "minimum" => compares(f64::ge),
            "exclusiveMinimum" => compares(f64::gt),
            "maximum" => compares(f64::le),
            "minLength" => value.as_str().is_none_or(|text| text.len() >= least()),
            "pattern" => value.as_str().is_none_or(|text| {
                let (source, mut known) = (rule.as_str().unwrap(), self.patterns.borrow_mut());
                known.entry(source.to_owned()).or_insert_with(|| Regex::new(source).unwrap()).is_match(text)
            }),
            "minItems" => value.as_array().is_none_or(|items| items.len() >= least()),
            "maxItems" => value.as_array().is_none_or(|items| items.len() <= least()),
            "items" => value.as_array().into_iter().flatten().all(|item| self.accepts(rule, item)),
            "contains" => {
                value.as_array().is_none_or(|items| items.iter().any(|item| self.accepts(rule, item)))
            }
            "required" => !value.is_object() || rules().all(|key| value.get(key.as_str().unwrap()).is_some()),
            "properties" => {
                members().all(|(key, member)| rule.get(key).is_none_or(|rule| self.accepts(rule, member)))
            }
            "dependencies" => {
                members().all(|(key, _)| rule.get(key).is_none_or(|rule| self.accepts(rule, value)))
            }
            "propertyNames" => members().all(|(key, _)| self.accepts(rule, &json!(key))),
            "additionalProperties" => members()
                .all(|(key, member)| schema["properties"].get(key).is_some() || self.accepts(rule, member)),
            other => panic!("the test does not know the keyword {other}"),
        }
    }
}

/// `value` with one part replaced, removed or added.
fn mutations(value: &Value) -> Vec<Value> {
    let mut all =
        as_json("[null, true, false, -1, 0, 1.5, 10, 1001, 3601, '', ' ', a, /a, [], [a], [[]], {}]")
            .as_array()
            .unwrap()
            .clone();
    let with = |edit: &dyn Fn(&mut Value)| {
        let mut changed = value.clone();
        edit(&mut changed);
        changed
    };
    for (key, member) in value.as_object().into_iter().flatten() {
        all.push(with(&|object| drop(object.as_object_mut().unwrap().remove(key))));
        all.extend(mutations(member).iter().map(|new| with(&|object| object[key] = new.clone())));
    }
    for key in ["surplus", "id", "not"].into_iter().filter(|_| value.is_object()) {
        all.push(with(&|object| object[key] = json!("a")));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        all.extend(mutations(item).iter().map(|new| with(&|list| list[index] = new.clone())));
    }
    all
}

/// The problems that depend on the disk, or on how two values relate, which no schema can see.
const BEYOND_A_SCHEMA: [&str; 5] =
    ["which is not there", "names no check", "can never", "is empty; fill it in", "no check that is scored"];

#[test]
fn the_schema_and_the_reader_agree() {
    let validator = Validator { root: schema(), patterns: RefCell::default() };
    let (whole, mut seeds) = (as_json(EVERYTHING), Vec::new());
    for (key, value) in whole.as_object().unwrap().iter().filter(|(key, _)| *key != "checks") {
        let mut task = json!({ "prompt": "p", "checks": { "id": "adds", "judge": "j" } });
        task[key] = value.clone();
        seeds.extend(mutations(value).into_iter().flat_map(|new| {
            let mut changed = task.clone();
            changed[key] = new.clone();
            [changed, json!({ key: new, "tasks": [{ "prompt": "p", "checks": "j" }] })]
        }));
    }
    let checks = whole["checks"].as_array().unwrap().iter().flat_map(mutations);
    seeds.extend(checks.map(|check| json!({ "prompt": "p", "checks": [check] })));
    seeds.extend(mutations(&json!({ "prompt": "p", "checks": ["j"] })));
    seeds.extend(mutations(&json!({ "tasks": [{ "prompt": "p", "checks": "j" }] })));

    let (mut accepted, mut refused, mut disputes) = (0, 0, Vec::new());
    for file in seeds {
        match (validator.accepts(&validator.root, &file), read_as("t.json", &file.to_string())) {
            (true, Ok(_)) => accepted += 1,
            (false, Err(_)) => refused += 1,
            (true, Err(problems))
                if problems.iter().all(|p| BEYOND_A_SCHEMA.iter().any(|why| p.contains(why))) => {}
            (schema, reader) => disputes.push(format!("{file}: schema {schema}, reader {:?}", reader.err())),
        }
    }
    assert!(disputes.is_empty(), "{}", disputes.join("\n"));
    assert!(accepted > 500 && refused > 2000, "{accepted} and {refused}");
}

#[test]
fn every_key_is_described_tested_and_documented() {
    let (schema, docs) = (schema(), include_str!("../../../../docs/tasks.md"));
    for definition in schema["definitions"].as_object().unwrap().values() {
        for (key, rule) in definition["properties"].as_object().into_iter().flatten() {
            assert!(rule["description"].is_string(), "{key}");
            assert!(
                EVERYTHING.contains(&format!("{key}:")) || matches!(key.as_str(), "tasks" | "$schema"),
                "{key}"
            );
            assert!(docs.contains(&format!("`{key}`")) || docs.contains(&format!("{key}:")), "{key}");
        }
    }
}
