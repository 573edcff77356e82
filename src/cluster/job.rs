//! `run --slurm`. The trials that are still to do are dealt out to shards inside the batch, each of which is a
//! batch that one task of a job array resumes. When the job is over, their trials move up and the shards go.
//!
//! `job.json` is there from before the job is submitted until then, and while it is, no trial runs anywhere else.

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::deal::{deal, divide};
use super::follow::{collect, take_in};
use super::slurm::{self};
use crate::batch::{Batch, Begun, Goal, Stop, Supplies};
use crate::driver::Drivers;
use crate::error::{IoContext, Result, refuse};
use crate::fs::{self, Stored};
use crate::id::token;
use crate::plan::Plan;
use crate::process::own_file;
use crate::report::Results;
use crate::store::Store;
use crate::text::count;
use crate::world::Host;
use crate::{console, shell};

const SCRIPT: &str = "job.sh";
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
pub(super) struct Job {
    /// Slurm is asked by name, as we may die before we learn the id.
    pub name: String,
    pub shards: u32,
}

impl Stored for Job {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

pub(super) fn shard_of(store: &Store, number: u32) -> Result<Store> {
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
        let (pending, runs_before) = (batch.pending(&interrupts).await?, results.ledger.runs());
        if pending.is_empty() {
            break;
        }
        let plans = match deal(&results, &pending, submission.shards, runs_left) {
            Ok(plans) => plans,
            Err(stop) => return Ok((results, Some(stop))),
        };
        submit(&batch.store, &plans, runs_left, submission).await?;
        (results, stop) = collect(batch, &interrupts).await?;
        runs_left = runs_left.map(|left| left.saturating_sub(results.ledger.runs() - runs_before));
    }
    Ok((results, stop))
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
