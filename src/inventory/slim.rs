//! Emptying the dependency folders of a batch's worlds, wherever no grade depends on them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::batch::Batch;
use crate::error::{Error, Result};
use crate::id::TrialId;
use crate::process::{Interrupts, helper};
use crate::record::{Evidence, Slimmed};
use crate::store::RunFolder;
use crate::world::{AreIgnored, Change, Changes, Dropped, READ_DEADLINE, World, is_dependency_folder};
use crate::{fs, grade};

/// What can go from one batch. `batches slim --json` prints these keys.
#[derive(Default, Serialize)]
pub struct Slimming {
    pub batch: PathBuf,
    pub folders: usize,
    pub bytes: u64,
    /// How many folders stay, by why.
    pub kept: BTreeMap<String, usize>,
    #[serde(skip)]
    trials: Vec<(RunFolder, Slimmed)>,
}

fn bytes_in(folder: &Path) -> u64 {
    let files = fs::walk(folder, |_| true).filter(|entry| entry.kind.is_file());
    files.filter_map(|entry| entry.path.symlink_metadata().ok()).map(|meta| meta.len()).sum()
}

impl Slimming {
    /// Writes nothing.
    pub async fn of(batch: &Batch, interrupts: &Interrupts) -> Result<Slimming> {
        let mut slimming = Slimming { batch: batch.store.root().to_owned(), ..Slimming::default() };
        for id in batch.plan.possible_trials() {
            let folder = batch.store.trial(&id);
            if interrupts.raised() {
                return Err(Error::Interrupted);
            } else if let Some(evidence) =
                folder.read_evidence()?.filter(|_| batch.store.holds(&folder.world()))
            {
                slimming.add(batch, &id, evidence, interrupts).await?;
            }
        }
        Ok(slimming)
    }

    async fn add(
        &mut self,
        batch: &Batch,
        id: &TrialId,
        evidence: Evidence,
        interrupts: &Interrupts,
    ) -> Result<()> {
        let (Batch { store, plan, .. }, snapshot) = (batch, &evidence.start.snapshot);
        let (folder, Some(task)) = (store.trial(id), plan.task(&id.task)) else { return Ok(()) };
        let world = World::at(folder.world(), evidence.start.world.clone());
        // Only those that the judge and the page pass over.
        let found = Changes::of(&world.root, snapshot, task).found;
        let is_full = |path: &Path| is_dependency_folder(path) && fs::walk(path, |_| false).next().is_some();
        let folders =
            found.iter().filter(|(_, path, change)| matches!(change, Change::Generated) && is_full(path));
        let folders: Vec<PathBuf> = folders
            .map(|(name, ..)| name.into())
            .filter(|name| fs::is_real_dir(&world.root.join(name)))
            .collect();
        if folders.is_empty() {
            return Ok(());
        }
        let trace =
            grade::replay(&folder.stream(), plan, plan.agent_of(Some(&id.arm)), &evidence.start.watch);
        let damage = grade::intact(&evidence, &trace, &world.root).err();
        let links = world.walk().filter(|entry| entry.kind.is_symlink());
        let links: Vec<_> = links.filter_map(|link| Some((world.locate(&link.path)?, link.path))).collect();
        let request = AreIgnored { world: world.clone(), folders };
        let ignored = helper::ask(&request, READ_DEADLINE, interrupts).await?.unwrap_or_default();

        let (mut dropped, before) =
            (evidence.slimmed.clone().map(|slimmed| slimmed.dropped).unwrap_or_default(), self.folders);
        for (index, name) in request.folders.into_iter().enumerate() {
            let (path, one) = (
                world.root.join(&name),
                Dropped { folder: name, ignored: ignored.get(index) == Some(&true) },
            );
            let is_linked = links.iter().any(|(to, link)| to.starts_with(&path) && !link.starts_with(&path));
            let reader = task.checks.iter().find(|check| one.bears_on(check, &world, snapshot));
            let why = (reader.map(|check| format!("the check {} of {} may read it", check.id, task.id)))
                .or(damage.map(|damage| format!("the trial is damaged: {damage}")))
                .or(is_linked.then(|| "a link leads into it".to_owned()));
            if let Some(why) = why {
                *self.kept.entry(why).or_default() += 1;
                continue;
            }
            (self.folders, self.bytes) = (self.folders + 1, self.bytes + bytes_in(&path));
            // An earlier slimming may have been cut short.
            if !dropped.iter().any(|other| other.folder == one.folder) {
                dropped.push(one);
            }
        }
        if self.folders > before {
            self.trials
                .push((folder, Slimmed { world_outline: world.outline(&dropped, |_, _| ()), dropped }));
        }
        Ok(())
    }

    /// Needs the batch's lock. Each folder itself stays, so that the world looks the same from outside it.
    pub fn apply(&self, interrupts: &Interrupts) -> Result<()> {
        for (folder, slimmed) in &self.trials {
            if interrupts.raised() {
                return Err(Error::Interrupted);
            }
            // First, as the world is then whole however much of the rest gets done.
            fs::save(&folder.slimmed(), slimmed)?;
            let world = folder.world();
            // The note of an earlier slimming could name anything, so only what a walk finds is touched.
            let is_dropped =
                |entry: &fs::Entry| slimmed.dropped.iter().any(|dropped| dropped.folder == entry.relative);
            for entry in fs::walk(&world, |entry| !is_dropped(entry)).filter(is_dropped) {
                fs::unlock(&entry.path);
                fs::walk(&entry.path, |_| false).try_for_each(|inside| fs::remove(&inside.path))?;
            }
        }
        Ok(())
    }
}
