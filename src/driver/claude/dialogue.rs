//! A conversation over stdin, in which the CLI also asks before it uses some tools.

use serde_json::{Map, Value, json};

use super::Claude;
use crate::driver::Listener;
use crate::driver::json::{items, string};
use crate::trace::{Ask, Request};

pub(super) fn request(event: Value) -> Request {
    let asked = &event["request"];
    let ask = |question: &Value| Ask {
        text: string(&question["question"]).to_owned(),
        options: items(&question["options"])
            .iter()
            .map(|option| string(&option["label"]).to_owned())
            .collect(),
    };
    let questions =
        items(&asked["input"]["questions"]).iter().filter(|_| asked["tool_name"] == "AskUserQuestion");
    Request { questions: questions.map(ask).collect(), raw: event }
}

impl Listener for Claude {
    fn say(&self, text: &str) -> String {
        format!("{}\n", json!({ "type": "user", "message": { "role": "user", "content": text } }))
    }

    fn answer(&self, Request { questions, raw }: &Request, answers: &[String]) -> String {
        let answers = questions.iter().zip(answers).map(|(ask, answer)| (ask.text.clone(), json!(answer)));
        let decision = match raw["request"]["input"].as_object().filter(|_| !questions.is_empty()) {
            Some(input) => {
                let mut input = input.clone();
                input.insert("answers".to_owned(), answers.collect::<Map<_, _>>().into());
                json!({ "behavior": "allow", "updatedInput": input })
            }
            // As in a run with no one to ask.
            None => json!({ "behavior": "deny", "message": "No one is here to permit that." }),
        };
        let response = json!({ "subtype": "success", "request_id": raw["request_id"], "response": decision });
        format!("{}\n", json!({ "type": "control_response", "response": response }))
    }
}
