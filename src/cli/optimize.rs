//! `optimize` and `apply`.

mod terms;

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, value_parser};
use serde_json::json;

use super::dialect::Dialect;
use super::flags::Flags;
use super::search::{self, Preflight, Shown};
use super::{Exit, judge, read, resolve};
use crate::batch::{Access, Batch};
use crate::error::{Result, refuse};
use crate::optimize::{self, Finding, Forecast, Optimization};
use crate::plan::{Arm, BASE, Plan};
use crate::process::Interrupts;
use crate::report::Block;
use crate::search::{Brief, Search};
use crate::store::{State, Store};
use crate::text::inert;
use crate::{console, fs, shell};

const HEADING: &str = "The search";
const ARMS: &str = "it starts from the working tree, and makes its own arms";

pub const DIALECT: Dialect = Dialect {
    command: Optimization::COMMAND,
    refused: &[
        ("base", ARMS),
        ("candidate", ARMS),
        ("arms", ARMS),
        ("compare", ARMS),
        ("changed", "name the skill with --skill"),
        (
            "target",
            "what to improve is its argument, as in `optimize description`, and --tasks chooses tasks",
        ),
        ("detect", "--plan says what the final batch could find"),
        ("smoke", "use `pairtrial run --smoke`"),
        ("ask-me", "give the tasks `answers` or a `persona`"),
    ],
    not_from_file: &["out", "max-runs"],
    help: &[
        ("samples", "The most rounds of the final batch [default: each task's; 3 for a description]"),
        ("fixed", "Run every planned trial of the final batch, and look only at its end"),
        ("gate", "Promote only if the final batch meets this too; may repeat"),
        ("max_total_usd", "Dollars for the whole search; a run starts only if its budget fits [default: 50]"),
        ("max_runs", "Runs for the whole search, with proposals, calibration and retries [default: none]"),
        ("out", "The search's folder [default: one under the XDG state directory]"),
        (
            "resume",
            "Go on with a search from its frozen files, whatever was edited since [default: the latest]",
        ),
        ("yes", "Do not ask before a new search"),
        ("dry_run", ""),
    ],
};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum What {
    #[default]
    Body,
    Description,
    Rubric,
}

#[derive(Args)]
pub struct OptimizeFlags {
    /// A skill's body, against its tasks; its description, against trigger queries; or the judge's rubric, against labels [default: body]
    #[arg(value_name = "WHAT", value_enum)]
    what: Option<What>,
    /// The skill [default: the only one, or the one that the tasks are about]
    #[arg(long, value_name = "NAME", help_heading = HEADING, value_parser = NonEmptyStringValueParser::new())]
    skill: Option<String>,
    /// Files in the skill's folder that may be edited, added or removed, beside SKILL.md; may repeat
    #[arg(long, value_name = "GLOB", help_heading = HEADING, value_parser = NonEmptyStringValueParser::new())]
    edit: Vec<String>,
    /// The most edits to ask the agent for [default: 6; none with --variant]
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = value_parser!(u16).range(..=1000))]
    proposals: Option<u16>,
    /// The model that proposes them [default: --model]
    #[arg(long, value_name = "M", help_heading = HEADING, value_parser = NonEmptyStringValueParser::new())]
    proposer_model: Option<String>,
    /// A candidate of your own: another SKILL.md or rubric.json, or a folder to lay over the skill's; may repeat
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    variant: Vec<PathBuf>,
    /// Hold nothing out, and make the weaker claim: a win on fresh trials of the same tasks
    #[arg(long, help_heading = HEADING)]
    same_tasks: bool,
    /// The labels for a rubric [default: those of the latest batch]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    labels: Option<PathBuf>,
    /// Show the split, calls and cost against the budgets; spend and write nothing
    #[arg(long, help_heading = HEADING)]
    pub plan: bool,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args)]
pub struct ApplyFlags {
    /// A search's folder [default: this repository's latest]
    #[arg(value_name = "SEARCH")]
    search: Option<PathBuf>,
    /// The candidate that you expect, such as c2. Any but the champion is refused
    #[arg(value_name = "ID")]
    id: Option<String>,
    /// The repository to write in [default: the enclosing one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Check the promotion and the files, and show the diff; write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn shown(search: &Search<Optimization>, finding: &Finding) -> Result<Shown> {
    let exit = match &finding.last {
        _ if !finding.complete => Exit::Incomplete,
        Some(last) => read::by_gates(last.gates()),
        // A script that asks for a gate must not take a search with no champion for one that met it.
        None if !search.terms.plan.design.gates.is_empty() => Exit::GateUndecided,
        None => Exit::Done,
    };
    let markdown = Block::markdown("pairtrial optimize", &finding.blocks(true));
    Ok(Shown {
        text: Block::text(&finding.blocks(false)),
        markdown,
        json: fs::to_printed_json(finding)?,
        exit,
    })
}

