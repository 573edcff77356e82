//! The frozen exports of a batch, and whether they are still what they were.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Result;
use crate::export::{Export, Manifest};
use crate::fs::{self, Found, Stamp, Stored};
use crate::id::folder_name;
use crate::plan::{Arm, Plan};
use crate::process::in_parallel;
use crate::record::Integrity;

/// Notes that a folder with this stamp was read, and was the export with this digest. It is only a cache.
#[derive(PartialEq, Serialize, Deserialize)]
struct Verified {
    digest: String,
    stamp: Stamp,
}

impl Stored for Verified {
    const FORMAT: u32 = 1;
}

impl Store {
    pub fn export(&self, arm: &str) -> PathBuf {
        self.root.join("arms").join(folder_name(arm))
    }

    fn manifest_file(&self, arm: &str) -> PathBuf {
        self.export(arm).with_extension("manifest.json")
    }

    /// The manifest of an arm, if it is here and is the one that the plan froze.
    pub fn manifest(&self, arm: &Arm) -> Result<Option<Manifest>> {
        Ok(match fs::find::<Manifest>(&self.manifest_file(&arm.name))? {
            Found::Whole(manifest) if Some(manifest.digest().as_str()) == arm.digest() => Some(manifest),
            _ => None,
        })
    }

    /// The manifest comes last, and so marks an export that is whole.
    pub fn save_export(&self, arm: &str, export: &Export) -> Result<()> {
        fs::remove(&self.manifest_file(arm))?;
        fs::remove(&self.export(arm))?;
        export.write(&self.export(arm))?;
        fs::save(&self.manifest_file(arm), &export.manifest)
    }

    /// Copies each export that it lacks from another batch of the same plan, if that has it whole.
    pub fn copy_exports(&self, plan: &Plan, from: &Store) -> Result<()> {
        for arm in plan.arms.iter().filter(|arm| arm.export.is_some()) {
            let has = self.manifest(arm)?.is_some();
            if let Some(manifest) =
                from.manifest(arm)?.filter(|_| !has && from.holds(&from.export(&arm.name)))
            {
                fs::remove(&self.export(&arm.name))?;
                fs::copy_tree(&from.export(&arm.name), &self.export(&arm.name), fs::copy_file)?;
                fs::save(&self.manifest_file(&arm.name), &manifest)?;
            }
        }
        Ok(())
    }

    /// The paths at which an arm's export differs from its `manifest`. `remember` needs the lock.
    pub fn export_changes(&self, arm: &Arm, manifest: &Manifest, remember: bool) -> Vec<String> {
        let folder = self.export(&arm.name);
        let file = folder.with_extension("verified.json");
        // Taken first, so that it cannot vouch for a later write.
        let now = arm
            .digest()
            .zip(Stamp::of(&folder))
            .map(|(digest, stamp)| Verified { digest: digest.into(), stamp });
        if matches!(fs::find(&file), Ok(Found::Whole(before)) if now.as_ref() == Some(&before)) {
            return Vec::new();
        }
        let changes = manifest.changes(&folder);
        if let Some(now) = now.filter(|_| remember && changes.is_empty()) {
            let _ = fs::save(&file, &now);
        }
        changes
    }

    /// `remember` needs the lock.
    pub fn verify_exports(&self, plan: &Plan, remember: bool) -> Result<Integrity> {
        let found = in_parallel(plan.arms.iter().filter(|arm| arm.export.is_some()), |arm| {
            Ok((&arm.name, self.manifest(arm)?.map(|manifest| self.export_changes(arm, &manifest, remember))))
        })?;
        let is_whole = !found.is_empty() && found.iter().all(|(_, paths)| paths.is_some());
        let changed = found.into_iter().filter_map(|(arm, paths)| Some((arm.clone(), paths?)));
        let mut integrity = Integrity { unchanged: None, changed: changed.collect() };
        integrity.changed.retain(|_, paths| !paths.is_empty());
        integrity.unchanged =
            if integrity.changed.is_empty() { is_whole.then_some(true) } else { Some(false) };
        Ok(integrity)
    }
}
