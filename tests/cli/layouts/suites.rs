//! Which tasks go with a plugin, and that none of their files reaches it.

use super::*;

#[test]
fn suites_solutions_and_results_reach_no_arm_wherever_they_live() {
    let repo = Repo::new("skills/a skills/b skills/c skills/d skills/e skills/evals");
    repo.plugin(".", "p");
    let suites = [
        "skills/a/evals/evals.json",
        "skills/b/evals.json",
        "testing/c/evals/evals.json",
        "evaluations/d.json",
        "checks/e/evals.json",
    ];
    suites.iter().zip(["a", "b", "c", "d", "e"]).for_each(|(path, skill)| repo.suite(path, skill));
    repo.put("evals/group/case/prompt.md", "Go.");
    let graded = json!({ "expectations": [{ "text": "t", "passed": true, "evidence": "e" }] });
    repo.put("skills/a-workspace/iteration-1/grading.json", graded);
    let keys = "skills/a/evals/targets/x testing/c/solution.py evaluations/answers/x checks/e/gold evals/results/x skills/a-workspace/outputs/x";
    keys.split(' ').for_each(|path| repo.put(path, "key"));
    repo.put("skills/a/references/testing/guide.md", "g");
    let skills = joined(["b", "c", "d", "e", "evals"].iter().map(|name| format!("skills/{name}/SKILL.md")));
    assert_eq!(repo.export(""), format!("skills/a/SKILL.md skills/a/references/testing/guide.md {skills}"));

    // What marks a folder in one ref marks it in all.
    repo.commit();
    keys.split(' ').for_each(|path| repo.put(path, "another key"));
    repo.sh("rm skills/a/evals/evals.json; echo '{' > evaluations/d.json");
    repo.plan("--base HEAD").exits(0).says("identical exports");
}

#[test]
fn tasks_choose_the_plugin_and_the_plugin_chooses_tasks() {
    let repo = Repo::new("one/skills/a two/skills/b two/skills/c .claude/skills/release");
    ["one", "two"].into_iter().for_each(|name| repo.plugin(name, name));
    repo.suite("one/skills/a/evals/evals.json", "a");
    repo.suite("tests/two/b/evals.json", "b");
    repo.suite("two/skills/c/evals/evals.json", "c");
    repo.suite(".claude/skills/release/evals/evals.json", "release");
    repo.own_plan("").exits(2).says("2 plugins");
    assert_eq!(prompts(repo.own_plan("--plugin two").says("left out: ")), "b c");
    assert_eq!(prompts(repo.own_plan("--plugin c")), "c");
    assert_eq!(
        arms(repo.own_plan("--suite tests/two").says("plugin: two, of 2 plugins")),
        "off() candidate(b c)"
    );
    repo.own_plan("--suite tests/two --plugin one").exits(2).says("they are about two/skills/b");

    repo.put("one/tasks/t.json", task("t", "p"));
    assert_eq!(arms(repo.own_plan("--suite one/tasks")), "off() candidate(a)");
}
