//! A scripted model on loopback. A script says what to reply; a [`Wire`] puts that in one API's terms.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use tiny_http::{Header, Method, Response, Server};

/// One API's format.
pub trait Wire: 'static {
    /// The reply to a request that is no step of the agent, such as for a title. No script sees it.
    fn aside(request: &Request) -> Option<Reply>;

    /// How many replies the conversation in this body has had.
    fn turn(body: &Value) -> usize;

    /// The content type and the body.
    fn encode(reply: &Reply, request: &Request) -> (&'static str, String);
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    /// Each as `name: value`, in lower case.
    pub headers: Vec<String>,
    pub body: Value,
    turn: usize,
}

impl Request {
    /// Whether `text`, which needs no JSON escapes, is anywhere in the request.
    pub fn has(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// How many replies the conversation has had. One script can so serve many runs at once.
    pub fn turn(&self) -> usize {
        self.turn
    }

    pub fn find(&self, pattern: &str) -> Option<String> {
        let body = self.body.to_string();
        regex::Regex::new(pattern).unwrap().find(&body).map(|found| found.as_str().to_owned())
    }

    pub fn canary(&self) -> Option<String> {
        self.find("CANARY-[0-9a-f]{12}")
    }
}

pub enum Say {
    Text(String),
    /// A call of whichever tool runs a command.
    Shell(String),
    Tool {
        name: String,
        input: Value,
    },
    /// An HTTP status, and the API's name for the error.
    Error(u16, String),
}

/// What a reply is said to have used. `input` is without `cached`, though most APIs send their sum.
#[derive(Clone, Copy)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

pub const USAGE: Usage = Usage { input: 100, cached: 40, output: 20 };

pub struct Reply {
    pub say: Say,
    pub usage: Usage,
    pub headers: Vec<(&'static str, &'static str)>,
}

impl Reply {
    fn new(say: Say) -> Reply {
        Reply { say, usage: USAGE, headers: Vec::new() }
    }

    pub fn text(text: &str) -> Reply {
        Reply::new(Say::Text(text.to_owned()))
    }

    pub fn tool(name: &str, input: Value) -> Reply {
        Reply::new(Say::Tool { name: name.to_owned(), input })
    }

    pub fn bash(command: &str) -> Reply {
        Reply::new(Say::Shell(command.to_owned()))
    }

    pub fn error(status: u16, kind: &str) -> Reply {
        Reply::new(Say::Error(status, kind.to_owned()))
    }

    pub fn costing(self, output: u64) -> Reply {
        Reply { usage: Usage { output, ..self.usage }, ..self }
    }

    /// For an aside, so that it does not count towards a run's tokens.
    pub fn free(self) -> Reply {
        Reply { usage: Usage { input: 0, cached: 0, output: 0 }, ..self }
    }
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

pub struct Model {
    server: Arc<Server>,
    state: Arc<Mutex<(Script, Vec<Request>)>>,
}

impl Model {
    pub fn start<W: Wire>(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Model {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Model { server, state: Arc::new(Mutex::new((Box::new(script), Vec::new()))) };
        let (server, state) = (Arc::clone(&model.server), Arc::clone(&model.state));
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|incoming| serve::<W>(incoming, &state))
        });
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

fn serve<W: Wire>(mut incoming: tiny_http::Request, state: &Mutex<(Script, Vec<Request>)>) {
    // A request for a WebSocket has a body that never ends.
    let is_post = *incoming.method() == Method::Post;
    let body =
        is_post.then(|| serde_json::from_reader(incoming.as_reader()).ok()).flatten().unwrap_or_default();
    let request = Request {
        path: incoming.url().to_owned(),
        headers: incoming.headers().iter().map(|header| header.to_string().to_lowercase()).collect(),
        turn: W::turn(&body),
        body,
    };
    let reply = W::aside(&request).unwrap_or_else(|| {
        let (script, requests) = &mut *state.lock().unwrap();
        requests.push(request.clone());
        script(&request)
    });
    let (content_type, body) = W::encode(&reply, &request);
    let status = if let Say::Error(status, _) = reply.say { status } else { 200 };
    let mut response = Response::from_string(body).with_status_code(status);
    for (name, value) in reply.headers.iter().chain(&[("content-type", content_type)]) {
        response.add_header(Header::from_bytes(*name, *value).unwrap());
    }
    // The agent may have been ended while it waited.
    let _ = incoming.respond(response);
}
