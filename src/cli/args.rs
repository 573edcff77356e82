//! The commands, and the first screen of `--help`.

use clap::{CommandFactory, Parser, Subcommand};

use super::Exit;
use super::flags::Flags;

pub const GROUPS: [(&str, &[&str]); 5] = [
    ("Start", &["demo", "init", "doctor", "skills"]),
    ("Measure", &["tasks", "check", "plan", "run", "triggers", "router"]),
    ("Read", &["report", "view", "show", "compare", "batches", "traces"]),
    ("Improve", &["regrade", "annotate", "optimize", "apply", "bisect"]),
    ("Plumbing", &["merge", "schema", "completions"]),
];

pub const EXIT_CODES: [(Exit, &str); 7] = [
    (Exit::Done, "done"),
    (Exit::Failed, "internal failure or failed oracles"),
    (Exit::BadInput, "bad input"),
    (Exit::Incomplete, "incomplete"),
    (Exit::GateNotMet, "a gate is not met"),
    (Exit::GateUndecided, "a gate is undecided"),
    (Exit::Interrupted, "interrupted"),
];

/// Did this change to a skill or plugin make the coding agent better?
#[derive(Parser)]
#[command(name = "pairtrial", version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
#[command(disable_help_subcommand = true, max_term_width = 110, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a whole batch with a simulated agent; no key, no network
    Demo(super::demo::DemoFlags),
    /// Write a config and a first task for this repository
    Init(super::init::InitFlags),
    /// Find what would waste a batch, and how to fix it; spend nothing
    Doctor(Flags),
    /// Give your agent our skill for writing tasks
    Skills(super::skills::SkillsFlags),
    /// List the tasks that suites hold
    Tasks(super::tasks::TasksFlags),
    /// Validate tasks and prove their oracles
    Check(Flags),
    /// Show what a batch would run, cost and detect; spend nothing
    Plan(Flags),
    /// Run or resume a batch
    Run(Flags),
    /// Measure whether a skill fires when it should, and only then
    Triggers(super::triggers::TriggersFlags),
    /// Replay prompts through a rule router, offline
    Router(super::router::RouterFlags),
    /// Print the report of a batch
    Report(super::read::ReportFlags),
    /// Open the report of a batch in a browser
    View(super::view::ViewFlags),
    /// Show one trial: its commands, reply, changed files and checks
    Show(super::show::ShowFlags),
    /// Compare a batch with an earlier one, or with a baseline file
    Compare(super::compare::CompareFlags),
    /// List this repository's batches, or prune or slim them
    Batches(super::batches::BatchesFlags),
    /// Capture and compare production logs
    Traces(super::traces::TracesFlags),
    /// Grade a batch again from its evidence, with the current checks
    Regrade(super::read::RegradeFlags),
    /// Label a trial, or report the judge's agreement with the labels
    Annotate(super::annotate::AnnotateFlags),
    /// Search for a better skill, and confirm it on held-out tasks
    Optimize(super::optimize::OptimizeFlags),
    /// Write the champion that a search has promoted
    Apply(super::optimize::ApplyFlags),
    /// Find the commit at which a skill got worse
    Bisect(super::bisect::BisectFlags),
    /// Join the shards of a batch, and give its verdict
    Merge(super::cluster::MergeFlags),
    /// Print a JSON Schema, for completion in an editor
    Schema(super::schema::SchemaFlags),
    /// Print shell completions, or the man page
    Completions(super::completions::CompletionsFlags),
}

/// The parser, with its commands grouped by what they are for.
pub fn command() -> clap::Command {
    let command = Cli::command().mut_subcommands(super::dialect::Dialect::with_own_help);
    let mut groups = String::new();
    for (title, names) in GROUPS {
        groups += &format!("{title}:\n");
        for found in names.iter().filter_map(|name| command.find_subcommand(name)) {
            groups += &format!("  {:11} {}\n", found.get_name(), found.get_about().unwrap_or_default());
        }
    }
    let codes = EXIT_CODES.map(|(exit, meaning)| format!("{} {meaning}", exit as u8));
    let codes = [&codes[..3], &codes[3..]].map(|line| line.join("; ")).join(";\n");
    let template = format!(
        "{{about}}\n\nUsage: pairtrial <COMMAND> [OPTIONS]\n       pairtrial --base REF --candidate REF [OPTIONS]\n\n{groups}\n\
         First time? Try `pairtrial demo`. `pairtrial COMMAND --help` explains a command.\nExit codes: {codes}.\n\n\
         `run`, `plan`, `check`, `doctor` and the form with no command take these flags:\n\n{{options}}"
    );
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        command().debug_assert();
        let grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        assert_eq!(command().get_subcommands().map(clap::Command::get_name).collect::<Vec<_>>(), grouped);
    }
}
