//! Any program that takes a prompt on stdin and prints the events of `docs/agents.md`.

use std::ffi::OsString;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::program::Program;
use super::{Driver, Feature, Profile, Run, Turn, Wanted, json};
use crate::error::Result;
use crate::process::Launch;
use crate::secret::Secrets;
use crate::text::{head, one_line};
use crate::trace::{Action, Decoder, End, Event, Fate, Fault, Finish, Limit, Session, Spent, Tokens};
use crate::{fs, id};

pub const PROFILE: Profile = Profile {
    name: "command",
    title: "the harness",
    program: None,
    how_to_install: "name your harness with --agent-command",
    how_to_log_in: "",
    signature: "",
    tested_version: None,
    default_model: Some(ANY_MODEL),
    full_name_prefix: None,
    to_show_descriptions: None,
    judge_model: None,
    efforts: None,
    tools: None,
    features: &[Feature::SlashCommands, Feature::SomeCosts, Feature::RunningUsage, Feature::WholeStream],
    instruction_file: "AGENTS.md",
    project_settings: &[],
    transcripts: None,
    decoder: || Box::new(Events::default()),
    credentials: |_| Some("whatever --pass-env gives it".to_owned()),
    connect: |wanted| Box::pin(async move { Ok(Box::new(Command::find(wanted)?) as Box<dyn Driver>) }),
};

/// The user named none, so the harness chooses.
const ANY_MODEL: &str = "default";
const SKILLS: &str = "home/skills";

struct Command {
    program: Program,
    version: String,
}

impl Command {
    /// A harness has no `--version`, and would take it for a run. The digest of its files shows an edit as well.
    fn find(wanted: Wanted) -> Result<Command> {
        let program = Program::find(wanted)?;
        let files = [program.path.as_os_str()].into_iter().chain(program.prefix.iter().map(|word| &**word));
        let files: Vec<_> =
            files.map(Path::new).filter(|file| file.is_absolute() && file.is_file()).collect();
        let digest = id::sha256(files.iter().filter_map(|file| fs::sha256(file).ok()).collect::<String>());
        let name = files.last().and_then(|file| file.file_name()).unwrap_or_default().to_string_lossy();
        Ok(Command { version: format!("{} ({})", one_line(&name, 60), head(&digest, 8)), program })
    }
}

impl Driver for Command {
    fn version(&self) -> &str {
        &self.version
    }

    fn secrets(&self) -> Secrets {
        self.program.host.secrets.clone()
    }

    fn install(&self, run: &Run) -> Result<()> {
        run.link_skills(Path::new(SKILLS))
    }

    fn launch(&self, run: &Run, turn: &Turn) -> Launch {
        let mut launch = self.program.in_trial(run, [""; 0]);
        // Only a task's own are in `cwd`. Those of an arm, and the canary, are at the world's root.
        let folder = match run.staging.instructions {
            Some(_) => Path::new(&launch.cwd).to_owned(),
            None => run.workspace.world().seen_at,
        };
        let instructions = folder.join(PROFILE.instruction_file);
        let text = |text: Option<&str>| text.map(OsString::from);
        let variables = [
            ("TURN", Some(turn.number.to_string().into())),
            ("SKILLS", Some(run.workspace.seen().join(SKILLS).into())),
            ("PLUGIN", run.plugin_dir().map(Into::into)),
            ("MODEL", text(Some(run.model).filter(|_| run.agent.model != ANY_MODEL))),
            ("EFFORT", text(run.agent.effort.as_deref())),
            ("SYSTEM_PROMPT", text(run.staging.system_prompt.as_deref())),
            ("INSTRUCTIONS", run.instruction_files.then(|| instructions.into())),
        ];
        let named = |(name, value): (_, Option<_>)| Some((format!("PAIRTRIAL_{name}"), value?));
        launch.env.extend(variables.into_iter().filter_map(named));
        Launch { stdin: turn.text.to_owned(), ..launch }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Start {
        model: String,
        skills: Vec<String>,
    },
    Command {
        command: String,
        exit_code: Option<i32>,
        output: Option<String>,
    },
    Skill {
        name: String,
    },
    Tool {
        name: String,
        input: Option<Value>,
        output: Option<String>,
        failed: Option<bool>,
    },
    Usage {
        input_tokens: Option<u64>,
        output_tokens: Option<u64>,
        cached_tokens: Option<u64>,
        cost_usd: Option<f64>,
    },
    Result {
        reply: String,
    },
    Error {
        cause: String,
        message: Option<String>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Default)]
struct Events {
    started: bool,
    calls: u64,
    /// `None` until the first `usage`.
    spent: Option<Spent>,
}

impl Events {
    fn call(&mut self, action: Action, tool: &str, input: &Value, ended: Ended) -> Vec<Event> {
        self.calls += 1;
        let (id, (fate, exit_code, output)) = (self.calls.to_string(), ended);
        let call = json::call(&id, action, tool, input);
        let output = output.unwrap_or_default();
        vec![call, Event::CallEnded { id, fate, rewritten: false, exit_code, output }, Event::Activity]
    }

