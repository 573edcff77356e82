//! Each refusal names its cause and its fix, and writes nothing.

use super::*;

#[track_caller]
fn refused(lab: &Lab, args: &str, message: &str) {
    assert_eq!(lab.traces(args).exits(2).says(message).stdout, "");
    assert!(!lab.path("kept").exists(), "{args}");
}

#[test]
fn flags_and_paths() {
    let lab = Lab::new();
    lab.write("repo/log.jsonl", lines(&rows(&[(1, json!({}))])));
    for (flags, message) in [
        ("", "--input <FILE>|--dir <DIR>"),
        ("--input log.jsonl --dir .", "cannot be used with"),
        ("--input nowhere", "cannot read nowhere"),
        ("--dir nowhere", "cannot read nowhere"),
        ("--input skills", "name a folder of logs with --dir"),
        ("--dir log.jsonl", "name it with --input"),
        ("--dir skills", "holds no trace-YYYY-MM-DD.jsonl"),
        ("--input log.jsonl --arm base", "--arm is for a batch"),
        ("--input log.jsonl --since yesterday", "expected a time such as"),
        ("--input log.jsonl --since 1772409600", "milliseconds, not seconds"),
        ("--input log.jsonl --since 2026-03-03 --until 2026-03-02", "swap them"),
        ("--input log.jsonl --since 0 --days 3", "cannot be used with"),
        ("--input log.jsonl --days 0", "--days"),
        ("--input log.jsonl --source ''", "expected names"),
        ("--input log.jsonl --sorce chat", "unexpected argument"),
        ("--input log.jsonl --thresholds nowhere", "cannot read nowhere"),
        ("--input log.jsonl --run-id ..", "such as release-1.4"),
        ("--input log.jsonl --run-id /tmp/x", "such as release-1.4"),
    ] {
        refused(&lab, &format!("capture --label x {flags}"), message);
    }
    for (args, message) in [
        ("capture --input log.jsonl --label '../'", "expected a name"),
        ("compare", "has no snapshot `before`; capture it"),
        ("compare --before old.json", "there is no snapshot at old.json"),
        ("compare --before log.jsonl", "log.jsonl is damaged or not a snapshot"),
        ("compare --bootstrap 199", "200"),
        ("compare --superiority-gate --token-tolerance 5", "a share from 0 to 1"),
        ("compare --latency-tolerance 0.1", "--superiority-gate"),
        ("report", "has no snapshots"),
    ] {
        refused(&lab, args, message);
    }
    lab.bare("traces capture --input log.jsonl --label x --output-dir log.jsonl/x")
        .finish()
        .exits(2)
        .says("name another --output-dir");
}

#[test]
fn files_that_are_no_log() {
    let lab = Lab::new();
    let many_sources: Vec<_> = (0..1001).map(|n| row(json!({ "source": n }))).collect();
    for (content, message) in [
        (b"timestamp,source\n2026-03-02,chat\n".to_vec(), "no line of ../log is a row"),
        (b"\x1f\x8b\x08\0".to_vec(), "it is compressed"),
        (format!("{:#}", json!([row(json!({}))])).into(), "../log:1: this is a JSON array"),
        (lines(&many_sources).into(), "../log:1001: more than 1000 different sources"),
        (lines(&[row(json!({ "source": "x".repeat(201) }))]).into(), "../log:1: `source` is over 200"),
    ] {
        lab.write("log", content);
        refused(&lab, "capture --input ../log --label x", message);
    }
}

#[test]
fn thresholds() {
    let lab = Lab::new();
    for (content, message) in [
        ("{\n\"min_records\": 5,\n}", "trailing comma at line 3"),
        ("[]", "expected an object"),
        (
            r#"{"min_sucess_rate": 0.9}"#,
            "`min_sucess_rate` is not a threshold; did you mean `min_success_rate`?",
        ),
        (r#"{"min_success_rate": 95}"#, "`min_success_rate` is 95; write a share from 0 to 1"),
        (r#"{"min_records": -1}"#, "`min_records` is -1; write a number from 0 up"),
        (r#"{"max_error_class_rate": 0.1}"#, "`max_error_class_rate` must be an object"),
        (
            r#"{"max_error_class_rate": {"dns": 0}}"#,
            "`max_error_class_rate.dns` is not a threshold; choose from auth",
        ),
    ] {
        lab.write("limits.json", content);
        refused(
            &lab,
            "capture --input - --label x --thresholds ../limits.json",
            &format!("limits.json: {message}"),
        );
    }
}

#[test]
fn snapshots_that_are_misnamed_edited_or_newer() {
    let lab = Lab::new();
    let mut snapshot = lab.capture("before", &rows(&[(5, json!({}))]), "");
    lab.traces("compare --after befor").exits(2).says("did you mean `before`?");
    snapshot["baseline"]["records_success"] = 6.into();
    lab.write("edited.json", snapshot.to_string());
    lab.traces("compare --after ../edited.json").exits(2).says("its counts do not add up");

    let capture = "capture --input ../before.jsonl --label before";
    for (file, reader) in [("snapshots/before.json", "compare --after before"), ("manifest.json", "report")] {
        lab.write(&format!("{RUN}/{file}"), r#"{"format": 2}"#);
        for args in [reader, capture] {
            lab.traces(args).exits(2).says(&format!("{file} has format 2"));
        }
    }
}
