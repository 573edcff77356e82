//! Which rows qualify for each scenario, and which of those pass.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use regex::Regex;

use super::errors::Cause;
use super::sums::count;
use crate::stats::Tally;
use crate::traces::metric::{Rate, Scenario};
use crate::traces::numbers::{rate, stored_rate};
use crate::traces::read::Row;
use crate::traces::snapshot::{Baseline, Passes, Scenarios, Totals};

const MAX_EMPTY_RATE: f64 = 0.02;
const MIN_SUCCESSES: u32 = 20;

#[derive(Default)]
pub struct Candidates {
    memory: Tally,
    tools: Tally,
    /// Rows come in any order, so recovery can be judged only at the end.
    moments: Vec<Moment>,
    chats: RandomState,
}

struct Moment {
    /// A hash, so that millions of chats cost no text. Among a million, two collide once in 3e7 captures.
    chat: u64,
    time: i64,
    /// Orders the rows of one instant as the log did.
    position: u32,
    event: Event,
}

enum Event {
    Success,
    Error { transient: bool, context: bool },
}

fn tag(names: &str) -> Regex {
    Regex::new(&format!(r"(?i)\[(scenario:)?({names})\]")).expect("a valid constant")
}

impl Candidates {
    /// `cause` is that of the row's error, if it has one.
    pub fn add(&mut self, row: &Row, cause: Option<&Cause>) {
        static MEMORY: LazyLock<Regex> = LazyLock::new(|| tag("memory|memory_carryover"));
        static TOOLS: LazyLock<Regex> = LazyLock::new(|| tag("tool_heavy"));
        let (good, calls) = (cause.is_none() && !row.is_empty_success(), row.calls);
        let may_be_tagged = row.input.contains('[');
        if row.recalled || may_be_tagged && MEMORY.is_match(&row.input) {
            count(&mut self.memory, good && row.recalled);
        }
        if calls.of >= 3 || may_be_tagged && TOOLS.is_match(&row.input) {
            count(&mut self.tools, good && calls.of >= 1 && calls.of - calls.passed <= calls.of / 5);
        }
        let event = match cause {
            None => Event::Success,
            Some(&Cause { transient, context, .. }) => Event::Error { transient, context },
        };
        let (chat, position) = (self.chats.hash_one(row.chat.trim()), self.moments.len() as u32);
        self.moments.push(Moment { chat, time: row.time, position, event });
    }

    /// Of transient errors, and of context errors.
    fn recoveries(&mut self, window_ms: u64) -> (Tally, Tally) {
        self.moments.sort_unstable_by_key(|moment| (moment.chat, moment.time, moment.position));
        let mut tallies = (Tally::default(), Tally::default());
        for chat in self.moments.chunk_by(|a, b| a.chat == b.chat) {
            let mut next_success = None;
            for moment in chat.iter().rev() {
                let Event::Error { transient, context } = moment.event else {
                    next_success = Some(moment.time);
                    continue;
                };
                let recovered = next_success.is_some_and(|time: i64| time.abs_diff(moment.time) <= window_ms);
                if transient {
                    count(&mut tallies.0, recovered);
                }
                if context {
                    count(&mut tallies.1, recovered);
                }
            }
        }
        tallies
    }

    pub fn finish(mut self, baseline: &Baseline, recovery_window_ms: u64) -> Scenarios {
        let (transient, context) = self.recoveries(recovery_window_ms);
        let tallies = Scenario::ALL.into_iter().zip([self.memory, self.tools, transient, context]);
        let is_low = |&(scenario, tally): &(Scenario, Tally)| {
            let (floor, from) = scenario.floor();
            tally.of >= from && rate(tally).is_some_and(|rate| rate < floor)
        };
        let mut failures: Vec<_> =
            tallies.clone().filter(is_low).map(|(s, _)| s.as_str().to_owned()).collect();
        let empty = baseline.tally(Rate::EmptySuccess);
        if empty.of >= MIN_SUCCESSES && rate(empty).is_some_and(|rate| rate > MAX_EMPTY_RATE) {
            failures.push("empty_success_rate".to_owned());
        }
        let passes =
            |Tally { passed, of }| Passes { candidates: of, passed, pass_rate: stored_rate(passed, of) };
        Scenarios {
            recovery_window_ms,
            totals: Totals {
                records: baseline.records_total,
                success: baseline.records_success,
                empty_success: baseline.empty_success_responses,
                empty_success_rate: baseline.empty_success_rate,
            },
            scenarios: tallies.map(|(scenario, tally)| (scenario, passes(tally))).collect(),
            failures,
        }
    }
}
