//! Claude Code's `stream-json` output. Unknown fields and kinds of `system` event are normal.

use serde_json::Value;

use crate::driver::json::{self, Line, items, string, strings};
use crate::trace::{Decoder, End, Event, Fate, Fault, Finish, Hook, Limit, Plugin, Session, Tokens, Usage};

/// The types of event that say nothing that we grade.
const PASSED_OVER: [&str; 9] = [
    "system",
    "tool_progress",
    "tool_use_summary",
    "stream_event",
    "auth_status",
    "keep_alive",
    "prompt_suggestion",
    "control_response",
    "control_cancel_request",
];

#[derive(Default)]
pub struct StreamDecoder {
    /// The `error` of the latest message. A result says only that some request failed.
    message_error: Option<String>,
    /// Whether the account's usage window has refused a request.
    usage_exhausted: bool,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, line: &[u8]) -> Vec<Event> {
        let event = match json::event(line) {
            Ok(event) => event,
            Err(damage) => return vec![*damage],
        };
        match (string(&event["type"]), string(&event["subtype"])) {
            ("system", "init") => vec![Event::Started(session(&event))],
            ("system", "hook_started") => vec![Event::HookStarted],
            ("system", "hook_response") => hook(&event),
            ("system", "api_retry") => {
                vec![Event::Retrying(fault(string(&event["error"]), &event["error_status"]))]
            }
            ("assistant", _) => self.assistant(&event),
            ("user", _) => user(&event),
            ("rate_limit_event", _) => {
                self.usage(&event["rate_limit_info"]).map(Event::Usage).into_iter().collect()
            }
            ("result", _) => vec![Event::Finished(self.finish(&event))],
            ("control_request", _) => vec![Event::Request(super::dialogue::request(event))],
            (kind, _) if PASSED_OVER.contains(&kind) => Vec::new(),
            (kind, _) => vec![Event::Unknown(kind.to_owned())],
        }
    }
}

fn session(init: &Value) -> Session {
    let name = |item: &Value| item.as_str().or(item["name"].as_str()).map(String::from);
    let names = |key: &str| init[key].as_array()?.iter().map(name).collect();
    let plugin = |item: &Value| Some(Plugin { name: name(item)?, path: string(&item["path"]).to_owned() });
    let installed =
        |all: &Vec<Value>| all.iter().filter(|item| item["path"] != "builtin").map(plugin).collect();
    let error = |item: &Value| item["message"].as_str().map_or_else(|| item.to_string(), String::from);
    let is_dead =
        |server: &&Value| server["status"] == "failed" && string(&server["name"]).starts_with("plugin:");
    let dead_servers = items(&init["mcp_servers"]).iter().filter(is_dead);
    let dead_servers =
        dead_servers.map(|server| format!("the MCP server {} failed to start", string(&server["name"])));
    Session {
        model: init["model"].as_str().map(String::from),
        plugins: init["plugins"].as_array().and_then(installed),
        plugin_errors: items(&init["plugin_errors"]).iter().map(error).chain(dead_servers).collect(),
        skills: names("skills"),
        mcp_servers: names("mcp_servers"),
    }
}

fn hook(event: &Value) -> Vec<Event> {
    let stdout = event["stdout"].as_str().unwrap_or(string(&event["output"]));
    let answer = if let Line::Json(answer) = json::parse(stdout.as_bytes()) { answer } else { Value::Null };
    let rewrite = answer["hookSpecificOutput"]["updatedInput"]["command"].as_str().map(String::from);
    // A hook that answers in JSON has escaped the text that it injects.
    let output = [stdout.to_owned(), strings(&answer).join("\n")].join("\n");
    // A hook refuses by exiting with 2, which is also what `sh` does when the sandbox stops a write.
    let blocked = ["Read-only file system", "Permission denied"]
        .iter()
        .any(|sign| string(&event["stderr"]).contains(sign));
    let failed = event["exit_code"].as_i64().is_some_and(|code| code != 0 && (code != 2 || blocked));
    let ended = Event::HookEnded(Hook { name: string(&event["hook_name"]).to_owned(), output, failed });
    rewrite.map(Event::Rewrite).into_iter().chain([ended]).collect()
}

fn blocks<'a>(event: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&event["message"]["content"]).iter().filter(move |block| block["type"] == kind)
}

