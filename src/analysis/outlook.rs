//! What a plan could find and what it would cost, before anything is spent.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::precedent::Precedent;
use super::scoring;
use crate::decision::{Direction, Protocol, Rates, Ruling, Sensitivity};
use crate::design::Gate;
use crate::plan::{Plan, criteria};
use crate::record::{JudgeSpend, Record};
use crate::stats::FEWEST_UNITS;
use crate::task::{MAX_SAMPLES, Task};
use crate::text::count;

/// A batch that this repository has run.
pub struct Earlier {
    pub plan: Plan,
    pub records: Vec<Record>,
    pub judge: Option<JudgeSpend>,
}

impl Earlier {
    /// Whether the real agent ran any of it.
    pub fn was_paid_for(&self) -> bool {
        !self.plan.simulated
            && self.records.iter().any(|record| !self.plan.is_stand_in(&record.run.agent_version))
    }
}

#[derive(Debug, Serialize)]
pub struct Outlook {
    /// How many earlier batches the rates, cost and time come from.
    pub earlier_batches: usize,
    /// If every planned trial runs.
    pub expected_usd: Option<f64>,
    pub expected_seconds: Option<f64>,
    /// The most that screening can add to the planned runs.
    pub screening_runs: u32,
    /// `None` if there is nothing to compare.
    pub power: Option<Power>,
    /// `None` if no check needs one. Its cost is not in `expected_usd`.
    pub judge: Option<JudgeOutlook>,
}

/// If every planned trial runs.
#[derive(Debug, Serialize)]
pub struct JudgeOutlook {
    pub model: String,
    /// If the votes agree, and if they are as split as they can be.
    pub calls: usize,
    pub most_calls: usize,
    pub expected_usd: Option<f64>,
    /// Whether that goes by earlier calls to this judge. If not, it is a guess.
    pub from_earlier_calls: bool,
    pub max_usd: f64,
    /// Trials that have run, and that it has yet to answer.
    pub waiting_trials: usize,
}

impl JudgeOutlook {
    /// What a call is taken to read, with none to go by.
    const USUAL_BYTES: usize = 20_000;

    fn of(plan: &Plan, earlier: &[Earlier]) -> Option<JudgeOutlook> {
        let judge = plan.judge_in_use()?;
        let same = |batch: &&Earlier| {
            batch
                .plan
                .judge
                .as_ref()
                .is_some_and(|old| (old.identity(), old.price) == (judge.identity(), judge.price))
        };
        let spends = || earlier.iter().filter(same).filter_map(|batch| batch.judge);
        let priced: usize = spends().map(|spend| spend.calls.saturating_sub(spend.unknown_calls)).sum();
        let usual = (priced > 0).then(|| spends().map(|spend| spend.usd).sum::<f64>() / priced as f64);
        let (mut calls, mut most_calls, mut expected_usd) = (0, 0, Some(0.0));
        for (task, rounds) in plan.tasks.iter().zip(plan.own_rounds()) {
            let trials = rounds as usize * plan.arms.len();
            for (criteria, majority) in judge.groups(criteria(task)) {
                calls += trials * majority;
                most_calls += trials * (2 * majority - 1);
                let each = usual.or(judge.estimate(Self::USUAL_BYTES, criteria));
                expected_usd =
                    expected_usd.zip(each).map(|(sum, each)| sum + each * (trials * majority) as f64);
            }
        }
        Some(JudgeOutlook {
            calls,
            most_calls,
            expected_usd,
            from_earlier_calls: usual.is_some(),
            max_usd: judge.max_usd,
            model: judge.model,
            waiting_trials: 0,
        })
    }
}

/// A change is found if it gives a verdict four times in five.
#[derive(Debug, Serialize)]
pub struct Power {
    /// The tasks of the headline whose pass rate is known from earlier batches.
    pub known_tasks: usize,
    /// The smallest that would be found.
    pub gain: Option<f64>,
    pub loss: Option<f64>,
    /// The largest gain that those rates leave room for.
    pub room: f64,
    pub named: NamedGain,
    pub no_regression: Option<Sensitivity>,
    /// For each `no-worse` gate.
    pub no_worse: BTreeMap<String, Harmless>,
}

/// How an edit with no effect would fare.
#[derive(Debug, Serialize)]
pub struct Harmless {
    pub chance_met: f64,
    /// With which it would be met four times in five.
    pub rounds: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct NamedGain {
    pub gain: f64,
    /// Of a verdict, with this plan.
    pub chance: f64,
    /// That would find it.
    pub rounds: Option<u32>,
}

/// What even the most extreme results could not do.
#[derive(Default)]
pub struct Prospects {
    pub no_verdict: bool,
    pub never_met: Vec<Gate>,
    pub never_failed: Vec<Gate>,
    /// How many tasks the headline has, if they are too few for a claim about others.
    pub few_tasks: Option<usize>,
}

impl Prospects {
    pub fn of(plan: &Plan) -> Prospects {
        let Some(protocol) = plan.protocol() else { return Prospects::default() };
        let [best, worst] = Direction::BOTH.map(|direction| protocol.extreme(direction));
        let lacking = |rulings: &[Ruling], wanted: Ruling| {
            plan.design
                .gates
                .iter()
                .zip(rulings)
                .filter(|(_, ruling)| **ruling != wanted)
                .map(|(gate, _)| *gate)
                .collect()
        };
        Prospects {
            no_verdict: best.0.is_none(),
            never_met: lacking(&best.1, Ruling::Met),
            never_failed: lacking(&worst.1, Ruling::NotMet),
            few_tasks: Some(protocol.headline.len()).filter(|&tasks| tasks < FEWEST_UNITS),
        }
    }

