use std::fs::File;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::*;

const RUN: &str = "run --base base --suite ../tasks --claude ../agent";

fn listed(lab: &Lab, flags: &str) -> Vec<Value> {
    lab.bare(&format!("batches --json {flags}")).finish().exits(0).json()["batches"]
        .as_array()
        .unwrap()
        .clone()
}

fn column(lab: &Lab, key: &str) -> Value {
    listed(lab, "").iter().map(|batch| batch[key].clone()).collect()
}

/// A lab with one finished batch, and its folder.
fn with_batch() -> (Lab, PathBuf) {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.bare(RUN).finish().exits(0);
    let folder = listed(&lab, "")[0]["folder"].as_str().unwrap().into();
    (lab, folder)
}

fn backdate(file: &Path, days: u64) {
    File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
}

/// A copy, named by twelve of `digit`, that was last run `days` ago and then changed by `script`.
fn copy(lab: &Lab, folder: &Path, digit: char, days: u64, script: &str) -> PathBuf {
    let copy = folder.with_file_name(digit.to_string().repeat(12));
    lab.sh(&format!("cp -R {0} {1}; cd {1}; {script}", folder.display(), copy.display()));
    backdate(&copy.join("plan.json"), days);
    copy
}

fn hold(folder: &Path) -> File {
    let lock = File::open(folder.join(".lock")).unwrap();
    fs2::FileExt::lock_exclusive(&lock).unwrap();
    lock
}

#[test]
fn the_list_says_how_each_batch_stands() {
    let (lab, first) = with_batch();
    lab.bare(&format!("{RUN} --model other --max-runs 2 --jobs 1 --out ../out")).finish().exits(3);
    copy(&lab, &first, '1', 1, "echo '{' > plan.json");
    copy(&lab, &first, '2', 2, r#"echo '{"format": 99}' > plan.json"#);
    let _held = hold(&copy(&lab, &first, '3', 3, "true"));
    // Killed after it was given more rounds, so its analysis still says that it is complete.
    let killed = copy(
        &lab,
        &first,
        '4',
        4,
        "sed -i.bak 's/\"samples\": 1/\"samples\": 9/' plan.json; rm plan.json.bak",
    );
    backdate(&killed.join("analysis.json"), 5);
    copy(
        &lab,
        &first,
        '5',
        5,
        "sed -i.bak 's/\"simulated\": false/\"simulated\": true/' plan.json; rm plan.json.bak",
    );
    let before = contents(&lab.path("home"));

    let states = ["incomplete", "complete", "damaged", "newer", "running", "incomplete", "complete"];
    assert_eq!(column(&lab, "state"), json!(states));
    let all = listed(&lab, "");
    assert_eq!(json!([all[0]["latest"], all[1]["latest"], all[6]["simulated"]]), json!([true, false, true]));
    let analysis: Value =
        serde_json::from_slice(&std::fs::read(first.join("analysis.json")).unwrap()).unwrap();
    assert_eq!(
        json!([all[1]["arms"], all[1]["verdict"], all[1]["trials"]["recorded"], all[1]["spend_usd"]]),
        json!([["base", "candidate"], "inconclusive", 2, analysis["spend"]["usd"]])
    );
    let ran = lab.bare("batches").finish().exits(0).says("upgrade pairtrial").says("7 batches");
    ran.prints("4 days ago")
        .prints("2/18")
        .prints("newer format")
        .prints("latest, simulated by a stand-in, never pruned");
    assert!(contents(&lab.path("home")) == before);

    lab.bare(&format!("report {}", &all[1]["name"].as_str().unwrap()[..8])).finish().exits(0);
    lab.bare("batches").current_dir(lab.path("home")).finish().exits(2).says("--all");
    lab.sh("git init -q ../other");
    assert_eq!([listed(&lab, "--repo ../other").len(), listed(&lab, "--all").len()], [0, 7]);
}

#[test]
fn pruning_takes_only_what_is_ours_and_done_with() {
    let (lab, first) = with_batch();
    lab.write("mine/plan.json", "mine");
    let mine = lab.path("mine").display().to_string();
    let plain = copy(&lab, &first, '0', 40, &format!("ln -s {mine} runs/t/base/1/world/link"));
    let young = copy(&lab, &first, '1', 2, "true");
    let precious = [
        copy(&lab, &first, '2', 40, "echo > labels.json"),
        copy(&lab, &first, '3', 40, "rm -r analysis.json runs/t/base"),
        copy(&lab, &first, '4', 40, "echo '{' > plan.json"),
    ];
    let running = copy(&lab, &first, '5', 40, "true");
    let _held = hold(&running);
    let noted = copy(&lab, &first, '6', 40, "echo mine > notes.txt");
    let linked_lock = copy(&lab, &first, '7', 40, &format!("rm .lock; ln -s {mine}/lock .lock"));
    let state = first.parent().unwrap();
    lab.sh(&format!(
        "cd {}; cp -R 000000000000 backup; ln -s {mine} 888888888888; mkdir -p 999999999999/x .discarded-0123456789ab/runs",
        state.display()
    ));
    let prune = |flags: &str| lab.bare(&format!("batches prune {flags}")).finish();

    let before = contents(state);
    prune("").exits(2);
    prune("--older-than 30").exits(2).says("such as 12h");
    prune("--older-than 30d").exits(2).says("add --yes");
    prune("--older-than 30d --dry-run").exits(0).prints("would remove 1 batch").says("it has labels");
    for (name, why) in
        [("5555", "it is running"), ("6666", "notes.txt"), ("backup", "not one that pairtrial chose")]
    {
        prune(&format!("0000 {name} --force --yes")).exits(2).says(why);
    }
    prune("888888888888 ../mine .. --force --yes").exits(2).says("3 problems");
    assert!(contents(state) == before);

    let done = prune("--older-than 30d --yes --json").exits(0).json();
    assert_eq!(json!([done["removed"][0]["folder"], done["removed"][1]]), json!([plain, null]));
    prune("--keep 2 --older-than 1d --yes").exits(0).prints("no batch was removed");
    prune("--keep 1 --yes").exits(0);
    assert!(!young.exists() && first.exists() && precious.iter().all(|folder| folder.exists()));
    prune("2222 --yes").exits(0).prints("removed 1 batch");
    prune("--keep 0 --force --yes").exits(0).prints("removed 3 batches");

    let left = lab.sh(&format!("LC_ALL=C ls -A {}", state.display()));
    assert_eq!(left, "555555555555\n666666666666\n777777777777\n888888888888\n999999999999\nbackup\n");
    assert!([running, noted, linked_lock].iter().all(|folder| folder.join("plan.json").exists()));
    assert_eq!(contents(&lab.path("mine")), [(lab.path("mine/plan.json"), b"mine".to_vec())]);
    lab.bare("report").finish().exits(2).says("no batch yet");
}

#[test]
fn a_terminal_is_asked_and_the_batch_before_becomes_the_latest() {
    let (lab, first) = with_batch();
    lab.bare(&format!("{RUN} --model other")).finish().exits(0);
    let second = listed(&lab, "")[0]["name"].as_str().unwrap().to_owned();
    for (answer, code, left) in [("\n", 2, 2), ("y\n", 0, 1)] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut keyboard = File::from(terminal.master);
        keyboard.write_all(answer.as_bytes()).unwrap();
        let mut command = lab.bare(&format!("batches prune {second}"));
        command.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).finish().exits(code);
        assert_eq!(listed(&lab, "").len(), left);
    }
    assert_eq!(json!([column(&lab, "folder"), column(&lab, "latest")]), json!([[first], [true]]));
}

