//! Two arms compared over many tasks, with each task as a stratum.

use super::fisher::hypergeometric;
use super::{Sample, Tally, edge, fisher, normal, permutation};

/// One task: the arm's scores, then those of the arm it is compared against.
pub type Stratum = (Sample, Sample);

/// Chances below this are dropped, which keeps a convolution of thousands of tasks short.
const SMALLEST: f64 = 1e-100;

fn filled(strata: &[Stratum]) -> impl Iterator<Item = &Stratum> {
    strata.iter().filter(|(a, b)| a.size() > 0 && b.size() > 0)
}

/// Whether any trial passed in part. Until one does, the methods for passes and failures hold.
pub fn has_partial(strata: &[Stratum]) -> bool {
    strata.iter().any(|(a, b)| a.partial.len() + b.partial.len() > 0)
}

/// One task's two-sided p. `None` if a side is empty.
pub fn p_alone(stratum: &Stratum) -> Option<f64> {
    let strata = std::slice::from_ref(stratum);
    if has_partial(strata) {
        difference(strata).map(|_| Tails::of(strata).p_exact())
    } else {
        fisher(stratum.0.whole, stratum.1.whole)
    }
}

/// The mean over tasks of the difference in mean scores, with Mantel-Haenszel weights
/// (`n1 n2 / (n1 + n2)`). `None` if no task has trials on both sides.
pub fn difference(strata: &[Stratum]) -> Option<f64> {
    let (mut sum, mut weights) = (0.0, 0.0);
    for (a, b) in filled(strata) {
        let (n1, n2) = (f64::from(a.size()), f64::from(b.size()));
        sum += (a.sum() * n2 - b.sum() * n1) / (n1 + n2);
        weights += n1 * n2 / (n1 + n2);
    }
    (weights > 0.0).then(|| sum / weights)
}

/// If the arms were alike, the chance that the first has fewer passes than it has, as many, or more.
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub fewer: f64,
    pub same: f64,
    pub more: f64,
}

/// What one task could have added to the first arm's total.
pub(super) struct Spread {
    /// In proportion to the chance of each amount, from the least, `step` apart.
    pub weights: Vec<f64>,
    pub step: usize,
    /// What it did add, above the least.
    pub seen: usize,
}

impl Tails {
    pub(super) fn new(fewer: f64, same: f64, more: f64) -> Tails {
        Tails { fewer, same: same.max(SMALLEST), more }
    }

    /// The permutation test within each task. For passes and failures, that is Fisher's.
    pub fn of(strata: &[Stratum]) -> Tails {
        if has_partial(strata) {
            return permutation::tails(&filled(strata).collect::<Vec<_>>());
        }
        Tails::of_sum(filled(strata).map(|(a, b)| {
            let (low, weights) = hypergeometric(a.whole, b.whole);
            Spread { weights, step: 1, seen: (a.whole.passed - low) as usize }
        }))
    }

    pub(super) fn of_sum(tasks: impl Iterator<Item = Spread>) -> Tails {
        // `chances[i]` is that of a total of `least + i`.
        let (mut least, mut chances, mut seen) = (0, vec![1.0], 0);
        for Spread { weights, step, seen: added } in tasks.filter(|task| task.weights.len() > 1) {
            seen += added;
            let total: f64 = weights.iter().sum();
            let mut next = vec![0.0; chances.len() + (weights.len() - 1) * step];
            for (index, weight) in weights.iter().map(|weight| weight / total).enumerate() {
                if weight >= SMALLEST {
                    next[index * step..]
                        .iter_mut()
                        .zip(&chances)
                        .for_each(|(sum, chance)| *sum += weight * chance);
                }
            }
            next.truncate(next.iter().rposition(|&chance| chance >= SMALLEST).map_or(0, |last| last + 1));
            least += next.drain(..next.iter().position(|&chance| chance >= SMALLEST).unwrap_or(0)).len();
            chances = next;
        }
        let sum = |side: std::cmp::Ordering| {
            let those = chances.iter().zip(least..).filter(|(_, passes)| passes.cmp(&seen) == side);
            those.fold(0.0, |sum, (chance, _)| sum + chance)
        };
        use std::cmp::Ordering::{Equal, Greater, Less};
        Tails::new(sum(Less), sum(Equal), sum(Greater))
    }

    /// Twice the smaller tail.
    pub fn p_exact(self) -> f64 {
        (2.0 * (self.fewer.min(self.more) + self.same)).min(1.0)
    }

    /// The same with half of the result that was seen (Lancaster, 1961).
    pub fn p_mid(self) -> f64 {
        (2.0 * self.fewer.min(self.more) + self.same).min(1.0)
    }
}

