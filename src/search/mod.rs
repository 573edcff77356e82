//! What `optimize` and `bisect` share: a folder in which each step is a batch, all under one budget.
//!
//! A step is written to the ledger before it starts, and its result when it has ended. Its batch survives a crash by
//! itself, so to resume a search is to run its last step again.

mod budget;
mod play;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::budget::{Pause, Spent};
pub use self::play::{Crew, Played};
use crate::batch::Access;
use crate::error::{Error, Result, refuse};
use crate::fs::{self, Stored};
use crate::plan::Plan;
use crate::store::{Lock, Store};
use crate::text::some_of;

const LEDGER: &str = "ledger.json";
/// The folder of its batches.
pub const STEPS: &str = "steps";

/// What one kind of search freezes, beside its plan.
pub trait Brief: Serialize + DeserializeOwned {
    /// It names the file of [`Terms`] too.
    const COMMAND: &'static str;
    type Asked: Serialize + DeserializeOwned;
    type Found: Serialize + DeserializeOwned;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Terms<B: Brief> {
    /// Of all that a later command cannot change.
    pub key: String,
    /// With every task. That of each step is made from it, and its caps are those of the whole search.
    pub plan: Plan,
    pub max_runs: Option<usize>,
    pub brief: B,
}

impl<B: Brief> Stored for Terms<B> {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Step<B: Brief> {
    pub asked: B::Asked,
    /// `None` until it has ended. A batch that gives the search its verdict stays open, as it may yet get more rounds.
    pub found: Option<B::Found>,
    pub spent: Spent,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Steps<B: Brief> {
    steps: Vec<Step<B>>,
}

impl<B: Brief> Stored for Steps<B> {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

pub struct Search<B: Brief> {
    /// It has the lock, exports and calibrations that a batch has, but no plan or trials.
    pub store: Store,
    pub terms: Terms<B>,
    ledger: Steps<B>,
    lock: Option<Lock>,
}

fn terms_file<B: Brief>(folder: &Path) -> PathBuf {
    folder.join(B::COMMAND).with_extension("json")
}

impl<B: Brief> Search<B> {
    pub fn is_in(store: &Store) -> bool {
        terms_file::<B>(store.root()).exists()
    }

    pub fn open(store: Store, access: Access) -> Result<Search<B>> {
        let lock = (access == Access::Write && Self::is_in(&store)).then(|| store.lock()).transpose()?;
        let file = terms_file::<B>(store.root());
        let Some(terms) = fs::load::<Terms<B>>(&file)? else {
            refuse!(
                "there is no search of `{}` in {}; name the folder that it printed",
                B::COMMAND,
                store.root().display()
            );
        };
        if terms.plan.hash != terms.plan.compute_hash() {
            refuse!("{} was edited after it was frozen; restore it", file.display());
        }
        let ledger = fs::load(&store.root().join(LEDGER))?.unwrap_or(Steps { steps: Vec::new() });
        let search = Search { store, terms, ledger, lock };
        if search.folder_of(search.steps().len()).exists() {
            refuse!(
                "{} lacks a step that has run; restore it from a copy",
                search.store.root().join(LEDGER).display()
            );
        }
        Ok(search)
    }

    /// A new search, or the one in `store` if it has the same key. That one's terms are left as they are.
    pub fn with_terms(store: Store, terms: Terms<B>, access: Access) -> Result<Search<B>> {
        if !Self::is_in(&store) {
            if store.plan()?.is_some() {
                refuse!("{} holds a batch; name a new folder with --out", store.root().display());
            }
            return Ok(Search { store, terms, ledger: Steps { steps: Vec::new() }, lock: None });
        }
        let search = Search::<B>::open(store, access)?;
        if search.terms.key != terms.key {
            let mut differences = search.terms.plan.differences(&terms.plan);
            differences.extend(
                (search.terms.plan.design.gates != terms.plan.design.gates).then(|| "--gate".to_owned()),
            );
            differences.extend(differences.is_empty().then(|| "its checks or settings".to_owned()));
            refuse!(
                "{} holds another search, which differs in {}; go on with that one by --resume alone, or use a new --out",
                search.store.root().display(),
                some_of(&differences)
            );
        }
        Ok(search)
    }

    /// For when the ledger and the terms do not fit together.
    pub fn damaged(&self) -> Error {
        Error::Input(format!(
            "the files of the search in {} have been edited; restore them from a copy",
            self.store.root().display()
        ))
    }

    pub fn is_new(&self) -> bool {
        self.lock.is_none() && !Self::is_in(&self.store)
    }

    /// Writes the terms.
    pub fn freeze(&mut self) -> Result<()> {
        if self.lock.is_none() {
            self.lock = Some(self.store.lock()?);
            if Self::is_in(&self.store) {
                refuse!(
                    "another pairtrial has just used {}; run the command again",
                    self.store.root().display()
                );
            }
        }
        fs::save(&terms_file::<B>(self.store.root()), &self.terms)
    }

    pub fn steps(&self) -> &[Step<B>] {
        &self.ledger.steps
    }

    /// The last step, if it has not ended.
    pub fn under_way(&self) -> Option<&B::Asked> {
        self.steps().last().filter(|step| step.found.is_none()).map(|step| &step.asked)
    }

    /// `step` is from 0.
    pub fn folder_of(&self, step: usize) -> PathBuf {
        self.store.root().join(format!("{STEPS}/{:03}", step + 1))
    }

    pub fn last_folder(&self) -> PathBuf {
        self.folder_of(self.steps().len().saturating_sub(1))
    }

    pub fn begin(&mut self, asked: B::Asked) -> Result<()> {
        self.ledger.steps.push(Step { asked, found: None, spent: Spent::default() });
        self.save()
    }

    /// Notes all that the last step has cost so far.
    pub fn charge(&mut self, spent: Spent) -> Result<()> {
        self.ledger.steps.last_mut().into_iter().for_each(|step| step.spent = spent);
        self.save()
    }

    pub fn end(&mut self, found: B::Found) -> Result<()> {
        if let Some(step) = self.ledger.steps.last_mut() {
            step.found = Some(found);
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        fs::save(&self.store.root().join(LEDGER), &self.ledger)
    }
}
