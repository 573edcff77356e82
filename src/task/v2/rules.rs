//! Each kind of check, from the value under its key.

use super::files::Shelf;
use super::schema::object;
use super::values::{self, count, glob, literal, path, text};
use super::world_rules::world_rule;
use crate::pattern::Pattern;
use crate::task::document::{Field, Object};
use crate::task::{
    Criterion, FilesRule, MAX_TIMEOUT_SECONDS, OutsideRule, Rule, RunRule, Search, ToolMatch, TraceRule,
    Verifier, v1,
};

const MAX_VOTES: u32 = 9;
const VERIFIER_SECONDS: u32 = 300;

/// Each arm reads all its keys before it gives up on any, so that all their problems are reported.
pub fn rule(kind: &str, field: &Field, cwd: &str, shelf: &Shelf) -> Option<Rule> {
    let reply = |patterns: Option<_>| {
        Some(Rule::Run(RunRule::Reply { search: Search { patterns: patterns?, count: None } }))
    };
    Some(match kind {
        "judge" => Rule::Outside(OutsideRule::Judge(criterion(field)?)),
        "command" => Rule::Outside(OutsideRule::Command(verifier(field, cwd, shelf)?)),
        "reply_contains" => reply(sought(field, true, false))?,
        "reply_matches" => reply(sought(field, false, false))?,
        "reply" => Rule::Run(RunRule::Reply { search: search(field, &object(field, "search")?)? }),
        "transcript" => Rule::Run(RunRule::Transcript { search: search(field, &object(field, "search")?)? }),
        "file" => Rule::Files(file(field, cwd)?),
        "folder" => Rule::Files(FilesRule::FolderPresent { path: path(cwd, field)? }),
        "created" => Rule::Files(some_file(glob(cwd, field)?, true)),
        "file_count" => {
            let keys = object(field, kind)?;
            let (glob, created) =
                (keys.read("path", |f| glob(cwd, f)), keys.optional("created", Field::boolean));
            let (min, max) = range(field, &keys)?;
            Rule::Files(FilesRule::FileCount { glob: glob?, min, max, created: created?.unwrap_or(false) })
        }
        "json" => {
            let keys = object(field, kind)?;
            let (path, pointer) = (keys.read("path", |f| path(cwd, f)), keys.optional("at", pointer));
            let equals = keys.get("equals").map(|value| [value.to_json()]);
            Rule::Files(FilesRule::JsonValue { path: path?, pointer: pointer?.unwrap_or_default(), equals })
        }
        "unchanged" => Rule::Files(FilesRule::Unchanged { globs: field.one_or_more(|f| glob(cwd, f))? }),
        "command_used" | "command_ran" => {
            Rule::Run(RunRule::CommandUsed { pattern: pattern(field)?, ran: kind == "command_ran" })
        }
        "no_command" => Rule::Trace(TraceRule::NoCommand { patterns: field.one_or_more(pattern)? }),
        "command_before" => {
            let keys = object(field, kind)?;
            let (first, then) = (keys.read("first", pattern), keys.read("then", pattern));
            Rule::Trace(TraceRule::CommandBefore { first: first?, then: then? })
        }
        "tool_used" => {
            let call = tool(field, kind);
            let (min, max) = if field.is_object() { range(field, &field.object()?)? } else { (1, None) };
            Rule::Run(RunRule::ToolUsed { call: call?, min, max })
        }
        "tool_order" => {
            let keys = object(field, kind)?;
            let [before, after] = ["first", "then"].map(|key| keys.read(key, |f| tool(f, "tool")));
            Rule::Run(RunRule::ToolOrder { before: before?, after: after? })
        }
        "skill_used" if field.to_json() == true => Rule::Run(RunRule::SkillUsed { skills: Vec::new() }),
        "skill_used" => Rule::Run(RunRule::SkillUsed { skills: field.one_or_more(text)? }),
        "max_cost" => Rule::Run(RunRule::MaxCost { usd: field.positive()? }),
        "max_seconds" => Rule::Run(RunRule::MaxSeconds { seconds: field.positive()? }),
        _ => Rule::World(world_rule(kind, field, cwd)?),
    })
}

fn criterion(field: &Field) -> Option<Criterion> {
    if !field.is_object() {
        return Some(Criterion { text: text(field)?, votes: None, context: None });
    }
    let keys = object(field, "judge")?;
    let (votes, context) =
        (keys.optional("votes", |n| n.integer(1, MAX_VOTES)), keys.optional("context", text));
    Some(Criterion { text: keys.read("text", text)?, votes: votes?, context: context? })
}

