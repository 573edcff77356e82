//! One request, as a line of a log gives it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::scalar::Scalar;
use super::time;
use crate::stats::Tally;
use crate::text::one_line;

/// A text that the log left out is empty.
#[derive(Debug, Default, PartialEq)]
pub struct Row<'a> {
    /// In milliseconds since 1970.
    pub time: i64,
    /// As logged. See [`Row::source`].
    pub source: Cow<'a, str>,
    pub chat: Cow<'a, str>,
    pub model: Cow<'a, str>,
    pub input: Cow<'a, str>,
    pub output: Cow<'a, str>,
    pub error_code: Cow<'a, str>,
    pub latency_ms: Option<f64>,
    pub prompt_tokens: Option<f64>,
    pub completion_tokens: Option<f64>,
    pub recalled: bool,
    /// Whether it recovered, if it tried more than one host.
    pub failover: Option<bool>,
    pub calls: Tally,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields<'a> {
    #[serde(borrow)]
    timestamp: Scalar<'a>,
    source: Scalar<'a>,
    chat_id: Scalar<'a>,
    model_id: Scalar<'a>,
    input_text: Scalar<'a>,
    output_text: Scalar<'a>,
    error_code: Scalar<'a>,
    latency_ms: Scalar<'a>,
    tokens_prompt: Scalar<'a>,
    tokens_completion: Scalar<'a>,
    memory_recall_count: Scalar<'a>,
    host_failover_attempts: Scalar<'a>,
    host_failover_recovered: Scalar<'a>,
    tool_calls: Option<Vec<Option<Call>>>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default, deserialize_with = "flag")]
    ok: bool,
}

fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Scalar::deserialize(deserializer)?.flag().map_err(D::Error::custom)
}

impl<'a> Row<'a> {
    /// The error says what is wrong with the line.
    pub fn parse(line: &'a str) -> Result<Row<'a>, String> {
        if !line.starts_with('{') {
            return Err("not a JSON object".to_owned());
        }
        let fields: Fields = serde_json::from_str(line).map_err(|error| explain(&error))?;
        macro_rules! get {
            ($field:ident.$as:ident) => {
                fields.$field.$as().map_err(|fix| format!("`{}` {fix}", stringify!($field)))?
            };
        }
        let stamp = get!(timestamp.text);
        let time = time::of_row(&stamp).ok_or_else(|| match one_line(&stamp, 40).as_str() {
            "" => "no `timestamp`".to_owned(),
            stamp => format!("`timestamp` must be a time such as 2026-03-02T09:00:00Z, and is {stamp}"),
        })?;
        let recovered = get!(host_failover_recovered.flag);
        Ok(Row {
            time,
            source: get!(source.text),
            chat: get!(chat_id.text),
            model: get!(model_id.text),
            input: get!(input_text.text),
            output: get!(output_text.text),
            error_code: match fields.error_code {
                // How loggers with no strings for it say that all went well.
                Scalar::Bool(false) | Scalar::Whole(0) => Cow::Borrowed(""),
                _ => get!(error_code.text),
            },
            latency_ms: get!(latency_ms.amount),
            prompt_tokens: get!(tokens_prompt.amount),
            completion_tokens: get!(tokens_completion.amount),
            recalled: get!(memory_recall_count.amount).is_some_and(|count| count > 0.0),
            failover: get!(host_failover_attempts.amount).filter(|&hosts| hosts > 1.0).map(|_| recovered),
            calls: fields.tool_calls.into_iter().flatten().map(|call| call.is_some_and(|c| c.ok)).collect(),
        })
    }

    /// The source that the row counts under.
    pub fn source(&self) -> String {
        static CANARY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)^\s*\[canary[:\]]").expect("a valid constant"));
        let source = self.source.trim().to_lowercase();
        match source.as_str() {
            "" | "unknown" | "dotclaw" if CANARY.is_match(&self.input) => "live-canary".to_owned(),
            "" => "unknown".to_owned(),
            _ => source,
        }
    }

    /// `None` for a success.
    pub fn error(&self) -> Option<&str> {
        Some(self.error_code.trim()).filter(|code| !code.is_empty())
    }

    pub fn is_empty_success(&self) -> bool {
        self.error().is_none() && self.output.trim_start().is_empty()
    }
}

fn explain(error: &serde_json::Error) -> String {
    let said = error.to_string();
    let what = said.rsplit_once(" at line ").map_or(said.as_str(), |(what, _)| what);
    if error.is_eof() {
        "the JSON is cut short".to_owned()
    } else if error.is_syntax() {
        format!("not valid JSON at column {} ({what})", error.column())
    } else if what.starts_with("duplicate") {
        what.to_owned()
    } else {
        // Every other field takes a value of any type.
        r#"`tool_calls` must be a list such as [{"ok": true}]"#.to_owned()
    }
}

/// Makes JSON of what loggers take for it: JavaScript's halves of a surrogate pair, left where it
/// cut a string, and Python's `NaN` and `Infinity`, which are absent numbers.
pub fn mend(line: &str) -> String {
    // The group is a string, which must be stepped over.
    static NO_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*"?)|NaN|-?Infinity"#).expect("a valid constant"));
    let keep_or_fix = |found: &Captures| found.get(1).map_or("null", |kept| kept.as_str()).to_owned();
    NO_NUMBER.replace_all(&crate::text::without_lone_surrogates(line), keep_or_fix).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::option::of;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn a_row_reads_back_as_it_was_written(
            time in 0..4_000_000_000_000i64,
            text in any::<String>(),
            latency in of(-5..100_000i32),
            quoted in any::<bool>(),
            calls in prop::collection::vec(of(any::<bool>()), 0..6),
        ) {
            let line = json!({
                "extra": { "timestamp": [text] }, "timestamp": time::show(time), "input_text": text,
                "latency_ms": if quoted { json!(latency.map(|ms| ms.to_string())) } else { json!(latency) },
                "tool_calls": calls.iter().map(|ok| ok.map_or(json!({}), |ok| json!({ "ok": ok }))).collect::<Vec<_>>(),
            })
            .to_string();
            let latency_ms = latency.filter(|&ms| ms >= 0).map(f64::from);
            let calls = calls.iter().map(|&ok| ok == Some(true)).collect();
            prop_assert_eq!(Row::parse(&line), Ok(Row { time, input: text.into(), latency_ms, calls, ..Row::default() }));
            for (end, _) in line.char_indices() {
                prop_assert!(Row::parse(&line[..end]).is_err());
            }
        }

        #[test]
        fn any_javascript_string_reads_once_mended(
            units in prop::collection::vec(prop_oneof![0xd83d..0xd83fu16, 0xde00..0xde02u16, Just(0x5c), Just(0x75)], 0..8),
        ) {
            let spell = |&unit: &u16| match unit {
                0x5c => r"\\".to_owned(),
                0x75 => "u".to_owned(),
                _ => format!(r"\u{unit:04x}"),
            };
            let line = format!(r#"{{"timestamp":"2026-03-02","chat_id":"{}d83d"}}"#, units.iter().map(spell).collect::<String>());
            let mended = mend(&line);
            prop_assert_eq!(Row::parse(&mended).unwrap().chat, String::from_utf16_lossy(&units) + "d83d");
        }
    }
}
