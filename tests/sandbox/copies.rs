//! A world that is copied must be the one that its setup would have made.

use serde_json::{Value, json};

use crate::support::*;
use crate::{Site, WAYS};

/// Differs in every run of a setup, so trials that have the same were copied.
const MARK: &str = "touch ~/mark; stat -c '%y %i' ~/mark > ~/mark";
const TANGLED: &str = r#"
export GIT_AUTHOR_DATE=2026-01-01T00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00Z
git init -q --bare origin.git
git init -q app && cd app
mkdir -p src empty locked && echo one > src/a && echo two > src/b && echo '#!/bin/sh' > run && chmod 750 run
ln -s src/a near && touch -t 202001010000 src/a src/b run
git add -A && git commit -qm start
git remote add origin "$PWD/../origin.git" && git push -qu origin main
git worktree add -q -b side ../side && git clone -q . ../clone && git clone -q --shared . ../borrower
echo changed > src/b && echo new > staged && git add -N staged
ln -s "$PWD/src" ../far && echo twin > ../one && ln ../one ../two
chmod 500 locked && touch -t 202101010000 empty
git config --global alias.st status && echo left > "$TMPDIR/note"
"#;
/// Plumbing first, as it believes the index, which `git status` would mend.
const SURVEY: &str = r#"{
for r in app side clone borrower; do echo "== $r"; git -C ../$r diff-files --name-only; git -C ../$r diff-index --name-only HEAD;
git -C ../$r st -s; git -C ../$r fsck --no-dangling; git -C ../$r log --format=%H; git -C ../$r fetch -q; done;
git worktree list; git worktree remove ../side; git push origin side; ls ../far/; readlink ../far;
echo more >> ../one; cat ../two "$TMPDIR/note"; stat -c '%n %a %Y' src/a run empty; stat -c %a locked; ls -a . ~;
} 2>&1 | sed "s,${PWD%/world/*},,g" > ../survey"#;

fn with_setup(id: &str, setup: &str, prompt: &str) -> Value {
    let mut task = task(id, &format!("fake: run cp ~/mark ../mark; touch done\n{prompt}"));
    task["setup"] = json!([MARK, setup]);
    task
}

fn left(site: &Site, task: &str, round: u32, file: &str) -> String {
    site.read(&format!("out/runs/{task}/off/{round}/world/{file}"))
}

fn was_copied(site: &Site, task: &str) -> bool {
    left(site, task, 1, "mark") == left(site, task, 2, "mark")
}

#[test]
fn a_copy_is_the_same_to_git_and_to_the_shell() {
    for site in WAYS.map(Site::new) {
        let mut task = with_setup("copied", TANGLED, &format!("fake: run {}", SURVEY.replace('\n', " ")));
        site.add(&task);
        (task["id"], task["reuse_world"]) = (json!("fresh"), json!(false));
        site.add(&task);
        site.run("--fixed --arms off --samples 2").exits(0);
        assert!(was_copied(&site, "copied") && !was_copied(&site, "fresh"));
        let survey = left(&site, "fresh", 1, "survey");
        has(&survey, "== app\nsrc/b\nstaged\nsrc/b\nstaged\n M src/b\n A staged\n");
        has(&survey, "twin\nmore\nleft\n");
        assert!(!survey.contains("fatal") && !survey.contains("error"), "{survey}");
        assert_eq!([1, 2].map(|round| left(&site, "copied", round, "survey")), [&*survey; 2]);
        assert!(!site.path("out/live").exists() && site.sh("ls ../tmp").is_empty());
    }
}

#[test]
fn each_trials_snapshot_is_of_its_own_copy() {
    for site in WAYS.map(Site::new) {
        let setup =
            "git init -q app; git -C app commit -qm start --allow-empty; git -C app worktree add -q ../side";
        site.write(
            "tasks/t.yaml",
            format!("prompt: hello\nsetup: {setup}\nchecks: [{{unchanged: '../**'}}]"),
        );
        site.run("--fixed --arms off --samples 2").exits(0);
        assert!(site.records().iter().all(|record| record["passed"] == true), "{:?}", site.records());
    }
}

