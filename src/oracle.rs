//! Tries tasks without an agent: their setups, and the trajectories that prove their checks.

use std::sync::Arc;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::grade;
use crate::process::{cores, each};
use crate::record::Mark;
use crate::task::{Sourced, Task};
use crate::trace::{Action, Call, Fate};
use crate::world::{Host, Workspace};

/// A trajectory that did not grade as its oracle says.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub task: String,
    /// `good`, or `bad[n]` from 0.
    pub trajectory: String,
    pub message: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.task, self.trajectory, self.message)
    }
}

/// Builds each task's world once, and refuses all the tasks for which that fails.
pub async fn try_setups(tasks: Vec<Sourced>, host: &Host) -> Result<()> {
    let try_one = |Sourced { source, task, .. }| {
        let host = host.clone();
        async move {
            let built = Workspace::temporary(&host)?.build(&task, |_| Ok(())).await?;
            Ok(built.err().map(|why| format!("{source}: {why}")))
        }
    };
    Error::from_problems(each(tasks, cores(), try_one).await?.into_iter().flatten().collect())
}

/// Runs every trajectory in a fresh world. A setup that fails is an error, and not a problem.
pub async fn prove(tasks: &[Sourced], host: &Host) -> Result<Vec<Problem>> {
    let trajectories = tasks.iter().flat_map(|sourced| {
        let sourced = Arc::new(sourced.clone());
        let bad = (0..sourced.task.oracle.bad.len()).map(Some);
        [None].into_iter().chain(bad).map(move |bad| (Arc::clone(&sourced), bad))
    });
    let play_one = |(sourced, bad): (Arc<Sourced>, Option<usize>)| {
        let host = host.clone();
        async move { Ok(play(&sourced.task, bad, &host).await?.map_err(|why| (sourced, why))) }
    };
    let (mut problems, mut broken) = (Vec::new(), Vec::<(Arc<Sourced>, String)>::new());
    for played in each(trajectories, cores(), play_one).await? {
        match played {
            Ok(found) => problems.extend(found),
            Err(failure) => broken.push(failure),
        }
    }
    broken.dedup_by(|a, b| a.0.source == b.0.source);
    Error::from_problems(broken.iter().map(|(sourced, why)| format!("{}: {why}", sourced.source)).collect())?;
    Ok(problems)
}

/// Plays the good trajectory, or the bad one with this index. The inner error is from the setup.
async fn play(task: &Task, bad: Option<usize>, host: &Host) -> Result<Result<Vec<Problem>, String>> {
    let workspace = Workspace::temporary(host)?;
    let snapshot = match workspace.build(task, |_| Ok(())).await? {
        Ok(snapshot) => snapshot,
        Err(why) => return Ok(Err(why)),
    };
    let mistake = bad.map(|index| &task.oracle.bad[index]);
    let lines = mistake.map_or(&task.oracle.good, |mistake| &mistake.commands);
    let trajectory = bad.map_or("good".to_owned(), |index| format!("bad[{index}]"));
    let problem = |message| Problem { task: task.id.clone(), trajectory: trajectory.clone(), message };

    let script = workspace.run_script(lines, &task.cwd).await?;
    if !script.ending.succeeded() {
        return Ok(Ok(vec![problem(format!("the script {}", script.describe()))]));
    }
    let calls = [Call::new(Action::Shell(lines.join("\n")), Fate::Succeeded)];
    let grades = grade::checks(&task.checks, &workspace.world(), &snapshot, &calls).await?;
    let wanted = if mistake.is_some() { Mark::Fail } else { Mark::Pass };
    let named = grades.iter().filter(|(id, _)| mistake.is_none_or(|mistake| mistake.fails.contains(id)));
    let wrong = named.filter(|(_, grade)| grade.result != wanted).map(|(id, grade)| {
        problem(format!(
            "`{id}` should {}, but the result is {}: {}",
            wanted.as_str(),
            grade.result.as_str(),
            grade.detail
        ))
    });
    Ok(Ok(wrong.collect()))
}
