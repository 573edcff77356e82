//! `bisect`.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::arms::{self, Asked, Chosen, Ref};
use super::dialect::Dialect;
use super::flags::Flags;
use super::search::{self, Preflight, Shown};
use super::{Exit, Form, contain, design, resolve, suites};
use crate::analysis::{Outlook, USUAL_GAIN};
use crate::bisect::{Bisection, Finding, History, Outcome, default_max_runs, rounds_for_ends};
use crate::error::{Result, refuse};
use crate::git::Repository;
use crate::id::short;
use crate::plan::{Arm, BASE, CANDIDATE, Plan};
use crate::process::Interrupts;
use crate::report::Block;
use crate::search::{Brief, Search};
use crate::task::Sourced;
use crate::text::{count, usd};
use crate::{console, fs};

const HEADING: &str = "What to compare";
const ENDS: &str = "its ends are --good and --bad";

pub const DIALECT: Dialect = Dialect {
    command: Bisection::COMMAND,
    refused: &[
        ("base", ENDS),
        ("candidate", ENDS),
        ("arms", ENDS),
        ("compare", ENDS),
        ("changed", "name the plugin with --plugin"),
        ("target", "name the failing tasks with --tasks"),
        ("gate", "it names a commit, so leave it out"),
        ("detect", "`pairtrial plan --base GOOD --candidate BAD` says what the ends could show"),
        ("smoke", "use `pairtrial run --smoke`"),
        ("ask-me", "give the tasks `answers` or a `persona`"),
    ],
    not_from_file: &["out", "samples", "max-runs"],
    help: &[
        (
            "samples",
            "The most rounds in which to see whether the ends differ [default: each task's, and at least 36 pairs in all]",
        ),
        ("fixed", "Run all those rounds, and look only at the end"),
        ("max_total_usd", "Dollars for the whole search; a run starts only if its budget fits [default: 50]"),
        (
            "max_runs",
            "Runs for the whole search, calibration and retries included [default: after the ends, 25 for each halving, and at least 100]",
        ),
        ("jobs", "Trials at once, and so at each commit before the next is chosen [default: 3]"),
        ("out", "The search's folder [default: one under the XDG state directory]"),
        ("resume", "Go on with a search from its frozen tasks and commits [default: the latest]"),
        ("yes", "Do not ask before a new search"),
        ("dry_run", "Show the commits, runs and cost; spend and write nothing"),
    ],
};

#[derive(Args)]
pub struct BisectFlags {
    /// A ref at which the tasks went well
    #[arg(long, value_name = "REF", help_heading = HEADING, required_unless_present = "resume")]
    #[arg(requires = "bad", value_parser = NonEmptyStringValueParser::new())]
    good: Option<String>,
    /// A later ref at which they go worse
    #[arg(long, value_name = "REF", help_heading = HEADING, required_unless_present = "resume")]
    #[arg(requires = "good", value_parser = NonEmptyStringValueParser::new())]
    bad: Option<String>,
    #[command(flatten)]
    pub flags: Flags,
}

fn commit(repo: &Repository, flag: &'static str, reference: Option<&String>) -> Result<String> {
    let Some(reference) = reference else {
        refuse!(
            "beside --resume, a flag that shapes the search needs --good and --bad too; give those, or leave it out"
        );
    };
    match Ref::commit(repo, Asked { arm: flag, reference, place: None })? {
        Some(commit) => Ok(commit),
        None => refuse!("--{flag} . is the working tree, which is no commit; commit it, or name HEAD"),
    }
}

async fn planned(own: &BisectFlags, interrupts: &Interrupts) -> Result<(Search<Bisection>, Vec<Sourced>)> {
    let repo = resolve::repository(own.flags.repo.as_deref())?;
    let (good, bad) = (commit(&repo, "good", own.good.as_ref())?, commit(&repo, "bad", own.bad.as_ref())?);
    if !repo.is_ancestor(&good, &bad)? {
        let fix = if repo.is_ancestor(&bad, &good)? {
            "swap them"
        } else {
            "name a commit that is, such as their merge base; in a shallow clone, fetch more"
        };
        refuse!("--good ({}) is not an ancestor of --bad ({}); {fix}", short(&good), short(&bad));
    }
    let flags =
        &Flags { candidate: Some(bad.clone()), arms: vec![CANDIDATE.to_owned()], ..own.flags.clone() };
    let (suites, tasks) = resolve::tasks(flags)?;
    let Chosen { exports, tasks, .. } = arms::choose(flags, Form::Command, Some(&repo), &suites, tasks)?;
    let mut tasks = suites::runnable(flags, tasks)?;
    let least = if flags.samples.is_none() { rounds_for_ends(tasks.len()) } else { 0 };
    tasks.iter_mut().for_each(|sourced| sourced.task.samples = sourced.task.samples.max(least));
    let history = History::new(&repo, &bad, &exports[CANDIDATE].plugin, &suites)?;
    let versions = history.versions(&good, &bad, interrupts)?;
    if versions.len() < 2 {
        refuse!(
            "--good and --bad have identical exports, so no commit between them changed what the agent gets; name other refs, or another --plugin"
        );
    }
    let arm =
        |name, commit: &str| history.export(commit).map(|export| Arm::with(name, short(commit), &export));
    let (arms, sandbox) =
        (vec![arm(BASE, &good)?, arm(CANDIDATE, &bad)?], contain::rung(flags, interrupts).await?);
    let design = design::wanted(flags, Form::Command, &tasks)?;
    let plan = Plan { design, ..resolve::plan(flags, Some(&repo), suites, arms, &tasks, sandbox)? };
    let search = search::settle(flags, &repo, plan, json!([good, bad]), Bisection { good, bad, versions })?;
    if design::vet(&search.terms.plan, true)?.no_verdict {
        refuse!(
            "no result could show that the ends differ; raise --samples to {}, or leave it out",
            design::rounds_for_a_verdict(&search.terms.plan)
        );
    }
    Ok((search, tasks))
}

