//! Short-lived programs, whose output is kept in memory.

use std::ops::ControlFlow;
use std::time::Duration;

use super::{Cut, Ending, Interrupts, Launch, Sink, run};
use crate::error::{Error, Result};

/// The last bytes of some output.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    const KEPT: usize = 4096;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT));
    }

    /// Changes the text, as to take out what must not be shown.
    pub fn edit(&mut self, edit: impl FnOnce(&str) -> String) {
        self.0 = edit(&String::from_utf8_lossy(&self.0)).into_bytes();
    }

    /// The last three lines, on one.
    pub fn summary(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(3)..].iter().map(|line| crate::text::one_line(line, 200));
        last.collect::<Vec<_>>().join("; ")
    }
}

/// What a short-lived program printed, and how it ended.
#[derive(Default)]
pub struct Captured {
    pub ending: Ending,
    /// The first bytes, up to the limit given to [`capture`].
    pub stdout: Vec<u8>,
    pub stderr: Tail,
    stdout_limit: usize,
}

impl Captured {
    /// Completes "the script ...".
    pub fn describe(&self) -> String {
        match self.stderr.summary() {
            said if said.is_empty() => self.ending.describe(),
            said => format!("{}: {said}", self.ending.describe()),
        }
    }
}

impl Sink for Captured {
    fn stdout(&mut self, bytes: &[u8]) -> ControlFlow<Cut> {
        self.stdout.extend(&bytes[..bytes.len().min(self.stdout_limit - self.stdout.len())]);
        ControlFlow::Continue(())
    }

    fn stderr(&mut self, bytes: &[u8]) -> ControlFlow<Cut> {
        self.stderr.push(bytes);
        ControlFlow::Continue(())
    }
}

/// Runs a program whose work is worth nothing once the user interrupts.
pub async fn capture(
    launch: &Launch,
    timeout: Duration,
    stdout_limit: usize,
    interrupts: &Interrupts,
) -> Result<Captured> {
    let mut captured = Captured { stdout_limit, ..Captured::default() };
    captured.ending = run(launch, timeout, interrupts, &mut captured).await?;
    if captured.ending.cut == Some(Cut::Interrupt) { Err(Error::Interrupted) } else { Ok(captured) }
}
