//! Which files git ignores. Those are the user's own, and may be secrets.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use git2::{Index, Repository};

/// Keeps each repository open, by its root.
#[derive(Default)]
pub struct Ignored(RefCell<BTreeMap<PathBuf, Option<(Repository, Index)>>>);

impl Ignored {
    /// Whether the repository at `top`, or one inside it, ignores `path`.
    pub fn has(&self, top: &Path, mut path: &Path) -> bool {
        for root in path.ancestors().skip(1).take_while(|above| above.starts_with(top)) {
            if root.join(".git").exists() {
                if self.by(root, path.strip_prefix(root).unwrap_or(path)) {
                    return true;
                }
                path = root;
            }
        }
        false
    }

    fn by(&self, root: &Path, below: &Path) -> bool {
        let mut open = self.0.borrow_mut();
        let opened = open.entry(root.to_owned()).or_insert_with(|| {
            let repo = Repository::open(root).ok()?;
            repo.index().ok().map(|index| (repo, index))
        });
        let answer = opened.as_ref().and_then(|(repo, index)| {
            let is_tracked =
                || index.get_path(below, 0).is_some() || index.find_prefix(below.join("")).is_ok();
            Some(repo.is_path_ignored(below).ok()? && !is_tracked())
        });
        answer.unwrap_or_else(|| git_ignores(root, below))
    }
}

/// For what libgit2 cannot read, such as SHA-256, reftable or a split index. No answer counts as a yes.
fn git_ignores(root: &Path, below: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "-q", "--"]).arg(Path::new(".").join(below));
    git.current_dir(root).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    !git.stdin(Stdio::null()).output().is_ok_and(|output| output.status.code() == Some(1))
}
