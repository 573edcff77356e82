//! Where the figures came from.

use super::table::Table;
use super::{Results, origin};
use crate::id::short;
use crate::text::{some_of, usd};

pub fn arms(results: &Results) -> Table {
    let mut arms = Table::new(["arm", "source", "plugin", "skills", "export"]);
    for arm in &results.plan.arms {
        let plugin = arm.export.as_ref().map(|export| &export.plugin);
        let skills: Vec<&str> =
            plugin.iter().flat_map(|plugin| &plugin.skills).map(|skill| skill.name.as_str()).collect();
        let name = plugin.map_or("", |plugin| &plugin.name);
        arms.row([&arm.name, &origin(arm), name, &some_of(&skills), short(arm.digest().unwrap_or_default())]);
    }
    arms
}

pub fn lines(results: &Results) -> Vec<String> {
    let Results { plan, ledger, integrity, .. } = results;
    let agent = &plan.agent;
    let resolved =
        ledger.calibrated().map(|calibration| &calibration.model).filter(|model| **model != agent.model);
    let versions = results.agent_versions();
    let mut lines = vec![
        format!("Plan: {}, frozen at {} by {}", short(&plan.hash), plan.created_at, plan.created_by),
        format!("Agent: {}", if versions.is_empty() { "unknown".to_owned() } else { versions.join(", ") }),
        format!(
            "Model: {}{}, effort {}, at most {} a run",
            agent.model,
            resolved.map(|model| format!(", resolved to {model}")).unwrap_or_default(),
            agent.effort.as_deref().unwrap_or("default"),
            usd(agent.max_budget_usd)
        ),
        format!("Design: {}", super::plan::design(plan)),
        format!("Sandbox: {}. Note that {}", plan.sandbox.as_str(), plan.sandbox.gaps()),
        format!(
            "Calibration: {}",
            match ledger.calibration.as_ref().map(|calibration| calibration.fired) {
                Some(true) => "the canary fired with instruction files on, so a leak would have shown",
                Some(false) => "the canary did not fire, so no trial was started",
                None => "not done",
            }
        ),
        format!(
            "Integrity: {}",
            match integrity.unchanged {
                Some(true) => "the exports are unchanged",
                Some(false) => "the exports have CHANGED",
                None => "unknown; there is no export to verify, or one lacks its manifest",
            }
        ),
        results.spend(),
    ];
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
    let arms: Vec<_> =
        results.plan.arms.iter().map(|arm| format!("{} is {}", arm.name, origin(arm))).collect();
    [vec![format!("Arms: {}", arms.join("; "))], lines(results)].concat()
}
