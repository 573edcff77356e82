//! The findings of a `triggers` batch, in words and tables that every format shares.

use super::escape::escape;
use super::headline::capital;
use super::markdown::{bullets, flagged_trials};
use super::table::Table;
use super::{Results, grounds, known, p_value, provenance};
use crate::analysis::Verdict;
use crate::analysis::triggers::{Loss, Paired, Query, Rate, Rates, Shift, Triggers};
use crate::plan::{CANDIDATE, watched};
use crate::stats::{ALPHA, FEWEST_UNITS, reaches};
use crate::text::{count, inert, one_line, points, some_of, span};

/// The most queries in one table on a terminal. `report.md` has them all.
const MAX_QUERIES: usize = 12;

pub(super) const LIMITS: [&str; 3] = [
    "A verdict or an interval counts each query once, and speaks of queries like these. Up to 1 verdict in 20 is false when nothing has changed.",
    "A description that was written to fit these very queries will do worse on others.",
    "They hold for this model and this agent, with only this plugin installed. They do not say whether the skill helps once it fires.",
];

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `8/9, 89% (57% to 98%)`.
fn rate(rate: &Rate) -> String {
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

/// `+40.0 points (interval +3.0 to +65.0)`.
fn change(shift: &Shift) -> String {
    let interval = shift.interval.map_or(" so far".to_owned(), |ends| format!(" (interval {})", span(ends)));
    known(shift.difference, |difference| format!("{} points{interval}", points(difference)))
}

fn advice(results: &Results, paired: &Paired) -> &'static str {
    let shifts = || paired.whole.each().map(|(_, shift)| shift);
    let has_errors = results.analysis.trials.scored < results.analysis.trials.recorded;
    match paired.verdict {
        Verdict::Incomplete if results.has_broken_plugin() => {
            "fix what kept the skill from loading, and run again"
        }
        Verdict::Incomplete if results.analysis.complete => "find out why its runs were errors",
        Verdict::Incomplete => "resume the batch",
        Verdict::Better | Verdict::Worse if results.plan.noise_warning().is_some() => {
            "both have the same files, so this is the false verdict that up to 1 batch in 20 gives"
        }
        Verdict::Better => "keep the change",
        Verdict::Worse => "read the queries that changed before you ship it",
        _ if !paired.losses.is_empty() => {
            "some of these queries clearly got worse, so read them before you ship it"
        }
        _ if shifts().any(|shift| shift.verdict == Verdict::Better) => match has_errors {
            true => "one rate is better, but the other slipped, or its errors could hide a slip",
            false => "one rate is better, but the other slipped, so weigh the queries that changed",
        },
        _ if shifts().any(|shift| shift.p_these_queries.is_some_and(|p| reaches(p, ALPHA))) => {
            "these queries clearly gained, but it takes more of them to speak of others"
        }
        _ => "no change was shown",
    }
}

pub(super) fn headline(results: &Results, triggers: &Triggers) -> String {
    let late = results.analysis.checks_changed.then_some("queries relabelled after the results were seen");
    let notes: Vec<&str> = results.plan.simulated.then_some("simulated").into_iter().chain(late).collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    let Some(paired) = triggers.comparisons.first() else {
        let arm = |(arm, rates): (&String, &Rates)| {
            format!(
                "in {arm}, recall is {} and false fires are {}",
                rate(&rates.positives),
                rate(&rates.negatives)
            )
        };
        let arms: Vec<String> = triggers.arms.iter().map(arm).collect();
        return format!("No verdict{notes}: {}; there is no base to compare with.", arms.join("; "));
    };
    let changes: Vec<String> =
        paired.whole.each().map(|(name, shift)| format!("{} in {name}", change(shift))).collect();
    format!(
        "{}{notes}: {} against {} is {}; {}.",
        capital(paired.verdict.as_str()),
        paired.arm,
        paired.against,
        changes.join(" and "),
        advice(results, paired)
    )
}

