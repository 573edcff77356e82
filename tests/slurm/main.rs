//! `run --slurm` on a real one-node Slurm, which `scripts/test-slurm` starts. The agent is a stand-in.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a panic is how a test fails")]

#[path = "../support/mod.rs"]
mod support;

use std::process::{Child, Command};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use support::*;

const KEY: &str = "made-up-key-for-slurm";

/// Its agent can read `gate`, and a task can wait until that has a file.
fn cluster_lab() -> Lab {
    assert!(std::env::var_os("SLURM_CONF").is_some(), "run this suite with scripts/test-slurm");
    let lab = Lab::new();
    lab.write("agent", include_str!("../fixtures/fake-claude"));
    lab.write("gate/.keep", "");
    lab
}

/// It has made a tool call by the time that it waits, so a death would count against it.
fn waiting(lab: &Lab, id: &str) -> Value {
    let wait = format!("until [[ -e {}/open ]]; do sleep 0.05; done", lab.path("gate").display());
    task(id, &format!("fake: run echo waiting\nfake: run {wait}\nfake: run touch done"))
}

fn with_slurm(mut command: Command) -> Command {
    command.env("SLURM_CONF", std::env::var_os("SLURM_CONF").unwrap()).env("ANTHROPIC_API_KEY", KEY);
    command
}

fn run(lab: &Lab, args: &str) -> Command {
    with_slurm(lab.command(&format!("run --sandbox bubblewrap --allow-read ../gate --jobs 1 {args}")))
}

fn slurm(lab: &Lab, line: &str) -> String {
    with_slurm(lab.program("bash")).args(["-ec", line]).finish().exits(0).stdout
}

/// The ids of the array's tasks that may still run.
fn live(lab: &Lab) -> Vec<String> {
    slurm(lab, "squeue --noheader --array --format %i").lines().map(String::from).collect()
}

fn is_waiting(lab: &Lab, shard: u32) -> bool {
    let streams = format!("cat ../out/slurm/{shard}/runs/*/*/*/stream.jsonl 2>/dev/null || true");
    lab.sh(&streams).contains("until")
}

/// Two shards, each with its first trial under way.
fn started(lab: &Lab) -> Child {
    heed(Signal::SIGINT);
    heed(Signal::SIGHUP);
    lab.add(&waiting(lab, "t"));
    let runner = run(lab, "--slurm 2 --samples 2").spawn().unwrap();
    wait_until("both shards are at work", || is_waiting(lab, 1) && is_waiting(lab, 2));
    runner
}

fn grades(lab: &Lab, batch: &str) -> Vec<Value> {
    let grade = |record: &Value| {
        ["task", "arm", "sample", "outcome", "passed", "checks"].map(|key| record[key].clone())
    };
    lab.json(&format!("{batch}/results.json"))
        .as_array()
        .unwrap()
        .iter()
        .map(|record| json!(grade(record)))
        .collect()
}

#[test]
fn four_shards_with_one_requeued_give_the_grades_of_a_local_run() {
    let lab = cluster_lab();
    // Each passes in the candidate, and makes its first mistake in the base.
    for (_, bytes) in contents(format!("{ROOT}/tests/fixtures/v1-tasks").as_ref()) {
        let mut task: Value = serde_json::from_slice(&bytes).unwrap();
        let script = |lines: &Value| {
            lines.as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect::<Vec<_>>().join("; ")
        };
        let [good, bad] = [&task["oracle"]["good"], &task["oracle"]["bad"][0]["commands"]].map(script);
        let advised = r#"grep -qs Always "$plugin/skills/habits/SKILL.md""#;
        task["prompt"] = format!("fake: quiet if {advised}; then {good}; else {bad}; fi").into();
        lab.add(&task);
    }
    lab.add(&waiting(&lab, "zz-last"));
    let runner = run(&lab, "--slurm --samples 2 --json").spawn().unwrap();
    // The seventh cell is that of the third shard, which by then has finished one.
    wait_until("the third shard waits", || is_waiting(&lab, 3));
    let finished = contents(&lab.path("out/slurm/3/runs/push-diverged-branch"));
    let third = live(&lab).into_iter().find(|id| id.ends_with("_3")).unwrap();
    slurm(&lab, &format!("scontrol requeue {third}"));
    wait_until("it is queued again", || {
        slurm(&lab, &format!("squeue -h -j {third} -o %T")).trim() == "PENDING"
    });
    lab.write("gate/open", "");
    // Slurm would hold it for two minutes.
    slurm(&lab, &format!("scontrol update JobId={third} StartTime=now"));
    let analysis = runner.finish().exits(0).says("submitted 4 shards").json();

    let local = run(&lab, "--fixed --samples 2 --json --out ../local").finish().exits(0).json();
    let same = grades(&lab, "out");
    assert_eq!((same.len(), &same), (28, &grades(&lab, "local")));
    assert!([true, false].iter().all(|passed| same.iter().any(|grade| grade[4] == *passed)));
    for key in ["verdict", "difference", "interval", "p_exact"] {
        assert_eq!(analysis["comparisons"][0][key], local["comparisons"][0][key]);
    }
    assert_eq!(lab.sh("cat ../out/runs/*/*/*/attempts/*/attempt.json | grep -c '\"interrupted\"'"), "1\n");
    let kept = contents(&lab.path("out/runs/push-diverged-branch"));
    assert!(finished.len() > 10 && finished.iter().all(|(_, old)| kept.iter().any(|(_, new)| new == old)));
    assert!(!lab.path("out/slurm/3").exists() && !lab.path("out/slurm/job.json").exists());
    assert_eq!(lab.sh(&format!("grep -rl {KEY} ../out || true")), "");
    lab.bare("regrade ../out").finish().exits(0);
    assert_eq!(grades(&lab, "out"), same);
    println!("simulated: all {} grades of four shards, one requeued, are those of a local run", same.len());
}

