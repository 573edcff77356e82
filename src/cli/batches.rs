//! `batches`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, Subcommand};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Exit, ask, resolve};
use crate::error::{Error, Result, refuse};
use crate::inventory::{self, Listed, Rule, Stage};
use crate::process::Interrupts;
use crate::report::Table;
use crate::store::{Size, State, Store};
use crate::text::{bytes, count, inert, usd};
use crate::{console, fs};

#[derive(Args)]
#[command(disable_help_subcommand = true)]
pub struct BatchesFlags {
    #[command(subcommand)]
    action: Option<Action>,
    /// The repository whose batches to take [default: the enclosing one]
    #[arg(long, value_name = "DIR", global = true)]
    repo: Option<PathBuf>,
    /// Take the batches of every repository
    #[arg(long, global = true)]
    all: bool,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Remove batches, by name or by age
    Prune(PruneFlags),
    /// Empty the dependency folders in stored worlds, such as node_modules, that no check reads
    Slim(super::slim::SlimFlags),
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true).multiple(true))]
struct PruneFlags {
    /// A batch's name, the start of it, or its folder
    #[arg(value_name = "BATCH", group = "which", conflicts_with_all = ["older_than", "keep"])]
    named: Vec<PathBuf>,
    /// Only those last run longer ago than this, such as 12h, 30d or 8w
    #[arg(long, value_name = "AGE", group = "which", value_parser = age)]
    older_than: Option<SignedDuration>,
    /// Keep the newest N complete batches of a repository, and any that are newer
    #[arg(long, value_name = "N", group = "which")]
    keep: Option<usize>,
    /// Also remove those that are incomplete, labelled or unreadable
    #[arg(long)]
    force: bool,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short = 'y')]
    yes: bool,
}

fn age(text: &str) -> Result<SignedDuration, &'static str> {
    let hours = [('h', 1), ('d', 24), ('w', 7 * 24)]
        .into_iter()
        .find_map(|(unit, hours)| Some(i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * hours));
    hours.map(SignedDuration::from_hours).ok_or("expected whole hours, days or weeks, such as 12h, 30d or 8w")
}

pub async fn run(flags: &BatchesFlags, interrupts: &Interrupts) -> Result<Exit> {
    if let Some(Action::Slim(slim)) = &flags.action
        && !slim.named.is_empty()
    {
        let stores = slim.named.iter().map(|name| resolve::stored(Some(name), flags.repo.as_deref()));
        return super::slim::run(slim, stores.collect::<Result<_>>()?, flags.json, interrupts).await;
    }
    let homes = match (flags.all, &flags.repo) {
        // Not left to clap, which misses it if they stand on two sides of `prune`.
        (true, Some(_)) => refuse!("--all and --repo ask for different batches; leave one out"),
        (true, None) => State::all()?,
        (false, Some(repo)) => vec![State::of(&resolve::repository(Some(repo))?.root)?],
        (false, None) => match resolve::repository(None) {
            Ok(repo) => vec![State::of(&repo.root)?],
            Err(_) => refuse!("this folder is not in a git repository; name one with --repo, or add --all"),
        },
    };
    let mut lists = Vec::new();
    for home in &homes {
        lists.push(inventory::list(home, interrupts).await?);
    }
    if let Some(Action::Prune(prune_flags)) = &flags.action {
        return prune(prune_flags, &homes, &lists, flags.json, interrupts).await;
    }
    let all: Vec<&Listed> = lists.iter().flatten().collect();
    if let Some(Action::Slim(slim)) = &flags.action {
        let idle = all.iter().filter(|listed| matches!(listed.state, Stage::Complete | Stage::Incomplete));
        let stores =
            idle.filter(|listed| listed.dependency_bytes > 0).map(|listed| Store::at(&listed.folder));
        return super::slim::run(slim, stores.collect::<Result<_>>()?, flags.json, interrupts).await;
    } else if flags.json {
        console::result(&fs::to_printed_json(&json!({ "batches": all }))?)?;
    } else if all.is_empty() {
        console::note("there is no batch yet; `pairtrial run` starts one");
    } else {
        let blocks = homes.iter().zip(&lists).filter(|(_, list)| !list.is_empty());
        let blocks: Vec<String> = blocks.map(|(home, list)| block(home, list)).collect();
        console::result(&blocks.join("\n\n"))?;
        for listed in &all {
            listed.problem.iter().for_each(|why| console::warn(format_args!("{}: {why}", listed.name)));
        }
        console::note(total(&all));
        let size = |part: fn(&&Listed) -> u64| all.iter().map(part).sum();
        let size =
            Size { all: size(|listed| listed.bytes), dependencies: size(|listed| listed.dependency_bytes) };
        if size.is_worth_slimming() {
            let dependencies = bytes(size.dependencies);
            console::note(format_args!(
                "{dependencies} is in dependency folders; `pairtrial batches slim` drops those that no check reads"
            ));
        }
    }
    Ok(Exit::Done)
}

