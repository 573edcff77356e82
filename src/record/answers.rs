//! What the judge and the verifiers have said of one trial. Each answer is kept under a digest of its
//! question, so a question that has not changed is never paid for twice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Grade;
use crate::fs::Stored;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answers {
    /// In the order in which they were given.
    pub votes: BTreeMap<String, Vec<Vote>>,
    /// Why the last try at a question gave no vote.
    pub failures: BTreeMap<String, String>,
    pub calls: Vec<JudgeCall>,
    pub verifiers: BTreeMap<String, Grade>,
}

impl Stored for Answers {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    /// Whether the criterion holds. `None` if what would decide it was cut.
    pub holds: Option<bool>,
    pub reason: String,
    /// Found in the trial.
    pub quote: Option<String>,
}

/// Stored before it is made, so that one which a crash cuts short still counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JudgeCall {
    pub at: String,
    pub model: String,
    pub cost_usd: Option<f64>,
    /// What counts against the caps if the cost is unknown.
    pub estimate_usd: Option<f64>,
    /// How many it gave.
    pub votes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JudgeSpend {
    pub usd: f64,
    pub calls: usize,
    /// Those whose cost is not in `usd`.
    pub unknown_calls: usize,
    /// Those that gave no vote.
    pub failed_calls: usize,
    /// With an estimate for each call of unknown cost.
    #[serde(skip)]
    pub counted: f64,
}

impl JudgeSpend {
    pub fn add(&mut self, call: &JudgeCall) {
        self.usd += call.cost_usd.unwrap_or(0.0);
        self.counted += call.cost_usd.or(call.estimate_usd).unwrap_or(0.0);
        self.calls += 1;
        self.unknown_calls += usize::from(call.cost_usd.is_none());
        self.failed_calls += usize::from(call.votes == 0);
    }
}
