use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::driver::Kind;
use crate::process::Ending;
use crate::record::Outcome::{Contaminated, Graded, Infrastructure, Limit};
use crate::trace::{Reader, Watch};

const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/streams");

fn recording(name: &str) -> String {
    std::fs::read_to_string(format!("{STREAMS}/claude-{name}.jsonl")).unwrap()
}

fn arm(plugin: &str, dir: &str) -> Expected {
    let skills = json!([{ "name": "safe-git", "announced": true }]);
    let installed = serde_json::from_value(json!({ "name": plugin, "dir": dir, "skills": skills })).unwrap();
    Expected { plugin: Some(installed), ..Expected::default() }
}

fn judge(stream: &str, expected: &Expected, cut: Option<Cut>) -> (Outcome, String) {
    let mut reader = Reader::new((Kind::default().decoder)(), Watch::default(), 1 << 20);
    reader.feed(stream.as_bytes());
    let aftermath = Aftermath {
        ending: Ending { cut, cleanup_confirmed: true, ..Ending::default() },
        transcripts: vec!["one".into()],
        ..Aftermath::default()
    };
    let validity = Validity::of(&reader.finish(), expected, &aftermath, None);
    (validity.outcome, validity.reasons.join(" "))
}

#[test]
fn every_recording_has_its_outcome() {
    let (off, demo, pack) = (Expected::default(), arm("demo", "/plugin"), arm("pack", "/pack"));
    let timeout = Some(Cut::Timeout);
    let cases = [
        ("api-401", &off, None, Infrastructure, "error_result:success login_failed"),
        ("api-429", &off, None, Infrastructure, "error_result:success rate_limit"),
        ("api-529", &off, None, Infrastructure, "error_result:success service_error"),
        ("api-529-recovered", &off, None, Graded, ""),
        ("api-no-credit", &off, None, Infrastructure, "error_result:success no_credit"),
        ("ask-user-answered", &off, None, Graded, ""),
        ("ask-user-unavailable", &off, None, Graded, ""),
        ("background-bash-sigterm-after-result", &off, timeout, Limit, "timeout"),
        ("background-bash-two-results", &off, None, Graded, ""),
        ("bare-skill-folder", &pack, None, Graded, ""),
        ("bash-success", &off, None, Graded, ""),
        ("budget-exhausted", &off, None, Limit, "error_result:error_max_budget_usd budget_limit"),
        ("connection-refused", &off, None, Infrastructure, "error_result:success service_error"),
        ("context-compacted", &off, None, Graded, ""),
        ("context-overflow", &off, None, Limit, "error_result:success context_limit"),
        ("hooks-block-rewrite-stop", &demo, None, Graded, ""),
        ("hooks-without-event-flag", &demo, None, Graded, ""),
        ("judge-no-structured-output", &off, None, Graded, ""),
        ("judge-structured", &off, None, Graded, ""),
        ("leaky-home", &off, None, Contaminated, "mcp_servers_present plugin_loaded_in_off_arm"),
        ("max-turns", &off, None, Limit, "error_result:error_max_turns turn_limit"),
        ("multi-turn", &off, None, Graded, ""),
        ("not-logged-in", &off, None, Infrastructure, "error_result:success login_failed"),
        ("permission-denied-and-heartbeat", &off, None, Graded, ""),
        ("plugin-hooks-broken", &demo, None, Contaminated, "plugin_load_error"),
        ("plugin-mcp-server", &demo, None, Contaminated, "mcp_servers_present"),
        ("plugin-path-missing", &demo, None, Contaminated, "plugin_load_error plugin_identity_mismatch"),
        ("plugin-skill", &demo, None, Graded, ""),
        ("rate-limit-rejected", &off, None, Infrastructure, "error_result:success usage_limit"),
        ("rate-limit-warning", &off, None, Graded, ""),
        ("refusal-retried", &off, None, Graded, ""),
        ("sigint-mid-command", &off, timeout, Limit, "timeout error_result:error_during_execution"),
        ("sigterm-mid-command", &off, timeout, Limit, "timeout no_result"),
        ("subagent-background", &off, None, Graded, ""),
        ("subagent-foreground", &off, None, Graded, ""),
        ("tool-errors-and-edits", &off, None, Graded, ""),
        ("unknown-model", &off, None, Infrastructure, "error_result:success unknown_model"),
    ];
    for (name, expected, cut, outcome, reasons) in cases {
        assert_eq!(judge(&recording(name), expected, cut), (outcome, reasons.to_owned()), "{name}");
    }
    let files =
        std::fs::read_dir(STREAMS).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(
        files.filter(|name| name.starts_with("claude-")).collect::<BTreeSet<_>>(),
        cases.map(|(name, ..)| format!("claude-{name}.jsonl")).into()
    );
}

