//! `run`.

use std::path::PathBuf;

use serde_json::json;

use super::flags::Flags;
use super::login::Consent;
use super::resolve::{self, Resolved};
use super::{Exit, Form, ask, contain, design, judge, login, read};
use crate::batch::{Access, Batch, Stop, Supplies};
use crate::error::{Result, refuse};
use crate::oracle::{Oracles, Proofs};
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::report::{self, Results};
use crate::store::State;
use crate::text::bytes;
use crate::world::Host;
use crate::{cluster, console, demo, fs, shell};

/// The flag-only form's default for `--max-runs`.
const DEFAULT_MAX_RUNS: usize = 60;

/// Why the flag-only form would refuse to start, if it would.
pub fn too_many_runs(flags: &Flags, form: Form, to_do: usize) -> Option<String> {
    let cap = flags.max_runs.unwrap_or(DEFAULT_MAX_RUNS);
    (form == Form::FlagsOnly && to_do > cap).then(|| {
        format!("{to_do} runs are still to do, calibration included, but --max-runs is {cap}; raise it, or lower --samples")
    })
}

pub fn nothing_changed(flags: &Flags) -> Result<Exit> {
    const WHY: &str = "no skill with tasks has changed, so there is nothing to run";
    console::result(&match flags.json {
        true => fs::to_printed_json(&json!({ "complete": true, "nothing_to_run": WHY,
            "runs": 0, "arms": {}, "tasks": [], "comparisons": [], "gates": [],
        }))?,
        false => WHY.to_owned(),
    })?;
    Ok(Exit::Done)
}

pub async fn run(flags: &Flags, form: Form, interrupts: Interrupts) -> Result<Exit> {
    let Some(Resolved { mut batch, tasks, exports }) =
        resolve::batch(flags, form, Access::Write, &interrupts).await?
    else {
        return nothing_changed(flags);
    };
    super::search::vet_not_a_step(&batch.store)?;
    let repeat = flags.judge.to_repeat() + &flags.cluster.to_repeat();
    if batch.store.slurm_job().exists() {
        console::note("this batch has a job with Slurm, so that is followed, and nothing else is started");
        batch.freeze()?;
        let (results, stop) = cluster::collect(&batch, &interrupts).await?;
        let stop =
            stop.or(Some(Stop::Shards("the job has ended, and the batch needs more trials".to_owned())));
        let repeat = if flags.cluster.slurm.is_some() { repeat } else { repeat + " --slurm" };
        return present(flags, form, &batch, (results, stop), &repeat);
    }
    super::cluster::vet(flags, &batch.plan)?;
    if form == Form::FlagsOnly
        && let Some(why) = too_many_runs(flags, form, batch.runs_to_do(&interrupts).await?)
    {
        refuse!("{why}");
    }
    let prospects = design::vet(&batch.plan, true)?;
    batch.plan.whole().warnings().into_iter().chain(prospects.warnings(&batch.plan)).for_each(console::warn);
    judge::warning(&batch.plan).into_iter().for_each(console::warn);
    batch.judge_key = flags.judge.key(&batch.plan)?;
    let repo = batch.plan.repo.clone();
    let setting = contain::setting(&batch.plan, &batch.store);
    let supplies = Supplies {
        exports,
        sources: tasks.into_iter().map(|sourced| (sourced.task.id, sourced.source)).collect(),
        host: Host::new(&setting, interrupts)?,
        max_runs: flags.max_runs.or((form == Form::FlagsOnly).then_some(DEFAULT_MAX_RUNS)),
        oracles: match form == Form::Command && batch.is_new() {
            true => Oracles::Prove(
                Proofs::under(&setting, &batch.plan.project_settings()).filter(|_| !flags.no_cache),
            ),
            false => Oracles::Skip,
        },
    };
    let estimate = match form == Form::Command && !flags.yes && console::is_interactive() {
        true => ask::first_estimate(&batch, &supplies.host.interrupts).await?,
        false => None,
    };
    let connect = async |plan: &Plan, host: &Host| {
        if plan.simulated {
            return demo::drivers(plan, host);
        }
        if plan.ask_me && !console::is_interactive() {
            refuse!(
                "this batch has --ask-me, and there is no terminal to ask at; run it at one, or give the tasks `answers` or a `persona`"
            );
        }
        let consent = Consent { asked: flags.use_login, used_before: plan.runner.use_login };
        let drivers = login::connect_all(plan, form, consent, host).await?;
        console::note(format_args!("sandbox: {}. Note that {}", setting.rung.as_str(), setting.rung.gaps()));
        if let Some(estimate) = &estimate {
            ask::to_pay("batch", estimate, &host.interrupts).await?;
        }
        Ok(drivers)
    };
    // Given a folder, the flag-only form writes nowhere else, as its users expect.
    // Nor does a smoke run take the place of a real batch.
    let is_first = |repo: &PathBuf| {
        State::of(repo).and_then(|state| state.latest()).is_ok_and(|latest| latest.is_none())
    };
    let remembered = repo
        .filter(|repo| (form == Form::Command || flags.out.is_none()) && (!flags.smoke || is_first(repo)));
    let remember = |batch: &Batch| {
        if batch.plan.is_part_of_a_job() {
            return;
        }
        judge::vouch_for(batch);
        if let Some(Err(error)) = remembered.map(|repo| State::of(&repo)?.set_latest(batch.store.root())) {
            console::warn(format_args!("this batch cannot be noted as the latest: {error}"));
        }
    };
    let ended = match super::cluster::submission(flags) {
        Some(submission) => cluster::run(&mut batch, supplies, connect, remember, &submission).await?,
        None => batch.run(supplies, connect, remember).await?,
    };
    present(flags, form, &batch, ended, &repeat)
}

