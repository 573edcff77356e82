//! A scratch machine for one test: a home, a plugin repository, a suite and a batch folder.

#![allow(dead_code, reason = "each suite uses a part")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_pairtrial");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Only the candidate's skill has this.
pub const SENTENCE: &str = "Always leave a file named done.";

pub struct Lab {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        has(&self.stderr, text);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Ran {
        has(&self.stdout, text);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Keys may be added, and an unknown may become known, but nothing else that was stored may change.
#[track_caller]
pub fn assert_keeps(now: &Value, stored: &Value) {
    match stored {
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| *key != "graded_by").for_each(|(key, value)| {
                assert_keeps(now.get(key).unwrap_or_else(|| panic!("{key} is gone")), value);
            })
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().unwrap().len(), items.len());
            items.iter().enumerate().for_each(|(index, item)| assert_keeps(&now[index], item));
        }
        Value::Null => {}
        // The last digits of a logarithm differ between systems.
        Value::Number(number) if number.is_f64() => {
            assert!((now.as_f64().unwrap() - number.as_f64().unwrap()).abs() < 1e-9, "{now}, not {number}")
        }
        _ => assert_eq!(now, stored),
    }
}

pub trait Finish {
    fn finish(self) -> Ran;
}

impl Finish for &mut Command {
    fn finish(self) -> Ran {
        self.output().unwrap().into()
    }
}

impl Finish for Child {
    fn finish(self) -> Ran {
        self.wait_with_output().unwrap().into()
    }
}

pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_alive(pid: &str) -> bool {
    kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_ok()
}

/// Makes sure that our children do not start with this signal ignored, as our own caller may have it.
pub fn heed(signal: Signal) {
    signal_hook::flag::register_conditional_default(signal as i32, std::sync::Arc::new(true.into())).unwrap();
}

/// A number of seconds to sleep, by which [`sleepers`] can know a process in any namespace.
pub fn marker() -> u32 {
    fastrand::u32(1_000_000..9_000_000)
}

pub fn sleepers(marker: u32) -> usize {
    let wanted = format!("sleep\0{marker}\0");
    let commands =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.filter(|command| command == wanted.as_bytes()).count()
}

/// Every file and link under `folder`, with its content, in order of path.
pub fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            found.extend(contents(&path));
        } else if kind.is_symlink() {
            found.push((path.clone(), path.read_link().unwrap().into_os_string().into_encoded_bytes()));
        } else if kind.is_file() {
            found.push((path.clone(), fs::read(&path).unwrap()));
        }
    }
    found.sort();
    found
}

/// A task that passes if the agent leaves `app/done`.
pub fn task(id: &str, prompt: &str) -> Value {
    json!({
        "schema_version": 1, "id": id, "measures": "m", "not_measured": "n", "samples": 1, "timeout_seconds": 60,
        "cwd": "app", "prompt": prompt, "setup": ["mkdir app"],
        "checks": [{ "id": "done", "role": "primary", "kind": "path_present", "path": "app/done" }],
        "oracle": { "good": ["touch done"], "bad": [{ "fails": ["done"], "commands": [] }] },
    })
}

/// Gives a task these checks, each named `c0`, `c1` and so on unless it has an id.
pub fn set_checks(task: &mut Value, checks: impl IntoIterator<Item = Value>) {
    let mut checks: Vec<Value> = checks.into_iter().collect();
    for (index, check) in checks.iter_mut().enumerate() {
        check["role"] = "primary".into();
        check.as_object_mut().unwrap().entry("id").or_insert(format!("c{index}").into());
    }
    task["oracle"]["bad"][0]["fails"] = checks.iter().map(|check| check["id"].clone()).collect();
    task["checks"] = checks.into();
}

impl Lab {
    /// The repository has the tags `base` and `candidate`, and the agent is the plain stand-in.
    pub fn new() -> Lab {
        let folder = tempfile::tempdir().unwrap();
        let lab = Lab { root: folder.path().canonicalize().unwrap(), _folder: folder };
        lab.write("repo/.claude-plugin/plugin.json", r#"{"name": "tidy"}"#);
        lab.write("repo/README.md", "# tidy\n");
        let skill = |description| {
            format!("---\nname: habits\ndescription: Good habits\n---\nBe careful. {description}\n")
        };
        lab.write("repo/skills/habits/SKILL.md", skill(""));
        lab.sh("mkdir ../home ../tmp ../calls; git init -q -b main; git add -A; git commit -qm base; git tag base");
        lab.write("repo/skills/habits/SKILL.md", skill(SENTENCE));
        lab.sh("git commit -qam candidate; git tag candidate");
        lab.agent("");
        lab
    }

    /// With one task, named `t`.
    pub fn with_prompt(prompt: &str) -> Lab {
        let lab = Lab::new();
        lab.add(&task("t", prompt));
        lab
    }

    pub fn path(&self, below: &str) -> PathBuf {
        self.root.join(below)
    }

    pub fn write(&self, below: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(below).parent().unwrap()).unwrap();
        fs::write(self.path(below), content).unwrap();
    }

