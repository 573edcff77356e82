//! Which arm is compared with which.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Arm, BASE, BUILT_IN, CANDIDATE, Factor, OFF, Plan};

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
        if self.shard.is_some() { Vec::new() } else { self.pairs_of_whole() }
    }

    pub(super) fn pairs_of_whole(&self) -> Vec<(&str, &str)> {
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

    /// Those of the built-in arms, then each named arm with the one before it that is most like it.
    fn usual_pairs(&self) -> Vec<(&str, &str)> {
        let mut pairs = self.built_in_pairs();
        let mut before: Vec<&Arm> = BUILT_IN.iter().rev().filter_map(|name| self.arm(name)).collect();
        for arm in self.arms.iter().filter(|arm| !BUILT_IN.contains(&&*arm.name)) {
            let distance = |other: &&&Arm| {
                let factors = self.factors_across(arm, self, other);
                (factors.len(), !factors.contains(&Factor::Plugin))
            };
            // What is added is what is tested.
            let has = |arm: &Arm| (arm.export.is_some(), arm.instructions.is_some());
            pairs.extend(before.iter().min_by_key(distance).map(|other| match has(arm) < has(other) {
                true => (&*other.name, &*arm.name),
                false => (&*arm.name, &*other.name),
            }));
            before.push(arm);
        }
        pairs
    }

    /// What is paid for and not tested, or tested and not to be told apart.
    pub fn pair_warnings(&self) -> Vec<String> {
        let pairs = self.pairs();
        let is_idle =
            |arm: &&Arm| !pairs.is_empty() && !pairs.iter().any(|&(a, b)| arm.name == a || arm.name == b);
        let idle = self.arms.iter().filter(is_idle);
        let idle = idle.map(|arm| {
            format!("the arm {} is in no comparison, so it gets figures and no verdict", arm.name)
        });
        let mixed = pairs.iter().filter_map(|&(arm, against)| {
            let factors: Vec<_> = self.factors((arm, against))?.into_iter().map(Factor::as_str).collect();
            (factors.len() > 1).then(|| {
                format!(
                    "{arm} and {against} differ in {}, so a verdict cannot say which is the cause",
                    factors.join(" and ")
                )
            })
        });
        idle.chain(mixed).collect()
    }
}