/// The lines under the headline, of which the gates' are first.
pub(super) fn grounds(results: &Results, triggers: &Triggers) -> Vec<String> {
    let mut lines: Vec<String> = results.analysis.gates.iter().map(grounds::gate).collect();
    let Some(paired) = triggers.comparisons.first() else { return lines };
    for (name, shift) in paired.whole.each().filter(|(_, shift)| shift.p.is_some()) {
        let Shift { better, worse, queries, level, .. } = *shift;
        let test = match better + worse {
            0 => String::new(),
            moved if moved < FEWEST_UNITS => format!("; a verdict needs {FEWEST_UNITS} or more to move"),
            _ => format!("; p {}, where a verdict needs {level} or less", p_value(shift.p)),
        };
        let these =
            shift.p_these_queries.filter(|&p| shift.verdict == Verdict::Inconclusive && reaches(p, ALPHA));
        let these =
            these.map(|p| format!(" On these very queries the change is clear (p {}).", p_value(Some(p))));
        lines.push(format!(
            "{}: {}. Of {}, {better} got better and {worse} worse{test}.{}",
            capital(name),
            shift.verdict.as_str(),
            count(queries, "query"),
            these.unwrap_or_default()
        ));
    }
    let losses: Vec<String> = paired.losses.iter().map(Loss::to_string).collect();
    lines.extend(
        (!losses.is_empty()).then(|| format!("Clearly worse on these very queries: {}.", some_of(&losses))),
    );
    let errors: u32 = triggers.arms.values().map(|rates| rates.errors).sum();
    lines.extend((errors > 0).then(|| {
        format!(
            "{}: left out of the rates, and counted against each verdict.",
            count(errors as usize, "error")
        )
    }));
    lines.extend((paired.rounds < results.plan.rounds()).then(|| {
        format!(
            "The verdict is that of the first {}. Those added since are in the rates; a new verdict takes a new --out.",
            count(paired.rounds as usize, "round")
        )
    }));
    lines
}

pub(super) fn warnings(results: &Results, triggers: &Triggers) -> Vec<String> {
    let is_silent = |rates: &Rates| rates.positives.triggered + rates.negatives.triggered == 0;
    let silent = triggers.skills.iter().filter(|(_, arms)| {
        arms.values().all(is_silent) && arms.values().any(|rates| rates.positives.of > 0)
    });
    let silent: Vec<&String> = silent.map(|(skill, _)| skill).collect();
    let mut warnings = Vec::new();
    if !silent.is_empty() {
        let all = triggers.arms.values().all(is_silent);
        warnings.push(format!(
            "{}, so its lack of false fires means nothing; read a run with `pairtrial show`, and check the front matter and --max-turns",
            if all { "no skill under test ever fired".to_owned() } else { format!("{} never fired", some_of(&silent)) }
        ));
    }
    let checks = || results.plan.tasks.iter().flat_map(|task| &task.checks);
    let built_in = results.ledger.calibrated(None).into_iter().flat_map(|calibration| &calibration.skills);
    let shared: Vec<&String> =
        built_in.filter(|name| checks().any(|check| watched(check).contains(name))).collect();
    warnings.extend((!shared.is_empty()).then(|| {
        format!(
            "the agent has a skill of its own named {}, and a call to that counts as a fire too",
            some_of(&shared)
        )
    }));
    warnings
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
pub(super) fn tables(results: &Results, triggers: &Triggers, most: usize) -> Vec<(String, Table)> {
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

pub(super) fn text(results: &Results, triggers: &Triggers) -> String {
    let top = [vec![headline(results, triggers)], grounds(results, triggers)].concat().join("\n  ");
    let mut blocks = vec![top, format!("{}\n{}", results.status(), results.spend())];
    let tables = tables(results, triggers, MAX_QUERIES);
    blocks.extend(tables.iter().map(|(title, table)| format!("{title}:\n{}", table.text())));
    let warnings: Vec<String> =
        results.warnings().iter().map(|warning| format!("warning: {warning}")).collect();
    blocks.extend((!warnings.is_empty()).then(|| warnings.join("\n")));
    inert(&blocks.join("\n\n"))
}

pub(super) fn markdown(results: &Results, triggers: &Triggers) -> String {
    let label = results.label();
    let mut blocks = vec![
        format!("# pairtrial report{label}: triggers"),
        format!("**{}**", escape(&headline(results, triggers))),
        bullets(grounds(results, triggers)),
        results.status(),
        bullets(results.warnings().iter().map(|warning| format!("Warning: {warning}."))),
    ];
    for (title, table) in tables(results, triggers, usize::MAX) {
        blocks.extend([format!("## {title}"), table.markdown()]);
    }
    blocks.extend(flagged_trials(results));
    blocks.extend([
        format!("## Provenance{label}"),
        bullets(provenance::lines(results)),
        provenance::arms(results).markdown(),
        "## What these figures do not show".to_owned(),
        bullets(LIMITS.map(String::from)),
    ]);
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}
