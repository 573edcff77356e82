//! What differs between the headline's arms, with the diff of their plugins and instructions.

use maud::{Markup, html};

use super::list;
use crate::plan::Factor;
use crate::report::{Results, arms};
use crate::story::Edit;
use crate::story::diff::Line;
use crate::text::count;

/// Files are open until this many lines show.
const OPEN_LINES: usize = 60;

fn line(Line { sign, pieces }: &Line) -> Markup {
    let class = match sign {
        '+' => "added",
        '-' => "removed",
        '@' => "gap",
        _ => "same",
    };
    html! {
        span.(class) { (sign) " " @for (changed, text) in pieces { @if *changed { mark { (text) } } @else { (text) } } }
    }
}

pub(super) fn edit(results: &Results, (arm, against): (&str, &str), edit: Option<&Edit>) -> Markup {
    let plan = &results.plan;
    let change = |factor: Factor| {
        let [from, to] = [against, arm].map(|name| Some(arms::value(plan, plan.arm(name)?, factor)));
        Some(format!("The {} is {} in {against}, and {} in {arm}.", factor.as_str(), from?, to?))
    };
    let factors = plan.factors((arm, against)).into_iter().flatten();
    let settings = factors.filter(|factor| !matches!(factor, Factor::Plugin | Factor::Instructions));
    html! { (list(results, settings.filter_map(change))) (files((arm, against), edit)) }
}

fn files((arm, against): (&str, &str), edit: Option<&Edit>) -> Markup {
    let Some(Edit { files, more_files }) = edit else {
        return html! { p { "The batch has lost an export's manifest, so the edit is unknown." } };
    };
    if files.is_empty() {
        return html! { p { (arm) " and " (against) " have the same files." } };
    }
    let mut lines_so_far = 0;
    let mut is_open = |lines: &[Line]| {
        lines_so_far += lines.len();
        lines_so_far <= OPEN_LINES
    };
    let signs = |lines: &[Line], sign| lines.iter().filter(|line| line.sign == sign).count();
    html! {
        p.muted { "From " (against) " to " (arm) "." }
        @for file in files {
            @let name = html! { code { (file.path) } " " span.muted { (file.change) } };
            @match &file.lines {
                Err(why) => p.file { (name) span.muted { "; not shown, as it is " (why) } },
                Ok(lines) if lines.is_empty() => p.file { (name) span.muted { "; no line differs" } },
                Ok(lines) => details.file open[is_open(lines)] {
                    summary { (name) span.muted { ", +" (signs(lines, '+')) " −" (signs(lines, '-')) } }
                    pre.diff { @for one in lines { (line(one)) } }
                },
            }
        }
        @if *more_files > 0 { p { "And " (count(*more_files, "more file")) "." } }
    }
}
