//! `skills`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::{Exit, resolve};
use crate::error::Result;
use crate::export::OWN_SKILL;
use crate::fs::Standing;
use crate::git::Repository;
use crate::report::Table;
use crate::starter::skill::{self, PLATFORMS, Place, SUMMARY};
use crate::text::inert;
use crate::{console, fs};

#[derive(Args)]
#[command(disable_help_subcommand = true)]
pub struct SkillsFlags {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List our skills, and where each agent would find them
    List {
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Copy our skills to where your agent finds them
    Install(InstallFlags),
}

#[derive(Args)]
struct InstallFlags {
    /// The agent to give them to
    #[arg(value_enum, value_name = "PLATFORM", default_value = "claude")]
    platform: Wanted,
    /// Install in this repository, and not in your profile
    #[arg(long)]
    project: bool,
    /// Install in this folder of skills, for any agent
    #[arg(long, value_name = "DIR", conflicts_with = "project")]
    dir: Option<PathBuf>,
    /// Only this skill [default: all]
    #[arg(long, value_name = "NAME", value_parser = [OWN_SKILL])]
    name: Option<String>,
    /// Replace a copy that differs
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Wanted {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    All,
}

pub fn run(flags: &SkillsFlags) -> Result<Exit> {
    let text = match &flags.action {
        Action::List { json } => list(*json)?,
        Action::Install(flags) => install(flags)?,
    };
    console::result(&text).map(|()| Exit::Done)
}

fn list(as_json: bool) -> Result<String> {
    let (project, mut copies) = (resolve::project(None)?, Vec::new());
    let mut table = Table::new(["platform", "scope", "state", "file"]);
    for platform in &PLATFORMS {
        let profile = platform.in_profile().ok().map(|place| ("user", place));
        for (scope, place) in profile.into_iter().chain([("project", platform.in_project(&project))]) {
            let state = match place.as_read() {
                Standing::Absent => "absent",
                Standing::Same => "installed",
                Standing::Different => "differs",
            };
            let file = place.file().display().to_string();
            copies.push(json!({ "platform": platform.name, "scope": scope, "state": state, "file": file }));
            table.row([platform.name, scope, state, &file]);
        }
    }
    if as_json {
        let skills = [json!({ "name": OWN_SKILL, "summary": SUMMARY, "copies": copies })];
        let platforms = PLATFORMS.map(|platform| platform.name);
        return fs::to_printed_json(&json!({ "platforms": platforms, "skills": skills }));
    }
    Ok(format!(
        "{OWN_SKILL}: {SUMMARY}\n\n{}\n\nTo install it: pairtrial skills install [claude|codex|all] [--project]",
        table.text()
    ))
}

fn install(flags: &InstallFlags) -> Result<String> {
    let wanted = PLATFORMS.iter().filter(|platform| {
        flags.platform == Wanted::All || Wanted::from_str(platform.name, false) == Ok(flags.platform)
    });
    let places = match &flags.dir {
        Some(folder) => vec![Place::named(folder)?],
        None if flags.project => {
            let root = resolve::project(None)?;
            wanted.map(|platform| platform.in_project(&root)).collect()
        }
        None => wanted.map(|platform| platform.in_profile()).collect::<Result<_>>()?,
    };
    let before = skill::install(&places, flags.force)?;
    let line = |(place, before): (&Place, Standing)| {
        let verb = match before {
            Standing::Absent => "installed",
            Standing::Same => "already installed:",
            Standing::Different => "replaced",
        };
        format!("{verb} {}\n", place.file().display())
    };
    if flags.dir.is_some() {
        places.iter().for_each(|place| warn_if_shipped(&place.file()));
    }
    let lines: String = places.iter().zip(before).map(line).collect();
    Ok(inert(&lines) + "Now start your agent, and ask it to write pairtrial tasks for your skill.")
}

/// Only a hidden folder at the top of a repository is sure to be in no arm.
fn warn_if_shipped(file: &Path) {
    let Ok(Ok(repo)) = Repository::enclosing(file.parent().unwrap_or(file)) else { return };
    let Ok(below) = file.strip_prefix(&repo.root) else { return };
    let is_listed = || repo.working_files().is_ok_and(|files| files.iter().any(|listed| listed == below));
    if !below.to_string_lossy().starts_with('.') && is_listed() {
        console::warn(format_args!(
            "{} is among the repository's own files, so an arm may get it with the plugin under test; --project keeps it out",
            below.display()
        ));
    }
}
