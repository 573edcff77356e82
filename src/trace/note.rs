//! The lines that we add to a stream ourselves, so that it holds both sides of a conversation.

use serde::{Deserialize, Serialize};

use super::Call;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "pairtrial", rename_all = "snake_case")]
pub enum Note {
    /// The user began another turn.
    Turn {
        by: Speaker,
        text: String,
    },
    /// The user answered a question that the agent put with a tool.
    Answer {
        by: Speaker,
        question: String,
        text: String,
    },
    Unanswered {
        question: String,
    },
}

/// Who spoke for the user.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    Script,
    Persona,
    Terminal,
}

impl Note {
    pub(super) fn read(line: &[u8]) -> Option<Note> {
        line.starts_with(br#"{"pairtrial":"#).then(|| serde_json::from_slice(line).ok()).flatten()
    }
}

/// Something that the user said after the prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    /// How many calls had been made by then.
    pub after_calls: usize,
    /// The agent's reply or question.
    pub heard: String,
    pub by: Speaker,
    pub said: String,
    /// Whether it began a turn, and was not the answer to a tool.
    pub is_turn: bool,
}

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    Call(&'a Call),
    Exchange(&'a Exchange),
}

impl<'a> Moment<'a> {
    /// In the order in which they happened.
    pub fn all(calls: &'a [Call], exchanges: &'a [Exchange]) -> impl Iterator<Item = Moment<'a>> {
        let (mut made, mut exchanges) = (0, exchanges.iter().peekable());
        std::iter::from_fn(move || {
            exchanges.next_if(|exchange| exchange.after_calls <= made).map(Moment::Exchange).or_else(|| {
                made += 1;
                calls.get(made - 1).map(Moment::Call)
            })
        })
    }
}
