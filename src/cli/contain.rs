//! From flags to a sandbox.

use std::path::PathBuf;

use super::flags::Flags;
use crate::error::Result;
use crate::git::Repository;
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::sandbox::{Limits, Rung};
use crate::store::{State, Store};
use crate::world::{Setting, choose_rung};

/// `None` is `auto`.
pub fn asked(flags: &Flags) -> Option<Rung> {
    Rung::ALL.into_iter().find(|rung| Some(rung.as_str()) == flags.sandbox.as_deref())
}

/// The rung for a new plan. `auto` keeps to that of the batch in `--out`, unless that had none.
pub async fn rung(flags: &Flags, interrupts: &Interrupts) -> Result<Rung> {
    let stored = || {
        Some(Store::at(flags.out.as_ref()?).ok()?.plan().ok()??.sandbox).filter(|&rung| rung != Rung::None)
    };
    choose_rung(asked(flags).or_else(stored), interrupts).await
}

pub fn limits(flags: &Flags, usual: Limits) -> Limits {
    Limits {
        stream_bytes: flags.max_stream_size.unwrap_or(usual.stream_bytes),
        line_bytes: flags.max_line_size.unwrap_or(usual.line_bytes),
        file_bytes: flags.max_file_size.unwrap_or(usual.file_bytes),
        processes: flags.max_processes.unwrap_or(usual.processes),
    }
}

/// What the trials of a batch may reach.
pub fn setting(plan: &Plan, store: &Store) -> Setting {
    let mut sealed = sealed(plan.repo.as_ref(), &plan.suites, Some(store));
    // The batch that it is a part of, with the other shards.
    sealed.extend(store.root().ancestors().nth(2).filter(|_| plan.is_part_of_a_job()).map(PathBuf::from));
    Setting {
        rung: plan.sandbox,
        limits: plan.limits,
        pass_env: plan.runner.pass_env.clone(),
        allow_read: plan.runner.allow_read.clone(),
        sealed,
    }
}

/// Where the answers are: the repository's checkouts, the suites, and every batch that we know of.
pub fn sealed(repo: Option<&PathBuf>, suites: &[PathBuf], batch: Option<&Store>) -> Vec<PathBuf> {
    // A resumed batch's repository may be gone.
    let checkouts =
        repo.and_then(|root| Repository { root: root.clone() }.checkouts().ok()).unwrap_or_default();
    let batches = State::root().into_iter().chain(batch.map(|store| store.root().to_owned()));
    // A task file may be a link to one that lies elsewhere.
    let entries = suites.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let linked = entries.filter(|path| path.is_symlink() && path.is_file());
    checkouts
        .into_iter()
        .chain(repo.cloned())
        .chain(suites.iter().cloned())
        .chain(linked)
        .chain(batches)
        .collect()
}
