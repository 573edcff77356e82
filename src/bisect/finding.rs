//! What a bisection has found so far.

use std::path::PathBuf;

use serde::Serialize;

use super::history::{Commit, Skipped};
use super::{Bisection, History, SURE};
use crate::analysis::Verdict;
use crate::batch::{Access, Batch};
use crate::error::Result;
use crate::id::short;
use crate::process::Interrupts;
use crate::report::{Block, Results, Table};
use crate::search::{Search, Spent};
use crate::store::Store;
use crate::text::count;

/// The most commits to list. The JSON has them all.
const MAX_LISTED: usize = 40;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Named,
    /// No trial can tell the commits of the range apart.
    Range,
    EndsAlike,
    BadIsBetter,
    Incomplete,
}

/// `bisect --json` prints these keys.
#[derive(Serialize)]
pub struct Finding {
    first_bad: Option<String>,
    /// Of that commit, or with none, of the range.
    probability: Option<f64>,
    runs: usize,
    pub outcome: Outcome,
    /// Whether the agent was a stand-in.
    simulated: bool,
    /// The commits that may be the first bad one, oldest first.
    range: Vec<Commit>,
    /// Set if the last of those was undone or changed, and this commit then brought its export back.
    brought_back: Option<Commit>,
    /// Of the export, from just before the range to its end.
    diff: Option<String>,
    ends: Ends,
    versions: Vec<Row>,
    skipped: Vec<Skipped>,
    spend: Spent,
    out: PathBuf,
    headline: String,
}

#[derive(Serialize)]
struct Ends {
    good: String,
    bad: String,
    /// Of bad against good.
    verdict: Verdict,
    batch: PathBuf,
    #[serde(skip)]
    lines: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    commit: Commit,
    /// The sum of the scores that are known, and how many those are.
    passed: f64,
    of: usize,
    /// That it is the first bad one, if the ends differ.
    probability: Option<f64>,
}

async fn ends(search: &Search<Bisection>, interrupts: &Interrupts) -> Result<Option<Results>> {
    let store = Store::at(&search.folder_of(0))?;
    match store.plan()? {
        Some(_) => Batch::open(store, Access::Look)?.report(interrupts).await.map(Some),
        None => Ok(None),
    }
}

impl Finding {
    /// With no `history`, there is no diff.
    pub async fn of(
        search: &Search<Bisection>,
        history: Option<&History>,
        interrupts: &Interrupts,
    ) -> Result<Finding> {
        let (Bisection { good, bad, versions }, (usable, posterior)) =
            (&search.terms.brief, search.posterior()?);
        let results = ends(search, interrupts).await?;
        let verdict = results
            .as_ref()
            .filter(|ends| ends.analysis.is_usable())
            .and_then(|ends| ends.analysis.verdict());
        let differ = search.steps().first().is_some_and(|step| step.found.is_some());
        let ((leader, chance), chances) = (posterior.leader(), posterior.chances());
        let (places, chance) = if chance >= SURE { (leader..=leader, chance) } else { posterior.range() };
        let (before, last) = (usable[places.start() - 1], usable[*places.end()]);
        let suspects = versions[before + 1..=last].iter().flat_map(|version| {
            version.skipped.iter().map(|skipped| &skipped.commit).chain([&version.commit]).cloned()
        });
        let range: Vec<Commit> = suspects.filter(|_| differ).collect();
        let outcome = match verdict {
            _ if differ && posterior.probe(1).is_none() => {
                if range.len() == 1 {
                    Outcome::Named
                } else {
                    Outcome::Range
                }
            }
            Some(Verdict::Better) if !differ => Outcome::BadIsBetter,
            Some(Verdict::Inconclusive) if !differ => Outcome::EndsAlike,
            _ => Outcome::Incomplete,
        };
        let row = |(version, own): (usize, &super::Version)| {
            let scores: Vec<f64> = search
                .seen()
                .filter(|seen| seen.version == version)
                .filter_map(|seen| seen.score.known())
                .collect();
            let probability =
                usable.binary_search(&version).ok().filter(|_| differ).map(|place| chances[place]);
            Row {
                commit: own.commit.clone(),
                passed: scores.iter().fold(0.0, |sum, score| sum + score),
                of: scores.len(),
                probability,
            }
        };
        let unscored = (0..versions.len()).filter(|version| !usable.contains(version));
        let unscored = unscored.map(|at| Skipped {
            commit: versions[at].commit.clone(),
            why: "none of its trials could be scored".to_owned(),
        });
        let lines = results.iter().flat_map(|ends| {
            let finding =
                ends.analysis.comparisons.first().map(|ends| crate::report::finding(ends, &[]) + ".");
            finding
                .into_iter()
                .chain(ends.warnings().into_iter().map(|warning| format!("Warning: {warning}.")))
        });
        let spend = search.spent_by_now(interrupts).await?;
        let mut finding = Finding {
            first_bad: (outcome == Outcome::Named).then(|| range[0].id.clone()),
            probability: differ.then_some(chance),
            runs: spend.runs,
            outcome,
            simulated: search.has_stand_in(),
            diff: history.filter(|_| differ).and_then(|history| {
                history.diff(&versions[before].commit.id, &versions[last].commit.id).ok()
            }),
            range,
            brought_back: versions[last].brought_back.clone().filter(|_| differ),
            ends: Ends {
                good: good.clone(),
                bad: bad.clone(),
                verdict: verdict.unwrap_or(Verdict::Incomplete),
                batch: search.folder_of(0),
                lines: lines.collect(),
            },
            versions: versions.iter().enumerate().map(row).collect(),
            skipped: versions.iter().flat_map(|version| version.skipped.clone()).chain(unscored).collect(),
            spend,
            out: search.store.root().to_owned(),
            headline: String::new(),
        };
        let again = finding.brought_back.as_ref().map(|Commit { id, subject }| {
            format!(" Its export was later changed, and brought back by {} {subject}.", short(id))
        });
        finding.headline = finding.sentence() + &again.unwrap_or_default();
        Ok(finding)
    }

