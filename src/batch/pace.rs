//! How many runs to have under way. A rate limit halves the number, and success raises it by one at a time.

use std::time::Instant;

pub struct Pace {
    jobs: usize,
    /// What `--jobs` says.
    most: usize,
    /// Runs that have ended well since `jobs` last changed.
    calm: usize,
    lowered_at: Instant,
}

impl Pace {
    pub fn new(jobs: usize) -> Pace {
        Pace { jobs, most: jobs, calm: 0, lowered_at: Instant::now() }
    }

    pub fn jobs(&self) -> usize {
        self.jobs
    }

    /// A run that began at this time has met a rate limit. One that began before the last cut says nothing of the
    /// present pace. Gives the new number, if it has fallen.
    pub fn limited(&mut self, began: Instant) -> Option<usize> {
        self.calm = 0;
        (began > self.lowered_at && self.jobs > 1).then(|| {
            (self.jobs, self.lowered_at) = (self.jobs / 2, Instant::now());
            self.jobs
        })
    }

    pub fn succeeded(&mut self) {
        self.calm += 1;
        // Each job has then had two runs at this pace.
        if self.calm >= 2 * self.jobs && self.jobs < self.most {
            (self.jobs, self.calm) = (self.jobs + 1, 0);
        }
    }
}
