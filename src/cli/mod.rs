//! The command line: parse, resolve, call, print, and choose the exit code.

mod agent;
mod annotate;
mod args;
mod arms;
mod ask;
mod batches;
mod bisect;
mod check;
mod cluster;
mod compare;
mod completions;
mod config;
mod contain;
mod demo;
mod design;
mod dialect;
mod doctor;
mod flags;
mod init;
mod judge;
mod login;
mod manual;
mod optimize;
mod output;
mod plan;
mod read;
mod resolve;
mod router;
mod run;
mod schema;
mod search;
mod show;
mod skills;
mod slim;
mod suites;
mod tasks;
mod traces;
mod triggers;
mod values;
mod view;

use std::process::ExitCode;

use self::args::{Cli, Command};
use self::flags::Flags;
use self::output::Format;
use self::read::{BatchChoice, Show};
use crate::console;
use crate::error::{Error, Result, refuse};
use crate::grade::GradeWorld;
use crate::process::helper::{self, Service};
use crate::process::{self, Interrupts, keeper};
use crate::world::{AreIgnored, Recall, SearchObjects, TakeSnapshot};

/// Scripts depend on these numbers.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Incomplete = 3,
    GateNotMet = 4,
    GateUndecided = 5,
    Interrupted = 130,
}

/// The two forms share all their code, and differ in defaults and in what they print.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Command,
    FlagsOnly,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Run,
    Plan,
    Check,
    ReportOnly,
    Regrade,
}

pub fn main() -> ExitCode {
    let result = match hidden_command() {
        Some(served) => served.map(|()| Exit::Done).map_err(|error| Error::Internal(error.to_string())),
        None => start(),
    };
    let exit = result.unwrap_or_else(|error| {
        let (exit, prefix) = match error {
            _ if error.is_full_disk() => {
                (Exit::Incomplete, "the disk is full; make room, and repeat the command to go on: ")
            }
            Error::Input(_) => (Exit::BadInput, "error: "),
            Error::Io { .. } | Error::Internal(_) => (Exit::Failed, "error: "),
            Error::Interrupted => (Exit::Interrupted, ""),
        };
        console::note(format_args!("{prefix}{error}"));
        exit
    });
    ExitCode::from(exit as u8)
}

/// The roles in which we start ourselves. They are no part of the interface.
fn hidden_command() -> Option<std::io::Result<()>> {
    Some(match std::env::args_os().nth(1)?.to_str()? {
        keeper::COMMAND => keeper::main(),
        helper::COMMAND => helper::serve(&[
            Service::of::<TakeSnapshot>(),
            Service::of::<SearchObjects>(),
            Service::of::<Recall>(),
            Service::of::<AreIgnored>(),
            Service::of::<GradeWorld>(),
        ]),
        crate::demo::AGENT_COMMAND => crate::demo::agent(),
        _ => return None,
    })
}

fn start() -> Result<Exit> {
    let cli = config::command_line()?;
    let interrupts = Interrupts::listen()?;
    process::allow_many_files();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::Internal(format!("cannot start: {error}")))?;
    let exit = runtime.block_on(execute(cli, interrupts));
    helper::dismiss();
    exit
}

async fn execute(cli: Cli, interrupts: Interrupts) -> Result<Exit> {
    let store = |choice: &BatchChoice| {
        resolve::stored(choice.batch.as_deref().or(choice.out.as_deref()), choice.repo.as_deref())
    };
    match &cli.command {
        None => with_flags(&cli.flags, Form::FlagsOnly, Mode::Run, interrupts).await,
        Some(Command::Run(flags)) => with_flags(flags, Form::Command, Mode::Run, interrupts).await,
        Some(Command::Plan(flags)) => with_flags(flags, Form::Command, Mode::Plan, interrupts).await,
        Some(Command::Check(flags)) => with_flags(flags, Form::Command, Mode::Check, interrupts).await,
        Some(Command::Triggers(flags)) => triggers::run(flags, interrupts).await,
        Some(Command::Optimize(flags)) => optimize::run(flags, interrupts).await,
        Some(Command::Apply(flags)) => optimize::apply(flags, &interrupts).await,
        Some(Command::Bisect(flags)) => bisect::run(flags, interrupts).await,
        Some(Command::Compare(flags)) => compare::run(flags, &interrupts).await,
        Some(Command::Merge(flags)) => cluster::merge(flags, &interrupts).await,
        Some(Command::Tasks(flags)) => tasks::run(flags),
        Some(Command::Schema(flags)) => schema::run(flags),
        Some(Command::Annotate(flags)) => annotate::run(flags),
        Some(Command::Demo(flags)) => demo::run(flags, interrupts).await,
        Some(Command::Init(flags)) => init::run(flags),
        Some(Command::Doctor(flags)) => doctor::run(flags, interrupts).await,
        Some(Command::Skills(flags)) => skills::run(flags),
        Some(Command::Batches(flags)) => batches::run(flags, &interrupts).await,
        Some(Command::Completions(flags)) => completions::run(flags),
        Some(Command::View(flags)) => view::run(flags, &interrupts).await,
        Some(Command::Show(flags)) => show::run(flags, &interrupts).await,
        Some(Command::Report(flags)) => read::report(store(&flags.choice)?, flags, &interrupts).await,
        Some(Command::Router(flags)) => router::run(flags, &interrupts).await,
        Some(Command::Traces(flags)) => traces::run(flags, &interrupts).await,
        Some(Command::Regrade(flags)) => {
            let how = Show::Report(if flags.choice.json { Format::Json } else { Format::Text });
            let asked = Flags {
                tasks_dir: flags.tasks_dir.clone(),
                judge: flags.judge.clone(),
                suites: flags.suites.clone(),
                ..Flags::default()
            };
            read::regrade(store(&flags.choice)?, &asked, how, &interrupts).await
        }
    }
}

async fn with_flags(flags: &Flags, form: Form, usual: Mode, interrupts: Interrupts) -> Result<Exit> {
    let modes = [
        (flags.dry_run, Mode::Plan, "--dry-run"),
        (flags.check_oracles, Mode::Check, "--check-oracles"),
        (flags.report_only, Mode::ReportOnly, "--report-only"),
        (flags.regrade, Mode::Regrade, "--regrade"),
    ];
    let mode = match modes.into_iter().find(|&(given, ..)| given) {
        Some((_, mode, flag)) if usual != Mode::Run && mode != usual => {
            refuse!("{flag} asks for something other than this command; leave one out")
        }
        Some((_, mode, _)) => mode,
        None => usual,
    };
    if flags.if_present && mode != Mode::Check {
        refuse!("--if-present is for `check`, as a batch with no suite would test nothing; leave it out");
    }
    let store = || {
        let store = resolve::stored(flags.out.as_deref(), flags.repo.as_deref())?;
        design::vet_unchanged(flags, &store).map(|()| store)
    };
    let show = if flags.json { Show::Report(Format::Json) } else { Show::Path };
    match mode {
        Mode::Run => run::run(flags, form, interrupts).await,
        Mode::Plan => plan::run(flags, form, interrupts).await,
        Mode::Check => check::run(flags, form, interrupts).await,
        Mode::ReportOnly => read::report_only(store()?, show, &interrupts).await,
        Mode::Regrade => read::regrade(store()?, flags, show, &interrupts).await,
    }
}
