//! The figures of a batch, computed from its records alone. This is `analysis.json`.

mod across;
mod baseline;
mod comparison;
mod course;
mod figures;
mod gate;
mod judged;
mod outlook;
mod precedent;
mod scoring;
pub mod triggers;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::across::{Across, Side};
pub use self::baseline::Baseline;
pub use self::comparison::{Comparison, Pattern, Screening, TaskComparison, Verdict};
pub use self::course::{Course, Step};
use self::figures::ArmFigures;
pub use self::figures::Figures;
pub use self::gate::{GateResult, caught};
use self::judged::Judged;
pub use self::outlook::{Earlier, Outlook, Prospects};
pub use self::scoring::score;
pub use self::triggers::{Triggers, summary};
use crate::fs::Stored;
use crate::id::{TrialId, sha256, short};
use crate::plan::{Arm, Change, Plan, criteria};
use crate::record::{Ledger, Spend};
use crate::task::Task;

/// The change to speak of when the user has named none.
pub const USUAL_GAIN: f64 = 0.2;

#[derive(Debug, Serialize)]
#[serde(remote = "Self")]
pub struct Analysis {
    /// Whether the batch needs no more trials.
    pub complete: bool,
    pub simulated: bool,
    /// Its number and how many there are, if it is a shard. It then has no comparisons.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<[u32; 2]>,
    /// The batch's own. Each arm has the one that it ran.
    pub model: String,
    pub trials: Trials,
    pub spend: Spend,
    /// Whether checks were corrected after there were results to see.
    pub checks_changed: bool,
    /// By task. It changes with the prompt, the world, the checks or their judge.
    pub digests: BTreeMap<String, String>,
    pub arms: BTreeMap<String, ArmFigures>,
    /// The headline comes first.
    pub comparisons: Vec<Comparison>,
    pub gates: Vec<GateResult>,
    /// For an inconclusive headline.
    pub more_rounds: Option<MoreRounds>,
    /// By task, the last round that is in the figures.
    #[serde(skip)]
    counted: BTreeMap<String, u32>,
    /// For trigger queries. It then stands for `arms`, and there are no `comparisons`.
    #[serde(skip)]
    pub triggers: Option<Triggers>,
}

impl Serialize for Analysis {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.triggers {
            Some(found) => triggers::Document::new(self, found).serialize(serializer),
            None => Analysis::serialize(self, serializer),
        }
    }
}

impl Stored for Analysis {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trials {
    pub planned: usize,
    pub recorded: usize,
    /// Those that passed or failed. The rest are missing.
    pub scored: usize,
    pub valid: usize,
    /// Recorded, but in no round of the figures: those of screening, and any that finished after the decision.
    #[serde(default)]
    pub apart: usize,
}

impl Trials {
    pub fn measured_something(self) -> bool {
        self.valid > 0 && self.scored > 0
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct MoreRounds {
    pub usd_per_round: Option<f64>,
    /// The rounds in all that would give a verdict four times in five, if the difference seen is real.
    pub to_confirm: Option<u32>,
    /// The rounds with which a new batch would as often find a change of 20 points.
    pub for_20_points: Option<u32>,
    /// Whether that must be a new batch, as this one has had its only look.
    pub new_batch: bool,
}

impl Analysis {
    pub fn of(plan: &Plan, ledger: &Ledger) -> Analysis {
        let (judged, records) = (Judged::new(plan, ledger), &ledger.records);
        let model =
            |of| ledger.calibrated(of).map_or(&plan.agent_of(of).model, |calibration| &calibration.model);
        let figures = |arm: &Arm| {
            (
                arm.name.clone(),
                ArmFigures::of(plan, arm, model(plan.calibration_of(&arm.name)), &judged.cells[&*arm.name]),
            )
        };
        let arms: BTreeMap<_, _> = plan.arms.iter().map(figures).collect();
        let triggers = plan.triggers.as_ref().map(|_| Triggers::of(plan, ledger));
        let comparisons = if triggers.is_some() { Vec::new() } else { judged.comparisons(&arms) };
        let headline = comparisons.first().zip(judged.course.protocol.as_ref());
        let counted: usize = judged.cells.values().flatten().map(|cell| cell.records.len()).sum();
        Analysis {
            complete: judged.complete,
            simulated: plan.simulated,
            shard: plan.shard.as_ref().map(|shard| [shard.number, shard.of]),
            model: model(None).clone(),
            trials: Trials {
                planned: plan.planned().count(),
                recorded: records.len(),
                scored: records.iter().filter(|record| record.passed.is_some()).count(),
                valid: records.iter().filter(|record| record.valid).count(),
                apart: records.len() - counted,
            },
            spend: ledger.spend(|arm| plan.is_metered(arm)),
            checks_changed: plan.changed_late(|change| match change {
                Change::Judge { from, to } => from.grading() != to.grading(),
                other => matches!(other, Change::Checks { .. } | Change::HookOutput { .. }),
            }),
            digests: plan.tasks.iter().map(|task| (task.id.clone(), digest(plan, task))).collect(),
            gates: match &triggers {
                Some(triggers) => triggers.gates(plan),
                None => {
                    headline.map(|(headline, protocol)| judged.gates(headline, protocol)).unwrap_or_default()
                }
            },
            more_rounds: headline
                .and_then(|(headline, protocol)| judged.more_rounds(headline, protocol, records)),
            counted: plan
                .tasks
                .iter()
                .map(|task| task.id.clone())
                .zip(judged.rounds.iter().copied())
                .collect(),
            arms,
            comparisons,
            triggers,
        }
    }

    /// That of the headline.
    pub fn verdict(&self) -> Option<Verdict> {
        let of_triggers = || Some(self.triggers.as_ref()?.comparisons.first()?.verdict);
        self.comparisons.first().map(|headline| headline.verdict).or_else(of_triggers)
    }

    /// Whether a trial is in the figures, and not [apart](Trials::apart).
    pub fn counts(&self, id: &TrialId) -> bool {
        self.counted.get(&id.task).is_some_and(|&last| id.sample <= last)
    }

    /// Whether the batch is finished and measured something.
    pub fn is_usable(&self) -> bool {
        // There may be more shards than there is work.
        self.complete
            && (self.trials.measured_something() || self.shard.is_some() && self.trials.planned == 0)
    }
}

fn digest(plan: &Plan, task: &Task) -> String {
    // Only then does the hash of its checks say more, as it covers the judge.
    let judged = criteria(task).next().map(|_| sha256(task.digest() + &plan.checks_hash(task)));
    short(&judged.unwrap_or_else(|| task.digest())).to_owned()
}
