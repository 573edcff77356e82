//! All output to the terminal. Results go to stdout and everything else to stderr.
//!
//! A closed pipe or a lost terminal must not end a paid batch, so nothing here panics as
//! `println!` would.

mod board;
mod overheard;

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};

pub use self::board::Board;
pub use self::overheard::Overheard;
use crate::error::{IoContext, Result};
use crate::text::inert;

pub fn note(line: impl Display) {
    let line = line.to_string();
    if overheard::takes(&line) {
        return;
    }
    let line = inert(&line) + "\n";
    board::above(|| _ = io::stderr().write_all(line.as_bytes()));
}

pub fn warn(line: impl Display) {
    note(format_args!("warning: {line}"));
}

/// Prints a result that is already safe to show, and a final newline.
pub fn result(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{}", text.trim_end_matches('\n')).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.at("write to", "stdout"),
    }
}

/// Whether results go to a person, and not to a file or pipe.
pub fn shows_results() -> bool {
    io::stdout().is_terminal()
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// A line from the user, or `None` at the end of the input.
pub fn ask(prompt: &str) -> Option<String> {
    let _ = io::stderr().write_all(inert(prompt).as_bytes());
    let mut answer = Vec::new();
    let read = io::stdin().lock().read_until(b'\n', &mut answer).ok()?;
    (read > 0).then(|| String::from_utf8_lossy(&answer).trim().to_owned())
}

/// Asks a question whose default answer is no.
pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N] ")).is_some_and(|answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
}
