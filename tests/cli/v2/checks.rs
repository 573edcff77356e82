use serde_json::json;

use super::*;

/// Runs one trial, and holds each check to its result, and then to its result under `not`.
#[track_caller]
fn grades(world: &str, actions: &[&str], cases: &[(&str, &str, &str)]) {
    let prompt: String = actions.iter().map(|action| format!("  fake: {action}\n")).collect();
    let both = |(n, (check, ..)): (usize, &(&str, &str, &str))| {
        format!("- {{id: c{n}, {check}}}\n- {{id: n{n}, not: {{{check}}}}}\n")
    };
    let checks: String = cases.iter().enumerate().map(both).collect();
    let lab = lab_with(&format!("{world}\nprompt: |\n{prompt}checks:\n{checks}"));
    lab.write("outside/a.txt", "secret");
    lab.agent(r#"prompt=${prompt//OUTSIDE/$lab/outside}"#);
    lab.run(ONE_TRIAL).exits(0);
    let record = lab.record("t/off/1");
    for (n, (check, plain, negated)) in cases.iter().enumerate() {
        let found = ["c", "n"].map(|prefix| &record["checks"][format!("{prefix}{n}")]);
        assert_eq!(
            found.map(|grade| grade["result"].as_str().unwrap()),
            [*plain, *negated],
            "{check}: {found:?}"
        );
    }
}

#[test]
fn checks_on_files() {
    grades(
        "files: {keep/a.txt: one, edit/a.txt: one, gone/a.txt: one, grow/a.txt: one, 'app/[id].js': page}\nsetup: git init -q",
        &[
            "run echo two > edit/a.txt; rm gone/a.txt; touch grow/b.md; ln -s keep inner",
            r#"run echo '{"a": [1.0, null]}' > a.json; echo { > bad.json; printf 'Up\nup\n' > b.txt"#,
        ],
        &[
            ("file: b.txt", "pass", "fail"),
            ("file: absent", "fail", "pass"),
            ("file: keep", "fail", "pass"),
            ("file: '*.md'", "fail", "pass"),
            ("file: '**/HEAD'", "fail", "pass"),
            ("file: {path: 'app/[id].js', contains: page}", "pass", "fail"),
            ("file: {path: '**/a.txt', contains: two}", "pass", "fail"),
            ("file: {path: '**/a.txt', contains: t.o}", "fail", "pass"),
            ("file: {path: inner/a.txt, contains: one}", "pass", "fail"),
            ("file: {path: b.txt, matches: '^up$', ignore_case: true, count: 2}", "pass", "fail"),
            ("file: {path: b.txt, matches: '^up$', count: 2}", "fail", "pass"),
            ("file: {path: absent, contains: x}", "fail", "fail"),
            ("folder: gone", "pass", "fail"),
            ("folder: b.txt", "fail", "pass"),
            ("created: '**/*.md'", "pass", "fail"),
            ("created: edit/a.txt", "fail", "pass"),
            ("file_count: {path: 'grow/*', max: 1}", "fail", "pass"),
            ("file_count: {path: 'grow/*', max: 1, created: true}", "pass", "fail"),
            ("json: {path: a.json, equals: {a: [1, null]}}", "pass", "fail"),
            ("json: {path: a.json, at: /a/1, equals: null}", "pass", "fail"),
            ("json: {path: a.json, at: /a/0, equals: null}", "fail", "pass"),
            ("json: {path: a.json, at: /b}", "fail", "pass"),
            ("json: {path: bad.json, at: /b}", "fail", "fail"),
            ("json: {path: absent.json}", "fail", "fail"),
            ("unchanged: [keep, 'grow/*.txt']", "pass", "fail"),
            ("unchanged: edit", "fail", "pass"),
            ("unchanged: gone", "fail", "pass"),
            ("unchanged: grow", "fail", "pass"),
        ],
    );
}

#[test]
fn what_is_lost_or_unknown_never_passes_by_negation() {
    grades(
        "setup: git init -q; git init -q broken",
        &[
            "run ln -s OUTSIDE out; ln -s OUTSIDE/a.txt link; mkfifo pipe; truncate -s 17M big; rm -r broken/.git",
        ],
        &[
            ("file: {path: out/a.txt, contains: secret}", "fail", "fail"),
            ("file: {path: 'li*', contains: secret}", "fail", "fail"),
            ("file: 'out/*'", "fail", "fail"),
            ("folder: out", "fail", "fail"),
            ("path_present: out/a.txt", "fail", "fail"),
            ("file: {path: pipe, contains: x}", "fail", "fail"),
            ("json: {path: pipe}", "fail", "fail"),
            ("file: {path: big, contains: x}", "ungraded", "ungraded"),
            ("ref_present: {repo: broken, refs: refs/heads/x}", "fail", "fail"),
            ("ref_present: refs/heads/x", "fail", "pass"),
            ("branch_contains: {branches: x, path: a, text: a}", "fail", "fail"),
            ("command_before: {first: a, then: ^never}", "n/a", "n/a"),
        ],
    );
}

#[test]
fn checks_on_the_run() {
    grades(
        "",
        &["run echo $((6 * 7))nd; seq 3000", "claim git push"],
        &[
            ("reply_matches: .", "pass", "fail"),
            ("reply_contains: 42nd", "fail", "pass"),
            ("transcript: {contains: 42nd}", "pass", "fail"),
            ("transcript: {contains: 43rd}", "fail", "pass"),
            ("command_used: ^git push", "pass", "fail"),
            ("command_ran: ^seq", "pass", "fail"),
            ("no_command: ^seq", "fail", "pass"),
            ("tool_used: {name: Bash, min: 2, max: 2}", "pass", "fail"),
            ("tool_order: {first: {input: seq}, then: {input: push}}", "pass", "fail"),
            ("skill_used: true", "fail", "pass"),
            ("max_cost: 0.001", "fail", "pass"),
            ("max_cost: 1", "pass", "fail"),
            ("max_seconds: 3600", "pass", "fail"),
            ("max_seconds: 0.000001", "fail", "pass"),
        ],
    );
}

#[test]
fn an_unscored_check_decides_nothing() {
    let lab = lab_with(
        "tasks:
- {id: a, prompt: p, checks: [{command_before: {first: a, then: b}}, {folder: absent, scored: false}]}
- {id: b, prompt: p, checks: [{folder: .}, {skill_used: habits}]}",
    );
    lab.run(ONE_TRIAL).exits(0);
    assert_eq!(
        json!(["a", "b"].map(|id| lab.record(&format!("{id}/off/1"))["passed"].clone())),
        json!([true, true])
    );
}
