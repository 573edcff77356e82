//! The keys of a listed case that shape its trial: files, setup and limits.

use std::path::Path;

use serde_json::{Value, json};

use super::case::Case;
use super::keys::{Keys, has_any, is_blank, items};

/// Leaving one of these out would make it another task.
const SHAPING: &[&str] =
    &["codebase", "responder", "messages", "conversation", "history", "first_prompt", "fixture"];

/// `top` is the whole file.
pub fn read(case: &mut Case, keys: &Keys, top: &Keys) {
    for (key, value) in keys.all(SHAPING).into_iter().chain(top.all(&["codebase"])) {
        if !is_blank(value) {
            case.block(key, "it is not supported, and the task would be another without it; put it in the prompt or in `files`");
        }
    }
    follow_ups(case, keys);
    let root = keys.text(&["files_root"]).or_else(|| top.text(&["files_root"]));
    stage(case, keys, root.as_deref());
    case.set_timeout("timeout", seconds(keys));
    match keys.count(&["max_turns"]) {
        Ok(turns) => case.task.staging.max_turns = turns.filter(|turns| *turns > 0),
        Err(why) => case.block("max_turns", why),
    }
    let Some(setup) = keys.get(&["setup"]).filter(|setup| !is_blank(setup)) else { return };
    if !setup.is_object() {
        return case
            .block("setup", "only an object with `files`, `commands` or `copy_test_files` is supported");
    }
    let setup = Keys::new(setup);
    if setup.get(&["copy_test_files"]) == Some(&Value::Bool(true)) {
        let (folder, before) = (case.site.folder.clone(), case.task.staging.files.len());
        match case.copy_fixtures(&folder, Path::new("")) {
            _ if folder.join("SKILL.md").exists() => case.block(
                "setup.copy_test_files",
                "it would copy the skill; move the suite to a folder of its own",
            ),
            Ok(()) if case.task.staging.files.len() == before => {
                case.block("setup.copy_test_files", "the fixtures are missing; add them beside the suite")
            }
            Ok(()) => {}
            Err(why) => case.block("setup.copy_test_files", why),
        }
    }
    stage(case, &setup, None);
    let commands =
        setup.texts(&["commands"]).inspect_err(|why| case.block("setup.commands", why)).unwrap_or_default();
    if !commands.is_empty() {
        case.origin.scripted = true;
        case.task.setup.push(format!("cd {}", case.task.cwd));
        case.task.setup.extend(commands);
    }
    for key in setup.unread() {
        case.block(&format!("setup.{key}"), "it is not supported; use `files` or `commands`");
    }
}

/// A turn that is said only if the agent asks ends its case in a way that we have no match for.
fn follow_ups(case: &mut Case, keys: &Keys) {
    let Some(turns) = keys.get(&["turns"]).filter(|turns| !is_blank(turns)) else { return };
    let always = |turn: &Value| {
        let is_plain = turn["deliver_when"] == "always" && turn.as_object()?.len() == 2;
        turn["prompt"].as_str().filter(|text| is_plain && !text.trim().is_empty()).map(String::from)
    };
    match items(turns).iter().map(always).collect() {
        Some(said) => case.task.staging.conversation.follow_ups = said,
        None => case.block(
            "turns",
            "only a `prompt` with `deliver_when: always` is supported; write it as a task with `follow_ups` and `answers`",
        ),
    }
}

fn stage(case: &mut Case, keys: &Keys, root: Option<&str>) {
    for (key, list) in keys.all(&["files", "input_files", "fixtures"]) {
        match list.as_object().filter(|_| !has_any(list, &["path", "source"])) {
            Some(by_path) => by_path.iter().for_each(|(path, content)| {
                case.stage_entry(key, root, &json!({ "path": path, "content": content }))
            }),
            None => items(list).iter().for_each(|entry| case.stage_entry(key, root, entry)),
        }
    }
}

/// `90`, `90s` or `2m`.
fn seconds(keys: &Keys) -> Result<Option<u32>, String> {
    let Some(given) = keys.text(&["timeout", "timeout_seconds"]) else { return Ok(None) };
    let (number, unit) =
        given.strip_suffix('m').map_or((given.trim_end_matches('s'), 1), |minutes| (minutes, 60));
    let number = number.parse::<u32>().map_err(|_| "write a whole number of seconds".to_owned())?;
    Ok(Some(number.saturating_mul(unit)))
}
