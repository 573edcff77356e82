//! `triggers`. It is `run` with another way to the plan.

use std::path::Path;

use clap::{Args, Command, value_parser};

use super::args::Flags;
use super::arms::{self, Chosen};
use super::resolve::{self, Resolved};
use super::{Exit, Form, Mode, design, suites, with_flags};
use crate::batch::Access;
use crate::console;
use crate::error::{Result, refuse};
use crate::import::{self, Loaded};
use crate::plan::{BASE, CANDIDATE, Plan};
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::task::Sourced;
use crate::triggers::{self, DEFAULT_RUNS};

/// The flags of `run` that mean nothing here, by how their names start, and what to do instead.
const REFUSED: [(&str, &str); 16] = [
    ("compare", "it compares candidate with base, which --base and --candidate choose"),
    ("arms", "its arms are base and candidate, which --base and --candidate choose"),
    ("target", "choose the queries with --tasks, --match or --tag"),
    ("scoring", "a run triggers or does not, so leave it out"),
    ("detect", "docs/triggers.md says what a set can detect, so leave it out"),
    ("smoke", "use --samples 1 for a quick look"),
    ("check-oracles", "--dry-run validates the queries"),
    ("if-present", "leave it out"),
    ("no-cache", "queries have no oracles, so leave it out"),
    ("shard", "its runs are short, so raise --jobs"),
    ("slurm", "its runs are short, so raise --jobs"),
    ("sbatch", "its runs are short, so raise --jobs"),
    ("report-only", "use `pairtrial report`"),
    ("regrade", "use `pairtrial regrade`"),
    ("judge-", "no judge is asked, so leave it out"),
    ("max-judge-", "no judge is asked, so leave it out"),
];
/// In `pairtrial.toml` these are about the tasks of `run`, and would be wrong for queries.
const OF_TASKS: [&str; 8] = ["tasks-dir", "tasks", "match", "tag", "samples", "timeout", "gate", "out"];
/// What differs from the help of `run`.
const HELP: [(&str, &str); 5] = [
    ("tasks_dir", "A trigger set, or a folder of them; may repeat [default: every one in the repository]"),
    ("tasks", "Only the queries with these ids"),
    ("samples", "The runs of each query in each arm, up to 1000 [default: 3]"),
    ("gate", "Exit 4 or 5 unless this is met; may repeat. One of better, no-regression"),
    (
        "plugin",
        "The plugin to test; a skill named here is installed without its siblings [default: the one that the queries are about]",
    ),
];

#[derive(Args)]
pub struct TriggersFlags {
    #[command(flatten)]
    pub flags: Flags,
    /// Turns in which the skill may fire [default: each query's, or else 5]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u32).range(1..=100))]
    pub max_turns: Option<u32>,
}

/// What `triggers` asks beyond the flags of `run`.
#[derive(Clone, Copy)]
pub struct Asked {
    max_turns: Option<u32>,
}

fn instead(flag: &str) -> Option<&'static str> {
    REFUSED.iter().find(|(start, _)| flag.starts_with(start)).map(|(_, fix)| *fix)
}

/// Hides the flags that `triggers` only refuses, and `--fixed`, which it implies. Other commands stay as they are.
pub fn with_own_help(command: Command) -> Command {
    if command.get_name() != "triggers" {
        return command;
    }
    command.mut_args(|arg| {
        let is_hidden = arg.get_long().is_some_and(|flag| flag == "fixed" || instead(flag).is_some());
        match HELP.iter().find(|(id, _)| arg.get_id() == id) {
            Some((_, help)) => arg.help(help),
            None if is_hidden => arg.hide(true),
            None => arg,
        }
    })
}

/// `given` is the long names of the flags on the command line.
pub fn vet_flags<'a>(mut given: impl Iterator<Item = &'a str>) -> Result<()> {
    match given.find_map(|flag| Some((flag, instead(flag)?))) {
        Some((flag, fix)) => refuse!("`triggers` takes no --{flag}; {fix}"),
        None => Ok(()),
    }
}

/// Whether `pairtrial.toml` sets this flag here too.
pub fn takes_setting(flag: &str) -> bool {
    instead(flag).is_none() && !OF_TASKS.contains(&flag)
}