#[test]
fn an_ordinary_user_can_prune_what_is_read_only() {
    let (lab, folder) = with_batch();
    lab.sh(&format!("cd {}; chmod -R a-w arms; chmod 0 runs/t/base/1/world", folder.display()));
    // The binary's own folder may be out of that user's reach.
    let binary = lab.path("pairtrial");
    std::fs::hard_link(BINARY, &binary).or_else(|_| std::fs::copy(BINARY, &binary).map(drop)).unwrap();
    let mut command = lab.program(&binary);
    command.args(["batches", "prune", "--all", "--keep", "0", "--yes"]);
    if nix::unistd::geteuid().is_root() {
        std::fs::set_permissions(lab.path(""), std::fs::Permissions::from_mode(0o755)).unwrap();
        lab.sh("chown -R 65534:65534 ../home");
        command.finish().exits(0).says("belongs to another user");
        command.uid(65534).gid(65534);
    }
    command.finish().exits(0).prints("removed 1 batch");
    assert_eq!(folder.parent().unwrap().read_dir().unwrap().count(), 0);
}

#[test]
fn neither_a_rehearsal_nor_a_smoke_run_takes_the_place_of_a_paid_batch() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.sh("cp ../agent ../stand-in");
    lab.pass_for_real();
    for flags in ["", "--claude ../stand-in --model a", "--smoke", "--claude ../stand-in --model b"] {
        lab.bare(&format!("{RUN} {flags}")).finish().exits(0);
    }
    let all = listed(&lab, "");
    let done = lab.bare("batches prune --keep 1 --yes --json").finish().exits(0).json();
    assert_eq!(json!([done["removed"][0]["name"], done["removed"][1]]), json!([all[2]["name"], null]));

    let earlier = |flags: &str| {
        let plan = lab.bare(&format!("plan --json --base base --suite ../tasks --model b {flags}")).finish();
        plan.exits(0).json()["outlook"]["earlier_batches"].take()
    };
    assert_eq!([earlier("--claude ../stand-in"), earlier("")], [1, 0]);
}
