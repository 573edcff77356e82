//! Runs our own functions in a child process, where a hang or a crash costs only one answer.
//!
//! A child takes one request at a time and is kept for the next, as to start one takes longer than most
//! answers do. It starts nothing, so it needs no keeper, and it exits when its socket closes.

use std::io::{self, BufRead, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;

use super::keeper::encode;
use super::{Clock, Cut, Ending, Interrupts, cores, own_binary};
use crate::error::{Error, IoContext, Result};

/// The hidden command that starts a child.
pub const COMMAND: &str = "__help";
const MAX_ANSWER: u64 = 256 << 20;
const STACK_BYTES: usize = 8 << 20;

/// A request that a child of our own binary answers.
pub trait Helper: Serialize + DeserializeOwned {
    /// One word.
    const NAME: &'static str;
    type Answer: Serialize + DeserializeOwned;

    /// The only folder that the answer may read. It may write none.
    fn folder(&self) -> &Path;

    /// Runs in the child.
    fn answer(self) -> Self::Answer;
}

/// Killed when dropped.
struct Worker {
    child: Child,
    channel: BufReader<UnixStream>,
}

fn idle() -> MutexGuard<'static, Vec<Worker>> {
    static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the children, so that none outlives us even for a moment.
pub fn dismiss() {
    idle().clear();
}

impl Worker {
    fn start() -> io::Result<Worker> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let channel = BufReader::new(UnixStream::from_std(ours)?);
        let mut command = Command::new(own_binary()?);
        command.arg(COMMAND).env_clear().current_dir("/").process_group(0).stderr(Stdio::null());
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        Ok(Worker { child: command.spawn()?, channel })
    }

    async fn exchange<T: DeserializeOwned>(&mut self, request: &[u8]) -> Option<T> {
        self.channel.write_all(request).await.ok()?;
        let mut line = Vec::new();
        (&mut self.channel).take(MAX_ANSWER).read_until(b'\n', &mut line).await.ok()?;
        serde_json::from_slice(line.strip_suffix(b"\n")?).ok()
    }

    fn end(&mut self) -> Ending {
        let _ = self.child.kill();
        let status = self.child.wait().ok();
        Ending {
            exit_code: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
            ..Ending::default()
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

/// The inner error says how the child failed to answer.
pub async fn ask<H: Helper>(
    request: &H,
    deadline: Duration,
    interrupts: &Interrupts,
) -> Result<Result<H::Answer, String>> {
    // More than the cores, so that a world which hangs its reader holds up no other.
    static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(4 * cores()));
    let _turn = TURNS.acquire().await;
    let line = [H::NAME.as_bytes(), b" ", &encode(request).at("read", request.folder())?].concat();
    let mut used = idle().pop();
    loop {
        let is_fresh = used.is_none();
        let mut worker = used.take().map_or_else(Worker::start, Ok).at("start", "pairtrial")?;
        let clock = Clock::start();
        let answer = tokio::select! {
            biased;
            () = interrupts.reach(1) => return Err(Error::Interrupted),
            answer = worker.exchange(&line) => answer,
            () = clock.reach(deadline) => {
                return Ok(Err(Ending { cut: Some(Cut::Timeout), ..Ending::default() }.describe()));
            }
        };
        match answer {
            Some(answer) => {
                idle().push(worker);
                return Ok(Ok(answer));
            }
            None if is_fresh => return Ok(Err(worker.end().describe())),
            // What ended it may have been no fault of this request's.
            None => {}
        }
    }
}

/// How the child answers one kind of request.
pub struct Service(&'static str, fn(&str) -> io::Result<()>);

impl Service {
    pub fn of<H: Helper>() -> Service {
        Service(H::NAME, |json| {
            let request: H = serde_json::from_str(json)?;
            confine(request.folder());
            let mut stdout = io::stdout();
            stdout.write_all(&encode(&request.answer())?).and_then(|()| stdout.flush())
        })
    }
}

/// Holds the calling thread, and those that it starts, to reading `folder`. This is a second line of defence, so
/// it is no error that a system lacks it.
fn confine(#[cfg_attr(not(target_os = "linux"), expect(unused_variables))] folder: &Path) {
    #[cfg(target_os = "linux")]
    let _ = crate::sandbox::landlock::Rules::new(&[folder], &[""; 0]).and_then(|rules| rules.enforce());
}

/// The child's side.
pub fn serve(services: &[Service]) -> io::Result<()> {
    // A signal to the whole job must not cost a paid run its grade.
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    #[cfg(target_os = "linux")]
    super::spawn::lower(nix::sys::resource::Resource::RLIMIT_DATA, 2 << 30)?;
    confine(Path::new("/"));
    std::panic::set_hook(Box::new(|_| std::process::exit(101)));
    for line in io::stdin().lock().lines() {
        let line = line?;
        let known = services.iter().find(|service| line.split(' ').next() == Some(service.0));
        let &Service(name, answer) = known.ok_or(io::ErrorKind::InvalidInput)?;
        // A thread of its own can be confined further, and leaves this one to see the socket close.
        let work = move || answer(&line[name.len()..]).map_err(|_| std::process::exit(1));
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
    }
    Ok(())
}
