//! Everything that is kept of the rows that pass the filters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::errors::{Cause, ErrorClass};
use super::filter::Window;
use super::scenarios::Candidates;
use super::sums::{MAX_KEY_CHARS, MAX_KEYS, Ranking, Sums};
use crate::console;
use crate::traces::numbers::thin;
use crate::traces::read::Row;
use crate::traces::snapshot::{Baseline, MAX_COUNT, Samples, Scenarios, ToolCalls};

const MAX_SOURCES: usize = 1000;
const SAMPLE: usize = 4000;
const SOURCE_SAMPLE: usize = 2000;
const TOP_MODELS: usize = 8;
const TOP_ERRORS: usize = 12;

#[derive(Default)]
pub struct Collector {
    /// From the earliest row to the latest.
    pub span: Window,
    all: Sums,
    sources: IndexMap<String, Sums>,
    models: Ranking,
    errors: Ranking,
    classes: [u32; ErrorClass::ALL.len()],
    candidates: Candidates,
}

pub struct Figures {
    pub baseline: Baseline,
    pub classes: BTreeMap<ErrorClass, u32>,
    pub scenarios: Scenarios,
    pub samples: Samples,
}

impl Collector {
    /// The error is a limit that the row would pass.
    pub fn add(&mut self, row: &Row, source: String) -> Result<(), String> {
        if self.all.successes.of == MAX_COUNT || row.calls.of > MAX_COUNT - self.all.calls.of {
            return Err(format!("more than {MAX_COUNT} rows or tool calls; choose fewer with --since"));
        }
        // Merging or dropping sources would bend the weighted figures, so these two are refusals.
        if source.len() > MAX_KEY_CHARS && source.chars().count() > MAX_KEY_CHARS {
            return Err(format!(
                "`source` is over {MAX_KEY_CHARS} characters; log a short name, such as chat"
            ));
        }
        if self.sources.len() == MAX_SOURCES && !self.sources.contains_key(&source) {
            return Err(format!(
                "more than {MAX_SOURCES} different sources; choose some with --source, or log ids as `chat_id`"
            ));
        }
        self.span.reach(row.time);
        self.all.add(row);
        self.sources.entry(source).or_default().add(row);
        self.models.add(Some(row.model.trim()).filter(|model| !model.is_empty()).unwrap_or("unknown"));
        let cause = row.error().map(Cause::of);
        if let Some((error, cause)) = row.error().zip(cause.as_ref()) {
            self.errors.add(error);
            self.classes[cause.class as usize] += 1;
        }
        self.candidates.add(row, cause.as_ref());
        Ok(())
    }

    pub fn finish(mut self, recovery_window_ms: u64) -> Figures {
        for (ranking, of) in [(&self.models, "models"), (&self.errors, "errors")] {
            if ranking.overflowed {
                console::warn(format_args!(
                    "top_{of} ranks only the first {MAX_KEYS} different {of}; every other figure counts them all"
                ));
            }
        }
        // Before the percentiles, which reorder the latencies.
        let sample =
            |(source, sums): (&String, &Sums)| (source.clone(), thin(&sums.latencies, SOURCE_SAMPLE));
        let samples = Samples {
            latency_ms: thin(&self.all.latencies, SAMPLE),
            latency_ms_by_source: self.sources.iter().map(sample).collect(),
        };
        self.sources.sort_by_cached_key(|_, sums| Reverse(sums.successes.of));
        let all = self.all.finish(String::new());
        let baseline = Baseline {
            records_total: all.records,
            records_success: all.success,
            records_error: all.errors,
            success_rate: all.success_rate,
            error_rate: all.error_rate,
            empty_success_responses: all.empty_success,
            empty_success_rate: all.empty_success_rate,
            latency_ms: all.latency_ms,
            token_usage: all.token_usage,
            tool_calls: ToolCalls {
                total: all.tool_calls_total,
                failed: all.tool_calls_failed,
                success_rate: all.tool_success_rate,
            },
            host_failover: all.host_failover,
            records_by_source: self.sources.into_iter().map(|(source, sums)| sums.finish(source)).collect(),
            top_models: self.models.top(TOP_MODELS),
            top_errors: self.errors.top(TOP_ERRORS),
        };
        let scenarios = self.candidates.finish(&baseline, recovery_window_ms);
        Figures {
            baseline,
            classes: ErrorClass::ALL.into_iter().zip(self.classes).collect(),
            scenarios,
            samples,
        }
    }
}
