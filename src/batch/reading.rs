//! Reads what the page needs beyond the records.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::block_in_place;

use super::Batch;
use crate::error::Result;
use crate::process::{Interrupts, cores, each};
use crate::report::{self, Page, Results, Trial};
use crate::secret::Veil;
use crate::story::{Edit, Patience, Teller};
use crate::world::user_home;
use crate::{console, fs};

/// A longer wait needs a word.
const SILENCE: Duration = Duration::from_secs(3);
/// In less, a story would say next to nothing, so a very large batch tells only some.
const LEAST_ROOM: usize = 2500;
const MOST_ROOM: usize = 400_000;
/// The room of a trial that a task may open at, beside that of another.
const FEATURED: usize = 2;

impl Batch {
    pub(super) fn veil(&self) -> Veil {
        Veil::default()
            .with(user_home().as_deref(), "~")
            .with(self.plan.repo.as_deref(), "REPO")
            .with(Some(self.store.root()), "BATCH")
    }

    /// Writes `report.html` if it is missing. A failure must not cost the user the verdict.
    pub(super) async fn keep_page(&self, results: &Results, interrupts: &Interrupts) {
        let file = self.store.page();
        if file.is_file() {
            return;
        }
        let page = self.page(results, interrupts).await;
        if let Err(error) = page.and_then(|page| fs::replace(&file, page.as_bytes(), false)) {
            console::warn(format_args!("the batch has no report.html: {error}"));
        }
    }

    /// The text of `report.html`.
    pub async fn page(&self, results: &Results, interrupts: &Interrupts) -> Result<String> {
        let mut page = std::pin::pin!(self.make_page(results, Patience::new(interrupts)));
        if let Ok(page) = tokio::time::timeout(SILENCE, &mut page).await {
            return page;
        }
        console::note("reading the trials for report.html");
        page.await
    }

    async fn make_page(&self, results: &Results, patience: Patience) -> Result<String> {
        let edit = block_in_place(|| Edit::read(&self.store, &self.plan, &results.veil));
        let (page, trials) = (Page::new(results, edit.as_ref()), results.trials().collect::<Vec<_>>());
        let teller = Arc::new(Teller::new(&self.store, &self.plan, &results.veil, false, patience));
        let tell = |(trial, room): (&Trial, usize)| {
            let (teller, id, record) = (Arc::clone(&teller), trial.id.clone(), trial.record.ok().cloned());
            async move {
                if room == 0 {
                    return Ok(None);
                }
                Ok(teller.tell(&id, record.as_ref()).await.fitted(|story| report::fits(story, room)))
            }
        };
        let rooms = share_out(page.room(&trials), &trials, results);
        Ok(page.finish(&trials, &each(trials.iter().zip(rooms), cores(), tell).await?))
    }
}

/// The bytes for the story of each trial.
fn share_out(room: usize, trials: &[Trial], results: &Results) -> Vec<usize> {
    let contenders = results.contenders();
    let firsts = contenders.values().flat_map(|task| &task.all).filter(|contender| contender.is_first);
    let featured: BTreeSet<_> = firsts.map(|contender| &contender.record.trial).collect();
    let weight = |index: usize| if featured.contains(trials[index].id) { FEATURED } else { 1 };
    let unit = (room / (0..trials.len()).map(weight).sum::<usize>().max(1)).clamp(LEAST_ROOM, MOST_ROOM);
    let mut order: Vec<usize> = (0..trials.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(weight(index)));
    let (mut rooms, mut left) = (vec![0; trials.len()], room);
    for index in order {
        let Some(rest) = left.checked_sub(unit * weight(index)) else { break };
        (rooms[index], left) = (unit * weight(index), rest);
    }
    rooms
}
