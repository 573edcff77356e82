//! One table, drawn for a terminal or in Markdown.

use super::diagnosis::remarks;
use super::{Results, known};
use crate::analysis::TaskComparison;
use crate::stats::Tally;
use crate::task::Scoring;
use crate::text::inert;

pub struct Table {
    /// The heading is the first.
    rows: Vec<Vec<String>>,
}

impl Results {
    pub(super) fn passes_title(&self) -> String {
        format!(
            "{}{}",
            title(self.plan.tasks.iter().any(|task| task.scoring == Scoring::Share)),
            self.label()
        )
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
            table.row(row(
                "all tasks",
                names().map(|arm| arms[arm].all.tally.to_string()).collect(),
                String::new(),
            ));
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

/// `text` on one line of Markdown, where it can be nothing but text. It must not start the line.
pub fn escape(text: &str) -> String {
    let chars: Vec<char> = inert(text).chars().collect();
    let in_word = |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
    let mut out = String::new();
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '\n' | '\t' => out.push(' '),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            // Inside a word it is never emphasis, and names such as `no_result` stay searchable.
            '_' if in_word(at.checked_sub(1)) && in_word(Some(at + 1)) => out.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' => out.extend(['\\', c]),
            // Or a bare address would become a link.
            ':' if chars[at..].starts_with(&[':', '/', '/']) => out.push_str("\\:"),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn markup_stays_text() {
        assert_eq!(
            escape("</td>\n# _a_ *b* `c` ![d](https://e) | &lt; no_result \x1b"),
            r"&lt;/td&gt; \# \_a\_ \*b\* \`c\` !\[d\](https\://e) \| &amp;lt; no_result \\u{1b}"
        );
    }
}
