//! Votes, stored answers, and verifiers.

use super::*;

#[test]
fn a_regrade_pays_only_for_what_changed_and_a_report_for_nothing() {
    let mut checks = vec![
        judged("a", "It is true"),
        judged("b", "It is false"),
        json!({ "id": "c", "not": "This is false" }),
    ];
    let (lab, endpoint) = (lab_with(&[], checks.clone().into()), Endpoint::start(Request::fairly));
    run(&lab, &endpoint, "").exits(0).prints("2 calls to the judge (scripted) cost $2.00");
    assert_eq!(["a", "b", "c"].map(|id| grade(&lab, id)["result"].clone()), ["pass", "fail", "pass"]);
    assert_eq!(grade(&lab, "a")["detail"], "So it seems. Quoted: \"OK\"");

    let record = lab.record("t/base/1");
    std::fs::remove_file(lab.path("out/runs/t/base/1/record.json")).unwrap();
    lab.bare("report ../out").finish().exits(0);
    assert_eq!(lab.record("t/base/1"), record);
    regrade(&lab, "").exits(0);
    run(&lab, &endpoint, "").exits(0);
    assert_eq!(endpoint.calls(), 2);

    (checks[0]["id"], checks[1]["judge"]) = ("renamed".into(), "It is mended".into());
    set_task(&lab, &[], json!({ "checks": checks }));
    regrade(&lab, "").exits(0);
    let asked: Vec<_> = endpoint.requests()[2..].iter().map(|request| request.criteria().join("|")).collect();
    assert_eq!(asked, ["It is mended"; 2]);
    assert_eq!(lab.record("t/base/1")["passed"], true);

    set_task(&lab, &[], json!({ "checks": checks, "reference": "A GOOD ONE", "scoring": "share" }));
    regrade(&lab, "").exits(0).says("checks of t changed: (reference), (scoring)");
    has(endpoint.requests()[5].prompt(), "A GOOD ONE");
    regrade(&lab, "--judge-model other --judge-price 0,0")
        .exits(0)
        .says("--judge-model from scripted to other");
    assert_eq!((endpoint.calls(), lab.calls()), (8, 2));
    has(&lab.read("out/report.md"), "the judge was changed after the batch began");
}

#[test]
fn the_majority_decides_and_more_votes_add_to_those_stored() {
    let lab = lab_with(&[], json!([judged("split", "Split"), judged("clear", "Clear")]));
    let endpoint = Endpoint::start(|request| {
        request.answer(|criterion| {
            (if criterion == "Split" && request.number > 0 { "fail" } else { "pass" }, "")
        })
    });
    run(&lab, &endpoint, "--arms candidate").exits(0);
    assert_eq!(grade(&lab, "split")["result"], "pass");
    regrade(&lab, "--judge-votes 3").exits(0);
    assert_eq!(grade(&lab, "split"), json!({ "result": "fail", "detail": "So it seems. (2 of 3 votes)" }));
    assert_eq!(grade(&lab, "clear"), json!({ "result": "pass", "detail": "So it seems. (2 of 2 votes)" }));
    assert_eq!(
        endpoint.requests().iter().map(|request| request.criteria().len()).collect::<Vec<_>>(),
        [2, 2, 1]
    );
}

#[test]
fn an_invented_quotation_is_no_vote() {
    let lab = Lab::new();
    let checks = json!([judged("slip", "Slip"), judged("liar", "Liar"), judged("copy", "Copy")]);
    set_task(&lab, &[], json!({ "checks": checks, "reference": "the ideal words" }));
    let endpoint = Endpoint::start(|request| {
        request.answer(|criterion| match criterion {
            "Slip" if request.number > 0 => ("pass", "OK"),
            "Copy" => ("pass", "the ideal words"),
            _ => ("fail", "words that nobody said"),
        })
    });
    run(&lab, &endpoint, "--arms candidate").exits(3);
    assert_eq!(
        ["slip", "liar", "copy"].map(|id| grade(&lab, id)["result"].clone()),
        ["pass", "ungraded", "ungraded"]
    );
    has(grade(&lab, "liar")["detail"].as_str().unwrap(), "quoted words that are not in the trial");
    assert_eq!(endpoint.calls(), 2);
}

