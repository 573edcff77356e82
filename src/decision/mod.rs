//! From trials to a verdict, and to the next trials to run.
//!
//! [`Protocol::replay`] is a pure function of the results, and reads them in the planned order. So the
//! dispatcher, a report, a regrade and the simulations all reach the same decision, whatever order
//! the trials finished in.

mod family;
mod foresight;
mod gates;
mod look;
mod power;
mod protocol;
mod replay;
mod screen;
mod table;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use self::family::{Family, Reading};
pub use self::gates::Ruling;
pub use self::look::Look;
pub use self::power::{Rates, Sensitivity};
pub use self::protocol::Protocol;
pub use self::screen::{FRESH_ROUNDS, Screened, Unit};
pub use self::table::{Cell, Counts, Direction, Score, Table, Trial};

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
    /// Some of these trials have not been run.
    Needs(Reach, Phase),
    Decided(Box<Decision>),
}

/// What the trials that are awaited are for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Rounds,
    Screening,
}

/// Why a look gave the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Verdict,
    Futility,
    Gates,
    LastRound,
    /// The batch stopped for its headline, and this is another comparison.
    Headline,
}

#[derive(Debug)]
pub struct Decision {
    pub reach: Reach,
    /// The first look that showed a difference, or else the last that was taken.
    pub look: Look,
    pub index: usize,
    pub reason: Reason,
    /// Any later looks whose flags count: the end of the planned rounds, and the last that gates needed.
    pub later: Vec<Look>,
    pub screening: Vec<Screened>,
    /// In the order of the design's gates, each with the index of the look at which it was ruled.
    pub rulings: Vec<(Ruling, usize)>,
}

impl Decision {
    /// The tasks that have themselves been shown to move. A loss outranks a gain.
    pub fn named(&self, protocol: &Protocol) -> Vec<(usize, Direction)> {
        let flags = [&self.look]
            .into_iter()
            .chain(&self.later)
            .flat_map(|look| protocol.headline.iter().zip(look.flags()));
        let flagged = flags.filter_map(|(&task, flag)| Some((task, flag.shown?)));
        let confirmed =
            self.screening.iter().filter(|screened| screened.confirmed()).filter_map(|screened| {
                if let Unit::Task(task) = screened.unit { Some((task, screened.suspected)) } else { None }
            });
        let mut named: Vec<_> = flagged.chain(confirmed).collect();
        named.sort_by_key(|&(task, direction)| (task, direction == Direction::Better));
        named.dedup_by_key(|(task, _)| *task);
        named
    }
}
