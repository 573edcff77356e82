//! What a search would call and cost, beside its budgets.

use serde::Serialize;

use super::{Optimization, Target, times_used};
use crate::analysis::{Earlier, Outlook, USUAL_GAIN};
use crate::error::Result;
use crate::plan::{Arm, CANDIDATE};
use crate::report::{Block, Table};
use crate::search::Search;
use crate::task::Split;
use crate::text::{count, some_of, usd};

/// `optimize --plan --json` prints these keys.
#[derive(Serialize)]
pub struct Forecast {
    target: &'static str,
    skill: Option<String>,
    files: Vec<String>,
    split: super::finding::Splits,
    variants: usize,
    proposals: usize,
    /// If no candidate is dropped, and the final batch does not stop early.
    search_trials: usize,
    final_trials: usize,
    runs: Budgeted,
    judge_calls: usize,
    usd: Budgeted,
    judge_usd: Budgeted,
    /// That the final batch would find a gain of 20 points.
    chance_to_find_20_points: Option<f64>,
    out: std::path::PathBuf,
    pub warnings: Vec<String>,
    #[serde(skip)]
    title: String,
}

#[derive(Serialize)]
struct Budgeted {
    most: Option<f64>,
    budget: Option<f64>,
}

impl Forecast {
    pub fn of(search: &Search<Optimization>, earlier: &[Earlier]) -> Result<Forecast> {
        let (plan, brief) = (&search.terms.plan, &search.terms.brief);
        let (search_trials, final_trials) = (search.pool()?.most_trials(), search.final_trials());
        // What one trial takes, on average over all the tasks.
        let arm = Arm { name: CANDIDATE.to_owned(), ..plan.arms.first().cloned().unwrap_or_else(Arm::off) };
        let one_round =
            Outlook::of(&plan.sampled(arm, &Vec::from_iter(0..plan.tasks.len())), earlier, USUAL_GAIN);
        let for_trials = |all: f64, trials: usize| all * trials as f64 / plan.tasks.len() as f64;
        let last = search.final_plan(None).map(|last| Outlook::of(&last, earlier, USUAL_GAIN));
        let trials =
            search_trials + final_trials + last.as_ref().map_or(0, |last| last.screening_runs as usize);
        let calibrations =
            1 + usize::from(search.proposer() != plan.agent && brief.proposals > 0 && last.is_some());
        let runs = calibrations
            + brief.proposals
            + if matches!(brief.target, Target::Rubric(_)) { 0 } else { trials };
        let judge_usd =
            one_round.judge.as_ref().map_or(Some(0.0), |judge| Some(for_trials(judge.expected_usd?, trials)));
        let all_usd =
            one_round.expected_usd.zip(judge_usd).map(|(round, judge)| for_trials(round, runs) + judge);
        let mut forecast = Forecast {
            target: brief.target.kind(),
            skill: brief.target.skill().map(|skill| skill.name.clone()),
            files: match &brief.target {
                Target::Rubric(rubric) => rubric.saved.keys().cloned().collect(),
                Target::Body(skill) | Target::Description(skill) => {
                    skill.edit.iter().map(|glob| skill.place.join(glob).display().to_string()).collect()
                }
            },
            split: brief.splits(),
            variants: brief.variants.len(),
            proposals: brief.proposals,
            search_trials,
            final_trials,
            runs: Budgeted { most: Some(runs as f64), budget: search.terms.max_runs.map(|runs| runs as f64) },
            judge_calls: one_round
                .judge
                .as_ref()
                .map_or(0, |judge| for_trials(judge.calls as f64, trials).ceil() as usize),
            usd: Budgeted { most: all_usd, budget: plan.max_total_usd },
            judge_usd: Budgeted { most: judge_usd, budget: plan.judge_in_use().map(|judge| judge.max_usd) },
            chance_to_find_20_points: last.and_then(|last| Some(last.power?.named.chance)),
            out: search.store.root().to_owned(),
            warnings: search.caveats(if search.champion().is_some() {
                brief.used_before
            } else {
                times_used(search)
            }),
            title: format!(
                "A search for a better version of {}, on {}",
                brief.target.title(),
                count(brief.cases.len(), brief.target.unit())
            ),
        };
        let budgets = [
            (&forecast.runs, "--max-runs"),
            (&forecast.usd, "--max-total-usd"),
            (&forecast.judge_usd, "--max-judge-usd"),
        ];
        let over = budgets
            .into_iter()
            .filter(|(one, _)| one.most.zip(one.budget).is_some_and(|(most, budget)| most > budget));
        let over: Vec<_> = over
            .map(|(_, flag)| {
                format!("this may not fit {flag}; the search would then make fewer proposals, or pause")
            })
            .collect();
        forecast.warnings.extend(over);
        Ok(forecast)
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut calls = Table::new(["", "at most", "budget"]);
        let shown =
            |value: Option<f64>, none: &str, show: fn(f64) -> String| value.map_or(none.to_owned(), show);
        let mut row = |name: &str, one: &Budgeted, show: fn(f64) -> String| {
            calls.row([name.to_owned(), shown(one.most, "unknown", show), shown(one.budget, "none", show)]);
        };
        let whole = |number: f64| number.to_string();
        row(
            "proposals",
            &Budgeted { most: Some(self.proposals as f64), budget: Some(self.proposals as f64) },
            whole,
        );
        row("runs of the agent", &self.runs, whole);
        if self.judge_calls > 0 {
            row("calls to the judge", &Budgeted { most: Some(self.judge_calls as f64), budget: None }, whole);
            row("cost of the judge", &self.judge_usd, usd);
        }
        row("cost in all", &self.usd, usd);
        let mut notes = vec![format!(
            "That is {} to search and {} to confirm, if no candidate is dropped and nothing stops early.",
            count(self.search_trials, "trial"),
            self.final_trials
        )];
        notes.extend(
            self.usd
                .most
                .is_none()
                .then(|| "No earlier batch with this model says what a run costs.".to_owned()),
        );
        notes.extend(self.chance_to_find_20_points.map(|chance| {
            format!(
                "The final batch would find a gain of 20 points {:.0}% of the time; --samples raises that.",
                100.0 * chance
            )
        }));
        let mut about = vec![format!("may edit: {}", some_of(&self.files))];
        about.extend(
            [Split::Train, Split::Validation, Split::Test]
                .into_iter()
                .flat_map(|split| self.split.line(split)),
        );
        about.extend((self.variants > 0).then(|| format!("variants: {}", self.variants)));
        about.push(format!("folder: {}", self.out.display()));
        vec![
            Block::Headline(self.title.clone()),
            Block::Lines(about),
            Block::Heading("Calls and cost".to_owned()),
            Block::Table(calls),
            Block::Lines(notes),
        ]
    }
}
