//! Time that is not the agent's: Ctrl-Z, and a laptop that sleeps.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::keeper::{Order, encode};

/// A clock that runs only while we do. It is read often, and takes a long gap for a suspension.
pub struct Clock {
    ran: Duration,
    read_at: Instant,
}

impl Clock {
    /// Read it at least this often.
    pub const TICK: Duration = Duration::from_millis(250);

    pub fn start() -> Clock {
        Clock { ran: Duration::ZERO, read_at: Instant::now() }
    }

    pub fn read(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        self.ran += (self.read_at - before).min(Self::TICK * 2);
        self.ran
    }

    /// Leaves out the time since it was last read.
    pub fn skip(&mut self) {
        self.read_at = Instant::now();
    }
}

/// The channel to every keeper at work.
fn keepers() -> MutexGuard<'static, BTreeMap<i32, UnixStream>> {
    static KEEPERS: Mutex<BTreeMap<i32, UnixStream>> = Mutex::new(BTreeMap::new());
    KEEPERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, Ctrl-Z also stops a keeper's program.
pub struct Pausable(i32);

impl Pausable {
    pub fn new(channel: impl AsFd) -> io::Result<Pausable> {
        let copy = UnixStream::from(channel.as_fd().try_clone_to_owned()?);
        let key = copy.as_raw_fd();
        keepers().insert(key, copy);
        Ok(Pausable(key))
    }
}

impl Drop for Pausable {
    fn drop(&mut self) {
        keepers().remove(&self.0);
    }
}

/// Stops every program and then ourselves. Returns once we are continued, and they are too.
pub fn suspend() {
    let keepers = keepers();
    let tell = |order: Order| {
        keepers.values().for_each(|mut keeper| _ = encode(&order).and_then(|line| keeper.write_all(&line)))
    };
    tell(Order::Pause);
    let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGSTOP);
    tell(Order::Resume);
}
