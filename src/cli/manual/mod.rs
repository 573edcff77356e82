//! The man page and `docs/reference.md`, which are one outline read from the parser.
//!
//! `clap_mangen` would write a page for each command, and in five of them repeat every flag of `run`.

mod man;
mod markdown;

use clap::{Arg, ArgAction, Command};
use indexmap::IndexMap;

pub use self::man::man;
pub use self::markdown::markdown;
use super::args::{self, EXIT_CODES, GROUPS};

const FLAGS_ONLY: &str = "With no command, pairtrial takes the flags of `run`, runs every planned trial and prints the path of report.md.";
const HELP: &str = "`--help` explains any command, and `pairtrial --version` prints the version.";

struct Manual {
    about: String,
    /// The titles of `--help`, each with its commands. A command's own follow it.
    groups: Vec<(&'static str, Vec<Entry>)>,
}

/// One command.
struct Entry {
    /// Such as `traces capture`.
    name: String,
    about: String,
    usage: String,
    /// Whether it takes just the flags of `run`, which are then not listed again.
    like_run: bool,
    /// By heading.
    flags: IndexMap<Option<String>, Vec<Flag>>,
    /// Laid out by its author.
    example: Option<String>,
}

/// A flag, or an argument that has none.
struct Flag {
    /// Such as `-t` and `--tag`.
    names: Vec<String>,
    value: Option<String>,
    meaning: String,
    default: Option<String>,
}

impl Manual {
    fn read() -> Manual {
        let mut root = args::command();
        root.build();
        let run = root.find_subcommand("run").map(ids).unwrap_or_default();
        let group = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| root.find_subcommand(name))
                .flat_map(|c| entries(c, &run))
                .collect()
        };
        Manual { about: about(&root), groups: GROUPS.map(|(title, names)| (title, group(names))).into() }
    }
}

fn ids(command: &Command) -> Vec<&str> {
    command.get_arguments().map(|arg| arg.get_id().as_str()).collect()
}

fn about(command: &Command) -> String {
    command.get_long_about().or(command.get_about()).unwrap_or_default().to_string()
}

fn entries(command: &Command, run: &[&str]) -> Vec<Entry> {
    let name = command.get_bin_name().unwrap_or_default().trim_start_matches("pairtrial ").to_owned();
    let like_run = name != "run" && ids(command) == run;
    let mut flags = IndexMap::<_, Vec<_>>::new();
    let is_listed =
        |arg: &&Arg| !like_run && !arg.is_hide_set() && !matches!(arg.get_action(), ArgAction::Help);
    for arg in command.get_arguments().filter(is_listed) {
        flags.entry(arg.get_help_heading().map(String::from)).or_default().push(Flag::of(arg));
    }
    // What has no heading would seem to be under the one before it.
    flags.sort_by_key(|heading, _| heading.is_some());
    let usage = command.clone().render_usage().to_string();
    let usage: Vec<&str> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    let example = command.get_after_help().map(ToString::to_string);
    let own = Entry { name, about: about(command), usage: usage.join("\n"), like_run, flags, example };
    let below = command.get_subcommands().filter(|below| !below.is_hide_set());
    [own].into_iter().chain(below.flat_map(|below| entries(below, run))).collect()
}

impl Flag {
    fn of(arg: &Arg) -> Flag {
        let shorts =
            arg.get_short_and_visible_aliases().into_iter().flatten().map(|short| format!("-{short}"));
        let longs = arg.get_long_and_visible_aliases().into_iter().flatten().map(|long| format!("--{long}"));
        let takes_values = arg.get_action().takes_values();
        let value = takes_values.then(|| {
            let name =
                arg.get_value_names().map_or(arg.get_id().as_str().to_uppercase(), |names| names.join(" "));
            let is_optional = !arg.is_positional() && arg.get_num_args().is_some_and(|n| n.min_values() == 0);
            if is_optional { format!("[{name}]") } else { name }
        });

        // Most defaults depend on the command or the config, so they are in the help and not in the parser.
        let help = arg.get_long_help().or(arg.get_help()).unwrap_or_default().to_string();
        let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
        let parsed = arg.get_default_values().first().filter(|_| takes_values);
        let (meaning, default) = match help.strip_suffix(']').and_then(|help| help.split_once(" [default")) {
            Some((meaning, default)) => (meaning, Some(default.trim_start_matches([':', ' ']).to_owned())),
            None => (help.as_str(), parsed.map(|value| value.to_string_lossy().into_owned())),
        };
        let choices = arg.get_possible_values().into_iter().filter(|choice| !choice.is_hide_set());
        let choices: Vec<String> = choices
            .map(|choice| match choice.get_help() {
                Some(help) => format!("`{}` ({help})", choice.get_name()),
                None => format!("`{}`", choice.get_name()),
            })
            .collect();
        let meaning = match choices.is_empty() {
            true => meaning.to_owned(),
            false => format!("{meaning}. Values: {}", choices.join(", ")),
        };
        Flag { names: shorts.chain(longs).collect(), value, meaning, default }
    }
}

/// Each stretch of a text, and whether it is between backquotes.
fn stretches(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.split('`').zip([false, true].into_iter().cycle())
}

fn exit_codes() -> impl Iterator<Item = (String, &'static str)> {
    EXIT_CODES.into_iter().map(|(exit, meaning)| ((exit as u8).to_string(), meaning))
}
