//! The figures of a snapshot, and which rows it takes.

use super::*;

fn sources(snapshot: &Value) -> Vec<String> {
    let sources = snapshot["baseline"]["records_by_source"].as_array().unwrap();
    sources
        .iter()
        .map(|source| format!("{} {}", source["source"].as_str().unwrap(), source["records"]))
        .collect()
}

#[test]
fn sources_are_tidied_before_they_are_filtered() {
    let lab = Lab::new();
    let log = rows(&[
        (3, json!({ "source": " Chat ", "input_text": "[canary] hi", "chat_id": "A" })),
        (1, json!({ "source": null, "input_text": "say [canary]", "chat_id": "a" })),
        (1, json!({ "source": "DotClaw", "input_text": " [CANARY:x] hi", "chat_id": 7 })),
        (1, json!({ "source": "", "input_text": "[canary]" })),
    ]);
    for (flags, kept) in [
        ("", &["chat 3", "live-canary 2", "unknown 1"][..]),
        ("--source 'CHAT, unknown'", &["chat 3", "unknown 1"]),
        ("--exclude-source live-canary,chat", &["unknown 1"]),
        ("--chat-id a,7", &["unknown 1", "live-canary 1"]),
        ("--source chat --chat-id a", &[]),
    ] {
        assert_eq!(sources(&lab.capture("log", &log, flags)), kept, "{flags}");
    }
    lab.traces("capture --input ../log.jsonl --label x --source chat,cht").says("has the source `cht`");
}

#[test]
fn the_window_takes_in_both_its_ends() {
    let lab = Lab::new();
    let times =
        ["2026-03-01T23:59:59.999Z", "2026-03-02T01:00:00+01:00", "2026-03-02 12:00:00", "2026-03-03"];
    let log = times.map(|time| row(json!({ "timestamp": time })));
    for (flags, kept) in [
        ("--since 2026-03-02", 3),
        ("--until 2026-03-02", 3),
        ("--since 1772409600000 --until 2026-03-02T12:00:00Z", 2),
        ("--since 1772409600001", 2),
        ("--days 1 --until 2026-03-03T00:00:00Z", 3),
    ] {
        assert_eq!(lab.capture("log", &log, flags)["baseline"]["records_total"], kept, "{flags}");
    }
}

#[test]
fn a_folder_gives_the_last_week_of_its_daily_files_in_order_of_name() {
    let lab = Lab::new();
    for days in [1, 30, 3] {
        let time = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).to_string();
        lab.write(
            &format!("logs/trace-{}.jsonl", &time[..10]),
            row(json!({ "timestamp": time, "latency_ms": days })).to_string(),
        );
    }
    lab.write("logs/trace-notes.jsonl", lines(&rows(&[(1, json!({}))])));
    for (flags, kept) in [("", json!([3, 1])), ("--days 2", json!([1])), ("--since 0", json!([30, 3, 1]))] {
        let snapshot = lab.traces(&format!("capture --dir ../logs --label x --json {flags}")).exits(0).json();
        assert_eq!(snapshot["samples"]["latency_ms"], kept);
    }
    lab.traces("capture --dir ../logs --label x --until 2001-01-01 --enforce")
        .exits(5)
        .says("the filters kept no row")
        .says("../logs has 3 rows from");
}

#[test]
fn what_the_rows_lack_is_unknown_and_meets_no_limit() {
    let lab = Lab::new();
    let bare = vec![json!({ "timestamp": "2026-03-02", "output_text": "ok", "latency_ms": -1 }); 20];
    holds(
        &lab.capture("log", &bare, ""),
        json!({
            "baseline": {
                "latency_ms": { "p95": null }, "token_usage": { "prompt_total": null, "total_per_success": null },
                "tool_calls": { "success_rate": null }, "host_failover": { "recovery_rate": null },
            },
            "release_slo": { "undecided": ["tool_success_rate", "latency_p95_ms"], "passed": false },
        }),
    );
    let enforced = "capture --input ../log.jsonl --label x --enforce";
    lab.traces(enforced).exits(5).prints("unknown");
    lab.traces(&format!(
        r#"{enforced} --thresholds '{{"min_tool_success_rate": null, "max_p95_latency_ms": null}}'"#
    ))
    .exits(0)
    .prints("Passed: `x` meets the release SLO on 20 rows.");
}

