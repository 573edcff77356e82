//! The course of a batch: given its trials so far, which to run next, or what was decided.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use super::scoring::score;
use crate::decision::{Decision, Look, Phase, Progress, Protocol, Reach, Table, Trial};
use crate::id::TrialId;
use crate::plan::{Place, Plan};
use crate::record::Record;

pub struct Course<'p> {
    plan: &'p Plan,
    pub(super) protocol: Option<Protocol>,
    places: BTreeMap<&'p str, usize>,
    /// One for each of the plan's pairs.
    pub(super) tables: Vec<Table>,
    settled: HashSet<Place>,
    /// Those of the headline that are complete.
    looks: RefCell<Vec<Look>>,
}

pub enum Step {
    Run {
        /// Nothing more can be decided until all of these are settled.
        needed: Vec<TrialId>,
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
            settled: HashSet::new(),
            looks: RefCell::default(),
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
        let arm = self.plan.arms.iter().position(|arm| arm.name == id.arm);
        self.settled.extend(arm.map(|arm| Place { task, arm, sample: id.sample }));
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

    fn open(&self, places: impl Iterator<Item = Place>) -> impl Iterator<Item = TrialId> {
        places.filter(|place| !self.settled.contains(place)).map(|place| self.plan.id(place))
    }

    pub fn step(&self) -> Step {
        let Some(protocol) = &self.protocol else {
            let needed: Vec<TrialId> = self.open(self.plan.planned()).collect();
            return if needed.is_empty() { Step::Over(None) } else { Step::Run { needed, screening: false } };
        };
        let progress = protocol.replay_with(&self.tables[0], Some(&mut self.looks.borrow_mut()));
        let (reach, phase) = match &progress {
            Progress::Needs(reach, phase) => (reach, Some(*phase)),
            Progress::Decided(decision) => (&decision.reach, None),
        };
        let furthest = reach.rounds.iter().zip(&reach.screened).map(|(a, b)| *a.max(b)).collect();
        let needed: Vec<_> =
            self.open(self.plan.places(furthest)).filter(|id| self.is_within(reach, id)).collect();
        match progress {
            Progress::Decided(decision) if needed.is_empty() => Step::Over(Some(decision)),
            _ => Step::Run { needed, screening: phase == Some(Phase::Screening) },
        }
    }

    /// What idle jobs may start while a look waits for its last trials: the rounds that will be needed whatever
    /// those show, and one trial fewer than there are jobs beyond them. Only those last can be wasted.
    pub fn ahead(&self, has_started: impl Fn(&TrialId) -> bool) -> Vec<TrialId> {
        let Some(protocol) = &self.protocol else { return Vec::new() };
        let looks = &mut *self.looks.borrow_mut();
        if !matches!(protocol.replay_with(&self.tables[0], Some(looks)), Progress::Needs(_, Phase::Rounds)) {
            return Vec::new();
        }
        let (jobs, unstarted) = (self.plan.runner.jobs, |id: &TrialId| !has_started(id));
        let is_open = |place: &Place| !self.settled.contains(place) && unstarted(&self.plan.id(*place));
        let next: Vec<Place> = self.plan.planned().filter(is_open).take(jobs).collect();
        let is_enough = |rounds: &[u32]| next.iter().all(|place| place.sample <= rounds[place.task]);
        let sure = protocol.sure_rounds(&self.tables[0], looks, is_enough);
        let is_sure = |place: &Place| place.sample <= sure[place.task];
        let beyond = self.plan.planned().filter(|place| !is_sure(place)).take(jobs.saturating_sub(1));
        self.open(next.iter().copied().filter(is_sure).chain(beyond)).filter(unstarted).collect()
    }
}
