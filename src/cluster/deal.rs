//! Dividing a batch's remaining trials, and what is left of its caps, between the shards of a job.

use crate::batch::Stop;
use crate::error::Result;
use crate::id::TrialId;
use crate::plan::{Given, JudgeSettings, Plan, Shard};
use crate::report::Results;

/// The plan of each shard. There are fewer than `most` if the work, or what is left of a cap, would not go round.
pub fn deal(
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
pub fn divide(runs: usize, plans: &[Plan]) -> Vec<usize> {
    let trials: Vec<usize> = plans.iter().map(|plan| plan.planned().count()).collect();
    match runs.checked_sub(trials.iter().sum()) {
        Some(spare) => trials.iter().map(|own| own + spare / plans.len()).collect(),
        None => vec![runs / plans.len(); plans.len()],
    }
}
