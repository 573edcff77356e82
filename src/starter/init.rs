//! Looks at a repository, and gives it what a first batch needs.

use std::path::{Path, PathBuf};

use super::subject::Choice;
use super::templates::{self, EXAMPLE_NAME, EXAMPLE_SKILL, EXAMPLE_TASK, PLACEHOLDER_TASK};
use crate::error::{Result, refuse};
use crate::export::{Catalog, Source};
use crate::fs::{self, Draft, Standing};
use crate::git::Repository;
use crate::import::{self, CONFIG_FILE, DEFAULT_SUITE, Loaded, Options};
use crate::task::Sourced;
use crate::world::user_home;

/// Enough for the rounds of one small task.
const FIRST_CAP_USD: u32 = 15;
/// What `run` has with no config, so that a suite of the user's own is not cut short.
const USUAL_CAP_USD: u32 = 50;

/// What was done. Files are given below `root`.
pub struct Started {
    pub root: PathBuf,
    pub new_repository: bool,
    /// The example, if the repository had no skill.
    pub skill: Option<PathBuf>,
    pub task: PathBuf,
    /// Whether the task is yet to be rewritten.
    pub is_placeholder: bool,
    /// The files that were there before.
    pub replaced: Vec<PathBuf>,
    /// What the task is for, in words.
    pub subject: String,
    pub plugins: usize,
    /// What `run` must be given as `--plugin`, if the config cannot say it without hiding other tasks.
    pub plugin_flag: Option<String>,
    pub other_tasks: usize,
    /// Whether some of the user's own suites cannot be read or run.
    pub has_faulty_suites: bool,
}

/// Writes all its files or none. `plugin` is `--plugin`.
pub fn init(here: &Path, plugin: Option<&str>, force: bool) -> Result<Started> {
    let mut draft = Draft::default();
    let (repo, new_repository) = match Repository::enclosing(here)? {
        Ok(repo) => (repo, false),
        Err(why) => (create_repository(here, &why, &mut draft)?, true),
    };
    let root = repo.root.clone();
    let read = || Catalog::read(Source { repo: repo.clone(), commit: None }, "the working tree");
    let (mut catalog, mut skill) = (read()?, None);
    if catalog.is_blank() && plugin.is_none() {
        let file = example_place(&repo)?;
        // One that is there is ignored by git, and the user's own.
        let is_free = fs::standing(&root, &file, EXAMPLE_SKILL)? == Standing::Absent;
        if is_free {
            draft.write(&root, &file, EXAMPLE_SKILL)?;
            catalog = read()?;
        }
        if catalog.is_blank() {
            refuse!("git ignores {}, so no arm could have it; correct .gitignore", file.display());
        }
        skill = Some(file);
    }

    let before = suites(&root).unwrap_or_default();
    let choice = Choice::of(&catalog, plugin, here.strip_prefix(&root).unwrap_or(here), &before.tasks)?;
    let is_example = match &choice.plugin.skills[..] {
        [one] => catalog.tree.text(&one.file)?.as_deref() == Some(EXAMPLE_SKILL),
        _ => false,
    };
    let text = if is_example { EXAMPLE_TASK } else { PLACEHOLDER_TASK };
    let Placed { task, replaced, after } = place(&root, &choice.places(&catalog), text, force, &mut draft)?;

    let tasks = after.as_ref().map_or(&[][..], |loaded| &loaded.tasks);
    let word = (!choice.is_implied(&catalog, tasks)).then(|| choice.word(plugin));
    let (key, plugin_flag) = if choice.has_all(&catalog, tasks) { (word, None) } else { (None, word) };
    let other_tasks = tasks.len().saturating_sub(1);
    let has_faulty_suites = after.as_ref().is_none_or(|loaded| {
        !loaded.broken.is_empty() || tasks.iter().any(|sourced| !sourced.origin.unsupported.is_empty())
    });
    let cap = if other_tasks > 0 || has_faulty_suites { USUAL_CAP_USD } else { FIRST_CAP_USD };
    let config = templates::config(&repo.default_branch()?, key.as_deref(), cap);
    draft.write(&root, Path::new(CONFIG_FILE), &config)?;
    draft.keep();
    Ok(Started {
        root,
        new_repository,
        skill,
        task,
        is_placeholder: !is_example,
        replaced,
        subject: choice.title(),
        plugins: catalog.plugins.len(),
        plugin_flag,
        other_tasks,
        has_faulty_suites,
    })
}

