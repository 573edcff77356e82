//! One entry of a list of checks, in the `evals.json` family or a `scenarios` file.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::case::Case;
use super::keys::{Keys, text};
use super::rules::{self, Made, files, glob, in_world, judge, negated, run};
use crate::task::{
    Check, DEFAULT_CWD, FilesRule, OutsideRule, Rule, RunRule, Search, ToolMatch, Verifier, WorldRule,
};

const PROSE: &[&str] =
    &["text", "rubric", "criterion", "criteria", "assertion", "expectation", "description", "statement"];
const JUDGED: &[&str] =
    &["semantic", "llm_judge", "llm", "judge", "rubric", "llm_rubric", "qualitative", "manual"];
const LABELS: &[&str] = &[
    "id", "name", "trap", "weight", "category", "severity", "required", "critical", "note", "notes", "tags",
];
const VALUES: &[&str] =
    &["value", "values", "phrase", "phrases", "substring", "expected", "keywords", "terms"];
const PATTERNS: &[&str] = &["pattern", "patterns", "regex", "content_pattern"];
const PATHS: &[&str] = &["path", "file", "glob", "filename"];
const COMMAND_SECONDS: u32 = 300;

/// `forbidden` is for a list of what must not happen.
pub fn add(case: &mut Case, key: &str, entry: &Value, forbidden: bool) {
    let keys = Keys::new(entry);
    let words = keys.all(&["type", "kind", "check"]).into_iter().filter_map(|(_, word)| word.as_str());
    // `check` holds a kind in some files, and prose in others.
    let (kinds, sentences): (Vec<&str>, Vec<&str>) = words.partition(|word| !word.contains(' '));
    let kind = kinds.first().map(|kind| kind.to_lowercase().replace('-', "_"));
    let prose = text(entry).or_else(|| sentences.first().map(|&s| s.to_owned())).or_else(|| keys.text(PROSE));
    keys.all(PROSE);
    keys.all(LABELS);
    let has_operands = !keys.unread().is_empty();
    let private_scope = keys
        .text(&["scope"])
        .filter(|scope| !["full", "all", "output", "response"].contains(&scope.as_str()));
    let made = match (kind.as_deref(), prose) {
        (None, None) if !has_operands && keys.text(&["name"]).is_some() => {
            Ok(judged(case, &keys.text(&["name"]).unwrap_or_default(), forbidden))
        }
        (None, None) => Err("it has no prose and no `type`; write it as a sentence".to_owned()),
        (None, Some(prose)) => Ok(judged(case, &with_details(prose, entry, &keys), forbidden)),
        (Some(kind), prose) if JUDGED.contains(&kind) => {
            match prose.or_else(|| keys.text(&["value", "prompt"])) {
                Some(prose) => Ok(judged(case, &with_details(prose, entry, &keys), forbidden)),
                None => Err("it has nothing to judge; add `text`".to_owned()),
            }
        }
        (Some(kind), Some(prose)) if !has_operands || private_scope.is_some() => {
            case.note_of_file("typed checks with only prose to go by, or with a `scope` of their own, are judged by their prose");
            let typed = format!("{prose} (The suite calls this a `{kind}` check.)");
            Ok(judged(case, if private_scope.is_some() { &prose } else { &typed }, forbidden))
        }
        (Some(_), None) if private_scope.is_some() => {
            Err("its `scope` has a private meaning; write it as a sentence".to_owned())
        }
        (Some(kind), _) => mechanical(case, kind, &keys).map(|check| {
            let not = forbidden && !check.negated;
            negated(check, not)
        }),
    };
    let made = made
        .and_then(|check| rules::weighted(check, keys.get(&["weight"]).filter(|weight| weight.is_number())));
    case.assert(keys.text(&["id", "name"]), key, kind.as_deref().unwrap_or("unknown"), made);
}

/// Whatever else an entry says, the judge should know.
fn with_details(prose: String, entry: &Value, keys: &Keys) -> String {
    let details: Vec<String> = keys.unread().iter().map(|key| format!("{key}: {}", entry[key])).collect();
    if details.is_empty() { prose } else { format!("{prose} ({})", details.join("; ")) }
}

fn judged(case: &mut Case, prose: &str, forbidden: bool) -> Check {
    static NEGATIVE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)^\W*(no\b|never\b|avoids?\b|not\b|(\w+ ){0,3}((does|do|did|must|should|is|are) ?(not|n['’]t|never)\b))";
        Regex::new(pattern).expect("a valid constant")
    });
    static NEEDS_SKILL: LazyLock<Regex> = LazyLock::new(|| {
        let subject = r"((the )?(agent|assistant|model|claude) )?(should |must |first )?";
        let verb = "(read|load|open|consult|invoke|activate|trigger|use)(s|d|ed)?";
        Regex::new(&format!(r"(?i)^{subject}{verb} (the |this )?(\S+ )?(\S*SKILL\.md|skill($|[ .,]))"))
            .expect("a valid constant")
    });
    if forbidden && !NEGATIVE.is_match(prose) {
        return judge(format!("The agent avoided this, which is forbidden: {prose}"), None);
    }
    let reviews_a_skill = case.task.staging.files.iter().any(|file| file.path.ends_with("SKILL.md"));
    let unscored = NEEDS_SKILL.is_match(prose) && !reviews_a_skill;
    if unscored {
        case.note_of_file("checks that the skill was read or used are shown but not scored, as only an arm with it could pass");
    }
    Check { unscored, ..judge(prose, None) }
}

fn mechanical(case: &mut Case, kind: &str, keys: &Keys) -> Made {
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
            let search = search(case, &plain, not, keys)?;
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
            files(FilesRule::FileContains { glob: glob(&path)?, search: search(case, &plain, not, keys)? })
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
            tool_call(&keys.text(PATTERNS).ok_or("it has nothing to look for; add `pattern`")?)?
        }
        "exit_success" => run(RunRule::Reply { search: rules::patterns(&[r"\S".to_owned()], "")? }),
        _ => return Err(format!("the type `{kind}` is not supported; write the check as a sentence")),
    };
    match keys.unread().first() {
        Some(key) => Err(format!(
            "`{key}` is not supported in a `{kind}` check; remove it, or write the check as a sentence"
        )),
        None => Ok(negated(check, not)),
    }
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
    let (mut sources, values) = (keys.texts(PATTERNS), keys.texts(VALUES));
    let are_patterns = ["regex", "match", "pattern"].iter().any(|word| kind.contains(word));
    sources.extend(values.into_iter().map(|value| if are_patterns { value } else { regex::escape(&value) }));
    if !all && sources.len() > 1 {
        sources = vec![sources.iter().map(|source| format!("(?:{source})")).collect::<Vec<_>>().join("|")];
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
    static TOOLS: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"(?:[A-Z]|mcp__)\w+(?:\|(?:[A-Z]|mcp__)\w+)*";
        Regex::new(&format!(r"^\^?(?:\((?:\?:)?({names})\)|({names}))(?:\\b)?(\.[*+].*)?$"))
            .expect("a valid constant")
    });
    let Some(found) = TOOLS.captures(source) else {
        let call = ToolMatch { tool: None, input: Some(rules::pattern(source, "")?) };
        return Ok(run(RunRule::ToolUsed { call, min: 1, max: None }));
    };
    let part = |n| found.get(n).map_or("", |part| part.as_str());
    let anchored = format!(r"^(?:{}{}) \{{{}", part(1), part(2), part(3));
    Ok(run(RunRule::Transcript { search: rules::patterns(&[anchored], "m")? }))
}
