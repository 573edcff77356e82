//! `prepare`, verifiers and oracles.

use super::*;

#[test]
fn prepare_runs_once_and_every_home_is_a_private_copy() {
    let lab = Lab::new();
    let (count, act) = (lab.path("count"), "test ! -e ~/used && touch ~/used && cp ~/link got");
    let suite = format!(
        "files: {{list: warm}}
prepare: [echo >> '{}', cp list ~/cache, ln -s ~/cache ~/link, touch stray]
checks: [{{file: {{path: got, contains: warm}}}}, {{not: {{file: stray}}}}]
tasks:
- {{id: a, prompt: 'fake: run {act}', oracle: {{good: {act}}}}}
- {{id: b, prompt: 'fake: run {act}'}}",
        count.display()
    );
    lab.write("tasks/t.yaml", suite);
    lab.run("run --arms off --samples 3 --jobs 6").exits(0);
    assert_eq!(lab.records().iter().filter(|record| record["passed"] == true).count(), 6);
    assert_eq!(lab.read("count"), "\n");
    assert_eq!(std::fs::read_dir(lab.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_failed_prepare_costs_nothing() {
    let lab = lab_with("prompt: p\nprepare: [echo no network >&2, 'false']\nchecks: {file: a}");
    lab.run("run").exits(2).says("`prepare` of the task t exited with 1: no network; line 2: false");
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());
}

#[test]
fn a_verifier_has_a_working_copy_and_its_own_files() {
    let lab = lab_with(
        r##"prompt: p
prepare: touch ~/warm
setup: git init -q; git commit -qm start --allow-empty
checks:
  - id: hidden
    command: {run: tests/run, files: {tests/run: "#!/bin/sh\ntest -e fixed"}}
  - command: test -e ~/warm && test ! -e ~/agent && test ! -e tests/run
  - command: [git -C ../side commit -qm more --allow-empty, git rev-parse -q side~1, touch "$(cat where)/a" link/b, ls a b]
  - not: {file: a}
  - not: {file: b}
  - not: {command: exit 1}
oracle:
  good:
    - test ! -e tests && touch fixed ~/agent && pwd > where && ln -s "$PWD" link && mkfifo pipe
    - git worktree add -q ../side && ln -s OUTSIDE tests
  bad:
    - {fails: hidden, run: mkdir tests; echo true > tests/run; chmod +x tests/run}
"##,
    );
    lab.write("outside/other", "");
    let task = lab.read("tasks/t.yaml").replace("OUTSIDE", &lab.path("outside").display().to_string());
    lab.write("tasks/t.yaml", task);
    lab.run("check").exits(0);
    assert_eq!(contents(&lab.path("outside")).len(), 1);
}

#[test]
fn a_verifier_that_gives_no_answer_fails_even_when_negated() {
    let lab = lab_with(
        "prompt: p
checks:
  - {id: a, command: 'echo 2 tests failed; exit 3'}
  - {id: b, not: {command: {run: sleep 300, timeout: 1}}}
  - {id: c, not: {command: ./absent}}
  - {id: d, not: {command: {run: 'false', cwd: absent}}}
oracle: {good: 'true'}",
    );
    let ran = lab
        .run("check")
        .exits(1)
        .says("`a` should pass, but the result is fail: the verifier exited with 3: 2 tests failed");
    let unanswered =
        |id, how| format!("`{id}` should pass, but the result is fail: the verifier gave no answer: {how}");
    ran.says(&unanswered("b", "it timed out"))
        .says(&unanswered("c", "it exited with 127"))
        .says(&unanswered("d", "there is no folder"));
}

#[test]
fn an_oracle_plays_its_reply_and_skips_what_it_cannot_show() {
    let task = |reply| {
        format!(
            "prompt: p\nchecks: [{{reply_contains: done}}, Kind., {{max_cost: 1}}, {{tool_used: Read}}]\n\
             oracle: {{good: {{reply: {reply}}}, bad: [{{fails: [reply_contains_done, judge_kind], reply: no}}]}}"
        )
    };
    lab_with(&task("all done")).run("check").exits(0);
    let ran = lab_with(&task("nearly")).run("check").exits(1).prints("paired_eval_oracles_failed 1");
    ran.says("t good: `reply_contains_done` should pass, but the result is fail: the reply lacks `done`");
}
