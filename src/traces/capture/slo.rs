//! The release SLO: fixed limits on one snapshot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::errors::ErrorClass;
use super::thresholds::Thresholds;
use crate::stats::Tally;
use crate::traces::metric::Rate;
use crate::traces::numbers::{rate, round};
use crate::traces::snapshot::Baseline;
use crate::traces::verdict::{Ruling, naming};

#[derive(Serialize, Deserialize)]
pub struct Slo {
    pub checks: Vec<Check>,
    pub failures: Vec<String>,
    /// The checks that the rows have no figure for.
    pub undecided: Vec<String>,
    #[serde(flatten)]
    pub ruling: Ruling,
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub actual: Option<f64>,
    pub threshold: f64,
    pub comparator: Comparator,
    pub passed: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Comparator {
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "<=")]
    AtMost,
}

impl Check {
    /// Judged before rounding, or a limit of 0 would let one error in a million through.
    fn new(name: &str, actual: Option<f64>, comparator: Comparator, limit: Option<f64>) -> Option<Check> {
        let threshold = limit?;
        let passed = actual.map(|actual| match comparator {
            Comparator::AtLeast => actual >= threshold,
            Comparator::AtMost => actual <= threshold,
        });
        Some(Check {
            name: name.to_owned(),
            actual: actual.map(|x| round(x, 4)),
            threshold,
            comparator,
            passed,
        })
    }
}

impl Slo {
    pub fn of(baseline: &Baseline, classes: &BTreeMap<ErrorClass, u32>, limits: &Thresholds) -> Slo {
        use Comparator::{AtLeast, AtMost};
        let (rows, share) = (baseline.records_total, |which| rate(baseline.tally(which)));
        let overall = [
            Check::new("records_total", Some(rows.into()), AtLeast, limits.min_records),
            Check::new("success_rate", share(Rate::Success), AtLeast, limits.min_success_rate),
            Check::new("error_rate", share(Rate::Error), AtMost, limits.max_error_rate),
            Check::new(
                "empty_success_rate",
                share(Rate::EmptySuccess),
                AtMost,
                limits.max_empty_success_rate,
            ),
            Check::new("tool_success_rate", share(Rate::ToolSuccess), AtLeast, limits.min_tool_success_rate),
            Check::new("latency_p95_ms", baseline.latency_ms.p95, AtMost, limits.max_p95_latency_ms),
        ];
        let by_class = classes.iter().map(|(&class, &errors)| {
            let (name, actual) =
                (format!("error_class_{}_rate", class.as_str()), rate(Tally { passed: errors, of: rows }));
            Check::new(&name, actual, AtMost, limits.max_error_class_rate[class as usize])
        });
        let checks: Vec<Check> = overall.into_iter().chain(by_class).flatten().collect();
        let with = |passed| -> Vec<String> {
            checks.iter().filter(|check| check.passed == passed).map(|check| check.name.clone()).collect()
        };
        let (failures, undecided) = (with(Some(false)), with(None));
        let ruling = match rows {
            0 => Ruling::new(Vec::new(), vec!["the snapshot has no rows".to_owned()]),
            _ => Ruling::new(
                naming(&failures, |names| format!("the release SLO is missed on {names}")),
                naming(&undecided, |names| format!("the rows give no figure for {names}")),
            ),
        };
        Slo { checks, failures, undecided, ruling }
    }
}
