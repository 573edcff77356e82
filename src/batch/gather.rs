//! Reads what a batch holds, and grades whatever lacks a current record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::dispatch::MAX_TRIES;
use crate::error::{Error, Result, refuse};
use crate::fs::{self, Found};
use crate::id::TrialId;
use crate::plan::{Change, Plan, criteria};
use crate::process::{Interrupts, cores, each};
use crate::record::{Answers, Attempt, Evidence, JudgeSpend, Ledger, Mark, Record};
use crate::store::{RunFolder, Store};
use crate::trial::{Examined, Examiner};
use crate::{console, grade, trial};

#[derive(Clone, Copy, PartialEq)]
pub enum Grading {
    /// Where a record is missing, damaged, or from other checks.
    Needed,
    All,
    /// As `Needed`, but save nothing: another process holds the batch.
    ReadOnly,
    /// As `All`, but save nothing: to learn what a regrade would have to ask.
    Rehearsal,
}

/// Whether the judge failed on a check of this record, and so should be asked again.
fn judge_failed(plan: &Plan, record: &Record, answers: &Answers) -> bool {
    let mut judged = plan.task(&record.trial.task).into_iter().flat_map(criteria);
    let ungraded = record.marked(Mark::Ungraded);
    record.valid && !answers.failures.is_empty() && judged.any(|(check, _)| ungraded.contains(&&*check.id))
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
    let Some(evidence) = folder.read_evidence()? else {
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

/// Starts no verifier and calls no judge.
pub async fn ledger(store: &Store, plan: &Plan, grading: Grading, interrupts: &Interrupts) -> Result<Ledger> {
    gather(store, plan, grading, None, interrupts).await
}

/// Also puts the questions that are owed, and again those on which the judge failed.
pub async fn examined(
    store: &Store,
    plan: &Plan,
    grading: Grading,
    examiner: &Arc<Examiner>,
) -> Result<Ledger> {
    gather(store, plan, grading, Some(Arc::clone(examiner)), &examiner.host.interrupts).await
}

async fn gather(
    store: &Store,
    plan: &Plan,
    grading: Grading,
    examiner: Option<Arc<Examiner>>,
    interrupts: &Interrupts,
) -> Result<Ledger> {
    let saves = matches!(grading, Grading::Needed | Grading::All);
    let has_judge = examiner.as_ref().is_some_and(|examiner| examiner.judge.is_some());
    let answers = |folder: &RunFolder| fs::load::<Answers>(&folder.answers()).map(Option::unwrap_or_default);
    let (mut owed, mut for_the_judge) = (Vec::new(), 0);
    let hashes: BTreeMap<&str, String> =
        plan.tasks.iter().map(|task| (task.id.as_str(), plan.checks_hash(task))).collect();
    let (mut attempts, mut calibrations, mut other_calibrations) = (Vec::new(), BTreeMap::new(), Vec::new());
    for of in plan.possible_calibrations() {
        let arm = of.map(String::from);
        // With its arm, an attempt is held against the cap as that arm's agent would be.
        let tried = store.calibration_run(of).attempts()?.into_iter();
        attempts.extend(tried.map(|attempt| Attempt { arm: arm.clone(), ..attempt }));
        other_calibrations
            .extend(store.other_calibrations(of)?.into_iter().map(|other| (arm.clone(), other)));
        calibrations.extend(fs::load(&store.calibration(of))?.map(|calibration| (arm, calibration)));
    }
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
        let stored = answers(&folder)?;
        let failed = current.as_ref().is_some_and(|record| judge_failed(plan, record, &stored));
        match current {
            Some(record)
                if matches!(grading, Grading::Needed | Grading::ReadOnly) && !(failed && has_judge) =>
            {
                for_the_judge += usize::from(failed);
                records.push(record);
            }
            current => ungraded.push((folder, current)),
        }
    }

    let shared = Arc::new((store.clone(), plan.clone(), interrupts.clone(), examiner));
    let grade_one = |(folder, current): (RunFolder, Option<Record>)| {
        let shared = Arc::clone(&shared);
        async move {
            let (store, plan, interrupts, examiner) = &*shared;
            if interrupts.raised() {
                return Err(Error::Interrupted);
            }
            let evidence = evidence(store, plan, &folder)?;
            let agent = plan.agent_of(Some(&evidence.trial.arm));
            let trace = grade::replay(&folder.stream(), plan, agent, &evidence.start.watch);
            let world = grade::intact(&evidence, &trace, &folder.world());
            if let Err(damage) = world {
                let then = if current.is_some() { "its record stays as it was" } else { "it is not scored" };
                if grading != Grading::Rehearsal {
                    console::warn(format_args!(
                        "{} cannot be graded again, as {damage}; {then}",
                        evidence.trial
                    ));
                }
                if let Some(record) = current {
                    return Ok(Examined { record, owed: false, for_the_judge: false });
                }
            }
            let world = world.as_ref().map_err(|damage| *damage);
            let examined =
                trial::examine(plan, &folder, (&evidence, &trace), world, examiner.as_deref()).await?;
            match (examined.owed, current) {
                // Its answers are gone, and the record is all that is left of them.
                (true, Some(record)) => return Ok(Examined { record, owed: false, ..examined }),
                (true, None) if saves => fs::remove(&folder.record())?,
                (false, _) if saves => {
                    fs::refresh(&folder.record(), fs::to_json(&fs::versioned(&examined.record))?.as_bytes())?
                }
                _ => {}
            }
            Ok(examined)
        }
    };
    // More than the cores, as each waits a while for its helper. A verifier may want a core to itself.
    let jobs = match () {
        () if has_judge => plan.runner.jobs.max(1),
        () if plan.has_verifiers() => cores(),
        () => 2 * cores(),
    };
    for examined in each(ungraded, jobs, grade_one).await? {
        for_the_judge += usize::from(examined.for_the_judge);
        if examined.owed { &mut owed } else { &mut records }.push(examined.record);
    }
    let mut judge = JudgeSpend::default();
    for folder in store.trial_folders() {
        answers(&folder)?.calls.iter().for_each(|call| judge.add(call));
    }
    let order: BTreeMap<TrialId, usize> = plan.possible_trials().into_iter().zip(0..).collect();
    records.sort_by_cached_key(|record| order.get(&record.trial).copied());
    // With no one else at work, an unfinished run is a dead one, and its cost belongs in the total.
    for id in order.keys().filter(|id| saves && !is_done(&store.trial(id))) {
        attempts.extend(trial::remains(plan, &store.trial(id), Some(&id.arm)));
    }
    let given_up = order.into_keys().filter(|id| exhausted.contains(store.trial(id).path())).collect();
    Ok(Ledger { records, attempts, given_up, calibrations, other_calibrations, owed, for_the_judge, judge })
}
