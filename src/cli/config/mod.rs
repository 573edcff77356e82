//! `pairtrial.toml`, which adds to the command line what the user has not said.

mod arms;
mod file;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, FromArgMatches};

use self::arms::Chose;
pub use self::file::schema;
use self::file::{Config, FILE, long, read};
use super::args::{self, Cli, Command};
use super::dialect::Dialect;
use super::flags::Flags;
use super::optimize::What;
use super::search::FREE_FLAGS;
use super::{resolve, triggers};
use crate::error::{Error, Result, refuse};
use crate::text::one_line;
use crate::{console, fs, shell};

/// A stored batch has its own settings, and takes only these, which it does not keep.
const AFTERWARDS: [&str; 5] =
    ["allow-commands", "judge-key-env", "judge-url", "prompt-var", "skip-unsupported"];

fn build(matches: &ArgMatches) -> Cli {
    Cli::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}

fn own_flags(cli: &mut Cli) -> &mut Flags {
    match &mut cli.command {
        Some(Command::Run(flags) | Command::Plan(flags) | Command::Doctor(flags)) => flags,
        Some(Command::Optimize(own)) => &mut own.flags,
        Some(Command::Bisect(own)) => &mut own.flags,
        _ => &mut cli.flags,
    }
}

fn reads_suites(line: &[OsString]) -> bool {
    line.get(1).is_some_and(|name| {
        ["run", "plan", "check", "doctor", "triggers", "bisect"].iter().any(|known| name == known)
    })
}

/// The command line, with what the repository's file adds to it.
pub fn command_line() -> Result<Cli> {
    let mut line: Vec<OsString> = std::env::args_os().collect();
    if line.get(1).is_some_and(|word| word == "help") {
        line.remove(1);
        line.push("--help".into());
    }
    let matches = args::command().try_get_matches_from(&line).or_else(|error| {
        match error.get(ContextKind::InvalidArg) {
            Some(ContextValue::String(word)) if reads_suites(&line) && Path::new(word).exists() => {
                refuse!(
                    "this command takes no path of its own; if {word} is a suite, write --suite {}",
                    shell::quote(word)
                )
            }
            _ => error.exit(),
        }
    })?;
    with_file(line, &matches).or_else(|error| match build(&matches) {
        // To `doctor` it is one more problem, and no reason to stop.
        Cli { command: Some(Command::Doctor(own)), flags } => {
            let own = Flags { config_problem: Some(error.to_string()), ..own };
            Ok(Cli { command: Some(Command::Doctor(own)), flags })
        }
        _ => Err(error),
    })
}

fn with_file(mut line: Vec<OsString>, matches: &ArgMatches) -> Result<Cli> {
    let mut root = args::command();
    root.build();
    let (name, given) = matches.subcommand().unwrap_or(("", matches));
    let command = root.find_subcommand(name).unwrap_or(&root);
    let is_given = |arg: &Arg| {
        given.ids().any(|id| id == arg.get_id())
            && given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let has = |flag: &str| command.get_arguments().any(|arg| long(arg) == flag && is_given(arg));
    let (dialect, on_line) =
        (Dialect::of(name), || command.get_arguments().filter(|arg| is_given(arg)).map(long));
    dialect.iter().try_for_each(|dialect| dialect.vet(on_line()))?;
    let reshapes =
        ["optimize", "bisect"].contains(&name) && on_line().any(|flag| !FREE_FLAGS.contains(&flag));
    let build = |matches: &ArgMatches| {
        let mut cli = build(matches);
        own_flags(&mut cli).reshapes = reshapes;
        cli
    };
    if dialect.is_none() && !["", "run", "plan", "check", "doctor", "tasks", "regrade"].contains(&name)
        || has("report-only")
    {
        return Ok(build(matches));
    }
    let repo = given.try_get_one::<PathBuf>("repo").ok().flatten();
    let folder = resolve::project(repo.map(PathBuf::as_path))?;
    let path = folder.join(FILE);
    if path.symlink_metadata().is_err() {
        return Ok(build(matches));
    }

    if !fs::resolve(&path)?.starts_with(&folder) {
        refuse!("{} is a link that leaves the repository; put the file itself there", path.display());
    }
    let stored = name == "regrade" || has("regrade") || has("resume") && !reshapes;
    // The file's tasks, rounds and gates are not for queries. A rubric has those tasks, but no rounds or gates.
    let not_for_it: &[&str] = match given.try_get_one::<What>("what") {
        Ok(Some(What::Description)) => &triggers::OF_TASKS,
        Ok(Some(What::Rubric)) => &["samples", "gate", "plugin"],
        _ => &[],
    };
    let (mut words, mut refused) = (Vec::<OsString>::new(), Vec::new());
    let shown =
        if fs::resolve(Path::new("."))? == folder { FILE.to_owned() } else { path.display().to_string() };
    let Config { mut settings, arms: named_arms } = read(&path, &shown)?;
    let chose = match given.try_get_many::<String>("arms") {
        Ok(Some(arms)) => Chose::Arms(arms.cloned().collect()),
        _ if has("smoke") => Chose::Smoke,
        _ if has("compare") => Chose::Comparisons,
        _ => Chose::Nothing,
    };
    arms::give_way(&mut settings, chose);
    for setting in settings.into_iter().filter(|setting| !setting.words.is_empty()) {
        let Some(arg) = command.get_arguments().find(|arg| long(arg) == setting.flag) else { continue };
        let clashes = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
        let overruled =
            |other: &Arg| is_given(other) && (other == arg || clashes(arg, other) || clashes(other, arg));
        let still_applies =
            AFTERWARDS.contains(&setting.flag.as_str()) && (setting.safe || has("trust-config"));
        // `tasks PATH` names its suites as the flag would.
        let named = setting.flag == "tasks-dir" && command.get_positionals().any(is_given);
        let is_for_run = dialect.is_some_and(|own| !own.takes_setting(&setting.flag))
            || not_for_it.contains(&&*setting.flag);
        if named || is_for_run || command.get_arguments().any(overruled) || stored && !still_applies {
            continue;
        } else if !setting.safe && !has("trust-config") && name == "tasks" {
            // Listing needs none of these.
            continue;
        } else if !setting.safe && !has("trust-config") {
            refused.push(format!(
                "{} could open the sandbox, reach outside the repository or pass on a secret, so the file alone cannot set it; \
                 pass --{} yourself, or if you have read the file, --trust-config",
                setting.place, setting.flag
            ));
        }
        words.extend(setting.words);
    }
    Error::from_problems(refused)?;
    // With their values, as the file can raise a cap on spending.
    let used: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let said = (!used.is_empty()).then(|| format!("from {shown}: {}", used.join(" ")));
    said.iter().filter(|_| name != "doctor").for_each(console::note);
    let after_command = 1 + usize::from(!name.is_empty());
    line.splice(after_command..after_command, words);
    let matches = args::command().try_get_matches_from(line);
    let matches = matches.or_else(|error| {
        refuse!("{shown}: {}", one_line(error.to_string().lines().next().unwrap_or_default(), 300))
    })?;
    let mut cli = build(&matches);
    let flags = own_flags(&mut cli);
    flags.samples_is_default = used.iter().any(|word| word.starts_with("--samples="));
    flags.config_used = said;
    flags.named_arms = if dialect.is_none() { named_arms } else { Vec::new() };
    Ok(cli)
}
