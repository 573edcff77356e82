//! A scripted OpenAI-compatible server.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use tiny_http::{Header, Response, Server};

#[derive(Clone)]
pub struct Request {
    pub body: Value,
    /// How many came before it.
    pub number: usize,
}

impl Request {
    pub fn prompt(&self) -> &str {
        self.body["messages"][1]["content"].as_str().unwrap()
    }

    pub fn marker(&self) -> &str {
        self.prompt().lines().next().unwrap().strip_prefix("The marker is ").unwrap()
    }

    pub fn criteria(&self) -> Vec<&str> {
        let heading = format!("{} criterion ", self.marker());
        self.prompt().split(&heading).skip(1).map(|rest| rest.lines().nth(1).unwrap()).collect()
    }

    /// A verdict and a quotation for each criterion.
    pub fn answer<'a>(&self, each: impl Fn(&str) -> (&'a str, &'a str)) -> Answer {
        let one = |(criterion, number): (&str, u32)| {
            let (verdict, quote) = each(criterion);
            (number.to_string(), json!({ "reason": "So it seems.", "quote": quote, "verdict": verdict }))
        };
        Answer::Text(
            Value::from(self.criteria().into_iter().zip(1..).map(one).collect::<Map<_, _>>()).to_string(),
        )
    }

    /// Fails the criteria that say `false`.
    pub fn fairly(&self) -> Answer {
        self.answer(|criterion| (if criterion.contains("false") { "fail" } else { "pass" }, "OK"))
    }
}

pub enum Answer {
    Text(String),
    Error(u16, String),
    Redirect(String),
    Never,
}

type Script = Box<dyn Fn(&Request) -> Answer + Send>;

struct State {
    script: Script,
    requests: Vec<Request>,
    /// Of every request, the probe too.
    keys: Vec<Option<String>>,
    held: Vec<tiny_http::Request>,
}

pub struct Endpoint {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl Endpoint {
    pub fn start(script: impl Fn(&Request) -> Answer + Send + 'static) -> Endpoint {
        let (requests, keys, held) = Default::default();
        let state = Arc::new(Mutex::new(State { script: Box::new(script), requests, keys, held }));
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let endpoint = Endpoint { server: Arc::clone(&server), state: Arc::clone(&state) };
        std::thread::spawn(move || server.incoming_requests().for_each(|incoming| serve(incoming, &state)));
        endpoint
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.server.server_addr())
    }

    /// At this price, each call costs $1.
    pub fn flags(&self) -> String {
        format!("--judge-url {} --judge-model scripted --judge-price 500,5000", self.url())
    }

    pub fn rescript(&self, script: impl Fn(&Request) -> Answer + Send + 'static) {
        self.state.lock().unwrap().script = Box::new(script);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn calls(&self) -> usize {
        self.requests().len()
    }

    /// Those since the last look.
    pub fn keys(&self) -> Vec<Option<String>> {
        std::mem::take(&mut self.state.lock().unwrap().keys)
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(mut incoming: tiny_http::Request, state: &Mutex<State>) {
    let state = &mut *state.lock().unwrap();
    let key = incoming.headers().iter().find(|header| header.field.equiv("authorization"));
    state.keys.push(key.map(|header| header.value.to_string()));
    if incoming.url() != "/v1/chat/completions" {
        return drop(incoming.respond(Response::empty(404)));
    }
    let request = Request {
        body: serde_json::from_reader(incoming.as_reader()).unwrap(),
        number: state.requests.len(),
    };
    state.requests.push(request.clone());
    let body = |json: Value| Response::from_string(json.to_string());
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 100 });
    let _ =
        match (state.script)(&request) {
            Answer::Text(text) => incoming
                .respond(body(json!({ "choices": [{ "message": { "content": text } }], "usage": usage }))),
            Answer::Error(status, said) => {
                incoming.respond(body(json!({ "error": { "message": said } })).with_status_code(status))
            }
            Answer::Redirect(to) => incoming
                .respond(Response::empty(307).with_header(Header::from_bytes("location", to).unwrap())),
            Answer::Never => return state.held.push(incoming),
        };
}
