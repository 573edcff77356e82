//! A design worked out for its tasks: when the looks are, and what each must see.

use super::look::Look;
use super::table::{Counts, Table};
use crate::design::{Design, GUARD_ROUNDS, Gate, Measure, Stopping};
use crate::stats::{Ratio, boundaries, boundaries_at, normal, ratio};

/// Tasks are known by their place in the plan.
#[derive(Clone, Debug)]
pub struct Protocol {
    pub(super) stopping: Stopping,
    pub(super) gates: Vec<Gate>,
    /// The tasks that the verdict is about.
    pub headline: Vec<usize>,
    pub(super) guards: Vec<usize>,
    pub(super) suites: Vec<(String, Vec<usize>)>,
    /// Never empty.
    pub(super) looks: Vec<Checkpoint>,
    /// The index of the look that ends the rounds first planned.
    pub(super) planned: usize,
    /// The rounds of each task, with all that were added.
    pub all_rounds: Vec<u32>,
}

/// When a look is taken.
#[derive(Clone, Debug)]
pub(super) struct Checkpoint {
    /// Of each task.
    pub rounds: Vec<u32>,
    /// Of the pairs first planned for the headline.
    pub share: f64,
    pub critical: f64,
}

impl Protocol {
    /// `stages` has the rounds of each of `tasks` as first planned, then after each addition.
    /// An addition only appends looks, so that what an earlier look decided stays decided.
    pub fn new(design: &Design, tasks: &[&str], stages: &[Vec<u32>]) -> Protocol {
        let (guards, headline): (Vec<usize>, Vec<usize>) =
            (0..tasks.len()).partition(|&task| design.is_guard(tasks[task]));
        let pairs = |rounds: &[u32]| headline.iter().map(|&task| f64::from(rounds[task])).sum::<f64>();
        let mut rounds = vec![0; tasks.len()];
        guards.iter().for_each(|&task| rounds[task] = GUARD_ROUNDS);
        let mut steps: Vec<Vec<u32>> = Vec::new();
        for stage in stages {
            for round in 1..=stage.iter().copied().max().unwrap_or(0) {
                let before = pairs(&rounds);
                headline.iter().for_each(|&task| rounds[task] = rounds[task].max(round.min(stage[task])));
                steps.extend((pairs(&rounds) > before).then(|| rounds.clone()));
            }
        }
        let share = |rounds: &Vec<u32>| pairs(rounds) / pairs(&stages[0]);
        let critical = if design.stopping == Stopping::Fixed {
            steps.retain(|rounds| share(rounds) == 1.0);
            vec![Look::critical_alone()]
        } else {
            boundaries(&steps.iter().map(share).collect::<Vec<_>>())
        };
        let checkpoint = |(rounds, critical)| Checkpoint { share: share(&rounds), rounds, critical };
        let looks: Vec<Checkpoint> = steps.into_iter().zip(critical).map(checkpoint).collect();
        let places = |ids: &[String]| {
            (0..tasks.len()).filter(|&task| ids.iter().any(|id| id == tasks[task])).collect()
        };
        Protocol {
            stopping: design.stopping,
            gates: design.gates.clone(),
            suites: design.suites.iter().map(|(name, ids)| (name.clone(), places(ids))).collect(),
            planned: looks.iter().rposition(|look| look.share <= 1.0).unwrap_or(0),
            headline,
            guards,
            looks,
            all_rounds: rounds,
        }
    }

    /// Of each look, for a test that has only this much `error` to spend.
    pub(super) fn critical_values(&self, error: f64) -> Vec<f64> {
        match self.stopping {
            Stopping::Fixed => vec![normal::quantile(1.0 - error / 2.0)],
            _ => boundaries_at(&self.looks.iter().map(|look| look.share).collect::<Vec<_>>(), error),
        }
    }

    /// The headline's tasks after these rounds, if they have all been run.
    pub fn counts(&self, table: &Table, rounds: &[u32]) -> Option<Vec<Counts>> {
        self.headline.iter().map(|&task| table.count(task, 0, rounds[task])).collect()
    }

    /// The look with this index, if its trials have all been run.
    pub fn look(&self, table: &Table, index: usize) -> Option<Look> {
        let checkpoint = &self.looks[index];
        Some(Look::new(self.counts(table, &checkpoint.rounds)?, checkpoint.critical))
    }

    /// The most rounds that a task of the headline has among `rounds`.
    pub fn round(&self, rounds: &[u32]) -> u32 {
        self.headline.iter().map(|&task| rounds[task]).max().unwrap_or(0)
    }

    pub fn rounds_of_look(&self, index: usize) -> &[u32] {
        &self.looks[index].rounds
    }

    /// The ratio over all tasks, guards too, and how many of their trials are left out for lack of a value.
    pub fn ratio(&self, table: &Table, rounds: &[u32], measure: Measure) -> (Option<Ratio>, usize) {
        let values: Vec<_> =
            rounds.iter().enumerate().map(|(task, &n)| table.values(task, n, measure)).collect();
        let known: usize = values.iter().flatten().map(Vec::len).sum();
        (ratio(&values), 2 * rounds.iter().sum::<u32>() as usize - known)
    }
}
