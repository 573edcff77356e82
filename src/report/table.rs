//! One table, drawn for a terminal or in Markdown.

use super::diagnosis::remarks;
use super::escape::escape;
use super::{Results, known};
use crate::analysis::TaskComparison;
use crate::stats::{Tally, mean};
use crate::task::Scoring;
use crate::text::inert;

pub struct Table {
    /// The heading is the first.
    rows: Vec<Vec<String>>,
}

impl Results {
    fn has_shares(&self) -> bool {
        self.plan.tasks.iter().any(|task| task.scoring == Scoring::Share)
    }

    pub(super) fn passes_title(&self) -> String {
        format!("{}{}", title(self.has_shares()), self.label())
    }
}

impl Table {
    pub fn new<S: ToString>(heading: impl IntoIterator<Item = S>) -> Table {
        let mut table = Table { rows: Vec::new() };
        table.row(heading);
        table
    }

    pub fn row<S: ToString>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(cells.into_iter().map(|cell| inert(&cell.to_string()).replace('\n', " ")).collect());
    }

    /// The heading is the first.
    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    pub fn map(&self, change: impl Fn(&str) -> String) -> Table {
        Table { rows: self.rows.iter().map(|row| row.iter().map(|cell| change(cell)).collect()).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Trials passed, by task and arm.
    pub fn of_passes(results: &Results) -> Table {
        let (plan, arms) = (&results.plan, &results.analysis.arms);
        let names = || plan.arms.iter().map(|arm| &arm.name);
        let row = |first: &str, cells: Vec<String>, last: String| {
            [vec![first.to_owned()], cells, vec![last]].concat()
        };
        let mut table = Table::new(row("task", names().cloned().collect(), String::new()));
        for (index, task) in plan.tasks.iter().enumerate() {
            let tallies = names()
                .map(|arm| {
                    let figures = &arms[arm].tasks[&task.id];
                    result(figures.scores.as_ref().map(|_| figures.cell().scored.mean()), figures.all.tally)
                })
                .collect();
            let remarks =
                results.analysis.comparisons.first().map(|headline| remarks(&headline.tasks[index]));
            table.row(row(&task.id, tallies, remarks.unwrap_or_default()));
        }
        if plan.tasks.len() > 1 {
            let has_shares = results.has_shares();
            let total = |arm: &String| {
                let shares = arms[arm].tasks.values().filter_map(|task| task.cell().scored.mean());
                result(has_shares.then(|| mean(shares)), arms[arm].all.tally)
            };
            table.row(row("all tasks", names().map(total).collect(), String::new()));
        }
        table
    }

    pub fn of_invalid_runs(results: &Results) -> Table {
        let mut table = Table::new(["arm", "outcome", "reasons", "runs"]);
        for ((arm, outcome, reason), runs) in results.invalid_runs() {
            table.row([arm, outcome, &reason, &runs.to_string()]);
        }
        table
    }

    pub fn text(&self) -> String {
        let width =
            |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let cells: String =
                row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
            cells.trim_end().to_owned()
        };
        self.rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn markdown(&self) -> String {
        let line = |row: &Vec<String>| {
            format!("| {} |", row.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
        };
        let mut lines: Vec<String> = self.rows.iter().map(line).collect();
        lines.insert(1, format!("|{}", "---|".repeat(self.rows[0].len())));
        lines.join("\n")
    }
}

/// `3/5`, or with a share of checks, `62% (1/5)`.
fn result(share: Option<Option<f64>>, tally: Tally) -> String {
    share.map_or(tally.to_string(), |share| {
        format!("{} ({tally})", known(share, |share| format!("{:.0}%", share * 100.0)))
    })
}

/// How a task went in the arm, and in the one it is against.
pub fn results(task: &TaskComparison) -> [String; 2] {
    let (a, b) = task.contrast.tallies();
    [(0, a), (1, b)].map(|(side, tally)| result(task.share.map(|share| share[side]), tally))
}

/// The title of a table of those.
pub fn title(shares: bool) -> &'static str {
    if shares {
        "Share of checks passed, and trials that passed all"
    } else {
        "Trials passed, of those scored"
    }
}
