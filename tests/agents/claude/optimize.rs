//! `optimize` and `apply`, with the CLI as both the agent under test and the proposer.

use serde_json::json;

use super::{Claude, cli, obedient};
use crate::model::{Model, Reply, Request};
use crate::rung;
use crate::support::*;

/// As the proposer, it adds the sentence only once it has read why a training trial failed.
fn script(request: &Request) -> Reply {
    match request.turn() {
        _ if !request.has("Improve the skill in this folder") => obedient(request),
        0 => Reply::bash("cat training-failures/1.txt"),
        1 if request.has("Tidy the train room") && request.has("file_done") => {
            Reply::bash(&format!("echo '{SENTENCE}' >> SKILL.md"))
        }
        _ => Reply::text("I said what to leave."),
    }
}

#[test]
fn a_weak_skill_is_improved_confirmed_and_applied_but_not_over_an_edit() {
    let (lab, model) = (Lab::new(), Model::start::<Claude>(script));
    lab.sh("git checkout -q base");
    for split in ["train", "validation", "test"] {
        lab.write(
            &format!("repo/evals/{split}.yaml"),
            format!("prompt: Tidy the {split} room.\nsplit: {split}\nchecks: {{file: done}}"),
        );
    }
    let mut command = lab.bare(&format!("optimize --proposals 1 --samples 4 --json --sandbox {}", rung()));
    let found =
        command.arg("--claude").arg(cli()).env("ANTHROPIC_BASE_URL", model.url()).finish().exits(0).json();
    let tested = &found["final"]["analysis"]["comparisons"][0]["tasks"][0];
    assert_eq!(json!([found["promoted"], tested["task"], tested["passed"]]), json!([true, "test", [4, 0]]));
    assert_eq!(found["candidates"][1]["note"], "I said what to leave.");
    let mut proposer = model.requests().into_iter().filter(|request| request.has("Improve the skill"));
    assert!(!proposer.any(|request| request.has("the test room") || request.has("the validation room")));

    lab.sh("echo 'Mine.' >> skills/habits/SKILL.md");
    lab.bare("apply").finish().exits(2).says("changed since the search began");
    lab.sh("git checkout -q skills");
    lab.bare("apply").finish().exits(0);
    assert_eq!(lab.sh("git diff --stat --cached; git diff -U0 | tail -1"), format!("+{SENTENCE}\n"));
}