fn call(block: &Value) -> Event {
    let (tool, input) = (string(&block["name"]), &block["input"]);
    json::call(string(&block["id"]), json::action(tool, input), tool, input)
}

fn user(event: &Value) -> Vec<Event> {
    let ended = |block: &Value| {
        let id = &block["tool_use_id"];
        let meta =
            items(&event["tool_result_meta"]).iter().find(|meta| meta["id"] == *id).unwrap_or(&Value::Null);
        let output = strings(&block["content"]).join("\n");
        // A command that is interrupted is also marked as not executed, though it had started.
        let refused = !meta["non_execution_kind"].is_null() && meta["call_ended"] != "stopped_during_run";
        let fate = match block["is_error"].as_bool() {
            Some(true) if refused || output.starts_with("<tool_use_error>") => Fate::Denied,
            Some(true) => Fate::Failed,
            _ => Fate::Succeeded,
        };
        let stated = output.lines().find_map(|line| line.strip_prefix("Exit code ")?.trim().parse().ok());
        let (exit_code, rewritten) = (stated.filter(|_| fate == Fate::Failed), meta["input_changed"] == true);
        Event::CallEnded { id: string(id).to_owned(), fate, rewritten, exit_code, output }
    };
    let mut events: Vec<Event> = blocks(event, "tool_result").map(ended).collect();
    // Plain text here is the CLI's own, such as its note that it was interrupted.
    if !events.is_empty() {
        events.push(Event::Activity);
    }
    events
}

fn fault(error: &str, status: &Value) -> Fault {
    match (error, status.as_u64()) {
        ("billing_error", _) => Fault::Billing,
        ("model_not_found", _) => Fault::UnknownModel,
        ("authentication_failed", _) | (_, Some(401 | 403)) => Fault::Login,
        ("rate_limit", _) | (_, Some(429)) => Fault::RateLimit,
        _ => Fault::Service,
    }
}

/// From `modelUsage`, which unlike `usage` covers the whole run and its subagents.
fn tokens(result: &Value) -> Option<Tokens> {
    let models = result["modelUsage"].as_object()?;
    let sum = |key: &str| models.values().try_fold(0u64, |sum, model| sum.checked_add(model[key].as_u64()?));
    Some(Tokens {
        input: sum("inputTokens")?,
        output: sum("outputTokens")?,
        cache_read: sum("cacheReadInputTokens"),
        cache_write: sum("cacheCreationInputTokens"),
    })
}

impl StreamDecoder {
    fn assistant(&mut self, event: &Value) -> Vec<Event> {
        if event["parent_tool_use_id"].is_null() {
            self.message_error = event["error"].as_str().map(String::from);
        }
        if !event["error"].is_null() {
            return Vec::new();
        }
        blocks(event, "tool_use").map(call).chain([Event::Activity]).collect()
    }

    fn usage(&mut self, info: &Value) -> Option<Usage> {
        let rejected = info["status"] == "rejected";
        self.usage_exhausted = rejected && info["isUsingOverage"] != true;
        let window =
            |w: &Value| Some(Usage { share: w["utilization"].as_f64()?, resets_at: w["resetsAt"].as_i64() });
        let windows = info["unifiedWindows"].as_object().into_iter().flat_map(|windows| windows.values());
        let full = rejected.then(|| Usage { share: 1.0, resets_at: info["resetsAt"].as_i64() });
        windows.chain([info]).filter_map(window).chain(full).max_by(|a, b| a.share.total_cmp(&b.share))
    }

