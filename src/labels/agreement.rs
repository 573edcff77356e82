//! How often the judge agrees with the labels, going by the trials' records as they are now.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::{Dataset, Label, Source, Trials};
use crate::fs::Stored;
use crate::plan::criteria;
use crate::record::{Mark, Record};
use crate::stats::{Tally, clustered_interval};
use crate::task::Task;
use crate::text::{count, inert, some_of};

/// The most disagreements that the text lists.
const MAX_LISTED: usize = 20;

#[derive(Default, Serialize)]
pub struct Agreement {
    pub simulated: bool,
    pub labels: usize,
    /// By who made the labels, since a model's labels are no test of a model.
    pub sources: BTreeMap<Source, Levels>,
    pub disagreements: Vec<Disagreement>,
    /// The ids of labels whose trial could not be read.
    pub unreadable: Vec<String>,
    /// Labelled checks whose sentence has changed since.
    pub reworded: Vec<String>,
}

impl Stored for Agreement {
    const FORMAT: u32 = 1;
}

#[derive(Default, Serialize)]
pub struct Levels {
    /// Checks that the judge answers.
    pub checks: Figures,
    /// Trials that have such a check, as a whole.
    pub trials: Figures,
}

#[derive(Default, Serialize)]
pub struct Figures {
    pub agreed: u32,
    pub of: u32,
    pub agreement: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// Cohen's: 0 is what chance would give, and 1 is perfect. `None` if neither side varies.
    pub kappa: Option<f64>,
    pub wrongly_passed: u32,
    pub wrongly_failed: u32,
    /// Labelled, but with no grade to compare.
    pub ungraded: u32,
    #[serde(skip)]
    both_passed: u32,
    /// Agreements, by trial.
    #[serde(skip)]
    trials: BTreeMap<String, Tally>,
}

#[derive(Serialize)]
pub struct Disagreement {
    pub label: String,
    pub trial: String,
    /// `None` is the trial as a whole.
    pub check: Option<String>,
    pub labelled_pass: bool,
    pub reason: String,
}

impl Figures {
    /// True if the two disagree.
    fn add(&mut self, label: &Label, labelled: bool, graded: Option<bool>) -> bool {
        let Some(graded) = graded else {
            self.ungraded += 1;
            return false;
        };
        let trial = self.trials.entry(label.run_dir.clone()).or_default();
        (trial.passed, trial.of) = (trial.passed + u32::from(labelled == graded), trial.of + 1);
        (self.agreed, self.of) = (self.agreed + u32::from(labelled == graded), self.of + 1);
        self.both_passed += u32::from(labelled && graded);
        self.wrongly_passed += u32::from(graded && !labelled);
        self.wrongly_failed += u32::from(labelled && !graded);
        labelled != graded
    }

    fn finish(&mut self) {
        let share = |n: u32| f64::from(n) / f64::from(self.of);
        let (judge, labels) =
            (share(self.both_passed + self.wrongly_passed), share(self.both_passed + self.wrongly_failed));
        let by_chance = judge * labels + (1.0 - judge) * (1.0 - labels);
        self.agreement = (self.of > 0).then(|| share(self.agreed));
        self.kappa = (by_chance < 1.0).then(|| (share(self.agreed) - by_chance) / (1.0 - by_chance));
        self.interval = clustered_interval(&self.trials.values().copied().collect::<Vec<_>>());
    }

    fn text(&self, what: &str) -> Option<String> {
        let ungraded = if self.ungraded > 0 {
            format!(" {} had no grade.", count(self.ungraded as usize, "other"))
        } else {
            String::new()
        };
        let Some((agreement, [low, high])) = self.agreement.zip(self.interval) else {
            return (self.ungraded > 0)
                .then(|| format!("  {what}: unknown, as none that is labelled has a grade."));
        };
        Some(format!(
            "  {what}: {:.0}% (95% interval {:.0}% to {:.0}%), or {} of {}; kappa {}. It passed {} labelled fail, and failed {} labelled pass.{ungraded}",
            agreement * 100.0,
            low * 100.0,
            high * 100.0,
            self.agreed,
            self.of,
            self.kappa.map_or("unknown".to_owned(), |kappa| format!("{kappa:.2}")),
            self.wrongly_passed,
            self.wrongly_failed
        ))
    }
}

