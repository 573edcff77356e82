//! What a batch will use up: the judge, money, and room on disk.

use nix::unistd::{AccessFlags, access};

use super::findings::{Findings, Topic};
use super::setup::Setup;
use crate::analysis::{Outlook, USUAL_GAIN};
use crate::batch::Batch;
use crate::cli::flags::Flags;
use crate::cli::resolve;
use crate::error::Result;
use crate::process::Interrupts;
use crate::store::Store;
use crate::text::{bytes, count, usd};
use crate::{cli, fs, judge};

/// A guess at a small run's stream, transcript and world.
const BYTES_PER_RUN: u64 = 1 << 20;
/// One agent that installs packages can use this much.
const COMFORTABLE_BYTES: u64 = 1 << 30;

pub async fn judge(
    flags: &Flags,
    setup: &Setup,
    findings: &mut Findings,
    interrupts: &Interrupts,
) -> Result<()> {
    let plan = &setup.batch.plan;
    let Some(settings) = plan.judge_in_use() else {
        if !setup.tasks.is_empty() {
            findings.ok(Topic::Judge, "no check needs one");
        }
        return Ok(());
    };
    let key = findings.step(Topic::Judge, flags.judge.key(plan))?.flatten();
    if !findings.has_problem(Topic::Judge) {
        findings.step(Topic::Judge, judge::probe(&settings, key, interrupts).await)?;
    }
    cli::judge::warning(plan).into_iter().for_each(|warning| findings.warning(Topic::Judge, warning));
    findings.ok(Topic::Judge, settings);
    Ok(())
}

pub async fn money_and_room(
    flags: &Flags,
    setup: &Setup,
    findings: &mut Findings,
    interrupts: &Interrupts,
) -> Result<()> {
    let batch = &setup.batch;
    let to_do = match setup.tasks.is_empty() {
        true => None,
        false => findings.step(Topic::Batch, batch.runs_to_do(interrupts).await)?,
    };
    if let Some(to_do) = to_do {
        let results = if batch.is_new() {
            None
        } else {
            findings.step(Topic::Batch, batch.report(interrupts).await)?
        };
        let spend = results.map(|results| results.analysis.spend).unwrap_or_default();
        let by_judge = spend.judge.map_or(0.0, |judge| judge.counted);
        money(flags, batch, to_do, [spend.counted(batch.plan.agent.max_budget_usd), by_judge], findings);
    }
    let Some(store) = &setup.store else { return Ok(()) };
    room(store, to_do.unwrap_or(0), findings)?;
    let root = store.root().display();
    match to_do {
        // Then its name may not be the real one.
        _ if batch.store.root() != store.root() => findings.ok(Topic::Batch, "its folder can be written to"),
        Some(0) => findings.ok(Topic::Batch, format!("{root} is complete, so `run` would only report on it")),
        _ if batch.is_new() => findings.ok(Topic::Batch, format!("a new one, in {root}")),
        _ => findings.ok(Topic::Batch, format!("{root} would be resumed")),
    }
    Ok(())
}

/// `spent` is the agent's and the judge's, as the caps count them.
fn money(flags: &Flags, batch: &Batch, to_do: usize, spent: [f64; 2], findings: &mut Findings) {
    let plan = &batch.plan;
    if to_do == 0 {
        return findings.ok(Topic::Money, "no run is left to pay for");
    }
    let (runs, trials) = (count(to_do, "run"), plan.schedule().len() as f64);
    if let Some(cap) = flags.max_runs.filter(|&cap| cap < to_do) {
        findings.problem(
            Topic::Money,
            format!("it may take {runs}, but would pause at --max-runs {cap}; raise that"),
        );
    }
    let outlook = Outlook::of(plan, &resolve::earlier(&batch.plan, Some(&batch.store)), USUAL_GAIN);
    let (left, budget) = ((to_do as f64 / trials).min(1.0), plan.agent.max_budget_usd);
    if let Some(each) = outlook.expected_usd.map(|all| all / trials).filter(|&each| each > budget) {
        let why =
            format!("earlier runs cost about {} each, and one that passes {} fails", usd(each), usd(budget));
        findings.problem(Topic::Money, format!("{why}; raise --max-budget-usd"));
    }
    let mut for_judge = 0.0;
    if let Some((judge, all)) = outlook.judge.as_ref().and_then(|judge| Some((judge, judge.expected_usd?))) {
        for_judge = all * left;
        let why = format!(
            "the judge would cost about {}, but pauses the batch at {}; raise --max-judge-usd",
            usd(spent[1] + for_judge),
            usd(judge.max_usd)
        );
        match spent[1] + for_judge > judge.max_usd {
            true if judge.from_earlier_calls => findings.problem(Topic::Money, why),
            true => findings.warning(Topic::Money, format!("at a guess, {why}")),
            false => {}
        }
    }

    let (spent, cap) = (spent[0] + spent[1], plan.max_total_usd.unwrap_or(f64::INFINITY));
    let pause = plan.max_total_usd.map_or("has no cap".to_owned(), |cap| format!("pauses at {}", usd(cap)));
    match outlook.expected_usd.map(|all| spent + all * left + for_judge) {
        _ if spent >= cap => {
            findings.problem(Topic::Money, format!("the batch has spent {}, and {pause}; raise --max-total-usd", usd(spent)))
        }
        Some(total) if total > cap => findings.problem(
            Topic::Money,
            format!("with {runs} to do, the batch would cost about {}, but {pause}; raise --max-total-usd, or run fewer tasks", usd(total)),
        ),
        Some(total) => findings.ok(Topic::Money, format!("about {} with up to {runs} to do; the batch {pause}", usd(total))),
        None if cap < budget => findings.warning(
            Topic::Money,
            format!("one run may cost {}, but the batch {pause}; raise --max-total-usd", usd(budget)),
        ),
        None => findings.ok(
            Topic::Money,
            format!("up to {runs}, and the batch {pause}; with no earlier batch on this model, there is no estimate"),
        ),
    }
}

fn room(store: &Store, runs: usize, findings: &mut Findings) -> Result<()> {
    let root = store.root();
    if store.is_locked() {
        let why =
            format!("{} is locked by another pairtrial; wait for it to finish, or stop it", root.display());
        findings.problem(Topic::Batch, why);
    }
    let nearest = root.ancestors().find(|folder| folder.exists()).unwrap_or(root);
    let shown = nearest.display();
    if !nearest.is_dir() || access(nearest, AccessFlags::W_OK | AccessFlags::X_OK).is_err() {
        findings.problem(
            Topic::Batch,
            format!("{shown} is not a folder that you can write to; name another with --out"),
        );
        return Ok(());
    }
    let Ok(free) = fs2::available_space(nearest) else { return Ok(()) };
    let why = format!("{shown} has {} free", bytes(free));
    let fix = "make room, as with `pairtrial batches prune`, or name another disk with --out";
    if free < runs as u64 * BYTES_PER_RUN {
        findings.problem(Topic::Batch, format!("{why}, too little for {}; {fix}", count(runs, "run")));
    } else if let Err(error) = fs::ensure_room(nearest) {
        findings.problem(Topic::Batch, format!("{error}; {fix}"));
    } else if free < COMFORTABLE_BYTES {
        findings.warning(Topic::Batch, format!("{why}, and every trial's world is kept; {fix}"));
    }
    Ok(())
}
