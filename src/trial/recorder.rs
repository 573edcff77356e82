//! Writes an agent's output to disk and reads it into a trace, both as it arrives.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::Instant;

use serde_json::Value;

use super::Context;
use crate::driver::{Feature, Run};
use crate::error::{IoContext, Result};
use crate::fs;
use crate::process::{Cut, Ending, Sink, Tail};
use crate::record::Underway;
use crate::secret::{Redactor, Secrets};
use crate::store::RunFolder;
use crate::trace::{Action, Call, Fate, Note, Reader, Trace, is_same_skill};

/// A file that takes only so much, and no secret.
struct Capped<'a> {
    file: File,
    redactor: Redactor<'a>,
    room: u64,
    error: Option<io::Error>,
}

impl Capped<'_> {
    /// Takes the next bytes, or with none the end. Gives what it wrote.
    fn write(&mut self, bytes: Option<&[u8]>) -> Vec<u8> {
        let mut safe = match bytes {
            Some(bytes) => self.redactor.push(bytes),
            None => self.redactor.finish(),
        };
        safe.truncate(usize::try_from(self.room).unwrap_or(usize::MAX));
        self.room -= safe.len() as u64;
        if let Err(error) = self.file.write_all(&safe) {
            (self.room, self.error) = (0, Some(error));
        }
        safe
    }

    fn flow(&self) -> ControlFlow<Cut> {
        if self.room == 0 { ControlFlow::Break(Cut::Output) } else { ControlFlow::Continue(()) }
    }
}

pub struct Recorder<'a> {
    context: &'a Context,
    run: &'a Run<'a>,
    folder: &'a RunFolder,
    underway: &'a Underway,
    stream: Capped<'a>,
    stderr: Capped<'a>,
    stderr_tail: Tail,
    reader: Reader,
    /// Whether the agent has begun a line and not ended it.
    mid_line: bool,
    /// Lines of ours that wait for it to.
    waiting: String,
    /// How many calls are known to be no use of a skill that ends the trial.
    settled: usize,
    /// The first reason that the stream gave to stop the agent.
    verdict: Option<Cut>,
    complete_before_interrupt: bool,
    pub began: Instant,
}

pub struct Recorded {
    pub trace: Trace,
    pub stderr: String,
    /// Whether the output met its limit, even if the agent had exited before we read that far.
    pub overflowed: bool,
    /// Whether the agent had finished its work before any interrupt came.
    pub complete_before_interrupt: bool,
}

impl<'a> Recorder<'a> {
    pub fn create(
        context: &'a Context,
        run: &'a Run<'a>,
        folder: &'a RunFolder,
        underway: &'a Underway,
        secrets: &'a Secrets,
    ) -> Result<Self> {
        let limits = context.plan.limits;
        let create = |path: std::path::PathBuf| {
            File::create(&path).at("create", &path).map(|file| Capped {
                file,
                redactor: secrets.redactor(),
                room: limits.stream_bytes,
                error: None,
            })
        };
        Ok(Recorder {
            underway,
            context,
            run,
            folder,
            stream: create(folder.stream())?,
            stderr: create(folder.stderr())?,
            stderr_tail: Tail::default(),
            reader: run.agent.reader(underway.start.watch.clone(), limits.line_bytes),
            mid_line: false,
            waiting: String::new(),
            settled: 0,
            verdict: None,
            complete_before_interrupt: false,
            began: Instant::now(),
        })
    }

    pub fn trace(&self) -> &Trace {
        self.reader.trace()
    }

    /// Why the agent was to be stopped, even if it had exited before we read that far.
    pub fn verdict(&self) -> Option<Cut> {
        self.verdict
    }

    pub fn is_over_budget(&self) -> bool {
        let agent = self.run.agent;
        !agent.kind.has(Feature::OwnBudget) && self.trace().least_cost_usd > agent.max_budget_usd
    }

    pub fn note(&mut self, note: &Note) {
        self.waiting.extend(serde_json::to_string(note).map(|line| line + "\n"));
        self.take(&[]);
    }

    /// Adds a driver's lines, while no process is writing.
    pub fn add(&mut self, lines: &[Value]) {
        self.waiting.extend(lines.iter().map(|line| format!("{line}\n")));
        let more_follows = self.run.converses || !self.waiting.is_empty();
        self.take(if self.mid_line && more_follows { b"\n" } else { b"" });
    }

