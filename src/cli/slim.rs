//! `batches slim`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Exit, ask};
use crate::batch::{Access, Batch};
use crate::error::{Result, refuse};
use crate::inventory::Slimming;
use crate::process::Interrupts;
use crate::store::Store;
use crate::text::{bytes, count};
use crate::{console, fs};

#[derive(Args)]
pub struct SlimFlags {
    /// A batch's name, the start of it, or its folder [default: all that are listed and not running]
    #[arg(value_name = "BATCH")]
    pub named: Vec<PathBuf>,
    /// Say what would be dropped, and drop nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short = 'y')]
    yes: bool,
}

pub async fn run(
    flags: &SlimFlags,
    mut stores: Vec<Store>,
    as_json: bool,
    interrupts: &Interrupts,
) -> Result<Exit> {
    stores.sort_by(|a, b| a.root().cmp(b.root()));
    stores.dedup_by(|a, b| a.root() == b.root());
    let access = if flags.dry_run { Access::Look } else { Access::Write };
    // Held to the end, so that no check changes meanwhile.
    let batches = stores.into_iter().map(|store| Batch::open(store, access)).collect::<Result<Vec<_>>>()?;
    let mut all = Vec::new();
    for batch in &batches {
        all.push(Slimming::of(batch, interrupts).await?);
    }
    for (why, &folders) in all.iter().flat_map(|slimming| &slimming.kept) {
        console::note(format_args!("keeping {}: {why}", count(folders, "folder")));
    }
    let folders = all.iter().map(|slimming| slimming.folders).sum();
    let total = format!(
        "{} ({})",
        count(folders, "dependency folder"),
        bytes(all.iter().map(|slimming| slimming.bytes).sum())
    );
    if folders > 0 && !flags.dry_run && !flags.yes {
        if !console::is_interactive() {
            refuse!("nothing was dropped, as there is no terminal to ask on; add --yes to empty {total}");
        } else if !ask::confirm(&format!("Empty {total} for good? No later check can read them."), interrupts)
            .await?
        {
            refuse!("nothing was dropped");
        }
    }
    if !flags.dry_run {
        all.iter().try_for_each(|slimming| slimming.apply(interrupts))?;
    }
    console::result(&match as_json {
        true => fs::to_printed_json(&json!({ "dry_run": flags.dry_run, "batches": all }))?,
        false if folders == 0 => "there is nothing to drop".to_owned(),
        false if flags.dry_run => format!("would empty {total}"),
        false => format!("emptied {total}"),
    })?;
    Ok(Exit::Done)
}
