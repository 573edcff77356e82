//! The standard normal distribution.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

pub fn density(z: f64) -> f64 {
    Normal::standard().pdf(z)
}

pub fn cdf(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

pub fn quantile(share: f64) -> f64 {
    Normal::standard().inverse_cdf(share.clamp(0.0, 1.0))
}
