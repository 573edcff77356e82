//! The person at the terminal, as the user in a conversation.

use std::collections::BTreeMap;

use tokio::sync::Mutex;

use crate::console::{self, Overheard};
use crate::error::{Error, Result};
use crate::process::Interrupts;
use crate::text::one_line;

/// By task, each question so far with its answer. The lock also keeps two trials from asking at once.
#[derive(Default)]
pub struct Terminal(Mutex<BTreeMap<String, Vec<(String, String)>>>);

impl Terminal {
    /// An empty answer is none needed. The arm is not named, and what was asked before gets the same answer.
    pub async fn ask(&self, task: &str, question: &str, interrupts: &Interrupts) -> Result<String> {
        let mut tasks = self.0.lock().await;
        let before = tasks.entry(task.to_owned()).or_default();
        if let Some((_, answer)) = before.iter().find(|(asked, _)| asked == question) {
            return Ok(answer.clone());
        }
        let mut known: Vec<&String> = Vec::new();
        for (_, answer) in before.iter().filter(|(_, answer)| !answer.is_empty()) {
            known.extend((!known.contains(&answer)).then_some(answer));
        }
        let mut text = format!("\nIn {task}, the agent asks:\n");
        text.extend(question.lines().map(|line| format!("  > {line}\n")));
        text.extend(
            known.iter().zip(1..).map(|(answer, n)| format!("  #{n} repeats: {}\n", one_line(answer, 100))),
        );
        text += "Your answer, or just Enter if it needs none: ";

        let quiet = Overheard::start();
        // With the terminal gone, the trial is cut short through no fault of its arm.
        let line = interrupts.unless_raised(move || console::ask(&text).ok_or(Error::Interrupted)).await;
        drop(quiet);
        let line = line?;
        let repeated =
            line.strip_prefix('#').and_then(|n| known.get(n.parse::<usize>().ok()?.checked_sub(1)?));
        let answer = repeated.map_or(line.clone(), |&answer| answer.clone());
        before.push((question.to_owned(), answer.clone()));
        Ok(answer)
    }
}
