//! The standard normal distribution.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

pub fn density(z: f64) -> f64 {
    Normal::standard().pdf(z)
}

/// The sum of each weight times the density at its place, where the places start at `first` and are `spacing` apart.
/// Each density follows from the last by two products, since `plan` needs many millions.
pub fn weighted_densities(mut weights: &[f64], first: f64, spacing: f64) -> f64 {
    let (mut sum, mut density) = (0.0, density(first));
    let (mut ratio, shrink) = ((-spacing * (first + spacing / 2.0)).exp(), (-spacing * spacing).exp());
    while let [weight, rest @ ..] = weights {
        (sum, density, ratio, weights) = (sum + *weight * density, density * ratio, ratio * shrink, rest);
    }
    sum
}

pub fn cdf(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

pub fn quantile(share: f64) -> f64 {
    Normal::standard().inverse_cdf(share.clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn the_recurrence_agrees_with_the_density(first in -9.0..9.0f64, count in 1..4000usize) {
            let (weights, spacing): (Vec<f64>, _) = ((0..count).map(|n| (n % 7) as f64 + 1.0).collect(), (9.0 - first) / count as f64);
            let direct: f64 = weights.iter().zip(0..).map(|(weight, n)| weight * density(first + f64::from(n) * spacing)).sum();
            prop_assert!((weighted_densities(&weights, first, spacing) / direct - 1.0).abs() < 1e-9);
        }
    }
}
