//! Joins shards into one batch, which is then like any other. The shards are only read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tokio::task::block_in_place;

use super::agreement;
use crate::batch::{Access, Batch, is_done};
use crate::error::{Error, Result, refuse};
use crate::fs;
use crate::plan::{Amendment, Change, Plan};
use crate::process::Interrupts;
use crate::store::{RunFolder, Store};
use crate::text::{count, some_of};
use crate::{console, grade, shell, trial};

pub struct Merged {
    pub batch: Batch,
    /// A line for each shard that is absent or unfinished.
    pub missing: Vec<String>,
}

/// `out` is new, or is an earlier merge of the same plan.
pub fn merge(shards: &[Batch], out: Store, interrupts: &Interrupts) -> Result<Merged> {
    for Batch { store, plan, .. } in shards {
        let (shard, target) = (store.root().display(), out.root().display());
        if plan.shard.is_none() {
            refuse!("{shard} is a whole batch, and no shard; to add shards to it, name it with --out");
        } else if out.root().starts_with(store.root()) {
            refuse!("--out {target} is in the shard {shard}; name a new folder");
        } else if store.is_locked() {
            refuse!("{shard} is still running; wait for it to finish, or stop it");
        }
    }
    let mut earlier = out.plan()?.map(|_| Batch::open(out.clone(), Access::Write)).transpose()?;
    if let Some(Batch { store, plan, .. }) = &earlier {
        let root = store.root().display();
        if plan.shard.is_some() {
            refuse!("--out {root} is itself a shard; name a new folder");
        } else if store.slurm_job().exists() || store.trial_folders().iter().any(RunFolder::is_unsettled) {
            refuse!(
                "{root} has runs of its own that are unfinished; settle them with `pairtrial run --resume`, or name a new folder"
            );
        }
    }
    earlier.iter_mut().for_each(|batch| batch.plan.raise_rounds(&shards[0].plan));
    agreement::vet(&earlier.iter().chain(shards).collect::<Vec<_>>())?;
    let mut batch = match earlier {
        Some(batch) => batch,
        None => Batch::for_plan(out, shards[0].plan.whole(), Access::Write)?,
    };
    shards.iter().for_each(|shard| take_history(&mut batch.plan, &shard.plan));
    batch.freeze()?;
    fs::create_dir(&batch.store.live())?;
    let copied = block_in_place(|| shards.iter().try_for_each(|shard| copy(shard, &batch.store, interrupts)));
    fs::remove(&batch.store.live())?;
    copied.map(|()| Merged { missing: missing(&batch, shards), batch })
}

/// The report must tell of a change that any shard had.
fn take_history(plan: &mut Plan, shard: &Plan) {
    // A shard that was idle, or began late, does not know that rounds were added once there were results.
    let is_rounds = |amendment: &&Amendment| matches!(amendment.change, Change::Rounds { .. });
    let age = |plan: &Plan| {
        let late = plan.amendments.iter().filter(is_rounds).filter(|amendment| !amendment.before_results);
        (Reverse(plan.first_rounds().iter().sum::<u32>()), late.count())
    };
    if age(shard) > age(plan) {
        plan.amendments.retain(|amendment| !is_rounds(&amendment));
        plan.amendments.extend(shard.amendments.iter().filter(is_rounds).cloned());
    }
    for amendment in shard.amendments.iter().filter(|amendment| !is_rounds(amendment)) {
        let told = (amendment.before_results, amendment.change.to_string());
        if !plan.amendments.iter().any(|own| (own.before_results, own.change.to_string()) == told) {
            plan.amendments.push(amendment.clone());
            if let Change::Cap { to, .. } = amendment.change {
                plan.max_total_usd = to;
            }
        }
    }
}

