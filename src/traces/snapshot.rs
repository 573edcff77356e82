//! The figures of one set of rows. This is a stored format: keep the field names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::capture::{ErrorClass, Filters, Revision, Slo};
use super::metric::{Rate, Scenario, Tokens};
use super::name::Label;
use super::numbers::plainly;
use super::read::Origin;
use crate::fs::Stored;
use crate::stats::Tally;

/// Of rows, and of tool calls. Two such counts still add up within a [`Tally`].
pub const MAX_COUNT: u32 = 500_000_000;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub run_id: String,
    pub label: Label,
    pub captured_at: String,
    pub captured_by: String,
    pub simulated: bool,
    pub input: Origin,
    pub window: Period,
    pub filters: Filters,
    pub git: Revision,
    #[serde(serialize_with = "plainly")]
    pub baseline: Baseline,
    pub error_class_counts: BTreeMap<ErrorClass, u32>,
    #[serde(serialize_with = "plainly")]
    pub scenarios: Scenarios,
    #[serde(serialize_with = "plainly")]
    pub release_slo: Slo,
    #[serde(serialize_with = "plainly")]
    pub samples: Samples,
}

impl Stored for Snapshot {
    const FORMAT: u32 = 1;
    /// The logs may be rotated away.
    const DURABLE: bool = true;
}

/// The times asked for, and those of the earliest and latest row kept.
#[derive(Serialize, Deserialize)]
pub struct Period {
    pub since: Option<String>,
    pub until: Option<String>,
    pub first_row: Option<String>,
    pub last_row: Option<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub records_total: u32,
    pub records_success: u32,
    pub records_error: u32,
    pub success_rate: Option<f64>,
    pub error_rate: Option<f64>,
    pub empty_success_responses: u32,
    pub empty_success_rate: Option<f64>,
    pub latency_ms: Latency,
    pub token_usage: TokenUsage,
    pub tool_calls: ToolCalls,
    pub host_failover: Failover,
    /// The busiest first.
    pub records_by_source: Vec<Source>,
    pub top_models: Vec<Count>,
    pub top_errors: Vec<Count>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub source: String,
    pub records: u32,
    pub success: u32,
    pub errors: u32,
    pub success_rate: Option<f64>,
    pub error_rate: Option<f64>,
    pub empty_success: u32,
    pub empty_success_rate: Option<f64>,
    pub tool_calls_total: u32,
    pub tool_calls_failed: u32,
    pub tool_success_rate: Option<f64>,
    pub token_usage: TokenUsage,
    pub latency_ms: Latency,
    pub host_failover: Failover,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct TokenUsage {
    pub prompt_total: Option<f64>,
    pub completion_total: Option<f64>,
    pub total: Option<f64>,
    pub prompt_per_success: Option<f64>,
    pub completion_per_success: Option<f64>,
    pub total_per_success: Option<f64>,
    pub prompt_p50: Option<f64>,
    pub completion_p50: Option<f64>,
    /// These divide the totals and add nothing to them.
    pub successes_without_tokens: u32,
}

impl TokenUsage {
    pub fn per_success(&self, tokens: Tokens) -> Option<f64> {
        match tokens {
            Tokens::Prompt => self.prompt_per_success,
            Tokens::Completion => self.completion_per_success,
            Tokens::Total => self.total_per_success,
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct ToolCalls {
    pub total: u32,
    pub failed: u32,
    pub success_rate: Option<f64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Failover {
    pub attempted_runs: u32,
    pub recovered_runs: u32,
    pub recovery_rate: Option<f64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub key: String,
    pub count: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Scenarios {
    pub recovery_window_ms: u64,
    pub totals: Totals,
    pub scenarios: BTreeMap<Scenario, Passes>,
    pub failures: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub records: u32,
    pub success: u32,
    pub empty_success: u32,
    pub empty_success_rate: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Passes {
    pub candidates: u32,
    pub passed: u32,
    pub pass_rate: Option<f64>,
}

/// In the order of the rows.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Samples {
    pub latency_ms: Vec<f64>,
    pub latency_ms_by_source: BTreeMap<String, Vec<f64>>,
}

impl Baseline {
    pub fn tally(&self, rate: Rate) -> Tally {
        let ToolCalls { total, failed, .. } = self.tool_calls;
        let (passed, of) = match rate {
            Rate::Success => (self.records_success, self.records_total),
            Rate::Error => (self.records_error, self.records_total),
            Rate::EmptySuccess => (self.empty_success_responses, self.records_success),
            Rate::ToolSuccess => (total.saturating_sub(failed), total),
        };
        Tally { passed, of }
    }
}

impl Scenarios {
    pub fn tally(&self, scenario: Scenario) -> Tally {
        let passes = self.scenarios.get(&scenario);
        passes.map_or_else(Tally::default, |passes| Tally { passed: passes.passed, of: passes.candidates })
    }
}

impl Snapshot {
    /// Whether the counts could have come from rows, as the tests of significance assume.
    pub fn adds_up(&self) -> bool {
        let rates = [Rate::Success, Rate::Error, Rate::EmptySuccess, Rate::ToolSuccess];
        let tallies = [rates.map(|r| self.baseline.tally(r)), Scenario::ALL.map(|s| self.scenarios.tally(s))];
        let by_source: u64 = self.baseline.records_by_source.iter().map(|s| u64::from(s.records)).sum();
        tallies.as_flattened().iter().all(|tally| tally.passed <= tally.of && tally.of <= MAX_COUNT)
            && by_source == u64::from(self.baseline.records_total)
    }

    /// Whether the two hold the same rows, under whatever labels.
    pub fn is_same_as(&self, other: &Snapshot) -> bool {
        (&self.window.first_row, &self.window.last_row) == (&other.window.first_row, &other.window.last_row)
            && self.filters.arm == other.filters.arm
            && self.baseline == other.baseline
            && self.samples == other.samples
            && Scenario::ALL.iter().all(|&s| self.scenarios.tally(s) == other.scenarios.tally(s))
    }

    /// What a reader should know before trusting the figures.
    pub fn caveats(&self) -> Vec<String> {
        let (label, usage) = (&self.label, &self.baseline.token_usage);
        let mut caveats = Vec::new();
        if self.input.bad_lines > 0 {
            let lines = crate::text::count(self.input.bad_lines as usize, "bad line");
            caveats.push(format!("`{label}` leaves out {lines} of {}", self.input.path));
        }
        if usage.successes_without_tokens > 0 && usage.prompt_total.or(usage.completion_total).is_some() {
            caveats.push(format!(
                "`{label}` lacks a token count for {} of its {} successes, so its tokens per success are too low",
                usage.successes_without_tokens, self.baseline.records_success
            ));
        }
        caveats
    }
}
