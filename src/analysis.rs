//! The figures of a batch, computed from its records alone. This is `analysis.json`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::fs::Stored;
use crate::plan::Plan;
use crate::record::{Ledger, Mark, Record, Spend};
use crate::stats::{Label, Tally, fisher, mean_difference, median};
use crate::task::Task;

#[derive(Debug, Serialize)]
pub struct Analysis {
    /// Whether every planned trial is recorded.
    pub complete: bool,
    pub simulated: bool,
    pub trials: Trials,
    pub spend: Spend,
    pub arms: BTreeMap<String, ArmFigures>,
    /// The headline comes first.
    pub comparisons: Vec<Comparison>,
    pub gates: [(); 0],
}

impl Stored for Analysis {
    const FORMAT: u32 = 1;
}

#[derive(Debug, Serialize)]
pub struct Trials {
    pub planned: usize,
    pub recorded: usize,
    /// Those that passed or failed. The rest are missing.
    pub scored: usize,
    pub valid: usize,
}

#[derive(Debug, Serialize)]
pub struct ArmFigures {
    #[serde(flatten)]
    pub all: Figures,
    pub tasks: BTreeMap<String, TaskFigures>,
}

#[derive(Debug, Serialize)]
pub struct TaskFigures {
    #[serde(flatten)]
    pub all: Figures,
    /// Over the valid trials in which the check passed or failed.
    pub checks: BTreeMap<String, Tally>,
}

#[derive(Debug, Serialize)]
pub struct Figures {
    /// Over scored trials, so a timeout counts as a failure.
    #[serde(flatten)]
    pub tally: Tally,
    /// These three are over valid trials.
    pub median_cost_usd: Option<f64>,
    pub median_turns: Option<f64>,
    pub median_seconds: Option<f64>,
}

/// In every pair of numbers, the first is for `arm` and the second for `against`.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub arm: &'static str,
    pub against: &'static str,
    pub verdict: Option<Verdict>,
    /// The rounds, from the first, in which both arms have every trial recorded.
    pub rounds: u32,
    /// The pass rate of `arm` less that of `against`, as a mean over tasks.
    pub difference: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub p_exact: Option<f64>,
    pub tasks: Vec<TaskComparison>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Incomplete,
}

#[derive(Debug, Serialize)]
pub struct TaskComparison {
    pub task: String,
    #[serde(flatten)]
    pub contrast: Contrast,
    pub p_adjusted: Option<f64>,
    pub checks: Vec<CheckComparison>,
}

#[derive(Debug, Serialize)]
pub struct CheckComparison {
    pub check: String,
    #[serde(flatten)]
    pub contrast: Contrast,
    pub label: Label,
}

#[derive(Debug, Serialize)]
pub struct Contrast {
    pub passed: [u32; 2],
    pub of: [u32; 2],
    pub p: Option<f64>,
}

impl Contrast {
    fn new(arm: Tally, against: Tally) -> Contrast {
        Contrast { passed: [arm.passed, against.passed], of: [arm.of, against.of], p: fisher(arm, against) }
    }

    pub fn tallies(&self) -> (Tally, Tally) {
        let side = |index: usize| Tally { passed: self.passed[index], of: self.of[index] };
        (side(0), side(1))
    }
}

impl Analysis {
    pub fn of(plan: &Plan, ledger: &Ledger) -> Analysis {
        let records = &ledger.records;
        let mut cells = BTreeMap::<(&str, &str), Vec<&Record>>::new();
        for record in records {
            cells.entry((&record.trial.arm, &record.trial.task)).or_default().push(record);
        }
        let cell = |arm: &str, task: &Task| cells.get(&(arm, task.id.as_str())).cloned().unwrap_or_default();
        let arm_figures = |arm: &str| ArmFigures {
            all: figures(&records.iter().filter(|record| record.trial.arm == arm).collect::<Vec<_>>()),
            tasks: plan
                .tasks
                .iter()
                .map(|task| (task.id.clone(), task_figures(task, &cell(arm, task))))
                .collect(),
        };
        let arms: BTreeMap<_, _> =
            plan.arms.iter().map(|arm| (arm.name.clone(), arm_figures(&arm.name))).collect();

        let trials = Trials {
            planned: plan.schedule().len(),
            recorded: records.len(),
            scored: records.iter().filter(|record| record.passed.is_some()).count(),
            valid: records.iter().filter(|record| record.valid).count(),
        };
        let complete = trials.recorded == trials.planned;
        let whole_rounds = |arm: &str, task: &Task| {
            let unbroken =
                cell(arm, task).iter().zip(1..).take_while(|(record, n)| record.trial.sample == *n).count();
            if unbroken as u32 == task.samples { plan.rounds() } else { unbroken as u32 }
        };
        let compare = |(arm, against): (&'static str, &'static str)| {
            let sides =
                |task: &Task| compare_task(task, &arms[arm].tasks[&task.id], &arms[against].tasks[&task.id]);
            let tasks: Vec<TaskComparison> = plan.tasks.iter().map(sides).collect();
            let rounds =
                plan.tasks.iter().map(|task| whole_rounds(arm, task).min(whole_rounds(against, task))).min();
            let difference = mean_difference(tasks.iter().map(|task| task.contrast.tallies()));
            Comparison {
                arm,
                against,
                verdict: (!complete || difference.is_none()).then_some(Verdict::Incomplete),
                rounds: rounds.unwrap_or(0),
                difference,
                interval: None,
                p_exact: None,
                tasks,
            }
        };
        let comparisons = plan.pairs().into_iter().map(compare).collect();
        Analysis {
            complete,
            simulated: plan.simulated,
            trials,
            spend: ledger.spend(),
            arms,
            comparisons,
            gates: [],
        }
    }

    /// Whether the batch is finished and measured something.
    pub fn is_usable(&self) -> bool {
        self.complete && self.trials.valid > 0 && self.trials.scored > 0
    }
}

fn figures(records: &[&Record]) -> Figures {
    let middle = |value: fn(&Record) -> Option<f64>| {
        median(records.iter().filter(|r| r.valid).filter_map(|r| value(r)))
    };
    Figures {
        tally: records.iter().filter_map(|record| record.passed).collect(),
        median_cost_usd: middle(|record| record.cost_usd),
        median_turns: middle(|record| record.turns.map(|turns| turns as f64)),
        median_seconds: middle(|record| record.seconds),
    }
}

fn task_figures(task: &Task, records: &[&Record]) -> TaskFigures {
    let tally = |id: &String| {
        let marks = records
            .iter()
            .filter(|record| record.valid)
            .filter_map(|record| Some(record.checks.get(id)?.result));
        marks.filter(|mark| matches!(mark, Mark::Pass | Mark::Fail)).map(|mark| mark == Mark::Pass).collect()
    };
    TaskFigures {
        all: figures(records),
        checks: task.checks.iter().map(|c| (c.id.clone(), tally(&c.id))).collect(),
    }
}

fn compare_task(task: &Task, arm: &TaskFigures, against: &TaskFigures) -> TaskComparison {
    let check = |id: &String| {
        let (a, b) = (arm.checks[id], against.checks[id]);
        CheckComparison { check: id.clone(), contrast: Contrast::new(a, b), label: Label::of(a, b) }
    };
    TaskComparison {
        task: task.id.clone(),
        contrast: Contrast::new(arm.all.tally, against.all.tally),
        p_adjusted: None,
        checks: task.checks.iter().map(|c| check(&c.id)).collect(),
    }
}
