//! Tasks that are scored by their share of checks.

use serde_json::json;

use crate::script::*;
use crate::support::*;

/// Of four checks, base passes one and the candidate two, so no trial passes them all.
fn lab_of(tasks: &[(&str, &str)], more_checks: &str) -> Lab {
    let lab = scripted(&[]);
    let tasks: String =
        tasks.iter().map(|(id, results)| format!("  - {{id: {id}, prompt: {id} {results}}}\n")).collect();
    let checks = "{path_absent: x}, {path_present: done}, {path_present: y}, {path_present: z}";
    lab.write(
        "tasks/suite.yaml",
        format!("scoring: share\nchecks: [{checks}{more_checks}]\ntasks:\n{tasks}"),
    );
    lab
}

#[test]
fn a_gain_that_no_whole_trial_shows_is_a_verdict_on_the_share() {
    let lab = lab_of(&[("a", "1 0"), ("b", "1 0")], ", {path_present: w, scored: false}");
    let ran =
        lab.run("run --fixed --samples 3 --gate gain:25").exits(0).prints("+25.0 points of checks passed");
    ran.prints("25% (0/3)  50% (0/3)");
    let found = headline(&lab);
    assert_eq!(
        pick(&found, "verdict scoring difference tasks/0/share tasks/0/pattern"),
        json!(["better", "share", 0.25, [0.5, 0.25], "varies"])
    );
    near(&found["p_exact"], 2.0 / 400.0);
    lab.run("run --gate gain:25.001").exits(4);

    lab.bare("report ../out --output saved.json").finish().exits(4);
    let across = lab.bare("compare saved.json ../out --json").finish().exits(0).json();
    assert_eq!(across["comparisons"][0]["tasks"][0]["share"], json!([0.5, 0.5]));

    lab.run("run --fixed --samples 3 --scoring all --out ../whole").exits(0).prints("Inconclusive");
    lab.bare("regrade ../whole").finish().exits(0).prints("0 points of pass rate");
    lab.run("run --scoring share --out ../whole")
        .exits(0)
        .prints("checks changed after the results were seen");
}

#[test]
fn a_limit_scores_nothing_and_an_ungraded_check_is_missing_for_its_own_weight_alone() {
    // The stand-in's cost is removed, so that check cannot be graded.
    let lab = lab_of(&[("a", "1t 0")], ", {max_cost: 1, weight: 4}");
    play(&lab, r#"fake | sed 's/"total_cost_usd":[0-9.]*,//'; exit"#);
    lab.run("run --fixed --samples 2 --jobs 1 --gate gain:0 --max-total-usd 99").exits(5);
    let scores = |arm: &str| lab.json("out/analysis.json")["arms"][arm]["tasks"]["a"]["scores"].clone();
    assert_eq!(
        json!([scores("candidate"), scores("base")]),
        json!([[[0.25, 0.75], [0.0, 0.0]], [[0.125, 0.625], [0.125, 0.625]]])
    );
}

#[test]
fn a_check_that_does_not_apply_is_no_part_of_either_score() {
    for scoring in ["all", "share"] {
        let lab = scripted(&[]);
        lab.write(
            "tasks/t.yaml",
            "prompt: t 1 0\nsamples: 1\nchecks: {command_before: {first: a, then: ^never}}",
        );
        lab.run(&format!("run --scoring {scoring}")).exits(0);
        assert_eq!(pick(&headline(&lab), "tasks/0/passed tasks/0/missing"), json!([[1, 1], [0, 0]]));
    }
}
