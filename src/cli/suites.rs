//! From flags to tasks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::flags::Flags;
use super::resolve::repository;
use crate::console;
use crate::error::{Result, refuse};
use crate::import::{self, DEFAULT_SUITE, Loaded, Options};
use crate::plan::Plan;
use crate::task::{self, Sourced, Task};
use crate::text::{count, some_of};

const HEADING: &str = "The suites";

#[derive(Args, Clone, Default)]
pub struct SuiteFlags {
    /// Only the tasks whose id or file has this text; may repeat
    #[arg(long = "match", value_name = "TEXT", help_heading = HEADING, value_parser = NonEmptyStringValueParser::new())]
    pub matches: Vec<String>,
    /// Only the tasks with one of these tags or splits; may repeat
    #[arg(short = 't', long = "tag", id = "tag", value_name = "LIST", help_heading = HEADING, value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Let another tool's suite run its commands and scripts, in the sandbox
    #[arg(long, help_heading = HEADING)]
    pub allow_commands: bool,
    /// Leave out the checks, tasks and files that are unsupported, and name them
    #[arg(long, help_heading = HEADING)]
    pub skip_unsupported: bool,
    /// The variable of a promptfoo test that holds the prompt
    #[arg(long, value_name = "NAME", help_heading = HEADING, value_parser = NonEmptyStringValueParser::new())]
    pub prompt_var: Option<String>,
}

impl SuiteFlags {
    pub fn options(&self) -> Options {
        Options { prompt_var: self.prompt_var.clone(), tolerant: false }
    }

    /// Whether a task of a frozen plan, which no longer knows its file, could have been selected.
    pub fn admits(&self, task: &Task) -> bool {
        (self.matches.is_empty()
            || self.matches.iter().any(|text| task.id.contains(text) || text.contains(['/', '.'])))
            && self.has_tag(task)
    }

    fn has_tag(&self, task: &Task) -> bool {
        self.tags.is_empty() || tags(task).iter().any(|own| self.tags.iter().any(|tag| own == tag.trim()))
    }

    /// A task must have one of the ids, one of the texts and one of the tags, where any are given.
    pub fn select(&self, tasks: Vec<Sourced>, ids: &[String]) -> Result<Vec<Sourced>> {
        let ids: Vec<String> = ids.iter().map(|id| id.trim().to_owned()).collect();
        let known: BTreeSet<String> = tasks.iter().flat_map(|sourced| tags(&sourced.task)).collect();
        let mut tasks = task::select(tasks, &ids)?;
        let total = tasks.len();
        tasks.retain(|Sourced { source, task, .. }| {
            let has_text = |text: &String| task.id.contains(text) || source.contains(text);
            (self.matches.is_empty() || self.matches.iter().any(has_text)) && self.has_tag(task)
        });
        if tasks.is_empty() {
            let given = [("--match", &self.matches), ("--tag", &self.tags)].into_iter();
            let given =
                given.flat_map(|(flag, values)| values.iter().map(move |value| format!("{flag} {value}")));
            let tags = match (self.tags.is_empty(), known.is_empty()) {
                (true, _) => String::new(),
                (false, true) => "no task has a tag, and ".to_owned(),
                (false, false) => format!("the tags are {}, and ", some_of(&Vec::from_iter(known))),
            };
            let given = given.collect::<Vec<_>>().join(" ");
            refuse!("{given} selects no task among {total}; {tags}`pairtrial tasks` lists the tasks");
        }
        Ok(tasks)
    }
}

/// A task's tags, and its split as one more.
pub fn tags(task: &Task) -> Vec<String> {
    let split = serde_json::to_value(task.split).ok().and_then(|split| split.as_str().map(String::from));
    task.tags.iter().cloned().chain(split.filter(|split| !task.tags.contains(split))).collect()
}

