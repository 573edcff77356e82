//! `compare`, of two batches or against a baseline file.

use serde_json::json;

use crate::script::*;
use crate::support::*;

fn batches(lab: &Lab, flags: &str, names: &[&str]) {
    for name in names {
        lab.run(&format!("run --fixed --jobs 1 {flags} --out ../{name}")).exits(0);
    }
}

fn compare(lab: &Lab, args: &str) -> Ran {
    lab.bare(&format!("compare {args}")).finish()
}

#[test]
fn a_later_batch_is_tested_against_an_earlier_one_with_a_warning() {
    // Three batches of five: 5, 4 and 0 passes.
    let lab = scripted(&[("t", "1111111110", "0"), ("same", "1", "0")]);
    batches(&lab, "--arms candidate --samples 5", &["a", "b", "c"]);
    let before = contents(&lab.path("a"));
    compare(&lab, "../a ../b").exits(0).says("ran at different times").prints("Inconclusive");
    let found = compare(&lab, "../a ../c --json").exits(4).json();
    assert_eq!(pick(&found, "format complete gates/0/result"), json!([1, true, "not_met"]));
    assert_eq!(
        pick(&found["comparisons"][0], "verdict difference tasks/1/passed tasks/1/flag"),
        json!(["worse", -0.5, [0, 5], "worse"])
    );
    compare(&lab, "../c ../a").exits(0).prints("Better");

    compare(&lab, "../a ../b --tolerance 0.2").exits(0);
    compare(&lab, "../a ../b --pass-rate-tolerance 0.19").exits(4).prints("t fell by more than 19 points");
    compare(&lab, "../a ../b --tolerance 5").exits(2).says("write 5 points as 0.05");
    assert_eq!(contents(&lab.path("a")), before);

    lab.bare("report ../a --output baseline.json").finish().exits(0);
    lab.write(
        "repo/saved.json",
        format!("\u{feff}{}\r\n", lab.read("repo/baseline.json").replace('\n', "\r\n")),
    );
    assert_eq!(compare(&lab, "saved.json ../c --json").exits(4).json()["comparisons"], found["comparisons"]);
}

#[test]
fn what_cannot_be_compared_is_named_and_never_passes() {
    let lab = scripted(&[("both", "10", "0"), ("extra", "1", "0")]);
    batches(&lab, "--arms candidate --tasks both", &["a", "fell"]);
    batches(&lab, "--arms candidate", &["wider"]);
    for pair in ["../a ../wider", "../wider ../a"] {
        compare(&lab, pair).exits(2).says("../wider has extra, which ../a lacks");
    }
    compare(&lab, "../nowhere README.md")
        .exits(2)
        .says("../nowhere does not exist")
        .says("README.md: expected value at line 1");
    compare(&lab, "../a ../fell --arm base").exits(2).says("has no arm `base`");
    compare(&lab, "../a ../fell").exits(5).prints("too few trials");

    lab.run("run --arms candidate --tasks both --samples 3 --max-runs 2").exits(3);
    let found = compare(&lab, "../fell ../out --json").exits(3).json();
    assert_eq!(
        pick(&found, "comparisons/0/verdict comparisons/0/p_exact gates/0/result"),
        json!(["incomplete", null, "undecided"])
    );

    let mut edited = task("both", "both 1 0");
    edited["setup"] = json!(["mkdir app other"]);
    lab.add(&edited);
    batches(&lab, "--arms candidate --tasks both --model other", &["edited"]);
    compare(&lab, "../a ../edited")
        .exits(0)
        .says("differ between A and B for both")
        .says("the models differ");
}

#[test]
fn a_ship_gates_baseline_blocks_a_fall_of_over_five_points_and_null_is_no_pass() {
    let lab = scripted(&[("t", &first(7), &first(4))]);
    batches(&lab, "--arms off,candidate --samples 10", &["out"]);
    for (treated, delta, code) in [
        (json!(0.75), json!(0.35), 0),
        (json!(0.76), json!(0.3), 4),
        (json!(0.7), json!(0.36), 4),
        (json!(null), json!(null), 5),
        (json!(70), json!(30), 2),
    ] {
        let baseline = json!({
            "fixtureVersion": 1, "targetModel": "claude-opus-5-5", "runsPerArm": 10, "measuredAt": null,
            "harnessSuccessRate": treated, "rawSuccessRate": null, "delta": delta,
        });
        lab.write("repo/expected-baseline.json", baseline.to_string());
        compare(&lab, "expected-baseline.json ../out").exits(code);
    }
}

/// Never regenerate this sample: it is what a release wrote.
#[test]
fn a_stored_baseline_opens_and_a_newer_one_is_refused() {
    let (lab, sample) = (Lab::new(), format!("{ROOT}/tests/fixtures/baseline-format-1.json"));
    let text = std::fs::read_to_string(&sample).unwrap();
    lab.write("repo/copy.json", &text);
    let found = compare(&lab, &format!("'{sample}' copy.json --json")).exits(0).json();
    assert_eq!(found["comparisons"][0]["difference"], 0.0);
    lab.write("repo/copy.json", text.replace(r#""format": 1"#, r#""format": 2"#));
    compare(&lab, &format!("copy.json '{sample}'")).exits(2).says("copy.json has format 2");
}
