//! The CLI's tools, by the names and inputs that checks use.

use std::path::Path;

use serde_json::Value;

use crate::driver::json;
use crate::trace::{Event, Fate};

pub const SHELL: &str = "run_shell_command";
pub const SUBAGENT: &str = "invoke_agent";

/// The stream has only a summary of what these gave the model.
pub const READERS: [&str; 4] = ["read_file", "glob", "grep_search", "list_directory"];

/// Those with no counterpart keep the CLI's name.
pub const NAMES: &[&str] = &[
    "Bash",
    "Read",
    "Write",
    "Edit",
    "Glob",
    "Grep",
    "Skill",
    "Agent",
    "TodoWrite",
    "list_directory",
    "list_background_processes",
    "read_background_output",
    "update_topic",
];

/// A relative `file_path` is made absolute from `cwd`, as Claude Code's always is.
pub fn call(id: &str, name: &str, parameters: &Value, cwd: &Path) -> Event {
    let (tool, renamed): (&str, &[(&str, &str)]) = match name {
        SHELL => ("Bash", &[("is_background", "run_in_background")]),
        "read_file" => ("Read", &[]),
        "write_file" => ("Write", &[]),
        "replace" => ("Edit", &[("allow_multiple", "replace_all")]),
        "glob" => ("Glob", &[("dir_path", "path")]),
        "grep_search" => ("Grep", &[("dir_path", "path"), ("include_pattern", "glob")]),
        "activate_skill" => ("Skill", &[("name", "skill")]),
        SUBAGENT => ("Agent", &[("agent_name", "subagent_type")]),
        "write_todos" => ("TodoWrite", &[]),
        other => (other, &[]),
    };
    let mut input = parameters.as_object().cloned().unwrap_or_default();
    for &(theirs, ours) in renamed {
        if let Some(value) = input.remove(theirs) {
            input.insert(ours.to_owned(), value);
        }
    }
    if let Some(Value::String(path)) = input.get_mut("file_path") {
        *path = cwd.join(path.trim_start_matches("./")).to_string_lossy().into_owned();
    }
    let input = Value::Object(input);
    json::call(id, json::action(tool, &input), tool, &input)
}

/// What came of a call that ended in an error of this type.
pub fn fate_of_error(kind: &str) -> Fate {
    let refusals =
        ["policy_violation", "invalid_tool_params", "tool_not_registered", "path_not_in_workspace"];
    if refusals.contains(&kind) { Fate::Denied } else { Fate::Failed }
}

/// How a command ended, from the lines that the CLI puts after its output when it tells the model.
pub fn fate_of_command(told: &str) -> (Fate, Option<i32>) {
    let wrapped = told.split_once('\n').filter(|(tag, _)| tag.starts_with("<untrusted_context"));
    let told = wrapped.map_or(told, |(_, inside)| inside);
    if ["Command moved to background", "Command is running in background"].iter().any(|s| told.starts_with(s))
    {
        return (Fate::Succeeded, None);
    }
    if ["Command was cancelled", "Command was automatically cancelled"].iter().any(|s| told.starts_with(s)) {
        return (Fate::Failed, None);
    }
    let Some((before, _)) = told.rsplit_once("\nProcess Group PGID: ") else { return (Fate::Unknown, None) };
    let last = before.lines().rfind(|line| !line.starts_with("Background PIDs: ")).unwrap_or_default();
    let number = |label: &str| last.strip_prefix(label)?.parse::<i32>().ok().filter(|&number| number != 0);
    match (number("Exit Code: "), number("Signal: ")) {
        (None, None) => (Fate::Succeeded, Some(0)),
        (code, _) => (Fate::Failed, code),
    }
}