#[test]
fn a_run_must_load_its_own_arm() {
    let stream = recording("plugin-skill");
    let model = |name: &str| Expected { model: Some(name.into()), ..arm("demo", "/plugin") };
    for (stream, expected, reasons) in [
        (stream.clone(), Expected::default(), "plugin_loaded_in_off_arm"),
        (stream.clone(), arm("demo", "/elsewhere"), "plugin_identity_mismatch"),
        (stream.clone(), arm("other", "/plugin"), "foreign_plugins plugin_identity_mismatch"),
        (stream.clone(), model("claude-opus-5"), "model_mismatch"),
        (stream.replace("demo:safe-git", "demo:other"), arm("demo", "/plugin"), "skill_not_loaded"),
        (recording("bash-success"), arm("demo", "/plugin"), "plugin_identity_mismatch"),
    ] {
        assert_eq!(judge(&stream, &expected, None), (Contaminated, reasons.to_owned()));
    }
    assert_eq!(judge(&stream, &model("claude-opus-5-5[1m]"), None).0, Graded);
}

#[test]
fn a_broken_run_is_the_agents_only_once_it_has_acted() {
    let stream = recording("bash-success");
    let lines: Vec<&str> = stream.lines().collect();
    let pick = |numbers: &[usize]| numbers.iter().map(|&n| format!("{}\n", lines[n])).collect::<String>();
    let retrying: String = recording("api-529").split_inclusive('\n').take(2).collect();
    let hook = recording("plugin-skill").lines().next().unwrap().to_owned();
    let timeout = Some(Cut::Timeout);
    for (stream, cut, outcome, reasons) in [
        (String::new(), None, Infrastructure, "no_result no_init_event"),
        (pick(&[0, 1]), None, Infrastructure, "no_result"),
        (pick(&[0, 1]) + "{\"ty", None, Infrastructure, "no_result malformed_stream"),
        (pick(&[0, 1, 2]), None, Limit, "no_result"),
        (pick(&[0, 1, 2]) + "oops\n" + &pick(&[3, 4, 5]), None, Limit, "malformed_stream"),
        (pick(&[0]) + "oops\n" + &pick(&[1, 2, 3, 4, 5]), None, Contaminated, "malformed_stream"),
        (format!("a wrapper's banner\r\n\n{stream}"), None, Graded, ""),
        (stream.clone() + &pick(&[2]), None, Limit, "activity_after_last_result"),
        (pick(&[0]), timeout, Limit, "timeout no_result"),
        (retrying, timeout, Infrastructure, "timeout service_error no_result"),
        (hook, timeout, Limit, "timeout no_result no_init_event"),
        (stream.replace("\"mcp_servers\"", "\"other\""), None, Infrastructure, "init_shape_unverifiable"),
        (recording("sigint-mid-command"), None, Limit, "error_result:error_during_execution agent_crashed"),
    ] {
        assert_eq!(judge(&stream, &Expected::default(), cut), (outcome, reasons.to_owned()), "{stream}");
    }
}
