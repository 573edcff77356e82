//! The Messages API.

use serde_json::{Value, json};

use crate::model::{Reply, Request, Say, Wire};

pub struct Claude;

impl Wire for Claude {
    fn aside(request: &Request) -> Option<Reply> {
        // Bedrock streams in a binary format. Refused that, the CLI asks again without streaming.
        if request.body["messages"].is_null() || request.path.ends_with("response-stream") {
            return Some(Reply::error(404, "not_found_error"));
        }
        // The CLI is probing which models a cloud offers.
        (request.body["max_tokens"] == 1).then(|| Reply::text(".").free())
    }

    fn turn(body: &Value) -> usize {
        body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|message| message["role"] == "assistant")
            .count()
    }

    fn encode(reply: &Reply, request: &Request) -> (&'static str, String) {
        let id = format!("{:016x}", fastrand::u64(..));
        let call = |name: &str, input: &Value| json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input });
        let content = match &reply.say {
            Say::Text(text) => json!({ "type": "text", "text": text }),
            Say::Shell(command) => call("Bash", &json!({ "command": command })),
            Say::Tool { name, input } => call(name, input),
            Say::Error(_, kind) => {
                let error = json!({ "type": "error", "error": { "type": kind, "message": "scripted" } });
                return ("application/json", error.to_string());
            }
        };
        let is_tool = content["type"] == "tool_use";
        let stop = if is_tool { "tool_use" } else { "end_turn" };
        let usage = json!({
            "input_tokens": reply.usage.input, "cache_read_input_tokens": reply.usage.cached,
            "output_tokens": reply.usage.output,
        });
        let mut message = json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant",
            "model": request.body["model"].as_str().unwrap_or("scripted"),
            "content": [content], "stop_reason": stop, "usage": usage,
        });
        if request.body["stream"] != true {
            return ("application/json", message.to_string());
        }
        (message["content"], message["stop_reason"]) = (json!([]), Value::Null);
        let mut opening = content;
        let delta = if is_tool {
            json!({ "type": "input_json_delta", "partial_json": std::mem::replace(&mut opening["input"], json!({})).to_string() })
        } else {
            json!({ "type": "text_delta", "text": std::mem::replace(&mut opening["text"], json!("")) })
        };
        let events = [
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": opening }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ];
        let frame = |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
        ("text/event-stream", events.map(frame).concat())
    }
}
