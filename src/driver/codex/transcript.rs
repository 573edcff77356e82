//! What only Codex's transcripts have, as lines for the stream. There is one file for each thread.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::skills;
use super::stream::{FOREIGN, INJECTED, ITEM, PATCH, USAGE};
use crate::driver::json::{self, items, string, strings};
use crate::{fs, shell};

/// The agent could have written anything there.
const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 256 << 20;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_ADDED_BYTES: usize = 32 << 20;

/// The CLI refuses some commands, such as `rm -rf`, and tells only the model.
static REFUSED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r#"(?m)^exec_command failed: CreateProcess \{ message: "Rejected\(\\"`(.+)` rejected: (.*?)\\"\)"#,
    )
    .ok()
});

/// Of all turns so far. The decoder passes over what it has seen.
pub fn read(folder: &Path, is_foreign: &dyn Fn(&Path) -> bool) -> Vec<Value> {
    let mut found = Found::default();
    let files = fs::walk(folder, |entry| entry.relative.components().count() < 4);
    let mut files: Vec<_> =
        files.filter(|entry| entry.kind.is_file()).take(MAX_FILES).map(|entry| entry.path).collect();
    files.sort();
    let (mut room, mut line) = (MAX_BYTES, Vec::new());
    for file in files.iter().filter_map(|file| fs::open(file).ok()) {
        let (mut file, mut thread) = (BufReader::new(file), Thread::default());
        while let Ok(size @ 1..) = file.by_ref().take(room.min(MAX_LINE_BYTES)).read_until(b'\n', &mut line) {
            room -= size as u64;
            if let Ok(entry) = json::event(&line) {
                found.entry(&entry, &mut thread, is_foreign);
            }
            line.clear();
        }
    }
    if !found.usage.is_empty() {
        found.lines.push(json!({ "type": USAGE, "threads": found.usage }));
    }
    found.lines
}

#[derive(Default)]
struct Thread {
    /// Known from its first entry. A sub-agent's file goes on with a copy of its parent's history.
    id: Option<String>,
    is_sub_agent: bool,
    has_listed_skills: bool,
}

#[derive(Default)]
struct Found {
    lines: Vec<Value>,
    bytes: usize,
    /// The last total of each thread.
    usage: BTreeMap<String, Value>,
}

impl Found {
    fn add(&mut self, line: Value) {
        self.bytes += line.to_string().len();
        self.lines.extend((self.bytes <= MAX_ADDED_BYTES).then_some(line));
    }

    fn entry(&mut self, entry: &Value, thread: &mut Thread, is_foreign: &dyn Fn(&Path) -> bool) {
        let payload = &entry["payload"];
        let is_own = thread.id.is_some() && payload["thread_id"].as_str() == thread.id.as_deref();
        match (string(&entry["type"]), string(&payload["type"])) {
            ("session_meta", _) if thread.id.is_none() => {
                thread.id = Some(string(&payload["id"]).to_owned());
                thread.is_sub_agent = payload["parent_thread_id"].is_string();
            }
            ("token_usage_record", _) if is_own => {
                self.usage
                    .insert(string(&payload["thread_id"]).to_owned(), payload["thread_token_usage"].clone());
            }
            ("event_msg", "item_completed") if is_own => {
                let item = &payload["item"];
                if let Some(item) = as_streamed(item).filter(|_| thread.is_sub_agent) {
                    self.add(json!({ "type": ITEM, "item": item }));
                }
                if item["type"] == "FileChange" {
                    self.add(json!({ "type": PATCH, "id": item["id"], "changes": item["changes"] }));
                }
            }
            ("response_item", "message") if payload["role"] != "assistant" && !thread.is_sub_agent => {
                for text in items(&payload["content"]).iter().map(|part| string(&part["text"])) {
                    self.prompted(text, thread, is_foreign);
                }
            }
            ("response_item", "custom_tool_call_output" | "function_call_output") => {
                for (index, (command, why)) in
                    strings(&payload["output"]).iter().flat_map(|text| refusals(text)).enumerate()
                {
                    self.add(json!({ "type": ITEM, "item": {
                        "id": format!("{}/{index}", string(&payload["call_id"])), "type": "command_execution",
                        "command": command, "aggregated_output": why, "status": "declined",
                    }}));
                }
            }
            _ => {}
        }
    }

    fn prompted(&mut self, text: &str, thread: &mut Thread, is_foreign: &dyn Fn(&Path) -> bool) {
        if let Some((name, _)) =
            text.strip_prefix("<skill>\n<name>").and_then(|rest| rest.split_once("</name>"))
        {
            self.add(json!({ "type": INJECTED, "name": name }));
        } else if text.starts_with("<skills_instructions>") && !thread.has_listed_skills {
            // A later list may have skills that the agent wrote.
            thread.has_listed_skills = true;
            let foreign: Vec<_> = skills::offered(text).into_iter().filter(|file| is_foreign(file)).collect();
            if !foreign.is_empty() {
                self.add(json!({ "type": FOREIGN, "files": foreign }));
            }
        } else if text.starts_with("<environment_context>") {
            // It follows the list, if there is one.
            thread.has_listed_skills = true;
        }
    }
}

/// A sub-agent's item, as the stream would have had it.
fn as_streamed(item: &Value) -> Option<Value> {
    match string(&item["type"]) {
        "CommandExecution" => {
            let words: Vec<_> =
                items(&item["command"]).iter().map(|word| shell::quote(string(word))).collect();
            Some(json!({
                "id": item["id"], "type": "command_execution", "command": words.join(" "),
                "aggregated_output": item["aggregated_output"], "exit_code": item["exit_code"], "status": item["status"],
            }))
        }
        "FileChange" => {
            let change = |(path, change): (&String, &Value)| json!({ "path": path, "kind": change["type"] });
            let changes: Vec<_> = item["changes"].as_object()?.iter().map(change).collect();
            Some(
                json!({ "id": item["id"], "type": "file_change", "changes": changes, "status": item["status"] }),
            )
        }
        _ => None,
    }
}

/// Each refused command in what a tool told the model, and the reason.
fn refusals(text: &str) -> Vec<(String, String)> {
    let found = REFUSED.iter().flat_map(|pattern| pattern.captures_iter(text));
    found.map(|parts| (unescaped(&unescaped(&parts[1])), parts[2].to_owned())).collect()
}

/// Undoes one `{:?}` of a string.
fn unescaped(text: &str) -> String {
    let (mut chars, mut plain) = (text.chars(), String::new());
    while let Some(c) = chars.next() {
        plain.extend(match (c == '\\').then(|| chars.next()) {
            None => Some(c),
            Some(Some('n')) => Some('\n'),
            Some(Some('r')) => Some('\r'),
            Some(Some('t')) => Some('\t'),
            Some(Some('0')) => Some('\0'),
            Some(Some('u')) => {
                let digits: String = chars.by_ref().skip(1).take_while(|&c| c != '}').collect();
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
            }
            Some(other) => other,
        });
    }
    plain
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_refused_command_is_recovered_exactly(command in "[\\x00-\\x7f\u{200b}é]{1,30}") {
            let inner = format!("Rejected({:?})", format!("`{command}` rejected: no"));
            let said = format!("Script error:\nexec_command failed: CreateProcess {{ message: {inner:?} }}");
            prop_assert_eq!(super::refusals(&said), [(command, "no".to_owned())]);
        }
    }
}
