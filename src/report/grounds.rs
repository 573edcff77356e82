//! The lines under the headline, which say how far to trust it.

use super::headline::{shown, unit_name};
use super::{Results, p_value};
use crate::analysis::{Comparison, GateResult, Screening, TaskComparison, Verdict};
use crate::decision::{Direction, Reason};
use crate::design::Measure;
use crate::stats::{ALPHA, FEWEST_UNITS, reaches};
use crate::task::Scoring;
use crate::text::{count, points, some_of, span, usd};

pub const TRY_A_TARGET: &str =
    " If the change is aimed at a few tasks, --target, with a new --out, needs far fewer runs.";

/// `fix-off-main (5/5 against 1/5)`.
fn with_counts(task: &TaskComparison) -> String {
    let ([a, b], name) = (super::table::results(task), &task.task);
    format!("{name} ({a} against {b})")
}

/// A comparison other than the headline, in short.
fn aside(comparison: &Comparison) -> String {
    let Comparison { arm, against, verdict, .. } = comparison;
    let figure = match (comparison.decided, comparison.difference) {
        (Some(decided), _) => {
            format!(
                "{} points (interval {}; p {}, where a verdict needs {} or less)",
                points(decided.difference),
                span(decided.interval),
                two_digits(decided.p),
                two_digits(decided.level)
            )
        }
        (None, Some(difference)) => format!("{} points so far", points(difference)),
        (None, None) => "unknown".to_owned(),
    };
    let notes = [
        comparison.noise_control.then(|| "a noise control".to_owned()),
        comparison.rests_on_limits.then(|| "it rests on timeouts or other limits".to_owned()),
        Some(comparison.tasks.iter().flat_map(|task| task.missing).sum::<u32>())
            .filter(|&missing| missing > 0)
            .map(|missing| format!("{} missing", count(missing as usize, "trial"))),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| format!("; {note}")).collect();
    format!("{arm} against {against}: {}, {figure}{notes}", verdict.as_str())
}

/// How far to trust those.
fn family(others: &[Comparison]) -> Option<String> {
    let shared = match others.first().filter(|other| other.decided.is_some())?.family? {
        1 => "That comparison has a 5% risk of a false verdict, apart from the headline's.".to_owned(),
        size => {
            format!("Those {size} comparisons share one 5% risk of a false verdict, by Holm's correction.")
        }
    };
    let cut_short =
        others.iter().filter_map(|other| other.decided).any(|decided| decided.reason == Reason::Headline);
    let more = " The batch stopped for its headline; `pairtrial run --resume --fixed` runs the rounds that are left, which may decide more.";
    Some(shared + if cut_short { more } else { "" })
}

pub fn gate(gate: &GateResult) -> String {
    format!("Gate {} is {}: {}.", gate.gate, gate.result.as_str(), gate.detail)
}

/// What an inconclusive verdict has shown all the same.
pub fn ruled_out(comparison: &Comparison) -> Option<String> {
    let [low, high] = comparison.decided.filter(|_| comparison.verdict == Verdict::Inconclusive)?.interval;
    let ends = [("a mean gain", high), ("a mean loss", -low)].into_iter().filter(|(_, size)| *size < 0.9995);
    let ends: Vec<String> =
        ends.map(|(what, size)| format!("{what} of more than {:.1} points", size * 100.0 + 0.0)).collect();
    Some(format!("Ruled out: {}.", if ends.is_empty() { "nothing".to_owned() } else { ends.join(", and ") }))
}

pub fn missing(comparison: &Comparison) -> Option<String> {
    let sum = |side: usize| comparison.tasks.iter().map(|task| task.missing[side]).sum::<u32>();
    let unscored: Vec<&String> =
        comparison.tasks.iter().filter(|task| task.counts.is_unmeasured()).map(|task| &task.task).collect();
    let unscored = if unscored.is_empty() {
        String::new()
    } else {
        format!(" An arm has no scored trial of {}.", some_of(&unscored))
    };
    (sum(0) + sum(1) > 0 && comparison.decided.is_some()).then(|| {
        format!(
            "Missing: {} in {} and {} in {}. The verdict and the interval count each against the arm that leads.{unscored}",
            count(sum(0) as usize, "trial"),
            comparison.arm,
            sum(1),
            comparison.against
        )
    })
}

impl Results {
    /// The lines under the headline.
    pub fn grounds(&self) -> Vec<String> {
        if let Some(found) = &self.analysis.triggers {
            return super::triggers::grounds(self, found);
        }
        let Some(headline) = self.analysis.comparisons.first() else { return Vec::new() };
        let mut lines: Vec<String> = self.analysis.gates.iter().map(gate).collect();
        lines.extend(self.decision(headline));
        lines.extend(ruled_out(headline));
        lines.extend(self.more_rounds(headline));
        lines.extend(missing(headline));
        if headline.rests_on_limits {
            lines.push(
                "The verdict would fall if the trials that timed out, or hit another limit, had passed."
                    .to_owned(),
            );
        }
        let flagged = headline.tasks.iter().filter(|task| task.p_adjusted.is_some_and(|p| reaches(p, ALPHA)));
        let flagged: Vec<String> = flagged.filter(|task| task.flag.is_some()).map(with_counts).collect();
        if !flagged.is_empty() && headline.headline_tasks().count() > 1 {
            lines.push(format!("Tasks that differ, after Holm's correction: {}.", some_of(&flagged)));
        }
        lines.extend(self.screening(headline));
        lines.extend(other_tasks(headline));
        lines.extend(usage(headline));
        lines.extend(self.asides());
        lines
    }

