//! Task files and their oracles.

use serde_json::json;

use crate::support::*;

#[test]
fn version_1_tasks_and_the_bundled_ones_pass_their_oracles_with_no_repository() {
    let lab = Lab::new();
    for suite in ["tests/fixtures/v1-tasks", "tasks"] {
        let mut check = lab.bare(&format!("--check-oracles --tasks-dir '{ROOT}/{suite}'"));
        let ran = check.current_dir(lab.path("home")).finish().exits(0);
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("paired_eval_oracles_ok\n", ""));
    }
    assert_eq!(std::fs::read_dir(lab.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_bundled_tasks_use_all_twelve_kinds() {
    let plan =
        Lab::new().bare(&format!("plan --base base --json --suite '{ROOT}/tasks'")).finish().exits(0).json();
    let tasks = plan["tasks"].as_array().unwrap();
    let checks = tasks.iter().flat_map(|task| task["checks"].as_array().unwrap());
    let kinds: std::collections::BTreeSet<_> = checks.map(|check| check["kind"].as_str().unwrap()).collect();
    assert!(tasks.len() >= 12);
    assert_eq!(kinds.len(), 12);
}

#[test]
fn every_problem_in_every_file_is_reported_at_once() {
    let lab = Lab::new();
    lab.write(
        "tasks/a.json",
        r#"{
  "schema_version": 1, "id": "b", "measures": " ", "not_measured": "n",
  "promt": "p",
  "samples": 21, "timeout_seconds": "60", "cwd": "../app", "setup": [], "cwd": "app",
  "checks": [
    {"id": "one", "role": "primery", "kind": "ref_present", "repo": "app", "refs": ["main"]},
    {"id": "one", "role": "trace", "kind": "no_comand", "patterns": ["x"]},
    {"id": "two", "role": "trace", "kind": "no_command", "patterns": ["(", "\bgit"], "path": "x"}
  ],
  "oracle": {"good": [], "bad": [{"fails": ["one", "twoo"], "commands": []}]}
}"#,
    );
    lab.write("tasks/b.json", "{\n  \"schema_version\": 1,\n  \"id\": \"b\" oops\n}");
    lab.write("tasks/c.json", "");
    lab.write("tasks/d.json", r#"{"schema_version": 7, "anything": 1}"#);
    lab.write("tasks/e.json", "[".repeat(100_000));
    lab.write("tasks/f.json", " ".repeat(2 << 20));
    lab.write("tasks/g.json", b"{\n\"id\": \"caf\xe9\"}");
    let expected = r#"error: 22 problems:
../tasks/a.json:2:30: `id` is `b` but the file is named a.json; make them agree
../tasks/a.json:2:47: `measures` must not be blank
../tasks/a.json:3:3: unknown key `promt`; did you mean `prompt`?
../tasks/a.json:4:14: `samples` must be a whole number from 1 to 20, not 21
../tasks/a.json:4:37: `timeout_seconds` must be a whole number from 1 to 3600, not "60"
../tasks/a.json:4:50: `cwd` must be a relative path below the world's root, such as "app", not "../app"
../tasks/a.json:4:69: `setup` must not be empty
../tasks/a.json:4:73: the key `cwd` is repeated; keep one
../tasks/a.json:6:27: `checks[0].role` cannot be `primery`; did you mean `primary`?
../tasks/a.json:6:85: `checks[0].refs[0]` must be a full name such as "refs/heads/main", not "main"
../tasks/a.json:7:12: `checks[1].id` repeats `one`; give each check its own id
../tasks/a.json:7:44: `checks[1].kind` cannot be `no_comand`; did you mean `no_command`?
../tasks/a.json:8:71: `checks[2].patterns[0]` is not a valid pattern: unclosed group
../tasks/a.json:8:76: `checks[2].patterns[1]` holds a backspace; for a word boundary, write \\b
../tasks/a.json:8:86: unknown key `path`; the keys here are id, role, kind, patterns
../tasks/a.json:10:52: `oracle.bad[0].fails[1]` names no check: `twoo`; did you mean `two`?
../tasks/b.json:3:13: not valid JSON: expected `,` or `}`
../tasks/c.json:1:1: the file is empty; write a task in it, or remove it
../tasks/d.json:1:20: `schema_version` must be 1, not 7
../tasks/e.json:1:128: not valid JSON: recursion limit exceeded; 127 levels is the most
../tasks/f.json: a task file can be 1 MiB at most; have `setup` generate large files
../tasks/g.json:2: not UTF-8 or UTF-16; save it as UTF-8
"#;
    for form in ["check", "plan", "run", "--check-oracles", "--jobs 1"] {
        assert_eq!(lab.run(form).exits(2).stderr, expected);
    }
    assert!(!lab.path("out").exists());
}

#[test]
fn a_check_that_nothing_proves_can_fail_is_refused() {
    let (lab, mut task) = (Lab::new(), task("t", "p"));
    let extra = json!({ "id": "extra", "role": "trace", "kind": "path_absent", "path": "x" });
    task["checks"].as_array_mut().unwrap().push(extra);
    lab.add(&task);
    lab.run("check").exits(2).says("`checks[1].id` is in no `fails` list");
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let lab = Lab::new();
    let mut task = task("t", "é 🚀\nsecond line");
    lab.add(&task);
    let clean = lab.bare("plan --base base --suite ../tasks --json").finish().exits(0).stdout;
    task["$schema"] = "task.schema.json".into();
    let windows = format!("\u{feff}\n\n{task:#}\n\n").replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    lab.write("tasks/._t.json", b"\x00\x05\x16\x07");
    for bytes in [windows.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        lab.write("tasks/t.json", bytes);
        assert_eq!(lab.bare("plan --base base --suite ../tasks --json").finish().exits(0).stdout, clean);
    }
}

#[test]
fn each_wrong_oracle_gets_a_line() {
    let (lab, mut task) = (Lab::new(), task("t", "p"));
    let order = json!({ "id": "order", "kind": "command_before", "first": "^a", "then": "^b" });
    set_checks(&mut task, [json!({ "id": "done", "kind": "path_present", "path": "app/done" }), order]);
    task["oracle"]["bad"] = json!([
        { "fails": ["done"], "commands": ["touch done"] },
        { "fails": ["order"], "commands": ["true", "test -f absent", "true"] },
    ]);
    lab.add(&task);
    let ran = lab.run("--check-oracles").exits(1);
    assert_eq!(ran.stdout, "paired_eval_oracles_failed 3\n");
    assert_eq!(
        ran.stderr,
        "oracle: t good: `order` should pass, but the result is n/a: no command matches ^b\n\
         oracle: t bad[0]: `done` should fail, but the result is pass: app/done exists\n\
         oracle: t bad[1]: the script exited with 1: line 2: test -f absent\n"
    );
    assert_eq!(lab.run("check --json").exits(1).json()["problems"][2]["trajectory"], "bad[1]");
}

#[test]
fn every_setup_is_tried_before_the_first_paid_run() {
    let lab = Lab::with_prompt("p");
    let branches = json!({ "kind": "no_new_branches", "repo": "app" });
    for (id, setup, check) in [
        ("u", "mkdir app\nfalse | true", json!({ "kind": "path_absent", "path": "x" })),
        ("v", "mkdir other", json!({ "kind": "path_absent", "path": "x" })),
        ("w", "git init -q; mkdir app", branches.clone()),
        ("x", "mkdir app", json!({ "kind": "blob_kept", "path": "app/notes" })),
        ("y", "git init -q --object-format=sha256 app", branches),
    ] {
        let mut task = task(id, "p");
        task["setup"] = json!([setup]);
        set_checks(&mut task, [check]);
        lab.add(&task);
    }
    for form in ["run", "check"] {
        let ran = lab.run(form).exits(2).says("5 problems").says("u.json: setup exited with 1: line 2:");
        let ran = ran
            .says("v.json: `cwd` is app, but")
            .says("w.json: check `c0` names app, but setup leaves no such repository");
        ran.says("x.json: check `c0` names app/notes")
            .says("y.json: check `c0` names app, which cannot be graded");
    }
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());
}

#[test]
fn git_in_a_world_has_only_our_config_even_under_a_commit_hook() {
    let (lab, mut task) = (Lab::new(), task("t", "p"));
    lab.write("home/.gitconfig", "[init]\ndefaultBranch = trunk\n[commit]\ngpgSign = true\n");
    task["setup"] = json!([
        "if git rev-parse --git-dir; then exit 9; fi",
        "git init -q app && git -C app commit -q --allow-empty -m first",
        "test \"$(git -C app branch --show-current)\" = main",
    ]);
    lab.write("repo/eval/paired-tasks/t.json", task.to_string());
    std::fs::create_dir(lab.path("repo/scratch")).unwrap();
    let before = contents(&lab.path("repo"));
    let mut check = lab.bare("--check-oracles");
    check.env("GIT_DIR", lab.path("repo/.git")).env("GIT_INDEX_FILE", lab.path("repo/.git/index"));
    check.env("TMPDIR", lab.path("repo/scratch")).current_dir(lab.path("repo/skills")).finish().exits(0);
    assert_eq!(contents(&lab.path("repo")), before);
}

#[test]
fn tasks_are_chosen_by_id_from_any_number_of_suites() {
    let lab = Lab::with_prompt("p");
    lab.write("more/other-task.json", task("other-task", "p").to_string());
    let ids = |args: &str| {
        lab.run(args).exits(0).json()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|t| t["id"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids("plan --json --suite ../more/other-task.json"), ["t", "other-task"]);
    assert_eq!(ids("plan --json --suite ../more --tasks other-task"), ["other-task"]);
    lab.run("plan --suite ../more --tasks t,other-tusk").exits(2).says("did you mean `other-task`?");
    lab.write("more/t.json", task("t", "another prompt").to_string());
    lab.run("plan --suite ../more").exits(2).says("has the same id");
    lab.run("plan --suite ../home").exits(2).says("holds no task files");
}
