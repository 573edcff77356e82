//! A comment for a pull request. Each part has a share of GitHub's limit, and says what it leaves out.

use super::escape::escape;
use super::table::Table;
use super::{Results, diagnosis, provenance};
use crate::analysis::{Comparison, TaskComparison, Verdict};
use crate::decision::Direction;
use crate::id::TOOL;
use crate::text::{count, one_line, points};

/// By which a workflow finds its earlier comment.
const MARKER: &str = "<!-- pairtrial -->";
/// In bytes. With the headline and our own words, they stay under the 65,536 characters of a comment.
const NOTICES: usize = 8_000;
const TASKS: usize = 18_000;
const FAILURES: usize = 10_000;
const GROUNDS: usize = 6_000;
const PROVENANCE: usize = 4_000;
/// In characters, before escaping, which makes at most 14 bytes of each.
const LINE: usize = 1_000;
const CELL: usize = 200;
/// A longer table is folded away.
const OPEN_ROWS: usize = 20;

pub fn github(results: &Results) -> String {
    let (label, headline) = (results.label(), results.analysis.comparisons.first());
    let text = |text: &str| escape(&one_line(&results.veil.over(text), LINE));
    let list =
        |lines: Vec<String>, room| within(lines.iter().map(|line| format!("- {}", text(line))), room, "line");
    let sign = match results.analysis.verdict() {
        Some(Verdict::Better) => "▲",
        Some(Verdict::Worse) => "▼",
        _ => "●",
    };
    let (verdict, sentence) = results.verdict_and_sentence();
    let mut notices = results.grounds();
    let mut grounds = notices.split_off(results.analysis.gates.len());
    notices.extend(grounds.split_off(grounds.len() - results.asides().len()));
    (if results.analysis.is_usable() { &mut grounds } else { &mut notices }).push(results.status());
    notices.extend(results.warnings().iter().map(|warning| format!("Warning: {warning}.")));
    grounds.extend(headline.map(diagnosis::findings).unwrap_or_default());

    let tables = match &results.analysis.triggers {
        Some(found) => super::triggers::tables(results, found, usize::MAX),
        None => {
            vec![(results.passes_title(), headline.map_or_else(|| Table::of_passes(results), differences))]
        }
    };
    let table = |(title, table): &(String, Table)| {
        let rows = table.map(|cell| one_line(&results.veil.over(cell), CELL)).markdown();
        let rows = within(rows.lines().map(String::from), TASKS / tables.len(), "task");
        folded(title, table.rows().len() <= OPEN_ROWS, rows)
    };
    let blocks = [
        format!("{MARKER}\n### {sign} pairtrial: {}", text(&verdict)),
        text(&sentence),
        list(notices, NOTICES),
        tables.iter().map(table).collect::<Vec<_>>().join("\n\n"),
        folded(&format!("A failed trial of each task{label}"), false, list(failures(results), FAILURES)),
        folded(&format!("How far to trust it{label}"), false, list(grounds, GROUNDS)),
        folded(&format!("Provenance{label}"), false, list(provenance::in_short(results), PROVENANCE)),
        format!("<sub>Made by {TOOL}. The batch's report.html has every trial.</sub>"),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn folded(title: &str, open: bool, body: String) -> String {
    if body.is_empty() {
        return body;
    }
    format!("<details{}><summary>{title}</summary>\n\n{body}\n\n</details>", if open { " open" } else { "" })
}

/// The first of `lines` that fit in `room` bytes, and how many more there are.
fn within(lines: impl Iterator<Item = String>, room: usize, noun: &str) -> String {
    let (mut kept, mut used, mut more) = (Vec::new(), 0, 0);
    for line in lines {
        used += line.len() + 1;
        if used <= room { kept.push(line) } else { more += 1 }
    }
    kept.extend(
        (more > 0).then(|| format!("\nAnd {}, in report.html.", count(more, &format!("more {noun}")))),
    );
    kept.join("\n")
}

/// Losses, then gains, and then those that did not move, which are the first to be cut.
fn by_interest(headline: &Comparison) -> Vec<&TaskComparison> {
    let key = |task: &TaskComparison| {
        let difference = task.least_difference().unwrap_or(f64::NEG_INFINITY);
        (task.flag != Some(Direction::Worse), difference > -1e-9, -difference.abs())
    };
    let mut tasks: Vec<_> = headline.tasks.iter().collect();
    tasks.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
    tasks
}

fn differences(headline: &Comparison) -> Table {
    let mut table = Table::new(["task", &headline.against, &headline.arm, "points", ""]);
    for task in by_interest(headline) {
        let [ours, theirs] = super::table::results(task);
        table.row([
            task.task.clone(),
            theirs,
            ours,
            super::known(task.difference(), points),
            diagnosis::remarks(task),
        ]);
    }
    table
}

/// For each task, why the first trial that did not pass in the arm under test did not.
fn failures(results: &Results) -> Vec<String> {
    let tasks: Vec<&String> = match results.analysis.comparisons.first() {
        Some(headline) => by_interest(headline).into_iter().map(|task| &task.task).collect(),
        None => results.plan.tasks.iter().map(|task| &task.id).collect(),
    };
    let failed: Vec<_> = results.trials_under_test().filter(|trial| trial.state() != "pass").collect();
    let first = tasks.into_iter().filter_map(|task| failed.iter().find(|trial| trial.id.task == *task));
    first.map(|trial| format!("Trial {}: {}", trial.id, trial.reasons(results).join("; "))).collect()
}
