//! What `doctor` found, and how it is shown.

use std::fmt::Display;

use serde::Serialize;
use serde_json::json;

use crate::console::Overheard;
use crate::error::{Error, Result};
use crate::fs;
use crate::process::Interrupts;
use crate::text::{count, inert};

/// In the order shown. Scripts depend on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Git,
    Repository,
    Config,
    Suites,
    Arms,
    Sandbox,
    Oracles,
    Agent,
    Login,
    Judge,
    Design,
    Money,
    Batch,
}

const TOPICS: [Topic; 13] = {
    use Topic::*;
    [Git, Repository, Config, Suites, Arms, Sandbox, Oracles, Agent, Login, Judge, Design, Money, Batch]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Problem,
    Ok,
    Warning,
    Skipped,
}

#[derive(Clone, Serialize)]
struct Finding {
    topic: Topic,
    status: Status,
    message: String,
}

pub struct Findings {
    found: Vec<Finding>,
    /// The steps are those of `run`, which speak as they go.
    overheard: Overheard,
}

impl Findings {
    pub fn new() -> Findings {
        Findings { found: Vec::new(), overheard: Overheard::start() }
    }

    fn add(&mut self, topic: Topic, status: Status, message: impl Display) {
        let message = message.to_string();
        // What `run` only warns of may be a problem here.
        self.found
            .retain(|known| status != Status::Problem || known.status == status || known.message != message);
        // Two steps may stumble on one thing.
        if !self.found.iter().any(|known| known.message == message && known.status == status) {
            self.found.push(Finding { topic, status, message });
        }
    }

    /// Shown only if the topic has no problem.
    pub fn ok(&mut self, topic: Topic, message: impl Display) {
        self.add(topic, Status::Ok, message);
    }

    pub fn warning(&mut self, topic: Topic, message: impl Display) {
        self.add(topic, Status::Warning, message);
    }

    pub fn problem(&mut self, topic: Topic, message: impl Display) {
        self.add(topic, Status::Problem, message);
    }

    /// Takes what a step said, and its failure if it failed. Only an interrupt ends the examination.
    pub fn step<T>(&mut self, topic: Topic, result: Result<T>) -> Result<Option<T>> {
        for line in self.overheard.take() {
            match line.strip_prefix("warning: ") {
                Some(warning) => self.warning(topic, warning),
                None => self.ok(topic, line.trim_start_matches("note: ")),
            }
        }
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                self.problem(topic, error);
                Ok(None)
            }
        }
    }

    /// A step that was cut short may have looked like a failure.
    pub fn heed(&self, interrupts: &Interrupts) -> Result<()> {
        if interrupts.raised() { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn has_problem(&self, topic: Topic) -> bool {
        self.found.iter().any(|found| found.topic == topic && found.status == Status::Problem)
    }

    fn total(&self, status: Status) -> usize {
        self.found.iter().filter(|found| found.status == status).count()
    }

    pub fn is_ok(&self) -> bool {
        self.total(Status::Problem) == 0
    }

    /// Every topic has at least one.
    fn in_order(&self) -> Vec<Finding> {
        let mut all = self.found.clone();
        all.retain(|found| found.status != Status::Ok || !self.has_problem(found.topic));
        let why = if self.is_ok() { "not needed" } else { "not tried, because of another problem" };
        for topic in TOPICS.into_iter().filter(|topic| self.found.iter().all(|found| found.topic != *topic)) {
            all.push(Finding { topic, status: Status::Skipped, message: why.to_owned() });
        }
        all.sort_by_key(|found| (found.topic, found.status));
        all
    }

    pub fn json(&self) -> Result<String> {
        fs::to_printed_json(&json!({ "ok": self.is_ok(), "findings": self.in_order() }))
    }

    pub fn text(&self) -> String {
        let (mut text, mut last) = (String::new(), None);
        for Finding { topic, status, message } in self.in_order() {
            let [status_word, topic_word] =
                [format!("{status:?}"), format!("{topic:?}")].map(|word| word.to_lowercase());
            let mut label = match status {
                Status::Ok if last == Some((topic, status)) => String::new(),
                // It must stand out with no colour.
                Status::Problem => format!("PROBLEM  {topic_word}"),
                _ => format!("{status_word:9}{topic_word}"),
            };
            for line in message.lines() {
                text += &format!("{:21}{line}\n", std::mem::take(&mut label));
            }
            last = Some((topic, status));
        }
        let warnings = count(self.total(Status::Warning), "warning");
        inert(&match self.total(Status::Problem) {
            0 => format!("{text}\nReady for `pairtrial run`, with {warnings}. Nothing was spent."),
            problems => format!(
                "{text}\nNot ready: {} and {warnings}. Nothing was spent.",
                count(problems, "problem")
            ),
        })
    }
}
