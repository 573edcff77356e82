//! How long to spend on changed files, which are the slow part of a story.

use std::time::{Duration, Instant};

use crate::process::Interrupts;

pub struct Patience {
    until: Instant,
    pub(super) interrupts: Interrupts,
}

impl Patience {
    /// For all the stories together. An interrupt ends it at once.
    pub fn new(interrupts: &Interrupts) -> Patience {
        Patience { until: Instant::now() + Duration::from_secs(15), interrupts: interrupts.clone() }
    }

    pub(super) fn left(&self) -> Option<Duration> {
        self.until.checked_duration_since(Instant::now()).filter(|_| !self.interrupts.raised())
    }
}
