//! The trace: what one run did, gathered from its output as that arrives.
//!
//! The same code reads a live agent and a stored stream, so a regrade sees what the run saw. It
//! keeps one line at a time, and of the events only what grading needs.

mod ask;
mod event;
mod money;
mod note;
mod reader;
mod watch;

use std::collections::BTreeSet;

pub use self::ask::{Ask, Request};
pub use self::event::{
    Action, Decoder, End, Event, Fate, Fault, Finish, Hook, Limit, Part, Plugin, Session, Usage,
};
pub use self::money::{Price, Spent, Tokens};
pub use self::note::{Exchange, Moment, Note, Speaker};
pub use self::reader::Reader;
pub use self::watch::Watch;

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
    /// What the agent did not show in full.
    pub withheld: Option<Part>,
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
            withheld: None,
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
    pub thread: Option<String>,
    pub requests: Vec<Request>,
    /// What the user said after the prompt.
    pub exchanges: Vec<Exchange>,
    /// The question that ended the run.
    pub unanswered: Option<String>,
    /// The last result of the last turn, which is the one that decides.
    pub finish: Option<Finish>,
    pub results: u32,
    /// As the agent last said, in its last turn.
    pub spent: Spent,
    /// What it is known to have cost, though the whole may be unknown.
    pub least_cost_usd: f64,
    /// The same, as of the last time that a turn was under way.
    pub running_cost_usd: f64,
    /// For a run that gives no cost.
    pub price: Option<Price>,
    pub turns: Option<u64>,
    /// Whether the model ever answered, and so whether anything was paid for.
    pub active: bool,
    pub active_after_finish: bool,
    /// Set while the last thing that happened is a failed request.
    pub retrying: Option<Fault>,
    pub usage: Option<Usage>,
    /// How many calls had been made when the stream first broke.
    pub broke_after_calls: Option<usize>,
    /// What was wrong with the first event that lacked something.
    pub invalid_event: Option<String>,
    /// The types of event that the driver did not know.
    pub unknown_events: BTreeSet<String>,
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

    /// What the run cost, as far as it said, or else by the price of its tokens.
    pub fn cost_usd(&self) -> Option<f64> {
        self.spent.cost_usd.or_else(|| Some(self.price?.of_run(self.spent.tokens?)))
    }

    /// What is known of its cost, if the whole is not.
    pub fn partial_cost_usd(&self) -> Option<f64> {
        Some(self.least_cost_usd).filter(|&least| least > 0.0 && self.cost_usd().is_none())
    }

    /// The calls, with what the user said among them.
    pub fn moments(&self) -> impl Iterator<Item = Moment<'_>> {
        Moment::all(&self.calls, &self.exchanges)
    }

    /// The turns that the user began after the first.
    pub fn later_turns(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| exchange.is_turn)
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

/// A bare name is that skill in any plugin.
pub fn is_same_skill(a: &str, b: &str) -> bool {
    let is_in_plugin = |full: &str, bare| full.split_once(':').is_some_and(|(_, name)| name == bare);
    a == b || is_in_plugin(a, b) || is_in_plugin(b, a)
}
