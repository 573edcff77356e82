//! The worked example, and what is printed and saved. `expected.json` is the output of agent-config 6.0.0.

use super::*;

/// None of the example's values differs: it has no intended kernel or opaque rule, and its ties are in order of id.
#[test]
fn every_run_of_the_worked_example_is_reproduced() {
    let (lab, expected) = (example(), serde_json::from_str::<Value>(&fixture("expected.json")).unwrap());
    let runs = expected["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 3);
    for run in runs {
        let (profile, cap) = (run["profile"].as_str().unwrap(), &run["sample_cap"]);
        let corpora = run["corpora"].as_array().unwrap().iter().map(|corpus| format!("--corpus {corpus} "));
        let corpora: String = corpora.collect();
        let args = format!(
            "router replay --router router.json {corpora} --profile {profile} --sample-cap {cap} --json"
        );
        let mut report = lab.bare(&args).finish().exits(0).json();
        let mut take = |key| report.as_object_mut().unwrap().remove(key).unwrap();

        let header = ["format", "schema_version", "schema_id", "config"].map(&mut take);
        let config = json!({ "router": "router.json", "profile": profile, "sample_cap_per_corpus": cap, "corpora": ["corpus.yaml"] });
        assert_eq!(header, [json!(1), json!(1), json!("router-telemetry-v1"), config]);
        take("generated_at").as_str().unwrap().parse::<jiff::Timestamp>().unwrap();

        // The keys that we add: `ask-first` is not dead, an empty panel may be no evidence, and a cap hides prompts.
        assert_eq!(take("intent_only_rules"), json!(["ask-first"]));
        assert_eq!(take("protected_corpus"), json!(corpora.contains("ab-trackb").then_some("ab-trackb")));
        assert_eq!(take("warnings").as_array().unwrap().len(), usize::from(cap == 3));
        assert_eq!(report, run["report"]);
    }
}

#[test]
fn the_text_says_what_to_look_at_and_quiet_keeps_its_first_line() {
    let lab = example();
    let text = replay(&lab, "--protect dev").exits(0);
    assert_eq!(text.stderr, "");
    has(
        &std::fs::read_to_string(format!("{ROOT}/docs/router.md")).unwrap(),
        &format!("```text\n{}```", text.stdout),
    );
    let quiet = replay(&lab, "--quiet --out ../saved").exits(0);
    assert_eq!(
        quiet.stdout,
        "Replayed 8 prompts: 5 of 7 rules activated, and 1 prompt missed an intended rule.\n"
    );
    assert_eq!(quiet.stderr, "");
}

#[test]
fn runs_at_once_each_keep_a_file_and_latest_is_one_of_them() {
    let lab = example();
    let start =
        |cap| lab.bare(&format!("router replay {FILES} --json --out ../a/b --sample-cap {cap}")).spawn();
    let printed =
        [1, 2, 3, 4].map(start).map(|child| child.unwrap().finish().exits(0).says("saved: ../a/b/2").stdout);
    let mut saved = contents(&lab.path("a/b"));
    let (latest, json) = saved.pop().unwrap();
    assert!(latest.ends_with("latest.json") && printed.iter().any(|printed| printed.as_bytes() == json));
    assert_eq!(saved.len(), 4);
    assert!(printed.iter().all(|printed| saved.iter().any(|(_, json)| printed.as_bytes() == json)));

    let last = replay(&lab, "--json --out ../a/b").exits(0).stdout;
    assert_eq!(lab.read("a/b/latest.json"), last);
}

#[test]
fn the_stored_format_keeps_its_keys() {
    let lab = example();
    lab.sh("git add -A; git commit -qm router; sed -i.old 's/\"push\"/\"changes\"/' router.json");
    let mut stored: Value = serde_json::from_str(&fixture("replay-format-1.json")).unwrap();
    (stored["generated_at"], stored["base"]["commit"]) = (Value::Null, Value::Null);
    assert_keeps(&report(&lab, "--base main --protect dev"), &stored);
}

#[test]
fn text_from_the_files_cannot_steer_a_terminal_and_long_tables_are_cut() {
    let entry = |n| format!("- {{id: \"\\e[2J{n}\", prompt: \"\\e[1m\", intended_triggers: [\"\\e[3m\"]}}\n");
    let router = json!({ "tier_1": [rule("\x1b[4m", "keyword", "m"), rule("\x1b[5m", "keyword", "z")] });
    let lab = with(router, &format!("tasks:\n{}", (0..45).map(entry).collect::<String>()));
    let ran = replay(&lab, "").exits(0).prints("and 5 more, which --json lists").prints(r"\u{1b}[5m");
    assert!(!(ran.stdout + &ran.stderr).contains('\x1b'));
}
