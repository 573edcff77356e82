//! `run --slurm`. The trials that are still to do are dealt out to shards inside the batch, each of which is a
//! batch that one task of a job array resumes. When the job is over, their trials move up and the shards go.
//!
//! `job.json` is there from before the job is submitted until then, and while it is, no trial runs anywhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::slurm::{self, Queue};
use crate::batch::{Batch, Begun, Goal, Stop, Supplies, is_done};
use crate::driver::Drivers;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs::{self, Stored};
use crate::id::{TrialId, token};
use crate::plan::{Given, JudgeSettings, Plan, Shard};
use crate::process::{Interrupts, own_file};
use crate::report::Results;
use crate::store::Store;
use crate::text::{count, one_line};
use crate::world::Host;
use crate::{console, shell};

const SCRIPT: &str = "job.sh";
/// A cluster's controller serves everyone, so it is asked less and less often.
const FIRST_POLL: Duration = Duration::from_millis(500);
const LAST_POLL: Duration = Duration::from_secs(30);

/// What the user asked of Slurm.
pub struct Submission {
    /// The most.
    pub shards: u32,
    /// For `sbatch`.
    pub options: Vec<String>,
    /// For each shard's `run`, as words of a shell, each after a space.
    pub flags: String,
}

#[derive(Serialize, Deserialize)]
struct Job {
    /// Slurm is asked by name, as we may die before we learn the id.
    name: String,
    shards: u32,
}

