//! From trials to a verdict, and to the next trials to run.
//!
//! [`Protocol::replay`] is a pure function of the results, and reads them in the planned order. So the
//! dispatcher, a report, a regrade and the simulations all reach the same decision, whatever order
//! the trials finished in.

mod gates;
mod look;
mod power;
mod protocol;
mod screen;
mod table;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use self::gates::Ruling;
pub use self::look::Look;
pub use self::power::{Rates, Sensitivity};
pub use self::protocol::Protocol;
pub use self::screen::{FRESH_ROUNDS, Screened, Unit};
use self::screen::{Purpose, screen};
pub use self::table::{Cell, Counts, Direction, Table, Trial};
use crate::design::{Gate, Stopping};
use crate::stats::normal;

/// A batch gives up once its chance of a verdict is below this.
const FUTILE: f64 = 0.05;

/// The trials that are needed, as the last round of each task.
#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    /// In every arm.
    pub rounds: Vec<u32>,
    /// In the headline's two arms, with the fresh trials of screening.
    pub screened: Vec<u32>,
}

#[derive(Debug)]
pub enum Progress {
    /// Some of these trials have not been run. `more` is whether the rounds after them may be needed too.
    Needs {
        reach: Reach,
        more: bool,
    },
    Decided(Box<Decision>),
}

/// Why a look was the last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Verdict,
    Futility,
    Gates,
    LastRound,
}

#[derive(Debug)]
pub struct Decision {
    pub reach: Reach,
    /// The index of the deciding look.
    pub index: usize,
    pub look: Look,
    pub reason: Reason,
    pub screening: Vec<Screened>,
    /// In the order of the design's gates.
    pub rulings: Vec<Ruling>,
}

impl Protocol {
    pub fn replay(&self, table: &Table) -> Progress {
        let mut reach = Reach { rounds: Vec::new(), screened: vec![0; self.all_rounds.len()] };
        let mut more = false;
        match self.decide(table, &mut reach, &mut more) {
            Some(decision) => Progress::Decided(Box::new(decision)),
            None => Progress::Needs { reach, more },
        }
    }

    /// `None` as soon as a trial within `reach` has not been run.
    fn decide(&self, table: &Table, reach: &mut Reach, more: &mut bool) -> Option<Decision> {
        let waits = self.gates.iter().any(|gate| matches!(gate, Gate::Gain(_) | Gate::AtMost(..)));
        let stops_early = self.stopping == Stopping::Early && !waits;
        let mut screening = Vec::new();
        let mut futile_before = false;
        for (index, checkpoint) in self.looks.iter().enumerate() {
            let rounds = &checkpoint.rounds;
            reach.rounds.clone_from(if stops_early { rounds } else { &self.all_rounds });
            *more = true;
            if stops_early || index == 0 {
                reach
                    .rounds
                    .iter()
                    .enumerate()
                    .try_for_each(|(task, &n)| table.count(task, 0, n).map(drop))?;
            }
            *more = false;
            let look = self.look(table, index)?;
            let last = (index + 1 == self.looks.len()).then_some(rounds.as_slice());
            let rule =
                |gate: &Gate, screening: &[Screened]| gates::rule(*gate, self, table, &look, last, screening);

            let mut reason = last.map(|_| Reason::LastRound);
            if !self.gates.is_empty() {
                let decided = || self.gates.iter().all(|gate| rule(gate, &[]) != Ruling::Undecided);
                reason = reason.or_else(|| decided().then_some(Reason::Gates));
            } else if look.shown().is_some() {
                reason = reason.or(Some(Reason::Verdict));
            } else if !futile_before && self.is_futile(&look, index) {
                futile_before = true;
                screening = self.last_chance(table, &look, rounds, &mut reach.screened)?;
                // Whoever adds rounds, or overrules the stop, has chosen to go on regardless.
                reason = (stops_early && self.planned + 1 == self.looks.len()).then_some(Reason::Futility);
            }
            let Some(reason) = reason else { continue };

            let mut watched = self.guards.clone();
            if self.gates.contains(&Gate::NoRegression) && last.is_some() && !look.shows_loss() {
                watched = (0..rounds.len()).collect();
            }
            screening.extend(screen(self, table, &watched, rounds, &Purpose::Guard, &mut reach.screened)?);
            let rulings = self.gates.iter().map(|gate| rule(gate, &screening)).collect();
            return Some(Decision { reach: reach.clone(), index, look, reason, screening, rulings });
        }
        None
    }

    /// By the predictive chance of crossing the last planned boundary, under a flat prior.
    fn is_futile(&self, look: &Look, index: usize) -> bool {
        let (share, critical) = (self.looks[index].share, self.looks[self.planned].critical);
        let lead = || look.beyond(0.0, Direction::Better).max(look.beyond(0.0, Direction::Worse));
        index < self.planned
            && normal::cdf((lead() - critical * share.sqrt()) / (1.0 - share).sqrt()) < FUTILE
    }

    /// One fixed task among many barely moves the mean, so look for one before giving up.
    fn last_chance(
        &self,
        table: &Table,
        look: &Look,
        rounds: &[u32],
        reach: &mut [u32],
    ) -> Option<Vec<Screened>> {
        if self.headline.len() < 2
            || !self.guards.is_empty()
            || look.flags().iter().any(|f| f.shown.is_some())
        {
            return Some(Vec::new());
        }
        let spare_pairs = self.looks[self.planned].rounds.iter().sum::<u32>() - rounds.iter().sum::<u32>();
        screen(self, table, &self.headline, rounds, &Purpose::LastChance { spare_pairs }, reach)
    }

    /// The most trials that screening can add to those planned.
    pub fn most_screening(&self) -> u32 {
        let all: Vec<usize> = (0..self.all_rounds.len()).collect();
        2 * screen::most_pairs(
            self,
            if self.gates.contains(&Gate::NoRegression) { &all } else { &self.guards },
        )
    }
}
