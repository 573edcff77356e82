//! `--base` and `--candidate`.

use super::*;

const CORPUS: &str = "\
tasks:
  - {id: a, prompt: push it, intended_triggers: [git]}
  - {id: b, prompt: commit it, intended_triggers: [git]}
  - {id: c, prompt: do not push me}
  - {id: d, prompt: some sql, intended_triggers: [db]}
  - {id: e, prompt: push on, intended_triggers: [git], replay_opaque_triggers: [git]}
";

/// The tag `old` has `before`, and the working tree has `after`.
fn edited(before: Value, after: Value, corpus: &str) -> Lab {
    let lab = with(before, corpus);
    lab.sh("git add router.json; git commit -qm old; git tag old");
    lab.write("repo/router.json", after.to_string());
    lab
}

/// `git` has another keyword, and `db` another tier.
fn reworded() -> Lab {
    let db = rule("db", "keyword", "sql");
    let before = json!({ "tier_1": [rule("git", "keyword", "push"), db] });
    edited(before, json!({ "tier_1": [rule("git", "keyword", "commit")], "tier_2": [db] }), CORPUS)
}

/// Each changed prompt's id, then its `gained`, `lost`, `intended_gained` and `intended_lost`.
fn changed(report: &Value) -> Value {
    let keys = ["task", "gained", "lost", "intended_gained", "intended_lost"];
    report["changes"]["prompts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| json!(keys.map(|key| &change[key])))
        .collect()
}

#[test]
fn the_prompts_whose_rules_changed_are_listed_and_the_checkout_is_left_alone() {
    let lab = reworded();
    let before = contents(&lab.path("repo"));
    let mut compared = report(&lab, "--base old");
    let wanted = json!([
        ["a", [], ["git"], [], ["git"]],
        ["b", ["git"], [], ["git"], []],
        ["c", [], ["git"], [], []],
        ["e", [], ["git"], [], []],
    ]);
    assert_eq!(changed(&compared), wanted);
    assert_eq!(compared["base"], json!({ "ref": "old", "commit": lab.sh("git rev-parse old").trim() }));
    assert_eq!(compared["candidate"], json!({ "ref": ".", "commit": null }));
    let text = replay(&lab, "--base old --candidate .").exits(0);
    text.prints("Against old, 4 prompts changed, and 1 lost an intended rule.").prints(
        "  dev/a   git (intended)  -               push it\n  dev/b   -               git (intended)  commit it\n",
    );
    assert_eq!(
        changed(&report(&lab, "--base old --profile balanced"))[3],
        json!(["d", [], ["db"], [], ["db"]])
    );
    assert_eq!(contents(&lab.path("repo")), before);

    // The rest is the candidate's own replay.
    let plain = report(&lab, "");
    compared["generated_at"] = plain["generated_at"].clone();
    compared
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["base", "candidate", "changes"].contains(&key.as_str()));
    assert_eq!(compared, plain);
}

#[test]
fn a_ref_is_read_from_git_through_its_own_links_from_any_folder() {
    let lab = reworded();
    let wanted = changed(&report(&lab, "--base old"));
    lab.sh("mkdir dist; mv router.json dist/r.json; ln -s dist/r.json router.json; git add dist router.json
        git commit -qm new; git tag new; rm -r dist router.json");
    assert_eq!(changed(&report(&lab, "--base old --candidate new")), wanted);
    for (folder, to_repo) in [("repo/skills", ".."), ("home", "../repo")] {
        let files = format!("--router {to_repo}/router.json --corpus dev:{to_repo}/corpus.yaml");
        let mut command = lab.bare(&format!("router replay {files} --base old --candidate new --json"));
        assert_eq!(changed(&command.current_dir(lab.path(folder)).finish().exits(0).json()), wanted);
    }
    let alone = report(&lab, "--router dist/r.json --candidate new");
    assert_eq!((alone.get("changes"), &alone["per_rule_activations"]["tier_2"]), (None, &json!({ "db": 1 })));
    replay(&lab, "--base new --candidate new --quiet").exits(0).prints("Against new, 0 prompts changed.\n");
}

#[test]
fn a_change_to_the_kernel_is_said_once_and_for_the_prompts_that_intend_the_rule() {
    let before = json!({ "kernel": ["demoted", "gone"], "tier_1": [rule("promoted", "keyword", "x")] });
    let after = json!({ "kernel": ["promoted"], "tier_1": [rule("demoted", "keyword", "x")] });
    let corpus = "tasks:
      - {id: a, prompt: x, intended_triggers: [promoted, demoted]}
      - {id: b, prompt: y, intended_triggers: [promoted, demoted]}
      - {id: c, prompt: y}";
    let lab = edited(before, after, corpus);
    let report = report(&lab, "--base old");
    assert_keeps(
        &report["changes"],
        &json!({ "kernel_gained": ["promoted"], "kernel_lost": ["demoted", "gone"] }),
    );
    assert_eq!(changed(&report), json!([["b", ["promoted"], ["demoted"], ["promoted"], ["demoted"]]]));
    replay(&lab, "--base old")
        .prints("the kernel and 1 prompt changed")
        .prints("No longer always on: demoted, gone");
}

#[test]
fn a_ref_with_no_usable_router_is_never_an_empty_one() {
    let lab = edited(json!({ "tier_1": 1 }), json!({}), CORPUS);
    replay(&lab, "--base old").exits(2).says("old:router.json:1:11: `tier_1` must be a list");
    replay(&lab, "--base base").exits(2).says("the ref base has no file router.json");
    replay(&lab, "--candidate odl")
        .exits(2)
        .says("--candidate odl: there is no such commit")
        .says("did you mean `old`?");
    lab.sh("rm -rf .git");
    replay(&lab, "--base old").exits(2).says("--router router.json is in no git repository");
    replay(&lab, "--candidate .").exits(0).says("the router has no rule under `tier_1` or `tier_2`");
}
