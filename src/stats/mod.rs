//! Statistics on plain numbers. `docs/statistics.md` gives each method and its source.

mod boundaries;
mod fisher;
pub mod normal;
mod permutation;
mod ratio;
mod sample;
#[cfg(test)]
mod scipy;
mod sign_flip;
pub mod stratified;

use serde::{Deserialize, Serialize};

pub use self::boundaries::{ALPHA, boundaries, boundaries_at};
pub use self::fisher::{Label, fisher};
pub use self::ratio::{Ratio, ratio};
pub use self::sample::Sample;
pub use self::sign_flip::{FEWEST_UNITS, sign_flip};

/// Numbers this close are equal in exact arithmetic; rounding is a thousand times smaller.
const TIE: f64 = 1e-10;

/// Whether `p` is at most `level`, as it would be in exact arithmetic.
pub fn reaches(p: f64, level: f64) -> bool {
    p <= level * (1.0 + 10.0 * TIE)
}

/// Passes out of trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: u32,
    pub of: u32,
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(results: I) -> Self {
        results.into_iter().fold(Tally::default(), |tally, passed| Tally {
            passed: tally.passed + u32::from(passed),
            of: tally.of + 1,
        })
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.passed, self.of)
    }
}

impl Tally {
    /// The chance that `k` of these trials, drawn without replacement, all pass: pass^k.
    pub fn all_of(self, k: u32) -> f64 {
        (0..k)
            .map(|drawn| f64::from(self.passed.saturating_sub(drawn)) / f64::from(self.of - drawn))
            .product()
    }

    /// The chance that any of them does: pass@k.
    pub fn any_of(self, k: u32) -> f64 {
        1.0 - Tally { passed: self.of - self.passed, ..self }.all_of(k)
    }
}

/// Holm's step-down correction of a family of p-values, in the order given.
pub fn holm(family: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..family.len()).collect();
    order.sort_by(|&a, &b| family[a].total_cmp(&family[b]));
    let (mut adjusted, mut highest) = (vec![1.0; family.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(family[index] * (family.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

/// Wilson's 95% interval for the share passed of all `groups`. Results within a group may be alike, so
/// their number is cut by the design effect, or with one group, to one.
pub fn clustered_interval(groups: &[Tally]) -> Option<[f64; 2]> {
    let [passed, all] =
        [|t: &Tally| t.passed, |t: &Tally| t.of].map(|part| f64::from(groups.iter().map(part).sum::<u32>()));
    let (share, count) = (Some(passed / all).filter(|share| share.is_finite())?, groups.len() as f64);
    let scatter: f64 =
        groups.iter().map(|group| (f64::from(group.passed) - share * f64::from(group.of)).powi(2)).sum();
    let worth = share * (1.0 - share) * all * all / scatter * (count - 1.0) / count;
    // Where nothing varies, nothing shows that a group is worth more than one result.
    let n = if worth.is_nan() { count } else { worth.clamp(count, all) };
    let z = normal::quantile(1.0 - ALPHA / 2.0);
    let half = z * (share * (1.0 - share) / n + z * z / (4.0 * n * n)).sqrt();
    Some([-half, half].map(|half| ((share + z * z / (2.0 * n) + half) / (1.0 + z * z / n)).clamp(0.0, 1.0)))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(f64::midpoint(values[(values.len() - 1) / 2], upper))
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, n) = values.into_iter().fold((0.0, 0.0), |(sum, n), value| (sum + value, n + 1.0));
    (n > 0.0).then(|| sum / n)
}

/// Where `holds` turns from true, at `from`, to false, at `to`.
pub fn edge(mut from: f64, mut to: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..48 {
        let middle = f64::midpoint(from, to);
        *(if holds(middle) { &mut from } else { &mut to }) = middle;
    }
    f64::midpoint(from, to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians() {
        assert_eq!(median([]), None);
        assert_eq!(median([4.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median([4.0, 1.0, 2.0, 9.0]), Some(3.0));
    }

    #[test]
    fn results_that_come_in_like_groups_are_worth_fewer() {
        let groups =
            |passes: &[u32], of| passes.iter().map(|&passed| Tally { passed, of }).collect::<Vec<_>>();
        // One result each is plain Wilson.
        let [low, high] = clustered_interval(&groups(&[1, 1, 1, 1, 1, 1, 1, 1, 0, 0], 1)).unwrap();
        assert!((low - 0.490_162).abs() < 1e-6 && (high - 0.943_318).abs() < 1e-6);
        let alike = clustered_interval(&groups(&[5, 5, 5, 5, 5, 5, 5, 5, 0, 0], 5)).unwrap();
        assert!((alike[0] - low).abs() < 1e-9 && clustered_interval(&groups(&[4; 10], 5)).unwrap()[0] > 0.66);
        assert_eq!(clustered_interval(&[]), None);
    }

    #[test]
    fn holm_keeps_the_order_and_never_falls() {
        assert_eq!(holm(&[0.25, 0.0625, 0.078125, 0.75]), [0.5, 0.25, 0.25, 0.75]);
        assert_eq!(holm(&[0.75, 0.625]), [1.0, 1.0]);
    }

    #[test]
    fn pass_at_k_and_pass_to_the_k() {
        let tally = Tally { passed: 2, of: 4 };
        assert_eq!([1, 2, 3].map(|k| tally.all_of(k)), [0.5, 1.0 / 6.0, 0.0]);
        assert_eq!([1, 2, 3].map(|k| tally.any_of(k)), [0.5, 5.0 / 6.0, 1.0]);
    }
}
