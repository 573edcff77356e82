//! The output of `opencode run --format json`, with the `pairtrial.*` events of `observer.js`.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::failure::{Failure, failure, fault};
use super::tools;
use crate::driver::json::{self, items, string};
use crate::text::head;
use crate::trace::{Action, Decoder, End, Event, Fate, Fault, Finish, Limit, Plugin, Session, Spent, Tokens};

pub const NO_KEY: &str = "OpenCode did not get its key, as a wrapper did not pass file descriptor 3 on; name the CLI itself with --agent-command";

/// How the error of a call that never ran starts.
const REFUSALS: [&str; 3] =
    ["The user has specified a rule", "The user rejected permission", "the run was interrupted"];

#[derive(Default)]
pub struct StreamDecoder {
    /// The skills that the model was told of: each one's name, and its file.
    offered: Vec<[String; 2]>,
    calls: u64,
    /// Our ids for each call under way, by the CLI's. Some servers give every call the same.
    open: HashMap<String, VecDeque<Vec<String>>>,
    /// The CLI sends a call again when it prunes its output.
    ended: HashSet<String>,
    /// `None` until a step has ended.
    spent: Option<Spent>,
    turn: Turn,
}

/// What one process has said.
#[derive(Default)]
struct Turn {
    steps: u64,
    /// Of the latest step.
    reply: String,
    /// Why the latest step ended, once it has.
    reason: Option<String>,
    /// The CLI may yet recover from it, as it does by compacting a context that overflowed.
    error: Option<Failure>,
    at_limit: bool,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, line: &[u8]) -> Vec<Event> {
        let event = match json::event(line) {
            Ok(event) => event,
            Err(damage) => return vec![*damage],
        };
        let (part, turn) = (&event["part"], &mut self.turn);
        match string(&event["type"]) {
            "pairtrial.start" => return self.start(&event),
            "pairtrial.call" => return self.announce(part),
            "pairtrial.subagent" if part["type"] == "step-finish" => return self.spend(part),
            "pairtrial.subagent" | "tool_use" => return self.end_call(part),
            "pairtrial.retry" => return self.retry(&event),
            "pairtrial.exit" => return vec![Event::Finished(self.finish(&event))],
            "pairtrial.max_turns" => turn.at_limit = true,
            "pairtrial.no_key" => turn.error = Some(Failure::new(End::Fault(Fault::Login), "no_key", NO_KEY)),
            "error" => turn.error = Some(failure(&event["error"])),
            "step_start" => {
                (turn.reply, turn.reason, turn.error) = Default::default();
                return vec![Event::Activity];
            }
            "step_finish" => {
                (turn.steps, turn.reason) = (turn.steps + 1, Some(string(&part["reason"]).to_owned()));
                return self.spend(part);
            }
            "text" if part["synthetic"] != true => {
                turn.reply.extend([if turn.reply.is_empty() { "" } else { "\n" }, string(&part["text"])]);
            }
            "text" | "reasoning" => {}
            other => return vec![Event::Unknown(other.to_owned())],
        }
        Vec::new()
    }
}

impl StreamDecoder {
    fn start(&mut self, event: &Value) -> Vec<Event> {
        let names = |key: &str| -> Option<Vec<String>> {
            event[key]
                .as_array()?
                .iter()
                .map(|item| Some(item.as_str().or(item["name"].as_str())?.to_owned()))
                .collect()
        };
        let plugin = |path: String| Plugin { name: path.clone(), path };
        self.turn = Turn::default();
        let offer = |skill: &Value| ["name", "location"].map(|key| string(&skill[key]).to_owned());
        self.offered = items(&event["skills"]).iter().map(offer).collect();
        let session = Session {
            model: event["model"].as_str().map(String::from),
            plugins: names("plugins").map(|paths| paths.into_iter().map(plugin).collect()),
            plugin_errors: Vec::new(),
            skills: names("skills"),
            mcp_servers: names("mcp"),
        };
        vec![Event::Started(session), Event::Thread(string(&event["sessionID"]).to_owned())]
    }

    /// A call that is about to run. One for a skill that was not offered is left until it ends, or it would pass for a use.
    fn announce(&mut self, part: &Value) -> Vec<Event> {
        let skill = part["state"]["input"]["name"].as_str().filter(|_| part["tool"] == "skill");
        if skill.is_some_and(|skill| !self.offered.iter().any(|[name, _]| name == skill)) {
            return Vec::new();
        }
        let (ids, mut events) = self.begin_call(part);
        self.open.entry(key(part)).or_default().push_back(ids);
        events.push(Event::Activity);
        events
    }

