//! Reads what a page or `show` needs beyond the records.

use super::Batch;
use crate::error::{Result, refuse};
use crate::report::{Results, Veil};
use crate::world::user_home;

impl Batch {
    pub(super) fn veil(&self) -> Veil {
        Veil::default()
            .with(user_home().as_deref(), "~")
            .with(self.plan.repo.as_deref(), "REPO")
            .with(Some(self.store.root()), "BATCH")
    }

    pub fn page(&self, _: &Results) -> Result<String> {
        refuse!("this format is not built yet")
    }
}
