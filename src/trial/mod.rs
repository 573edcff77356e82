//! One run of the agent, from an empty folder to its evidence and record.

mod aftermath;
mod calibrate;
mod recorder;
mod recover;

use std::collections::BTreeMap;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::task::block_in_place;

use self::aftermath::Remains;
pub use self::calibrate::calibrate;
use self::recorder::Recorder;
pub use self::recover::{recover, remains};
use crate::driver::{Driver, Run};
use crate::error::{Error, IoContext, Result};
use crate::export::{self, Manifest};
use crate::fs;
use crate::grade::{self, Validity};
use crate::id::{self, TrialId};
use crate::plan::{Arm, Plan};
use crate::process::{self, Cut, Interrupts};
use crate::record::{
    Aftermath, Attempt, Calibration, Evidence, Expected, Installed, Outcome, Record, Start, Underway,
};
use crate::store::{RunFolder, Store};
use crate::task::Task;
use crate::trace::{Fault, Trace, Usage, Watch};
use crate::world::{Host, Workspace, World, user_home};

/// Tells the simulated agent which trial it is, so that its results repeat.
pub const SEED_VARIABLE: &str = "PAIRTRIAL_SEED";

const UPKEEP_TIMEOUT: Duration = Duration::from_secs(60);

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
    /// Set once any run finds the disk full. Every run under way may then have had writes fail.
    pub disk_was_full: AtomicBool,
}

