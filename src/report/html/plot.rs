//! Each task's difference with its interval. It is a table, so that it reads without its picture.

use maud::{Markup, html};

use super::grid::task_link;
use crate::analysis::{Comparison, TaskComparison};
use crate::decision::Direction;
use crate::report::{Results, known, table};
use crate::text::{count, points, span};

/// With more tasks, those that moved least are folded away.
const MAX_OPEN: usize = 25;

/// Where a difference lies, from -1 at the left to 1 at the right.
fn at(difference: f64) -> String {
    format!("{:.1}%", 50.0 + 47.0 * difference)
}

/// The picture, and the same in figures.
fn cells(difference: Option<f64>, interval: Option<[f64; 2]>, shown: Option<Direction>) -> Markup {
    let shape = match shown {
        Some(Direction::Better) => "M0-7L7 5H-7Z",
        Some(Direction::Worse) => "M0 7L7-5H-7Z",
        None => "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    };
    html! {
        td.picture {
            svg.(shown.map_or("neither", Direction::as_str)) aria-hidden="true" {
                line.zero x1="50%" x2="50%" y1="0" y2="100%" {}
                @if let Some([low, high]) = interval { line.range x1=(at(low)) x2=(at(high)) y1="50%" y2="50%" {} }
                @if let Some(difference) = difference { svg x=(at(difference)) y="50%" { path d=(shape) {} } }
            }
        }
        td.figure {
            b { (known(difference, points)) }
            @if let Some(interval) = interval { " " span.muted { "(" (span(interval)) ")" } }
            @if let Some(direction) = shown { " " b.(direction.as_str()) { (direction.as_str()) } }
        }
    }
}

fn row(results: &Results, task: &TaskComparison) -> Markup {
    let [arm, against] = table::results(task);
    html! {
        tr {
            th scope="row" { (task_link(results, &task.task)) @if task.guard { " " span.muted { "guard" } } }
            td.tally { (against) }
            td.tally { (arm) }
            (cells(task.difference(), task.interval(), task.flag))
        }
    }
}

fn chart(headline: &Comparison, rows: Markup) -> Markup {
    html! {
        table.plot {
            thead { tr {
                th scope="col" { "Task" }
                th.tally scope="col" { (headline.against) }
                th.tally scope="col" { (headline.arm) }
                th.picture scope="col" { span.axis { span { "−100" } span { "0" } span { "+100" } } }
                th.figure scope="col" { "Points, and interval" }
            } }
            tbody { (rows) }
        }
    }
}

pub(super) fn plot(results: &Results, headline: &Comparison) -> Markup {
    let gap = |task: &TaskComparison| task.difference().unwrap_or(0.0);
    let mut tasks: Vec<&TaskComparison> = headline.tasks.iter().collect();
    tasks.sort_by(|a, b| b.flag.is_some().cmp(&a.flag.is_some()).then(gap(b).abs().total_cmp(&gap(a).abs())));
    let mut folded = tasks.split_off(tasks.len().min(MAX_OPEN));
    [&mut tasks, &mut folded].into_iter().for_each(|tasks| tasks.sort_by(|a, b| gap(b).total_cmp(&gap(a))));

    let total = |side: usize| {
        let sum =
            |of: fn(&TaskComparison) -> [u32; 2]| headline.headline_tasks().map(|t| of(t)[side]).sum::<u32>();
        format!("{}/{}", sum(|task| task.contrast.passed), sum(|task| task.contrast.of))
    };
    let later = headline.decided.is_some_and(|decided| decided.round < headline.rounds);
    let rows = html! {
        tr.all {
            th scope="row" {
                @if headline.tasks.iter().any(|task| task.guard) { "Target tasks" } @else { "All tasks" }
                @if later { ", all rounds" } @else if headline.decided.is_none() { ", so far" }
            }
            td.tally { (total(1)) }
            td.tally { (total(0)) }
            (cells(headline.difference, headline.interval, headline.verdict.direction().filter(|_| !later)))
        }
        @for task in &tasks { (row(results, task)) }
    };
    html! {
        p.muted { "To the right of 0, " (headline.arm) " did better than " (headline.against) ". Open a task to see why." }
        (chart(headline, rows))
        @if !folded.is_empty() {
            details {
                summary { (count(folded.len(), "more task")) " that moved less" }
                (chart(headline, html! { @for task in &folded { (row(results, task)) } }))
            }
        }
        p.muted {
            "A task's interval is at 95%, with no allowance for the other tasks or for looking early, so some miss 0 by chance. "
            "Only a triangle marks a difference that has been shown."
        }
    }
}