fn verifier(field: &Field, cwd: &str, shelf: &Shelf) -> Option<Verifier> {
    let commands = |field: &Field| match values::script(field)? {
        lines if lines.iter().all(String::is_empty) => field.problem("must not be empty"),
        lines => Some(lines),
    };
    let plain =
        |run| Verifier { run, cwd: cwd.to_owned(), files: Vec::new(), timeout_seconds: VERIFIER_SECONDS };
    if !field.is_object() {
        return commands(field).map(plain);
    }
    let keys = object(field, "command")?;
    let (files, start) =
        (keys.optional("files", |f| shelf.read(cwd, f)), keys.optional("cwd", |f| path(cwd, f)));
    let timeout = keys.optional("timeout", |n| n.integer(1, MAX_TIMEOUT_SECONDS));
    let plain = plain(keys.read("run", commands)?);
    Some(Verifier {
        cwd: start?.unwrap_or(plain.cwd),
        files: files?.unwrap_or_default(),
        timeout_seconds: timeout?.unwrap_or(plain.timeout_seconds),
        run: plain.run,
    })
}

fn some_file(glob: String, created: bool) -> FilesRule {
    FilesRule::FileCount { glob, min: 1, max: None, created }
}

fn file(field: &Field, cwd: &str) -> Option<FilesRule> {
    if !field.is_object() {
        return Some(some_file(glob(cwd, field)?, false));
    }
    let keys = object(field, "file")?;
    let glob = keys.read("path", |f| glob(cwd, f));
    if keys.keys().all(|key| key == "path") {
        return Some(some_file(glob?, false));
    }
    let search = search(field, &keys);
    Some(FilesRule::FileContains { glob: glob?, search: search? })
}

fn pattern(field: &Field) -> Option<Pattern> {
    v1::compile(field, literal(field)?)
}

fn sought(field: &Field, literally: bool, ignore_case: bool) -> Option<Vec<Pattern>> {
    field.one_or_more(|field| {
        let (text, case) = (literal(field)?, if ignore_case { "(?i)" } else { "" });
        let lines = if !literally && text.contains(['^', '$']) { "(?m)" } else { "" };
        v1::compile(field, format!("{case}{lines}{}", if literally { Pattern::escape(&text) } else { text }))
    })
}

fn search(field: &Field, keys: &Object) -> Option<Search> {
    let (ignore_case, count) = (keys.optional("ignore_case", Field::boolean), keys.optional("count", count));
    let read = |key| keys.optional(key, |f| sought(f, key == "contains", ignore_case == Some(Some(true))));
    let (contains, matches) = (read("contains"), read("matches"));
    let patterns: Vec<Pattern> = contains?.into_iter().chain(matches?).flatten().collect();
    if patterns.is_empty() {
        // A misspelling of either has been reported.
        let misspelt = keys.keys().any(|key| crate::text::nearest(key, ["contains", "matches"]).is_some());
        return if misspelt { None } else { field.problem("needs `contains` or `matches`") };
    }
    Some(Search { patterns, count: count? })
}

fn pointer(field: &Field) -> Option<String> {
    match field.any_text()? {
        pointer if pointer.is_empty() || pointer.starts_with('/') => Some(pointer.to_owned()),
        dotted => {
            let guess = crate::text::head(dotted, 60).trim_start_matches(['$', '.']).replace(['.', '['], "/");
            field.expected(&format!("a JSON pointer such as /{}", guess.replace(']', "")))
        }
    }
}

fn range(field: &Field, keys: &Object) -> Option<(u32, Option<u32>)> {
    match keys.optional("min", count).zip(keys.optional("max", count))? {
        (Some(0), None) => field.problem("can never fail; raise `min`, or add `max`"),
        (Some(min), Some(max)) if min > max => field.problem("can never pass, as `min` is above `max`"),
        (min, max) => Some((min.unwrap_or(max.is_none().into()), max)),
    }
}

fn tool(field: &Field, definition: &str) -> Option<ToolMatch> {
    if !field.is_object() {
        return Some(ToolMatch { tool: Some(text(field)?), input: None });
    }
    let keys = object(field, definition)?;
    match keys.optional("name", text).zip(keys.optional("input", pattern))? {
        (None, None) => field.problem("needs `name` or `input`"),
        (tool, input) => Some(ToolMatch { tool, input }),
    }
}
