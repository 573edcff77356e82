//! What hits, what is counted, and how a corpus is read.

use super::*;

#[test]
fn each_kind_hits_as_documented() {
    let cases = [
        (json!({ "keyword": "test" }), "prompt: the LATEST", true),
        (json!({ "keyword": "ÉCOLE" }), "prompt: à l'école", true),
        (json!({ "keyword": "οδος" }), "prompt: ΟΔΟΣ", true),
        (json!({ "keyword": "strasse" }), "prompt: Straße", false),
        (json!({ "keyword": 404 }), "prompt: a 404 page", true),
        (json!({ "phrase": "too slow" }), "prompt: too  slow", false),
        (json!({ "phrase": "a.c" }), "prompt: abc", false),
        (json!({ "command": "/commit" }), "prompt: x, command: /commit-all", true),
        (json!({ "command": "/commit" }), "prompt: /commit, command: /Commit", false),
        (json!({ "path_prefix": "src" }), "prompt: x, open_files: [a, srcs/b]", true),
        (json!({ "path_prefix": "src/" }), "prompt: src/, open_files: [./src/a, SRC/a]", false),
        (json!({ "file_pattern": "*.md" }), "prompt: x, open_files: [a, docs/a/b.md]", true),
        (json!({ "file_pattern": "b.md" }), "prompt: b.md, open_files: [docs/b.md, B.md]", false),
        (json!({ "intent": "x" }), "prompt: x", false),
        (json!({ "regex": "x" }), "prompt: x", false),
        // Only the highest kind applies, wherever it is written.
        (json!({ "phrase": "x", "keyword": "y" }), "prompt: x", false),
        (json!({ "command": "y", "phrase": "x" }), "prompt: x", true),
        (json!({ "path_prefix": "a", "command": "y" }), "prompt: x, open_files: [a]", false),
        (json!({ "file_pattern": "*", "path_prefix": "b" }), "prompt: x, open_files: [a]", false),
        (json!({ "intent": "x", "file_pattern": "*" }), "prompt: x, open_files: [a]", true),
    ];
    let numbered = || cases.iter().zip(10..);
    let rules: Value =
        numbered().map(|((trigger, ..), n)| json!({ "id": n, "triggers": [trigger] })).collect();
    let entries =
        numbered().map(|((_, entry, _), n)| format!("- {{id: {n}, {entry}, intended_triggers: [{n}]}}\n"));
    let lab = with(json!({ "tier_1": rules }), &format!("tasks:\n{}", entries.collect::<String>()));
    let ran = replay(&lab, "--json")
        .exits(0)
        .says("`tier_1[14].triggers[0]` never hits, as `regex` is no kind")
        .says("`tier_1[15].triggers[0]` has `keyword`, so its `phrase` is not used");
    let hits: Value =
        numbered().map(|((.., hits), n)| json!(Vec::from_iter(hits.then(|| n.to_string())))).collect();
    assert_eq!(column(&ran.json()["intended_vs_observed_match"], "hit"), hits);
    assert_eq!(ran.json()["intent_only_rules"], json!(["23"]));
}

