//! agent-config's `evals.json`, from the file to the report. Every result here is simulated.

use super::*;

fn set_scenarios(lab: &Lab, scenarios: Value) {
    lab.write(&format!("repo/{EVALS}"), json!({ "skill": "habits", "scenarios": scenarios }).to_string());
}

#[test]
fn contains_heeds_case_in_the_reply_and_file_exists_sees_only_the_workspace() {
    let lab = Lab::new();
    let contains = |value| json!({ "kind": "contains", "value": value });
    let exists = |path| json!({ "kind": "file_exists", "path": path });
    // The reply is `OK`, and README.md is where pairtrial is started.
    let assertions = [
        contains("OK"),
        contains("ok"),
        contains("O."),
        contains("made"),
        exists("made"),
        exists("README.md"),
    ];
    set_scenarios(
        &lab,
        json!([{ "id": "s", "prompt": "fake: run echo made | tee made", "assertions": assertions }]),
    );
    run(&lab, "").exits(0);
    assert_eq!(grades(&lab, "habits/s"), "+---+-");
    assert_eq!(lab.record("habits%2Fs/candidate/1")["passed"], false);
}

#[test]
fn what_could_not_be_graded_is_refused_before_any_run() {
    let lab = Lab::new();
    let with = |assertions: Value| json!([{ "id": "s", "prompt": "p", "assertions": assertions }]);
    for (scenarios, message) in [
        (json!([]), "no case was found"),
        (with(json!([])), "it has no check"),
        (with(json!([{ "kind": "finding_floor", "n": 3 }])), "the type `finding_floor` is not supported"),
        (with(json!([{ "kind": "contains", "value": "" }])), "nothing to look for"),
        (with(json!([{ "kind": "file_exists", "path": "../a" }])), "outside the agent's folder"),
        (
            with(json!([{ "kind": "file_exists", "path": lab.path("repo/README.md") }])),
            "outside the agent's folder",
        ),
    ] {
        set_scenarios(&lab, scenarios);
        run(&lab, "").exits(2).says(message);
    }
    assert_eq!(lab.calls(), 0);
}

#[test]
fn a_rubric_with_no_judgement_is_missing_and_no_failure() {
    let lab = Lab::new();
    let assertions =
        json!([{ "kind": "contains", "value": "OK" }, { "kind": "rubric", "criterion": "Is neat" }]);
    set_scenarios(&lab, json!([{ "id": "s", "prompt": "p", "assertions": assertions }]));
    // The stand-in is the judge too, and `OK` is no judgement.
    let analysis = run(&lab, "--json").json();
    let record = lab.record("habits%2Fs/candidate/1");
    assert_eq!((&record["checks"]["a2"]["result"], &record["passed"]), (&json!("ungraded"), &Value::Null));
    assert_keeps(&analysis["arms"]["candidate"], &json!({ "of": 0, "missing": 1 }));
}

#[test]
fn the_report_has_the_skills_cost_in_output_tokens_and_an_unknown_is_not_0() {
    let lab = Lab::new();
    let scenario =
        |id| json!({ "id": id, "prompt": id, "assertions": [{ "kind": "contains", "value": "OK" }] });
    set_scenarios(&lab, json!([scenario("both"), scenario("one")]));
    lab.agent(
        r#"if [[ $plugin ]]; then out=130; elif [[ $prompt == both ]]; then out=100; else fake; exit; fi
  fake | sed 's/"num_turns"/"modelUsage":{"m":{"inputTokens":7,"outputTokens":'$out'}},&/'; exit"#,
    );
    let analysis = run(&lab, "--arms off,candidate --json").exits(0).json();
    let figure = |arm: &str, task: &str, key: &str| analysis["arms"][arm]["tasks"][task][key].as_f64();
    assert_eq!(
        ["habits/both", "habits/one"].map(|task| figure("off", task, "median_output_tokens")),
        [Some(100.0), None]
    );
    let report = lab.read("out/report.md");
    let rows: Vec<&str> = report.lines().filter(|line| line.starts_with("| candidate less off |")).collect();
    let [with, without] =
        ["candidate", "off"].map(|arm| figure(arm, "habits/both", "median_seconds").unwrap());
    has(rows[0], &format!("| {:+.1} | +30 |", with - without));
    assert!(rows[1].ends_with("| unknown |"), "{report}");
}
