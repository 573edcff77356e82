//! Screening: the tasks and suites that moved most get fresh trials, which are tested alone.
//!
//! The choice never sees the trials that test it, so the error holds however it was made.

use super::protocol::Protocol;
use super::table::{Counts, Direction, Table, against};
use crate::design::Gate;
use crate::stats::stratified::{Tails, difference, score};
use crate::stats::{ALPHA, holm, reaches};

/// Fresh rounds for one task, and so the most that screening adds to any.
pub const FRESH_ROUNDS: u32 = 10;
/// Fresh pairs for a suite, shared among its tasks.
const SUITE_PAIRS: u32 = 30;
/// The direction is named in advance, so each test is one-sided.
pub(super) const LEVEL: f64 = ALPHA / 2.0;
/// Before giving up, only a move of this many standard errors is worth a second look.
const NOTABLE: f64 = 1.3;
/// And against a verdict, only one as large as two passes to none.
const STARK: f64 = 1.7;

#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    Task(usize),
    /// By name, with the tasks of it that are being screened.
    Suite(String, Vec<usize>),
}

impl Unit {
    pub fn tasks(&self) -> &[usize] {
        match self {
            Unit::Task(task) => std::slice::from_ref(task),
            Unit::Suite(_, tasks) => tasks,
        }
    }

    pub(super) fn fresh_rounds(&self) -> u32 {
        SUITE_PAIRS.div_ceil(self.tasks().len() as u32).min(FRESH_ROUNDS)
    }

    /// The fall, in standard errors, at which a guard is screened. A suite costs more, so it needs more.
    pub(super) fn least_loss(&self) -> f64 {
        if matches!(self, Unit::Task(_)) { 1e-9 } else { 1.0 }
    }

    fn fresh_pairs(&self) -> u32 {
        self.fresh_rounds() * self.tasks().len() as u32
    }
}

/// A unit that was given fresh trials.
#[derive(Clone, Debug)]
pub struct Screened {
    pub unit: Unit,
    /// The way that it had moved.
    pub suspected: Direction,
    /// Its fresh trials alone.
    pub counts: Counts,
    /// One-sided and corrected, with missing trials counted against the suspicion.
    pub p_adjusted: f64,
    /// Whether it might have been confirmed, were it not for missing trials.
    pub possible: bool,
}

impl Screened {
    pub fn confirmed(&self) -> bool {
        reaches(self.p_adjusted, LEVEL)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// To find a loss, which a missing trial might hide.
    Guard,
    /// To find what a mean dilutes, with no more than the pairs that an early stop has saved.
    LastChance { spare_pairs: u32 },
    /// To find a loss beneath a gain, within the same bound.
    Dissent { spare_pairs: u32 },
}

/// The tasks, and then the suites, that a screening chooses among.
pub(super) fn units(protocol: &Protocol, tasks: &[usize]) -> [Vec<Unit>; 2] {
    let suite = |(name, members): &(String, Vec<usize>)| {
        let members: Vec<usize> = members.iter().copied().filter(|task| tasks.contains(task)).collect();
        // The whole has had its own test.
        (members.len() > 1 && members != protocol.headline).then(|| Unit::Suite(name.clone(), members))
    };
    let mut suites: Vec<Unit> = protocol.suites.iter().filter_map(suite).collect();
    // Guards have no other test as a whole.
    if tasks.len() > 1 && tasks == protocol.guards && suites.iter().all(|suite| suite.tasks() != tasks) {
        suites.push(Unit::Suite("of all guards".to_owned(), tasks.to_vec()));
    }
    [tasks.iter().copied().map(Unit::Task).collect(), suites]
}

/// How many of `units` tasks, or of as many suites, are chosen at most.
pub(super) fn places(units: usize) -> usize {
    units.min(match units {
        ..=12 => 2,
        13..=30 => 3,
        _ => 4,
    })
}

impl Protocol {
    /// The tasks that are screened for a loss.
    pub(super) fn watched(&self) -> &[usize] {
        if self.guards.is_empty() && self.gates.contains(&Gate::NoRegression) {
            &self.headline
        } else {
            &self.guards
        }
    }

