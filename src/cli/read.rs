//! `report` and `regrade`, which run no trial.

use std::path::Path;
use std::path::PathBuf;

use clap::Args;
use serde_json::Value;

use super::flags::Flags;
use super::output::Format;
use super::output::{self, Output};
use super::search::Shown;
use super::{Exit, bisect, judge, optimize};
use crate::analysis::GateResult;
use crate::batch::{Access, Batch, Stop};
use crate::bisect::Bisection;
use crate::decision::Ruling;
use crate::error::{Error, Result};
use crate::optimize::{Finding, Optimization};
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::report::{self, Results};
use crate::search::Search;
use crate::store::{State, Store};
use crate::text::count;
use crate::{console, fs, shell};

/// How `report` and `regrade` name their batch.
#[derive(Args)]
pub struct BatchChoice {
    /// A batch's folder [default: this repository's latest]
    #[arg(value_name = "BATCH")]
    pub batch: Option<PathBuf>,
    /// The same as BATCH
    #[arg(long, value_name = "DIR", conflicts_with = "batch")]
    pub out: Option<PathBuf>,
    /// The repository whose latest batch to take [default: the enclosing one]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// Print the analysis as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ReportFlags {
    #[command(flatten)]
    pub choice: BatchChoice,
    /// How to render it [default: text, or what the name of --output implies]
    #[arg(long, value_enum, conflicts_with = "json")]
    pub format: Option<Format>,
    /// Write to this new file, and not to stdout
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    pub force: bool,
}

#[derive(Args)]
pub struct RegradeFlags {
    #[command(flatten)]
    pub choice: BatchChoice,
    /// Where the corrected tasks are; may repeat [default: where the batch found them]
    #[arg(long, visible_alias = "suite", value_name = "PATH")]
    pub tasks_dir: Vec<PathBuf>,
    #[command(flatten)]
    pub suites: super::suites::SuiteFlags,
    #[command(flatten)]
    pub judge: super::judge::JudgeFlags,
    /// Let pairtrial.toml name the judge's address and key
    #[arg(long)]
    pub trust_config: bool,
}

/// What to put on stdout.
#[derive(Clone, Copy)]
pub enum Show {
    Report(Format),
    /// The path of `report.md`, as the flag-only form promises.
    Path,
}

/// What a batch prints at its end.
pub fn summary(results: &Results, as_json: bool) -> Result<String> {
    if as_json { fs::to_json(&fs::versioned(&results.analysis)) } else { Ok(report::text(results) + "\n") }
}

pub async fn render(
    batch: &Batch,
    results: &Results,
    format: Format,
    interrupts: &Interrupts,
) -> Result<String> {
    match format {
        Format::Text => summary(results, false),
        Format::Markdown => Ok(report::markdown(results)),
        Format::Html => {
            let page = batch.page(results, interrupts).await?;
            if interrupts.raised() { Err(Error::Interrupted) } else { Ok(page) }
        }
        Format::Json => summary(results, true),
        Format::Csv => report::csv(results),
        Format::Junit => report::junit(results),
        Format::Github => Ok(report::github(results)),
    }
}

/// Says which gates stand in the way, as stdout may be JSON or only a path.
pub fn by_gates(gates: &[GateResult]) -> Exit {
    for GateResult { gate, result, .. } in gates.iter().filter(|gate| gate.result != Ruling::Met) {
        console::note(format_args!("the gate {gate} is {}", result.as_str()));
    }
    match gates.iter().map(|gate| gate.result).max() {
        Some(Ruling::NotMet) => Exit::GateNotMet,
        Some(Ruling::Undecided) => Exit::GateUndecided,
        Some(Ruling::Met) | None => Exit::Done,
    }
}

/// Success only if the batch is whole, measured something and met its gates.
pub fn exit(batch: &Batch, results: &Results) -> Exit {
    let trials = &results.analysis.trials;
    let resume = format!("pairtrial run --resume {}", shell::quote(&batch.store.root().to_string_lossy()));
    if let Some(rounds) =
        results.analysis.more_rounds.filter(|more| !more.new_batch).and_then(|more| more.to_confirm)
    {
        console::note(format_args!("to add rounds: {resume} --samples {rounds}"));
    }
    if results.analysis.is_usable() {
        return by_gates(&results.analysis.gates);
    } else if results.analysis.complete {
        console::note("no trial gave a valid, scored result; the report says why");
    } else {
        let done = format!("{} of {}", trials.recorded, count(trials.planned, "trial"));
        console::note(format_args!("the batch is incomplete, with {done} recorded; to go on: {resume}"));
    }
    Exit::Incomplete
}

