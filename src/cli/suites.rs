//! From flags to tasks.

use std::path::PathBuf;

use clap::Args;

use super::args::Flags;
use super::resolve::repository;
use crate::error::Result;
use crate::fs;
use crate::task::{self, Sourced};

const DEFAULT_SUITE: &str = "eval/paired-tasks";

#[derive(Args, Clone, Default)]
pub struct SuiteFlags {}

/// The suites as absolute paths, and the tasks chosen from them. Needs no repository.
pub fn tasks(flags: &Flags) -> Result<(Vec<PathBuf>, Vec<Sourced>)> {
    let mut suites = flags.tasks_dir.clone();
    if suites.is_empty() {
        let root = match repository(flags.repo.as_deref()) {
            Err(_) if flags.repo.is_none() => PathBuf::new(),
            found => found?.root,
        };
        suites.push(root.join(DEFAULT_SUITE));
    }
    let ids: Vec<String> = flags.tasks.iter().map(|id| id.trim().to_owned()).collect();
    let tasks = task::select(task::load(&suites)?, &ids)?;
    Ok((suites.iter().map(|suite| fs::resolve(suite)).collect::<Result<_>>()?, tasks))
}
