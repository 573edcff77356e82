//! A batch from start to report: freezing or resuming its plan, running it, and reading it back.

mod allowance;
mod dispatch;
mod gather;
mod pace;
mod play;
mod progress;
mod queue;
mod reading;
mod regrade;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::allowance::Allowance;
pub use self::allowance::Stop;
use self::gather::Grading;
pub use self::gather::is_done;
pub use self::play::{Goal, Ready};
pub use self::regrade::Equipment;
use crate::analysis::{Analysis, Course, Step};
use crate::design::Stopping;
use crate::driver::{Agent, Drivers};
use crate::error::{Result, refuse};
use crate::export::Export;
use crate::id::TrialId;
use crate::judge::Key;
use crate::oracle::Oracles;
use crate::plan::{Arm, Change, Plan};
use crate::process::{Interrupts, in_parallel};
use crate::record::{Evidence, Ledger, Spend};
use crate::report::{self, Results};
use crate::store::{Lock, Store};
use crate::task::Sourced;
use crate::text::{count, some_of};
use crate::trace::Trace;
use crate::trial::{self, Context, Examiner, Lender};
use crate::world::Host;
use crate::{console, fs, grade, oracle};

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

/// What a run needs beside its plan.
pub struct Supplies {
    /// By arm, for those that the batch does not hold yet.
    pub exports: BTreeMap<String, Export>,
    /// Where each task came from, by id, for messages.
    pub sources: BTreeMap<String, String>,
    pub host: Host,
    pub max_runs: Option<usize>,
    pub oracles: Oracles,
}

/// Where a command stands before it has spent anything on a run.
pub enum Begun {
    Ready(Ready),
    /// No trial is left to run.
    Over(Box<Results>, Option<Stop>),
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

    /// Runs what is still to do. The arguments are as for [`Self::begin`].
    pub async fn run(
        &mut self,
        supplies: Supplies,
        connect: impl AsyncFnOnce(&Plan, &Host) -> Result<Drivers>,
        on_start: impl FnOnce(&Batch),
    ) -> Result<(Results, Option<Stop>)> {
        match self.begin(supplies, connect, on_start).await? {
            Begun::Over(results, stop) => Ok((*results, stop)),
            Begun::Ready(mut ready) => {
                let stop = ready.play(Goal::Trials).await;
                self.finish(ready, stop).await
            }
        }
    }

    /// Tries all that could waste a run, and freezes the plan. `connect` is called only if there is something to
    /// run or the program has changed, and `on_start` once the batch exists.
    pub async fn begin(
        &mut self,
        supplies: Supplies,
        connect: impl AsyncFnOnce(&Plan, &Host) -> Result<Drivers>,
        on_start: impl FnOnce(&Batch),
    ) -> Result<Begun> {
        let Supplies { exports, sources, host, max_runs, oracles } = supplies;
        let mut pending = self.pending(&host.interrupts).await?;
        let preview = self.preview(Grading::ReadOnly, &host.interrupts).await?;
        let asks = preview.for_the_judge > 0;
        let agent_judges = asks && self.plan.judge_in_use().is_some_and(|judge| judge.url.is_none());
        let needs_agent = !pending.is_empty() || self.other_program || agent_judges;
        let drivers = if needs_agent { Some(connect(&self.plan, &host).await?) } else { None };
        for (agent, driver) in drivers.iter().flat_map(|drivers| &drivers.0) {
            self.vet_agent(agent, driver.version())?;
        }
        // It is connected if it is to judge.
        let driver = drivers.as_ref().and_then(|drivers| drivers.of(&self.plan.agent).ok().cloned());
        let judge =
            if asks || !pending.is_empty() { self.judge(driver, &host, &preview).await? } else { None };
        let examiner = Arc::new(Examiner { host: host.clone(), judge, verify_again: false });
        let ids: BTreeSet<_> = pending.iter().map(|id| &id.task).collect();
        let tasks = self.plan.tasks.iter().filter(|task| ids.contains(&task.id));
        let tasks =
            tasks.map(|task| Sourced::new(sources.get(&task.id).unwrap_or(&task.id).clone(), task.clone()));
        oracle::rehearse(tasks.collect(), &self.plan, oracles, &host).await?;
        self.plan.runner.use_login = drivers.as_ref().map_or(self.plan.runner.use_login, Drivers::use_login);
        self.freeze()?;
        on_start(self);
        let Some(drivers) = drivers.filter(|_| !pending.is_empty()) else {
            self.clear_live();
            if asks || !preview.owed.is_empty() {
                console::note("no trial is left to run; grading those that wait");
                let results = self
                    .publish(
                        gather::examined(&self.store, &self.plan, Grading::Needed, &examiner).await?,
                        &host.interrupts,
                    )
                    .await?;
                let stop =
                    Stop::of(&examiner).or(Some(Stop::Reopened)).filter(|_| !results.analysis.complete);
                return Ok(Begun::Over(Box::new(results), stop));
            }
            console::note(if self.plan.schedule().iter().all(|id| is_done(&self.store.trial(id))) {
                "every planned trial is already recorded; nothing was run"
            } else {
                "this batch has already been decided, so nothing was run; --fixed would run its other trials"
            });
            return Ok(Begun::Over(Box::new(self.report(&host.interrupts).await?), None));
        };

        let (plan, store, exports) = (self.plan.clone(), self.store.clone(), self.place_exports(exports)?);
        let (usage, rate_limited, disk_was_full, unknown_events, terminal) = Default::default();
        let context = Arc::new(Context {
            plan,
            store,
            exports,
            drivers,
            examiner,
            host,
            usage,
            rate_limited,
            disk_was_full,
            unknown_events,
            terminal,
        });
        self.recover(&context)?;
        pending.retain(|id| !is_done(&self.store.trial(id)));
        let label = if self.plan.simulated { " (simulated)" } else { "" };
        console::note(format_args!(
            "{}{} to run{label} in {}",
            if self.plan.design.stopping == Stopping::Early { "up to " } else { "" },
            count(pending.len(), "trial"),
            self.store.root().display()
        ));
        let allowance = Allowance { spend: Spend::default(), cap: self.plan.cap(), max_runs, started: 0 };
        Ok(Begun::Ready(Ready { context, allowance }))
    }

