//! Where the figures came from.

use super::table::Table;
use super::{Results, arms};
use crate::id::short;
use crate::text::{count, some_of, usd};

pub fn arms(results: &Results) -> Table {
    arms::table(&results.plan, ["plugin", "skills", "export"], |arm| {
        let plugin = arm.export.as_ref().map(|export| &export.plugin);
        let skills: Vec<&str> =
            plugin.iter().flat_map(|plugin| &plugin.skills).map(|skill| skill.name.as_str()).collect();
        let name = plugin.map_or("", |plugin| &plugin.name);
        [name, &some_of(&skills), short(arm.digest().unwrap_or_default())].map(String::from)
    })
}

/// The lines of the arms that go by one calibration.
fn agent(results: &Results, of: Option<&str>) -> [String; 3] {
    let Results { plan, ledger, .. } = results;
    let (agent, versions) = (plan.agent_of(of), results.agent_versions(of));
    let names: Vec<&str> =
        plan.arms.iter().map(|arm| &*arm.name).filter(|arm| plan.calibration_of(arm) == of).collect();
    let whose =
        if names.len() < plan.arms.len() { format!(" of {}", names.join(", ")) } else { String::new() };
    let resolved =
        ledger.calibrated(of).map(|calibration| &calibration.model).filter(|model| **model != agent.model);
    let efforts: Vec<_> = names.iter().map(|arm| plan.agent_of(Some(arm)).effort.as_deref()).collect();
    let effort = match efforts[..] {
        [first, ..] if efforts.iter().all(|effort| *effort == first) => first.unwrap_or("default"),
        _ => "by arm",
    };
    let proof = match ledger.calibration(of).map(|calibration| (calibration.fired, calibration.waived)) {
        Some((true, _)) => "the canary fired with instruction files on, so a leak would have shown",
        Some((false, true)) => {
            "the agent answered, but read no instruction file, so the canary proves nothing"
        }
        Some((false, false)) => "the canary did not fire, so no trial was started",
        None => "not done",
    };
    [
        format!(
            "Agent{whose}: {}",
            if versions.is_empty() { "unknown".to_owned() } else { versions.join(", ") }
        ),
        format!(
            "Model{whose}: {}{}, effort {effort}, at most {} a run",
            agent.model,
            resolved.map(|model| format!(", resolved to {model}")).unwrap_or_default(),
            usd(agent.max_budget_usd)
        ),
        format!("Calibration{whose}: {proof}"),
    ]
}

pub fn lines(results: &Results) -> Vec<String> {
    let Results { plan, integrity, .. } = results;
    let mut lines =
        vec![format!("Plan: {}, frozen at {} by {}", short(&plan.hash), plan.created_at, plan.created_by)];
    lines.extend(plan.calibrations().into_iter().flat_map(|of| agent(results, of)));
    lines.extend([
        format!("Design: {}", super::plan::design(plan)),
        format!("Sandbox: {}. Note that {}", plan.sandbox.as_str(), plan.sandbox.gaps()),
        format!(
            "Integrity: {}",
            match integrity.unchanged {
                Some(true) => "the exports are unchanged",
                Some(false) => "the exports have CHANGED",
                None => "unknown; there is no export to verify, or one lacks its manifest",
            }
        ),
        results.spend(),
    ]);
    lines.extend((!results.ledger.other_calibrations.is_empty()).then(|| {
        format!(
            "Merged from shards, which had {} of their own",
            count(results.ledger.other_calibrations.len(), "more calibration")
        )
    }));
    lines.extend(
        plan.plugin_writable.then(|| "Each trial could change its own copy of the plugin".to_owned()),
    );
    lines.extend(plan.expect_hook_output.iter().map(|text| format!("Expected hook output: {text}")));
    lines.extend(
        plan.amendments.iter().map(|amendment| format!("Amended at {}: {}", amendment.at, amendment.change)),
    );
    lines
}

/// With the arms as a line, and no table.
pub fn in_short(results: &Results) -> Vec<String> {
    [vec![format!("Arms: {}", arms::lines(&results.plan).join("; "))], lines(results)].concat()
}
