mod agreement;

use std::path::PathBuf;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const EVERYTHING: &str = include_str!("../../../../tests/fixtures/v2-tasks/everything.yaml");

fn beside_fixtures(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v2-tasks").join(name)
}

fn read_as(name: &str, text: &str) -> Result<Vec<Task>, Vec<String>> {
    read(&beside_fixtures(name), name, text.as_bytes())
}

fn as_json(yaml: &str) -> Value {
    Document::new("", yaml).parse_yaml().unwrap().to_json()
}

fn ids(task: &Task) -> Vec<&str> {
    task.checks.iter().map(|check| check.id.as_str()).collect()
}

#[test]
fn a_task_reads_alike_however_it_was_saved_and_survives_storage() {
    let tasks = read_as("t.yaml", EVERYTHING).unwrap();
    assert_eq!(read_as("t.json", &as_json(EVERYTHING).to_string()).unwrap(), tasks);
    assert_eq!(serde_json::from_value::<Vec<Task>>(json!(tasks)).unwrap(), tasks);

    let blocks = "prompt: |\n  é one\n  two\nsetup: |\n  a\n  b\nchecks: [It is good.]\n";
    let windows = format!("\u{feff}\n---\n{blocks}\n\n").replace('\n', "\r\n");
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert!(is_task_file(Path::new("t.YML"), bytes));
        assert_eq!(read(Path::new("t.yml"), "t.yml", bytes), read_as("t.yml", blocks));
    }
}

#[test]
fn a_scalar_is_the_text_that_was_written() {
    let task = &read_as("t.yaml", "prompt: p\nchecks: {reply_contains: [1.10, 007, True, no]}").unwrap()[0];
    assert_eq!(json!(task.checks)[0]["search"]["patterns"], json!([r"1\.10", "007", "True", "no"]));
}

#[test]
fn ids_do_not_depend_on_order() {
    let checks = ["- It says why.", "- not: {file: a.txt}", "- reply_contains: a+", "- reply_contains: a-"];
    let read = |checks: &[&str]| {
        read_as("t.yaml", &format!("prompt: p\nchecks:\n{}", checks.join("\n"))).unwrap().remove(0)
    };
    let (forward, mut backward) = (read(&checks), read(&checks.into_iter().rev().collect::<Vec<_>>()));
    backward.checks.reverse();
    assert_eq!(forward, backward);
    assert_eq!(
        (forward.id.as_str(), &ids(&forward)[..2]),
        ("t", &["judge_it_says_why", "not_file_a_txt"][..])
    );
    assert_ne!(ids(&forward)[2], ids(&forward)[3]);
}

#[test]
fn tasks_add_to_shared_lists_and_override_other_shared_keys() {
    let text = "scoring: share\nsamples: 2\ntags: a\nfiles: {x: one, y: two}\nchecks: {skill_used: s}\ntasks:\n\
                - {prompt: 'Fix it, please!', samples: 3, tags: b, files: {x: mine}, checks: {file: x}}\n\
                - {id: other, prompt: p, cwd: app}";
    let tasks = read_as("suite.yaml", text).unwrap();
    let summary = |task: &Task| {
        let files: Vec<_> = task.staging.files.iter().map(|file| json!([file.path, file.content])).collect();
        let unscored: Vec<_> = task.checks.iter().map(|check| check.unscored).collect();
        json!([task.id, task.scoring, task.samples, task.tags, files, unscored])
    };
    let files =
        |cwd, x| json!([[format!("{cwd}/x"), { "text": x }], [format!("{cwd}/y"), { "text": "two" }]]);
    assert_eq!(
        summary(&tasks[0]),
        json!(["suite-fix-it-please", "share", 3, ["a", "b"], files("project", "mine"), [true, false]])
    );
    assert_eq!(summary(&tasks[1]), json!(["other", "share", 2, ["a"], files("app", "one"), [false]]));
}

