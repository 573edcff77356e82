//! Suites: files and folders of tasks.

use std::path::{Path, PathBuf};

use super::document::{Document, Field};
use super::{Sourced, Task, v1, v2};
use crate::error::{Error, Result, refuse};
use crate::text::{decode, decode_file, nearest, some_of};

const MAX_FILE_BYTES: usize = 1 << 20;

/// Reads every task in `suites`, and reports all their problems at once.
pub fn load(suites: &[PathBuf]) -> Result<Vec<Sourced>> {
    let (mut tasks, mut problems) = (Vec::<Sourced>::new(), Vec::new());
    let mut files = Vec::new();
    for suite in suites {
        match files_of(suite) {
            Ok(found) => files.extend(found),
            Err(problem) => problems.push(problem),
        }
    }
    for file in files {
        let source = shown(&file);
        let read = read(&file, &source).unwrap_or_else(|found| {
            problems.extend(found);
            Vec::new()
        });
        for task in read {
            match tasks.iter().find(|other| other.task.id == task.id) {
                Some(other) if other.task == task => {}
                Some(other) => {
                    problems.push(format!("{source}: {} has the same id; rename one", other.source))
                }
                None => {
                    let mut sourced = Sourced::new(source.clone(), task);
                    let folder = file.parent().map(|folder| Path::new(".").join(folder));
                    sourced.origin.suite =
                        folder.and_then(|folder| crate::fs::resolve(&folder).ok()).unwrap_or_default();
                    tasks.push(sourced);
                }
            }
        }
    }
    Error::from_problems(problems).map(|()| tasks)
}

fn read(file: &Path, source: &str) -> Result<Vec<Task>, Vec<String>> {
    let bytes = start_of(file).map_err(|error| vec![format!("{source}: cannot be read: {error}")])?;
    if is_yaml(file) || v2::is_task_file(file, &bytes) {
        v2::read(file, source, &bytes)
    } else {
        parse(source, &bytes).map(|task| vec![task])
    }
}

/// Enough to tell that a file is too large.
fn start_of(file: &Path) -> std::io::Result<Vec<u8>> {
    crate::fs::read_up_to(file, MAX_FILE_BYTES as u64 + 1)
}

/// Reads one task file of version 1.
pub fn parse(source: &str, bytes: &[u8]) -> Result<Task, Vec<String>> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(vec![format!(
            "{source}: a task file can be 1 MiB at most; have `setup` generate large files"
        )]);
    }
    let text = decode_file(source, bytes).map_err(|why| vec![why])?;
    let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
    let document = Document::new(source, &text);
    let task = document.parse().and_then(|root| v1::task(&Field::root(&document, &root), &stem));
    let problems = document.problems();
    task.filter(|_| problems.is_empty()).ok_or(problems)
}

/// Whether a file is, or is meant to be, a task with its answers.
pub fn is_task_file(path: &Path, bytes: &[u8]) -> bool {
    let has_keys = |text: String| {
        ["\"schema_version\"", "\"checks\"", "\"oracle\""].iter().all(|key| text.contains(key))
    };
    is_json(path) && decode(bytes).is_ok_and(has_keys) || v2::is_task_file(path, bytes)
}

/// The tasks named in `ids`, in the suite's order; all of them if `ids` is empty.
pub fn select(mut tasks: Vec<Sourced>, ids: &[String]) -> Result<Vec<Sourced>> {
    vet_ids("--tasks", &tasks, ids)?;
    tasks.retain(|sourced| ids.is_empty() || ids.contains(&sourced.task.id));
    Ok(tasks)
}

/// Refuses an id, given to `flag`, that none of `tasks` has.
pub fn vet_ids(flag: &str, tasks: &[Sourced], ids: &[String]) -> Result<()> {
    let known: Vec<&str> = tasks.iter().map(|sourced| sourced.task.id.as_str()).collect();
    let Some(id) = ids.iter().find(|id| !known.contains(&id.as_str())) else { return Ok(()) };
    match nearest(id, known.iter().copied()) {
        Some(meant) => refuse!("{flag}: there is no task `{id}`; did you mean `{meant}`?"),
        None => refuse!("{flag}: there is no task `{id}`; choose from {}", some_of(&known)),
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}

fn files_of(suite: &Path) -> Result<Vec<PathBuf>, String> {
    if suite.is_file() {
        return Ok(vec![suite.to_owned()]);
    }
    let entries = std::fs::read_dir(suite).map_err(|error| {
        format!("cannot read tasks from {}: {error}; name their folder with --suite", shown(suite))
    })?;
    // Editors and macOS leave hidden companions, such as `._task.json`.
    let visible = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<PathBuf> =
        visible.map(|entry| entry.path()).filter(|path| is_json(path) || is_yaml(path)).collect();
    // Beside version 1 tasks, YAML has always been free to be something else.
    if files.iter().any(|path| is_json(path)) {
        files
            .retain(|path| is_json(path) || start_of(path).is_ok_and(|bytes| v2::is_task_file(path, &bytes)));
    }
    files.sort();
    if files.is_empty() {
        return Err(format!("{} holds no task files (*.json); name their folder with --suite", shown(suite)));
    }
    Ok(files)
}

fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .ok()
        .filter(|rest| !rest.as_os_str().is_empty())
        .unwrap_or(path)
        .display()
        .to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &str = include_str!("../../tests/fixtures/v1-tasks/push-diverged-branch.json");

    proptest! {
        #![proptest_config(crate::seeded(400))]

        #[test]
        fn a_damaged_file_is_a_whole_task_or_has_a_placed_problem(
            at in 0..SAMPLE.len(),
            cut in 0..12usize,
            insert in r#"[\[\]{}",:\\é0a-c \n]{0,3}"#,
        ) {
            let text = format!("{}{insert}{}", &SAMPLE[..at], &SAMPLE[(at + cut).min(SAMPLE.len())..]);
            match parse("push-diverged-branch.json", text.as_bytes()) {
                Ok(task) => {
                    let stored = serde_json::to_string(&task).unwrap();
                    prop_assert_eq!(serde_json::from_str::<Task>(&stored).unwrap(), task);
                }
                Err(problems) => {
                    prop_assert!(!problems.is_empty());
                    let line = |problem: &String| problem.split(':').nth(1).unwrap().parse::<usize>().unwrap();
                    prop_assert!(problems.iter().all(|problem| line(problem) <= text.lines().count() + 1));
                }
            }
        }
    }
}
