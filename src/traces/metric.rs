//! The figures that two snapshots are compared on.

use serde::{Deserialize, Serialize, Serializer};

/// A kind of request, which a row qualifies for by what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scenario {
    MemoryCarryover,
    ToolHeavy,
    TransientRecovery,
    ContextRecovery,
}

impl Scenario {
    pub const ALL: [Scenario; 4] = [
        Scenario::MemoryCarryover,
        Scenario::ToolHeavy,
        Scenario::TransientRecovery,
        Scenario::ContextRecovery,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Scenario::MemoryCarryover => "memory_carryover",
            Scenario::ToolHeavy => "tool_heavy",
            Scenario::TransientRecovery => "transient_recovery",
            Scenario::ContextRecovery => "context_recovery",
        }
    }

    /// The lowest pass rate allowed, and from how many candidates it applies.
    pub fn floor(self) -> (f64, u32) {
        match self {
            Scenario::MemoryCarryover => (0.9, 5),
            Scenario::ToolHeavy => (0.95, 5),
            Scenario::TransientRecovery => (0.8, 3),
            Scenario::ContextRecovery => (0.75, 2),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rate {
    Success,
    Error,
    EmptySuccess,
    ToolSuccess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tokens {
    Prompt,
    Completion,
    Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Metric {
    Rate(Rate),
    /// At this percentile.
    Latency(u8),
    /// For each success.
    Tokens(Tokens),
    Scenario(Scenario),
}

/// Which way is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Up,
    Down,
}

impl Direction {
    /// A change, signed so that more is better.
    pub fn gain(self, delta: f64) -> f64 {
        if self == Direction::Up { delta } else { -delta }
    }
}

impl Metric {
    /// All but the scenarios.
    pub const CORE: [Metric; 10] = [
        Metric::Rate(Rate::Success),
        Metric::Rate(Rate::Error),
        Metric::Rate(Rate::EmptySuccess),
        Metric::Rate(Rate::ToolSuccess),
        Metric::Latency(50),
        Metric::Latency(95),
        Metric::Latency(99),
        Metric::Tokens(Tokens::Prompt),
        Metric::Tokens(Tokens::Completion),
        Metric::Tokens(Tokens::Total),
    ];

    /// Its name in JSON.
    pub fn name(self) -> String {
        match self {
            Metric::Rate(Rate::Success) => "success_rate".to_owned(),
            Metric::Rate(Rate::Error) => "error_rate".to_owned(),
            Metric::Rate(Rate::EmptySuccess) => "empty_success_rate".to_owned(),
            Metric::Rate(Rate::ToolSuccess) => "tool_success_rate".to_owned(),
            Metric::Latency(percent) => format!("latency_p{percent}_ms"),
            Metric::Tokens(Tokens::Prompt) => "prompt_tokens_per_success".to_owned(),
            Metric::Tokens(Tokens::Completion) => "completion_tokens_per_success".to_owned(),
            Metric::Tokens(Tokens::Total) => "total_tokens_per_success".to_owned(),
            Metric::Scenario(scenario) => format!("scenario_{}_pass_rate", scenario.as_str()),
        }
    }

    /// Its name for a person.
    pub fn title(self) -> String {
        match self {
            Metric::Latency(percent) => format!("p{percent} latency"),
            Metric::Scenario(scenario) => format!("{} scenario", scenario.as_str().replace('_', " ")),
            Metric::Rate(_) | Metric::Tokens(_) => self.name().replace('_', " "),
        }
    }

    pub fn direction(self) -> Direction {
        match self {
            Metric::Rate(Rate::Success | Rate::ToolSuccess) | Metric::Scenario(_) => Direction::Up,
            _ => Direction::Down,
        }
    }
}

pub fn titles(metrics: &[Metric]) -> Vec<String> {
    metrics.iter().map(|metric| metric.title()).collect()
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name())
    }
}