    fn finish(&mut self, result: &Value) -> Finish {
        let subtype = string(&result["subtype"]);
        // A failed request still has the subtype `success`.
        let failed = result["is_error"] == true || subtype != "success";
        let reply =
            result["result"].as_str().map_or_else(|| strings(&result["errors"]).join("; "), String::from);
        let error = self.message_error.take().unwrap_or_default();
        let end = match (string(&result["terminal_reason"]), subtype) {
            _ if result["stop_reason"] == "refusal" => End::Limit(Limit::Refusal),
            (reason, _) if !failed && !reason.starts_with("aborted") => End::Completed,
            ("max_turns", _) | (_, "error_max_turns") => End::Limit(Limit::Turns),
            ("budget_exhausted", _) | (_, "error_max_budget_usd") => End::Limit(Limit::Budget),
            ("prompt_too_long" | "blocking_limit", _) => End::Limit(Limit::Context),
            _ if error == "max_output_tokens" || result["api_error_status"] == 413 => {
                End::Limit(Limit::Context)
            }
            _ if self.usage_exhausted || result["api_error"] == "usage_limit_reached" => {
                End::Fault(Fault::UsageLimit)
            }
            (reason, _)
                if reason == "api_error"
                    || subtype == "success" && reason.is_empty()
                    || !error.is_empty() =>
            {
                End::Fault(fault(&error, &result["api_error_status"]))
            }
            _ => End::Crashed,
        };
        Finish {
            end,
            error: failed.then(|| crate::text::head(subtype, 60).to_owned()),
            reply,
            turns: result["num_turns"].as_u64(),
            cost_usd: result["total_cost_usd"].as_f64().filter(|cost| *cost >= 0.0),
            tokens: tokens(result),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::trace::{Reader, Trace, Watch};

    fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Trace {
        let mut reader = Reader::new(Box::new(StreamDecoder::default()), Watch::default(), 1 << 20);
        pieces.into_iter().for_each(|piece| reader.feed(piece));
        reader.finish()
    }

    fn recording(name: &str) -> Vec<u8> {
        std::fs::read(format!("{}/tests/fixtures/streams/claude-{name}.jsonl", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    }

    fn commands(name: &str) -> Vec<(String, Fate, Vec<String>, bool)> {
        let trace = read([&recording(name)[..]]);
        trace
            .shell_calls()
            .map(|(text, c)| (text.to_owned(), c.fate, c.rewrites.clone(), c.rewrite_unseen))
            .collect()
    }

    #[test]
    fn what_was_attempted_is_kept_apart_from_what_ran() {
        let denied = ("echo forbidden".to_owned(), Fate::Denied, vec![], false);
        let original = |rewrites, unseen| ("echo original".to_owned(), Fate::Succeeded, rewrites, unseen);
        assert_eq!(
            commands("hooks-block-rewrite-stop"),
            [denied.clone(), original(vec!["echo rewritten".into()], false)]
        );
        assert_eq!(commands("hooks-without-event-flag"), [denied, original(vec![], true)]);
        assert_eq!(commands("permission-denied-and-heartbeat")[0].1, Fate::Denied);
        assert_eq!(commands("sigint-mid-command")[4].1, Fate::Failed);
        assert_eq!(commands("budget-exhausted")[0].1, Fate::Unknown);
        assert_eq!(commands("subagent-foreground")[0].0, "sleep 1; echo sub > sub.txt");
    }

    #[test]
    fn cost_is_the_last_and_turns_are_summed() {
        let trace = read([&recording("background-bash-two-results")[..]]);
        assert_eq!((trace.cost_usd(), trace.turns, trace.results), (Some(0.0024000000000000002), Some(3), 2));
        let tokens = trace.finish.unwrap().tokens.unwrap();
        assert_eq!((tokens.input, tokens.output), (300, 60));
    }

    #[test]
    fn only_a_skill_that_started_was_invoked() {
        assert_eq!(read([&recording("plugin-skill")[..]]).skills_invoked(), ["demo:safe-git"]);
        assert!(read([&recording("plugin-path-missing")[..]]).skills_invoked().is_empty());
    }

    #[test]
    fn the_fullest_window_counts() {
        let line = br#"{"type":"rate_limit_event","rate_limit_info":{"utilization":0.2,"unifiedWindows":{"seven_day":{"utilization":0.95,"resetsAt":7}}}}"#;
        assert_eq!(read([&line[..]]).usage, Some(Usage { share: 0.95, resets_at: Some(7) }));
    }

    #[test]
    fn half_a_surrogate_pair_loses_only_itself() {
        let line = br#"{"type":"result","subtype":"success","result":"\ud83d\ude80 \ud83d \\ud83d \uDE80"}"#;
        assert_eq!(read([&line[..]]).reply(), Some("🚀 \u{fffd} \\ud83d \u{fffd}"));
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn chunking_changes_nothing_and_a_cut_stream_never_completes(size in 1..5000usize, cut in 2..13000usize) {
            let stream = recording("hooks-block-rewrite-stop");
            prop_assert_eq!(format!("{:?}", read(stream.chunks(size))), format!("{:?}", read([&stream[..]])));
            prop_assert!(!read([&stream[..stream.len() - cut]]).is_complete());
        }
    }
}