/// The plan of the search, with an arm for the proposer if there is one.
fn with_agents(search: &Search<Optimization>) -> Plan {
    let (plan, brief) = (&search.terms.plan, &search.terms.brief);
    let tried = plan.arms.iter().filter(|arm| arm.export.is_some()).cloned();
    let proposer = (brief.proposals > 0).then(|| Arm { agent: Some(search.proposer()), ..Arm::off() });
    Plan { arms: tried.chain(proposer).collect(), ..plan.clone() }
}

/// So that `view`, `show` and `regrade` find it.
fn remember(batch: &std::path::Path) -> Result<()> {
    let batch = Batch::open(Store::at(batch)?, Access::Look)?;
    judge::vouch_for(&batch);
    batch.plan.repo.iter().try_for_each(|repo| State::of(repo)?.set_latest(batch.store.root()))
}

pub async fn run(own: &OptimizeFlags, interrupts: Interrupts) -> Result<Exit> {
    let flags = &Flags { dry_run: own.flags.dry_run || own.plan, ..own.flags.clone() };
    let (mut search, fresh) = match search::resumed::<Optimization>(flags, &interrupts).await? {
        Some(search) => (search, terms::Fresh::default()),
        None => terms::planned(own, flags, &interrupts).await?,
    };
    let brief = &mut search.terms.brief;
    brief.proposals = own.proposals.map_or(brief.proposals, usize::from);
    if brief.proposals == 0 && brief.variants.is_empty() {
        refuse!("with --proposals 0 and no --variant, there is no candidate to try; give one or the other");
    }
    let forecast = Forecast::of(&search, &resolve::earlier(&search.terms.plan, None))?;
    forecast.warnings.iter().chain(&search.terms.plan.agent_warnings()).for_each(console::warn);
    if flags.dry_run {
        let shown =
            if flags.json { fs::to_printed_json(&forecast)? } else { Block::text(&forecast.blocks()) };
        return console::result(&shown).map(|()| Exit::Done);
    }
    let (agents, preflight) =
        (with_agents(&search), Preflight { tasks: fresh.tasks, estimate: forecast.blocks() });
    let mut crew = search::begin(flags, &mut search, agents, preflight, interrupts).await?;
    if let Some((arm, export)) = search.terms.plan.arm(BASE).zip(fresh.export)
        && (search.store.manifest(arm)?.is_none() || !search.store.export(BASE).exists())
    {
        search.store.save_export(BASE, &export)?;
    }
    let pause = search::paused(search.run(&mut crew).await)?;
    let finding = Finding::of(&search, &Interrupts::never()).await?;
    let exit = search::conclude(flags, &search, &shown(&search, &finding)?, pause)?;
    let quoted = |folder: &std::path::Path| shell::quote(&folder.to_string_lossy());
    if let Some(batch) = finding.last.as_ref().and_then(|last| last.batch.as_ref()) {
        remember(batch).unwrap_or_else(console::warn);
        console::note(format_args!("to see the final batch: pairtrial view {}", quoted(batch)));
    }
    if finding.promoted {
        console::note(format_args!("to take it: pairtrial apply {}", quoted(search.store.root())));
    }
    Ok(exit)
}

pub async fn apply(flags: &ApplyFlags, interrupts: &Interrupts) -> Result<Exit> {
    let root = resolve::repository(flags.repo.as_deref())?.root;
    let is_id = |word: &&str| word.strip_prefix('c').is_some_and(|number| number.parse::<u32>().is_ok());
    let only_word = flags.search.as_deref().filter(|path| flags.id.is_none() && !path.exists());
    let (folder, id) = match only_word.and_then(|path| path.to_str()).filter(is_id) {
        Some(id) => (None, Some(id)),
        None => (flags.search.as_deref(), flags.id.as_deref()),
    };
    let store = search::stored::<Optimization>(folder, flags.repo.as_deref())?;
    let search = Search::<Optimization>::open(store, Access::Write)?;
    let finding = Finding::of(&search, interrupts).await?;
    if let Some((id, champion)) = id.zip(finding.champion.as_deref()).filter(|(id, champion)| id != champion)
    {
        refuse!(
            "{id} is not the champion, which is {champion}; only what has won the final batch can be applied"
        );
    }
    let applied = optimize::apply(&search, &finding, &root, flags.dry_run)?;
    console::note(&finding.headline);
    finding.warnings.iter().for_each(console::warn);
    let names: Vec<_> = applied.files.iter().map(|file| file.display().to_string()).collect();
    console::result(&match (flags.json, names.is_empty(), flags.dry_run) {
        (true, ..) => fs::to_printed_json(
            &json!({ "dry_run": flags.dry_run, "champion": finding.champion, "files": names, "diff": applied.diff }),
        )?,
        (_, true, _) => "the champion is already in place; nothing was written".to_owned(),
        (_, _, true) => inert(&format!("{}\n\nwould change {}", applied.diff, names.join(", "))),
        _ => inert(&format!(
            "{}\n\nchanged {}; nothing was staged or committed",
            applied.diff,
            names.join(", ")
        )),
    })?;
    Ok(Exit::Done)
}