#[test]
fn thresholds_are_inclusive_and_replace_only_what_they_name() {
    let lab = Lab::new();
    let capture = format!("capture --input '{}' --label x --enforce --json", fixture("after.jsonl"));
    lab.traces(&capture).exits(4);
    let limits =
        "\u{feff}{\"max_empty_success_rate\": 0.02,\r\n\"min_records\": 62, \"max_p95_latency_ms\": 3900}";
    lab.write("limits.json", limits.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    lab.traces(&format!("{capture} --thresholds ../limits.json")).exits(0);
    // 1/62 is stored as 0.0161, and is more.
    lab.write("limits.json", r#"{"max_error_class_rate": {"timeout": 0.0161}}"#);
    let snapshot = lab.traces(&format!("{capture} --thresholds ../limits.json")).exits(4).json();
    assert_eq!(
        snapshot["release_slo"]["failures"],
        json!(["empty_success_rate", "error_class_timeout_rate"])
    );
}

#[test]
fn every_error_is_classed_by_its_first_match() {
    let lab = Lab::new();
    for (class, errors) in [
        (
            "auth",
            &[
                "Invalid API key",
                "invalidapikey",
                "HTTP 403: timeout",
                "Payment Required",
                "insufficient-credit",
            ][..],
        ),
        ("rate_limit", &["RateLimit", "429", "too many requests; deadline"]),
        ("timeout", &["EAI_AGAIN", "Timed out at token limit", "ENOTFOUND", "ECONNREFUSED"]),
        ("context_overflow", &["maximum context", "token_limit"]),
        ("unknown", &["field is required", "E4011", "id 14290", "overloaded"]),
    ] {
        let log: Vec<_> = errors.iter().map(|error| row(json!({ "error_code": error }))).collect();
        assert_eq!(lab.capture("log", &log, "")["error_class_counts"][class], errors.len(), "{class}");
    }
    let common = (0..12).flat_map(|n| [format!("crash {n}"), format!("crash {n}")]);
    let errors = common.chain(["forbidden".to_owned()]);
    let snapshot =
        lab.capture("log", &errors.map(|error| row(json!({ "error_code": error }))).collect::<Vec<_>>(), "");
    assert_eq!(snapshot["baseline"]["top_errors"].as_array().unwrap().len(), 12);
    holds(
        &snapshot["release_slo"]["checks"][6],
        json!({ "name": "error_class_auth_rate", "actual": 0.04, "passed": false }),
    );
}

#[test]
fn rows_qualify_for_scenarios_by_tag_or_by_what_they_did() {
    let plain = |input: &str, calls: Value| {
        row(json!({ "input_text": input, "memory_recall_count": 0, "tool_calls": calls }))
    };
    let (ok, failed) = (json!({ "ok": true }), json!({}));
    let log = [
        plain("a [Scenario:MEMORY_carryover] b", json!([])),
        plain("[memory2] memory", json!([ok, ok])),
        plain("[tool_heavy]", json!([])),
        plain("[scenario:tool_heavy]", json!([ok])),
        plain("", json!([ok, ok, ok, failed])),
        plain("", json!([ok, ok, ok, ok, failed])),
        row(json!({ "output_text": " \n" })),
        row(json!({ "error_code": " " })),
    ];
    holds(
        &Lab::new().capture("log", &log, "")["scenarios"],
        json!({
            "scenarios": { "memory_carryover": { "candidates": 3, "passed": 1 }, "tool_heavy": { "candidates": 6, "passed": 3 } },
            "failures": ["tool_heavy"],
        }),
    );
}

#[test]
fn recovery_goes_by_time_within_a_chat_whatever_the_order_of_rows() {
    let lab = Lab::new();
    let at = |chat: &str, time: &str, error: &str| {
        row(json!({ "chat_id": chat, "timestamp": format!("2026-03-02T09:{time}Z"), "error_code": error }))
    };
    let mut log = vec![
        at("just-in-time", "00:00", "E4290"),
        at("just-in-time", "10:00", ""),
        at("late", "00:00", "bad gateway"),
        at("late", "10:00.001", ""),
        at("never", "00:00", ""),
        at("never", "01:00", "timeout at the token limit"),
    ];
    for _ in 0..2 {
        holds(
            &lab.capture("log", &log, "")["scenarios"]["scenarios"],
            json!({ "transient_recovery": { "candidates": 3, "passed": 1 }, "context_recovery": { "candidates": 1, "passed": 0 } }),
        );
        log.reverse();
    }
    let wider = lab.capture("log", &log, "--recovery-window-ms 600001");
    assert_eq!(wider["scenarios"]["scenarios"]["transient_recovery"]["passed"], 2);
}

#[test]
fn a_large_log_has_exact_percentiles_thinned_samples_and_bounded_rankings() {
    let log: Vec<_> = (0..12_000)
        .map(|n| json!({ "timestamp": "2026-03-02", "latency_ms": 12_000 - n, "error_code": format!("timeout r{n}") }))
        .collect();
    let lab = Lab::new();
    lab.write("log.jsonl", lines(&log));
    let ran = lab
        .traces("capture --input ../log.jsonl --label x --json")
        .says("only the first 10000 different errors");
    let every = |step| (1..=12_000).rev().step_by(step).collect::<Vec<_>>();
    holds(
        &ran.json(),
        json!({
            "baseline": { "latency_ms": { "p50": 6000, "p99": 11_880 } },
            "error_class_counts": { "timeout": 12_000 },
            "samples": { "latency_ms": every(3), "latency_ms_by_source": { "unknown": every(6) } },
        }),
    );
}
