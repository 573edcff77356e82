//! Drivers. Each knows one agent: how to start a run, and how to read its output. None spawns a
//! trial; that is the supervisor's job.

pub mod claude;
mod json;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::process::Launch;
use crate::secret::Secrets;
use crate::task::Staging;
use crate::trace::Decoder;
use crate::world::Workspace;

/// What the plan freezes about the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub kind: Kind,
    /// As the user gave it, which may be an alias.
    pub model: String,
    pub effort: Option<String>,
    /// For one run.
    pub max_budget_usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Claude,
}

impl Kind {
    /// Whether this `--version` is from the agent itself, and not from a stand-in.
    pub fn is_real(self, version: &str) -> bool {
        match self {
            Kind::Claude => version.contains(claude::SIGNATURE),
        }
    }

    pub fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Kind::Claude => Box::new(claude::StreamDecoder::default()),
        }
    }
}

/// One run to start.
pub struct Run<'a> {
    pub agent: &'a Agent,
    /// The full name, once calibration has resolved it.
    pub model: &'a str,
    pub workspace: &'a Workspace,
    /// Below the world's root.
    pub cwd: &'a str,
    pub prompt: &'a str,
    /// The plugin's folder in the workspace, and whether the agent may change it.
    pub plugin: Option<(&'a str, bool)>,
    /// Whether the plugin's MCP servers start.
    pub plugin_mcp: bool,
    /// On for calibration, and for a task with instructions of its own.
    pub instruction_files: bool,
    pub staging: &'a Staging,
}

/// One question for the model, with no tools, plugin or instructions.
pub struct Question<'a> {
    pub model: &'a str,
    pub max_budget_usd: f64,
    pub workspace: &'a Workspace,
    pub system: &'a str,
    pub prompt: &'a str,
}

/// An agent that is installed and logged in.
pub trait Driver: Send + Sync {
    fn version(&self) -> &str;

    /// Whether runs share the user's own login, which weakens their isolation.
    fn uses_login(&self) -> bool;

    /// Every credential that a run is given, as it is now.
    fn secrets(&self) -> Secrets;

    /// What must run outside the sandbox before a run can start, if anything, and where.
    fn upkeep(&self) -> Result<Option<(Workspace, Launch)>>;

    fn launch(&self, run: &Run) -> Launch;

    /// Its output is read like that of a run.
    fn ask(&self, question: &Question) -> Launch;

    /// The file that the agent would take instructions from, if they were on.
    fn instruction_file(&self) -> &'static str;

    /// Where a run leaves its transcripts, below its workspace.
    fn transcript_folder(&self) -> &'static Path;
}
