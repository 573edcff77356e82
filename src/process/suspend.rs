//! Time that is not the agent's: Ctrl-Z, and a laptop that sleeps.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::keeper::{Order, encode};

/// How long we have been running. One thread reads it for all, and a long gap is taken for a suspension.
fn awake() -> Duration {
    const TICK: Duration = Duration::from_millis(250);
    static READING: LazyLock<Mutex<(Duration, Instant)>> = LazyLock::new(|| {
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(TICK);
                awake();
            }
        });
        Mutex::new((Duration::ZERO, Instant::now()))
    });
    let (ran, read_at) = &mut *READING.lock().unwrap_or_else(PoisonError::into_inner);
    let before = std::mem::replace(read_at, Instant::now());
    *ran += (*read_at - before).min(TICK * 2);
    *ran
}

/// A clock that runs only while we do.
pub struct Clock {
    zero: Duration,
}

impl Clock {
    pub fn start() -> Clock {
        Clock { zero: awake() }
    }

    pub fn read(&self) -> Duration {
        awake() - self.zero
    }

    /// Leaves out the time since it had this reading.
    pub fn set(&mut self, reading: Duration) {
        self.zero = awake() - reading;
    }

    pub async fn reach(&self, reading: Duration) {
        while let Some(left) = reading.checked_sub(self.read()).filter(|left| !left.is_zero()) {
            tokio::time::sleep(left.min(Duration::from_secs(3600))).await;
        }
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

    pub fn alive() -> usize {
        keepers().len()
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
