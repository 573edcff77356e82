//! What the stream leaves out, from the files that the CLI leaves in its home: the skills and models of
//! a run, how its commands ended, what it read, its subagents' calls, and the tokens of a turn that was cut short.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde_json::{Value, json};

use super::stream::{ACCOUNT, COMMAND_ENDED, FOUND, SUBAGENT_CALL};
use super::{home, skills, tools};
use crate::driver::json::{self, Line, items, string};
use crate::fs;
use crate::process::Ending;
use crate::trace::Fate;
use crate::world::Workspace;

/// It has `PROJECT/chats/SESSION.jsonl`, and for each subagent `PROJECT/chats/SESSION/AGENT.jsonl`.
pub const FOLDER: &str = "home/.gemini/tmp";

const MAX_READ_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: u64 = 32 << 20;
const MAX_KEPT_BYTES: usize = 32 << 20;
const MAX_PROMPT_BYTES: u64 = 16 << 20;
/// Of what one call gave.
const MAX_OUTPUT_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Transcripts {
    /// Those that answered as the main agent.
    models: BTreeSet<String>,
    /// By message, since each is written again whenever it changes: all the input, its cached part, the total.
    tokens: BTreeMap<String, [u64; 3]>,
    /// One for each call, in order, and the index of each by its id.
    lines: Vec<Value>,
    places: BTreeMap<String, usize>,
    subagents: u64,
    read_bytes: u64,
    kept_bytes: usize,
    /// Whether something was too large to read.
    oversized: bool,
}

pub fn postscript(workspace: &Workspace, ending: &Ending) -> Vec<Value> {
    let mut all = Transcripts::default();
    let folder = workspace.real_folder(Path::new(FOLDER));
    let shallow = |entry: &fs::Entry| entry.relative.iter().count() < 4;
    for entry in folder.iter().flat_map(|folder| fs::walk(folder, shallow)) {
        let steps: Vec<_> = entry.relative.iter().map(|step| step.to_string_lossy()).collect();
        if let [_, chats, below @ .., name] = &steps[..]
            && let Some(name) =
                name.strip_suffix(".jsonl").filter(|_| chats == "chats" && entry.kind.is_file())
        {
            all.read(&entry.path, (!below.is_empty()).then_some(name));
        }
    }
    let sum = |part: usize| all.tokens.values().fold(0u64, |sum, each| sum.saturating_add(each[part]));
    let stats = (!all.tokens.is_empty())
        .then(|| json!({ "input_tokens": sum(0), "cached": sum(1), "total_tokens": sum(2) }));
    let mut account = json!({
        "type": ACCOUNT, "models": all.models, "subagents": all.subagents, "stats": stats,
        "oversized": all.oversized, "exit_code": ending.exit_code.filter(|_| ending.cut.is_none()),
    });
    if let Some(prompt) = sent_prompt(workspace) {
        let from = |folder: &str| {
            let folder = workspace.seen().join(folder);
            let found = skills::offered(&prompt).filter(|(_, file)| Path::new(file).starts_with(&folder));
            Value::from_iter(found.map(|(name, _)| name))
        };
        // Any others are built into the CLI.
        (account["skills"], account["skills_of_world"]) = (from("home"), from("world"));
    }
    all.lines.push(account);
    all.lines
}

fn sent_prompt(workspace: &Workspace) -> Option<String> {
    workspace.real_folder(Path::new(home::FOLDER))?;
    let file = workspace.root().join(home::SENT_PROMPT);
    file.symlink_metadata().ok().filter(|meta| meta.is_file())?;
    Some(String::from_utf8_lossy(&fs::read_up_to(&file, MAX_PROMPT_BYTES).ok()?).into_owned())
}

impl Transcripts {
    fn read(&mut self, path: &Path, subagent: Option<&str>) {
        let Ok(mut file) = fs::open(path).map(BufReader::new) else { return };
        self.subagents += u64::from(subagent.is_some());
        let mut line = Vec::new();
        while !self.oversized
            && let Ok(size @ 1..) = file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)
        {
            match json::parse(&line) {
                Line::Json(message) if message["type"] == "gemini" => self.note(&message, subagent),
                _ => {}
            }
            self.read_bytes += size as u64;
            self.oversized = size as u64 == MAX_LINE_BYTES
                || self.read_bytes > MAX_READ_BYTES
                || self.kept_bytes > MAX_KEPT_BYTES;
            line.clear();
        }
    }

    fn note(&mut self, message: &Value, subagent: Option<&str>) {
        let (id, model) = (string(&message["id"]), message["model"].as_str());
        self.kept_bytes += 256 + id.len() + model.map_or(0, str::len);
        if let [Some(input), Some(cached), Some(total)] =
            ["input", "cached", "total"].map(|key| message["tokens"][key].as_u64())
        {
            self.tokens.insert(id.to_owned(), [input, cached, total]);
            self.models.extend(model.filter(|_| subagent.is_none()).map(String::from));
        }
        for call in items(&message["toolCalls"]) {
            let Some(line) = line_for(call, subagent) else { continue };
            self.kept_bytes += line.to_string().len();
            let place = *self.places.entry(string(&line["tool_id"]).to_owned()).or_insert(self.lines.len());
            match self.lines.get_mut(place) {
                Some(earlier) => *earlier = line,
                None => self.lines.push(line),
            }
        }
    }
}

/// `None` if the stream has said all that there is to say.
fn line_for(call: &Value, subagent: Option<&str>) -> Option<Value> {
    let (id, name) = (string(&call["id"]), string(&call["name"]));
    let told = &call["result"][0]["functionResponse"]["response"];
    let (fate, exit_code) = match string(&call["status"]) {
        "success" if name == tools::SHELL => tools::fate_of_command(string(&told["output"])),
        "success" => (Fate::Succeeded, None),
        "error" if string(&told["error"]).contains("denied by policy") => (Fate::Denied, None),
        "error" | "cancelled" => (Fate::Failed, None),
        _ => (Fate::Unknown, None),
    };
    let fate = match fate {
        Fate::Succeeded => "succeeded",
        Fate::Failed => "failed",
        Fate::Denied => "denied",
        Fate::Unknown => "unknown",
    };
    let found = told["output"].as_str().filter(|_| tools::READERS.contains(&name));
    match subagent {
        None if let Some(found) = found => (found.len() <= MAX_OUTPUT_BYTES)
            .then(|| json!({ "type": FOUND, "tool_id": id, "output": found })),
        None => (name == tools::SHELL)
            .then(|| json!({ "type": COMMAND_ENDED, "tool_id": id, "fate": fate, "exit_code": exit_code })),
        // It is how a subagent replies.
        Some(_) if name == "complete_task" => None,
        Some(agent) => {
            let output = found.unwrap_or(string(&call["resultDisplay"]));
            let cut = output.len() > MAX_OUTPUT_BYTES;
            let output = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
            Some(json!({
                "type": SUBAGENT_CALL, "tool_id": format!("{agent}/{id}"), "tool_name": name,
                "parameters": call["args"], "fate": fate, "exit_code": exit_code, "output": output, "cut": cut,
            }))
        }
    }
}
