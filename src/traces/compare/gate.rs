//! The head-to-head gate: no rate worse at all, and no cost higher by more than its tolerance.

use serde::Serialize;

use super::Changes;
use super::change::{Candidates, Change};
use crate::traces::metric::{Direction, Metric, Scenario, titles};
use crate::traces::name::Label;
use crate::traces::numbers::round;
use crate::traces::verdict::{Ruling, naming};

/// Far above the error of the arithmetic, and far below any real change.
const SLACK: f64 = 1e-9;

/// The shares by which a cost may rise.
#[derive(Clone, Copy, Serialize)]
pub struct Tolerances {
    #[serde(rename = "latency_tolerance")]
    pub latency: f64,
    #[serde(rename = "token_tolerance")]
    pub tokens: f64,
}

#[derive(Serialize)]
pub struct Gate {
    baseline_label: Label,
    candidate_label: Label,
    #[serde(flatten)]
    tolerances: Tolerances,
    pub checks: Vec<Check>,
    failures: Vec<Metric>,
    /// The checks that a side has no figure for.
    undecided: Vec<Metric>,
    #[serde(flatten)]
    pub ruling: Ruling,
}

#[derive(Serialize)]
pub struct Check {
    pub metric: Metric,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Basis>,
    pub before: Option<f64>,
    pub after: Option<f64>,
    #[serde(flatten)]
    pub rule: Rule,
    #[serde(flatten)]
    candidates: Option<Candidates>,
    pub passed: Option<bool>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Basis {
    ProductionWeighted,
    Core,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Rule {
    NoWorse { direction: Direction, delta: Option<f64> },
    Within { ratio: Option<f64>, max_allowed: Option<f64>, tolerance: f64 },
}

impl Check {
    fn new(change: &Change, source: Option<Basis>, tolerances: Tolerances) -> Check {
        let &Change { metric, before, after, candidates, .. } = change;
        let both = before.zip(after);
        let within = |tolerance: f64| {
            let rule = Rule::Within {
                ratio: both.filter(|&(before, _)| before > 0.0).map(|(before, after)| after / before),
                max_allowed: before.map(|before| round(before * (1.0 + tolerance), 2)),
                tolerance,
            };
            (rule, both.map(|(before, after)| after <= before * (1.0 + tolerance) + SLACK))
        };
        let (rule, passed) = match metric {
            Metric::Latency(_) => within(tolerances.latency),
            Metric::Tokens(_) => within(tolerances.tokens),
            Metric::Rate(_) | Metric::Scenario(_) => {
                let (direction, delta) = (metric.direction(), change.delta);
                let rule = Rule::NoWorse { direction, delta: delta.map(|delta| round(delta, 6)) };
                (rule, delta.map(|delta| direction.gain(delta) >= -SLACK))
            }
        };
        Check { metric, source, before, after, rule, candidates, passed }
    }
}

impl Gate {
    /// `doubts` are reasons not to trust the comparison at all.
    pub fn of(changes: &Changes, labels: [&Label; 2], tolerances: Tolerances, doubts: &Ruling) -> Gate {
        let core = |metric: &Metric| match &changes.production_weighted.core[metric] {
            weighted if weighted.delta.is_some() => {
                Check::new(weighted, Some(Basis::ProductionWeighted), tolerances)
            }
            _ => Check::new(&changes.core[metric], Some(Basis::Core), tolerances),
        };
        let gated = Metric::CORE.into_iter().filter(|&metric| metric != Metric::Latency(50));
        let (rates, costs): (Vec<_>, Vec<_>) = gated.partition(|metric| matches!(metric, Metric::Rate(_)));
        let scenarios = changes.scenarios.iter().filter(|change| {
            matches!(change.metric, Metric::Scenario(Scenario::MemoryCarryover | Scenario::ToolHeavy))
        });
        let checks: Vec<Check> = (rates.iter().map(core))
            .chain(scenarios.map(|change| Check::new(change, None, tolerances)))
            .chain(costs.iter().map(core))
            .collect();
        let with = |passed| -> Vec<Metric> {
            checks.iter().filter(|check| check.passed == passed).map(|check| check.metric).collect()
        };
        let (failures, undecided) = (with(Some(false)), with(None));
        let own = Ruling::new(
            naming(&titles(&failures), |names| format!("the head-to-head gate is missed on {names}")),
            naming(&titles(&undecided), |names| format!("the head-to-head gate has no figure for {names}")),
        );
        let (baseline_label, candidate_label) = labels.map(Label::clone).into();
        // With an empty side every check is undecided, and to list them would bury the cause.
        let ruling =
            if undecided.len() == checks.len() { doubts.clone() } else { Ruling::all([&own, doubts]) };
        Gate { baseline_label, candidate_label, tolerances, checks, failures, undecided, ruling }
    }
}
