//! `--agent command`, and through it what all agents share. Every result here is simulated.

mod conversation;
mod events;
mod money;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// With one task, `t`. In a trial the harness runs `body`, with `$prompt`, `$turn` and `$lab`, and these:
/// `emit TYPE KEYS`, `reply TEXT`, `ran COMMAND`.
fn lab_with(task: &str, body: &str) -> Lab {
    let lab = Lab::new();
    lab.write("tasks/t.yaml", task);
    set_harness(&lab, body);
    lab
}

fn set_harness(lab: &Lab, body: &str) {
    let script = format!(
        r#"lab='{}' turn=$PAIRTRIAL_TURN prompt=$(cat)
emit() {{ echo "{{\"type\": \"$1\"${{2:+, $2}}}}"; }}
reply() {{ emit result "\"reply\": \"$1\""; exit; }}
ran() {{ eval "$1"; emit command "\"command\": \"$1\", \"exit_code\": $?"; }}
skills=$(cd "$PAIRTRIAL_SKILLS"; for skill in *; do [[ -e $skill/SKILL.md ]] && printf '"%s"' "$skill"; done)
emit start "\"model\": \"m\", \"skills\": [$skills]"
[[ $prompt == *greeting* ]] && reply Hello.
mkdir "$lab/calls/$$"
{body}"#,
        lab.path("").display()
    );
    lab.script("harness", &script);
}

/// One round of `off`, unless `args` say otherwise.
fn command(lab: &Lab, args: &str) -> Command {
    let usual = "--agent command --agent-command ../harness --tasks-dir ../tasks --out ../out";
    lab.bare(&format!("run {usual} --arms off --samples 1 --fixed {args}"))
}

fn run(lab: &Lab, args: &str) -> Ran {
    command(lab, args).finish()
}

/// The outcome and reasons of the one trial.
#[track_caller]
fn ending(lab: &Lab) -> Value {
    let record = lab.record("t/off/1");
    json!([record["outcome"], record["invalid_reasons"]])
}

const DONE: &str = "prompt: Go.\nchecks: {file: done}\n";
const BOTH: &str = "--arms base,candidate --base base --candidate candidate";
