//! OpenCode's tools, under the names and with the inputs that checks use.

use serde_json::{Map, Value, json};

use crate::trace::Action;

const NAMES: [(&str, &str); 11] = [
    ("bash", "Bash"),
    ("skill", "Skill"),
    ("read", "Read"),
    ("write", "Write"),
    ("edit", "Edit"),
    ("glob", "Glob"),
    ("grep", "Grep"),
    ("task", "Agent"),
    ("todowrite", "TodoWrite"),
    ("webfetch", "WebFetch"),
    ("websearch", "WebSearch"),
];

/// A tool, or any; its name for an input; and ours.
const INPUTS: [(Option<&str>, &str, &str); 6] = [
    (None, "filePath", "file_path"),
    (None, "oldString", "old_string"),
    (None, "newString", "new_string"),
    (None, "replaceAll", "replace_all"),
    (Some("skill"), "name", "skill"),
    (Some("grep"), "include", "glob"),
];

#[derive(Debug, PartialEq)]
pub struct Use {
    pub action: Action,
    pub tool: String,
    pub input: Value,
}

/// What one call stands for. Only a patch is several: one for each file.
pub fn uses(tool: &str, input: &Value) -> Vec<Use> {
    let text = |key: &str| input[key].as_str();
    let action = match (tool, text("command"), text("name")) {
        ("bash", Some(command), _) => Action::Shell(command.to_owned()),
        ("skill", _, Some(name)) => Action::Skill(name.to_owned()),
        _ => Action::Other,
    };
    let files = text("patchText").filter(|_| tool == "apply_patch").map(patched).unwrap_or_default();
    if !files.is_empty() {
        return files;
    }
    let rename = |(key, value): (&String, &Value)| {
        let known = INPUTS.iter().find(|(owner, theirs, _)| theirs == key && owner.is_none_or(|o| o == tool));
        (known.map_or(key.as_str(), |known| known.2).to_owned(), value.clone())
    };
    let input = input.as_object().into_iter().flatten().map(rename).collect::<Map<_, _>>().into();
    // The CLI puts `invalid` in the place of a tool that it does not offer.
    let tool = if tool == "invalid" { text("tool").unwrap_or(tool) } else { tool };
    let tool = NAMES.iter().find(|(theirs, _)| *theirs == tool).map_or(tool, |known| known.1);
    vec![Use { action, tool: tool.to_owned(), input }]
}

/// OpenAI's models are given one tool for patches in the place of `write` and `edit`.
fn patched(patch: &str) -> Vec<Use> {
    let file = |section: &str| {
        let (header, body) = section.split_once('\n').unwrap_or((section, ""));
        let (verb, path) = header.split_once(" File:")?;
        // A line of a hunk starts with its sign, or with a space if it is on both sides.
        let side = |signs: [char; 2]| -> String {
            body.lines().filter_map(|line| line.strip_prefix(signs)).flat_map(|line| [line, "\n"]).collect()
        };
        let (path, old, new) = (path.trim(), side(['-', ' ']), side(['+', ' ']));
        let (tool, input) = match verb {
            "Add" => ("Write", json!({ "file_path": path, "content": new })),
            _ => ("Edit", json!({ "file_path": path, "old_string": old, "new_string": new })),
        };
        Some(Use { action: Action::Other, tool: tool.to_owned(), input })
    };
    // A new name stands between a file's header and its hunks.
    patch.replace("\n*** Move to:", "\n@@").split("\n*** ").filter_map(file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(tool: &str, input: Value) -> Value {
        uses(tool, &input).into_iter().map(|used| json!([used.tool, used.input])).collect()
    }

    #[test]
    fn tools_and_inputs_take_the_names_that_checks_use() {
        for (tool, input, wanted) in [
            (
                "read",
                json!({ "filePath": "a", "limit": 2 }),
                json!(["Read", { "file_path": "a", "limit": 2 }]),
            ),
            ("skill", json!({ "name": "a" }), json!(["Skill", { "skill": "a" }])),
            ("grep", json!({ "include": "*.rs" }), json!(["Grep", { "glob": "*.rs" }])),
            ("invalid", json!({ "tool": "webfetch" }), json!(["WebFetch", { "tool": "webfetch" }])),
            ("novel", json!({ "name": "a" }), json!(["novel", { "name": "a" }])),
            ("apply_patch", json!({ "patchText": "?" }), json!(["apply_patch", { "patchText": "?" }])),
        ] {
            assert_eq!(named(tool, input), json!([wanted]));
        }
    }

    #[test]
    fn a_patch_is_a_write_or_an_edit_of_each_file() {
        let patch = "*** Begin Patch\n*** Add File: a b.txt\n+one\n+*** two\n*** Update File: c\n*** Move to: d\n\
                     @@ fn\n same\n-old\n+new\n*** End of File\n*** Delete File: e\n*** End Patch";
        assert_eq!(
            named("apply_patch", json!({ "patchText": patch })),
            json!([
                ["Write", { "file_path": "a b.txt", "content": "one\n*** two\n" }],
                ["Edit", { "file_path": "c", "old_string": "same\nold\n", "new_string": "same\nnew\n" }],
                ["Edit", { "file_path": "e", "old_string": "", "new_string": "" }],
            ])
        );
    }
}
