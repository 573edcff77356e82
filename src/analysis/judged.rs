//! A batch's records put through its protocol, and the comparisons that follow.

use std::collections::BTreeMap;

use super::comparison::{Comparison, Screening, TaskComparison, Usage, Verdict};
use super::course::{Course, Step};
use super::figures::{self, ArmFigures};
use super::gate::GateResult;
use super::{MoreRounds, USUAL_GAIN};
use crate::decision::{
    Counts, Decision, Direction, Family, Protocol, Rates, Reading, Ruling, Score, Screened, Unit,
};
use crate::design::{Measure, Stopping};
use crate::id::TrialId;
use crate::plan::Plan;
use crate::record::{Ledger, Outcome, Record};
use crate::stats::mean;
use crate::task::{MAX_SAMPLES, Task};

/// More rounds than this are not worth suggesting.
const MOST_SUGGESTED: u32 = 100;

pub struct Judged<'a> {
    plan: &'a Plan,
    pub course: Course<'a>,
    pub complete: bool,
    decision: Option<Box<Decision>>,
    /// Of each task, the last that is in the figures.
    pub rounds: Vec<u32>,
    /// The trials that the figures are over, by arm and then by the task's place.
    pub cells: BTreeMap<&'a str, Vec<figures::Trials<'a>>>,
}

