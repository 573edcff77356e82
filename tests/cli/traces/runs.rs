//! The folder of a run, and its report.

use std::path::Path;

use super::*;

fn labels(lab: &Lab) -> Vec<String> {
    let manifest = lab.json(&format!("{RUN}/manifest.json"));
    manifest["snapshots"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["label"].as_str().unwrap().into())
        .collect()
}

/// A different count of rows makes it a different snapshot.
fn capture(lab: &Lab, label: &str, count: usize, latency: u32) {
    lab.capture(label, &rows(&[(count, json!({ "latency_ms": latency }))]), "");
}

#[test]
fn a_label_is_one_file_and_the_manifest_keeps_the_order_of_capture() {
    let lab = Lab::new();
    for label in [" Release #1 (new)! ", "../../Up", "b", "release_1_new"] {
        lab.traces(&format!("capture --input - --label '{label}'")).exits(0);
    }
    assert_eq!(labels(&lab), [".._.._up", "b", "release_1_new"]);
    assert!(lab.path(&format!("{RUN}/snapshots/.._.._up.json")).exists());
    assert_eq!(contents(&lab.path("kept")).len(), 5, "three snapshots, the manifest and its lock");
    lab.traces("compare --before B --after 'Release 1 new'").exits(0);
    lab.traces("compare --before b --after b --run-id other").exits(2);
}

#[test]
fn captures_at_the_same_time_are_all_listed() {
    let lab = Lab::new();
    let start =
        |n| lab.bare(&format!("traces capture --input - --label n{n} --output-dir ../kept")).spawn().unwrap();
    let children: Vec<_> = (0..8).map(start).collect();
    children.into_iter().for_each(|child| drop(child.finish().exits(0)));
    assert_eq!(labels(&lab).len(), 8);
}

#[test]
fn by_default_a_run_belongs_to_its_repository_and_leaves_it_clean() {
    let lab = Lab::new();
    let capture = |label: &str, folder: &str| {
        let mut command = lab.bare(&format!("traces capture --input - --label {label} --json"));
        command
            .current_dir(lab.path(folder))
            .finish()
            .exits(0)
            .says("home/.local/state/pairtrial/traces/")
            .json()
    };
    let sha = lab.sh("git rev-parse HEAD");
    assert_eq!(capture("before", "repo")["git"], json!({ "sha": sha.trim(), "dirty": false }));
    assert_eq!(capture("after", "tmp")["git"], json!({ "sha": null, "dirty": null }));
    lab.bare("traces compare").finish().exits(2).says("no snapshot `after`");
    assert_eq!(lab.sh("git status --porcelain; touch new"), "");
    assert_eq!(capture("after", "repo/skills")["git"]["dirty"], true);
    lab.bare("traces compare").finish().exits(0);
}

#[test]
fn a_report_takes_the_whole_and_then_each_tranche_by_number() {
    let lab = Lab::new();
    capture(&lab, "overall_start", 20, 1000);
    lab.traces("report --enforce").exits(5).prints("`overall_start` is compared with itself");
    capture(&lab, "tranche10_before", 21, 1000);
    lab.traces("report --enforce").exits(5).prints("Inconclusive: there is no snapshot `tranche10_after`.");
    capture(&lab, "tranche10_after", 22, 1000);
    let report = lab.traces("report --enforce --json").exits(0).json();
    assert_eq!(report["comparisons"][0]["after"]["label"], "tranche10_after");

    capture(&lab, "overall_end", 20, 500);
    capture(&lab, "tranche2_after", 20, 3000);
    capture(&lab, "tranche2_before", 20, 1000);
    lab.traces("report").exits(0).prints("Failed: in tranche2, ").prints("tranche2:latency_p95_ms");
    let ran = lab.traces("report --enforce --json").exits(4);
    let moved = |key: &str| [50, 95, 99].map(|percent| format!("{key}:latency_p{percent}_ms"));
    holds(
        &ran.json(),
        json!({
            "format": 1, "passed": false,
            "comparisons": [{ "key": "overall", "after": { "label": "overall_end" } }, { "key": "tranche2" }, { "key": "tranche10" }],
            "summary": { "significant_improvements": moved("overall"), "significant_regressions": moved("tranche2") },
        }),
    );
    let saved = ran.stderr.trim().strip_prefix("report: ../").unwrap();
    assert!(saved.starts_with(&format!("{RUN}/reports/report-")));
    assert_eq!(lab.json(saved), ran.json());
}

#[test]
fn a_report_without_a_start_is_inconclusive() {
    let lab = Lab::new();
    capture(&lab, "before", 20, 1000);
    lab.traces("report --enforce")
        .exits(5)
        .prints("no snapshot `overall_start`")
        .prints("This run has before.");
}

/// Never regenerate this sample: it is what a release wrote. A new format gets a sample beside it.
#[test]
fn a_stored_run_of_format_1_opens_reports_and_grows() {
    let (lab, sample) = (Lab::new(), fixture("run-format-1"));
    let mut stored = Value::Null;
    for (path, content) in contents(Path::new(&sample)) {
        let below = path.strip_prefix(&sample).unwrap();
        lab.write(&format!("kept/sample/{}", below.display()), &content);
        if below.starts_with("reports") {
            stored = serde_json::from_slice(&content).unwrap();
        }
    }
    stored.as_object_mut().unwrap().retain(|key, _| !key.starts_with("created_"));
    holds(&lab.traces("report --run-id sample --superiority-gate --json").exits(0).json(), stored);

    let again = format!("capture --run-id sample --input '{}' --label again --json", fixture("before.jsonl"));
    let mut snapshot = lab.json("kept/sample/snapshots/overall_start.json");
    let varies = ["label", "captured_at", "captured_by", "input", "git", "format"];
    snapshot.as_object_mut().unwrap().retain(|key, _| !varies.contains(&key.as_str()));
    holds(&lab.traces(&again).exits(0).json(), snapshot);
    assert_eq!(lab.json("kept/sample/manifest.json")["snapshots"].as_array().unwrap().len(), 3);
}