impl Context {
    pub fn usage(&self) -> Option<Usage> {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_error(&self, error: &Error) {
        self.disk_was_full.fetch_or(error.is_full_disk(), Ordering::Relaxed);
    }

    fn ensure_room(&self) -> Result<()> {
        if self.disk_was_full.load(Ordering::Relaxed) {
            return Err(std::io::ErrorKind::StorageFull.into()).at("write to", self.store.root());
        }
        fs::ensure_room(self.store.root())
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
    let Ran { start, aftermath, trace, mut workspace, .. } = match attend(context, job).await? {
        Ok(ran) => ran,
        Err(setback) => return Ok(Err(setback)),
    };
    let evidence = Evidence { trial: id.clone(), plan_hash: plan.hash.clone(), start, aftermath };
    block_in_place(|| fs::save(&folder.evidence(), &evidence))?;
    workspace.spare(false);
    fs::remove(&folder.underway())?;
    let record = grade::record(plan, &evidence, &trace, Ok(&folder.world())).await?;
    fs::save(&folder.record(), &record).map(|()| Ok(record))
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
    /// Spared, until the caller has stored the run.
    workspace: Workspace,
}

/// Builds a world and installs the arm's plugin. The inner error is what went wrong with the setup.
async fn prepare(context: &Context, job: &Job<'_>, workspace: &Workspace) -> Result<Result<Start, String>> {
    let Context { plan, store, driver, .. } = context;
    let canary = format!("CANARY-{}", id::token()?);
    let snapshot = match workspace
        .build(job.task, |world| plant_canary(world, driver.instruction_file(), &canary))
        .await?
    {
        Ok(snapshot) => snapshot,
        Err(why) => return Ok(Err(why)),
    };
    let mut expected = job.expected.clone();
    if let Some(Arm { name, export: Some(frozen) }) = job.arm {
        block_in_place(|| {
            export::copy(
                &context.manifests[name],
                &store.export(name),
                &workspace.root().join(export::FOLDER_NAME),
            )
        })?;
        expected.plugin = Some(Installed {
            plugin: frozen.plugin.clone(),
            dir: workspace.seen().join(export::FOLDER_NAME),
        });
    }
    Ok(Ok(Start {
        at: id::now(),
        by: id::TOOL.to_owned(),
        agent_version: driver.version().to_owned(),
        used_login: driver.uses_login(),
        world: workspace.world().seen_at,
        expected,
        watch: Watch {
            canary,
            task: job.task.id.clone(),
            user_home: user_home(),
            guarded: plan.repo.iter().chain(&plan.suites).cloned().chain([store.root().to_owned()]).collect(),
            own: workspace.seen().to_owned(),
        },
        snapshot,
    }))
}

/// Runs the agent in a new world, and moves all that is worth keeping to the job's folder.
async fn attend(context: &Context, job: Job<'_>) -> Result<Result<Ran, Setback>> {
    let Context { plan, store, driver, host, .. } = context;
    let (task, folder, arm) = (job.task, job.folder, job.arm.map(|arm| arm.name.as_str()));
    let mut workspace = Workspace::create(&store.live(), host)?;
    let start = match prepare(context, &job, &workspace)
        .await
        .inspect_err(|error| context.note_error(error))?
    {
        Ok(start) => start,
        Err(why) => {
            return Setback::because(arm, "setup_failed", &why, &Trace::default()).set_aside(folder).map(Err);
        }
    };
    let mut launch = driver.launch(&Run {
        agent: &plan.agent,
        model: job.model,
        workspace: &workspace,
        cwd: &task.cwd,
        prompt: &task.prompt,
        plugin: start.expected.plugin.as_ref().map(|_| (export::FOLDER_NAME, plan.plugin_writable)),
        instruction_files: arm.is_none(),
    });
    if plan.simulated {
        launch.env.insert(SEED_VARIABLE.to_owned(), format!("{} {arm:?} {}", task.id, job.sample).into());
    }
    if let Some((_workspace, upkeep)) = driver.upkeep()? {
        // To interrupt a renewal could lose the login. If it fails, the run will say so.
        process::capture(&upkeep, UPKEEP_TIMEOUT, 0, &Interrupts::never()).await?;
    }

    if host.interrupts.raised() {
        return Err(Error::Interrupted);
    }
    fs::create_dir(folder.path())?;
    let name = workspace.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut underway = Underway { workspace: name, start, ending: None };
    fs::save(&folder.underway(), &underway)?;
    let secrets = driver.secrets();
    let mut recorder = Recorder::create(context, folder, underway.start.watch.clone(), &secrets)?;
    let timeout = Duration::from_secs(task.timeout_seconds.into());
    let mut ending = process::run(&launch, timeout, &host.interrupts, &mut recorder).await?;

    block_in_place(|| {
        let recorded = match recorder.finish().and_then(|recorded| context.ensure_room().map(|()| recorded)) {
            Ok(recorded) => recorded,
            Err(error) => {
                // A run that may have been short of disk is no score, and its world only takes room.
                context.note_error(&error);
                fs::remove(&folder.underway())?;
                drop(workspace);
                let trace = grade::replay(&folder.stream(), plan, &Watch::default());
                return Setback::because(arm, "disk_error", &error.to_string(), &trace)
                    .set_aside(folder)
                    .and(Err(error));
            }
        };
        let trace = recorded.trace;
        if ending.cut == Some(Cut::Interrupt) && !recorded.complete_before_interrupt {
            let setback = Setback::because(arm, "interrupted", "the batch was interrupted", &trace);
            return Setback { outcome: None, ..setback }.set_aside(folder).map(Err);
        }
        ending.cut =
            ending.cut.filter(|&cut| cut != Cut::Interrupt).or(recorded.overflowed.then_some(Cut::Output));
        // From here on, whatever fails, the next command can finish the job.
        workspace.spare(true);
        underway.ending = Some(ending.clone());
        fs::save(&folder.underway(), &underway)?;
        let manifest = arm.and_then(|arm| context.manifests.get(arm));
        let remains = Remains {
            workspace: &workspace,
            folder,
            manifest,
            ending,
            trace: &trace,
            stderr: recorded.stderr,
        };
        let aftermath =
            aftermath::collect(context, remains).inspect_err(|error| context.note_error(error))?;

        let hook_output = plan.expect_hook_output.as_deref().filter(|_| arm.is_some());
        let mut validity = Validity::of(&trace, &underway.start.expected, &aftermath, hook_output);
        if validity.outcome != Outcome::Infrastructure {
            return Ok(Ok(Ran { start: underway.start, aftermath, trace, validity, workspace }));
        }
        if validity.fault == Some(Fault::Login) && driver.uses_login() && trace.active {
            // The stored login ran out during the run, and is renewed before the next.
            validity.fault = Some(Fault::Service);
        }
        workspace.spare(false);
        Setback::new(arm, validity, &trace).set_aside(folder).map(Err)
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
