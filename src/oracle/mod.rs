//! Tries tasks without an agent: their setups, and the trajectories that prove their checks.

mod proofs;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

pub use self::proofs::Proofs;
use crate::error::{Error, Result};
use crate::grade::{self, Conduct};
use crate::plan::Plan;
use crate::process::{cores, each};
use crate::record::{Grades, Mark};
use crate::task::{Check, OutsideRule, Rule, RunRule, Sourced, Task};
use crate::trace::{Action, Call, Fate};
use crate::world::{Host, Workspace};

/// A trajectory that did not grade as its oracle says.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub task: String,
    /// `good`, `bad[n]` from 0, or `setup` for the world before any.
    pub trajectory: String,
    pub message: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.task, self.trajectory, self.message)
    }
}

/// Names the task too, unless the file's name does.
fn blame(Sourced { source, task, .. }: &Sourced, why: &str) -> String {
    match std::path::Path::new(source).file_stem().is_some_and(|stem| *stem == *task.id) {
        true => format!("{source}: {why}"),
        false => format!("{source}: {}: {why}", task.id),
    }
}

/// Whether a script, with or without a reply, can stand in for an agent on this check.
fn can_show(check: &Check, has_reply: bool) -> bool {
    match &check.rule {
        Rule::World(_) | Rule::Trace(_) | Rule::Files(_) => true,
        Rule::Run(RunRule::CommandUsed { .. }) | Rule::Outside(OutsideRule::Command(_)) => true,
        Rule::Run(RunRule::Reply { .. }) => has_reply,
        Rule::Run(_) | Rule::Outside(OutsideRule::Judge(_)) => false,
    }
}

/// A line for each check that no bad trajectory shows failing.
pub fn unproven(tasks: &[Sourced]) -> Vec<String> {
    let mut lines = Vec::new();
    for Sourced { task, .. } in tasks {
        for check in &task.checks {
            let mut mistakes = task.oracle.bad.iter().filter(|mistake| mistake.fails.contains(&check.id));
            let fix = match () {
                () if mistakes.any(|mistake| can_show(check, mistake.reply.is_some())) => continue,
                () if can_show(check, false) => "name it in the `fails` of a bad trajectory",
                () if can_show(check, true) => "name it in the `fails` of a bad trajectory with a `reply`",
                () => "only a real trial can show that",
            };
            lines.push(format!("{}: nothing proves that `{}` can fail; {fix}", task.id, check.id));
        }
    }
    lines
}

