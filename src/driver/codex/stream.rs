//! The events of `codex exec --json`, and the lines that we add to them.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::skills::Loaded;
use crate::driver::json::{self, items, string};
use crate::trace::{
    Action, Decoder, End, Event, Fate, Fault, Finish, Limit, Part, Plugin, Session, Spent, Tokens,
};

/// The model and the skills, which the CLI never names. The rest are from its transcripts.
pub const PREFACE: &str = "pairtrial.preface";
/// A sub-agent's command or edit, or a command that was refused.
pub const ITEM: &str = "pairtrial.item";
/// The text of an edit, by file.
pub const PATCH: &str = "pairtrial.patch";
/// A skill that `$name` put in the prompt.
pub const INJECTED: &str = "pairtrial.injected";
/// Skills that are not the arm's, and that the model was offered.
pub const FOREIGN: &str = "pairtrial.foreign";
pub const USAGE: &str = "pairtrial.usage";

const MAX_EDITS: usize = 10_000;

#[derive(Default)]
pub struct Events {
    session: Option<Session>,
    skills: Vec<Loaded>,
    thread: String,
    /// From a thread's start to the end of its turn.
    running: bool,
    /// The items of this process that have not ended. The next one will use their ids again.
    open: BTreeSet<String>,
    /// What a transcript has given, which it gives again after each turn.
    added: BTreeSet<String>,
    /// The id and input of each edit of this process whose text has yet to come.
    edits: Vec<(String, Value)>,
    reply: String,
    /// The main thread's over all turns, if the last one ended well.
    tokens: Option<Tokens>,
}

impl Decoder for Events {
    fn decode(&mut self, line: &[u8]) -> Vec<Event> {
        let event = match json::event(line).map_err(|damage| *damage) {
            Ok(event) => event,
            // A wrapper may print a banner before each turn.
            Err(Event::Noise) if !self.running => return Vec::new(),
            Err(damage) => return vec![damage],
        };
        let item = &event["item"];
        match string(&event["type"]) {
            "thread.started" => {
                (self.thread, self.running) = (string(&event["thread_id"]).to_owned(), true);
                (self.open, self.edits, self.reply, self.tokens) = Default::default();
                let started = self.session.clone().map(Event::Started);
                started.into_iter().chain([Event::Thread(self.thread.clone())]).collect()
            }
            "turn.started" | "item.updated" => Vec::new(),
            // A warning, and no sign that the model has answered.
            "item.started" | "item.completed" if item["type"] == "error" => Vec::new(),
            kind @ ("item.started" | "item.completed") => {
                let mut events = self.item(item, kind == "item.completed");
                events.extend(self.running.then_some(Event::Activity));
                events
            }
            "error" => match (string(&event["message"]).strip_prefix("Reconnecting"), self.running) {
                (Some(why), true) => {
                    vec![Event::Retrying(if let End::Fault(fault) = ending(why) {
                        fault
                    } else {
                        Fault::Service
                    })]
                }
                _ => Vec::new(),
            },
            "turn.completed" => {
                self.tokens = tokens(&event["usage"]);
                let reply = std::mem::take(&mut self.reply);
                vec![Event::Activity, self.finish(End::Completed, reply)]
            }
            "turn.failed" => {
                let message = string(&event["error"]["message"]);
                vec![self.finish(ending(message), message.to_owned())]
            }
            other => self.ours(other, &event),
        }
    }
}

impl Events {
    fn finish(&mut self, end: End, reply: String) -> Event {
        self.running = false;
        Event::Finished(Finish { end, error: None, reply, turns: None, cost_usd: None, tokens: self.tokens })
    }

    fn ours(&mut self, kind: &str, event: &Value) -> Vec<Event> {
        match kind {
            PREFACE if self.session.is_none() => {
                self.skills = Vec::deserialize(&event["skills"]).unwrap_or_default();
                let names = self.skills.iter().map(|skill| skill.name.clone()).collect();
                self.session = Some(Session::of_skills(string(&event["model"]).to_owned(), names));
                Vec::new()
            }
            ITEM if self.added.insert(format!("item {}", event["item"]["id"])) => {
                self.item(&event["item"], true)
            }
            INJECTED if self.added.insert(format!("skill {}", event["name"])) => {
                skill_use(string(&event["name"])).into()
            }
            PATCH if self.added.insert(format!("patch {}", event["id"])) => {
                let changes = event["changes"].as_object().into_iter().flatten();
                changes.filter_map(|(path, change)| self.supply(path, change)).collect()
            }
            ITEM | INJECTED | PATCH => Vec::new(),
            FOREIGN => {
                let named =
                    |file: &Value| Plugin { name: string(file).to_owned(), path: string(file).to_owned() };
                let plugins = Some(items(&event["files"]).iter().map(named).collect());
                self.amended(|session| Session { plugins, ..session })
            }
            USAGE => {
                let threads = event["threads"].as_object().into_iter().flatten();
                let others = threads.filter(|(id, _)| self.tokens.is_none() || **id != self.thread);
                let all = others.filter_map(|(_, usage)| tokens(usage)).chain(self.tokens);
                vec![Event::Spent(Spent { cost_usd: None, tokens: all.reduce(Tokens::plus) })]
            }
            unknown => vec![Event::Unknown(unknown.to_owned())],
        }
    }

    fn supply(&mut self, path: &str, change: &Value) -> Option<Event> {
        let (id, mut input) =
            self.edits.remove(self.edits.iter().position(|(_, input)| input["file_path"] == path)?);
        let key = ["content", "unified_diff"].into_iter().find(|key| change[key].is_string())?;
        input[key] = change[key].clone();
        Some(Event::Supplied { id, text: input.to_string() })
    }

