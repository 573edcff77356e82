//! Whether some batches are parts of one experiment. Nothing here writes.

use std::collections::BTreeMap;

use crate::batch::{Batch, is_done};
use crate::error::{Error, Result};
use crate::fs;
use crate::id::TrialId;
use crate::plan::Plan;
use crate::record::Calibration;
use crate::text::{count, some_of};

/// Beyond the hash, whatever bears on the verdict.
fn differences(ours: &Plan, theirs: &Plan) -> Vec<String> {
    let (a, b) = (ours.whole(), theirs.whole());
    if (&a.hash, a.simulated) != (&b.hash, b.simulated) {
        return Some(a.differences(&b))
            .filter(|found| !found.is_empty())
            .unwrap_or(vec!["its hash".to_owned()]);
    }
    let sorted_gates = |plan: &Plan| {
        let mut gates: Vec<_> = plan.design.gates.iter().map(ToString::to_string).collect();
        gates.sort();
        gates
    };
    let counts = ours.shard.as_ref().zip(theirs.shard.as_ref());
    let settings = [
        ("the number of shards", counts.is_none_or(|(ours, theirs)| ours.of == theirs.of)),
        ("whether it may stop early", a.design.stopping == b.design.stopping),
        ("--target", a.design.target == b.design.target),
        ("--gate", sorted_gates(&a) == sorted_gates(&b)),
        ("--compare", a.pairs() == b.pairs()),
    ];
    let mut found: Vec<String> =
        settings.iter().filter(|(_, same)| !same).map(|(name, _)| name.to_string()).collect();
    let pairs = || a.tasks.iter().filter_map(|task| Some((task, b.task(&task.id)?)));
    if pairs().any(|(task, other)| task.samples != other.samples) {
        found.push("the rounds".to_owned());
    }
    let regraded = pairs().filter(|(task, other)| {
        (a.checks_hash(task), task.digest()) != (b.checks_hash(other), other.digest())
    });
    found.extend(regraded.map(|(task, _)| format!("the checks of {}", task.id)));
    found
}

fn name(batch: &Batch) -> std::path::Display<'_> {
    batch.store.root().display()
}

/// Refuses `batches` unless they have one plan and one model, and never two accounts of a trial.
pub fn vet(batches: &[&Batch]) -> Result<()> {
    let Some((first, others)) = batches.split_first() else { return Ok(()) };
    // A shard, if there is one, as only a shard knows how many there are.
    let model = batches.iter().find(|batch| batch.plan.shard.is_some()).unwrap_or(first);
    let unlike = batches.iter().filter_map(|other| {
        let found = Some(differences(&model.plan, &other.plan)).filter(|found| !found.is_empty())?;
        Some(format!(
            "{} has another plan than {}, and differs in {}; give every shard the same command, files and version",
            name(other),
            name(model),
            some_of(&found)
        ))
    });
    Error::from_problems(unlike.collect())?;
    let mut problems = Vec::new();
    if !others.is_empty() {
        problems.extend(other_models(batches)?);
        problems.extend(rival_evidence(batches));
    }
    Error::from_problems(problems)
}

/// An alias may have moved between one shard and the next.
fn other_models(batches: &[&Batch]) -> Result<Vec<String>> {
    let (plan, mut problems) = (&batches[0].plan, Vec::new());
    for of in plan.calibrations() {
        let ran =
            |found: Calibration| match found.agent_version.filter(|v| !plan.agent_of(of).kind.is_real(v)) {
                Some(_) => format!("{} through a stand-in", found.model),
                None => found.model,
            };
        let mut first = None;
        for batch in batches {
            let Some(model) = batch.store.calibrated(of)?.map(ran) else { continue };
            let (other, wanted) = first.get_or_insert((batch, model.clone()));
            problems.extend((model != *wanted).then(|| {
                format!(
                    "{} ran {model}, and {} ran {wanted}; run one again with the other's model",
                    name(batch),
                    name(other)
                )
            }));
        }
    }
    Ok(problems)
}

/// To take either of two runs of one trial would be to choose its result.
fn rival_evidence(batches: &[&Batch]) -> Vec<String> {
    let (mut seen, mut rivals) = (BTreeMap::<TrialId, (usize, _)>::new(), BTreeMap::<_, Vec<String>>::new());
    for (index, batch) in batches.iter().enumerate() {
        for id in batch.plan.possible_trials().into_iter().filter(|id| is_done(&batch.store.trial(id))) {
            let digest = fs::sha256(&batch.store.trial(&id).evidence()).ok();
            let (first, known) = seen.entry(id.clone()).or_insert((index, digest.clone()));
            if *known != digest {
                rivals.entry((*first, index)).or_default().push(id.to_string());
            }
        }
    }
    let problem = |((a, b), trials): ((usize, usize), Vec<String>)| {
        format!(
            "{} and {} have different evidence for {} ({}), which must have been run twice; leave out whichever ran later",
            name(batches[a]),
            name(batches[b]),
            count(trials.len(), "trial"),
            some_of(&trials)
        )
    };
    rivals.into_iter().map(problem).collect()
}
