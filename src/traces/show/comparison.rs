//! Comparisons and reports, for a terminal.

use super::{UNKNOWN, amount, mark, outcome, percent, rounded, sentence};
use crate::report::Table;
use crate::text::count;
use crate::traces::compare::{Change, Comparison, Gate, MIN_LATENCIES, Rule};
use crate::traces::metric::{Metric, Tokens, titles};
use crate::traces::numbers::round;
use crate::traces::report::{Keyed, Report};
use crate::traces::verdict::{Verdict, listed, naming};

pub fn comparison(comparison: &Comparison) -> String {
    let Comparison { before, after, summary, simulated, .. } = comparison;
    let mut passed = format!("`{}` has no significant regression from `{}`", after.label, before.label);
    if comparison.superiority_gate.is_some() {
        passed += ", meets the head-to-head gate";
    }
    passed += &match summary.significant_improvements.as_slice() {
        [] => ", and has no significant improvement".to_owned(),
        better => format!(", and is significantly better on {}", listed(&titles(better))),
    };
    let costs = [(Metric::Latency(50), "latency"), (Metric::Tokens(Tokens::Total), "tokens")];
    let unknown = costs.iter().filter(|(metric, _)| summary.unknown.contains(metric)).map(|&(_, name)| name);
    passed.extend(naming(&Vec::from_iter(unknown), |names| format!("; the change in {names} is unknown")));
    let lead = sentence(&comparison.ruling, *simulated, passed);
    if before.records_total == 0 || after.records_total == 0 {
        return lead;
    }
    let mut parts = vec![lead, changes(comparison).text()];
    parts.extend(comparison.superiority_gate.as_ref().map(|checks| gate(checks, *simulated).text()));
    let mut notes = format!(
        "Key{}: ~ is within chance. p is exact for rates, and Holm p allows for the {}.",
        mark(*simulated),
        count(comparison.comparisons.iter().filter_map(Change::p).count(), "test"),
    );
    if summary.unknown.iter().any(|metric| matches!(metric, Metric::Latency(_))) {
        notes += &format!("\nLatency is tested only with {MIN_LATENCIES} values on each side.");
    }
    parts.push(notes);
    parts.join("\n\n")
}

fn changes(comparison: &Comparison) -> Table {
    let Comparison { before, after, simulated, .. } = comparison;
    let (first, from, to) =
        (format!("metric{}", mark(*simulated)), before.label.as_ref(), after.label.as_ref());
    let mut table = Table::new([&first, from, to, "change", "95% interval", "p", "Holm p", "result"]);
    table.row([
        "rows",
        &before.records_total.to_string(),
        &after.records_total.to_string(),
        "",
        "",
        "",
        "",
        "",
    ]);
    // A scenario that neither side has would be a line of nothing.
    let shown = |c: &&Change| !matches!(c.metric, Metric::Scenario(_)) || c.before.or(c.after).is_some();
    for change in comparison.comparisons.iter().filter(shown) {
        let metric = change.metric;
        let interval = match change.ci95 {
            // Rates of 0% or 100% give an interval of no width, which would read as certainty.
            [Some(low), Some(high)] if high - low > 1e-5 => {
                format!("{} to {}", signed(metric, low), signed(metric, high))
            }
            _ => String::new(),
        };
        table.row([
            metric.title(),
            value(metric, change.before),
            value(metric, change.after),
            delta(change),
            interval,
            p_value(change.p()),
            p_value(change.p_adjusted),
            result(change).to_owned(),
        ]);
    }
    table
}

fn result(change: &Change) -> &'static str {
    match change {
        Change { significant: true, improved: true, .. } => "better",
        Change { significant: true, regressed: true, .. } => "WORSE",
        _ if change.p().is_some() => "~",
        _ => "not tested",
    }
}

fn gate(gate: &Gate, simulated: bool) -> Table {
    let first = format!("head to head, by source mix{}", mark(simulated));
    let mut table = Table::new([&first, "before", "after", "allowed", "result"]);
    for check in &gate.checks {
        let show = |figure| value(check.metric, figure);
        let allowed = match check.rule {
            Rule::NoWorse { .. } => "no worse".to_owned(),
            Rule::Within { max_allowed: None, .. } => UNKNOWN.to_owned(),
            Rule::Within { max_allowed, .. } => format!("<= {}", show(max_allowed)),
        };
        table.row([
            &check.metric.title(),
            &show(check.before),
            &show(check.after),
            &allowed,
            outcome(check.passed),
        ]);
    }
    table
}

pub fn report(report: &Report) -> String {
    let compared = count(report.comparisons.len(), "comparison");
    let passed = format!("the run `{}` has no significant regression in {compared}", report.run_id);
    let mark = mark(report.simulated);
    let mut steps = Table::new([&format!("comparison{mark}"), "before", "after", "rows", "verdict"]);
    let mut moves =
        Table::new([&format!("significant change{mark}"), "before", "after", "p", "Holm p", "result"]);
    for Keyed { key, comparison } in &report.comparisons {
        let Comparison { before, after, .. } = comparison;
        let verdict = match comparison.ruling.verdict() {
            Verdict::Passed => "passed",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Failed => "FAILED",
        };
        let rows = format!("{} and {}", before.records_total, after.records_total);
        steps.row([key, before.label.as_ref(), after.label.as_ref(), &rows, verdict]);
        for change in comparison.comparisons.iter().filter(|change| change.significant) {
            moves.row([
                format!("{key}:{}", change.metric.name()),
                value(change.metric, change.before),
                value(change.metric, change.after),
                p_value(change.p()),
                p_value(change.p_adjusted),
                result(change).to_owned(),
            ]);
        }
    }
    let mut parts = vec![sentence(&report.ruling, report.simulated, passed)];
    if report.comparisons.is_empty() {
        parts.push(format!(
            "This run has {}. Capture the snapshot that is missing, or compare any two with `pairtrial traces compare`.",
            listed(&report.snapshots)
        ));
    }
    parts.extend([steps, moves].iter().filter(|table| !table.is_empty()).map(Table::text));
    parts.join("\n\n")
}

fn value(metric: Metric, figure: Option<f64>) -> String {
    match metric {
        Metric::Rate(_) | Metric::Scenario(_) => percent(figure),
        Metric::Latency(_) => amount(figure, " ms"),
        Metric::Tokens(_) => amount(figure, ""),
    }
}

/// A difference with no unit. That of a rate is in percentage points.
fn signed(metric: Metric, difference: f64) -> String {
    let shown = match metric {
        Metric::Rate(_) | Metric::Scenario(_) => round(difference * 100.0, 2),
        Metric::Latency(_) | Metric::Tokens(_) => rounded(difference),
    };
    if shown == 0.0 { "0".to_owned() } else { format!("{shown:+}") }
}

fn delta(change: &Change) -> String {
    let unit = match change.metric {
        Metric::Rate(_) | Metric::Scenario(_) => " pts",
        Metric::Latency(_) => " ms",
        Metric::Tokens(_) => "",
    };
    change.delta.map_or(UNKNOWN.to_owned(), |delta| signed(change.metric, delta) + unit)
}

fn p_value(p: Option<f64>) -> String {
    match p {
        None => String::new(),
        Some(p) if p < 0.001 => "<0.001".to_owned(),
        Some(p) => format!("{p:.3}"),
    }
}
