//! The trace: what one run did, gathered from its output as that arrives.
//!
//! The same code reads a live agent and a stored stream, so a regrade sees what the run saw. It
//! keeps one line at a time, and of the events only what grading needs.

mod event;
mod watch;

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

pub use self::event::{
    Action, Decoder, End, Event, Fate, Fault, Finish, Hook, Limit, Plugin, Session, Tokens, Usage,
};
pub use self::watch::Watch;

/// Past this much of commands and hook output, a run has run away.
const MAX_KEPT_BYTES: usize = 16 << 20;
const MAX_SUSPECTS: usize = 10;
/// The room for the calls' details. It is apart from the above, since to run out of it is no fault.
const MAX_DETAIL_BYTES: usize = 16 << 20;
const MAX_OUTPUT_BYTES: usize = 4000;
/// The room for what came before that in long outputs, which only a search of the transcript needs.
const MAX_START_BYTES: usize = 8 << 20;

/// One use of a tool: what was attempted, and apart from that, what came of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub attempted: Action,
    pub fate: Fate,
    /// What hooks put in place of a shell command.
    pub rewrites: Vec<String>,
    /// The agent says that a hook changed the command, but not to what.
    pub rewrite_unseen: bool,
    pub tool: String,
    /// As JSON. `None` if there was no room to keep it.
    pub input: Option<String>,
    pub exit_code: Option<i32>,
    /// The end of its output. `None` if it never ended, or there was no room.
    pub output: Option<String>,
    /// Whether there was more before that.
    pub output_cut: bool,
    /// That part, if there was room for it.
    pub output_start: Option<String>,
}

