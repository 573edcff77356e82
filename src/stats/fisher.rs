//! Fisher's exact test of one table.

use serde::{Deserialize, Serialize};

use super::{TIE, Tally};

/// Given the passes of both sides together, the least that `a` could have had, and from there up,
/// a weight in proportion to the chance of each number.
pub(super) fn hypergeometric(a: Tally, b: Tally) -> (u32, Vec<f64>) {
    let passes = a.passed + b.passed;
    let (low, high) = (passes.saturating_sub(b.of), passes.min(a.of));
    // The chance that `a` has k + 1 of the passes, over the chance that it has k.
    let step = |k: u32| {
        f64::from(a.of - k) * f64::from(passes - k) / (f64::from(k + 1) * f64::from(b.of + k + 1 - passes))
    };
    // Weights start from 1 at the likeliest table, so they can underflow but never overflow.
    let mode = (low..high).find(|&k| step(k) <= 1.0).unwrap_or(high);
    let at = |k: u32| (k - low) as usize;
    let mut weights = vec![1.0; at(high) + 1];
    for k in mode..high {
        weights[at(k + 1)] = weights[at(k)] * step(k);
    }
    for k in (low..mode).rev() {
        weights[at(k)] = weights[at(k + 1)] / step(k);
    }
    (low, weights)
}

/// Two-sided: the chance of the tables no likelier than the one seen. `None` if a side is empty.
pub fn fisher(a: Tally, b: Tally) -> Option<f64> {
    if a.of == 0 || b.of == 0 {
        return None;
    }
    let (low, weights) = hypergeometric(a, b);
    let seen = weights[(a.passed - low) as usize] * (1.0 + TIE);
    let tail: f64 = weights.iter().filter(|&&weight| weight <= seen).sum();
    Some((tail / weights.iter().sum::<f64>()).min(1.0))
}

/// What two tallies of one check suggest. Uncorrected, so for exploring only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Label {
    #[serde(rename = "insufficient")]
    Insufficient,
    #[serde(rename = "separated")]
    Separated,
    #[serde(rename = "direction")]
    Direction,
    #[serde(rename = "no observed difference")]
    NoObservedDifference,
}

impl Label {
    pub fn of(a: Tally, b: Tally) -> Label {
        // Whole numbers: in floating point, 3/5 - 1/5 falls short of 0.4.
        let cross = |x: Tally, y: Tally| u64::from(x.passed) * u64::from(y.of);
        let far_apart = 5 * cross(a, b).abs_diff(cross(b, a)) >= 2 * u64::from(a.of) * u64::from(b.of);
        if a.of < 3 || b.of < 3 {
            Label::Insufficient
        } else if fisher(a, b).is_some_and(|p| p < 0.05 * (1.0 - TIE)) {
            Label::Separated
        } else if far_apart {
            Label::Direction
        } else {
            Label::NoObservedDifference
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Label::Insufficient => "insufficient",
            Label::Separated => "separated",
            Label::Direction => "direction",
            Label::NoObservedDifference => "no observed difference",
        }
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use proptest::prelude::*;
    use statrs::distribution::{Discrete, Hypergeometric};

    use super::*;

    fn tally(passed: u32, of: u32) -> Tally {
        Tally { passed, of }
    }

    fn binomials(n: u32) -> Vec<BigUint> {
        let mut row = vec![BigUint::from(1u32)];
        for k in 0..n {
            row.push(&row[k as usize] * (n - k) / (k + 1));
        }
        row
    }

    /// The definition, in whole numbers: the weight of the tail and of all tables.
    fn exact(a: Tally, b: Tally) -> (BigUint, BigUint) {
        let (left, right) = (binomials(a.of), binomials(b.of));
        let passes = a.passed + b.passed;
        let weight = |k: u32| &left[k as usize] * &right[(passes - k) as usize];
        let all: Vec<BigUint> = (passes.saturating_sub(b.of)..=passes.min(a.of)).map(weight).collect();
        let seen = weight(a.passed);
        (all.iter().filter(|&w| *w <= seen).sum(), all.iter().sum())
    }

    /// Checks p and its label against the exact value. Returns the relative error.
    fn error_against_exact(a: Tally, b: Tally) -> f64 {
        let (tail, total) = exact(a, b);
        let separated = &tail * 20u32 < total && a.of >= 3 && b.of >= 3;
        assert_eq!(Label::of(a, b) == Label::Separated, separated, "{a} against {b}");
        let scaled = tail * BigUint::from(10u32).pow(700) / total;
        let expected: f64 = format!("{scaled}e-700").parse().unwrap();
        let error = (fisher(a, b).unwrap() - expected).abs() / expected.max(1e-290);
        assert!(error < 1e-12, "{a} against {b}: {:?}, not {expected}", fisher(a, b));
        error
    }

    #[test]
    fn fisher_is_exact_for_every_table_up_to_20_a_side() {
        let tallies: Vec<Tally> = (1..=20).flat_map(|of| (0..=of).map(move |p| tally(p, of))).collect();
        let pairs = tallies.iter().flat_map(|&a| tallies.iter().map(move |&b| (a, b)));
        let worst = pairs.map(|(a, b)| error_against_exact(a, b)).fold(0.0, f64::max);
        println!("{} tables, worst relative error {worst:e}", tallies.len().pow(2));
    }

    #[test]
    fn fisher_is_exact_at_1000_a_side() {
        let passes = [0, 1, 7, 100, 333, 450, 480, 499, 500, 501, 544, 600, 900, 999, 1000];
        let pairs = passes.iter().flat_map(|&a| passes.map(|b| (tally(a, 1000), tally(b, 1000))));
        let worst = pairs.map(|(a, b)| error_against_exact(a, b)).fold(0.0, f64::max);
        println!("{} tables, worst relative error {worst:e}", passes.len().pow(2));
    }

    fn any_tally() -> impl Strategy<Value = Tally> {
        (1..200u32).prop_flat_map(|of| (0..=of).prop_map(move |passed| tally(passed, of)))
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn fisher_agrees_with_statrs_and_is_symmetric(a in any_tally(), b in any_tally()) {
            let passes = u64::from(a.passed + b.passed);
            let law = Hypergeometric::new((a.of + b.of).into(), passes, a.of.into()).unwrap();
            let seen = law.pmf(a.passed.into()) * (1.0 + 1e-9);
            let tail: f64 = (0..=passes.min(a.of.into())).map(|k| law.pmf(k)).filter(|&p| p <= seen).sum();
            let p = fisher(a, b).unwrap();
            prop_assert!((p - tail).abs() < 1e-9, "{p} against {tail}");
            prop_assert!((p - fisher(b, a).unwrap()).abs() < 1e-12);
        }
    }

    #[test]
    fn labels_at_their_edges() {
        assert_eq!(Label::of(tally(3, 5), tally(1, 5)), Label::Direction);
        assert_eq!(Label::of(tally(7, 10), tally(4, 10)), Label::NoObservedDifference);
        assert_eq!(Label::of(tally(5, 5), tally(1, 5)), Label::Separated);
        assert_eq!(Label::of(tally(2, 2), tally(0, 50)), Label::Insufficient);
        assert_eq!(Label::of(tally(2, 4), tally(0, 12)), Label::Direction, "p is exactly 0.05");
    }

    #[test]
    fn nothing_is_computed_from_nothing() {
        assert_eq!(fisher(tally(0, 0), tally(3, 3)), None);
    }
}
