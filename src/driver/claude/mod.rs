//! Claude Code.

mod ask;
mod login;
mod stream;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use self::login::{HOW_TO_LOG_IN, Login};
pub use self::stream::StreamDecoder;
use super::{Driver, Question, Run};
use crate::error::{Error, IoContext, Result, refuse};
use crate::process::{self, Captured, Launch, which};
use crate::sandbox::{Rung, Sandbox};
use crate::secret::Secrets;
use crate::text::one_line;
use crate::world::{Host, Workspace};

pub const DEFAULT_MODEL: &str = "claude-opus-5-5";
/// The one that `scripts/install-agent` pins.
pub const TESTED_VERSION: &str = "2.1.358";
/// How the real CLI, or a wrapper of it, ends its `--version`.
pub(super) const SIGNATURE: &str = "(Claude Code)";

const DENIED_TOOLS: &str = "WebFetch,WebSearch,SendMessage,ListAgents,RemoteTrigger,PushNotification";
const AUTH_STATUS: [&str; 2] = ["auth", "status"];
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);
/// The CLI's own ten take minutes, all charged to the trial's clock.
const REQUEST_RETRIES: &str = "5";

pub struct Claude {
    program: PathBuf,
    /// Arguments before the CLI's own.
    prefix: Vec<OsString>,
    version: String,
    login: Login,
    /// Whether the CLI has shown that it takes its key from a pipe.
    pipes: bool,
    /// The host, with the CLI and its credentials readable.
    host: Host,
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
        let mut host = host.clone();
        let sandbox = Arc::make_mut(&mut host.sandbox);
        login.open(sandbox);
        sandbox.allow_program(&found);
        let mut claude =
            Claude { program: found, prefix: Vec::new(), version: String::new(), login, pipes: false, host };
        let probe = claude.probe(&["--version"]).await?;
        if !probe.ending.succeeded() {
            refuse!(
                "`{} --version` {}; if it needs a file that the sandbox hides, add --allow-read, and for a variable, --pass-env. A wrapper cannot rely on $HOME, which is a fresh folder",
                program.display(),
                probe.describe()
            );
        }
        let printed = String::from_utf8_lossy(&probe.stdout);
        claude.version =
            one_line(printed.lines().find(|line| line.contains(SIGNATURE)).unwrap_or(&printed), 100);
        // A stand-in would take `auth status` for a run, and a wrapper may not pass a pipe on.
        if claude.is_real() && (claude.uses_login() || claude.login.could_pipe()) {
            claude.pipes = true;
            let logged_in = claude.probe(&AUTH_STATUS).await?.ending.succeeded();
            if !logged_in && claude.uses_login() {
                refuse!("Claude Code has no subscription login here. {HOW_TO_LOG_IN}");
            } else if !logged_in {
                crate::console::warn(
                    "the agent did not take its key from a pipe, so its commands will be able to read the key",
                );
                claude.pipes = false;
            }
        }
        Ok(claude)
    }

    fn is_real(&self) -> bool {
        self.version.contains(SIGNATURE)
    }

    /// A hidden command of our own binary that speaks Claude Code's protocol.
    pub fn built_in(command: &str, host: &Host) -> Result<Claude> {
        let program = process::own_binary().at("find", "pairtrial")?;
        Ok(Claude {
            program,
            prefix: vec![command.into()],
            version: "simulated".to_owned(),
            login: Login::None,
            pipes: false,
            host: host.clone(),
        })
    }

    async fn probe(&self, args: &[&str]) -> Result<Captured> {
        let workspace = Workspace::temporary(&self.host)?;
        let launch = self.command(
            workspace.launch(&self.host.sandbox, &self.program, "", None),
            args.iter().map(OsString::from),
        );
        let mut captured = process::capture(&launch, PROBE_TIMEOUT, 4096, &self.host.interrupts)
            .await
            .map_err(Error::into_input)?;
        captured.stderr.edit(|text| self.secrets().redact(text));
        Ok(captured)
    }

    fn command(&self, mut launch: Launch, args: impl IntoIterator<Item = OsString>) -> Launch {
        self.login.apply(&mut launch, self.pipes);
        launch.args = self.prefix.iter().cloned().chain(args).collect();
        let env = &mut launch.env;
        for feature in ["AUTO_MEMORY", "NONESSENTIAL_TRAFFIC", "BACKGROUND_TASKS"] {
            env.insert(format!("CLAUDE_CODE_DISABLE_{feature}"), "1".into());
        }
        let retries = "CLAUDE_CODE_MAX_RETRIES";
        env.insert(retries.to_owned(), std::env::var_os(retries).unwrap_or(REQUEST_RETRIES.into()));
        // Without it the CLI refuses to bypass permissions as root, which CI containers are.
        if nix::unistd::geteuid().is_root() {
            env.insert("IS_SANDBOX".to_owned(), "1".into());
        }
        launch
    }
}

