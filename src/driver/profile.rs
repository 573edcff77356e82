//! What is known of an agent before it is started.

use std::ffi::OsString;
use std::pin::Pin;

use super::{Agent, Driver, version_in};
use crate::error::Result;
use crate::trace::Decoder;
use crate::world::Host;

pub type Connecting<'a> = Pin<Box<dyn Future<Output = Result<Box<dyn Driver>>> + 'a>>;

pub struct Profile {
    /// In `--agent` and in plans.
    pub name: &'static str,
    pub title: &'static str,
    /// `None` if the user must name one.
    pub program: Option<&'static str>,
    /// Completes "cannot find the program; ...".
    pub how_to_install: &'static str,
    /// Whole sentences.
    pub how_to_log_in: &'static str,
    /// In the [`Driver::version`] of the real agent, and not of a stand-in.
    pub signature: &'static str,
    /// The one that `scripts/install-agent` pins.
    pub tested_version: Option<&'static str>,
    /// `None` if the user must name one.
    pub default_model: Option<&'static str>,
    /// How a model's full name starts, if the agent may put another model in the place of one.
    pub full_name_prefix: Option<&'static str>,
    /// Arguments without which its model is shown no skill's description.
    pub to_show_descriptions: Option<&'static str>,
    /// The judge's default. `None` is the model under test.
    pub judge_model: Option<&'static str>,
    /// What `--effort` may be. `None` is anything.
    pub efforts: Option<&'static [&'static str]>,
    /// The tools that its decoder can give, by the names that checks use. `None` is any.
    pub tools: Option<&'static [&'static str]>,
    pub features: &'static [Feature],
    /// The file that it would take instructions from, if they were on.
    pub instruction_file: &'static str,
    /// A project's settings that it obeys whenever its instruction file is on.
    pub project_settings: &'static [&'static str],
    /// Where a run leaves its transcripts, below its workspace. A finished run with none is invalid.
    pub transcripts: Option<&'static str>,
    pub decoder: fn() -> Box<dyn Decoder>,
    /// Describes the credentials for this agent that the environment holds, if it holds any.
    pub credentials: fn(&Agent) -> Option<String>,
    /// Finds the program, and proves that it starts and that a stored login exists. Spends nothing.
    pub connect: for<'a> fn(Wanted<'a>) -> Connecting<'a>,
}

/// What only some agents can do.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    /// It loads a whole plugin, with its hooks and servers. Any other is given the skills one by one.
    Plugins,
    /// A prompt that starts with `/name` starts that skill.
    SlashCommands,
    /// It obeys an instruction file, so calibration can prove that the canary would be seen.
    Canary,
    /// Its survey shows that instruction files are off, so it is no leak if its model opens the canary's file.
    ShowsInstructions,
    /// A later turn needs the id of the thread that the first began.
    Threads,
    /// `--use-login`.
    StoredLogin,
    /// It can answer a question with no tools.
    Judge,
    /// It always says what a run cost.
    Cost,
    /// It says so for some models.
    SomeCosts,
    /// It gives its usage as it goes, so the supervisor can hold it to its budget.
    RunningUsage,
    /// It holds itself to its budget.
    OwnBudget,
    /// It holds itself to `max_turns`. For any other, the supervisor counts tool calls.
    OwnTurnLimit,
    /// It needs no postscript, so a stream that ends with its last word is a whole run.
    WholeStream,
}

/// Who pays for the runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Payer {
    /// What [`Profile::credentials`] found.
    Environment,
    /// The user's stored login.
    Stored,
    /// There will be no run: only the program is being tried.
    Nobody,
}

/// An agent to connect to.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub agent: &'a Agent,
    /// The program and its first arguments.
    pub command: &'a [OsString],
    pub payer: Payer,
    pub host: &'a Host,
}

impl Profile {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether this version is from the agent itself, and not from a stand-in.
    pub fn is_real(&self, version: &str) -> bool {
        version.contains(self.signature)
    }

    /// What to tell a user whose version is not the one that we test.
    pub fn version_warning(&self, version: &str) -> Option<String> {
        let (tested, found) = (self.tested_version?, version_in(version));
        let (age, fix) = match found.cmp(&version_in(tested)) {
            _ if found.is_empty() || !self.is_real(version) => return None,
            std::cmp::Ordering::Equal => return None,
            std::cmp::Ordering::Less => ("older", "update it"),
            std::cmp::Ordering::Greater => ("newer", "update pairtrial, or go back to that version"),
        };
        Some(format!(
            "{version} is {age} than {tested}, which pairtrial is tested with; if its runs fail, {fix}"
        ))
    }
}
