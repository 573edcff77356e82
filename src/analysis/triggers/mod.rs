//! The findings of a `triggers` batch, as a pure function of its plan and records.

mod paired;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::paired::{Loss, Paired, Shift};
use self::paired::{Sides, Unit};
use super::{Analysis, GateResult, Trials, Verdict};
use crate::decision::{Direction, Ruling};
use crate::design::Gate;
use crate::id::TrialId;
use crate::plan::{BASE, CANDIDATE, Plan, Probe, bare_name, watched};
use crate::record::{Ledger, Record, Spend, fired};
use crate::stats::{Tally, clustered_interval};
use crate::text::some_of;

#[derive(Debug, Serialize)]
pub struct Triggers {
    pub arms: BTreeMap<String, Rates>,
    /// Candidate against base, or with no base, none.
    pub comparisons: Vec<Paired>,
    /// The rates of each skill, by arm.
    pub skills: BTreeMap<String, BTreeMap<String, Rates>>,
    pub queries: Vec<Query>,
}

#[derive(Debug, Serialize)]
pub struct Rates {
    /// Recall.
    pub positives: Rate,
    /// False fires.
    pub negatives: Rate,
    /// Runs that are in neither.
    pub errors: u32,
}

#[derive(Debug, Serialize)]
pub struct Rate {
    pub triggered: u32,
    /// The runs that were no error.
    pub of: u32,
    pub rate: Option<f64>,
    /// For queries like these. The runs of one query count for less, the more alike they are.
    pub interval: Option<[f64; 2]>,
    pub queries: usize,
}

/// A task that both expects and forbids skills is two of these.
#[derive(Debug, Serialize)]
pub struct Query {
    pub task: String,
    pub prompt: String,
    pub skill: String,
    pub should_trigger: bool,
    pub arms: BTreeMap<String, Runs>,
    /// How its rate moved from base to candidate, by any amount.
    pub change: Option<Direction>,
}

/// One query in one arm.
#[derive(Debug, Default, Serialize)]
pub struct Runs {
    pub triggered: u32,
    pub of: u32,
    pub errors: u32,
    /// The misses in which another skill started, by the first that did.
    pub taken_by: BTreeMap<String, u32>,
}

/// A trial that has been run. One that failed on every retry has no record.
type Ran<'r> = (&'r TrialId, Option<&'r Record>);

/// `None` is an error.
fn triggered(probe: &Probe, record: Option<&Record>) -> Option<bool> {
    let grades = &record.filter(|record| record.valid)?.checks;
    let fires: Vec<bool> = probe.checks().map(|check| fired(check, grades)).collect::<Option<_>>()?;
    Some(if probe.should_trigger { !fires.contains(&false) } else { fires.contains(&true) })
}

/// A trial's result in a few words. That of a trigger query says whether the skill fired.
pub fn summary(plan: &Plan, record: &Record) -> String {
    let Some(task) = plan.triggers.as_ref().and_then(|_| plan.task(&record.trial.task)) else {
        return record.summary();
    };
    let probes: Vec<Probe> = Probe::of(task).collect();
    let said = |probe: &Probe| {
        let what = match (triggered(probe, Some(record))?, probe.should_trigger) {
            (true, true) => "fired",
            (true, false) => "fired (a false fire)",
            (false, true) => "did not fire (a miss)",
            (false, false) => "did not fire",
        };
        Some(if probes.len() > 1 { format!("{} {what}", plan.subject(probe)) } else { what.to_owned() })
    };
    match probes.iter().map(said).collect::<Option<Vec<_>>>() {
        Some(said) => said.join("; "),
        None => format!("error, {}", record.summary()),
    }
}

