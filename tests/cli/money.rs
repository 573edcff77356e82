//! Caps on spend and on runs. Calibration costs $0.02 here, and a trial with one command $0.029.

use serde_json::json;

use crate::support::*;

#[test]
fn the_total_cap_is_passed_by_one_run_at_most_however_many_jobs() {
    let lab = Lab::with_prompt("fake: run true");
    let flags = "run --fixed --samples 10 --jobs 8 --max-budget-usd 0.03 --json";
    let analysis =
        lab.run(&format!("{flags} --max-total-usd 0.1")).exits(3).says("raise --max-total-usd").json();
    assert_eq!(lab.calls(), 3);
    assert!((analysis["spend"]["usd"].as_f64().unwrap() - 0.107).abs() < 1e-9);
    assert_eq!(analysis["comparisons"][0]["verdict"], "incomplete");

    lab.bare("run --resume").finish().exits(3);
    lab.run(flags).exits(3).says("--max-total-usd DOLLARS");
    assert_eq!(lab.calls(), 3, "the cap is the batch's, and not the command's");
    lab.bare("run --resume --max-total-usd 5").finish().exits(0);
    assert_eq!(lab.calls(), 20);
    has(&lab.read("out/report.md"), "total cap changed from $0.10 to $5.00");
}

#[test]
fn retries_count_against_both_caps() {
    let failing = r#"fake | sed 's/"is_error":false,"session_id"/"is_error":true,"api_error_status":529,"session_id"/'; exit 1"#;
    for (cap, says) in [("--max-total-usd 0.07", "$0.08 spent"), ("--max-runs 3", "reached --max-runs 3")] {
        let lab = Lab::with_prompt("fake: run true");
        lab.agent(failing);
        lab.run(&format!("run --arms off {cap}")).exits(3).says(says);
        assert_eq!(lab.calls(), 2);
        assert_eq!(lab.json("out/runs/t/off/1/attempts/2/attempt.json")["cost_usd"], 0.029);
    }
}

#[test]
fn a_run_of_unknown_cost_counts_as_its_whole_budget() {
    let lab = Lab::with_prompt("fake: run true\nfake: no-result");
    let ran = lab.run("run --samples 5 --max-total-usd 5").exits(3).prints("an unknown amount on 2 runs");
    ran.says("$6.02 spent, with each run of unknown cost at its full budget");
    assert_eq!(lab.json("out/analysis.json")["spend"], json!({ "usd": 0.02, "unknown_runs": 2 }));
}

#[test]
fn max_runs_counts_only_what_is_still_to_do() {
    let lab = Lab::with_prompt("fake: run true");
    lab.run("--max-runs 3").exits(2).says("4 runs are still to do");
    lab.run("--max-runs 4").exits(0);
    lab.run("--max-runs 3 --samples 2").exits(0);
}
