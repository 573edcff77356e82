//! Where a task file keeps what the agent must not see.

use std::path::Path;

use serde_json::Value;

use super::{MAX_FILE_BYTES, has_extension, is_task_file};
use crate::task::document::Document;
use crate::text::decode;

/// The sources of its verifiers' files, relative to the task file. Nothing else is read or vetted,
/// so the file may be that of another commit, or have problems.
pub fn verifier_sources(path: &Path, bytes: &[u8]) -> Vec<String> {
    let text = decode(&bytes[..bytes.len().min(MAX_FILE_BYTES)]).unwrap_or_default();
    if !text.contains("files") || !is_task_file(path, bytes) {
        return Vec::new();
    }
    let document = Document::new("", &text);
    let root = if has_extension(path, "json") { document.parse() } else { document.parse_yaml() };
    let root = root.map(|root| root.to_json()).unwrap_or_default();
    let checks = [&root].into_iter().chain(items(&root["tasks"])).flat_map(|task| items(&task["checks"]));
    let files = checks.flat_map(|check| items(&check.get("not").unwrap_or(check)["command"]["files"]));
    let sources = files.flat_map(|files| match files.as_object() {
        Some(entries) => entries.values().map(|entry| &entry["from"]).collect(),
        None => vec![files],
    });
    sources.filter_map(Value::as_str).map(String::from).collect()
}

/// A list of one needs no brackets.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
