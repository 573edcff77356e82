//! Every run of a batch, scored or not, and what they cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{JudgeSpend, Record};
use crate::fs::Stored;
use crate::id::TrialId;

/// A run that gave no evidence: it was interrupted, or the service failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// `None` is calibration.
    pub arm: Option<String>,
    pub invalid_reasons: Vec<String>,
    pub cause: Option<String>,
    pub cost_usd: Option<f64>,
    /// What is known of the cost, if the whole is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial_cost_usd: Option<f64>,
    /// Whether the model answered at all. If not, there was nothing to pay.
    pub reached_model: bool,
}

impl Attempt {
    /// Whether it used up one of its trial's tries. What stops the whole batch does not.
    pub fn was_retried(&self) -> bool {
        let stops = [
            "interrupted",
            "runner_died",
            "disk_error",
            "usage_limit",
            "login_failed",
            "no_credit",
            "unknown_model",
        ];
        !self.invalid_reasons.iter().any(|reason| stops.contains(&reason.as_str()))
    }
}

impl Stored for Attempt {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

/// The run with instruction files on, which proves that the canary can be detected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub fired: bool,
    /// Whether the agent is one that need not read instruction files, so that trials may start anyway.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
    pub canary: String,
    pub agent_version: Option<String>,
    /// What the plan's model resolved to. Every trial must agree.
    pub model: String,
    /// The skills that the agent has with no plugin.
    pub skills: Vec<String>,
    /// `None` if it did not fire: that run is among the attempts.
    pub cost_usd: Option<f64>,
    pub result_excerpt: Option<String>,
}

impl Calibration {
    /// Whether trials may start.
    pub fn passed(&self) -> bool {
        self.fired || self.waived
    }
}

impl Stored for Calibration {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// In the order of the schedule.
    pub records: Vec<Record>,
    pub attempts: Vec<Attempt>,
    /// Trials with no record, whose run has failed on every retry.
    pub given_up: Vec<TrialId>,
    /// By the first arm that needs each. `None` is that of the plan's own agent.
    pub calibrations: BTreeMap<Option<String>, Calibration>,
    /// Those of the other shards that were merged. They count only for their cost.
    pub other_calibrations: Vec<(Option<String>, Calibration)>,
    /// Trials that have run, but have a question yet to be put to the judge or a verifier. They are in no figure.
    pub owed: Vec<Record>,
    /// How many trials the judge has yet to be asked about, or has failed on.
    pub for_the_judge: usize,
    pub judge: JudgeSpend,
}

/// A total that knows what it is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spend {
    /// What the agent reported.
    pub usd: f64,
    /// Runs that ended without saying what they cost.
    pub unknown_runs: usize,
    /// Those among them whose agent would have said, had they ended well.
    #[serde(skip)]
    pub held_runs: usize,
    /// Those among them that we [stopped early](super::RunFacts::stopped_early).
    #[serde(skip)]
    pub stopped_runs: usize,
    /// What is known of the runs of unknown cost that are not held.
    #[serde(skip)]
    pub partial_usd: f64,
    /// The runs that `usd` is of.
    #[serde(skip)]
    pub known_runs: usize,
    /// Apart from `usd`. `None` if the judge was never called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<JudgeSpend>,
}

impl Spend {
    pub fn add(&mut self, cost_usd: Option<f64>, metered: bool) {
        self.usd += cost_usd.unwrap_or(0.0);
        self.known_runs += usize::from(cost_usd.is_some());
        self.unknown_runs += usize::from(cost_usd.is_none());
        self.held_runs += usize::from(cost_usd.is_none() && metered);
    }

    pub fn add_record(&mut self, record: &Record, metered: bool) {
        self.add(record.cost_usd, metered);
        self.partial_usd += record.partial_cost_usd.filter(|_| !metered).unwrap_or(0.0);
        self.stopped_runs += usize::from(record.cost_usd.is_none() && metered && record.run.stopped_early);
    }

    pub fn add_attempt(&mut self, attempt: &Attempt, metered: bool) {
        if attempt.reached_model || attempt.cost_usd.is_some() {
            self.add(attempt.cost_usd, metered);
            self.partial_usd += attempt.partial_cost_usd.filter(|_| !metered).unwrap_or(0.0);
        }
    }

    /// An estimate for each of `stopped_runs`. Such a run is only the start of one, but until others have
    /// ended, the mean is that of calibration, which is a single request.
    pub fn each_stopped(&self, max_budget_usd: f64) -> f64 {
        match self.known_runs {
            0 => max_budget_usd,
            runs => (2.0 * self.usd / runs as f64).min(max_budget_usd),
        }
    }

    /// What to hold against a cap for the agent. Any other run of unknown cost may have spent its whole budget.
    pub fn counted(&self, max_budget_usd: f64) -> f64 {
        let stopped = self.stopped_runs as f64 * self.each_stopped(max_budget_usd);
        self.usd + self.partial_usd + stopped + (self.held_runs - self.stopped_runs) as f64 * max_budget_usd
    }
}

impl Ledger {
    /// Every start of the agent, but for the calibrations that passed.
    pub fn runs(&self) -> usize {
        self.records.len() + self.owed.len() + self.attempts.len()
    }

    pub fn calibration(&self, of: Option<&str>) -> Option<&Calibration> {
        self.calibrations.get(&of.map(String::from))
    }

    /// The same, if trials may start.
    pub fn calibrated(&self, of: Option<&str>) -> Option<&Calibration> {
        self.calibration(of).filter(|calibration| calibration.passed())
    }

    /// `is_metered` is asked of each run's arm.
    pub fn spend(&self, is_metered: impl Fn(Option<&str>) -> bool) -> Spend {
        let mut spend = Spend { judge: Some(self.judge).filter(|judge| judge.calls > 0), ..Spend::default() };
        let others = self.other_calibrations.iter().map(|(of, calibration)| (of, calibration));
        for (of, calibration) in
            self.calibrations.iter().chain(others).filter(|(_, calibration)| calibration.passed())
        {
            spend.add(calibration.cost_usd, is_metered(of.as_deref()));
        }
        self.records
            .iter()
            .chain(&self.owed)
            .for_each(|record| spend.add_record(record, is_metered(Some(&record.trial.arm))));
        self.attempts
            .iter()
            .for_each(|attempt| spend.add_attempt(attempt, is_metered(attempt.arm.as_deref())));
        spend
    }
}
