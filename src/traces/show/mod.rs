//! Results for a terminal: one sentence, then tables. Nothing here does any I/O.

mod comparison;
mod snapshot;

pub use self::comparison::{comparison, report};
pub use self::snapshot::snapshot;
use super::numbers::round;
use super::verdict::{Ruling, Verdict};
use crate::text::inert;

const UNKNOWN: &str = "unknown";

/// Goes on the first line of every part that has a figure.
pub fn mark(simulated: bool) -> &'static str {
    if simulated { " (simulated)" } else { "" }
}

fn sentence(ruling: &Ruling, simulated: bool, if_passed: String) -> String {
    let (word, why) = match ruling.verdict() {
        Verdict::Passed => ("Passed", if_passed),
        Verdict::Inconclusive => ("Inconclusive", ruling.reasons().join("; ")),
        Verdict::Failed => ("Failed", ruling.reasons().join("; ")),
    };
    inert(&format!("{word}{}: {why}.", mark(simulated))).replace('\n', " ")
}

fn percent(rate: Option<f64>) -> String {
    rate.map_or(UNKNOWN.to_owned(), |rate| format!("{}%", round(rate * 100.0, 2)))
}

/// Decimals only where they are a fair part of the figure.
fn rounded(value: f64) -> f64 {
    round(value, if value.abs() < 100.0 { 2 } else { 0 })
}

fn amount(value: Option<f64>, unit: &str) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| format!("{}{unit}", rounded(value)))
}

fn outcome(passed: Option<bool>) -> &'static str {
    match passed {
        Some(true) => "met",
        Some(false) => "MISSED",
        None => "undecided",
    }
}
