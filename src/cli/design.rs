//! `--fixed`, `--target` and `--gate`.

use std::collections::BTreeMap;

use super::Form;
use super::flags::Flags;
use crate::analysis::Prospects;
use crate::design::{Design, Gate, Stopping};
use crate::error::{Result, refuse};
use crate::plan::Plan;
use crate::store::Store;
use crate::task::{self, Sourced};

fn target(flags: &Flags) -> Vec<String> {
    let mut target: Vec<String> = flags.target.iter().map(|id| id.trim().to_owned()).collect();
    target.sort();
    target.dedup();
    target
}

/// The design that the flags ask for.
pub fn wanted(flags: &Flags, form: Form, tasks: &[Sourced]) -> Result<Design> {
    let target = target(flags);
    task::vet_ids("--target", tasks, &target)?;
    let (mut suites, mut gates) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let here = std::env::current_dir().unwrap_or_default();
    for Sourced { task, origin, .. } in tasks {
        let name = origin.suite.strip_prefix(&here).unwrap_or(&origin.suite).display().to_string();
        suites.entry(if name.is_empty() { ".".to_owned() } else { name }).or_default().push(task.id.clone());
    }
    for gate in &flags.gate {
        gates.extend((!gates.contains(gate)).then_some(*gate));
    }
    let stopping =
        if flags.fixed || flags.cluster.divides() || form == Form::FlagsOnly && flags.resume.is_none() {
            Stopping::Fixed
        } else {
            Stopping::Early
        };
    Ok(Design { stopping, target, suites, gates })
}

/// Refuses a design that could not do what it seems to. `plan` only warns of a gate that could
/// never be met either, since it is there to say what would be enough.
pub fn vet(plan: &Plan, spending: bool) -> Result<Prospects> {
    let plan = &plan.whole();
    plan.vet_agents()?;
    plan.triggers.iter().try_for_each(|_| crate::triggers::vet(plan))?;
    let design = &plan.design;
    if plan.pairs().is_empty() && !(design.gates.is_empty() && design.target.is_empty()) {
        refuse!("--gate and --target need two arms to compare; name another with --arms");
    }
    let prospects = Prospects::of(plan);
    if let Some(gate) =
        prospects.never_failed.iter().find(|gate| spending || !prospects.never_met.contains(gate))
    {
        let fix = match gate {
            Gate::NoWorse(_) | Gate::AtMost(..) => "raise --samples, or tighten it",
            _ => "raise --samples",
        };
        refuse!("no result of this plan could fail the gate {gate}, so it would test nothing; {fix}");
    }
    Ok(prospects)
}

/// The fewest rounds in which some result of the plan's tasks could give a verdict.
pub fn rounds_for_a_verdict(plan: &Plan) -> u32 {
    let could = |&samples: &u32| {
        let tasks = plan.tasks.iter().map(|task| task::Task { samples, ..task.clone() }).collect();
        !Prospects::of(&Plan { tasks, amendments: Vec::new(), ..plan.clone() }).no_verdict
    };
    (1..task::DEFAULT_SAMPLES).find(could).unwrap_or(task::DEFAULT_SAMPLES)
}

/// To report with a gate that the batch lacks would pass without having tried it.
pub fn vet_unchanged(flags: &Flags, store: &Store) -> Result<()> {
    if flags.gate.is_empty() && flags.target.is_empty() {
        return Ok(());
    }
    let design = store.existing_plan()?.design;
    if let Some(gate) = flags.gate.iter().find(|gate| !design.gates.contains(gate)) {
        refuse!("this batch has no gate {gate}; set it with `pairtrial run --resume BATCH --gate {gate}`");
    } else if !flags.target.is_empty() && target(flags) != design.target {
        refuse!("--target differs from this batch's, which was frozen before it ran; leave it out");
    }
    Ok(())
}
