//! The judge's cost is planned and capped.

use super::*;

#[test]
fn each_cap_pauses_the_batch_and_loses_nothing() {
    for cap in ["--max-judge-usd", "--max-total-usd"] {
        let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
        let flags = format!("--samples 2 --judge-votes 3 --max-budget-usd 0.1 {cap} 2.5");
        run(&lab, &endpoint, &flags).exits(3).says(&format!("{cap} DOLLARS")).prints("1 more trial");
        regrade(&lab, "").exits(3).says(&format!("raise {cap}"));
        lab.bare("run --resume ../out").finish().exits(3).says(&format!("raise {cap}"));
        assert_eq!((endpoint.calls(), lab.calls()), (3, 2));
        let analysis = lab.bare(&format!("run --resume ../out --json {cap} 10")).finish().exits(0).json();
        assert_eq!((endpoint.calls(), lab.calls()), (8, 4));
        assert_eq!(analysis["spend"]["judge"]["usd"], 8.0);
        assert!(analysis["spend"]["usd"].as_f64().unwrap() < 0.2);
    }
}

#[test]
fn plan_counts_the_calls_and_learns_their_cost_without_making_one() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine", "Good"])), Endpoint::start(Request::fairly));
    let plan = |more: &str| {
        lab.run(&format!("plan --samples 5 --judge-votes 3 {} {more}", endpoint.flags())).exits(0)
    };
    plan("").prints("20 calls in all (up to 30 if votes differ)").prints("at a guess");
    assert!(endpoint.keys().is_empty());
    run(&lab, &endpoint, "").exits(0);
    let judge = plan("--json").json()["outlook"]["judge"].clone();
    assert_eq!(json!([judge["expected_usd"], judge["waiting_trials"]]), json!([20.0, 2]));
    assert_eq!(endpoint.calls(), 2);
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
    let url = format!("--judge-url {}", endpoint.url());
    for (flags, says) in [
        (url.clone(), "add --judge-model"),
        (format!("{url} --judge-model m --max-judge-usd 1"), "add --judge-price"),
        (format!("{url} --judge-model m --judge-key-env UNSET"), "holds no key"),
        (url.replace("//", "//me:hunter2@"), "a password"),
        (url.replace("http://", ""), "expected a URL"),
        ("--judge-key-env ANTHROPIC_API_KEY".into(), "--judge-url"),
        ("--judge-price 1,2".into(), "is for --judge-url"),
        ("--judge-votes 0".into(), "--judge-votes"),
    ] {
        assert!(!lab.run(&format!("run {flags}")).exits(2).says(says).stderr.contains("hunter2"));
    }
    assert!(endpoint.keys().is_empty() && !lab.path("out").exists());
}

#[test]
fn with_no_changed_skill_nothing_is_called_or_written() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
    for command in ["run", "plan"] {
        let args = format!("{command} --changed --base candidate --json {}", endpoint.flags());
        let said = lab.run(&args).exits(0).json();
        assert!(said["runs"] == 0 && said["nothing_to_run"].is_string());
    }
    assert!(endpoint.keys().is_empty() && !lab.path("out").exists() && !lab.path("home/.local").exists());
}
