//! Grading a batch again, and getting ready whatever has to answer its checks.

use std::sync::Arc;

use super::gather::{self, Grading};
use super::{Batch, Stop};
use crate::console;
use crate::driver::Driver;
use crate::error::Result;
use crate::judge::{Judge, Meter};
use crate::process::Interrupts;
use crate::record::Ledger;
use crate::report::Results;
use crate::text::count;
use crate::trial::Examiner;
use crate::world::Host;

/// Where verifiers and the judge run, and the agent if it is to judge.
pub type Equipment = (Host, Option<Box<dyn Driver>>);

impl Batch {
    /// What is stored and what is owed, before anything is written. Empty if no check could be owed.
    pub(super) async fn preview(&self, grading: Grading, interrupts: &Interrupts) -> Result<Ledger> {
        if self.is_new() || !self.plan.has_outside_checks() {
            return Ok(Ledger::default());
        }
        gather::vet_changes(&self.store, &self.plan, self.unsaved_changes())?;
        gather::ledger(&self.store, &self.plan, grading, interrupts).await
    }

    /// How many trials that have run are waiting for the judge.
    pub async fn trials_to_judge(&self, interrupts: &Interrupts) -> Result<usize> {
        Ok(self.preview(Grading::ReadOnly, interrupts).await?.for_the_judge)
    }

    /// `None` if no check needs one.
    pub(super) async fn judge(
        &self,
        driver: Option<Arc<dyn Driver>>,
        host: &Host,
        ledger: &Ledger,
    ) -> Result<Option<Judge>> {
        let Some(settings) = self.plan.judge_in_use() else { return Ok(None) };
        let waiting = match ledger.for_the_judge {
            0 => String::new(),
            trials => format!(", to be asked about {} from before", count(trials, "trial")),
        };
        console::note(format_args!("judge: {settings}{waiting}"));
        let meter = Meter::new(&self.plan, ledger);
        let driver = driver.map(|driver| (self.plan.agent.clone(), driver));
        Judge::connect(settings, self.judge_key.clone(), driver, host, meter).await.map(Some)
    }

    /// Saves the plan's amendments, then grades every trial again from its evidence. `equip` is called
    /// only if there is something to run, and is told whether the judge has to be asked.
    pub async fn regrade(
        &mut self,
        equip: impl AsyncFnOnce(bool) -> Result<Equipment>,
        on_start: impl FnOnce(&Batch),
        interrupts: &Interrupts,
    ) -> Result<(Results, Option<Stop>)> {
        let preview = self.preview(Grading::Rehearsal, interrupts).await?;
        let asks = preview.for_the_judge > 0;
        let examiner = if asks || self.plan.has_verifiers() {
            let (host, driver) = equip(asks).await?;
            let judge = if asks { self.judge(driver.map(Arc::from), &host, &preview).await? } else { None };
            Some(Arc::new(Examiner { host, judge, verify_again: true }))
        } else {
            None
        };
        self.freeze()?;
        on_start(self);
        let (store, plan) = (&self.store, &self.plan);
        let ledger = match &examiner {
            Some(examiner) => gather::examined(store, plan, Grading::All, examiner).await?,
            None => gather::ledger(store, plan, Grading::All, interrupts).await?,
        };
        let unfinished = ledger.for_the_judge > 0 || interrupts.raised();
        let stop = examiner.as_deref().and_then(Stop::of).filter(|_| unfinished);
        Ok((self.publish(ledger, interrupts).await?, stop))
    }
}