impl Runs {
    fn of<'r>(probe: &Probe, trials: impl Iterator<Item = &'r Ran<'r>>) -> Runs {
        let mut runs = Runs::default();
        for &(_, record) in trials {
            let Some(triggered) = triggered(probe, record) else {
                runs.errors += 1;
                continue;
            };
            runs.of += 1;
            runs.triggered += u32::from(triggered);
            let missed = record.filter(|_| probe.should_trigger && !triggered);
            let names = missed.into_iter().flat_map(|record| &record.skills_invoked);
            let mut names = names.map(|name| bare_name(name));
            if let Some(other) = names.find(|name| !probe.checks().flat_map(watched).any(|own| own == name)) {
                *runs.taken_by.entry(other.to_owned()).or_default() += 1;
            }
        }
        runs
    }

    /// The runs that went as they should.
    pub fn right(&self, should_trigger: bool) -> Tally {
        Tally { passed: if should_trigger { self.triggered } else { self.of - self.triggered }, of: self.of }
    }
}

impl Rates {
    fn of(queries: &[&Query], arm: &str) -> Rates {
        let rate = |should_trigger: bool| {
            let own = queries.iter().filter(|query| query.should_trigger == should_trigger);
            let tallies = own.clone().map(|query| query.arms[arm].right(true));
            let tallies: Vec<Tally> = tallies.filter(|tally| tally.of > 0).collect();
            let (triggered, of) = tallies.iter().fold((0, 0), |(sum, of), t| (sum + t.passed, of + t.of));
            Rate {
                triggered,
                of,
                rate: (of > 0).then(|| f64::from(triggered) / f64::from(of)),
                interval: clustered_interval(&tallies),
                queries: own.count(),
            }
        };
        let errors: BTreeMap<_, _> =
            queries.iter().map(|query| (&query.task, query.arms[arm].errors)).collect();
        Rates { positives: rate(true), negatives: rate(false), errors: errors.values().sum() }
    }
}

impl Query {
    /// The share of runs that went as they should in candidate, less that in base.
    pub fn gain(&self) -> Option<f64> {
        let right = |arm| Some(self.arms.get(arm)?.right(self.should_trigger));
        Sides([right(CANDIDATE)?, right(BASE)?]).gain()
    }
}

impl Triggers {
    /// After the name of such a batch.
    pub const NOT_COMPARED: &str = "is of trigger queries, which have no pass rate; compare two refs with `pairtrial triggers --base REF`";

    pub fn of(plan: &Plan, ledger: &Ledger) -> Triggers {
        let mut cells = BTreeMap::<(&str, &str), Vec<Ran>>::new();
        let recorded = ledger.records.iter().map(|record| (&record.trial, Some(record)));
        for ran in recorded.chain(ledger.given_up.iter().map(|id| (id, None))) {
            cells.entry((&ran.0.task, &ran.0.arm)).or_default().push(ran);
        }
        let runs = |probe: &Probe, arm: &str, rounds: u32| {
            let trials = cells.get(&(&*probe.task.id, arm)).into_iter().flatten();
            Runs::of(probe, trials.filter(|(id, _)| id.sample <= rounds))
        };
        let query = |probe: Probe| {
            let arms = plan.arms.iter().map(|arm| (arm.name.clone(), runs(&probe, &arm.name, u32::MAX)));
            let query = Query {
                task: probe.task.id.clone(),
                prompt: probe.task.prompt.clone(),
                skill: plan.subject(&probe),
                should_trigger: probe.should_trigger,
                arms: arms.collect(),
                change: None,
            };
            let gain = query.gain().unwrap_or_default();
            Query { change: Direction::BOTH.into_iter().find(|way| way.sign() * gain > 0.0), ..query }
        };
        let queries: Vec<Query> = plan.probes().map(query).collect();
        let rates = |skill: Option<&str>| -> BTreeMap<String, Rates> {
            let own: Vec<&Query> =
                queries.iter().filter(|q| skill.is_none_or(|name| name == q.skill)).collect();
            plan.arms.iter().map(|arm| (arm.name.clone(), Rates::of(&own, &arm.name))).collect()
        };

        // Rounds that were added once there were results to see would give the verdict a second chance.
        let first: BTreeMap<&str, u32> =
            plan.tasks.iter().map(|task| &*task.id).zip(plan.first_rounds()).collect();
        let units = plan.probes().zip(&queries).map(|(probe, query)| {
            let rounds = first[&*query.task];
            let sides = [CANDIDATE, BASE].map(|arm| runs(&probe, arm, rounds).right(probe.should_trigger));
            Unit { skill: &query.skill, should_trigger: probe.should_trigger, rounds, sides: Sides(sides) }
        });
        let done: BTreeSet<&TrialId> = ledger.records.iter().map(|record| &record.trial).collect();
        let complete = plan.schedule().iter().all(|id| done.contains(id));
        let compared = plan.arm(BASE).and(plan.arm(CANDIDATE));
        let names: BTreeSet<&str> = queries.iter().map(|query| &*query.skill).collect();
        Triggers {
            arms: rates(None),
            comparisons: compared
                .map(|_| Paired::of(&units.collect::<Vec<_>>(), complete))
                .into_iter()
                .collect(),
            skills: names.into_iter().map(|name| (name.to_owned(), rates(Some(name)))).collect(),
            queries,
        }
    }

