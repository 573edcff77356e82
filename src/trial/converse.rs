//! A run's turns: starting the agent, and answering it until the user has no more to say.

use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use tokio::task::block_in_place;

use super::recorder::Recorder;
use super::user::{Move, Silence, User};
use crate::driver::{Driver, Feature, Listener, Run, Turn};
use crate::error::{Error, Result};
use crate::process::{self, Cut, Ending, Input, Interrupts, Sink};
use crate::trace::Note;

pub struct Conversation<'a, 'r> {
    pub recorder: &'a mut Recorder<'r>,
    /// `None` if the prompt is all that is said.
    pub user: Option<User<'a>>,
    listener: Option<&'a dyn Listener>,
    /// How many of the agent's results, and of its requests, have had their response.
    heard: (u32, usize),
    /// The reason and the cause, if it could not go on through no fault of the arm's.
    pub failure: Option<(&'static str, String)>,
}

impl<'a, 'r> Conversation<'a, 'r> {
    pub fn new(recorder: &'a mut Recorder<'r>, user: Option<User<'a>>, driver: &'a dyn Driver) -> Self {
        let listener = driver.listener().filter(|_| user.is_some());
        Conversation { recorder, user, listener, heard: (0, 0), failure: None }
    }

    /// `timeout` is for all the turns together, less the time that the user takes.
    pub async fn hold(
        &mut self,
        (driver, run): (&dyn Driver, &Run<'_>),
        prompt: &str,
        timeout: Duration,
        interrupts: &Interrupts,
    ) -> Result<Ending> {
        let (mut text, mut all) = (prompt.to_owned(), None::<Ending>);
        for number in 1.. {
            let thread = self.recorder.trace().thread.clone();
            let turn = Turn { number, text: &text, thread: thread.as_deref() };
            let used = all.as_ref().and_then(|all| all.seconds).unwrap_or(0.0);
            let left = timeout.saturating_sub(Duration::from_secs_f64(used));
            let mut ending = match process::run(&driver.launch(run, &turn), left, interrupts, self).await {
                Err(Error::Interrupted) if all.is_some() => {
                    return Ok(Ending { cut: Some(Cut::Interrupt), ..all.unwrap_or_default() });
                }
                ending => ending?,
            };
            self.recorder.add(&block_in_place(|| driver.postscript(run, &ending)));
            ending.seconds = ending.seconds.map(|seconds| seconds + used);
            ending.cut = ending.cut.or(self.recorder.verdict());
            let goes_on = ending.cut.is_none() && ending.cleanup_confirmed;
            match if goes_on { self.after_turn().await } else { Next::End } {
                // The turn has been noted, so the run ends with no result.
                Next::Say(_) if self.listener.is_some() || !has_cwd(run) => return Ok(ending),
                Next::Say(_)
                    if run.agent.kind.has(Feature::Threads) && self.recorder.trace().thread.is_none() =>
                {
                    self.failure =
                        Some(("no_thread", "the agent gave no id to go on with its conversation".to_owned()));
                    return Ok(ending);
                }
                Next::Say(more) => {
                    block_in_place(|| driver.reinstall(run))?;
                    (text, all) = (more, Some(ending));
                }
                Next::End => return Ok(ending),
                Next::Stop(cut) => return Ok(Ending { cut: Some(cut), ..ending }),
            }
        }
        Err(Error::Internal("the conversation never ended".to_owned()))
    }

    async fn after_turn(&mut self) -> Next {
        let trace = self.recorder.trace();
        let Some(user) = self.user.as_mut().filter(|_| trace.is_complete()) else { return Next::End };
        match user.hear(trace).await {
            Ok(Move::Say(..)) if self.recorder.is_over_budget() => Next::Stop(Cut::Budget),
            Ok(Move::Say(by, text)) => {
                self.recorder.note(&Note::Turn { by, text: text.clone() });
                Next::Say(text)
            }
            Ok(Move::Leave) => {
                self.user = None;
                Next::End
            }
            Err(silence) => Next::Stop(self.fall_silent(silence)),
        }
    }

    fn fall_silent(&mut self, silence: Silence) -> Cut {
        match silence {
            Silence::Unanswered(question) => {
                self.recorder.note(&Note::Unanswered { question });
                Cut::Question
            }
            Silence::Endless => Cut::Answers,
            Silence::Interrupted => Cut::Interrupt,
            Silence::Failed(why) => {
                self.failure = Some(("persona_failed", why));
                Cut::Interrupt
            }
        }
    }

    async fn after_request(&mut self, listener: &dyn Listener) -> Option<Input> {
        let request = self.recorder.trace().requests.get(self.heard.1)?.clone();
        self.heard.1 += 1;
        let mut answers = Vec::new();
        for question in &request.questions {
            match self.user.as_mut()?.answer(question, self.recorder.trace()).await {
                Ok((by, text)) => {
                    self.recorder.note(&Note::Answer {
                        by,
                        question: question.to_string(),
                        text: text.clone(),
                    });
                    answers.push(text);
                }
                Err(silence) => return Some(Input::Stop(self.fall_silent(silence))),
            }
        }
        Some(Input::Text(listener.answer(&request, &answers)))
    }
}

/// Whether the agent has left a folder for its next turn to start in.
fn has_cwd(run: &Run) -> bool {
    let folder = run.workspace.world().locate(run.cwd.as_ref()).and_then(|cwd| cwd.metadata().ok());
    folder.is_some_and(|meta| meta.is_dir() && meta.permissions().mode() & 0o100 != 0)
}

enum Next {
    Say(String),
    End,
    Stop(Cut),
}

impl Sink for Conversation<'_, '_> {
    fn stdout(&mut self, bytes: &[u8]) -> ControlFlow<Cut> {
        self.recorder.stdout(bytes)
    }

    fn stderr(&mut self, bytes: &[u8]) -> ControlFlow<Cut> {
        self.recorder.stderr(bytes)
    }

    fn cut(&mut self, why: Cut) {
        self.recorder.cut(why);
    }

    async fn respond(&mut self) -> Option<Input> {
        let listener = self.listener?;
        if let Some(input) = self.after_request(listener).await {
            return Some(input);
        }
        let results = self.recorder.trace().results;
        if std::mem::replace(&mut self.heard.0, results) == results {
            return None;
        }
        Some(match self.after_turn().await {
            Next::Say(text) => Input::Text(listener.say(&text)),
            Next::End => Input::End,
            Next::Stop(cut) => Input::Stop(cut),
        })
    }
}
