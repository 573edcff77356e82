//! The keeper: a process of our own between the supervisor and each program.
//!
//! Claude Code starts every command in a new session, so killing a process group misses them. On
//! Linux the keeper adopts every orphan below it, and kills them all when the program ends, when
//! told to, or when the supervisor dies. Under bubblewrap it is also the namespace's init.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::family::{census, descendants};
use super::{Launch, spawn};

/// The hidden command that starts a keeper.
pub const COMMAND: &str = "__keep";
const SWEEP_LIMIT: Duration = Duration::from_secs(8);
const COUNT_EVERY: Duration = Duration::from_millis(100);
const COUNT_AT_LEAST_EVERY: Duration = Duration::from_secs(1);

/// To the keeper, with the [`Launch`].
#[derive(Serialize, Deserialize)]
pub(super) struct Upkeep {
    /// The least time between counts of its processes.
    count_every: Duration,
    /// The limit that the program would have had, had we not raised our own.
    open_files: Option<u64>,
}

impl Upkeep {
    /// The more keepers there are, the less often each wakes.
    pub(super) fn beside(others: usize) -> Upkeep {
        let count_every = Duration::from_millis(20 * others as u64).clamp(COUNT_EVERY, COUNT_AT_LEAST_EVERY);
        Upkeep { count_every, open_files: spawn::usual_open_files() }
    }
}

/// To the keeper, after the [`Launch`]. The end of the channel means `Kill`.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Write(String),
    CloseStdin,
    Interrupt,
    Pause,
    Resume,
    Kill,
}

/// From the keeper.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started { pid: i32 },
    Failed { error: String },
    Ended { exit_code: Option<i32>, signal: Option<i32>, swept: bool, crowded: bool },
}

/// Messages are JSON, one to a line.
pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// The program, as the keeper's threads share it.
struct Kept {
    /// Emptied when the program is reaped, after which its id may be another process's.
    program: Mutex<Option<Pid>>,
    /// Whether it passed the limit on processes.
    crowded: AtomicBool,
}

impl Kept {
    /// Signals the program's group, and if `all`, whatever has left that group too.
    fn send(&self, signal: Signal, all: bool) {
        if let Some(program) = *self.program.lock().unwrap_or_else(PoisonError::into_inner) {
            let _ = killpg(program, signal);
            all.then(descendants).into_iter().flatten().for_each(|pid| _ = kill(pid, signal));
        }
    }

    fn obey(&self, orders: impl Iterator<Item = io::Result<String>>, mut stdin: Option<Sender<String>>) {
        for order in orders.map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            match order {
                Order::Write(text) => _ = stdin.as_ref().map(|stdin| stdin.send(text)),
                Order::CloseStdin => stdin = None,
                Order::Interrupt => self.send(Signal::SIGINT, false),
                Order::Pause => self.send(Signal::SIGSTOP, true),
                Order::Resume => self.send(Signal::SIGCONT, true),
                Order::Kill => break,
            }
        }
        self.send(Signal::SIGKILL, false);
    }

    fn count(&self, limit: usize, every: Duration) {
        let (mut last, mut pause) = (None, every);
        loop {
            thread::sleep(pause);
            let (newest, started) = (census().map(|(_, newest)| newest), Instant::now());
            if std::mem::replace(&mut last, newest) != newest && descendants().len() > limit {
                self.crowded.store(true, Ordering::Relaxed);
                return self.send(Signal::SIGKILL, true);
            }
            // Counting is slow on a busy machine.
            pause = (started.elapsed() * 20).clamp(every, COUNT_AT_LEAST_EVERY);
        }
    }
}

pub fn main() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report = keep(&channel).unwrap_or_else(|error| Report::Failed { error: error.to_string() });
    // The supervisor may be gone, and then no one needs to know.
    let _ = (&channel).write_all(&encode(&report)?);
    Ok(())
}

fn keep(mut channel: &UnixStream) -> io::Result<Report> {
    // Handlers that do nothing. They keep us alive through a `pkill`, and unlike an ignored signal
    // they are not inherited, so the program can be interrupted even under `nohup`.
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    #[cfg(target_os = "linux")]
    {
        nix::sys::prctl::set_child_subreaper(true)?;
        // The program runs as the same user, and must not read our memory or borrow our socket.
        nix::sys::prctl::set_dumpable(false)?;
        // So that `pkill -9 pairtrial` leaves us to clean up.
        nix::sys::prctl::set_name(c"keeper")?;
    }

    let mut orders = BufReader::new(channel.try_clone()?).lines();
    let (launch, upkeep): (Launch, Upkeep) =
        serde_json::from_str(&orders.next().unwrap_or_else(|| Ok(String::new()))?)?;
    let held = launch.hold.as_ref().and_then(|folder| std::fs::File::open(folder).ok());
    held.iter().for_each(|folder| _ = fs2::FileExt::try_lock_shared(folder));
    let limit = launch.limits.processes as usize;
    let (program, stdin) = spawn::start(launch, upkeep.open_files)?;
    let _ = channel.write_all(&encode(&Report::Started { pid: program.as_raw() })?);

    let kept = Arc::new(Kept { program: Mutex::new(Some(program)), crowded: AtomicBool::new(false) });
    let (obeying, counting) = (Arc::clone(&kept), Arc::clone(&kept));
    let threads = thread::Builder::new()
        .spawn(move || obeying.obey(orders, stdin))
        .and(thread::Builder::new().spawn(move || counting.count(limit, upkeep.count_every)));
    if threads.is_err() {
        kept.send(Signal::SIGKILL, false);
    }
    let (exit_code, signal) = loop {
        match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, code)) if pid == program => break (Some(code), None),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == program => break (None, Some(signal as i32)),
            // `nix` reports a death by a real-time signal as EINVAL.
            Err(Errno::EINVAL) if kill(program, None).is_err() => break (None, None),
            Ok(_) | Err(Errno::EINTR | Errno::EINVAL) => {}
            Err(_) => break (None, None),
        }
    };
    *kept.program.lock().unwrap_or_else(PoisonError::into_inner) = None;
    let swept = sweep(program);
    threads.map(|_| Report::Ended { exit_code, signal, swept, crowded: kept.crowded.load(Ordering::Relaxed) })
}

/// Kills whatever the program left. True if nothing remains.
fn sweep(group: Pid) -> bool {
    let started = Instant::now();
    let _ = killpg(group, Signal::SIGKILL);
    while started.elapsed() < SWEEP_LIMIT {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return true,
            Ok(WaitStatus::StillAlive) => {
                if std::process::id() == 1 {
                    // As a namespace's init, this reaches all of it and nothing else.
                    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
                } else {
                    descendants().into_iter().for_each(kill_with_group);
                }
                thread::sleep(Duration::from_millis(1));
            }
            _ => {}
        }
    }
    false
}

/// A group dies at once, so a process that forks and exits in a loop cannot outrun this. Every
/// descendant is in the program's session or a later one, so no such group has one of the user's.
fn kill_with_group(pid: Pid) {
    let group = nix::unistd::getpgid(Some(pid)).ok().filter(|&group| group != nix::unistd::getpgrp());
    let _ = group.map_or_else(|| kill(pid, Signal::SIGKILL), |group| killpg(group, Signal::SIGKILL));
}
