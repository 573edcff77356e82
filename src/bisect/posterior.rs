//! Where a drop in the pass rate began, as a pure function of the trials so far.
//!
//! The first version is good and the last is bad. Before the first bad one each task has one rate, and from there on
//! a lower one, or as likely the same. Unless one did better at the bad end, it is as likely that all the tasks
//! share their rates. Every rate has a flat Beta prior.

use std::f64::consts::LN_2;

use statrs::function::beta::ln_beta;

use crate::decision::Score;

/// A version is named once it is this likely to be the first bad one. At 0.95, over 3% of names are wrong.
pub const SURE: f64 = 0.97;

/// A trial that scores a share is that much of a pass, which can only understate what it shows.
#[derive(Clone, Copy, Default)]
struct Cell {
    passed: f64,
    failed: f64,
    missing: f64,
}

impl Cell {
    fn plus(self, other: Cell) -> Cell {
        Cell {
            passed: self.passed + other.passed,
            failed: self.failed + other.failed,
            missing: self.missing + other.missing,
        }
    }

    fn ln_evidence(self) -> f64 {
        ln_beta(1.0 + self.passed, 1.0 + self.failed)
    }

    fn rate(self) -> f64 {
        (1.0 + self.passed) / (2.0 + self.passed + self.failed)
    }
}

/// The log of the chance that the rate behind `good` is the higher. The sum is exact for whole passes, so a share is rounded.
fn ln_chance_of_drop(good: Cell, bad: Cell) -> f64 {
    let (good_fails, passes, fails) = (1.0 + good.failed, 1.0 + bad.passed, 1.0 + bad.failed);
    let mut term = ln_beta(passes, fails + good_fails) - ln_beta(passes, fails);
    let mut sum = term;
    for step in (0..good.passed.round() as u32).map(f64::from) {
        term += ((passes + step) / (passes + fails + good_fails + step) * (good_fails + step) / (1.0 + step))
            .ln();
        sum = ln_sum(sum, term);
    }
    sum
}

