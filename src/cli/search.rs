//! What `optimize` and `bisect` do alike: finding a search's folder, getting its crew, and saying how to go on.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::flags::Flags;
use super::login::{self, Consent};
use super::output::Format;
use super::{Exit, Form, ask, contain, resolve};
use crate::batch::Access;
use crate::bisect::Bisection;
use crate::error::{Error, Result, refuse};
use crate::git::Repository;
use crate::id::sha256;
use crate::optimize::Optimization;
use crate::oracle::{self, Oracles, Proofs};
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::report::Block;
use crate::search::{Brief, Crew, Pause, STEPS, Search, Terms};
use crate::store::{State, Store};
use crate::task::Sourced;
use crate::world::{Host, choose_rung};
use crate::{console, fs, shell};

/// The flags that a later command may change. With only these, `--resume` reads nothing but the search's folder.
pub const FREE_FLAGS: [&str; 23] = [
    "allow-read",
    "claude",
    "dry-run",
    "jobs",
    "json",
    "judge-key-env",
    "judge-url",
    "max-judge-usd",
    "max-runs",
    "max-total-usd",
    "out",
    "pass-env",
    "plan",
    "proposals",
    "repo",
    "resume",
    "samples",
    "sandbox",
    "stop-util",
    "trust-config",
    "use-login",
    "wait-for-reset",
    "yes",
];

/// The search that the user named, or else the repository's latest.
pub fn stored<B: Brief>(named: Option<&Path>, repo: Option<&Path>) -> Result<Store> {
    if let Some(folder) = named {
        return Store::at(folder.parent().filter(|_| folder.ends_with("report.md")).unwrap_or(folder));
    }
    let root = resolve::repository(repo)?.root;
    match State::of_searches(&root, B::COMMAND)?.latest()? {
        Some(folder) => Store::at(&folder),
        None => refuse!(
            "{} has no search yet; start one with `pairtrial {}`, or name a search's folder",
            root.display(),
            B::COMMAND
        ),
    }
}

/// Run by itself, a step would escape the caps of its search.
pub fn vet_not_a_step(batch: &Store) -> Result<()> {
    let Some(folder) = batch.root().parent().filter(|steps| steps.ends_with(STEPS)).and_then(Path::parent)
    else {
        return Ok(());
    };
    let store = Store::at(folder)?;
    let kinds = [
        (Search::<Optimization>::is_in(&store), Optimization::COMMAND),
        (Search::<Bisection>::is_in(&store), Bisection::COMMAND),
    ];
    match kinds.into_iter().find(|&(is_one, _)| is_one) {
        Some((_, command)) => refuse!(
            "this batch is a step of a search; go on with `pairtrial {command} --resume {}`",
            shell::quote(&folder.to_string_lossy())
        ),
        None => Ok(()),
    }
}

fn named<B: Brief>(flags: &Flags) -> Result<Option<Store>> {
    match (&flags.resume, flags.out.as_deref()) {
        (Some(Some(named)), Some(out)) if named != out => {
            refuse!("--resume and --out name different searches; leave one out")
        }
        (Some(named), out) => stored::<B>(named.as_deref().or(out), flags.repo.as_deref()).map(Some),
        (None, out) => out.map(Store::at).transpose(),
    }
}

fn access(flags: &Flags) -> Access {
    if flags.dry_run { Access::Look } else { Access::Write }
}

/// Takes the caps and the runner. What is left out stays as it was.
fn amend<B: Brief>(search: &mut Search<B>, flags: &Flags) -> Result<()> {
    let (plan, grading) = (&mut search.terms.plan, |plan: &Plan| {
        plan.tasks.iter().map(|task| plan.checks_hash(task)).collect::<Vec<_>>()
    });
    let before = grading(plan);
    plan.set_cap(flags.max_total_usd);
    plan.set_runner(resolve::runner(flags, plan.runner.clone())?);
    flags.judge.apply(plan)?;
    if grading(plan) != before || contain::asked(flags).is_some_and(|rung| rung != plan.sandbox) {
        refuse!(
            "this search has another judge or sandbox; leave that flag out, or leave out --resume to start a new search"
        );
    }
    plan.set_samples(flags.samples.filter(|_| !flags.samples_is_default))?;
    search.terms.max_runs = flags.max_runs.or(search.terms.max_runs);
    Ok(())
}

/// `None` if the flags are to be read again: there is no `--resume`, or there are flags that shape a search beside it.
pub async fn resumed<B: Brief>(flags: &Flags, interrupts: &Interrupts) -> Result<Option<Search<B>>> {
    let Some(store) = named::<B>(flags)?.filter(|_| flags.resume.is_some() && !flags.reshapes) else {
        return Ok(None);
    };
    let mut search = Search::<B>::open(store, access(flags))?;
    amend(&mut search, flags)?;
    choose_rung(Some(search.terms.plan.sandbox), interrupts).await.map(|_| Some(search))
}

