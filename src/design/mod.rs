//! The design: how a batch will be judged, chosen before any result is seen.

mod gate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::gate::{Gate, Measure, Percent};

/// The rounds of a task outside the target, before it is screened.
pub const GUARD_ROUNDS: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub stopping: Stopping,
    /// The tasks that the headline is about. Empty is all of them.
    pub target: Vec<String>,
    /// The ids of each suite's tasks, by the suite's name.
    pub suites: BTreeMap<String, Vec<String>>,
    pub gates: Vec<Gate>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopping {
    /// One look, after the planned rounds. A plan with no design has this.
    #[default]
    Fixed,
    /// A look after each round, and a stop at the one that decides.
    Early,
    /// The looks of `Early`, but the user has since asked for every planned trial.
    Overruled,
}

impl Design {
    pub fn is_guard(&self, task: &str) -> bool {
        !self.target.is_empty() && !self.target.iter().any(|id| id == task)
    }

    /// Whether the results can change which trials are run.
    pub fn is_adaptive(&self) -> bool {
        self.stopping != Stopping::Fixed || !self.target.is_empty() || !self.gates.is_empty()
    }
}
