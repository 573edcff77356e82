use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::trace::{End, Fate, Fault, Limit, Reader, Tokens, Trace, Watch};

const INIT: &str = r#"{"type":"init","session_id":"s","model":"asked"}"#;
const SUCCESS: &str = r#"{"type":"result","status":"success"}"#;

fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Trace {
    let mut reader = Reader::new((PROFILE.decoder)(), Watch::default(), 1 << 20);
    pieces.into_iter().for_each(|piece| reader.feed(piece));
    reader.finish()
}

fn lines(lines: &[&str]) -> Trace {
    read([lines.join("\n").as_bytes()])
}

fn recording(name: &str) -> String {
    let path = format!("{}/tests/fixtures/streams/gemini-{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn end(of: &[&str]) -> Option<End> {
    lines(of).finish.map(|finish| finish.end)
}

fn text(content: &str) -> String {
    json!({ "type": "message", "role": "assistant", "content": content, "delta": true }).to_string()
}

fn account(mut fields: Value) -> String {
    fields["type"] = stream::ACCOUNT.into();
    fields["subagents"] = 0.into();
    fields.to_string()
}

#[test]
fn each_recorded_ending_is_told_apart() {
    for (name, expected) in [
        ("conversation", Some(End::Completed)),
        ("401", Some(End::Fault(Fault::Login))),
        ("429", Some(End::Fault(Fault::RateLimit))),
        ("overflow", Some(End::Limit(Limit::Context))),
        ("turn-limit", Some(End::Limit(Limit::Turns))),
        ("sigterm", None),
    ] {
        assert_eq!(end(&[&recording(name)]), expected, "{name}");
    }
}

#[test]
fn a_failed_request_is_known_by_its_words_or_else_by_the_exit_code() {
    let advice = "\nTo increase your limits, request a quota increase through AI Studio";
    for (said, advice, exit_code, expected) in [
        ("You have exhausted your daily quota on this model.", advice, 173, Fault::UsageLimit),
        ("Quota exceeded for metric: requests, limit: 0, model: m", advice, 173, Fault::UsageLimit),
        ("Check your plan and billing details. Quota exceeded, limit: 0.5", advice, 173, Fault::RateLimit),
        ("Your project has exceeded its monthly spending cap.", advice, 173, Fault::Billing),
        ("API key not valid. Please pass a valid API key.", "", 144, Fault::Login),
        ("Go away.", "", 145, Fault::Login),
        ("Pay up.", "", 146, Fault::Billing),
        ("No such thing.", "", 148, Fault::UnknownModel),
        ("The model is overloaded.", "", 247, Fault::Service),
        ("fetch failed", "", 1, Fault::Service),
    ] {
        let error = json!({ "type": "Error", "message": format!("[API Error: {said}]{advice}") });
        let result = json!({ "type": "result", "status": "error", "error": error }).to_string();
        let account = account(json!({ "exit_code": exit_code }));
        assert_eq!(end(&[INIT, &result, &account]), Some(End::Fault(expected)), "{said}");
    }
    assert_eq!(end(&[&account(json!({ "exit_code": 41 }))]), Some(End::Fault(Fault::Login)));
}

#[test]
fn a_result_does_not_hide_what_stopped_the_turn() {
    let notice =
        |severity, message| json!({ "type": "error", "severity": severity, "message": message }).to_string();
    let (hello, looped) = (text("Hello"), notice("warning", "Loop detected, stopping execution"));
    assert_eq!(end(&[INIT, &hello, &looped, SUCCESS]), Some(End::Limit(Limit::Turns)));
    assert_eq!(end(&[INIT, &looped, &hello, SUCCESS]), Some(End::Completed));
    assert_eq!(end(&[INIT, &hello, &notice("warning", "Mind you"), SUCCESS]), Some(End::Completed));
    assert_eq!(end(&[INIT, SUCCESS]), Some(End::Limit(Limit::Context)));
    for (message, expected) in [
        ("The model response was blocked due to safety settings.", End::Limit(Limit::Refusal)),
        ("Model response was truncated because it exceeded the token limit.", End::Limit(Limit::Context)),
        ("The model returned an empty response with no text or thoughts.", End::Fault(Fault::Service)),
        ("Model stream ended with malformed function call.", End::Crashed),
    ] {
        let failed = r#"{"type":"result","status":"error"}"#;
        assert_eq!(end(&[INIT, &notice("error", message), failed]), Some(expected));
    }
}

#[test]
fn a_conversation_has_each_call_once_with_what_came_of_it() {
    let trace = lines(&[&recording("conversation")]);
    let calls: Vec<_> =
        trace.calls.iter().map(|call| (call.tool.as_str(), call.fate, call.exit_code)).collect();
    assert_eq!(
        calls,
        [
            ("Skill", Fate::Denied, None),
            ("Skill", Fate::Succeeded, None),
            ("Read", Fate::Succeeded, None),
            ("Read", Fate::Succeeded, None),
            ("Bash", Fate::Failed, Some(3)),
            ("Write", Fate::Denied, None),
            ("Agent", Fate::Succeeded, None),
            ("Bash", Fate::Failed, Some(4)),
            ("Bash", Fate::Succeeded, Some(0)),
        ]
    );
    assert_eq!((trace.skills_invoked(), trace.reply()), (vec!["habits".to_owned()], Some("Finished.")));
    assert_eq!((trace.turns, trace.sessions.len(), trace.broke_after_calls), (Some(10), 1, None));
    let tokens = Tokens { input: 1200, output: 240, cache_read: Some(480), cache_write: None };
    assert_eq!((trace.spent.tokens, trace.cost_usd()), (Some(tokens), None));
}

#[test]
fn what_a_lost_transcript_would_have_told_is_unknown() {
    let whole = recording("conversation");
    let kept: Vec<&str> = whole.lines().filter(|line| !line.contains(stream::COMMAND_ENDED)).collect();
    let trace = lines(&[&kept.join("\n").replace(r#""subagents":1"#, r#""subagents":0"#)]);
    assert_eq!((trace.calls[4].fate, trace.calls[4].exit_code), (Fate::Unknown, None));
    assert!(trace.invalid_event.unwrap().contains("subagent"));
}

#[test]
fn a_turn_that_was_cut_short_has_its_tokens_from_the_transcript() {
    let spent = |stats| lines(&[&recording("sigterm"), &account(json!({ "stats": stats }))]).spent.tokens;
    let tokens = Tokens { input: 60, output: 20, cache_read: Some(40), cache_write: None };
    assert_eq!(spent(json!({ "input_tokens": 100, "cached": 40, "total_tokens": 120 })), Some(tokens));
    assert_eq!(spent(Value::Null), None);
}

#[test]
fn a_second_model_and_a_skill_of_the_world_show_in_the_sessions() {
    let sessions = |fields| lines(&[INIT, &account(fields)]).sessions;
    let switched = sessions(json!({ "models": ["a", "b"], "skills": [], "skills_of_world": ["theirs"] }));
    assert_eq!(switched.iter().flat_map(|session| session.model.as_deref()).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(switched[0].plugins.as_ref().unwrap()[0].name, "theirs");
    assert_eq!(sessions(json!({ "skills": [] }))[0].model.as_deref(), Some("asked"));
    assert_eq!(sessions(json!({ "models": ["a"] })), [], "with no prompt, nothing shows what was loaded");
}

#[test]
fn a_new_event_is_passed_over_and_only_a_banner_may_be_text() {
    let trace = lines(&["Welcome!", INIT, r#"{"type":"novel"}"#, &text("Hi"), SUCCESS]);
    assert!(
        trace.is_complete() && trace.unknown_events.contains("novel") && trace.broke_after_calls.is_none()
    );
    assert_eq!(lines(&[INIT, "Welcome!"]).broke_after_calls, Some(0));
}

#[test]
fn a_command_ended_as_the_last_lines_say() {
    for (told, expected) in [
        ("Output: Exit Code: 9\nfine\nProcess Group PGID: 7", (Fate::Succeeded, Some(0))),
        ("Output: (empty)\nExit Code: 2\nBackground PIDs: 8\nProcess Group PGID: 7", (Fate::Failed, Some(2))),
        ("Output: a\nProcess Group PGID: 1\nSignal: 9\nProcess Group PGID: 7", (Fate::Failed, None)),
        ("Command moved to background (PID: 7). Output hidden.", (Fate::Succeeded, None)),
        ("Command was cancelled by user before it could complete.", (Fate::Failed, None)),
        ("Output: in some later shape", (Fate::Unknown, None)),
    ] {
        let wrapped = format!("<untrusted_context>\n{told}\n</untrusted_context>");
        assert_eq!([told, &wrapped].map(tools::fate_of_command), [expected; 2], "{told}");
    }
}

#[test]
fn only_what_could_be_a_command_is_moved_off_the_start() {
    assert_eq!(
        ["/init now", "/etc/hosts is wrong", "-p"].map(as_message),
        ["\n/init now", "/etc/hosts is wrong", "-p"]
    );
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn chunking_changes_nothing_and_a_cut_turn_never_completes(size in 1..3000usize, cut in any::<prop::sample::Index>()) {
        let stream = recording("conversation");
        let (bytes, result) = (stream.as_bytes(), stream.find(r#"{"type":"result""#).unwrap());
        prop_assert_eq!(format!("{:?}", read(bytes.chunks(size))), format!("{:?}", read([bytes])));
        prop_assert!(!read([&bytes[..cut.index(result + 20)]]).is_complete());
    }

    #[test]
    fn a_reply_is_its_pieces_joined(pieces in prop::collection::vec(".{0,8}", 1..6)) {
        let said = pieces.iter().map(|piece| text(piece)).collect::<Vec<_>>().join("\n");
        let trace = lines(&[INIT, &text("First,"), r#"{"type":"tool_use"}"#, r#"{"type":"tool_result"}"#, &said, SUCCESS]);
        prop_assert_eq!((trace.reply(), trace.turns), (Some(&*pieces.concat()), Some(2)));
    }

    #[test]
    fn events_in_any_order_with_any_field_spoiled_are_read(
        picks in prop::collection::vec(any::<[prop::sample::Index; 3]>(), 0..40),
    ) {
        let events: Vec<Value> = recording("conversation").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let odd = [json!(null), json!(-1), json!(u64::MAX), json!("é"), json!([1]), json!({ "input_tokens": 1, "cached": 2 })];
        let spoiled = picks.iter().map(|[event, field, value]| {
            let mut event = event.get(&events).as_object().unwrap().clone();
            let field = field.index(event.len());
            *event.values_mut().nth(field).unwrap() = value.get(&odd).clone();
            Value::Object(event).to_string()
        });
        let stream = spoiled.collect::<Vec<_>>().join("\n");
        let trace = lines(&[&stream]);
        prop_assert!(!trace.is_complete() || stream.contains(r#""status":"success""#) && trace.active);
    }
}
