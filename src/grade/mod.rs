//! From evidence to a record. Grading needs no agent and changes nothing.

mod commands;
mod conduct;
mod files;
mod finding;
mod state;
mod trigger;
mod validity;
mod verifier;

use std::path::Path;

use tokio::task::block_in_place;

pub use self::conduct::Conduct;
use self::finding::Finding;
pub use self::state::GradeWorld;
pub use self::validity::{Validity, model_id};
pub use self::verifier::verify;

use crate::driver::Agent;
use crate::error::{Error, Result};
use crate::fs::{self, Stored};
use crate::id::TOOL;
use crate::plan::Plan;
use crate::process::{Cut, Interrupts, helper};
use crate::record::{EXCERPT_CHARS, Evidence, Grade, Grades, Isolation, Mark, Outcome, Record, RunFacts};
use crate::task::{Check, OutsideRule, Rule};
use crate::text::head;
use crate::trace::{Trace, Watch};
use crate::world::{READ_DEADLINE, Snapshot, World};

/// Answers every check, from a finished world and the run that led to it. `outside` has the answers
/// of verifiers and the judge, before any negation.
pub async fn checks(
    checks: &[Check],
    world: &World,
    snapshot: &Snapshot,
    conduct: Conduct<'_>,
    mut outside: Grades,
) -> Result<Grades> {
    let (mut grades, mut of_world, mut steps) = (Grades::new(), Vec::new(), None);
    for check in checks {
        let finding: Finding = match &check.rule {
            Rule::World(_) | Rule::Files(_) => {
                of_world.push(check.clone());
                continue;
            }
            Rule::Trace(rule) => block_in_place(|| {
                commands::grade(rule, steps.get_or_insert_with(|| commands::steps(conduct.calls))).into()
            }),
            Rule::Run(rule) => block_in_place(|| conduct.grade(rule).into()),
            Rule::Outside(rule) => match (outside.remove(&check.id), rule) {
                (Some(grade), OutsideRule::Command(_)) => verifier::finding(grade),
                (Some(grade), OutsideRule::Judge(_)) => grade.into(),
                (None, _) => Grade::new(Mark::Ungraded, "no grader answered it").into(),
            },
        };
        grades.insert(check.id.clone(), finding.grade(check.negated));
    }
    if !of_world.is_empty() {
        let needs_all = of_world.iter().any(|check| matches!(check.rule, Rule::Files(_)));
        let snapshot = if needs_all { snapshot.clone() } else { snapshot.named_by(checks) };
        let request = GradeWorld { world: world.clone(), snapshot, checks: of_world };
        let answer = helper::ask(&request, READ_DEADLINE, &Interrupts::never()).await?;
        let all_ungraded =
            |why| vec![Grade::new(Mark::Ungraded, format!("the grader {why}")); request.checks.len()];
        let ids = request.checks.iter().map(|check| check.id.clone());
        grades.extend(ids.zip(answer.unwrap_or_else(all_ungraded)));
    }
    Ok(grades)
}

/// Reads a stored stream. A missing one reads as an empty one.
pub fn replay(stream: &Path, plan: &Plan, agent: &Agent, watch: &Watch) -> Trace {
    let mut reader = agent.reader(watch.clone(), plan.limits.line_bytes);
    let _ = block_in_place(|| fs::stream(stream, |piece| reader.feed(piece)));
    reader.finish()
}

/// A trial's world, which is now in `folder`. The error is what has happened to that, or to its stream, since its
/// evidence was written.
pub fn intact(evidence: &Evidence, trace: &Trace, folder: &Path) -> Result<World, &'static str> {
    let world = World::at(folder, &evidence.start.world);
    let (outline, dropped) = match &evidence.slimmed {
        Some(slimmed) => (Some(&slimmed.world_outline), &slimmed.dropped[..]),
        None => (evidence.aftermath.world_outline.as_ref(), &[][..]),
    };
    let mut is_plain = outline.is_some() && dropped.is_empty();
    let see = |entry: &fs::Entry, _| is_plain &= entry.kind.is_file() || entry.kind.is_dir();
    if trace.sha256 != evidence.aftermath.stream_sha256 {
        Err("its stream.jsonl is missing or has changed")
    } else if !fs::is_real_dir(&world.root) {
        // An absent world would pass every check that looks for an absence.
        Err("its world is missing")
    } else if outline.is_some_and(|outline| *outline != block_in_place(|| world.outline(dropped, see))) {
        Err("its world has changed")
    } else {
        Ok(World { is_plain, ..world })
    }
}

