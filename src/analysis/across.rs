//! One batch against an earlier one. Their trials were not interleaved, so drift looks like an effect.

use serde::Serialize;

use super::Trials;
use super::baseline::{Baseline, Measured, ShipRates};
use super::comparison::{Comparison, TaskComparison, Verdict};
use super::figures::ArmFigures;
use super::gate::{GateResult, losses};
use crate::decision::{Cell, Counts, Direction, Look, Reason, Ruling};
use crate::error::{Error, Result, refuse};
use crate::fs::Stored;
use crate::plan::{BASE, CANDIDATE, OFF};
use crate::stats::Tally;
use crate::text::{points, some_of};

/// How far a rate may fall from a ship gate's baseline, unless the user says.
const SHIP_TOLERANCE: f64 = 0.05;
/// Rates are ratios of small whole numbers, so any that are closer than this are equal.
const SLACK: f64 = 1e-9;
const PAIR: (&str, &str) = ("B", "A");

const DRIFT: &str = "A and B ran at different times, so a change in the model or the service looks like a change in the skill. \
For a verdict that holds, run both as arms of one batch";

pub struct Side {
    /// As the user wrote it.
    pub name: String,
    pub holds: Baseline,
}

/// It has the shape of an analysis, with B as the arm and A as what it is against.
#[derive(Debug, Serialize)]
pub struct Across {
    pub complete: bool,
    pub simulated: bool,
    /// Of both sides together.
    pub trials: Trials,
    pub a: Source,
    pub b: Source,
    pub comparisons: [Comparison; 1],
    pub gates: [GateResult; 1],
    pub warnings: Vec<String>,
}

impl Stored for Across {
    const FORMAT: u32 = 1;
}

#[derive(Debug, Serialize)]
pub struct Source {
    pub path: String,
    /// `None` for a ship gate's baseline.
    pub arm: Option<String>,
}

fn arm_of<'m>(name: &str, measured: &'m Measured, wanted: Option<&str>) -> Result<(Source, &'m ArmFigures)> {
    let only = measured.arms.keys().next().filter(|_| measured.arms.len() == 1);
    let tested = measured.comparisons.first().map(|headline| &headline.arm).or(only);
    let order =
        wanted.map_or(vec![CANDIDATE, tested.map_or(BASE, String::as_str), BASE, OFF], |arm| vec![arm]);
    let Some((arm, figures)) = order.iter().find_map(|arm| measured.arms.get_key_value(*arm)) else {
        let held = some_of(&measured.arms.keys().collect::<Vec<_>>());
        refuse!("{name} has no arm `{}`; choose one of {held} with --arm", order[0]);
    };
    Ok((Source { path: name.to_owned(), arm: Some(arm.clone()) }, figures))
}

/// The least and the most that a cell's rate could be, were its missing trials known.
fn range(cell: &Cell) -> Option<[f64; 2]> {
    Some([cell.filled(false).mean()?, cell.filled(true).mean()?])
}

/// Whether a fall that is between these two stays within `tolerance`.
fn within(fall: Option<[f64; 2]>, tolerance: f64) -> Ruling {
    fall.map_or(Ruling::Undecided, |[least, most]| {
        Ruling::of(most <= tolerance + SLACK, least > tolerance + SLACK)
    })
}

fn minus([a_least, a_most]: [f64; 2], [b_least, b_most]: [f64; 2]) -> [f64; 2] {
    [a_least - b_most, a_most - b_least]
}

impl Across {
    /// `tolerance` is a share. With none, two batches are held to the statistical test.
    pub fn of(a: Side, b: Side, arm: Option<&str>, tolerance: Option<f64>) -> Result<Across> {
        let Baseline::Batch(after) = &b.holds else {
            refuse!("{} holds only rates, so it can stand for A but not for B; put it first", b.name);
        };
        let (source, figures) = arm_of(&b.name, after, arm)?;
        let mut across = Across {
            complete: after.complete,
            simulated: after.simulated,
            trials: after.trials,
            a: Source { path: a.name, arm: None },
            b: source,
            comparisons: [Comparison::new(PAIR, 0, Vec::new())],
            gates: [GateResult {
                gate: "no-regression".to_owned(),
                result: Ruling::Undecided,
                detail: String::new(),
            }],
            warnings: vec![DRIFT.to_owned()],
        };
        let model = match &a.holds {
            Baseline::Batch(before) => {
                across.with_batch(before, after, figures, arm, tolerance)?;
                let own = across.a.arm.as_ref().and_then(|arm| before.arms.get(arm));
                own.and_then(|own| own.model.as_ref()).or(before.model.as_ref())
            }
            Baseline::Rates(rates) => {
                across.with_rates(rates, figures, after.arms.get(OFF), tolerance.unwrap_or(SHIP_TOLERANCE));
                rates.target_model.as_ref()
            }
        };
        if let Some((a, b)) =
            model.zip(figures.model.as_ref().or(after.model.as_ref())).filter(|(a, b)| a != b)
        {
            across.warnings.push(format!("the models differ: {a} in A, and {b} in B"));
        }
        if !across.complete {
            across.gates[0].result = Ruling::Undecided;
            across.gates[0].detail = "a batch is unfinished; resume it first".to_owned();
        }
        Ok(across)
    }

