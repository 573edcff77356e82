//! Codex.

mod config;
mod login;
mod skills;
mod stream;
mod transcript;

use std::path::Path;

use serde_json::{Value, json};

use self::config::Config;
use self::login::Login;
use super::program::Program;
use super::{DESCRIPTIONS_HIDDEN, Driver, Feature, Profile, Question, Run, Turn, Wanted, json};
use crate::error::{Result, refuse};
use crate::process::{Captured, Ending, Launch};
use crate::secret::Secrets;
use crate::world::Workspace;

pub const PROFILE: Profile = Profile {
    name: "codex",
    title: "Codex",
    program: Some("codex"),
    how_to_install: "install Codex with `npm install -g @openai/codex`, or name it with --agent-command",
    how_to_log_in: login::HOW_TO_LOG_IN,
    signature: "codex-cli",
    tested_version: Some("0.177.3"),
    default_model: Some("gpt-6.3-astra"),
    full_name_prefix: None,
    to_show_descriptions: Some("--disable omit_skill_descriptions"),
    judge_model: None,
    efforts: Some(&["none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent"]),
    tools: Some(&["Bash", "Skill", "Edit", "Write", "Agent"]),
    features: &[
        Feature::Canary,
        Feature::ShowsInstructions,
        Feature::StoredLogin,
        Feature::Threads,
        Feature::Judge,
    ],
    instruction_file: "AGENTS.md",
    // It would be read in the place of a task's instructions.
    project_settings: &["AGENTS.override.md"],
    transcripts: Some(TRANSCRIPTS),
    decoder: || Box::new(stream::Events::default()),
    credentials: |_| login::key_variable().map(|name| format!("an API key ({name})")),
    connect: |wanted| Box::pin(async move { Ok(Box::new(Codex::connect(wanted).await?) as Box<dyn Driver>) }),
};

/// The CLI's own folder, below the workspace.
const HOME: &str = "home/.codex";
const TRANSCRIPTS: &str = "home/.codex/sessions";
const OMIT_DESCRIPTIONS: &str = "omit_skill_descriptions";

struct Codex {
    program: Program,
    version: String,
    login: Login,
}

impl Codex {
    async fn connect(wanted: Wanted<'_>) -> Result<Codex> {
        let mut codex = Codex {
            program: Program::find(wanted)?,
            version: String::new(),
            login: Login::of(wanted.payer)?,
        };
        codex.version =
            codex.program.version(&codex.probe(wanted, &["--version"]).await?, PROFILE.signature)?;
        let features = codex.probe(wanted, &["features", "list"]).await?;
        if !features.ending.succeeded() {
            refuse!(
                "`{} features list` {}; {}",
                codex.program.path.display(),
                features.describe(),
                PROFILE.how_to_install
            );
        }
        let hides =
            |line: &str| line.starts_with(&format!("{OMIT_DESCRIPTIONS} ")) && line.ends_with(" true");
        if String::from_utf8_lossy(&features.stdout).lines().any(hides) {
            codex.version += DESCRIPTIONS_HIDDEN;
        }
        Ok(codex)
    }

    async fn probe(&self, wanted: Wanted<'_>, args: &[&str]) -> Result<Captured> {
        let launch = |workspace: &Workspace| {
            Config::new(&wanted.agent.model, &self.login).write(workspace)?;
            Ok(at_home(self.program.in_workspace(workspace, args), workspace))
        };
        self.program.probe(&self.secrets(), launch).await
    }

    fn paid(&self, launch: Launch, workspace: &Workspace, stdin: &str) -> Launch {
        let mut launch = at_home(launch, workspace);
        launch.env.extend(self.login.variables());
        Launch { stdin: stdin.to_owned(), ..launch }
    }
}

fn at_home(mut launch: Launch, workspace: &Workspace) -> Launch {
    launch.env.insert("CODEX_HOME".to_owned(), workspace.seen().join(HOME).into());
    launch
}

impl Driver for Codex {
    fn version(&self) -> &str {
        &self.version
    }

    fn uses_login(&self) -> bool {
        self.login.is_stored()
    }

    fn secrets(&self) -> Secrets {
        let mut secrets = self.program.host.secrets.clone();
        self.login.add_secrets(&mut secrets);
        secrets
    }

    fn install(&self, run: &Run) -> Result<()> {
        // A setup could have left hooks there, or an `.env` that sends the key elsewhere.
        run.workspace.clear(Path::new(HOME))?;
        Config::for_run(run, &self.login).write(run.workspace)?;
        self.login.install(run.workspace)?;
        skills::install(run)
    }

    fn survey(&self, run: &Run) -> Option<Launch> {
        Some(self.paid(self.program.in_trial(run, ["debug", "prompt-input"]), run.workspace, ""))
    }

    fn preface(&self, run: &Run, survey: Option<&Captured>) -> Result<Vec<Value>, String> {
        let texts = survey.map(prompt_texts).transpose()?.unwrap_or_default();
        if !run.instruction_files && texts.iter().any(|text| text.starts_with("# AGENTS.md instructions")) {
            return Err("Codex would read an AGENTS.md, though instruction files are off".to_owned());
        }
        let offered: Vec<_> = texts.iter().flat_map(|text| skills::offered(text)).collect();
        // A world's skills can only be turned off one by one. The transcript will show whether they were.
        let foreign = offered.iter().filter(|path| skills::is_foreign(run, path));
        let config = Config::for_run(run, &self.login).without_skills(foreign);
        config.write(run.workspace).map_err(|error| error.to_string())?;
        Ok(vec![
            json!({ "type": stream::PREFACE, "model": run.model, "skills": skills::loaded(run, &offered) }),
        ])
    }

    fn launch(&self, run: &Run, turn: &Turn) -> Launch {
        let args = ["exec"].into_iter().chain(turn.thread.map(|_| "resume"));
        // Its own sandbox keeps `.git` read-only, and it runs inside ours.
        let args =
            args.chain(["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]);
        self.paid(self.program.in_trial(run, args.chain(turn.thread).chain(["-"])), run.workspace, turn.text)
    }

    fn postscript(&self, run: &Run, _: &Ending) -> Vec<Value> {
        let Some(folder) = run.workspace.real_folder(Path::new(TRANSCRIPTS)) else { return Vec::new() };
        transcript::read(&folder, &|path| skills::is_foreign(run, path))
    }

    fn ask(&self, question: &Question) -> Result<Launch> {
        let (workspace, system) = (question.workspace, Path::new(HOME).join("system.md"));
        workspace.put(&system, question.system)?;
        Config::new(question.model, &self.login)
            .only_answering(&workspace.seen().join(system))
            .write(workspace)?;
        self.login.install(workspace)?;
        let args = ["exec", "--json", "--skip-git-repo-check", "--ephemeral", "-"];
        Ok(self.paid(self.program.in_workspace(workspace, args), workspace, question.prompt))
    }
}

/// Each text of the prompt that a survey printed.
fn prompt_texts(survey: &Captured) -> Result<Vec<String>, String> {
    let printed = String::from_utf8_lossy(&survey.stdout);
    // A wrapper may print a banner first.
    let list = printed.rfind("\n[").map_or(&*printed, |start| &printed[start..]);
    match serde_json::from_str(list) {
        Ok(Value::Array(items)) if survey.ending.succeeded() => {
            Ok(items.iter().flat_map(|item| json::strings(&item["content"])).collect())
        }
        _ => Err(format!("`codex debug prompt-input` showed no prompt: it {}", survey.describe())),
    }
}
