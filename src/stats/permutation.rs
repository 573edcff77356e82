//! The stratified permutation test, and its score, for trials that can pass in part.
//!
//! The trial is the unit, so it does not matter how its checks depend on one another.

use super::normal;
use super::stratified::{Spread, Stratum, Tails};

/// Scores are counted in steps of one over a whole number, which is at most this.
const FINEST: u32 = 2520;
/// Scores that fit no such steps are rounded to these. A test of rounded scores is exact all the same.
const ROUNDED: u32 = 120;
/// With more arithmetic than this there are so many trials that the sum is as good as normal.
const MOST_WORK: f64 = 3e7;

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The fewest steps to a whole score that measure every one exactly.
fn steps(strata: &[&Stratum]) -> u32 {
    let fits =
        |score: f64, steps: u32| (score * f64::from(steps) - (score * f64::from(steps)).round()).abs() < 1e-7;
    let mut scores = strata.iter().flat_map(|(a, b)| a.partial.iter().chain(&b.partial));
    let refine = |steps: u32, &score: &f64| {
        (1..=FINEST / steps).map(|times| times * steps).find(|&finer| fits(score, finer))
    };
    scores.try_fold(1, refine).unwrap_or(ROUNDED)
}

/// One task's trials, each as its distance in `unit` steps from the commonest score.
struct Urn {
    /// Without those at the commonest, which add nothing whichever arm they fall in.
    distances: Vec<i64>,
    unit: i64,
    trials: usize,
    drawn: usize,
    /// The sum of the first arm's distances, in steps.
    seen: i64,
}

impl Urn {
    fn new((a, b): &Stratum, steps: u32) -> Urn {
        let all: Vec<i64> =
            a.scores().chain(b.scores()).map(|score| (score * f64::from(steps)).round() as i64).collect();
        let mut sorted = all.clone();
        sorted.sort_unstable();
        let commonest = sorted.chunk_by(i64::eq).max_by_key(|run| run.len()).map_or(0, |run| run[0]);
        let others = || sorted.iter().map(|score| score - commonest).filter(|distance| *distance != 0);
        let unit =
            i64::from(others().fold(0, |unit, distance| gcd(unit, distance.unsigned_abs() as u32)).max(1));
        let drawn = a.size() as usize;
        let seen = all[..drawn].iter().map(|score| score - commonest).sum();
        Urn {
            distances: others().map(|distance| distance / unit).collect(),
            unit,
            trials: all.len(),
            drawn,
            seen,
        }
    }

    /// How many sums there are, from the least to the most.
    fn width(&self) -> usize {
        self.distances.iter().map(|distance| distance.unsigned_abs() as usize).sum::<usize>() + 1
    }

    fn rows(&self) -> usize {
        self.drawn.min(self.distances.len()) + 1
    }

    /// The chance of each sum, if the first arm's trials were drawn at random.
    fn spread(&self) -> Spread {
        let (least, width) =
            (self.distances.iter().filter(|distance| **distance < 0).sum::<i64>(), self.width());
        // By how many the first arm has had so far, then by their sum.
        let mut chances = vec![vec![0.0; width]; self.rows()];
        chances[0][least.unsigned_abs() as usize] = 1.0;
        for (index, &distance) in self.distances.iter().enumerate() {
            for had in (0..chances.len().min(index + 1)).rev() {
                let taken = ((self.drawn - had) as f64 / (self.trials - index) as f64).min(1.0);
                let (this, next) = chances.split_at_mut(had + 1);
                for (sum, chance) in
                    this[had].iter_mut().enumerate().filter(|(_, chance)| **chance > 0.0 && taken > 0.0)
                {
                    next[0][sum.saturating_add_signed(distance as isize)] += *chance * taken;
                    *chance *= 1.0 - taken;
                }
            }
        }
        let weights = (0..width).map(|sum| chances.iter().map(|row| row[sum]).sum()).collect();
        Spread { weights, step: self.unit as usize, seen: (self.seen - least * self.unit) as usize }
    }
}

pub(super) fn tails(strata: &[&Stratum]) -> Tails {
    let steps = steps(strata);
    let urns: Vec<Urn> = strata.iter().map(|stratum| Urn::new(stratum, steps)).collect();
    let (mut work, mut sums) = (0.0, 1.0);
    for urn in &urns {
        work += urn.width() as f64 * ((urn.distances.len() * urn.rows()) as f64 + sums);
        sums += urn.width() as f64 * urn.unit as f64;
    }
    if work <= MOST_WORK {
        return Tails::of_sum(urns.iter().map(Urn::spread));
    }
    let z = score(strata, 0.0);
    Tails::new(normal::cdf(z), 0.0, normal::cdf(-z))
}

