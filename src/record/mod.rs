//! What a batch keeps about its runs: evidence, and the records graded from it.

mod answers;
mod evidence;
mod ledger;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::answers::{Answers, JudgeCall, JudgeSpend, Vote};
pub use self::evidence::{Aftermath, Evidence, Expected, Installed, Slimmed, Start, Underway};
pub use self::ledger::{Attempt, Calibration, Ledger, Spend};
use crate::fs::Stored;
use crate::id::TrialId;
use crate::task::Check;
use crate::trace::Tokens;
use crate::world::Snapshot;

/// The length of `result_excerpt`.
pub const EXCERPT_CHARS: usize = 300;

/// In rising order of precedence: a trial has the highest outcome that any of its reasons calls for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The agent finished, and the checks decide.
    #[default]
    Graded,
    /// The agent ran into a limit. A failure.
    Limit,
    /// The trial was not what its arm claims. Missing.
    Contaminated,
    /// The service or the machine failed. Missing, and tried again.
    Infrastructure,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Outcome::Graded => "graded",
            Outcome::Limit => "limit",
            Outcome::Contaminated => "contaminated",
            Outcome::Infrastructure => "infrastructure",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Pass,
    Fail,
    #[serde(rename = "n/a")]
    NotApplicable,
    /// The grader could not tell.
    Ungraded,
}

impl Mark {
    pub fn as_str(self) -> &'static str {
        match self {
            Mark::Pass => "pass",
            Mark::Fail => "fail",
            Mark::NotApplicable => "n/a",
            Mark::Ungraded => "ungraded",
        }
    }
}

/// The answer to one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grade {
    pub result: Mark,
    pub detail: String,
}

impl Grade {
    pub fn new(result: Mark, detail: impl Into<String>) -> Grade {
        Grade { result, detail: detail.into() }
    }

    pub fn passes_if(passed: bool, detail: impl Into<String>) -> Grade {
        Grade::new(if passed { Mark::Pass } else { Mark::Fail }, detail)
    }
}

/// By the check's id.
pub type Grades = BTreeMap<String, Grade>;

/// Whether the skill that a check of activation watches for was started, wanted or not.
pub fn fired(check: &Check, grades: &Grades) -> Option<bool> {
    let mark = grades.get(&check.id)?.result;
    matches!(mark, Mark::Pass | Mark::Fail).then_some((mark == Mark::Pass) != check.negated)
}

/// The grade of one trial. Scripts read these keys; `docs/batches.md` describes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub trial: TrialId,
    pub treatment: String,
    pub plan_hash: String,
    pub checks_hash: String,
    pub graded_by: String,
    pub outcome: Outcome,
    pub passed: Option<bool>,
    pub valid: bool,
    pub invalid_reasons: Vec<String>,
    /// The reasons again, for a person.
    pub cause: Option<String>,
    pub suspect_paths: Vec<String>,
    pub isolation: Isolation,
    pub sandbox: String,
    pub checks: Grades,
    pub cost_usd: Option<f64>,
    /// What is known of the cost, if the whole is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial_cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    pub turns: Option<u64>,
    pub continuations: Option<u32>,
    pub seconds: Option<f64>,
    pub exit_code: Option<i32>,
    pub run: RunFacts,
    pub canary: String,
    pub snapshot: Snapshot,
    pub plugin_dir: Option<PathBuf>,
    pub max_utilization: Option<f64>,
    pub skills_invoked: Vec<String>,
    pub bash_commands: usize,
    pub result_excerpt: Option<String>,
}

impl Stored for Record {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Isolation {
    pub hooks: Vec<String>,
    #[serde(default)]
    pub failed_hooks: Vec<String>,
    pub model: Option<String>,
    pub plugins: Option<Vec<String>>,
    pub used_login: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunFacts {
    pub timed_out: bool,
    /// Whether it is a trigger query that was stopped at its skill, or at its last turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_early: bool,
    pub cleanup_confirmed: bool,
    pub export_changes: Vec<String>,
    pub transcripts: Vec<String>,
    pub session_files: Vec<String>,
    pub evidence_version: u32,
    pub agent_version: String,
    pub credential_in: Option<String>,
    /// The types of event that the driver did not know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_events: Vec<String>,
}

impl Record {
    /// The ids of the checks with this mark.
    pub fn marked(&self, mark: Mark) -> Vec<&str> {
        self.checks.iter().filter(|(_, grade)| grade.result == mark).map(|(id, _)| id.as_str()).collect()
    }

    /// Whether the plugin's own files kept it from loading, so that a resume would fare no better.
    pub fn has_broken_plugin(&self) -> bool {
        self.invalid_reasons
            .iter()
            .any(|reason| ["plugin_load_error", "skill_not_loaded"].contains(&&**reason))
    }

    /// The result in a few words, such as `fail: tree_clean`.
    pub fn summary(&self) -> String {
        match (self.outcome, self.passed) {
            (Outcome::Graded, Some(true)) => "pass".to_owned(),
            (Outcome::Graded, Some(false)) => format!("fail: {}", self.marked(Mark::Fail).join(", ")),
            (Outcome::Graded, None) if self.marked(Mark::Ungraded).is_empty() => "done".to_owned(),
            (Outcome::Graded, None) => format!("ungraded: {}", self.marked(Mark::Ungraded).join(", ")),
            (outcome, _) => format!("{}: {}", outcome.as_str(), self.invalid_reasons.join(", ")),
        }
    }
}

/// Whether the exports are still what the plan froze.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Integrity {
    /// `None` if there is no export, or no manifest to test one against.
    pub unchanged: Option<bool>,
    /// Paths, by arm.
    pub changed: BTreeMap<String, Vec<String>>,
}

impl Stored for Integrity {
    const FORMAT: u32 = 1;
}
