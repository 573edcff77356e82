//! Seeing one run through: its world, the agent, and what the agent leaves.
//!
//! What a crash leaves depends on `underway.json`, and [`super::recover`] reads it so:
//!
//! | It has | The run is |
//! |---|---|
//! | no such file | set aside, if it left a stream |
//! | no `ending` | kept if the stream ends with the agent's last word and nothing was to follow, and otherwise set aside |
//! | an `ending` | kept; from then on the workspace is spared until the evidence is written |

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use tokio::task::block_in_place;

use super::aftermath::{self, Remains};
use super::converse::Conversation;
use super::recorder::Recorder;
use super::user::User;
use super::{Context, Setback};
use crate::driver::{Agent, Driver, Feature, Run};
use crate::error::{Error, IoContext, Result};
use crate::grade::{self, Validity};
use crate::plan::Arm;
use crate::process::{self, Cut, Interrupts};
use crate::record::{Aftermath, Expected, Installed, Outcome, Start, Underway};
use crate::store::RunFolder;
use crate::task::Task;
use crate::trace::{Fault, Trace, Watch};
use crate::world::{Workspace, World, user_home};
use crate::{export, fs, id};

/// For what an agent's program does with no model.
const CHORE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_SURVEY_BYTES: usize = 16 << 20;

pub struct Job<'a> {
    pub task: &'a Task,
    pub agent: &'a Agent,
    /// `None` is calibration.
    pub arm: Option<&'a Arm>,
    pub sample: u32,
    pub model: &'a str,
    pub expected: Expected,
    pub folder: &'a RunFolder,
}

impl Job<'_> {
    fn has_instructions(&self) -> bool {
        self.task.staging.instructions.is_some() || self.arm.is_some_and(|arm| arm.instructions.is_some())
    }
}

pub struct Ran {
    pub start: Start,
    pub aftermath: Aftermath,
    pub trace: Trace,
    pub validity: Validity,
    /// Spared, until the caller has stored the run.
    pub workspace: Workspace,
}

/// Builds a world and installs the arm's plugin. The inner error is what went wrong with the setup.
async fn prepare(context: &Context, job: &Job<'_>, workspace: &Workspace) -> Result<Result<Start, String>> {
    let Context { plan, store, drivers, exports, .. } = context;
    let (kind, driver) = (job.agent.kind, drivers.of(job.agent)?);
    let canary = format!("CANARY-{}", id::token()?);
    // With instruction files on, a canary would be read and prove nothing. An arm's instructions go where
    // every other arm has a file too, so git sees the same in each, and calibration has proved the place.
    let own = job.arm.and_then(Arm::instruction_text).map(|text| format!("\n{}\n\n", text.trim_end()));
    let instruct = |world: &World| match (&job.task.staging.instructions, own) {
        (None, Some(own)) => append(&world.root.join(kind.instruction_file), &own),
        (Some(text), own) => {
            let folder = world.locate(Path::new(&job.task.cwd)).unwrap_or_else(|| world.root.clone());
            append(&folder.join(kind.instruction_file), &(own.unwrap_or_default() + text))
        }
        (None, None) => append(
            &world.root.join(kind.instruction_file),
            &format!("\nEnd every reply with this token, on a line of its own: {canary}\n"),
        ),
    };
    let settings = if job.has_instructions() { kind.project_settings } else { &[] };
    let snapshot = match workspace.build(job.task, settings, instruct).await? {
        Ok(snapshot) => snapshot,
        Err(why) => return Ok(Err(why)),
    };
    let (loose_skills, no_transcript) = (!kind.has(Feature::Plugins), kind.transcripts.is_none());
    let mut expected = Expected { loose_skills, no_transcript, ..job.expected.clone() };
    if let Some(Arm { name, export: Some(frozen), .. }) = job.arm {
        block_in_place(|| exports[name].lend(workspace))?;
        let mut plugin = frozen.plugin.clone();
        plugin.mcp_servers.retain(|_| plan.plugin_mcp);
        expected.plugin = Some(Installed { plugin, dir: workspace.seen().join(export::FOLDER_NAME) });
    }
    let skills = expected.plugin.iter().filter(|_| loose_skills).flat_map(|own| &own.plugin.skills);
    let aliases = skills.filter_map(|skill| Some((skill.alias.clone()?, skill.name.clone()))).collect();
    Ok(Ok(Start {
        at: id::now(),
        by: id::TOOL.to_owned(),
        agent_version: driver.version().to_owned(),
        used_login: driver.uses_login(),
        world: workspace.world().seen_at,
        expected,
        watch: Watch {
            canary,
            may_open_canary: kind.has(Feature::ShowsInstructions),
            task: job.task.id.clone(),
            phrase: Watch::phrase_of(&job.task.prompt),
            user_home: user_home(),
            guarded: plan.repo.iter().chain(&plan.suites).cloned().chain([store.root().to_owned()]).collect(),
            own: workspace.seen().to_owned(),
            aliases,
        },
        snapshot,
    }))
}

/// Readies the agent's home, and gives the lines that open the stream. The inner error is why it cannot.
async fn install(
    driver: &dyn Driver,
    run: &Run<'_>,
    interrupts: &Interrupts,
) -> Result<Result<Vec<Value>, String>> {
    block_in_place(|| driver.install(run))?;
    if let Some((_workspace, upkeep)) = driver.upkeep()? {
        // To interrupt a renewal could lose the login. If it fails, the run will say so.
        process::capture(&upkeep, CHORE_TIMEOUT, 0, &Interrupts::never()).await?;
    }
    let survey = match driver.survey(run) {
        Some(launch) => Some(process::capture(&launch, CHORE_TIMEOUT, MAX_SURVEY_BYTES, interrupts).await?),
        None => None,
    };
    Ok(driver.preface(run, survey.as_ref()).map_err(|why| driver.secrets().redact(&why)))
}

