//! `check`, `plan`, `run` and `demo`.

use std::path::PathBuf;

use serde_json::json;

use super::args::{DemoFlags, Flags};
use super::login::Consent;
use super::resolve::{self, Resolved};
use super::{Exit, Form, ask, contain, design, judge, login, read};
use crate::analysis::{Outlook, USUAL_GAIN};
use crate::batch::{Access, Batch, Stop, Supplies};
use crate::design::Gate;
use crate::error::{Result, refuse};
use crate::oracle::{Oracles, Proofs};
use crate::plan::{Plan, Runner};
use crate::process::Interrupts;
use crate::report::{self, Results};
use crate::sandbox::{Limits, Rung};
use crate::store::State;
use crate::task::Sourced;
use crate::text::{bytes, count};
use crate::world::{Host, Setting, choose_rung};
use crate::{cluster, console, demo, fs, oracle, shell};

/// The flag-only form's default for `--max-runs`.
const DEFAULT_MAX_RUNS: usize = 60;

pub async fn check(flags: &Flags, form: Form, interrupts: Interrupts) -> Result<Exit> {
    if flags.resume.is_some() {
        refuse!("--resume names a batch, and `check` reads task files; leave it out");
    }
    let (suites, tasks) = match super::suites::tasks(flags) {
        Err(_) if flags.if_present && super::suites::are_absent(flags) => {
            console::note("this repository has no suite, so there is nothing to check");
            return conclude_check(flags, &[], &[]);
        }
        found => found?,
    };
    let problems = prove(flags, &suites, &tasks, interrupts).await?;
    problems.iter().for_each(|problem| console::note(format_args!("oracle: {problem}")));
    let unproven = oracle::unproven(&tasks);
    unproven.iter().for_each(|line| console::note(format_args!("unproven: {line}")));
    if form == Form::Command {
        let trajectories = tasks.iter().map(|sourced| sourced.task.oracle.trajectories()).sum();
        let counts = [(tasks.len(), "task"), (trajectories, "trajectory"), (problems.len(), "problem")];
        let counts = counts.map(|(n, noun)| count(n, noun)).join(", ");
        // The token is for scripts.
        if console::shows_results() && !flags.json {
            console::result(&match (problems.len(), unproven.len()) {
                (0, 0) => format!("{counts}. Every check is shown to pass and to fail."),
                (0, n) => format!(
                    "{counts}. The tasks can run, but nothing proves that {} can fail.",
                    count(n, "check")
                ),
                _ => format!("{counts}. Correct each check, or its oracle."),
            })?;
            return Ok(if problems.is_empty() { Exit::Done } else { Exit::Failed });
        }
        console::note(counts);
    }
    conclude_check(flags, &problems, &unproven)
}

/// The problems of the tasks that have not been proved before.
async fn prove(
    flags: &Flags,
    suites: &[PathBuf],
    tasks: &[Sourced],
    interrupts: Interrupts,
) -> Result<Vec<oracle::Problem>> {
    let Runner { pass_env, allow_read, .. } = resolve::runner(flags, Runner::default())?;
    let (asked, limits) = (contain::asked(flags), contain::limits(flags, Limits::default()));
    let mut setting =
        Setting { rung: asked.unwrap_or(Rung::LADDER[0]), limits, pass_env, allow_read, sealed: Vec::new() };
    let settings = flags.agent.unwrap_or_default().profile().project_settings;
    let unproved = |setting: &Setting| -> Vec<Sourced> {
        let proofs = Proofs::under(setting, settings).filter(|_| !flags.no_cache);
        tasks
            .iter()
            .filter(|sourced| !proofs.as_ref().is_some_and(|proofs| proofs.has(&sourced.task)))
            .cloned()
            .collect()
    };
    // To try a rung takes longer than all the rest of a check with nothing to prove, so the likely one is taken on trust.
    let mut open = unproved(&setting);
    if !open.is_empty() {
        let rung = choose_rung(asked, &interrupts).await?;
        if std::mem::replace(&mut setting.rung, rung) != rung {
            open = unproved(&setting);
        }
    }
    if open.len() < tasks.len() && console::shows_results() {
        let known = count(tasks.len() - open.len(), "task");
        console::note(format_args!("proved before, and unchanged: {known}; --no-cache proves all again"));
    }
    if open.is_empty() {
        return Ok(Vec::new());
    }
    let repo = resolve::repository(flags.repo.as_deref()).ok().map(|repo| repo.root);
    setting.sealed = contain::sealed(repo.as_ref(), suites, None);
    let host = Host::new(&setting, interrupts)?;
    oracle::prove(&open, settings, &host, Proofs::under(&setting, settings).as_ref()).await
}