#[test]
fn version_2_is_told_from_other_files() {
    let version_1 = include_str!("../../../../tests/fixtures/v1-tasks/push-diverged-branch.json");
    for (name, text, ours) in [
        ("t.json", r#"{"prompt": "p", "checks": ["c"]}"#, true),
        ("t.json", r#"{"prompt": "p", "checks": ["c"],}"#, true),
        ("t.json", r#"{"schema_version": 2}"#, true),
        ("t.yaml", "promt: p\nchecks: [c]", true),
        ("t.yaml", "prompt: p", true),
        ("t.yaml", "prompt: a: b\nchecks: [c]", true),
        ("t.yaml", "tasks: [{prompt: p, checks: c}]", true),
        ("t.md", "prompt: p\nchecks: [c]", false),
        ("t.json", version_1, false),
        ("t.json", &version_1.replace("schema_version", "version"), false),
        ("t.json", &version_1[..version_1.len() - 9], false),
        ("t.json", r#"{"schema_version": 2, "evals": [{"prompt": "p", "checks": ["c"]}]}"#, false),
        ("t.json", r#"{"prompt": "p", "checks": [{"type": "contains"}]}"#, false),
        ("t.json", r#"[{"prompt": "p", "checks": ["c"]}]"#, false),
        ("case.yaml", "schema_version: '1.1'\nname: n\nexecution: {prompt: p}", false),
        ("t.yaml", "tasks: [{id: a, prompt: p}]", false),
        ("t.yaml", "prompts: [p]\ntests: []", false),
        ("t.yaml", "", false),
    ] {
        assert_eq!(is_task_file(Path::new(name), text.as_bytes()), ours, "{name}: {text}");
    }
}

#[test]
fn yaml_that_would_be_misread_or_explode_is_refused() {
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1)).collect();
    let deep: String = (1..300).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, problem) in [
        (format!("a0: &a0 x\n{bomb}"), "aliases repeat too much"),
        (format!("a0: &a0 x\n{deep}"), "aliases repeat too much"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(200)), "aliases repeat too much"),
        ("- ".repeat(100_000), "64 levels is the most"),
        ("[".repeat(100_000), "t.yaml:1:"),
        (" ".repeat(2 << 20), "1 MiB at most"),
        ("setup:\n  - ! grep x y".into(), "as a tag; put the value in quotes"),
        ("a: b # fine\nprompt: Fix é #12".into(), "t.yaml:2:9: YAML drops the `#`"),
        (format!("checks: [{}]\ntasks: [{}]", "a, ".repeat(9000), "{}, ".repeat(900)), "split the file"),
        ("unchanged: *.md".into(), "t.yaml:1:12: not valid YAML"),
        ("a: \"\\d\"".into(), "use single quotes"),
        ("prompt: a\n---\nprompt: b".into(), "t.yaml:3:1: a second document"),
        ("prompt:\u{a0}p\nchecks: c".into(), "no-break space"),
        ("# nothing".into(), "the file is empty"),
    ] {
        let problems = read_as("t.yaml", &text).unwrap_err();
        assert!(problems.len() == 1 && problems[0].contains(problem), "{problems:?} lacks {problem}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn a_damaged_file_is_a_whole_task_or_has_a_placed_problem(
        at in 0..EVERYTHING.len(),
        cut in 0..12usize,
        insert in r#"[\[\]{}"',:*&!|#\\é0a-c \n\t-]{0,3}"#,
    ) {
        let text = format!("{}{insert}{}", &EVERYTHING[..at], &EVERYTHING[(at + cut).min(EVERYTHING.len())..]);
        match read_as("t.yaml", &text) {
            Ok(tasks) => prop_assert_eq!(serde_json::from_value::<Vec<Task>>(json!(tasks)).unwrap(), tasks),
            Err(problems) => {
                prop_assert!(!problems.is_empty());
                let line = |problem: &String| problem.split(':').nth(1).unwrap().parse::<usize>().unwrap();
                prop_assert!(problems.iter().all(|problem| line(problem) <= text.lines().count() + 1));
            }
        }
    }
}
