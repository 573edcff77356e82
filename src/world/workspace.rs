//! The folder that one run lives in: a world, a fresh home and a temporary folder.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::block_in_place;

use super::{Host, READ_DEADLINE, Snapshot, TakeSnapshot, World};
use crate::error::{IoContext, Result, refuse};
use crate::process::{self, Captured, Env, Launch, helper};
use crate::task::Task;
use crate::{fs, id};

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(300);

/// The only config that git reads beside a repository's own. Background upkeep is off because it
/// would race with the end of the trial.
const GIT_CONFIG: &str = "\
[user]
\tname = Developer
\temail = developer@example.invalid
[init]
\tdefaultBranch = main
[commit]
\tgpgSign = false
[tag]
\tgpgSign = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// `set -e` stops in silence, so this says where.
const RUN_SCRIPT: &str = r#"trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR; . "$0""#;

/// Removed when dropped. Its name is random, so no path in it tells the agent its arm.
pub struct Workspace {
    root: PathBuf,
    host: Host,
}

impl Workspace {
    /// A workspace whose world will not be kept.
    pub fn temporary(host: &Host) -> Result<Workspace> {
        Workspace::create(&std::env::temp_dir(), host)
    }

    pub fn create(parent: &Path, host: &Host) -> Result<Workspace> {
        let root = fs::resolve(parent)?.join(format!("w{}", id::token()?));
        if root.to_string_lossy().contains(':') {
            refuse!(
                "git cannot be kept within {}, as its path has a colon; use another folder",
                parent.display()
            );
        }
        std::fs::DirBuilder::new().mode(0o700).create(&root).at("create", &root)?;
        let workspace = Workspace { root, host: host.clone() };
        for folder in [workspace.world().root, workspace.home(), workspace.root.join("tmp")] {
            fs::create_dir(&folder)?;
        }
        let config = workspace.home().join(".gitconfig");
        std::fs::write(&config, GIT_CONFIG).at("write", &config)?;
        Ok(workspace)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn world(&self) -> World {
        World { root: self.root.join("world"), seen_at: self.root.join("world") }
    }

    /// The environment of everything that runs here.
    pub fn env(&self) -> Env {
        let ceilings = std::env::join_paths(self.root.ancestors().take(2)).unwrap_or_default();
        let paths = [
            ("HOME", self.home()),
            ("TMPDIR", self.root.join("tmp")),
            ("SHELL", self.host.bash.clone()),
            ("GIT_CONFIG_GLOBAL", self.home().join(".gitconfig")),
            ("GIT_CEILING_DIRECTORIES", ceilings.into()),
        ];
        let settings = [
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_EDITOR", "true"),
            // The grader reads neither SHA-256 nor reftable, which a later git may make its default.
            ("GIT_DEFAULT_HASH", "sha1"),
            ("GIT_DEFAULT_REF_FORMAT", "files"),
            // Or a hook in Python would write into the export.
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ];
        let mut env = self.host.env.clone();
        env.extend(paths.map(|(name, path)| (name.to_owned(), path.into())));
        env.extend(settings.map(|(name, value)| (name.to_owned(), value.into())));
        env
    }

    /// Runs `lines` as one script in `cwd`, which is below the world's root.
    pub async fn run_script(&self, lines: &[String], cwd: &str) -> Result<Captured> {
        let file = self.root.join("script");
        std::fs::write(&file, lines.join("\n") + "\n").at("write", &file)?;
        let launch = Launch {
            program: self.host.bash.clone().into(),
            args: vec!["-euo".into(), "pipefail".into(), "-c".into(), RUN_SCRIPT.into(), file.clone().into()],
            cwd: self.world().root.join(cwd).into(),
            env: self.env(),
            stdin: String::new(),
        };
        let mut captured = process::capture(&launch, SCRIPT_TIMEOUT, 0, &self.host.interrupts).await?;
        captured.stderr.forget(&format!("{}: ", file.display()));
        fs::remove(&file).map(|()| captured)
    }

    /// Builds the world of `task`, lets `finish` add to it, and notes its state. The inner error is
    /// what is wrong with the task.
    pub async fn build(
        &self,
        task: &Task,
        finish: impl FnOnce(&World) -> Result<()>,
    ) -> Result<Result<Snapshot, String>> {
        let setup = self.run_script(&task.setup, "").await?;
        if !setup.ending.succeeded() {
            return Ok(Err(format!("setup {}", setup.describe())));
        }
        let world = self.world();
        if !fs::is_real_dir(&world.root)
            || !world.locate(Path::new(&task.cwd)).is_some_and(|cwd| cwd.is_dir())
        {
            return Ok(Err(format!("`cwd` is {}, but setup leaves no such folder", task.cwd)));
        }
        finish(&world)?;
        let snapshot = match helper::ask(&TakeSnapshot(world), READ_DEADLINE, &self.host.interrupts).await? {
            Ok(snapshot) => snapshot,
            Err(why) => return Ok(Err(format!("the world cannot be read after setup: the reader {why}"))),
        };
        let gaps = snapshot.gaps(&task.checks);
        Ok(if gaps.is_empty() { Ok(snapshot) } else { Err(gaps.join("; ")) })
    }

    /// Moves the folder at `below` out to `to`. False if the agent left no such folder.
    pub fn move_out(&self, below: &Path, to: &Path) -> Result<bool> {
        // A link on the way could lead to a folder of the user's.
        let from = self.root.join(below);
        let steps: Vec<&Path> = from.ancestors().take_while(|step| step.starts_with(&self.root)).collect();
        for step in steps.into_iter().rev() {
            if !fs::is_real_dir(step) {
                return Ok(false);
            }
            fs::unlock(step);
        }
        std::fs::rename(&from, to).at("move", &from).map(|()| true)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // What cannot be removed now goes when the batch is next opened.
        let _ = block_in_place(|| fs::remove(&self.root));
    }
}
