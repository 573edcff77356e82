//! Every prompt through one router, and the counts that come of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::corpus::{Corpus, Prompt};
use super::rules::{Profile, Router, Tier};

const TOP_RULES: usize = 10;

type Counts = BTreeMap<String, usize>;

/// The names of the fields are those of `router-telemetry-v1`.
#[derive(Default, Serialize)]
pub struct Replay {
    pub per_trigger_hits: Counts,
    pub per_rule_activations: BTreeMap<Tier, Counts>,
    /// The rules of tier 1 that are active in the protected corpus.
    pub panel_b_untouchable_rules: BTreeSet<String>,
    /// And those of tier 2.
    pub panel_b_tier2_drivers: BTreeSet<String>,
    pub per_corpus_summary: Vec<Summary>,
    pub intended_vs_observed_match: Vec<Match>,
    pub unintended_activation_histogram: Vec<(String, usize)>,
    pub never_matched_tier1: BTreeSet<String>,
    pub intent_only_rules: BTreeSet<String>,
    /// How many the profile can load.
    #[serde(skip)]
    pub rules: usize,
}

#[derive(Serialize)]
pub struct Summary {
    pub corpus: String,
    pub prompts_replayed: usize,
    pub unique_rules_activated: usize,
    pub top_rules: Vec<(String, usize)>,
}

/// What a prompt loaded, against what its author expected.
#[derive(Serialize)]
pub struct Match {
    pub corpus: String,
    pub task: String,
    #[serde(skip)]
    pub prompt: String,
    intended: BTreeSet<String>,
    replay_opaque: BTreeSet<String>,
    hit: BTreeSet<String>,
    pub missed_intended: BTreeSet<String>,
    pub unintended_activations: BTreeSet<String>,
}

impl Replay {
    pub fn of(router: &Router, corpora: &[Corpus], profile: Profile, protected: &str) -> Replay {
        let mut replay = Replay::default();
        for corpus in corpora {
            replay.add(router, corpus, profile, corpus.name == protected);
        }
        let mut unintended = Counts::new();
        let matches = replay.intended_vs_observed_match.iter();
        matches.flat_map(|found| &found.unintended_activations).for_each(|id| count(&mut unintended, id));
        replay.unintended_activation_histogram = largest_first(unintended);
        for rule in router.rules(profile) {
            replay.rules += 1;
            let active = replay.per_rule_activations.get(&rule.tier);
            if rule.tier == Tier::One && active.is_none_or(|active| !active.contains_key(&rule.id)) {
                replay.never_matched_tier1.insert(rule.id.clone());
            }
            if rule.is_intent_only() {
                replay.intent_only_rules.insert(rule.id.clone());
            }
        }
        replay
    }

    fn add(&mut self, router: &Router, corpus: &Corpus, profile: Profile, is_protected: bool) {
        let mut in_corpus = Counts::new();
        for prompt in &corpus.prompts {
            let mut active = BTreeSet::new();
            for rule in router.rules(profile) {
                for trigger in rule.hits(prompt) {
                    count(&mut self.per_trigger_hits, &format!("{}::{}", rule.id, trigger.spelling));
                    if !active.insert(rule.id.clone()) {
                        continue;
                    }
                    count(self.per_rule_activations.entry(rule.tier).or_default(), &rule.id);
                    count(&mut in_corpus, &rule.id);
                    let panel = match rule.tier {
                        Tier::One => &mut self.panel_b_untouchable_rules,
                        Tier::Two => &mut self.panel_b_tier2_drivers,
                    };
                    panel.extend(is_protected.then(|| rule.id.clone()));
                }
            }
            self.intended_vs_observed_match.extend(Match::of(corpus, prompt, &active, &router.kernel));
        }
        self.per_corpus_summary.push(Summary {
            corpus: corpus.name.clone(),
            prompts_replayed: corpus.prompts.len(),
            unique_rules_activated: in_corpus.len(),
            top_rules: largest_first(in_corpus).into_iter().take(TOP_RULES).collect(),
        });
    }
}

impl Match {
    /// `None` for a prompt that names no rule.
    fn of(
        corpus: &Corpus,
        prompt: &Prompt,
        active: &BTreeSet<String>,
        kernel: &BTreeSet<String>,
    ) -> Option<Match> {
        let Prompt { intended, opaque, .. } = prompt;
        if intended.is_empty() && opaque.is_empty() {
            return None;
        }
        let (hit, absent): (BTreeSet<_>, BTreeSet<_>) =
            intended.iter().cloned().partition(|id| active.contains(id) || kernel.contains(id));
        Some(Match {
            corpus: corpus.name.clone(),
            task: prompt.id.clone(),
            prompt: prompt.text.clone(),
            intended: intended.clone(),
            replay_opaque: opaque.clone(),
            hit,
            missed_intended: &absent - opaque,
            unintended_activations: &(active - intended) - opaque,
        })
    }
}

fn count(counts: &mut Counts, key: &str) {
    *counts.entry(key.to_owned()).or_default() += 1;
}

/// Ties stay in order of id.
fn largest_first(counts: Counts) -> Vec<(String, usize)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, n)| Reverse(n));
    counts
}