/// The selected tasks of the suites at `paths`, or with none, of the repository's. Some may be unsupported.
pub fn listed(paths: &[PathBuf], repo: Option<&Path>, ids: &[String], flags: &SuiteFlags) -> Result<Loaded> {
    let mut loaded =
        if paths.is_empty() { usual(repo, ids, flags)? } else { import::load(paths, &flags.options())? };
    if loaded.tasks.is_empty() {
        let names: Vec<_> = loaded.suites.iter().map(|suite| suite.display().to_string()).collect();
        refuse!("there is no task in {}; add one, or name another suite", some_of(&names));
    }
    loaded.warnings.iter().for_each(console::warn);
    // What is not found may be in a file that cannot be read.
    loaded.tasks =
        flags.select(loaded.tasks, ids).inspect_err(|_| loaded.broken.iter().for_each(console::warn))?;
    if !flags.allow_commands {
        loaded.tasks.iter_mut().for_each(|sourced| import::withhold_commands(sourced, None));
    }
    Ok(loaded)
}

fn usual(repo: Option<&Path>, ids: &[String], flags: &SuiteFlags) -> Result<Loaded> {
    let root = match repository(repo) {
        Err(_) if repo.is_none() && Path::new(DEFAULT_SUITE).exists() => PathBuf::new(),
        Err(_) if repo.is_none() => refuse!(
            "this folder is not in a git repository, and has no {DEFAULT_SUITE}; start one with `pairtrial init`, or name a suite with --suite or a repository with --repo"
        ),
        found => found?.root,
    };
    if root.join(DEFAULT_SUITE).exists() {
        let others = import::named_suites(&root, Path::new(DEFAULT_SUITE));
        if !others.is_empty() {
            console::note(format_args!(
                "note: as {DEFAULT_SUITE} exists, other suites are not searched for; name them with --suite: {}",
                some_of(&others)
            ));
        }
        return import::load(&[root.join(DEFAULT_SUITE)], &flags.options());
    }
    let loaded = import::discover(&root, &Options { tolerant: !ids.is_empty(), ..flags.options() })?;
    if loaded.suites.is_empty() {
        refuse!(
            "no suite was found in {}: it has no {DEFAULT_SUITE}, evals.json or other task file that git does not ignore; write one with `pairtrial init`, or name one with --suite",
            root.display()
        );
    }
    Ok(loaded)
}

/// Whether no suite is named, and the repository has none, not even one that cannot be read.
pub fn are_absent(flags: &Flags) -> bool {
    let has_none = |root: &Path| {
        root.join(DEFAULT_SUITE).symlink_metadata().is_err()
            && import::discover(root, &flags.suites.options())
                .is_ok_and(|loaded| loaded.suites.is_empty() && loaded.broken.is_empty())
    };
    flags.tasks_dir.is_empty() && repository(flags.repo.as_deref()).is_ok_and(|repo| has_none(&repo.root))
}

/// The suites as absolute paths, and the tasks chosen from them. Needs no repository.
pub fn tasks(flags: &Flags) -> Result<(Vec<PathBuf>, Vec<Sourced>)> {
    let (suites, tasks) = found(flags)?;
    Ok((suites, runnable(flags, tasks)?))
}

/// The first half of [`tasks`]. A caller that narrows them further does so before [`runnable`].
pub fn found(flags: &Flags) -> Result<(Vec<PathBuf>, Vec<Sourced>)> {
    let Loaded { suites, tasks, broken, .. } =
        listed(&flags.tasks_dir, flags.repo.as_deref(), &flags.tasks, &flags.suites)?;
    vet_broken(flags, &broken)?;
    let (triggers, tasks): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|sourced| sourced.origin.trigger);
    let queries = count(triggers.len(), "trigger query");
    if tasks.is_empty() {
        refuse!(
            "the selection has only {queries}, and a batch needs a task with an outcome to score; add one with a check, or run these with `pairtrial triggers`"
        );
    } else if !triggers.is_empty() {
        console::note(format_args!(
            "note: left out {queries}, as activation alone has no outcome to score; `pairtrial triggers` runs those"
        ));
    }
    Ok((suites, tasks))
}

/// Refuses the suites that cannot be read, or leaves them out aloud.
pub fn vet_broken(flags: &Flags, broken: &[String]) -> Result<()> {
    // Every task that --tasks names was found, so a broken file takes none away.
    if !broken.is_empty() && flags.tasks.is_empty() && !flags.suites.skip_unsupported {
        refuse!(
            "{}\nFix that, name other suites with --suite, or go on without it with --skip-unsupported",
            broken.join("\n")
        );
    }
    broken.iter().for_each(|problem| console::warn(format_args!("left out: {problem}")));
    Ok(())
}

