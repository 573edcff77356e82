//! Gemini CLI.
//!
//! In a folder that it trusts, the CLI always reads the instruction files and skills that it finds. So a
//! trial's world is untrusted, which also keeps out its settings, hooks and servers, and a policy in the
//! fresh home allows the tools.

mod ending;
mod home;
mod login;
mod skills;
mod stream;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;

use std::sync::Arc;

use serde_json::{Value, json};

use self::login::Login;
use self::stream::StreamDecoder;
use super::program::{Program, signed};
use super::{Agent, Driver, Feature, Profile, Question, Run, Turn, Wanted};
use crate::error::{Result, refuse};
use crate::process::{Captured, Ending, Launch};
use crate::secret::Secrets;
use crate::world::Workspace;

const PRO: &str = "gemini-3.1-pro-preview";

pub const PROFILE: Profile = Profile {
    name: "gemini",
    title: "Gemini CLI",
    program: Some("gemini"),
    how_to_install: "install Gemini CLI with `npm install -g @google/gemini-cli`, or name it with --agent-command",
    how_to_log_in: login::HOW_TO_LOG_IN,
    signature: "(Gemini CLI)",
    tested_version: Some("0.72.0"),
    default_model: Some(PRO),
    full_name_prefix: Some("gemini-"),
    to_show_descriptions: None,
    judge_model: None,
    efforts: Some(&["minimal", "low", "medium", "high"]),
    tools: Some(tools::NAMES),
    features: &[
        Feature::Canary,
        Feature::StoredLogin,
        Feature::Threads,
        Feature::Judge,
        Feature::OwnTurnLimit,
    ],
    instruction_file: "GEMINI.md",
    project_settings: &[],
    transcripts: Some(transcript::FOLDER),
    decoder: || Box::new(StreamDecoder::default()),
    credentials: |_| Login::from_environment().map(|(description, _)| description),
    connect: |wanted| {
        Box::pin(async move { Ok(Box::new(Gemini::connect(wanted).await?) as Box<dyn Driver>) })
    },
};

struct Gemini {
    /// Its sandbox can read the credentials too.
    program: Program,
    version: String,
    login: Login,
}

impl Gemini {
    async fn connect(wanted: Wanted<'_>) -> Result<Gemini> {
        let mut program = Program::find(wanted)?;
        let login = Login::of(wanted.payer)?;
        login.open(Arc::make_mut(&mut program.host.sandbox));
        let mut gemini = Gemini { program, version: String::new(), login };
        let launch = |workspace: &Workspace| {
            Ok(gemini.equipped(gemini.program.in_workspace(workspace, ["--version"]), workspace))
        };
        let probe = gemini.program.probe(&gemini.secrets(), launch).await?;
        gemini.version = signed(gemini.program.version(&probe, ".")?, PROFILE.signature);
        Ok(gemini)
    }

    /// With the login, and the variables of every launch.
    fn equipped(&self, mut launch: Launch, workspace: &Workspace) -> Launch {
        launch.env.extend(self.login.variables.clone());
        launch.env.extend(home::variables(workspace));
        launch
    }
}

fn arguments(model: &str) -> Vec<String> {
    vec![format!("--model={model}"), "--output-format=stream-json".to_owned()]
}

/// The CLI would run a message such as `/init` itself, unless something comes before it. Unlike
/// `task::slash_command`, this counts a slash with no word after it.
fn as_message(text: &str) -> String {
    let first_word = text.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
    if first_word.is_some_and(|word| !word.contains('/')) { format!("\n{text}") } else { text.to_owned() }
}

impl Driver for Gemini {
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

    fn vet(&self, Agent { model, effort, .. }: &Agent, _: Option<&str>) -> Result<()> {
        if model == "auto" || model.starts_with("auto-gemini") {
            refuse!(
                "with `{model}`, Gemini CLI picks a model for each request, so the arms could get different ones; name one with --model"
            );
        }
        if model.starts_with("gemini-2") && effort.is_some() {
            refuse!("{model} has no thinking levels; leave out --effort, or use a later model");
        }
        Ok(())
    }

    fn install(&self, run: &Run) -> Result<()> {
        home::for_trial(run, &self.login)
    }

    fn preface(&self, run: &Run, _: Option<&Captured>) -> Result<Vec<Value>, String> {
        let cwd = crate::fs::tidy(&run.workspace.world().seen_at.join(run.cwd));
        Ok(vec![json!({ "type": stream::PREFACE, "cwd": cwd.to_string_lossy() })])
    }

    fn launch(&self, run: &Run, turn: &Turn) -> Launch {
        let mut args = arguments(run.model);
        args.extend(turn.thread.map(|thread| format!("--resume={thread}")));
        // Calibration shows that the canary would be read, if a world were trusted.
        args.extend(run.calibrates.then(|| "--skip-trust".to_owned()));
        let launch = self.equipped(self.program.in_trial(run, args), run.workspace);
        Launch { stdin: as_message(turn.text), ..launch }
    }

    fn postscript(&self, run: &Run, ending: &Ending) -> Vec<Value> {
        transcript::postscript(run.workspace, ending)
    }

    fn ask(&self, question: &Question) -> Result<Launch> {
        let workspace = question.workspace;
        home::for_question(question, &self.login)?;
        let mut launch =
            self.equipped(self.program.in_workspace(workspace, arguments(question.model)), workspace);
        let system = workspace.seen().join(home::OWN_PROMPT);
        launch.env.insert("GEMINI_SYSTEM_MD".to_owned(), system.into());
        Ok(Launch { stdin: as_message(question.prompt), ..launch })
    }

    fn after_question(&self, question: &Question, ending: &Ending) -> Vec<Value> {
        transcript::postscript(question.workspace, ending)
    }
}
