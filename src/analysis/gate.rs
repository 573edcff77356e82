//! Each gate's ruling, with the figure that it rests on.

use serde::Serialize;

use super::comparison::{Comparison, Verdict};
use crate::decision::{Direction, Ruling, Sensitivity};
use crate::design::{Gate, Measure};
use crate::text::{count, points, some_of, span};

#[derive(Debug, Serialize)]
pub struct GateResult {
    pub gate: String,
    pub result: Ruling,
    /// Why, for a person.
    pub detail: String,
}

impl GateResult {
    /// `interval` is that of the look that ruled on it, with its round. `sensitivity` is that of the batch's design, at the rates that were seen.
    pub fn new(
        gate: Gate,
        result: Ruling,
        headline: &Comparison,
        interval: impl Fn() -> Option<([f64; 2], u32)>,
        sensitivity: impl Fn() -> Sensitivity,
    ) -> GateResult {
        let detail = match (gate, headline.decided.and(headline.difference.zip(headline.interval))) {
            (_, None) => "there is no verdict yet".to_owned(),
            (Gate::Better, _) => format!("the verdict is {}", headline.verdict.as_str()),
            (Gate::NoWorse(_), _) => interval()
                .map(|(interval, round)| {
                    format!("after round {round}, the interval is {} points", span(interval))
                })
                .unwrap_or_default(),
            (Gate::Gain(wanted), Some((gain, interval))) => {
                let lack = wanted.share() - gain;
                let rest = match result {
                    Ruling::NotMet if lack > 0.0 => format!(", which is {:.1} short", lack * 100.0),
                    Ruling::Undecided => ", and the missing trials could put it on either side".to_owned(),
                    _ => String::new(),
                };
                format!("the observed gain is {} points (interval {}){rest}", points(gain), span(interval))
            }
            (Gate::AtMost(measure, _), _) => usage(measure, headline),
            (Gate::NoRegression, _) => match result {
                Ruling::Met => format!("no loss was shown; {}", caught(sensitivity())),
                Ruling::NotMet => losses(headline),
                Ruling::Undecided => "the missing trials could hide a loss".to_owned(),
            },
        };
        GateResult { gate: gate.to_string(), result, detail }
    }
}

fn usage(measure: Measure, headline: &Comparison) -> String {
    let name = measure.as_str();
    match headline.ratios[&measure].map(|usage| (usage.left_out, usage.ratio.ratio, usage.ratio.interval)) {
        None => format!("the ratio of {name} is unknown, as the agent did not report it"),
        Some((0, ratio, Some([low, high]))) => {
            format!("{ratio:.2} times the {name} (interval {low:.2} to {high:.2})")
        }
        Some((0, ..)) => format!("one round gives no interval for {name}"),
        Some((absent, ..)) => format!("{} had no score or no figure for {name}", count(absent, "trial")),
    }
}

/// What was shown to be worse.
pub(super) fn losses(comparison: &Comparison) -> String {
    let whole = (comparison.verdict == Verdict::Worse).then(|| "the whole".to_owned());
    let worse =
        comparison.screening.iter().filter(|unit| unit.confirmed && unit.suspected == Direction::Worse);
    let suites = worse.filter_map(|unit| Some(format!("the suite {}", unit.suite.as_ref()?)));
    let tasks = comparison
        .tasks
        .iter()
        .filter(|task| task.flag == Some(Direction::Worse))
        .map(|task| task.task.clone());
    match whole.into_iter().chain(suites).chain(tasks).collect::<Vec<_>>() {
        named if named.is_empty() => "a loss was shown in the rounds after the verdict".to_owned(),
        named => format!("a loss was shown in {}", some_of(&named)),
    }
}

/// What `no-regression` can catch.
pub fn caught(sensitivity: Sensitivity) -> String {
    let places = [
        (sensitivity.whole, "over all tasks"),
        (sensitivity.suite, "in one suite"),
        (sensitivity.task, "in one task"),
    ];
    let losses: Vec<String> = places
        .iter()
        .filter_map(|(loss, place)| Some(format!("{:.0} points {place}", (*loss)? * 100.0)))
        .collect();
    if losses.is_empty() {
        return "with so few rounds, it would miss even a large one more than one time in five".to_owned();
    }
    format!("four times in five it would catch a loss of about {}", losses.join(", or "))
}
