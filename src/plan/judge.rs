//! What the plan freezes about the judge. None of it is in the plan's hash, as no trial depends on it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::driver::Kind;
use crate::task::{Check, Criterion, OutsideRule, Rule, Task};
use crate::text::usd;
use crate::trace::Price;

/// With more criteria than this in one call, a model is apt to skip some.
pub const MAX_IN_ONE_CALL: usize = 20;
const DEFAULT_CAP_USD: f64 = 20.0;
/// A guess at the agent's prices, for a call that has yet to be made or never said what it cost.
const ASSUMED_PRICE: Price = Price { input: 3.0, output: 15.0, cached: None };
/// Of an answer to one criterion, for such a guess.
const ANSWER_TOKENS: usize = 150;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JudgeSettings {
    pub model: String,
    /// `None` is the agent's own CLI.
    pub url: Option<String>,
    pub price: Option<Price>,
    /// For a criterion that does not say.
    pub votes: u32,
    /// The most that it reads of one trial.
    pub input_kb: u32,
    pub timeout_seconds: u32,
    pub max_usd: f64,
}

impl Default for JudgeSettings {
    fn default() -> Self {
        JudgeSettings {
            model: Kind::default().judge_model.unwrap_or_default().to_owned(),
            url: None,
            price: None,
            votes: 1,
            input_kb: 400,
            timeout_seconds: 180,
            max_usd: DEFAULT_CAP_USD,
        }
    }
}

impl JudgeSettings {
    /// Whose answers they are. A server that moves to another address is the same judge.
    pub fn identity(&self) -> (&str, bool) {
        (&self.model, self.url.is_some())
    }

    /// All that can change a grade.
    pub fn grading(&self) -> ((&str, bool), u32, u32) {
        (self.identity(), self.votes, self.input_kb)
    }

    /// How many votes must agree.
    pub fn majority(&self, criterion: &Criterion) -> usize {
        criterion.votes.unwrap_or(self.votes) as usize / 2 + 1
    }

    /// The criteria that would share a call, as how many they are and the largest majority among them.
    pub fn groups<'a>(
        &self,
        criteria: impl Iterator<Item = (&'a Check, &'a Criterion)>,
    ) -> Vec<(usize, usize)> {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (check, criterion) in criteria {
            groups.entry((check.unscored, &criterion.context)).or_default().push(self.majority(criterion));
        }
        let calls = groups.values().flat_map(|group| group.chunks(MAX_IN_ONE_CALL));
        calls.map(|call| (call.len(), call.iter().copied().max().unwrap_or(1))).collect()
    }

    /// A guess at the cost of a call. `None` for an endpoint with no price.
    pub fn estimate(&self, bytes: usize, criteria: usize) -> Option<f64> {
        let price = if self.url.is_some() { self.price? } else { ASSUMED_PRICE };
        Some(price.of(bytes as f64 / 3.0, (criteria * ANSWER_TOKENS) as f64))
    }
}

impl fmt::Display for JudgeSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.url {
            Some(url) => write!(f, "{} at {url}", self.model),
            None => write!(f, "{} through the agent's CLI", self.model),
        }
    }
}

/// Each setting that differs, as its flag with both values.
pub(super) fn differences(from: &JudgeSettings, to: &JudgeSettings) -> Vec<String> {
    let shown = |judge: &JudgeSettings| {
        [
            ("--judge-model", judge.model.clone()),
            ("--judge-url", judge.url.clone().unwrap_or("agent".to_owned())),
            ("--judge-price", judge.price.map_or("none".to_owned(), |price| price.to_string())),
            ("--judge-votes", judge.votes.to_string()),
            ("--judge-input-kb", judge.input_kb.to_string()),
            ("--judge-timeout", judge.timeout_seconds.to_string()),
            ("--max-judge-usd", usd(judge.max_usd)),
        ]
    };
    let pairs = shown(from).into_iter().zip(shown(to)).filter(|(from, to)| from != to);
    pairs.map(|((flag, from), (_, to))| format!("{flag} from {from} to {to}")).collect()
}

/// The checks of `task` that the judge answers.
pub fn criteria(task: &Task) -> impl Iterator<Item = (&Check, &Criterion)> {
    task.checks.iter().filter_map(|check| match &check.rule {
        Rule::Outside(OutsideRule::Judge(criterion)) => Some((check, criterion)),
        _ => None,
    })
}

impl Plan {
    /// `None` if no check or persona needs one.
    pub fn judge_in_use(&self) -> Option<JudgeSettings> {
        let needed = self.tasks.iter().any(|task| criteria(task).next().is_some()) || self.has_personas();
        needed.then(|| self.judge.clone().unwrap_or_else(|| self.default_judge()))
    }

    pub fn default_judge(&self) -> JudgeSettings {
        let model = self.agent.kind.judge_model.unwrap_or(&self.agent.model).to_owned();
        JudgeSettings { model, ..JudgeSettings::default() }
    }

    pub fn has_personas(&self) -> bool {
        !self.ask_me && self.tasks.iter().any(|task| task.staging.conversation.persona.is_some())
    }

    pub fn has_verifiers(&self) -> bool {
        let mut checks = self.tasks.iter().flat_map(|task| &task.checks);
        checks.any(|check| matches!(check.rule, Rule::Outside(OutsideRule::Command(_))))
    }

    /// Whether grading has to start or call anything.
    pub fn has_outside_checks(&self) -> bool {
        self.has_verifiers() || self.judge_in_use().is_some()
    }
}
