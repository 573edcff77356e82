//! `tasks`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use super::Exit;
use super::suites::{self, SuiteFlags};
use crate::error::Result;
use crate::task::Sourced;
use crate::text::{count, inert, one_line};
use crate::{console, fs};

#[derive(Args)]
pub struct TasksFlags {
    /// Suites, or folders to search [default: the repository's]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same as a PATH; may repeat
    #[arg(long, visible_alias = "suite", value_name = "PATH")]
    tasks_dir: Vec<PathBuf>,
    /// The repository to search [default: the enclosing one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Only the tasks with these ids
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tasks: Vec<String>,
    /// List the tags instead, each with its number of tasks
    #[arg(long = "tags", conflicts_with = "json")]
    count_tags: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    suites: SuiteFlags,
}

pub fn run(flags: &TasksFlags) -> Result<Exit> {
    let paths = [flags.paths.as_slice(), &flags.tasks_dir].concat();
    let loaded = suites::listed(&paths, flags.repo.as_deref(), &flags.tasks, &flags.suites)?;
    let tasks = &loaded.tasks;
    let text = match (flags.json, flags.count_tags) {
        (true, _) => fs::to_printed_json(&json!({ "tasks": to_json(tasks), "unreadable": loaded.broken }))?,
        (_, true) => inert(&tag_counts(tasks)),
        _ => inert(&table(tasks)),
    };
    if !text.is_empty() {
        console::result(&text)?;
    }
    loaded.broken.iter().for_each(console::warn);
    if !flags.count_tags {
        suites::print_notes(tasks);
        let unsupported = tasks.iter().flat_map(|sourced| &sourced.origin.unsupported);
        unsupported.for_each(|problem| console::note(format_args!("unsupported: {problem}")));
    }
    let files = tasks.iter().map(|sourced| &sourced.source).collect::<BTreeSet<_>>().len();
    let checks = tasks.iter().map(|sourced| checks(sourced).len()).sum();
    console::note(format_args!(
        "{} and {} in {}",
        count(tasks.len(), "task"),
        count(checks, "check"),
        count(files, "file")
    ));
    Ok(Exit::Done)
}

/// The `tasks` array of `tasks --json` and `plan --json`.
pub fn to_json(tasks: &[Sourced]) -> Vec<Value> {
    let one = |sourced: &Sourced| {
        let Sourced { source, task, origin } = sourced;
        json!({
            "id": task.id, "source": source, "prompt": task.prompt, "checks": checks(sourced),
            "unsupported": origin.unsupported, "dialect": origin.format.unwrap_or("pairtrial"),
            "skill": origin.skill, "trigger": origin.trigger, "tags": task.tags, "split": task.split,
            "files": task.staging.files.iter().map(|file| &file.path).collect::<Vec<_>>(), "notes": origin.notes,
        })
    };
    tasks.iter().map(one).collect()
}

fn checks(Sourced { task, origin, .. }: &Sourced) -> Vec<Value> {
    let one = |id: &str, kind: &str, derived: bool| {
        let check = task.checks.iter().find(|check| check.id == id);
        json!({
            "id": id, "kind": kind, "derived": derived, "activation": check.is_some() && kind == "skill_used",
            "negated": check.is_some_and(|check| check.negated), "supported": check.is_some(), "scored": check.is_some_and(|check| !check.unscored),
        })
    };
    if origin.format.is_none() {
        return task.checks.iter().map(|check| one(&check.id, &check.rule.kind(), false)).collect();
    }
    origin.listed.iter().map(|listed| one(&listed.id, &listed.kind, listed.derived)).collect()
}

fn tag_counts(tasks: &[Sourced]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    tasks
        .iter()
        .flat_map(|sourced| suites::tags(&sourced.task))
        .for_each(|tag| *counts.entry(tag).or_default() += 1);
    counts.iter().map(|(tag, tasks)| format!("{}\t{tasks}\n", one_line(tag, 200))).collect()
}

/// A line for each task, which starts with its id.
fn table(tasks: &[Sourced]) -> String {
    let state = |sourced: &Sourced| match sourced.origin.unsupported.len() {
        0 if sourced.origin.trigger => "trigger".to_owned(),
        0 => count(checks(sourced).len(), "check"),
        unsupported => format!("{}, {unsupported} unsupported", count(checks(sourced).len(), "check")),
    };
    let rows: Vec<_> = tasks.iter().map(|sourced| (&sourced.task, state(sourced))).collect();
    let ids = rows.iter().map(|(task, _)| task.id.chars().count()).max().unwrap_or(0).min(50);
    let states = rows.iter().map(|(_, state)| state.len()).max().unwrap_or(0);
    rows.iter()
        .map(|(task, state)| format!("{:ids$}  {state:states$}  {}\n", task.id, one_line(&task.prompt, 60)))
        .collect()
}
