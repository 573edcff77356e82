//! One run of the agent, from an empty folder to its evidence and record.

mod aftermath;
mod attend;
mod calibrate;
mod converse;
mod examine;
mod lend;
mod recorder;
mod recover;
mod terminal;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tokio::task::block_in_place;

use self::attend::{Job, Ran, attend};
pub use self::calibrate::calibrate;
pub use self::examine::{Examined, Examiner, examine};
pub use self::lend::Lender;
pub use self::recover::{recover, recover_calibration, remains};
use self::terminal::Terminal;
use crate::driver::{Driver, Drivers};
use crate::error::{Error, IoContext, Result};
use crate::fs;
use crate::grade::Validity;
use crate::id::TrialId;
use crate::plan::Plan;
use crate::record::{Attempt, Calibration, Evidence, Expected, Outcome};
use crate::secret::Secrets;
use crate::store::{RunFolder, Store};
use crate::task::Task;
use crate::trace::{Fault, Trace, Usage};
use crate::world::{Host, World};

/// What all the trials of a batch share.
pub struct Context {
    pub plan: Plan,
    pub store: Store,
    /// By arm.
    pub exports: BTreeMap<String, Lender>,
    pub drivers: Drivers,
    pub examiner: Arc<Examiner>,
    pub host: Host,
    /// The fullest rate-limit window that any run has reported.
    pub usage: Mutex<Option<Usage>>,
    /// When the latest run to meet a rate limit began, until the dispatcher has heard of it.
    pub rate_limited: Mutex<Option<Instant>>,
    /// Set once any run finds the disk full. Every run under way may then have had writes fail.
    pub disk_was_full: AtomicBool,
    /// The types of event that the user has been told are unknown.
    pub unknown_events: Mutex<BTreeSet<String>>,
    pub terminal: Terminal,
}

impl Context {
    pub fn usage(&self) -> Option<Usage> {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For when the window has reset.
    pub fn forget_usage(&self) {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn take_rate_limit(&self) -> Option<Instant> {
        self.rate_limited.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn note_fault(&self, fault: Option<Fault>, began: Instant) {
        if fault == Some(Fault::RateLimit) {
            let mut latest = self.rate_limited.lock().unwrap_or_else(PoisonError::into_inner);
            *latest = (*latest).max(Some(began));
        }
    }

    /// To redact what the plan itself shows would protect nothing, and could change its grade.
    fn secrets(&self, driver: &dyn Driver, task: &Task) -> Secrets {
        let mut secrets = driver.secrets();
        secrets.forget_those_in(
            &serde_json::to_string(&(task, &self.plan.arms, &self.plan.agent, self.store.root()))
                .unwrap_or_default(),
        );
        secrets
    }

    fn note_unknown_events(&self, trace: &Trace) {
        let mut told = self.unknown_events.lock().unwrap_or_else(PoisonError::into_inner);
        for kind in trace.unknown_events.iter().filter(|&kind| told.len() < 10 && told.insert(kind.clone())) {
            crate::console::warn(format_args!(
                "the agent sent an event of the unknown type `{kind}`, which is passed over"
            ));
        }
    }

    fn note_error(&self, error: &Error) {
        self.disk_was_full.fetch_or(error.is_full_disk(), Ordering::Relaxed);
    }

    fn ensure_room(&self, trace: &Trace) -> Result<()> {
        // A tool that runs out of room often removes what it wrote. On a roomy disk, those are only words.
        let ran_out =
            trace.no_space_seen && fs2::available_space(self.store.root()).is_ok_and(|bytes| bytes < 1 << 30);
        if ran_out || self.disk_was_full.load(Ordering::Relaxed) {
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
            partial_cost_usd: trace.partial_cost_usd(),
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
) -> Result<Result<Examined, Setback>> {
    let Context { plan, store, .. } = context;
    let (task, arm) = plan.trial(id).ok_or_else(|| Error::Internal(format!("{id} is not in the plan")))?;
    let skills =
        plan.arms.iter().filter_map(|arm| arm.export.as_ref()).flat_map(|export| &export.plugin.skills);
    let absent = skills
        .map(|skill| skill.name.clone())
        .filter(|name| arm.export.is_none() && !calibration.skills.contains(name));
    let expected = Expected {
        model: Some(calibration.model.clone()),
        absent_skills: absent.collect(),
        ..Expected::default()
    };
    let folder = store.trial(id);
    if folder.evidence().exists() {
        return Err(Error::Internal(format!("{id} has already run")));
    }
    let job = Job {
        task,
        agent: plan.agent_of(Some(&arm.name)),
        arm: Some(arm),
        sample: id.sample,
        model: &calibration.model,
        expected,
        folder: &folder,
    };
    let Ran { start, aftermath, trace, mut workspace, .. } = match attend(context, job).await? {
        Ok(ran) => ran,
        Err(setback) => return Ok(Err(setback)),
    };
    let evidence =
        Evidence { trial: id.clone(), plan_hash: plan.hash.clone(), start, aftermath, slimmed: None };
    block_in_place(|| fs::save(&folder.evidence(), &evidence))?;
    workspace.spare(false);
    fs::remove(&folder.underway())?;
    if let Some(lender) = context.exports.get(&id.arm).filter(|_| evidence.aftermath.ending.cleanup_confirmed)
    {
        lender.take_back(&workspace);
    }
    drop(workspace);
    let world = World::at(folder.world(), &evidence.start.world);
    let examined = examine(plan, &folder, (&evidence, &trace), Ok(&world), Some(&context.examiner)).await?;
    if !examined.owed {
        fs::save(&folder.record(), &examined.record)?;
    }
    Ok(Ok(examined))
}