#[test]
fn every_trigger_is_counted_under_its_whole_spelling_and_its_rule_once() {
    let router = r#"{"tier_2": [{"id": "é", "triggers": [
        {"why": "\"a\"", "keyword": "\ud83d\ude80É"}, {"phrase": "go"}, {"phrase": "go"}, {"phrase": "no"}]}]}"#;
    let lab = Lab::new();
    set(&lab, router, "prompts: [{id: a, text: go 🚀é}]");
    let report = report(&lab, "");
    let hits =
        json!({ r#"é::{"keyword": "\ud83d\ude80\u00c9", "why": "\"a\""}"#: 1, r#"é::{"phrase": "go"}"#: 2 });
    assert_eq!(report["per_trigger_hits"], hits);
    assert_eq!(report["per_rule_activations"], json!({ "tier_2": { "é": 1 } }));
}

#[test]
fn ids_are_strings_as_spelled_in_code_point_order_and_the_cap_comes_after_the_sort() {
    let entries = |ids: &[&str]| -> String {
        ids.iter().map(|id| format!("- {{id: {id}, prompt: no, intended_triggers: [off]}}\n")).collect()
    };
    let (tasks, prompts) =
        (entries(&["🚀", "2", "a", "1.10", "on"]), entries(&["～", "10", "B", "0", "true"]));
    let lab = with(
        json!({ "tier_1": [rule("off", "keyword", "no")] }),
        &format!("tasks:\n{tasks}prompts:\n{prompts}"),
    );
    let matches = &report(&lab, "")["intended_vs_observed_match"];
    assert_eq!(column(matches, "task"), json!(["0", "1.10", "10", "2", "B", "a", "on", "true", "～", "🚀"]));
    assert_eq!(matches[0]["hit"], json!(["off"]));
    let capped = replay(&lab, "--json --sample-cap 3")
        .exits(0)
        .says("corpus.yaml: replaying the first 3 of 10 prompts");
    assert_eq!(column(&capped.json()["intended_vs_observed_match"], "task"), json!(["0", "1.10", "10"]));
    assert_eq!(replay(&lab, "--sample-cap 10").exits(0).stderr, "");
}

#[test]
fn what_is_dropped_or_not_read_is_named_with_its_line() {
    let corpus = "\
shared: &shared {open_files: [a.md], prompt: x}
tasks:
  - {prompt: x}
  - {id: blank, prompt: '', text: ~}
  - just words
  - {id: falls-back, prompt: '', text: x, comment: fine}
  - {id: prefers, prompt: y, text: x, intended_triggers: []}
  - {id: no-list, prompt: y, open_files: a.md, intended_triggers: word}
  - {id: typo, prompt: y, intended_trigger: [word]}
  - {id: merged, <<: *shared, prompt: y}
prompts: none
";
    let rules = [rule("word", "keyword", "x"), rule("file", "file_pattern", "*.md")];
    let ran = replay(&with(json!({ "tier_1": rules, "tier2": [] }), corpus), "--json").exits(0);
    let report = ran.json();
    assert_eq!(report["per_corpus_summary"][0]["prompts_replayed"], 5);
    assert_eq!(report["per_rule_activations"], json!({ "tier_1": { "file": 1, "word": 1 } }));
    assert_eq!(report["intended_vs_observed_match"], json!([]));
    let warnings = [
        "`tier2` is not read; did you mean `tier_2`?",
        "corpus.yaml:3:5: `tasks[0]` is dropped, as it has no `id`",
        "corpus.yaml:4:5: `tasks[1]` is dropped, as it has no `prompt` or `text`",
        "corpus.yaml:5:5: `tasks[2]` is dropped",
        "corpus.yaml:8:42: `tasks[5].open_files` is not a list, so it counts as empty",
        "`tasks[5].intended_triggers` is not a list",
        "`tasks[6].intended_trigger` is not read; did you mean `intended_triggers`?",
        "corpus.yaml:11:10: `prompts` is not a list",
    ];
    assert_eq!(ran.stderr.lines().count(), warnings.len(), "{}", ran.stderr);
    ran.stderr.lines().zip(warnings).for_each(|(line, warning)| has(line, warning));
}

#[test]
fn a_kernel_rule_is_a_hit_an_opaque_one_is_never_a_miss_and_an_unknown_one_is_named() {
    let mixed = json!({ "id": "mixed", "triggers": [{ "intent": "z" }, { "keyword": "z" }] });
    let router = json!({
        "kernel": ["honest", "calm"],
        "tier_1": [rule("seen", "keyword", "x"), rule("also", "keyword", "x"), rule("vague", "intent", "x"), mixed, { "id": "bare" }],
        "tier_2": [rule("hazy", "intent", "x"), rule("stray", "keyword", "x")],
    });
    let corpus = "tasks: [{id: a, prompt: x, intended_triggers: [vague, seen, honest, mixd], replay_opaque_triggers: [vague, seen, also]}]";
    let ran = replay(&with(router, corpus), "--json").exits(0);
    assert_eq!(
        ran.stderr,
        "warning: the router has no rule `mixd`, which is expected by dev/a; did you mean `mixed`?\n"
    );
    let wanted = json!({
        "intended_vs_observed_match": [{ "hit": ["honest", "seen"], "missed_intended": ["mixd"], "unintended_activations": ["stray"] }],
        "per_corpus_summary": [{ "unique_rules_activated": 3 }],
        "never_matched_tier1": ["bare", "mixed", "vague"],
        "intent_only_rules": ["hazy", "vague"],
    });
    assert_keeps(&ran.json(), &wanted);
}

#[test]
fn corpora_add_up_ties_go_by_id_and_only_the_protected_one_fills_the_panels() {
    let mut rules: Vec<Value> = ('a'..='k').rev().map(|id| rule(&id.to_string(), "keyword", "x")).collect();
    rules.push(rule("z", "keyword", "y"));
    let corpus =
        "tasks: [{id: 1, prompt: x y, intended_triggers: [a]}, {id: 2, prompt: y, intended_triggers: [a]}]";
    let lab = with(json!({ "tier_1": rules, "tier_2": [rule("two", "keyword", "w")] }), corpus);
    lab.write("repo/a:b.json", r#"{"prompts": [{"id": 1, "prompt": "w y"}]}"#);
    let second = "--corpus ab-trackb:a:b.json";
    let both = report(&lab, second);
    let tied = |ids: std::ops::RangeInclusive<char>| -> Value {
        [json!(["z", 2])].into_iter().chain(ids.map(|id| json!([id, 1]))).collect()
    };
    let summary = json!([
        { "corpus": "dev", "prompts_replayed": 2, "unique_rules_activated": 12, "top_rules": tied('a'..='i') },
        { "corpus": "ab-trackb", "prompts_replayed": 1, "unique_rules_activated": 2, "top_rules": [["two", 1], ["z", 1]] },
    ]);
    assert_eq!(both["per_corpus_summary"], summary);
    assert_eq!(both["unintended_activation_histogram"], tied('b'..='k'));
    assert_eq!(both["per_rule_activations"]["tier_1"]["z"], 3);
    let panels = |report: &Value| {
        ["panel_b_untouchable_rules", "panel_b_tier2_drivers"]
            .map(|key| report[key].as_array().unwrap().len())
    };
    assert_eq!(panels(&both), [1, 1]);
    assert_eq!(panels(&report(&lab, &format!("{second} --protect dev"))), [12, 0]);
    let slip = replay(&lab, "--json --protect dve")
        .exits(0)
        .says("names no corpus, so no rule is protected; did you mean `dev`?");
    assert_eq!((panels(&slip.json()), &slip.json()["protected_corpus"]), ([0, 0], &Value::Null));
}

#[test]
fn files_from_windows_read_like_clean_ones() {
    let lab = example();
    let clean = replay(&lab, "").exits(0).stdout;
    let windows = |name| format!("\u{feff}\r\n{}", fixture(name).replace('\n', "\r\n"));
    lab.write("repo/router.json", windows("router.json"));
    lab.write(
        "repo/corpus.yaml",
        Vec::from_iter(windows("corpus.yaml").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_eq!(replay(&lab, "").exits(0).stdout, clean);
}
