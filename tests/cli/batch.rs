//! A batch's plan, folder, order and output.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

fn trial_names(records: &[Value]) -> Vec<String> {
    records.iter().map(|r| format!("{}/{}/{}", r["task"], r["arm"], r["sample"]).replace('"', "")).collect()
}

#[test]
fn the_flag_only_form_runs_three_arms_and_prints_the_reports_path() {
    let lab = Lab::with_prompt("fake: run git --version");
    lab.agent(&format!("grep -qs '{SENTENCE}' \"$plugin\"/skills/*/SKILL.md && also run touch done"));
    let ran = lab.run("--samples 4").exits(0);
    assert_eq!(ran.stdout, format!("{}\n", lab.path("out/report.md").display()));
    assert_eq!(ran.stderr.lines().filter(|line| line.starts_with('[')).count(), 12);
    assert_eq!(lab.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for file in
        ["plan", "analysis", "integrity", "canary-calibration", "arms/base.manifest", "runs/t/off/1/evidence"]
    {
        assert_eq!(lab.json(&format!("out/{file}.json"))["format"], 1, "{file}");
    }
    assert_eq!(lab.json("out/integrity.json"), json!({ "format": 1, "unchanged": true, "changed": {} }));
    assert_eq!(lab.json("out/canary-calibration.json")["fired"], true);
    assert!(lab.path("out/runs/t/candidate/4/world/app/done").exists() && !lab.path("out/live").exists());

    let record = lab.record("t/candidate/2");
    let expected = json!({
        "format": 1, "task": "t", "arm": "candidate", "treatment": "full", "sample": 2, "valid": true,
        "plan_hash": lab.json("out/plan.json")["hash"], "invalid_reasons": [], "suspect_paths": [],
        "outcome": "graded", "passed": true, "tokens": null, "cost_usd": 0.038, "turns": 3, "continuations": 0,
        "exit_code": 0, "max_utilization": null, "skills_invoked": [], "bash_commands": 2, "result_excerpt": "OK",
        "checks": { "done": { "result": "pass", "detail": "app/done exists" } },
        "isolation": { "hooks": [], "failed_hooks": [], "model": "claude-opus-5-5", "plugins": ["tidy"], "used_login": false },
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(record.get(key), Some(value), "{key}");
    }
    for key in ["graded_by", "seconds", "canary", "snapshot", "plugin_dir", "sandbox"] {
        assert!(!record[key].is_null(), "{key}");
    }
    for key in ["timed_out", "cleanup_confirmed", "export_changes", "session_files", "evidence_version"] {
        assert!(!record["run"][key].is_null(), "{key}");
    }
    has(
        &lab.read(&format!("out/runs/t/candidate/2/{}", record["run"]["transcripts"][0].as_str().unwrap())),
        "summary",
    );
    assert_eq!(lab.record("t/base/1")["treatment"], "reference");
    assert!(lab.records().contains(&record));

    let analysis = lab.json("out/analysis.json");
    let headline = &analysis["comparisons"][0];
    assert_eq!(
        analysis["trials"],
        json!({ "planned": 12, "recorded": 12, "scored": 12, "valid": 12, "apart": 0 })
    );
    assert_eq!(
        (&headline["arm"], &headline["against"], &headline["rounds"]),
        (&json!("candidate"), &json!("base"), &json!(4))
    );
    let check = &headline["tasks"][0]["checks"][0];
    assert_eq!(
        (&check["passed"], &check["of"], &check["label"]),
        (&json!([4, 0]), &json!([4, 4]), &json!("separated"))
    );
    assert!((check["p"].as_f64().unwrap() - 2.0 / 70.0).abs() < 1e-12);
    has(
        &lab.read("out/report.md"),
        "| done | primary | 0/4 | 0/4 | 4/4 | separated, p 0.029 | no observed difference, p 1.000 |",
    );
}

#[test]
fn arms_take_turns_to_go_first() {
    let lab = Lab::new();
    let mut longer = task("b", "fake: run true");
    longer["samples"] = 2.into();
    lab.add(&task("a", "fake: run true"));
    lab.add(&longer);
    let ran = lab.run("--jobs 1 --arms candidate,off,base").exits(0);
    let order =
        "a/off/1 a/base/1 a/candidate/1 b/base/1 b/candidate/1 b/off/1 b/candidate/2 b/off/2 b/base/2";
    let started: Vec<&str> =
        ran.stderr.lines().filter(|l| l.starts_with('[')).filter_map(|l| l.split(' ').nth(1)).collect();
    assert_eq!(started.join(" "), order);
    assert_eq!(trial_names(&lab.records()).join(" "), order);
}

#[test]
fn a_plan_needs_no_agent_and_writes_nothing() {
    let lab = Lab::with_prompt("p");
    let before = contents(&lab.path(""));
    lab.run("--dry-run --claude nowhere --samples 5").exits(0).prints("15 planned").prints("candidate");
    lab.run("--dry-run --samples 1000").exits(0).says("--max-runs is 60");
    let plan = lab.run("plan --json --samples 5").exits(0).json();
    assert_eq!(plan["runs"], 10);
    assert_eq!(
        plan["arms"]["base"],
        json!({ "ref": "base", "commit": lab.sh("git rev-parse base").trim(), "skills": ["habits"] })
    );
    let checks = json!([{ "id": "done", "kind": "path_present" }]);
    let tasks = json!([{ "id": "t", "source": "../tasks/t.json", "prompt": "p", "checks": checks, "unsupported": [] }]);
    assert_keeps(&plan["tasks"], &tasks);
    assert_eq!(contents(&lab.path("")), before);
    assert!(!lab.path("out").exists());
}

#[test]
fn bad_flags_are_refused_before_anything_is_made() {
    let lab = Lab::with_prompt("p");
    lab.sh("git worktree add -q --detach ../linked; ln -s repo ../alias");
    for (args, says) in [
        ("--base candidat", "did you mean `candidate`?"),
        ("--base=--all", "no such commit"),
        ("--arms off,off", "names off twice"),
        ("--arms of", "names `of`, which is no arm; did you mean `off`?"),
        ("--samples 1001", "1..=1000"),
        ("--samples 20", "61 runs are still to do"),
        ("--max-budget-usd NaN", "above 0"),
        ("--stop-util 90", "up to 1"),
        ("--jobs 0", "--jobs"),
        ("--effort huge", "xhigh"),
        ("--claude ../nowhere", "install Claude Code"),
        ("--repo ../home", "--repo ../home"),
        ("--pass-env UNSET", "is not set"),
        ("--pass-env HOME", "its own HOME"),
        ("--out inside", "inside the checkout"),
        ("--out ../linked/x", "inside the checkout"),
        ("--out ../alias/new/../x", "inside the checkout"),
        ("--out ../agent", "cannot use the folder"),
        ("--dry-run --regrade", "cannot be used with"),
        ("plan --regrade", "leave one out"),
        ("--report-only", "there is no batch"),
    ] {
        lab.run(args).exits(2).says(says);
    }
    lab.bare("--candidate candidate --suite ../tasks").finish().exits(2).says("add --base REF");
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());
}

#[test]
fn a_folder_that_is_not_ours_is_never_written_to() {
    for file in ["notes.txt", "plan.json", ".hidden"] {
        let lab = Lab::with_prompt("p");
        lab.write(&format!("out/{file}"), r#"{"format": 1}"#);
        let state = || (contents(&lab.path("out")), lab.path("out").metadata().unwrap().permissions());
        let before = state();
        for form in ["run", "--regrade", "--report-only", "run --resume"] {
            lab.run(form).exits(2).says("; name ");
        }
        assert_eq!(state(), before);
    }
}

#[test]
fn the_plan_is_frozen_but_rounds_can_be_added() {
    let lab = Lab::with_prompt("fake: run true");
    lab.run("run").exits(0);
    lab.run("run --model other").exits(2).says("differs in --model");
    lab.run("run --timeout 5").exits(2).says("the timeout of t");
    lab.run("run --base candidate").exits(2).says("the files of base");
    lab.run("run --resume --model other").exits(2).says("--model differs");
    lab.run("run").exits(0).says("nothing was run");
    lab.script("real", "echo '2.0.0 (Claude Code)'");
    for more in ["", "--samples 2"] {
        lab.run(&format!("run --claude ../real {more}")).exits(2).says("is another agent");
    }
    assert_eq!(lab.calls(), 2);

    // Another commit with the same files is the same plan.
    lab.sh("git commit -q --allow-empty -m more");
    lab.run("run --candidate main --samples 3").exits(0).says("rounds raised from 1 to 3");
    assert_eq!((lab.calls(), lab.read("calibrations").len()), (6, 1));
    has(&lab.read("out/report.md"), "rounds raised from 1 to 3");
    lab.run("run --samples 2").exits(2).says("cannot be taken back");
    lab.run("run").exits(0).prints("6 of 6");

    lab.write("out/plan.json", lab.read("out/plan.json").replace("fake: run true", "another prompt"));
    lab.bare("report ../out").finish().exits(2).says("was edited");
}

#[test]
fn repeating_a_command_resumes_and_resume_ignores_later_edits() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent("also run cat \"$plugin/README.md\"");
    lab.write("repo/README.md", "uncommitted");
    let command = "run --fixed --base base --suite ../tasks --claude ../agent --samples 3 --max-runs 3";
    lab.bare("report").finish().exits(2).says("has no batch yet");
    lab.bare(command).finish().exits(3).says("reached --max-runs 3").prints("Incomplete: 2 of 6");
    lab.bare(command).finish().exits(3).prints("Incomplete: 5 of 6");

    lab.write("repo/README.md", "edited since");
    let plan = lab.bare(&command.replacen("run", "plan", 1)).finish().exits(0);
    plan.says("this is a new batch").says("the files of candidate, README.md");
    lab.bare("run --smoke --suite ../tasks --claude ../agent").finish().exits(0);
    std::fs::remove_dir_all(lab.path("tasks")).unwrap();
    lab.bare("run --resume --samples 4").current_dir(lab.path("repo/skills")).finish().exits(0);
    assert_eq!(lab.calls(), 9);
    let streams = contents(&lab.path("home/.local/state/pairtrial"));
    let (_, last) = streams.iter().find(|(path, _)| path.ends_with("candidate/4/stream.jsonl")).unwrap();
    has(&String::from_utf8_lossy(last), "uncommitted");
    assert_eq!(lab.bare("report --json").finish().exits(0).json()["trials"]["recorded"], 8);
}

#[test]
fn one_runner_holds_a_batch_and_others_may_only_read() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent("until [[ -e $lab/go ]]; do sleep 0.02; done");
    let first = lab.command("run").spawn().unwrap();
    wait_until("a trial starts", || lab.calls() > 0);
    for form in ["run", "--regrade", "--report-only"] {
        lab.run(form).exits(2).says("locked by another pairtrial");
    }
    lab.bare("report ../out").finish().exits(3).prints("Incomplete: 0 of 2");
    assert!(!lab.path("out/report.md").exists());
    lab.write("go", "");
    first.finish().exits(0);
}

