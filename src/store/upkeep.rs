//! A batch seen from outside: whether it is in use, whether all of it is ours, and removing it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs2::FileExt;

use super::{LOCK, Lock, PLAN, Store};
use crate::error::{IoContext, Result};
use crate::fs;
use crate::id::token;
use crate::world::is_dependency_folder;

/// Starts the name of a batch that is on its way out.
pub(super) const DISCARDED: &str = ".discarded-";

/// In bytes of content.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub all: u64,
    /// In the dependency folders of its worlds.
    pub dependencies: u64,
}

impl Size {
    pub fn is_worth_slimming(self) -> bool {
        self.dependencies > (self.all / 10).max(1 << 20)
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().and_then(|meta| meta.modified()).ok()
}

impl Store {
    /// Where `annotate` keeps labels, unless the user says where.
    pub fn labels(&self) -> PathBuf {
        self.root.join("labels.json")
    }

    pub fn plan_file(&self) -> PathBuf {
        self.root.join(PLAN)
    }

    /// Whether it has a plan, or has the lock that comes just before one.
    pub fn was_begun(&self) -> bool {
        [PLAN, LOCK].iter().any(|name| modified(&self.root.join(name)).is_some())
    }

    /// Writes nothing.
    pub fn is_locked(&self) -> bool {
        let contended = |error: std::io::Error| error.kind() == fs2::lock_contended_error().kind();
        fs::open(&self.root.join(LOCK))
            .is_ok_and(|file| FileExt::try_lock_shared(&file).is_err_and(contended))
    }

    /// When it was last run or regraded, as each of those saves the plan.
    pub fn last_run(&self) -> Option<SystemTime> {
        modified(&self.plan_file()).or_else(|| modified(&self.root))
    }

    /// If not, a runner is at work or was killed, and `analysis.json` is from before it began.
    pub fn has_fresh_analysis(&self) -> bool {
        modified(&self.analysis()) > modified(&self.plan_file())
    }

    pub fn size(&self) -> Size {
        let (mut size, mut within) = (Size::default(), None::<PathBuf>);
        for (entry, about) in fs::walk_sized(&self.root, |_| true) {
            within = within.filter(|folder| entry.relative.starts_with(folder));
            if entry.kind.is_file() {
                let bytes = about.map_or(0, |(bytes, _)| bytes);
                size.all += bytes;
                size.dependencies += if within.is_some() { bytes } else { 0 };
            } else if within.is_none()
                && entry.relative.starts_with("runs")
                && is_dependency_folder(&entry.path)
            {
                within = Some(entry.relative);
            }
        }
        size
    }

    /// Why pairtrial cannot have written all that is at its top, if it cannot.
    pub fn foreign_part(&self) -> Option<String> {
        if !self.root.symlink_metadata().is_ok_and(|meta| meta.uid() == nix::unistd::geteuid().as_raw()) {
            return Some("it belongs to another user".to_owned());
        }
        let folders = [
            self.root.join("arms"),
            self.root.join("runs"),
            self.live(),
            self.slurm(),
            self.calibration_run(None).0,
            self.calibrations(),
        ];
        let files = [
            self.plan_file(),
            self.analysis(),
            self.results(),
            self.integrity(),
            self.calibration(None),
            self.report(),
            self.page(),
            self.labels(),
            self.root.join(LOCK),
            self.root.join(".DS_Store"),
        ];
        let is_ours = |entry: &fs::Entry| {
            let is_partial = entry.relative.to_string_lossy().starts_with(fs::PARTIAL_PREFIX);
            entry.kind.is_dir() && folders.contains(&entry.path)
                || entry.kind.is_file() && (files.contains(&entry.path) || is_partial)
        };
        let entry = fs::walk(&self.root, |_| false).find(|entry| !is_ours(entry))?;
        Some(format!("it holds {}, which pairtrial did not write", entry.relative.display()))
    }

    /// Renames it first, so that a crash cannot leave half a batch to be resumed or reported on.
    pub fn discard(&self, _held: Lock) -> Result<()> {
        let aside = self.root.with_file_name(format!("{DISCARDED}{}", token()?));
        std::fs::rename(&self.root, &aside).at("remove", &self.root)?;
        fs::remove(&aside)
    }
}
