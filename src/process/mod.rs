//! The supervisor. Every agent, setup, oracle and verifier is started and ended here.
//!
//! Each runs under a [`keeper`], so that nothing it starts outlives it or us.

mod capture;
mod ending;
mod family;
pub mod helper;
mod interrupts;
pub mod keeper;
mod pool;
mod program;
mod spawn;
mod suspend;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

pub use self::capture::{Captured, Tail, capture};
pub use self::ending::{Cut, Ending};
pub use self::interrupts::Interrupts;
use self::keeper::{Order, Report, Upkeep};
pub use self::pool::{cores, each, in_parallel, joined};
pub use self::program::{own_binary, own_file, which};
pub use self::spawn::allow_many_files;
use self::suspend::{Clock, Pausable};
use crate::error::{Error, IoContext, Result};
use crate::sandbox::{self, Confinement, Limits};

/// From SIGINT to SIGKILL. Claude Code needs about 0.2 s to report its cost.
const GRACE: Duration = Duration::from_secs(5);
/// How long a keeper may take to kill and report before it is given up on.
const KEEPER_PATIENCE: Duration = Duration::from_secs(10);
/// How long pipes may stay open and silent once the keeper is gone.
const DRAIN: Duration = Duration::from_millis(500);
/// How long a signal that is sent to every process may take to reach us too.
const SIGNAL_LAG: Duration = Duration::from_secs(1);

/// Where a program finds [`Launch::secret`].
pub const SECRET_FD: i32 = 3;

pub type Env = BTreeMap<String, OsString>;

/// A program to run. It inherits nothing: `env` is its whole environment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: OsString,
    pub env: Env,
    pub stdin: String,
    /// Whether stdin stays open after that, for what its [`Sink`] has to say.
    pub listens: bool,
    /// Handed over in a pipe, and so in no environment.
    pub secret: Option<String>,
    pub confinement: Confinement,
    pub limits: Limits,
    /// A folder that is kept under a shared `flock` until all the program's processes are gone.
    pub hold: Option<OsString>,
}

/// Takes a process's output as it arrives. `Break` ends the process.
pub trait Sink {
    fn stdout(&mut self, bytes: &[u8]) -> ControlFlow<Cut>;
    fn stderr(&mut self, bytes: &[u8]) -> ControlFlow<Cut>;

    /// Told just before the process is signalled.
    fn cut(&mut self, _why: Cut) {}

    /// Asked after each piece of stdout, until it gives nothing. The time that it takes is not the process's.
    fn respond(&mut self) -> impl Future<Output = Option<Input>> + Send {
        async { None }
    }
}

/// For a process that [`Launch::listens`].
pub enum Input {
    Text(String),
    /// Closes its stdin.
    End,
    Stop(Cut),
}

/// Runs `launch` until it and all its descendants are gone.
pub async fn run(
    launch: &Launch,
    timeout: Duration,
    interrupts: &Interrupts,
    sink: &mut impl Sink,
) -> Result<Ending> {
    if interrupts.raised() {
        return Err(Error::Interrupted);
    }
    let mut ending = supervise(launch, timeout, interrupts, sink).await.at("run", &launch.program)?;
    // A scheduler or a shutdown signals every process, and may reach the program before us. That is no result.
    if ending.cut.is_none() && ending.was_terminated() {
        let _ = tokio::time::timeout(SIGNAL_LAG, interrupts.reach(1)).await;
    }
    if ending.cut.is_none() && !ending.succeeded() && interrupts.raised() {
        ending.cut = Some(Cut::Interrupt);
    }
    Ok(ending)
}

/// The steps of the one way to end a process, each with a deadline for the next.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    Interrupted,
    Killed,
    Draining,
}

