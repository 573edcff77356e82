//! What OpenCode's errors mean for a trial.

use serde_json::Value;

use crate::driver::json::string;
use crate::text::head;
use crate::trace::{End, Fault, Limit};

pub struct Failure {
    pub end: End,
    pub name: String,
    pub message: String,
}

impl Failure {
    pub fn new(end: End, name: &str, message: &str) -> Failure {
        Failure { end, name: head(name, 60).to_owned(), message: message.to_owned() }
    }
}

pub fn failure(error: &Value) -> Failure {
    let (name, data) = (string(&error["name"]), &error["data"]);
    let message = data["message"].as_str().unwrap_or(name);
    let said = format!("{message} {}", string(&data["responseBody"]));
    let end = match name {
        "ContextOverflowError" | "MessageOutputLengthError" => End::Limit(Limit::Context),
        "ContentFilterError" => End::Limit(Limit::Refusal),
        "ProviderAuthError" => End::Fault(Fault::Login),
        "APIError" => End::Fault(fault(&said, data["statusCode"].as_u64())),
        _ if message.starts_with("Model not found") => End::Fault(Fault::UnknownModel),
        // An error in the middle of a reply has no name of its own.
        _ => named_fault(&said).map_or(End::Crashed, End::Fault),
    };
    Failure::new(end, name, message)
}

pub fn fault(said: &str, status: Option<u64>) -> Fault {
    match (named_fault(said), status) {
        (Some(fault @ (Fault::Billing | Fault::UsageLimit)), _) => fault,
        (_, Some(401 | 403)) => Fault::Login,
        (_, Some(402)) => Fault::Billing,
        (_, Some(404)) => Fault::UnknownModel,
        (_, Some(429)) => Fault::RateLimit,
        (named, _) => named.unwrap_or(Fault::Service),
    }
}

/// Each provider has its own words.
fn named_fault(said: &str) -> Option<Fault> {
    const SIGNS: [(Fault, &[&str]); 6] = [
        (
            Fault::Billing,
            &["insufficient quota", "credit balance", "insufficient credit", "insufficient balance"],
        ),
        (Fault::UsageLimit, &["usage limit", "usagelimit", "usage exceeded"]),
        (Fault::RateLimit, &["rate limit", "too many requests", "resource exhausted"]),
        (Fault::Login, &["api key"]),
        (Fault::UnknownModel, &["model not found"]),
        (
            Fault::Service,
            &[
                "overloaded",
                "unavailable",
                "server error",
                "api error",
                "provider returned",
                "connect",
                "timed out",
                "network",
                "socket",
            ],
        ),
    ];
    let said = said.to_lowercase().replace(['_', '-'], " ");
    SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| said.contains(sign))).map(|(fault, _)| *fault)
}
