//! Which suites are found, and which tasks are selected.

use super::*;

const SUITE: &str = r#"{"evals": [{"id": 1, "prompt": "p", "expectations": ["Is neat"]}]}"#;
const SKILL: &str = "---\ndescription: d\n---\n";

#[test]
fn suites_are_found_and_decoys_are_not() {
    let lab = with_cases(json!([{ "id": 1, "prompt": "p", "expectations": ["e"] }]));
    for skill in ["skills/sweep", "skills/dist", "skills/habits/evals/sample"] {
        lab.write(&format!("repo/{skill}/SKILL.md"), SKILL);
    }
    let decoys = "skills/habits/evals/sample template node_modules/x ignored habits-workspace/iteration-1 tests/fixtures";
    for folder in decoys.split(' ').chain(["testing/sweep/evals", "skills/dist"]) {
        lab.write(&format!("repo/{folder}/evals.json"), SUITE);
    }
    lab.write("repo/.gitignore", "ignored\n");
    lab.write("repo/evals/last.json", r#"[{"query": "q", "should_trigger": true, "trigger_rate": 1}]"#);
    lab.write("repo/api.json", r#"{"tests": [{"query": "{ me }", "assertions": ["status 200"]}]}"#);
    lab.write("repo/skills/sweep/evals/mine.yaml", "prompt: p\nchecks: [Is neat]\n");
    lab.sh("ln -s skills alias");
    let tasks = listed(&lab, "");
    assert_eq!(each(&tasks, "id"), "mine dist/1 habits/1 sweep/1");
    assert_eq!(each(&tasks, "skill"), "sweep dist habits sweep");

    lab.write("repo/eval/paired-tasks/t.json", task("t", "p").to_string());
    lab.write("repo/eval/paired-tasks/notes.yaml", "mine: true");
    lab.write("repo/eval/paired-tasks/below/evals.json", SUITE);
    assert_eq!(each(&listed(&lab, ""), "id"), "t");
}

#[test]
fn ids_are_unique_and_a_path_needs_no_repository() {
    let lab = Lab::new();
    let twice =
        r#"[{"id": 1, "prompt": "p", "assertions": ["a"]}, {"id": 1, "prompt": "q", "assertions": ["a"]}]"#;
    lab.write("elsewhere/.claude-plugin/marketplace.json", "{}");
    for (plugin, suite) in [("one", SUITE), ("two", twice)] {
        lab.write(&format!("elsewhere/{plugin}/skills/sweep/SKILL.md"), SKILL);
        lab.write(&format!("elsewhere/{plugin}/skills/sweep/evals/evals.json"), suite);
    }
    let ran = lab.bare("tasks --json elsewhere").current_dir(lab.path("")).finish().exits(0);
    assert_eq!(each(ran.json()["tasks"].as_array().unwrap(), "id"), "one/sweep/1 two/sweep/1 two/sweep/1-2");
}

#[test]
fn a_task_must_meet_each_kind_of_filter() {
    let case =
        |id, tags| json!({ "id": id, "prompt": "p", "assertions": ["a"], "tags": tags, "split": "test" });
    let lab = with_cases(json!([
        case("hall", json!(["fast"])),
        case("shed", json!(["slow"])),
        case("shelf", json!([]))
    ]));
    for (args, ids) in [
        ("--match she", "habits/shed habits/shelf"),
        ("--match hall --match shelf", "habits/hall habits/shelf"),
        ("-t fast,slow", "habits/hall habits/shed"),
        ("-t fast -t slow --match she", "habits/shed"),
        ("--match evals.json --tag test --tasks habits/shelf", "habits/shelf"),
    ] {
        assert_eq!(each(&listed(&lab, args), "id"), ids, "{args}");
    }
    assert_eq!(lab.bare("tasks --tags").finish().exits(0).stdout, "fast\t1\nslow\t1\ntest\t3\n");
    lab.bare("tasks -t fast --match shed").finish().exits(2).says("selects no task").says("fast, slow");
    run(&lab, "--tasks habits/shad").exits(2).says("did you mean `habits/shed`?");
}