impl Stored for Job {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

fn shard_of(store: &Store, number: u32) -> Result<Store> {
    Store::at(&store.slurm().join(number.to_string()))
}

/// As [`Batch::run`]. Only calibration runs here: it finds a bad login before any wait in the queue, and gives every
/// shard one model.
pub async fn run(
    batch: &mut Batch,
    supplies: Supplies,
    connect: impl AsyncFnOnce(&Plan, &Host) -> Result<Drivers>,
    on_start: impl FnOnce(&Batch),
    submission: &Submission,
) -> Result<(Results, Option<Stop>)> {
    slurm::vet_submission(batch.store.root())?;
    let interrupts = supplies.host.interrupts.clone();
    let mut ready = match batch.begin(supplies, connect, on_start).await? {
        Begun::Over(results, stop) => return Ok((*results, stop)),
        Begun::Ready(ready) => ready,
    };
    let stop = ready.play(Goal::Calibration).await;
    let mut runs_left = ready.runs_left();
    let (mut results, mut stop) = batch.finish(ready, stop).await?;
    // Again only for the fresh trials that screening asks for.
    while stop.is_none() && !results.analysis.complete {
        let (pending, runs_before) = (batch.pending(&interrupts).await?, runs(&results));
        if pending.is_empty() {
            break;
        }
        let plans = match deal(&results, &pending, submission.shards, runs_left) {
            Ok(plans) => plans,
            Err(stop) => return Ok((results, Some(stop))),
        };
        submit(&batch.store, &plans, runs_left, submission).await?;
        (results, stop) = collect(batch, &interrupts).await?;
        runs_left = runs_left.map(|left| left.saturating_sub(runs(&results) - runs_before));
    }
    Ok((results, stop))
}

fn runs(Results { ledger, .. }: &Results) -> usize {
    ledger.records.len() + ledger.owed.len() + ledger.attempts.len()
}

/// The plan of each shard. There are fewer than `most` if the work, or what is left of a cap, would not go round.
fn deal(
    results: &Results,
    pending: &[TrialId],
    most: u32,
    runs_left: Option<usize>,
) -> Result<Vec<Plan>, Stop> {
    let Results { plan, ledger, analysis, .. } = results;
    let counted = analysis.spend.counted(plan.agent.max_budget_usd) + ledger.judge.counted;
    let rest = Plan {
        max_total_usd: plan.max_total_usd.map(|cap| cap - counted),
        judge: plan
            .judge
            .clone()
            .map(|judge| JudgeSettings { max_usd: judge.max_usd - ledger.judge.counted, ..judge }),
        ..plan.clone()
    };
    let cells: Vec<&[TrialId]> =
        pending.chunk_by(|a, b| (&a.task, a.sample) == (&b.task, b.sample)).collect();
    let shard = |number: u32, of: u32| {
        let own = cells.iter().skip(number as usize - 1).step_by(of as usize);
        let given =
            Given { trials: own.flat_map(|cell| cell.iter().cloned()).collect(), out_of: pending.len() };
        Plan { shard: Some(Shard { number, of, given: Some(given) }), ..rest.clone() }
    };
    let most = (most as usize).min(cells.len()).min(runs_left.unwrap_or(usize::MAX)) as u32;
    // The last has the least.
    match (1..=most).rev().find(|&of| shard(of, of).cap().is_none_or(|cap| cap > 0.0)) {
        Some(of) => Ok((1..=of).map(|number| shard(number, of)).collect()),
        None if most == 0 => Err(Stop::Shards("reached --max-runs".to_owned())),
        None => Err(Stop::Money {
            spend: analysis.spend,
            counted,
            cap: plan.max_total_usd.unwrap_or(0.0),
            divided: false,
        }),
    }
}

/// Each shard's part of `runs`, which covers its trials if `runs` covers them all.
fn divide(runs: usize, plans: &[Plan]) -> Vec<usize> {
    let trials: Vec<usize> = plans.iter().map(|plan| plan.planned().count()).collect();
    match runs.checked_sub(trials.iter().sum()) {
        Some(spare) => trials.iter().map(|own| own + spare / plans.len()).collect(),
        None => vec![runs / plans.len(); plans.len()],
    }
}

async fn submit(
    store: &Store,
    plans: &[Plan],
    max_runs: Option<usize>,
    submission: &Submission,
) -> Result<()> {
    let job = Job { name: format!("pairtrial-{}", token()?), shards: plans.len() as u32 };
    block_in_place(|| plans.iter().zip(1..).try_for_each(|(plan, number)| lay_out(store, plan, number)))?;
    let parts =
        max_runs.map(|runs| divide(runs, plans).iter().map(|own| format!(" {own}")).collect::<String>());
    let (choice, limit) = parts
        .map(|parts| (format!("set -- 0{parts}\nshift \"$SLURM_ARRAY_TASK_ID\"\n"), " --max-runs \"$1\""))
        .unwrap_or_default();
    // No variable is written here. The job has ours from Slurm.
    let script = format!(
        "#!/bin/sh\n{choice}exec {} run --yes --resume {}/\"$SLURM_ARRAY_TASK_ID\"{limit}{}\n",
        shell::quote(&own_file().at("find", "pairtrial")?.to_string_lossy()),
        shell::quote(&store.slurm().to_string_lossy()),
        submission.flags
    );
    fs::replace(&store.slurm().join(SCRIPT), script.as_bytes(), false)?;
    fs::save(&store.slurm_job(), &job)?;
    let shards = count(plans.len(), "shard");
    match slurm::submit(&job.name, job.shards, &store.slurm(), SCRIPT, &submission.options).await {
        Ok(id) => console::note(format_args!(
            "submitted {shards} as job {id}, with logs in {}",
            store.slurm().display()
        )),
        // A controller that was slow to answer may have taken it all the same.
        Err(why) if slurm::queue(&job.name).await.is_ok_and(|queue| !queue.states.is_empty()) => {
            console::warn(why)
        }
        Err(why) => {
            take_in(store, &job)?;
            refuse!(
                "sbatch did not take the job: {why}\nGive it what it needs with --sbatch, and repeat the command"
            );
        }
    }
    Ok(())
}

fn lay_out(store: &Store, plan: &Plan, number: u32) -> Result<()> {
    let shard = shard_of(store, number)?;
    fs::remove(shard.root())?;
    let _lock = shard.lock()?;
    shard.save_plan(plan)?;
    shard.copy_exports(plan, store)?;
    for of in plan.calibrations() {
        let Some(calibration) = store.calibrated(of)? else { continue };
        shard.borrow_calibration(of, calibration)?;
    }
    Ok(())
}

/// Follows the batch's job to its end, takes in what it did, and reports.
pub async fn collect(batch: &Batch, interrupts: &Interrupts) -> Result<(Results, Option<Stop>)> {
    slurm::vet()?;
    let store = &batch.store;
    let job: Job =
        fs::load(&store.slurm_job())?.ok_or_else(|| Error::Internal("the batch has no job".to_owned()))?;
    let mut shards = BTreeMap::new();
    for number in 1..=job.shards {
        let shard = shard_of(store, number)?;
        // One that is gone was taken in before a crash.
        shards.extend(
            shard
                .plan_file()
                .exists()
                .then(|| shard.existing_plan())
                .transpose()?
                .map(|plan| (number, (shard, plan.schedule()))),
        );
    }
    let Some(queue) = follow(&job, &shards, interrupts).await else {
        let folder = shell::quote(&store.root().to_string_lossy());
        console::note(format_args!(
            "the job is left to Slurm; to follow it again: pairtrial run --resume {folder}"
        ));
        return Err(Error::Interrupted);
    };
    block_in_place(|| take_in(store, &job))?;
    let results = batch.report(&Interrupts::never()).await?;
    let recorded: BTreeSet<_> = results.ledger.records.iter().map(|record| &record.trial).collect();
    let short = shards.iter().filter_map(|(&number, (_, trials))| {
        let left =
            Some(trials.iter().filter(|id| !recorded.contains(id)).count()).filter(|&left| left > 0)?;
        Some(format!(
            "shard {number}/{} left {}: {}",
            job.shards,
            count(left, "trial"),
            last_word(store, &job, number, &queue)
        ))
    });
    let short: Vec<String> = short.collect();
    let stop = match () {
        () if results.analysis.complete => None,
        () if interrupts.raised() => Some(Stop::Interrupted),
        () => (!short.is_empty()).then(|| Stop::Shards(short.join("\n  "))),
    };
    Ok((results, stop))
}

/// Why a shard ended, by its log or else by Slurm.
fn last_word(store: &Store, job: &Job, number: u32, queue: &Queue) -> String {
    let file = store.slurm().join(format!("{}-{number}.log", job.name));
    let Ok(log) = fs::read_up_to(&file, 64 << 20) else {
        return "it has no log, so it never started, or its node cannot reach this folder".to_owned();
    };
    let log = String::from_utf8_lossy(&log);
    let said =
        log.lines().rev().find_map(|line| line.strip_prefix("stopped: ").or(line.strip_prefix("error: ")));
    let state = queue.states.get(&number).map(|state| format!("{state}; ")).unwrap_or_default();
    format!(
        "{} ({state}{})",
        one_line(said.or(log.lines().last()).unwrap_or("it said nothing"), 300),
        file.display()
    )
}

/// The last that Slurm said, once no shard can run any more. `None` if we are to leave it running.
async fn follow(
    job: &Job,
    shards: &BTreeMap<u32, (Store, Vec<TrialId>)>,
    interrupts: &Interrupts,
) -> Option<Queue> {
    let mut open: Vec<_> =
        shards.values().flat_map(|(shard, trials)| trials.iter().map(|id| shard.trial(id))).collect();
    let (all, mut told, mut pause, mut cancelled) = (open.len(), String::new(), FIRST_POLL, false);
    loop {
        let line = match slurm::queue(&job.name).await {
            Ok(queue)
                if queue.live_ids.is_empty() && !shards.values().any(|(shard, _)| shard.is_locked()) =>
            {
                return Some(queue);
            }
            Ok(queue) => {
                if interrupts.raised() && !interrupts.hung_up() && !cancelled && !queue.live_ids.is_empty() {
                    console::note("cancelling the job; Ctrl-C again to leave without waiting for it");
                    cancelled = slurm::cancel(&queue.live_ids).await.map_err(console::warn).is_ok();
                    pause = FIRST_POLL;
                }
                open.retain(|folder| !is_done(folder));
                let mut states = BTreeMap::<&str, usize>::new();
                queue.states.values().for_each(|state| *states.entry(state).or_default() += 1);
                let states: Vec<_> =
                    states.iter().map(|(state, shards)| format!("{shards} {state}")).collect();
                let reasons = queue.reasons.iter().map(|reason| format!(" ({reason})")).collect::<String>();
                format!("[{}/{all}] shards: {}{reasons}", all - open.len(), states.join(", "))
            }
            // Never taken for the job's end, after which its trials would be run again.
            Err(why) => format!("warning: squeue failed, and will be tried again: {why}"),
        };
        if line != told {
            console::note(&line);
        }
        let seen = interrupts.count();
        if interrupts.hung_up() || seen > 1 {
            return None;
        }
        let _ = tokio::time::timeout(pause, interrupts.reach(seen + 1)).await;
        (told, pause) = (line, pause.mul_f64(1.1).min(LAST_POLL));
    }
}

/// Moves every trial up, with what the next command needs to settle a run that was killed. It can be done again.
fn take_in(store: &Store, job: &Job) -> Result<()> {
    fs::create_dir(&store.live())?;
    for number in 1..=job.shards {
        let shard = shard_of(store, number)?;
        if shard.plan_file().exists() {
            let (lock, plan) = (shard.lock()?, shard.existing_plan()?);
            super::merge::vet_exports(&shard, &plan)?;
            for entry in fs::walk(&shard.live(), |_| false) {
                std::fs::rename(&entry.path, store.live().join(&entry.relative)).at("move", &entry.path)?;
            }
            for id in plan.schedule().iter().filter(|id| shard.trial(id).path().exists()) {
                if is_done(&store.trial(id)) {
                    refuse!("{id} has run both in {} and in its shard; remove one", store.root().display());
                }
                store.trial(id).absorb(&shard.trial(id), &store.live())?;
            }
            shard.discard(lock)?;
        }
    }
    // Fails, as it should, if it holds a run.
    let _ = std::fs::remove_dir(store.live());
    fs::remove(&store.slurm_job())
}