    fn label(&self) -> &'static str {
        if self.simulated { " (simulated)" } else { "" }
    }

    fn sentence(&self) -> String {
        // Rounded down, so that nothing is ever called certain but by arithmetic.
        let chance =
            format!("with probability {:.2}", (100.0 * self.probability.unwrap_or(0.0)).floor() / 100.0);
        let (label, good, bad) = (self.label(), short(&self.ends.good), short(&self.ends.bad));
        let among = || {
            let [first, last] = [self.range.first(), self.range.last()]
                .map(|commit| commit.map_or("", |commit| short(&commit.id)));
            let span = if first == last { first.to_owned() } else { format!("from {first} to {last}") };
            format!("the first bad one is among {} ({span}), {chance}", count(self.range.len(), "commit"))
        };
        match (self.outcome, &self.range[..]) {
            (Outcome::Named, [commit]) => {
                format!("First bad commit{label}: {} {}, {chance}.", short(&commit.id), commit.subject)
            }
            (Outcome::Named | Outcome::Range, _) => format!(
                "No one commit{label}: {}; all but the last were skipped, so no trial can say which.",
                among()
            ),
            (Outcome::EndsAlike, _) => {
                format!(
                    "No commit{label}: {bad} was not shown to be worse than {good}, so nothing was searched; raise --samples, or name the failing tasks with --tasks."
                )
            }
            (Outcome::BadIsBetter, _) => {
                format!("No commit{label}: {bad} is better than {good}, so nothing was searched.")
            }
            (Outcome::Incomplete, []) => {
                format!("Incomplete{label}: it is not yet known whether {bad} is worse than {good}.")
            }
            (Outcome::Incomplete, _) => format!("Incomplete{label}: {}.", among()),
        }
    }

    pub fn blocks(&self) -> Vec<Block> {
        let label = self.label();
        let mut blocks =
            vec![Block::Headline(self.headline.clone()), Block::Lines(vec![self.spend.line(label)])];
        if !self.ends.lines.is_empty() {
            blocks.extend([
                Block::Heading(format!("The ends, with bad as candidate and good as base{label}")),
                Block::Lines(self.ends.lines.clone()),
            ]);
        }
        let mut table = Table::new(["commit", "passed", "first bad", "subject"]);
        let is_shown = |row: &&Row| {
            row.of > 0 || self.versions.len() <= MAX_LISTED || row.probability.is_some_and(|p| p >= 0.01)
        };
        for Row { commit, passed, of, probability } in self.versions.iter().filter(is_shown) {
            let passed =
                if *of > 0 { format!("{}/{of}", (passed * 10.0).round() / 10.0) } else { String::new() };
            let chance =
                probability.filter(|p| *p >= 0.01).map(|p| format!("{:.2}", (100.0 * p).floor() / 100.0));
            table.row([short(&commit.id), &passed, &chance.unwrap_or_default(), &commit.subject]);
        }
        if self.probability.is_some() {
            blocks.extend([
                Block::Heading(format!("Commits that changed the export, oldest first{label}")),
                Block::Table(table),
            ]);
        }
        if !self.skipped.is_empty() {
            let line = |Skipped { commit, why }: &Skipped| {
                format!("{} {}: {why}", short(&commit.id), commit.subject)
            };
            blocks.extend([
                Block::Heading("Skipped".to_owned()),
                Block::Lines(self.skipped.iter().take(MAX_LISTED).map(line).collect()),
            ]);
        }
        if let Some(diff) =
            self.diff.clone().filter(|diff| !diff.is_empty() && self.outcome != Outcome::Incomplete)
        {
            blocks.extend([Block::Heading("What changed in the export".to_owned()), Block::Diff(diff)]);
        }
        blocks
    }
}
