//! Claude Code.

mod ask;
mod dialogue;
mod login;
mod stream;

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use self::login::{HOW_TO_LOG_IN, Login};
use self::stream::StreamDecoder;
use super::program::{Program, version_in};
use super::{Driver, Feature, Listener, Payer, Profile, Question, Run, Turn, Wanted};
use crate::error::{IoContext, Result, refuse};
use crate::process::{self, Captured, Launch};
use crate::sandbox::{Rung, Sandbox};
use crate::secret::Secrets;
use crate::world::{Host, Workspace};

pub const PROFILE: Profile = Profile {
    name: "claude",
    title: "Claude Code",
    program: Some("claude"),
    how_to_install: "install Claude Code, or name it with --claude",
    how_to_log_in: HOW_TO_LOG_IN,
    signature: "(Claude Code)",
    tested_version: Some("2.1.358"),
    default_model: Some("claude-opus-5-5"),
    full_name_prefix: Some("claude-"),
    to_show_descriptions: None,
    judge_model: Some("claude-sonnet-5-6"),
    efforts: Some(&["low", "medium", "high", "xhigh", "max"]),
    tools: None,
    features: &[
        Feature::Plugins,
        Feature::SlashCommands,
        Feature::Canary,
        Feature::StoredLogin,
        Feature::Judge,
        Feature::Cost,
        Feature::OwnBudget,
        Feature::OwnTurnLimit,
        Feature::WholeStream,
    ],
    instruction_file: "CLAUDE.md",
    project_settings: &[".claude/settings.json", ".claude/settings.local.json"],
    transcripts: Some("home/.claude/projects"),
    decoder: || Box::new(StreamDecoder::default()),
    credentials: |_| Login::from_environment().map(|(description, _)| description),
    connect: |wanted| {
        Box::pin(async move { Ok(Box::new(Claude::connect(wanted).await?) as Box<dyn Driver>) })
    },
};

/// For the built-in agent. See [`Run::seed`].
pub const SEED_VARIABLE: &str = "PAIRTRIAL_SEED";
const DENIED_TOOLS: &str = "WebFetch,WebSearch,SendMessage,ListAgents,RemoteTrigger,PushNotification";
/// These are offered along with the tool for questions, and would wait for an approval.
const PLAN_TOOLS: &str = ",EnterPlanMode,ExitPlanMode";
const AUTH_STATUS: [&str; 2] = ["auth", "status"];
/// The CLI's own ten take minutes, all charged to the trial's clock.
const REQUEST_RETRIES: &str = "5";

pub struct Claude {
    /// Its sandbox can read the credentials too.
    program: Program,
    version: String,
    login: Login,
    /// Whether the CLI takes its key from a pipe.
    pipes: bool,
}

impl Claude {
    async fn connect(wanted: Wanted<'_>) -> Result<Claude> {
        let login = match wanted.payer {
            Payer::Environment => Login::from_environment().map_or(Login::None, |(_, login)| login),
            Payer::Stored => Login::InPlace,
            Payer::Nobody => Login::None,
        };
        // First, as it seals the folder of a stored login, and the program may be in there.
        let mut host = wanted.host.clone();
        login.open(Arc::make_mut(&mut host.sandbox));
        let program = Program::find(Wanted { host: &host, ..wanted })?;
        let mut claude = Claude { program, version: String::new(), login, pipes: false };
        claude.version = claude.program.version(&claude.probe(&["--version"]).await?, PROFILE.signature)?;
        // A stand-in would take `auth status` for a run, and a wrapper may not pass a pipe on.
        if claude.is_real() && (claude.uses_login() || claude.login.could_pipe()) {
            claude.pipes = true;
            let logged_in = claude.is_known_to_pipe() || claude.probe(&AUTH_STATUS).await?.ending.succeeded();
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
        PROFILE.is_real(&self.version)
    }

    /// To ask takes half as long as a short run. So the tested version and its patches, with no wrapper, are not asked.
    fn is_known_to_pipe(&self) -> bool {
        let (own, tested) =
            (version_in(&self.version), version_in(PROFILE.tested_version.unwrap_or_default()));
        !self.uses_login() && own >= tested && own.get(..2) == tested.get(..2) && self.program.is_native()
    }

    /// A hidden command of our own binary that speaks Claude Code's protocol.
    pub fn built_in(command: &str, host: &Host) -> Result<Claude> {
        let path = process::own_binary().at("find", "pairtrial")?;
        let program = Program { path, prefix: vec![command.into()], host: host.clone() };
        Ok(Claude { program, version: "simulated".to_owned(), login: Login::None, pipes: false })
    }

    async fn probe(&self, args: &[&str]) -> Result<Captured> {
        let launch = |workspace: &Workspace| Ok(self.equipped(self.program.in_workspace(workspace, args)));
        self.program.probe(&self.secrets(), launch).await
    }

    /// With the login, and the settings of every launch.
    fn equipped(&self, mut launch: Launch) -> Launch {
        self.login.apply(&mut launch, self.pipes);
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
        let mut secrets = self.program.host.secrets.clone();
        self.login.add_secrets(&mut secrets);
        secrets
    }

    /// Lets the CLI renew a stored login where it can save the result. This calls no model.
    fn upkeep(&self) -> Result<Option<(Workspace, Launch)>> {
        if !self.is_real() || !self.login.may_expire() {
            return Ok(None);
        }
        let open = Host { sandbox: Arc::new(Sandbox::new(Rung::None, None)), ..self.program.host.clone() };
        let workspace = Workspace::temporary(&open)?;
        let program =
            Program { path: self.program.path.clone(), prefix: self.program.prefix.clone(), host: open };
        let launch = self.equipped(program.in_workspace(&workspace, AUTH_STATUS));
        Ok(Some((workspace, launch)))
    }

    fn launch(&self, run: &Run, turn: &Turn) -> Launch {
        let budget = run.agent.max_budget_usd.to_string();
        let turns = run.staging.max_turns.map(|turns| turns.to_string());
        let plugin = run.plugin_dir();
        let denied = DENIED_TOOLS.to_owned() + if run.takes_questions { PLAN_TOOLS } else { "" };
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
            ("--disallowedTools", Some(denied.as_ref())),
            ("--input-format", run.converses.then_some("stream-json".as_ref())),
            ("--permission-prompt-tool", run.takes_questions.then_some("stdio".as_ref())),
        ];
        // The strict flag drops the plugin's servers too. Without it, a server from elsewhere contaminates the trial.
        let serves = run.plugin_mcp && plugin.is_some();
        let switches = ["-p", "--verbose", "--include-hook-events"]
            .into_iter()
            .chain((!serves).then_some("--strict-mcp-config"));
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?.to_owned()]));
        let args = switches.map(OsString::from).chain(options.flatten());
        let mut launch = self.equipped(self.program.in_trial(run, args));
        if serves {
            // A subscription would bring the account's own connectors.
            launch.env.insert("ENABLE_CLAUDEAI_MCP_SERVERS".to_owned(), "false".into());
        }
        if !run.instruction_files {
            launch.env.insert("CLAUDE_CODE_DISABLE_CLAUDE_MDS".to_owned(), "1".into());
        }
        launch.env.extend(run.seed.as_ref().map(|seed| (SEED_VARIABLE.to_owned(), seed.into())));
        let stdin = if run.converses { self.say(turn.text) } else { turn.text.to_owned() };
        Launch { stdin, listens: run.converses, ..launch }
    }

    fn listener(&self) -> Option<&dyn Listener> {
        Some(self)
    }

    fn ask(&self, question: &Question) -> Result<Launch> {
        Ok(self.question(question))
    }
}
