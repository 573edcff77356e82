//! Which rows a snapshot takes.

use serde::{Deserialize, Serialize};

use crate::traces::read::Row;

/// In milliseconds since 1970. Both ends are inside.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub since: Option<i64>,
    pub until: Option<i64>,
}

impl Window {
    pub fn holds(self, time: i64) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    /// Grows just enough to hold `time`.
    pub fn reach(&mut self, time: i64) {
        self.since = Some(self.since.map_or(time, |since| since.min(time)));
        self.until = Some(self.until.map_or(time, |until| until.max(time)));
    }
}

/// An empty list allows everything.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Filters {
    /// In lower case, as is `exclude_source`.
    pub source: Vec<String>,
    pub exclude_source: Vec<String>,
    pub chat_id: Vec<String>,
    /// Of a batch. It is applied as the trials are read.
    pub arm: Option<String>,
}

impl Filters {
    pub fn allow(&self, row: &Row, source: &str) -> bool {
        let has = |list: &[String], item: &str| list.iter().any(|listed| listed == item);
        (self.source.is_empty() || has(&self.source, source))
            && !has(&self.exclude_source, source)
            && (self.chat_id.is_empty() || has(&self.chat_id, row.chat.trim()))
    }
}
