//! `optimize`, `apply` and `bisect`, with a stand-in agent, so every result here is simulated.

mod apply;
mod bisect;
mod optimize;
mod refusals;
mod targets;

use std::process::Command;

use serde_json::Value;

use crate::support::*;

const SKILL: &str = "repo/skills/habits/SKILL.md";
const FIX: &str = "echo 'Always finish.' >> SKILL.md";
const PASSES_IF_ADVISED: &str = r#"fake: run grep -rqs Always "$plugin/skills/habits" && touch done"#;

/// Each proposal runs the next of `proposals`, and then the last again. `prelude` is as for [`Lab::agent`].
fn proposing(lab: &Lab, proposals: &[&str], prelude: &str) {
    for (script, number) in proposals.iter().zip(1..) {
        lab.write(&format!("proposals/{number}"), script);
    }
    lab.agent(&format!(
        r#"if [[ $prompt == 'Improve the '* ]]; then
             cp -r . "$lab/calls/$n/desk"; echo >> "$lab/proposed"; turn=$(($(wc -l < "$lab/proposed")))
             also "quiet bash $lab/proposals/$((turn < {0} ? turn : {0}))"
           else :; {prelude}
           fi"#,
        proposals.len()
    ));
}

/// The skill lacks the advice that its tasks need. `splits` has a letter for each task: `t` to train, `v` to validate,
/// `x` to test, or `-`.
fn weak(splits: &str, proposals: &[&str]) -> Lab {
    let lab = Lab::new();
    lab.sh("git checkout -q base");
    for (letter, number) in splits.chars().zip(1..) {
        let split = ["train", "validation", "test"].get("tvx".find(letter).unwrap_or(3));
        let split = split.map(|split| format!("split: {split}\n")).unwrap_or_default();
        let task = format!(
            "prompt: |\n  Chore {letter}{number}.\n  {PASSES_IF_ADVISED}\n{split}checks: {{file: done}}\n"
        );
        lab.write(&format!("tasks/{}{number}.yaml", letter.to_string().replace('-', "n")), task);
    }
    proposing(&lab, proposals, "");
    lab
}

fn search(lab: &Lab, command: &str, args: &str) -> Command {
    lab.bare(&format!("{command} --suite ../tasks --claude ../agent --sandbox none --out ../out {args}"))
}

fn optimize(lab: &Lab, args: &str) -> Ran {
    search(lab, "optimize", args).finish()
}

/// One key of each candidate.
fn each(finding: &Value, key: &str) -> Value {
    finding["candidates"].as_array().unwrap().iter().map(|candidate| candidate[key].clone()).collect()
}

/// How many times the agent was started.
fn runs(lab: &Lab) -> usize {
    lab.calls() + std::fs::read(lab.path("calibrations")).map_or(0, |lines| lines.len())
}
