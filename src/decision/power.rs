//! What a design could find, before it is run.

use serde::Serialize;

use super::protocol::Protocol;
use super::screen::{self, Unit};
use super::table::{Direction, Table, Trial};
use super::{Progress, Ruling};
use crate::design::Stopping;
use crate::stats::{Tally, boundaries, edge, normal};

/// To "find" an effect is to find it this often.
const POWER: f64 = 0.8;
/// The last critical value hardly moves with more looks than this.
const ENOUGH_LOOKS: u32 = 40;

/// The pass rate that each task is expected to have before the change. An unknown one is taken
/// to be as noisy as it can be.
#[derive(Clone, Debug)]
pub struct Rates(pub Vec<Option<f64>>);

impl Rates {
    /// A few passes in a row do not show that a task always passes, so each is drawn towards a half.
    pub fn from_tallies(tallies: impl Iterator<Item = Tally>) -> Rates {
        let rate =
            |Tally { passed, of }| (of > 0).then(|| (f64::from(passed) + 0.25) / (f64::from(of) + 0.5));
        Rates(tallies.map(rate).collect())
    }
}

/// The smallest losses that `no-regression` would catch. `None` is not even a total one.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sensitivity {
    pub whole: Option<f64>,
    /// `None` also if there is no suite to screen.
    pub suite: Option<f64>,
    pub task: Option<f64>,
}

/// Rates before and after a change of `shift`, placed where they vary most.
fn noisiest(shift: f64) -> (f64, f64) {
    (0.5 - shift / 2.0, 0.5 + shift / 2.0)
}

/// The chance that the summed gap passes `critical` null deviations. Each task has its rounds and rates.
fn chance(tasks: impl Iterator<Item = (f64, (f64, f64))>, critical: f64) -> f64 {
    let (mut gap, mut null, mut spread) = (0.0, 0.0, 0.0);
    for (rounds, (before, after)) in tasks {
        let pooled = f64::midpoint(before, after);
        gap += rounds * (after - before);
        null += rounds * 2.0 * pooled * (1.0 - pooled);
        spread += rounds * (before * (1.0 - before) + after * (1.0 - after));
    }
    normal::cdf((gap.abs() - critical * null.sqrt()) / spread.sqrt().max(1e-9))
}

/// The least size, up to `most`, that is found often enough.
fn smallest(most: f64, power: impl Fn(f64) -> f64) -> Option<f64> {
    (power(most) >= POWER).then(|| edge(0.0, most, |size| power(size) < POWER))
}

impl Protocol {
    fn rounds_at_end(&self) -> impl Iterator<Item = f64> {
        self.headline.iter().map(|&task| f64::from(self.looks[self.looks.len() - 1].rounds[task]))
    }

    fn critical_at_end(&self) -> f64 {
        self.looks[self.looks.len() - 1].critical
    }

    /// The largest mean change that these rates leave room for.
    pub fn room(&self, rates: &Rates, direction: Direction) -> f64 {
        let room = |&task: &usize| rates.0[task].map_or(1.0, |rate| 0.5 + direction.sign() * (0.5 - rate));
        self.headline.iter().map(room).sum::<f64>() / self.headline.len() as f64
    }

    /// Every task moves by the same share of its room.
    fn shifted(&self, rates: &Rates, shift: f64) -> impl Iterator<Item = (f64, f64)> {
        let direction = if shift < 0.0 { Direction::Worse } else { Direction::Better };
        let share = (shift.abs() / self.room(rates, direction)).min(1.0);
        let end = 0.5 + direction.sign() / 2.0;
        self.headline.iter().map(move |&task| {
            rates.0[task]
                .map_or(noisiest(share * direction.sign()), |rate| (rate, rate + share * (end - rate)))
        })
    }

    /// The approximate chance of a verdict, if the mean truly moves by `shift`.
    pub fn power(&self, rates: &Rates, shift: f64) -> f64 {
        chance(self.rounds_at_end().zip(self.shifted(rates, shift)), self.critical_at_end())
    }

    /// The smallest mean change that would be found.
    pub fn detectable(&self, rates: &Rates, direction: Direction) -> Option<f64> {
        smallest(self.room(rates, direction), |size| self.power(rates, size * direction.sign()))
    }

