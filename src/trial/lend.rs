//! Gives each trial its view of an export, without copying or reading it again for each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::error::{IoContext, Result};
use crate::export::{FOLDER_NAME, Manifest};
use crate::fs::{self, Stamp};
use crate::id::token;
use crate::plan::Plan;
use crate::sandbox::Rung;
use crate::store::Store;
use crate::world::Workspace;

/// A shared folder is looked over again once this many times the last look's length has passed.
const LOOK_RATIO: u32 = 100;

/// One arm's export.
pub struct Lender {
    manifest: Manifest,
    frozen: PathBuf,
    /// Of `frozen`, when it was known to be the manifest's.
    stamp: Option<Stamp>,
    live: PathBuf,
    way: Way,
    stock: Mutex<Stock>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// All see one folder, mounted read-only. It is not `frozen`, as a mount shows its source's name.
    Mounted,
    /// Each has a copy to itself, and one that it left untouched goes to a later trial. Without a mount,
    /// an agent can at least change modes.
    InTurn,
    /// Each has a new copy, to change as it likes.
    Given,
}

#[derive(Default)]
struct Stock {
    /// Under `live`.
    idle: Vec<Replica>,
    /// By the folder in a workspace.
    lent: BTreeMap<PathBuf, Stamp>,
    /// Until then, the shared folder is taken to be unchanged. The report verifies it in any case.
    trusted_until: Option<Instant>,
}

struct Replica {
    folder: PathBuf,
    /// `None` unless it is known to be the manifest's.
    stamp: Option<Stamp>,
}

impl Lender {
    /// The export must have just been written or verified.
    pub fn new(plan: &Plan, store: &Store, arm: &str, manifest: Manifest) -> Lender {
        let way = match plan.sandbox {
            _ if plan.plugin_writable => Way::Given,
            Rung::Bubblewrap => Way::Mounted,
            _ => Way::InTurn,
        };
        let frozen = store.export(arm);
        Lender {
            manifest,
            stamp: Stamp::of(&frozen),
            frozen,
            live: store.live(),
            way,
            stock: Mutex::default(),
        }
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn new_folder(&self) -> Result<PathBuf> {
        Ok(self.live.join(format!("p{}", token()?)))
    }

    fn replicate(&self) -> Result<Replica> {
        let folder = self.new_folder()?;
        let is_intact = || self.stamp.as_ref().is_some_and(|stamp| stamp.fits(&self.frozen));
        // Asked before linking, which itself changes the stamp, but after copying.
        let was_intact = self.way == Way::Mounted && is_intact();
        fs::copy_tree(
            &self.frozen,
            &folder,
            if self.way == Way::Mounted { fs::link_file } else { fs::copy_file },
        )?;
        let is_known = was_intact || self.way == Way::InTurn && is_intact();
        Ok(Replica { stamp: is_known.then(|| Stamp::of(&folder)).flatten(), folder })
    }

    /// Puts the export at [`FOLDER_NAME`] in the workspace.
    pub fn lend(&self, workspace: &Workspace) -> Result<()> {
        let place = workspace.root().join(FOLDER_NAME);
        if self.way == Way::Mounted {
            let mut stock = self.stock();
            if stock.idle.is_empty() {
                stock.idle.push(self.replicate()?);
            }
            return std::os::unix::fs::symlink(&stock.idle[0].folder, &place).at("write", &place);
        }
        let idle = self.stock().idle.pop();
        let Replica { folder, stamp } = idle.map_or_else(|| self.replicate(), Ok)?;
        std::fs::rename(&folder, &place).at("move", &folder)?;
        self.stock().lent.extend(stamp.map(|stamp| (place, stamp)));
        Ok(())
    }

    /// The paths that were changed, added or removed in a trial's view. It may have been lent by an earlier command.
    pub fn changes(&self, workspace: &Workspace) -> Vec<String> {
        let place = workspace.root().join(FOLDER_NAME);
        match self.way {
            Way::Given => Vec::new(),
            Way::Mounted => {
                // The batch may have been moved since.
                let shared = place.read_link().ok().and_then(|to| Some(self.live.join(to.file_name()?)));
                self.shared_changes(&shared.unwrap_or(place))
            }
            Way::InTurn => {
                let stamp = self.stock().lent.remove(&place).filter(|stamp| stamp.fits(&place));
                let Some(stamp) = stamp else { return self.manifest.changes(&place) };
                self.stock().lent.insert(place, stamp);
                Vec::new()
            }
        }
    }

    fn shared_changes(&self, folder: &Path) -> Vec<String> {
        let (mut stock, started) = (self.stock(), Instant::now());
        let stamp = stock.idle.first().filter(|own| own.folder == folder).and_then(|own| own.stamp.as_ref());
        if stamp.is_some() && stock.trusted_until.is_some_and(|until| started < until) {
            return Vec::new();
        } else if stamp.is_some_and(|stamp| stamp.fits(folder)) {
            stock.trusted_until = Some(started + started.elapsed() * LOOK_RATIO);
            return Vec::new();
        }
        drop(stock);
        self.manifest.changes(folder)
    }

    /// Keeps a copy in which [`Self::changes`] found none. Not before the trial's evidence is written, as a
    /// recovery would take the missing folder for a change.
    pub fn take_back(&self, workspace: &Workspace) {
        let place = workspace.root().join(FOLDER_NAME);
        let stamp = self.stock().lent.remove(&place);
        if let Some((stamp, folder)) = stamp.zip(self.new_folder().ok())
            && std::fs::rename(&place, &folder).is_ok()
        {
            self.stock().idle.push(Replica { folder, stamp: Some(stamp) });
        }
    }
}
