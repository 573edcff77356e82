//! Worlds: building one for a task, and reading one afterwards.

mod host;
mod repo;
mod snapshot;
mod workspace;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::host::{Host, user_home};
pub use self::repo::{Refs, Repo, RepoError};
pub use self::snapshot::{FileState, Snapshot, TakeSnapshot};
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
}

impl World {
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
        let target = |link: &Path| self.root.join(link).read_link().ok();
        let rebase = |path: &Path| path.strip_prefix(&self.seen_at).ok().map(Path::to_owned);
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        fs::follow(path, through_last, target, rebase).map(|below| self.root.join(below))
    }

    /// Everything outside `.git` folders.
    pub fn walk(&self) -> impl Iterator<Item = fs::Entry> {
        fs::walk(&self.root, |folder| !folder.path.ends_with(".git"))
    }
}
