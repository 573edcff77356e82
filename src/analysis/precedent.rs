//! What earlier batches say of one arm.

use std::collections::{BTreeMap, BTreeSet};

use super::{Earlier, scoring};
use crate::decision::Cell;
use crate::plan::{Arm, Plan};
use crate::record::Record;
use crate::stats::{Sample, mean};
use crate::task::Task;

/// The earlier trials with an arm's agent, model and effort.
#[derive(Default)]
pub struct Precedent<'e> {
    /// The places of the batches that have any.
    pub batches: BTreeSet<usize>,
    all: Vec<&'e Record>,
    /// Those of the very same task, each with the arm that it had.
    by_task: BTreeMap<&'e str, Vec<(&'e Arm, &'e Record)>>,
}

impl<'e> Precedent<'e> {
    pub fn of(plan: &Plan, arm: &Arm, earlier: &[&'e Earlier]) -> Precedent<'e> {
        let (ours, mut found) = (plan.agent_of(Some(&arm.name)), Precedent::default());
        for (place, Earlier { plan: old, records, .. }) in earlier.iter().enumerate() {
            let is_alike = |arm: &&Arm| {
                let theirs = old.agent_of(Some(&arm.name));
                (ours.kind, ours.identity(), &ours.model, &ours.effort)
                    == (theirs.kind, theirs.identity(), &theirs.model, &theirs.effort)
            };
            let is_same =
                |task: &&Task| plan.task(&task.id).is_some_and(|new| new.trial_difference(task).is_none());
            let same: BTreeSet<&str> = old.tasks.iter().filter(is_same).map(|task| &*task.id).collect();
            for record in records {
                let Some(arm) = old.arm(&record.trial.arm).filter(is_alike) else { continue };
                found.batches.insert(place);
                found.all.push(record);
                if same.contains(&*record.trial.task) {
                    found.by_task.entry(&record.trial.task).or_default().push((arm, record));
                }
            }
        }
        found
    }

    fn trials(&self, task: &Task) -> &[(&'e Arm, &'e Record)] {
        self.by_task.get(&*task.id).map_or(&[], Vec::as_slice)
    }

    /// Over all the arm's planned trials.
    pub fn total(&self, plan: &Plan, value: fn(&Record) -> Option<f64>) -> Option<f64> {
        let usual = mean(self.all.iter().copied().filter_map(value))?;
        let each =
            |task| mean(self.trials(task).iter().filter_map(|(_, record)| value(record))).unwrap_or(usual);
        Some(
            plan.tasks
                .iter()
                .zip(plan.own_rounds())
                .map(|(task, rounds)| f64::from(rounds) * each(task))
                .sum(),
        )
    }

    /// The scores with the very same files, or failing those, of any arm of the same sort.
    pub fn sample(&self, task: &Task, arm: &Arm) -> Sample {
        let tally = |fits: &dyn Fn(&Arm) -> bool| {
            let fitting = self.trials(task).iter().filter(|(old, _)| fits(old));
            fitting.map(|(_, record)| scoring::score(task, record)).collect::<Cell>().scored
        };
        let sort = |arm: &Arm| (arm.export.is_some(), arm.instructions.is_some());
        let exact =
            tally(&|old| (old.digest(), old.instruction_text()) == (arm.digest(), arm.instruction_text()));
        if exact.size() > 0 { exact } else { tally(&|old| sort(old) == sort(arm)) }
    }
}