fn history(search: &Search<Bisection>) -> Result<History> {
    let plan = &search.terms.plan;
    let (root, bad) = plan
        .repo
        .clone()
        .zip(plan.arm(CANDIDATE).and_then(|arm| arm.export.as_ref()))
        .filter(|_| search.terms.brief.versions.len() > 1)
        .ok_or_else(|| search.damaged())?;
    History::new(&Repository { root }, &search.terms.brief.bad, &bad.plugin, &plan.suites)
}

/// What it would take, as text and as JSON.
fn forecast(search: &Search<Bisection>) -> (Vec<Block>, serde_json::Value) {
    let (plan, Bisection { good, bad, versions }) = (&search.terms.plan, &search.terms.brief);
    let (ends, skipped) =
        (plan.planned().count(), versions.iter().map(|version| version.skipped.len()).sum());
    let each = Outlook::of(plan, &resolve::earlier(plan, None), USUAL_GAIN)
        .expected_usd
        .map(|all| all / ends as f64);
    let most = search
        .terms
        .max_runs
        .map_or(format!("{} runs after the ends", default_max_runs(versions.len())), |runs| {
            count(runs, "run")
        });
    let lines = vec![
        format!("tasks: {}", plan.tasks.len()),
        format!("the ends: up to {}, and fewer once they differ", count(ends, "run")),
        "the search: about 10 runs for each halving, if the drop is 50 points".to_owned(),
        format!(
            "each run: {}",
            each.map_or("of unknown cost, as no earlier batch has this model".to_owned(), |each| format!(
                "about {}",
                usd(each)
            ))
        ),
        format!("pauses at: {}, or {most}", plan.max_total_usd.map_or("no cost".to_owned(), usd)),
        format!("folder: {}", search.store.root().display()),
    ];
    let (changed, left_out) = (count(versions.len() - 1, "commit"), count(skipped, "other"));
    let headline = format!(
        "From {} to {}, {changed} made a lasting change to the export, and {left_out} cannot be exported",
        short(good),
        short(bad)
    );
    let document = json!({
        "good": good, "bad": bad, "versions": versions, "runs_for_ends": ends, "usd_per_run": each, "out": search.store.root(),
    });
    (vec![Block::Headline(headline), Block::Lines(lines)], document)
}

pub async fn shown(search: &Search<Bisection>, interrupts: &Interrupts) -> Result<Shown> {
    let finding = Finding::of(search, history(search).ok().as_ref(), interrupts).await?;
    let (blocks, json) = (finding.blocks(), fs::to_printed_json(&finding)?);
    let exit = match finding.outcome {
        Outcome::Named => Exit::Done,
        Outcome::Incomplete => Exit::Incomplete,
        Outcome::BadIsBetter => Exit::GateNotMet,
        Outcome::EndsAlike | Outcome::Range => Exit::GateUndecided,
    };
    Ok(Shown {
        text: Block::text(&blocks),
        markdown: Block::markdown("pairtrial bisect", &blocks),
        json,
        exit,
    })
}

pub async fn run(own: &BisectFlags, interrupts: Interrupts) -> Result<Exit> {
    let flags = &own.flags;
    let (mut search, tasks) = match search::resumed(flags, &interrupts).await? {
        Some(search) => (search, Vec::new()),
        None => planned(own, &interrupts).await?,
    };
    let (history, (estimate, document)) = (history(&search)?, forecast(&search));
    search.terms.plan.warnings().into_iter().for_each(console::warn);
    if flags.dry_run {
        return console::result(&if flags.json {
            fs::to_printed_json(&document)?
        } else {
            Block::text(&estimate)
        })
        .map(|()| Exit::Done);
    }
    let agents = search.terms.plan.clone();
    let mut crew =
        search::begin(flags, &mut search, agents, Preflight { tasks, estimate }, interrupts).await?;
    let pause = search::paused(search.run(&mut crew, &history).await)?;
    search::conclude(flags, &search, &shown(&search, &Interrupts::never()).await?, pause)
}
