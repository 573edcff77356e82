//! SIGINT, SIGTERM and SIGHUP as a count that any task can watch.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use tokio::sync::watch;

use crate::error::{Error, Result};

static HUNG_UP: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub struct Interrupts(watch::Receiver<u32>);

impl Interrupts {
    /// Starts counting. A signal that our caller ignores, as `nohup` does, stays ignored.
    pub fn listen() -> Result<Interrupts> {
        let wanted = [SIGINT, SIGTERM, SIGHUP, SIGTSTP].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals =
            Signals::new(wanted).map_err(|e| Error::Internal(format!("cannot handle signals: {e}")))?;
        let (sender, receiver) = watch::channel(0u32);
        std::thread::spawn(move || {
            for signal in signals.forever() {
                if signal == SIGTSTP {
                    super::suspend::suspend();
                    continue;
                }
                HUNG_UP.fetch_or(signal == SIGHUP, Ordering::SeqCst);
                // A closing terminal sends SIGHUP twice, which is not a user insisting.
                sender.send_modify(|count| {
                    *count = if signal == SIGHUP { (*count).max(1) } else { *count + 1 }
                });
            }
        });
        Ok(Interrupts(receiver))
    }

    /// For short work that should finish whatever comes, such as grading a paid run.
    pub fn never() -> Interrupts {
        Interrupts(watch::channel(0).1)
    }

    pub fn raised(&self) -> bool {
        self.count() > 0
    }

    pub fn count(&self) -> u32 {
        *self.0.borrow()
    }

    /// Whether the terminal was lost, which is not a wish to stop.
    pub fn hung_up(&self) -> bool {
        self.raised() && HUNG_UP.load(Ordering::SeqCst)
    }

    /// Does `work`, which must write no file, on a thread that an interrupt abandons. Asking it to stop
    /// would not do, as a read from a silent pipe or terminal never returns.
    pub async fn unless_raised<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || drop(sender.send(work())));
        tokio::select! {
            // First, since Ctrl-C also ends whatever fills our pipe, and that looks like the end of the input.
            biased;
            () = self.reach(1) => Err(Error::Interrupted),
            done = receiver => done.unwrap_or_else(|_| Err(Error::Internal("the work ended early".to_owned()))),
        }
    }

    /// Completes once `count` signals have come.
    pub async fn reach(&self, count: u32) {
        if self.0.clone().wait_for(|&seen| seen >= count).await.is_err() {
            std::future::pending().await
        }
    }
}

#[expect(unsafe_code, reason = "no safe wrapper reads a disposition without setting it")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
