//! A file that stands for a batch in `compare`: its analysis, or a ship gate's recorded rates.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::figures::ArmFigures;
use super::{Analysis, Trials, Triggers};
use crate::decision::Score;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs::{self, Stored};
use crate::plan::Shard;
use crate::text::decode_file;

const MAX_BYTES: u64 = 64 << 20;
/// Far above what a batch can have.
const MAX_TRIALS: u32 = 10_000;

pub enum Baseline {
    Batch(Measured),
    Rates(ShipRates),
}

/// The part of an analysis that `compare` uses.
#[derive(Deserialize)]
pub struct Measured {
    pub complete: bool,
    pub simulated: bool,
    #[serde(default)]
    pub model: Option<String>,
    pub trials: Trials,
    #[serde(default)]
    pub digests: BTreeMap<String, String>,
    pub arms: BTreeMap<String, ArmFigures>,
    pub comparisons: Vec<Compared>,
}

#[derive(Deserialize)]
pub struct Compared {
    pub arm: String,
}

/// AutoHarness's `expected-baseline.json`. Its figures are null until they have been measured.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShipRates {
    pub target_model: Option<String>,
    pub runs_per_arm: Option<u32>,
    pub harness_success_rate: Option<f64>,
    pub raw_success_rate: Option<f64>,
    pub delta: Option<f64>,
}

impl From<Analysis> for Baseline {
    fn from(
        Analysis { complete, simulated, model, trials, digests, arms, comparisons, .. }: Analysis,
    ) -> Baseline {
        let comparisons =
            comparisons.into_iter().map(|comparison| Compared { arm: comparison.arm }).collect();
        Baseline::Batch(Measured {
            complete,
            simulated,
            model: Some(model),
            trials,
            digests,
            arms,
            comparisons,
        })
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        let bytes = fs::read_up_to(path, MAX_BYTES + 1).at("read", path).map_err(Error::into_input)?;
        let name = path.display().to_string();
        if bytes.len() as u64 > MAX_BYTES {
            refuse!("{name}: a baseline can be 64 MiB at most; name the batch's folder instead");
        }
        Baseline::parse(&name, &bytes)
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Baseline> {
        let text = decode_file(name, bytes).map_err(Error::Input)?;
        let top: BTreeMap<String, Value> = typed(name, &text)?;
        if top.contains_key("harnessSuccessRate") {
            let rates: ShipRates = typed(name, &text)?;
            for (key, value, least) in [
                ("harnessSuccessRate", rates.harness_success_rate, 0.0),
                ("rawSuccessRate", rates.raw_success_rate, 0.0),
                ("delta", rates.delta, -1.0),
            ] {
                if value.is_some_and(|value| !(least..=1.0).contains(&value)) {
                    refuse!("{name}: {key} must be null, or from {least} to 1; write 70% as 0.7");
                }
            }
            return Ok(Baseline::Rates(rates));
        }
        match top.get("format").and_then(Value::as_u64) {
            Some(format) if format > u64::from(Analysis::FORMAT) => refuse!(
                "{name} has format {format}, and this pairtrial reads up to format {}; upgrade pairtrial",
                Analysis::FORMAT
            ),
            Some(_) if top.get("kind").is_some_and(|kind| kind == "triggers") => {
                refuse!("{name} {}", Triggers::NOT_COMPARED)
            }
            Some(_) if top.contains_key("shard") => refuse!("{name} {}", Shard::NOT_COMPARED),
            Some(_) if top.contains_key("comparisons") && top.contains_key("arms") => {}
            _ => refuse!("{name} is neither a batch's analysis nor a file with harnessSuccessRate; {FIX}"),
        }
        let measured: Measured = typed(name, &text)?;
        for (arm, figures) in &measured.arms {
            for (id, task) in &figures.tasks {
                let mut tallies = task.checks.values().chain([&task.all.tally]);
                let scores = task.scores.as_deref().unwrap_or_default();
                let sound = |score: &Score| 0.0 <= score.0 && score.0 <= score.1 && score.1 <= 1.0;
                if task.all.missing.max(figures.all.missing / 1000) > MAX_TRIALS
                    || scores.len() > MAX_TRIALS as usize
                    || !scores.iter().all(sound)
                    || tallies.any(|t| t.passed > t.of || t.of > MAX_TRIALS)
                {
                    refuse!("{name}: arms.{arm}.tasks.{id} has counts that no batch could have; {FIX}");
                }
            }
        }
        Ok(Baseline::Batch(measured))
    }
}

const FIX: &str = "write a baseline with `pairtrial report --output baseline.json`";

fn typed<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).or_else(|error| refuse!("{name}: {error}; correct it, or {FIX}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{Across, Side};
    use super::*;

    const SAMPLE: &str = include_str!("../../tests/fixtures/baseline-format-1.json");

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_damaged_baseline_is_compared_or_refused_by_name(
            at in 0..SAMPLE.len(),
            cut in 0..6usize,
            insert in r#"[\[\]{}",:\-09e.]{0,4}"#,
        ) {
            let text = format!("{}{insert}{}", &SAMPLE[..at], &SAMPLE[(at + cut).min(SAMPLE.len())..]);
            let side = |name: &str, text: &str| {
                Baseline::parse(name, text.as_bytes()).map(|holds| Side { name: name.to_owned(), holds })
            };
            let compared = side("a.json", &text).and_then(|a| Across::of(a, side("b.json", SAMPLE)?, None, None));
            prop_assert!(compared.err().is_none_or(|error| error.to_string().contains("a.json")));
        }
    }
}
