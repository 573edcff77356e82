//! What a dead runner left: finished runs are kept, and the rest are set aside with their cost.

use std::path::Path;

use super::aftermath::{self, Remains};
use super::{Context, Setback};
use crate::error::Result;
use crate::grade::{self, Validity};
use crate::id::TrialId;
use crate::plan::Plan;

use crate::record::{Attempt, Evidence, Outcome, Underway};
use crate::store::RunFolder;
use crate::trace::{End, Watch};
use crate::world::Workspace;
use crate::{console, fs};

/// The run that was under way in `folder` when its runner died, if there was one.
pub fn remains(plan: &Plan, folder: &RunFolder, arm: Option<&str>) -> Option<Attempt> {
    let trace = folder
        .stream()
        .exists()
        .then(|| grade::replay(&folder.stream(), plan, plan.agent_of(arm), &Watch::default()))?;
    Some(Setback::because(arm, "runner_died", "pairtrial stopped during the run", &trace).attempt)
}

/// Settles a trial that has no evidence.
pub fn recover(context: &Context, id: &TrialId) -> Result<()> {
    let folder = context.store.trial(id);
    if let Some(evidence) = finished(context, id, &folder)? {
        fs::save(&folder.evidence(), &evidence)?;
        console::note(format_args!("{id} had finished when pairtrial stopped, and is kept"));
    } else if let Some(attempt) = remains(&context.plan, &folder, Some(&id.arm)) {
        folder.set_aside(&attempt)?;
    }
    fs::remove(&folder.underway())
}

/// Settles a calibration that has not passed.
pub fn recover_calibration(context: &Context, of: Option<&str>) -> Result<()> {
    let folder = context.store.calibration_run(of);
    remains(&context.plan, &folder, of).iter().try_for_each(|attempt| folder.set_aside(attempt))?;
    fs::remove(&folder.underway())
}

/// The evidence of a run whose agent had given its last word.
fn finished(context: &Context, id: &TrialId, folder: &RunFolder) -> Result<Option<Evidence>> {
    let fs::Found::Whole(Underway { workspace, start, fingerprint, ending, open_ended }) =
        fs::find(&folder.underway())?
    else {
        return Ok(None);
    };
    let agent = context.plan.agent_of(Some(&id.arm));
    let (driver, trace) =
        (context.drivers.of(agent)?, grade::replay(&folder.stream(), &context.plan, agent, &start.watch));
    let said_so = !open_ended
        && trace.finish.as_ref().is_some_and(|finish| matches!(finish.end, End::Completed | End::Limit(_)));
    let name = Path::new(&workspace).file_name().unwrap_or_default();
    let workspace = Workspace::reopen(context.store.live().join(name), &context.host);
    let has_world = workspace.world().root.exists() || folder.world().exists();
    if !(ending.is_some() || said_so && !trace.active_after_finish)
        || !workspace.home().exists()
        || !has_world
    {
        return Ok(None);
    }
    let mut ending = ending.unwrap_or_default();
    if ending.seconds.is_none() {
        // The runner did not see it end.
        ending.cleanup_confirmed = workspace.wait_until_idle();
    }
    let secrets = context.plan.task(&id.task).map(|task| context.secrets(&**driver, task));
    let secrets = secrets.filter(|secrets| secrets.fingerprint(&start.watch.canary) == fingerprint);
    let remains = Remains {
        agent,
        secrets,
        workspace: &workspace,
        folder,
        export: context.exports.get(&id.arm),
        ending,
        trace: &trace,
        stderr: String::new(),
    };
    let aftermath = aftermath::collect(context, remains)?;
    let outcome = Validity::of(&trace, &start.expected, &aftermath, None).outcome;
    let evidence =
        Evidence { trial: id.clone(), plan_hash: context.plan.hash.clone(), start, aftermath, slimmed: None };
    Ok((outcome != Outcome::Infrastructure).then_some(evidence))
}
