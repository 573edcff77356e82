//! Running a step's batch.

use std::collections::BTreeMap;
use std::pin::Pin;

use super::{Brief, Pause, Search, Spent};
use crate::batch::{Access, Batch, Stop, Supplies};
use crate::driver::Drivers;
use crate::error::Result;
use crate::export::Export;
use crate::fs;
use crate::judge::Key;
use crate::oracle::Oracles;
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::record::{Attempt, Calibration};
use crate::report::Results;
use crate::store::Store;
use crate::world::Host;

/// What every step runs with.
pub struct Crew<'a> {
    pub host: Host,
    pub judge_key: Option<Key>,
    drivers: Option<Drivers>,
    connecting: Pin<Box<dyn Future<Output = Result<Drivers>> + 'a>>,
}

impl<'a> Crew<'a> {
    /// `connecting` is awaited only once there is something to run, so a finished search needs no login.
    pub fn new(
        host: Host,
        judge_key: Option<Key>,
        connecting: impl Future<Output = Result<Drivers>> + 'a,
    ) -> Self {
        Crew { host, judge_key, drivers: None, connecting: Box::pin(connecting) }
    }

    pub async fn drivers(&mut self) -> Result<Drivers> {
        if let Some(drivers) = &self.drivers {
            return Ok(drivers.clone());
        }
        Ok(self.drivers.insert((&mut self.connecting).await?).clone())
    }
}

pub struct Played {
    pub batch: Batch,
    pub results: Results,
    /// Set unless the batch is complete.
    pub pause: Option<Pause>,
    /// Whether to go on would only fail again: its plugin does not load, or two commands have lost trials to crashes.
    pub is_hopeless: bool,
}

fn spent_on(store: &Store, Results { plan, ledger, analysis, .. }: &Results) -> Spent {
    // Not one that it had from the search.
    let calibrated = ledger.calibrated(None).is_some() && store.calibration_run(None).stream().exists();
    let runs = Spent {
        runs: ledger.runs() + usize::from(calibrated),
        usd: analysis.spend.usd,
        unknown: analysis.spend.unknown_runs,
        counted_usd: analysis.spend.counted(plan.agent.max_budget_usd),
        ..Spent::default()
    };
    [runs, ledger.judge.into()].into_iter().sum()
}

impl<B: Brief> Search<B> {
    /// Runs the last step, which is a batch of `plan`. If that has begun, only its caps, runner and rounds are taken.
    ///
    /// One calibration serves every step with the same model. That saves a run each, and holds an alias still.
    pub async fn play(
        &mut self,
        crew: &mut Crew<'_>,
        mut plan: Plan,
        exports: BTreeMap<String, Export>,
    ) -> Result<Played> {
        let (store, model) = (Store::at(&self.last_folder())?, plan.agent.model.clone());
        let (mut batch, mut runs, mut crashed_before) = (None, self.spent_before().runs, false);
        if store.plan()?.is_some() {
            let begun = batch.insert(Batch::open(store.clone(), Access::Write)?);
            let so_far = begun.report(&crew.host.interrupts).await?;
            runs += spent_on(&store, &so_far).runs;
            crashed_before = so_far.ledger.attempts.iter().any(Attempt::was_retried);
            begun.plan.raise_rounds(&plan);
            begun.plan.equip(None, &plan.agent);
            begun.plan.set_runner(plan.runner.clone());
            self.ration(&mut begun.plan);
        } else {
            self.ration(&mut plan);
            plan.amendments.clear();
        }
        let mut batch = batch.map_or_else(|| Batch::for_plan(store.clone(), plan, Access::Write), Ok)?;
        batch.judge_key = crew.judge_key.clone();
        batch.freeze()?;
        if let Some(shared) =
            self.store.calibrated(Some(&model))?.filter(|_| !store.calibration(None).exists())
        {
            store.borrow_calibration(None, shared)?;
        }
        let supplies = Supplies {
            exports,
            sources: BTreeMap::new(),
            host: crew.host.clone(),
            max_runs: self.terms.max_runs.map(|most| most.saturating_sub(runs)),
            oracles: Oracles::Skip,
        };
        let (results, stop) = batch.run(supplies, async |_, _| crew.drivers().await, |_| ()).await?;
        if let Some(own) = store.calibrated(None)?.filter(|_| !self.store.calibration(Some(&model)).exists())
        {
            self.store.borrow_calibration(Some(&model), own)?;
        }
        self.charge(spent_on(&store, &results))?;
        let is_hopeless = match stop {
            Some(Stop::Interrupted) => false,
            None | Some(Stop::Streak { .. }) if crashed_before => true,
            _ => results.has_broken_plugin(),
        };
        let pause = match stop {
            _ if results.analysis.complete => None,
            Some(stop) => Some(self.pause_for(&stop)),
            None => Some(Pause::because("some trials failed on every retry; the lines above say why")),
        };
        Ok(Played { batch, results, pause, is_hopeless })
    }

    /// As [`Self::spent`], with what the last step's batch has cost since it was charged, as it has after a crash.
    pub async fn spent_by_now(&self, interrupts: &Interrupts) -> Result<Spent> {
        let store = Store::at(&self.last_folder())?;
        if self.under_way().is_none() || store.plan()?.is_none() {
            return Ok(self.spent());
        }
        // Only the holder of a batch counts the runs that were cut off.
        let access = if self.store.is_locked() { Access::Look } else { Access::WriteIfFree };
        let results = Batch::open(store.clone(), access)?.report(interrupts).await?;
        Ok([self.spent_before(), spent_on(&store, &results)].into_iter().sum())
    }

    /// Whether its agent did not call itself a real one, so that every figure is simulated.
    pub fn has_stand_in(&self) -> bool {
        let files = fs::walk(&self.store.calibrations(), |_| false);
        let mut versions = files.filter_map(|file| fs::load::<Calibration>(&file.path).ok()??.agent_version);
        versions.any(|version| self.terms.plan.is_stand_in(&version))
    }
}