async fn supervise(
    launch: &Launch,
    timeout: Duration,
    interrupts: &Interrupts,
    sink: &mut impl Sink,
) -> io::Result<Ending> {
    let (mut keeper, channel) = start_keeper(&launch.confinement)?;
    let (reports, mut orders) = channel.into_split();
    let mut reports = BufReader::new(reports).lines();
    let (Some(mut stdout), Some(mut stderr)) = (keeper.stdout.take(), keeper.stderr.take()) else {
        return Err(io::Error::other("the keeper has no pipes"));
    };
    // If the sandbox failed to start, this fails too, and stderr says why.
    let _ = orders.write_all(&keeper::encode(&(launch, Upkeep::beside(Pausable::alive())))?).await;
    let _pausable = Pausable::new(orders.as_ref())?;

    let mut clock = Clock::start();
    let (mut phase, mut deadline) = (Phase::Running, timeout);
    let (mut out, mut err) = (vec![0; 64 << 10], vec![0; 8 << 10]);
    let (mut out_open, mut err_open) = (true, true);
    let (mut ending, mut program) = (Ending::default(), None);
    while phase != Phase::Draining || out_open || err_open {
        let mut escalate = None;
        tokio::select! {
            read = stdout.read(&mut out), if out_open => match read? {
                0 => out_open = false,
                n => escalate = sink.stdout(&out[..n]).break_value().filter(|_| phase == Phase::Running),
            },
            read = stderr.read(&mut err), if err_open => match read? {
                0 => err_open = false,
                n => escalate = sink.stderr(&err[..n]).break_value().filter(|_| phase == Phase::Running),
            },
            line = reports.next_line(), if phase != Phase::Draining => {
                match line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
                    Some(Report::Started { pid }) => {
                        program = Some(Pid::from_raw(pid));
                        continue;
                    }
                    Some(Report::Failed { error }) => return Err(io::Error::other(error)),
                    Some(Report::Ended { exit_code, signal, swept, crowded }) => {
                        let cut = ending.cut.or(crowded.then_some(Cut::Processes));
                        ending = Ending { cut, exit_code, signal, cleanup_confirmed: swept, seconds: None };
                    }
                    // The keeper was killed, and the program's group is all that we can still reach.
                    // Under bubblewrap its id means nothing here, and the kernel has done the job.
                    None => match program.filter(|_| !matches!(launch.confinement, Confinement::Bubblewrap(_))) {
                        Some(group) => _ = killpg(group, Signal::SIGKILL),
                        None => ending.cleanup_confirmed = true,
                    },
                }
                ending.seconds = Some(clock.read().as_secs_f64());
                (phase, deadline) = (Phase::Draining, clock.read() + DRAIN);
            }
            () = interrupts.reach(1), if phase == Phase::Running => escalate = Some(Cut::Interrupt),
            () = interrupts.reach(2), if phase == Phase::Interrupted => escalate = Some(Cut::Interrupt),
            () = clock.reach(deadline) => {}
        }
        while launch.listens && phase == Phase::Running && escalate.is_none() {
            let before = clock.read();
            let input = sink.respond().await;
            clock.set(before);
            match input {
                Some(Input::Text(text)) => _ = orders.write_all(&keeper::encode(&Order::Write(text))?).await,
                Some(Input::End) => _ = orders.write_all(&keeper::encode(&Order::CloseStdin)?).await,
                Some(Input::Stop(cut)) => escalate = Some(cut),
                None => break,
            }
        }
        // With every writer gone the pipes are certain to close, however slow this machine is.
        if ending.cleanup_confirmed {
            deadline = Duration::MAX;
        } else if clock.read() >= deadline {
            escalate = escalate.or(Some(Cut::Timeout));
        }
        let Some(cut) = escalate else { continue };
        match phase {
            Phase::Running => {
                ending.cut = Some(cut);
                sink.cut(cut);
                let _ = orders.write_all(&keeper::encode(&Order::Interrupt)?).await;
                (phase, deadline) = (Phase::Interrupted, clock.read() + GRACE);
            }
            Phase::Interrupted => {
                let _ = orders.write_all(&keeper::encode(&Order::Kill)?).await;
                (phase, deadline) = (Phase::Killed, clock.read() + KEEPER_PATIENCE);
            }
            Phase::Killed => {
                // The group, because under bubblewrap the keeper is not our own child.
                keeper
                    .id()
                    .into_iter()
                    .for_each(|id| _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL));
                deadline = clock.read() + KEEPER_PATIENCE;
            }
            Phase::Draining => break,
        }
    }
    let status = keeper.wait().await?;
    Ok(if program.is_none() { Ending { exit_code: status.code(), ..ending } } else { ending })
}

/// The keeper's stdin is a socket to us. It kills all it holds when that closes, so dropping our
/// end, by any means up to `kill -9`, leaves nothing behind.
fn start_keeper(confinement: &Confinement) -> io::Result<(tokio::process::Child, UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let mut command = tokio::process::Command::new(own_binary()?);
    // A name that `pkill -f pairtrial` does not find.
    command.arg0("keeper");
    if let Confinement::Bubblewrap(options) = confinement {
        command = tokio::process::Command::new(
            which("bwrap".as_ref()).ok_or_else(|| io::Error::other("bwrap is not on PATH"))?,
        );
        command.args(sandbox::with_init(options, own_file()?));
    }
    let keeper = command
        .arg(keeper::COMMAND)
        .env_clear()
        .current_dir("/")
        // Out of the terminal's reach: Ctrl-C comes to us alone.
        .process_group(0)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    ours.set_nonblocking(true)?;
    Ok((keeper, UnixStream::from_std(ours)?))
}
