//! `triggers`. It is `run` with another way to the plan.

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};

use super::arms::{self, Chosen};
use super::dialect::Dialect;
use super::flags::Flags;
use super::resolve::{self, Resolved};
use super::{Exit, Form, Mode, design, suites, with_flags};
use crate::batch::Access;
use crate::console;
use crate::error::{Result, refuse};
use crate::import;
use crate::plan::{BASE, CANDIDATE, Plan};
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::task::Sourced;
use crate::triggers::{self, DEFAULT_RUNS};

/// In `pairtrial.toml` these are about the tasks of `run`.
pub const OF_TASKS: [&str; 8] = ["tasks-dir", "tasks", "match", "tag", "samples", "timeout", "gate", "out"];

pub const DIALECT: Dialect = Dialect {
    command: "triggers",
    refused: &[
        ("compare", "it compares candidate with base, which --base and --candidate choose"),
        ("arms", "its arms are base and candidate, which --base and --candidate choose"),
        ("target", "choose the queries with --tasks, --match or --tag"),
        ("scoring", "a run triggers or does not, so leave it out"),
        ("detect", "docs/triggers.md says what a set can detect, so leave it out"),
        ("smoke", "use --samples 1 for a quick look"),
        ("check-oracles", "--dry-run validates the queries"),
        ("no-cache", "queries have no oracles, so leave it out"),
        ("judge-", "no judge is asked, so leave it out"),
        ("max-judge-", "no judge is asked, so leave it out"),
    ],
    not_from_file: &OF_TASKS,
    help: &[
        (
            "tasks_dir",
            "A trigger set, or a folder of them; may repeat [default: every one in the repository]",
        ),
        ("tasks", "Only the queries with these ids"),
        ("samples", "The runs of each query in each arm, up to 1000 [default: 3]"),
        ("fixed", ""),
        ("gate", "Exit 4 or 5 unless this is met; may repeat. One of better, no-regression"),
        (
            "plugin",
            "The plugin to test; a skill named here is installed without its siblings [default: the one that the queries are about]",
        ),
    ],
};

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

/// Every suite that was seen, as none may reach an arm, and the selected queries.
pub fn queries(flags: &Flags, root: &Path) -> Result<(Vec<PathBuf>, Vec<Sourced>)> {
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
    Ok((loaded.suites, loaded.tasks))
}

pub fn planned(flags: &Flags, asked: Asked, access: Access, sandbox: Rung) -> Result<Option<Resolved>> {
    let (repo, form) = (resolve::repository(flags.repo.as_deref())?, Form::Command);
    let (suites, tasks) = queries(flags, &repo.root)?;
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
