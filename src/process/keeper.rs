//! The keeper: a process of our own between the supervisor and each program.
//!
//! Claude Code starts every command in a new session, so killing a process group misses them. On
//! Linux the keeper adopts every orphan below it, and kills them all when the program ends, when
//! told to, or when the supervisor dies. Elsewhere it can only kill the program's group.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::Launch;

/// The hidden command that starts a keeper.
pub const COMMAND: &str = "__keep";
const SWEEP_LIMIT: Duration = Duration::from_secs(5);

/// To the keeper, after the [`Launch`]. The end of the channel means `Kill`.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Interrupt,
    Kill,
}

/// From the keeper.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started { pid: i32 },
    Failed { error: String },
    Ended { exit_code: Option<i32>, signal: Option<i32>, swept: bool },
}

/// Messages are JSON, one to a line.
pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub fn main() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report = keep(&channel).unwrap_or_else(|error| Report::Failed { error: error.to_string() });
    (&channel).write_all(&encode(&report)?)
}

fn keep(mut channel: &UnixStream) -> io::Result<Report> {
    // Handlers that do nothing. They keep us alive through a `pkill`, and unlike an ignored signal
    // they are not inherited, so the program can be interrupted even under `nohup`.
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;

    let mut orders = BufReader::new(channel.try_clone()?).lines();
    let launch: Launch = serde_json::from_str(&orders.next().unwrap_or_else(|| Ok(String::new()))?)?;
    let program = start(launch)?;
    let _ = channel.write_all(&encode(&Report::Started { pid: program.as_raw() })?);

    // Emptied when the program is reaped, after which its id may be another process's.
    let alive = Arc::new(Mutex::new(Some(program)));
    let target = Arc::clone(&alive);
    thread::spawn(move || {
        let send = |signal: Signal| {
            if let Some(pid) = *target.lock().unwrap_or_else(PoisonError::into_inner) {
                // The program may have moved to another group.
                let _ = killpg(pid, signal).or_else(|_| kill(pid, signal));
                if signal == Signal::SIGKILL {
                    let _ = kill(pid, signal);
                }
            }
        };
        while let Some(Ok(Ok(Order::Interrupt))) =
            orders.next().map(|line| line.map(|l| serde_json::from_str(&l)))
        {
            send(Signal::SIGINT);
        }
        send(Signal::SIGKILL);
    });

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
    *alive.lock().unwrap_or_else(PoisonError::into_inner) = None;
    Ok(Report::Ended { exit_code, signal, swept: sweep(program) })
}

fn start(launch: Launch) -> io::Result<Pid> {
    let mut child = Command::new(&launch.program)
        .args(&launch.args)
        .current_dir(&launch.cwd)
        .env_clear()
        .envs(&launch.env)
        .process_group(0)
        .stdin(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // On a thread, because the program may never read it.
        thread::spawn(move || stdin.write_all(launch.stdin.as_bytes()));
    }
    Ok(Pid::from_raw(child.id().cast_signed()))
}

/// Kills whatever the program left. True if nothing remains.
fn sweep(group: Pid) -> bool {
    let started = Instant::now();
    let _ = killpg(group, Signal::SIGKILL);
    while started.elapsed() < SWEEP_LIMIT {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return true,
            Ok(WaitStatus::StillAlive) => {
                // A child cannot lose its id before we reap it. Its own children come to us next.
                for child in children() {
                    let _ = killpg(child, Signal::SIGKILL);
                    let _ = kill(child, Signal::SIGKILL);
                }
                thread::sleep(Duration::from_millis(1));
            }
            _ => {}
        }
    }
    false
}

fn children() -> Vec<Pid> {
    let us = std::process::id().to_string();
    let child = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // "pid (name) state parent ...", where the name may hold anything.
        let parent = stat.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(2)?;
        (parent == us.as_bytes()).then(|| Pid::from_raw(pid))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