impl Agreement {
    pub fn of(dataset: &Dataset, file: &Path) -> Agreement {
        let mut agreement = Agreement { labels: dataset.labels.len(), ..Agreement::default() };
        let mut trials = Trials::beside(file);
        for label in &dataset.labels {
            match trials
                .find(label)
                .and_then(|(_, plan, record)| Some((plan, plan.task(&record.trial.task)?, record)))
            {
                Some((plan, task, record)) => {
                    agreement.simulated |= plan.simulated || plan.is_stand_in(&record.run.agent_version);
                    agreement.add(label, task, &record);
                }
                None => agreement.unreadable.push(label.id.clone()),
            }
        }
        agreement
            .sources
            .values_mut()
            .flat_map(|levels| [&mut levels.checks, &mut levels.trials])
            .for_each(Figures::finish);
        agreement
    }

    fn add(&mut self, label: &Label, task: &Task, record: &Record) {
        let levels = self.sources.entry(label.source).or_default();
        let mut disagree = |check: Option<&String>, labelled_pass: bool, reason: String| {
            let (label, trial) = (label.id.clone(), record.trial.to_string());
            self.disagreements.push(Disagreement {
                label,
                trial,
                check: check.cloned(),
                labelled_pass,
                reason,
            });
        };
        for assertion in &label.expected.assertions {
            let Some(check) = assertion.check_in(task) else {
                self.reworded.extend(
                    assertion.sentence.iter().map(|_| format!("{} {} (gone)", record.trial, assertion.id)),
                );
                continue;
            };
            let is_reworded =
                |sentence: &String| criteria(task).all(|(_, criterion)| criterion.text != *sentence);
            self.reworded.extend(
                assertion
                    .sentence
                    .as_ref()
                    .is_some_and(is_reworded)
                    .then(|| format!("{} {}", record.trial, check.id)),
            );
            let grade =
                record.checks.get(&check.id).filter(|grade| matches!(grade.result, Mark::Pass | Mark::Fail));
            if levels.checks.add(label, assertion.passed, grade.map(|grade| grade.result == Mark::Pass)) {
                disagree(
                    Some(&check.id),
                    assertion.passed,
                    grade.map(|grade| grade.detail.clone()).unwrap_or_default(),
                );
            }
        }
        if let Some(labelled) = label.expected.case_passed
            && criteria(task).next().is_some()
            && levels.trials.add(label, labelled, record.passed.filter(|_| record.valid))
        {
            disagree(None, labelled, record.summary());
        }
    }

    pub fn text(&self) -> String {
        let (simulated, mut lines) = (if self.simulated { " (simulated)" } else { "" }, Vec::new());
        for (source, levels) in &self.sources {
            let whose = if *source == Source::Human { "people's labels" } else { "synthetic labels" };
            let figures: Vec<String> =
                levels.checks.text("Checks").into_iter().chain(levels.trials.text("Whole trials")).collect();
            lines.extend(
                (!figures.is_empty()).then(|| {
                    format!("The judge's agreement with {whose}{simulated}:\n{}", figures.join("\n"))
                }),
            );
        }
        if lines.is_empty() {
            lines.push(format!(
                "The judge's agreement is unknown: of {}, none is on a check that it answers.",
                count(self.labels, "label")
            ));
        }
        lines.extend((!self.disagreements.is_empty()).then(|| "\nWhere they disagree:".to_owned()));
        for Disagreement { trial, check, labelled_pass, reason, .. } in
            self.disagreements.iter().take(MAX_LISTED)
        {
            let (check, label) = (
                check.as_deref().unwrap_or("as a whole"),
                if *labelled_pass { "pass, graded fail" } else { "fail, graded pass" },
            );
            lines
                .push(format!("  {trial} {check}: labelled {label}: {}", crate::text::one_line(reason, 200)));
        }
        lines.extend(
            self.disagreements
                .len()
                .checked_sub(MAX_LISTED + 1)
                .map(|more| format!("  and {} more, in --json", more + 1)),
        );
        lines.extend(
            (!self.unreadable.is_empty()).then(|| {
                format!("\nLeft out, as their trials cannot be read: {}", some_of(&self.unreadable))
            }),
        );
        lines.extend((!self.reworded.is_empty()).then(|| {
            format!(
                "\nReworded since it was labelled, so check that the label still fits: {}",
                some_of(&self.reworded)
            )
        }));
        inert(&lines.join("\n"))
    }
}
