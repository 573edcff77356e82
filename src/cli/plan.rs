//! `plan`: what a batch would run, cost and detect.

use super::flags::Flags;
use super::resolve::{self, Resolved};
use super::run::{nothing_changed, too_many_runs};
use super::{Exit, Form, design, judge};
use crate::analysis::{Outlook, USUAL_GAIN};
use crate::batch::Access;
use crate::design::Gate;
use crate::error::Result;
use crate::process::Interrupts;
use crate::report::{self};
use crate::{console, fs};

pub async fn run(flags: &Flags, form: Form, interrupts: Interrupts) -> Result<Exit> {
    let Some(Resolved { batch, tasks, .. }) = resolve::batch(flags, form, Access::Look, &interrupts).await?
    else {
        return nothing_changed(flags);
    };
    let (plan, to_do) = (&batch.plan, batch.runs_to_do(&interrupts).await?);
    let prospects = design::vet(plan, false)?;
    super::cluster::vet(flags, plan)?;
    let warnings = plan
        .whole()
        .warnings()
        .into_iter()
        .chain(prospects.warnings(plan))
        .chain(prospects.few_tasks_warning());
    let warnings: Vec<String> =
        warnings.chain(judge::warning(plan)).chain(too_many_runs(flags, form, to_do)).collect();
    warnings.iter().for_each(console::warn);
    let gated = plan.design.gates.iter().find_map(|gate| match gate {
        Gate::Gain(points) if points.share() > 0.0 => Some(points.share()),
        _ => None,
    });
    let mut outlook = Outlook::of(
        plan,
        &resolve::earlier(&batch.plan, Some(&batch.store)),
        flags.detect.or(gated).unwrap_or(USUAL_GAIN),
    );
    if let Some(judge) = &mut outlook.judge {
        judge.waiting_trials = batch.trials_to_judge(&interrupts).await?;
    }
    console::result(&match flags.json {
        true => fs::to_json(&report::plan_json(
            plan,
            super::tasks::to_json(&tasks),
            batch.store.root(),
            &outlook,
            &warnings,
        ))?,
        false => report::plan_text(plan, batch.store.root(), to_do, &outlook),
    })?;
    Ok(Exit::Done)
}