async fn prune(
    flags: &PruneFlags,
    homes: &[State],
    lists: &[Vec<Listed>],
    as_json: bool,
    interrupts: &Interrupts,
) -> Result<Exit> {
    let rule =
        Rule { named: &flags.named, older_than: flags.older_than, keep: flags.keep, force: flags.force };
    let selection = rule.select(lists)?;
    for (listed, why) in &selection.spared {
        console::note(format_args!("keeping {}: {why}", listed.name));
    }
    let mut doomed = selection.doomed;
    if !(doomed.is_empty() || flags.dry_run || flags.yes) {
        console::note(table(&doomed).text());
        if !console::is_interactive() {
            refuse!(
                "nothing was removed, as there is no terminal to ask on; add --yes to remove {}",
                total(&doomed)
            );
        } else if !ask::confirm(&format!("Remove {} for good?", total(&doomed)), interrupts).await? {
            refuse!("nothing was removed");
        }
    }
    let mut failed = Vec::new();
    if !flags.dry_run {
        homes.iter().for_each(|home| home.sweep().unwrap_or_else(console::warn));
        doomed.retain(|listed| {
            let removed =
                if interrupts.raised() { Err(Error::Interrupted) } else { inventory::remove(listed) };
            removed.map_err(|error| failed.push((*listed, error.to_string()))).is_ok()
        });
    }
    failed.iter().for_each(|(listed, why)| console::warn(format_args!("{}: {why}", listed.name)));

    let reasons = |batches: &[(&Listed, String)]| -> Vec<_> {
        batches.iter().map(|(listed, why)| json!({ "folder": listed.folder, "why": why })).collect()
    };
    console::result(&match as_json {
        true => fs::to_printed_json(&json!({ "dry_run": flags.dry_run, "removed": doomed,
            "kept": reasons(&selection.spared), "failed": reasons(&failed),
        }))?,
        false if doomed.is_empty() => "no batch was removed".to_owned(),
        false if flags.dry_run => format!("{}\nwould remove {}", table(&doomed).text(), total(&doomed)),
        false if flags.yes => format!("{}\nremoved {}", table(&doomed).text(), total(&doomed)),
        false => format!("removed {}", total(&doomed)),
    })?;
    Ok(match () {
        () if failed.is_empty() => Exit::Done,
        () if interrupts.raised() => Exit::Interrupted,
        () => Exit::Failed,
    })
}

fn total(batches: &[&Listed]) -> String {
    format!("{} ({})", count(batches.len(), "batch"), bytes(batches.iter().map(|listed| listed.bytes).sum()))
}

/// One repository's.
fn block(home: &State, list: &[Listed]) -> String {
    let repo = list.iter().find_map(|listed| listed.repo.as_deref());
    let repo = repo.map(Path::display).map_or("an unknown repository".to_owned(), |repo| repo.to_string());
    let title = inert(&format!("Batches of {repo}, in {}:", home.folder().display()));
    format!("{title}\n{}", table(&list.iter().collect::<Vec<_>>()).text())
}

fn table(batches: &[&Listed]) -> Table {
    let mut table = Table::new(["batch", "last run", "arms", "result", "trials", "spent", "size", ""]);
    for listed in batches {
        let result = match listed.state {
            Stage::Complete if listed.trials.is_some_and(|trials| !trials.measured_something()) => {
                "no usable result"
            }
            Stage::Complete => listed.verdict.as_deref().unwrap_or("complete"),
            Stage::Incomplete => "incomplete",
            Stage::Running => "running",
            Stage::Damaged => "damaged",
            Stage::Newer => "newer format",
        };
        let marks = [
            (listed.latest, "latest"),
            (listed.simulated, "simulated"),
            (listed.stand_in, "simulated by a stand-in"),
            (listed.labelled, "labelled"),
            (listed.not_ours.is_some(), "never pruned"),
        ];
        let more = if listed.unknown_runs.is_some_and(|runs| runs > 0) { "+" } else { "" };
        table.row([
            if listed.is_elsewhere() { listed.folder.display().to_string() } else { listed.name.clone() },
            ago(listed.last_run_at),
            listed.arms.join(","),
            result.to_owned(),
            listed.trials.map(|trials| format!("{}/{}", trials.recorded, trials.planned)).unwrap_or_default(),
            listed.spend_usd.map(|spent| usd(spent) + more).unwrap_or_default(),
            bytes(listed.bytes),
            marks
                .into_iter()
                .filter_map(|(holds, mark)| holds.then_some(mark))
                .collect::<Vec<_>>()
                .join(", "),
        ]);
    }
    table
}

/// In the units of `--older-than`, and so with no time zone to get wrong.
fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
