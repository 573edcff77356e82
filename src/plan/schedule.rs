//! Which trials a plan has, and in what order.

use super::{Arm, Change, Plan};
use crate::decision::{FRESH_ROUNDS, Protocol};
use crate::design::GUARD_ROUNDS;
use crate::id::TrialId;
use crate::task::Task;

/// A trial, by the places of its task and arm in the plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub task: usize,
    pub arm: usize,
    pub sample: u32,
}

impl Plan {
    /// The most rounds that any task but a guard has.
    pub fn rounds(&self) -> u32 {
        self.tasks
            .iter()
            .filter(|task| !self.design.is_guard(&task.id))
            .map(|task| task.samples)
            .max()
            .unwrap_or(0)
    }

    pub fn rounds_of(&self, task: &Task) -> u32 {
        if self.design.is_guard(&task.id) { GUARD_ROUNDS } else { task.samples }
    }

    /// With the fresh trials that screening could ask for.
    fn most_rounds_of(&self, task: &Task) -> u32 {
        if self.design.is_adaptive() { task.samples.max(GUARD_ROUNDS) + FRESH_ROUNDS } else { task.samples }
    }

    /// The task and arm of a trial, if the batch could have it.
    pub fn trial(&self, id: &TrialId) -> Option<(&Task, &Arm)> {
        let task = self.task(&id.task).filter(|task| (1..=self.most_rounds_of(task)).contains(&id.sample));
        task.zip(self.arm(&id.arm))
    }

    /// Every planned trial, in the order to start them.
    pub fn schedule(&self) -> Vec<TrialId> {
        self.planned().map(|place| self.id(place)).collect()
    }

    pub fn planned(&self) -> impl Iterator<Item = Place> {
        // What Slurm's shards are given may be the fresh trials of screening.
        let is_given = self.is_part_of_a_job();
        let rounds = |task| if is_given { self.most_rounds_of(task) } else { self.rounds_of(task) };
        self.places(self.tasks.iter().map(rounds).collect())
    }

    /// Every trial that the batch could have, in the same order.
    pub fn possible_trials(&self) -> Vec<TrialId> {
        if self.shard.is_some() {
            return self.schedule();
        }
        self.places(self.tasks.iter().map(|task| self.most_rounds_of(task)).collect())
            .map(|at| self.id(at))
            .collect()
    }

    /// The first `rounds` of each task. Arms take turns to go first, so that drift in the service,
    /// or a usage limit, falls on all alike.
    pub fn places(&self, rounds: Vec<u32>) -> impl Iterator<Item = Place> {
        let (arms, tasks, is_own) = (self.arms.len(), self.tasks.len(), self.ownership());
        let samples = 1..=rounds.iter().copied().max().unwrap_or(0);
        let cells = samples.flat_map(move |sample| (0..tasks).map(move |task| (task, sample)));
        let turns = move |(task, sample): (usize, u32)| {
            (0..arms).map(move |turn| Place { task, arm: (sample as usize + task + turn) % arms, sample })
        };
        cells
            .filter(move |&(task, sample)| sample <= rounds[task])
            .flat_map(turns)
            .filter(move |&place| is_own(place))
    }

    pub fn id(&self, Place { task, arm, sample }: Place) -> TrialId {
        TrialId { task: self.tasks[task].id.clone(), arm: self.arms[arm].name.clone(), sample }
    }

    /// The rounds of each task as first planned, then after each command that added some.
    fn stages(&self) -> Vec<Vec<u32>> {
        let mut rounds: Vec<u32> = self.tasks.iter().map(|task| task.samples).collect();
        let (mut stages, mut undoing) = (Vec::<Vec<u32>>::new(), None);
        for amendment in self.amendments.iter().rev().filter(|amendment| !amendment.before_results) {
            let Change::Rounds { tasks, from, .. } = &amendment.change else { continue };
            let places: Vec<usize> =
                (0..rounds.len()).filter(|&t| tasks.contains(&self.tasks[t].id)).collect();
            // One command logs a change for each size of task, all at one time, and names no task twice.
            let named_before =
                stages.last().is_some_and(|stage| places.iter().any(|&t| stage[t] != rounds[t]));
            if undoing.replace(&amendment.at) != Some(&amendment.at) || named_before {
                stages.push(rounds.clone());
            }
            places.into_iter().for_each(|task| rounds[task] = *from);
        }
        stages.push(rounds);
        stages.reverse();
        stages
    }

    /// Of each task, as planned before there were results to see.
    pub fn first_rounds(&self) -> Vec<u32> {
        self.stages().swap_remove(0)
    }

    /// `None` if there is nothing to compare, or for trigger queries, which all run and have their own analysis.
    pub fn protocol(&self) -> Option<Protocol> {
        let ids: Vec<&str> = self.tasks.iter().map(|task| task.id.as_str()).collect();
        (self.triggers.is_none() && !self.pairs().is_empty())
            .then(|| Protocol::new(&self.design, &ids, &self.stages()))
    }
}
