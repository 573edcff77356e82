//! The comparisons other than the headline, which share one 5%.
//!
//! The headline chooses when the batch stops, and it may share an arm with them, so a test at that one
//! look would err too often. Each is walked through every look instead, against boundaries that hold
//! wherever the walk ends. They are Holm's: of `n` still open each has 1/n of the error, and one that is
//! shown leaves its share to the rest.

#[cfg(test)]
mod tests;

use std::cell::OnceCell;

use super::{Look, Protocol, Reason, Table};
use crate::stats::ALPHA;

pub struct Family<'p> {
    protocol: &'p Protocol,
    /// The critical value of each look, by how many comparisons are open, from 1.
    critical: Vec<OnceCell<Vec<f64>>>,
}

/// The look that speaks for one comparison.
#[derive(Debug)]
pub struct Reading {
    pub look: Look,
    pub index: usize,
    pub reason: Reason,
}

impl<'p> Family<'p> {
    pub fn new(protocol: &'p Protocol, size: usize) -> Family<'p> {
        Family { protocol, critical: vec![OnceCell::new(); size] }
    }

    fn critical(&self, open: usize, index: usize) -> f64 {
        self.critical[open - 1].get_or_init(|| self.protocol.critical_values(ALPHA / open as f64))[index]
    }

    /// Of each of `tables`, once every arm has run `rounds`. `None` if a trial of those is still to run.
    pub fn read(&self, tables: &[Table], rounds: &[u32]) -> Option<Vec<Reading>> {
        let protocol = self.protocol;
        let is_run = |index: &usize| protocol.rounds_of_look(*index).iter().zip(rounds).all(|(a, b)| a <= b);
        let last = (0..protocol.looks.len()).take_while(is_run).last()?;
        let mut shown: Vec<Option<Reading>> = tables.iter().map(|_| None).collect();
        let (mut open, mut looks) = (tables.len(), Vec::new());
        for index in 0..=last {
            looks = tables.iter().map(|table| protocol.look(table, index)).collect::<Option<_>>()?;
            loop {
                let before = open;
                for (look, shown) in looks.iter_mut().zip(&mut shown).filter(|(_, shown)| shown.is_none()) {
                    look.hold_to(self.critical(before, index));
                    if look.shown().is_some() {
                        *shown = Some(Reading { look: look.clone(), index, reason: Reason::Verdict });
                        open -= 1;
                    }
                }
                if open == before {
                    break;
                }
            }
        }
        let reason = if last + 1 == protocol.looks.len() { Reason::LastRound } else { Reason::Headline };
        let reading = |(mut look, shown): (Look, Option<Reading>)| match shown {
            None => Reading { look, index: last, reason },
            Some(first) if first.index == last => first,
            // If the last look agrees, it has the better figures. If not, it undoes nothing.
            Some(first) => {
                look.hold_to(self.critical(tables.len(), last));
                if look.shown() == first.look.shown() {
                    Reading { look, index: last, ..first }
                } else {
                    first
                }
            }
        };
        Some(looks.into_iter().zip(shown).map(reading).collect())
    }
}
