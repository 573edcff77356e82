//! The judge: a model that reads a trial, and says of each criterion whether it holds.
//!
//! One call answers all of a trial's open criteria, since the trial is most of what a call costs.
//! Votes are kept for each criterion apart, so a corrected check is the only one asked again.

mod agent;
mod blind;
mod case;
mod dossier;
mod endpoint;
mod files;
mod meter;
mod persona;
mod prompt;
mod reply;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use self::case::Case;
use self::case::Question;
pub use self::dossier::Subject;
use self::endpoint::Endpoint;
pub use self::endpoint::{Key, vet_url};
pub use self::meter::{Halt, Meter};
pub use self::persona::Scene;
use self::reply::NoVote;
use crate::driver::{Agent, Driver};
use crate::error::{Error, Result};
use crate::id;
use crate::plan::JudgeSettings;
use crate::process::Interrupts;
use crate::record::{Answers, JudgeCall};
use crate::world::Host;

pub struct Judge {
    settings: JudgeSettings,
    line: Line,
    host: Host,
    pub meter: Meter,
}

enum Line {
    Agent(Agent, Arc<dyn Driver>),
    Endpoint(Endpoint),
}

/// What came of one call.
struct Response {
    text: Result<String, Failure>,
    cost_usd: Option<f64>,
}

/// Each completes "the judge ...".
#[derive(Clone)]
enum Failure {
    /// It may do better with another trial.
    Trial(String),
    /// It may do better later.
    Service(String),
    /// No call will work until the user acts.
    Fatal(String),
}

impl Failure {
    fn timed_out(after: Duration) -> Failure {
        Failure::Service(format!("timed out after {} s (see --judge-timeout)", after.as_secs()))
    }
}

/// Stores a trial's answers, and with them the prompt that is about to be sent, if one is.
pub type Save<'a> = &'a (dyn Fn(&Answers, Option<&str>) -> Result<()> + Sync);

/// Proves that an endpoint is there, for a judge that has one. Spends nothing.
pub async fn probe(settings: &JudgeSettings, key: Option<Key>, interrupts: &Interrupts) -> Result<()> {
    let Some(url) = &settings.url else { return Ok(()) };
    Endpoint::connect(url, settings, key, interrupts).await.map(drop)
}

impl Judge {
    /// Proves that an endpoint is there. Spends nothing.
    pub async fn connect(
        settings: JudgeSettings,
        key: Option<Key>,
        driver: Option<(Agent, Arc<dyn Driver>)>,
        host: &Host,
        meter: Meter,
    ) -> Result<Judge> {
        let line = match (&settings.url, driver) {
            (Some(url), _) => Line::Endpoint(Endpoint::connect(url, &settings, key, &host.interrupts).await?),
            (None, Some((agent, driver))) => Line::Agent(agent, driver),
            (None, None) => return Err(Error::Internal("the judge has no agent to ask".to_owned())),
        };
        Ok(Judge { settings, line, host: host.clone(), meter })
    }

    /// Asks until each criterion is decided or has failed once, or until the meter halts.
    pub async fn hear(&self, case: &Case<'_>, answers: &mut Answers, save: Save<'_>) -> Result<()> {
        let (again, first_call) = (case.has_failed(answers), answers.calls.len());
        let (mut failed, mut misquoted) = (Vec::<&str>::new(), Vec::<&str>::new());
        let mut trouble = None;
        loop {
            let open = case.next_call(answers, &failed);
            if open.is_empty() || self.meter.halt().is_some() {
                break;
            }
            let warn = open.iter().any(|question| misquoted.contains(&&*question.key));
            let text = self
                .call(
                    (prompt::SYSTEM, prompt::user(&open, warn), prompt::schema(&open)),
                    open.len(),
                    answers,
                    save,
                )
                .await?;
            let votes = match text {
                Ok(text) => reply::votes(&text, &open),
                Err(Failure::Fatal(why)) => {
                    self.close_call(answers, 0, save)?;
                    self.meter.give_up(why);
                    return Ok(());
                }
                Err(ref failure @ (Failure::Trial(ref why) | Failure::Service(ref why))) => {
                    trouble = Some(failure.clone());
                    vec![Err(NoVote::Unusable(why.clone())); open.len()]
                }
            };
            let given = votes.iter().flatten().count();
            for (Question { key, .. }, vote) in open.into_iter().zip(votes) {
                match vote {
                    Ok(vote) => {
                        answers.failures.remove(key);
                        answers.votes.entry(key.clone()).or_default().push(vote);
                    }
                    // A slip in copying is common and a reminder mends it, so it gets one more try.
                    Err(NoVote::Misquoted(_)) if !misquoted.contains(&&**key) => misquoted.push(key),
                    Err(NoVote::Misquoted(why) | NoVote::Unusable(why)) => {
                        trouble.get_or_insert_with(|| Failure::Trial(why.clone()));
                        answers.failures.insert(key.clone(), why);
                        failed.push(key);
                    }
                }
            }
            self.close_call(answers, given, save)?;
        }
        match trouble {
            _ if answers.calls[first_call..].iter().any(|call| call.votes > 0) => self.meter.worked(),
            // A few trials that it can never answer must not stop every resume.
            Some(Failure::Trial(_)) if again && self.meter.has_ever_worked() => {}
            Some(Failure::Trial(why) | Failure::Service(why) | Failure::Fatal(why)) => self.meter.failed(why),
            None => {}
        }
        Ok(())
    }

    /// `parts` is how many things it asks, for a guess at its cost.
    async fn call(
        &self,
        (system, prompt, schema): (&str, String, Value),
        parts: usize,
        answers: &mut Answers,
        save: Save<'_>,
    ) -> Result<Result<String, Failure>> {
        if self.host.interrupts.raised() {
            return Err(Error::Interrupted);
        }
        let settings = &self.settings;
        answers.calls.push(JudgeCall {
            at: id::now(),
            model: settings.model.clone(),
            cost_usd: None,
            estimate_usd: settings.estimate(system.len() + prompt.len(), parts),
            votes: 0,
        });
        save(answers, Some(&prompt))?;
        let Response { text, cost_usd } = match &self.line {
            Line::Agent(agent, driver) => {
                let timeout = Duration::from_secs(settings.timeout_seconds.into());
                agent::ask((agent, &**driver), &self.host, &settings.model, (system, &prompt), timeout)
                    .await?
            }
            Line::Endpoint(endpoint) => {
                endpoint.ask((system, &prompt), schema, &self.host.interrupts).await?
            }
        };
        answers.calls.last_mut().into_iter().for_each(|call| call.cost_usd = cost_usd);
        Ok(text)
    }

    fn close_call(&self, answers: &mut Answers, votes: usize, save: Save<'_>) -> Result<()> {
        if let Some(call) = answers.calls.last_mut() {
            call.votes = votes;
            self.meter.add(call);
        }
        save(answers, None)
    }
}
