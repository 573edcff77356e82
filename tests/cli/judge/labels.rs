//! `annotate`. These labels are made up for the test, and so are marked synthetic.

use super::*;
use crate::script::pick;

/// Two rounds in which the judge passes `clear`, beside a check that needs no judge.
fn judged_batch() -> Lab {
    let lab =
        lab_with(&["true"], json!([judged("clear", "It is clear."), { "id": "quiet", "path_absent": "x" }]));
    stand_in_judges(&lab);
    lab.run("run --fixed --samples 2").exits(0);
    lab
}

fn annotate(lab: &Lab, args: &str) -> Ran {
    lab.bare(&format!("annotate --source synthetic {args}")).finish()
}

#[test]
fn labels_are_upserted_and_the_judge_is_held_to_them() {
    let lab = judged_batch();
    annotate(&lab, "--agreement").exits(2).says("there are no labels");
    annotate(&lab, "t/base/1 --assertion clear=fail").exits(0).prints("Added");
    let again =
        "../out/runs/t/base/1 --assertion clear=pass:0.9 --assertion quiet=fail --split test --tag b,test,b";
    annotate(&lab, again).exits(0).prints("Replaced");
    annotate(&lab, "../out t/base/2 --assertion clear=pass --label pass").exits(0);
    annotate(&lab, "t/candidate/1 --assertion clear=fail --label fail --feedback 'too long'").exits(0);

    let labels = lab.json("out/labels.json")["labels"].clone();
    assert_eq!(labels.as_array().unwrap().len(), 3);
    assert_eq!(
        pick(&labels[0], "runDir tags expected/assertions/0/score"),
        json!(["runs/t/base/1", ["test", "b"], 0.9])
    );
    let report = annotate(&lab, "--agreement --json").exits(0).json();
    let keys = "checks/agreed checks/of checks/wrongly_passed checks/kappa trials/agreed trials/of";
    assert_eq!(pick(&report["sources"]["synthetic"], keys), json!([2, 3, 1, 0.0, 1, 2]));
    let text = annotate(&lab, "--agreement").exits(0).prints("synthetic labels (simulated)");
    text.prints("67% (95% interval 21% to 94%)").prints("t/candidate/1 clear: labelled fail, graded pass");

    set_task(&lab, &["true"], json!({ "checks": [judged("moved", "It is clear.")] }));
    lab.run("--regrade").exits(0);
    let text = annotate(&lab, "--agreement").exits(0).prints("t/candidate/1 moved: labelled fail");
    assert!(!text.stdout.contains("Reworded"));
}

#[test]
fn a_bad_label_is_refused_and_loses_none() {
    let lab = judged_batch();
    annotate(&lab, "t/base/1 --label pass --out sets/all.json --rubric tasks/t.json").exits(0);
    let label = lab.json("repo/sets/all.json")["labels"][0].clone();
    assert_eq!(pick(&label, "runDir rubricPath"), json!(["../../out/runs/t/base/1", "../../tasks/t.json"]));
    let before = lab.read("repo/sets/all.json");
    lab.write("other.json", r#"{"id": "other"}"#);
    for (args, says) in [
        ("t/base/1", "--label, --score or --assertion"),
        ("t/base/9 --label pass", "no graded trial t/base/9"),
        ("nonsense --label pass", "TASK/ARM/N"),
        ("t/base/1 --assertion claer=pass", "did you mean `clear`?"),
        ("t/base/1 --assertion clear=pass --assertion clear=fail", "twice"),
        ("t/base/1 --score 2", "from 0 to 1"),
        ("t/base/1 --label pass --rubric other.json", "is for `other`"),
    ] {
        annotate(&lab, &format!("{args} --out sets/all.json")).exits(2).says(says);
    }
    annotate(&lab, "t/base/1 --label pass --out README.md")
        .exits(2)
        .says("README.md is not a file of labels");
    assert_eq!((lab.read("repo/sets/all.json"), lab.read("repo/README.md")), (before, "# tidy\n".to_owned()));
}

/// Never regenerate this sample: it is what a release wrote.
#[test]
fn stored_labels_of_format_1_open_whole_however_they_were_saved() {
    let (lab, sample) = (judged_batch(), include_str!("../../fixtures/labels-format-1.json"));
    lab.write("out/labels.json", format!("\u{feff}{}", sample.replace('\n', "\r\n")));
    annotate(&lab, "t/base/2 --score 0.5").exits(0);
    let stored: Value = serde_json::from_str(sample).unwrap();
    assert_eq!(lab.json("out/labels.json")["labels"][0], stored["labels"][0]);
    annotate(&lab, "--agreement").exits(0).prints("1 of 1");
}
