//! The user's side of a conversation.

use crate::task::Conversation;
use crate::trace::{Ask, Speaker, Trace};

/// In one trial. An agent that asks again whatever it is told must not run up a bill.
pub const MAX_ANSWERS: usize = 20;
/// For a tool's question that the script passes over, since the agent is waiting for something.
const NO_ANSWER: &str = "I have no answer to that.";

pub struct User<'a> {
    script: &'a Conversation,
    follow_ups: usize,
    answers: usize,
}

/// What the user does once the agent has finished a turn.
pub enum Move {
    Say(Speaker, String),
    Leave,
}

/// Why a question has no answer.
pub enum Silence {
    Unanswered(String),
    Endless,
    Interrupted,
    Failed(String),
}

impl<'a> User<'a> {
    /// `None` if the prompt is all that is said.
    pub fn new(script: &'a Conversation) -> Option<User<'a>> {
        (*script != Conversation::default()).then_some(User { script, follow_ups: 0, answers: 0 })
    }

    pub fn takes_questions(&self) -> bool {
        self.script.takes_questions()
    }

    pub async fn hear(&mut self, trace: &Trace) -> Result<Move, Silence> {
        let question = trace.reply().filter(|_| self.takes_questions()).and_then(Ask::in_reply);
        if let Some(question) = question
            && let (by, Some(text)) = self.consider(&question, trace).await?
        {
            return Ok(Move::Say(by, text));
        }
        self.follow_ups += 1;
        let next = self.script.follow_ups.get(self.follow_ups - 1);
        Ok(next.map_or(Move::Leave, |text| Move::Say(Speaker::Script, text.clone())))
    }

    /// For a question that the agent put with a tool.
    pub async fn answer(&mut self, question: &Ask, trace: &Trace) -> Result<(Speaker, String), Silence> {
        let (by, text) = self.consider(question, trace).await?;
        Ok((by, text.unwrap_or(NO_ANSWER.to_owned())))
    }

    /// No text is a question that needs no answer.
    async fn consider(
        &mut self,
        question: &Ask,
        _trace: &Trace,
    ) -> Result<(Speaker, Option<String>), Silence> {
        self.answers += 1;
        if self.answers > MAX_ANSWERS + self.follow_ups {
            return Err(Silence::Endless);
        }
        let shown = question.to_string();
        match self.script.answers.iter().find(|answer| answer.when.is_in(&shown) == Some(true)) {
            Some(answer) => Ok((Speaker::Script, answer.say.clone())),
            None => Err(Silence::Unanswered(shown)),
        }
    }
}
