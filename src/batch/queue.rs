//! The trials to start next, kept in step with the course of the batch.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::analysis::{Course, Step};
use crate::console;
use crate::id::TrialId;
use crate::record::Record;

pub struct Waiting {
    pub id: TrialId,
    pub retries: usize,
    pub pause: Duration,
}

pub struct Queue<'p> {
    course: Course<'p>,
    waiting: VecDeque<Waiting>,
    /// The course is asked again once these are settled.
    needed: BTreeSet<TrialId>,
    /// Every trial that has been in `waiting`, and has not been withdrawn.
    queued: BTreeSet<TrialId>,
    withdrawn: BTreeMap<TrialId, Waiting>,
    screening: bool,
}

impl<'p> Queue<'p> {
    pub fn new(course: Course<'p>) -> Queue<'p> {
        let (waiting, needed, queued, withdrawn) = Default::default();
        let mut queue = Queue { course, waiting, needed, queued, withdrawn, screening: false };
        queue.refill();
        queue
    }

    /// Whether a job that is idle would find anything to start.
    pub fn has_next(&mut self) -> bool {
        if self.waiting.is_empty() && !self.needed.is_empty() {
            let ahead = self.course.ahead(|id| self.queued.contains(id));
            self.enqueue(ahead);
        }
        !self.waiting.is_empty()
    }

    pub fn pop(&mut self) -> Option<Waiting> {
        self.waiting.pop_front()
    }

    /// How many trials are known to be still needed.
    pub fn needed(&self) -> usize {
        self.needed.len()
    }

    pub fn retry(&mut self, waiting: Waiting) {
        if !self.needed.is_empty() {
            self.waiting.push_front(waiting);
        }
    }

    pub fn record(&mut self, record: &Record) {
        self.course.record(record);
        self.settled(&record.trial);
    }

    pub fn give_up(&mut self, id: &TrialId) {
        self.course.give_up(id);
        self.settled(id);
    }

    fn settled(&mut self, id: &TrialId) {
        if self.needed.remove(id) && self.needed.is_empty() {
            self.refill();
        }
    }

    fn refill(&mut self) {
        // What was queued ahead may no longer be wanted. If it is, it comes back with its retries.
        for waiting in self.waiting.drain(..) {
            self.queued.remove(&waiting.id);
            self.withdrawn.extend((waiting.retries > 0).then(|| (waiting.id.clone(), waiting)));
        }
        let Step::Run { needed, screening } = self.course.step() else { return };
        if screening && !std::mem::replace(&mut self.screening, true) {
            console::note("screening: fresh trials for what moved most");
        }
        self.needed = needed.iter().cloned().collect();
        self.enqueue(needed);
    }

    fn enqueue(&mut self, trials: Vec<TrialId>) {
        for id in trials.into_iter().filter(|id| self.queued.insert(id.clone())) {
            let before = self.withdrawn.remove(&id);
            self.waiting.push_back(before.unwrap_or(Waiting { id, retries: 0, pause: Duration::ZERO }));
        }
    }
}