fn conclude_check(flags: &Flags, problems: &[oracle::Problem], unproven: &[String]) -> Result<Exit> {
    console::result(&match problems.len() {
        _ if flags.json => fs::to_json(
            &json!({ "format": 1, "ok": problems.is_empty(), "problems": problems, "unproven": unproven }),
        )?,
        0 => "paired_eval_oracles_ok".to_owned(),
        failed => format!("paired_eval_oracles_failed {failed}"),
    })?;
    Ok(if problems.is_empty() { Exit::Done } else { Exit::Failed })
}

/// Why the flag-only form would refuse to start, if it would.
fn too_many_runs(flags: &Flags, form: Form, to_do: usize) -> Option<String> {
    let cap = flags.max_runs.unwrap_or(DEFAULT_MAX_RUNS);
    (form == Form::FlagsOnly && to_do > cap).then(|| {
        format!("{to_do} runs are still to do, calibration included, but --max-runs is {cap}; raise it, or lower --samples")
    })
}

fn nothing_changed(flags: &Flags) -> Result<Exit> {
    const WHY: &str = "no skill with tasks has changed, so there is nothing to run";
    console::result(&match flags.json {
        true => fs::to_json(&json!({
            "format": 1, "complete": true, "nothing_to_run": WHY,
            "runs": 0, "arms": {}, "tasks": [], "comparisons": [], "gates": [],
        }))?,
        false => WHY.to_owned(),
    })?;
    Ok(Exit::Done)
}

pub async fn plan(flags: &Flags, form: Form, interrupts: Interrupts) -> Result<Exit> {
    let Some(Resolved { batch, tasks, .. }) = resolve::batch(flags, form, Access::Look, &interrupts).await?
    else {
        return nothing_changed(flags);
    };
    let (plan, to_do) = (&batch.plan, batch.runs_to_do(&interrupts).await?);
    let prospects = design::vet(plan, false)?;
    super::cluster::vet(flags, plan)?;
    let warnings = plan
        .whole()
        .warnings()
        .into_iter()
        .chain(prospects.warnings(plan))
        .chain(prospects.few_tasks_warning());
    let warnings: Vec<String> =
        warnings.chain(judge::warning(plan)).chain(too_many_runs(flags, form, to_do)).collect();
    warnings.iter().for_each(console::warn);
    let gated = plan.design.gates.iter().find_map(|gate| match gate {
        Gate::Gain(points) if points.share() > 0.0 => Some(points.share()),
        _ => None,
    });
    let mut outlook = Outlook::of(
        plan,
        &resolve::earlier(&batch.plan, Some(&batch.store)),
        flags.detect.or(gated).unwrap_or(USUAL_GAIN),
    );
    if let Some(judge) = &mut outlook.judge {
        judge.waiting_trials = batch.trials_to_judge(&interrupts).await?;
    }
    console::result(&match flags.json {
        true => fs::to_json(&report::plan_json(
            plan,
            super::tasks::to_json(&tasks),
            batch.store.root(),
            &outlook,
            &warnings,
        ))?,
        false => report::plan_text(plan, batch.store.root(), to_do, &outlook),
    })?;
    Ok(Exit::Done)
}

pub async fn run(flags: &Flags, form: Form, interrupts: Interrupts) -> Result<Exit> {
    let Some(Resolved { mut batch, tasks, exports }) =
        resolve::batch(flags, form, Access::Write, &interrupts).await?
    else {
        return nothing_changed(flags);
    };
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
fn conclude(batch: &Batch, results: &Results, stop: Option<Stop>, repeat: &str) -> Exit {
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

pub async fn demo(flags: &DemoFlags, interrupts: Interrupts) -> Result<Exit> {
    // It runs only our own commands, so it must work where no sandbox does.
    let host = Host::new(&Setting::plain(Rung::None), interrupts)?;
    let (batch, results, stop) = demo::run(flags.out.as_deref(), host).await?;
    console::note("");
    console::result(&read::summary(&results, flags.json)?)?;
    Ok(conclude(&batch, &results, stop, ""))
}