/// Prints what a run ended with. `repeat` is as for [`conclude`].
fn present(
    flags: &Flags,
    form: Form,
    batch: &Batch,
    (results, stop): (Results, Option<Stop>),
    repeat: &str,
) -> Result<Exit> {
    if flags.smoke && !flags.json {
        let traces = results.ledger.records.iter().map(|record| batch.trace(&record.trial));
        console::result(&report::smoke(&results, &traces.collect::<Result<Vec<_>>>()?))?;
    } else if flags.json || form == Form::Command {
        console::result(&read::summary(&results, flags.json)?)?;
    } else if results.analysis.complete {
        return console::result(&batch.store.report().to_string_lossy())
            .map(|()| read::exit(batch, &results));
    }
    Ok(conclude(batch, &results, stop, repeat))
}

/// Says where the report is and how to go on. `repeat` is flags that the batch does not keep.
pub fn conclude(batch: &Batch, results: &Results, stop: Option<Stop>, repeat: &str) -> Exit {
    // At a terminal, it has scrolled away by now.
    if let Some(headline) = results.headline().filter(|_| console::shows_results()) {
        console::note(format_args!("\n{headline}"));
    }
    console::note(format_args!("\nreport: {}", batch.store.report().display()));
    let folder = shell::quote(&batch.store.root().to_string_lossy());
    let size = batch.store.size();
    let slim = size.is_worth_slimming().then(|| {
        format!(", of which `pairtrial batches slim {folder}` frees up to {}", bytes(size.dependencies))
    });
    console::note(format_args!("on disk: {}{}", bytes(size.all), slim.unwrap_or_default()));
    if !results.ledger.records.is_empty() {
        console::note(format_args!("to see each trial: pairtrial view {folder}"));
    }
    if results.analysis.complete {
        return read::exit(batch, results);
    }
    match &stop {
        Some(stop) => console::note(format_args!("stopped: {stop}")),
        None => console::note("stopped: some trials failed on every retry; the lines above say why"),
    }
    let cap = stop.as_ref().and_then(Stop::cap).map(|flag| format!(" {flag} DOLLARS")).unwrap_or_default();
    if results.has_broken_plugin() {
        console::note(
            "to go on: fix the plugin, and run again without --resume, which would use the same files",
        );
    } else {
        console::note(format_args!("to go on: pairtrial run --resume {folder}{repeat}{cap}"));
    }
    if matches!(stop, Some(Stop::Interrupted)) { Exit::Interrupted } else { Exit::Incomplete }
}