/// Only in a folder that is empty or plainly a skill's: all that is in a repository may reach the agent.
fn create_repository(here: &Path, why: &str, draft: &mut Draft) -> Result<Repository> {
    let has = |name: &str| here.join(name).symlink_metadata().is_ok();
    if has(".git") {
        refuse!("git cannot use the repository in {}: {why}", here.display());
    }
    let is_home = user_home().is_some_and(|home| fs::resolve(&home).is_ok_and(|home| home.starts_with(here)));
    let is_empty = fs::walk(here, |_| false).all(|entry| is_furniture(&entry.relative));
    if is_home {
        refuse!("{} is or holds your home; go to your skill's folder, or to an empty one", here.display());
    } else if !is_empty && !["SKILL.md", "skills", ".claude-plugin"].into_iter().any(has) {
        refuse!(
            "{} is not in a git repository, and is neither empty nor a skill; if this is the folder that you mean, run `git init` first",
            here.display()
        );
    }
    draft.expect(here.join(".git"));
    Repository::create(here)
}

/// Whether even a new project may have this at its top.
fn is_furniture(path: &Path) -> bool {
    let top = path.iter().next().unwrap_or_default().to_string_lossy();
    [".git", ".DS_Store", ".claude", ".agents", "README", "LICENSE", CONFIG_FILE]
        .iter()
        .any(|start| top.starts_with(start))
}

/// With `skills/` at its top, all of a repository is the plugin. A project's own code should not be.
fn example_place(repo: &Repository) -> Result<PathBuf> {
    let is_new = repo.working_files()?.iter().all(|file| is_furniture(file));
    Ok(Path::new(if is_new { "skills" } else { "agent-skills" }).join(EXAMPLE_NAME).join("SKILL.md"))
}

/// What the commands find with no flags. `None` if a fault in the user's own files stops them.
fn suites(root: &Path) -> Option<Loaded> {
    let (usual, options) = (root.join(DEFAULT_SUITE), Options { tolerant: true, ..Options::default() });
    if usual.exists() { import::load(&[usual], &options) } else { import::discover(root, &options) }.ok()
}

struct Placed {
    task: PathBuf,
    replaced: Vec<PathBuf>,
    after: Option<Loaded>,
}

/// Writes the task in the first of `places` from which it is really found.
fn place(root: &Path, places: &[PathBuf], text: &str, force: bool, draft: &mut Draft) -> Result<Placed> {
    for task in places {
        let mut replaced = Vec::new();
        for file in [Path::new(CONFIG_FILE), task] {
            replaced.extend((fs::standing(root, file, text)? != Standing::Absent).then(|| file.to_owned()));
        }
        if !replaced.is_empty() && !force {
            let names: Vec<_> = replaced.iter().map(|file| root.join(file).display().to_string()).collect();
            let (verb, them) = if names.len() == 1 { ("is", "it") } else { ("are", "them") };
            refuse!("{} {verb} already there; add --force to replace {them}", names.join(" and "));
        }
        let mut attempt = Draft::default();
        attempt.write(root, task, text)?;
        let is_it = |Sourced { task: read, origin, .. }: &Sourced| {
            origin.suite.join(format!("{}.yaml", read.id)) == root.join(task)
        };
        let after = suites(root);
        if after.as_ref().is_none_or(|loaded| loaded.tasks.iter().any(is_it)) {
            draft.take(attempt);
            return Ok(Placed { task: task.clone(), replaced, after });
        }
    }
    let last = places.last().map(|file| file.display().to_string()).unwrap_or_default();
    refuse!("a task in {last} would not be found; if git ignores it, correct .gitignore")
}
