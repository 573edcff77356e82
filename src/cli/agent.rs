//! From flags to an agent.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::flags::Flags;
use crate::driver::{Agent, Kind};
use crate::error::{Result, refuse};
use crate::fs;

const DEFAULT_BUDGET_USD: f64 = 3.0;
const SCRIPTS: [&str; 7] = ["py", "js", "mjs", "cjs", "ts", "rb", "sh"];

pub fn kinds() -> impl TypedValueParser<Value = Kind> {
    let names = PossibleValuesParser::new(Kind::all().map(|kind| kind.profile().name));
    names.map(|name| Kind::named(&name).unwrap_or_default())
}

/// The plan's own.
pub fn wanted(flags: &Flags) -> Result<Agent> {
    let kind = flags.agent.unwrap_or_default();
    let Some(model) = flags.model.as_deref().or(kind.default_model) else {
        refuse!("{} has no default model; name one with --model", kind.title);
    };
    let command = command(flags)?;
    if command.is_none() && kind.program.is_none() {
        refuse!("--agent {} needs a program to run; {}", kind.name, kind.how_to_install);
    }
    Ok(Agent {
        effort: flags.effort.clone(),
        command: command.unwrap_or_default(),
        price: flags.price,
        ..Agent::new(kind, model, flags.max_budget_usd.unwrap_or(DEFAULT_BUDGET_USD))
    })
}

pub fn command(flags: &Flags) -> Result<Option<Vec<String>>> {
    flags.agent_command.as_deref().map(|text| words(text, Path::new("."))).transpose()
}

/// The words of `--agent-command`. The agent starts elsewhere, so each that names a file from `folder` is made absolute.
pub fn words(text: &str, folder: &Path) -> Result<Vec<String>> {
    let words = if folder.join(text).is_file() { Some(vec![text.to_owned()]) } else { shlex::split(text) };
    let Some(words) = words.filter(|words| !words.is_empty()) else {
        refuse!(
            "--agent-command takes a program and its arguments, as in 'python3 harness.py'; check its quotes"
        );
    };
    let placed = |(index, word): (usize, String)| {
        let path = folder.join(&word);
        let is_script = path.extension().is_some_and(|ending| SCRIPTS.iter().any(|known| ending == *known));
        if index == 1 && is_script && !word.starts_with('-') && !path.exists() {
            refuse!("--agent-command: there is no file {word}; correct its path");
        }
        // As in a shell, a bare name in the first place is looked for on PATH.
        if !path.is_file() || index == 0 && !word.contains('/') {
            return Ok(word);
        }
        let path = fs::resolve(path.parent().unwrap_or(folder))?.join(path.file_name().unwrap_or_default());
        Ok(path.to_string_lossy().into_owned())
    };
    words.into_iter().enumerate().map(placed).collect()
}

/// A resumed batch's agent, with what the flags may change in it.
pub fn resumed(flags: &Flags, frozen: &Agent) -> Result<Agent> {
    let command = command(flags)?;
    Ok(Agent { command: command.unwrap_or(frozen.command.clone()), price: flags.price, ..frozen.clone() })
}
