//! From flags to tasks.

use std::path::PathBuf;

use clap::Args;

use super::args::Flags;
use super::resolve::repository;
use crate::error::{Result, refuse};
use crate::plan::Plan;
use crate::task::{self, Sourced, Task};
use crate::text::some_of;
use crate::{console, fs};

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

/// The tasks as they are now, for a regrade. With no --tasks-dir, they are sought where the batch found them.
pub fn corrected(flags: &Flags, plan: &Plan) -> Result<Vec<Task>> {
    let suites = &flags.tasks_dir;
    let named = !suites.is_empty();
    let suites =
        if named { suites.to_vec() } else { plan.suites.iter().filter(|s| s.exists()).cloned().collect() };
    let tasks: Vec<_> = task::load(&suites)?.into_iter().map(|sourced| sourced.task).collect();
    let planned = plan.tasks.iter().map(|task| &task.id);
    let absent: Vec<_> = planned.filter(|id| !tasks.iter().any(|task| task.id == **id)).collect();
    if named && absent.len() == plan.tasks.len() {
        refuse!(
            "--tasks-dir holds none of this batch's tasks ({}); name the folder that does",
            some_of(&absent)
        );
    } else if !absent.is_empty() {
        console::warn(format_args!(
            "no task file was found for {}; using the plan's own copy. If the tasks have moved, add --tasks-dir",
            some_of(&absent)
        ));
    }
    Ok(tasks)
}
