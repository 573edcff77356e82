//! `demo`.

use std::path::PathBuf;

use clap::Args;

use super::run::conclude;
use super::{Exit, read};
use crate::error::Result;
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::world::{Host, Setting};
use crate::{console, demo};

#[derive(Args)]
pub struct DemoFlags {
    /// The batch's folder [default: a new temporary one]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the analysis as JSON
    #[arg(long)]
    pub json: bool,
}

pub async fn run(flags: &DemoFlags, interrupts: Interrupts) -> Result<Exit> {
    // It runs only our own commands, so it must work where no sandbox does.
    let host = Host::new(&Setting::plain(Rung::None), interrupts)?;
    let (batch, results, stop) = demo::run(flags.out.as_deref(), host).await?;
    console::note("");
    console::result(&read::summary(&results, flags.json)?)?;
    Ok(conclude(&batch, &results, stop, ""))
}