    fn with_batch(
        &mut self,
        before: &Measured,
        after: &Measured,
        b: &ArmFigures,
        arm: Option<&str>,
        tolerance: Option<f64>,
    ) -> Result<()> {
        let a;
        (self.a, a) = arm_of(&self.a.path, before, arm)?;
        let alone = |(here, has): (&Source, &ArmFigures), (there, lacks): (&Source, &ArmFigures)| {
            let ids: Vec<&str> =
                has.tasks.keys().filter(|id| !lacks.tasks.contains_key(*id)).map(String::as_str).collect();
            (!ids.is_empty()).then(|| {
                format!(
                    "{} has {}, which {} lacks; run both on the same tasks, with --tasks",
                    here.path,
                    ids.join(", "),
                    there.path
                )
            })
        };
        let sides = [(&self.a, a), (&self.b, b)];
        Error::from_problems(
            [alone(sides[0], sides[1]), alone(sides[1], sides[0])].into_iter().flatten().collect(),
        )?;

        self.complete &= before.complete;
        self.simulated |= before.simulated;
        let (ours, theirs) = (&mut self.trials, before.trials);
        for (sum, more) in [
            (&mut ours.planned, theirs.planned),
            (&mut ours.recorded, theirs.recorded),
            (&mut ours.scored, theirs.scored),
            (&mut ours.valid, theirs.valid),
            (&mut ours.apart, theirs.apart),
        ] {
            *sum = sum.saturating_add(more);
        }
        let edited =
            before.digests.iter().filter(|(id, old)| after.digests.get(*id).is_some_and(|new| new != *old));
        let edited: Vec<&String> = edited.map(|(id, _)| id).collect();
        self.warnings.extend(
            (!edited.is_empty()).then(|| {
                format!("the prompt, setup or checks differ between A and B for {}", some_of(&edited))
            }),
        );
        if let Some((a, b)) = a.agent.as_ref().zip(b.agent.as_ref()).filter(|(a, b)| a != b) {
            self.warnings.push(format!("the agents differ: {a} in A, and {b} in B"));
        }
        if before.simulated != after.simulated {
            self.warnings.push("only one of the two batches is simulated".to_owned());
        }

        let tasks = b
            .tasks
            .iter()
            .map(|(id, task)| TaskComparison::new(id, task.checks.keys(), [task, &a.tasks[id]]));
        let tasks: Vec<TaskComparison> = tasks.collect();
        let rounds = tasks
            .iter()
            .flat_map(|task| &task.counts.0)
            .map(|cell| cell.filled(false).size())
            .max()
            .unwrap_or(0);
        let look = Look::only(tasks.iter().map(|task| task.counts.clone()).collect());
        let [comparison] = &mut self.comparisons;
        *comparison = Comparison::new(PAIR, rounds, tasks);
        if self.complete {
            comparison.decide(&look, rounds, Reason::LastRound);
            comparison.tasks.iter_mut().zip(look.flags()).for_each(|(task, flag)| task.flag = flag.shown);
        }
        self.gates =
            [tolerance.map_or_else(|| by_test(comparison, &look), |share| by_tolerance(comparison, share))];
        Ok(())
    }

