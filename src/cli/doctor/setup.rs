//! The batch that `run` would start: its repository, suites, arms, sandbox and folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::FORM;
use super::experiment::compare;
use super::findings::{Findings, Topic};
use crate::batch::{Access, Batch};
use crate::cli::arms::{self, Chosen};
use crate::cli::flags::Flags;
use crate::cli::resolve::{self, Resolved};
use crate::cli::{contain, design, suites};
use crate::error::Result;
use crate::git::Repository;
use crate::plan::{Arm, CANDIDATE, Plan};
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::store::Store;
use crate::task::{Sourced, Task};
use crate::text::{count, some_of};
use crate::world::choose_rung;
use crate::{id, starter};

/// As far as it can be known.
pub struct Setup {
    /// With stand-ins for whatever has a problem. It is never written.
    pub batch: Batch,
    /// Its real folder, if that is known.
    pub store: Option<Store>,
    /// Those that could run. If there are none, the plan's are stand-ins.
    pub tasks: Vec<Sourced>,
    /// Whether the plan's sandbox works.
    pub contained: bool,
}

/// Stands in for suites that cannot be read, so that the rest can still be tried.
fn any_task() -> Vec<Sourced> {
    vec![Sourced::new(String::new(), Task::new("task", ""))]
}

/// A new batch in a folder that is not there.
fn unplaced(plan: Plan, flags: &Flags) -> Result<Batch> {
    resolve::settle(flags, FORM, Store::at(&std::env::temp_dir().join(id::token()?))?, plan, Access::Look)
}

fn sandbox(rung: Result<Rung>, findings: &mut Findings) -> Result<Option<Rung>> {
    let rung = findings.step(Topic::Sandbox, rung)?;
    match rung {
        Some(Rung::None) => findings.warning(Topic::Sandbox, Rung::None.gaps()),
        Some(rung) => findings.ok(Topic::Sandbox, format!("{}; note that {}", rung.as_str(), rung.gaps())),
        None => {}
    }
    Ok(rung)
}

fn size(tasks: &[Sourced]) -> String {
    let checks = tasks.iter().map(|sourced| sourced.task.checks.len()).sum();
    format!("{} with {}", count(tasks.len(), "task"), count(checks, "check"))
}

pub async fn resumed(
    flags: &Flags,
    named: Option<&Path>,
    findings: &mut Findings,
    interrupts: &Interrupts,
) -> Result<Setup> {
    let found = findings.step(Topic::Batch, resolve::resumed(flags, FORM, named, Access::Look))?;
    let asked = found.as_ref().map(|found| found.batch.plan.sandbox).or(contain::asked(flags));
    let rung = sandbox(choose_rung(asked, interrupts).await, findings)?;
    let Some(Resolved { batch, tasks, .. }) = found else {
        let plan = resolve::plan(
            flags,
            None,
            Vec::new(),
            vec![Arm::off()],
            &any_task(),
            rung.unwrap_or(Rung::None),
        )?;
        return Ok(Setup {
            batch: unplaced(plan, flags)?,
            store: None,
            tasks: Vec::new(),
            contained: rung.is_some(),
        });
    };
    findings.ok(Topic::Repository, "not needed, as the batch has its own copies");
    findings.ok(Topic::Suites, format!("{}, as frozen", size(&tasks)));
    let integrity =
        findings.step(Topic::Arms, batch.store.verify_exports(&batch.plan, false))?.unwrap_or_default();
    if integrity.unchanged != Some(true) && batch.plan.arms.iter().any(|arm| arm.export.is_some()) {
        let paths: Vec<_> = integrity.changed.values().flatten().collect();
        let what = if paths.is_empty() {
            "are not whole".to_owned()
        } else {
            format!("have changed in {}", some_of(&paths))
        };
        let folder = batch.store.root().join("arms");
        let fix = format!("remove {}, and repeat the command that began the batch", folder.display());
        findings.problem(Topic::Arms, format!("the frozen exports {what}; {fix}"));
    }
    findings.ok(Topic::Arms, "as frozen");
    compare(&batch.plan, &BTreeMap::new(), findings);
    Ok(Setup { store: Some(batch.store.clone()), batch, tasks, contained: rung.is_some() })
}