    /// Whether any result of this plan could show a loss.
    pub fn could_show_loss(plan: &Plan) -> bool {
        let unit = |probe: Probe| {
            let rounds = probe.task.samples;
            let sides = Sides([0, rounds].map(|passed| Tally { passed, of: rounds }));
            Unit { skill: "", should_trigger: probe.should_trigger, rounds, sides }
        };
        Paired::of(&plan.probes().map(unit).collect::<Vec<_>>(), true).no_regression() == Ruling::NotMet
    }

    pub(super) fn gates(&self, plan: &Plan) -> Vec<GateResult> {
        let Some(paired) = self.comparisons.first() else { return Vec::new() };
        let rule = |gate: &Gate| {
            let verdict = format!("the verdict is {}", paired.verdict.as_str());
            let lost: Vec<String> = paired.losses.iter().map(Loss::to_string).collect();
            let (result, detail) = match (gate, paired.no_regression()) {
                _ if paired.verdict == Verdict::Incomplete => {
                    (Ruling::Undecided, "there is no verdict yet".into())
                }
                (Gate::Better, _) => {
                    (Ruling::of(paired.verdict == Verdict::Better, paired.verdict == Verdict::Worse), verdict)
                }
                (Gate::NoRegression, Ruling::NotMet) if lost.is_empty() => (Ruling::NotMet, verdict),
                (Gate::NoRegression, Ruling::NotMet) => {
                    (Ruling::NotMet, format!("a loss was shown in {}", some_of(&lost)))
                }
                (Gate::NoRegression, Ruling::Met) => {
                    (Ruling::Met, "no loss was shown on these queries".into())
                }
                (Gate::NoRegression, _) => (Ruling::Undecided, "the errors could hide a loss".into()),
                _ => (Ruling::Undecided, "it is no gate of `triggers`".into()),
            };
            GateResult { gate: gate.to_string(), result, detail }
        };
        plan.design.gates.iter().map(rule).collect()
    }
}

/// The `analysis.json` of such a batch. It has no pass rate, since recall and false fires are kept apart.
#[derive(Serialize)]
pub(super) struct Document<'a> {
    kind: &'static str,
    complete: bool,
    simulated: bool,
    model: &'a str,
    trials: Trials,
    spend: Spend,
    checks_changed: bool,
    #[serde(flatten)]
    triggers: &'a Triggers,
    gates: &'a [GateResult],
}

impl<'a> Document<'a> {
    pub fn new(analysis: &'a Analysis, triggers: &'a Triggers) -> Document<'a> {
        let &Analysis { complete, simulated, trials, spend, checks_changed, ref model, ref gates, .. } =
            analysis;
        Document {
            kind: "triggers",
            complete,
            simulated,
            model,
            trials,
            spend,
            checks_changed,
            triggers,
            gates,
        }
    }
}