    pub fn script(&self, below: &str, body: &str) {
        self.write(below, format!("#!/usr/bin/env bash\n{body}\n"));
        fs::set_permissions(self.path(below), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, below: &str) -> String {
        fs::read_to_string(self.path(below)).unwrap_or_else(|error| panic!("{below}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, below: &str) -> Value {
        serde_json::from_str(&self.read(below)).unwrap()
    }

    pub fn add(&self, task: &Value) {
        self.write(&format!("tasks/{}.json", task["id"].as_str().unwrap()), format!("{task:#}"));
    }

    /// Wraps the stand-in. Before each trial, `prelude` runs with `$n` (the call, from 1), `$prompt`,
    /// `$plugin` and `$lab`; `fake` runs the stand-in, and `also WORD` adds a directive for it.
    pub fn agent(&self, prelude: &str) {
        let body = format!(
            r#"lab='{}' args=("$@") plugin=
[[ $1 == --version ]] && exec '{ROOT}/tests/fixtures/fake-claude' --version
fake() {{ '{ROOT}/tests/fixtures/fake-claude' "${{args[@]}}" < <(printf %s "$prompt"); }}
also() {{ prompt+=$'\nfake: '$*; }}
IFS= read -r -d '' prompt
while (($#)); do [[ $1 == --plugin-dir ]] && plugin=$2; shift; done
export FAKE_PIDS=$lab/pids
if [[ -z $CLAUDE_CODE_DISABLE_CLAUDE_MDS ]]; then echo >> "$lab/calibrations"; else
  n=1; until [[ ! -d $lab/calls/$n ]] && mkdir "$lab/calls/$n" 2>/dev/null; do n=$((n + 1)); done
  {prelude}
fi
exec '{ROOT}/tests/fixtures/fake-claude' "${{args[@]}}" < <(printf %s "$prompt")"#,
            self.root.display()
        );
        self.script("agent", &body);
    }

    /// Makes the stand-in call itself Claude Code, so that its batches are taken to be paid for.
    pub fn pass_for_real(&self) {
        let claim = r#"[[ $1 == --version ]] && exec echo '2.1.358 (Claude Code)'"#;
        self.script("agent", &format!("{claim}\n{}", self.read("agent")));
    }

    /// How many times the agent was started for a trial.
    pub fn calls(&self) -> usize {
        fs::read_dir(self.path("calls")).unwrap().count()
    }

    /// A program with an emptied environment, started in the repository.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().current_dir(self.path("repo")).env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env("GIT_CEILING_DIRECTORIES", self.root.parent().unwrap())
            .env("ANTHROPIC_API_KEY", "made-up-key");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a script in the repository.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let identity =
            "export GIT_{AUTHOR,COMMITTER}_NAME=Test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.invalid";
        self.program("bash").args(["-ec", &format!("{identity}; {script}")]).finish().exits(0).stdout
    }

    /// `pairtrial` with just these arguments, and no sandbox unless they name one.
    pub fn bare(&self, args: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(args).unwrap());
        if ["run", "plan", "check", "--"].iter().any(|form| args.starts_with(form))
            && !args.contains("--sandbox")
        {
            command.args(["--sandbox", "none"]);
        }
        command
    }

    /// The flags that name this lab's refs, suite, agent and batch. The wrapped stand-in keeps its
    /// count outside its world, so it needs no sandbox; nor does this suite then need one to exist.
    pub const USUAL: &str = "--base base --candidate candidate --tasks-dir ../tasks --claude ../agent --out ../out --sandbox none";

    /// `pairtrial` with the usual flags, which `args` may override.
    pub fn command(&self, args: &str) -> Command {
        let (name, rest) =
            if args.starts_with('-') { ("", args) } else { args.split_once(' ').unwrap_or((args, "")) };
        self.bare(&format!("{name} {} {rest}", Lab::USUAL))
    }

    pub fn run(&self, args: &str) -> Ran {
        self.command(args).finish()
    }

    #[track_caller]
    pub fn record(&self, trial: &str) -> Value {
        self.json(&format!("out/runs/{trial}/record.json"))
    }

    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        self.json("out/results.json").as_array().unwrap().clone()
    }

    /// The evidence, streams and worlds of the batch's trials.
    pub fn evidence(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut files = contents(&self.path("out/runs"));
        files.retain(|(path, _)| !path.ends_with("record.json"));
        files
    }
}
