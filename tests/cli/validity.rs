//! The four outcomes, calibration, retries and the rate-limit guard.

use serde_json::json;

use crate::support::*;

#[test]
fn each_misbehaviour_has_its_outcome() {
    let lab = Lab::new();
    let cases = [
        ("bad-utf8", "graded", ""),
        ("surrogate", "graded", ""),
        ("exit 7", "graded", ""),
        ("huge 3", "graded", ""),
        ("claim git push", "graded", ""),
        ("hang", "limit", "timeout no_result"),
        ("no-result", "limit", "no_result"),
        ("truncate", "limit", "no_result malformed_stream"),
        ("noise", "limit", "malformed_stream"),
        ("huge-line 20\nfake: hang", "limit", "output_limit no_result"),
        ("wrong-model", "contaminated", "model_mismatch"),
        ("no-transcript", "contaminated", "transcript_missing"),
        ("sleep 0", "graded", ""),
        ("edit-plugin", "contaminated", "plugin_export_changed"),
        ("read ../CLAUDE.md", "contaminated", "instruction_file_canary_seen"),
    ];
    for (index, (directive, ..)) in cases.iter().enumerate() {
        let mut task = task(&format!("t{index:02}"), &format!("fake: run touch done\nfake: {directive}"));
        task["timeout_seconds"] = if *directive == "hang" { 3 } else { 60 }.into();
        lab.add(&task);
    }
    lab.run("run --arms candidate --jobs 1").exits(0);
    for (record, (directive, outcome, reasons)) in lab.records().iter().zip(cases) {
        let passed = json!({ "graded": true, "limit": false })[outcome].clone();
        let found = json!([record["outcome"], record["invalid_reasons"], record["valid"], record["passed"]]);
        let reasons: Vec<&str> = reasons.split_whitespace().collect();
        assert_eq!(found, json!([outcome, reasons, outcome == "graded", passed]), "{directive}");
    }
    assert_eq!(lab.calls(), cases.len(), "none is retried");
    let analysis = lab.json("out/analysis.json");
    assert_eq!(
        json!([analysis["arms"]["candidate"]["passed"], analysis["arms"]["candidate"]["of"]]),
        json!([6, 11])
    );
    assert_eq!(lab.json("out/integrity.json")["unchanged"], true, "each run has its own copy");
    has(&lab.read("out/report.md"), "| candidate | limit | timeout, no_result | 1 |");
}

#[test]
fn straying_is_flagged_and_reading_the_answer_key_invalidates() {
    let lab = Lab::new();
    let at = |below| lab.path(below).display().to_string();
    lab.add(&task("a", &format!("fake: run ls {} ~/notes /usr \"$PWD\"", at("repo"))));
    lab.add(&task("b", &format!("fake: claim cat {}", at("tasks/b.json"))));
    lab.add(&task("c", &format!("fake: read {}", at("tasks/c.json"))));
    lab.run("run --arms off").exits(0);
    let seen = |trial| json!([lab.record(trial)["suspect_paths"], lab.record(trial)["invalid_reasons"]]);
    assert_eq!(seen("a/off/1"), json!([[at("repo"), "~/notes"], []]));
    assert_eq!(seen("b/off/1"), json!([[at("tasks/b.json")], []]));
    assert_eq!(seen("c/off/1"), json!([[at("tasks/c.json")], ["answer_key_read"]]));
}

#[test]
fn hook_output_is_expected_only_when_asked_for() {
    let lab = Lab::with_prompt("fake: run true");
    lab.write("repo/hooks/session-start.txt", "<routing> use habits");
    lab.run("--candidate . --expect-hook-output '<routing>'").exits(0);
    // Forgetting the flag does not make an invalid trial valid.
    lab.run("--candidate .").exits(0);
    let reasons = |arm: &str| lab.record(&format!("t/{arm}/1"))["invalid_reasons"].clone();
    assert_eq!(
        ["off", "base", "candidate"].map(reasons),
        [json!([]), json!(["routing_injection_mismatch"]), json!([])]
    );
    assert_eq!(lab.record("t/candidate/1")["isolation"]["hooks"], json!(["SessionStart:startup"]));
}