/// Grades one trial from its `world`, or with none, notes why it is not [`intact`]. `outside` has the answers of
/// verifiers and the judge, before any negation.
pub async fn record(
    plan: &Plan,
    evidence: &Evidence,
    trace: &Trace,
    world: Result<&World, &str>,
    outside: Grades,
) -> Result<Record> {
    let Evidence { trial, start, aftermath, .. } = evidence;
    let (task, arm) =
        plan.trial(trial).ok_or_else(|| Error::Internal(format!("{trial} is not in the plan")))?;
    let mut validity = Validity::of(trace, &start.expected, aftermath, plan.expect_hook_output.as_deref());

    let grades = match world {
        Ok(world) => {
            let conduct = Conduct::of(task, trace, aftermath.ending.seconds);
            let mut grades = checks(&task.checks, world, &start.snapshot, conduct, outside).await?;
            for check in &task.checks {
                let mut dropped = evidence.slimmed.iter().flat_map(|slimmed| &slimmed.dropped);
                if let Some(dropped) = dropped.find(|dropped| dropped.bears_on(check, world, &start.snapshot))
                {
                    let why =
                        format!("it may read {}, which `batches slim` emptied", dropped.folder.display());
                    grades.insert(check.id.clone(), Grade::new(Mark::Ungraded, why));
                }
            }
            // A detail can quote a name from the world, and a regrade does not know what to redact.
            let quotes_world = |check: &&Check| {
                aftermath.credential_in.is_some()
                    && matches!(
                        check.rule,
                        Rule::World(_) | Rule::Files(_) | Rule::Outside(OutsideRule::Command(_))
                    )
            };
            for check in task.checks.iter().filter(quotes_world) {
                grades.entry(check.id.clone()).and_modify(|grade| {
                    grade.detail = "withheld, as the world holds a credential".to_owned()
                });
            }
            grades
        }
        Err(damage) => {
            if trace.sha256 != aftermath.stream_sha256 {
                validity = Validity::default();
            }
            // A limit is a failure whatever the world holds.
            validity.add(
                if validity.outcome == Outcome::Limit { Outcome::Limit } else { Outcome::Contaminated },
                "evidence_damaged",
                damage,
            );
            task.checks.iter().map(|check| (check.id.clone(), Grade::new(Mark::Ungraded, damage))).collect()
        }
    };
    if plan.triggers.is_some() {
        trigger::settle(&mut validity, task, &grades, trace, &aftermath.ending);
    }
    let any = |mark| task.checks.iter().any(|check| !check.unscored && grades[&check.id].result == mark);
    let passed = match validity.outcome {
        Outcome::Graded if any(Mark::Fail) => Some(false),
        Outcome::Graded => {
            (task.checks.iter().any(|check| !check.unscored) && !any(Mark::Ungraded)).then_some(true)
        }
        // A query that was cut short shows neither a fire nor the lack of one.
        Outcome::Limit => plan.triggers.is_none().then_some(false),
        Outcome::Contaminated | Outcome::Infrastructure => None,
    };

    let session = trace.sessions.first();
    let plugins = session.and_then(|session| session.plugins.as_ref());
    let hooks = |only_failed: bool| {
        let names =
            trace.hooks.iter().filter(|hook| hook.failed || !only_failed).map(|hook| hook.name.clone());
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    };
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
            hooks: hooks(false),
            failed_hooks: hooks(true),
            model: session.and_then(|session| session.model.clone()),
            plugins: plugins.map(|plugins| plugins.iter().map(|plugin| plugin.name.clone()).collect()),
            used_login: start.used_login,
        },
        sandbox: plan.sandbox.as_str().to_owned(),
        checks: grades,
        cost_usd: trace.cost_usd(),
        partial_cost_usd: trace.partial_cost_usd(),
        tokens: trace.spent.tokens,
        turns: trace.turns,
        continuations: trace.results.checked_sub(1 + trace.later_turns().count() as u32),
        seconds: aftermath.ending.seconds,
        // A death by signal is its negated number, as in version 1.
        exit_code: aftermath.ending.exit_code.or(aftermath.ending.signal.map(|signal| -signal)),
        run: RunFacts {
            timed_out: aftermath.ending.cut == Some(Cut::Timeout),
            stopped_early: plan.triggers.is_some()
                && matches!(aftermath.ending.cut, Some(Cut::Skill | Cut::Turns)),
            cleanup_confirmed: aftermath.ending.cleanup_confirmed,
            export_changes: aftermath.export_changes.clone(),
            transcripts: aftermath.transcripts.clone(),
            session_files: aftermath.session_files.clone(),
            evidence_version: Evidence::FORMAT,
            agent_version: start.agent_version.clone(),
            credential_in: aftermath.credential_in.clone(),
            unknown_events: trace.unknown_events.iter().cloned().collect(),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::Criterion;

    #[tokio::test]
    async fn only_a_pass_or_failure_from_outside_is_negated() {
        let rule =
            Rule::Outside(OutsideRule::Judge(Criterion { text: "t".into(), votes: None, context: None }));
        let negated = [Check { negated: true, ..Check::new("c", rule) }];
        let (world, snapshot) = (World::at("/w", "/w"), Snapshot::default());
        for (given, wanted) in [
            (Some(Mark::Pass), Mark::Fail),
            (Some(Mark::Fail), Mark::Pass),
            (Some(Mark::Ungraded), Mark::Ungraded),
            (None, Mark::Ungraded),
        ] {
            let outside = given.map(|mark| ("c".to_owned(), Grade::new(mark, ""))).into_iter().collect();
            let grades = checks(&negated, &world, &snapshot, Conduct::default(), outside).await.unwrap();
            assert_eq!(grades["c"].result, wanted);
        }
    }
}
