//! Reading the file. Each key stands for the flag of that name, so there is one parser and one meaning.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Command};
use serde_json::{Map, Value, json};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::arms;
use crate::cli::args;
use crate::cli::arms::Named;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs;
use crate::text::{decode_file, nearest, one_line};

pub(super) const FILE: &str = crate::import::CONFIG_FILE;
const MAX_BYTES: u64 = 64 << 10;

/// What a stranger's repository may set. Any other flag could run a program, open the sandbox or
/// move a secret, so a flag that is added later needs `--trust-config` until it is listed here.
const SAFE: [&str; 36] = [
    "agent",
    "arms",
    "base",
    "candidate",
    "changed",
    "compare",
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
    "wait-for-reset",
];
/// These choose what one command does.
const NOT_SETTINGS: [&str; 16] = [
    "ask-me",
    "check-oracles",
    "dry-run",
    "help",
    "if-present",
    "json",
    "no-cache",
    "regrade",
    "repo",
    "report-only",
    "resume",
    "shard",
    "slurm",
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

pub(super) struct Config {
    pub settings: Vec<Setting>,
    pub arms: Vec<Named>,
}

pub(super) fn read(path: &Path, name: &str) -> Result<Config> {
    let bytes = fs::read_up_to(path, MAX_BYTES + 1).at("read", path).map_err(Error::into_input)?;
    if bytes.len() as u64 > MAX_BYTES {
        refuse!("{name}: the file can be 64 KiB at most; shorten it");
    }
    let text = decode_file(name, &bytes).map_err(Error::Input)?;
    parse(&text, name, path.parent().unwrap_or(path))
}

pub(super) type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

pub(super) fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

/// Gathers every problem, each with its place.
pub(super) struct Reader<'a> {
    text: &'a str,
    name: &'a str,
    pub folder: &'a Path,
    pub flags: &'a [Arg],
    problems: Vec<String>,
}

impl Reader<'_> {
    fn at(&self, offset: usize) -> String {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        format!("{}:{}:{column}", self.name, before.split('\n').count())
    }

    pub fn place(&self, (key, _): Entry) -> String {
        format!("{}: `{}`", self.at(key.span().start), one_line(key.get_ref(), 60))
    }

    pub fn problem(&mut self, entry: Entry, why: impl std::fmt::Display) {
        self.problems.push(format!("{} {why}", self.place(entry)));
    }

    pub fn setting(&mut self, arg: &Arg, entry: Entry) -> Option<Setting> {
        let (words, inside) =
            words(arg, entry.1.get_ref(), self.folder).map_err(|why| self.problem(entry, why)).ok()?;
        let safe = SAFE.contains(&long(arg)) && inside;
        Some(Setting { place: self.place(entry), flag: long(arg).to_owned(), words, safe })
    }
}

fn parse(text: &str, name: &str, folder: &Path) -> Result<Config> {
    let flags = settings();
    let mut reader = Reader { text, name, folder, flags: &flags, problems: Vec::new() };
    let table = DeTable::parse(text).or_else(|error| {
        let both = text.contains("[arms.") && error.span().and_then(|span| text.get(span)) == Some("arms");
        refuse!(
            "{}: not valid TOML: {}{}",
            reader.at(error.span().map_or(0, |span| span.start)),
            one_line(error.message(), 200),
            if both { "; beside a list of `arms`, write each table as [arm.NAME]" } else { "" }
        )
    })?;
    let mut config = Config { settings: Vec::new(), arms: Vec::new() };
    for entry in in_order(table.get_ref()) {
        let spelt = entry.0.get_ref().replace('_', "-");
        match flags.iter().find(|arg| names(arg).any(|name| name == spelt)) {
            found if arms::TABLES.contains(&&*spelt) && (found.is_none() || entry.1.get_ref().is_table()) => {
                reader.arm_tables(entry, &mut config.arms)
            }
            Some(arg) if config.settings.iter().any(|other| other.flag == long(arg)) => {
                reader.problem(entry, "is set twice; keep one")
            }
            Some(arg) => config.settings.extend(reader.setting(arg, entry)),
            None => {
                let fix = nearest(&spelt, flags.iter().flat_map(names)).map_or_else(
                    || "each key is a flag of `pairtrial run`, and the only tables are [arm.NAME]".to_owned(),
                    |meant| format!("did you mean `{}`?", meant.replace('-', "_")),
                );
                reader.problem(entry, format!("is not a setting; {fix}"));
            }
        }
    }
    reader.problems.extend(arms::undefined(&config.settings, &config.arms));
    Error::from_problems(reader.problems).map(|()| config)
}

pub(super) fn refusal(error: &clap::Error) -> String {
    let said = error.to_string();
    let said = said.split("\n\nFor more").next().unwrap_or_default().trim_start_matches("error: ");
    format!("is refused: {}", one_line(said, 300))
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
                let words = crate::cli::agent::words(&value, folder)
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
        Err(error) if error.kind() != clap::error::ErrorKind::MissingRequiredArgument => Err(refusal(&error)),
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
    arms::add_to_schema(&mut properties);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#", "title": FILE,
        "type": "object", "additionalProperties": false, "properties": properties,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &str = "base = \"main\"\nsuite = [\"evals\"]\nmax_total_usd = 12.5\nfixed = true\ngate = \"better\"\n\
         compare = [\"a:b\"]\n[arm.a]\nmodel = \"m\"\nref = \"v1\"\n[arms.b]\nplugin = false\ninstructions = \"A.md\"\n";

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
