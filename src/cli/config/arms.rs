//! The file's `[arm.NAME]` tables, and how its `arms` and `compare` give way to the command line.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, Parser};
use serde_json::{Map, Value, json};
use toml::de::DeValue;

use super::file::{Entry, Reader, Setting, in_order, long, refusal};
use crate::cli::args::{Cli, Command};
use crate::cli::arms::{self, Named, PluginAt};
use crate::fs;
use crate::git::Repository;
use crate::plan::{BUILT_IN, CANDIDATE};
use crate::text::suggest;

/// Either is the table of arms. As a list, the second is the flag.
pub(super) const TABLES: [&str; 2] = ["arm", "arms"];
const MAX_ARMS: usize = 32;
/// These stand for the flag of that name, in one arm.
const FLAGS: [&str; 5] = ["agent", "agent_command", "model", "effort", "price"];
const OWN: [(&str, &str, &str); 3] = [
    ("ref", "string", "The ref whose plugin it has; `.` is the working tree. By default, the candidate's"),
    ("plugin", "boolean", "`false` is no plugin at all, as in the off arm"),
    ("instructions", "string", "A file to install as the agent's own instruction file, such as CLAUDE.md"),
];

fn flag<'a>(key: &str, flags: &'a [Arg]) -> Option<&'a Arg> {
    flags.iter().find(|arg| FLAGS.contains(&key) && long(arg) == key.replace('_', "-"))
}

impl Reader<'_> {
    pub(super) fn arm_tables(&mut self, entry: Entry, arms: &mut Vec<Named>) {
        let DeValue::Table(tables) = entry.1.get_ref() else {
            return self.problem(
                entry,
                "must hold a table for each arm, such as [arm.cheap]; to choose arms, write arms = [...]",
            );
        };
        for entry in in_order(tables) {
            let name = entry.0.get_ref();
            match (arms::name(name), entry.1.get_ref()) {
                (_, value) if !value.is_table() => {
                    self.problem(entry, "is in no arm; put it under a heading such as [arm.cheap]")
                }
                (Err(why), _) => self.problem(entry, format!("cannot name an arm; {why}")),
                // Reports list the runs of calibration under that name.
                _ if BUILT_IN.contains(&&**name) || name == "calibration" => {
                    self.problem(entry, "is a name of pairtrial's own; give this arm another")
                }
                _ if arms.iter().any(|arm| arm.name == *name) => {
                    self.problem(entry, "is defined twice; keep one")
                }
                _ if arms.len() == MAX_ARMS => {
                    return self
                        .problem(entry, format!("is one too many; a file can define {MAX_ARMS} arms"));
                }
                _ => arms.push(self.arm(entry)),
            }
        }
    }

    fn arm(&mut self, entry: Entry) -> Named {
        let mut arm =
            Named { name: entry.0.get_ref().to_string(), place: self.place(entry), ..Named::default() };
        let (mut words, mut seen) = (vec![OsString::from("pairtrial"), "run".into()], Vec::new());
        for entry in entry.1.get_ref().as_table().map(in_order).unwrap_or_default() {
            let (key, value, place) =
                (entry.0.get_ref().replace('-', "_"), entry.1.get_ref(), self.place(entry));
            let text = value.as_str().filter(|text| !text.is_empty());
            let has_source = !matches!(arm.plugin, PluginAt::Candidate);
            match (key.as_str(), text, value.as_bool()) {
                _ if seen.contains(&key) => self.problem(entry, "is set twice; keep one"),
                ("plugin", _, Some(true)) => {}
                ("ref", Some(_), _) | ("plugin", _, Some(false)) if has_source => {
                    self.problem(entry, "is in an arm with both a `ref` and `plugin = false`; keep one")
                }
                ("plugin", _, Some(false)) => arm.plugin = PluginAt::Nowhere,
                ("plugin", ..) => {
                    self.problem(entry, "must be true or false; all the arms of a batch are about one plugin")
                }
                ("ref", Some(reference), _) => arm.plugin = PluginAt::Ref(reference.to_owned(), place),
                ("ref", ..) => {
                    self.problem(entry, "must be a ref in quotes; for no plugin, write plugin = false")
                }
                ("instructions", Some(path), _) => {
                    let file = self.folder.join(path);
                    arm.needs_trust.extend((!is_tracked_place(&file, self.folder)).then(|| place.clone()));
                    arm.instructions = Some((file, path.to_owned(), place));
                }
                ("instructions", ..) => self.problem(entry, "must be the path of a file, in quotes"),
                _ => match flag(&key, self.flags).map(|arg| self.setting(arg, entry)) {
                    Some(Some(setting)) => {
                        arm.needs_trust.extend((!setting.safe).then_some(setting.place));
                        words.extend(setting.words);
                    }
                    Some(None) => {}
                    None => {
                        let keys = [&OWN.map(|(key, ..)| key)[..], &FLAGS].concat();
                        let is_setting = self.flags.iter().any(|arg| long(arg) == key.replace('_', "-"));
                        let fix = match is_setting {
                            true => "it is for the whole batch, so move it above the first table".to_owned(),
                            false => suggest(&key, &keys),
                        };
                        self.problem(entry, format!("is not something that an arm can set; {fix}"))
                    }
                },
            }
            seen.push(key);
        }
        match Cli::try_parse_from(words) {
            Ok(Cli { command: Some(Command::Run(flags)), .. }) => arm.flags = flags,
            Ok(_) => {}
            Err(error) => self.problem(entry, refusal(&error)),
        }
        arm
    }
}

