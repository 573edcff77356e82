//! Tasks: a prompt, a world and checks. Every file format is read into this one model.

mod check;
mod conversation;
pub mod document;
mod origin;
mod suite;
mod v1;
pub mod v2;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::check::*;
pub use self::conversation::{Answer, Conversation};
pub use self::origin::{Origin, Sourced};
pub use self::suite::{is_task_file, load, parse, select, vet_ids};

/// The most trials of one task in one arm.
pub const MAX_SAMPLES: u32 = 1000;
pub const MAX_TIMEOUT_SECONDS: u32 = 3600;
/// For a task that does not say.
pub const DEFAULT_SAMPLES: u32 = 10;
pub const DEFAULT_TIMEOUT_SECONDS: u32 = 600;
/// Where the agent starts, in a task that does not say.
pub const DEFAULT_CWD: &str = "project";

/// A key at its default is not stored, so that adding one changes no hash.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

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
    /// Empty if the task has none.
    pub oracle: Oracle,
    #[serde(default, skip_serializing_if = "is_default")]
    pub staging: Staging,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scoring: Scoring,
    /// What a good answer is like. Only the judge sees it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub split: Option<Split>,
}

/// What shapes a trial, beside its prompt and setup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Staging {
    /// Put in the world before `setup` runs.
    pub files: Vec<Fixture>,
    /// The lines of a script that runs once, and whose home every trial starts with.
    pub prepare: Vec<String>,
    pub max_turns: Option<u32>,
    /// The text of the agent's instruction file, in `cwd`.
    pub instructions: Option<String>,
    /// Added to the agent's own system prompt.
    pub system_prompt: Option<String>,
    /// Every name starts with `EVAL_`.
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: Conversation,
    /// The run is stopped, and graded, once one of these has started.
    #[serde(skip_serializing_if = "is_default")]
    pub until_skills: Vec<String>,
    /// Whether a copy of one world may stand for the setup. `None` goes by the setup's words.
    #[serde(skip_serializing_if = "is_default")]
    pub reuse_world: Option<bool>,
}

/// A file that a task brings with it. The plan holds a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fixture {
    /// Below the world's root.
    pub path: String,
    #[serde(flatten)]
    pub content: Content,
    pub executable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    #[serde(with = "hex::serde")]
    Hex(Vec<u8>),
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Content {
        String::from_utf8(bytes).map_or_else(|error| Content::Hex(error.into_bytes()), Content::Text)
    }
}

/// What one trial scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scoring {
    /// 1 if no check failed, and otherwise 0.
    #[default]
    All,
    /// The weighted share of its checks that passed.
    Share,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

/// Scripted trajectories which prove that each check can pass and can fail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Oracle {
    pub good: Vec<String>,
    pub bad: Vec<Mistake>,
    /// What the good trajectory says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    /// The checks that must catch it.
    pub fails: Vec<String>,
    pub commands: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<String>,
}

impl Oracle {
    /// The good one and the bad ones, or none if the task has no oracle.
    pub fn trajectories(&self) -> usize {
        if is_default(self) { 0 } else { 1 + self.bad.len() }
    }
}

impl Task {
    /// With an empty folder for a world, and no checks.
    pub fn new(id: impl Into<String>, prompt: impl Into<String>) -> Task {
        Task {
            id: id.into(),
            measures: String::new(),
            not_measured: String::new(),
            prompt: prompt.into(),
            samples: DEFAULT_SAMPLES,
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            cwd: DEFAULT_CWD.to_owned(),
            setup: vec![format!("mkdir -p {DEFAULT_CWD}")],
            checks: Vec::new(),
            oracle: Oracle::default(),
            staging: Staging::default(),
            scoring: Scoring::default(),
            reference: None,
            tags: Vec::new(),
            split: None,
        }
    }

    /// The first difference that would have given the agent another trial than `other` did.
    pub fn trial_difference(&self, other: &Task) -> Option<&'static str> {
        [
            ("prompt", self.prompt == other.prompt),
            ("setup", self.setup == other.setup),
            ("cwd", self.cwd == other.cwd),
            ("fixtures or settings", self.staging == other.staging),
        ]
        .into_iter()
        .find_map(|(key, same)| (!same).then_some(key))
    }

    /// Of all that decides what a trial of it scores.
    pub fn digest(&self) -> String {
        let mut recipe = serde_json::json!([self.prompt, self.setup, self.cwd, self.checks]).to_string();
        let later = (&self.staging, self.scoring, &self.reference);
        if later != (&Staging::default(), Scoring::All, &None) {
            recipe += &serde_json::json!(later).to_string();
        }
        crate::id::sha256(recipe)
    }

    pub fn slash_command(&self) -> Option<&str> {
        slash_command(&self.prompt)
    }

    /// Those of all that the script has the user say.
    pub fn slash_commands(&self) -> impl Iterator<Item = &str> {
        let talk = &self.staging.conversation;
        let answers = talk.answers.iter().filter_map(|answer| answer.say.as_ref());
        [&self.prompt]
            .into_iter()
            .chain(&talk.follow_ups)
            .chain(answers)
            .filter_map(|text| slash_command(text))
    }
}

/// The one that a message starts with, without its slash.
fn slash_command(text: &str) -> Option<&str> {
    let word = text.strip_prefix('/')?.split(char::is_whitespace).next()?;
    (!word.is_empty() && !word.contains('/')).then_some(word)
}
