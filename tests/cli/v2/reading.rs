use super::*;

#[test]
fn every_problem_is_placed_and_has_a_fix() {
    let lab = lab_with(
        r#"promt: Tidy é.
timeout_seconds: 60
samples: 0
env: {ANTHROPIC_BASE_URL: x}
files: [absent.txt, {a: x, a/b: y}]
setup:
  - echo note: hello
checks:
  - reply_contain: done
  - The reply says: done
  - file: {path: ../../a, contain: x}
  - {file: a, folder: b}
  - not: {reply_contains: [a, b]}
  - json: {path: a.json, at: scripts.test}
  - {kind: path_present, path: a}
  - reply_matches: (
    wieght: 2
  - ref_absent: v1
"#,
    );
    let expected = r#"error: 17 problems:
../tasks/t.yaml:1:1: unknown key `promt`; did you mean `prompt`?
../tasks/t.yaml:2:1: unknown key `timeout_seconds`; did you mean `timeout`?
../tasks/t.yaml:3:10: `samples` must be a whole number from 1 to 1000, not 0
../tasks/t.yaml:4:27: `env["ANTHROPIC_BASE_URL"]` must be named in capitals, starting with EVAL_; for any other, use --pass-env
../tasks/t.yaml:5:9: `files[0]` names ./absent.txt, which is not there; a path here is relative to the task file
../tasks/t.yaml:7:5: `setup[0]` must be text, not an object; if it holds `: `, put it in quotes
../tasks/t.yaml:9:5: `checks[0]` has no kind `reply_contain`; did you mean `reply_contains`?
../tasks/t.yaml:10:5: `checks[1]` holds `: `, so YAML reads it as a key; put the sentence in quotes
../tasks/t.yaml:11:18: `checks[2].file.path` must stay below the world's root
../tasks/t.yaml:11:27: unknown key `contain`; did you mean `contains`?
../tasks/t.yaml:12:5: `checks[3]` has both `file` and `folder`; start each check with its own `-`
../tasks/t.yaml:13:10: `checks[4].not` would pass if just one of these were missing; write a `not` for each
../tasks/t.yaml:14:30: `checks[5].json.at` must be a JSON pointer such as /scripts/test, not "scripts.test"
../tasks/t.yaml:15:5: `checks[6]` has `kind`, as in version 1; here the kind is the key, as in `path_present: notes.txt`
../tasks/t.yaml:16:20: `checks[7].reply_matches` is not a valid pattern: unclosed group
../tasks/t.yaml:17:5: unknown key `wieght`; did you mean `weight`?
../tasks/t.yaml:18:17: `checks[8].ref_absent` must be a full name such as "refs/heads/v1", not "v1"
"#;
    assert_eq!(lab.run("run").exits(2).stderr, expected);
    assert!(!lab.path("out").exists());
}

#[test]
fn fixtures_come_only_from_the_repository_or_the_suite() {
    let lab = Lab::new();
    lab.write("private", "secret");
    lab.write("repo/evals/own/a", "a");
    lab.sh("mkdir evals/linked evals/odd; ln -s ../../../private evals/linked/x; mkfifo evals/odd/pipe; truncate -s 33M evals/big");
    let check = |folder: &str, from: &str| {
        lab.write(&format!("{folder}/t.yaml"), format!("prompt: p\nfiles: {from}\nchecks: {{file: a}}"));
        lab.bare(&format!("check --tasks-dir ../{folder}/t.yaml")).finish()
    };
    check("repo/evals", "[own, ../README.md]").exits(0);
    for (from, problem) in [
        ("../../private", "leads outside"),
        ("linked", "./linked/x, which leads outside"),
        (&lab.path("private").display().to_string(), "must be relative"),
        ("../.git/config", "git's own"),
        (".", "would show the agent this task's checks"),
        ("odd", "not a regular file"),
        ("big", "32 MiB"),
    ] {
        check("repo/evals", from).exits(2).says(problem);
    }
    lab.sh("git init -q ../home; echo secret > ../home/key");
    check("home/suite", "../key").exits(2).says("leads outside");
}

#[test]
fn a_task_with_no_oracle_still_has_its_setup_tried() {
    let lab = lab_with(
        "tasks:\n- {id: a, prompt: p, setup: ['true', 'false'], checks: Good.}\n- {id: b, prompt: p, checks: {unchanged: tsets}}",
    );
    let ran = lab.run("check").exits(2).says("t.yaml: a: setup exited with 1: line 2: false");
    ran.says("t.yaml: b: check `unchanged_tsets` names project/tsets, but setup leaves no such file");
}

#[test]
fn the_examples_in_the_docs_pass_their_oracles() {
    let (lab, docs) = (Lab::new(), std::fs::read_to_string(format!("{ROOT}/docs/tasks.md")).unwrap());
    let examples = docs.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    for (index, example) in examples.filter(|example| example.contains("prompt:")).enumerate() {
        lab.write(&format!("tasks/example-{index}.yaml"), example);
    }
    assert!(lab.path("tasks/example-2.yaml").exists());
    lab.run("check").exits(0);
}

#[test]
fn the_schema_needs_no_name() {
    let lab = Lab::new();
    let schema = lab.bare("schema").finish().exits(0).json();
    assert_eq!(schema["definitions"]["task"]["required"], serde_json::json!(["prompt"]));
    assert_eq!(lab.bare("schema task").finish().exits(0).json(), schema);
    lab.bare("schema tusk").finish().exits(2).says("task");
}

#[test]
fn reading_a_task_that_has_no_id_or_oracle_invalidates_a_trial() {
    let lab = Lab::new();
    lab.write("other.yaml", "prompt: Something else entirely\nchecks: {file: a}");
    for (id, read) in [("a", "tasks/a.yaml"), ("b", "other.yaml")] {
        let prompt = format!("Tidy the whole project.\n  fake: read {}", lab.path(read).display());
        lab.write(&format!("tasks/{id}.yaml"), format!("prompt: |\n  {prompt}\nchecks: {{file: a}}"));
    }
    lab.run(ONE_TRIAL).exits(0);
    assert_eq!(lab.record("a/off/1")["invalid_reasons"], serde_json::json!(["answer_key_read"]));
    assert_eq!(lab.record("b/off/1")["valid"], true);
}

#[test]
fn what_git_ignores_is_no_fixture() {
    // libgit2 cannot read a split index, so git itself is asked.
    for index in ["--no-split-index", "--split-index"] {
        let lab = Lab::new();
        lab.write("repo/.gitignore", ".env\nmine/\n*.log\nbuild/\n");
        for path in [".env", "evals/app/.env", "evals/app/build/x", "mine/key"] {
            lab.write(&format!("repo/{path}"), "hunter2");
        }
        lab.write("repo/evals/app/kept.log", "tracked");
        lab.sh(&format!("git add -f evals/app/kept.log; ln -s ../.env evals/link; git update-index {index}"));
        let plan = |folder: &str, from: &str| {
            lab.write(
                &format!("repo/{folder}/t.yaml"),
                format!("prompt: p\nfiles: {from}\nchecks: {{file: a}}"),
            );
            lab.bare(&format!(
                "run --arms off --samples 1 --claude ../agent --suite {folder}/t.yaml --out ../out-{folder}"
            ))
            .finish()
        };
        for from in ["[../.env]", "link", "../mine", "{a: {from: ../mine/key}}"] {
            plan("evals", from).exits(2).says("which git ignores");
        }
        plan("evals", "app").exits(0);
        let stored = lab.read("out-evals/plan.json");
        assert!(stored.contains("kept.log") && !stored.contains("hunter2"), "{stored}");
        plan("mine", "../.env").exits(0);
    }
}

#[test]
fn a_mistyped_check_is_not_left_to_the_judge() {
    let lab = lab_with("prompt: p\nchecks:\n- file:a.txt\n- reply_contains OK\n- not: folder:b");
    let ran = lab.run("check").exits(2).says("3 problems");
    ran.says("write `file: a.txt`").says("write `reply_contains: OK`").says("write `folder: b`");
    lab.write(
        "tasks/t.yaml",
        "prompt: p\nchecks:\n- file names are kept\n- judge: reply_contains is explained",
    );
    lab.run("check").exits(0);
}
