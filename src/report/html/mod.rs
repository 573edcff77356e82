//! `report.html`: one file that needs no server.
//!
//! All but the trials themselves is plain HTML. Those are JSON, which the script shows only as text. The
//! page's policy allows just that script and that style, so nothing else could run or be fetched.

mod data;
mod edit;
mod grid;
mod plot;
mod usage;
mod verdict;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

pub use self::data::fits;
use super::table::Table;
use super::{Results, Trial, diagnosis, provenance, triggers};
use crate::analysis::Triggers;
use crate::id::TOOL;
use crate::story::{Edit, Story};
use crate::text::count;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// What the stories are cut to fit in, with all the rest.
const MAX_BYTES: usize = 9_500_000;

/// In one list of trigger queries.
const MAX_QUERIES: usize = 200;

/// A page that lacks only its stories.
pub struct Page<'r> {
    results: &'r Results,
    body: Markup,
}

impl<'r> Page<'r> {
    pub fn new(results: &'r Results, edit: Option<&Edit>) -> Page<'r> {
        let headline = results.analysis.comparisons.first();
        let triggers = results.analysis.triggers.as_ref();
        let sections = [
            ("triggers", "Triggers", triggers.map(|found| findings(results, found))),
            ("tasks", "Difference by task", headline.map(|headline| plot::plot(results, headline))),
            ("edit", "The edit", results.plan.pairs().first().map(|&pair| edit::edit(results, pair, edit))),
            ("trials", "Every trial", Some(grid::grid(results))),
            ("cost", "Cost and time", Some(usage::usage(results))),
            ("diagnosis", "Diagnosis", triggers.is_none().then(|| diagnosis(results))),
            ("provenance", "Provenance", Some(provenance(results))),
        ];
        let sections: Vec<_> =
            sections.into_iter().filter_map(|(id, name, body)| Some((id, name, body?))).collect();
        let body = html! {
            header.top {
                span.brand { "pairtrial" }
                nav aria-label="Sections" {
                    @for (id, ..) in &sections { a href={ "#" (id) } { (id) } }
                }
                button #theme .scripted type="button" { "Light or dark" }
            }
            main {
                (verdict::verdict(results))
                @for (id, name, body) in &sections {
                    section #(id) aria-labelledby={ (id) "-title" } {
                        h2 id={ (id) "-title" } { (name) @if *id != "edit" { small { (results.label()) } } }
                        (body)
                    }
                }
            }
            footer { "Made by " (TOOL) ". Keys: " kbd { "/" } " filters, the arrows move among trials, "
                kbd { "Enter" } " opens one, " kbd { "j" } " and " kbd { "k" } " change task, " kbd { "Esc" } " closes." }
            (dialog(results))
        };
        Page { results, body }
    }

    /// The bytes that are left for the stories of `trials`.
    pub fn room(&self, trials: &[Trial]) -> usize {
        MAX_BYTES.saturating_sub(self.finish(trials, &[]).len() + 100 * trials.len().min(1000))
    }

    /// `stories` are in the order of `trials`. One that there was no room for is `None`.
    pub fn finish(&self, trials: &[Trial], stories: &[Option<Story>]) -> String {
        let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(Sha256::digest(text)));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; base-uri 'none'; form-action 'none'"
        );
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(policy);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (verdict::title(self.results)) }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    (self.body)
                    script #data type="application/json" { (PreEscaped(data::of(self.results, trials, stories))) }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        };
        page.into_string() + "\n"
    }
}

/// Any text that is not our own goes through this.
fn shown(results: &Results, text: &str) -> String {
    results.veil.shown(text)
}

fn list(results: &Results, lines: impl IntoIterator<Item = String>) -> Markup {
    let lines: Vec<String> = lines.into_iter().collect();
    html! { @if !lines.is_empty() { ul.lines { @for line in &lines { li { (shown(results, line)) } } } } }
}

/// Lets a table that is wider than a phone be scrolled, by keyboard too.
fn scrolling(name: &str, table: Markup) -> Markup {
    html! { div.scroll role="group" aria-label=(name) tabindex="0" { (table) } }
}

fn table(results: &Results, name: &str, table: &Table) -> Markup {
    let Some((heading, rows)) = table.rows().split_first() else { return Markup::default() };
    let table = html! {
        table.plain {
            thead { tr { @for cell in heading { th scope="col" { (cell) } } } }
            tbody { @for row in rows { tr { @for cell in row { td { (shown(results, cell)) } } } } }
        }
    };
    scrolling(name, table)
}

fn findings(results: &Results, found: &Triggers) -> Markup {
    html! {
        @for (title, rows) in triggers::tables(results, found, MAX_QUERIES) {
            h3 { (title) }
            (table(results, &title, &rows))
        }
    }
}

fn diagnosis(results: &Results) -> Markup {
    let invalid = Table::of_invalid_runs(results);
    html! {
        (table(results, "Skill use and reliability", &diagnosis::arms(results)))
        (list(results, results.analysis.comparisons.first().map(diagnosis::findings).unwrap_or_default()))
        @if !invalid.is_empty() {
            h3 { "Invalid runs" }
            (table(results, "Invalid runs", &invalid))
        }
    }
}

fn provenance(results: &Results) -> Markup {
    html! {
        (table(results, "Arms", &provenance::arms(results)))
        (list(results, provenance::lines(results)))
        h3 { "What these figures do not show" }
        @if results.analysis.triggers.is_some() { (list(results, triggers::LIMITS.map(String::from))) } @else { ul.lines {
            li { "Up to 1 verdict in 20 is false when nothing has changed. An early stop tends to overstate the difference, so go by the interval." }
            li { "They hold for " (count(results.plan.tasks.len(), "task")) ", and the agents and models above. They say nothing of other work, nor of what no check looks at." }
        } }
    }
}

/// The script fills it.
fn dialog(results: &Results) -> Markup {
    html! {
        dialog #pair aria-labelledby="pair-title" {
            div.bar {
                h2 #pair-title { span #pair-task { "Task" } small { (results.label()) } }
                div.buttons {
                    button #previous type="button" aria-label="Previous task" { "‹" }
                    button #next type="button" aria-label="Next task" { "›" }
                    button #close type="button" { "Close" }
                }
                label { span.side { "A" } select #left {} }
                label { span.side { "B" } select #right {} }
            }
            div #pair-body role="group" aria-label="The two trials" tabindex="0" {}
        }
    }
}
