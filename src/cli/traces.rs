//! `traces capture`, `traces compare` and `traces report`.

mod flags;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

pub use self::flags::TracesFlags;
use self::flags::{Action, CaptureFlags, Common, CompareFlags, ReportFlags};
use super::Exit;
use crate::console;
use crate::error::{Error, Result, refuse};
use crate::fs::{self, Stored};
use crate::git::Repository;
use crate::process::Interrupts;
use crate::store::State;
use crate::traces::{
    Capture, Comparison, Filters, Folder, Input, Report, Thresholds, Verdict, Window, show, time,
};

const DEFAULT_DAYS: u32 = 7;

pub async fn run(flags: &TracesFlags, interrupts: &Interrupts) -> Result<Exit> {
    match &flags.action {
        Action::Capture(flags) => capture(flags, interrupts).await,
        Action::Compare(flags) => compare(flags, interrupts).await,
        Action::Report(flags) => report(flags, interrupts).await,
    }
}

async fn capture(flags: &CaptureFlags, interrupts: &Interrupts) -> Result<Exit> {
    let folder = folder(&flags.common)?;
    let thresholds = flags.thresholds.as_deref().map(Thresholds::load).transpose()?.unwrap_or_default();
    folder.vet(&flags.label)?;
    let input = input(flags, &folder, interrupts).await?;
    let capture = Capture {
        run_id: folder.id.clone(),
        label: flags.label.clone(),
        window: window(flags, &input)?,
        filters: Filters {
            source: flags.source.clone(),
            exclude_source: flags.exclude_source.clone(),
            chat_id: flags.chat_id.clone(),
            arm: flags.arm.clone(),
        },
        thresholds,
        recovery_window_ms: flags.recovery_window_ms,
    };
    let snapshot = interrupts.unless_raised(move || capture.take(input)).await?;
    let (file, replaced) = folder.save(&snapshot).map_err(Error::into_input)?;
    snapshot.input.first_bad_lines.iter().for_each(|line| console::warn(format_args!("skipped {line}")));
    warn(&snapshot.caveats(), snapshot.simulated);
    let exit = print(&flags.common, &snapshot, show::snapshot, snapshot.release_slo.ruling.verdict());
    console::note(format_args!("snapshot{}: {}", if replaced { " replaced" } else { "" }, file.display()));
    exit
}

async fn compare(flags: &CompareFlags, interrupts: &Interrupts) -> Result<Exit> {
    let (folder, method) = (folder(&flags.common)?, flags.method.resolve());
    let (before, after) = (folder.find("--before", &flags.before)?, folder.find("--after", &flags.after)?);
    let comparison = interrupts.unless_raised(move || Ok(Comparison::of(&before, &after, method))).await?;
    warn(&comparison.warnings, comparison.simulated);
    print(&flags.common, &comparison, show::comparison, comparison.ruling.verdict())
}

async fn report(flags: &ReportFlags, interrupts: &Interrupts) -> Result<Exit> {
    let (folder, method) = (folder(&flags.common)?, flags.method.resolve());
    let (report, folder) =
        interrupts.unless_raised(move || Ok((Report::of(&folder, method)?, folder))).await?;
    let file = folder.save_report(&report).map_err(Error::into_input)?;
    report.comparisons.iter().for_each(|keyed| warn(&keyed.comparison.warnings, keyed.comparison.simulated));
    let exit = print(&flags.common, &report, show::report, report.ruling.verdict());
    console::note(format_args!("report: {}", file.display()));
    exit
}

fn folder(common: &Common) -> Result<Folder> {
    let output_dir = common.output_dir.clone().map_or_else(default_output_dir, Ok)?;
    Ok(Folder::new(&output_dir, common.run_id.clone()))
}

/// One for each repository, so that two projects never share a `before`, and outside it, so that it stays clean.
fn default_output_dir() -> Result<PathBuf> {
    let Some(state) = State::root() else {
        refuse!("neither XDG_STATE_HOME nor HOME is set; name a folder with --output-dir");
    };
    let here = fs::resolve(Path::new("."))?;
    let project = if let Ok(Ok(repository)) = Repository::enclosing(&here) { repository.root } else { here };
    Ok(state.join("traces").join(State::name_for(&project)))
}

async fn input(flags: &CaptureFlags, folder: &Folder, interrupts: &Interrupts) -> Result<Input> {
    let Some(path) = flags.input.as_ref().or(flags.dir.as_ref()) else {
        refuse!("there is nothing to read; name a log with --input, or a folder of logs with --dir")
    };
    // `run` prints the path of a batch's report, so that is what people paste.
    let path =
        path.parent().filter(|batch| path.ends_with("report.md") && Input::is_batch(batch)).unwrap_or(path);
    let shown = path.display();
    if Input::is_batch(path) {
        if fs::resolve(&folder.root)?.starts_with(fs::resolve(path)?) {
            refuse!("the snapshot would be written into the batch {shown}; name an --output-dir outside it");
        }
        return Input::batch(path, flags.arm.as_deref(), interrupts).await;
    }
    Ok(match flags.dir {
        _ if flags.arm.is_some() => {
            refuse!("--arm is for a batch, and {shown} is none; filter a log with --source")
        }
        Some(_) if path.is_file() => refuse!("--dir {shown} is a file; name it with --input"),
        Some(_) => Input::Daily(path.to_owned()),
        None if path.as_os_str() == "-" && std::io::stdin().is_terminal() => {
            refuse!("--input - reads a pipe, and stdin is a terminal; pipe a log in, or name its file")
        }
        None if path.as_os_str() == "-" => Input::Stream(Box::new(std::io::stdin())),
        None if path.is_dir() => {
            refuse!("--input {shown} is a folder, and not a batch; name a folder of logs with --dir")
        }
        None => Input::File(path.to_owned()),
    })
}

fn window(flags: &CaptureFlags, input: &Input) -> Result<Window> {
    let days = flags.days.or(matches!(input, Input::Daily(_)).then_some(DEFAULT_DAYS));
    let back = |days| flags.until.unwrap_or_else(time::now) - i64::from(days) * time::DAY;
    let (since, until) = (flags.since.or(days.map(back)), flags.until);
    if let Some((since, until)) = since.zip(until).filter(|(since, until)| since > until) {
        refuse!("--since {} is later than --until {}; swap them", time::show(since), time::show(until));
    }
    Ok(Window { since, until })
}

fn warn(warnings: &[String], simulated: bool) {
    warnings.iter().for_each(|warning| console::warn(format_args!("{warning}{}", show::mark(simulated))));
}

fn print<T: Stored>(common: &Common, result: &T, text: fn(&T) -> String, verdict: Verdict) -> Result<Exit> {
    console::result(&if common.json { fs::to_json(&fs::versioned(result))? } else { text(result) })?;
    Ok(match verdict {
        Verdict::Failed if common.enforce => Exit::GateNotMet,
        Verdict::Inconclusive if common.enforce => Exit::GateUndecided,
        _ => Exit::Done,
    })
}
