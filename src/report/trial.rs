//! The trials of a batch one by one, and one of them for a terminal.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::table::Table;
use super::{Results, known};
use crate::analysis::{score, summary};
use crate::id::TrialId;
use crate::plan::{criteria, watched};
use crate::record::{Mark, Outcome, Record};
use crate::story::{Contenders, Step, Story};
use crate::task::{Scoring, Task};
use crate::text::{count, inert, one_line, usd};

/// A trial that has been run, whatever came of it.
#[derive(Clone, Copy)]
pub struct Trial<'r> {
    pub id: &'r TrialId,
    /// The error says why there is none.
    pub record: Result<&'r Record, &'static str>,
}

/// A trial and its story.
#[derive(Clone, Copy)]
pub struct Told<'r> {
    pub trial: Trial<'r>,
    pub story: &'r Story,
}

/// Where a trial parts from the one that ended least like it.
pub struct Parting<'r> {
    pub other: Told<'r>,
    /// From 0. `None` if they took the same steps.
    pub step: Option<usize>,
}

impl Results {
    pub fn trials(&self) -> impl Iterator<Item = Trial<'_>> {
        let ledger = &self.ledger;
        let graded = ledger.records.iter().map(|record| (&record.trial, Ok(record)));
        let owed = ledger.owed.iter().map(|record| (&record.trial, Err("yet to be graded")));
        let given_up = ledger.given_up.iter().map(|id| (id, Err("failed on every retry")));
        graded.chain(owed).chain(given_up).map(|(id, record)| Trial { id, record })
    }

    /// Those of the headline's arm, or of the only one.
    pub(super) fn trials_under_test(&self) -> impl Iterator<Item = Trial<'_>> {
        let arm = self.plan.pairs().first().map(|&(arm, _)| arm);
        self.trials().filter(move |trial| arm.is_none_or(|arm| arm == trial.id.arm))
    }

    /// By task.
    pub fn contenders(&self) -> BTreeMap<&str, Contenders<'_>> {
        let mut records = BTreeMap::<&str, Vec<&Record>>::new();
        self.ledger
            .records
            .iter()
            .for_each(|record| records.entry(&record.trial.task).or_default().push(record));
        let of =
            |task| Contenders::of(task, records.get(&*task.id).map_or(&[], Vec::as_slice), &self.analysis);
        self.plan.tasks.iter().map(|task| (&*task.id, of(task))).collect()
    }
}

