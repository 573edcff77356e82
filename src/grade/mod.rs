//! From evidence to a record. Grading needs no agent and changes nothing.

mod commands;
mod state;
mod validity;

use std::path::Path;

use tokio::task::block_in_place;

pub use self::state::GradeWorld;
pub use self::validity::{Validity, model_id};
use crate::driver::Kind;
use crate::error::{Error, Result};
use crate::fs::{self, Stored};
use crate::id::TOOL;
use crate::plan::Plan;
use crate::process::{Cut, Interrupts, helper};
use crate::record::{EXCERPT_CHARS, Evidence, Grade, Grades, Isolation, Mark, Outcome, Record, RunFacts};
use crate::task::{Check, Rule};
use crate::text::head;
use crate::trace::{Call, Reader, Trace, Watch};
use crate::world::{READ_DEADLINE, Snapshot, World};

/// Answers every check, from a finished world and the calls that led to it.
pub async fn checks(checks: &[Check], world: &World, snapshot: &Snapshot, calls: &[Call]) -> Result<Grades> {
    let mut grades = Grades::new();
    let (mut ids, mut rules, mut steps) = (Vec::new(), Vec::new(), None);
    for check in checks {
        match &check.rule {
            Rule::World(rule) => {
                ids.push(check.id.clone());
                rules.push(rule.clone());
            }
            Rule::Trace(rule) => {
                let grade = block_in_place(|| {
                    commands::grade(rule, steps.get_or_insert_with(|| commands::steps(calls)))
                });
                grades.insert(check.id.clone(), grade);
            }
        }
    }
    if !rules.is_empty() {
        let request = GradeWorld { world: world.clone(), snapshot: snapshot.named_by(checks), rules };
        let answer = helper::ask(&request, READ_DEADLINE, &Interrupts::never()).await?;
        let all_ungraded =
            |why| vec![Grade::new(Mark::Ungraded, format!("the grader {why}")); request.rules.len()];
        grades.extend(ids.into_iter().zip(answer.unwrap_or_else(all_ungraded)));
    }
    Ok(grades)
}

/// Reads a stored stream. Gives its trace and its SHA-256; a missing stream reads as an empty one.
pub fn replay(stream: &Path, agent: Kind, watch: &Watch) -> (Trace, String) {
    let mut reader = Reader::new(agent.decoder(), watch.clone());
    let _ = block_in_place(|| fs::stream(stream, |piece| reader.feed(piece)));
    reader.finish()
}

/// Grades one trial. `stream` is its trace and digest, and `world` is where its world now lies.
pub async fn record(
    plan: &Plan,
    evidence: &Evidence,
    stream: &(Trace, String),
    world: &Path,
) -> Result<Record> {
    let Evidence { trial, start, aftermath, .. } = evidence;
    let (trace, digest) = stream;
    let (task, arm) =
        plan.trial(trial).ok_or_else(|| Error::Internal(format!("{trial} is not in the plan")))?;
    let mut validity = Validity::of(trace, &start.expected, aftermath, plan.expect_hook_output.as_deref());

    // An absent world would pass every check that looks for an absence.
    let damage = if *digest != aftermath.stream_sha256 {
        Some("stream.jsonl is missing or has changed since the run")
    } else {
        (!fs::is_real_dir(world)).then_some("the trial's world is missing")
    };
    let grades = if let Some(damage) = damage {
        validity = Validity::default();
        validity.add(Outcome::Contaminated, "evidence_damaged", damage);
        task.checks.iter().map(|check| (check.id.clone(), Grade::new(Mark::Ungraded, damage))).collect()
    } else {
        let world = World { root: world.to_owned(), seen_at: start.world.clone() };
        checks(&task.checks, &world, &start.snapshot, &trace.calls).await?
    };
    let any = |mark| grades.values().any(|grade: &Grade| grade.result == mark);
    let passed = match validity.outcome {
        Outcome::Graded if any(Mark::Fail) => Some(false),
        Outcome::Graded => (!any(Mark::Ungraded)).then_some(true),
        Outcome::Limit => Some(false),
        Outcome::Contaminated | Outcome::Infrastructure => None,
    };

    let session = trace.sessions.first();
    let plugins = session.and_then(|session| session.plugins.as_ref());
    let hooks: std::collections::BTreeSet<_> = trace.hooks.iter().map(|(name, _)| name.clone()).collect();
    Ok(Record {
        trial: trial.clone(),
        treatment: arm.treatment().to_owned(),
        plan_hash: plan.hash.clone(),
        checks_hash: plan.checks_hash(task),
        graded_by: TOOL.to_owned(),
        outcome: validity.outcome,
        passed,
        valid: validity.outcome == Outcome::Graded,
        invalid_reasons: validity.reasons,
        cause: validity.cause,
        suspect_paths: trace.suspects.clone(),
        isolation: Isolation {
            hooks: hooks.into_iter().collect(),
            model: session.and_then(|session| session.model.clone()),
            plugins: plugins.map(|plugins| plugins.iter().map(|plugin| plugin.name.clone()).collect()),
            used_login: start.used_login,
        },
        sandbox: plan.sandbox.as_str().to_owned(),
        checks: grades,
        cost_usd: trace.cost_usd(),
        tokens: trace.finish.as_ref().and_then(|finish| finish.tokens),
        turns: trace.turns,
        continuations: trace.results.checked_sub(1),
        seconds: aftermath.ending.seconds,
        // A death by signal is its negated number, as in version 1.
        exit_code: aftermath.ending.exit_code.or(aftermath.ending.signal.map(|signal| -signal)),
        run: RunFacts {
            timed_out: aftermath.ending.cut == Some(Cut::Timeout),
            cleanup_confirmed: aftermath.ending.cleanup_confirmed,
            export_changes: aftermath.export_changes.clone(),
            transcripts: aftermath.transcripts.clone(),
            session_files: aftermath.session_files.clone(),
            evidence_version: Evidence::FORMAT,
            agent_version: start.agent_version.clone(),
        },
        canary: start.watch.canary.clone(),
        snapshot: start.snapshot.named_by(&task.checks),
        plugin_dir: start.expected.plugin.as_ref().map(|plugin| plugin.dir.clone()),
        max_utilization: trace.usage.map(|usage| usage.share),
        skills_invoked: trace.skills_invoked(),
        bash_commands: trace.shell_calls().count(),
        result_excerpt: trace.reply().map(|reply| head(reply, EXCERPT_CHARS).to_owned()),
    })
}
