//! Claude Code.

mod login;
mod stream;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::login::{HOW_TO_LOG_IN, Login};
pub use self::stream::StreamDecoder;
use super::{Driver, Run};
use crate::error::{Error, IoContext, Result, refuse};
use crate::process::{self, Captured, Launch, which};
use crate::text::one_line;
use crate::world::{Host, Workspace};

pub const DEFAULT_MODEL: &str = "claude-opus-5-5";
/// How the real CLI, or a wrapper of it, ends its `--version`.
pub(super) const SIGNATURE: &str = "(Claude Code)";

const DENIED_TOOLS: &str = "WebFetch,WebSearch,SendMessage,ListAgents,RemoteTrigger,PushNotification";
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);
/// The CLI's own ten take minutes, all charged to the trial's clock.
const REQUEST_RETRIES: &str = "5";

pub struct Claude {
    program: PathBuf,
    /// Arguments before the CLI's own.
    prefix: Vec<OsString>,
    version: String,
    login: Login,
}

impl Claude {
    /// Finds the CLI and proves that it starts, and that a stored login exists. Spends nothing.
    pub async fn connect(program: &Path, login: Login, host: &Host) -> Result<Claude> {
        let Some(found) = which(program) else {
            refuse!(
                "cannot find a program to run at `{}`; install Claude Code, or name it with --claude",
                program.display()
            );
        };
        let mut claude = Claude { program: found, prefix: Vec::new(), version: String::new(), login };
        let probe = claude.probe(&["--version"], host).await?;
        if !probe.ending.succeeded() {
            refuse!(
                "`{} --version` {}; if it needs a variable, name that with --pass-env",
                program.display(),
                probe.describe()
            );
        }
        let printed = String::from_utf8_lossy(&probe.stdout);
        claude.version =
            one_line(printed.lines().find(|line| line.contains(SIGNATURE)).unwrap_or(&printed), 100);
        // A stand-in would take `auth status` for a run.
        if claude.uses_login() && claude.version.contains(SIGNATURE) {
            let status = claude.probe(&["auth", "status"], host).await?;
            if !status.ending.succeeded() {
                refuse!("Claude Code has no subscription login here. {HOW_TO_LOG_IN}");
            }
        }
        Ok(claude)
    }

    /// A hidden command of our own binary that speaks Claude Code's protocol.
    pub fn built_in(command: &str) -> Result<Claude> {
        let program = process::own_binary().at("find", "pairtrial")?;
        Ok(Claude {
            program,
            prefix: vec![command.into()],
            version: "simulated".to_owned(),
            login: Login::None,
        })
    }

    async fn probe(&self, args: &[&str], host: &Host) -> Result<Captured> {
        let workspace = Workspace::temporary(host)?;
        let launch = self.command(&workspace, "", args.iter().map(OsString::from));
        process::capture(&launch, PROBE_TIMEOUT, 4096, &host.interrupts).await.map_err(Error::into_input)
    }

    fn command(&self, workspace: &Workspace, cwd: &str, args: impl IntoIterator<Item = OsString>) -> Launch {
        let mut env = workspace.env();
        self.login.apply(&mut env, &workspace.home());
        for feature in ["AUTO_MEMORY", "NONESSENTIAL_TRAFFIC", "BACKGROUND_TASKS"] {
            env.insert(format!("CLAUDE_CODE_DISABLE_{feature}"), "1".into());
        }
        let retries = "CLAUDE_CODE_MAX_RETRIES";
        env.insert(retries.to_owned(), std::env::var_os(retries).unwrap_or(REQUEST_RETRIES.into()));
        // Without it the CLI refuses to bypass permissions as root, which CI containers are.
        if nix::unistd::geteuid().is_root() {
            env.insert("IS_SANDBOX".to_owned(), "1".into());
        }
        Launch {
            program: self.program.clone().into(),
            args: self.prefix.iter().cloned().chain(args).collect(),
            cwd: workspace.world().root.join(cwd).into(),
            env,
            stdin: String::new(),
        }
    }
}

impl Driver for Claude {
    fn version(&self) -> &str {
        &self.version
    }

    fn uses_login(&self) -> bool {
        matches!(self.login, Login::InPlace)
    }

    fn launch(&self, run: &Run) -> Launch {
        let budget = run.agent.max_budget_usd.to_string();
        let options = [
            ("--model", Some(run.model.as_ref())),
            ("--effort", run.agent.effort.as_ref().map(AsRef::as_ref)),
            ("--max-budget-usd", Some(budget.as_ref())),
            ("--plugin-dir", run.plugin.map(Path::as_os_str)),
            ("--setting-sources", Some(if run.instruction_files { "project" } else { "" }.as_ref())),
            ("--permission-mode", Some("bypassPermissions".as_ref())),
            ("--output-format", Some("stream-json".as_ref())),
            ("--disallowedTools", Some(DENIED_TOOLS.as_ref())),
        ];
        let switches =
            ["-p", "--verbose", "--include-hook-events", "--strict-mcp-config"].map(OsString::from);
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?.to_owned()]));
        let mut launch = self.command(run.workspace, run.cwd, switches.into_iter().chain(options.flatten()));
        if !run.instruction_files {
            launch.env.insert("CLAUDE_CODE_DISABLE_CLAUDE_MDS".to_owned(), "1".into());
        }
        run.prompt.clone_into(&mut launch.stdin);
        launch
    }

    fn instruction_file(&self) -> &'static str {
        "CLAUDE.md"
    }

    fn transcript_folder(&self) -> &'static Path {
        Path::new("home/.claude/projects")
    }
}
