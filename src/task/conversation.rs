//! What the user says after the prompt. Every arm gets the same.

use serde::{Deserialize, Serialize};

use crate::pattern::Pattern;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// Each is said in turn, once the agent has finished and asks nothing.
    pub follow_ups: Vec<String>,
    /// The first that fits a question is given.
    pub answers: Vec<Answer>,
    /// Who a model plays, to answer what none of those fits.
    pub persona: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub when: Pattern,
    /// `None` is a question that needs no answer, such as a closing offer.
    pub say: Option<String>,
}

impl Conversation {
    pub fn takes_questions(&self) -> bool {
        !self.answers.is_empty() || self.persona.is_some()
    }
}