    /// Writes and reads the agent's bytes, with any lines of ours at the first gap between its own.
    fn take(&mut self, bytes: &[u8]) {
        let gap = if self.mid_line { memchr::memchr(b'\n', bytes).map(|end| end + 1) } else { Some(0) };
        let ours = gap.map(|_| std::mem::take(&mut self.waiting)).unwrap_or_default();
        let (before, after) = bytes.split_at(gap.unwrap_or(0));
        for piece in [before, ours.as_bytes(), after].into_iter().filter(|piece| !piece.is_empty()) {
            self.reader.feed(&self.stream.write(Some(piece)));
        }
        self.mid_line = bytes.last().map_or(self.mid_line, |&last| last != b'\n');
        self.verdict = self.verdict.or_else(|| self.reason_to_stop());
        if !self.context.host.interrupts.raised() {
            self.complete_before_interrupt = self.trace().is_complete();
        }
    }

    fn reason_to_stop(&mut self) -> Option<Cut> {
        let (trace, Run { agent, staging, .. }) = (self.reader.trace(), self.run);
        let is_awaited = |call: &Call| match &call.attempted {
            Action::Skill(name) => staging.until_skills.iter().any(|skill| is_same_skill(skill, name)),
            _ => false,
        };
        let may_fire = |call: &Call| is_awaited(call) && !matches!(call.fate, Fate::Failed | Fate::Denied);
        self.settled += trace.calls[self.settled..].iter().take_while(|call| !may_fire(call)).count();
        if trace.calls[self.settled..].iter().any(|call| is_awaited(call) && call.fate == Fate::Succeeded) {
            return Some(Cut::Skill);
        }
        // To take up a skill may be no call of its own, and must not cost the arm that has one a turn.
        let this_turn = &trace.calls[trace.later_turns().next_back().map_or(0, |turn| turn.after_calls)..];
        let mut calls = this_turn.iter().filter(|call| !matches!(call.attempted, Action::Skill(_)));
        let most = staging.max_turns.filter(|_| !agent.kind.has(Feature::OwnTurnLimit));
        if most.is_some_and(|most| calls.nth(most as usize).is_some()) {
            return Some(Cut::Turns);
        }
        (!agent.kind.has(Feature::OwnBudget) && trace.running_cost_usd > agent.max_budget_usd)
            .then_some(Cut::Budget)
    }

    pub fn finish(mut self) -> Result<Recorded> {
        self.reader.feed(&self.stream.write(None));
        self.stderr_tail.push(&self.stderr.write(None));
        let overflowed = self.stream.room == 0 || self.stderr.room == 0;
        self.stream
            .error
            .map_or_else(|| self.stream.file.sync_all(), Err)
            .at("write", self.folder.stream())?;
        self.stderr.error.map_or(Ok(()), Err).at("write", self.folder.stderr())?;
        let trace = self.reader.finish();
        self.context.note_usage(trace.usage);
        self.context.note_unknown_events(&trace);
        let complete_before_interrupt = self.complete_before_interrupt && trace.is_complete();
        Ok(Recorded { overflowed, trace, stderr: self.stderr_tail.summary(), complete_before_interrupt })
    }
}

impl Sink for Recorder<'_> {
    /// Saved at once, so that a crash during the grace period cannot give a second chance.
    fn cut(&mut self, why: Cut) {
        if why != Cut::Interrupt {
            let ending = Some(Ending { cut: Some(why), ..Ending::default() });
            // If this cannot be written, nor can the stream, which is then reported.
            let _ = fs::save(&self.folder.underway(), &Underway { ending, ..self.underway.clone() });
        }
    }

    fn stdout(&mut self, bytes: &[u8]) -> ControlFlow<Cut> {
        self.take(bytes);
        self.context.note_usage(self.trace().usage);
        self.context.note_fault(self.trace().retrying, self.began);
        match self.verdict {
            _ if self.trace().runaway => ControlFlow::Break(Cut::Output),
            Some(cut) => ControlFlow::Break(cut),
            None => self.stream.flow(),
        }
    }

    fn stderr(&mut self, bytes: &[u8]) -> ControlFlow<Cut> {
        self.stderr_tail.push(&self.stderr.write(Some(bytes)));
        self.stderr.flow()
    }
}
