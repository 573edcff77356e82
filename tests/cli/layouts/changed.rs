//! `--changed`.

use super::*;

fn with_suites(skills: &str) -> Repo {
    let repo = Repo::new(skills);
    for folder in skills.split(' ') {
        repo.suite(&format!("{folder}/evals/evals.json"), folder.rsplit('/').next().unwrap());
    }
    repo
}

/// From the field: a change to two skills ran the suites of thirteen.
#[test]
fn one_edit_plans_one_suite_and_a_shared_file_selects_all() {
    let repo = with_suites("skills/a skills/b skills/c");
    repo.put("shared/style.md", "s");
    repo.commit();
    repo.edit("skills/b");
    let plan =
        repo.own_plan("--changed --samples 4").exits(0).says("selected 1 of 3 tasks, in skills/b/evals");
    assert_eq!(plan.json()["runs"], 8);
    assert_eq!(prompts(plan), "b");
    assert_eq!(arms(repo.own_plan("--changed")), "base(a b c) candidate(a b c)");
    repo.put("shared/style.md", "t");
    assert_eq!(prompts(repo.own_plan("--changed").says("shared/style.md, shared by every skill")), "a b c");

    repo.sh("git checkout -q .; ln -s ../a/SKILL.md skills/c/borrowed.md");
    repo.commit();
    repo.edit("skills/a");
    assert_eq!(prompts(repo.own_plan("--changed --base HEAD")), "a c");
    repo.own_plan("--changed --candidate HEAD").exits(2).says("add --base REF");
}

#[test]
fn with_no_change_nothing_runs_and_that_is_no_error() {
    let repo = with_suites("skills/a");
    repo.skills("skills/untested");
    repo.commit();
    repo.put("skills/a/evals/notes.txt", "Only the suite has changed.");
    let run = || repo.bare("run --changed --claude ../agent --out ../out").finish().exits(0);
    run().says("does not differ from HEAD");
    repo.edit("skills/untested");
    run().says("no skill that changed has a suite");
    assert!(!repo.path("out").exists() && repo.calls() == 0);
}

#[test]
fn the_plugins_that_changed_share_an_arm() {
    let repo = with_suites("one/skills/a one/skills/b two/skills/c three/skills/d");
    ["one", "two", "three"].into_iter().for_each(|name| repo.plugin(name, name));
    repo.put("two/commands/go.md", "Read ${CLAUDE_PLUGIN_ROOT}/notes.txt");
    repo.commit();
    repo.edit("one/skills/a");
    assert_eq!(arms(repo.own_plan("--changed")), "base(a b) candidate(a b)");
    repo.edit("two/skills/c");
    assert_eq!(prompts(repo.own_plan("--changed")), "a c");
    assert_eq!(prompts(repo.own_plan("--changed --plugin two")), "c");
    repo.batch("--changed").says("in base and candidate, 3 skills: a, b, c");
    assert_eq!(
        repo.read("out/arms/base/plugins/two/commands/go.md"),
        "Read ${CLAUDE_PLUGIN_ROOT}/plugins/two/notes.txt"
    );
    assert_eq!(repo.manifest()["commands"], json!(["./plugins/two/commands/go.md"]));

    repo.skills("two/skills/b");
    repo.own_plan("--changed").exits(2).says("both have the skill or command `b`").says("--plugin NAME");
    repo.sh("rm -r two/skills/b; mkdir two/bin; touch two/bin/tool");
    repo.own_plan("--changed").exits(2).says("the plugin two has bin");
}

#[test]
fn a_plugin_inside_another_is_not_its_shared_file() {
    let repo = with_suites("skills/a extras/p/skills/b");
    repo.plugin("extras/p", "p");
    assert_eq!(arms(repo.plan("").says("the skills at the root, of 2 plugins")), "off() candidate(a)");
    repo.own_plan("").exits(2).says("p  (extras/p, 1 skill)");
    repo.commit();
    repo.edit("extras/p/skills/b");
    assert_eq!(prompts(repo.own_plan("--changed")), "b");
}

#[test]
fn a_skill_in_two_plugins_is_installed_once() {
    let repo = with_suites("skills/a skills/b");
    let entry = |name, skills| json!({ "name": name, "source": "./", "skills": skills });
    repo.marketplace(json!([
        entry("all", "./skills"),
        entry("one", "./skills/a"),
        entry("one", "./skills/a")
    ]));
    repo.commit();
    repo.edit("skills/a");
    assert_eq!(arms(repo.own_plan("--changed --plugin one")), "base(a) candidate(a)");
    assert_eq!(arms(repo.own_plan("--changed")), "base(a) candidate(a)");
    repo.edit("skills/b");
    assert_eq!(arms(repo.own_plan("--changed")), "base(a b) candidate(a b)");
}

#[test]
fn an_edit_that_selects_no_task_does_not_hide_the_commits_of_a_branch() {
    let repo = with_suites("skills/s");
    repo.skills("skills/u");
    repo.commit();
    repo.sh("git checkout -qb work");
    repo.edit("skills/u");
    let idle = repo.bare("plan --changed").finish().exits(0).prints("nothing to run");
    assert!(!idle.stderr.contains("nothing to run"), "{}", idle.stderr);
    repo.edit("skills/s");
    repo.sh("git commit -qm s skills/s");
    assert_eq!(prompts(repo.own_plan("--changed").says("with the branch's starting point")), "s");
}