impl Trial<'_> {
    /// One word, for every way of ending that a reader must tell apart.
    pub(super) fn state(self) -> &'static str {
        match self.record.map(|record| (record.outcome, record.passed)) {
            Ok((Outcome::Limit, Some(_))) => "limit",
            Ok((_, Some(true))) => "pass",
            Ok((_, Some(false))) => "fail",
            Ok((_, None)) | Err(_) => "missing",
        }
    }

    pub(super) fn summary(self, results: &Results) -> String {
        self.record.map_or_else(str::to_owned, |record| one_line(&summary(&results.plan, record), 200))
    }

    /// Why it did not pass, veiled, with a line for each cause.
    pub(super) fn reasons(self, results: &Results) -> Vec<String> {
        let line = |text: &str| one_line(&results.veil.over(text), 300);
        match self.record {
            Err(why) => vec![why.to_owned()],
            Ok(record) if record.passed == Some(true) => Vec::new(),
            Ok(record) if record.outcome != Outcome::Graded => {
                vec![line(&record.cause.clone().unwrap_or_else(|| record.summary()))]
            }
            Ok(record) => {
                let unmet = record
                    .checks
                    .iter()
                    .filter(|(_, grade)| matches!(grade.result, Mark::Fail | Mark::Ungraded));
                unmet.map(|(id, grade)| line(&format!("{id}: {}", grade.detail))).collect()
            }
        }
    }

    /// The percentage of its checks that passed, if that is how `task` is scored.
    pub(super) fn share(self, task: &Task) -> Option<f64> {
        let record =
            self.record.ok().filter(|r| task.scoring == Scoring::Share && r.outcome == Outcome::Graded)?;
        score(task, record).known().map(|share| (share * 100.0).round())
    }

    /// What it used, and whether it is in the figures.
    pub(super) fn facts(self, task: &Task, results: &Results) -> String {
        let Ok(record) = self.record else { return String::new() };
        let skills = match &record.skills_invoked[..] {
            [] => "no skill invoked".to_owned(),
            skills => format!("invoked {}", one_line(&results.veil.over(&skills.join(", ")), 100)),
        };
        let arm = results.plan.arm(&self.id.arm).filter(|_| results.plan.has_named_arms());
        let facts = [
            arm.map(|arm| results.veil.over(&super::arms::describe(&results.plan, arm)).to_string()),
            self.share(task).map(|share| format!("{share}% of its checks passed")),
            Some(format!("cost {}", known(record.cost_usd, usd))),
            record.seconds.map(|seconds| format!("{seconds:.1} s")),
            record.turns.map(|turns| count(turns as usize, "turn")),
            Some(skills),
            (!results.analysis.counts(self.id)).then(|| "apart from the verdict's rounds".to_owned()),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// The sentence of each check that the judge answers, and a remark on each that is not scored.
pub(super) fn about_checks(task: &Task) -> BTreeMap<&str, String> {
    let mut about = BTreeMap::new();
    for (check, criterion) in criteria(task) {
        about.insert(&*check.id, format!("{}{}", if check.negated { "Not: " } else { "" }, criterion.text));
    }
    for check in task.checks.iter().filter(|_| !task.staging.until_skills.is_empty()) {
        let should = if check.negated { "should not fire" } else { "should fire" };
        about.entry(&*check.id).or_insert(format!("{} {should}", watched(check).join(" or ")));
    }
    for check in task.checks.iter().filter(|check| check.unscored) {
        about.entry(&*check.id).or_default().insert_str(0, "(not scored) ");
    }
    about
}

/// `text` with `first` before its first line, and the same width of `rest` before the others.
fn hanging(first: &str, rest: &str, text: &str) -> String {
    format!("{first}{}", text.replace('\n', &format!("\n{rest:0$}", first.chars().count())))
}

fn step(lead: &str, step: &Step) -> String {
    let trouble = step.trouble.as_ref().map(|trouble| format!("  ({trouble})")).unwrap_or_default();
    hanging(&format!("{lead} {} ", one_line(&step.tool, 80)), "", &format!("{}{trouble}", step.input))
}

impl Told<'_> {
    pub fn text(self, task: &Task, parting: Option<&Parting>, results: &Results) -> String {
        let Told { trial, story } = self;
        let mut head = vec![format!("{}{}: {}", trial.id, results.label(), trial.summary(results))];
        let facts = Some(trial.facts(task, results)).filter(|facts| !facts.is_empty());
        head.extend(facts.iter().chain(&story.notes).map(|line| hanging("  ", "", line)));
        let prompt = hanging("  > ", "  > ", results.veil.shown(&task.prompt).trim_end());
        let mut blocks = vec![head.join("\n"), format!("Prompt:\n{prompt}")];
        if trial.record.is_ok() || !story.steps.is_empty() {
            blocks.push(self.steps(parting));
            blocks.push(format!(
                "Reply:\n{}",
                hanging("  > ", "  > ", story.reply.as_deref().unwrap_or("(none)"))
            ));
            blocks.push(self.files());
        }
        let (about, mut checks) = (about_checks(task), Table::new(["result", "check", "reason"]));
        for reason in &story.checks {
            let about = about.get(&*reason.check).map(|about| format!("{} -- ", results.veil.shown(about)));
            checks.row([
                reason.result.as_str(),
                &reason.check,
                &(about.unwrap_or_default() + &reason.detail),
            ]);
        }
        blocks.extend((!checks.is_empty()).then(|| format!("Checks:\n{}", checks.text())));
        inert(&blocks.join("\n\n"))
    }

    fn steps(self, parting: Option<&Parting>) -> String {
        let mut lines = vec![format!("Steps:{}", if self.story.keys.is_empty() { " none" } else { "" })];
        let sign = |Parting { other, step: at }: &Parting| {
            let name = format!("{} ({})", other.trial.id, other.trial.state());
            match at.map(|at| other.story.steps.get(at)) {
                None => format!("  --- {name} took the same steps"),
                Some(None) => format!("  --- here it parts from {name}, which took no more steps"),
                Some(Some(theirs)) => {
                    format!("  --- here it parts from {name}, which did:\n{}", step("  ---", theirs))
                }
            }
        };
        let at = parting.and_then(|parting| parting.step).filter(|&at| at < self.story.steps.len());
        for (index, one) in self.story.steps.iter().enumerate() {
            lines.extend(parting.filter(|_| at == Some(index)).map(sign));
            lines.push(step(&format!("{:5}", index + 1), one));
            lines.extend((!one.output.is_empty()).then(|| hanging("      | ", "      | ", &one.output)));
        }
        lines.extend(parting.filter(|_| at.is_none()).map(sign));
        lines.join("\n")
    }

    fn files(self) -> String {
        let mut lines =
            vec![format!("Changed files:{}", if self.story.files.is_empty() { " none seen" } else { "" })];
        for file in &self.story.files {
            let note = file.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            lines.push(format!("  {} {}", file.change, (file.path.clone() + &note).replace('\n', " ")));
            lines.extend((!file.diff.is_empty()).then(|| hanging("    | ", "    | ", &file.diff)));
        }
        lines.join("\n")
    }

    pub fn json(self, parting: Option<&Parting>, results: &Results) -> Value {
        let parts_from = parting.map(|parting| {
            json!({ "trial": parting.other.trial.id.to_string(), "step": parting.step.map(|step| step + 1) })
        });
        json!({
            "format": 1, "simulated": results.plan.simulated, "trial": self.trial.id.to_string(),
            "record": self.trial.record.ok().map(crate::fs::versioned), "story": self.story, "parts_from": parts_from,
        })
    }
}
