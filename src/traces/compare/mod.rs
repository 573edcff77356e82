//! Two snapshots, side by side. In every pair here, before comes first.

mod bootstrap;
mod change;
mod gate;
mod weighted;

use indexmap::IndexMap;
use serde::Serialize;

use self::change::those;
pub use self::change::{Change, MIN_LATENCIES};
pub use self::gate::{Gate, Rule, Tolerances};
use self::weighted::Weighted;
use super::metric::{Metric, Scenario, titles};
use super::name::Label;
use super::numbers::plainly;
use super::read::Kind;
use super::snapshot::Snapshot;
use super::verdict::{Ruling, Verdict, naming};
use crate::fs::Stored;
use crate::stats::holm;

#[derive(Clone, Copy)]
pub struct Method {
    pub bootstrap_rounds: u32,
    /// Asks for the head-to-head gate.
    pub gate: Option<Tolerances>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub simulated: bool,
    /// Of the tests and the gate together.
    #[serde(flatten)]
    pub ruling: Ruling,
    pub warnings: Vec<String>,
    pub before: Side,
    pub after: Side,
    bootstrap_iterations: u32,
    #[serde(serialize_with = "plainly")]
    pub comparisons: Changes,
    pub summary: Summary,
    #[serde(serialize_with = "plainly")]
    pub superiority_gate: Option<Gate>,
}

impl Stored for Comparison {
    const FORMAT: u32 = 1;
}

#[derive(Serialize)]
pub struct Side {
    pub label: Label,
    captured_at: String,
    pub records_total: u32,
}

#[derive(Serialize)]
pub struct Changes {
    core: IndexMap<Metric, Change>,
    scenarios: [Change; 4],
    pub production_weighted: Weighted,
}

#[derive(Serialize)]
pub struct Summary {
    pub significant_improvements: Vec<Metric>,
    pub significant_regressions: Vec<Metric>,
    improved_without_significance: Vec<Metric>,
    regressed_without_significance: Vec<Metric>,
    /// Those with too few rows on a side to give a difference.
    pub unknown: Vec<Metric>,
    /// Without regard to the gate.
    passed: bool,
}

impl Changes {
    fn of(sides: [&Snapshot; 2], rounds: u32) -> Changes {
        let change = |metric| match metric {
            Metric::Rate(rate) => Change::of_rates(metric, sides.map(|side| side.baseline.tally(rate))),
            Metric::Scenario(name) => Change::of_rates(metric, sides.map(|side| side.scenarios.tally(name))),
            Metric::Latency(percent) => {
                Change::of_latencies(percent, sides.map(|side| &side.samples.latency_ms[..]), rounds)
            }
            Metric::Tokens(tokens) => {
                Change::untested(metric, sides.map(|side| side.baseline.token_usage.per_success(tokens)))
            }
        };
        let mut core = IndexMap::from(Metric::CORE.map(|metric| (metric, change(metric))));
        let mut scenarios = Scenario::ALL.map(Metric::Scenario).map(change);
        let (family, tested): (Vec<f64>, Vec<&mut Change>) =
            core.values_mut().chain(&mut scenarios).filter_map(|change| Some((change.p()?, change))).unzip();
        for (change, adjusted) in tested.into_iter().zip(holm(&family)) {
            change.p_adjusted = Some(adjusted);
        }
        Changes { core, scenarios, production_weighted: Weighted::of(sides) }
    }

    /// Without the weighted ones.
    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.core.values().chain(&self.scenarios)
    }
}

impl Comparison {
    pub fn of(before: &Snapshot, after: &Snapshot, method: Method) -> Comparison {
        let sides = [before, after];
        let changes = Changes::of(sides, method.bootstrap_rounds);
        let doubts = Ruling::new(Vec::new(), doubts(sides, &changes.production_weighted));
        let regressions = those(changes.iter(), |change| change.significant && change.regressed);
        let worse = naming(&titles(&regressions), |names| {
            format!("`{}` is significantly worse than `{}` on {names}", after.label, before.label)
        });
        let tests = Ruling::new(worse, Vec::new());
        let labels = sides.map(|side| &side.label);
        let gate = method.gate.map(|tolerances| Gate::of(&changes, labels, tolerances, &doubts));
        let side = |side: &Snapshot| Side {
            label: side.label.clone(),
            captured_at: side.captured_at.clone(),
            records_total: side.baseline.records_total,
        };
        Comparison {
            simulated: before.simulated || after.simulated,
            ruling: Ruling::all([&tests, gate.as_ref().map_or(&doubts, |gate| &gate.ruling)]),
            warnings: warnings(sides, &changes.production_weighted),
            before: side(before),
            after: side(after),
            bootstrap_iterations: method.bootstrap_rounds,
            summary: Summary {
                significant_improvements: those(changes.iter(), |c| c.significant && c.improved),
                significant_regressions: regressions,
                improved_without_significance: those(changes.iter(), |c| !c.significant && c.improved),
                regressed_without_significance: those(changes.iter(), |c| !c.significant && c.regressed),
                unknown: those(changes.iter(), |change| change.delta.is_none()),
                passed: Ruling::all([&tests, &doubts]).verdict() == Verdict::Passed,
            },
            comparisons: changes,
            superiority_gate: gate,
        }
    }
}

/// Why the absence of a regression would prove nothing.
fn doubts(sides @ [before, after]: [&Snapshot; 2], weighted: &Weighted) -> Vec<String> {
    let mut empty: Vec<_> = sides.iter().filter(|side| side.baseline.records_total == 0).collect();
    empty.dedup_by_key(|side| &side.label);
    if !empty.is_empty() {
        empty.iter().map(|side| format!("`{}` has no rows", side.label)).collect()
    } else if !before.is_same_as(after) {
        naming(&weighted.missing_sources, |names| {
            format!("`{}` has no rows from {names}, which `{}` has", after.label, before.label)
        })
    } else if before.label == after.label {
        vec![format!("`{}` is compared with itself", before.label)]
    } else {
        vec![format!("`{}` and `{}` hold the same rows", before.label, after.label)]
    }
}

/// What weakens a comparison without deciding it.
fn warnings(sides @ [before, after]: [&Snapshot; 2], weighted: &Weighted) -> Vec<String> {
    let mut warnings: Vec<String> = sides.iter().flat_map(|side| side.caveats()).collect();
    warnings.dedup();
    let both = format!("`{}` and `{}`", before.label, after.label);
    if sides.iter().any(|side| side.baseline.records_total == 0) || before.is_same_as(after) {
        return warnings;
    }
    let same_log = before.input.kind != Kind::Stdin && before.input.path == after.input.path;
    let overlap =
        before.window.first_row <= after.window.last_row && after.window.first_row <= before.window.last_row;
    if same_log && overlap && before.filters == after.filters {
        warnings.push(format!(
            "{both} overlap in time, and shared rows hide a change; part them with --until and --since"
        ));
    }
    if before.scenarios.recovery_window_ms != after.scenarios.recovery_window_ms {
        warnings
            .push(format!("{both} differ in --recovery-window-ms, so their recovery rates do not compare"));
    }
    if before.simulated != after.simulated {
        warnings.push(format!("only one of {both} is simulated"));
    }
    warnings.extend(naming(&weighted.new_sources, |names| {
        format!("only `{}` has rows from {names}, so the weighted figures leave them out", after.label)
    }));
    warnings
}
