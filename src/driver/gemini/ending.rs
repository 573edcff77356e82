//! Why a turn ended badly. The stream gives neither a status nor a code, only words.

use crate::trace::{End, Fault, Limit};

/// The first row with a phrase in the message decides. The CLI's advice after any 429 speaks of quotas,
/// and Google's own message of billing.
const REQUEST_ERRORS: [(End, &[&str]); 6] = [
    (End::Limit(Limit::Context), &["exceeds the maximum number of tokens", "payload size exceeds"]),
    (
        End::Fault(Fault::Billing),
        &["spending cap", "spend cap", "credits are depleted", "billing to be enabled", "billing account"],
    ),
    (
        End::Fault(Fault::UsageLimit),
        &["daily quota", "quota will reset after", "limit: 0,", "limit: 0\n", "limit: 0]"],
    ),
    (End::Fault(Fault::RateLimit), &["request a quota increase", "possible quota limitations"]),
    (
        End::Fault(Fault::Login),
        &["api key", "credentials", "unauthenticated", "invalid_grant", "permission_denied"],
    ),
    (End::Fault(Fault::UnknownModel), &["is not found for api version", "was not found"]),
];

/// For the `error` of a result.
pub fn of_result(kind: &str, message: &str) -> End {
    let message = message.to_lowercase();
    let known =
        REQUEST_ERRORS.iter().find(|(_, phrases)| phrases.iter().any(|phrase| message.contains(phrase)));
    match kind {
        "FatalTurnLimitedError" => End::Limit(Limit::Turns),
        "FatalAuthenticationError" => End::Fault(Fault::Login),
        // The CLI calls its own faults API errors too, but a failed request is always a plain `Error`.
        "Error" => known.map_or(End::Fault(Fault::Service), |&(end, _)| end),
        _ => End::Crashed,
    }
}

/// For an `error` event. `None` is one that ends nothing.
pub fn of_notice(severity: &str, message: &str) -> Option<End> {
    let has = |phrase| message.contains(phrase);
    Some(match severity {
        // The result that follows calls either a success.
        _ if has("Loop detected") || has("Maximum session turns") => End::Limit(Limit::Turns),
        "error" if has("was blocked") => End::Limit(Limit::Refusal),
        "error" if has("exceeded the token limit") => End::Limit(Limit::Context),
        "error" if has("empty response with no text") || has("without a finish reason") => {
            End::Fault(Fault::Service)
        }
        "error" => End::Crashed,
        _ => return None,
    })
}

/// The CLI exits with the status of a failed request, of which a process keeps the low byte. That tells
/// what a gateway's own words may not.
pub fn of_exit(code: i64) -> Option<Fault> {
    const NO_LOGIN: i64 = 41;
    match (code, code + 256) {
        (NO_LOGIN, _) | (_, 401 | 403) => Some(Fault::Login),
        (_, 402) => Some(Fault::Billing),
        (_, 404) => Some(Fault::UnknownModel),
        _ => None,
    }
}
