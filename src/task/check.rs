//! What a check asks. `grade` answers it.

use serde::{Deserialize, Serialize};

use crate::pattern::Pattern;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub id: String,
    pub role: Role,
    #[serde(flatten)]
    pub rule: Rule,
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