    pub fn warnings(&self, plan: &Plan) -> Vec<String> {
        [self.dead_ends(plan), Prospects::slips(plan)].concat()
    }

    /// Gates that were probably meant otherwise.
    pub fn slips(plan: &Plan) -> Vec<String> {
        let slip = |gate: &Gate| match gate {
            Gate::Gain(p) | Gate::NoWorse(p) | Gate::AtMost(_, p) if p.share() > 0.0 && p.share() < 0.01 => {
                Some(format!(
                    "the gate {gate} is in hundredths, so it means {p}%, and not {}%",
                    (p.share() * 1e6).round() / 100.0
                ))
            }
            _ => None,
        };
        plan.design.gates.iter().filter_map(slip).collect()
    }

    /// What no result could do.
    pub fn dead_ends(&self, plan: &Plan) -> Vec<String> {
        let never_met = self.never_met.iter().map(|gate| {
            let refused =
                if self.never_failed.contains(gate) { ", or fail it, so `run` would refuse it" } else { "" };
            format!("no result of this plan could meet the gate {gate}{refused}; raise --samples")
        });
        let no_verdict = self.no_verdict.then(|| {
            let fix = if plan.has_results {
                "start a batch with more rounds"
            } else {
                "raise --samples, or add tasks"
            };
            format!("no result of this plan could reach a verdict, even if one arm won every pair; {fix}")
        });
        no_verdict.into_iter().chain(never_met).collect()
    }

    pub fn few_tasks_warning(&self) -> Option<String> {
        self.few_tasks.map(|tasks| {
            format!(
                "with {}, a verdict says nothing of other tasks, however many rounds are run; that takes {FEWEST_UNITS} or more",
                count(tasks, "task")
            )
        })
    }
}

impl Outlook {
    pub fn of(plan: &Plan, earlier: &[Earlier], named_gain: f64) -> Outlook {
        let judge = JudgeOutlook::of(plan, earlier);
        let earlier: Vec<&Earlier> =
            earlier.iter().filter(|batch| batch.plan.simulated == plan.simulated).collect();
        let by_arm: BTreeMap<&str, Precedent> =
            plan.arms.iter().map(|arm| (&*arm.name, Precedent::of(plan, arm, &earlier))).collect();
        let total = |value: fn(&Record) -> Option<f64>| -> Option<f64> {
            by_arm.values().map(|precedent| precedent.total(plan, value)).sum()
        };
        let protocol = plan.protocol();
        let against = plan.pairs().first().and_then(|&(_, against)| plan.arm(against));
        let before =
            |task: &Task| against.map(|arm| by_arm[&*arm.name].sample(task, arm)).unwrap_or_default();
        let rates = scoring::rates(&plan.tasks, &plan.tasks.iter().map(before).collect::<Vec<_>>());
        let jobs = plan.runner.jobs.min(plan.schedule().len()) as f64;
        Outlook {
            judge,
            earlier_batches: by_arm
                .values()
                .flat_map(|precedent| &precedent.batches)
                .collect::<BTreeSet<_>>()
                .len(),
            expected_usd: total(|record| record.cost_usd),
            expected_seconds: total(|record| record.seconds).map(|seconds| seconds / jobs),
            screening_runs: protocol.as_ref().map_or(0, Protocol::most_screening),
            power: protocol.map(|protocol| Power::of(plan, &protocol, &rates, named_gain)),
        }
    }
}

impl Power {
    fn of(plan: &Plan, protocol: &Protocol, rates: &Rates, gain: f64) -> Power {
        let room = protocol.room(rates, Direction::Better);
        let possible = protocol.extreme(Direction::Better).0.is_some();
        let [least_gain, least_loss] =
            Direction::BOTH.map(|way| protocol.detectable(rates, way).filter(|_| possible));
        let no_worse = |gate: &Gate| match gate {
            Gate::NoWorse(margin) => {
                let (chance_met, rounds) = protocol.no_worse(rates, margin.share(), MAX_SAMPLES);
                Some((gate.to_string(), Harmless { chance_met, rounds }))
            }
            _ => None,
        };
        Power {
            known_tasks: protocol.headline.iter().filter(|&&task| rates.means[task].is_some()).count(),
            gain: least_gain,
            loss: least_loss,
            room,
            named: NamedGain {
                gain,
                chance: if possible && gain <= room { protocol.power(rates, gain) } else { 0.0 },
                rounds: protocol.rounds_to_find(rates, gain, MAX_SAMPLES).filter(|_| gain <= room),
            },
            no_regression: plan
                .design
                .gates
                .contains(&Gate::NoRegression)
                .then(|| protocol.sensitivity(rates)),
            no_worse: plan.design.gates.iter().filter_map(no_worse).collect(),
        }
    }
}