/// The search for these terms, new or amended. `shape` is all else that a later command cannot change.
pub fn settle<B: Brief>(
    flags: &Flags,
    repo: &Repository,
    mut plan: Plan,
    shape: Value,
    brief: B,
) -> Result<Search<B>> {
    flags.judge.apply(&mut plan)?;
    plan.max_total_usd = flags.max_total_usd.or(Some(resolve::DEFAULT_TOTAL_USD));
    let checks: Vec<_> = plan.tasks.iter().map(|task| (task.digest(), plan.checks_hash(task))).collect();
    let key = sha256(json!([plan.hash, checks, plan.design.stopping, plan.design.gates, shape]).to_string());
    let usual = || {
        Store::at(
            &State::of_searches(&repo.root, B::COMMAND)?
                .batch(&Plan { hash: key.clone(), ..plan.clone() }, false),
        )
    };
    let store = named::<B>(flags)?.map_or_else(usual, Ok)?;
    resolve::vet_place(&store, Some(repo))?;
    let wanted = plan.clone();
    let mut search =
        Search::with_terms(store, Terms { key, plan, max_runs: flags.max_runs, brief }, access(flags))?;
    if search.is_new() && flags.resume.is_some() {
        return Search::open(search.store, Access::Look);
    } else if !search.is_new() {
        amend(&mut search, flags)?;
        let plan = &mut search.terms.plan;
        plan.equip(None, &wanted.agent);
        (plan.repo, plan.suites) = (wanted.repo, wanted.suites);
    }
    search.vet_cap().map(|()| search)
}

/// What a new search must pass before it is written.
pub struct Preflight {
    pub tasks: Vec<Sourced>,
    /// Shown at a terminal, with a question.
    pub estimate: Vec<Block>,
}

/// Freezes the search, and gives what its steps run with. `agents` is a plan that has every agent that it will need.
pub async fn begin<'a, B: Brief>(
    flags: &'a Flags,
    search: &mut Search<B>,
    agents: Plan,
    preflight: Preflight,
    interrupts: Interrupts,
) -> Result<Crew<'a>> {
    let plan = &search.terms.plan;
    let setting = contain::setting(plan, &search.store);
    let host = Host::new(&setting, interrupts)?;
    let (consent, own, rung) =
        (Consent { asked: flags.use_login, used_before: plan.runner.use_login }, host.clone(), setting.rung);
    let connecting = async move {
        let drivers = login::connect_all(&agents, Form::Command, consent, &own).await?;
        console::note(format_args!("sandbox: {}. Note that {}", rung.as_str(), rung.gaps()));
        Ok(drivers)
    };
    let mut crew = Crew::new(host, flags.judge.key(plan)?, connecting);
    super::judge::warning(plan).into_iter().for_each(console::warn);
    if search.is_new() {
        let use_login = crew.drivers().await?.use_login();
        let proofs = Proofs::under(&setting, &plan.project_settings()).filter(|_| !flags.no_cache);
        oracle::rehearse(preflight.tasks, plan, Oracles::Prove(proofs), &crew.host).await?;
        if let Some(judge) = plan.judge_in_use() {
            crate::judge::probe(&judge, crew.judge_key.clone(), &crew.host.interrupts).await?;
        }
        if !flags.yes && console::is_interactive() {
            ask::to_pay("search", Block::text(&preflight.estimate).trim_end(), &crew.host.interrupts).await?;
        }
        search.terms.plan.runner.use_login = use_login;
    }
    search.freeze()?;
    let note = |repo: &PathBuf| State::of_searches(repo, B::COMMAND)?.set_latest(search.store.root());
    if let Some(Err(error)) = search.terms.plan.repo.as_ref().map(note) {
        console::warn(format_args!("this search cannot be noted as the latest: {error}"));
    }
    Ok(crew)
}

/// An interrupt between two runs is a pause like any other, and gets its report.
pub fn paused(ran: Result<Option<Pause>>) -> Result<Option<Pause>> {
    match ran {
        Err(Error::Interrupted) => Ok(Some(Pause { interrupted: true, ..Pause::because("interrupted") })),
        other => other,
    }
}

/// What a search found, in each form.
pub struct Shown {
    pub text: String,
    pub markdown: String,
    pub json: String,
    pub exit: Exit,
}

impl Shown {
    pub fn as_format(&self, format: Format) -> Result<&str> {
        Ok(match format {
            Format::Text => &self.text,
            Format::Markdown | Format::Github => &self.markdown,
            Format::Json => &self.json,
            _ => refuse!(
                "a search's report is text, markdown or json; for another format, name one of the batches under its steps/"
            ),
        })
    }
}

/// Saves and prints the result, and says how to go on if there is more to do.
pub fn conclude<B: Brief>(
    flags: &Flags,
    search: &Search<B>,
    shown: &Shown,
    pause: Option<Pause>,
) -> Result<Exit> {
    fs::replace(&search.store.report(), shown.markdown.as_bytes(), false)?;
    console::note("");
    console::result(if flags.json { &shown.json } else { &shown.text })?;
    console::note(format_args!("\nreport: {}", search.store.report().display()));
    let Some(Pause { why, cap, interrupted }) = pause else { return Ok(shown.exit) };
    let (folder, cap) =
        (shell::quote(&search.store.root().to_string_lossy()), cap.map(|flag| format!(" {flag}")));
    console::note(format_args!("stopped: {why}"));
    console::note(format_args!(
        "to go on: pairtrial {} --resume {folder}{}{}",
        B::COMMAND,
        flags.judge.to_repeat(),
        cap.unwrap_or_default()
    ));
    Ok(if interrupted { Exit::Interrupted } else { Exit::Incomplete })
}