async fn show(batch: &Batch, results: &Results, show: Show, interrupts: &Interrupts) -> Result<Exit> {
    match show {
        Show::Report(format) => console::result(&render(batch, results, format, interrupts).await?)?,
        Show::Path => console::result(&batch.store.report().to_string_lossy())?,
    }
    Ok(exit(batch, results))
}

pub async fn report(store: Store, flags: &ReportFlags, interrupts: &Interrupts) -> Result<Exit> {
    let file = flags.output.as_deref().filter(|file| file.as_os_str() != "-");
    let format = flags.choice.json.then_some(Format::Json).or(flags.format).unwrap_or(output::implied(file));
    let of_search = |shown: Shown, folder: &Path, plan: &Plan| {
        let text = shown.as_format(format)?;
        file.map_or_else(
            || console::result(text),
            |file| Output::new(file, flags.force, folder, plan)?.write(text),
        )?;
        Ok(shown.exit)
    };
    if Search::<Optimization>::is_in(&store) {
        let search = Search::open(store, Access::Look)?;
        let shown = optimize::shown(&search, &Finding::of(&search, interrupts).await?)?;
        return of_search(shown, search.store.root(), &search.terms.plan);
    } else if Search::<Bisection>::is_in(&store) {
        let search = Search::open(store, Access::Look)?;
        return of_search(bisect::shown(&search, interrupts).await?, search.store.root(), &search.terms.plan);
    }
    let Some(file) = file else { return report_only(store, Show::Report(format), interrupts).await };
    let batch = Batch::open(store, Access::WriteIfFree)?;
    let output = Output::new(file, flags.force, batch.store.root(), &batch.plan)?;
    let results = batch.report(interrupts).await?;
    output.write(&render(&batch, &results, format, interrupts).await?)?;
    Ok(exit(&batch, &results))
}

pub async fn report_only(store: Store, how: Show, interrupts: &Interrupts) -> Result<Exit> {
    // A report can be read while its batch runs, but report.md cannot be rebuilt.
    let batch =
        Batch::open(store, if matches!(how, Show::Path) { Access::Write } else { Access::WriteIfFree })?;
    show(&batch, &batch.report(interrupts).await?, how, interrupts).await
}

pub async fn regrade(store: Store, flags: &Flags, how: Show, interrupts: &Interrupts) -> Result<Exit> {
    let mut batch = Batch::open(store, Access::Write)?;
    let own = State::is_own(batch.store.root(), &batch.plan);
    let tasks = super::suites::corrected(flags, &batch.plan)?;
    let was =
        fs::read(&batch.store.analysis()).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    batch.plan.scoring = flags.scoring.or(batch.plan.scoring);
    batch.plan.correct_checks(&tasks)?;
    batch.plan.set_hook_output(flags.expect_hook_output.clone());
    flags.judge.apply(&mut batch.plan)?;
    batch.plan.set_cap(flags.max_total_usd);
    batch.judge_key = flags.judge.key(&batch.plan)?;
    let (plan, store) = (batch.plan.clone(), batch.store.clone());
    let equip = async |asks| judge::equip(flags, (&plan, &store), own, asks, interrupts).await;
    let on_start = |batch: &Batch| {
        if own {
            judge::vouch_for(batch)
        }
    };
    let (results, stop) = batch.regrade(equip, on_start, interrupts).await?;
    let label = if batch.plan.simulated { " (simulated)" } else { "" };
    console::note(format_args!("regraded {}{label}", count(results.ledger.records.len(), "trial")));
    let was = was.as_ref().and_then(|analysis| analysis["comparisons"][0]["verdict"].as_str());
    let now = results.analysis.verdict().map(|verdict| verdict.as_str());
    if let Some((was, now)) = was.zip(now).filter(|(was, now)| was != now) {
        console::note(format_args!("the verdict was {was}, and is now {now}"));
    }
    let exit = show(&batch, &results, how, interrupts).await?;
    let Some(stop) = stop else { return Ok(exit) };
    console::note(format_args!("stopped: {stop}"));
    Ok(if matches!(stop, Stop::Interrupted) { Exit::Interrupted } else { Exit::Incomplete })
}
