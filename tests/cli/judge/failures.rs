//! A judge that fails costs no run, and is never a failure of the skill.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn after_a_timeout_and_junk_a_regrade_makes_two_judge_calls_and_no_agent_call() {
    let lab = lab_with(&[], json!([judged("a", "Fine"), judged("b", "Good")]));
    let endpoint = Endpoint::start(|request| match request.number {
        0 => Answer::Never,
        2 => Answer::Text("FAIL, probably".into()),
        _ => request.fairly(),
    });
    run(&lab, &endpoint, "--samples 2 --judge-timeout 3")
        .exits(0)
        .prints("the judge has yet to answer for 2 trials");
    let records = lab.records();
    assert_eq!(
        Value::from_iter(records.iter().map(|r| r["passed"].clone())),
        json!([null, true, null, true])
    );
    has(records[0]["checks"]["a"]["detail"].as_str().unwrap(), "the judge timed out");
    has(records[2]["checks"]["b"]["detail"].as_str().unwrap(), "FAIL, probably");
    lab.bare("report ../out").finish().exits(0);
    assert_eq!(endpoint.calls(), 4);

    let analysis = regrade(&lab, "--judge-timeout 60").exits(0).json();
    assert_eq!((endpoint.calls(), lab.calls()), (6, 4));
    assert_eq!(analysis["trials"]["scored"], 4);
    assert_eq!(
        analysis["spend"]["judge"],
        json!({ "usd": 5.0, "calls": 6, "unknown_calls": 1, "failed_calls": 2 })
    );
}

#[test]
fn a_judge_that_keeps_failing_stops_the_batch_and_a_resume_asks_it_first() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(|_| Answer::Text("?".into())));
    run(&lab, &endpoint, "--samples 3").exits(3).says("the judge failed on three trials in a row");
    lab.bare("run --resume ../out").finish().exits(3);
    assert_eq!((endpoint.calls(), lab.calls()), (6, 3));
    endpoint.rescript(Request::fairly);
    let analysis = lab.bare("run --resume ../out --json").finish().exits(0).json();
    assert_eq!((endpoint.calls(), lab.calls(), &analysis["trials"]["scored"]), (12, 6, &json!(6)));
}

#[test]
fn a_refusal_stops_at_once_and_leaves_the_trial_owed() {
    let lab = lab_with(&[], json!(["Fine"]));
    let endpoint = Endpoint::start(|_| Answer::Error(404, "no such model".into()));
    run(&lab, &endpoint, "").exits(3).says("no such model").prints("yet to be graded: 1 more trial");
    assert_eq!(lab.json("out/analysis.json")["complete"], false);
    endpoint.rescript(Request::fairly);
    run(&lab, &endpoint, "").exits(0);
    assert_eq!((endpoint.calls(), lab.calls()), (3, 2));
}

#[test]
fn an_unreachable_endpoint_is_refused_before_any_spend() {
    let lab = lab_with(&[], json!(["Fine"]));
    // Ours, and it hangs up on every caller.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = format!("--judge-url http://{}/v1 --judge-model m", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    lab.run(&format!("plan {flags}")).exits(0);
    lab.run(&format!("run {flags}")).exits(2).says("cannot reach the judge");
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());
}

#[test]
fn a_server_that_is_busy_or_takes_no_schema_is_asked_again() {
    let lab = lab_with(&[], json!(["Fine"]));
    let endpoint = Endpoint::start(|request| match request.number {
        0 => Answer::Error(429, "busy".into()),
        _ if request.body.get("response_format").is_some() => Answer::Error(400, "unknown field".into()),
        _ => request.fairly(),
    });
    assert_eq!(run(&lab, &endpoint, "--json").exits(0).json()["trials"]["scored"], 2);
    assert_eq!(endpoint.calls(), 4);
}

#[test]
fn a_run_is_kept_if_we_are_interrupted_or_killed_while_it_is_judged() {
    heed(Signal::SIGINT);
    for (how, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)] {
        let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(|_| Answer::Never));
        let child =
            lab.command(&format!("run --arms candidate --samples 1 {}", endpoint.flags())).spawn().unwrap();
        wait_until("the judge is called", || endpoint.calls() == 1);
        signal(&child, how);
        assert_eq!(child.finish().code, code);
        assert_eq!(lab.bare("report ../out --json").finish().exits(3).json()["complete"], false);
        endpoint.rescript(Request::fairly);
        let analysis = lab.bare("run --resume ../out --json").finish().exits(0).json();
        assert_eq!((lab.calls(), &analysis["spend"]["judge"]["unknown_calls"]), (1, &json!(1)));
    }
}