/// Refuses what is unsupported, or leaves it out aloud, and prints what was assumed.
pub fn runnable(flags: &Flags, mut tasks: Vec<Sourced>) -> Result<Vec<Sourced>> {
    let unsupported: Vec<&str> =
        tasks.iter().flat_map(|sourced| &sourced.origin.unsupported).map(String::as_str).collect();
    if !unsupported.is_empty() && !flags.suites.skip_unsupported {
        refuse!(
            "the selected tasks cannot run as they are written:\n{}\nFix each, select other tasks with --tasks, --match or --tag, or leave these out with --skip-unsupported",
            unsupported.join("\n")
        );
    }
    unsupported.iter().for_each(|problem| console::warn(format_args!("left out: {problem}")));
    let lost: Vec<_> =
        tasks.extract_if(.., |sourced| sourced.origin.unrunnable).map(|sourced| sourced.task.id).collect();
    if tasks.is_empty() && !lost.is_empty() {
        refuse!("no task is left without what is unsupported; fix one, or select others");
    } else if !lost.is_empty() {
        console::warn(format_args!("left out {} whole: {}", count(lost.len(), "task"), lost.join(", ")));
    }
    print_notes(&tasks);
    Ok(tasks)
}

pub fn print_notes(tasks: &[Sourced]) {
    let mut seen = BTreeSet::new();
    for note in tasks.iter().flat_map(|sourced| &sourced.origin.notes).filter(|note| seen.insert(*note)) {
        console::note(format_args!("note: {note}"));
    }
}

/// The tasks as they are now, for a regrade. With no --suite, they are sought where the batch found them.
pub fn corrected(flags: &Flags, plan: &Plan) -> Result<Vec<Task>> {
    if !flags.suites.matches.is_empty() || !flags.suites.tags.is_empty() {
        refuse!("a regrade is of the whole batch; leave out --match and --tag");
    }
    let suites = &flags.tasks_dir;
    let named = !suites.is_empty();
    let suites =
        if named { suites.to_vec() } else { plan.suites.iter().filter(|s| s.exists()).cloned().collect() };
    let loaded = import::load(&suites, &flags.suites.options())?;
    loaded.broken.iter().for_each(console::warn);
    let mut tasks = Vec::new();
    for mut sourced in loaded.tasks {
        let Some(planned) = plan.task(&sourced.task.id) else { continue };
        if plan.triggers.is_some() {
            let Some(query) = crate::triggers::corrected(sourced, planned, plan) else { continue };
            sourced = query;
        }
        if !flags.suites.allow_commands {
            import::withhold_commands(&mut sourced, Some(planned));
        }
        let Sourced { task, origin, .. } = sourced;
        // What the batch never had, it was told to leave out.
        let had = |id: &str| planned.checks.iter().any(|check| check.id == id);
        let loses = origin
            .listed
            .iter()
            .any(|listed| had(&listed.id) && !task.checks.iter().any(|check| check.id == listed.id));
        if (loses || origin.unrunnable) && !flags.suites.skip_unsupported {
            refuse!("{}\nFix that, or leave it out with --skip-unsupported", origin.unsupported.join("\n"));
        }
        origin.unsupported.iter().for_each(|problem| console::warn(format_args!("left out: {problem}")));
        tasks.push(if origin.unrunnable { planned.clone() } else { task });
    }
    let planned = plan.tasks.iter().map(|task| &task.id);
    let absent: Vec<_> = planned.filter(|id| !tasks.iter().any(|task| task.id == **id)).collect();
    if named && absent.len() == plan.tasks.len() {
        refuse!("--suite holds none of this batch's tasks ({}); name the folder that does", some_of(&absent));
    } else if !absent.is_empty() {
        console::warn(format_args!(
            "no task file was found for {}; using the plan's own copy. If the tasks have moved, add --suite",
            some_of(&absent)
        ));
    }
    Ok(tasks)
}
