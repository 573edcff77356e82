//! `report` and `regrade`, which run no trial.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use super::args::{Flags, Format, ReportFlags};
use super::{Exit, judge};
use crate::analysis::GateResult;
use crate::batch::{Access, Batch, Stop};
use crate::decision::Ruling;
use crate::error::{Error, IoContext, Result, refuse};
use crate::process::Interrupts;
use crate::report::{self, Results};
use crate::store::{State, Store};
use crate::text::count;
use crate::{console, fs, shell};

/// What to put on stdout.
#[derive(Clone, Copy)]
pub enum Show {
    Report(Format),
    /// The path of `report.md`, as the flag-only form promises.
    Path,
}

pub fn render(batch: &Batch, results: &Results, format: Format) -> Result<String> {
    match format {
        Format::Text => Ok(report::text(results) + "\n"),
        Format::Markdown => Ok(report::markdown(results)),
        Format::Html => {
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(batch.page(results)))
        }
        Format::Csv | Format::Junit | Format::Github => refuse!("this format is not built yet"),
        Format::Json => fs::to_json(&fs::versioned(&results.analysis)),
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

fn show(batch: &Batch, results: &Results, show: Show) -> Result<Exit> {
    match show {
        Show::Report(format) => console::result(&render(batch, results, format)?)?,
        Show::Path => console::result(&batch.store.report().to_string_lossy())?,
    }
    Ok(exit(batch, results))
}

pub async fn report(store: Store, flags: &ReportFlags, interrupts: &Interrupts) -> Result<Exit> {
    let implied = match flags.output.as_ref().and_then(|file| file.extension()?.to_str()) {
        Some("md") => Format::Markdown,
        Some("json") => Format::Json,
        _ => Format::Text,
    };
    let format = if flags.choice.json { Format::Json } else { flags.format.unwrap_or(implied) };
    write(store, Show::Report(format), flags.output.as_deref(), interrupts).await
}

pub async fn report_only(store: Store, how: Show, interrupts: &Interrupts) -> Result<Exit> {
    write(store, how, None, interrupts).await
}

async fn write(store: Store, how: Show, output: Option<&Path>, interrupts: &Interrupts) -> Result<Exit> {
    // A report can be read while its batch runs, but report.md cannot be rebuilt.
    let batch =
        Batch::open(store, if matches!(how, Show::Path) { Access::Write } else { Access::WriteIfFree })?;
    let results = batch.report(interrupts).await?;
    let (Show::Report(format), Some(path)) = (how, output) else { return show(&batch, &results, how) };
    let text = render(&batch, &results, format)?;
    match std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            refuse!("--output {} already exists; remove it, or name a new file", path.display())
        }
        written => written.at("write", path).map_err(Error::into_input).map(|()| exit(&batch, &results)),
    }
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
    let now = results.analysis.comparisons.first().map(|headline| headline.verdict.as_str());
    if let Some((was, now)) = was.zip(now).filter(|(was, now)| was != now) {
        console::note(format_args!("the verdict was {was}, and is now {now}"));
    }
    let exit = show(&batch, &results, how)?;
    let Some(stop) = stop else { return Ok(exit) };
    console::note(format_args!("stopped: {stop}"));
    Ok(if matches!(stop, Stop::Interrupted) { Exit::Interrupted } else { Exit::Incomplete })
}
