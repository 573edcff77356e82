//! Following a job to its end, and taking in what its shards did.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::task::block_in_place;

use super::job::{Job, shard_of};
use super::slurm::{self, Queue};
use crate::batch::{Batch, Stop, is_done};
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs::{self};
use crate::id::TrialId;
use crate::process::Interrupts;
use crate::report::Results;
use crate::store::Store;
use crate::text::{count, one_line};
use crate::{console, shell};

/// A cluster's controller serves everyone, so it is asked less and less often.
const FIRST_POLL: Duration = Duration::from_millis(500);
const LAST_POLL: Duration = Duration::from_secs(30);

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
    let stop = match interrupts.raised() {
        true => Some(Stop::Interrupted),
        false => (!short.is_empty()).then(|| Stop::Shards(short.join("\n  "))),
    };
    let stop = stop.filter(|_| !results.analysis.complete);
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
pub(super) fn take_in(store: &Store, job: &Job) -> Result<()> {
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
