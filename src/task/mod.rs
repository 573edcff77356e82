//! Tasks: a prompt, a world and checks. Every file format is read into this one model.

mod check;
mod document;
mod suite;
mod v1;

use serde::{Deserialize, Serialize};

pub use self::check::{Branches, Check, Comparison, Role, Rule, TraceRule, WorldRule};
pub use self::suite::{Sourced, is_task_file, load, parse, select, vet_ids};

/// The most trials of one task in one arm.
pub const MAX_SAMPLES: u32 = 1000;
pub const MAX_TIMEOUT_SECONDS: u32 = 3600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub measures: String,
    pub not_measured: String,
    pub prompt: String,
    /// Trials in each arm.
    pub samples: u32,
    pub timeout_seconds: u32,
    /// Where the agent starts, below the world's root.
    pub cwd: String,
    /// The lines of one bash script.
    pub setup: Vec<String>,
    pub checks: Vec<Check>,
    pub oracle: Oracle,
}

/// Scripted trajectories which prove that each check can pass and can fail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oracle {
    pub good: Vec<String>,
    pub bad: Vec<Mistake>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    /// The checks that must catch it.
    pub fails: Vec<String>,
    pub commands: Vec<String>,
}

impl Task {
    /// The first difference that would have given the agent another trial than `other` did.
    pub fn trial_difference(&self, other: &Task) -> Option<&'static str> {
        [
            ("prompt", self.prompt == other.prompt),
            ("setup", self.setup == other.setup),
            ("cwd", self.cwd == other.cwd),
        ]
        .into_iter()
        .find_map(|(key, same)| (!same).then_some(key))
    }

    /// Of all that decides what a trial of it scores.
    pub fn digest(&self) -> String {
        crate::id::sha256(serde_json::json!([self.prompt, self.setup, self.cwd, self.checks]).to_string())
    }

    /// The slash command that the prompt starts with, without its slash.
    pub fn slash_command(&self) -> Option<&str> {
        let word = self.prompt.strip_prefix('/')?.split(char::is_whitespace).next()?;
        (!word.is_empty() && !word.contains('/')).then_some(word)
    }
}