fn ln_sum(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

/// What the trials say of one place for the drop.
struct Fit {
    ln_evidence: f64,
    /// Of each task, before it and after it.
    rates: Vec<[f64; 2]>,
}

impl Fit {
    /// One or the other, at even odds.
    fn either(self, other: Fit) -> Fit {
        let ln_evidence = ln_sum(self.ln_evidence, other.ln_evidence);
        let ours = (self.ln_evidence - ln_evidence).exp();
        let mixed =
            |(a, b): (&[f64; 2], &[f64; 2])| [0, 1].map(|side| ours * a[side] + (1.0 - ours) * b[side]);
        // A fit of one task stands for them all.
        let rates = self.rates.iter().zip(other.rates.iter().cycle()).map(mixed).collect();
        Fit { ln_evidence: ln_evidence - LN_2, rates }
    }

    fn of_task(good: Cell, bad: Cell) -> Fit {
        // A rise is no evidence, or the commit that mended one task could be blamed for another.
        let ln_evidence = good.ln_evidence() + bad.ln_evidence() + LN_2 + ln_chance_of_drop(good, bad);
        let same = Fit { ln_evidence: good.plus(bad).ln_evidence(), rates: vec![[good.plus(bad).rate(); 2]] };
        Fit { ln_evidence, rates: vec![[good.rate(), bad.rate()]] }.either(same)
    }

    fn of(good: &[Cell], bad: &[Cell], may_be_alike: bool) -> Fit {
        let each: Vec<Fit> = good.iter().zip(bad).map(|(&good, &bad)| Fit::of_task(good, bad)).collect();
        let ln_evidence = each.iter().map(|fit| fit.ln_evidence).sum();
        let [good, bad] = [good, bad].map(|cells| cells.iter().copied().fold(Cell::default(), Cell::plus));
        let apart = Fit { ln_evidence, rates: each.into_iter().flat_map(|fit| fit.rates).collect() };
        if may_be_alike { apart.either(Fit::of_task(good, bad)) } else { apart }
    }
}

fn entropy(rate: f64) -> f64 {
    -rate * rate.ln() - (1.0 - rate) * (1.0 - rate).ln()
}

/// By version, then task.
#[derive(Clone)]
pub struct Posterior(Vec<Vec<Cell>>);

impl Posterior {
    /// There are two versions or more.
    pub fn new(versions: usize, tasks: usize) -> Posterior {
        Posterior(vec![vec![Cell::default(); tasks]; versions])
    }

    pub fn record(&mut self, version: usize, task: usize, Score(least, most): Score) {
        let cell = &mut self.0[version][task];
        *cell = cell.plus(Cell { passed: least, failed: 1.0 - most, missing: most - least });
    }

    /// For each version but the first as the first bad one.
    fn fits(&self) -> Vec<Fit> {
        let running = |rows: &mut dyn Iterator<Item = &Vec<Cell>>| -> Vec<Vec<Cell>> {
            let add = |sums: &mut Vec<Cell>, row: &Vec<Cell>| {
                sums.iter_mut().zip(row).for_each(|(sum, cell)| *sum = sum.plus(*cell));
                Some(sums.clone())
            };
            rows.scan(vec![Cell::default(); self.0[0].len()], add).collect()
        };
        let (before, after) = (running(&mut self.0.iter()), running(&mut self.0[1..].iter().rev()));
        // A task that rose fits nothing here, and one rate for all would then win by default, and hide the task that fell.
        let may_be_alike = self.0[0].iter().zip(&after[0]).all(|(good, bad)| good.rate() >= bad.rate());
        before.iter().zip(after.iter().rev()).map(|(good, bad)| Fit::of(good, bad, may_be_alike)).collect()
    }

    /// That each version is the first bad one.
    pub fn chances(&self) -> Vec<f64> {
        let logs: Vec<f64> = self.fits().iter().map(|fit| fit.ln_evidence).collect();
        let most = logs.iter().copied().fold(f64::MIN, f64::max);
        let all: f64 = logs.iter().map(|log| (log - most).exp()).sum();
        [0.0].into_iter().chain(logs.iter().map(|log| (log - most).exp() / all)).collect()
    }

    /// The likeliest version, and its chance with every missing trial counted against it.
    pub fn leader(&self) -> (usize, f64) {
        let chances = self.chances();
        let first = (1..chances.len()).max_by(|&a, &b| chances[a].total_cmp(&chances[b])).unwrap_or(1);
        let mut filled = self.clone();
        for (version, cell) in
            filled.0.iter_mut().enumerate().flat_map(|(at, row)| row.iter_mut().map(move |cell| (at, cell)))
        {
            *(if version < first { &mut cell.failed } else { &mut cell.passed }) += cell.missing;
        }
        (first, filled.chances()[first].min(chances[first]))
    }

    /// The fewest versions in a row that are [`SURE`] to hold the first bad one, and their chance.
    pub fn range(&self) -> (std::ops::RangeInclusive<usize>, f64) {
        let chances = self.chances();
        let from = |first: usize| {
            let mut sum = 0.0;
            let last = (first..chances.len()).find(|&last| {
                sum += chances[last];
                sum >= SURE
            })?;
            Some((first..=last, sum))
        };
        let width = |range: &std::ops::RangeInclusive<usize>| range.end() - range.start();
        let best = (1..chances.len())
            .filter_map(from)
            .min_by(|a, b| width(&a.0).cmp(&width(&b.0)).then(b.1.total_cmp(&a.1)));
        best.unwrap_or((1..=chances.len() - 1, 1.0))
    }

    /// The version, and a task for each of `trials`, that should tell the most. That is near the posterior's median,
    /// on the tasks that dropped furthest. `None` once a version can be named.
    pub fn probe(&self, trials: usize) -> Option<(usize, Vec<usize>)> {
        if self.leader().1 >= SURE {
            return None;
        }
        let (chances, fits, tasks) = (self.chances(), self.fits(), 0..self.0[0].len());
        let rates = |task: usize| {
            [0, 1].map(|side| {
                fits.iter().zip(&chances[1..]).map(|(fit, p)| p * fit.rates[task][side]).sum::<f64>()
            })
        };
        let rates: Vec<[f64; 2]> = tasks.clone().map(rates).collect();
        // The mutual information of one trial, and of whether its version is bad.
        let worth = |is_bad: f64, task: usize| {
            let [good, bad] = rates[task];
            let mixed = |good: f64, bad: f64| (1.0 - is_bad) * good + is_bad * bad;
            entropy(mixed(good, bad)) - mixed(entropy(good), entropy(bad))
        };
        let best = |is_bad: f64| tasks.clone().map(|task| worth(is_bad, task)).fold(0.0, f64::max);
        let are_bad = chances.iter().scan(0.0, |sum, chance| {
            *sum += chance;
            Some(*sum)
        });
        let inner = are_bad.enumerate().take(chances.len() - 1).skip(1);
        let (version, is_bad) = inner.max_by(|a, b| best(a.1).total_cmp(&best(b.1)))?;
        let mut chosen: Vec<usize> =
            tasks.clone().filter(|&task| worth(is_bad, task) >= best(is_bad) / 2.0).collect();
        let seen = |task: usize| {
            self.0.iter().map(|row| row[task].passed + row[task].failed + row[task].missing).sum::<f64>()
        };
        chosen.sort_by(|&a, &b| seen(a).total_cmp(&seen(b)));
        if chosen.is_empty() {
            chosen.extend(tasks);
        }
        Some((version, chosen.into_iter().cycle().take(trials).collect()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn with(versions: usize, trials: &[(usize, Option<bool>, usize)]) -> Posterior {
        let mut posterior = Posterior::new(versions, 1);
        for &(version, passed, times) in trials {
            (0..times).for_each(|_| posterior.record(version, 0, passed.into()));
        }
        posterior
    }

    #[test]
    fn the_chances_are_those_of_exact_arithmetic() {
        // Pass, pass | fail is 1/3 * 1/2 * 2 * 9/10, and pass | pass, fail is 1/2 * 1/6 * 2 * 7/10. One rate for all is 1/12.
        let chances = with(3, &[(0, Some(true), 1), (1, Some(true), 1), (2, Some(false), 1)]).chances();
        assert!(
            (35.0 * chances[1] - 12.0).abs() < 1e-9 && (35.0 * chances[2] - 23.0).abs() < 1e-9,
            "{chances:?}"
        );
    }

    #[test]
    fn missing_trials_count_against_a_name() {
        let seen = [(0, Some(true), 8), (1, Some(true), 3), (2, Some(false), 8)];
        assert!(with(3, &seen).probe(1).is_none());
        assert_eq!(with(3, &[&seen[..], &[(1, None, 4)]].concat()).probe(1), Some((1, vec![0])));
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn one_of_two_rates_is_the_higher(counts in [0..900u32, 0..900, 0..900, 0..900]) {
            let cell = |at: usize| Cell { passed: counts[at].into(), failed: counts[at + 1].into(), missing: 0.0 };
            prop_assert!(ln_sum(ln_chance_of_drop(cell(0), cell(2)), ln_chance_of_drop(cell(2), cell(0))).abs() < 1e-9);
        }

        #[test]
        fn a_clean_break_is_found_though_other_tasks_are_mended(versions in 2..70usize, tasks in 1..9usize, place: usize, broken: usize, mended in 0..70usize) {
            let (first, broken) = (1 + place % (versions - 1), broken % tasks);
            let (mut posterior, mut runs) = (Posterior::new(versions, tasks), 0);
            let score = |version: usize, task: usize| Some(if task == broken { version < first } else { version >= mended.min(versions - 1) }).into();
            for (end, task) in [0, versions - 1].into_iter().flat_map(|end| (0..5 * tasks).map(move |n| (end, n % tasks))) {
                posterior.record(end, task, score(end, task));
            }
            while let Some((version, chosen)) = posterior.probe(3) {
                chosen.iter().for_each(|&task| posterior.record(version, task, score(version, task)));
                runs += chosen.len();
                prop_assert!(runs < 40 && chosen == [broken; 3], "{runs} {chosen:?}");
            }
            prop_assert_eq!((posterior.leader().0, posterior.range().0), (first, first..=first));
        }
    }
}