#[test]
fn ctrl_c_cancels_the_job_and_the_batch_resumes() {
    let lab = cluster_lab();
    let runner = started(&lab);
    signal(&runner, Signal::SIGINT);
    runner.finish().exits(130).says("cancelling the job").says("--slurm 2");
    assert_eq!((live(&lab).len(), lab.records().len()), (0, 0));
    lab.write("gate/open", "");
    with_slurm(lab.bare("run --sandbox auto --resume --slurm 2")).finish().exits(0);
    assert!(lab.records().iter().map(|record| &record["passed"]).eq([true; 4].iter()));
}

#[test]
fn a_lost_terminal_leaves_the_job_and_any_resume_follows_it() {
    for loss in [Signal::SIGHUP, Signal::SIGKILL] {
        let lab = cluster_lab();
        let runner = started(&lab);
        signal(&runner, loss);
        assert_eq!(runner.finish().stderr.contains("to follow it again"), loss == Signal::SIGHUP);
        assert_eq!(live(&lab).len(), 2);
        lab.bare("batches").finish().exits(0).prints("running");
        with_slurm(lab.bare("run --sandbox auto --resume --target t"))
            .finish()
            .exits(2)
            .says("after seeing results");
        // With no --slurm and no key, and yet nothing runs here.
        let again = with_slurm(lab.bare("run --sandbox auto --resume"))
            .env_remove("ANTHROPIC_API_KEY")
            .spawn()
            .unwrap();
        lab.write("gate/open", "");
        again.finish().exits(0).says("this batch has a job with Slurm");
        assert_eq!(lab.records().len(), 4);
        assert_eq!(lab.sh("find ../out -name attempts"), "");
    }
}

#[test]
fn the_cap_holds_across_shards_and_a_higher_one_goes_on() {
    let lab = cluster_lab();
    lab.add(&task("t", "fake: run touch done"));
    let flags = "--slurm --samples 8 --max-budget-usd 0.03 --json";
    let ran = run(&lab, &format!("{flags} --max-total-usd 0.25")).finish().exits(3);
    let ran = ran.says("this shard's part of the cap").says("--slurm 4 --max-total-usd DOLLARS");
    let spent = ran.json()["spend"]["usd"].as_f64().unwrap();
    assert!((0.2..0.28).contains(&spent), "{spent}");
    let analysis = run(&lab, &format!("{flags} --max-total-usd 5")).finish().exits(0).json();
    // Each trial and the calibration were paid for once.
    assert!((analysis["spend"]["usd"].as_f64().unwrap() - (0.02 + 16.0 * 0.029)).abs() < 1e-9);
}

#[test]
fn runs_that_are_enough_for_all_are_enough_for_each_shard() {
    let lab = cluster_lab();
    lab.add(&task("t", "fake: run touch done"));
    let judge = "--judge-url http://127.0.0.1:9/v1 --judge-key-env pasted-key";
    run(&lab, &format!("--slurm 4 --samples 5 --max-runs 11 {judge}")).finish().exits(0);
    assert!(!lab.read("out/slurm/job.sh").contains("pasted-key"));
}

#[test]
fn screening_gets_jobs_of_its_own() {
    let lab = cluster_lab();
    lab.add(&task("aim", "fake: run touch done"));
    lab.add(&task("guard", r#"fake: quiet grep -qs Always "$plugin/skills/habits/SKILL.md" || touch done"#));
    let ran = run(&lab, "--slurm --samples 4 --target aim --json").finish().exits(0);
    assert_eq!(ran.stderr.matches("submitted").count(), 3, "the rounds, and the two stages of screening");
    assert_eq!(ran.json()["comparisons"][0]["screening"][0]["confirmed"], true);
}

#[test]
fn a_job_that_is_refused_or_never_runs_is_no_result() {
    let lab = cluster_lab();
    lab.add(&task("t", "fake: run touch done"));
    run(&lab, "--slurm --sbatch=--partition=nowhere").finish().exits(2).says("invalid partition");
    assert!(!lab.path("out/slurm/job.json").exists());

    let runner = run(&lab, "--slurm --sbatch=--hold").spawn().unwrap();
    wait_until("the job is held", || !live(&lab).is_empty());
    slurm(&lab, &format!("scancel {}", live(&lab).join(" ")));
    runner.finish().exits(3).says("shard 1/1 left 2 trials: it has no log");
}

#[test]
fn a_stored_job_of_format_1_is_still_taken_in() {
    let lab = cluster_lab();
    lab.sh(&format!("tar -xzf {ROOT}/tests/fixtures/shards-format-1.tar.gz -C .."));
    with_slurm(lab.program(BINARY)).args(["run", "--resume", "../shards/with-job"]).finish().exits(0);
    assert_eq!(grades(&lab, "shards/with-job"), grades(&lab, "shards/merged"));
}