#[test]
fn a_setup_runs_again_wherever_a_copy_could_differ() {
    // Whether a copy will do where every workspace is seen at one path, and where each has its own.
    let cases = [
        ("plain", "touch a", [true, true]),
        ("path-in-a-file", "pwd > a", [true, false]),
        ("path-in-a-name", "touch $(pwd | tr / _)", [true, false]),
        (
            "path-in-a-commit",
            "git init -q; git commit -qm $PWD --allow-empty; rm -r .git/logs .git/COMMIT*",
            [true, false],
        ),
        (
            "path-in-a-pack",
            "git init -q; pwd > a; git add a; git commit -qm a; rm a; git gc -q",
            [true, false],
        ),
        ("path-in-an-archive", "pwd | gzip > a", [true, false]),
        ("random", "echo $RANDOM > a", [false, false]),
        ("clock", "echo $(date +%s) > a", [false, false]),
        ("digest-of-the-path", "pwd | md5sum > a", [false, false]),
        ("holes", "truncate -s 10M a", [false, false]),
        ("fifo", "mkfifo a", [false, false]),
        ("unreadable", "touch a; chmod 0 a", [false, false]),
        (
            "other-index",
            "git init -q; touch a; git add a; git update-index --index-version 4",
            [false, false],
        ),
        ("split-index", "git init -q; touch a; git add a; git update-index --split-index", [false, false]),
    ];
    for site in [WAYS[1], WAYS[3]].map(Site::new) {
        cases
            .iter()
            .for_each(|(id, setup, _)| site.add(&with_setup(id, &format!("mkdir app; cd app; {setup}"), "")));
        let mut insisted = with_setup("insisted", "mkdir app; echo $RANDOM > a", "");
        insisted["reuse_world"] = true.into();
        site.add(&insisted);
        let scripted = json!({
            "prompt": "fake: run cp ~/mark ../mark", "checks": {"file": "a"},
            "files": {"gen.sh": "echo $RANDOM > a"}, "setup": [MARK, "bash gen.sh"],
        });
        site.write("tasks/scripted.yaml", scripted.to_string());
        site.run("--fixed --arms off --samples 2").exits(0);
        for (id, _, copied) in cases {
            assert_eq!(was_copied(&site, id), copied[usize::from(site.way.rung == "landlock")], "{id}");
        }
        assert!(was_copied(&site, "insisted") && !was_copied(&site, "scripted"));
    }
}

#[test]
fn a_world_that_was_tampered_with_is_not_copied() {
    let site = Site::new(WAYS[1]);
    let wait = "until [[ $(cat ../gate/open) ]]; do sleep 0.05; done";
    let wait = wait.replace("../gate", &site.path("gate").to_string_lossy());
    site.write("gate/open", "");
    site.add(&with_setup("t", "mkdir app; echo kept > notes", &format!("fake: run {wait}")));
    let runner =
        site.command("--fixed --arms off --samples 3 --jobs 1 --allow-read ../gate").spawn().unwrap();
    wait_until("a trial is under way", || site.path("out/runs/t/off/1/stream.jsonl").exists());
    site.sh("find ../out/live -name notes -exec sed -i s/kept/lost/ {} +; echo 1 > ../gate/open");
    runner.finish().exits(0);
    assert_eq!(left(&site, "t", 3, "notes"), "kept\n");
}

#[test]
fn a_proof_in_one_sandbox_says_nothing_of_another() {
    let site = Site::new(WAYS[3]);
    let mut task = task("t", "p");
    // Only bubblewrap gives it a table of processes of its own.
    task["oracle"]["good"] = json!(["(($$ < 100)) || touch done"]);
    site.add(&task);
    site.run("check").exits(0);
    site.run("check --sandbox auto").exits(1);
}

#[test]
fn the_bundled_oracles_pass_on_copies() {
    for site in [WAYS[1], WAYS[3]].map(Site::new) {
        site.sh(&format!("cp -r {ROOT}/tasks .."));
        site.run("check").exits(0).says("13 tasks");
    }
}

#[test]
fn an_edit_to_the_frozen_export_during_a_batch_is_never_scored() {
    for way in WAYS {
        let wait = "fake: run until [[ -e @/gate/open ]]; do sleep 0.02; done";
        let site = Site::with_prompt(way, &format!(r#"{wait}; grep -q X "$plugin/README.md" || touch done"#));
        site.write("gate/.keep", "");
        let runner = site
            .command("--fixed --arms candidate --samples 2 --jobs 1 --allow-read ../gate")
            .spawn()
            .unwrap();
        wait_until("the first trial runs", || site.path("out/runs/t/candidate/1/stream.jsonl").exists());
        site.sh("printf X 1<> ../out/arms/candidate/README.md; touch ../gate/open");
        runner.finish();
        assert!(site.records().iter().all(|record| record["passed"] != false));
        assert_eq!(site.json("out/integrity.json")["unchanged"], false);
    }
}

#[test]
fn a_world_that_cannot_be_read_is_merged_and_graded_as_it_was() {
    let hostile = "mkdir shut blind; touch done secret shut/a blind/b; echo x > secret; chmod 0 secret shut; chmod 400 blind; mkfifo pipe";
    let site = Site::with_prompt(WAYS[1], &format!("fake: run {hostile}"));
    site.run("run --shard 1/1").exits(0);
    for line in ["merge --out ../all ../out", "regrade ../all"] {
        let ran = site.program(site.bin.path().join("pairtrial")).args(line.split(' ')).finish().exits(0);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    }
    assert_eq!(site.json("all/results.json"), site.json("out/results.json"));
}
