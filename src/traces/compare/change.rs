//! How one metric moved, and whether by more than chance.

use serde::Serialize;

use super::bootstrap;
use crate::stats::{Tally, fisher, normal};
use crate::traces::metric::{Direction, Metric};
use crate::traces::numbers::{percentile, rate};

/// Just under 0.05, so that rounding cannot carry a p of exactly 1/20 below it.
const LEVEL: f64 = 0.05 - 1e-12;
const MIN_VARIANCE: f64 = 1e-12;
pub const MIN_LATENCIES: usize = 20;

#[derive(Serialize)]
pub struct Change {
    #[serde(rename = "name")]
    pub metric: Metric,
    direction: Direction,
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub delta: Option<f64>,
    /// By the z test for a rate, and by the bootstrap for a latency.
    p_value: Option<f64>,
    /// By Fisher's exact test.
    p_exact: Option<f64>,
    /// [`Change::p`] after Holm's correction.
    pub p_adjusted: Option<f64>,
    pub ci95: [Option<f64>; 2],
    pub significant: bool,
    pub improved: bool,
    pub regressed: bool,
    significant_improvement: bool,
    significant_regression: bool,
    #[serde(flatten)]
    pub candidates: Option<Candidates>,
}

/// Of a scenario.
#[derive(Clone, Copy, Serialize)]
pub struct Candidates {
    before_candidates: u32,
    after_candidates: u32,
}

impl Change {
    fn new(
        metric: Metric,
        [before, after]: [Option<f64>; 2],
        delta: Option<f64>,
        significant: bool,
    ) -> Change {
        let gain = delta.map_or(0.0, |delta| metric.direction().gain(delta));
        Change {
            metric,
            direction: metric.direction(),
            before,
            after,
            delta,
            p_value: None,
            p_exact: None,
            p_adjusted: None,
            ci95: [None; 2],
            significant,
            improved: gain > 0.0,
            regressed: gain < 0.0,
            significant_improvement: significant && gain > 0.0,
            significant_regression: significant && gain < 0.0,
            candidates: None,
        }
    }

    pub fn untested(metric: Metric, values: [Option<f64>; 2]) -> Change {
        Change::new(metric, values, difference(values), false)
    }

    pub fn of_rates(metric: Metric, [before, after]: [Tally; 2]) -> Change {
        let (values, p_exact) = ([rate(before), rate(after)], fisher(before, after));
        let mut change = Change::new(metric, values, difference(values), p_exact.is_some_and(|p| p < LEVEL));
        if let Metric::Scenario(_) = metric {
            change.candidates = Some(Candidates { before_candidates: before.of, after_candidates: after.of });
        }
        let [Some(p1), Some(p2)] = values else { return change };
        let (n1, n2) = (f64::from(before.of), f64::from(after.of));
        let error = |a: f64, b: f64| (a * (1.0 - a) / n1 + b * (1.0 - b) / n2).max(MIN_VARIANCE).sqrt();
        let (delta, pooled) = (p2 - p1, f64::from(before.passed + after.passed) / (n1 + n2));
        Change {
            p_value: Some(2.0 * normal::cdf(-delta.abs() / error(pooled, pooled))),
            p_exact,
            ci95: [-1.96, 1.96].map(|z| Some(delta + z * error(p1, p2))),
            ..change
        }
    }

    pub fn of_latencies(percent: u8, samples: [&[f64]; 2], rounds: u32) -> Change {
        let (metric, percent) = (Metric::Latency(percent), f64::from(percent));
        let values = samples.map(|sample| percentile(&mut sample.to_vec(), percent));
        let delta = difference(values).filter(|_| samples.iter().all(|sample| sample.len() >= MIN_LATENCIES));
        match delta.and_then(|delta| bootstrap::difference(samples[0], samples[1], percent, delta, rounds)) {
            None => Change::new(metric, values, None, false),
            Some(bootstrap::Estimate { interval: [low, high], p }) => Change {
                p_value: Some(p),
                ci95: [Some(low), Some(high)],
                ..Change::new(metric, values, delta, low > 0.0 || high < 0.0)
            },
        }
    }

    /// The soundest p-value that it has.
    pub fn p(&self) -> Option<f64> {
        self.p_exact.or(self.p_value)
    }
}

fn difference([before, after]: [Option<f64>; 2]) -> Option<f64> {
    Some(after? - before?)
}

/// The metrics of the changes that are `wanted`.
pub fn those<'a>(changes: impl Iterator<Item = &'a Change>, wanted: impl Fn(&Change) -> bool) -> Vec<Metric> {
    changes.filter(|change| wanted(change)).map(|change| change.metric).collect()
}
