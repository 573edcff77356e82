//! Reading the file. Each key stands for the flag of that name, so there is one parser and one meaning.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Command};
use serde_json::{Map, Value, json};
use toml::de::{DeTable, DeValue};

use crate::cli::args;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs;
use crate::text::{decode, nearest, one_line};

pub(super) const FILE: &str = crate::import::CONFIG_FILE;
const MAX_BYTES: u64 = 64 << 10;

/// What a stranger's repository may set. Any other flag could run a program, open the sandbox or
/// move a secret, so a flag that is added later needs `--trust-config` until it is listed here.
const SAFE: [&str; 34] = [
    "agent",
    "arms",
    "base",
    "candidate",
    "changed",
    "detect",
    "effort",
    "expect-hook-output",
    "fixed",
    "gate",
    "jobs",
    "judge-input-kb",
    "judge-model",
    "judge-price",
    "judge-timeout",
    "judge-votes",
    "match",
    "max-budget-usd",
    "max-judge-usd",
    "max-runs",
    "max-total-usd",
    "model",
    "plugin",
    "price",
    "prompt-var",
    "samples",
    "scoring",
    "skip-unsupported",
    "stop-util",
    "tag",
    "target",
    "tasks",
    "tasks-dir",
    "timeout",
];
/// These choose what one command does.
const NOT_SETTINGS: [&str; 12] = [
    "check-oracles",
    "dry-run",
    "help",
    "if-present",
    "json",
    "regrade",
    "repo",
    "report-only",
    "resume",
    "smoke",
    "trust-config",
    "yes",
];
/// Relative to the file.
const PATHS: [&str; 4] = ["allow-read", "claude", "out", "tasks-dir"];

pub(super) fn long(arg: &Arg) -> &str {
    arg.get_long().unwrap_or_default()
}

/// The flags that have a key.
fn settings() -> Vec<Arg> {
    let mut command = args::command();
    command.build();
    let flags = command.find_subcommand("run").into_iter().flat_map(Command::get_arguments);
    flags.filter(|arg| !NOT_SETTINGS.contains(&long(arg))).cloned().collect()
}

fn names(arg: &Arg) -> impl Iterator<Item = &str> {
    arg.get_long_and_visible_aliases().into_iter().flatten()
}

fn takes_many(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append) || arg.get_value_delimiter().is_some()
}

/// One key of the file.
pub(super) struct Setting {
    /// `file:line:column: key`.
    pub place: String,
    pub flag: String,
    pub words: Vec<OsString>,
    pub safe: bool,
}

pub(super) fn read(path: &Path, name: &str) -> Result<Vec<Setting>> {
    let bytes = fs::read_up_to(path, MAX_BYTES + 1).at("read", path).map_err(Error::into_input)?;
    if bytes.len() as u64 > MAX_BYTES {
        refuse!("{name}: the file can be 64 KiB at most");
    }
    let text =
        decode(&bytes).or_else(|line| refuse!("{name}:{line}: not UTF-8 or UTF-16; save it as UTF-8"))?;
    parse(&text, name, path.parent().unwrap_or(path))
}

fn parse(text: &str, name: &str, folder: &Path) -> Result<Vec<Setting>> {
    let at = |offset: usize| {
        let before = &text[..text.floor_char_boundary(offset)];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        format!("{name}:{}:{column}", before.split('\n').count())
    };
    let table = DeTable::parse(text).or_else(|error| {
        refuse!(
            "{}: not valid TOML: {}",
            at(error.span().map_or(0, |span| span.start)),
            one_line(error.message(), 200)
        )
    })?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let (flags, mut found, mut problems) = (settings(), Vec::<Setting>::new(), Vec::new());
    for (key, value) in entries {
        let place = format!("{}: `{}`", at(key.span().start), one_line(key.get_ref(), 60));
        let spelt = key.get_ref().replace('_', "-");
        let Some(arg) = flags.iter().find(|arg| names(arg).any(|name| name == spelt)) else {
            let fix = nearest(&spelt, flags.iter().flat_map(names)).map_or_else(
                || "each key is a flag of `pairtrial run`, and none is in a table".to_owned(),
                |meant| format!("did you mean `{}`?", meant.replace('-', "_")),
            );
            problems.push(format!("{place} is not a setting; {fix}"));
            continue;
        };
        match words(arg, value.get_ref(), folder) {
            _ if found.iter().any(|other| other.flag == long(arg)) => {
                problems.push(format!("{place} is set twice; keep one"))
            }
            Ok((words, inside)) => found.push(Setting {
                place,
                flag: long(arg).to_owned(),
                words,
                safe: SAFE.contains(&long(arg)) && inside,
            }),
            Err(why) => problems.push(format!("{place} {why}")),
        }
    }
    Error::from_problems(problems).map(|()| found)
}

