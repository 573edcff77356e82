//! Writes an agent's output to disk and reads it into a trace, both as it arrives.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;

use super::Context;
use crate::error::{IoContext, Result};
use crate::process::{Sink, Tail};
use crate::store::RunFolder;
use crate::trace::{MAX_STREAM_BYTES, Reader, Trace, Watch};

/// A file that takes only so much.
struct Capped {
    file: File,
    room: u64,
    error: Option<io::Error>,
}

impl Capped {
    /// Writes what fits, and gives that part.
    fn write<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let fits = &bytes[..bytes.len().min(usize::try_from(self.room).unwrap_or(usize::MAX))];
        self.room -= fits.len() as u64;
        if let Err(error) = self.file.write_all(fits) {
            (self.room, self.error) = (0, Some(error));
        }
        fits
    }

    fn flow(&self) -> ControlFlow<()> {
        if self.room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

pub struct Recorder<'a> {
    context: &'a Context,
    folder: &'a RunFolder,
    stream: Capped,
    stderr: Capped,
    stderr_tail: Tail,
    reader: Reader,
    complete_before_interrupt: bool,
}

pub struct Recorded {
    pub trace: Trace,
    pub stderr: String,
    /// Whether the agent had finished its work before any interrupt came.
    pub complete_before_interrupt: bool,
}

impl<'a> Recorder<'a> {
    pub fn create(context: &'a Context, folder: &'a RunFolder, watch: Watch) -> Result<Self> {
        let create = |path: std::path::PathBuf| {
            File::create(&path).at("create", &path).map(|file| Capped {
                file,
                room: MAX_STREAM_BYTES,
                error: None,
            })
        };
        Ok(Recorder {
            context,
            folder,
            stream: create(folder.stream())?,
            stderr: create(folder.stderr())?,
            stderr_tail: Tail::default(),
            reader: Reader::new(context.plan.agent.kind.decoder(), watch),
            complete_before_interrupt: false,
        })
    }

    pub fn finish(self) -> Result<Recorded> {
        self.stream
            .error
            .map_or_else(|| self.stream.file.sync_all(), Err)
            .at("write", self.folder.stream())?;
        self.stderr.error.map_or(Ok(()), Err).at("write", self.folder.stderr())?;
        let trace = self.reader.finish();
        self.context.note_usage(trace.usage);
        let complete_before_interrupt = self.complete_before_interrupt && trace.is_complete();
        Ok(Recorded { trace, stderr: self.stderr_tail.summary(), complete_before_interrupt })
    }
}

impl Sink for Recorder<'_> {
    fn stdout(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        self.reader.feed(self.stream.write(bytes));
        let trace = self.reader.trace();
        self.context.note_usage(trace.usage);
        if !self.context.host.interrupts.raised() {
            self.complete_before_interrupt = trace.is_complete();
        }
        if trace.runaway { ControlFlow::Break(()) } else { self.stream.flow() }
    }

    fn stderr(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        self.stderr_tail.push(self.stderr.write(bytes));
        self.stderr.flow()
    }
}
