//! How a process ended. It is stored in a trial's evidence.

use serde::{Deserialize, Serialize};

/// Why we ended a process that had not ended by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    Timeout,
    Interrupt,
    /// It printed too much.
    Output,
    /// It had too many processes.
    Processes,
    /// It started the skill that the trial was waiting for.
    Skill,
    /// It went past `max_turns`, which it does not keep to by itself.
    Turns,
    /// The same, of its budget.
    Budget,
    /// It asked what no one answered.
    Question,
    /// It never stopped asking.
    Answers,
}

/// How a process ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    pub cut: Option<Cut>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Whether everything that it started is known to be gone.
    pub cleanup_confirmed: bool,
    pub seconds: Option<f64>,
}

impl Ending {
    pub fn succeeded(&self) -> bool {
        self.cut.is_none() && self.exit_code == Some(0)
    }

    /// Whether SIGTERM ended it, by its own account or by a shell's.
    pub(super) fn was_terminated(&self) -> bool {
        const SIGTERM: i32 = nix::libc::SIGTERM;
        self.signal == Some(SIGTERM) || self.exit_code == Some(128 + SIGTERM)
    }

    /// Completes "the script ...".
    pub fn describe(&self) -> String {
        match (self.cut, self.exit_code, self.signal) {
            (Some(Cut::Timeout), ..) => "timed out".to_owned(),
            (Some(Cut::Interrupt), ..) => "was interrupted".to_owned(),
            (Some(Cut::Output), ..) => "printed too much".to_owned(),
            (Some(Cut::Processes), ..) => "started too many processes".to_owned(),
            (Some(Cut::Skill | Cut::Turns | Cut::Budget | Cut::Question | Cut::Answers), ..) => {
                "was stopped".to_owned()
            }
            (None, Some(code), _) => format!("exited with {code}"),
            (None, None, Some(signal)) => format!("was killed by signal {signal}"),
            (None, None, None) => "ended in an unknown way".to_owned(),
        }
    }
}