    /// The most trials that screening can add to those planned.
    pub fn most_screening(&self) -> u32 {
        let most = |(kind, stretch): (&Vec<Unit>, usize)| {
            let mut pairs: Vec<u32> = kind.iter().map(Unit::fresh_pairs).collect();
            pairs.sort_unstable();
            pairs.iter().rev().take(stretch * places(kind.len())).sum::<u32>()
        };
        let pairs: u32 = units(self, self.watched()).iter().zip([2, 1]).map(most).sum();
        2 * pairs.min(self.watched().len() as u32 * FRESH_ROUNDS)
    }
}

struct Suspect {
    unit: Unit,
    direction: Direction,
    /// In standard errors.
    size: f64,
    /// Whether it is a task that went from always passing to never.
    dead: bool,
}

fn suspect(unit: Unit, table: &Table, rounds: &[u32], purpose: Purpose) -> Option<Suspect> {
    let counts: Vec<Counts> = unit.tasks().iter().filter_map(|&t| table.count(t, 0, rounds[t])).collect();
    // More trials of a task that cannot be scored would only be lost too.
    if counts.iter().any(|counts| counts.is_unmeasured()) {
        return None;
    }
    let gain = |doubting: Direction| score(&against(&counts, doubting), 0.0);
    let (direction, doubting, least) = match purpose {
        Purpose::Guard => (Direction::Worse, Direction::Better, unit.least_loss()),
        Purpose::Dissent { .. } => (Direction::Worse, Direction::Worse, STARK),
        Purpose::LastChance { .. } if gain(Direction::Better) > 0.0 => {
            (Direction::Better, Direction::Better, NOTABLE)
        }
        Purpose::LastChance { .. } => (Direction::Worse, Direction::Worse, NOTABLE),
    };
    let size = gain(doubting) * direction.sign();
    let gaps: Vec<f64> = counts.iter().filter_map(|counts| difference(&[counts.against(doubting)])).collect();
    // A suite in which one task moved is better screened as that task.
    let broad = gaps.iter().filter(|gap| *gap * direction.sign() > 1e-9).count() >= gaps.len().min(2);
    (size >= least && broad).then_some(Suspect { unit, direction, size, dead: gaps == [-1.0] })
}

fn choose(kinds: [Vec<Unit>; 2], table: &Table, rounds: &[u32], purpose: Purpose) -> Vec<(Unit, Direction)> {
    let mut chosen = Vec::new();
    for kind in kinds {
        let room = places(kind.len());
        let mut moved: Vec<_> =
            kind.into_iter().filter_map(|unit| suspect(unit, table, rounds, purpose)).collect();
        moved.sort_by(|a, b| b.size.total_cmp(&a.size));
        // After a round or two, chance makes some tasks look dead, and they must not crowd out one that is.
        let has_place = |(rank, suspect): &(usize, Suspect)| *rank < room || suspect.dead && *rank < 2 * room;
        chosen.extend(moved.into_iter().enumerate().filter(has_place).map(|(_, suspect)| suspect));
    }
    // Where there are runs for only one of two that moved alike, the loss matters more.
    let weight =
        |suspect: &Suspect| suspect.size + if suspect.direction == Direction::Worse { 1e-6 } else { 0.0 };
    chosen.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    let mut spare = match purpose {
        Purpose::LastChance { spare_pairs } | Purpose::Dissent { spare_pairs } => spare_pairs,
        Purpose::Guard => u32::MAX,
    };
    chosen.retain(|suspect| spare.checked_sub(suspect.unit.fresh_pairs()).map(|left| spare = left).is_some());
    chosen.into_iter().map(|suspect| (suspect.unit, suspect.direction)).collect()
}

/// Screens `tasks` on their first `rounds`. Raises `reach` to the last round of each that it needs,
/// and is `None` until those have been run.
pub(super) fn screen(
    protocol: &Protocol,
    table: &Table,
    tasks: &[usize],
    rounds: &[u32],
    purpose: Purpose,
    reach: &mut [u32],
) -> Option<Vec<Screened>> {
    let chosen = choose(units(protocol, tasks), table, rounds, purpose);
    let mut fresh = |unit: &Unit, extra: u32| -> Option<Vec<Counts>> {
        unit.tasks().iter().for_each(|&task| reach[task] = reach[task].max(rounds[task] + extra));
        unit.tasks().iter().map(|&task| table.count(task, rounds[task], rounds[task] + extra)).collect()
    };
    // A unit that no longer leans its way is dropped early. That can lose a finding, but never make one.
    let mut test = |(unit, claim): &(Unit, Direction)| {
        let first = fresh(unit, (unit.fresh_rounds() * 2).div_ceil(5))?;
        if difference(&against(&first, claim.opposite()))? * claim.sign() <= 1e-9 {
            return Some((first, [1.0; 2]));
        }
        let all = fresh(unit, unit.fresh_rounds())?;
        let p = [*claim, claim.opposite()].map(|doubting| {
            let tails = Tails::of(&against(&all, doubting));
            tails.same / 2.0 + if *claim == Direction::Better { tails.more } else { tails.fewer }
        });
        Some((all, p))
    };
    // Every unit asks for its trials before any absence is noticed.
    let tested: Vec<Option<_>> = chosen.iter().map(&mut test).collect();
    let tested: Vec<(Vec<Counts>, [f64; 2])> = tested.into_iter().collect::<Option<_>>()?;
    let [sure, hopeful] =
        [0, 1].map(|filling| holm(&tested.iter().map(|(_, p)| p[filling]).collect::<Vec<_>>()));
    let screened = |(index, ((unit, suspected), (counts, _))): (usize, (_, (Vec<Counts>, _)))| Screened {
        unit,
        suspected,
        counts: Counts::pooled(&counts),
        p_adjusted: sure[index],
        possible: reaches(hopeful[index], LEVEL),
    };
    Some(chosen.into_iter().zip(tested).enumerate().map(screened).collect())
}
