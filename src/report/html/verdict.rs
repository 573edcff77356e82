//! The top of the page: the verdict in words, and what a reader must know before trusting it.

use maud::{Markup, html};

use super::{list, shown};
use crate::analysis::Verdict;
use crate::decision::Ruling;
use crate::report::{Results, grounds};
use crate::text::{one_line, points, span, usd};

/// The plugin of the last arm that has one.
fn subject(results: &Results) -> String {
    let export = results.plan.arms.iter().rev().find_map(|arm| arm.export.as_ref());
    one_line(&shown(results, export.map_or("no plugin", |export| &export.plugin.name)), 100)
}

pub(super) fn title(results: &Results) -> String {
    format!("{}: {} - pairtrial", results.verdict_and_sentence().0, subject(results))
}

pub(super) fn verdict(results: &Results) -> Markup {
    let (analysis, (verdict, rest)) = (&results.analysis, results.verdict_and_sentence());
    let (word, notes) = verdict.split_at(verdict.find(" (").unwrap_or(verdict.len()));
    let headline = analysis.comparisons.first();
    let (class, sign) = match analysis.verdict() {
        Some(Verdict::Better) => ("better", "▲"),
        Some(Verdict::Worse) => ("worse", "▼"),
        _ => ("neither", "●"),
    };
    let (warnings, asides, mut grounds) = (results.warnings(), results.asides(), results.grounds());
    grounds.truncate(grounds.len() - asides.len());
    html! {
        section #verdict .(class) aria-labelledby="verdict-title" {
            p.subject { (subject(results)) }
            h1 #verdict-title { span aria-hidden="true" { (sign) " " } (word) small { (notes) } }
            p.headline { (shown(results, &rest)) }
            dl.figures {
                @if let Some(decided) = headline.and_then(|headline| headline.decided) {
                    div { dt { "Difference" } dd { (points(decided.difference)) " points" } }
                    div { dt { "Interval" } dd { (span(decided.interval)) } }
                }
                div { dt { "Trials scored" } dd { (analysis.trials.scored) " of " (analysis.trials.recorded) } }
                div { dt { "Spent" (results.label()) } dd { (spent(results)) } }
            }
            (list(results, asides))
            @for gate in &analysis.gates {
                @let (class, sign) = match gate.result {
                    Ruling::Met => ("pass", "✓"),
                    Ruling::NotMet => ("fail", "✗"),
                    Ruling::Undecided => ("missing", "?"),
                };
                p.notice.(class) { span aria-hidden="true" { (sign) " " } (shown(results, &grounds::gate(gate))) }
            }
            @if !analysis.is_usable() { p.notice.limit { (results.status()) } }
            @for warning in &warnings { p.notice.limit { strong { "Warning: " } (shown(results, warning)) "." } }
            details open[class == "neither"] {
                summary { "How far to trust it" }
                (list(results, grounds.into_iter().skip(analysis.gates.len()).chain([results.status()])))
            }
        }
    }
}

fn spent(results: &Results) -> String {
    let (spend, judge) = (results.analysis.spend, results.analysis.spend.judge.unwrap_or_default());
    match (spend.usd + judge.usd, spend.unknown_runs + judge.unknown_calls) {
        (total, 0) => usd(total),
        (0.0, _) => "unknown".to_owned(),
        (total, _) => format!("{} or more", usd(total)),
    }
}
