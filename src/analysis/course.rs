//! The course of a batch: given its trials so far, which to run next, or what was decided.

use std::collections::{BTreeMap, BTreeSet};

use super::scoring::score;
use crate::decision::{Decision, Phase, Progress, Protocol, Reach, Table, Trial};
use crate::id::TrialId;
use crate::plan::Plan;
use crate::record::Record;

pub struct Course<'p> {
    plan: &'p Plan,
    pub(super) protocol: Option<Protocol>,
    places: BTreeMap<&'p str, usize>,
    /// One for each of the plan's pairs.
    pub(super) tables: Vec<Table>,
    settled: BTreeSet<TrialId>,
}

pub enum Step {
    Run {
        /// Nothing more can be decided until all of these are settled.
        needed: Vec<TrialId>,
        /// A few that follow them, which idle jobs may start. They are wasted if the batch stops first.
        ahead: Vec<TrialId>,
        screening: bool,
    },
    /// `None` if there is nothing to compare.
    Over(Option<Box<Decision>>),
}

impl<'p> Course<'p> {
    pub fn new(plan: &'p Plan, records: &[Record]) -> Course<'p> {
        let mut course = Course {
            plan,
            protocol: plan.protocol(),
            places: plan.tasks.iter().map(|task| task.id.as_str()).zip(0..).collect(),
            tables: vec![Table::new(plan.tasks.len()); plan.pairs().len()],
            settled: BTreeSet::new(),
        };
        records.iter().for_each(|record| course.record(record));
        course
    }

    pub fn record(&mut self, record: &Record) {
        let Some(task) = self.place(&record.trial) else { return };
        let tokens = record.tokens.map(|tokens| tokens.total() as f64);
        self.settle(
            &record.trial,
            Trial {
                score: score(&self.plan.tasks[task], record),
                measures: [record.cost_usd, tokens, record.seconds],
            },
        );
    }

    /// Goes on without a trial, which counts as missing.
    pub fn give_up(&mut self, id: &TrialId) {
        self.settle(id, Trial::default());
    }

    fn settle(&mut self, id: &TrialId, trial: Trial) {
        let Some(task) = self.place(id) else { return };
        for (table, (arm, against)) in self.tables.iter_mut().zip(self.plan.pairs()) {
            if let Some(side) = [arm, against].iter().position(|name| *name == id.arm) {
                table.set(task, side, id.sample, trial);
            }
        }
        self.settled.insert(id.clone());
    }

    pub(super) fn place(&self, id: &TrialId) -> Option<usize> {
        self.places.get(id.task.as_str()).copied()
    }

    pub(super) fn is_within(&self, reach: &Reach, id: &TrialId) -> bool {
        let in_headline = || self.plan.pairs().first().is_some_and(|&(a, b)| id.arm == a || id.arm == b);
        let within = |task: usize| {
            id.sample <= reach.rounds[task] || id.sample <= reach.screened[task] && in_headline()
        };
        self.place(id).is_some_and(within)
    }

    pub fn step(&self) -> Step {
        let open = |id: &TrialId| !self.settled.contains(id);
        let Some(protocol) = &self.protocol else {
            let needed: Vec<TrialId> = self.plan.schedule().into_iter().filter(open).collect();
            return if needed.is_empty() {
                Step::Over(None)
            } else {
                Step::Run { needed, ahead: Vec::new(), screening: false }
            };
        };
        let progress = protocol.replay(&self.tables[0]);
        let (reach, phase) = match &progress {
            Progress::Needs(reach, phase) => (reach, Some(*phase)),
            Progress::Decided(decision) => (&decision.reach, None),
        };
        let furthest: Vec<u32> = reach.rounds.iter().zip(&reach.screened).map(|(a, b)| *a.max(b)).collect();
        let mut needed = self.plan.trials(&furthest);
        needed.retain(|id| open(id) && self.is_within(reach, id));
        let mut ahead = Vec::new();
        if phase == Some(Phase::Rounds) {
            let beyond = self.plan.schedule().into_iter().filter(|id| !self.is_within(reach, id));
            ahead.extend(beyond.take(self.plan.runner.jobs.saturating_sub(1)).filter(open));
        }
        match progress {
            Progress::Decided(decision) if needed.is_empty() => Step::Over(Some(decision)),
            _ => Step::Run { needed, ahead, screening: phase == Some(Phase::Screening) },
        }
    }
}