    /// The rounds, up to `most`, that a new batch like this one needs to find `shift`.
    pub fn rounds_to_find(&self, rates: &Rates, shift: f64, most: u32) -> Option<u32> {
        let critical = |rounds: u32| match (self.stopping, rounds.min(ENOUGH_LOOKS)) {
            (Stopping::Fixed, _) => self.critical_at_end(),
            (_, looks) => {
                let shares: Vec<f64> = (1..=looks).map(|look| f64::from(look) / f64::from(looks)).collect();
                boundaries(&shares)[shares.len() - 1]
            }
        };
        let at = |rounds: u32, critical| {
            chance(self.shifted(rates, shift).map(|r| (f64::from(rounds), r)), critical)
        };
        // Boundaries are slow to find, so start from a guess that is a little low.
        let guess = (1..=most).find(|&rounds| at(rounds, super::Look::critical_alone()) >= POWER)?;
        let critical = critical(guess + guess / 8);
        (guess..=most).find(|&rounds| at(rounds, critical) >= POWER)
    }

    /// The rounds in all, up to `most`, that this batch would need to find `shift` with the error
    /// that is kept for added rounds.
    pub fn rounds_to_add(&self, rates: &Rates, shift: f64, most: u32) -> Option<u32> {
        // About where the boundary settles once the planned error is spent.
        const CRITICAL: f64 = 2.6;
        let enough =
            |&n: &u32| chance(self.shifted(rates, shift).map(|r| (f64::from(n), r)), CRITICAL) >= POWER;
        (self.round(&self.all_rounds) + 1..=most).find(enough)
    }

    /// The approximate chance that `no-worse` is met, by this margin, if the edit changes nothing.
    pub fn chance_no_worse(&self, rates: &Rates, margin: f64) -> f64 {
        let pairs: f64 = self.rounds_at_end().sum();
        let spread = |shift: f64| {
            let each = self.rounds_at_end().zip(self.shifted(rates, shift));
            each.map(|(n, (a, b))| n * (a * (1.0 - a) + b * (1.0 - b))).sum::<f64>().sqrt()
        };
        normal::cdf((margin * pairs - self.critical_at_end() * spread(-margin)) / spread(0.0).max(1e-9))
    }

    pub fn sensitivity(&self, rates: &Rates) -> Sensitivity {
        let rounds = &self.looks[self.looks.len() - 1].rounds;
        let kinds = screen::units(self, &(0..rounds.len()).collect::<Vec<_>>());
        let chosen: usize = kinds.iter().map(|kind| screen::places(kind.len())).sum();
        let critical = normal::quantile(1.0 - screen::LEVEL / chosen as f64);
        let [task, suite] = kinds.each_ref().map(|kind| {
            let seen = |unit: &&Unit| unit.tasks().iter().map(|&task| rounds[task]).sum::<u32>();
            let weakest = kind.iter().min_by_key(seen)?;
            // To be chosen it must beat all but a few of the others, with a margin for ties.
            let bar = normal::quantile(1.0 - screen::places(kind.len()) as f64 / kind.len() as f64)
                .max(weakest.least_loss())
                + 0.4;
            let fresh = weakest.fresh_rounds() * weakest.tasks().len() as u32;
            let passes =
                |pairs: u32, loss: f64, bar| chance([(f64::from(pairs), noisiest(loss))].into_iter(), bar);
            smallest(1.0, |loss| passes(seen(&weakest), loss, bar) * passes(fresh, loss, critical))
        });
        Sensitivity { whole: self.detectable(rates, Direction::Worse), suite, task }
    }

    /// The verdict and the rulings if the arm won, or lost, every pair: the furthest that they can go.
    pub fn extreme(&self, direction: Direction) -> (Option<Direction>, Vec<Ruling>) {
        let mut table = Table::new(self.all_rounds.len());
        for (task, rounds) in self.all_rounds.iter().enumerate() {
            for (side, passed) in
                [direction == Direction::Better, direction == Direction::Worse].into_iter().enumerate()
            {
                let trial =
                    Trial { passed: Some(passed), measures: [Some(if passed { 1.0 } else { 1e12 }); 3] };
                (1..=rounds + screen::FRESH_ROUNDS).for_each(|round| table.set(task, side, round, trial));
            }
        }
        match self.replay(&table) {
            Progress::Decided(decision) => {
                let last = self.look(&table, self.looks.len() - 1).and_then(|look| look.shown());
                (decision.look.shown().or(last), decision.rulings)
            }
            Progress::Needs { .. } => (None, vec![Ruling::Undecided; self.gates.len()]),
        }
    }
}