fn copy(Batch { store: shard, plan, .. }: &Batch, out: &Store, interrupts: &Interrupts) -> Result<()> {
    let scratch = out.live();
    let take = |from: &RunFolder, to: &RunFolder| {
        let copy = RunFolder::staged_in(&scratch)?;
        fs::copy_tree(from.path(), copy.path(), fs::copy_file)?;
        to.absorb(&copy, &scratch)
    };
    // A run that was under way when its shard died was paid for too.
    let take_attempts = |from: &RunFolder, to: &RunFolder, arm: Option<&str>, is_over: bool| {
        let Some(attempt) = (!is_over).then(|| trial::remains(plan, from, arm)).flatten() else {
            return to.adopt_attempts(from, &scratch);
        };
        let copy = RunFolder::staged_in(&scratch)?;
        fs::copy_tree(from.path(), copy.path(), fs::copy_file)?;
        copy.set_aside(&attempt)?;
        to.adopt_attempts(&copy, &scratch)
    };
    vet_exports(shard, plan)?;
    out.copy_exports(plan, shard)?;
    for of in plan.possible_calibrations() {
        let (from, to) = (shard.calibration_run(of), out.calibration_run(of));
        match (shard.calibrated(of)?, out.calibrated(of)?) {
            (Some(first), None) => {
                shard.holds(from.path()).then(|| take(&from, &to)).transpose()?;
                fs::save(&out.calibration(of), &first)?;
            }
            (Some(other), Some(first)) if other.canary != first.canary => {
                let file = out.other_calibration(of, &other);
                file.parent().map_or(Ok(()), fs::create_dir)?;
                fs::save(&file, &other)?;
            }
            _ => {}
        }
        if shard.holds(from.path()) {
            take_attempts(&from, &to, of, shard.calibration(of).exists())?;
        }
    }
    let mut damaged = Vec::new();
    for id in plan.schedule() {
        let (from, to) = (shard.trial(&id), out.trial(&id));
        if interrupts.raised() {
            return Err(Error::Interrupted);
        } else if !shard.holds(from.path()) {
            continue;
        }
        let is_whole = |folder: &RunFolder| {
            folder.read_evidence().ok().flatten().is_some_and(|evidence| {
                let agent = plan.agent_of(Some(&id.arm));
                let trace = grade::replay(&folder.stream(), plan, agent, &evidence.start.watch);
                grade::intact(&evidence, &trace, &folder.world()).is_ok()
            })
        };
        if !is_done(&from) || is_done(&to) && (is_whole(&to) || !is_whole(&from)) {
            take_attempts(&from, &to, Some(&id.arm), is_done(&from))?;
        } else {
            take(&from, &to)?;
            damaged.extend((!is_whole(&to)).then(|| id.to_string()));
        }
    }
    if !damaged.is_empty() {
        console::warn(format_args!(
            "{} has {} whose files have changed since they ran ({}). They keep their records, and cannot be graded again; move shards with tar, as a zip loses modes and links",
            shard.root().display(),
            count(damaged.len(), "trial"),
            some_of(&damaged)
        ));
    }
    Ok(())
}

/// The batch keeps one copy of each export, so its own report cannot tell of this.
pub(super) fn vet_exports(shard: &Store, plan: &Plan) -> Result<()> {
    for (arm, paths) in shard.verify_exports(plan, false)?.changed {
        console::warn(format_args!(
            "the export of {arm} has changed in {} ({}), so its trials there may have had other files",
            shard.root().display(),
            some_of(&paths)
        ));
    }
    Ok(())
}

fn missing(Batch { store, plan, .. }: &Batch, shards: &[Batch]) -> Vec<String> {
    let of = shards.iter().find_map(|shard| Some(shard.plan.shard.as_ref()?.of)).unwrap_or(1);
    let (dealing, mut lacking) = (plan.dealing(of), BTreeMap::<u32, Vec<String>>::new());
    for place in plan.planned().filter(|&place| !is_done(&store.trial(&plan.id(place)))) {
        lacking.entry(dealing(place)).or_default().push(plan.id(place).to_string());
    }
    let line = |(number, trials): (u32, Vec<String>)| {
        let trials = format!("{} ({})", count(trials.len(), "trial"), some_of(&trials));
        match shards
            .iter()
            .find(|shard| shard.plan.shard.as_ref().is_some_and(|shard| shard.number == number))
        {
            None => format!("shard {number}/{of} is missing, with {trials}; merge it into the same --out"),
            Some(shard) => format!(
                "shard {number}/{of} lacks {trials}; finish it with `pairtrial run --resume {}`, and merge it again",
                shell::quote(&shard.store.root().to_string_lossy())
            ),
        }
    };
    lacking.into_iter().map(line).collect()
}
