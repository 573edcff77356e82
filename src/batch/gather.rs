//! Reads what a batch holds, and grades whatever lacks a current record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::dispatch::MAX_TRIES;
use crate::error::{Error, Result, refuse};
use crate::fs::{self, Found};
use crate::id::TrialId;
use crate::plan::{Change, Plan};
use crate::process::{Interrupts, cores, each};
use crate::record::{Evidence, Ledger, Record};
use crate::store::{RunFolder, Store};
use crate::{console, grade, trial};

#[derive(Clone, Copy, PartialEq)]
pub enum Grading {
    /// Where a record is missing, damaged, or from other checks.
    Needed,
    All,
    /// As `Needed`, but save nothing: another process holds the batch.
    ReadOnly,
}

/// Whether a trial has been paid for, and must never run again.
pub fn is_done(folder: &RunFolder) -> bool {
    folder.evidence().exists() || folder.record().exists()
}

/// Refuses a record or evidence from another plan, or at the wrong path.
fn belongs(store: &Store, plan: &Plan, file: &Path, trial: &TrialId, plan_hash: &str) -> Result<()> {
    if plan_hash != plan.hash {
        refuse!("{} is from another plan; move its folder out of the batch", file.display());
    }
    if plan.trial(trial).is_none() || file.parent() != Some(store.trial(trial).path()) {
        refuse!(
            "{} is for {trial}, which does not belong at that path; move its folder out of the batch",
            file.display()
        );
    }
    Ok(())
}

fn evidence(store: &Store, plan: &Plan, folder: &RunFolder) -> Result<Evidence> {
    let file = folder.evidence();
    let Some(evidence) = fs::load::<Evidence>(&file)? else {
        refuse!(
            "{} is missing, so that trial cannot be graded; restore it, or remove its folder to run it again",
            file.display()
        );
    };
    belongs(store, plan, &file, &evidence.trial, &evidence.plan_hash).map(|()| evidence)
}

/// Refuses corrected checks that name what the stored worlds never had.
pub fn vet_changes<'a>(store: &Store, plan: &Plan, changes: impl Iterator<Item = &'a Change>) -> Result<()> {
    let schedule = plan.possible_trials();
    let mut problems = Vec::new();
    for change in changes {
        let Change::Checks { task, .. } = change else { continue };
        let mut folders = schedule.iter().filter(|id| id.task == *task).map(|id| store.trial(id));
        if let (Some(task), Some(folder)) = (plan.task(task), folders.find(is_done)) {
            let gaps = evidence(store, plan, &folder)?.start.snapshot.gaps(&task.checks);
            problems.extend(gaps.iter().map(|gap| format!("{}: {gap}", task.id)));
        }
    }
    Error::from_problems(problems)
}

pub async fn ledger(store: &Store, plan: &Plan, grading: Grading, interrupts: &Interrupts) -> Result<Ledger> {
    let hashes: BTreeMap<&str, String> =
        plan.tasks.iter().map(|task| (task.id.as_str(), plan.checks_hash(task))).collect();
    let mut attempts = store.calibration_run().attempts()?;
    let (mut records, mut ungraded, mut exhausted) = (Vec::new(), Vec::new(), BTreeSet::new());
    for folder in store.trial_folders() {
        let tried = folder.attempts()?;
        exhausted.extend(
            (tried.iter().filter(|attempt| attempt.was_retried()).count() >= MAX_TRIES && !is_done(&folder))
                .then(|| folder.path().to_owned()),
        );
        attempts.extend(tried);
        let mut current = None;
        match fs::find::<Record>(&folder.record())? {
            Found::Whole(record) => {
                belongs(store, plan, &folder.record(), &record.trial, &record.plan_hash)?;
                current = Some(record)
                    .filter(|record| hashes.get(record.trial.task.as_str()) == Some(&record.checks_hash));
            }
            Found::Damaged(why) => {
                console::warn(format_args!(
                    "{} is damaged ({why}); grading its evidence again",
                    folder.record().display()
                ));
            }
            Found::Nothing if !is_done(&folder) => continue,
            Found::Nothing => {}
        }
        match current {
            Some(record) if grading != Grading::All => records.push(record),
            current => ungraded.push((folder, current)),
        }
    }

    let shared = Arc::new((store.clone(), plan.clone(), interrupts.clone()));
    let grade_one = |(folder, current): (RunFolder, Option<Record>)| {
        let shared = Arc::clone(&shared);
        async move {
            let (store, plan, interrupts) = &*shared;
            if interrupts.raised() {
                return Err(Error::Interrupted);
            }
            let evidence = evidence(store, plan, &folder)?;
            let (trace, world) =
                (grade::replay(&folder.stream(), plan, &evidence.start.watch), folder.world());
            let damage = grade::damage(&evidence, &trace, &world);
            if let Some(damage) = damage {
                let then = if current.is_some() { "its record stays as it was" } else { "it is not scored" };
                console::warn(format_args!("{} cannot be graded again, as {damage}; {then}", evidence.trial));
                if let Some(record) = current {
                    return Ok(record);
                }
            }
            let record =
                grade::record(plan, &evidence, &trace, damage.map_or(Ok(&world), Err), Default::default())
                    .await?;
            if grading != Grading::ReadOnly {
                fs::save(&folder.record(), &record)?;
            }
            Ok(record)
        }
    };
    records.extend(each(ungraded, cores(), grade_one).await?);
    let order: BTreeMap<TrialId, usize> = plan.possible_trials().into_iter().zip(0..).collect();
    records.sort_by_cached_key(|record| order.get(&record.trial).copied());
    // With no one else at work, an unfinished run is a dead one, and its cost belongs in the total.
    for id in order.keys().filter(|id| grading != Grading::ReadOnly && !is_done(&store.trial(id))) {
        attempts.extend(trial::remains(plan, &store.trial(id), Some(&id.arm)));
    }
    let given_up = order.into_keys().filter(|id| exhausted.contains(store.trial(id).path())).collect();
    Ok(Ledger { records, attempts, given_up, calibration: fs::load(&store.calibration())? })
}