#[test]
fn smoke_is_one_round_of_the_candidate_with_its_reasons() {
    let lab = Lab::with_prompt("fake: run ls\nfake: run false");
    let ran = lab.bare("run --smoke --suite ../tasks --claude ../agent").finish().exits(0);
    ran.prints("t/candidate/1: fail: done")
        .prints("$ false  (failed)")
        .prints("> OK")
        .prints("app/done does not exist");
    assert_eq!(lab.calls(), 1);
}

#[test]
fn reports_go_to_stdout_or_a_new_file() {
    let lab = Lab::with_prompt("fake: run true");
    let analysis = lab.run("run --json").exits(0).json();
    assert_eq!(analysis, lab.json("out/analysis.json"));
    assert_eq!(lab.bare("report --format json").finish().exits(0).json(), analysis);
    let report = lab.read("out/report.md");
    std::fs::remove_file(lab.path("out/report.md")).unwrap();
    lab.bare("--report-only --out ../out").finish().exits(0).prints("out/report.md");
    lab.bare("report --output ../copy.md").finish().exits(0);
    assert_eq!((lab.read("out/report.md"), lab.read("copy.md")), (report.clone(), report));
    lab.bare("report --output ../copy.md").finish().exits(2).says("already exists");
}

#[test]
fn closed_pipes_do_not_stop_a_batch() {
    let lab = Lab::with_prompt("fake: run true");
    let mut child = lab.command("run").spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(lab.records().len(), 2);
}

#[test]
fn a_log_that_grows_in_the_working_tree_does_not_stop_its_export() {
    let lab = Lab::with_prompt("fake: run true");
    lab.sh(&format!("'{BINARY}' run {} --candidate . > run.log 2>&1", Lab::USUAL));
    assert_eq!(lab.json("out/integrity.json")["unchanged"], true);
}

#[test]
fn run_warns_of_a_check_that_its_oracle_shows_to_be_wrong() {
    let (lab, mut task) = (Lab::new(), task("t", "fake: run true"));
    task["checks"][0]["path"] = "done".into();
    lab.add(&task);
    lab.run("run").exits(0).says("a check may be wrong, as its oracle fails: t good");
}
