//! Imported tasks in a batch.

use super::*;

#[test]
fn fixtures_are_staged_checks_are_graded_and_a_regrade_finds_the_suite() {
    let suite = |word: &str| {
        json!([{
            "prompt": "fake: run cat evals/files/in.txt b.txt >'[out].txt'",
            "files": ["evals/files/in.txt", { "path": "b.txt", "content": "beta" }],
            "assertions": [
                { "type": "file_contains", "path": "[out].txt", "pattern": "alpha\\s+beta" },
                { "type": "file_contains", "path": "[out].txt", "value": word },
                { "type": "file_contains", "path": "[out].txt", "pattern": "a", "min": 3 },
                { "type": "file_contains", "path": "[out].txt", "pattern": "a", "min": 4 },
                { "type": "dir_not_exists", "path": "evals" },
                { "type": "max_file_count", "path": "evals", "max": 1 },
                { "type": "transcript_check", "check": "tool_invocation_matches", "pattern": "(Read|Bash).*in.txt" },
                { "type": "transcript_check", "check": "tool_invocation_matches", "pattern": "Read.*in.txt" },
                { "type": "command_succeeds", "command": "grep -q beta b.txt" },
            ],
            "expect_tools": ["bash"],
        }])
    };
    let lab = with_cases(suite("al.ha"));
    lab.write("repo/skills/habits/evals/files/in.txt", "alpha\n");
    run(&lab, "--allow-commands").exits(0);
    assert_eq!(grades(&lab, "habits/1"), "+-+--++-++");
    assert_eq!(lab.json("out/plan.json")["suites"], json!([lab.path(&format!("repo/{EVALS}"))]));

    lab.write(&format!("repo/{EVALS}"), suite("alpha").to_string());
    lab.bare("regrade ../out").finish().exits(0);
    assert_eq!(grades(&lab, "habits/1"), "+++--++-++");
    // Consent was for the command as it stood.
    lab.write(&format!("repo/{EVALS}"), suite("alpha").to_string().replace("grep -q", "grep -v"));
    lab.bare("regrade ../out").finish().exits(2).says("--allow-commands");
}

#[test]
fn a_case_folder_runs_with_its_scaffold_only_by_consent() {
    let lab = Lab::new();
    let write = |name: &str, text: &str| lab.write(&format!("repo/evals/note/{name}"), text);
    write(
        "case.yaml",
        "schema_version: '1.1'\nname: note\ncontext: {scaffold_script: make.sh}\ngraders:\n- {type: file_exists, path: seed.txt}",
    );
    write(
        "prompt.md",
        "---\r\nenv: {EVAL_A: b}\r\n---\r\nfake: run cp seed.txt note.txt; ls -A .. >above\r\n",
    );
    write("make.sh", "cp \"$(dirname \"$0\")/../shared/seed.txt\" .");
    write("../shared/seed.txt", "one one");
    write("graders/a.md", "---\ntype: file_exists\npath: note.txt\nweight: 2\n---\n");
    write(
        "graders/b.md",
        "---\ntype: regex\ntarget: {source: file, path: note.txt}\npattern: ONE(?!x)\nflags: i\nmatch: count:2\n---\n",
    );
    write(
        "graders/c.md",
        "---\ntype: regex\ntarget: {source: file, path: above}\npattern: scaffold\nmatch: not_contains\n---\n",
    );
    write("graders/d.md", "---\ntype: tool_order\nbefore: Read\nafter: {tool: Bash, input_match: cp}\n---\n");
    run(&lab, "").exits(2).says("its setup runs a script");
    run(&lab, "--allow-commands").exits(0);
    assert_eq!(grades(&lab, "evals/note"), "-+++-");

    write("prompt.md", "---\nenv: {ANTHROPIC_BASE_URL: x}\n---\np");
    has(
        &listed(&lab, "evals/note/prompt.md")[0]["unsupported"].to_string(),
        "`ANTHROPIC_BASE_URL` cannot be set",
    );
}

#[test]
fn suites_and_results_stay_out_of_an_arm_and_ordinary_files_stay_in() {
    let lab = with_cases(json!([{ "prompt": "p", "assertions": [{ "type": "exit_success" }] }]));
    let files = [
        ("queries.json", r#"[{"query": "q", "should_trigger": true}]"#, false),
        ("graded.json", r#"{"expectations": [{"text": "t", "passed": true, "evidence": "e"}]}"#, false),
        ("prompt.md", "Be neat.", true),
        ("form.json", r#"[{"prompt": "Name?", "expected": "string"}]"#, true),
        ("assets/sample.json", r#"{"evals": [{"prompt": "p"}]}"#, true),
    ];
    files.iter().for_each(|(name, text, _)| lab.write(&format!("repo/skills/habits/{name}"), text));
    run(&lab, "").exits(0).says("left out 1 trigger query");
    let arm = contents(&lab.path("out/arms/candidate"));
    for (name, _, ships) in files {
        assert_eq!(arm.iter().any(|(path, _)| path.ends_with(name)), ships, "{name}");
    }
}
