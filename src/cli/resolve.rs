//! From flags, the repository and the suites to a batch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::arms::{self, Chosen};
use super::flags::Flags;
use super::{Form, agent, contain, design, suites};
use crate::analysis::Earlier;
use crate::batch::{Access, Batch};
use crate::error::{Error, Result, refuse};
use crate::export::Export;
use crate::git::Repository;
use crate::inventory::SHORTEST_PREFIX;
use crate::plan::{Arm, BASE, CANDIDATE, Plan, Runner};
use crate::process::Interrupts;
use crate::sandbox::{Limits, Rung};
use crate::store::{State, Store};
use crate::task::Sourced;
use crate::text::some_of;
use crate::world::choose_rung;
use crate::{console, fs, shell};

pub const DEFAULT_TOTAL_USD: f64 = 50.0;

/// A batch, and what it was made from.
pub struct Resolved {
    pub batch: Batch,
    pub tasks: Vec<Sourced>,
    /// By arm. Empty on `--resume`, which uses the batch's own.
    pub exports: BTreeMap<String, Export>,
}

pub fn repository(flag: Option<&Path>) -> Result<Repository> {
    Repository::enclosing(flag.unwrap_or(Path::new(".")))?.or_else(|why| match flag {
        Some(folder) => refuse!("--repo {}: {why}", folder.display()),
        None => refuse!(
            "this folder is not in a git repository ({why}); go to the plugin's, name it with --repo, or start one with `pairtrial init`"
        ),
    })
}

/// The top of the repository, or with none this folder.
pub fn project(flag: Option<&Path>) -> Result<PathBuf> {
    repository(flag).map_or_else(|_| fs::resolve(Path::new(".")), |repo| Ok(repo.root))
}

/// The batch that the user named, or else the repository's latest.
pub fn stored(named: Option<&Path>, repo: Option<&Path>) -> Result<Store> {
    if let Some(folder) = named {
        // `batches` lists them by name, of which the start is enough.
        let listed = || {
            let (state, word) = (State::of(&repository(repo).ok()?.root).ok()?, folder.to_str()?);
            let fits = |path: &PathBuf| {
                path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name.starts_with(word))
            };
            let fitting: Vec<_> =
                state.folders().filter(|path| word.len() >= SHORTEST_PREFIX && fits(path)).collect();
            let whole = Some(state.folder().join(folder)).filter(|path| path.is_dir());
            whole.or_else(|| fitting.first().filter(|_| fitting.len() == 1).cloned())
        };
        let listed = (folder.iter().count() == 1 && !folder.exists()).then(listed).flatten();
        let folder = listed.as_deref().unwrap_or(folder);
        // `run` prints the path of the report, so that is what people paste.
        return Store::at(
            folder
                .parent()
                .filter(|_| folder.ends_with("report.md") || folder.ends_with("report.html"))
                .unwrap_or(folder),
        );
    }
    let repo = repository(repo).or_else(|error| match repo {
        None => refuse!(
            "this folder is not in a git repository, so it has no latest batch; name the batch's folder, which `run` and `demo` print at their end"
        ),
        Some(_) => Err(error),
    })?;
    match State::of(&repo.root)?.latest()? {
        Some(folder) => Store::at(&folder),
        None => refuse!(
            "{} has no batch yet; start one with `pairtrial run`, or name a batch's folder, such as the one that `demo` printed",
            repo.root.display()
        ),
    }
}

/// The repository's last few batches and the plan's `own`, as far as they can be read.
pub fn earlier(plan: &Plan, own: Option<&Store>) -> Vec<Earlier> {
    let recent = plan.repo.as_ref().and_then(|repo| State::of(repo).and_then(|state| state.recent()).ok());
    let others = recent.into_iter().flatten().filter(|folder| Some(&**folder) != own.map(Store::root));
    let read = |store: Store| {
        let records = serde_json::from_slice(&fs::read(&store.results()).ok()?).ok()?;
        let judge = || {
            let analysis: serde_json::Value =
                serde_json::from_slice(&fs::read(&store.analysis()).ok()?).ok()?;
            serde_json::from_value(analysis["spend"]["judge"].clone()).ok()
        };
        Some(Earlier { plan: store.plan().ok()??, records, judge: judge() })
    };
    others
        .filter_map(|folder| Store::at(&folder).ok())
        .chain(own.cloned())
        .filter_map(read)
        .filter(|old| old.plan.triggers.is_some() == plan.triggers.is_some())
        // A rehearsal says nothing of what another program would cost.
        .filter(|old| old.was_paid_for() || old.plan.runner.program == plan.runner.program)
        .collect()
}

