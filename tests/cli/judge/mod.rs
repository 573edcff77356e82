//! The judge, as a scripted endpoint on loopback or a stand-in CLI. Every result here is simulated.

pub mod endpoint;
mod failures;
mod grading;
mod labels;
mod money;
mod sight;
mod trust;

use serde_json::{Value, json};

use self::endpoint::{Answer, Endpoint, Request};
use crate::support::*;

/// With one task, `t`, in which the stand-in runs these commands.
fn lab_with(commands: &[&str], checks: Value) -> Lab {
    let lab = Lab::new();
    set_task(&lab, commands, json!({ "checks": checks }));
    lab
}

fn set_task(lab: &Lab, commands: &[&str], mut task: Value) {
    let steps: String = commands.iter().map(|command| format!("\nfake: run {command}")).collect();
    (task["prompt"], task["schema_version"]) = (format!("Do the work.{steps}").into(), 2.into());
    lab.write("tasks/t.json", task.to_string());
}

fn judged(id: &str, text: &str) -> Value {
    json!({ "id": id, "judge": text })
}

/// A fixed batch, one trial at a time.
fn run(lab: &Lab, endpoint: &Endpoint, more: &str) -> Ran {
    lab.run(&format!("run --fixed --jobs 1 --samples 1 {} {more}", endpoint.flags()))
}

fn regrade(lab: &Lab, more: &str) -> Ran {
    lab.bare(&format!("regrade ../out --json {more}")).finish()
}

fn grade(lab: &Lab, check: &str) -> Value {
    lab.record("t/candidate/1")["checks"][check].clone()
}

/// Makes the stand-in the judge too. It passes one criterion, and keeps its input and arguments.
fn stand_in_judges(lab: &Lab) {
    let answer = json!({ "1": { "reason": "It is.", "quote": "OK", "verdict": "pass" } }).to_string();
    let result = json!({ "type": "result", "subtype": "success", "total_cost_usd": 0.25, "result": answer });
    lab.agent(&format!(
        r#"if [[ $prompt == 'The marker is '* ]]; then
    rmdir "$lab/calls/$n"; echo "${{args[*]@Q}}" >> "$lab/judged"; printf '%s\n' '{result}'; exit
  fi"#
    ));
}
