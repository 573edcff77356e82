//! Tells a version 2 file from version 1 and from other tools' files.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{MAX_FILE_BYTES, has_extension, schema};
use crate::task::document::Document;
use crate::text::{decode, nearest};

/// Whether a file is, or is meant to be, a version 2 task file.
pub fn is_task_file(path: &Path, bytes: &[u8]) -> bool {
    let is_json = has_extension(path, "json");
    if !is_json && !has_extension(path, "yaml") && !has_extension(path, "yml") {
        return false;
    }
    let start = &bytes[..bytes.len().min(MAX_FILE_BYTES)];
    let text = decode(start).unwrap_or_else(|_| String::from_utf8_lossy(start).into_owned());
    let value = match is_json {
        true => serde_json::from_str(&text).ok(),
        false => Document::new("", &text).parse_yaml().map(|root| root.to_json()),
    };
    value.map_or_else(|| has_our_keys(&text, is_json), |value| is_ours(&value, is_json))
}

fn is_ours(root: &Value, is_json: bool) -> bool {
    let listed = root["tasks"].as_array().into_iter().flatten();
    let parts: Vec<&Value> = [root].into_iter().chain(listed).collect();
    let keys = || parts.iter().filter_map(|part| part.as_object()).flat_map(|part| part.keys());
    let has = |wanted| keys().any(|key| key == wanted);
    let nearly_has = |wanted| keys().any(|key| nearest(key, [wanted]).is_some());
    let checks = || parts.iter().filter_map(|part| part["checks"].as_array()).flatten();
    let only_our_keys = keys().all(|key| key == "tasks" || schema::keys("task").contains(&key.as_str()));
    let is_pair = has("prompt") && nearly_has("checks") || has("checks") && nearly_has("prompt");
    let like_version_1 = checks().any(|check| check.get("kind").is_some())
        || ["measures", "timeout_seconds", "oracle"].into_iter().all(has);
    match root.get("schema_version") {
        Some(version) if *version == 2 || *version == "2" => is_pair || only_our_keys,
        // Version 1 has no YAML, so its reader has nothing to say of this.
        Some(version) => is_pair && !is_json && version.is_u64(),
        None if is_json && like_version_1 => false,
        None if checks().any(|check| check.get("type").is_some()) => false,
        None => is_pair || !is_json && only_our_keys && (has("checks") || has("prompt") && !has("tasks")),
    }
}

/// For a file that does not parse.
fn has_our_keys(text: &str, is_json: bool) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let key = r#"(?m)(?:^[ \t-]*|[{,]\s*)"?(prompt|checks|kind|schema_version)"?[ \t]*:\s*(2\b)?"#;
        Regex::new(key).expect("a valid constant")
    });
    let found: Vec<_> = KEY.captures_iter(text).collect();
    let get = |key: &str| found.iter().find(|found| &found[1] == key);
    let version_fits =
        get("schema_version").map_or(!is_json || get("kind").is_none(), |v| v.get(2).is_some());
    version_fits && get("prompt").is_some() && get("checks").is_some()
}
