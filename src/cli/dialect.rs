//! Commands that take the flags of `run`, but for some.

use clap::Command;

use crate::error::{Result, refuse};

/// Flags by how their names start, each with what to do instead.
type Refused = &'static [(&'static str, &'static str)];

pub struct Dialect {
    pub command: &'static str,
    pub refused: Refused,
    /// Keys of `pairtrial.toml` that are about `run`, and would be wrong here.
    pub not_from_file: &'static [&'static str],
    /// What differs from the help of `run`, by the flag's id. An empty text hides the flag.
    pub help: &'static [(&'static str, &'static str)],
}

const ALL: [&Dialect; 3] = [&super::triggers::DIALECT, &super::optimize::DIALECT, &super::bisect::DIALECT];

const NONE_TAKES: Refused = &[
    ("check-oracles", "use `pairtrial check`"),
    ("if-present", "leave it out"),
    ("report-only", "use `pairtrial report`"),
    ("regrade", "use `pairtrial regrade`"),
    ("shard", "it runs on one machine, so raise --jobs"),
    ("slurm", "it runs on one machine, so raise --jobs"),
    ("sbatch", "it runs on one machine, so raise --jobs"),
];

impl Dialect {
    pub fn of(command: &str) -> Option<&'static Dialect> {
        ALL.into_iter().find(|dialect| dialect.command == command)
    }

    fn instead(&self, flag: &str) -> Option<&'static str> {
        self.refused.iter().chain(NONE_TAKES).find(|(start, _)| flag.starts_with(start)).map(|(_, fix)| *fix)
    }

    /// Hides the flags that a command only refuses. Other commands stay as they are.
    pub fn with_own_help(command: Command) -> Command {
        let Some(dialect) = Dialect::of(command.get_name()) else { return command };
        command.mut_args(|arg| match dialect.help.iter().find(|(id, _)| arg.get_id() == id) {
            Some((_, help)) => arg.help(help).hide(help.is_empty()),
            None if arg.get_long().is_some_and(|flag| dialect.instead(flag).is_some()) => arg.hide(true),
            None => arg,
        })
    }

    /// `given` is the long names of the flags on the command line.
    pub fn vet<'a>(&self, mut given: impl Iterator<Item = &'a str>) -> Result<()> {
        match given.find_map(|flag| Some((flag, self.instead(flag)?))) {
            Some((flag, fix)) => refuse!("`{}` takes no --{flag}; {fix}", self.command),
            None => Ok(()),
        }
    }

    pub fn takes_setting(&self, flag: &str) -> bool {
        self.instead(flag).is_none() && !self.not_from_file.contains(&flag)
    }
}
