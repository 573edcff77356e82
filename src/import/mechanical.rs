//! The typed checks of the `evals.json` family and of `scenarios` files.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::case::Case;
use super::keys::Keys;
use super::rules::{self, Made, files, glob, in_world, negated, run};
use super::tree::SKILL_FILE;
use super::wording::is_skill_file;
use crate::task::{
    Check, DEFAULT_CWD, FilesRule, OutsideRule, Rule, RunRule, Search, ToolMatch, Verifier, WorldRule,
};

const VALUES: &[&str] =
    &["value", "values", "phrase", "phrases", "substring", "expected", "keywords", "terms"];
const PATTERNS: &[&str] = &["pattern", "patterns", "regex", "content_pattern"];
const PATHS: &[&str] = &["path", "file", "glob", "filename"];
/// Other agents' names for a tool, and Claude Code's.
const TOOLS: &[(&str, &str)] = &[
    ("shell", "Bash"),
    ("view", "Read"),
    ("create", "Write"),
    ("str_replace", "Edit"),
    ("rg", "Grep"),
    ("find", "Glob"),
];
const COMMAND_SECONDS: u32 = 300;

/// `denied` is for `expected: false`.
pub fn check(case: &mut Case, kind: &str, keys: &Keys, denied: bool) -> Made {
    if let Some(key) = keys.nested(PATHS).or_else(|| keys.nested(&["flags", "cwd", "skill", "tool"])) {
        return Err(format!("`{key}` must be one string; write a check for each"));
    }
    let is_negation = |word: &&str| matches!(*word, "not" | "absent" | "no" | "does");
    let not = kind.split('_').any(|word| is_negation(&word));
    let plain = kind.split('_').filter(|word| !is_negation(word)).collect::<Vec<_>>().join("_");
    let path = || {
        keys.text(PATHS).or_else(|| keys.text(&["value", "pattern"])).ok_or("it names no file; add `path`")
    };
    let count = |glob, min, max| files(FilesRule::FileCount { glob, min, max, created: false });
    let of_reply = ["output_", "response_", "content_"].iter().find_map(|start| plain.strip_prefix(start));
    let check = match of_reply.unwrap_or(&plain) {
        "contains" | "contain" | "contains_phrase" | "contains_all" | "contains_any" | "contains_pattern"
        | "includes" | "includes_any" | "includes_all" | "substring" | "substring_all" | "substring_any"
        | "regex" | "regex_match" | "matches" | "match" | "matches_regex" | "icontains" => {
            let search = search(case, &plain, not || denied, keys)?;
            match keys.text(PATHS) {
                Some(path) => files(FilesRule::FileContains { glob: glob(&path)?, search }),
                None => run(RunRule::Reply { search }),
            }
        }
        "file_exists" | "file" if path()?.contains('*') => count(glob(&path()?)?, 1, None),
        "file_exists" | "file" => {
            Check::new("", Rule::World(WorldRule::PathPresent { path: in_world(&path()?)? }))
        }
        "dir_exists" | "directory_exists" => files(FilesRule::FolderPresent { path: in_world(&path()?)? }),
        "file_matches_glob" if keys.get(&["content_pattern"]).is_none() => count(glob(&path()?)?, 1, None),
        "file_contains" | "file_matches" | "file_matches_glob" => {
            let path = keys.text(PATHS).ok_or("it names no file; add `path`")?;
            files(FilesRule::FileContains {
                glob: glob(&path)?,
                search: search(case, &plain, not || denied, keys)?,
            })
        }
        "max_file_count" => {
            let max =
                keys.count(&["max", "count", "max_count", "value"])?.ok_or("it has no limit; add `max`")?;
            let named =
                keys.text(PATHS).or_else(|| keys.text(&["pattern"])).unwrap_or_else(|| ".".to_owned());
            count(glob(&if named.contains('*') { named } else { format!("{named}/**") })?, 0, Some(max))
        }
        "command_succeeds" | "command_check" => command(keys)?,
        "transcript_check"
            if keys.text(&["check"]).is_some_and(|check| check != "tool_invocation_matches") =>
        {
            return Err(
                "only the transcript check `tool_invocation_matches` is supported; write it as a sentence"
                    .to_owned(),
            );
        }
        "transcript_check" | "tool_invocation_matches" => {
            let source = keys.text(PATTERNS).ok_or("it has nothing to look for; add `pattern`")?;
            let tool = source
                .trim_start_matches(['^', '('])
                .split(|c: char| !c.is_alphanumeric() && c != '|')
                .next();
            let file = spelled(source.rsplit(".*").next().unwrap_or_default());
            Check { unscored: tool == Some("Skill") || is_skill_file(case, &file), ..tool_call(&source)? }
        }
        "exit_success" => {
            case.note("`exit_success` is read as a check that the agent gave a reply");
            run(RunRule::Reply { search: rules::patterns(&[r"\S".to_owned()], "")? })
        }
        "skill_activated" | "skill_used" => {
            let named = keys.text(&["skill", "value"]);
            rules::activation(named.map_or_else(|| case.own_skill(), |name| vec![name]), true)
        }
        "tool_used" | "tool_called"
            if keys.text(&["tool", "value"]).is_some_and(|tool| tool.eq_ignore_ascii_case("skill")) =>
        {
            rules::activation(case.own_skill(), true)
        }
        "tool_used" | "tool_called" => {
            let tool = keys.text(&["tool", "value"]).ok_or("it names no tool; add `tool`")?;
            let known = TOOLS.iter().find(|(other, ours)| *other == tool || ours.eq_ignore_ascii_case(&tool));
            let call =
                ToolMatch { tool: Some(known.map_or(tool, |(_, ours)| (*ours).to_owned())), input: None };
            run(RunRule::ToolUsed { call, min: 1, max: None })
        }
        "read_file" => read_file(case, &keys.text(PATTERNS).ok_or("it names no file; add `pattern`")?)?,
        _ => return Err(format!("the type `{kind}` is not supported; write the check as a sentence")),
    };
    match keys.unread().first() {
        Some(key) => Err(format!(
            "`{key}` is not supported in a `{kind}` check; remove it, or write the check as a sentence"
        )),
        None => Ok(negated(check, not != denied)),
    }
}

