//! Percentiles, thinning and rounding.

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::stats::Tally;

/// The largest number up to which every whole one is exact in an `f64`.
pub const MAX_EXACT: f64 = (1u64 << 53) as f64;

/// The nearest-rank percentile. It reorders `values`.
pub fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    let rank = (percent * values.len() as f64 / 100.0).ceil() as usize;
    Some(*values.select_nth_unstable_by(rank.saturating_sub(1).min(last), f64::total_cmp).1)
}

/// At most `keep` values, evenly spaced and in order.
pub fn thin(values: &[f64], keep: usize) -> Vec<f64> {
    let keep = keep.min(values.len());
    (0..keep).map(|index| values[index * values.len() / keep]).collect()
}

/// Exactly `length` values, by thinning or by going round again. None from none.
pub fn resize(values: &[f64], length: usize) -> Vec<f64> {
    thin(values, length).into_iter().cycle().take(length).collect()
}

pub fn round(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (value * scale).round() / scale
}

pub fn rate(tally: Tally) -> Option<f64> {
    (tally.of > 0).then(|| f64::from(tally.passed) / f64::from(tally.of))
}

/// A rate as a snapshot keeps it.
pub fn stored_rate(passed: u32, of: u32) -> Option<f64> {
    rate(Tally { passed, of }).map(|rate| round(rate, 4))
}

/// Writes `2534.0` as `2534` throughout `part`, so that whole figures read as the logs gave them.
pub fn plainly<S: Serializer>(part: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    fn tidy(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Object(fields) => fields.values_mut().for_each(tidy),
            _ => {
                if let Some(whole) = value.as_f64().filter(|x| x.fract() == 0.0 && x.abs() < MAX_EXACT) {
                    *value = (whole as i64).into();
                }
            }
        }
    }
    let mut value = serde_json::to_value(part).map_err(S::Error::custom)?;
    tidy(&mut value);
    value.serialize(serializer)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_percentile_is_the_least_value_that_covers_its_share(
            values in prop::collection::vec(0..50u8, 0..300),
            halves in 1..=200u32,
        ) {
            let covers = |limit: &&u8| values.iter().filter(|value| value <= limit).count() * 200 >= halves as usize * values.len();
            let least = values.iter().filter(covers).min().map(|&value| f64::from(value));
            let mut floats: Vec<f64> = values.iter().map(|&value| value.into()).collect();
            prop_assert_eq!(percentile(&mut floats, f64::from(halves) / 2.0), least);
        }

        #[test]
        fn thinning_keeps_order_and_leaves_even_gaps(length in 0..500u32, keep in 1..100usize) {
            let values: Vec<f64> = (0..length).map(f64::from).collect();
            let kept = thin(&values, keep);
            prop_assert_eq!(kept.len(), keep.min(values.len()));
            prop_assert_eq!(kept.first(), values.first());
            let step = f64::from(length) / kept.len() as f64;
            prop_assert!(kept.windows(2).all(|pair| (step.floor()..=step.ceil()).contains(&(pair[1] - pair[0]))));

            let resized = resize(&values, keep);
            prop_assert_eq!(resized.len(), if length == 0 { 0 } else { keep });
            prop_assert!(resized.iter().enumerate().all(|(at, value)| *value == kept[at % kept.len()]));
        }
    }
}
