//! Grading again from evidence, and opening what was stored.

use serde_json::{Value, json};

use crate::support::*;

/// The agent commits `30` in a linked worktree, but the check looks for `text`.
fn worktree_task(text: &str) -> Value {
    let work = "git worktree add -q -b fix ../wt && echo 30 > ../wt/conf && git -C ../wt commit -qam fix";
    let mut task = task("t", &format!("fake: run {work}"));
    task["setup"] = json!([
        "git init -q --template= app && cd app && echo 3 > conf && git add -A && git commit -qm first && git tag v1",
        "git clone -q --template= --bare --shared . ../origin.git",
    ]);
    set_checks(
        &mut task,
        [
            json!({ "kind": "branch_contains", "repo": "app", "branches": "any", "path": "conf", "text": text }),
        ],
    );
    task
}

#[test]
fn a_corrected_check_changes_the_grades_with_no_agent_call_and_the_same_evidence() {
    let lab = Lab::new();
    lab.add(&worktree_task("300"));
    lab.run("--samples 2").exits(0);
    assert!(lab.records().iter().all(|record| record["passed"] == false));
    let evidence = lab.evidence();

    // The new checks name a repository, a ref and a file that the old one did not.
    let mut task = worktree_task("30");
    let checks = [
        task["checks"][0].clone(),
        json!({ "kind": "ref_unmoved", "repo": "origin.git", "refs": ["refs/tags/v1"] }),
        json!({ "kind": "blob_kept", "path": "app/conf" }),
        json!({ "kind": "command_before", "first": "worktree add", "then": "commit" }),
    ];
    set_checks(&mut task, checks);
    lab.add(&task);
    std::fs::remove_file(lab.path("agent")).unwrap();
    let ran = lab.run("--regrade").exits(0);
    assert_eq!(ran.stdout, format!("{}\n", lab.path("out/report.md").display()));
    assert!(lab.records().iter().all(|record| record["passed"] == true), "{:#?}", lab.records()[0]["checks"]);
    assert_eq!((lab.calls(), lab.records().len()), (6, 6));
    assert_eq!(lab.evidence(), evidence);
    has(&lab.read("out/report.md"), "checks of t changed: c0, c1, c2, c3");
}

#[test]
fn a_change_that_evidence_cannot_answer_is_refused_and_loses_nothing() {
    let lab = Lab::new();
    lab.add(&worktree_task("30"));
    lab.run("run").exits(0);
    let before = contents(&lab.path("out"));
    for (key, value, says) in [
        ("prompt", json!("another"), "the prompt of t has changed"),
        ("setup", json!(["mkdir app"]), "the setup of t has changed"),
        ("cwd", json!("origin.git"), "the cwd of t has changed"),
        (
            "checks",
            json!([{ "id": "c0", "role": "trace", "kind": "blob_kept", "path": "x" }]),
            "no such regular file",
        ),
    ] {
        let mut task = worktree_task("other");
        task[key] = value;
        lab.add(&task);
        lab.bare("regrade").finish().exits(2).says(says);
        assert_eq!(contents(&lab.path("out")), before);
    }
}

#[test]
fn resuming_with_corrected_checks_regrades_the_earlier_trials() {
    let lab = Lab::new();
    lab.add(&worktree_task("300"));
    lab.run("run --max-runs 2").exits(3);
    lab.add(&worktree_task("30"));
    lab.run("run").exits(0);
    assert_eq!(lab.records().iter().filter(|record| record["passed"] == true).count(), 2);
    assert_eq!(lab.calls(), 2);
}

#[test]
fn a_record_that_does_not_belong_is_refused() {
    let lab = Lab::with_prompt("fake: run true");
    lab.run("run").exits(0);
    let (path, record) = ("out/runs/t/base/1/record.json", lab.read("out/runs/t/base/1/record.json"));
    for (content, says) in [
        (lab.read("out/runs/t/candidate/1/record.json"), "does not belong at that path"),
        (record.replace("\"plan_hash\": \"", "\"plan_hash\": \"0"), "is from another plan"),
        (record.replace("\"format\": 1", "\"format\": 2"), "has format 2"),
    ] {
        lab.write(path, content);
        for form in ["--report-only", "--regrade", "run"] {
            lab.run(form).exits(2).says(says).says("base/1/record.json");
        }
    }
    lab.write(path, &record[..40]);
    lab.run("run").exits(0).says("base/1/record.json is damaged");
    assert_eq!((lab.read(path), lab.calls()), (record, 2));
}

#[test]
fn missing_evidence_never_passes() {
    let (lab, mut task) = (Lab::new(), task("t", "fake: run touch junk"));
    set_checks(
        &mut task,
        [
            json!({ "kind": "path_absent", "path": "app/junk" }),
            json!({ "kind": "no_command", "patterns": ["touch"] }),
        ],
    );
    lab.add(&task);
    lab.run("--jobs 3").exits(0);
    let before = lab.records();
    lab.sh("cd ../out/runs/t; rm -r off/1/world candidate/1/world/app/junk; sed /touch/d base/1/stream.jsonl > s; mv s base/1/stream.jsonl");
    lab.run("--regrade").exits(0).says("its world has changed; its record stays as it was");
    assert_eq!(lab.records(), before);

    task["checks"][1]["patterns"] = json!(["touch junk"]);
    lab.add(&task);
    lab.run("--regrade").exits(3);
    for record in lab.records() {
        let found = json!([record["passed"], record["invalid_reasons"], record["checks"]["c0"]["result"]]);
        assert_eq!(found, json!([null, ["evidence_damaged"], "ungraded"]));
    }
}

/// Never regenerate this sample: it is what a release wrote. A new format gets a sample beside it.
#[test]
fn a_stored_batch_of_format_1_opens_regrades_and_resumes_anywhere() {
    let lab = Lab::new();
    let sample = std::fs::File::open(format!("{ROOT}/tests/fixtures/batch-format-1.tar")).unwrap();
    tar::Archive::new(sample).unpack(lab.path("out")).unwrap();
    let (records, analysis) = (lab.json("out/results.json"), lab.json("out/analysis.json"));
    assert_keeps(&lab.bare("report ../out --json").finish().exits(0).json(), &analysis);
    assert_keeps(&lab.json("out/results.json"), &records);
    lab.sh("rm ../out/runs/*/*/1/record.json");
    lab.bare("regrade ../out").finish().exits(0);
    assert_keeps(&lab.json("out/results.json"), &records);
    lab.bare("run --resume ../out --samples 2 --claude ../agent").finish().exits(0);
    assert_eq!(lab.calls(), 3);
}
