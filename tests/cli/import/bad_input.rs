//! What is refused before any trial.

use super::*;

fn fine() -> Value {
    json!({ "type": "not_contains", "value": "no such words" })
}

#[test]
fn everything_unsupported_is_named_and_can_be_left_out_aloud() {
    let lab = with_cases(json!([
        { "prompt": "p", "assertions": [fine(), { "type": "regex", "pattern": "(" }] },
        { "prompt": "p", "assertions": [fine()], "files": ["gone.csv"] },
        { "prompt": "p", "assertions": [fine()], "turns": ["and then"] },
        { "prompt": "p", "assertions": [{ "type": "command_succeeds", "command": "true" }] },
        { "prompt": "p", "assertions": [{ "type": "file_exists", "path": "/etc/hostname" }] },
        { "assertions": [fine()] },
    ]));
    assert_eq!(listed(&lab, "").len(), 6);
    let problems = [
        "case 1: assertions[1]",
        "`gone.csv` is missing",
        "case 3: turns",
        "--allow-commands",
        "outside the agent's folder",
        "no prompt",
    ];
    let refused = run(&lab, "").exits(2).says("--skip-unsupported");
    assert_eq!(lab.calls(), 0);
    let skipped = run(&lab, "--skip-unsupported").exits(0).says("left out 5 tasks whole");
    for problem in problems {
        has(&refused.stderr, problem);
        has(&skipped.stderr, problem);
    }
    assert_eq!((lab.calls(), grades(&lab, "habits/1").as_str()), (1, "+"));
    lab.bare("regrade ../out").finish().exits(0).says("left out");
}

#[test]
fn a_fixture_comes_only_from_what_a_clone_would_have() {
    let outside = "outside the repository";
    let lab = Lab::new();
    let private = lab.path("home/private");
    let cases = [
        ("../../../../home/private", outside),
        (private.to_str().unwrap(), outside),
        ("link", outside),
        ("folder", outside),
        ("../../../.git/config", "git's own"),
        ("../../../.env", "ignored by git"),
        ("evals.json", "with its answers"),
        ("twin", "could be"),
        ("large", "16 MiB"),
    ];
    let suite = cases.map(|(file, _)| json!({ "prompt": "p", "assertions": ["a"], "files": [file] }));
    lab.write(&format!("repo/{EVALS}"), json!(suite).to_string());
    lab.write("repo/skills/habits/evals/large", vec![b'x'; 17 << 20]);
    lab.sh(
        "echo x >../home/private; echo x >.env; echo .env >.gitignore; cd skills/habits/evals; mkdir folder
            ln -s ~/private link; ln -s ~/private folder/link; echo 1 >twin; echo 2 >../twin",
    );
    for (task, (file, why)) in listed(&lab, "").iter().zip(cases) {
        has(&task["unsupported"].to_string(), why);
        assert_eq!(task["files"], json!([]), "{file}");
    }
}

#[test]
fn a_broken_suite_is_never_passed_over() {
    let lab = Lab::new();
    lab.bare("tasks").finish().exits(2).says("no suite was found");
    lab.write(&format!("repo/{EVALS}"), "[]");
    lab.bare("tasks").finish().exits(2).says("there is no task in");
    lab.write(&format!("repo/{EVALS}"), vec![b' '; 9 << 20]);
    lab.bare("tasks").finish().exits(2).says("8 MiB at most");
    lab.write(&format!("repo/{EVALS}"), "{\"evals\": [\n{,");
    lab.write("repo/evals/more.json", json!([{ "prompt": "p", "assertions": [fine()] }]).to_string());
    lab.bare("tasks").finish().exits(0).says("evals.json: not valid JSON").says("line 2");
    run(&lab, "").exits(2).says("evals.json: not valid JSON");
    assert_eq!(lab.calls(), 0);
}
