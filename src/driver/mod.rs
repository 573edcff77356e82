//! Drivers. Each knows one agent: how to start a run, and how to read its output. None spawns a
//! trial; that is the supervisor's job.
//!
//! To add one, write a module with a [`Profile`], a [`Driver`] and a decoder, and list it in [`PROFILES`].

pub mod claude;
mod codex;
mod command;
mod gemini;
mod opencode;

mod agent;
mod json;
mod profile;
mod program;
mod run;

use std::sync::Arc;

use serde_json::Value;

pub use self::agent::{Agent, Kind};
pub use self::profile::{Feature, Payer, Profile, Wanted};
pub use self::program::version_in;
pub use self::run::{Question, Run, Turn};
use crate::error::{Error, Result};
use crate::process::{Captured, Ending, Launch};
use crate::secret::Secrets;
use crate::trace::Request;
use crate::world::Workspace;

/// Every agent. The first is the default.
const PROFILES: &[&Profile] =
    &[&claude::PROFILE, &codex::PROFILE, &gemini::PROFILE, &opencode::PROFILE, &command::PROFILE];

/// Ends the [`Driver::version`] of an agent that shows its model only the names of skills. So every
/// record has it, and a resumed batch is held to it.
pub const DESCRIPTIONS_HIDDEN: &str = " (skill descriptions hidden)";

/// An agent that is installed and logged in. For one trial it is asked to `install` and `survey`, and
/// then for a `launch` and a `postscript` at each turn.
pub trait Driver: Send + Sync {
    /// It has the profile's `signature` if this is the real agent.
    fn version(&self) -> &str;

    /// Whether runs share the user's own login, which weakens their isolation.
    fn uses_login(&self) -> bool {
        false
    }

    /// Every credential that a run is given, as it is now.
    fn secrets(&self) -> Secrets;

    /// Refuses what only the connected agent knows that it cannot do. `judge` is the model that it is to `ask`.
    fn vet(&self, _agent: &Agent, _judge: Option<&str>) -> Result<()> {
        Ok(())
    }

    /// What must run outside the sandbox before a run can start, if anything, and where.
    fn upkeep(&self) -> Result<Option<(Workspace, Launch)>> {
        Ok(None)
    }

    /// Puts its settings and the arm's skills in the fresh home.
    fn install(&self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Before a later turn, undoes what the agent may have done to those settings, where that could gain it anything.
    fn reinstall(&self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// A command that calls no model and shows what a run would load, if the run itself does not.
    fn survey(&self, _run: &Run) -> Option<Launch> {
        None
    }

    /// The lines that open the stream, for its own decoder. The error is why the survey was of no use.
    fn preface(&self, _run: &Run, _survey: Option<&Captured>) -> Result<Vec<Value>, String> {
        Ok(Vec::new())
    }

    fn launch(&self, run: &Run, turn: &Turn) -> Launch;

    /// Lines for its own decoder, with what the process left unsaid. The agent could write all that it left.
    fn postscript(&self, _run: &Run, _ending: &Ending) -> Vec<Value> {
        Vec::new()
    }

    /// For an agent that holds a whole conversation in one process. Any other is launched again for each turn.
    fn listener(&self) -> Option<&dyn Listener> {
        None
    }

    /// For an agent with [`Feature::Judge`]. Its output is read like that of a run.
    fn ask(&self, _question: &Question) -> Result<Launch> {
        Err(Error::Internal("this agent cannot be asked a question".to_owned()))
    }

    /// As [`Driver::postscript`], after a question.
    fn after_question(&self, _question: &Question, _ending: &Ending) -> Vec<Value> {
        Vec::new()
    }
}

/// What to write to the stdin of an agent that is waiting for its user.
pub trait Listener: Sync {
    fn say(&self, text: &str) -> String;

    /// `answers` has one for each of the request's questions.
    fn answer(&self, request: &Request, answers: &[String]) -> String;
}

/// A driver for each agent of a plan. The first is that of the plan's own.
#[derive(Clone)]
pub struct Drivers(pub Vec<(Agent, Arc<dyn Driver>)>);

impl Drivers {
    pub fn of(&self, agent: &Agent) -> Result<&Arc<dyn Driver>> {
        let found = self.0.iter().find(|(other, _)| other.shares_driver_with(agent));
        found.map(|(_, driver)| driver).ok_or_else(|| Error::Internal(format!("{agent} is not connected")))
    }

    pub fn use_login(&self) -> bool {
        self.0.iter().any(|(_, driver)| driver.uses_login())
    }
}
