//! Whether each gate is met. With missing trials, the best and the worst way to fill them must agree.

use serde::Serialize;

use super::look::Look;
use super::protocol::Protocol;
use super::screen::Screened;
use super::table::{Counts, Direction, Table};
use crate::design::Gate;
use crate::stats::Ratio;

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

    /// Whether it would be, had the missing trials all gone badly, or a task was never scored in an arm.
    pub fn may_hide_loss(&self) -> bool {
        let filled = |counts: &Counts| Counts::from(counts.against(Direction::Better));
        self.tasks.iter().any(|counts| counts.missing() != [0, 0])
            && (self.tasks.iter().any(|counts| counts.is_unmeasured())
                || self.with_tasks(self.tasks.iter().map(filled).collect()).shows_loss())
    }
}

/// The ruling at the look with this index, on a gate that earlier looks left undecided.
pub(super) fn rule(
    gate: Gate,
    protocol: &Protocol,
    table: &Table,
    look: &Look,
    index: usize,
    screening: &[Screened],
) -> Ruling {
    let last = index + 1 == protocol.looks.len();
    let bar = |bar: f64| Ruling::of(look.clears(bar, Direction::Better), look.clears(bar, Direction::Worse));
    // A fixed batch has no look after its added rounds, but they are planned rounds all the same.
    let all_rounds = || protocol.counts(table, &protocol.all_rounds).unwrap_or_default();
    match gate {
        _ if look.difference().is_none() => Ruling::Undecided,
        Gate::Better => bar(0.0),
        Gate::NoWorse(points) => bar(-points.share()),
        // A task's flag is no sequential test, so it counts only at the end.
        Gate::NoRegression if !last && index != protocol.planned => {
            Ruling::of(false, look.shown() == Some(Direction::Worse))
        }
        Gate::NoRegression => {
            let added = Some(all_rounds()).filter(|tasks| last && *tasks != look.tasks).map(Look::only);
            let looks = || [look].into_iter().chain(&added);
            let unmeasured = |&guard: &usize| {
                table.count(guard, 0, protocol.all_rounds[guard]).is_none_or(|counts| counts.is_unmeasured())
            };
            let doubtful = looks().any(Look::may_hide_loss)
                || protocol.guards.iter().any(unmeasured)
                || screening.iter().any(|screened| screened.possible);
            Ruling::of(
                last && !doubtful,
                looks().any(Look::shows_loss) || screening.iter().any(Screened::confirmed),
            )
        }
        Gate::Gain(_) | Gate::AtMost(..) if !last => Ruling::Undecided,
        Gate::Gain(points) => {
            let reached = |doubting| {
                let (a, b) = Counts::pooled(&all_rounds()).against(doubting);
                points.is_reached_by(a.sum() - b.sum(), a.size())
            };
            Ruling::of(reached(Direction::Better), !reached(Direction::Worse))
        }
        Gate::AtMost(measure, percent) => match protocol.ratio(table, &protocol.all_rounds, measure) {
            (Some(Ratio { interval: Some([low, _]), .. }), 0) => {
                Ruling::of(true, low > (1.0 + percent.share()) * (1.0 + 1e-9))
            }
            // An absent value could be anything.
            _ => Ruling::Undecided,
        },
    }
}