/// The arguments that a value stands for, and whether every path in it is inside `folder`.
fn words(arg: &Arg, value: &DeValue, folder: &Path) -> Result<(Vec<OsString>, bool), String> {
    let flag = format!("--{}", long(arg));
    if !arg.get_action().takes_values() {
        let set = value.as_bool().ok_or("must be true or false")?;
        return Ok((set.then(|| flag.into()).into_iter().collect(), true));
    }
    let one = |value: &DeValue| match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => Ok(number.to_string()),
        DeValue::Float(number) => Ok(number.to_string()),
        _ if takes_many(arg) => Err("must be text in quotes, or a list of such"),
        _ => Err("must be a number, or text in quotes"),
    };
    let mut values: Vec<String> = match value {
        DeValue::Array(items) if takes_many(arg) => {
            items.iter().map(|item| one(item.get_ref())).collect::<Result<_, _>>()?
        }
        value => vec![one(value)?],
    };
    if arg.get_value_delimiter().is_some() && !values.is_empty() {
        values = vec![values.join(",")];
    }
    let (mut words, mut inside) = (Vec::new(), true);
    for value in values {
        // A bare name is a program to find on PATH.
        let is_path = PATHS.contains(&long(arg)) && (long(arg) != "claude" || value.contains('/'));
        let value = match long(arg) {
            "agent-command" => {
                let words = crate::cli::agent::command(&value, folder)
                    .map_err(|error| format!("is refused: {error}"))?;
                words.iter().map(|word| crate::shell::quote(word)).collect::<Vec<_>>().join(" ")
            }
            _ => value,
        };
        let value = if is_path { folder.join(value) } else { PathBuf::from(value) };
        inside &= !is_path || fs::resolve(&value).is_ok_and(|real| real.starts_with(folder));
        words.push([OsString::from(format!("{flag}=")), value.into()].into_iter().collect());
    }
    let alone = ["pairtrial", "run"].map(OsString::from).into_iter().chain(words.iter().cloned());
    match args::command().try_get_matches_from(alone) {
        Err(error) if error.kind() != clap::error::ErrorKind::MissingRequiredArgument => {
            let said = error.to_string();
            let said = said.split("\n\nFor more").next().unwrap_or_default().trim_start_matches("error: ");
            Err(format!("is refused: {}", one_line(said, 300)))
        }
        _ => Ok((words, inside)),
    }
}

/// For an editor.
pub fn schema() -> Value {
    let mut properties = Map::new();
    for arg in settings() {
        let choices: Vec<String> =
            arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let one = if choices.is_empty() {
            json!({ "type": ["string", "number"] })
        } else {
            json!({ "enum": choices })
        };
        let mut property = match () {
            () if !arg.get_action().takes_values() => json!({ "type": "boolean" }),
            () if takes_many(&arg) => {
                json!({ "anyOf": [{ "type": "array", "items": one }, { "type": "string" }] })
            }
            () => one,
        };
        let trust = if SAFE.contains(&long(&arg)) { "" } else { ". Needs --trust-config" };
        property["description"] =
            format!("{}{trust}", arg.get_help().map(ToString::to_string).unwrap_or_default()).into();
        for name in names(&arg) {
            properties.extend([name.replace('-', "_"), name.to_owned()].map(|key| (key, property.clone())));
        }
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#", "title": FILE,
        "type": "object", "additionalProperties": false, "properties": properties,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &str =
        "base = \"main\"\nsuite = [\"evals\"]\nmax_total_usd = 12.5\nfixed = true\ngate = \"better\"\n";

    #[test]
    fn every_safe_key_is_a_flag() {
        let flags = settings();
        assert_eq!(SAFE.into_iter().find(|name| !flags.iter().any(|arg| long(arg) == *name)), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn a_damaged_file_is_read_or_has_a_placed_problem(at in 0..SAMPLE.len(), cut in 0..6usize, insert in r#"[\[\]{}"=,.é0\-\n]{0,3}"#) {
            let text = format!("{}{insert}{}", &SAMPLE[..at], &SAMPLE[(at + cut).min(SAMPLE.len())..]);
            let problem = parse(&text, FILE, Path::new("/nowhere")).err().map(|error| error.to_string());
            prop_assert!(problem.is_none_or(|problem| problem.contains("pairtrial.toml:")));
        }
    }
}
