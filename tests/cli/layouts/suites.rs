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

#[test]
fn the_files_of_every_verifier_are_withheld() {
    let repo = Repo::new("skills/a");
    repo.put(
        "evals/t.yaml",
        "prompt: p\nchecks: {command: {run: 'true', files: {tests: {from: ../verify}}}}",
    );
    let other = "tasks:\n- {id: u, prompt: q, checks: [{not: {command: {run: 'false', files: [hidden]}}}]}";
    repo.put("skills/a/u.yaml", other);
    let keys = ["verify/test.sh", "skills/a/hidden/test.sh", "lib/gold"];
    keys.iter().for_each(|path| repo.put(path, "key"));
    repo.sh("ln -s ../lib/gold verify/gold");
    repo.batch("--arms candidate --tasks t").says("skills/a/hidden is a verifier's, so no arm has it");
    assert_eq!(repo.files("candidate"), "skills/a/SKILL.md");

    repo.commit();
    repo.sh("git mv skills/a/hidden skills/a/moved; sed -i.bak s/hidden/moved/ skills/a/u.yaml");
    repo.put("verify/test.sh", "another key");
    repo.own_plan("--base HEAD").exits(0).says("identical exports");

    repo.put(".git/info/exclude", "mine");
    repo.put(
        "mine/m.yaml",
        "prompt: p\nchecks: {command: {run: 'true', files: [../gold, ../skills/a/SKILL.md]}}",
    );
    repo.put("gold", "key");
    repo.batch("--arms candidate --suite mine").says("SKILL.md is a verifier's, but the arms need it");
    assert_eq!(repo.files("candidate"), "skills/a/SKILL.md");
}

#[test]
fn workspaces_backups_and_solutions_are_withheld() {
    let repo = Repo::new("skills/csv");
    repo.suite("skills/csv/evals.json", "csv");
    repo.put("csv-workspace/iteration-1/eval-1/with_skill/outputs/out.csv", "key");
    let keys = "evals.json.bak evals.json~ .evals.json.swp #evals.json# solutions/a.py targets/b";
    keys.split(' ').for_each(|path| repo.put(&format!("skills/csv/{path}"), "key"));
    repo.sh("cp skills/csv/evals.json saved.txt");
    let kept =
        "my-workspace/x skills/csv/SKILL.md skills/csv/assets/evals.json.in skills/csv/assets/targets/x";
    kept.split(' ').filter(|path| !path.ends_with(".md")).for_each(|path| repo.put(path, "x"));
    repo.batch("--arms candidate").says("skills/csv/solutions");
    assert_eq!(repo.files("candidate"), kept);
    repo.commit();
    assert_eq!(repo.export("--candidate HEAD"), kept);
}
