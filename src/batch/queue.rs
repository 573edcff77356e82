//! The trials to start next, kept in step with the course of the batch.

use std::collections::{BTreeSet, VecDeque};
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
    screening: bool,
}

impl<'p> Queue<'p> {
    pub fn new(course: Course<'p>) -> Queue<'p> {
        let (waiting, needed, queued) = Default::default();
        let mut queue = Queue { course, waiting, needed, queued, screening: false };
        queue.refill();
        queue
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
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
        let mut withdrawn = std::mem::take(&mut self.waiting);
        for waiting in &withdrawn {
            self.queued.remove(&waiting.id);
        }
        let Step::Run { needed, ahead, screening } = self.course.step() else { return };
        if screening && !std::mem::replace(&mut self.screening, true) {
            console::note("screening: fresh trials for what moved most");
        }
        self.needed = needed.iter().cloned().collect();
        for id in needed.into_iter().chain(ahead).filter(|id| self.queued.insert(id.clone())) {
            let before =
                withdrawn.iter().position(|waiting| waiting.id == id).and_then(|at| withdrawn.remove(at));
            self.waiting.push_back(before.unwrap_or(Waiting { id, retries: 0, pause: Duration::ZERO }));
        }
    }
}
