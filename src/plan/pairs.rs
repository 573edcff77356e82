//! Which arm is compared with which.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BASE, CANDIDATE, OFF, Plan};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub arm: String,
    pub against: String,
}

impl Pair {
    pub fn new((arm, against): (&str, &str)) -> Pair {
        Pair { arm: arm.to_owned(), against: against.to_owned() }
    }

    pub fn names(&self) -> (&str, &str) {
        (&self.arm, &self.against)
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.arm, self.against)
    }
}

impl Plan {
    fn held<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(&'a str, &'a str)> {
        let is_held =
            |(arm, against): &(&str, &str)| arm != against && self.arm(arm).and(self.arm(against)).is_some();
        pairs.into_iter().filter(is_held).collect()
    }

    fn built_in_pairs(&self) -> Vec<(&'static str, &'static str)> {
        self.held([(CANDIDATE, BASE), (BASE, OFF), (CANDIDATE, OFF)])
    }

    /// The pairs to compare, as (arm, against). The headline is first.
    pub fn pairs(&self) -> Vec<(&str, &str)> {
        match self.comparisons.is_empty() {
            true => self.built_in_pairs(),
            false => self.held(self.comparisons.iter().map(Pair::names)),
        }
    }

    /// How many comparisons share the error that is not the headline's. In a plan that lists none, each has its own.
    pub fn family(&self) -> usize {
        if self.comparisons.is_empty() { 0 } else { self.pairs().len().saturating_sub(1) }
    }

    /// With these comparisons, or if there are none, the usual ones for its arms.
    pub fn comparing(self, mut comparisons: Vec<Pair>) -> Plan {
        if comparisons.is_empty() {
            comparisons = self.usual_pairs().into_iter().map(Pair::new).collect();
        }
        if matches!(&comparisons[..], [only] if self.built_in_pairs() == [only.names()]) {
            comparisons.clear();
        }
        Plan { comparisons, ..self }
    }

    fn usual_pairs(&self) -> Vec<(&str, &str)> {
        self.built_in_pairs()
    }
}
