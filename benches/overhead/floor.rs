//! The floor: the same setups and agent processes, as many at once, with no harness.
//!
//! Nothing is exported, contained, synced, graded or removed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;

use crate::measure::seconds;
use crate::support::Lab;

const GIT_CONFIG: &str = "[user]\nname = Developer\nemail = developer@example.invalid\n[init]\ndefaultBranch = main\n\
                          [gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// The folder of one run, with an empty world and a fresh home.
pub struct Bare<'a> {
    lab: &'a Lab,
    root: PathBuf,
}

impl Bare<'_> {
    pub fn program(&self, program: impl AsRef<Path>, cwd: &str) -> Command {
        let mut command = self.lab.program(program);
        command.env("HOME", self.root.join("home")).current_dir(self.root.join("world").join(cwd));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// `lines` is a list from a task file.
    pub fn script(&self, lines: &Value, cwd: &str) {
        let lines: Vec<&str> = lines.as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
        let mut bash = self.program("bash", cwd);
        assert!(bash.args(["-euo", "pipefail", "-c", &lines.join("\n")]).status().unwrap().success());
    }

    pub fn agent(&self, command: &mut Command, prompt: &str) {
        command.stdin(Stdio::piped()).stdout(File::create(self.root.join("stream")).unwrap());
        let mut agent = command.spawn().unwrap();
        agent.stdin.take().unwrap().write_all(prompt.as_bytes()).unwrap();
        assert!(agent.wait().unwrap().success());
    }
}

/// The seconds that `work` takes over all `runs`.
pub fn time<T: Sync>(lab: &Lab, runs: &[T], jobs: usize, work: impl Fn(&Bare, &T) + Sync) -> f64 {
    let folder = tempfile::tempdir_in(lab.path("")).unwrap().keep();
    let waiting = Mutex::new(runs.iter().enumerate());
    let next = || waiting.lock().unwrap().next();
    let job = || {
        while let Some((number, run)) = next() {
            let root = folder.join(number.to_string());
            ["world", "home"].iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
            fs::write(root.join("home/.gitconfig"), GIT_CONFIG).unwrap();
            work(&Bare { lab, root }, run);
        }
    };
    seconds(|| std::thread::scope(|scope| (0..jobs).for_each(|_| drop(scope.spawn(job)))))
}
