//! What each format is read as.

use super::*;

#[test]
fn every_wrapper_and_spelling_gives_the_same_task() {
    let lab = Lab::new();
    let one = |prompt: &str, checks: &str| json!({ "id": 7, prompt: " Tidy up\n", checks: ["Is neat"] });
    for suite in [
        json!({ "evals": [one("prompt", "expectations")] }),
        json!({ "cases": [one("task", "assertions")] }),
        json!({ "output_evals": [one("prompt", "expected_behaviors")] }),
        json!({ "scenarios": [one("prompt", "rubric")] }),
        json!([one("question", "expected_behavior")]),
        one("query", "success_criteria"),
        json!({ "fixtureVersion": "1", "tasks": [one("taskDescription", "expectedBehavior")] }),
        json!([{ "id": 7, "prompt": " Tidy up\n", "evaluation_criteria": { "a1": "Is neat" } }]),
    ] {
        lab.write(&format!("repo/{EVALS}"), suite.to_string());
        let [task] = &listed(&lab, "")[..] else { panic!("{suite}") };
        let checks = json!([{ "id": "a1", "kind": "judge", "derived": false, "scored": true }]);
        let wanted = json!({ "id": "habits/7", "source": EVALS, "prompt": " Tidy up\n", "checks": checks, "unsupported": [] });
        assert_keeps(task, &wanted);
    }
}

#[test]
fn every_encoding_reads_alike() {
    let lab = Lab::new();
    let text = "\r\nscenarios:\r\n- prompt: Café\r\n  expectations: [Is neat]\r\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        lab.write("repo/quality/habits.yaml", bytes);
        assert_keeps(&listed(&lab, "")[0], &json!({ "id": "habits/1", "prompt": "Café" }));
    }
}

#[test]
fn what_is_assumed_is_marked_and_said_once() {
    let bare =
        json!({ "prompt": "p", "expected_output": "A neat room", "expected_skill": "habits", "mood": 1 });
    let checks = json!([
        "Reads the habits SKILL.md first",
        { "assertion": "Starts with feat", "check": "regex", "pattern": "^feat", "scope": "subject" },
        { "type": "word_floor", "n": 3 },
    ]);
    let lab =
        with_cases(json!([bare, bare, { "prompt": "p", "expectations": checks, "files": ["SKILL.md"] }]));
    let tasks = listed(&lab, "");
    let derived = json!([
        { "kind": "skill_used", "derived": true, "activation": true, "scored": false },
        { "id": "reference", "kind": "judge", "derived": true, "scored": true },
    ]);
    assert_keeps(&tasks[0]["checks"], &derived);
    let listed =
        json!([{ "scored": false }, { "kind": "judge" }, { "kind": "word_floor", "supported": false }]);
    assert_keeps(&tasks[2], &json!({ "checks": listed, "files": [] }));
    let said = lab
        .bare("tasks")
        .finish()
        .exits(0)
        .says("case 3: expectations[2]: the type `word_floor`")
        .says("not staged");
    for note in ["derived from its expected output", "not used: mood"] {
        assert_eq!(said.stderr.matches(note).count(), 1, "{}", said.stderr);
    }
}

#[test]
fn trigger_sets_are_listed_and_never_run() {
    let lab = Lab::new();
    for suite in [
        json!([{ "query": "a", "should_trigger": true }, { "prompt": "b", "should_trigger": false }]),
        json!({ "queries": [{ "q": "a", "trigger": true }, { "q": "b", "trigger": false }] }),
        json!({ "trigger_evals": { "should_trigger": ["a"], "should_not_trigger": ["b"] } }),
        json!({ "skills": { "habits": { "should": ["a"], "should_not": ["b"] } } }),
        json!({ "cases": [{ "prompt": "a", "expect": "habits" }, { "prompt": "b", "forbid": ["habits"] }] }),
    ] {
        lab.write("repo/skills/habits/evals/triggers.json", suite.to_string());
        let tasks = listed(&lab, "");
        assert_eq!(each(&tasks, "id"), "habits/trigger-1 habits/trigger-2");
        assert!(tasks.iter().all(|task| task["trigger"] == true && kinds(task) == "skill_used"), "{suite}");
    }
    run(&lab, "").exits(2).says("only 2 trigger queries");
}

#[test]
fn promptfoo_tests_are_filled_in_and_count_once() {
    let lab = Lab::new();
    lab.write(
        "repo/evals/promptfooconfig.yaml",
        "prompts: ['Tidy {{ room }}']\nproviders: [a, b]\ndefaultTest: {assert: [{type: cost, threshold: 1}]}\ntests: file://parts/*.yaml",
    );
    lab.write(
        "repo/evals/parts/rooms.yaml",
        "- vars: {room: [hall, shed]}\n  assert: [{type: llm-rubric, value: Neat}, {type: python, value: file://a.py}]",
    );
    let tasks = listed(&lab, "");
    assert_eq!(each(&tasks, "prompt"), "Tidy hall Tidy shed");
    assert_eq!(kinds(&tasks[1]), "max_cost judge python");
    has(&tasks[1]["unsupported"].to_string(), "code, which is not run");

    let vars = "{skill: 'file://../skills/habits/SKILL.md', ask: Tidy}";
    let config = format!(
        "prompts: ['{{{{skill}}}} {{{{ask}}}}']\ntests: [{{vars: {vars}, assert: [{{type: regex, value: a}}]}}]"
    );
    lab.write("repo/evals/promptfooconfig.yaml", config);
    has(&listed(&lab, "evals/promptfooconfig.yaml")[0]["unsupported"].to_string(), "--prompt-var");
    assert_eq!(listed(&lab, "evals/promptfooconfig.yaml --prompt-var ask")[0]["prompt"], "Tidy");
}

#[test]
fn a_harbor_task_is_refused_by_name() {
    let lab = Lab::new();
    lab.write("repo/bench/sort/task.toml", "[verifier]\n");
    lab.write("repo/bench/sort/instruction.md", "Sort it.");
    for path in ["", "bench/sort"] {
        lab.bare(&format!("tasks {path}"))
            .finish()
            .exits(2)
            .says("bench/sort: a Harbor task needs a container");
    }
}