    fn finish(&self, end: End, error: Option<String>, reply: String) -> Event {
        let Spent { cost_usd, tokens } = self.spent.unwrap_or_default();
        Event::Finished(Finish { end, error, reply, turns: None, cost_usd, tokens })
    }
}

type Ended = (Fate, Option<i32>, Option<String>);

impl Decoder for Events {
    fn decode(&mut self, line: &[u8]) -> Vec<Event> {
        let event = match json::event(line) {
            Ok(event) => event,
            Err(damage) if matches!(*damage, Event::Oversized) => return vec![*damage],
            // A library may print a banner.
            Err(_) if !self.started && !line.trim_ascii().starts_with(b"{") => return Vec::new(),
            Err(_) => {
                let line = one_line(&String::from_utf8_lossy(line), 100);
                return vec![Event::Invalid(format!(
                    "{line:?}; print one JSON object to a line, and log to stderr"
                ))];
            }
        };
        self.started = true;
        let fate = |failed| if failed { Fate::Failed } else { Fate::Succeeded };
        match Line::deserialize(&event) {
            Ok(Line::Start { model, skills }) => vec![Event::Started(Session::of_skills(model, skills))],
            Ok(Line::Command { command, exit_code, output }) => {
                let fate = exit_code.map_or(Fate::Unknown, |code| fate(code != 0));
                let input = json!({ "command": command });
                self.call(Action::Shell(command), "Bash", &input, (fate, exit_code, output))
            }
            Ok(Line::Skill { name }) => {
                let input = json!({ "skill": name });
                self.call(Action::Skill(name), "Skill", &input, (Fate::Succeeded, None, None))
            }
            Ok(Line::Tool { name, input, output, failed }) => {
                let input = input.unwrap_or(json!({}));
                let ended = (fate(failed == Some(true)), None, output);
                self.call(json::action(&name, &input), &name, &input, ended)
            }
            Ok(Line::Usage { cost_usd: Some(..0.0), .. }) => {
                vec![Event::Invalid("a negative cost".to_owned())]
            }
            Ok(Line::Usage { input_tokens, output_tokens, cost_usd: None, .. })
                if input_tokens.is_none() || output_tokens.is_none() =>
            {
                vec![Event::Invalid(
                    "a `usage` needs `cost_usd`, or `input_tokens` and `output_tokens`".to_owned(),
                )]
            }
            Ok(Line::Usage { input_tokens, output_tokens, cached_tokens, cost_usd }) => {
                let tokens =
                    |(input, output)| Tokens { input, output, cache_read: cached_tokens, cache_write: None };
                let more = Spent { cost_usd, tokens: input_tokens.zip(output_tokens).map(tokens) };
                let spent = self.spent.map_or(more, |before| before.plus(more));
                self.spent = Some(spent);
                cost_usd
                    .map(Event::Billed)
                    .into_iter()
                    .chain([Event::Spent(spent), Event::Activity])
                    .collect()
            }
            Ok(Line::Result { reply }) => vec![Event::Activity, self.finish(End::Completed, None, reply)],
            Ok(Line::Error { cause, message }) => {
                let error = Some(one_line(&cause, 60));
                vec![self.finish(ending(&cause), error, message.unwrap_or(cause))]
            }
            Ok(Line::Unknown) => vec![Event::Unknown(json::string(&event["type"]).to_owned())],
            Err(error) => vec![Event::Invalid(format!("{error} in {}", one_line(&event.to_string(), 100)))],
        }
    }
}

fn ending(cause: &str) -> End {
    match cause {
        "login" => End::Fault(Fault::Login),
        "billing" => End::Fault(Fault::Billing),
        "model" => End::Fault(Fault::UnknownModel),
        "usage_limit" => End::Fault(Fault::UsageLimit),
        "rate_limit" => End::Fault(Fault::RateLimit),
        "service" => End::Fault(Fault::Service),
        "budget" => End::Limit(Limit::Budget),
        "turns" => End::Limit(Limit::Turns),
        "context" => End::Limit(Limit::Context),
        "refusal" => End::Limit(Limit::Refusal),
        _ => End::Crashed,
    }
}