    /// Another account of the start, with something that should not have been there.
    fn amended(&self, change: impl FnOnce(Session) -> Session) -> Vec<Event> {
        self.session.clone().map(change).map(Event::Started).into_iter().collect()
    }

    fn item(&mut self, item: &Value, ended: bool) -> Vec<Event> {
        let (id, mut events) = (string(&item["id"]), Vec::new());
        let calls = match string(&item["type"]) {
            "agent_message" => {
                string(&item["text"]).clone_into(&mut self.reply);
                Vec::new()
            }
            "reasoning" => Vec::new(),
            "command_execution" => match item["command"].as_str() {
                Some(command) => vec![("Bash", json!({ "command": unwrapped(command) }))],
                None => return vec![Event::Invalid("a command_execution with no command".to_owned())],
            },
            "file_change" => {
                let tool = |change: &Value| if change["kind"] == "add" { "Write" } else { "Edit" };
                let call =
                    |change| (tool(change), json!({ "file_path": change["path"], "kind": change["kind"] }));
                items(&item["changes"]).iter().map(call).collect()
            }
            "collab_tool_call" => {
                let tool = if item["tool"] == "spawn_agent" { "Agent" } else { string(&item["tool"]) };
                vec![(tool, json!({ "prompt": item["prompt"] }))]
            }
            "todo_list" => vec![("TodoWrite", json!({ "todos": item["items"] }))],
            "web_search" => vec![("WebSearch", json!({ "query": item["query"] }))],
            "mcp_tool_call" => {
                let mcp_servers = Some(vec![string(&item["server"]).to_owned()]);
                events = self.amended(|session| Session { mcp_servers, ..session });
                vec![("mcp", json!({ "tool": item["tool"], "arguments": item["arguments"] }))]
            }
            unknown => return vec![Event::Unknown(format!("item {unknown}"))],
        };
        let is_new = if ended { !self.open.remove(id) } else { self.open.insert(id.to_owned()) };
        let exit_code = item["exit_code"].as_i64().and_then(|code| code.try_into().ok());
        let fate = match (string(&item["status"]), exit_code.is_some_and(|code: i32| code != 0)) {
            ("declined", _) => Fate::Denied,
            ("failed", _) | (_, true) => Fate::Failed,
            ("completed" | "", _) => Fate::Succeeded,
            _ => Fate::Unknown,
        };
        for (index, (tool, input)) in calls.iter().enumerate() {
            let (id, output) = (format!("{id}/{index}"), string(&item["aggregated_output"]));
            events.extend(is_new.then(|| json::call(&id, json::action(tool, input), tool, input)));
            if is_new && item["type"] == "file_change" {
                events.push(Event::Withheld { id: id.clone(), part: Part::Input });
                self.edits.extend((self.edits.len() < MAX_EDITS).then(|| (id.clone(), input.clone())));
            }
            if ended {
                events.push(Event::CallEnded {
                    id,
                    fate,
                    rewritten: false,
                    exit_code,
                    output: output.to_owned(),
                });
                let is_read = |skill: &&Loaded| skill.is_read_by(string(&input["command"]), output);
                events.extend(self.skills.iter().filter(is_read).flat_map(|skill| skill_use(&skill.name)));
            }
        }
        events
    }
}

fn skill_use(name: &str) -> [Event; 2] {
    let id = "skill".to_owned();
    [
        json::call(&id, Action::Skill(name.to_owned()), "Skill", &json!({ "skill": name })),
        Event::CallEnded {
            id,
            fate: Fate::Succeeded,
            rewritten: false,
            exit_code: None,
            output: String::new(),
        },
    ]
}

/// What the model wrote, out of the quoted `bash -c` that ran it.
fn unwrapped(command: &str) -> String {
    let is_shell = |program: &str| {
        Path::new(program).file_name().is_some_and(|name| name.as_encoded_bytes().ends_with(b"sh"))
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && (flag == "-c" || flag == "-lc") => script.clone(),
        _ => command.to_owned(),
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let [cache_read, cache_write] =
        ["cached_input_tokens", "cache_write_input_tokens"].map(|key| usage[key].as_u64());
    let input =
        cache_read.into_iter().chain(cache_write).fold(usage["input_tokens"].as_u64()?, u64::saturating_sub);
    Some(Tokens { input, output: usage["output_tokens"].as_u64()?, cache_read, cache_write })
}

/// The stream has only prose. A turn fails when a request does, so prose that we do not know is no score.
fn ending(message: &str) -> End {
    let message = message.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    if says(&["status 401", "status: 401", "status 403", "sign in again", "missing environment variable"]) {
        End::Fault(Fault::Login)
    } else if says(&["usage limit"]) {
        End::Fault(Fault::UsageLimit)
    } else if says(&["quota exceeded", "status 402", "out of credits", "upgrade to plus"]) {
        End::Fault(Fault::Billing)
    } else if says(&["status 429", "status: 429", "rate limit"]) {
        End::Fault(Fault::RateLimit)
    } else if says(&["ran out of room"]) {
        End::Limit(Limit::Context)
    } else if says(&["flagged", "reason: content_filter"]) {
        End::Limit(Limit::Refusal)
    } else if says(&["model"]) && says(&["does not exist", "model_not_found", "model is not supported"]) {
        End::Fault(Fault::UnknownModel)
    } else if says(&["turn aborted", "interrupted (ctrl-c)"]) {
        End::Crashed
    } else {
        End::Fault(Fault::Service)
    }
}

#[cfg(test)]
mod tests;
