//! Whether each gate is met. With missing trials, the best and the worst way to fill them must agree.

use serde::Serialize;

use super::look::Look;
use super::protocol::Protocol;
use super::screen::Screened;
use super::table::{Counts, Direction, Table, against};
use crate::design::Gate;
use crate::stats::Tally;

/// In rising order of precedence for an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Met,
    Undecided,
    NotMet,
}

impl Ruling {
    pub fn of(surely_met: bool, surely_not: bool) -> Ruling {
        match (surely_met, surely_not) {
            (_, true) => Ruling::NotMet,
            (true, false) => Ruling::Met,
            (false, false) => Ruling::Undecided,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Ruling::Met => "met",
            Ruling::Undecided => "undecided",
            Ruling::NotMet => "not met",
        }
    }
}

impl Look {
    /// Whether the whole or some task is shown to be worse.
    pub fn shows_loss(&self) -> bool {
        let worse = Some(Direction::Worse);
        self.shown() == worse || self.flags().iter().any(|flag| flag.shown == worse)
    }

    /// Whether it would be, had the missing trials all gone badly.
    pub fn may_hide_loss(&self) -> bool {
        let filled = |counts: &Counts| Counts::from(counts.against(Direction::Better));
        self.tasks.iter().any(|counts| counts.missing() > 0)
            && self.with_tasks(self.tasks.iter().map(filled).collect()).shows_loss()
    }
}

/// `rounds` are those of the look, if it is the last that the batch has.
pub(super) fn rule(
    gate: Gate,
    protocol: &Protocol,
    table: &Table,
    look: &Look,
    last_rounds: Option<&[u32]>,
    screening: &[Screened],
) -> Ruling {
    let bar = |bar: f64| Ruling::of(look.clears(bar, Direction::Better), look.clears(bar, Direction::Worse));
    let losses = || screening.iter().filter(|screened| screened.suspected == Direction::Worse);
    let ruling = match (gate, last_rounds) {
        (Gate::Better, _) => bar(0.0),
        (Gate::NoWorse(points), _) => bar(-points.share()),
        // A task's flag is no sequential test, so it cannot stop a batch.
        (Gate::NoRegression, None) => Ruling::of(false, look.shown() == Some(Direction::Worse)),
        (Gate::NoRegression, Some(_)) => Ruling::of(
            !look.may_hide_loss() && !losses().any(|screened| screened.possible),
            look.shows_loss() || losses().any(Screened::confirmed),
        ),
        (Gate::Gain(points), Some(_)) => {
            let reached = |doubting| {
                let strata = against(&look.tasks, doubting);
                let gained = |(a, b): &(Tally, Tally)| i64::from(a.passed) - i64::from(b.passed);
                points.is_reached_by(
                    strata.iter().map(gained).sum(),
                    strata.iter().map(|(a, _)| i64::from(a.of)).sum(),
                )
            };
            Ruling::of(reached(Direction::Better), !reached(Direction::Worse))
        }
        (Gate::AtMost(measure, percent), Some(rounds)) => match protocol.ratio(table, rounds, measure) {
            // An absent value could be anything.
            (Some(ratio), 0) => ratio.interval.map_or(Ruling::Undecided, |[low, _]| {
                Ruling::of(true, low > (1.0 + percent.share()) * (1.0 + 1e-9))
            }),
            _ => Ruling::Undecided,
        },
        (Gate::Gain(_) | Gate::AtMost(..), None) => Ruling::Undecided,
    };
    if look.difference().is_some() { ruling } else { Ruling::Undecided }
}
