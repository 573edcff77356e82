//! Other tools' suites.

mod bad_input;
mod discovery;
mod formats;
mod meaning;
mod running;
mod scenarios;

use serde_json::{Value, json};

use crate::support::*;

const EVALS: &str = "skills/habits/evals/evals.json";

/// A lab whose skill has these cases.
fn with_cases(cases: Value) -> Lab {
    let lab = Lab::new();
    lab.write(&format!("repo/{EVALS}"), json!({ "skill_name": "habits", "evals": cases }).to_string());
    lab
}

/// What `tasks --json` lists.
#[track_caller]
fn listed(lab: &Lab, args: &str) -> Vec<Value> {
    lab.bare(&format!("tasks --json {args}")).finish().exits(0).json()["tasks"].as_array().unwrap().clone()
}

/// One string from each item, joined by spaces.
fn each(items: &[Value], key: &str) -> String {
    items.iter().map(|item| item[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn kinds(task: &Value) -> String {
    each(task["checks"].as_array().unwrap(), "kind")
}

/// One trial of each task that is found, with the candidate.
fn run(lab: &Lab, args: &str) -> Ran {
    lab.bare(&format!("run --arms candidate --candidate . --samples 1 --claude ../agent --out ../out {args}"))
        .finish()
}

/// `+` for each check of a task's trial that passed, and `-` for each that failed.
#[track_caller]
fn grades(lab: &Lab, task: &str) -> String {
    let record = lab.record(&format!("{}/candidate/1", task.replace('/', "%2F")));
    let sign = |check: &Value| match record["checks"][check["id"].as_str().unwrap()]["result"].as_str() {
        Some("pass") => '+',
        Some("fail") => '-',
        _ => panic!("{record:#}"),
    };
    let plan = lab.json("out/plan.json");
    let planned = plan["tasks"].as_array().unwrap().iter().find(|planned| planned["id"] == task).unwrap();
    planned["checks"].as_array().unwrap().iter().map(sign).collect()
}
