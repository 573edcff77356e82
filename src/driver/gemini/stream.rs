//! Gemini CLI's `stream-json` output, with the lines that the driver puts around it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use super::{ending, tools};
use crate::driver::json::{self, items, string};
use crate::text::head;
use crate::trace::{Decoder, End, Event, Fate, Fault, Finish, Limit, Part, Plugin, Session, Spent, Tokens};

/// The types of our own lines. Stored streams have them, so they keep their shape.
pub const PREFACE: &str = "pairtrial.preface";
pub const COMMAND_ENDED: &str = "pairtrial.command_ended";
pub const FOUND: &str = "pairtrial.found";
pub const SUBAGENT_CALL: &str = "pairtrial.subagent_call";
/// The last line after each process.
pub const ACCOUNT: &str = "pairtrial.account";

const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct StreamDecoder {
    cwd: PathBuf,
    /// Of the turns that have ended. Each result counts only its own process.
    spent: Option<Spent>,
    /// How many subagents have finished, each of which leaves a transcript.
    subagents: u64,
    /// The subagents' calls so far, as each postscript repeats the earlier ones.
    delegated: BTreeSet<String>,
    turn: Turn,
}

/// What one process has said.
#[derive(Default)]
struct Turn {
    /// As it was asked for. `None` before the process has begun its events.
    model: Option<String>,
    /// The model's latest text, which comes in pieces.
    reply: String,
    replies: u64,
    latest: Latest,
    /// The tool of each call that has not ended.
    open: BTreeMap<String, String>,
    /// A notice that will be the turn's end, unless the model goes on.
    trouble: Option<(End, String)>,
    finish: Option<Finish>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Latest {
    /// The user or a tool spoke last.
    #[default]
    Input,
    Text,
    Call,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, line: &[u8]) -> Vec<Event> {
        let event = match json::event(line).map_err(|event| *event) {
            Ok(event) => event,
            // Our account of the start comes last, so the reader could not tell this from a banner.
            Err(Event::Noise) if self.turn.model.is_some() => return vec![Event::Broken],
            Err(Event::Noise) => return Vec::new(),
            Err(other) => return vec![other],
        };
        match string(&event["type"]) {
            "init" => {
                self.turn = Turn { model: Some(string(&event["model"]).to_owned()), ..Turn::default() };
                vec![Event::Thread(string(&event["session_id"]).to_owned())]
            }
            "message" if event["role"] == "assistant" => self.turn.text(&event),
            "message" => Vec::new(),
            "tool_use" => {
                let (id, name) = (string(&event["tool_id"]), string(&event["tool_name"]));
                self.turn.speak(Latest::Call);
                self.turn.open.insert(id.to_owned(), head(name, 100).to_owned());
                vec![tools::call(id, name, &event["parameters"], &self.cwd), Event::Activity]
            }
            "tool_result" => {
                let id = string(&event["tool_id"]);
                let is_reader = self.turn.open.get(id).is_some_and(|tool| tools::READERS.contains(&&**tool));
                let withheld = (is_reader && event["status"] == "success")
                    .then(|| Event::Withheld { id: id.to_owned(), part: Part::Output });
                withheld.into_iter().chain([self.tool_result(&event), Event::Activity]).collect()
            }
            "error" => {
                let message = string(&event["message"]);
                let end = ending::of_notice(string(&event["severity"]), message);
                self.turn.trouble = end.map(|end| (end, message.to_owned())).or(self.turn.trouble.take());
                Vec::new()
            }
            "result" => vec![Event::Finished(self.finish(&event))],
            PREFACE => {
                self.cwd = string(&event["cwd"]).into();
                Vec::new()
            }
            COMMAND_ENDED => {
                let (id, fate, exit_code) = verdict(&event);
                vec![Event::CallSettled { id, fate, exit_code }]
            }
            FOUND => {
                let [id, text] = ["tool_id", "output"].map(|key| string(&event[key]).to_owned());
                vec![Event::Supplied { id, text }]
            }
            SUBAGENT_CALL => self.subagent_call(&event),
            ACCOUNT => self.account(&event),
            other => vec![Event::Unknown(other.to_owned())],
        }
    }
}

/// `output_tokens` leaves out the model's thoughts, which are billed as output and are in the total.
fn tokens(stats: &Value) -> Option<Tokens> {
    let [input, cached, total] = ["input_tokens", "cached", "total_tokens"].map(|key| stats[key].as_u64());
    Some(Tokens {
        input: input?.checked_sub(cached?)?,
        output: total?.checked_sub(input?)?.max(stats["output_tokens"].as_u64().unwrap_or(0)),
        cache_read: cached,
        cache_write: None,
    })
}

/// From a line of ours about a call.
fn verdict(line: &Value) -> (String, Fate, Option<i32>) {
    let fate = match string(&line["fate"]) {
        "succeeded" => Fate::Succeeded,
        "failed" => Fate::Failed,
        "denied" => Fate::Denied,
        _ => Fate::Unknown,
    };
    let exit_code = line["exit_code"].as_i64().and_then(|code| code.try_into().ok());
    (string(&line["tool_id"]).to_owned(), fate, exit_code)
}

