//! What a design could find, before it is run.

use serde::Serialize;

use super::protocol::Protocol;
use super::screen::{self, Unit};
use super::table::{Direction, Table, Trial};
use super::{Look, Progress, Ruling};
use crate::design::Stopping;
use crate::stats::{Sample, boundaries, edge, normal};

/// To "find" an effect is to find it this often.
const POWER: f64 = 0.8;
/// The last critical value hardly moves with more looks than this.
const ENOUGH_LOOKS: u32 = 40;

/// How each task is expected to do before the change.
#[derive(Clone, Debug)]
pub struct Rates {
    /// An unknown one is taken to be as noisy as it can be.
    pub means: Vec<Option<f64>>,
    /// The variance of a score, over that of a trial that only passes or fails.
    pub dispersion: f64,
}

impl Rates {
    /// `expected` is the dispersion to assume, which the samples outweigh as they grow.
    pub fn from_samples(samples: &[Sample], expected: f64) -> Rates {
        // A few passes in a row do not show that a task always passes, so each is drawn towards a half.
        let mean = |sample: &Sample| {
            (sample.size() > 0).then(|| (sample.sum() + 0.25) / (f64::from(sample.size()) + 0.5))
        };
        let at_most = |sample: &Sample| sample.mean().map_or(0.0, |mean| (1.0 - mean) * sample.sum());
        let [seen, most] = [Sample::squares, at_most].map(|of| samples.iter().map(of).sum::<f64>());
        Rates { means: samples.iter().map(mean).collect(), dispersion: (seen + expected) / (most + 1.0) }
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
fn chance(tasks: impl Iterator<Item = (f64, (f64, f64))>, critical: f64, rates: &Rates) -> f64 {
    let (mut gap, mut null, mut spread) = (0.0, 0.0, 0.0);
    for (rounds, (before, after)) in tasks {
        let pooled = f64::midpoint(before, after);
        gap += rounds * (after - before);
        null += rounds * 2.0 * pooled * (1.0 - pooled);
        spread += rounds * (before * (1.0 - before) + after * (1.0 - after));
    }
    normal::cdf((gap.abs() / rates.dispersion.sqrt() - critical * null.sqrt()) / spread.sqrt().max(1e-9))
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
        let room =
            |&task: &usize| rates.means[task].map_or(1.0, |rate| 0.5 + direction.sign() * (0.5 - rate));
        self.headline.iter().map(room).sum::<f64>() / self.headline.len() as f64
    }

    /// Every task moves by the same share of its room.
    fn shifted(&self, rates: &Rates, shift: f64) -> impl Iterator<Item = (f64, f64)> {
        let direction = if shift < 0.0 { Direction::Worse } else { Direction::Better };
        let share = (shift.abs() / self.room(rates, direction)).min(1.0);
        let end = 0.5 + direction.sign() / 2.0;
        self.headline.iter().map(move |&task| {
            rates.means[task]
                .map_or(noisiest(share * direction.sign()), |rate| (rate, rate + share * (end - rate)))
        })
    }

    /// The approximate chance of a verdict, if the mean truly moves by `shift`.
    pub fn power(&self, rates: &Rates, shift: f64) -> f64 {
        chance(self.rounds_at_end().zip(self.shifted(rates, shift)), self.critical_at_end(), rates)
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
            chance(self.shifted(rates, shift).map(|r| (f64::from(rounds), r)), critical, rates)
        };
        // Boundaries are slow to find, so start from a guess that is a little low.
        let guess = (1..=most).find(|&rounds| at(rounds, Look::critical_alone()) >= POWER)?;
        let critical = critical(guess + guess / 8);
        (guess..=most).find(|&rounds| at(rounds, critical) >= POWER)
    }

    /// The rounds in all, up to `most`, that would give a verdict if the lead at `look` is real: with the error
    /// that is kept for added rounds, or for a fixed batch, in a new one. Missing trials are taken to go on.
    pub fn rounds_to_confirm(&self, look: &Look, index: usize, most: u32) -> Option<u32> {
        let (lead, seen) = (look.lead(), self.looks[index].share);
        let pairs = |rounds: &[u32], least: u32| {
            self.headline.iter().map(|&t| f64::from(rounds[t].max(least))).sum::<f64>()
        };
        let share =
            |rounds: u32| pairs(&self.all_rounds, rounds) / pairs(&self.looks[self.planned].rounds, 0);
        let more = self.round(&self.all_rounds) + 1..=most;
        if self.stopping == Stopping::Fixed {
            let needed = self.critical_at_end() + normal::quantile(POWER);
            return more.into_iter().find(|&rounds| lead * (share(rounds) / seen).sqrt() >= needed);
        }
        // No boundary is lower than this, so there is no need to find them.
        if more.is_empty() || lead * (share(most) / seen).sqrt() < Look::critical_alone() {
            return None;
        }
        let shares: Vec<f64> =
            self.looks.iter().map(|look| look.share).chain(more.clone().map(share)).collect();
        let crosses = |&(rounds, critical): &(u32, f64)| {
            let end = share(rounds);
            normal::cdf((lead * end / seen.sqrt() - critical * end.sqrt()) / (end - seen).sqrt()) >= POWER
        };
        more.zip(boundaries(&shares).split_off(self.looks.len())).find(crosses).map(|(rounds, _)| rounds)
    }

    /// If the edit changes nothing: the approximate chance that `no-worse` is met by this margin, and
    /// the rounds, up to `most`, with which it would usually be.
    pub fn no_worse(&self, rates: &Rates, margin: f64, most: u32) -> (f64, Option<u32>) {
        let met = |rounds: &[f64]| {
            let spread = |shift: f64| {
                let each = rounds.iter().zip(self.shifted(rates, shift));
                each.map(|(n, (a, b))| n * (a * (1.0 - a) + b * (1.0 - b))).sum::<f64>().sqrt()
            };
            let pairs: f64 = rounds.iter().sum();
            normal::cdf((margin * pairs - self.critical_at_end() * spread(-margin)) / spread(0.0).max(1e-9))
        };
        let enough = |&rounds: &u32| met(&vec![f64::from(rounds); self.headline.len()]) >= POWER;
        (met(&self.rounds_at_end().collect::<Vec<_>>()), (1..=most).find(enough))
    }

    pub fn sensitivity(&self, rates: &Rates) -> Sensitivity {
        let (rounds, kinds) = (&self.looks[self.planned].rounds, screen::units(self, self.watched()));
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
            let passes = |pairs: u32, loss: f64, bar| {
                chance([(f64::from(pairs), noisiest(loss))].into_iter(), bar, rates)
            };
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
                let trial = Trial {
                    score: Some(passed).into(),
                    measures: [Some(if passed { 1.0 } else { 1e12 }); 3],
                };
                (1..=rounds + screen::FRESH_ROUNDS).for_each(|round| table.set(task, side, round, trial));
            }
        }
        match self.replay(&table) {
            Progress::Decided(decision) => {
                let last = || self.look(&table, self.looks.len() - 1)?.shown();
                (
                    decision.look.shown().or_else(last),
                    decision.rulings.iter().map(|(ruling, _)| *ruling).collect(),
                )
            }
            Progress::Needs(..) => (None, vec![Ruling::Undecided; self.gates.len()]),
        }
    }
}
