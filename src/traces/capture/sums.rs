//! Running totals, which keep a row's numbers and none of its text.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::stats::Tally;
use crate::text::head;
use crate::traces::numbers::{percentile, round, stored_rate};
use crate::traces::read::Row;
use crate::traces::snapshot::{Count, Failover, Latency, Source, TokenUsage};

pub const MAX_KEYS: usize = 10_000;
pub const MAX_KEY_CHARS: usize = 200;

pub fn count(tally: &mut Tally, passed: bool) {
    tally.passed += u32::from(passed);
    tally.of += 1;
}

/// Of one source, or of all.
#[derive(Default)]
pub struct Sums {
    pub successes: Tally,
    pub calls: Tally,
    /// In the order of the rows.
    pub latencies: Vec<f64>,
    empty: u32,
    failovers: Tally,
    prompt_tokens: Vec<f64>,
    completion_tokens: Vec<f64>,
    successes_without_tokens: u32,
}

impl Sums {
    pub fn add(&mut self, row: &Row) {
        let succeeded = row.error().is_none();
        count(&mut self.successes, succeeded);
        self.empty += u32::from(row.is_empty_success());
        self.calls.passed += row.calls.passed;
        self.calls.of += row.calls.of;
        if let Some(recovered) = row.failover {
            count(&mut self.failovers, recovered);
        }
        self.latencies.extend(row.latency_ms);
        self.prompt_tokens.extend(row.prompt_tokens);
        self.completion_tokens.extend(row.completion_tokens);
        self.successes_without_tokens +=
            u32::from(succeeded && row.prompt_tokens.and(row.completion_tokens).is_none());
    }

    pub fn finish(mut self, source: String) -> Source {
        let (Tally { passed: success, of: records }, calls, failovers) =
            (self.successes, self.calls, self.failovers);
        let token_usage = self.token_usage();
        let mut latency = |percent| percentile(&mut self.latencies, percent);
        Source {
            source,
            records,
            success,
            errors: records - success,
            success_rate: stored_rate(success, records),
            error_rate: stored_rate(records - success, records),
            empty_success: self.empty,
            empty_success_rate: stored_rate(self.empty, success),
            tool_calls_total: calls.of,
            tool_calls_failed: calls.of - calls.passed,
            tool_success_rate: stored_rate(calls.passed, calls.of),
            token_usage,
            latency_ms: Latency {
                p50: latency(50.0),
                p90: latency(90.0),
                p95: latency(95.0),
                p99: latency(99.0),
            },
            host_failover: Failover {
                attempted_runs: failovers.of,
                recovered_runs: failovers.passed,
                recovery_rate: stored_rate(failovers.passed, failovers.of),
            },
        }
    }

    fn token_usage(&mut self) -> TokenUsage {
        let sum = |values: &[f64]| (!values.is_empty()).then(|| values.iter().sum::<f64>());
        let (prompt, completion) = (sum(&self.prompt_tokens), sum(&self.completion_tokens));
        let total = prompt.zip(completion).map(|(prompt, completion)| prompt + completion);
        let successes = Some(f64::from(self.successes.passed)).filter(|&successes| successes > 0.0);
        let per_success = |tokens: Option<f64>| Some(round(tokens? / successes?, 2));
        TokenUsage {
            prompt_total: prompt,
            completion_total: completion,
            total,
            prompt_per_success: per_success(prompt),
            completion_per_success: per_success(completion),
            total_per_success: per_success(total),
            prompt_p50: percentile(&mut self.prompt_tokens, 50.0),
            completion_p50: percentile(&mut self.completion_tokens, 50.0),
            successes_without_tokens: self.successes_without_tokens,
        }
    }
}

/// How often each of the first [`MAX_KEYS`] texts came.
#[derive(Default)]
pub struct Ranking {
    counts: IndexMap<String, u32>,
    /// Whether a text found no room.
    pub overflowed: bool,
}

impl Ranking {
    pub fn add(&mut self, text: &str) {
        let key = head(text, MAX_KEY_CHARS);
        if let Some(count) = self.counts.get_mut(key) {
            *count += 1;
        } else if self.counts.len() < MAX_KEYS {
            self.counts.insert(key.to_owned(), 1);
        } else {
            self.overflowed = true;
        }
    }

    /// A tie goes to the one seen first.
    pub fn top(mut self, length: usize) -> Vec<Count> {
        self.counts.sort_by_cached_key(|_, &count| Reverse(count));
        self.counts.into_iter().take(length).map(|(key, count)| Count { key, count }).collect()
    }
}