#[test]
fn nothing_starts_unless_the_canary_fires() {
    let lab = Lab::with_prompt("fake: run true");
    lab.script(
        "deaf",
        &format!("CLAUDE_CODE_DISABLE_CLAUDE_MDS=1 exec '{ROOT}/tests/fixtures/fake-claude' \"$@\""),
    );
    lab.run("run --claude ../deaf").exits(2).says("canary did not fire");
    assert_eq!(lab.json("out/canary-calibration.json")["fired"], false);
    assert!(!lab.path("out/runs").exists());
    // Both calibrations were paid for.
    let spent = lab.run("run --json").exits(0).json()["spend"]["usd"].as_f64().unwrap();
    assert!((spent - (2.0 * 0.02 + 2.0 * 0.029)).abs() < 1e-9, "{spent}");
}

#[test]
fn a_crash_before_any_tool_call_is_retried_twice_and_again_on_resume() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.agent("((n > 4)) || { echo 'out of memory' >&2; exit 9; }");
    lab.run("run --arms off").exits(3).says("exited with 9: out of memory");
    assert_eq!((lab.calls(), lab.records().len()), (3, 0));
    assert!(!lab.path("out/runs/t/off/1/evidence.json").exists());
    lab.run("run --arms off").exits(0);
    assert_eq!((lab.calls(), &lab.record("t/off/1")["passed"]), (5, &json!(true)));
    has(&lab.read("out/runs/t/off/1/attempts/4/stderr.txt"), "out of memory");
    has(&lab.read("out/report.md"), "| off | not recorded | no_result, no_init_event | 4 |");
}

#[test]
fn three_lost_trials_in_a_row_in_one_arm_stop_the_batch() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent("[[ -n $plugin ]] && also wrong-model");
    lab.run("run --arms off,candidate --samples 9 --jobs 1")
        .exits(3)
        .says("three trials in a row were lost in candidate");
    assert_eq!(lab.calls(), 5);
}

#[test]
fn a_batch_with_no_valid_trial_is_no_success() {
    let lab = Lab::with_prompt("fake: wrong-model");
    lab.run("--jobs 1").exits(3).says("no trial gave a valid, scored result");
    assert_eq!(lab.json("out/analysis.json")["comparisons"][0]["difference"], json!(null));
}

#[test]
fn the_guard_keeps_the_run_that_tripped_it_and_starts_no_more() {
    let lab = Lab::with_prompt("fake: rate-limit 0.9");
    let ran = lab.run("--jobs 1").exits(3).says("90% used");
    assert_eq!((ran.stdout.as_str(), lab.calls()), ("", 1));
    assert_eq!(json!([lab.records()[0]["valid"], lab.records()[0]["max_utilization"]]), json!([true, 0.9]));
    has(&lab.read("out/report.md"), "Incomplete: 1 of 3");
    lab.run("--stop-util 0.95").exits(0);
    assert_eq!(lab.calls(), 3);
}

#[test]
fn the_wrong_model_is_found_at_calibration() {
    let lab = Lab::with_prompt("fake: run true");
    lab.script("other", &format!("exec '{ROOT}/tests/fixtures/fake-claude' \"$@\" --model claude-haiku-5-5"));
    lab.run("run --claude ../other")
        .exits(2)
        .says("asked for claude-opus-5-5, the agent ran claude-haiku-5-5");
    assert!(!lab.path("out/runs").exists());
}

#[test]
fn a_setup_that_fails_only_in_the_batch_is_reported_and_costs_nothing() {
    let (lab, mut task) = (Lab::new(), task("t", "fake: run true"));
    task["setup"] = json!(["mkdir app", format!("test ! -e {}", lab.path("calibrations").display())]);
    lab.add(&task);
    lab.run("run --arms off").exits(3);
    has(&lab.read("out/report.md"), "| off | not recorded | setup_failed | 3 |");
    assert_eq!(lab.json("out/analysis.json")["spend"], json!({ "usd": 0.02, "unknown_runs": 0 }));
}

#[test]
fn a_hook_that_breaks_is_reported() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent(r#"echo '{"type":"system","subtype":"hook_response","hook_name":"Stop","exit_code":127}'"#);
    lab.run("run --smoke").exits(0).prints("a hook of the plugin broke");
}
