//! Passed, failed or inconclusive, and why.

use serde::{Deserialize, Serialize};

use crate::text::some_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Inconclusive,
    Failed,
}

/// A verdict with its grounds. Only [`Ruling::new`] makes one, so the fields agree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    passed: bool,
    verdict: Verdict,
    /// Clauses for a person. None if it passed.
    reasons: Vec<String>,
}

impl Ruling {
    /// A failure stands whatever else is in doubt.
    pub fn new(failures: Vec<String>, doubts: Vec<String>) -> Ruling {
        let verdict = match (failures.is_empty(), doubts.is_empty()) {
            (false, _) => Verdict::Failed,
            (true, false) => Verdict::Inconclusive,
            (true, true) => Verdict::Passed,
        };
        Ruling { passed: verdict == Verdict::Passed, verdict, reasons: [failures, doubts].concat() }
    }

    /// Passes only if every part does.
    pub fn all<'a>(parts: impl IntoIterator<Item = &'a Ruling>) -> Ruling {
        let (mut failures, mut doubts) = (Vec::new(), Vec::new());
        for part in parts {
            let list = if part.verdict == Verdict::Failed { &mut failures } else { &mut doubts };
            list.extend(part.reasons.iter().cloned());
        }
        Ruling::new(failures, doubts)
    }

    /// The same ruling, with each reason saying what it is about.
    pub fn about(&self, subject: &str) -> Ruling {
        let reasons = self.reasons.iter().map(|reason| format!("in {subject}, {reason}")).collect();
        Ruling { reasons, ..*self }
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn reasons(&self) -> &[String] {
        &self.reasons
    }
}

/// One reason that names all of `items`, or no reason if there are none.
pub fn naming<S: AsRef<str>>(items: &[S], reason: impl FnOnce(String) -> String) -> Vec<String> {
    if items.is_empty() { Vec::new() } else { vec![reason(listed(items))] }
}

/// As a sentence lists them: `a, b and c`.
pub fn listed<S: AsRef<str>>(items: &[S]) -> String {
    match items {
        [first @ .., last] if (1..5).contains(&first.len()) => {
            format!("{} and {}", some_of(first), last.as_ref())
        }
        _ => some_of(items),
    }
}
