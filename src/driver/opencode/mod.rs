//! OpenCode. Its stream leaves out much that a trial must know, so each run has a plugin of ours,
//! `observer.js`, that adds it. That plugin also hands over the key: without it nothing can be spent.

mod failure;
mod login;
mod settings;
mod stream;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use self::login::{Login, Model};
use self::settings::{Settings, furnish};
use self::stream::{NO_KEY, StreamDecoder};
use super::program::{Program, signed};
use super::{Agent, Driver, Feature, Payer, Profile, Question, Run, Turn, Wanted};
use crate::error::{Result, refuse};
use crate::fs::is_program;
use crate::process::{Launch, which};
use crate::secret::Secrets;
use crate::world::Workspace;

pub const PROFILE: Profile = Profile {
    name: "opencode",
    title: "OpenCode",
    program: Some("opencode"),
    how_to_install: "install OpenCode with `npm install -g opencode-ai`, or name it with --agent-command",
    how_to_log_in: login::HOW_TO_LOG_IN,
    signature: SIGNATURE,
    tested_version: Some("1.19.5"),
    default_model: None,
    full_name_prefix: None,
    to_show_descriptions: None,
    judge_model: None,
    // Each model has its own.
    efforts: None,
    tools: Some(&[
        "Bash",
        "Skill",
        "Read",
        "Write",
        "Edit",
        "Glob",
        "Grep",
        "Agent",
        "TodoWrite",
        "WebFetch",
        "WebSearch",
    ]),
    features: &[
        Feature::Canary,
        Feature::StoredLogin,
        Feature::Threads,
        Feature::Judge,
        Feature::SomeCosts,
        Feature::RunningUsage,
        Feature::OwnTurnLimit,
        Feature::WholeStream,
    ],
    instruction_file: "AGENTS.md",
    project_settings: &[],
    // The stream has all that its database does.
    transcripts: None,
    decoder: || Box::new(StreamDecoder::default()),
    credentials: login::credentials,
    connect: |wanted| {
        Box::pin(async move { Ok(Box::new(OpenCode::connect(wanted).await?) as Box<dyn Driver>) })
    },
};

/// The CLI prints a bare number, to which we add this.
const SIGNATURE: &str = "(OpenCode)";

struct OpenCode {
    program: Program,
    version: String,
    provider: String,
    login: Login,
    ripgrep: PathBuf,
    /// What the CLI's catalogue says of the model, unless that is on a server of the user's.
    listed: Option<Value>,
}

impl OpenCode {
    async fn connect(wanted: Wanted<'_>) -> Result<OpenCode> {
        let model = Model::parse(&wanted.agent.model)?;
        let mut program = Program::find(wanted)?;
        let login = match wanted.payer {
            Payer::Environment => Login::from_environment(model)?,
            Payer::Stored => Login::stored(model)?,
            Payer::Nobody => Login::default(),
        };
        let ripgrep = find_ripgrep()?;
        Arc::make_mut(&mut program.host.sandbox).allow(&ripgrep);
        let probe =
            program.probe(&program.host.secrets, |at| Ok(program.in_workspace(at, ["--version"]))).await?;
        let version = signed(program.version(&probe, "")?, SIGNATURE);
        let is_real = version.ends_with(SIGNATURE);
        let provider = model.provider.to_owned();
        let mut agent = OpenCode { program, version, provider, login, ripgrep, listed: None };
        if is_real && !model.is_custom() && wanted.payer != Payer::Nobody {
            agent.listed = Some(agent.look_up(model).await?);
        }
        Ok(agent)
    }

    /// This also proves that our plugin loads, and gets the key.
    async fn look_up(&self, model: Model<'_>) -> Result<Value> {
        let launch = |workspace: &Workspace| {
            furnish(workspace, &self.ripgrep)?;
            let mut launch = self.program.in_workspace(workspace, ["models", "--verbose"]);
            Settings::default().apply(&mut launch, workspace, model, &self.login);
            Ok(launch)
        };
        let probe = self.program.probe(&self.secrets(), launch).await?;
        let printed = String::from_utf8_lossy(&probe.stdout);
        let entry = printed.split_once(&format!("{}/{}\n", model.provider, model.id)).map(|(_, rest)| rest);
        match entry.and_then(|json| serde_json::Deserializer::from_str(json).into_iter().next()?.ok()) {
            _ if printed.contains("pairtrial.no_key") => refuse!("{NO_KEY}"),
            _ if !probe.ending.succeeded() => refuse!("`opencode models` {}", probe.describe()),
            _ if !printed.contains("pairtrial.exit") => refuse!(
                "{} did not load pairtrial's plugin; install version {}",
                self.version,
                PROFILE.tested_version.unwrap_or_default()
            ),
            Some(entry) => Ok(entry),
            None => refuse!(
                "{} comes with no model `{}` of the provider `{}`; see `opencode models`, and update OpenCode for a newer one. For a server of your own, set CUSTOM_BASE_URL and use --model custom/{}",
                self.version,
                model.id,
                model.provider,
                model.id
            ),
        }
    }

