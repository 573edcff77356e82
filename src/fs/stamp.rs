//! A cheap way to know that a folder is as it was, without reading its files.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The coarsest times that a file system keeps.
const TICK: Duration = Duration::from_secs(2);

/// A digest of the name, inode, size, mode and times of all that is below a folder. No program can set a file's
/// time of change, so any write changes it. So does a copy of the folder, but not a rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp(String);

impl Stamp {
    /// A time of modification to give a new file, so that it can be stamped at once.
    pub fn settled_time() -> SystemTime {
        SystemTime::now() - 30 * TICK
    }

    /// `None` if any of it cannot be read, or was written so lately that another write might not show.
    pub fn of(root: &Path) -> Option<Stamp> {
        let top = root.symlink_metadata().ok().filter(|meta| meta.is_dir())?;
        let (mut hasher, mut folders, lately) =
            (Sha256::new(), vec![root.to_owned()], SystemTime::now() - TICK);
        hasher.update([top.ino(), top.mode().into()].map(u64::to_le_bytes).as_flattened());
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().ok()? {
                let entry = entry.ok()?;
                let meta = entry.metadata().ok().filter(|meta| {
                    !meta.is_file() || meta.modified().is_ok_and(|modified| modified < lately)
                })?;
                folders.extend(meta.is_dir().then(|| entry.path()));
                hasher.update(entry.file_name().as_encoded_bytes());
                hasher.update(
                    [0, meta.ino(), meta.len(), meta.mode().into()].map(u64::to_le_bytes).as_flattened(),
                );
                let times = [meta.mtime(), meta.mtime_nsec(), meta.ctime(), meta.ctime_nsec()];
                hasher.update(times.map(i64::to_le_bytes).as_flattened());
            }
        }
        Some(Stamp(hex::encode(hasher.finalize())))
    }

    pub fn fits(&self, root: &Path) -> bool {
        Stamp::of(root).as_ref() == Some(self)
    }
}
