//! One run of the agent, from an empty folder to its evidence and record.

mod calibrate;
mod recorder;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::task::block_in_place;

pub use self::calibrate::calibrate;
use self::recorder::Recorder;
use crate::driver::{Driver, Run};
use crate::error::{Error, IoContext, Result};
use crate::export::{self, Manifest};
use crate::fs;
use crate::grade::{self, Validity};
use crate::id::{self, TrialId};
use crate::plan::{Arm, Plan};
use crate::process::{self, Cut};
use crate::record::{Aftermath, Attempt, Calibration, Evidence, Expected, Installed, Outcome, Record, Start};
use crate::store::{RunFolder, Store};
use crate::task::Task;
use crate::trace::{Fault, Trace, Usage, Watch};
use crate::world::{Host, Workspace, World, user_home};

/// Tells the simulated agent which trial it is, so that its results repeat.
pub const SEED_VARIABLE: &str = "PAIRTRIAL_SEED";

/// What all the trials of a batch share.
pub struct Context {
    pub plan: Plan,
    pub store: Store,
    /// By arm.
    pub manifests: BTreeMap<String, Manifest>,
    pub driver: Box<dyn Driver>,
    pub host: Host,
    /// The fullest rate-limit window that any run has reported.
    pub usage: Mutex<Option<Usage>>,
}

impl Context {
    pub fn usage(&self) -> Option<Usage> {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_usage(&self, usage: Option<Usage>) {
        let mut fullest = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        *fullest = fullest.iter().copied().chain(usage).max_by(|a, b| a.share.total_cmp(&b.share));
    }
}

/// A run that gave no evidence.
pub struct Setback {
    pub attempt: Attempt,
    /// `None` if it was interrupted.
    pub outcome: Option<Outcome>,
    pub fault: Option<Fault>,
}

impl Setback {
    fn new(arm: Option<&str>, validity: Validity, trace: &Trace) -> Setback {
        let attempt = Attempt {
            arm: arm.map(String::from),
            invalid_reasons: validity.reasons,
            cause: validity.cause,
            cost_usd: trace.cost_usd(),
            reached_model: trace.active,
        };
        Setback { attempt, outcome: Some(validity.outcome), fault: validity.fault }
    }

    /// A run that ended for a reason of our own.
    fn because(arm: Option<&str>, reason: &str, cause: &str, trace: &Trace) -> Setback {
        let mut validity = Validity::default();
        validity.add(Outcome::Infrastructure, reason, cause);
        Setback::new(arm, validity, trace)
    }

    fn set_aside(self, folder: &RunFolder) -> Result<Setback> {
        folder.set_aside(&self.attempt).map(|()| self)
    }
}

/// Runs and grades one trial.
pub async fn run(
    context: &Context,
    calibration: &Calibration,
    id: &TrialId,
) -> Result<Result<Record, Setback>> {
    let Context { plan, store, .. } = context;
    let (task, arm) = plan.trial(id).ok_or_else(|| Error::Internal(format!("{id} is not in the plan")))?;
    let skills =
        plan.arms.iter().filter_map(|arm| arm.export.as_ref()).flat_map(|export| &export.plugin.skills);
    let absent = skills
        .map(|skill| skill.name.clone())
        .filter(|name| arm.export.is_none() && !calibration.skills.contains(name));
    let expected =
        Expected { model: Some(calibration.model.clone()), plugin: None, absent_skills: absent.collect() };
    let folder = store.trial(id);
    let job =
        Job { task, arm: Some(arm), sample: id.sample, model: &calibration.model, expected, folder: &folder };
    let Ran { start, aftermath, trace, .. } = match attend(context, job).await? {
        Ok(ran) => ran,
        Err(setback) => return Ok(Err(setback)),
    };
    let evidence = Evidence { trial: id.clone(), plan_hash: plan.hash.clone(), start, aftermath };
    block_in_place(|| fs::save(&folder.evidence(), &evidence))?;
    let record = grade::record(plan, &evidence, &trace, Ok(&folder.world())).await?;
    fs::save(&folder.record(), &record).map(|()| Ok(record))
}

/// The run that was under way in `folder` when its runner died, if there was one.
pub fn remains(plan: &Plan, folder: &RunFolder, arm: Option<&str>) -> Option<Attempt> {
    let trace = folder
        .stream()
        .exists()
        .then(|| grade::replay(&folder.stream(), plan.agent.kind, &Watch::default()))?;
    Some(Setback::because(arm, "runner_died", "pairtrial stopped during the run", &trace).attempt)
}

struct Job<'a> {
    task: &'a Task,
    /// `None` is calibration.
    arm: Option<&'a Arm>,
    sample: u32,
    model: &'a str,
    expected: Expected,
    folder: &'a RunFolder,
}

struct Ran {
    start: Start,
    aftermath: Aftermath,
    trace: Trace,
    validity: Validity,
}

