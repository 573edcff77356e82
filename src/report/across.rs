//! One batch against another, for a terminal.

use super::table::{self, Table};
use super::{diagnosis, grounds, headline, known, p_value};
use crate::analysis::Across;
use crate::task::Scoring;
use crate::text::{inert, points};

pub fn across(across: &Across) -> String {
    let ([comparison], [gate]) = (&across.comparisons, &across.gates);
    let notes: Vec<String> = across.simulated.then(|| "simulated".to_owned()).into_iter().collect();
    let label = if across.simulated { " (simulated)" } else { "" };
    let mut lines = if across.a.arm.is_some() {
        let drift = comparison.decided.map_or("", |_| ", if nothing else changed between them");
        vec![format!("{}{drift}.", headline::finding(comparison, &notes)), grounds::gate(gate)]
    } else {
        vec![format!("B against the baseline{label}:"), grounds::gate(gate)]
    };
    lines.extend(grounds::ruled_out(comparison));
    lines.extend(grounds::missing(comparison));
    let sources = [("A", &across.a), ("B", &across.b)].map(|(side, source)| match &source.arm {
        Some(arm) => format!("{side} is {arm} in {}", source.path),
        None => format!("{side} is {}", source.path),
    });
    let mut blocks = vec![lines.join("\n  "), sources.join("\n")];

    let mut table = Table::new(["task", "A", "B", "points", "corrected p", ""]);
    for task in &comparison.tasks {
        let [b, a] = table::results(task);
        let figures = [a, b, known(task.difference(), points), p_value(task.p_adjusted)];
        table.row([task.task.clone()].into_iter().chain(figures).chain([diagnosis::remarks(task)]));
    }
    blocks.extend((!table.is_empty()).then(|| {
        format!("{}{label}:\n{}", table::title(comparison.scoring == Scoring::Share), table.text())
    }));
    inert(&blocks.join("\n\n"))
}