impl Call {
    pub fn new(attempted: Action, fate: Fate) -> Call {
        let (rewrites, tool, input, exit_code, output) = Default::default();
        Call {
            attempted,
            fate,
            rewrites,
            rewrite_unseen: false,
            tool,
            input,
            exit_code,
            output,
            output_cut: false,
            output_start: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Trace {
    /// Each different account of how the run started.
    pub sessions: Vec<Session>,
    pub hooks: Vec<Hook>,
    pub hook_started: bool,
    pub calls: Vec<Call>,
    /// The last of the results, which is the one that decides.
    pub finish: Option<Finish>,
    pub results: u32,
    pub turns: Option<u64>,
    /// Whether the model ever answered, and so whether anything was paid for.
    pub active: bool,
    pub active_after_finish: bool,
    /// Set while the last thing that happened is a failed request.
    pub retrying: Option<Fault>,
    pub usage: Option<Usage>,
    /// How many calls had been made when the stream first broke.
    pub broke_after_calls: Option<usize>,
    pub runaway: bool,
    pub canary_seen: bool,
    pub answer_key_read: bool,
    /// Whether a tool said that the disk was full.
    pub no_space_seen: bool,
    pub suspects: Vec<String>,
    /// Of the whole stream, once it has ended.
    pub sha256: String,
}

impl Trace {
    /// Whether the agent's last word so far is that it is done.
    pub fn is_complete(&self) -> bool {
        self.finish.as_ref().is_some_and(|finish| finish.end == End::Completed) && !self.active_after_finish
    }

    /// What the run cost, as far as it said.
    pub fn cost_usd(&self) -> Option<f64> {
        self.finish.as_ref()?.cost_usd
    }

    pub fn reply(&self) -> Option<&str> {
        self.finish.as_ref().map(|finish| finish.reply.as_str())
    }

    pub fn shell_calls(&self) -> impl Iterator<Item = (&str, &Call)> {
        self.calls.iter().filter_map(|call| match &call.attempted {
            Action::Shell(command) => Some((command.as_str(), call)),
            _ => None,
        })
    }

    pub fn skills_invoked(&self) -> Vec<String> {
        skills_invoked(&self.calls)
    }
}

/// The skills that were really started, each once.
pub fn skills_invoked(calls: &[Call]) -> Vec<String> {
    let mut skills = Vec::new();
    for call in calls.iter().filter(|call| !matches!(call.fate, Fate::Denied | Fate::Failed)) {
        if let Action::Skill(name) = &call.attempted
            && !skills.contains(name)
        {
            skills.push(name.clone());
        }
    }
    skills
}

/// Builds a [`Trace`] from bytes.
pub struct Reader {
    decoder: Box<dyn Decoder>,
    watch: Watch,
    trace: Trace,
    /// `None` while the rest of an overlong line is being dropped.
    line: Option<Vec<u8>>,
    max_line: u64,
    hasher: Sha256,
    kept_bytes: usize,
    detail_bytes: usize,
    start_bytes: usize,
    /// The index in `trace.calls` of each call that has not ended.
    open: BTreeMap<String, usize>,
    /// Rewrites that no call has claimed yet. A hook's output does not name its call.
    rewrites: Vec<String>,
}

impl Reader {
    pub fn new(decoder: Box<dyn Decoder>, watch: Watch, max_line: u64) -> Reader {
        Reader {
            max_line,
            decoder,
            watch,
            trace: Trace::default(),
            line: Some(Vec::new()),
            hasher: Sha256::new(),
            kept_bytes: 0,
            detail_bytes: 0,
            start_bytes: 0,
            open: BTreeMap::new(),
            rewrites: Vec::new(),
        }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            match &mut self.line {
                Some(line) if (line.len() + piece.len()) as u64 <= self.max_line => line.extend(piece),
                _ => (self.line, self.trace.runaway) = (None, true),
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn finish(mut self) -> Trace {
        self.end_line();
        if let Some(index) = self.open_shell_calls().min() {
            self.trace.calls[index].rewrites = self.rewrites;
        }
        Trace { sha256: hex::encode(self.hasher.finalize()), ..self.trace }
    }

    fn end_line(&mut self) {
        let Some(mut line) = self.line.replace(Vec::new()) else { return };
        self.trace.canary_seen |= self.watch.has_canary(&line);
        if !line.trim_ascii().is_empty() {
            self.decoder.decode(&line).into_iter().for_each(|event| self.apply(event));
        }
        // One buffer serves every line, as the allocator would keep each long one that we freed.
        line.clear();
        self.line = Some(line);
    }

    /// Whether there is room to keep this much more.
    fn keep(&mut self, bytes: usize) -> bool {
        self.kept_bytes += bytes + 256;
        self.trace.runaway |= self.kept_bytes > MAX_KEPT_BYTES;
        self.kept_bytes <= MAX_KEPT_BYTES
    }

    fn detail(&mut self, text: &str) -> Option<String> {
        let fits = self.detail_bytes + text.len() <= MAX_DETAIL_BYTES;
        self.detail_bytes += if fits { text.len() } else { 0 };
        fits.then(|| text.to_owned())
    }

    fn open_shell_calls(&self) -> impl Iterator<Item = usize> {
        self.open
            .values()
            .copied()
            .filter(|&index| matches!(self.trace.calls[index].attempted, Action::Shell(_)))
    }

    fn apply(&mut self, event: Event) {
        let trace = &mut self.trace;
        match event {
            Event::Started(session) => {
                if !trace.sessions.contains(&session) && self.keep(1 << 20) {
                    self.trace.sessions.push(session);
                }
            }
            Event::HookStarted => trace.hook_started = true,
            Event::HookEnded(hook) => {
                if !trace.hooks.contains(&hook) && self.keep(hook.name.len() + hook.output.len()) {
                    self.trace.hooks.push(hook);
                }
            }
            Event::Activity => {
                (trace.active, trace.retrying) = (true, None);
                trace.active_after_finish = trace.finish.is_some();
            }
            Event::Call { id, action, tool, input, texts } => {
                let (tool, input) = (crate::text::head(&tool, 200).to_owned(), self.detail(&input));
                self.call(id, Call { tool, input, ..Call::new(action, Fate::Unknown) }, &texts);
            }
            Event::Rewrite(command) => {
                if self.keep(command.len()) {
                    self.rewrites.push(command);
                }
            }
            Event::CallEnded { id, fate, rewritten, exit_code, output } => {
                trace.answer_key_read |= self.watch.shows_answer_key(&output);
                trace.no_space_seen |=
                    ["No space left on device", "ENOSPC: no space"].iter().any(|sign| output.contains(sign));
                if let Some(&index) = self.open.get(&id) {
                    let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES));
                    let (kept, call) = (self.detail(&output[start..]), &mut self.trace.calls[index]);
                    let ran_well = fate == Fate::Succeeded && matches!(call.attempted, Action::Shell(_));
                    (call.output, call.output_cut) = (kept, start > 0);
                    if start > 0 && self.start_bytes + start <= MAX_START_BYTES {
                        self.start_bytes += start;
                        call.output_start = Some(output[..start].to_owned());
                    }
                    call.exit_code = exit_code.or(ran_well.then_some(0));
                }
                self.end_call(&id, fate, rewritten);
            }
            Event::Retrying(fault) => trace.retrying = Some(fault),
            Event::Usage(usage) => {
                trace.usage =
                    Some(trace.usage.filter(|fullest| fullest.share > usage.share).unwrap_or(usage));
            }
            Event::Finished(finish) => {
                trace.results += 1;
                trace.turns =
                    finish.turns.map(|turns| turns.saturating_add(trace.turns.unwrap_or(0))).or(trace.turns);
                trace.retrying = trace.retrying.filter(|_| finish.end == End::Crashed);
                (trace.finish, trace.active_after_finish) = (Some(finish), false);
            }
            Event::Oversized => trace.runaway = true,
            // A wrapper may print a banner before it starts the agent.
            Event::Noise if trace.sessions.is_empty() => {}
            Event::Noise | Event::Broken => drop(trace.broke_after_calls.get_or_insert(trace.calls.len())),
        }
    }

    fn call(&mut self, id: String, call: Call, texts: &[String]) {
        for path in texts.iter().flat_map(|text| self.watch.suspects(text)) {
            let (path, suspects) = (crate::text::head(path, 500).to_owned(), &mut self.trace.suspects);
            if suspects.len() < MAX_SUSPECTS && !suspects.contains(&path) {
                suspects.push(path);
            }
        }
        let size =
            if let Action::Shell(text) | Action::Skill(text) = &call.attempted { text.len() } else { 0 };
        if self.keep(id.len() + size) {
            self.open.insert(id, self.trace.calls.len());
            self.trace.calls.push(call);
        }
    }

    fn end_call(&mut self, id: &str, fate: Fate, rewritten: bool) {
        let Some(index) = self.open.remove(id) else { return };
        self.trace.calls[index].fate = fate;
        if !matches!(self.trace.calls[index].attempted, Action::Shell(_)) {
            return;
        }
        // With several commands under way, each rewritten one takes a rewrite in turn. One may go
        // to the wrong call, but none is lost.
        let claimed = match self.open_shell_calls().next() {
            None => self.rewrites.len(),
            Some(_) => usize::from(rewritten).min(self.rewrites.len()),
        };
        let call = &mut self.trace.calls[index];
        call.rewrites = self.rewrites.drain(..claimed).collect();
        call.rewrite_unseen = rewritten && claimed == 0;
    }
}
