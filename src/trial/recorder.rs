//! Writes an agent's output to disk and reads it into a trace, both as it arrives.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;

use super::Context;
use crate::error::{IoContext, Result};
use crate::fs;
use crate::process::{Cut, Ending, Sink, Tail};
use crate::record::Underway;
use crate::secret::{Redactor, Secrets};
use crate::store::RunFolder;
use crate::trace::{Reader, Trace};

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

    fn flow(&self) -> ControlFlow<()> {
        if self.room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

pub struct Recorder<'a> {
    context: &'a Context,
    folder: &'a RunFolder,
    underway: &'a Underway,
    stream: Capped<'a>,
    stderr: Capped<'a>,
    stderr_tail: Tail,
    reader: Reader,
    complete_before_interrupt: bool,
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
            folder,
            stream: create(folder.stream())?,
            stderr: create(folder.stderr())?,
            stderr_tail: Tail::default(),
            reader: Reader::new(
                context.plan.agent.kind.decoder(),
                underway.start.watch.clone(),
                limits.line_bytes,
            ),
            complete_before_interrupt: false,
        })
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

    fn stdout(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        self.reader.feed(&self.stream.write(Some(bytes)));
        let trace = self.reader.trace();
        self.context.note_usage(trace.usage);
        if !self.context.host.interrupts.raised() {
            self.complete_before_interrupt = trace.is_complete();
        }
        if trace.runaway { ControlFlow::Break(()) } else { self.stream.flow() }
    }

    fn stderr(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        self.stderr_tail.push(&self.stderr.write(Some(bytes)));
        self.stderr.flow()
    }
}
