//! The `command` check: a hidden script, on a copy of the finished world.

use std::path::Path;
use std::time::Duration;

use tokio::task::block_in_place;

use super::finding::Finding;
use crate::error::{Error, Result};
use crate::record::{Grade, Mark};
use crate::task::{Task, Verifier};
use crate::world::{Host, Workspace, World};

/// Starts the detail of a failure in which the script gave no answer, so that negation cannot pass it.
const NO_ANSWER: &str = "the verifier gave no answer: ";

/// Runs a hidden verifier on a copy of `world`. The only error is an interrupt.
pub async fn verify(verifier: &Verifier, task: &Task, world: &World, host: &Host) -> Result<Grade> {
    match run(verifier, task, world, host).await {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(ours) => {
            Ok(Grade::new(Mark::Ungraded, host.secrets.redact(&format!("cannot run the verifier: {ours}"))))
        }
        graded => graded,
    }
}

pub fn finding(grade: Grade) -> Finding {
    if grade.result == Mark::Fail && grade.detail.starts_with(NO_ANSWER) {
        Finding::Lost(grade.detail)
    } else {
        grade.into()
    }
}

async fn run(verifier: &Verifier, task: &Task, world: &World, host: &Host) -> Result<Grade> {
    let workspace = Workspace::temporary(host)?;
    workspace.take_prepared_home(task).await?.map_err(Error::Input)?;
    block_in_place(|| workspace.take_world(world).and_then(|()| workspace.stage(&verifier.files)))?;
    if !workspace.world().locate(Path::new(&verifier.cwd)).is_some_and(|cwd| cwd.is_dir()) {
        return Ok(Grade::new(Mark::Fail, format!("{NO_ANSWER}there is no folder {}", verifier.cwd)));
    }
    // Test runners explain a failure on either stream, and the end of stderr is what is kept.
    let script = [format!("exec >&2; {}", verifier.run.join("\n"))];
    let timeout = Duration::from_secs(verifier.timeout_seconds.into());
    let ran = workspace.run_script_for(&script, &verifier.cwd, timeout).await?;
    Ok(match (ran.ending.cut, ran.ending.exit_code) {
        (None, Some(0)) => Grade::new(Mark::Pass, "the verifier exited with 0"),
        // The shell's codes for a program that cannot be started, or that was killed.
        (None, Some(1..126)) => Grade::new(Mark::Fail, format!("the verifier {}", ran.describe())),
        _ => Grade::new(Mark::Fail, format!("{NO_ANSWER}it {}", ran.describe())),
    })
}
