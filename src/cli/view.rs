//! `view`.

use super::Exit;
use crate::error::{Result, refuse};
use crate::process::Interrupts;

#[derive(clap::Args)]
pub struct ViewFlags {}

pub async fn run(_: &ViewFlags, _: &Interrupts) -> Result<Exit> {
    refuse!("`view` is not built yet")
}
