//! How a keeper starts its program: confined, limited, and in a session of its own.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{Sender, channel};

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

use super::{Launch, SECRET_FD};
use crate::sandbox::Confinement;

/// The kernel counts threads, where the limit counts processes.
#[cfg(target_os = "linux")]
const THREADS_PER_PROCESS: u64 = 16;

pub fn lower(resource: Resource, to: u64) -> io::Result<()> {
    let to = to.min(getrlimit(resource)?.0);
    Ok(setrlimit(resource, to, to)?)
}

static USUAL_OPEN_FILES: OnceLock<u64> = OnceLock::new();

/// Raises our own limit. Each run holds about eight files, and the usual limit is 1,024, or on macOS 256.
pub fn allow_many_files() {
    /// The most that macOS takes.
    const WANTED: u64 = 10_240;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < WANTED
        && setrlimit(Resource::RLIMIT_NOFILE, WANTED.min(hard), hard).is_ok()
    {
        let _ = USUAL_OPEN_FILES.set(soft);
    }
}

pub fn usual_open_files() -> Option<u64> {
    USUAL_OPEN_FILES.get().copied()
}

/// If the program listens, its stdin stays open until the sender is dropped.
#[expect(unsafe_code, reason = "there is no safe way to act between fork and exec")]
pub fn start(launch: Launch, open_files: Option<u64>) -> io::Result<(Pid, Option<Sender<String>>)> {
    let mut command = Command::new(&launch.program);
    if let Confinement::Seatbelt(profile) = &launch.confinement {
        command = Command::new("/usr/bin/sandbox-exec");
        command.args(["-p", profile]).arg(&launch.program);
    }
    command.args(&launch.args).current_dir(&launch.cwd).env_clear().envs(&launch.env).stdin(Stdio::piped());
    #[cfg(target_os = "linux")]
    let mut landlock = match &launch.confinement {
        Confinement::Landlock { read, write } => Some(crate::sandbox::landlock::Rules::new(read, write)?),
        _ => None,
    };
    let secret = launch.secret.as_deref().map(pipe_holding).transpose()?;
    let open: Vec<i32> =
        std::fs::read_dir("/dev/fd")?.filter_map(|fd| fd.ok()?.file_name().to_str()?.parse().ok()).collect();
    let limits = launch.limits;
    #[cfg(target_os = "linux")]
    let census = super::family::census();

    let prepare = move || {
        // With no terminal, it cannot type into the user's.
        nix::unistd::setsid()?;
        // One byte more, so that a file which met the limit can be told from one which fits it.
        lower(Resource::RLIMIT_FSIZE, limits.file_bytes.saturating_add(1))?;
        lower(Resource::RLIMIT_CORE, 0)?;
        if let Some(soft) = open_files {
            setrlimit(Resource::RLIMIT_NOFILE, soft, getrlimit(Resource::RLIMIT_NOFILE)?.1)?;
        }
        #[cfg(target_os = "linux")]
        if let Some((threads, _)) = census {
            // Holds a fork bomb until the keeper next counts. It does not bind root.
            lower(
                Resource::RLIMIT_NPROC,
                threads + 1024 + THREADS_PER_PROCESS * u64::from(limits.processes),
            )?;
        }
        #[cfg(target_os = "linux")]
        {
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
            if let Some(rules) = landlock.take() {
                rules.enforce()?;
                crate::sandbox::landlock::drop_capabilities()?;
            }
        }
        // SAFETY: neither call touches memory. What our caller left open must not pass the sandbox.
        unsafe {
            open.iter()
                .filter(|&&fd| fd > 2)
                .for_each(|&fd| _ = libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC));
            if secret.as_ref().is_some_and(|pipe| libc::dup2(pipe.as_raw_fd(), SECRET_FD) < 0) {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the keeper has one thread until this returns, so the child inherits no held lock.
    let mut child = unsafe { command.pre_exec(prepare) }.spawn()?;
    let (sender, more) = channel();
    if let Some(mut stdin) = child.stdin.take() {
        // On a thread, because the program may never read it.
        let mut texts = std::iter::once(launch.stdin).chain(more);
        std::thread::spawn(move || texts.try_for_each(|text| stdin.write_all(text.as_bytes())));
    }
    Ok((Pid::from_raw(child.id().cast_signed()), launch.listens.then_some(sender)))
}

/// Once read, the secret is nowhere that a command could find it.
fn pipe_holding(secret: &str) -> io::Result<io::PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(secret.as_bytes()).map(|()| reader)
}
