//! `completions`.

use clap::{Args, ValueEnum};
use clap_complete::Shell;

use super::{Exit, args, manual};
use crate::console;
use crate::error::Result;

#[derive(Args)]
pub struct CompletionsFlags {
    /// A shell; or `man` for the man page, or `markdown` for the same as Markdown
    #[arg(value_enum, value_name = "SHELL")]
    target: Target,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Bash,
    Zsh,
    Fish,
    Elvish,
    Powershell,
    Man,
    Markdown,
}

pub fn run(flags: &CompletionsFlags) -> Result<Exit> {
    let text = match flags.target {
        Target::Bash => script(Shell::Bash),
        Target::Zsh => script(Shell::Zsh),
        Target::Fish => script(Shell::Fish),
        Target::Elvish => script(Shell::Elvish),
        Target::Powershell => script(Shell::PowerShell),
        Target::Man => manual::man(),
        Target::Markdown => manual::markdown(),
    };
    console::result(&text).map(|()| Exit::Done)
}

fn script(shell: Shell) -> String {
    // Not straight to stdout, where the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::command(), "pairtrial", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
