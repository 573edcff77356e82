//! The rates and the queries of a `triggers` batch, as tables that every format shares.

use crate::analysis::triggers::{Query, Rate, Triggers};
use crate::plan::CANDIDATE;
use crate::report::{Results, Table};
use crate::text::{count, one_line};

/// The most queries in one table on a terminal. `report.md` has them all.
pub(super) const MAX_QUERIES: usize = 12;

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `8/9, 89% (57% to 98%)`.
pub(super) fn rate(rate: &Rate) -> String {
    match rate.rate.zip(rate.interval) {
        _ if rate.queries == 0 => "no query".to_owned(),
        None => "unknown".to_owned(),
        Some((share, [low, high])) => {
            format!(
                "{}/{}, {} ({} to {})",
                rate.triggered,
                rate.of,
                percent(share),
                percent(low),
                percent(high)
            )
        }
    }
}

fn by_arm(results: &Results, triggers: &Triggers) -> Table {
    let mut table = Table::new(["arm", "recall", "false fires", "errors"]);
    for (arm, rates) in results.plan.arms.iter().map(|arm| (&arm.name, &triggers.arms[&arm.name])) {
        table.row([arm, &rate(&rates.positives), &rate(&rates.negatives), &rates.errors.to_string()]);
    }
    table
}

fn by_skill(results: &Results, triggers: &Triggers) -> Table {
    let mut table = Table::new(["skill", "arm", "recall", "false fires", "errors", ""]);
    for (skill, arms) in triggers.skills.iter().filter(|_| triggers.skills.len() > 1) {
        let shifts = triggers.comparisons.iter().flat_map(|paired| paired.skills[skill].each());
        let shown = shifts
            .filter_map(|(name, shift)| Some(format!("{name} {}", shift.verdict.direction()?.as_str())));
        let shown = shown.collect::<Vec<_>>().join(", ");
        for (arm, rates) in results.plan.arms.iter().map(|arm| (&arm.name, &arms[&arm.name])) {
            let remark = if arm == CANDIDATE { &shown } else { "" };
            table.row([
                skill,
                arm,
                &rate(&rates.positives),
                &rate(&rates.negatives),
                &rates.errors.to_string(),
                remark,
            ]);
        }
    }
    table
}

/// How often each query fired in each arm, and who took its misses.
fn listing(results: &Results, queries: &[&Query], width: usize) -> Table {
    let arms = || results.plan.arms.iter().map(|arm| arm.name.clone());
    let mut table =
        Table::new(["query", "should"].map(String::from).into_iter().chain(arms()).chain(["prompt".into()]));
    for query in queries {
        let fired = |arm: String| {
            let runs = &query.arms[&arm];
            let taken = runs.taken_by.iter().map(|(skill, n)| format!("{} took {n}", one_line(skill, 60)));
            let errors = (runs.errors > 0).then(|| count(runs.errors as usize, "error"));
            let notes: Vec<String> = taken.chain(errors).collect();
            let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
            format!("{}/{}{notes}", runs.triggered, runs.of)
        };
        let skill = if query.task.starts_with(&format!("{}/", query.skill)) { "" } else { &query.skill };
        let should = format!("{} {skill}", if query.should_trigger { "fire" } else { "not fire" });
        let start = [query.task.clone(), should.trim_end().to_owned()];
        let prompt = one_line(&results.veil.over(&query.prompt), width);
        table.row(start.into_iter().chain(arms().map(fired)).chain([prompt]));
    }
    table
}

/// The tables that have a row, each after its title. A list of queries has `most` rows, the worst first.
pub fn tables(results: &Results, triggers: &Triggers, most: usize) -> Vec<(String, Table)> {
    let (mut changed, mut wrong): (Vec<&Query>, Vec<&Query>) =
        triggers.queries.iter().partition(|q| q.change.is_some());
    changed.sort_by(|a, b| a.gain().partial_cmp(&b.gain()).unwrap_or(std::cmp::Ordering::Equal));
    let amiss = |query: &&Query| -> u32 {
        query.arms.values().map(|runs| runs.of + runs.errors - runs.right(query.should_trigger).passed).sum()
    };
    wrong.retain(|query| amiss(query) > 0);
    wrong.sort_by_key(|query| std::cmp::Reverse(amiss(query)));
    let list = |what: &str, queries: Vec<&Query>| {
        let shown = &queries[..queries.len().min(most)];
        let cut = if shown.len() < queries.len() {
            format!(" ({most} of {}; report.md has all)", queries.len())
        } else {
            String::new()
        };
        let width = if most == MAX_QUERIES { 60 } else { 200 };
        (format!("{what}{cut}"), listing(results, shown, width))
    };
    let others = if changed.is_empty() { "Queries" } else { "Other queries" };
    let mut tables = vec![
        ("Runs that fired, with 95% intervals".to_owned(), by_arm(results, triggers)),
        ("By skill".to_owned(), by_skill(results, triggers)),
        list("Queries that changed, some perhaps by chance", changed),
        list(&format!("{others} with a miss, a false fire or an error"), wrong),
        ("Errors and retries".to_owned(), Table::of_invalid_runs(results)),
    ];
    tables.retain(|(_, table)| !table.is_empty());
    tables.into_iter().map(|(title, table)| (title + results.label(), table)).collect()
}
