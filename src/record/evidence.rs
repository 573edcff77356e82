//! What was seen of a run. None of it is a judgement, and it never changes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::export::Plugin;
use crate::fs::Stored;
use crate::id::TrialId;
use crate::process::Ending;
use crate::trace::Watch;
use crate::world::{Dropped, Snapshot};

/// With the stream and the world beside it, all that grading needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub trial: TrialId,
    pub plan_hash: String,
    pub start: Start,
    pub aftermath: Aftermath,
    /// From a file of its own, as evidence never changes.
    #[serde(skip)]
    pub slimmed: Option<Slimmed>,
}

impl Stored for Evidence {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

/// Stands in a trial's folder until its evidence does, so that a crash loses no finished run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Underway {
    /// Its folder's name under `live`.
    pub workspace: String,
    pub start: Start,
    /// Of the secrets that the run was given.
    pub fingerprint: String,
    /// Set once the run is cut short, and again once the agent is gone.
    pub ending: Option<Ending>,
    /// Whether more may follow the agent's last word: another turn, or a postscript.
    #[serde(default)]
    pub open_ended: bool,
}

impl Stored for Underway {
    const FORMAT: u32 = 1;
}

/// Stands beside the evidence of a trial whose world has had folders emptied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slimmed {
    pub dropped: Vec<Dropped>,
    /// Of the rest, taken while the world was known to be whole.
    pub world_outline: String,
}

impl Stored for Slimmed {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

/// What was known when the agent started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub at: String,
    pub by: String,
    pub agent_version: String,
    pub used_login: bool,
    /// The path at which the agent saw its world.
    pub world: PathBuf,
    pub expected: Expected,
    pub watch: Watch,
    pub snapshot: Snapshot,
}

/// What the agent should say that it loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expected {
    /// `None` in calibration, which is what resolves an alias.
    pub model: Option<String>,
    pub plugin: Option<Installed>,
    /// The skills of the other arms, for an arm with no plugin.
    pub absent_skills: Vec<String>,
    /// Whether the agent was given the skills one by one, and no plugin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loose_skills: bool,
    /// Whether the agent is one that saves none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_transcript: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installed {
    #[serde(flatten)]
    pub plugin: Plugin,
    pub dir: PathBuf,
}

/// What was found once the agent was gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aftermath {
    pub ending: Ending,
    pub stream_sha256: String,
    /// See [`crate::world::World::outline`].
    pub world_outline: Option<String>,
    /// The end of the agent's stderr.
    pub stderr: String,
    /// Paths in the trial's copy of the plugin.
    pub export_changes: Vec<String>,
    /// Below the trial's folder, as are `session_files`.
    pub transcripts: Vec<String>,
    /// The rest of what the agent saved beside its transcripts.
    pub session_files: Vec<String>,
    /// A file that met the limit on size.
    pub oversized_file: Option<String>,
    /// A file of the world that holds a credential.
    pub credential_in: Option<String>,
}
