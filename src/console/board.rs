//! A few lines that stay at the foot of a terminal, under all that is noted.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::text::inert;

const TICK: Duration = Duration::from_millis(250);

fn shown() -> MutexGuard<'static, Option<ProgressBar>> {
    static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `write` with the board, if there is one, out of its way.
pub(super) fn above(write: impl FnOnce()) {
    match &*shown() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// It is wiped when this is dropped.
pub struct Board(ProgressBar);

impl Board {
    /// A bar, and then what `text` gives at each tick. `None` unless stderr is a terminal that can be redrawn.
    pub fn show(text: impl Fn() -> String + Send + Sync + 'static) -> Option<Board> {
        if !io::stderr().is_terminal() || std::env::var_os("TERM").is_none_or(|name| name == "dumb") {
            return None;
        }
        let text = Arc::new(text);
        let write = move |_: &ProgressState, out: &mut dyn Write| _ = out.write_str(&inert(&text()));
        let style = ProgressStyle::with_template("[{bar:20.cyan}] {text}")
            .ok()?
            .progress_chars("=> ")
            .with_key("text", write);
        let bar = ProgressBar::new(1).with_style(style);
        bar.enable_steady_tick(TICK);
        *shown() = Some(bar.clone());
        Some(Board(bar))
    }

    /// It may draw, so hold no lock that `text` takes.
    pub fn fill(&self, done: usize, all: usize) {
        self.0.set_length(all as u64);
        self.0.set_position(done as u64);
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        shown().take();
        self.0.disable_steady_tick();
        self.0.finish_and_clear();
    }
}