fn forbidden(task: &Task, settings: &[&'static str]) -> Vec<&'static str> {
    if task.staging.instructions.is_some() { settings.to_vec() } else { Vec::new() }
}

/// Whether to play the oracles before a batch, and warn of those that fail.
pub enum Oracles {
    Skip,
    /// But for those that have passed before.
    Prove(Option<Proofs>),
}

/// Tries all of `tasks` that could waste a run of `plan`.
pub async fn rehearse(mut tasks: Vec<Sourced>, plan: &Plan, oracles: Oracles, host: &Host) -> Result<()> {
    let settings = plan.project_settings();
    try_instructions(&tasks, plan, host).await?;
    if let Oracles::Prove(proofs) = oracles {
        let is_open = |sourced: &mut Sourced| !proofs.iter().any(|proofs| proofs.has(&sourced.task));
        let open: Vec<_> = tasks.extract_if(.., is_open).collect();
        for problem in prove(&open, &settings, host, proofs.as_ref()).await? {
            crate::console::warn(format_args!("a check may be wrong, as its oracle fails: {problem}"));
        }
    }
    try_setups(tasks, &settings, host).await
}

/// Builds each task's world once, and refuses all the tasks for which that fails. `settings` is
/// the agents' files that a world with instructions must not have.
async fn try_setups(tasks: Vec<Sourced>, settings: &[&'static str], host: &Host) -> Result<()> {
    let try_one = |sourced: Sourced| {
        let (host, settings) = (host.clone(), forbidden(&sourced.task, settings));
        async move {
            let built = Workspace::temporary(&host)?.build(&sourced.task, &settings, |_| Ok(None)).await?;
            Ok(built.err().map(|why| blame(&sourced, &why)))
        }
    };
    Error::from_problems(each(tasks, cores(), try_one).await?.into_iter().flatten().collect())
}

/// Refuses the tasks whose world has something for the agent that only the arms with `instructions` would
/// read. A task with instructions of its own has them on in every arm.
pub async fn try_instructions(tasks: &[Sourced], plan: &Plan, host: &Host) -> Result<()> {
    let (with, without): (Vec<_>, Vec<_>) = plan.arms.iter().partition(|arm| arm.instructions.is_some());
    let kinds = || with.iter().map(|arm| plan.agent_of(Some(&arm.name)).kind.profile());
    let settings: Vec<&str> = kinds().flat_map(|kind| kind.project_settings).copied().collect();
    // The folder of its settings holds rules and skills too.
    let names = settings
        .iter()
        .filter_map(|path| path.split('/').next())
        .chain(kinds().map(|kind| kind.instruction_file));
    let names: Vec<&str> = names.filter(|_| !without.is_empty()).collect();
    let try_one = |sourced: Sourced| {
        let (host, settings, names) = (host.clone(), settings.clone(), names.clone());
        async move {
            let workspace = Workspace::temporary(&host)?;
            if let Err(why) = workspace.build(&sourced.task, &settings, |_| Ok(None)).await? {
                return Ok(Some(blame(&sourced, &why)));
            }
            let is_read = |path: &std::path::Path| {
                path.file_name().is_some_and(|name| names.iter().any(|one| name.eq_ignore_ascii_case(one)))
            };
            let found = workspace.world().walk().find(|entry| is_read(&entry.relative));
            Ok(found.map(|entry| {
                let why = format!(
                    "the world has {}, which only the arms with `instructions` would read, so they would differ in more than those; remove it in the task's setup",
                    entry.relative.display()
                );
                blame(&sourced, &why)
            }))
        }
    };
    let tasks =
        tasks.iter().filter(|sourced| !with.is_empty() && sourced.task.staging.instructions.is_none());
    Error::from_problems(
        each(tasks.cloned().collect::<Vec<_>>(), cores(), try_one).await?.into_iter().flatten().collect(),
    )
}

/// Runs every trajectory in a fresh world, and builds one for a task that has none. A setup that fails is an
/// error, and not a problem. Whether each task passed is noted in `proofs`.
pub async fn prove(
    tasks: &[Sourced],
    settings: &[&'static str],
    host: &Host,
    proofs: Option<&Proofs>,
) -> Result<Vec<Problem>> {
    let shared: Arc<[Sourced]> = tasks.into();
    let of_task = |(task, sourced): (usize, &Sourced)| {
        [None].into_iter().chain((0..sourced.task.oracle.bad.len()).map(Some)).map(move |bad| (bad, task))
    };
    // Each task's first comes before any second, which would only wait for the first to build their world.
    let trajectories: BTreeSet<_> = tasks.iter().enumerate().flat_map(of_task).collect();
    let play_one = |(bad, task): (Option<usize>, usize)| {
        let (host, settings, tasks) =
            (host.clone(), forbidden(&tasks[task].task, settings), Arc::clone(&shared));
        async move { Ok((task, play(&tasks[task].task, bad, &settings, &host).await?)) }
    };
    let mut found: Vec<Result<Vec<Problem>, String>> = tasks.iter().map(|_| Ok(Vec::new())).collect();
    // One more than the cores, as each spends a while waiting for its sandbox.
    for (task, played) in each(trajectories, cores() + 1, play_one).await? {
        match (&mut found[task], played) {
            (Ok(problems), Ok(more)) => problems.extend(more),
            (Ok(_), broken) => found[task] = broken,
            (Err(_), _) => {}
        }
    }
    let results = || tasks.iter().zip(&found);
    if let Some(proofs) = proofs {
        proofs
            .note(results().map(|(sourced, found)| (&sourced.task, found.as_ref().is_ok_and(Vec::is_empty))));
    }
    Error::from_problems(
        results().filter_map(|(sourced, found)| Some(blame(sourced, found.as_ref().err()?))).collect(),
    )?;
    Ok(found.into_iter().flatten().flatten().collect())
}

/// With no oracle to prove a verifier, a slip in its command would fail every trial of a paid batch.
async fn missing_programs(task: &Task, workspace: &Workspace, host: &Host) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for check in &task.checks {
        let Rule::Outside(OutsideRule::Command(verifier)) = &check.rule else { continue };
        let grade = grade::verify(verifier, task, &workspace.world(), host).await?;
        if grade.detail.contains("127") && grade.detail.contains(": command not found") {
            let message =
                format!("`{}` cannot start, unless the agent installs a program: {}", check.id, grade.detail);
            problems.push(Problem { task: task.id.clone(), trajectory: "setup".to_owned(), message });
        }
    }
    Ok(problems)
}

/// Plays the good trajectory, or the bad one with this index. The inner error is from the setup.
async fn play(
    task: &Task,
    bad: Option<usize>,
    settings: &[&str],
    host: &Host,
) -> Result<Result<Vec<Problem>, String>> {
    let workspace = Workspace::temporary(host)?;
    let snapshot = match workspace.build(task, settings, |_| Ok(None)).await? {
        Ok(snapshot) => snapshot,
        Err(why) => return Ok(Err(why)),
    };
    if task.oracle.trajectories() == 0 {
        return missing_programs(task, &workspace, host).await.map(Ok);
    }
    let mistake = bad.map(|index| &task.oracle.bad[index]);
    let lines = mistake.map_or(&task.oracle.good, |mistake| &mistake.commands);
    let trajectory = bad.map_or("good".to_owned(), |index| format!("bad[{index}]"));
    let problem = |message| Problem { task: task.id.clone(), trajectory: trajectory.clone(), message };

    let script = workspace.run_script(lines, &task.cwd).await?;
    if !script.ending.succeeded() {
        return Ok(Ok(vec![problem(format!("the script {}", script.describe()))]));
    }
    let calls = [Call::new(Action::Shell(lines.join("\n")), Fate::Succeeded)];
    let reply = mistake.map_or(&task.oracle.reply, |mistake| &mistake.reply).as_deref();
    let mut checks = task.checks.clone();
    checks.retain(|check| {
        can_show(check, reply.is_some()) && mistake.is_none_or(|mistake| mistake.fails.contains(&check.id))
    });
    let (world, mut verified) = (workspace.world(), Grades::new());
    for check in &checks {
        if let Rule::Outside(OutsideRule::Command(verifier)) = &check.rule {
            verified.insert(check.id.clone(), grade::verify(verifier, task, &world, host).await?);
        }
    }
    let conduct = Conduct { calls: &calls, reply, ..Conduct::default() };
    let grades = grade::checks(&checks, &world, &snapshot, conduct, verified).await?;
    let wanted = if mistake.is_some() { Mark::Fail } else { Mark::Pass };
    let wrong = grades.iter().filter(|(_, grade)| grade.result != wanted).map(|(id, grade)| {
        problem(format!(
            "`{id}` should {}, but the result is {}: {}",
            wanted.as_str(),
            grade.result.as_str(),
            grade.detail
        ))
    });
    Ok(Ok(wrong.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trajectory_that_can_show_a_check_proves_it() {
        let text = "prompt: p\nchecks: [{file: a}, {file: b}, {reply_contains: a}, {reply_contains: b}, Good.]\n\
                    oracle:\n  good: touch a b\n  bad:\n  - fails: [file_a, reply_contains_b, judge_good]\n  \
                    - {fails: reply_contains_a, reply: no}";
        let task = crate::task::v2::read("t.yaml".as_ref(), "t.yaml", text.as_bytes()).unwrap().remove(0);
        assert_eq!(
            unproven(&[Sourced::new("t.yaml".into(), task)]),
            [
                "t: nothing proves that `file_b` can fail; name it in the `fails` of a bad trajectory",
                "t: nothing proves that `reply_contains_b` can fail; name it in the `fails` of a bad trajectory with a `reply`",
                "t: nothing proves that `judge_good` can fail; only a real trial can show that",
            ]
        );
    }
}
