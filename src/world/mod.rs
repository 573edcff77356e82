//! Worlds: building one for a task, and reading one afterwards.

mod changes;
mod dependencies;
mod furnish;
mod host;
mod prepare;
mod probe;
mod repo;
mod snapshot;
mod template;
mod workspace;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::changes::{Change, Changes, Recall};
pub use self::dependencies::{AreIgnored, Dropped, is_dependency_folder};
pub use self::host::{Host, Setting, user_home};
pub use self::probe::choose_rung;
pub use self::repo::{Refs, Repo, RepoError};
pub use self::snapshot::{FileState, Snapshot, TakeSnapshot};
pub use self::template::SearchObjects;
pub use self::workspace::Workspace;
use crate::fs;

/// How long a world may take to read.
pub const READ_DEADLINE: std::time::Duration = std::time::Duration::from_secs(30);

/// A world to read. It may have moved since the agent worked in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct World {
    pub root: PathBuf,
    /// Where the agent saw it. Worktrees and links hold paths below this.
    pub seen_at: PathBuf,
    /// Whether it has just been seen to hold only files and folders, and so no trap.
    pub is_plain: bool,
}

impl World {
    pub fn at(root: impl Into<PathBuf>, seen_at: impl Into<PathBuf>) -> World {
        World { root: root.into(), seen_at: seen_at.into(), is_plain: false }
    }

    /// Where `path` is now, with links followed as the agent's would be. `None` if it leads out of
    /// the world, where nothing is evidence.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        self.follow(path, true)
    }

    /// Like [`Self::locate`], but a link at the end of `path` is itself the answer.
    pub fn locate_name(&self, path: &Path) -> Option<PathBuf> {
        self.follow(path, false)
    }

    fn follow(&self, path: &Path, through_last: bool) -> Option<PathBuf> {
        let target = |link: &Path| (!self.is_plain).then(|| self.root.join(link).read_link().ok()).flatten();
        let rebase = |path: &Path| path.strip_prefix(&self.seen_at).ok().map(Path::to_owned);
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        fs::follow(path, through_last, target, rebase).map(|below| self.root.join(below))
    }

    /// A digest of every name, kind and size, which is cheap and shows most tampering. It leaves out
    /// git's index files, which a mere `git status` rewrites.
    ///
    /// It enters none of the `dropped` folders, and shows each entry and its size to `see` on the way.
    pub fn outline(&self, dropped: &[Dropped], mut see: impl FnMut(&fs::Entry, u64)) -> String {
        let mut hasher = Sha256::new();
        let is_kept = |entry: &fs::Entry| !dropped.iter().any(|dropped| dropped.folder == entry.relative);
        for (entry, about) in fs::walk_sized(&self.root, is_kept) {
            see(&entry, about.map_or(0, |(size, _)| size));
            let is_index = entry.path.ends_with("index") && entry.relative.iter().any(|part| part == ".git");
            let about = match about {
                Some((size, mode)) if entry.kind.is_file() && !is_index => format!("{size} {}", mode & 0o100),
                Some(_) if entry.kind.is_dir() || entry.kind.is_symlink() => entry.kind.is_dir().to_string(),
                // What lies in a folder that cannot be searched is left out. So are special files, which a copy may drop.
                _ => continue,
            };
            hasher.update(
                [entry.relative.as_os_str().as_encoded_bytes(), b"\0", about.as_bytes(), b"\0"].concat(),
            );
        }
        hex::encode(hasher.finalize())
    }

    /// Everything outside `.git` folders.
    pub fn walk(&self) -> impl Iterator<Item = fs::Entry> {
        fs::walk(&self.root, |folder| !folder.path.ends_with(".git"))
    }
}
