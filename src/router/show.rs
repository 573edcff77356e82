//! A replay for a terminal: one line, then what to look at.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::changes::{Change, Changes};
use super::input::Version;
use super::replay::{Match, Replay};
use super::report::Report;
use crate::report::Table;
use crate::text::{count, inert, one_line, some_of};

/// The most rows of a table. The JSON has them all.
const MAX_ROWS: usize = 40;
const PROMPT_WIDTH: usize = 40;

pub fn summary(report: &Report) -> String {
    let replay = &report.replay;
    let prompts = replay.per_corpus_summary.iter().map(|corpus| corpus.prompts_replayed).sum();
    let active: usize = replay.per_rule_activations.values().map(BTreeMap::len).sum();
    let at = report.candidate.as_ref().filter(|version| version.commit.is_some());
    let at = at.map(|version| format!(" at {}", name(version))).unwrap_or_default();
    let mut line = format!(
        "Replayed {}{at}: {active} of {} activated",
        count(prompts, "prompt"),
        count(replay.rules, "rule")
    );
    // With nothing intended, "0 missed" would read as a pass.
    if !replay.intended_vs_observed_match.is_empty() {
        let missed =
            replay.intended_vs_observed_match.iter().filter(|found| !found.missed_intended.is_empty());
        line += &format!(", and {} missed an intended rule", count(missed.count(), "prompt"));
    }
    if let Some((changes, base)) = report.changes.as_ref().zip(report.base.as_ref()) {
        let kernel_is_same = changes.kernel_gained.is_empty() && changes.kernel_lost.is_empty();
        let kernel = if kernel_is_same { "" } else { "the kernel and " };
        line +=
            &format!(". Against {}, {kernel}{} changed", name(base), count(changes.prompts.len(), "prompt"));
        let lost = changes.prompts.iter().filter(|change| !change.intended_lost.is_empty()).count();
        if lost > 0 {
            line += &format!(", and {lost} lost an intended rule");
        }
    }
    inert(&(line + "."))
}

pub fn text(report: &Report) -> String {
    let replay = &report.replay;
    let changes = report.changes.iter().flat_map(changes);
    let dead = &replay.never_matched_tier1 - &replay.intent_only_rules;
    let rest = [
        mismatches(replay),
        rules(report),
        corpora(replay),
        listed("Never matched, in tier 1", &dead),
        listed("Loaded only by intent, which replay cannot see", &replay.intent_only_rules),
    ];
    let blocks: Vec<String> = [summary(report)].into_iter().chain(changes.chain(rest).flatten()).collect();
    inert(&blocks.join("\n\n"))
}

fn name(version: &Version) -> &str {
    if version.commit.is_some() { &version.reference } else { "the working tree" }
}

fn changes(changes: &Changes) -> [Option<String>; 3] {
    let mut prompts: Vec<&Change> = changes.prompts.iter().collect();
    prompts.sort_by_key(|change| change.intended_lost.is_empty());
    let marked = |all: &BTreeSet<String>, intended: &BTreeSet<String>| {
        ids(intended.iter().map(|id| format!("{id} (intended)")).chain(all - intended))
    };
    let rows = prompts.iter().map(|change| {
        [
            format!("{}/{}", change.corpus, change.task),
            marked(&change.lost, &change.intended_lost),
            marked(&change.gained, &change.intended_gained),
            one_line(&change.prompt, PROMPT_WIDTH),
        ]
    });
    [
        listed("No longer always on", &changes.kernel_lost),
        listed("Now always on", &changes.kernel_gained),
        table("Prompts whose rules changed", ["prompt", "lost", "gained", "text"], rows),
    ]
}

fn mismatches(replay: &Replay) -> Option<String> {
    let differs =
        |found: &&Match| !found.missed_intended.is_empty() || !found.unintended_activations.is_empty();
    let mut prompts: Vec<&Match> = replay.intended_vs_observed_match.iter().filter(differs).collect();
    prompts.sort_by_key(|found| found.missed_intended.is_empty());
    let rows = prompts.iter().map(|found| {
        [
            format!("{}/{}", found.corpus, found.task),
            ids(found.missed_intended.clone()),
            ids(found.unintended_activations.clone()),
            one_line(&found.prompt, PROMPT_WIDTH),
        ]
    });
    table("Prompts that did not load what was intended", ["prompt", "missed", "unintended", "text"], rows)
}

fn rules(report: &Report) -> Option<String> {
    let replay = &report.replay;
    let unintended: BTreeMap<_, _> = replay.unintended_activation_histogram.iter().cloned().collect();
    let tiers = replay.per_rule_activations.iter();
    let mut rules: Vec<_> =
        tiers.flat_map(|(tier, rules)| rules.iter().map(move |(id, n)| (id, *tier, *n))).collect();
    rules.sort_by_key(|&(id, _, prompts)| (Reverse(prompts), id));
    let rows = rules.iter().map(|&(id, tier, prompts)| {
        let is_protected =
            replay.panel_b_untouchable_rules.contains(id) || replay.panel_b_tier2_drivers.contains(id);
        let protector = report.protected_corpus.as_ref().filter(|_| is_protected);
        [
            id.clone(),
            (tier as u8).to_string(),
            prompts.to_string(),
            unintended.get(id).unwrap_or(&0).to_string(),
            protector.map(|corpus| format!("protected by {corpus}")).unwrap_or_default(),
        ]
    });
    table("Rules activated", ["rule", "tier", "prompts", "unintended", ""], rows)
}

/// The summary says as much of a single corpus.
fn corpora(replay: &Replay) -> Option<String> {
    let rows = replay.per_corpus_summary.iter().map(|corpus| {
        [
            corpus.corpus.clone(),
            corpus.prompts_replayed.to_string(),
            corpus.unique_rules_activated.to_string(),
            ids(corpus.top_rules.iter().take(3).map(|(id, prompts)| format!("{id} ({prompts})"))),
        ]
    });
    table("Corpora", ["corpus", "prompts", "rules", "most often"], rows)
        .filter(|_| replay.per_corpus_summary.len() > 1)
}

fn ids(ids: impl IntoIterator<Item = String>) -> String {
    let ids: Vec<String> = ids.into_iter().collect();
    if ids.is_empty() { "-".to_owned() } else { some_of(&ids) }
}

fn listed(title: &str, ids: &BTreeSet<String>) -> Option<String> {
    let ids: Vec<String> = ids.iter().map(|id| one_line(id, 100)).collect();
    (!ids.is_empty()).then(|| format!("{title}: {}", ids.join(", ")))
}

/// `None` if it has no row.
fn table<const N: usize>(
    title: &str,
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Option<String> {
    let (mut table, more) = (Table::new(heading), rows.len().saturating_sub(MAX_ROWS));
    rows.take(MAX_ROWS).for_each(|row| table.row(row.map(|cell| one_line(&cell, 200))));
    let more = if more > 0 { format!("\n  and {more} more, which --json lists") } else { String::new() };
    (!table.is_empty()).then(|| format!("{title}:\n{}{more}", table.text()))
}
