//! The findings of a `triggers` batch, in words that every format shares.

mod tables;

pub(super) use self::tables::tables;
use self::tables::{MAX_QUERIES, rate};
use super::escape::escape;
use super::headline::capital;
use super::markdown::{bullets, flagged_trials};
use super::{Results, grounds, known, p_value, provenance};
use crate::analysis::Verdict;
use crate::analysis::triggers::{Loss, Paired, Rates, Shift, Triggers};
use crate::plan::watched;
use crate::stats::FEWEST_UNITS;
use crate::text::{count, inert, points, some_of, span};

pub(super) const LIMITS: [&str; 3] = [
    "A verdict or an interval counts each query once, and speaks of queries like these. Up to 1 verdict in 20 is false when nothing has changed.",
    "A description that was written to fit these very queries will do worse on others.",
    "They hold for this model and this agent, with only this plugin installed. They do not say whether the skill helps once it fires.",
];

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
            true => "one rate is better, but the other slipped too far, or the errors could hide a loss",
            false => "one rate is better, but the other slipped too far, so weigh the queries that changed",
        },
        _ if shifts().any(|shift| shift.is_clear() && shift.slip.is_some()) => {
            "some of these queries got worse, so read them before you ship it"
        }
        _ if shifts().any(Shift::is_clear) => {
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
    let is_kept = paired.verdict == Verdict::Better && results.plan.noise_warning().is_none();
    let slip = paired.whole.slip().filter(|_| is_kept).map(|(name, slip)| {
        format!("{name} slipped by {:.1} points, perhaps by chance, so if you can bear that, ", slip * 100.0)
    });
    let changes: Vec<String> =
        paired.whole.each().map(|(name, shift)| format!("{} in {name}", change(shift))).collect();
    format!(
        "{}{notes}: {} against {} is {}; {}{}.",
        capital(paired.verdict.as_str()),
        paired.arm,
        paired.against,
        changes.join(" and "),
        slip.unwrap_or_default(),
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
            shift.p_these_queries.filter(|_| shift.verdict == Verdict::Inconclusive && shift.is_clear());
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
