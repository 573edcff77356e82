//! What the words of an error say about its cause.

use std::sync::LazyLock;

use regex::RegexSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorClass {
    Auth,
    RateLimit,
    Timeout,
    ContextOverflow,
    Unknown,
}

impl ErrorClass {
    /// In order of precedence.
    pub const ALL: [ErrorClass; 5] = [
        ErrorClass::Auth,
        ErrorClass::RateLimit,
        ErrorClass::Timeout,
        ErrorClass::ContextOverflow,
        ErrorClass::Unknown,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            ErrorClass::Auth => "auth",
            ErrorClass::RateLimit => "rate_limit",
            ErrorClass::Timeout => "timeout",
            ErrorClass::ContextOverflow => "context_overflow",
            ErrorClass::Unknown => "unknown",
        }
    }
}

/// An error has one class, but may call for both kinds of recovery.
pub struct Cause {
    pub class: ErrorClass,
    pub transient: bool,
    pub context: bool,
}

impl Cause {
    pub fn of(error: &str) -> Cause {
        // One pattern for each class, in order. The last is for outages, which have none of their own.
        static TERMS: LazyLock<RegexSet> = LazyLock::new(|| {
            let terms = [
                r"invalid.?api.?key|unauthorized|forbidden|payment|insufficient.?credit|(?-u:\b40[123]\b)",
                r"rate.?limit|too many requests|(?-u:\b429\b)",
                "timeout|timed out|deadline|econnreset|econnrefused|enotfound|eai.?again",
                "context.?length|maximum.?context|too many tokens|token.?limit",
                "429|overloaded|unavailable|bad gateway|server error|provider error|model not available",
            ];
            RegexSet::new(terms.map(|terms| format!("(?i){terms}"))).expect("valid constants")
        });
        let found = TERMS.matches(error);
        let has = |class: ErrorClass| found.matched(class as usize);
        Cause {
            class: ErrorClass::ALL.into_iter().find(|&class| has(class)).unwrap_or(ErrorClass::Unknown),
            transient: has(ErrorClass::RateLimit) || has(ErrorClass::Timeout) || has(ErrorClass::Unknown),
            context: has(ErrorClass::ContextOverflow),
        }
    }
}
