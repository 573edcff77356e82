//! Keeping the slots full, and slowing down for the service.

use serde_json::json;

use crate::support::*;

#[test]
fn a_slow_trial_holds_up_no_round_that_is_sure_to_be_needed() {
    let lab =
        Lab::with_prompt(r#"fake: quiet grep -qs Always "$plugin/skills/habits/SKILL.md" && touch done"#);
    // No look before the fifth could stop this batch, but for want of hope. The first trial waits for the third round.
    lab.agent(r#"((n > 1)) || until [[ -d $lab/calls/6 ]]; do sleep 0.02; done"#);
    let analysis = lab.run("run --samples 10 --jobs 2 --timeout 30 --json").exits(0).json();
    assert_eq!(analysis["comparisons"][0]["tasks"][0]["passed"], json!([5, 0]));
    assert!(lab.records().iter().all(|record| record["outcome"] == "graded"));
    assert!(lab.calls() <= 11, "only one trial fewer than there are jobs may be wasted");
}

#[test]
fn a_rate_limit_lowers_the_number_at_once_and_success_raises_it() {
    let lab = Lab::with_prompt("fake: run touch done");
    // The first eight are all under way, and each is refused. The later ones note how many others there are.
    lab.agent(
        r#"if ((n <= 8)); then
             until [[ -d $lab/calls/8 ]]; do sleep 0.02; done
             fake | sed 's/"is_error":false,"session_id"/"is_error":true,"api_error_status":429,"session_id"/'; exit 1
           fi
           mkdir -p "$lab/now/$n"; sleep 0.3; ls "$lab/now" | wc -l > "$lab/calls/$n/beside"; rmdir "$lab/now/$n""#,
    );
    let ran = lab.run("run --fixed --samples 20 --jobs 8 --max-total-usd 99").exits(0);
    assert_eq!(ran.says("going on with 4 runs at once").stderr.matches("rate-limited").count(), 1);
    let beside = |call: usize| lab.read(&format!("calls/{call}/beside")).trim().parse::<usize>().unwrap();
    assert!((9..=12).all(|call| beside(call) <= 4));
    assert!((13..=48).any(|call| beside(call) > 4));
    assert!(lab.records().iter().all(|record| record["passed"] == true));
}

/// The first trial reports a window that resets in `seconds`.
fn with_window(status: &str, seconds: u32) -> Lab {
    let lab = Lab::with_prompt("fake: run touch done");
    let directive = if status == "rejected" { "rate-limited" } else { "rate-limit" };
    lab.agent(&format!(
        r#"date +%s > "$lab/calls/$n/at"
           ((n > 1)) || {{ also {directive}; fake | sed "s/\"utilization\"/\"resetsAt\":$(($(date +%s) + {seconds})),&/"; exit; }}"#
    ));
    lab
}

#[test]
fn a_full_window_is_waited_for_only_if_that_is_asked() {
    for (status, calls) in [("allowed_warning", 2), ("rejected", 3)] {
        with_window(status, 1).run("run --jobs 1").exits(3);
        let lab = with_window(status, 1);
        lab.run("run --jobs 1 --wait-for-reset").exits(0).says("for the usage window to reset");
        let at = |call: usize| lab.read(&format!("calls/{call}/at")).trim().parse::<u64>().unwrap();
        assert!(lab.calls() == calls && at(2) > at(1));
    }
}

#[test]
fn a_wait_for_a_window_can_be_interrupted() {
    use nix::sys::signal::Signal;
    heed(Signal::SIGINT);
    let lab = with_window("rejected", 9000);
    let log = std::fs::File::create(lab.path("log")).unwrap();
    let runner = lab.command("run --jobs 1 --wait-for-reset").stderr(log).spawn().unwrap();
    wait_until("it waits", || lab.read("log").contains("waiting"));
    signal(&runner, Signal::SIGINT);
    runner.finish().exits(130);
    assert_eq!(lab.calls(), 1);
}

#[test]
fn more_agents_run_at_once_than_the_usual_limit_on_files_allows() {
    let lab = Lab::with_prompt("fake: run [[ $(ulimit -Sn) == 64 ]] && touch done");
    lab.agent(r#"until [[ -d $lab/calls/16 ]]; do sleep 0.05; done"#);
    let line = format!("ulimit -Sn 64; exec {BINARY} {} --arms off --samples 16 --jobs 16", Lab::USUAL);
    lab.program("bash").args(["-c", &line]).finish().exits(0);
    assert!(lab.records().iter().all(|record| record["passed"] == true));
}
