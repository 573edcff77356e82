//! The folder that one run lives in: a world, a fresh home and a temporary folder.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::block_in_place;

use super::{Host, READ_DEADLINE, Snapshot, TakeSnapshot, World};
use crate::error::{IoContext, Result, refuse};
use crate::process::{self, Captured, Env, Launch, helper};
use crate::sandbox::{Cell, Sandbox};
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

pub(super) const WRITABLE: [&str; 3] = ["world", "home", "tmp"];
const GIT_CONFIG_FILE: &str = ".gitconfig";
const SCRIPT: &str = "script";

/// Removed when dropped. Its name is random, so no path in it tells the agent its arm.
pub struct Workspace {
    root: PathBuf,
    /// Where its programs see `root`.
    seen: PathBuf,
    host: Host,
    /// While set, it holds a paid run and is not removed.
    spared: bool,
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
        let mut workspace = Workspace::reopen(root, host);
        workspace.spared = false;
        WRITABLE.iter().try_for_each(|name| fs::create_dir(&workspace.root.join(name)))?;
        let config = workspace.home().join(GIT_CONFIG_FILE);
        std::fs::write(&config, GIT_CONFIG).at("write", &config)?;
        Ok(workspace)
    }

    /// One that an earlier command left.
    pub fn reopen(root: PathBuf, host: &Host) -> Workspace {
        Workspace { seen: host.sandbox.seen_root(&root), root, host: host.clone(), spared: true }
    }

    /// Waits for the keeper of a dead runner to finish killing. False if it does not.
    pub fn wait_until_idle(&self) -> bool {
        let is_idle = || {
            std::fs::File::open(self.root.join("tmp"))
                .is_ok_and(|held| fs2::FileExt::try_lock_exclusive(&held).is_ok())
        };
        (0..1000).any(|tries| {
            std::thread::sleep(Duration::from_millis(tries.min(10)));
            is_idle()
        })
    }

    /// Takes out what a new one has in its folders.
    pub(super) fn empty(&self) -> Result<()> {
        fs::remove(&self.home().join(GIT_CONFIG_FILE))
    }

    /// Where its programs saw it stays as it was.
    pub(super) fn move_to(&mut self, parent: &Path) -> std::io::Result<()> {
        let root = parent.join(self.root.file_name().unwrap_or_default());
        std::fs::rename(&self.root, &root).map(|()| self.root = root)
    }

    pub fn spare(&mut self, spared: bool) {
        self.spared = spared;
    }

    pub fn seen(&self) -> &Path {
        &self.seen
    }

    pub(super) fn host(&self) -> &Host {
        &self.host
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn world(&self) -> World {
        World::at(self.root.join("world"), self.seen.join("world"))
    }

    /// The environment of everything that runs here.
    fn env(&self) -> Env {
        let ceilings = std::env::join_paths(self.seen.ancestors().take(2)).unwrap_or_default();
        let paths = [
            ("HOME", self.seen.join("home")),
            ("TMPDIR", self.seen.join("tmp")),
            ("SHELL", self.host.bash.clone()),
            ("GIT_CONFIG_GLOBAL", self.seen.join("home").join(GIT_CONFIG_FILE)),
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

    /// How to start a program in `cwd`, which is below the world's root. It can write its world, home
    /// and temporary folder, and use `extra`: a name in the workspace, and whether it is writable.
    pub fn launch(
        &self,
        sandbox: &Sandbox,
        program: &Path,
        cwd: &str,
        extra: Option<(&str, bool)>,
    ) -> Launch {
        let mut cell = Cell { root: &self.root, writable: WRITABLE.to_vec(), read_only: Vec::new() };
        if let Some((name, writable)) = extra {
            if writable { &mut cell.writable } else { &mut cell.read_only }.push(name);
        }
        Launch {
            program: program.into(),
            cwd: self.seen.join("world").join(cwd).into(),
            env: self.env(),
            confinement: sandbox.confine(&cell),
            limits: self.host.limits,
            hold: Some(self.seen.join("tmp").into()),
            ..Launch::default()
        }
    }

    /// Runs `lines` as one script in `cwd`, which is below the world's root.
    pub async fn run_script(&self, lines: &[String], cwd: &str) -> Result<Captured> {
        self.run_script_for(lines, cwd, SCRIPT_TIMEOUT).await
    }

    pub async fn run_script_for(&self, lines: &[String], cwd: &str, timeout: Duration) -> Result<Captured> {
        let (file, seen) = (self.root.join(SCRIPT), self.seen.join(SCRIPT));
        std::fs::write(&file, lines.join("\n") + "\n").at("write", &file)?;
        let launch = Launch {
            args: vec!["-euo".into(), "pipefail".into(), "-c".into(), RUN_SCRIPT.into(), seen.clone().into()],
            ..self.launch(&self.host.sandbox, &self.host.bash, cwd, Some((SCRIPT, false)))
        };
        let mut captured = process::capture(&launch, timeout, 0, &self.host.interrupts).await?;
        captured
            .stderr
            .edit(|text| self.host.secrets.redact(&text.replace(&format!("{}: ", seen.display()), "")));
        if !captured.ending.succeeded() {
            fs::ensure_room(&self.root)?;
        }
        fs::remove(&file).map(|()| captured)
    }

    /// Completes "the script ...", of one that failed.
    pub(super) fn explain(&self, script: &Captured) -> String {
        let said = script.describe();
        let missed = ["No such file", "Permission denied", "Read-only", "not found"]
            .iter()
            .any(|sign| said.contains(sign));
        let hint = " (the sandbox hides files outside the world; --allow-read shows one)";
        said + if missed && self.host.sandbox.hides_anything() { hint } else { "" }
    }

    /// Builds the world of `task`, lets `finish` write a file in it, and notes its state. The inner error is
    /// what is wrong with the task. `settings` are files of the agent's that the world must not have.
    pub async fn build(
        &self,
        task: &Task,
        settings: &[&str],
        finish: impl FnOnce(&World) -> Result<Option<PathBuf>>,
    ) -> Result<Result<Snapshot, String>> {
        let (world, mut snapshot) = match self.furnish(task).await? {
            Ok(snapshot) => (self.world(), snapshot),
            Err(why) => return Ok(Err(why)),
        };
        if let Some(written) = finish(&world)? {
            snapshot.note(&world, &written);
        }
        if let Some(file) = agent_settings(&world, task, &snapshot, settings) {
            return Ok(Err(format!(
                "the world has {file}, which the agent would obey along with `instructions`, and which could send its key elsewhere; remove one or the other"
            )));
        }
        let gaps = snapshot.gaps(&task.checks);
        Ok(if gaps.is_empty() { Ok(snapshot) } else { Err(gaps.join("; ")) })
    }

    /// Runs the task's setup. The inner error is as for [`Self::build`].
    pub(super) async fn set_up(&self, task: &Task) -> Result<Result<Snapshot, String>> {
        if let Err(why) = self.take_prepared_home(task).await? {
            return Ok(Err(why));
        }
        match block_in_place(|| self.stage(&task.staging.files)) {
            Err(error) if !error.is_full_disk() => return Ok(Err(error.to_string())),
            staged => staged?,
        }
        let setup = self.run_script(&task.setup, "").await?;
        if !setup.ending.succeeded() {
            return Ok(Err(format!("setup {}", self.explain(&setup))));
        }
        let world = self.world();
        if self.real_folder(Path::new("world")).is_none()
            || !world.locate(Path::new(&task.cwd)).is_some_and(|cwd| cwd.is_dir())
        {
            return Ok(Err(format!("`cwd` is {}, but setup leaves no such folder", task.cwd)));
        }
        let snapshot = helper::ask(&TakeSnapshot(world), READ_DEADLINE, &self.host.interrupts).await?;
        Ok(snapshot.map_err(|why| format!("the world cannot be read after setup: the reader {why}")))
    }

    /// The folder at `below`, unless the way to it has a link, which could lead to one of the user's.
    pub fn real_folder(&self, below: &Path) -> Option<PathBuf> {
        let folder = self.root.join(below);
        let steps: Vec<&Path> = folder.ancestors().take_while(|step| step.starts_with(&self.root)).collect();
        let is_real = steps.into_iter().rev().inspect(|step| fs::unlock(step)).all(fs::is_real_dir);
        is_real.then_some(folder)
    }
}

/// A project's settings for the agent, which are read whenever its instruction file is.
fn agent_settings(world: &World, task: &Task, snapshot: &Snapshot, names: &[&str]) -> Option<String> {
    let is_there =
        |path: &PathBuf| world.locate_name(path).is_none_or(|found| found.symlink_metadata().is_ok());
    // A link is no blob, so those on the way to `cwd` are looked for by name.
    let real = world
        .locate(Path::new(&task.cwd))
        .and_then(|cwd| Some(cwd.strip_prefix(&world.root).ok()?.to_owned()))?;
    let near = real.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(is_there);
    let anywhere = || {
        snapshot
            .blobs
            .keys()
            .find(|path| names.iter().any(|name| path.to_lowercase().ends_with(name)))
            .cloned()
    };
    near.map(|path| path.display().to_string()).or_else(anywhere)
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // What cannot be removed now goes when the batch is next opened.
        if !self.spared {
            let _ = block_in_place(|| fs::remove(&self.root));
        }
    }
}
