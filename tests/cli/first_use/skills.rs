use serde_json::{Value, json};

use super::{SKILL, assert_proven, empty, with_files};
use crate::support::*;

const FILE: &str = "skills/pairtrial-tasks/SKILL.md";

fn states(lab: &Lab) -> Value {
    let list = lab.bare("skills list --json").finish().exits(0).json();
    list["skills"][0]["copies"].as_array().unwrap().iter().map(|copy| copy["state"].clone()).collect()
}

#[test]
fn each_platform_gets_it_where_it_looks() {
    let lab = Lab::new();
    lab.bare("skills install claude-code").finish().exits(0);
    assert_eq!(states(&lab), json!(["installed", "absent", "absent", "absent"]));
    lab.bare("skills install codex --name pairtrial-tasks").finish().exits(0);
    lab.bare("skills install all --project").current_dir(lab.path("repo/skills")).finish().exits(0);
    lab.bare("skills install --dir ../new/skills").finish().exits(0);
    let moved = [("CLAUDE_CONFIG_DIR", lab.path("c")), ("CODEX_HOME", lab.path("x"))];
    lab.bare("skills install all").envs(moved).finish().exits(0);
    for folder in ["home/.claude", "home/.codex", "repo/.claude", "repo/.agents", "new", "c", "x"] {
        assert!(
            lab.read(&format!("{folder}/{FILE}")).starts_with("---\nname: pairtrial-tasks\ndescription: ")
        );
    }
    lab.bare("skills list").finish().exits(0).prints("codex     project  installed");
    lab.bare("skills install --name other").finish().exits(2).says("pairtrial-tasks");
    lab.bare("skills install --dir skills").finish().exits(0).says("an arm may get it");
}

#[test]
fn a_changed_copy_needs_force_and_a_link_is_never_followed() {
    let lab = Lab::new();
    lab.write(&format!("home/.codex/{FILE}"), "mine");
    lab.bare("skills install all").finish().exits(2).says("add --force");
    assert_eq!(states(&lab), json!(["absent", "absent", "differs", "absent"]));
    lab.bare("skills install all --force").finish().exits(0).prints("replaced");
    lab.bare("skills install all").finish().exits(0).prints("already installed");

    lab.write("other/kept", "mine");
    for link in [".claude", ".claude/skills/pairtrial-tasks", &format!(".claude/{FILE}")] {
        let target = lab.path(if link.ends_with(".md") { "other/kept" } else { "other" });
        lab.sh(&format!("rm -rf .claude; mkdir -p $(dirname {link}); ln -s {} {link}", target.display()));
        lab.bare("skills install --project --force").finish().exits(2).says("is a link");
        assert_eq!(contents(&lab.path("other")), [(lab.path("other/kept"), b"mine".to_vec())]);
    }
}

#[test]
fn a_copy_in_the_project_is_never_the_skill_under_test() {
    for own in ["skills/own/SKILL.md", ".claude/skills/own/SKILL.md"] {
        let lab = with_files(&[(own, SKILL), ("evals/t.yaml", "prompt: p\nchecks: {file: a}")]);
        lab.bare("skills install all --project").finish().exits(0);
        let plan =
            lab.bare("plan --json --samples 1").finish().exits(0).says("the same as that of HEAD").json();
        assert_eq!(plan["arms"]["candidate"]["skills"], json!(["own"]));
    }
    let lab = empty();
    lab.bare("skills install --project").finish().exits(0);
    lab.bare("init").finish().exits(0).prints("an example skill");
}

#[test]
fn what_it_teaches_is_true() {
    let lab = Lab::new();
    lab.bare("skills install").finish().exits(0);
    let text = lab.read(&format!("home/.claude/{FILE}"));
    let examples: Vec<_> =
        text.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(examples.len(), 2);
    for (index, example) in examples.iter().enumerate() {
        lab.write(&format!("repo/evals/example-{index}.yaml"), example);
    }
    assert_proven(&lab, "");

    let schema = lab.bare("schema").finish().exits(0).stdout;
    let table: String = text.lines().filter(|line| line.starts_with('|')).collect();
    let keys: Vec<_> = table.split('`').skip(1).step_by(2).filter(|key| !key.contains(' ')).collect();
    assert!(keys.len() > 20);
    keys.iter().for_each(|key| has(&schema, &format!("\"{key}\":")));
}
