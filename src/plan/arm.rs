//! What an arm can vary, and how two arms differ.

use serde::{Deserialize, Serialize};

use super::{Arm, Plan};

/// What an arm's agent gets as its own instruction file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instructions {
    /// As the config has it.
    pub path: String,
    pub text: String,
}

/// Something that an arm can vary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Factor {
    Plugin,
    Agent,
    Model,
    Effort,
    Instructions,
}

impl Factor {
    pub fn as_str(self) -> &'static str {
        match self {
            Factor::Plugin => "plugin",
            Factor::Agent => "agent",
            Factor::Model => "model",
            Factor::Effort => "effort",
            Factor::Instructions => "instructions",
        }
    }
}

impl Arm {
    pub fn instruction_text(&self) -> Option<&str> {
        self.instructions.as_ref().map(|instructions| instructions.text.as_str())
    }
}

impl Plan {
    /// How our arm differs from one of `other`. A price changes nothing that a trial does.
    pub fn factors_across(&self, ours: &Arm, other: &Plan, theirs: &Arm) -> Vec<Factor> {
        let (a, b) = (self.agent_of(Some(&ours.name)), other.agent_of(Some(&theirs.name)));
        // From one batch to the next, a program may only have moved. Within one, it was chosen to differ.
        let same_command =
            if std::ptr::eq(self, other) { a.command == b.command } else { a.identity() == b.identity() };
        let same_kind = a.kind == b.kind;
        let same = [
            (Factor::Plugin, ours.digest() == theirs.digest()),
            (Factor::Agent, same_kind && same_command),
            // Another agent has other models, which is no second difference.
            (Factor::Model, !same_kind || a.model == b.model),
            (Factor::Effort, !same_kind || a.effort == b.effort),
            (Factor::Instructions, ours.instruction_text() == theirs.instruction_text()),
        ];
        same.into_iter().filter(|(_, same)| !same).map(|(factor, _)| factor).collect()
    }

    /// What differs between two of its arms. `None` if it lacks one.
    pub fn factors(&self, (arm, against): (&str, &str)) -> Option<Vec<Factor>> {
        Some(self.factors_across(self.arm(arm)?, self, self.arm(against)?))
    }

    /// Whether two arms are alike in everything, so that any difference between them is chance.
    pub fn is_noise_control(&self, pair: (&str, &str)) -> bool {
        self.factors(pair).is_some_and(|factors| factors.is_empty())
    }

    /// Whether any arm has a name that does not say what it is.
    pub fn has_named_arms(&self) -> bool {
        self.arms.iter().any(|arm| !super::BUILT_IN.contains(&&*arm.name))
    }
}