/// The path that a simple pattern spells.
fn spelled(source: &str) -> String {
    source.trim_start_matches(".*").trim_start_matches(['^', '/']).trim_end_matches('$').replace('\\', "")
}

fn read_file(case: &Case, source: &str) -> Made {
    let file = spelled(source);
    let unscored = is_skill_file(case, &file);
    // Claude Code loads a skill with a tool of its own, and does not read the file.
    if let Some(folder) = file.strip_suffix(SKILL_FILE).filter(|_| unscored) {
        let is_name =
            |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let named = folder.rsplit('/').nth(1).filter(is_name);
        return Ok(rules::activation(
            named.map_or_else(|| case.own_skill(), |name| vec![name.to_owned()]),
            true,
        ));
    }
    let call = ToolMatch { tool: Some("Read".to_owned()), input: Some(rules::pattern(source, "")?) };
    Ok(Check { unscored, ..run(RunRule::ToolUsed { call, min: 1, max: None }) })
}

/// Negated, a list means that none of it is there.
fn search(case: &mut Case, kind: &str, not: bool, keys: &Keys) -> Result<Search, String> {
    case.note("in imported checks, a `pattern` is a regular expression and a `value` is literal; both heed case unless a flag says otherwise");
    let is = |names: &[&str], wanted: bool| keys.get(names).and_then(Value::as_bool) == Some(wanted);
    let loose = is(&["case_sensitive"], false)
        | is(&["ignore_case", "case_insensitive"], true)
        | (kind == "icontains");
    let flags = keys.text(&["flags"]).unwrap_or_default() + if loose { "i" } else { "" };
    let all = !kind.ends_with("_any") && (!not || kind.ends_with("_all"));
    let (mut sources, values) = (keys.texts(PATTERNS)?, keys.texts(VALUES)?);
    let are_patterns = ["regex", "match", "pattern"].iter().any(|word| kind.contains(word));
    sources.extend(values.into_iter().map(|value| if are_patterns { value } else { regex::escape(&value) }));
    if !all && sources.len() > 1 {
        sources = vec![sources.iter().map(|source| format!("(?:{source})")).collect::<Vec<_>>().join("|")];
    }
    if let Some(min) = keys.count(&["min"])?.filter(|min| *min != 1) {
        if min == 0 {
            return Err("with `min: 0` it could never fail; raise it".to_owned());
        }
        sources = sources.iter().map(|source| format!(r"(?:(?:{source})[\s\S]*?){{{min}}}")).collect();
    }
    rules::patterns(&sources, &flags)
}

fn command(keys: &Keys) -> Made {
    let command = keys.text(&["command", "cmd", "run"]).ok_or("it has nothing to run; add `command`")?;
    let run = match keys.count(&["expect_exit_code", "expected_exit_code", "exit_code"])? {
        None | Some(0) => vec![command],
        Some(code) => vec![
            format!("code=0; bash -c {} || code=$?", crate::shell::quote(&command)),
            format!("test $code -eq {code}"),
        ],
    };
    let cwd = keys.text(&["cwd"]).map_or(Ok(DEFAULT_CWD.to_owned()), |cwd| in_world(&cwd))?;
    let seconds = keys.count(&["timeout", "timeout_seconds"])?.unwrap_or(COMMAND_SECONDS);
    let timeout_seconds = seconds.clamp(1, crate::task::MAX_TIMEOUT_SECONDS);
    Ok(Check::new(
        "",
        Rule::Outside(OutsideRule::Command(Verifier { run, cwd, files: Vec::new(), timeout_seconds })),
    ))
}

/// The pattern is meant for a tool's name and then its input. It must not be found in an output or the reply.
fn tool_call(source: &str) -> Made {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"(?:[A-Z]|mcp__)\w+(?:\|(?:[A-Z]|mcp__)\w+)*";
        Regex::new(&format!(r"^\^?(?:\((?:\?:)?({names})\)|({names}))(?:\\b)?(\.[*+].*)?$"))
            .expect("a valid constant")
    });
    let Some(found) = NAMES.captures(source) else {
        let call = ToolMatch { tool: None, input: Some(rules::pattern(source, "")?) };
        return Ok(run(RunRule::ToolUsed { call, min: 1, max: None }));
    };
    let part = |n| found.get(n).map_or("", |part| part.as_str());
    let anchored = format!(r"^(?:{}{}) \{{{}", part(1), part(2), part(3));
    Ok(run(RunRule::Transcript { search: rules::patterns(&[anchored], "m")? }))
}
