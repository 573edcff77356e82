//! `init`.

use super::Exit;
use crate::error::{Result, refuse};
use crate::process::Interrupts;

#[derive(clap::Args)]
pub struct InitFlags {}

pub async fn run(_: &InitFlags, _: Interrupts) -> Result<Exit> {
    refuse!("`init` is not built yet")
}
