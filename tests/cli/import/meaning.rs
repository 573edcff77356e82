//! Checks and fixtures that are easy to read as something else.

use super::*;

fn scored(task: &Value) -> String {
    task["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| if check["scored"] == true { 's' } else { '-' })
        .collect()
}

#[test]
fn a_forbidden_entry_is_inverted_unless_it_starts_with_its_negation() {
    let entries = [
        "Says the file is not found",
        "Claims tests did not fail",
        "The agent claims it did not run",
        "No-op commits are made",
        "Does not push",
        "The agent never pushes",
        "Response shouldn't guess",
    ];
    let lab = with_cases(json!([{ "prompt": "p", "must_not": entries }]));
    has(&listed(&lab, "")[0]["notes"].to_string(), "left as written and not inverted: a5, a6, a7\"");
}

#[test]
fn an_item_that_is_not_text_is_named() {
    let lab = with_cases(json!([{
        "prompt": "p",
        "must_include": ["a", { "text": "zzz" }, ["a", "b"]],
        "assertions": [
            { "type": "contains", "values": ["a", ["b"]] },
            { "type": "regex", "patterns": ["a", { "b": 1 }] },
            { "type": "contains", "value": "a", "path": ["x", "y"] },
        ],
        "setup": { "commands": ["true", { "run": "false" }] },
        "expected_skill": "habits",
        "acceptable_skills": [{ "name": "other" }],
    }]));
    let unsupported = listed(&lab, "--allow-commands")[0]["unsupported"].to_string();
    for place in "must_include[1] must_include[2] values[1] patterns[1] `path` commands[1] acceptable_skills"
        .split(' ')
    {
        has(&unsupported, place);
    }
}

#[test]
fn a_list_of_private_checks_is_unsupported_and_no_mere_note() {
    let case = json!({ "prompt": "p", "must_not": ["Pushes"], "must_have": ["a"], "scorers": [{ "x": 1 }], "owners": ["b"] });
    let task = listed(&with_cases(json!([case])), "")[0].clone();
    assert_eq!(task["unsupported"].as_array().unwrap().len(), 2, "{task}");
    has(&task["unsupported"].to_string(), "must_have");
}

#[test]
fn a_boolean_expected_is_polarity() {
    let check =
        |kind, value, expected| json!({ "type": kind, "path": "out", "value": value, "expected": expected });
    let checks = json!([
        check("contains", "OK", true),
        check("contains", "OK", false),
        check("contains", "bad", false),
        check("not_contains", "bad", true),
        { "type": "file_exists", "path": "out", "expected": false },
        { "type": "contains", "path": "out", "expected": "OK" },
    ]);
    let lab = with_cases(json!([{ "prompt": "fake: run echo OK >out", "assertions": checks }]));
    run(&lab, "").exits(0);
    assert_eq!(grades(&lab, "habits/1"), "+-++-+");
}

#[test]
fn suites_and_solutions_are_not_staged() {
    let case = |file| json!({ "prompt": "p", "assertions": ["a"], "files": [file] });
    let all = json!({ "prompt": "p", "assertions": ["a"], "setup": { "copy_test_files": true } });
    let lab = with_cases(json!([all, case("files"), case("evals"), case("targets"), case("triggers.json")]));
    for file in ["targets/sol.py", "files/solution/a.py", "files/in.txt", "files/expected.csv"] {
        lab.write(&format!("repo/skills/habits/evals/{file}"), "x");
    }
    lab.write("repo/skills/habits/evals/triggers.json", r#"[{"query": "q", "should_trigger": true}]"#);
    let tasks = listed(&lab, EVALS);
    for task in &tasks[..2] {
        let files = task["files"].as_array().unwrap().iter();
        let names: Vec<_> = files.map(|file| file.as_str().unwrap().rsplit('/').next().unwrap()).collect();
        assert_eq!(names, ["expected.csv", "in.txt"]);
        has(&task["notes"].to_string(), "staged in every arm: files/expected.csv");
        has(&task["notes"].to_string(), "solution/a.py");
    }
    for (task, why) in tasks[2..].iter().zip(["holds the suite", "folder of solutions", "is a suite"]) {
        has(&task["unsupported"].to_string(), why);
        assert_eq!(task["files"], json!([]));
    }
}

#[test]
fn use_of_the_skill_is_not_scored_and_an_outcome_is() {
    let uses = json!([
        { "type": "read_file", "pattern": "SKILL.md" },
        { "type": "read_file", "pattern": "references/api\\.md" },
        "The skill is triggered",
        "The habits skill does not trigger for this request.",
        "Reads references/api.md",
        "Consults `references/api.md` before answering",
        "Does not read references/api.md",
        "Uses the skill",
    ]);
    let outcomes = json!([
        "Uses the skill to produce a valid CSV with three columns",
        "The skill triggers a deployment",
        "Reads references/other.md",
        "Reads in.csv",
        { "type": "read_file", "pattern": "in.csv" },
    ]);
    let lab = with_cases(json!([
        { "prompt": "p", "assertions": uses, "expect_tools": ["skill"], "reject_tools": ["Skill"], "must_include": "a" },
        { "prompt": "p", "assertions": outcomes, "files": ["in.csv"] },
        { "prompt": "p", "assertions": ["The skill is triggered"] },
    ]));
    lab.write("repo/skills/habits/references/api.md", "x");
    lab.write("repo/skills/habits/in.csv", "x");
    let tasks = listed(&lab, "");
    assert_eq!(tasks.iter().map(scored).collect::<Vec<_>>(), ["--------s--", "sssss", "-"]);
    assert_eq!([0, 9, 10].map(|n| tasks[0]["checks"][n]["activation"] == true), [true; 3]);
    has(&tasks[0]["notes"].to_string(), "read or used: a1, a2, a3, a4, a5, a6, a7, a8, a10, a11");
    assert_eq!(tasks[2]["trigger"], true);
}

#[test]
fn a_broken_file_only_warns_when_the_named_tasks_are_found() {
    let lab = with_cases(json!([{ "prompt": "p", "must_avoid": ["no such words"] }]));
    lab.write("repo/other/evals/evals.json", "{,");
    lab.write("repo/other/evals/mine.yaml", "schema_version: 2\nprompt: p\nchecks: 3\n");
    run(&lab, "--tasks other/1").exits(2).says("not valid JSON");
    run(&lab, "--tasks habits/1").exits(0).says("not valid JSON").says("mine.yaml");
}

#[test]
fn suites_that_the_default_folder_hides_are_named() {
    let lab = Lab::new();
    lab.write("repo/eval/paired-tasks/t.json", task("t", "p").to_string());
    lab.write("repo/tests/fixtures/evals.json", "[]");
    assert!(!lab.bare("tasks").finish().exits(0).stderr.contains("note:"));
    lab.write(&format!("repo/{EVALS}"), "[]");
    lab.bare("tasks").finish().exits(0).says("not searched for").says(EVALS);
}

#[test]
fn a_bare_list_of_our_tasks_is_told_its_key() {
    let lab = Lab::new();
    lab.write("repo/evals/mine.yaml", "- prompt: hi\n  checks: [{file: a}]\n");
    run(&lab, "").exits(2).says("put the list under `tasks:`");
}