/// Whether the repository's authors could have put the file there. `.git`, and what git ignores, is the user's
/// own and can hold a token.
fn is_tracked_place(file: &Path, folder: &Path) -> bool {
    let is_theirs = |below: &Path| !below.iter().any(|part| part.eq_ignore_ascii_case(".git"));
    let is_ignored = |below: &Path| Repository { root: folder.to_owned() }.ignores(below).unwrap_or(true);
    fs::resolve(file)
        .is_ok_and(|real| real.strip_prefix(folder).is_ok_and(|below| is_theirs(below) && !is_ignored(below)))
}

/// The items of `--flag=a,b`.
fn items(setting: &Setting) -> Vec<String> {
    let word = setting.words.first().map(|word| word.to_string_lossy()).unwrap_or_default();
    word.split_once('=')
        .into_iter()
        .flat_map(|(_, list)| list.split(','))
        .map(|item| item.trim().to_owned())
        .collect()
}

/// Each arm that `arms` or `compare` names, and no table defines.
pub(super) fn undefined(settings: &[Setting], named: &[Named]) -> Vec<String> {
    let mut problems = Vec::new();
    for setting in settings.iter().filter(|setting| ["arms", "compare"].contains(&&*setting.flag)) {
        let items = items(setting);
        let unknown =
            items.iter().flat_map(|item| item.split(':')).find_map(|name| arms::unknown(name.trim(), named));
        problems.extend(unknown.map(|why| format!("{} {why}", setting.place)));
    }
    problems
}

/// What the user has chosen on the command line.
pub(super) enum Chose {
    Nothing,
    Arms(Vec<String>),
    Comparisons,
    Smoke,
}

/// Takes from the file's `arms` and `compare` whatever would contradict the command line.
pub(super) fn give_way(settings: &mut Vec<Setting>, chose: Chose) {
    let list = |flag: &str| settings.iter().filter(|setting| setting.flag == flag).flat_map(items).collect();
    let (mut arms, mut compare): (Vec<String>, Vec<String>) = (list("arms"), list("compare"));
    match chose {
        Chose::Nothing => return,
        Chose::Arms(chosen) => {
            compare.retain(|pair| pair.split(':').all(|name| chosen.iter().any(|arm| arm == name.trim())))
        }
        Chose::Comparisons => arms.clear(),
        // It runs the arm under test, which unless a named one stands in its place is the candidate.
        Chose::Smoke => {
            let headline = compare.first().and_then(|pair| pair.split(':').next());
            let listed = arms.last().map(String::as_str).filter(|_| !arms.iter().any(|arm| arm == CANDIDATE));
            arms = headline
                .or(listed)
                .filter(|arm| !BUILT_IN.contains(arm))
                .map(String::from)
                .into_iter()
                .collect();
            compare.clear();
        }
    }
    settings.retain(|setting| !["arms", "compare"].contains(&&*setting.flag));
    for (flag, items) in
        [("arms", arms), ("compare", compare)].into_iter().filter(|(_, items)| !items.is_empty())
    {
        let words = vec![format!("--{flag}={}", items.join(",")).into()];
        settings.push(Setting { place: String::new(), flag: flag.to_owned(), words, safe: true });
    }
}

/// Adds the tables to the schema of the other keys.
pub(super) fn add_to_schema(properties: &mut Map<String, Value>) {
    let own = OWN.map(|(key, kind, about)| (key.to_owned(), json!({ "type": kind, "description": about })));
    let is_flag = |(key, _): &(String, Value)| FLAGS.contains(&&*key.replace('-', "_"));
    let keys: Map<_, _> = properties.clone().into_iter().filter(is_flag).chain(own).collect();
    let tables = json!({
        "type": "object", "description": "Named arms, by name", "maxProperties": MAX_ARMS,
        "propertyNames": { "pattern": arms::NAME },
        "additionalProperties": { "type": "object", "additionalProperties": false, "properties": keys },
    });
    if let Some(forms) = properties.get_mut("arms").and_then(|arms| arms["anyOf"].as_array_mut()) {
        forms.push(tables.clone());
    }
    properties.insert("arm".to_owned(), tables);
}
