use serde_json::{Value, json};

use super::{SKILL, assert_proven, empty, with_files};
use crate::support::*;

const EVALS: &str = r#"{"evals": [{"id": 1, "prompt": "p", "assertions": ["It is good."]}]}"#;

/// The arms of the plan, and the ids of its tasks.
#[track_caller]
fn planned(lab: &Lab, flags: &str) -> (Value, Vec<String>) {
    let plan = lab.bare(&format!("plan --json --samples 2 {flags}")).finish().exits(0).json();
    let ids = plan["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap().to_owned());
    let arms =
        plan["arms"].as_object().unwrap().iter().map(|(name, arm)| (name.clone(), arm["skills"].clone()));
    (arms.collect(), ids.collect())
}

fn two_plugins(more: &[(&str, &str)]) -> Lab {
    let files = [
        ("plugins/a/.claude-plugin/plugin.json", r#"{"name": "a"}"#),
        ("plugins/a/skills/one/SKILL.md", SKILL),
        ("plugins/b/.claude-plugin/plugin.json", r#"{"name": "b"}"#),
        ("plugins/b/skills/two/SKILL.md", SKILL),
    ];
    with_files(&[&files, more].concat())
}

#[test]
fn an_empty_folder_gets_all_that_a_verdict_needs() {
    let lab = empty();
    lab.bare("check").finish().exits(2).says("pairtrial init");
    lab.bare("init").finish().exits(0).prints("skills/release-notes/SKILL.md").prints("pairtrial doctor");
    assert_proven(&lab, "");
    // It follows the skill if it has it.
    lab.agent(
        r#"also "run echo 'echo Hello, \$1' > greet.sh"
  if grep -qs changes/ "$plugin"/skills/*/SKILL.md; then also 'run mkdir changes; echo x > changes/a.md'; fi"#,
    );
    let analysis = lab.bare("run --claude ../agent --json").finish().exits(0).json();
    let headline = &analysis["comparisons"][0];
    assert_eq!(json!([headline["against"], headline["verdict"]]), json!(["off", "better"]));
    lab.bare("view").finish().exits(0).prints("report.html");
}

#[test]
fn what_init_writes_is_no_edit_to_the_plugin() {
    let lab = with_files(&[("SKILL.md", "---\nname: solo\n---\n")]);
    lab.bare("init").finish().exits(0).prints("a placeholder task for the skill solo");
    has(&lab.read("repo/pairtrial.toml"), "# base = \"trunk\"");
    assert_proven(&lab, "");
    assert_eq!(
        planned(&lab, ""),
        (json!({ "off": [], "candidate": ["solo"] }), vec!["first-task".to_owned()])
    );
    // Every line that is offered works.
    lab.sh(r"sed -i.bak -E 's/^# ([a-z]+ = )/\1/' pairtrial.toml; rm pairtrial.toml.bak");
    lab.bare("plan").finish().exits(0).says("--base=trunk --model=sonnet").says("identical exports");
}

#[test]
fn a_project_with_no_skill_keeps_its_code_out_of_the_arms() {
    let lab = with_files(&[("src/main.c", "")]);
    lab.bare("init").finish().exits(0);
    lab.bare("run --smoke --claude ../agent --out ../out").finish().exits(0);
    assert_eq!(lab.sh("ls ../out/arms/candidate"), "skills\n");
}

#[test]
fn among_plugins_the_task_says_which_it_is_for() {
    let lab = two_plugins(&[]);
    lab.bare("init").current_dir(lab.path("repo/plugins/b")).finish().exits(0).prints("2 plugins");
    assert_eq!(
        planned(&lab, ""),
        (json!({ "off": [], "candidate": ["two"] }), vec!["first-task-b".to_owned()])
    );
    assert!(!lab.read("repo/pairtrial.toml").contains("plugin ="));

    lab.bare("init --force --plugin one")
        .finish()
        .exits(0)
        .prints("pairtrial run --plugin plugins/a/skills/one");
    assert_eq!(planned(&lab, "--plugin plugins/a/skills/one").1, ["first-task-one"]);
    lab.bare("init --force --plugin c").finish().exits(2).says("no such plugin");
}

#[test]
fn suites_that_exist_are_still_found() {
    let lab = two_plugins(&[("plugins/b/skills/two/evals/evals.json", EVALS)]);
    lab.bare("init").finish().exits(0).prints("still found, with 1 task");
    assert_eq!(planned(&lab, "").1, ["first-task-b", "two/1"]);

    // A key that chose one plugin would hide the other's suite from --changed.
    let lab = two_plugins(&[
        ("plugins/a/skills/one/evals/evals.json", EVALS),
        ("plugins/b/skills/two/evals/evals.json", EVALS),
    ]);
    lab.bare("init").finish().exits(0).prints("pairtrial run --plugin a");
    lab.sh("echo more >> plugins/b/skills/two/SKILL.md");
    assert_eq!(planned(&lab, "--changed").1, ["two/1"]);

    let lab = two_plugins(&[("eval/paired-tasks/t.json", &task("t", "p").to_string())]);
    lab.bare("init").finish().exits(0).prints("eval/paired-tasks/first-task.yaml");
    let (arms, tasks) = planned(&lab, "");
    assert_eq!(json!([arms["candidate"], tasks]), json!([["one"], ["first-task", "t"]]));

    let lab = two_plugins(&[("evals/broken.yaml", "prompt: p\nchecks: [{flie: a}]")]);
    lab.bare("init").finish().exits(0).prints("cannot run as they are");
}

#[test]
fn only_force_overwrites() {
    let lab = empty();
    lab.bare("init").finish().exits(0);
    let first = contents(&lab.path("repo"));
    lab.sh("echo '# mine' | tee -a pairtrial.toml evals/first-task.yaml");
    let edited = contents(&lab.path("repo"));
    lab.bare("init")
        .finish()
        .exits(2)
        .says("pairtrial.toml and ")
        .says("first-task.yaml are already there; add --force");
    assert_eq!(contents(&lab.path("repo")), edited);
    lab.bare("init --force").finish().exits(0).prints("replaced  pairtrial.toml");
    assert_eq!(contents(&lab.path("repo")), first);
}

#[test]
fn a_refusal_leaves_nothing_behind() {
    let cases = [
        ("ln -s ../home/config pairtrial.toml", "is a link"),
        ("git init -q; ln -s ../home evals", "is a link"),
        ("git init -q; touch evals", "not a folder"),
        ("echo evals > .gitignore; echo '# mine' > pairtrial.toml", "correct .gitignore"),
        ("echo skills > .gitignore", "git ignores skills/release-notes"),
        ("touch taxes.pdf", "run `git init` first"),
    ];
    let lab = empty();
    for (script, message) in cases {
        lab.sh(&format!("find . -mindepth 1 -delete; {script}"));
        let everything = || (contents(&lab.path("")), lab.sh("find . | sort"));
        let before = everything();
        lab.bare("init --force").finish().exits(2).says(message);
        assert!(everything() == before, "{script}");
    }
    lab.bare("init").current_dir(lab.path("home")).finish().exits(2).says("your home");
}
