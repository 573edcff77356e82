use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::trace::{Reader, Trace, Watch};

fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Trace {
    let mut reader = Reader::new(Box::new(StreamDecoder::default()), Watch::default(), 1 << 20);
    pieces.into_iter().for_each(|piece| reader.feed(piece));
    reader.finish()
}

fn recording(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/streams");
    std::fs::read_to_string(format!("{folder}/opencode-{name}.jsonl")).unwrap()
}

fn trace(stream: &str) -> Trace {
    read([stream.as_bytes()])
}

fn end(stream: &str) -> End {
    trace(stream).finish.unwrap().end
}

#[test]
fn each_recording_has_its_ending() {
    for (name, wanted) in [
        ("success", End::Completed),
        ("overflow-recovered", End::Completed),
        ("overflow", End::Limit(Limit::Context)),
        ("max-turns", End::Limit(Limit::Turns)),
        ("401", End::Fault(Fault::Login)),
        ("429", End::Fault(Fault::RateLimit)),
        ("long-wait", End::Fault(Fault::UsageLimit)),
        ("sigint", End::Crashed),
    ] {
        let trace = trace(&recording(name));
        assert!(trace.unknown_events.is_empty() && trace.broke_after_calls.is_none(), "{name}");
        assert_eq!(trace.finish.unwrap().end, wanted, "{name}");
    }
    assert_eq!(trace(&recording("overflow-recovered")).reply(), Some("Done."));
}

