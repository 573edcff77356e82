//! Each is exit 2, with the place and the fix, and nothing is saved.

use super::*;

#[track_caller]
fn refused(lab: &Lab, more: &str, message: &str) {
    assert_eq!(replay(lab, &format!("--json --out ../saved {more}")).exits(2).says(message).stdout, "");
    assert!(!lab.path("saved").exists());
}

#[test]
fn a_bad_router_is_refused() {
    let lab = example();
    let trigger = |trigger| format!("{{\"tier_2\": [{{\"id\": \"a\", \"triggers\": [\n{trigger}]}}]}}");
    for (router, message) in [
        (String::new(), "router.json:1:1: the file is empty; write a router in it"),
        ("{\"kernel\": [\"a\",\n]}".into(), "router.json:2:1: not valid JSON: trailing comma; remove"),
        ("[]".into(), "router.json:1:1: the router must be an object"),
        ("[".repeat(100_000), "127 levels is the most"),
        (" ".repeat(9 << 20), "router.json: the file can be 8 MiB at most"),
        (r#"{"tier_1": {}}"#.into(), "`tier_1` must be a list"),
        (r#"{"tier_1": [], "tier_1": []}"#.into(), "is repeated; keep one"),
        (r#"{"tier_1": [{"triggers": []}]}"#.into(), "`tier_1[0]` lacks `id`; name the rule"),
        (r#"{"tier_1": [{"id": ""}]}"#.into(), "`tier_1[0].id` is empty"),
        (
            r#"{"tier_1": [{"id": 1}], "tier_2": [{"id": "1"}]}"#.into(),
            "`tier_2[0].id` repeats the id `1`; rename",
        ),
        (r#"{"kernel": ["a"], "tier_1": [{"id": "a"}]}"#.into(), "`tier_1[0].id` repeats the id `a`"),
        (
            trigger(r#"{"keyword": ""}"#),
            "router.json:2:13: `tier_2[0].triggers[0].keyword` is empty; give it a value",
        ),
        (trigger(r#"{"keyword": "a", "intent": ""}"#), "intent` is empty"),
        (trigger(r#"{"command": null}"#), "must be text in quotes, not null"),
        (trigger(r#"{"phrase": ["a", "b"]}"#), "give each value a trigger of its own"),
        (trigger("{}"), "is empty; write a kind and its value"),
        (trigger(r#""push""#), "must be an object"),
    ] {
        lab.write("repo/router.json", router);
        // Tier 2 is checked even where it is not used.
        refused(&lab, "--profile balanced", message);
    }
}

#[test]
fn a_bad_corpus_is_refused() {
    let lab = example();
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let laughs = "a0: &a0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
    for (corpus, message) in [
        (&b"# nothing\n"[..], "corpus.yaml:1:1: the file is empty; write a corpus in it"),
        (b"tasks:\n- id: a\n  prompt: Do this: that", "corpus.yaml:3:18: not valid YAML"),
        (b"tasks:\n- id: a\n  prompt: Fix bug #12", "corpus.yaml:3:11: YAML drops the `#`"),
        (b"tasks:\n- {id: a, prompt: caf\xe9}", "corpus.yaml:2: not UTF-8 or UTF-16"),
        (b"- {id: a, prompt: x}", "the corpus must be an object with a list under `tasks` or `prompts`"),
        (b"cases: [{id: a, prompt: x}]", "the corpus has no prompt to replay"),
        (b"tasks: [{prompt: x}]", "the corpus has no prompt to replay"),
        (
            b"tasks: [{id: 1, text: x}]\nprompts: [{id: '1', text: y}]",
            "corpus.yaml:2:16: `prompts[0].id` repeats the id `1`",
        ),
        (b"tasks: [{id: a, text: x}, {id: z, text: x}, {id: z, text: x}]", "repeats the id `z`"),
        (b"tasks: [{id: a, text: x, text: y}]", "is repeated; keep one"),
        (b"tasks: [{id: [a], text: x}]", "`tasks[0].id` must be text"),
        (b"tasks: [{id: a, prompt: {b: c}}]", "`tasks[0].prompt` must be text, not an object"),
        (b"tasks: [{id: a, text: x, open_files: [[b]]}]", "`tasks[0].open_files[0]` must be text"),
        (laughs.as_bytes(), "anchors and aliases repeat too much"),
    ] {
        lab.write("repo/corpus.yaml", corpus);
        refused(&lab, "--sample-cap 1", message);
    }
}

#[test]
fn bad_flags_are_refused_and_every_files_problems_come_at_once() {
    let lab = example();
    for (flags, message) in [
        ("--sample-cap 0", "expected a whole number, 1 or more"),
        ("--sample-cap -1", "expected a whole number, 1 or more"),
        ("--profile lean", "full, balanced"),
        ("--corpus corpus.yaml", "expected NAME:PATH"),
        ("--corpus :corpus.yaml", "expected NAME:PATH"),
        ("--corpus dev:corpus.yaml", "two are named `dev`"),
        ("--corpus b:skills", "cannot read skills: not a regular file; check the path in --corpus"),
        ("--router gone.json --corpus b:gone.yaml", "2 problems:\ncannot read gone.json"),
        ("--out README.md", "--out README.md is not a folder"),
        ("--out README.md/a", "cannot create README.md/a"),
    ] {
        refused(&lab, flags, message);
    }
}
