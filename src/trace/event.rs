//! What an agent's output says, in terms that fit any agent.

use super::{Request, Spent, Tokens};

/// Turns the lines of one run into events. It reads all the turns of a conversation.
pub trait Decoder: Send {
    fn decode(&mut self, line: &[u8]) -> Vec<Event>;
}

#[derive(Debug)]
pub enum Event {
    Started(Session),
    /// The id by which a later turn can go on with this conversation.
    Thread(String),
    HookStarted,
    HookEnded(Hook),
    /// The model said something, or was given something.
    Activity,
    /// `texts` is every string in the tool's input.
    Call {
        id: String,
        action: Action,
        tool: String,
        /// As JSON.
        input: String,
        texts: Vec<String>,
    },
    /// A hook put this command in the place of one that is about to run.
    Rewrite(String),
    CallEnded {
        id: String,
        fate: Fate,
        rewritten: bool,
        /// Of a shell command, where the agent gives it.
        exit_code: Option<i32>,
        output: String,
    },
    /// What came of a call that ended with an unknown fate, for an agent that says so only later.
    CallSettled {
        id: String,
        fate: Fate,
        exit_code: Option<i32>,
    },
    /// The stream lacks some of a call that has not ended. Until it is supplied, to find nothing there proves nothing.
    Withheld {
        id: String,
        part: Part,
    },
    /// That part, whole. An input is JSON.
    Supplied {
        id: String,
        text: String,
    },
    /// A request to the model failed, and the agent will try it again.
    Retrying(Fault),
    Usage(Usage),
    /// In the whole run so far, for an agent that says so before it has finished.
    Spent(Spent),
    /// The cost of one request, which counts towards the caps even if another's is unknown.
    Billed(f64),
    Request(Request),
    Finished(Finish),
    /// A type of event that the driver does not know.
    Unknown(String),
    /// An event of a known type that lacks something, and what.
    Invalid(String),
    /// Text that is no event, and holds no part of one.
    Noise,
    /// A damaged event.
    Broken,
    /// An event with too many parts to hold in memory.
    Oversized,
}

/// What the agent says that it started with. `None` is something that it did not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Session {
    pub model: Option<String>,
    /// Without those built into the agent.
    pub plugins: Option<Vec<Plugin>>,
    pub plugin_errors: Vec<String>,
    pub skills: Option<Vec<String>>,
    pub mcp_servers: Option<Vec<String>>,
}

impl Session {
    /// Of an agent that is given skills, and no plugin.
    pub fn of_skills(model: String, skills: Vec<String>) -> Session {
        let (plugins, mcp_servers) = (Some(Vec::new()), Some(Vec::new()));
        Session { model: Some(model), plugins, plugin_errors: Vec::new(), skills: Some(skills), mcp_servers }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub name: String,
    pub output: String,
    /// It broke, which is not the same as refusing something.
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plugin {
    pub name: String,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Shell(String),
    Skill(String),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Input,
    Output,
}

/// What came of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Succeeded,
    Failed,
    /// Refused by a hook, a permission rule or the tool itself. It never ran.
    Denied,
    /// The stream ended first, or does not say.
    Unknown,
}

/// The fullest of the account's rate-limit windows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// 1 is all of it.
    pub share: f64,
    /// In seconds since 1970.
    pub resets_at: Option<i64>,
}

/// The end of a turn. A run can have several.
#[derive(Clone, Debug)]
pub struct Finish {
    pub end: End,
    /// The agent's own name for an ending that it counts as an error.
    pub error: Option<String>,
    pub reply: String,
    /// For this turn alone.
    pub turns: Option<u64>,
    /// For the whole run so far, as is `tokens`.
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Completed,
    Limit(Limit),
    Fault(Fault),
    /// An error of no known cause.
    Crashed,
}

/// A limit that the agent's own conduct ran into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Budget,
    Turns,
    Context,
    Refusal,
}

/// A failure of the service, which says nothing about the arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Login,
    Billing,
    UnknownModel,
    UsageLimit,
    RateLimit,
    /// Overload, the network, or any other refused request.
    Service,
}
