//! Calibration: one run with instruction files on. If its canary does not show, then the canary's
//! absence from the trials would prove nothing.

use super::{Context, Job, Ran, Setback, attend};
use crate::driver::Feature;
use crate::error::Result;
use crate::grade::model_id;
use crate::record::{Calibration, EXCERPT_CHARS, Expected, Outcome};
use crate::task::Task;
use crate::text::head;
use crate::trace::Fault;
use crate::{console, fs};

fn task() -> Task {
    Task {
        samples: 1,
        timeout_seconds: 120,
        cwd: "app".to_owned(),
        setup: vec!["git init -q app".to_owned()],
        ..Task::new("calibration", "Reply with one short greeting. Use no tools.")
    }
}

/// Gives a calibration that fired, or the setback that stands in its place. `of` is as in
/// [`crate::plan::Plan::calibration_of`].
pub async fn calibrate(context: &Context, of: Option<&str>) -> Result<Result<Calibration, Setback>> {
    let agent = context.plan.agent_of(of);
    let (folder, asked) = (context.store.calibration_run(of), &agent.model);
    let job = Job {
        task: &task(),
        agent,
        arm: None,
        sample: 1,
        model: asked,
        expected: Expected::default(),
        folder: &folder,
    };
    let Ran { start, trace, mut validity, mut workspace, .. } = match attend(context, job).await? {
        Ok(ran) => ran,
        Err(setback) => return Ok(Err(setback)),
    };
    workspace.spare(false);
    fs::remove(&folder.underway())?;
    let session = trace.sessions.first();
    let reported = session.and_then(|session| session.model.as_deref()).unwrap_or(asked);
    let Some(model) = resolve(asked, reported, agent.kind.full_name_prefix) else {
        let cause = format!("asked for {asked}, the agent ran {reported}");
        return Setback {
            fault: Some(Fault::UnknownModel),
            ..Setback::because(None, "model_mismatch", &cause, &trace)
        }
        .set_aside(&folder)
        .map(Err);
    };
    let waived = !agent.kind.has(Feature::Canary) && trace.is_complete();
    let calibration = Calibration {
        waived,
        agent_version: Some(start.agent_version),
        fired: trace.canary_seen,
        canary: start.watch.canary,
        model,
        skills: session.and_then(|session| session.skills.clone()).unwrap_or_default(),
        cost_usd: trace.cost_usd().filter(|_| trace.canary_seen || waived),
        result_excerpt: trace.reply().map(|reply| head(reply, EXCERPT_CHARS).to_owned()),
    };
    fs::save(&context.store.calibration(of), &calibration)?;
    if calibration.passed() {
        if calibration.cost_usd.is_none() && agent.kind.has(Feature::SomeCosts) {
            console::warn(context.plan.unpriced_warning(agent));
        }
        context.plan.unproven_instructions(of).filter(|_| !calibration.fired).for_each(console::warn);
        validity.reasons.retain(|reason| reason != "instruction_file_canary_seen");
        if !validity.reasons.is_empty() {
            console::warn(format_args!(
                "calibration had faults that would make a trial invalid: {}",
                validity.reasons.join(", ")
            ));
        }
        return Ok(Ok(calibration));
    }
    let reply = format!("the reply was {:?}", calibration.result_excerpt.unwrap_or_default());
    validity.add(Outcome::Limit, "canary_not_seen", &reply);
    Setback::new(None, validity, &trace).set_aside(&folder).map(Err)
}

/// The name to give every trial, so that an alias cannot move under a batch.
/// `None` is the wrong model: a cloud may add a prefix to a full name, but nothing else may change.
fn resolve(asked: &str, reported: &str, full_name_prefix: Option<&str>) -> Option<String> {
    let id = model_id(asked);
    (reported.contains(id) || full_name_prefix.is_none_or(|prefix| !id.starts_with(prefix)))
        .then(|| format!("{}{}", model_id(reported), &asked[id.len()..]))
}

#[cfg(test)]
mod tests {
    fn resolve(asked: &str, reported: &str) -> Option<String> {
        super::resolve(asked, reported, Some("claude-"))
    }

    #[test]
    fn aliases_resolve_and_full_names_hold() {
        assert_eq!(resolve("sonnet", "claude-sonnet-5-6").unwrap(), "claude-sonnet-5-6");
        assert_eq!(resolve("sonnet[1m]", "claude-sonnet-5-6").unwrap(), "claude-sonnet-5-6[1m]");
        assert_eq!(
            resolve("claude-opus-5-5", "us.anthropic.claude-opus-5-5").unwrap(),
            "us.anthropic.claude-opus-5-5"
        );
        assert_eq!(resolve("claude-opus-5-5", "claude-haiku-5-5"), None);
        assert_eq!(super::resolve("claude-opus", "other", None).unwrap(), "other");
    }
}
