//! `router replay`.

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use super::Exit;
use super::arms::{Asked, Ref, WORKING_TREE};
use crate::console;
use crate::error::{Error, Result, refuse};
use crate::plan::{BASE, CANDIDATE};
use crate::process::Interrupts;
use crate::router::{Named, Profile, Refs, Request, Tracked, Version, show};

const EXAMPLE: &str = r#"Example:
  pairtrial router replay --router router.json --corpus dev:prompts.yaml --base main

router.json:
  {"kernel": ["be-honest"], "tier_1": [{"id": "git-safety", "triggers": [{"keyword": "push"}]}]}
prompts.yaml:
  prompts:
    - {id: p1, prompt: Force push my branch, intended_triggers: [git-safety]}"#;

#[derive(Args)]
#[command(arg_required_else_help = true)]
pub struct RouterFlags {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show which rules each prompt would load, and what an edit changes; no model is called
    #[command(after_help = EXAMPLE, arg_required_else_help = true)]
    Replay(ReplayFlags),
}

#[derive(Args, Clone)]
struct ReplayFlags {
    /// The router, in JSON
    #[arg(long, value_name = "FILE")]
    router: PathBuf,
    /// A name, and a YAML file of prompts; may repeat
    #[arg(long, value_name = "NAME:PATH", required = true)]
    corpus: Vec<Named>,
    /// The tiers to use: both, or only tier 1
    #[arg(long, value_name = "NAME", default_value = "full")]
    #[arg(value_parser = PossibleValuesParser::new(["full", "balanced"]).map(|name| if name == "full" { Profile::Full } else { Profile::Balanced }))]
    profile: Profile,
    /// The most prompts of each corpus, in order of id
    #[arg(long, value_name = "N", default_value = "200", value_parser = cap, allow_negative_numbers = true)]
    sample_cap: usize,
    /// The corpus whose active rules are marked as protected [default: ab-trackb]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    protect: Option<String>,
    /// Also read the router at this ref, and list the prompts whose rules changed
    #[arg(long, value_name = "REF", value_parser = NonEmptyStringValueParser::new())]
    base: Option<String>,
    /// The ref of the router to replay; `.` is the working tree [default: `.`]
    #[arg(long, value_name = "REF", value_parser = NonEmptyStringValueParser::new())]
    candidate: Option<String>,
    /// Save the JSON in this folder, under the time and as latest.json
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print only the summary line, and any warnings
    #[arg(long)]
    quiet: bool,
}

fn cap(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&cap| cap >= 1).ok_or("expected a whole number, 1 or more")
}

pub async fn run(flags: &RouterFlags, interrupts: &Interrupts) -> Result<Exit> {
    let Action::Replay(flags) = &flags.action;
    if let Some(out) = flags.out.as_ref().filter(|out| out.exists() && !out.is_dir()) {
        refuse!("--out {} is not a folder; name one", out.display());
    }
    let asked = flags.clone();
    let report = interrupts.unless_raised(move || request(asked)?.replay()).await?;
    let file = flags.out.as_ref().map(|out| report.save(out)).transpose().map_err(Error::into_input)?;
    report.warnings.iter().for_each(console::warn);
    console::result(&match (flags.json, flags.quiet) {
        (true, _) => report.to_json()?,
        (false, true) => show::summary(&report),
        (false, false) => show::text(&report),
    })?;
    if let Some(file) = file.filter(|_| !flags.quiet) {
        console::note(format_args!("saved: {}", file.display()));
    }
    Ok(Exit::Done)
}

fn request(flags: ReplayFlags) -> Result<Request> {
    let refs = refs(&flags)?;
    let ReplayFlags { router, corpus: corpora, profile, sample_cap, protect, .. } = flags;
    Ok(Request { router, refs, corpora, profile, sample_cap, protect })
}

/// `None` if the file on disk is all that is asked for, which needs no repository.
fn refs(flags: &ReplayFlags) -> Result<Option<Refs>> {
    let candidate = flags.candidate.as_deref().unwrap_or(WORKING_TREE);
    if flags.base.is_none() && candidate == WORKING_TREE {
        return Ok(None);
    }
    let router = Tracked::find(&flags.router)?;
    let version = |arm, reference: &str| {
        Ref::commit(&router.repo, Asked { arm, reference, place: None })
            .map(|commit| Version { reference: reference.to_owned(), commit })
    };
    let base = flags.base.as_deref().map(|base| version(BASE, base)).transpose()?;
    let candidate = version(CANDIDATE, candidate)?;
    Ok(Some(Refs { router, base, candidate }))
}
