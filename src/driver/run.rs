//! What a driver is asked to start.

use std::path::{Path, PathBuf};

use super::Agent;
use crate::error::Result;
use crate::export::Skill;
use crate::task::Staging;
use crate::world::Workspace;

/// One trial, or calibration.
pub struct Run<'a> {
    pub agent: &'a Agent,
    /// The full name, once calibration has resolved it.
    pub model: &'a str,
    pub workspace: &'a Workspace,
    /// Below the world's root.
    pub cwd: &'a str,
    /// The plugin's folder in the workspace, and whether the agent may change it.
    pub plugin: Option<(&'a str, bool)>,
    /// Those of the plugin.
    pub skills: &'a [Skill],
    /// Whether the plugin's MCP servers start.
    pub plugin_mcp: bool,
    /// On for calibration, and for a task with instructions of its own.
    pub instruction_files: bool,
    /// Whether it is calibration, whose world is our own.
    pub calibrates: bool,
    pub staging: &'a Staging,
    /// Whether the user may have more to say after the prompt.
    pub converses: bool,
    /// Whether anyone is there to answer a question.
    pub takes_questions: bool,
    /// Tells the demo's agent which trial it is, so that its results repeat.
    pub seed: Option<String>,
}

/// One process of a run.
pub struct Turn<'a> {
    /// The first is 1.
    pub number: u32,
    pub text: &'a str,
    /// From the agent's last [`crate::trace::Event::Thread`], to go on with.
    pub thread: Option<&'a str>,
}

/// One question for the model, with no tools, plugin or instructions.
pub struct Question<'a> {
    pub model: &'a str,
    pub max_budget_usd: f64,
    pub workspace: &'a Workspace,
    pub system: &'a str,
    pub prompt: &'a str,
}

impl Run<'_> {
    /// Where the agent sees the plugin.
    pub fn plugin_dir(&self) -> Option<PathBuf> {
        self.plugin.map(|(name, _)| self.workspace.seen().join(name))
    }

    /// Links each skill into `folder`, which is below the workspace. A link keeps the rest of the plugin
    /// within the skill's reach, and keeps its files under the plugin's guard.
    pub fn link_skills(&self, folder: &Path) -> Result<()> {
        let plugin = self.plugin_dir().unwrap_or_default();
        self.workspace.claim_folder(folder)?;
        let link =
            |skill: &Skill| self.workspace.link(&folder.join(&skill.name), &plugin.join(skill.folder()));
        self.skills.iter().try_for_each(link)
    }
}
