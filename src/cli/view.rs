//! `view`.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::output::Format;
use super::{Exit, read, resolve};
use crate::batch::{Access, Batch};
use crate::error::{IoContext, Result};
use crate::process::Interrupts;
use crate::text::inert;
use crate::{console, fs};

/// An opener that is still running after this long has become the browser.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct ViewFlags {
    /// A batch's folder [default: this repository's latest]
    #[arg(value_name = "BATCH")]
    batch: Option<PathBuf>,
    /// The repository whose latest batch to take [default: the enclosing one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub async fn run(flags: &ViewFlags, interrupts: &Interrupts) -> Result<Exit> {
    let batch =
        Batch::open(resolve::stored(flags.batch.as_deref(), flags.repo.as_deref())?, Access::WriteIfFree)?;
    let results = batch.report(interrupts).await?;
    // Always made afresh: a page that came with a stranger's batch could hold anything.
    let (text, own) = (read::render(&batch, &results, Format::Html, interrupts).await?, batch.store.page());
    let is_kept = batch.is_held() && fs::replace(&own, text.as_bytes(), false).is_ok();
    let page = if is_kept { own } else { temporary(&text)? };
    drop(batch);
    let opened = open(&page).await;
    console::result(&match flags.json {
        true => fs::to_printed_json(&json!({ "page": page, "opened": opened }))?,
        false => inert(&page.to_string_lossy()),
    })?;
    if !opened {
        console::note("no browser could be started; open that file in one, or name one in BROWSER");
    }
    Ok(Exit::Done)
}

/// For a batch that is running, or cannot be written to. The browser reads it after we have gone.
fn temporary(page: &str) -> Result<PathBuf> {
    let write = || {
        let mut file = tempfile::Builder::new().prefix("pairtrial-").suffix(".html").tempfile()?;
        file.write_all(page.as_bytes())?;
        Ok(file.keep()?.1)
    };
    write().at("write to", std::env::temp_dir())
}

/// Those in `BROWSER`, and then the desktop's own, if there is a desktop.
fn openers(page: &Path) -> Vec<Command> {
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    let command = |entry: &str| {
        let mut words =
            if Path::new(entry).is_file() { vec![entry.to_owned()] } else { shlex::split(entry)? };
        words.extend((!entry.contains("%s")).then(|| "%s".to_owned()));
        let (program, args) = words.split_first().filter(|(_, args)| !args.is_empty())?;
        let mut command = Command::new(program);
        command.args(args.iter().map(|arg| arg.replace("%s", &page.to_string_lossy())));
        Some(command)
    };
    let has_desktop = cfg!(target_os = "macos")
        || ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
    let usual = if has_desktop { open::commands(page) } else { Vec::new() };
    chosen.split(':').filter_map(command).chain(usual).collect()
}

async fn open(page: &Path) -> bool {
    for mut opener in openers(page) {
        // The browser is the user's, and outlives us, so it has no keeper and hears no Ctrl-C.
        opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let Ok(mut child) = tokio::process::Command::from(opener).spawn() else { continue };
        match tokio::time::timeout(PATIENCE, child.wait()).await {
            Ok(status) if !status.as_ref().is_ok_and(|status| status.success()) => {}
            _ => return true,
        }
    }
    false
}