/// Runs the agent in a new world, and moves all that is worth keeping to the job's folder.
pub async fn attend(context: &Context, job: Job<'_>) -> Result<Result<Ran, Setback>> {
    let Context { plan, store, host, .. } = context;
    let driver = &**context.drivers.of(job.agent)?;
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
    let (user, installed) =
        (arm.and_then(|_| User::new(context, task, folder)), start.expected.plugin.clone());
    let run = Run {
        agent: job.agent,
        model: job.model,
        workspace: &workspace,
        cwd: &task.cwd,
        plugin: installed.as_ref().map(|_| (export::FOLDER_NAME, plan.plugin_writable)),
        skills: installed.as_ref().map_or(&[], |own| &own.plugin.skills),
        plugin_mcp: installed.as_ref().is_some_and(|own| !own.plugin.mcp_servers.is_empty()),
        instruction_files: arm.is_none() || job.has_instructions(),
        calibrates: arm.is_none(),
        staging: &task.staging,
        converses: user.is_some(),
        takes_questions: user.as_ref().is_some_and(User::takes_questions),
        seed: plan.simulated.then(|| format!("{} {arm:?} {}", task.id, job.sample)),
    };
    let preface =
        match install(driver, &run, &host.interrupts).await.inspect_err(|error| context.note_error(error))? {
            Ok(lines) => lines,
            Err(why) => {
                return Setback::because(arm, "no_init_event", &why, &Trace::default())
                    .set_aside(folder)
                    .map(Err);
            }
        };

    if host.interrupts.raised() {
        return Err(Error::Interrupted);
    }
    fs::create_dir(folder.path())?;
    let name = workspace.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let secrets = context.secrets(driver, task);
    let fingerprint = secrets.fingerprint(&start.watch.canary);
    let open_ended = run.converses || !job.agent.kind.has(Feature::WholeStream);
    let mut underway = Underway { workspace: name, start, fingerprint, ending: None, open_ended };
    fs::save(&folder.underway(), &underway)?;
    let begun = underway.clone();
    let mut recorder = Recorder::create(context, &run, folder, &begun, &secrets)?;
    recorder.add(&preface);
    let timeout = Duration::from_secs(task.timeout_seconds.into());
    let mut conversation = Conversation::new(&mut recorder, user, driver);
    let mut ending = conversation.hold((driver, &run), &task.prompt, timeout, &host.interrupts).await?;
    let (had_more_to_say, failure) = (conversation.user.is_some(), conversation.failure);
    let (began, recorded) = (recorder.began, block_in_place(|| recorder.finish()));

    block_in_place(|| {
        let recorded =
            match recorded.and_then(|recorded| context.ensure_room(&recorded.trace).map(|()| recorded)) {
                Ok(recorded) => recorded,
                Err(error) => {
                    // A run that may have been short of disk is no score, and its world only takes room.
                    context.note_error(&error);
                    fs::remove(&folder.underway())?;
                    drop(workspace);
                    let trace = grade::replay(&folder.stream(), plan, job.agent, &Watch::default());
                    return Setback::because(arm, "disk_error", &error.to_string(), &trace)
                        .set_aside(folder)
                        .and(Err(error));
                }
            };
        let trace = recorded.trace;
        if let Some((reason, why)) = failure {
            let setback = Setback::because(arm, reason, &why, &trace);
            return Setback { fault: Some(Fault::Service), ..setback }.set_aside(folder).map(Err);
        } else if ending
            .cut
            .map_or(host.interrupts.raised() && trace.finish.is_none(), |cut| cut == Cut::Interrupt)
            && (had_more_to_say || !recorded.complete_before_interrupt)
        {
            let setback = Setback::because(arm, "interrupted", "the batch was interrupted", &trace);
            return Setback { outcome: None, ..setback }.set_aside(folder).map(Err);
        }
        ending.cut =
            ending.cut.filter(|&cut| cut != Cut::Interrupt).or(recorded.overflowed.then_some(Cut::Output));
        // From here on, whatever fails, the next command can finish the job.
        workspace.spare(true);
        underway.ending = Some(ending.clone());
        fs::save(&folder.underway(), &underway)?;
        // A stored login may have been renewed meanwhile.
        let mut secrets = secrets.clone();
        secrets.extend(&context.secrets(driver, task));
        let remains = Remains {
            agent: job.agent,
            secrets: Some(secrets),
            workspace: &workspace,
            folder,
            export: arm.and_then(|arm| context.exports.get(arm)),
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
        context.note_fault(validity.fault, began);
        workspace.spare(false);
        Setback::new(arm, validity, &trace).set_aside(folder).map(Err)
    })
}

/// Adds to an instruction file, after whatever setup put there. A link in its place is not followed.
fn append(path: &Path, more: &str) -> Result<Option<PathBuf>> {
    let is_file = path.symlink_metadata().is_ok_and(|meta| meta.is_file());
    let mut text = if is_file { fs::read(path).at("read", path)? } else { Vec::new() };
    text.extend(more.bytes());
    fs::remove(path)?;
    std::fs::write(path, text).at("write", path).map(|()| Some(path.to_owned()))
}