impl Driver for Claude {
    fn version(&self) -> &str {
        &self.version
    }

    fn uses_login(&self) -> bool {
        matches!(self.login, Login::InPlace)
    }

    fn secrets(&self) -> Secrets {
        let mut secrets = self.host.secrets.clone();
        self.login.add_secrets(&mut secrets);
        secrets
    }

    /// Lets the CLI renew a stored login where it can save the result. This calls no model.
    fn upkeep(&self) -> Result<Option<(Workspace, Launch)>> {
        if !self.is_real() || !self.login.may_expire() {
            return Ok(None);
        }
        let open = Host { sandbox: Arc::new(Sandbox::new(Rung::None, None)), ..self.host.clone() };
        let workspace = Workspace::temporary(&open)?;
        let launch = self.command(
            workspace.launch(&open.sandbox, &self.program, "", None),
            AUTH_STATUS.map(OsString::from),
        );
        Ok(Some((workspace, launch)))
    }

    fn launch(&self, run: &Run) -> Launch {
        let budget = run.agent.max_budget_usd.to_string();
        let turns = run.staging.max_turns.map(|turns| turns.to_string());
        let plugin = run.plugin.map(|(name, _)| run.workspace.seen().join(name));
        let options = [
            ("--model", Some(run.model.as_ref())),
            ("--effort", run.agent.effort.as_ref().map(AsRef::as_ref)),
            ("--max-budget-usd", Some(budget.as_ref())),
            ("--max-turns", turns.as_ref().map(AsRef::as_ref)),
            ("--append-system-prompt", run.staging.system_prompt.as_ref().map(AsRef::as_ref)),
            ("--plugin-dir", plugin.as_deref().map(Path::as_os_str)),
            ("--setting-sources", Some(if run.instruction_files { "project" } else { "" }.as_ref())),
            ("--permission-mode", Some("bypassPermissions".as_ref())),
            ("--output-format", Some("stream-json".as_ref())),
            ("--disallowedTools", Some(DENIED_TOOLS.as_ref())),
        ];
        // The strict flag drops the plugin's servers too. Without it, a server from elsewhere contaminates the trial.
        let serves = run.plugin_mcp && plugin.is_some();
        let switches = ["-p", "--verbose", "--include-hook-events"]
            .into_iter()
            .chain((!serves).then_some("--strict-mcp-config"));
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?.to_owned()]));
        let bare = run.workspace.launch(&self.host.sandbox, &self.program, run.cwd, run.plugin);
        let mut launch = self.command(bare, switches.map(OsString::from).chain(options.flatten()));
        if serves {
            // A subscription would bring the account's own connectors.
            launch.env.insert("ENABLE_CLAUDEAI_MCP_SERVERS".to_owned(), "false".into());
        }
        if !run.instruction_files {
            launch.env.insert("CLAUDE_CODE_DISABLE_CLAUDE_MDS".to_owned(), "1".into());
        }
        launch.env.extend(run.staging.env.iter().map(|(name, value)| (name.clone(), value.into())));
        run.prompt.clone_into(&mut launch.stdin);
        launch
    }

    fn ask(&self, question: &Question) -> Launch {
        self.question(question)
    }

    fn instruction_file(&self) -> &'static str {
        "CLAUDE.md"
    }

    fn transcript_folder(&self) -> &'static Path {
        Path::new("home/.claude/projects")
    }
}
