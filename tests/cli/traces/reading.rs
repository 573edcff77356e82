//! Logs as people really save them.

use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::Signal;

use super::*;

#[test]
fn every_way_of_saving_a_log_reads_alike() {
    let lab = Lab::new();
    let clean = lines(&rows(&[(2, json!({ "source": "café 🚀" })), (1, json!({ "latency_ms": null }))]));
    let utf16 =
        |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let read = |bytes: &[u8]| {
        lab.write("log.jsonl", bytes);
        let snapshot = lab.traces("capture --input ../log.jsonl --label x --json").exits(0).json();
        (snapshot["baseline"].clone(), snapshot["input"].clone())
    };
    let (expected, marked) = (read(clean.as_bytes()), format!("\u{feff}{clean}"));
    let respelled = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n \n\n\u{feff}"),
        clean.trim_end().to_owned(),
        marked.clone(),
        clean.replace("done", r"do\ud83d"),
        clean.replace("null", "NaN").replace("done", r#"\" NaN"#),
        clean
            .replace("1000", "\"1000\"")
            .replace("true", "1")
            .replace("\"chat_id\"", "\"error_code\":0,\"chat_id\""),
    ];
    respelled.iter().for_each(|text| assert_eq!(read(text.as_bytes()), expected, "{text}"));
    for text in [&clean, &marked] {
        assert_eq!(read(&utf16(text, u16::to_le_bytes)), expected);
        assert_eq!(read(&utf16(text, u16::to_be_bytes)), expected);
    }
    let latin: Vec<u8> =
        clean.replace("done", "d~ne").bytes().map(|b| if b == b'~' { 0xf4 } else { b }).collect();
    assert_eq!(read(&latin), expected);
}

#[test]
fn bad_lines_are_counted_and_the_first_are_named() {
    let lab = Lab::new();
    let log = [
        row(json!({})).to_string(),
        String::new(),
        r#"{"timestamp": "2026-03-02", "output_te"#.to_owned(),
        row(json!({ "timestamp": "03/02/2026" })).to_string(),
        row(json!({ "latency_ms": "slow" })).to_string(),
        format!(r#"{{"timestamp": "2026-03-02", "input_text": "{}"}}"#, "x".repeat(16 << 20)),
        row(json!({ "tool_calls": 3 })).to_string(),
        "[1]".to_owned(),
        "{}".to_owned(),
        row(json!({})).to_string(),
    ];
    lab.write("log.jsonl", log.join("\r\n"));
    let ran = lab
        .traces("capture --input ../log.jsonl --label x --json")
        .exits(0)
        .says("skipped ../log.jsonl:3: the JSON is cut short")
        .says("log.jsonl:4: `timestamp` must be a time such as")
        .says("log.jsonl:5: `latency_ms` must be a number")
        .says("log.jsonl:6: longer than 16 MiB")
        .says("log.jsonl:7: `tool_calls` must be a list")
        .says("leaves out 7 bad lines");
    assert!(!ran.stderr.contains("log.jsonl:8"));
    holds(&ran.json(), json!({ "input": { "bad_lines": 7 }, "baseline": { "records_total": 2 } }));
    lab.traces("compare --before x --after x").says("`x` leaves out 7 bad lines");
}

#[test]
fn text_from_a_log_cannot_steer_the_terminal() {
    let (lab, escape) = (Lab::new(), "\x1b[2J\u{202e}");
    let log = [(1, json!({ "source": escape, "error_code": escape })), (1, json!({ "timestamp": escape }))];
    let compared = lab.compare(&log, &[(1, json!({}))], "").exits(5);
    for ran in [compared, lab.traces("capture --input ../before.jsonl --label x")] {
        has(&ran.stdout, r"\u{1b}[2");
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\u{202e}']));
    }
}

#[test]
fn a_pipe_is_read_to_its_end_and_ctrl_c_leaves_nothing() {
    heed(Signal::SIGINT);
    let lab = Lab::new();
    let start = |input: &str| {
        let mut command = lab.bare(&format!("traces capture --input {input} --label x --output-dir ../kept"));
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        // More than a pipe holds, so the reading has begun once this returns.
        pipe.write_all(lines(&rows(&[(2000, json!({}))])).as_bytes()).unwrap();
        (child, pipe)
    };
    let (child, _held_open) = start("-");
    signal(&child, Signal::SIGINT);
    assert_eq!(child.finish().exits(130).stdout, "");
    assert!(!lab.path("kept").exists());
    for input in ["-", "/dev/stdin"] {
        let (child, pipe) = start(input);
        drop(pipe);
        child.finish().exits(0).prints("on 2000 rows");
    }
}