    /// Whatever stopped it, what was paid for gets its report.
    pub async fn finish(&self, ready: Ready, stop: Result<Option<Stop>>) -> Result<(Results, Option<Stop>)> {
        let context = ready.context;
        context.host.templates.forget();
        self.recover(&context).unwrap_or_else(console::warn);
        let results =
            match gather::ledger(&self.store, &self.plan, Grading::Needed, &Interrupts::never()).await {
                Ok(ledger) => self.publish(ledger, &context.host.interrupts).await,
                Err(error) => Err(error),
            };
        let stop = if context.host.interrupts.raised() { Some(Stop::Interrupted) } else { stop? };
        results.map(|results| {
            let stop = stop.filter(|_| !results.analysis.complete);
            (results, stop)
        })
    }

    /// A stand-in cannot go on with a batch of the real agent, nor the other way round.
    pub fn vet_agent(&self, agent: &Agent, version: &str) -> Result<()> {
        let of =
            self.plan.calibrations().into_iter().find(|of| self.plan.agent_of(*of).shares_driver_with(agent));
        if let Some(before) = self.store.calibrated(of.flatten())?.and_then(|c| c.agent_version)
            && of.is_some()
            && agent.kind.is_real(&before) != agent.kind.is_real(version)
        {
            refuse!("this batch was run with {before}, and {version} is another agent; use a new --out");
        }
        Ok(())
    }

    /// Writes each export that the batch lacks, and refuses to run from one that has changed.
    fn place_exports(&self, exports: BTreeMap<String, Export>) -> Result<BTreeMap<String, Lender>> {
        let place = |arm: &Arm| {
            let folder = self.store.export(&arm.name);
            let manifest = match (
                self.store.manifest(arm)?.filter(|_| folder.exists()),
                exports.get(&arm.name),
            ) {
                (Some(manifest), _) => match self.store.export_changes(arm, &manifest, false) {
                    changes if changes.is_empty() => manifest,
                    changes => refuse!(
                        "{} has changed since it was frozen ({}); remove it, and repeat the command that began the batch",
                        folder.display(),
                        some_of(&changes)
                    ),
                },
                (None, Some(export)) => {
                    self.store.save_export(&arm.name, export).map(|()| export.manifest.clone())?
                }
                (None, None) => {
                    refuse!("{} is not whole; repeat the command that began the batch", folder.display())
                }
            };
            Ok((arm.name.clone(), Lender::new(&self.plan, &self.store, &arm.name, manifest)))
        };
        in_parallel(self.plan.arms.iter().filter(|arm| arm.export.is_some()), place).map(BTreeMap::from_iter)
    }

    /// Settles the runs that were under way when a runner died or failed, and only then clears `live`.
    fn recover(&self, context: &Context) -> Result<()> {
        let mut unfinished = self.plan.possible_trials();
        unfinished.retain(|id| !is_done(&self.store.trial(id)));
        unfinished.iter().try_for_each(|id| trial::recover(context, id))?;
        self.uncalibrated()?.into_iter().try_for_each(|of| trial::recover_calibration(context, of))?;
        self.clear_live();
        Ok(())
    }

    fn clear_live(&self) {
        fs::remove(&self.store.live()).unwrap_or_else(console::warn);
    }

    /// Rebuilds the reports from the records, and saves them if we hold the lock.
    pub async fn report(&self, interrupts: &Interrupts) -> Result<Results> {
        let grading = if self.lock.is_some() { Grading::Needed } else { Grading::ReadOnly };
        self.publish(gather::ledger(&self.store, &self.plan, grading, interrupts).await?, interrupts).await
    }

    /// As [`Self::report`], but with every trial graded again from its evidence, and nothing saved but by a holder.
    pub async fn audit(&self, interrupts: &Interrupts) -> Result<Results> {
        self.publish(
            gather::ledger(&self.store, &self.plan, Grading::Rehearsal, interrupts).await?,
            interrupts,
        )
        .await
    }

    async fn publish(&self, ledger: Ledger, interrupts: &Interrupts) -> Result<Results> {
        let (store, plan) = (&self.store, self.plan.clone());
        let results = Results {
            analysis: Analysis::of(&plan, &ledger),
            integrity: store.verify_exports(&plan, self.is_held())?,
            veil: self.veil(),
            plan,
            ledger,
        };
        if self.lock.is_some() {
            let records: Vec<_> = results.ledger.records.iter().map(fs::versioned).collect();
            let files =
                [(store.results(), fs::to_json(&records)?), (store.report(), report::markdown(&results))];
            // The page is slow to make, so it is made only when these change. It goes first, lest a crash leave it stale.
            for (file, text) in files.into_iter().filter(|(file, text)| !fs::holds(file, text.as_bytes())) {
                let _ = std::fs::remove_file(store.page());
                fs::replace(&file, text.as_bytes(), false)?;
            }
            fs::save(&store.integrity(), &results.integrity)?;
            fs::save(&store.analysis(), &results.analysis)?;
            self.keep_page(&results, interrupts).await;
        }
        Ok(results)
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
