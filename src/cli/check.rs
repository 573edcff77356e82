//! `check`: proving the oracles of tasks, with no agent.

use std::path::PathBuf;

use serde_json::json;

use super::flags::Flags;
use super::resolve::{self};
use super::{Exit, Form, contain};
use crate::error::{Result, refuse};
use crate::oracle::Proofs;
use crate::plan::Runner;
use crate::process::Interrupts;
use crate::sandbox::{Limits, Rung};
use crate::task::Sourced;
use crate::text::count;
use crate::world::{Host, Setting, choose_rung};
use crate::{console, fs, oracle};

pub async fn run(flags: &Flags, form: Form, interrupts: Interrupts) -> Result<Exit> {
    if flags.resume.is_some() {
        refuse!("--resume names a batch, and `check` reads task files; leave it out");
    }
    let (suites, tasks) = match super::suites::tasks(flags) {
        Err(_) if flags.if_present && super::suites::are_absent(flags) => {
            console::note("this repository has no suite, so there is nothing to check");
            return conclude(flags, &[], &[]);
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
    conclude(flags, &problems, &unproven)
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

fn conclude(flags: &Flags, problems: &[oracle::Problem], unproven: &[String]) -> Result<Exit> {
    console::result(&match problems.len() {
        _ if flags.json => fs::to_printed_json(
            &json!({ "ok": problems.is_empty(), "problems": problems, "unproven": unproven }),
        )?,
        0 => "paired_eval_oracles_ok".to_owned(),
        failed => format!("paired_eval_oracles_failed {failed}"),
    })?;
    Ok(if problems.is_empty() { Exit::Done } else { Exit::Failed })
}