pub async fn run(own: &TriggersFlags, interrupts: Interrupts) -> Result<Exit> {
    let (flags, max_turns) = (&own.flags, own.max_turns);
    if let Some(named) = &flags.resume {
        let store = resolve::stored(named.as_deref().or(flags.out.as_deref()), flags.repo.as_deref())?;
        let plan = store.existing_plan()?;
        if plan.triggers.is_none() {
            refuse!(
                "{} is a batch of tasks; go on with it by `pairtrial run --resume`, or name one of trigger queries, which `pairtrial batches` lists",
                store.root().display()
            );
        } else if max_turns.is_some() && plan.tasks.iter().any(|task| task.staging.max_turns != max_turns) {
            refuse!(
                "--max-turns differs from the batch's frozen plan; leave it out, or leave out --resume to start a new batch"
            );
        }
    }
    let flags = Flags { triggers: Some(Asked { max_turns }), fixed: true, ..flags.clone() };
    with_flags(&flags, Form::Command, Mode::Run, interrupts).await
}

/// The selected queries, and every suite that was seen, as none may reach an arm.
fn load(flags: &Flags, root: &Path) -> Result<Loaded> {
    let mut loaded = match flags.tasks_dir.is_empty() {
        true => import::discover(root, &import::Options { tolerant: true, ..flags.suites.options() })?,
        false => import::load(&flags.tasks_dir, &flags.suites.options())?,
    };
    suites::vet_broken(flags, &loaded.broken)?;
    let queries = triggers::queries(loaded.tasks);
    if queries.is_empty() {
        let named: Vec<_> = flags.tasks_dir.iter().map(|path| path.display().to_string()).collect();
        refuse!(
            "no trigger query was found in {}; write some in skills/NAME/evals/triggers.json, or name a set with --suite:\n\
             [{{\"query\": \"commit my changes\", \"should_trigger\": true}}, {{\"query\": \"what is a rebase?\", \"should_trigger\": false}}]",
            if named.is_empty() { root.display().to_string() } else { named.join(", ") }
        );
    }
    loaded.tasks = flags.suites.select(queries, &flags.tasks)?;
    for sourced in &mut loaded.tasks {
        if !flags.suites.allow_commands {
            import::withhold_commands(sourced, None);
        }
        let Sourced { task, .. } = sourced;
        task.samples = flags.samples.unwrap_or(DEFAULT_RUNS);
        task.timeout_seconds = flags.timeout.unwrap_or(task.timeout_seconds);
    }
    Ok(loaded)
}

pub fn planned(flags: &Flags, asked: Asked, access: Access, sandbox: Rung) -> Result<Option<Resolved>> {
    let (repo, form) = (resolve::repository(flags.repo.as_deref())?, Form::Command);
    let Loaded { suites, tasks, .. } = load(flags, &repo.root)?;
    let Chosen { mut arms, exports, mut tasks, .. } = arms::choose(flags, form, Some(&repo), &suites, tasks)?;
    if tasks.is_empty() {
        return Ok(None);
    }
    // With no plugin nothing can fire, so `off` is no base.
    arms.retain(|arm| [BASE, CANDIDATE].contains(&&*arm.name));
    let is_alone = |name: &&String| {
        let plugin = exports.get(CANDIDATE).map(|export| &export.plugin);
        let name =
            name.trim_end_matches("SKILL.md").trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        plugin.is_some_and(|plugin| plugin.skills.len() == 1 && plugin.has_skill(name))
    };
    if let Some(name) = flags.layout.plugin.as_ref().filter(is_alone) {
        console::note(format_args!(
            "note: with --plugin {name}, no sibling competes for its queries; --match chooses queries and keeps the plugin whole"
        ));
    }
    tasks.iter_mut().for_each(|query| triggers::aim(query, &arms, asked.max_turns));
    let tasks = suites::runnable(flags, tasks)?;
    let design = design::wanted(flags, form, &tasks)?;
    let plan = Plan { design, ..resolve::plan(flags, Some(&repo), suites, arms, &tasks, sandbox)? };
    let plan = triggers::plan(plan, &exports)?;
    let batch = resolve::settle(flags, form, resolve::place(flags, Some(&repo), &plan)?, plan, access)?;
    Ok(Some(Resolved { batch, tasks, exports }))
}
