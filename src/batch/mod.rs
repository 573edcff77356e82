//! A batch: opening it, freezing or amending its plan, and what it has left to do. Its submodules run and report it.

mod allowance;
mod dispatch;
mod gather;
mod pace;
mod play;
mod progress;
mod publish;
mod queue;
mod reading;
mod regrade;
mod running;

pub use self::allowance::Stop;
use self::gather::Grading;
pub use self::gather::is_done;
pub use self::play::Goal;
pub use self::regrade::Equipment;
pub use self::running::{Begun, Supplies};
use crate::analysis::{Analysis, Course, Step};
use crate::error::{Result, refuse};
use crate::id::TrialId;
use crate::judge::Key;
use crate::plan::{Change, Plan};
use crate::process::Interrupts;
use crate::record::Evidence;
use crate::store::{Lock, Store};
use crate::text::some_of;
use crate::trace::Trace;
use crate::{console, fs, grade};

/// A batch that is about to be run or read. Nothing is written until every refusal has had its turn.
pub struct Batch {
    pub store: Store,
    /// With any amendments not yet saved.
    pub plan: Plan,
    /// How many amendments are on disk. `None` if the batch is new.
    saved_amendments: Option<usize>,
    /// Whether this command names another agent program than the last did.
    other_program: bool,
    lock: Option<Lock>,
    /// For an endpoint. It is never stored.
    pub judge_key: Option<Key>,
}

/// Whether to hold the batch's lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Write,
    /// Write if no one else is, and otherwise only look.
    WriteIfFree,
    Look,
}

impl Batch {
    /// The batch that is in `store`.
    pub fn open(store: Store, access: Access) -> Result<Batch> {
        store.existing_plan()?;
        let lock = match access {
            Access::Write => Some(store.lock()?),
            Access::WriteIfFree => store.lock().ok(),
            Access::Look => None,
        };
        // A job's results can be read in its shards before they are taken in.
        let has_results = store.slurm_job().exists() || store.trial_folders().iter().any(is_done);
        // Again, since it may have been amended before we had the lock.
        let plan = Plan { has_results, ..store.existing_plan()? };
        Ok(Batch {
            store,
            saved_amendments: Some(plan.amendments.len()),
            plan,
            other_program: false,
            lock,
            judge_key: None,
        })
    }

    /// The batch for `plan`: a new one, or the one in `store` if that has the same hash.
    pub fn for_plan(store: Store, plan: Plan, access: Access) -> Result<Batch> {
        if store.plan()?.is_none() {
            return Ok(Batch {
                store,
                plan,
                saved_amendments: None,
                other_program: false,
                lock: None,
                judge_key: None,
            });
        }
        let mut batch = Batch::open(store, access)?;
        if (&batch.plan.hash, batch.plan.simulated, &batch.plan.shard)
            != (&plan.hash, plan.simulated, &plan.shard)
        {
            refuse!(
                "{} holds another plan, which differs in {}; go on with that one by --resume, or use a new --out",
                batch.store.root().display(),
                some_of(&batch.plan.differences(&plan))
            );
        }
        batch.other_program =
            (&batch.plan.runner.program, batch.plan.commands()) != (&plan.runner.program, plan.commands());
        batch.plan.amend_to(plan).map(|()| batch)
    }

    /// Whether we hold its lock, and so keep its reports up to date.
    pub fn is_held(&self) -> bool {
        self.lock.is_some()
    }

    pub fn is_new(&self) -> bool {
        self.saved_amendments.is_none()
    }

    /// The trials that may still be run, apart from any screening that is not yet due.
    pub async fn pending(&self, interrupts: &Interrupts) -> Result<Vec<TrialId>> {
        let mut pending = self.plan.schedule();
        let planned = pending.len();
        pending.retain(|id| !is_done(&self.store.trial(id)));
        if pending.len() == planned || !self.plan.design.is_adaptive() {
            return Ok(pending);
        }
        gather::vet_changes(&self.store, &self.plan, self.unsaved_changes())?;
        let ledger = gather::ledger(&self.store, &self.plan, Grading::ReadOnly, interrupts).await?;
        Ok(match Course::new(&self.plan, &ledger.records).step() {
            Step::Run { needed, screening, .. } if !Analysis::of(&self.plan, &ledger).complete => {
                let to_run = |id: &TrialId| !is_done(&self.store.trial(id));
                if screening { needed.into_iter().filter(to_run).collect() } else { pending }
            }
            _ => Vec::new(),
        })
    }

    /// The most runs that its rounds still need, calibration included.
    pub async fn runs_to_do(&self, interrupts: &Interrupts) -> Result<usize> {
        let trials = self.pending(interrupts).await?.len();
        Ok(trials + if trials > 0 { self.uncalibrated()?.len() } else { 0 })
    }

    fn uncalibrated(&self) -> Result<Vec<Option<&str>>> {
        let lacking = |of| self.store.calibrated(of).map(|found| found.is_none().then_some(of)).transpose();
        self.plan.calibrations().into_iter().filter_map(lacking).collect()
    }

    fn unsaved_changes(&self) -> impl Iterator<Item = &Change> {
        self.plan
            .amendments
            .iter()
            .skip(self.saved_amendments.unwrap_or(0))
            .map(|amendment| &amendment.change)
    }

    /// Writes the plan, or its amendments.
    pub fn freeze(&mut self) -> Result<()> {
        if self.is_new() {
            self.lock = Some(self.store.lock()?);
            if self.store.plan()?.is_some() {
                refuse!(
                    "another pairtrial has just used {}; run the command again",
                    self.store.root().display()
                );
            }
        }
        gather::vet_changes(&self.store, &self.plan, self.unsaved_changes())?;
        self.store.save_plan(&self.plan)?;
        self.unsaved_changes().for_each(|change| console::note(format_args!("amended: {change}")));
        self.saved_amendments = Some(self.plan.amendments.len());
        Ok(())
    }

    /// What the agent did in a recorded trial.
    pub fn trace(&self, id: &TrialId) -> Result<Trace> {
        let folder = self.store.trial(id);
        let watch = fs::load::<Evidence>(&folder.evidence())?
            .map(|evidence| evidence.start.watch)
            .unwrap_or_default();
        Ok(grade::replay(&folder.stream(), &self.plan, self.plan.agent_of(Some(&id.arm)), &watch))
    }
}
