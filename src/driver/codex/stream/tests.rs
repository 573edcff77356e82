use proptest::prelude::*;

use super::*;
use crate::trace::{Reader, Trace, Watch};

fn read(stream: &str) -> Trace {
    let mut reader = Reader::new(Box::new(Events::default()), Watch::default(), 1 << 20);
    reader.feed(stream.as_bytes());
    reader.finish()
}

fn recorded(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/tests/fixtures/streams/codex-{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn calls(trace: &Trace) -> Vec<(&str, Fate)> {
    trace.calls.iter().map(|call| (call.tool.as_str(), call.fate)).collect()
}

#[test]
fn each_recorded_failure_has_its_cause_and_was_not_paid_for() {
    for (name, end) in [
        ("401", End::Fault(Fault::Login)),
        ("429", End::Fault(Fault::RateLimit)),
        ("quota", End::Fault(Fault::UsageLimit)),
        ("overflow", End::Limit(Limit::Context)),
    ] {
        let trace = read(&recorded(name));
        assert_eq!(
            (trace.finish.unwrap().end, trace.active, trace.spent.tokens),
            (end, false, None),
            "{name}"
        );
    }
    let cut: Vec<_> = recorded("401").lines().take(3).map(String::from).collect();
    assert_eq!(read(&cut.join("\n")).retrying, Some(Fault::Login));
}

#[test]
fn other_failures_go_by_their_words() {
    for (message, end) in [
        ("The model `x` does not exist", End::Fault(Fault::UnknownModel)),
        ("Quota exceeded. Check your plan and billing details.", End::Fault(Fault::Billing)),
        ("rate limit exceeded: Please try again in 1ms", End::Fault(Fault::RateLimit)),
        (
            "We’re currently experiencing high demand, which may cause temporary errors.",
            End::Fault(Fault::Service),
        ),
        ("This request has been flagged for possible cybersecurity risk.", End::Limit(Limit::Refusal)),
        ("unexpected status 502 Bad Gateway, url: http://127.0.0.1:40129/v1", End::Fault(Fault::Service)),
        ("something new", End::Fault(Fault::Service)),
    ] {
        assert_eq!(ending(message), end, "{message}");
    }
}

#[test]
fn a_success_gives_commands_edits_the_skill_and_tokens() {
    let skill = json!({ "name": "tidy", "name_line": "name: tidy", "opening": "BODY_tidy" });
    let preface = json!({ "type": PREFACE, "model": "m", "skills": [skill] });
    let trace = read(&format!("{preface}\nA wrapper's banner\n{}", recorded("success")));
    let (ok, failed) = (Fate::Succeeded, Fate::Failed);
    assert_eq!(calls(&trace), [("Bash", ok), ("Skill", ok), ("Bash", failed), ("Edit", ok), ("Write", ok)]);
    let (command, call) = trace.shell_calls().nth(1).unwrap();
    assert_eq!((command, call.exit_code), (r#"echo "it's" && echo err >&2; exit 3"#, Some(3)));
    assert_eq!(trace.sessions, [Session::of_skills("m".to_owned(), vec!["tidy".to_owned()])]);
    assert_eq!((trace.skills_invoked(), trace.reply()), (vec!["tidy".to_owned()], Some("Done.")));
    let tokens = Tokens { input: 240, output: 80, cache_read: Some(160), cache_write: Some(0) };
    assert_eq!(trace.spent, Spent { cost_usd: None, tokens: Some(tokens) });
    assert!(trace.is_complete() && trace.broke_after_calls.is_none());
}

#[test]
fn a_command_that_never_ends_is_kept_and_its_id_may_come_again() {
    let cut = read(&recorded("sigterm"));
    assert!(cut.finish.is_none() && calls(&cut) == [("Bash", Fate::Unknown)]);
    let twice = read(&recorded("unfinished-command").repeat(2));
    assert!(twice.is_complete() && calls(&twice) == [("Bash", Fate::Unknown); 2]);
}

#[test]
fn what_a_transcript_adds_counts_once_and_is_no_late_activity() {
    let item = json!({ "id": "x", "type": "command_execution", "command": "sh -c ls", "status": "declined" });
    let usage = json!({ "input_tokens": 1000, "output_tokens": 1 });
    let added = [
        json!({ "type": ITEM, "item": item }),
        json!({ "type": INJECTED, "name": "tidy" }),
        json!({ "type": USAGE, "threads": { "01a2ab65-7280-7381-a840-706e53c92541": usage, "sub": usage } }),
    ];
    let added = added.map(|line| format!("{line}\n")).concat();
    let trace = read(&(recorded("unfinished-command") + &added + &added));
    assert_eq!(calls(&trace)[1..], [("Bash", Fate::Denied), ("Skill", Fate::Succeeded)]);
    assert_eq!((trace.spent.tokens.unwrap().input, trace.is_complete()), (120 + 1000, true));
    assert_eq!(read(&(recorded("429") + &added)).spent.tokens.unwrap().input, 2000);
}

#[test]
fn what_should_not_have_loaded_is_another_session() {
    let preface = json!({ "type": PREFACE, "model": "m", "skills": [] });
    let server = json!({ "type": "item.started", "item": { "type": "mcp_tool_call", "server": "s" } });
    let trace =
        read(&format!("{preface}\n{server}\n{}", json!({ "type": FOREIGN, "files": ["/x/SKILL.md"] })));
    assert_eq!(trace.sessions[0].mcp_servers, Some(vec!["s".to_owned()]));
    assert_eq!(trace.sessions[1].plugins.as_ref().unwrap()[0].name, "/x/SKILL.md");
}

#[test]
fn unknown_events_are_noted_and_break_nothing() {
    let new = "{\"type\":\"new\"}\n{\"type\":\"item.completed\",\"item\":{\"type\":\"newer\"}}\n";
    let trace = read(&format!("{new}{}{new}", recorded("success")));
    assert_eq!(Vec::from_iter(&trace.unknown_events), ["item newer", "new"]);
    assert!(trace.is_complete() && trace.broke_after_calls.is_none());
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_script_comes_out_of_its_shell(script in "[ -~\n\té]{0,30}") {
        prop_assert_eq!(&unwrapped(&shlex::try_join(["/bin/bash", "-c", &script]).unwrap()), &script);
        prop_assert_eq!(unwrapped(&format!("zsh -lc {}", crate::shell::quote(&script))), script);
    }

    #[test]
    fn damage_never_panics_nor_makes_a_success(
        picks in prop::collection::vec((any::<prop::sample::Index>(), 0..600usize, 0..8usize), 0..20),
    ) {
        let all = ["success", "401", "sigterm", "overflow"].map(recorded).concat();
        let lines: Vec<&str> = all.lines().collect();
        let damaged = |(line, length, key): &(prop::sample::Index, usize, usize)| {
            let line = line.get(&lines);
            let key = ["id", "command", "changes", "usage", "error", "item", "status", "-"][*key];
            crate::text::head(&line.replace(&format!("\"{key}\":"), &format!("\"{key}\":7,\"was\":")), *length).to_owned()
        };
        let stream: Vec<String> = picks.iter().map(damaged).collect();
        let completes = |line: &String| serde_json::from_str::<Value>(line).is_ok_and(|event| event["type"] == "turn.completed");
        prop_assert!(!read(&stream.join("\n")).is_complete() || stream.iter().any(completes));
    }
}