/// Builds a world, runs the agent in it, and moves all that is worth keeping to the job's folder.
async fn attend(context: &Context, mut job: Job<'_>) -> Result<Result<Ran, Setback>> {
    let Context { plan, store, driver, host, .. } = context;
    let (task, folder, arm) = (job.task, job.folder, job.arm.map(|arm| arm.name.as_str()));
    let workspace = Workspace::create(&store.live(), host)?;
    let canary = format!("CANARY-{}", id::token()?);
    let snapshot = match workspace
        .build(task, |world| plant_canary(world, driver.instruction_file(), &canary))
        .await?
    {
        Ok(snapshot) => snapshot,
        Err(why) => {
            return Setback::because(arm, "setup_failed", &why, &Trace::default()).set_aside(folder).map(Err);
        }
    };
    let plugin_dir = workspace.root().join(export::FOLDER_NAME);
    let manifest = arm.and_then(|arm| context.manifests.get(arm));
    if let (Some(Arm { name, export: Some(frozen) }), Some(manifest)) = (job.arm, manifest) {
        block_in_place(|| export::copy(manifest, &store.export(name), &plugin_dir))?;
        job.expected.plugin = Some(Installed { plugin: frozen.plugin.clone(), dir: plugin_dir.clone() });
    }
    let start = Start {
        at: id::now(),
        by: id::TOOL.to_owned(),
        agent_version: driver.version().to_owned(),
        used_login: driver.uses_login(),
        world: workspace.world().seen_at,
        expected: job.expected,
        watch: Watch {
            canary,
            task: task.id.clone(),
            user_home: user_home(),
            guarded: plan.repo.iter().chain(&plan.suites).cloned().chain([store.root().to_owned()]).collect(),
            own: workspace.root().to_owned(),
        },
        snapshot,
    };
    let mut launch = driver.launch(&Run {
        agent: &plan.agent,
        model: job.model,
        workspace: &workspace,
        cwd: &task.cwd,
        prompt: &task.prompt,
        plugin: manifest.map(|_| plugin_dir.as_path()),
        instruction_files: arm.is_none(),
    });
    if plan.simulated {
        launch.env.insert(SEED_VARIABLE.to_owned(), format!("{} {arm:?} {}", task.id, job.sample).into());
    }

    if host.interrupts.raised() {
        return Err(Error::Interrupted);
    }
    fs::create_dir(folder.path())?;
    let mut recorder = Recorder::create(context, folder, start.watch.clone())?;
    let timeout = Duration::from_secs(task.timeout_seconds.into());
    let mut ending = process::run(&launch, timeout, &host.interrupts, &mut recorder).await?;
    block_in_place(|| {
        let recorded = recorder.finish()?;
        if ending.cut == Some(Cut::Interrupt) && recorded.complete_before_interrupt {
            ending.cut = None;
        }
        let (transcripts, session_files) = keep_files(&workspace, driver.transcript_folder(), folder)?;
        let aftermath = Aftermath {
            ending,
            stream_sha256: recorded.trace.sha256.clone(),
            world_outline: Some(World { root: folder.world(), seen_at: start.world.clone() }.outline()),
            stderr: recorded.stderr,
            export_changes: manifest.map(|manifest| manifest.changes(&plugin_dir)).unwrap_or_default(),
            transcripts,
            session_files,
        };
        let trace = &recorded.trace;
        let hook_output = plan.expect_hook_output.as_deref().filter(|_| arm.is_some());
        let validity = Validity::of(trace, &start.expected, &aftermath, hook_output);
        let setback = if aftermath.ending.cut == Some(Cut::Interrupt) {
            Setback {
                outcome: None,
                ..Setback::because(arm, "interrupted", "the batch was interrupted", trace)
            }
        } else if validity.outcome == Outcome::Infrastructure {
            Setback::new(arm, validity, trace)
        } else {
            return Ok(Ok(Ran { start, aftermath, trace: recorded.trace, validity }));
        };
        setback.set_aside(folder).map(Err)
    })
}

/// Asks for the token in the instruction file at the world's root, after whatever setup put there.
fn plant_canary(world: &World, file: &str, canary: &str) -> Result<()> {
    let path = world.root.join(file);
    let is_file = path.symlink_metadata().is_ok_and(|meta| meta.is_file());
    let mut text = if is_file { fs::read(&path).at("read", &path)? } else { Vec::new() };
    text.extend(format!("\nEnd every reply with this token, on a line of its own: {canary}\n").bytes());
    fs::remove(&path)?;
    std::fs::write(&path, text).at("write", &path)
}

/// Moves the world and the transcripts out of the workspace. Gives the paths of the sessions'
/// transcripts, and of the files beside them.
fn keep_files(
    workspace: &Workspace,
    transcripts: &Path,
    folder: &RunFolder,
) -> Result<(Vec<String>, Vec<String>)> {
    // An agent that removed its world left an empty one.
    if !workspace.move_out(Path::new("world"), &folder.world())? {
        fs::create_dir(&folder.world())?;
    }
    workspace.move_out(transcripts, &folder.transcripts())?;
    let files = fs::walk(&folder.transcripts(), |_| true).filter(|entry| entry.kind.is_file());
    let paths = files.map(|entry| format!("{}/{}", RunFolder::TRANSCRIPTS, entry.relative.display()));
    Ok(paths.partition(|path| path.ends_with(".jsonl") && path.matches('/').count() <= 2))
}
