//! The user's side of a conversation: the script, and after it the terminal or a persona.

use tokio::task::block_in_place;

use super::Context;
use crate::error::{Error, Result};
use crate::fs;
use crate::judge::Scene;
use crate::record::Answers;
use crate::store::RunFolder;
use crate::task::{Conversation, Task};
use crate::trace::{Ask, Speaker, Trace};

/// In one trial. An agent that asks again whatever it is told must not run up a bill.
const MAX_ANSWERS: usize = 20;
/// For a tool's question that needs no answer, since the agent is waiting for something.
const NO_ANSWER: &str = "I have no answer to that.";

pub struct User<'a> {
    context: &'a Context,
    task: &'a Task,
    /// Where a persona's calls are counted.
    folder: &'a RunFolder,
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

impl From<Error> for Silence {
    fn from(error: Error) -> Silence {
        if matches!(error, Error::Interrupted) {
            Silence::Interrupted
        } else {
            Silence::Failed(error.to_string())
        }
    }
}

impl<'a> User<'a> {
    /// `None` if the prompt is all that is said.
    pub fn new(context: &'a Context, task: &'a Task, folder: &'a RunFolder) -> Option<User<'a>> {
        let speaks = context.plan.ask_me || task.staging.conversation != Conversation::default();
        speaks.then_some(User { context, task, folder, follow_ups: 0, answers: 0 })
    }

    pub fn takes_questions(&self) -> bool {
        self.context.plan.ask_me || self.task.staging.conversation.takes_questions()
    }

    pub async fn hear(&mut self, trace: &Trace) -> Result<Move, Silence> {
        let reply = trace.reply().unwrap_or_default();
        if let Some(question) = Ask::in_reply(reply).filter(|_| self.takes_questions())
            && let (by, Some(text)) = self.consider(&question.text, reply, trace).await?
        {
            return self.count().map(|()| Move::Say(by, text));
        }
        self.follow_ups += 1;
        let next = self.task.staging.conversation.follow_ups.get(self.follow_ups - 1);
        Ok(next.map_or(Move::Leave, |text| Move::Say(Speaker::Script, text.clone())))
    }

    /// For a question that the agent put with a tool.
    pub async fn answer(&mut self, question: &Ask, trace: &Trace) -> Result<(Speaker, String), Silence> {
        self.count()?;
        let (by, text) = self.consider(&question.text, &question.to_string(), trace).await?;
        Ok((by, text.unwrap_or(NO_ANSWER.to_owned())))
    }

    fn count(&mut self) -> Result<(), Silence> {
        self.answers += 1;
        if self.answers > MAX_ANSWERS { Err(Silence::Endless) } else { Ok(()) }
    }

    /// `heard` is the question with all that came with it. No text is a question that needs no answer.
    async fn consider(
        &self,
        question: &str,
        heard: &str,
        trace: &Trace,
    ) -> Result<(Speaker, Option<String>), Silence> {
        let (context, task) = (self.context, self.task);
        let script = &task.staging.conversation;
        if let Some(answer) = script.answers.iter().find(|answer| answer.when.is_in(question) == Some(true)) {
            return Ok((Speaker::Script, answer.say.clone()));
        }
        let (by, text) = match (&script.persona, &context.examiner.judge) {
            _ if context.plan.ask_me => {
                (Speaker::Terminal, context.terminal.ask(&task.id, heard, &context.host.interrupts).await?)
            }
            (Some(persona), Some(judge)) => {
                let scene = Scene { persona, prompt: &task.prompt, exchanges: &trace.exchanges, heard };
                let file = self.folder.answers();
                let mut answers: Answers = fs::load(&file)?.unwrap_or_default();
                let save = |answers: &Answers, _: Option<&str>| -> Result<()> {
                    block_in_place(|| fs::save(&file, answers))
                };
                let said = judge.play(&scene, &mut answers, &save).await?;
                (Speaker::Persona, said.map_err(|why| Silence::Failed(format!("the persona {why}")))?)
            }
            _ => return Err(Silence::Unanswered(question.to_owned())),
        };
        Ok((by, Some(text).filter(|text| !text.is_empty())))
    }
}