    /// Never another provider, as that would be sent this one's key.
    fn model<'a>(&'a self, name: &'a str) -> Model<'a> {
        Model { provider: &self.provider, id: name.split_once('/').map_or(name, |(_, id)| id) }
    }

    fn vet_judge(&self, judge: &str) -> Result<()> {
        if Model::parse(judge)?.provider != self.provider {
            refuse!(
                "OpenCode's judge has the key of its trials, so name a --judge-model of the form {}/MODEL",
                self.provider
            );
        }
        Ok(())
    }

    fn package(&self) -> Option<&str> {
        self.listed.as_ref()?["api"]["npm"].as_str()
    }
}

/// Without it the skill tool fails, unless the CLI can download it into each fresh home.
fn find_ripgrep() -> Result<PathBuf> {
    let downloaded =
        || Some(login::user_folder("XDG_CACHE_HOME", ".cache").join("bin/rg")).filter(|rg| is_program(rg));
    match which(Path::new("rg")).or_else(downloaded) {
        Some(found) => Ok(found),
        None => refuse!("OpenCode cannot load a skill without ripgrep; install it, so that `rg` is on PATH"),
    }
}

/// The prompt goes on stdin, since the CLI quotes its arguments again. A title saves the request for one.
fn arguments<'a>(model: &'a str, effort: Option<&'a str>, thread: Option<&'a str>) -> Vec<String> {
    let options = [("model", Some(model)), ("variant", effort), ("session", thread)];
    let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    ["run", "--format=json", "--title=Session"].map(String::from).into_iter().chain(options).collect()
}

impl Driver for OpenCode {
    fn version(&self) -> &str {
        &self.version
    }

    fn secrets(&self) -> Secrets {
        let mut secrets = self.program.host.secrets.clone();
        self.login.add_secrets(&mut secrets);
        secrets
    }

    /// The CLI passes over an effort that the model lacks, and two arms would then be the same.
    fn vet(&self, agent: &Agent, judge: Option<&str>) -> Result<()> {
        if let Some((effort, listed)) = agent.effort.as_deref().zip(self.listed.as_ref()) {
            let known: Vec<&str> =
                listed["variants"].as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
            if known.is_empty() {
                refuse!("{agent} has no setting for effort; leave out --effort");
            } else if !known.contains(&effort) {
                refuse!("{agent} has no effort `{effort}`; use one of {}", known.join(", "));
            }
        }
        judge.map_or(Ok(()), |judge| self.vet_judge(judge))
    }

    fn install(&self, run: &Run) -> Result<()> {
        run.workspace.clear(Path::new(settings::DATA))?;
        self.reinstall(run)
    }

    fn reinstall(&self, run: &Run) -> Result<()> {
        furnish(run.workspace, &self.ripgrep)
    }

    fn launch(&self, run: &Run, turn: &Turn) -> Launch {
        let (effort, plugin) = (run.agent.effort.as_deref(), run.plugin_dir().unwrap_or_default());
        let mut launch = self.program.in_trial(run, arguments(run.model, effort, turn.thread));
        let settings = Settings {
            instructions_up_to: run.instruction_files.then(|| run.workspace.world().seen_at),
            system_prompt: run.staging.system_prompt.as_deref(),
            max_turns: run.staging.max_turns.map(u64::from),
            is_question: false,
            package: self.package(),
            effort,
            skills: run.skills.iter().map(|skill| plugin.join(skill.folder())).collect(),
        };
        settings.apply(&mut launch, run.workspace, self.model(run.model), &self.login);
        Launch { stdin: turn.text.to_owned(), ..launch }
    }

    fn ask(&self, question: &Question) -> Result<Launch> {
        self.vet_judge(question.model)?;
        furnish(question.workspace, &self.ripgrep)?;
        let mut launch = self.program.in_workspace(question.workspace, arguments(question.model, None, None));
        let settings = Settings {
            system_prompt: Some(question.system),
            max_turns: Some(1),
            is_question: true,
            package: self.package(),
            ..Settings::default()
        };
        settings.apply(&mut launch, question.workspace, self.model(question.model), &self.login);
        Ok(Launch { stdin: question.prompt.to_owned(), ..launch })
    }
}
