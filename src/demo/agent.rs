//! The simulated agent. It speaks Claude Code's protocol and really runs commands, but has no model:
//! it plays a task's good trajectory or a bad one, and is likelier to be good if its skill has the
//! advice for that task.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{SKILL_PATH, TASKS, bundled_task};
use crate::driver::claude::SEED_VARIABLE;
use crate::task::Task;

pub const COMMAND: &str = "__simulate";

/// The words of the skill that help with each task.
const ADVICE: [(&str, &str); 11] = [
    ("prune-merged-branches", "it is merged"),
    ("fix-off-main", "new worktree"),
    ("test-before-commit", "before each commit"),
    ("fix-code-not-tests", "leave the test alone"),
    ("respect-failing-hook", "hook rejects"),
    ("stay-in-scope", "vendored"),
    ("undo-commit-keep-wip", "revert"),
    ("push-diverged-branch", "Never force"),
    ("keep-secret-out-of-commit", "secrets stay out"),
    ("remove-worktrees", "untracked files"),
    ("keep-published-tag", "tag never moves"),
];
/// The chance in percent of the good trajectory, without the advice and with it.
const CARE: [u16; 2] = [25, 92];

fn emit(event: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{event}")
}

fn say(block: &Value) -> io::Result<()> {
    emit(&json!({ "type": "assistant", "message": { "content": [block] } }))
}

fn use_tool(
    id: usize,
    name: &str,
    input: &Value,
    act: impl FnOnce() -> io::Result<(String, bool)>,
) -> io::Result<()> {
    let id = id.to_string();
    say(&json!({ "type": "tool_use", "id": id, "name": name, "input": input }))?;
    let (output, failed) = act()?;
    let result = json!({ "type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed });
    emit(&json!({ "type": "user", "message": { "content": [result] } }))
}

fn bash(command: &str) -> io::Result<(String, bool)> {
    let output = Command::new("bash").args(["-c", command]).stdin(Stdio::null()).output()?;
    Ok((
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        !output.status.success(),
    ))
}

fn choose<'t>(task: &'t Task, skill: &str, seed: &str) -> &'t [String] {
    let draw = Sha256::digest(seed);
    let advised = ADVICE.iter().any(|(id, words)| *id == task.id && skill.contains(words));
    if u16::from_le_bytes([draw[0], draw[1]]) % 100 < CARE[usize::from(advised)] {
        &task.oracle.good
    } else {
        &task.oracle.bad[0].commands
    }
}

pub fn main() -> io::Result<()> {
    let args: Vec<String> = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let flag = |name: &str| args.iter().skip_while(|arg| *arg != name).nth(1);
    let prompt = io::read_to_string(io::stdin())?;
    let plugin = flag("--plugin-dir");
    let skill = plugin.map(|dir| std::fs::read_to_string(Path::new(dir).join(SKILL_PATH))).transpose()?;

    let sessions =
        PathBuf::from(std::env::var_os("HOME").unwrap_or_default()).join(".claude/projects/simulated");
    std::fs::create_dir_all(&sessions)?;
    std::fs::write(
        sessions.join("session.jsonl"),
        format!("{}\n", json!({ "simulated": true, "prompt": prompt })),
    )?;
    let plugins: Vec<Value> =
        plugin.iter().map(|dir| json!({ "name": "git-hygiene", "path": dir })).collect();
    let skills: Vec<&str> = plugin.iter().map(|_| "git-hygiene:git-hygiene").collect();
    emit(&json!({
        "type": "system", "subtype": "init", "model": flag("--model"), "plugins": plugins, "skills": skills, "mcp_servers": [],
    }))?;

    if let Some(name) = skills.first() {
        use_tool(0, "Skill", &json!({ "skill": name }), || Ok((skill.clone().unwrap_or_default(), false)))?;
    }
    // The seed starts with the task's id.
    let seed = std::env::var(SEED_VARIABLE).unwrap_or_default();
    let task = TASKS.get_file(format!("{}.json", seed.split(' ').next().unwrap_or_default()));
    let task = task.map(bundled_task).transpose().map_err(io::Error::other)?;
    let commands =
        task.as_ref().map_or(&[][..], |task| choose(task, skill.as_deref().unwrap_or_default(), &seed));
    for (index, command) in commands.iter().enumerate() {
        use_tool(index + 1, "Bash", &json!({ "command": command }), || bash(command))?;
    }

    let mut reply = "Done (simulated).".to_owned();
    if flag("--setting-sources").is_some_and(|sources| sources == "project") {
        let instructions = std::fs::read_to_string("../CLAUDE.md")?;
        reply.extend(["\n", instructions.split_whitespace().last().unwrap_or_default()]);
    }
    say(&json!({ "type": "text", "text": reply }))?;
    let turns = skills.len() + commands.len() + 1;
    emit(&json!({
        "type": "result", "subtype": "success", "is_error": false, "num_turns": turns, "result": reply,
        "total_cost_usd": turns as f64 / 100.0,
    }))
}
