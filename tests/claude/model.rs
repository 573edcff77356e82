//! A scripted model behind the Messages API, on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: Vec<String>,
    pub body: Value,
}

impl Request {
    /// Whether `text`, which needs no JSON escapes, is anywhere in the request.
    pub fn has(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// How many replies the conversation has had. One script can so serve many runs at once.
    pub fn turn(&self) -> usize {
        self.body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|message| message["role"] == "assistant")
            .count()
    }

    pub fn canary(&self) -> Option<String> {
        let body = self.body.to_string();
        regex::Regex::new("CANARY-[0-9a-f]{12}").unwrap().find(&body).map(|found| found.as_str().to_owned())
    }
}

pub struct Reply {
    status: u16,
    /// A content block, or for a failure the error's type.
    content: Value,
    output_tokens: u64,
    headers: Vec<(&'static str, &'static str)>,
}

impl Reply {
    fn new(status: u16, content: Value) -> Reply {
        Reply { status, content, output_tokens: 20, headers: Vec::new() }
    }

    pub fn text(text: &str) -> Reply {
        Reply::new(200, json!({ "type": "text", "text": text }))
    }

    pub fn tool(name: &str, input: Value) -> Reply {
        let id = format!("toolu_{:016x}", fastrand::u64(..));
        Reply::new(200, json!({ "type": "tool_use", "id": id, "name": name, "input": input }))
    }

    pub fn bash(command: &str) -> Reply {
        Reply::tool("Bash", json!({ "command": command }))
    }

    pub fn error(status: u16, kind: &str) -> Reply {
        Reply::new(status, kind.into())
    }

    /// What a subscription gets once its five-hour window is full.
    pub fn usage_limit() -> Reply {
        let headers = vec![
            ("anthropic-ratelimit-unified-status", "rejected"),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
            ("anthropic-ratelimit-unified-reset", "4102444800"),
        ];
        Reply { headers, ..Reply::error(429, "rate_limit_error") }
    }

    pub fn costing(self, output_tokens: u64) -> Reply {
        Reply { output_tokens, ..self }
    }

    /// The content type and the body.
    fn encode(&self, request: &Request) -> (&'static str, String) {
        if self.status != 200 {
            let error = json!({ "type": "error", "error": { "type": self.content, "message": "scripted" } });
            return ("application/json", error.to_string());
        }
        let is_tool = self.content["type"] == "tool_use";
        let stop = if is_tool { "tool_use" } else { "end_turn" };
        let usage = json!({ "input_tokens": 100, "output_tokens": self.output_tokens });
        let mut message = json!({
            "id": format!("msg_{:016x}", fastrand::u64(..)), "type": "message", "role": "assistant",
            "model": request.body["model"].as_str().unwrap_or("scripted"),
            "content": [self.content], "stop_reason": stop, "usage": usage,
        });
        if request.body["stream"] != true {
            return ("application/json", message.to_string());
        }
        (message["content"], message["stop_reason"]) = (json!([]), Value::Null);
        let mut opening = self.content.clone();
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

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

pub struct Model {
    server: Arc<Server>,
    state: Arc<Mutex<(Script, Vec<Request>)>>,
}

impl Model {
    pub fn start(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Model {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Model { server, state: Arc::new(Mutex::new((Box::new(script), Vec::new()))) };
        let (server, state) = (Arc::clone(&model.server), Arc::clone(&model.state));
        std::thread::spawn(move || server.incoming_requests().for_each(|incoming| serve(incoming, &state)));
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Changes the script, and forgets the requests so far.
    pub fn rescript(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) {
        *self.state.lock().unwrap() = (Box::new(script), Vec::new());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().1.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(mut incoming: tiny_http::Request, state: &Mutex<(Script, Vec<Request>)>) {
    let request = Request {
        path: incoming.url().to_owned(),
        headers: incoming.headers().iter().map(|header| header.to_string().to_lowercase()).collect(),
        body: serde_json::from_reader(incoming.as_reader()).unwrap_or_default(),
    };
    // Bedrock streams in a binary format. Refused that, the CLI asks again without streaming.
    let reply = if request.body["messages"].is_null() || request.path.ends_with("response-stream") {
        Reply::error(404, "not_found_error")
    } else if request.body["max_tokens"] == 1 {
        // The CLI is probing which models a cloud offers.
        Reply::text(".")
    } else {
        let (script, requests) = &mut *state.lock().unwrap();
        requests.push(request.clone());
        script(&request)
    };
    let (content_type, body) = reply.encode(&request);
    let mut response = Response::from_string(body).with_status_code(reply.status);
    for (name, value) in reply.headers.iter().chain(&[("content-type", content_type)]) {
        response.add_header(Header::from_bytes(*name, *value).unwrap());
    }
    // The agent may have been ended while it waited.
    let _ = incoming.respond(response);
}
