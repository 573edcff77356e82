//! The report for a terminal: what to know first, on about one screen.

use super::table::Table;
use super::{Results, p_value};
use crate::analysis::Comparison;
use crate::stats::Label;
use crate::text::inert;

pub fn text(results: &Results) -> String {
    let label = results.label();
    let mut blocks = vec![format!("{}\n{}", results.status(), results.spend())];
    blocks.push(format!("Trials passed, of those scored{label}:\n{}", Table::of_passes(results).text()));
    if let Some(headline) = results.analysis.comparisons.first() {
        let lines: Vec<String> = results.analysis.comparisons.iter().map(|c| results.difference(c)).collect();
        blocks.push(lines.join("\n"));
        blocks.push(differing_checks(headline, label));
    }
    let invalid = Table::of_invalid_runs(results);
    if !invalid.is_empty() {
        blocks.push(format!("Invalid runs{label}:\n{}", invalid.text()));
    }
    let warnings: Vec<String> =
        results.warnings().iter().map(|warning| format!("warning: {warning}")).collect();
    blocks.extend((!warnings.is_empty()).then(|| warnings.join("\n")));
    inert(&blocks.join("\n\n"))
}

fn differing_checks(comparison: &Comparison, label: &str) -> String {
    let mut table = Table::new(["task", "check", comparison.arm, comparison.against, "p", "label"]);
    let checks =
        || comparison.tasks.iter().flat_map(|task| task.checks.iter().map(move |check| (&task.task, check)));
    let with = |label: Label| checks().filter(move |(_, check)| check.label == label);
    for (task, check) in with(Label::Separated).chain(with(Label::Direction)) {
        let (arm, against) = check.contrast.tallies();
        table.row([
            task,
            &check.check,
            &arm.to_string(),
            &against.to_string(),
            &p_value(check.contrast.p),
            check.label.as_str(),
        ]);
    }
    let labels = [Label::Separated, Label::Direction, Label::NoObservedDifference, Label::Insufficient];
    let counts = labels.map(|label| (with(label).count(), label.as_str()));
    let counts: Vec<String> =
        counts.iter().filter(|(n, _)| *n > 0).map(|(n, label)| format!("{n} {label}")).collect();
    let heading =
        format!("Checks, {} against {}{label}: {}", comparison.arm, comparison.against, counts.join(", "));
    if table.is_empty() {
        return heading;
    }
    format!(
        "{heading}\n{}\nEach p is Fisher's and uncorrected: among many checks, some will differ by chance.",
        table.text()
    )
}
