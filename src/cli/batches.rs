//! `batches`.

use super::Exit;
use crate::error::{Result, refuse};
use crate::process::Interrupts;

#[derive(clap::Args)]
pub struct BatchesFlags {}

pub async fn run(_: &BatchesFlags, _: &Interrupts) -> Result<Exit> {
    refuse!("`batches` is not built yet")
}