    fn begin_call(&mut self, part: &Value) -> (Vec<String>, Vec<Event>) {
        let each = tools::uses(string(&part["tool"]), &part["state"]["input"]).into_iter().map(|used| {
            self.calls += 1;
            let id = self.calls.to_string();
            // To read a skill's own file is to load it.
            let read = self
                .offered
                .iter()
                .find(|[_, file]| used.tool == "Read" && used.input["file_path"] == **file);
            let action = read.map_or(used.action, |[name, _]| Action::Skill(name.clone()));
            (id.clone(), json::call(&id, action, &used.tool, &used.input))
        });
        each.unzip()
    }

    fn end_call(&mut self, part: &Value) -> Vec<Event> {
        if part["id"].as_str().is_some_and(|id| !self.ended.insert(head(id, 100).to_owned())) {
            return Vec::new();
        }
        let announced = self.open.get_mut(&key(part)).and_then(VecDeque::pop_front);
        let (ids, mut events) = announced.map_or_else(|| self.begin_call(part), |ids| (ids, Vec::new()));
        let state = &part["state"];
        let output = state["output"].as_str().unwrap_or(string(&state["error"]));
        let exit_code = state["metadata"]["exit"].as_i64().and_then(|code| i32::try_from(code).ok());
        let refused = REFUSALS.iter().any(|start| output.starts_with(start))
            || output.starts_with(&format!("The {} tool was called with invalid", string(&part["tool"])));
        let fate = match (string(&part["tool"]), state["status"] == "completed") {
            ("invalid", _) => Fate::Denied,
            (_, false) if refused => Fate::Denied,
            (_, false) => Fate::Failed,
            // One that timed out or was killed has no code.
            ("bash", true) if exit_code != Some(0) => Fate::Failed,
            (_, true) => Fate::Succeeded,
        };
        let ended =
            |id| Event::CallEnded { id, fate, rewritten: false, exit_code, output: output.to_owned() };
        events.extend(ids.into_iter().map(ended));
        events
    }

    /// The CLI gives 0 for a model with no price, and for a server that reports no usage.
    fn spend(&mut self, step: &Value) -> Vec<Event> {
        let more = Spent {
            cost_usd: step["cost"].as_f64().filter(|cost| *cost > 0.0),
            tokens: tokens(&step["tokens"]).filter(|tokens| tokens.total() > 0),
        };
        let spent = *self.spent.insert(self.spent.map_or(more, |before| before.plus(more)));
        more.cost_usd.map(Event::Billed).into_iter().chain([Event::Spent(spent)]).collect()
    }

    fn retry(&mut self, event: &Value) -> Vec<Event> {
        let message = string(&event["message"]);
        let fault = fault(message, None);
        if event["hopeless"] == true {
            let fault = if fault == Fault::RateLimit { Fault::UsageLimit } else { fault };
            self.turn.error = Some(Failure::new(End::Fault(fault), "long_wait", message));
        }
        vec![Event::Retrying(fault)]
    }

    fn finish(&mut self, exit: &Value) -> Finish {
        let Turn { steps, reply, reason, error, at_limit } = std::mem::take(&mut self.turn);
        // The CLI exits with 1 after any error, even one from which it recovered.
        let came_to_rest = (exit["code"] == 0 || exit["idle"] == true) && exit["interrupted"] != true;
        let failure = match (error, reason.as_deref()) {
            _ if at_limit => {
                Some(Failure::new(End::Limit(Limit::Turns), "max_turns", "the turn limit was reached"))
            }
            (Some(failure), _) => Some(failure),
            (_, Some("length")) => Some(Failure::new(End::Limit(Limit::Context), "length", &reply)),
            (_, Some("content-filter")) => {
                Some(Failure::new(End::Limit(Limit::Refusal), "content-filter", &reply))
            }
            (_, Some("error")) => {
                Some(Failure::new(End::Fault(Fault::Service), "error", "the reply broke off"))
            }
            (_, Some(reason)) if came_to_rest && !["tool-calls", "unknown", ""].contains(&reason) => None,
            _ => Some(Failure::new(End::Crashed, "unfinished", "it stopped before its last reply")),
        };
        let Spent { cost_usd, tokens } = self.spent.unwrap_or_default();
        let (end, error, reply) =
            failure.map_or((End::Completed, None, reply), |f| (f.end, Some(f.name), f.message));
        Finish { end, error, reply, turns: Some(steps), cost_usd, tokens }
    }
}

fn key(part: &Value) -> String {
    [&part["sessionID"], &part["callID"], &part["tool"]].map(|text| head(string(text), 200)).join(" ")
}

fn tokens(used: &Value) -> Option<Tokens> {
    Some(Tokens {
        input: used["input"].as_u64()?,
        output: used["output"].as_u64()?.saturating_add(used["reasoning"].as_u64().unwrap_or(0)),
        cache_read: used["cache"]["read"].as_u64(),
        cache_write: used["cache"]["write"].as_u64(),
    })
}

#[cfg(test)]
mod tests;
