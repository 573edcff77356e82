//! An amendment, as it is stored and as it is told.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{JudgeSettings, Pair, judge};
use crate::design::Gate;
use crate::task::Check;
use crate::text::{some_of, usd};
use crate::trace::Price;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Amendment {
    pub at: String,
    /// Whether it was made before any trial had finished, and so was no response to a result.
    #[serde(default)]
    pub before_results: bool,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Change {
    Rounds {
        tasks: Vec<String>,
        from: u32,
        to: u32,
    },
    /// `changed` is the ids that were added, removed or altered, and `(reference)` or `(scoring)`.
    Checks {
        task: String,
        changed: Vec<String>,
        before: Vec<Check>,
    },
    Cap {
        from: Option<f64>,
        to: Option<f64>,
    },
    HookOutput {
        from: Option<String>,
        to: Option<String>,
    },
    Gates {
        from: Vec<Gate>,
        to: Vec<Gate>,
    },
    /// Only before any result.
    Target {
        to: Vec<String>,
    },
    /// Only before any result.
    Comparisons {
        to: Vec<Pair>,
    },
    NoEarlyStop,
    Judge {
        from: JudgeSettings,
        to: JudgeSettings,
    },
    Price {
        model: String,
        from: Option<Price>,
        to: Price,
    },
    /// What `--allow-read` and `--pass-env` name.
    Reach {
        from: Vec<String>,
        to: Vec<String>,
    },
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cap = |cap: &Option<f64>| cap.map_or("none".to_owned(), usd);
        let text =
            |text: &Option<String>| text.as_ref().map_or("nothing".to_owned(), |text| format!("{text:?}"));
        match self {
            Change::Rounds { tasks, from, to } => {
                write!(f, "rounds raised from {from} to {to} for {}", some_of(tasks))
            }
            Change::Checks { task, changed, .. } => {
                write!(f, "checks of {task} changed: {}", changed.join(", "))
            }
            Change::Gates { from, to } => {
                let list = |gates: &[Gate]| gates.iter().map(Gate::to_string).collect::<Vec<_>>().join(", ");
                let from = if from.is_empty() { "none".to_owned() } else { list(from) };
                write!(f, "gates changed from {from} to {}", list(to))
            }
            Change::Judge { from, to } => {
                write!(f, "the judge changed: {}", judge::differences(from, to).join(", "))
            }
            Change::Price { model, from, to } => {
                let from = from.map_or("unknown".to_owned(), |price| price.to_string());
                write!(f, "the price of {model} changed from {from} to {to}")
            }
            Change::Target { to } => write!(f, "target changed to {}", some_of(to)),
            Change::Comparisons { to } => write!(f, "comparisons changed to {}", listed(to)),
            Change::NoEarlyStop => write!(f, "every planned trial is to run, with no early stop"),
            Change::Reach { from, to } => {
                write!(f, "--allow-read and --pass-env changed from {from:?} to {to:?}")
            }
            Change::Cap { from, to } => write!(f, "total cap changed from {} to {}", cap(from), cap(to)),
            Change::HookOutput { from, to } => {
                write!(f, "expected hook output changed from {} to {}", text(from), text(to))
            }
        }
    }
}

pub(super) fn listed(pairs: &[Pair]) -> String {
    pairs.iter().map(Pair::to_string).collect::<Vec<_>>().join(",")
}
