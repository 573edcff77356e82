//! A plan, shown before anything is spent.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::origin;
use super::table::Table;
use crate::plan::{Arm, Plan};
use crate::task::Sourced;
use crate::text::{count, inert, some_of, usd};

fn skills(arm: &Arm) -> Vec<&str> {
    arm.export.iter().flat_map(|export| &export.plugin.skills).map(|skill| skill.name.as_str()).collect()
}

/// `to_do` is the runs that the batch in `out` still needs, calibration included.
pub fn plan_text(plan: &Plan, out: &Path, to_do: usize) -> String {
    let mut arms = Table::new(["arm", "source", "skills"]);
    plan.arms.iter().for_each(|arm| arms.row([arm.name.clone(), origin(arm), some_of(&skills(arm))]));
    let mut tasks = Table::new(["task", "rounds", "checks", "timeout"]);
    for task in &plan.tasks {
        let timeout = format!("{} s", task.timeout_seconds);
        tasks.row([task.id.clone(), task.samples.to_string(), task.checks.len().to_string(), timeout]);
    }
    let (trials, budget) = (plan.schedule().len(), plan.agent.max_budget_usd);
    let worst = format!("{} if every run spends its {}", usd(to_do as f64 * budget), usd(budget));
    let cap = plan
        .max_total_usd
        .map_or("no total cap".to_owned(), |cap| format!("the batch pauses at {}", usd(cap)));
    inert(&format!(
        "{}\n\n{}\n\nRuns:  {trials} planned, and 1 to calibrate; {} still to do\nModel: {}\nCost:  {worst}; {cap}\nBatch: {}\nSandbox: {}. Note that {}",
        arms.text(),
        tasks.text(),
        count(to_do, "run"),
        plan.agent.model,
        out.display(),
        plan.sandbox.as_str(),
        plan.sandbox.gaps()
    ))
}

pub fn plan_json(plan: &Plan, tasks: &[Sourced], out: &Path) -> Value {
    let task = |Sourced { source, task }: &Sourced| {
        let checks: Vec<Value> =
            task.checks.iter().map(|check| json!({ "id": check.id, "kind": check.rule.kind() })).collect();
        json!({ "id": task.id, "source": source, "prompt": task.prompt, "checks": checks, "unsupported": [] })
    };
    let arm = |arm: &Arm| {
        let export = arm.export.as_ref();
        let (reference, commit) = (export.map(|e| &e.reference), export.and_then(|e| e.commit.as_ref()));
        (arm.name.clone(), json!({ "ref": reference, "commit": commit, "skills": skills(arm) }))
    };
    json!({
        "format": 1,
        "runs": plan.schedule().len(),
        "arms": plan.arms.iter().map(arm).collect::<Map<_, _>>(),
        "tasks": tasks.iter().map(task).collect::<Vec<_>>(),
        "out": out,
    })
}
