//! The report for a terminal: what to know first, on about one screen.

use super::table::Table;
use super::trial::about_checks;
use super::{Results, arms, diagnosis, p_value};
use crate::analysis::Comparison;
use crate::stats::Label;
use crate::text::{inert, one_line};

/// The most checks to list. `report.md` has them all.
const MAX_CHECKS: usize = 12;

pub fn text(results: &Results) -> String {
    if let Some(found) = &results.analysis.triggers {
        return super::triggers::text(results, found);
    }
    let label = results.label();
    let indented = |first: String, rest: Vec<String>| [vec![first], rest].concat().join("\n  ");
    let mut blocks: Vec<String> =
        results.headline().map(|headline| indented(headline, results.grounds())).into_iter().collect();
    blocks.push(format!("{}\n{}", results.status(), results.spend()));
    blocks.extend(
        results
            .plan
            .has_named_arms()
            .then(|| format!("Arms:\n{}", arms::table(&results.plan, [], |_| []).text())),
    );
    blocks.push(format!("{}:\n{}", results.passes_title(), Table::of_passes(results).text()));
    blocks.push(format!("Skill use and reliability{label}:\n{}", diagnosis::arms(results).text()));
    if let Some(headline) = results.analysis.comparisons.first() {
        let findings = diagnosis::findings(headline);
        blocks.extend((!findings.is_empty()).then(|| indented(format!("Diagnosis{label}:"), findings)));
        blocks.extend(differing_checks(results, headline));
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

fn differing_checks(results: &Results, comparison: &Comparison) -> Option<String> {
    let label = results.label();
    let mut table = Table::new(["task", "check", &comparison.arm, &comparison.against, "p", "label", ""]);
    let checks =
        || comparison.tasks.iter().flat_map(|task| task.checks.iter().map(move |check| (&task.task, check)));
    let with = |label: Label| checks().filter(move |(_, check)| check.label == label);
    let differing: Vec<_> = with(Label::Separated).chain(with(Label::Direction)).collect();
    for (task, check) in differing.iter().take(MAX_CHECKS) {
        let (arm, against) = check.contrast.tallies();
        let p = p_value(check.contrast.p);
        let about = results.plan.task(task).and_then(|task| about_checks(task).remove(&*check.check));
        table.row([
            task.as_str(),
            &check.check,
            &arm.to_string(),
            &against.to_string(),
            &p,
            check.label.as_str(),
            &one_line(&about.unwrap_or_default(), 50),
        ]);
    }
    let more = differing.len().checked_sub(MAX_CHECKS).filter(|&more| more > 0);
    let more = more.map(|more| format!("\n  and {more} more, in report.md")).unwrap_or_default();
    let heading = "Checks to look at, which is exploratory: each p is uncorrected, so some differ by chance";
    (!table.is_empty()).then(|| format!("{heading}{label}:\n{}{more}", table.text()))
}