/// Standard errors by which the difference lies above `delta`. The variance is that of the
/// permutations, once `delta` is taken from each of the first arm's scores.
pub(super) fn score(strata: &[&Stratum], delta: f64) -> f64 {
    let (mut shift, mut spread, mut weights, mut per_trial, mut levels) = (0.0, 0.0, 0.0, 0.0, [0.0; 2]);
    for (a, b) in strata {
        let (n1, n2) = (f64::from(a.size()), f64::from(b.size()));
        let (weight, means) = (n1 * n2 / (n1 + n2), [a.sum() / n1, b.sum() / n2]);
        let gap = means[0] - means[1] - delta;
        shift += weight * gap;
        spread += weight * (a.squares() + b.squares() + weight * gap * gap) / (n1 + n2 - 1.0);
        (weights, per_trial) = (weights + weight, per_trial + weight * weight / n1.min(n2));
        levels = [0, 1].map(|side| levels[side] + weight * means[side]);
    }
    // Trials that all agree do not rule out a rare one that collapses, or leaps. So the variance is at
    // least that of such trials, were they just common enough to make `delta` true.
    if delta != 0.0 {
        let (gap, [ours, theirs]) = ((shift / weights).abs(), levels.map(|level| level / weights));
        let leap = if shift > 0.0 { ours.max(1.0 - theirs) } else { theirs.max(1.0 - ours) };
        spread = spread.max(per_trial * gap * (leap - gap));
    }
    if spread > 1e-18 { shift / spread.sqrt() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::Sample;
    use super::super::stratified::{bound, difference};
    use super::*;

    fn sample(scores: &[f64]) -> Sample {
        let mut sample = Sample::default();
        sample.extend(scores.iter().copied());
        sample
    }

    fn any_strata() -> impl Strategy<Value = Vec<Stratum>> {
        let task = (1..=8u32).prop_flat_map(|checks| {
            let side = || {
                prop::collection::vec((0..=checks).prop_map(move |n| f64::from(n) / f64::from(checks)), 1..=3)
            };
            (side(), side()).prop_map(|(a, b)| (sample(&a), sample(&b)))
        });
        prop::collection::vec(task, 1..=3)
    }

    proptest! {
        #![proptest_config(crate::seeded(150))]

        #[test]
        fn the_tails_are_those_of_every_way_to_deal_the_trials(strata in any_strata()) {
            let mut sums = vec![0.0];
            for (a, b) in &strata {
                let all: Vec<f64> = a.scores().chain(b.scores()).collect();
                let hands = (0..1u32 << all.len()).filter(|hand| hand.count_ones() == a.size());
                let total = |hand: u32| (0..all.len()).filter(|i| hand >> i & 1 == 1).map(|i| all[i]).sum::<f64>();
                sums = hands.flat_map(|hand| sums.iter().map(move |sum| (sum, hand))).map(|(sum, hand)| sum + total(hand)).collect();
            }
            let seen: f64 = strata.iter().map(|(a, _)| a.sum()).sum();
            let share = |holds: &dyn Fn(f64) -> bool| sums.iter().filter(|sum| holds(**sum - seen)).count() as f64 / sums.len() as f64;
            let ours = tails(&strata.iter().collect::<Vec<_>>());
            prop_assert!((ours.fewer - share(&|gap| gap < -1e-9)).abs() < 1e-9);
            prop_assert!((ours.more - share(&|gap| gap > 1e-9)).abs() < 1e-9);
            let ends = [-1.0, 1.0].map(|end| bound(&strata, 2.0, end));
            prop_assert!((ends[0]..=ends[1]).contains(&difference(&strata).unwrap()));
        }
    }

    #[test]
    fn the_normal_approximation_takes_over_where_it_is_close() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut side = |best: u32| sample(&[(); 10].map(|()| f64::from(rng.u32(1..=best)) / 7.0));
        let strata: Vec<Stratum> =
            (0..60).map(|task| (side(6), side(if task < 8 { 5 } else { 6 }))).collect();
        let strata: Vec<&Stratum> = strata.iter().collect();
        let exact = Tails::of_sum(strata.iter().map(|stratum| Urn::new(stratum, 7).spread())).p_mid();
        let approximate = 2.0 * normal::cdf(-score(&strata, 0.0).abs());
        assert!((exact - approximate).abs() < 0.02 * exact, "{exact} against {approximate}");
    }

    #[test]
    fn trials_that_all_agree_leave_an_interval() {
        let strata = vec![(sample(&[0.8; 5]), sample(&[0.8; 5])); 6];
        assert!(bound(&strata, 2.0, -1.0) < -0.09);
    }
}