    fn with_rates(
        &mut self,
        rates: &ShipRates,
        treated: &ArmFigures,
        off: Option<&ArmFigures>,
        tolerance: f64,
    ) {
        let (ours, theirs) = (treated.all.cell(), off.map(|off| off.all.cell()).unwrap_or_default());
        let (rate, raw, ranges) = (ours.scored.mean(), theirs.scored.mean(), (range(&ours), range(&theirs)));
        let delta =
            rates.delta.or(rates.harness_success_rate.zip(rates.raw_success_rate).map(|(a, b)| a - b));
        let judge = |what: &str, was: Option<f64>, now: Option<f64>, could_be: Option<[f64; 2]>| {
            let ruling = within(was.zip(could_be).map(|(was, now)| minus([was; 2], now)), tolerance);
            let said = match (was, now) {
                (None, _) => format!("{what} in the baseline has not been measured"),
                (_, None) => format!("{what} is unknown in B"),
                (Some(was), Some(now)) => {
                    format!(
                        "{what} went from {:.1}% to {:.1}% ({} points)",
                        was * 100.0,
                        now * 100.0,
                        points(now - was)
                    )
                }
            };
            (if now.is_some() { ruling } else { Ruling::Undecided }, said)
        };
        let judged = [
            judge("the pass rate", rates.harness_success_rate, rate, ranges.0),
            judge(
                "the gain over off",
                delta,
                rate.zip(raw).map(|(a, b)| a - b),
                ranges.0.zip(ranges.1).map(|(a, b)| minus(a, b)),
            ),
        ];
        let runs = treated.tasks.values().map(|task| task.all.tally.of + task.all.missing);
        if let Some((wanted, fewest)) =
            rates.runs_per_arm.zip(runs.min()).filter(|(wanted, fewest)| fewest < wanted)
        {
            self.warnings.push(format!(
                "the baseline is of {wanted} runs, and a task of B has only {fewest}; run B with --fixed --samples {wanted} and no --target"
            ));
        }
        if off.is_none() && delta.is_some() {
            self.warnings.push(
                "B has no off arm, which the baseline's delta needs; run it with --arms off,candidate"
                    .to_owned(),
            );
        }
        let [comparison] = &mut self.comparisons;
        comparison.difference = rate.zip(rates.harness_success_rate).map(|(now, was)| now - was);
        // With no counts by task there is no test.
        if self.complete && comparison.difference.is_some() {
            comparison.verdict = Verdict::Inconclusive;
        }
        let [(first, rate), (second, gain)] = judged;
        self.gates = [GateResult {
            gate: tolerance_name(tolerance),
            result: first.max(second),
            detail: format!("{rate}; {gain}"),
        }];
    }
}

fn tolerance_name(tolerance: f64) -> String {
    format!("tolerance:{tolerance}")
}

fn falls(comparison: &Comparison, tolerance: f64) -> impl Iterator<Item = (&TaskComparison, Ruling)> {
    comparison.tasks.iter().map(move |task| {
        let [after, before] = task.counts.0.each_ref().map(range);
        let fall = before
            .zip(after)
            .filter(|_| !task.counts.is_unmeasured())
            .map(|(before, after)| minus(before, after));
        (task, within(fall, tolerance))
    })
}

fn by_tolerance(comparison: &Comparison, tolerance: f64) -> GateResult {
    let result = falls(comparison, tolerance).map(|(_, ruling)| ruling).max().unwrap_or(Ruling::Undecided);
    let at_fault =
        falls(comparison, tolerance).filter(|(_, ruling)| *ruling == result).map(|(task, _)| &task.task);
    let (named, allowed) = (some_of(&at_fault.collect::<Vec<_>>()), (tolerance * 1e5).round() / 1e3);
    let detail = match result {
        Ruling::Met => format!("no task fell by more than {allowed} points"),
        Ruling::NotMet => format!("{named} fell by more than {allowed} points"),
        Ruling::Undecided => {
            format!("missing trials leave it open whether {named} fell by more than {allowed} points")
        }
    };
    GateResult { gate: tolerance_name(tolerance), result, detail }
}

fn by_test(comparison: &Comparison, look: &Look) -> GateResult {
    let total_loss = |counts: &Counts| {
        let [after, before] = counts.0.each_ref().map(|cell| cell.filled(false).size());
        Counts::from((Tally { passed: 0, of: after }.into(), Tally { passed: before, of: before }.into()))
    };
    let could_fail =
        look.with_tasks(look.tasks.iter().map(total_loss).collect()).shown() == Some(Direction::Worse);
    let nothing_fell = falls(comparison, 0.0).all(|(_, ruling)| ruling == Ruling::Met);
    let unknown = comparison.decided.is_none() || look.tasks.iter().any(|counts| counts.is_unmeasured());
    let (result, detail) = if look.shows_loss() {
        (Ruling::NotMet, losses(comparison))
    } else if unknown || look.may_hide_loss() {
        (Ruling::Undecided, "the missing trials could hide a loss".to_owned())
    } else if could_fail || nothing_fell {
        (Ruling::Met, "no loss was shown, in the whole or in a task".to_owned())
    } else {
        (
            Ruling::Undecided,
            "a task fell, and there are too few trials to test that; add rounds, or set --tolerance"
                .to_owned(),
        )
    };
    GateResult { gate: "no-regression".to_owned(), result, detail }
}
