//! Slurm's own commands. Only `sbatch`, `squeue` and `scancel` are used, as `sacct` needs accounting.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::error::{Result, refuse};
use crate::process::which;
use crate::text::one_line;

const PATIENCE: Duration = Duration::from_secs(120);
/// Any other state may still lead to a run.
const ENDED: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

pub fn vet() -> Result<()> {
    match ["sbatch", "squeue", "scancel"].into_iter().find(|name| which(Path::new(name)).is_none()) {
        Some(name) => refuse!("{name} is not on PATH; run this on a node from which Slurm takes jobs"),
        None => Ok(()),
    }
}

/// Refuses what would give a job that could not start, or be followed.
pub fn vet_submission(batch: &Path) -> Result<()> {
    if batch.to_string_lossy().contains(['%', '\\']) {
        refuse!(
            "Slurm reads % and \\ in a path as a pattern, and {} has one; use another --out",
            batch.display()
        );
    } else if std::env::var_os("SBATCH_CLUSTERS").is_some_and(|clusters| !clusters.is_empty()) {
        refuse!("SBATCH_CLUSTERS would send the job where squeue does not look; unset it");
    }
    vet()
}

/// Not through our supervisor, whose limits Slurm would pass on to the job. The error is what went wrong.
async fn call(command: &mut Command) -> Result<String, String> {
    // These could make it wait, or hide a job.
    let unwanted =
        |name: &str| name == "SBATCH_WAIT" || name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(unwanted)) {
        command.env_remove(name);
    }
    // In a group of its own, so that Ctrl-C cannot leave us unsure of what it did.
    let output = command.stdin(Stdio::null()).process_group(0).kill_on_drop(true).output();
    let output = tokio::time::timeout(PATIENCE, output).await.map_err(|_| "it did not answer".to_owned())?;
    let output = output.map_err(|error| error.to_string())?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(one_line(&String::from_utf8_lossy(&output.stderr), 400)),
    }
}

/// Submits `script`, which is in `folder`, as an array from 1 to `size`. Gives the job's id.
pub async fn submit(
    name: &str,
    size: u32,
    folder: &Path,
    script: &str,
    options: &[String],
) -> Result<String, String> {
    let mut sbatch = Command::new("sbatch");
    // The user's come after what they may overrule, and before what we rely on.
    sbatch.current_dir(folder).args(["--requeue", "--export=ALL", "--nodes=1", "--ntasks=1"]).args(options);
    sbatch.args([
        "--parsable",
        "--open-mode=append",
        &format!("--output={name}-%a.log"),
        &format!("--job-name={name}"),
    ]);
    sbatch.arg(format!("--array=1-{size}")).arg("--chdir").arg(folder).arg(script);
    call(&mut sbatch).await.map(|said| one_line(said.split(';').next().unwrap_or_default(), 40))
}

/// What Slurm knows of the job with some name. It forgets one a few minutes after its end.
#[derive(Default, PartialEq)]
pub struct Queue {
    /// Of the array, if any of it may still run.
    pub live_ids: BTreeSet<String>,
    /// In lower case, by the shard's number.
    pub states: BTreeMap<u32, String>,
    /// Why some wait.
    pub reasons: BTreeSet<String>,
}

pub async fn queue(name: &str) -> Result<Queue, String> {
    let options = ["--noheader", "--all", "--array", "--states=all", "--format=%F %K %T %r"];
    let said = call(Command::new("squeue").args(options).arg(format!("--name={name}"))).await?;
    let mut queue = Queue::default();
    for line in said.lines().filter(|line| !line.trim().is_empty()) {
        let [id, number, state, ref reason @ ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!("it printed `{}`", one_line(line, 100)));
        };
        queue.live_ids.extend((!ENDED.contains(&state)).then(|| id.to_owned()));
        let is_told = state == "PENDING" && !matches!(reason, [] | ["None"]);
        queue.reasons.extend(is_told.then(|| one_line(&reason.join(" "), 100)));
        queue.states.extend(number.parse().ok().map(|number| (number, state.to_lowercase())));
    }
    Ok(queue)
}

pub async fn cancel(ids: &BTreeSet<String>) -> Result<(), String> {
    call(Command::new("scancel").args(ids)).await.map(drop)
}