/// `None` if there is nothing to measure, as when `--changed` finds no skill that differs.
pub async fn batch(
    flags: &Flags,
    form: Form,
    access: Access,
    interrupts: &Interrupts,
) -> Result<Option<Resolved>> {
    let Some(named) = &flags.resume else {
        let resolved = planned(flags, form, access, contain::rung(flags, interrupts).await?)?;
        if let Some(resolved) = &resolved
            && resolved.batch.is_new()
            && flags.out.is_none()
            && !flags.smoke
            && flags.cluster.shard.is_none()
        {
            // Only a courtesy, so a latest batch that cannot be read is no error.
            let _ = note_unfinished_latest(resolved, interrupts).await;
        }
        return Ok(resolved);
    };
    let resolved = resumed(flags, form, named.as_deref(), access)?;
    choose_rung(Some(resolved.batch.plan.sandbox), interrupts).await.map(|_| Some(resolved))
}

fn planned(flags: &Flags, form: Form, access: Access, sandbox: Rung) -> Result<Option<Resolved>> {
    if let Some(asked) = flags.triggers {
        return super::triggers::planned(flags, asked, access, sandbox);
    }
    let repo = repository_if_needed(flags, form)?;
    let (suites, tasks) = tasks(flags)?;
    let Chosen { arms, exports, tasks } = arms::choose(flags, form, repo.as_ref(), &suites, tasks)?;
    if tasks.is_empty() {
        return Ok(None);
    }
    // Only now, so that a flaw in the suite of another plugin stops nothing.
    let tasks = suites::runnable(flags, tasks)?;
    let design = design::wanted(flags, form, &tasks)?;
    let shard = flags.cluster.shard.clone();
    let plan = Plan { design, shard, ..plan(flags, repo.as_ref(), suites, arms, &tasks, sandbox)? };
    let mut batch = settle(flags, form, place(flags, repo.as_ref(), &plan)?, plan, access)?;
    flags.judge.apply(&mut batch.plan)?;
    Ok(Some(Resolved { batch, tasks, exports }))
}

pub fn repository_if_needed(flags: &Flags, form: Form) -> Result<Option<Repository>> {
    let needed = arms::need_repository(flags, form)?;
    match repository(flags.repo.as_deref()) {
        // An arm with no plugin needs no repository.
        Err(_) if flags.repo.is_none() && flags.out.is_some() && !needed => Ok(None),
        found => found.map(Some),
    }
}

/// The suites, and their tasks as the flags change them.
pub fn tasks(flags: &Flags) -> Result<(Vec<PathBuf>, Vec<Sourced>)> {
    let (suites, mut tasks) = suites::found(flags)?;
    for Sourced { task, .. } in &mut tasks {
        task.samples = if flags.smoke { 1 } else { flags.samples.unwrap_or(task.samples) };
        task.timeout_seconds = flags.timeout.unwrap_or(task.timeout_seconds);
        task.scoring = flags.scoring.unwrap_or(task.scoring);
    }
    Ok((suites, tasks))
}