impl Turn {
    fn speak(&mut self, now: Latest) {
        self.replies += u64::from(self.latest == Latest::Input);
        (self.latest, self.trouble) = (now, None);
    }

    fn text(&mut self, message: &Value) -> Vec<Event> {
        if self.latest != Latest::Text {
            self.reply.clear();
        }
        self.speak(Latest::Text);
        if self.reply.len() > MAX_REPLY_BYTES {
            return vec![Event::Oversized];
        }
        self.reply += string(&message["content"]);
        vec![Event::Activity]
    }
}

impl StreamDecoder {
    fn tool_result(&mut self, result: &Value) -> Event {
        let (id, error) = (string(&result["tool_id"]).to_owned(), &result["error"]);
        self.turn.latest = Latest::Input;
        let tool = self.turn.open.remove(&id).unwrap_or_default();
        let fate = match string(&result["status"]) {
            // A command that ran is a success here, however it ended. The postscript says how.
            "success" if tool == tools::SHELL => Fate::Unknown,
            "success" if error.is_null() => Fate::Succeeded,
            _ => tools::fate_of_error(string(&error["type"])),
        };
        self.subagents += u64::from(tool == tools::SUBAGENT && fate == Fate::Succeeded);
        let output = result["output"].as_str().unwrap_or(string(&error["message"])).to_owned();
        Event::CallEnded { id, fate, rewritten: false, exit_code: None, output }
    }

    fn subagent_call(&mut self, line: &Value) -> Vec<Event> {
        let (id, fate, exit_code) = verdict(line);
        if !self.delegated.insert(id.clone()) {
            return Vec::new();
        }
        let output = string(&line["output"]).to_owned();
        let call = tools::call(&id, string(&line["tool_name"]), &line["parameters"], &self.cwd);
        let withheld = (line["cut"] == true).then(|| Event::Withheld { id: id.clone(), part: Part::Output });
        let ended = [
            Event::CallEnded { id: id.clone(), fate: Fate::Unknown, rewritten: false, exit_code, output },
            Event::CallSettled { id, fate, exit_code },
        ];
        [call].into_iter().chain(withheld).chain(ended).collect()
    }

    fn finish(&mut self, result: &Value) -> Finish {
        let (turn, error) = (&mut self.turn, &result["error"]);
        let (kind, message) = (string(&error["type"]), string(&error["message"]));
        let (end, reply) = match turn.trouble.take() {
            _ if !error.is_null() => (ending::of_result(kind, message), message.to_owned()),
            Some(trouble) => trouble,
            None if result["status"] != "success" => (End::Crashed, String::new()),
            // The CLI says nothing of a request that it judges too long to send.
            None if turn.replies == 0 => (End::Limit(Limit::Context), "the request was not sent".to_owned()),
            None => (End::Completed, std::mem::take(&mut turn.reply)),
        };
        let now = Spent { cost_usd: None, tokens: tokens(&result["stats"]) };
        let spent = *self.spent.insert(self.spent.map_or(now, |before| before.plus(now)));
        let error = (!kind.is_empty()).then(|| head(kind, 60).to_owned());
        let finish =
            Finish { end, error, reply, turns: Some(turn.replies), cost_usd: None, tokens: spent.tokens };
        turn.finish.insert(finish).clone()
    }

    fn account(&mut self, account: &Value) -> Vec<Event> {
        let turn = std::mem::take(&mut self.turn);
        let names = |key: &str| items(&account[key]).iter().map(|name| string(name).to_owned());
        let mut events = Vec::new();
        if let Some(asked) = turn.model.filter(|_| account["skills"].is_array()) {
            // A session for each model that answered, so that any change of model shows.
            let models = names("models").chain(names("models").next().is_none().then_some(asked));
            let strays = || names("skills_of_world").map(|name| Plugin { name, path: String::new() });
            events.extend(models.map(|model| {
                let session = Session::of_skills(model, names("skills").collect());
                Event::Started(Session { plugins: Some(strays().collect()), ..session })
            }));
        }
        if account["oversized"] == true {
            events.push(Event::Oversized);
        } else if turn.finish.is_some() && account["subagents"].as_u64() < Some(self.subagents) {
            events.push(Event::Invalid("a subagent left no transcript, so its calls are unknown".to_owned()));
        }
        let fault = account["exit_code"].as_i64().and_then(ending::of_exit);
        events.extend(match (turn.finish, fault) {
            (Some(finish), Some(fault)) if finish.end == End::Fault(Fault::Service) => {
                Some(Event::Finished(Finish { end: End::Fault(fault), turns: None, ..finish }))
            }
            (Some(_), _) => None,
            (None, Some(fault @ Fault::Login)) if turn.replies == 0 => Some(Event::Finished(Finish {
                end: End::Fault(fault),
                error: None,
                reply: "Gemini CLI could not log in".to_owned(),
                turns: None,
                cost_usd: None,
                tokens: self.spent.and_then(|spent| spent.tokens),
            })),
            // A signal ends the CLI with no result.
            (None, _) => Some(Event::Spent(Spent { cost_usd: None, tokens: tokens(&account["stats"]) })),
        });
        events
    }
}
