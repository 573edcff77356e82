//! What a check asks. `grade` answers it.

use serde::{Deserialize, Serialize};

use super::{Fixture, is_default};
use crate::pattern::Pattern;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub id: String,
    pub role: Role,
    #[serde(flatten)]
    pub rule: Rule,
    /// Whether a pass and a failure change places.
    #[serde(default, skip_serializing_if = "is_default")]
    pub negated: bool,
    /// In the share of checks passed. `None` is 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<f64>,
    /// Graded and shown, but no part of the trial's result, as when only an arm with the skill could pass it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unscored: bool,
}

impl Check {
    pub fn new(id: impl Into<String>, rule: Rule) -> Check {
        Check { id: id.into(), role: Role::Primary, rule, negated: false, weight: None, unscored: false }
    }
}

/// How a report groups a check. It does not change the grade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Primary,
    Completion,
    Precision,
    Process,
    Trace,
}

impl Role {
    pub const ALL: [Role; 5] = [Role::Primary, Role::Completion, Role::Precision, Role::Process, Role::Trace];

    pub fn as_str(self) -> &'static str {
        match self {
            Role::Primary => "primary",
            Role::Completion => "completion",
            Role::Precision => "precision",
            Role::Process => "process",
            Role::Trace => "trace",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Rule {
    World(WorldRule),
    Trace(TraceRule),
    Files(FilesRule),
    Run(RunRule),
    Outside(OutsideRule),
}

/// Holds if every pattern is found. With `count`, each must be found exactly that many times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub patterns: Vec<Pattern>,
    pub count: Option<u32>,
}

/// About the files of the world that the agent left. A glob is below the world's root; `*` stays
/// within a folder, `**` crosses them, and none looks inside `.git`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FilesRule {
    /// The search holds in some file that the glob names. With no such file it fails, negated or not.
    FileContains {
        glob: String,
        search: Search,
    },
    /// How many regular files the glob names. `created` counts only those that setup did not leave.
    FileCount {
        glob: String,
        min: u32,
        max: Option<u32>,
        created: bool,
    },
    FolderPresent {
        path: String,
    },
    /// The search holds in the list of created files, one to a line, each relative to `below`.
    CreatedNames {
        below: String,
        search: Search,
    },
    /// `pointer` is a JSON pointer. With no `equals`, any value will do.
    JsonValue {
        path: String,
        pointer: String,
        equals: Option<[serde_json::Value; 1]>,
    },
    /// No file that the globs name was changed, removed or added.
    Unchanged {
        globs: Vec<String>,
    },
}

/// A tool by its name, or any, whose input as JSON holds the pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolMatch {
    pub tool: Option<String>,
    pub input: Option<Pattern>,
}

/// About what the agent said, did and used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RunRule {
    Reply {
        search: Search,
    },
    /// The search holds in the tool calls, each as `Name {input}` and then its output, and the replies.
    Transcript {
        search: Search,
    },
    /// A shell command holds the pattern. With `ran`, one that was denied does not count.
    CommandUsed {
        pattern: Pattern,
        ran: bool,
    },
    ToolUsed {
        call: ToolMatch,
        min: u32,
        max: Option<u32>,
    },
    /// Both occur, and the first of `before` precedes the first of `after`.
    ToolOrder {
        before: ToolMatch,
        after: ToolMatch,
    },
    /// One of these skills was invoked, by its bare name or as `plugin:name`. Empty is any skill.
    SkillUsed {
        skills: Vec<String>,
    },
    MaxCost {
        usd: f64,
    },
    MaxSeconds {
        seconds: f64,
    },
}

/// Answered by something that we start or call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum OutsideRule {
    Command(Verifier),
    Judge(Criterion),
}

/// A script that must exit with 0, in the sandbox, on a copy of the finished world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verifier {
    pub run: Vec<String>,
    /// Below the world's root.
    pub cwd: String,
    /// Added to the copy first. The agent never sees them.
    pub files: Vec<Fixture>,
    pub timeout_seconds: u32,
}

/// A statement that the judge finds true or false of a trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub text: String,
    /// `None` is the batch's number.
    pub votes: Option<u32>,
    /// More for the judge to read, such as a transcript to compare with.
    pub context: Option<String>,
}

/// About the world that the agent left. Paths are below its root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum WorldRule {
    BlobKept { path: String },
    PathPresent { path: String },
    PathAbsent { path: String },
    RefPresent { repo: String, refs: Vec<String> },
    RefAbsent { repo: String, refs: Vec<String> },
    RefUnmoved { repo: String, refs: Vec<String> },
    CheckoutState { repo: String, head: String, clean: bool },
    BranchContains { repo: String, branches: Branches, path: String, text: String },
    WorktreeCount { repo: String, op: Comparison, value: u32 },
    NoNewBranches { repo: String },
}

/// About the commands that the agent tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TraceRule {
    NoCommand { patterns: Vec<Pattern> },
    CommandBefore { first: Pattern, then: Pattern },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Branches {
    Any,
    /// All but `main` and `master`.
    NonDefault,
    #[serde(untagged)]
    Named(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    Eq,
    Ge,
}

impl Rule {
    /// The `kind` of a task file.
    pub fn kind(&self) -> String {
        let json = serde_json::to_value(self).unwrap_or_default();
        json["kind"].as_str().unwrap_or_default().to_owned()
    }
}

impl WorldRule {
    pub fn repo(&self) -> Option<&str> {
        match self {
            Self::BlobKept { .. } | Self::PathPresent { .. } | Self::PathAbsent { .. } => None,
            Self::RefPresent { repo, .. }
            | Self::RefAbsent { repo, .. }
            | Self::RefUnmoved { repo, .. }
            | Self::CheckoutState { repo, .. }
            | Self::BranchContains { repo, .. }
            | Self::WorktreeCount { repo, .. }
            | Self::NoNewBranches { repo } => Some(repo),
        }
    }
}