#[test]
fn a_trial_that_is_contaminated_or_hit_a_limit_is_not_judged() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
    lab.agent("case $n in 1) also wrong-model ;; 2) also run true; also no-result ;; esac");
    run(&lab, &endpoint, "--samples 2").exits(0);
    let outcomes: Vec<_> = lab.records().iter().map(|record| record["outcome"].clone()).collect();
    assert_eq!(outcomes, ["contaminated", "limit", "graded", "graded"]);
    assert_eq!(endpoint.calls(), 2);
}

#[test]
fn a_stand_in_cli_judges_with_no_tools_and_no_plugin() {
    let lab = lab_with(&[], json!([judged("a", "Fine")]));
    stand_in_judges(&lab);
    let spend = lab.run("run --samples 1 --json").exits(0).json()["spend"].clone();
    assert_eq!(spend["judge"], json!({ "usd": 0.5, "calls": 2, "unknown_calls": 0, "failed_calls": 0 }));
    assert_eq!(grade(&lab, "a")["result"], "pass");
    regrade(&lab, "--judge-model haiku").exits(0);
    let arguments = lab.read("judged");
    assert_eq!((arguments.matches("'--model' 'haiku' '--tools' ''").count(), lab.calls()), (2, 2));
    assert!(!arguments.contains("--plugin-dir"));
}

#[test]
fn a_verifier_runs_in_run_and_regrade_and_never_in_report() {
    let lab = Lab::new();
    let verifier = |file: &str| {
        let command = format!("echo >> {}; test -f {file}", lab.path("verified").display());
        set_task(&lab, &["touch made"], json!({ "checks": [{ "id": "v", "command": command }] }));
    };
    verifier("made");
    lab.run("run --samples 1").exits(0);
    std::fs::remove_file(lab.path("out/runs/t/candidate/1/record.json")).unwrap();
    // One run was before the batch, to see that it starts.
    lab.bare("report ../out").finish().exits(0);
    assert_eq!((grade(&lab, "v")["result"].as_str(), lab.read("verified").len()), (Some("pass"), 3));

    lab.sh("rm ../out/runs/t/candidate/1/{record,answers}.json");
    lab.bare("report ../out").finish().exits(3).prints("yet to be graded: 1 more trial");
    lab.run("run --samples 1").exits(0);
    assert_eq!(lab.read("verified").len(), 4);

    verifier("absent");
    regrade(&lab, "").exits(0);
    assert_eq!(
        (grade(&lab, "v")["result"].as_str(), lab.read("verified").len(), lab.calls()),
        (Some("fail"), 6, 2)
    );
}

/// A change to what the judge reads would make every user's regrade pay again.
#[test]
fn answers_stored_by_an_earlier_release_are_still_found() {
    let lab = lab_with(&["echo hello | tee a.txt"], json!([judged("a", "Fine")]));
    let endpoint = Endpoint::start(Request::fairly);
    run(&lab, &endpoint, "--arms candidate").exits(0);
    lab.write("out/runs/t/candidate/1/answers.json", include_str!("../../fixtures/answers-format-1.json"));
    regrade(&lab, "").exits(0);
    assert_eq!(grade(&lab, "a"), json!({ "result": "fail", "detail": "From the sample." }));
    assert_eq!(endpoint.calls(), 1);
}

/// Never regenerate this sample: it is what a release wrote.
#[test]
fn a_stored_batch_of_version_2_tasks_is_graded_again_with_no_call() {
    let lab = Lab::new();
    lab.sh(&format!("mkdir ../out; tar -xzf '{ROOT}/tests/fixtures/batch-with-judge.tar.gz' -C ../out"));
    let (records, analysis) = (lab.json("out/results.json"), lab.json("out/analysis.json"));
    assert_eq!(analysis["spend"]["judge"]["calls"], 4);
    lab.sh("rm ../out/runs/*/*/*/record.json");
    assert_keeps(&lab.bare("report ../out --json").finish().exits(0).json(), &analysis);
    assert_keeps(&lab.json("out/results.json"), &records);
}