/// With its hash, and so far no design or judge.
pub fn plan(
    flags: &Flags,
    repo: Option<&Repository>,
    suites: Vec<PathBuf>,
    arms: Vec<Arm>,
    tasks: &[Sourced],
    sandbox: Rung,
) -> Result<Plan> {
    let plan = Plan {
        repo: repo.map(|repo| repo.root.clone()),
        suites,
        scoring: flags.scoring,
        expect_hook_output: flags.expect_hook_output.clone(),
        max_total_usd: flags.max_total_usd,
        runner: runner(flags, Runner::default())?,
        sandbox,
        limits: contain::limits(flags, Limits::default()),
        plugin_writable: flags.plugin_writable,
        plugin_mcp: flags.layout.plugin_mcp,
        ask_me: flags.ask_me,
        ..Plan::new(agent::wanted(flags)?, arms, tasks.iter().map(|sourced| sourced.task.clone()).collect())
    };
    Ok(plan.comparing(flags.compare.clone()).hashed())
}

/// The folder for a plan's batch.
pub fn place(flags: &Flags, repo: Option<&Repository>, plan: &Plan) -> Result<Store> {
    let store = match (&flags.out, repo) {
        (Some(out), _) => Store::at(out)?,
        (None, Some(repo)) => Store::at(&State::of(&repo.root)?.batch(plan, flags.smoke))?,
        (None, None) => return Err(Error::Internal("a batch with no repository needs --out".to_owned())),
    };
    vet_place(&store, repo).map(|()| store)
}

pub fn vet_place(store: &Store, repo: Option<&Repository>) -> Result<()> {
    let checkouts = repo.map(|repo| repo.checkouts()).transpose()?.unwrap_or_default();
    if let Some(checkout) = checkouts.iter().find(|checkout| store.root().starts_with(checkout)) {
        refuse!(
            "the batch {} would be inside the checkout {}, where agents could reach it; name a folder outside with --out",
            store.root().display(),
            checkout.display()
        );
    }
    Ok(())
}

/// The batch for a plan in that folder, new or amended.
pub fn settle(flags: &Flags, form: Form, store: Store, plan: Plan, access: Access) -> Result<Batch> {
    let mut batch = Batch::for_plan(store, plan, access)?;
    batch.plan.set_samples(flags.samples.filter(|_| !flags.samples_is_default))?;
    batch.plan.set_comparisons(&flags.compare)?;
    if batch.is_new() {
        batch.plan.max_total_usd =
            flags.max_total_usd.or((form == Form::Command).then_some(DEFAULT_TOTAL_USD));
    }
    Ok(batch)
}

/// A user who meant to resume, but has touched a file since, is about to pay again.
async fn note_unfinished_latest(resolved: &Resolved, interrupts: &Interrupts) -> Result<()> {
    let (plan, exports) = (&resolved.batch.plan, &resolved.exports);
    let latest = Batch::open(stored(None, plan.repo.as_deref())?, Access::Look)?;
    let mut differences = latest.plan.differences(plan);
    for (arm, export) in latest.plan.arms.iter().filter_map(|arm| Some((arm, exports.get(&arm.name)?))) {
        let manifest = latest.store.manifest(arm)?.unwrap_or_default();
        differences.extend(manifest.differences(&export.manifest).into_iter().map(String::from));
    }
    if !differences.is_empty() && latest.runs_to_do(interrupts).await? > 0 {
        console::warn(format_args!(
            "this is a new batch. The last one is unfinished, and differs in {}; to go on with that: pairtrial run --resume {}",
            some_of(&differences),
            shell::quote(&latest.store.root().to_string_lossy())
        ));
    }
    Ok(())
}

pub fn runner(flags: &Flags, usual: Runner) -> Result<Runner> {
    let program = match &flags.claude {
        // A later `--resume` may start from another folder.
        Some(path) if path.components().count() > 1 => {
            fs::resolve(path.parent().unwrap_or(path))?.join(path.file_name().unwrap_or_default())
        }
        Some(name) => name.clone(),
        None => usual.program,
    };
    // Not resolved in full: a tool may know its files by a path with a link in it.
    let allow_read: Vec<PathBuf> =
        flags.allow_read.iter().filter_map(|path| std::path::absolute(path).ok()).collect();
    allow_read.iter().try_for_each(|path| fs::resolve(path).map(drop))?;
    Ok(Runner {
        program,
        pass_env: flags.pass_env.clone(),
        allow_read,
        use_login: usual.use_login,
        jobs: flags.jobs.map_or(usual.jobs, usize::from),
        stop_util: flags.stop_util.unwrap_or(usual.stop_util),
        wait_for_reset: flags.wait_for_reset || usual.wait_for_reset,
    })
}

