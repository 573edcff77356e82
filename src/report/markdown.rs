//! `report.md`: the verdict, its provenance, then every figure.

use super::escape::escape;
use super::table::Table;
use super::trial::about_checks;
use super::{Results, diagnosis, known, p_value, provenance};
use crate::analysis::{Figures, Pattern, summary};
use crate::task::Task;
use crate::text::{one_line, usd};

/// The most trials to list one by one. `results.json` has them all.
const MAX_LISTED: usize = 50;

const LIMITS: &str = "\
## What these figures do not show

- The figures for each check are exploratory. Each p is a two-sided Fisher test with no correction. Among many checks, some will be `separated` by \
chance, and a `direction` often is chance.
- `insufficient` is under 3 trials in an arm; `separated` is p below 0.05; `direction` is rates 0.4 or more apart. \
`no observed difference` does not mean that there is none: a few trials miss most real differences.
- Up to 1 verdict in 20 is false when nothing has changed, and the further comparisons have that risk again. An early \
stop tends to overstate the difference, so go by the interval.
- They hold for these tasks, and the agents and models above. They say nothing of other work, nor of what no check looks at.";

pub fn markdown(results: &Results) -> String {
    if let Some(found) = &results.analysis.triggers {
        return super::triggers::markdown(results, found);
    }
    let label = results.label();
    let mut blocks = vec![format!("# pairtrial report{label}")];
    if let Some(headline) = results.headline() {
        blocks.push(format!("**{}**", escape(&headline)));
        blocks.extend(Some(bullets(results.grounds())).filter(|grounds| !grounds.is_empty()));
    }
    blocks.push(results.status());
    if results.plan.simulated {
        blocks.push("The agent was simulated. No model was called and no money was spent.".to_owned());
    }
    let warnings = results.warnings();
    blocks.extend(
        (!warnings.is_empty())
            .then(|| bullets(warnings.iter().map(|warning| format!("Warning: {warning}.")))),
    );

    blocks.push(format!("## Provenance{label}"));
    blocks.push(bullets(provenance::lines(results)));
    blocks.push(provenance::arms(results).markdown());

    blocks.push(format!("## Invalid runs{label}"));
    let invalid = Table::of_invalid_runs(results);
    blocks.push(if invalid.is_empty() { "None.".to_owned() } else { invalid.markdown() });
    blocks.extend(flagged_trials(results));

    blocks.push(format!("## {}", results.passes_title()));
    blocks.push(Table::of_passes(results).markdown());
    blocks.push(format!("## Diagnosis{label}"));
    blocks.push(diagnosis::arms(results).markdown());
    let findings = results.analysis.comparisons.first().map(diagnosis::findings);
    blocks.extend(findings.filter(|findings| !findings.is_empty()).map(bullets));
    for (index, task) in results.plan.tasks.iter().enumerate() {
        blocks.push(format!("## Task {}{label}", escape(&task.id)));
        let about = [("Measures", &task.measures), ("Not measured", &task.not_measured)];
        let about = bullets(
            about.iter().filter(|(_, text)| !text.is_empty()).map(|(what, text)| format!("{what}: {text}")),
        );
        blocks.extend((!about.is_empty()).then_some(about));
        blocks.push(checks(results, index, task).markdown());
        let sentences = bullets(
            about_checks(task).iter().map(|(id, about)| format!("Check {id}: {}", one_line(about, 300))),
        );
        blocks.extend((!sentences.is_empty()).then_some(sentences));
        blocks.push(medians(results, task).markdown());
    }
    blocks.push(LIMITS.to_owned());
    blocks.join("\n\n") + "\n"
}

pub(super) fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("- {}", escape(&line))).collect::<Vec<_>>().join("\n")
}

/// The trials that a reader should look at: those that are invalid, and those that strayed.
pub(super) fn flagged_trials(results: &Results) -> Vec<String> {
    let mut table = Table::new(["trial", "result", "cause", "suspect paths"]);
    let records = results.ledger.records.iter();
    let flagged: Vec<_> =
        records.filter(|r| !r.valid || r.passed.is_none() || !r.suspect_paths.is_empty()).collect();
    for record in flagged.iter().take(MAX_LISTED) {
        let (cause, paths) =
            (record.cause.clone().unwrap_or_default(), one_line(&record.suspect_paths.join(", "), 200));
        table.row([record.trial.to_string(), summary(&results.plan, record), cause, paths]);
    }
    let more = flagged.len().checked_sub(MAX_LISTED).filter(|&more| more > 0);
    let more = more.map(|more| format!("And {more} more, in `results.json`."));
    (!table.is_empty()).then(|| table.markdown()).into_iter().chain(more).collect()
}

/// Passes over the valid trials in which each check applied, then each comparison.
fn checks(results: &Results, index: usize, task: &Task) -> Table {
    let Results { plan, analysis, .. } = results;
    let names = || plan.arms.iter().map(|arm| arm.name.clone());
    let pairs = analysis.comparisons.iter().map(|c| format!("{} against {}", c.arm, c.against));
    let mut table = Table::new(
        ["check", "role"].map(String::from).into_iter().chain(names()).chain(pairs).chain([String::new()]),
    );
    for (position, check) in task.checks.iter().enumerate() {
        let tallies = names().map(|arm| analysis.arms[&arm].tasks[&task.id].checks[&check.id].to_string());
        let tests = analysis.comparisons.iter().map(|comparison| {
            let compared = &comparison.tasks[index].checks[position];
            format!("{}, p {}", compared.label.as_str(), p_value(compared.contrast.p))
        });
        let pattern = analysis
            .comparisons
            .first()
            .and_then(|headline| headline.tasks[index].checks[position].contrast.pattern);
        let (start, end) = (
            [check.id.clone(), if check.unscored { "unscored" } else { check.role.as_str() }.to_owned()],
            pattern.map_or("", Pattern::as_str),
        );
        table.row(start.into_iter().chain(tallies).chain(tests).chain([end.to_owned()]));
    }
    table
}

fn medians(results: &Results, task: &Task) -> Table {
    let mut table =
        Table::new(["arm", "median cost", "median turns", "median seconds", "median output tokens"]);
    let of = |arm: &str| &results.analysis.arms[arm].tasks[&task.id].all;
    for arm in &results.plan.arms {
        let figures = of(&arm.name);
        table.row([
            arm.name.clone(),
            known(figures.median_cost_usd, usd),
            known(figures.median_turns, |turns| turns.to_string()),
            known(figures.median_seconds, |seconds| format!("{seconds:.1}")),
            known(figures.median_output_tokens, |tokens| tokens.to_string()),
        ]);
    }
    for comparison in &results.analysis.comparisons {
        let (arm, against) = (of(&comparison.arm), of(&comparison.against));
        let gap = |figure: fn(&Figures) -> Option<f64>| Some(figure(arm)? - figure(against)?);
        table.row([
            format!("{} less {}", comparison.arm, comparison.against),
            known(gap(|f| f.median_cost_usd), |gap| {
                format!("{}{}", if gap < 0.0 { '-' } else { '+' }, usd(gap.abs()))
            }),
            known(gap(|f| f.median_turns), |gap| format!("{gap:+}")),
            known(gap(|f| f.median_seconds), |gap| format!("{gap:+.1}")),
            known(gap(|f| f.median_output_tokens), |gap| format!("{gap:+}")),
        ]);
    }
    table
}
