//! What a git hook asks of `check`. `scripts/test-hook` runs ours under the real pre-commit.

use crate::support::*;

const HOOK: &str = "--check-oracles --if-present";

#[test]
fn only_a_repository_with_no_suite_at_all_passes_unchecked() {
    let lab = Lab::new();
    lab.bare("--check-oracles").finish().exits(2).says("no suite was found");
    lab.bare(HOOK).finish().exits(0).says("nothing to check").prints("paired_eval_oracles_ok");
    assert_eq!(lab.bare("check --if-present --json").finish().exits(0).json()["ok"], true);
    lab.bare("run --if-present").finish().exits(2).says("--if-present is for `check`");
    lab.bare(&format!("{HOOK} --suite mistyped")).finish().exits(2).says("mistyped");
    lab.bare(HOOK).current_dir(lab.path("home")).finish().exits(2).says("not in a git repository");

    for (file, damaged) in [
        ("evals/t.yaml", "prompt: Go.\nchecks: [\n"),
        ("skills/habits/evals/evals.json", r#"{"evals": ["#),
        ("eval/paired-tasks/t.json", "{"),
        ("pairtrial.toml", "suite = 'mistyped'"),
    ] {
        lab.write(&format!("repo/{file}"), damaged);
        lab.bare(HOOK).finish().exits(2);
        lab.sh("git clean -qfd");
    }
}

#[test]
fn a_setup_never_touches_the_repository_that_gits_variables_name() {
    let lab = Lab::new();
    let mut task = task("t", "Go.");
    task["setup"] = serde_json::json!([
        "env | grep -F \"/repo\" && exit 1; git init -q app",
        "cd app; echo x > file; git add -A; git commit -qm setup; git branch planted; git config user.name Setup",
        "test \"$(git log --format=%s)\" = setup",
    ]);
    lab.write("repo/eval/paired-tasks/t.json", task.to_string());
    let before = contents(&lab.path("repo"));
    let mut check = lab.bare(HOOK);
    for (name, below) in [
        ("GIT_DIR", "/.git"),
        ("GIT_COMMON_DIR", "/.git"),
        ("GIT_WORK_TREE", ""),
        ("GIT_INDEX_FILE", "/.git/index.lock"),
        ("GIT_OBJECT_DIRECTORY", "/.git/objects"),
        ("GIT_ALTERNATE_OBJECT_DIRECTORIES", "/.git/objects"),
        ("GIT_CONFIG", "/.git/config"),
    ] {
        check.env(name, lab.path(&format!("repo{below}")));
    }
    check.env("GIT_CONFIG_PARAMETERS", "'commit.gpgsign'='true'").env("GIT_PREFIX", "skills/");
    check.finish().exits(0).prints("paired_eval_oracles_ok");
    assert_eq!(contents(&lab.path("repo")), before);
}
