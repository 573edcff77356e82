//! The figures of one arm, with no comparison.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scoring::score;
use crate::decision::{Cell, Score};
use crate::plan::{Arm, Plan};
use crate::record::{Mark, Record};
use crate::stats::{Sample, Tally, mean, median};
use crate::task::{Scoring, Task};

/// The largest k of pass@k and pass^k.
const MOST_DRAWN: u32 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArmFigures {
    /// These two are `None` only in an analysis from before arms could differ in them.
    #[serde(default)]
    pub agent: Option<String>,
    /// As calibration resolved it.
    #[serde(default)]
    pub model: Option<String>,
    #[serde(flatten)]
    pub all: Figures,
    /// `None` for an arm with no skill.
    #[serde(default)]
    pub skill: Option<SkillUse>,
    /// For k from 1, the chance that any of k trials passes, as a mean over tasks.
    #[serde(default)]
    pub pass_at_k: Vec<f64>,
    /// And that all do.
    #[serde(default)]
    pub pass_hat_k: Vec<f64>,
    pub tasks: BTreeMap<String, TaskFigures>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskFigures {
    #[serde(flatten)]
    pub all: Figures,
    /// Over the valid trials in which the check passed or failed.
    pub checks: BTreeMap<String, Tally>,
    /// For a task that is scored by its share of checks: the least and the most that each trial scored.
    #[serde(default)]
    pub scores: Option<Vec<Score>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    /// Over scored trials, so a timeout counts as a failure.
    #[serde(flatten)]
    pub tally: Tally,
    /// Trials that were run and could not be scored.
    #[serde(default)]
    pub missing: u32,
    /// These four are over valid trials.
    pub median_cost_usd: Option<f64>,
    pub median_turns: Option<f64>,
    pub median_seconds: Option<f64>,
    #[serde(default)]
    pub median_output_tokens: Option<f64>,
}

/// A poor description shows in `invoked`, and poor content in `passed_if_invoked`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SkillUse {
    /// Trials recorded.
    pub of: usize,
    pub loaded: usize,
    pub invoked: usize,
    pub passed_if_invoked: Tally,
    pub passed_if_not: Tally,
}

/// The trials of one task in one arm.
#[derive(Clone, Default)]
pub struct Trials<'r> {
    pub records: Vec<&'r Record>,
    pub given_up: u32,
}

impl Figures {
    /// As passes and failures.
    pub fn cell(&self) -> Cell {
        Cell { scored: Sample::from(self.tally), missing: vec![Score::default(); self.missing as usize] }
    }

    fn of<'r>(records: impl Iterator<Item = &'r Record> + Clone, given_up: u32) -> Figures {
        let middle =
            |value: fn(&Record) -> Option<f64>| median(records.clone().filter(|r| r.valid).filter_map(value));
        Figures {
            tally: records.clone().filter_map(|record| record.passed).collect(),
            missing: given_up + records.clone().filter(|record| record.passed.is_none()).count() as u32,
            median_cost_usd: middle(|record| record.cost_usd),
            median_turns: middle(|record| record.turns.map(|turns| turns as f64)),
            median_seconds: middle(|record| record.seconds),
            median_output_tokens: middle(|record| record.tokens.map(|tokens| tokens.output as f64)),
        }
    }
}

impl TaskFigures {
    /// What the verdict takes from it.
    pub fn cell(&self) -> Cell {
        match &self.scores {
            Some(scores) => scores.iter().copied().collect(),
            None => self.all.cell(),
        }
    }

    fn of(task: &Task, trials: &Trials) -> TaskFigures {
        let tally = |id: &String| {
            let valid = trials.records.iter().filter(|record| record.valid);
            let marks = valid.filter_map(|record| Some(record.checks.get(id)?.result));
            marks
                .filter(|mark| matches!(mark, Mark::Pass | Mark::Fail))
                .map(|mark| mark == Mark::Pass)
                .collect()
        };
        TaskFigures {
            all: Figures::of(trials.records.iter().copied(), trials.given_up),
            checks: task.checks.iter().map(|check| (check.id.clone(), tally(&check.id))).collect(),
            scores: (task.scoring == Scoring::Share).then(|| {
                let lost = (0..trials.given_up).map(|_| Score::default());
                trials.records.iter().map(|record| score(task, record)).chain(lost).collect()
            }),
        }
    }
}

impl ArmFigures {
    /// `by_task` is in the order of the plan's tasks.
    pub fn of(plan: &Plan, arm: &Arm, model: &str, by_task: &[Trials]) -> ArmFigures {
        let each = || plan.tasks.iter().zip(by_task);
        let tasks: BTreeMap<_, _> =
            each().map(|(task, trials)| (task.id.clone(), TaskFigures::of(task, trials))).collect();
        let tallies = || tasks.values().map(|task| task.all.tally).filter(|tally| tally.of > 0);
        let most = tallies().map(|tally| tally.of).min().unwrap_or(0).min(MOST_DRAWN);
        let drawn = |chance: fn(Tally, u32) -> f64| {
            (1..=most).filter_map(|k| mean(tallies().map(|t| chance(t, k)))).collect()
        };
        let records = by_task.iter().flat_map(|trials| trials.records.iter().copied());
        ArmFigures {
            agent: Some(plan.agent_of(Some(&arm.name)).kind.name.to_owned()),
            model: Some(model.to_owned()),
            all: Figures::of(records, by_task.iter().map(|trials| trials.given_up).sum()),
            skill: SkillUse::of(
                arm,
                each().flat_map(|(task, trials)| trials.records.iter().map(move |r| (task, *r))),
            ),
            pass_at_k: drawn(Tally::any_of),
            pass_hat_k: drawn(Tally::all_of),
            tasks,
        }
    }
}

impl SkillUse {
    fn of<'r>(arm: &Arm, trials: impl Iterator<Item = (&'r Task, &'r Record)>) -> Option<SkillUse> {
        let plugin =
            arm.export.as_ref().map(|export| &export.plugin).filter(|plugin| !plugin.skills.is_empty())?;
        let loaded = |record: &Record| {
            let failed = ["plugin_identity_mismatch", "plugin_load_error", "skill_not_loaded"];
            // An agent that is given the skills one by one lists no plugin.
            record
                .isolation
                .plugins
                .as_ref()
                .is_some_and(|names| names.is_empty() || names.contains(&plugin.name))
                && !record.invalid_reasons.iter().any(|reason| failed.contains(&reason.as_str()))
        };
        // A prompt that is a skill's own command starts it with no call.
        let invoked = |task: &Task, record: &Record| {
            let commanded = task.slash_command().filter(|_| loaded(record));
            record
                .skills_invoked
                .iter()
                .map(String::as_str)
                .chain(commanded)
                .any(|name| plugin.has_skill(name))
        };
        let (used, unused): (Vec<_>, Vec<_>) = trials.partition(|(task, record)| invoked(task, record));
        let passes =
            |trials: &[(&Task, &Record)]| trials.iter().filter_map(|(_, record)| record.passed).collect();
        Some(SkillUse {
            of: used.len() + unused.len(),
            loaded: used.iter().chain(&unused).filter(|(_, record)| loaded(record)).count(),
            invoked: used.len(),
            passed_if_invoked: passes(&used),
            passed_if_not: passes(&unused),
        })
    }
}