impl<'a> Judged<'a> {
    pub fn new(plan: &'a Plan, ledger: &'a Ledger) -> Judged<'a> {
        let mut course = Course::new(plan, &ledger.records);
        ledger.given_up.iter().for_each(|id| course.give_up(id));
        // A trial that was given up is run again on resume, unless nothing that it could show would matter.
        let stands = |decision: &Decision| {
            let settled = match decision.rulings.as_slice() {
                [] => decision.look.shown().is_some(),
                rulings => rulings.iter().all(|(ruling, _)| *ruling != Ruling::Undecided),
            };
            plan.design.stopping == Stopping::Early && settled
                || !ledger.given_up.iter().any(|id| course.is_within(&decision.reach, id))
        };
        let (complete, decision) = match course.step() {
            Step::Over(None) => (ledger.given_up.is_empty(), None),
            Step::Over(Some(decision)) if stands(&decision) => (true, Some(decision)),
            _ => (false, None),
        };
        let planned = || plan.tasks.iter().map(|task| plan.rounds_of(task)).collect();
        let rounds: Vec<u32> =
            decision.as_ref().map_or_else(planned, |decision| decision.reach.rounds.clone());
        let place = |id: &TrialId| course.place(id).filter(|&task| id.sample <= rounds[task]);
        let empty = vec![figures::Trials::default(); plan.tasks.len()];
        let mut cells: BTreeMap<_, _> =
            plan.arms.iter().map(|arm| (arm.name.as_str(), empty.clone())).collect();
        let recorded = ledger.records.iter().map(|record| (&record.trial, Some(record)));
        for (id, record) in recorded.chain(ledger.given_up.iter().map(|id| (id, None))) {
            if let Some((cells, task)) = cells.get_mut(id.arm.as_str()).zip(place(id)) {
                cells[task].records.extend(record);
                cells[task].given_up += u32::from(record.is_none());
            }
        }
        Judged { plan, course, complete, decision, rounds, cells }
    }

    /// The rounds, from the first, in which both arms have every trial recorded.
    fn whole_rounds(&self, (arm, against): (&str, &str)) -> u32 {
        let whole = |(cell, task): (&figures::Trials, &Task)| {
            let unbroken =
                cell.records.iter().zip(1..).take_while(|(r, n)| r.trial.sample == *n).count() as u32;
            if unbroken == self.plan.rounds_of(task) { self.plan.rounds() } else { unbroken }
        };
        [arm, against]
            .iter()
            .flat_map(|arm| self.cells[arm].iter().zip(&self.plan.tasks).map(whole))
            .min()
            .unwrap_or(0)
    }

    /// For each of the plan's pairs, as far as there is one.
    fn readings(&self) -> Vec<Option<Reading>> {
        let Some((protocol, decision)) = self.course.protocol.as_ref().zip(self.decision.as_ref()) else {
            return Vec::new();
        };
        let (others, at_the_stop) = (&self.course.tables[1..], |look| Reading {
            look,
            index: decision.index,
            reason: decision.reason,
        });
        let mut readings = vec![Some(at_the_stop(decision.look.clone()))];
        match self.plan.family() {
            0 => readings
                .extend(others.iter().map(|table| protocol.look(table, decision.index).map(at_the_stop))),
            size => {
                let family = Family::new(protocol, size).read(others, &decision.reach.rounds);
                readings.extend(family.into_iter().flatten().map(Some));
            }
        }
        readings
    }

    pub fn comparisons(&self, arms: &BTreeMap<String, ArmFigures>) -> Vec<Comparison> {
        let mut readings = self.readings().into_iter();
        (0..self.course.tables.len())
            .map(|index| self.compare(index, readings.next().flatten(), arms))
            .collect()
    }

    fn compare(
        &self,
        index: usize,
        reading: Option<Reading>,
        arms: &BTreeMap<String, ArmFigures>,
    ) -> Comparison {
        let pair = self.plan.pairs()[index];
        let task = |task: &Task| {
            let sides = [pair.0, pair.1].map(|arm| &arms[arm].tasks[&task.id]);
            let compared = TaskComparison::new(&task.id, task.checks.iter().map(|check| &check.id), sides);
            TaskComparison { guard: self.plan.design.is_guard(&task.id), ..compared }
        };
        let mut comparison =
            Comparison::new(pair, self.whole_rounds(pair), self.plan.tasks.iter().map(task).collect());
        comparison.noise_control = self.plan.is_noise_control(pair);
        comparison.family = Some(self.plan.family()).filter(|&size| size > 0 && index > 0);
        let (Some(protocol), Some(decision), Some(Reading { look, index: at, reason })) =
            (&self.course.protocol, &self.decision, reading)
        else {
            return comparison;
        };
        let table = &self.course.tables[index];
        comparison.rounds = protocol.round(&decision.reach.rounds);
        let looked_at = protocol.rounds_of_look(at);
        comparison.decide(&look, protocol.round(looked_at), reason);
        for measure in Measure::ALL {
            let (ratio, left_out) = protocol.ratio(table, &decision.reach.rounds, measure);
            comparison.ratios.insert(measure, ratio.map(|ratio| Usage { ratio, left_out }));
        }

        let excused = |(&task, counts): (&usize, &Counts)| {
            Counts([(pair.0, counts.0[0].clone()), (pair.1, counts.0[1].clone())].map(|(arm, mut cell)| {
                let records = self.cells[arm][task].records.iter();
                let limits = records
                    .filter(|r| r.outcome == Outcome::Limit && r.trial.sample <= looked_at[task])
                    .count() as u32;
                cell.scored.whole.of -= limits;
                cell.missing.extend((0..limits).map(|_| Score::default()));
                cell
            }))
        };
        let excused: Vec<Counts> = protocol.headline.iter().zip(&look.tasks).map(excused).collect();
        comparison.rests_on_limits = look.shown().is_some()
            && excused != look.tasks
            && look.with_tasks(excused).shown() != look.shown();

        let named = if index == 0 {
            comparison.screening =
                decision.screening.iter().map(|screened| self.screening(screened)).collect();
            decision.named(protocol)
        } else {
            protocol
                .headline
                .iter()
                .zip(look.flags())
                .filter_map(|(&task, flag)| Some((task, flag.shown?)))
                .collect()
        };
        named.into_iter().for_each(|(task, direction)| comparison.tasks[task].flag = Some(direction));
        comparison
    }

    fn screening(&self, screened: &Screened) -> Screening {
        let (a, b) = screened.counts.scored();
        Screening {
            suite: if let Unit::Suite(name, _) = &screened.unit { Some(name.clone()) } else { None },
            tasks: screened.unit.tasks().iter().map(|&task| self.plan.tasks[task].id.clone()).collect(),
            suspected: screened.suspected,
            passed: [a.whole.passed, b.whole.passed],
            of: [a.size(), b.size()],
            difference: a.mean().zip(b.mean()).map(|(a, b)| a - b),
            p_adjusted: screened.p_adjusted,
            confirmed: screened.confirmed(),
        }
    }

    pub fn gates(&self, headline: &Comparison, protocol: &Protocol) -> Vec<GateResult> {
        let result = |(index, &gate)| {
            let (ruling, at) =
                self.decision.as_ref().map_or((Ruling::Undecided, 0), |decision| decision.rulings[index]);
            let interval = || {
                Some((
                    protocol.look(&self.course.tables[0], at)?.interval(),
                    protocol.round(protocol.rounds_of_look(at)),
                ))
            };
            GateResult::new(gate, ruling, headline, interval, || {
                protocol.sensitivity(&rates_seen(self.plan, headline))
            })
        };
        self.plan.design.gates.iter().enumerate().map(result).collect()
    }

    pub fn more_rounds(
        &self,
        headline: &Comparison,
        protocol: &Protocol,
        records: &[Record],
    ) -> Option<MoreRounds> {
        let decision = self.decision.as_ref().filter(|_| headline.verdict == Verdict::Inconclusive)?;
        let new_batch = self.plan.design.stopping == Stopping::Fixed;
        let runs = (protocol.headline.len() * self.plan.arms.len()) as f64;
        let rates = rates_seen(self.plan, headline);
        let toward = if protocol.room(&rates, Direction::Better) >= USUAL_GAIN { 1.0 } else { -1.0 };
        Some(MoreRounds {
            usd_per_round: mean(records.iter().filter_map(|record| record.cost_usd))
                .map(|cost| cost * runs)
                .filter(|_| {
                    // One arm's cost says nothing of another agent's.
                    let has_cost = |arm: &str| {
                        records.iter().any(|record| record.trial.arm == arm && record.cost_usd.is_some())
                    };
                    self.plan
                        .arms
                        .iter()
                        .all(|arm| arm.agent.is_none() && self.plan.agent.is_metered() || has_cost(&arm.name))
                }),
            to_confirm: protocol.rounds_to_confirm(&decision.look, decision.index, MOST_SUGGESTED),
            for_20_points: protocol.rounds_to_find(&rates, toward * USUAL_GAIN, MAX_SAMPLES),
            new_batch,
        })
    }
}

fn rates_seen(plan: &Plan, comparison: &Comparison) -> Rates {
    super::scoring::rates(
        &plan.tasks,
        &comparison.tasks.iter().map(|task| task.counts.scored().1).collect::<Vec<_>>(),
    )
}
