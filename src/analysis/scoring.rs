//! What a trial scores towards the verdict.

use crate::decision::{Rates, Score};
use crate::record::{Mark, Outcome, Record};
use crate::stats::{Sample, mean};
use crate::task::{Check, Scoring, Task};

/// How alike one trial's checks are taken to be, until trials show it.
const CORRELATION: f64 = 0.3;

fn scored(task: &Task) -> impl Iterator<Item = &Check> {
    task.checks.iter().filter(|check| !check.unscored)
}

/// In a share, a check that does not apply is left out, and one that is ungraded could have gone either way.
pub fn score(task: &Task, record: &Record) -> Score {
    if task.scoring == Scoring::All || record.outcome != Outcome::Graded {
        return record.passed.into();
    }
    let weight = |wanted: Mark| -> f64 {
        let marked = |check: &&Check| {
            record.checks.get(&check.id).map_or(Mark::Ungraded, |grade| grade.result) == wanted
        };
        scored(task).filter(marked).fold(0.0, |sum, check| sum + check.weight.unwrap_or(1.0))
    };
    let [passed, unknown, failed] = [Mark::Pass, Mark::Ungraded, Mark::Fail].map(weight);
    let all = passed + unknown + failed;
    if all > 0.0 { Score(passed / all, (passed + unknown) / all) } else { record.passed.into() }
}

/// `samples` are of `tasks`, in the same order.
pub fn rates(tasks: &[Task], samples: &[Sample]) -> Rates {
    let dispersion = |task: &Task| match task.scoring {
        Scoring::All => 1.0,
        Scoring::Share => CORRELATION + (1.0 - CORRELATION) / scored(task).count().max(1) as f64,
    };
    Rates::from_samples(samples, mean(tasks.iter().map(dispersion)).unwrap_or(1.0))
}