/// A bound below both p-values of [`Tails::of`], which is far cheaper to find. A hypergeometric count is a sum
/// of independent coins, so its distance from the normal is at most 0.56 / σ (Berry-Esseen; Shevtsova, 2010).
pub fn least_p(strata: &[Stratum]) -> f64 {
    let (mut shift, mut spread) = (0.0, 0.0);
    for (a, b) in filled(strata).map(|(a, b)| (a.whole, b.whole)) {
        let [seen, passed, n1, n2] = [a.passed, a.passed + b.passed, a.of, b.of].map(f64::from);
        let all = n1 + n2;
        shift += seen - n1 * passed / all;
        spread += n1 * n2 * passed * (all - passed) / (all * all * (all - 1.0));
    }
    if has_partial(strata) || spread <= 0.0 {
        return 0.0;
    }
    2.0 * (normal::cdf(-shift.abs() / spread.sqrt()) - 0.56 / spread.sqrt())
}

/// The variance of one task's difference, at the likeliest rates that are `delta` apart.
fn variance(a: Tally, b: Tally, delta: f64) -> f64 {
    let [x1, n1, x2, n2] = [a.passed, a.of, b.passed, b.of].map(f64::from);
    // The closed form is a cubic, which loses half its digits where a rate is 0 or 1.
    let rises = |p2: f64| {
        let p1 = p2 + delta;
        (x1 - n1 * p1) * p2 * (1.0 - p2) + (x2 - n2 * p2) * p1 * (1.0 - p1) > 0.0
    };
    let p2 = if delta == 0.0 {
        (x1 + x2) / (n1 + n2)
    } else {
        edge((-delta).max(0.0), (1.0 - delta).min(1.0), rises)
    };
    let p1 = p2 + delta;
    (p1 * (1.0 - p1) / n1 + p2 * (1.0 - p2) / n2) * (n1 + n2) / (n1 + n2 - 1.0)
}

/// How many standard errors the difference lies above `delta` (Miettinen and Nurminen, 1985).
/// It is 0 if nothing varies.
pub fn score(strata: &[Stratum], delta: f64) -> f64 {
    if has_partial(strata) {
        return permutation::score(&filled(strata).collect::<Vec<_>>(), delta);
    }
    let (mut shift, mut spread) = (0.0, 0.0);
    for (a, b) in filled(strata).map(|(a, b)| (a.whole, b.whole)) {
        let (n1, n2) = (f64::from(a.of), f64::from(b.of));
        let weight = n1 * n2 / (n1 + n2);
        shift += weight * (f64::from(a.passed) / n1 - f64::from(b.passed) / n2 - delta);
        spread += weight * weight * variance(a, b, delta);
    }
    if spread > 0.0 { shift / spread.sqrt() } else { 0.0 }
}

/// The last difference, from the estimate towards `end` (1 or -1), whose score is within `critical`.
pub fn bound(strata: &[Stratum], critical: f64, end: f64) -> f64 {
    match difference(strata) {
        Some(estimate) if estimate != end => {
            edge(estimate, end, |delta| score(strata, delta).abs() < critical)
        }
        _ => end,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tally(passed: u32, of: u32) -> Sample {
        Tally { passed, of }.into()
    }

    fn any_strata() -> impl Strategy<Value = Vec<Stratum>> {
        let side = || (1..12u32).prop_flat_map(|of| (0..=of).prop_map(move |passed| tally(passed, of)));
        prop::collection::vec((side(), side()), 1..8)
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn the_cheap_bound_is_below_the_p(strata in any_strata(), times in 1..60usize) {
            let strata = vec![strata; times].concat();
            prop_assert!(least_p(&strata) <= Tails::of(&strata).p_mid());
        }

        #[test]
        fn swapping_the_arms_mirrors_every_figure(strata in any_strata()) {
            let swapped: Vec<Stratum> = strata.iter().cloned().map(|(a, b)| (b, a)).collect();
            let (tails, mirror) = (Tails::of(&strata), Tails::of(&swapped));
            prop_assert!((tails.fewer + tails.same + tails.more - 1.0).abs() < 1e-12);
            prop_assert!((tails.fewer - mirror.more).abs() < 1e-12);
            prop_assert!(tails.p_mid() <= tails.p_exact());
            let (low, high) = (bound(&strata, 2.0, -1.0), bound(&strata, 2.0, 1.0));
            prop_assert!((low + bound(&swapped, 2.0, 1.0)).abs() < 1e-9);
            prop_assert!((low..=high).contains(&difference(&strata).unwrap()));
            prop_assert!(bound(&strata, 3.0, -1.0) <= low && high <= bound(&strata, 3.0, 1.0));
        }
    }

    #[test]
    fn tasks_are_weighted_by_their_trials() {
        let strata = [(tally(4, 4), tally(0, 4)), (tally(0, 2), tally(1, 2))];
        assert_eq!(difference(&strata), Some((2.0 - 0.5) / 3.0));
        assert_eq!(difference(&[(tally(3, 3), tally(0, 0))]), None);
    }

    #[test]
    fn a_p_value_is_never_zero() {
        let p = Tails::of(&vec![(tally(20, 20), tally(0, 20)); 100]).p_exact();
        assert_eq!(p, 2.0 * SMALLEST);
    }
}
