//! Holding notes back, while a question is open or for a command that makes a report of them.

use std::sync::{Mutex, MutexGuard, PoisonError};

static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

fn held() -> MutexGuard<'static, Option<Vec<String>>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the line was taken, and so is not to be printed.
pub(super) fn takes(line: &str) -> bool {
    held().as_mut().map(|lines| lines.push(line.to_owned())).is_some()
}

/// While it lives, it gets every note. Those that it is left with are printed.
pub struct Overheard(());

impl Overheard {
    pub fn start() -> Overheard {
        *held() = Some(Vec::new());
        Overheard(())
    }

    pub fn take(&self) -> Vec<String> {
        held().as_mut().map(std::mem::take).unwrap_or_default()
    }
}

impl Drop for Overheard {
    fn drop(&mut self) {
        let left = held().take();
        left.into_iter().flatten().for_each(super::note);
    }
}