pub async fn planned(flags: &Flags, findings: &mut Findings, interrupts: &Interrupts) -> Result<Setup> {
    let rung = sandbox(contain::rung(flags, interrupts).await, findings)?;
    findings.step(Topic::Arms, arms::need_repository(flags, FORM))?;
    let repo = repository(flags, findings)?;
    let (suites, tasks) = findings.step(Topic::Suites, resolve::tasks(flags))?.unwrap_or_default();
    let chosen = match &repo {
        Some(repo) => choose(flags, repo.as_ref(), &suites, &tasks, findings)?,
        None => None,
    };
    let pair = || vec![Arm::off(), Arm { name: CANDIDATE.to_owned(), ..Arm::off() }];
    let has_arms = chosen.as_ref().is_some_and(|chosen| !chosen.tasks.is_empty()) && !tasks.is_empty();
    let Chosen { arms, exports, tasks } = match chosen {
        Some(chosen) if has_arms => chosen,
        Some(_) if !tasks.is_empty() => {
            findings.ok(Topic::Arms, "no skill with tasks has changed, so there is nothing to run");
            findings.ok(Topic::Suites, size(&tasks));
            Chosen { arms: pair(), ..Chosen::default() }
        }
        _ => Chosen { arms: pair(), tasks, ..Chosen::default() },
    };
    let tasks = runnable(flags, tasks, findings)?;

    let (repo, stand_ins) = (repo.flatten(), any_task());
    let planned = if tasks.is_empty() { &stand_ins } else { &tasks };
    let mut plan = resolve::plan(flags, repo.as_ref(), suites, arms, planned, rung.unwrap_or(Rung::None))?;
    if !tasks.is_empty() {
        plan.design = findings.step(Topic::Design, design::wanted(flags, FORM, &tasks))?.unwrap_or_default();
    }
    if has_arms {
        compare(&plan, &exports, findings);
    }
    let store = match repo.is_some() || flags.out.is_some() {
        true => findings.step(Topic::Batch, resolve::place(flags, repo.as_ref(), &plan))?,
        false => None,
    };
    // With a stand-in in the plan, its hash is not that of the batch, and says nothing of what is stored.
    let is_whole = has_arms
        && rung.is_some()
        && ![Topic::Suites, Topic::Design].iter().any(|t| findings.has_problem(*t));
    let settled = match store.clone() {
        Some(store) if is_whole => {
            findings.step(Topic::Batch, resolve::settle(flags, FORM, store, plan.clone(), Access::Look))?
        }
        Some(store) => findings.step(Topic::Batch, store.plan()).map(|_| None)?,
        None => None,
    };
    let mut batch = settled.map_or_else(|| unplaced(plan, flags), Ok)?;
    findings.step(Topic::Judge, flags.judge.apply(&mut batch.plan))?;
    Ok(Setup { batch, store, tasks, contained: rung.is_some() })
}

/// `Some(None)` if none is needed.
fn repository(flags: &Flags, findings: &mut Findings) -> Result<Option<Option<Repository>>> {
    let repo = match findings.has_problem(Topic::Arms) {
        true => resolve::repository(flags.repo.as_deref()).map(Some),
        false => resolve::repository_if_needed(flags, FORM),
    };
    let repo = findings.step(Topic::Repository, repo)?;
    match &repo {
        Some(Some(repo)) => findings.ok(Topic::Repository, repo.root.display()),
        Some(None) => findings.ok(Topic::Repository, "none is needed, as no arm has a plugin"),
        None => {}
    }
    Ok(repo)
}

fn choose(
    flags: &Flags,
    repo: Option<&Repository>,
    suites: &[PathBuf],
    tasks: &[Sourced],
    findings: &mut Findings,
) -> Result<Option<Chosen>> {
    for vetted in repo.into_iter().flat_map(|repo| arms::vet_refs(flags, FORM, repo)) {
        findings.step(Topic::Arms, vetted)?;
    }
    if findings.has_problem(Topic::Arms) {
        return Ok(None);
    } else if !tasks.is_empty() {
        return findings.step(Topic::Arms, arms::choose(flags, FORM, repo, suites, tasks.to_vec()));
    }
    // The real tasks may yet say which plugin is meant.
    let chosen = arms::choose(flags, FORM, repo, suites, any_task());
    let chosen = chosen.map_err(|error| findings.warning(Topic::Arms, error)).ok();
    findings.step(Topic::Arms, Ok(chosen)).map(Option::flatten)
}

/// What is unsupported is a problem, and the other tasks are still examined.
fn runnable(flags: &Flags, mut tasks: Vec<Sourced>, findings: &mut Findings) -> Result<Vec<Sourced>> {
    if tasks.is_empty() {
        return Ok(tasks);
    }
    let vetted = suites::runnable(flags, tasks.clone());
    vetted.iter().for_each(|tasks| findings.ok(Topic::Suites, size(tasks)));
    match findings.step(Topic::Suites, vetted)? {
        Some(vetted) => tasks = vetted,
        None => tasks.retain(|sourced| !sourced.origin.unrunnable),
    }
    for Sourced { source, .. } in tasks.iter().filter(|sourced| starter::is_placeholder(&sourced.task)) {
        findings.warning(
            Topic::Suites,
            format!(
                "{source} is still the placeholder, and does not test your skill; rewrite it, or delete it"
            ),
        );
    }
    Ok(tasks)
}
