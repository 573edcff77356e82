//! From the bytes of a stream to a trace.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::{Action, Call, Decoder, End, Event, Exchange, Fate, Note, Part, Price, Spent, Trace, Watch};
use crate::text::one_line;

/// Past this much of commands and hook output, a run has run away.
const MAX_KEPT_BYTES: usize = 16 << 20;
const MAX_SUSPECTS: usize = 10;
const MAX_UNKNOWN: usize = 10;
/// The room for the calls' details. It is apart from the above, since to run out of it is no fault.
const MAX_DETAIL_BYTES: usize = 16 << 20;
const MAX_OUTPUT_BYTES: usize = 4000;
/// The room for what came before that in long outputs, which only a search of the transcript needs.
const MAX_START_BYTES: usize = 8 << 20;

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
    /// The same, of each that has ended with an unknown fate.
    unsettled: BTreeMap<String, usize>,
    /// The same, of each that has a part withheld.
    withheld: BTreeMap<String, usize>,
    billed_usd: f64,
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
            unsettled: BTreeMap::new(),
            withheld: BTreeMap::new(),
            billed_usd: 0.0,
            rewrites: Vec::new(),
        }
    }

    pub fn priced(mut self, price: Option<Price>) -> Reader {
        self.trace.price = price;
        self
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
        if let Some(note) = Note::read(&line) {
            self.note(note, line.len());
        } else if !line.trim_ascii().is_empty() {
            self.decoder.decode(&line).into_iter().for_each(|event| self.apply(event));
        }
        self.trace.canary_seen |= self.watch.has_canary(&line);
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

    fn note(&mut self, note: Note, bytes: usize) {
        let (heard, by, said, is_turn) = match note {
            Note::Unanswered { question } => return self.trace.unanswered = Some(question),
            Note::Answer { by, question, text } => (question, by, text, false),
            Note::Turn { by, text } => {
                // Were this turn cut short, the last one's result would pass for the run's, and its cost for the whole.
                (self.trace.spent, self.trace.active_after_finish) = (Spent::default(), false);
                (self.trace.finish.take().map(|finish| finish.reply).unwrap_or_default(), by, text, true)
            }
        };
        if self.keep(heard.len() + bytes) {
            let after_calls = self.trace.calls.len();
            self.trace.exchanges.push(Exchange { after_calls, heard, by, said, is_turn });
        }
    }

    fn apply(&mut self, event: Event) {
        let trace = &mut self.trace;
        match event {
            Event::Started(session) => {
                if !trace.sessions.contains(&session) && self.keep(1 << 20) {
                    self.trace.sessions.push(session);
                }
            }
            Event::Thread(id) => {
                // It goes on a command line.
                let is_plain = id.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && id.bytes().all(|byte| byte.is_ascii_graphic())
                    && id.len() <= 200;
                trace.thread = is_plain.then_some(id);
            }
            Event::Spent(spent) => {
                trace.spent = spent;
                self.note_cost();
            }
            Event::Billed(usd) => {
                self.billed_usd = (self.billed_usd + usd).min(f64::MAX);
                self.note_cost();
            }
            Event::Withheld { id, part } => {
                if let Some(&index) = self.open.get(&id) {
                    trace.calls[index].withheld = Some(part);
                    self.withheld.insert(id, index);
                }
            }
            Event::Supplied { id, text } => {
                let Some(index) = self.withheld.remove(&id) else { return };
                if trace.calls[index].withheld.take() == Some(Part::Input) {
                    self.trace.calls[index].input = self.detail(&text);
                } else {
                    self.inspect(&text);
                    self.keep_output(index, &text);
                }
            }
            Event::Request(request) => {
                if self.keep(request.raw.to_string().len() * 2) {
                    self.trace.requests.push(request);
                }
            }
            Event::Unknown(kind) => {
                if trace.unknown_events.len() < MAX_UNKNOWN {
                    trace.unknown_events.insert(one_line(&kind, 60));
                }
            }
            Event::Invalid(why) => {
                trace.invalid_event.get_or_insert(why);
                trace.broke_after_calls.get_or_insert(trace.calls.len());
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
            Event::Call { id, mut action, tool, input, texts } => {
                if let Action::Skill(name) = &mut action
                    && let Some(folder) = self.watch.aliases.get(name)
                {
                    name.clone_from(folder);
                }
                let (tool, input) = (crate::text::head(&tool, 200).to_owned(), self.detail(&input));
                self.call(id, Call { tool, input, ..Call::new(action, Fate::Unknown) }, &texts);
            }
            Event::Rewrite(command) => {
                if self.keep(command.len()) {
                    self.rewrites.push(command);
                }
            }
            Event::CallEnded { id, fate, rewritten, exit_code, output } => {
                self.inspect(&output);
                if let Some(&index) = self.open.get(&id) {
                    self.keep_output(index, &output);
                    let call = &mut self.trace.calls[index];
                    let ran_well = fate == Fate::Succeeded && matches!(call.attempted, Action::Shell(_));
                    call.exit_code = exit_code.or(ran_well.then_some(0));
                }
                self.end_call(&id, fate, rewritten);
            }
            Event::CallSettled { id, fate, exit_code } => {
                if let Some(call) = self.unsettled.remove(&id).map(|index| &mut trace.calls[index]) {
                    (call.fate, call.exit_code) = (fate, exit_code);
                }
            }
            Event::Retrying(fault) => trace.retrying = Some(fault),
            Event::Usage(usage) => {
                trace.usage =
                    Some(trace.usage.filter(|fullest| fullest.share > usage.share).unwrap_or(usage));
            }
            Event::Finished(finish) => {
                trace.results += 1;
                trace.spent = Spent { cost_usd: finish.cost_usd, tokens: finish.tokens };
                // An agent that streams its reply in pieces may split the token between two lines.
                trace.canary_seen |= self.watch.has_canary(finish.reply.as_bytes());
                trace.turns =
                    finish.turns.map(|turns| turns.saturating_add(trace.turns.unwrap_or(0))).or(trace.turns);
                trace.retrying = trace.retrying.filter(|_| finish.end == End::Crashed);
                (trace.finish, trace.active_after_finish) = (Some(finish), false);
                self.note_cost();
            }
            Event::Oversized => trace.runaway = true,
            // A wrapper may print a banner before it starts the agent.
            Event::Noise if trace.sessions.is_empty() => {}
            Event::Noise | Event::Broken => drop(trace.broke_after_calls.get_or_insert(trace.calls.len())),
        }
    }

    fn note_cost(&mut self) {
        let trace = &mut self.trace;
        trace.least_cost_usd = trace.least_cost_usd.max(self.billed_usd).max(trace.cost_usd().unwrap_or(0.0));
        if trace.finish.is_none() {
            trace.running_cost_usd = trace.least_cost_usd;
        }
    }

    /// Notes what a tool's output gives away.
    fn inspect(&mut self, output: &str) {
        if self.watch.may_open_canary && self.watch.has_canary(output.as_bytes()) {
            self.watch.canary.clear();
        }
        self.trace.answer_key_read |= self.watch.shows_answer_key(output);
        self.trace.no_space_seen |=
            ["No space left on device", "ENOSPC: no space"].iter().any(|sign| output.contains(sign));
    }

    fn keep_output(&mut self, index: usize, output: &str) {
        let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES));
        let (kept, call) = (self.detail(&output[start..]), &mut self.trace.calls[index]);
        (call.output, call.output_cut, call.output_start) = (kept, start > 0, None);
        if start > 0 && self.start_bytes + start <= MAX_START_BYTES {
            self.start_bytes += start;
            call.output_start = Some(output[..start].to_owned());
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
        self.unsettled.extend((fate == Fate::Unknown).then(|| (id.to_owned(), index)));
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
