//! What a search has spent, what that leaves its next step, and why it pauses.

use serde::{Deserialize, Serialize};

use super::{Brief, Search};
use crate::batch::Stop;
use crate::error::{Result, refuse};
use crate::plan::{JudgeSettings, Plan};
use crate::record::JudgeSpend;
use crate::text::{count, usd};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    /// Of the agent, with calibration and retries.
    pub runs: usize,
    pub judge_calls: usize,
    /// What the agent and the judge reported.
    pub usd: f64,
    /// The runs and calls whose cost is not in that.
    pub unknown: usize,
    /// What is held against `--max-total-usd`.
    pub counted_usd: f64,
    /// What is held against `--max-judge-usd`.
    pub judge_usd: f64,
}

impl From<JudgeSpend> for Spent {
    fn from(judge: JudgeSpend) -> Spent {
        let JudgeSpend { calls: judge_calls, usd, unknown_calls: unknown, counted, .. } = judge;
        Spent { runs: 0, judge_calls, usd, unknown, counted_usd: counted, judge_usd: counted }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Spent>>(all: I) -> Spent {
        all.fold(Spent::default(), |a, b| Spent {
            runs: a.runs + b.runs,
            judge_calls: a.judge_calls + b.judge_calls,
            usd: a.usd + b.usd,
            unknown: a.unknown + b.unknown,
            counted_usd: a.counted_usd + b.counted_usd,
            judge_usd: a.judge_usd + b.judge_usd,
        })
    }
}

impl Spent {
    /// `label` goes after the first word.
    pub fn line(&self, label: &str) -> String {
        let judge =
            (self.judge_calls > 0).then(|| format!(" and {} to the judge", count(self.judge_calls, "call")));
        let unknown =
            (self.unknown > 0).then(|| format!(", and an unknown amount on {} of those", self.unknown));
        format!(
            "Spent{label}: {} on {}{}{}.",
            usd(self.usd),
            count(self.runs, "run"),
            judge.unwrap_or_default(),
            unknown.unwrap_or_default()
        )
    }
}

/// Why a search stopped with more to do.
pub struct Pause {
    pub why: String,
    /// The flag to raise, with a name for its value.
    pub cap: Option<&'static str>,
    pub interrupted: bool,
}

impl Pause {
    pub fn because(why: impl Into<String>) -> Pause {
        Pause { why: why.into(), cap: None, interrupted: false }
    }
}

impl<B: Brief> Search<B> {
    pub fn spent(&self) -> Spent {
        self.steps().iter().map(|step| step.spent).sum()
    }

    /// By every step but the last.
    pub(super) fn spent_before(&self) -> Spent {
        self.steps().iter().rev().skip(1).map(|step| step.spent).sum()
    }

    /// What may have been spent when a run starts, so that all of its budget fits under the cap.
    pub fn cap(&self) -> Option<f64> {
        let plan = &self.terms.plan;
        let one_run = if plan.agent.is_costless() { 0.0 } else { plan.agent.max_budget_usd };
        plan.max_total_usd.map(|cap| cap - one_run)
    }

    /// Refuses a cap under which no run could start.
    pub fn vet_cap(&self) -> Result<()> {
        match self.cap().zip(self.terms.plan.max_total_usd) {
            Some((left, cap)) if left <= 0.0 && self.is_new() => refuse!(
                "--max-total-usd is a hard limit here, and {} does not cover one run's budget of {}; raise it, or lower --max-budget-usd",
                usd(cap),
                usd(cap - left)
            ),
            _ => Ok(()),
        }
    }

    /// Gives the last step's plan what is left of the caps.
    pub fn ration(&self, plan: &mut Plan) {
        let before = self.spent_before();
        plan.set_cap(self.cap().map(|cap| (cap - before.counted_usd).max(0.0)));
        if let Some(judge) = self.terms.plan.judge_in_use().filter(|_| plan.judge_in_use().is_some()) {
            let max_usd = (judge.max_usd - before.judge_usd).max(0.0);
            plan.set_judge(JudgeSettings {
                max_usd,
                ..plan.judge.clone().filter(|own| own.grading() != judge.grading()).unwrap_or(judge)
            });
        }
    }

    /// In the terms of the whole search, of which a step knows nothing.
    pub fn pause_for(&self, stop: &Stop) -> Pause {
        let (spent, plan) = (self.spent(), &self.terms.plan);
        let reached = |counted: f64, cap: f64, flag: &str| {
            let unknown = if spent.unknown > 0 { ", with what is unknown at its most" } else { "" };
            format!(
                "{} of {} is spent{unknown}, which leaves no room to go on; raise {flag}",
                usd(counted),
                usd(cap)
            )
        };
        let (why, cap) = match (stop, stop.cap()) {
            (Stop::Runs(_), _) => {
                (format!("{} in all, which reaches --max-runs", count(spent.runs, "run")), "--max-runs N")
            }
            (_, Some(flag @ "--max-judge-usd")) => {
                (reached(spent.judge_usd, plan.judge_cap(), flag), "--max-judge-usd DOLLARS")
            }
            (_, Some(flag)) => (
                reached(spent.counted_usd, plan.max_total_usd.unwrap_or(0.0), flag),
                "--max-total-usd DOLLARS",
            ),
            _ => {
                return Pause {
                    interrupted: matches!(stop, Stop::Interrupted),
                    ..Pause::because(stop.to_string())
                };
            }
        };
        Pause { cap: Some(cap), ..Pause::because(why) }
    }
}