pub fn resumed(flags: &Flags, form: Form, named: Option<&Path>, access: Access) -> Result<Resolved> {
    if named.zip(flags.out.as_deref()).is_some_and(|(named, out)| named != out) {
        refuse!("--resume and --out name different batches; leave one out");
    }
    let mut batch = Batch::open(stored(named.or(flags.out.as_deref()), flags.repo.as_deref())?, access)?;
    let plan = &mut batch.plan;
    // Adding `--resume` to the first command is fine. Asking for something else is not.
    let same_ref = |arm: &str, flag: &Option<String>| {
        let frozen = plan.arm(arm).and_then(|arm| arm.export.as_ref());
        frozen.zip(flag.as_ref()).is_none_or(|(frozen, reference)| frozen.reference == *reference)
    };
    let same_set = |flag: &[String], size: usize, has: &dyn Fn(&str) -> bool| {
        flag.is_empty() || flag.len() == size && flag.iter().all(|name| has(name.trim()))
    };
    let agent = agent::resumed(flags, &plan.agent)?;
    let frozen = [
        ("--agent", flags.agent.is_none_or(|kind| kind == plan.agent.kind)),
        ("--agent-command", agent.identity() == plan.agent.identity()),
        ("--base", same_ref(BASE, &flags.base)),
        ("--candidate", same_ref(CANDIDATE, &flags.candidate)),
        ("--arms", same_set(&flags.arms, plan.arms.len(), &|name| plan.arm(name).is_some())),
        ("--tasks", same_set(&flags.tasks, plan.tasks.len(), &|id| plan.task(id).is_some())),
        ("--match or --tag", plan.tasks.iter().all(|task| flags.suites.admits(task))),
        ("--sandbox", contain::asked(flags).is_none_or(|rung| rung == plan.sandbox)),
        ("--shard", flags.cluster.shard.is_none() || flags.cluster.shard == plan.shard),
        ("--ask-me", !flags.ask_me || plan.ask_me),
        ("--plugin-mcp", !flags.layout.plugin_mcp || plan.plugin_mcp),
        ("--plugin-writable", !flags.plugin_writable || plan.plugin_writable),
        ("a limit on size or processes", contain::limits(flags, plan.limits) == plan.limits),
        ("--model", flags.model.as_ref().is_none_or(|model| *model == plan.agent.model)),
        ("--effort", flags.effort.is_none() || flags.effort == plan.agent.effort),
        ("--max-budget-usd", flags.max_budget_usd.is_none_or(|usd| usd == plan.agent.max_budget_usd)),
        ("--timeout", flags.timeout.is_none_or(|s| plan.tasks.iter().all(|task| task.timeout_seconds == s))),
    ];
    if let Some((flag, _)) = frozen.iter().find(|(_, same)| !same) {
        refuse!(
            "{flag} differs from the batch's frozen plan; leave it out, or leave out --resume to start a new batch"
        );
    }
    plan.equip(None, &agent);
    arms::vet_comparisons(flags, &plan.arms.iter().map(|arm| &*arm.name).collect::<Vec<_>>())?;
    plan.set_comparisons(&flags.compare)?;
    plan.scoring = flags.scoring.or(plan.scoring);
    plan.correct_checks(&plan.tasks.clone())?;
    plan.set_samples(flags.samples)?;
    plan.set_cap(flags.max_total_usd);
    flags.judge.apply(plan)?;
    plan.set_hook_output(flags.expect_hook_output.clone());
    plan.set_runner(runner(flags, plan.runner.clone())?);
    let source = |id: &str| format!("{id} in plan.json");
    let tasks: Vec<_> = plan.tasks.iter().map(|task| Sourced::new(source(&task.id), task.clone())).collect();
    plan.set_design(design::wanted(flags, form, &tasks)?)?;
    Ok(Resolved { batch, tasks, exports: BTreeMap::new() })
}