    /// The last of those, which are about the other comparisons.
    pub(super) fn asides(&self) -> Vec<String> {
        let others = self.analysis.comparisons.get(1..).unwrap_or_default();
        others.iter().map(|other| format!("Also, {}.", aside(other))).chain(family(others)).collect()
    }

    fn decision(&self, headline: &Comparison) -> Vec<String> {
        let Some(decided) = headline.decided else { return Vec::new() };
        let why = match decided.reason {
            Reason::Verdict | Reason::LastRound | Reason::Headline => "",
            Reason::Futility => ", when a verdict had become unlikely",
            Reason::Gates => ", when every gate was decided",
        };
        let ended = if headline.verdict == Verdict::Inconclusive { "Stopped" } else { "Decided" };
        let mut lines = vec![format!(
            "{ended} after round {} of {}{why}: p {}, where a verdict needs {} or less.",
            decided.round,
            self.plan.rounds(),
            two_digits(decided.p),
            two_digits(decided.level)
        )];
        if let Some((difference, interval)) =
            headline.difference.zip(headline.interval).filter(|_| headline.rounds > decided.round)
        {
            lines.push(format!(
                "Over all {} rounds it is {} points (interval {}). Rounds after the decision give figures, but no new verdict.",
                headline.rounds,
                points(difference),
                span(interval)
            ));
        }
        lines
    }

    fn more_rounds(&self, headline: &Comparison) -> Option<String> {
        let more = self
            .analysis
            .more_rounds
            .filter(|_| !headline.noise_control && shown(headline, Direction::Worse).is_empty())?;
        let price = |rounds: u32| {
            more.usd_per_round.map_or("an unknown amount".to_owned(), |each| {
                format!("about {}", usd(each * f64::from(rounds)))
            })
        };
        let real = "If the difference seen is real,";
        let plan = match (more.to_confirm, more.for_20_points) {
            (Some(rounds), _) if more.new_batch => format!(
                " This batch has had its one look. {real} a new one (a new --out) with --samples {rounds} would show it four times in five, for {}.",
                price(rounds)
            ),
            (Some(rounds), _) => format!(
                " {real} raising --samples to {rounds} would show it four times in five, for {} more.",
                price(rounds - headline.rounds)
            ),
            (None, Some(rounds)) => {
                format!(
                    " A new batch would need {rounds} rounds to find a change of 20 points four times in five."
                )
            }
            (None, None) => String::new(),
        };
        let aim =
            if self.plan.design.target.is_empty() && headline.tasks.len() > 2 { TRY_A_TARGET } else { "" };
        Some(format!("More rounds cost {} each.{plan}{aim}", price(1)))
    }

    fn screening(&self, headline: &Comparison) -> Vec<String> {
        let guards = headline.tasks.iter().filter(|task| task.guard).count();
        if headline.screening.is_empty() && guards > 0 && headline.decided.is_some() {
            return vec![format!("Screening: of {}, none was seen to do worse.", count(guards, "guard"))];
        }
        let line = |unit: &Screening| {
            let ([a, b], [a_of, b_of]) = (unit.passed, unit.of);
            let fresh = match (headline.scoring, unit.difference) {
                (Scoring::Share, Some(difference)) => format!("{} points", points(difference)),
                _ => format!("{a}/{a_of} against {b}/{b_of}"),
            };
            format!(
                "Screening: {} was suspected of being {}, which fresh trials {} ({fresh}, p {}).",
                unit_name(unit),
                unit.suspected.as_str(),
                if unit.confirmed { "confirmed" } else { "did not confirm" },
                p_value(Some(unit.p_adjusted))
            )
        };
        headline.screening.iter().map(line).collect()
    }
}

fn two_digits(p: f64) -> String {
    if p < 1e-6 { format!("{p:.1e}") } else { format!("{p:.*}", (1.0 - p.log10().floor()) as usize) }
}

fn other_tasks(headline: &Comparison) -> Option<String> {
    let other = headline.other_tasks.filter(|_| headline.verdict.direction().is_some())?;
    let claim = match other.units {
        _ if reaches(other.p, ALPHA) => "the difference is broad, so it may carry over to similar ones",
        ..FEWEST_UNITS => "too few tasks to say, however often they are repeated",
        _ => "the difference is not shown to carry over",
    };
    Some(format!(
        "Other tasks: {claim} ({}, one for each task: {} up, {} down, p {}).",
        count(other.units, "unit"),
        other.gained,
        other.lost,
        p_value(Some(other.p))
    ))
}

fn usage(headline: &Comparison) -> Option<String> {
    let one = |measure: Measure| match headline.ratios[&measure] {
        None => format!("{} unknown", measure.as_str()),
        Some(usage) => {
            let interval = usage.ratio.interval.map(|[low, high]| format!("{low:.2} to {high:.2}"));
            let lacking = (usage.left_out > 0).then(|| format!("without {}", count(usage.left_out, "trial")));
            let notes: Vec<String> = interval.into_iter().chain(lacking).collect();
            let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
            format!("{} {:.2}{notes}", measure.as_str(), usage.ratio.ratio)
        }
    };
    headline.decided.map(|_| format!("Ratios to {}: {}.", headline.against, Measure::ALL.map(one).join(", ")))
}
