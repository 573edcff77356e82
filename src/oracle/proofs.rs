//! The tasks whose oracles have passed, remembered from one command to the next.
//!
//! Each is a file that is named after a digest of all that went into the proof, and holds that digest. So a
//! file that is damaged, or is in another's place, proves nothing, and is written again.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::fs::{self, Found, Stored};
use crate::id::{TOOL, sha256};
use crate::process::own_binary;
use crate::task::Task;
use crate::world::{Setting, user_home};

/// Other tools than git change too, so a proof does not last for ever.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct Proof {
    key: String,
}

impl Stored for Proof {
    const FORMAT: u32 = 1;
}

pub struct Proofs {
    folder: PathBuf,
    /// All but the task.
    conditions: String,
}

fn is_fresh(file: &std::path::Path) -> bool {
    file.metadata()
        .and_then(|meta| meta.modified())
        .is_ok_and(|time| time.elapsed().unwrap_or_default() < LIFETIME)
}

impl Proofs {
    /// `settings` is as for [`super::prove`]. `None` if there is nowhere to keep them.
    pub fn under(setting: &Setting, settings: &[&str]) -> Option<Proofs> {
        let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = chosen.or_else(|| Some(user_home()?.join(".cache")))?.join("pairtrial/oracles");
        // Two builds can have one version.
        let build =
            own_binary().and_then(|file| file.metadata()).map(|meta| (meta.len(), meta.mtime())).ok()?;
        let names = setting.pass_env.iter().map(String::as_str).chain(["PATH"]);
        let env: Vec<_> = names.map(|name| (name, std::env::var_os(name))).collect();
        let Setting { rung, limits, allow_read, .. } = setting;
        let conditions = (TOOL, build, crate::git::version().ok()?, rung, limits, env, allow_read, settings);
        Some(Proofs { folder, conditions: serde_json::to_string(&conditions).ok()? })
    }

    /// Rounds, the prompt and the like are left out, as no oracle sees them.
    fn key(&self, Task { cwd, setup, checks, oracle, staging, .. }: &Task) -> String {
        sha256(json!([self.conditions, cwd, setup, checks, oracle, staging]).to_string())
    }

    /// Never, for a task that says that its setup can differ from one run to the next.
    pub fn has(&self, task: &Task) -> bool {
        let key = self.key(task);
        let file = self.folder.join(&key);
        task.staging.reuse_world != Some(false)
            && is_fresh(&file)
            && matches!(fs::find(&file), Ok(Found::Whole(Proof { key: found })) if found == key)
    }

    /// Takes whether each task passed. It is only a cache, so a failure to write it is no error.
    pub(super) fn note<'a>(&self, results: impl Iterator<Item = (&'a Task, bool)>) {
        for (task, passed) in results {
            let key = self.key(task);
            let file = self.folder.join(&key);
            if fs::remove(&file).is_ok() && passed {
                let _ = fs::create_dir(&self.folder).and_then(|()| fs::save(&file, &Proof { key }));
            }
        }
        let stale =
            fs::walk(&self.folder, |_| false).filter(|entry| entry.kind.is_file() && !is_fresh(&entry.path));
        stale.for_each(|entry| _ = fs::remove(&entry.path));
    }
}
