//! `traces capture`, `traces compare` and `traces report`.

mod bad_input;
mod batches;
mod capture;
mod example;
mod reading;
mod runs;
mod verdicts;

use serde_json::{Value, json};

use crate::support::*;

/// Where [`Logs::traces`] keeps its run.
const RUN: &str = "kept/default";

fn fixture(name: &str) -> String {
    format!("{ROOT}/tests/fixtures/traces/{name}")
}

/// A success that has every figure and qualifies for the memory and tool scenarios, but for `changes`.
fn row(changes: Value) -> Value {
    let mut row = json!({
        "timestamp": "2026-03-02T09:00:00Z", "source": "chat", "chat_id": "c", "output_text": "done",
        "latency_ms": 1000, "tokens_prompt": 100, "tokens_completion": 10, "memory_recall_count": 1,
        "tool_calls": [{ "ok": true }, { "ok": true }, { "ok": true }],
    });
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    row
}

/// So many rows of each kind.
fn rows(kinds: &[(usize, Value)]) -> Vec<Value> {
    kinds.iter().flat_map(|(count, changes)| vec![row(changes.clone()); *count]).collect()
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

trait Logs {
    fn traces(&self, args: &str) -> Ran;
    /// Captures `rows`, and gives the snapshot.
    fn capture(&self, label: &str, rows: &[Value], flags: &str) -> Value;
    /// Captures both sides, and compares them with `--enforce`.
    fn compare(&self, before: &[(usize, Value)], after: &[(usize, Value)], flags: &str) -> Ran;
}

impl Logs for Lab {
    fn traces(&self, args: &str) -> Ran {
        self.bare(&format!("traces {args}")).args(["--output-dir", "../kept"]).finish()
    }

    fn capture(&self, label: &str, rows: &[Value], flags: &str) -> Value {
        self.write(&format!("{label}.jsonl"), lines(rows));
        self.traces(&format!("capture --input ../{label}.jsonl --label {label} --json {flags}"))
            .exits(0)
            .json()
    }

    fn compare(&self, before: &[(usize, Value)], after: &[(usize, Value)], flags: &str) -> Ran {
        self.capture("before", &rows(before), "");
        self.capture("after", &rows(after), "");
        self.traces(&format!("compare --enforce {flags}"))
    }
}

/// Asserts that `actual` has every value of `expected` in the same place, and counts them.
#[track_caller]
fn agrees(actual: &Value, expected: &Value, path: &str) -> usize {
    match expected {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| {
                let found = actual.get(key).unwrap_or_else(|| panic!("{path}.{key} is missing"));
                agrees(found, value, &format!("{path}.{key}"))
            })
            .sum(),
        Value::Array(items) => {
            assert_eq!(actual.as_array().map(Vec::len), Some(items.len()), "{path} is {actual}");
            let each = items
                .iter()
                .enumerate()
                .map(|(at, item)| agrees(&actual[at], item, &format!("{path}[{at}]")));
            each.sum::<usize>().max(1)
        }
        Value::Number(number) if number.is_f64() => {
            // The example's z p-values come from a rougher normal distribution.
            let slack = if path.ends_with(".p_value") { 1e-6 } else { 1e-9 };
            let near = actual.as_f64().is_some_and(|found| (found - number.as_f64().unwrap()).abs() <= slack);
            assert!(near, "{path} is {actual}, and should be {expected}");
            1
        }
        _ => {
            assert_eq!(actual, expected, "{path}");
            1
        }
    }
}

#[track_caller]
fn holds(actual: &Value, expected: Value) {
    agrees(actual, &expected, "");
}
