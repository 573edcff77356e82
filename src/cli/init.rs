//! `init`.

use std::path::Path;

use clap::builder::NonEmptyStringValueParser;

use super::Exit;
use crate::error::Result;
use crate::import::CONFIG_FILE;
use crate::report::Table;
use crate::starter::{self, Started};
use crate::text::{count, inert};
use crate::{console, fs, shell};

#[derive(clap::Args)]
pub struct InitFlags {
    /// The plugin or skill that the first task is for [default: the one here, or the first]
    #[arg(long, value_name = "NAME|PATH", value_parser = NonEmptyStringValueParser::new())]
    plugin: Option<String>,
    /// Replace the config and the first task if they exist
    #[arg(long)]
    force: bool,
}

pub fn run(flags: &InitFlags) -> Result<Exit> {
    let here = fs::resolve(Path::new("."))?;
    let started = starter::init(&here, flags.plugin.as_deref(), flags.force)?;
    let shown = |file: &Path| {
        let file = started.root.join(file);
        file.strip_prefix(&here).unwrap_or(&file).display().to_string()
    };
    let blocks = [written(&started, &shown), remarks(&started), next_steps(&started, &shown)];
    let blocks: Vec<String> = blocks.into_iter().filter(|block| !block.is_empty()).collect();
    console::result(&inert(&blocks.join("\n\n")))?;
    Ok(Exit::Done)
}

fn written(started: &Started, shown: &dyn Fn(&Path) -> String) -> String {
    let row = |file: &Path, what: &str| {
        let verb = if started.replaced.iter().any(|old| old == file) { "replaced" } else { "created" };
        [verb.to_owned(), shown(file), what.to_owned()]
    };
    let kind = if started.is_placeholder { "a placeholder task" } else { "a task" };
    let mut table = Table::new(row(Path::new(CONFIG_FILE), "settings"));
    if started.new_repository {
        table.row(row(Path::new(".git"), "a repository, as there was none"));
    }
    if let Some(skill) = &started.skill {
        table.row(row(skill, "an example skill, as there was none"));
    }
    table.row(row(&started.task, &format!("{kind} for {}", started.subject)));
    table.text()
}

fn remarks(started: &Started) -> String {
    let others = count(started.other_tasks, "task");
    let remarks = [
        (
            started.plugins > 1,
            format!("There are {} here; --plugin chooses another.", count(started.plugins, "plugin")),
        ),
        (
            started.other_tasks > 0,
            format!(
                "Your own suites are still found, with {others}. The new task runs beside them; delete it if you need none."
            ),
        ),
        (
            started.has_faulty_suites,
            "Some of your own suites cannot run as they are; `pairtrial check` says why.".to_owned(),
        ),
    ];
    remarks.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect::<Vec<_>>().join("\n")
}

fn next_steps(started: &Started, shown: &dyn Fn(&Path) -> String) -> String {
    let plugin = started.plugin_flag.as_ref().map(|word| format!(" --plugin {}", shell::quote(word)));
    let plugin = plugin.unwrap_or_default();
    let mut steps = Table::new(["pairtrial check", "prove the checks; free"]);
    steps.row([format!("pairtrial doctor{plugin}"), "find what would waste a batch; free".to_owned()]);
    steps.row([
        format!("pairtrial run{plugin}"),
        "run a batch, which costs money, and get a verdict".to_owned(),
    ]);
    steps.row(["pairtrial view", "see why"]);
    let first = match started.is_placeholder {
        true => format!(
            "Next, rewrite {} to test your skill (`pairtrial skills install` lets your agent help). Then:",
            shown(&started.task)
        ),
        false => "Next:".to_owned(),
    };
    format!("{first}\n{}", steps.text())
}
