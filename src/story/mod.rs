//! A trial as a person reads it: its steps, reply, changed files and the reason for each grade.
//!
//! Nothing here bears on a verdict, so what cannot be read becomes a note and is never an error. All
//! the text in a story has been veiled, and is safe for a terminal.

mod cut;
pub mod diff;
mod edit;
mod files;
mod pair;
mod patience;
mod teller;

use serde::Serialize;

pub use self::cut::{Detail, shortened};
pub use self::edit::Edit;
pub use self::pair::{Contenders, parting};
pub use self::patience::Patience;
pub use self::teller::Teller;
use crate::record::Mark;

/// `show --json` prints these keys.
#[derive(Clone, Default, Serialize)]
pub struct Story {
    pub steps: Vec<Step>,
    pub reply: Option<String>,
    pub files: Vec<FileChange>,
    /// In the task's order.
    pub checks: Vec<Reason>,
    /// What could not be read or was left out, and earlier attempts.
    pub notes: Vec<String>,
    /// Whether any of it was left out for want of room.
    pub cut: bool,
    /// One for each step, cut or not. Two steps with the same key did the same thing and ended alike.
    #[serde(skip)]
    pub keys: Vec<u32>,
}

/// One use of a tool, or one thing said in a conversation.
#[derive(Clone, Serialize)]
pub struct Step {
    /// `$` for a shell command. A speaker ends with a colon.
    pub tool: String,
    pub input: String,
    /// How it went wrong, if it did.
    pub trouble: Option<String>,
    pub output: String,
}

#[derive(Clone, Serialize)]
pub struct FileChange {
    pub path: String,
    /// `new`, `changed`, `removed` or `link`.
    pub change: &'static str,
    /// Lines that start with `+`, `-`, a space or `@`.
    pub diff: String,
    /// Why there is no diff, or only a part.
    pub note: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Reason {
    pub check: String,
    pub result: Mark,
    pub detail: String,
}