#[test]
fn only_a_last_step_that_came_to_rest_is_complete() {
    let stream = recording("success");
    for (from, to, wanted) in [
        (r#""reason":"stop""#, r#""reason":"length""#, End::Limit(Limit::Context)),
        (r#""reason":"stop""#, r#""reason":"content-filter""#, End::Limit(Limit::Refusal)),
        (r#""reason":"stop""#, r#""reason":"error""#, End::Fault(Fault::Service)),
        (r#""reason":"stop""#, r#""reason":"tool-calls""#, End::Crashed),
        (r#""code":0,"idle":true"#, r#""code":1,"idle":false"#, End::Crashed),
        (r#""interrupted":false"#, r#""interrupted":true"#, End::Crashed),
    ] {
        assert_eq!(end(&stream.replace(from, to)), wanted, "{to}");
    }
}

#[test]
fn an_error_is_known_by_its_status_or_its_words() {
    for (name, status, message, wanted) in [
        ("APIError", Some(429), "insufficient_quota", End::Fault(Fault::Billing)),
        ("APIError", Some(400), "Your credit balance is too low", End::Fault(Fault::Billing)),
        ("APIError", Some(400), "API key not valid", End::Fault(Fault::Login)),
        ("APIError", Some(404), "no", End::Fault(Fault::UnknownModel)),
        ("APIError", Some(529), "no", End::Fault(Fault::Service)),
        ("UnknownError", None, "overloaded_error", End::Fault(Fault::Service)),
        ("UnknownError", None, "Model not found: a/b.", End::Fault(Fault::UnknownModel)),
        ("UnknownError", None, "undefined is not an object", End::Crashed),
    ] {
        let error = json!({ "name": name, "data": { "statusCode": status, "message": message } });
        assert_eq!(failure(&error).end, wanted, "{message}");
    }
}

#[test]
fn calls_have_their_fates_and_a_subagents_are_among_them() {
    let stream = recording("success");
    let same_ids = regex::Regex::new(r"call_\d+").unwrap().replace_all(&stream, "call_0");
    let sent_twice: String =
        stream.split_inclusive('\n').map(|l| l.repeat(1 + usize::from(l.contains("tool_use")))).collect();
    for trace in [&*stream, &same_ids, &sent_twice].map(trace) {
        let calls: Vec<_> = trace.calls.iter().map(|call| (&*call.tool, call.fate, call.exit_code)).collect();
        assert_eq!(
            calls,
            [
                ("Skill", Fate::Failed, None),
                ("Skill", Fate::Succeeded, None),
                ("Bash", Fate::Failed, Some(3)),
                ("Bash", Fate::Denied, None),
                ("Edit", Fate::Succeeded, None),
                ("Agent", Fate::Succeeded, None),
                ("Bash", Fate::Succeeded, Some(0)),
            ]
        );
        assert_eq!(
            trace.shell_calls().map(|(text, _)| text).collect::<Vec<_>>(),
            ["echo out; exit 3", "echo sub"]
        );
        assert_eq!(trace.skills_invoked(), ["tidy"]);
    }
}

#[test]
fn usage_is_summed_over_turns_and_subagents_and_zero_is_unknown() {
    let turns = recording("success").repeat(2);
    let finish = trace(&turns).finish.unwrap();
    let wanted = Tokens { input: 18 * 60, output: 18 * 20, cache_read: Some(18 * 40), cache_write: Some(0) };
    assert_eq!(finish.tokens, Some(wanted));
    assert!((finish.cost_usd.unwrap() - 0.0018).abs() < 1e-12);
    let unpriced = trace(&turns.replacen(r#""cost":0.0001"#, r#""cost":0"#, 1)).finish.unwrap();
    assert_eq!((unpriced.cost_usd, unpriced.tokens), (None, Some(wanted)));
    let silent = r#"{"type":"step_finish","part":{"tokens":{"input":0,"output":0},"cost":0}}"#;
    assert_eq!(trace(silent).spent, Spent::default());
}

#[test]
fn a_run_that_is_cut_keeps_its_command_or_its_fault() {
    let up_to = |name: &str, kind: &str| {
        let stream = recording(name);
        let at = stream.find(kind).unwrap();
        trace(&stream[..at + stream[at..].find('\n').unwrap()])
    };
    assert_eq!(up_to("429", "pairtrial.retry").retrying, Some(Fault::RateLimit));
    assert_eq!(up_to("sigint", "pairtrial.call").shell_calls().next().unwrap().1.fate, Fate::Unknown);
    assert_eq!(trace(&recording("sigint")).cost_usd(), Some(0.0001));
    assert!(up_to("success", "pairtrial.call").skills_invoked().is_empty(), "that skill does not exist");
}

#[test]
fn to_read_a_skills_own_file_is_to_use_it() {
    let start = recording("success").lines().next().unwrap().to_owned();
    for (file, uses) in [("/trial/plugin/skills/tidy/SKILL.md", 1), ("/trial/world/tidy/SKILL.md", 0)] {
        let part =
            json!({ "tool": "read", "state": { "status": "completed", "input": { "filePath": file } } });
        let stream = format!("{start}\n{}", json!({ "type": "tool_use", "part": part }));
        assert_eq!(trace(&stream).skills_invoked(), ["tidy"][..uses]);
    }
}

#[test]
fn a_new_kind_of_event_breaks_nothing() {
    let trace = trace(&recording("success").replacen('\n', "\n{\"type\":\"novel\"}\n", 1));
    assert!(trace.is_complete() && trace.unknown_events.contains("novel"));
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn chunking_changes_nothing_and_a_cut_stream_never_completes(size in 1..5000usize, cut in 2..4000usize) {
        for stream in ["success", "overflow-recovered"].map(recording) {
            let stream = stream.as_bytes();
            prop_assert_eq!(format!("{:?}", read(stream.chunks(size))), format!("{:?}", read([stream])));
            prop_assert!(!read([&stream[..stream.len() - cut]]).is_complete());
        }
    }

    #[test]
    fn lines_in_any_order_complete_only_with_a_reply_and_an_exit(picks in prop::collection::vec(0..1000usize, 0..30)) {
        let all = ["success", "429", "max-turns", "sigint"].map(recording).concat();
        let lines: Vec<&str> = all.split_inclusive('\n').collect();
        let stream: String = picks.iter().map(|pick| lines[pick % lines.len()]).collect();
        let whole = stream.contains(r#""reason":"stop""#) && stream.contains("pairtrial.exit");
        prop_assert!(whole || !trace(&stream).is_complete());
    }
}
