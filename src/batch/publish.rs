//! A batch's results, and the files that are rebuilt from them.

use super::Batch;
use super::gather::{self, Grading};
use crate::analysis::Analysis;
use crate::error::Result;
use crate::fs;
use crate::process::Interrupts;
use crate::record::Ledger;
use crate::report::{self, Results};

impl Batch {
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

    pub(super) async fn publish(&self, ledger: Ledger, interrupts: &Interrupts) -> Result<Results> {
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
}
