//! A command's run of a batch: all that is tried before the first spend, and settled after the last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Batch;
use super::allowance::{Allowance, Stop};
use super::gather::{self, Grading, is_done};
use super::play::{Goal, Ready};
use crate::design::Stopping;
use crate::driver::{Agent, Drivers};
use crate::error::{Result, refuse};
use crate::export::Export;
use crate::oracle::Oracles;
use crate::plan::{Arm, Plan};
use crate::process::{Interrupts, in_parallel};
use crate::record::Spend;
use crate::report::Results;
use crate::task::Sourced;
use crate::text::{count, some_of};
use crate::trial::{self, Context, Examiner, Lender};
use crate::world::Host;
use crate::{console, fs, oracle};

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

impl Batch {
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
}
