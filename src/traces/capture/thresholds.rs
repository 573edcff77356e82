//! The limits of the release SLO, and the user's changes to them.

use std::path::Path;

use serde_json::{Map, Value};

use super::errors::ErrorClass;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs;
use crate::text::{decode_file, one_line, suggest};

const MAX_BYTES: u64 = 1 << 20;
const CLASS_RATES: &str = "max_error_class_rate";
const EXAMPLE: &str = r#"{"min_success_rate": 0.9}"#;

/// `None` turns a check off.
#[derive(Clone, Copy)]
pub struct Thresholds {
    pub min_records: Option<f64>,
    pub min_success_rate: Option<f64>,
    pub max_error_rate: Option<f64>,
    pub max_empty_success_rate: Option<f64>,
    pub min_tool_success_rate: Option<f64>,
    pub max_p95_latency_ms: Option<f64>,
    /// In the order of [`ErrorClass::ALL`].
    pub max_error_class_rate: [Option<f64>; 5],
}

impl Default for Thresholds {
    fn default() -> Thresholds {
        Thresholds {
            min_records: Some(20.0),
            min_success_rate: Some(0.95),
            max_error_rate: Some(0.05),
            max_empty_success_rate: Some(0.01),
            min_tool_success_rate: Some(0.95),
            max_p95_latency_ms: Some(120_000.0),
            max_error_class_rate: ErrorClass::ALL.map(|class| match class {
                ErrorClass::Auth => Some(0.02),
                ErrorClass::ContextOverflow => Some(0.05),
                _ => Some(0.1),
            }),
        }
    }
}

impl Thresholds {
    /// `given` is a file, or the JSON itself.
    pub fn load(given: &Path) -> Result<Thresholds> {
        if let Some(json) = given.to_str().filter(|text| text.trim_start().starts_with('{')) {
            return Thresholds::parse("--thresholds", json);
        }
        let name = given.display().to_string();
        let bytes = fs::read_up_to(given, MAX_BYTES).at("read", given).map_err(Error::into_input)?;
        let text = decode_file(&name, &bytes).map_err(Error::Input)?;
        Thresholds::parse(&name, &text)
    }

    pub fn parse(name: &str, json: &str) -> Result<Thresholds> {
        let fields = match serde_json::from_str(json) {
            Ok(Value::Object(fields)) => fields,
            Ok(_) => refuse!("{name}: expected an object, such as {EXAMPLE}"),
            Err(error) => refuse!("{name}: {error}; write plain JSON, such as {EXAMPLE}"),
        };
        let (mut limits, mut problems) = (Thresholds::default(), Vec::new());
        let mut slots = [
            ("min_records", &mut limits.min_records),
            ("min_success_rate", &mut limits.min_success_rate),
            ("max_error_rate", &mut limits.max_error_rate),
            ("max_empty_success_rate", &mut limits.max_empty_success_rate),
            ("min_tool_success_rate", &mut limits.min_tool_success_rate),
            ("max_p95_latency_ms", &mut limits.max_p95_latency_ms),
        ];
        let keys: Vec<&str> = slots.iter().map(|(key, _)| *key).chain([CLASS_RATES]).collect();
        for (key, value) in &fields {
            match (slots.iter_mut().find(|(known, _)| known == key), value) {
                (Some((_, slot)), _) => problems.extend(set(slot, key, value).err()),
                (None, _) if key != CLASS_RATES => problems.push(unknown(key, key, &keys)),
                (None, Value::Object(classes)) => {
                    problems.extend(set_classes(&mut limits.max_error_class_rate, classes));
                }
                (None, _) => problems.push(format!(r#"`{key}` must be an object, such as {{"auth": 0.02}}"#)),
            }
        }
        Error::from_problems(problems.iter().map(|problem| format!("{name}: {problem}")).collect())?;
        Ok(limits)
    }
}

fn set_classes(slots: &mut [Option<f64>; 5], classes: &Map<String, Value>) -> Vec<String> {
    let names = ErrorClass::ALL.map(ErrorClass::as_str);
    let problem = |(class, value): (&String, &Value)| {
        let path = format!("{CLASS_RATES}.{class}");
        match names.iter().position(|name| name == class) {
            Some(index) => set(&mut slots[index], &path, value).err(),
            None => Some(unknown(&path, class, &names)),
        }
    };
    classes.iter().filter_map(problem).collect()
}

fn set(slot: &mut Option<f64>, path: &str, value: &Value) -> Result<(), String> {
    let (most, expected) =
        if path.contains("_rate") { (1.0, "a share from 0 to 1") } else { (f64::MAX, "a number from 0 up") };
    *slot = value.as_f64().filter(|number| (0.0..=most).contains(number));
    if slot.is_some() || value.is_null() {
        return Ok(());
    }
    Err(format!("`{path}` is {}; write {expected}, or null for no limit", one_line(&value.to_string(), 40)))
}

fn unknown(path: &str, key: &str, choices: &[&str]) -> String {
    format!("`{}` is not a threshold; {}", one_line(path, 60), suggest(key, choices))
}
