//! `show`.

use super::Exit;
use crate::error::{Result, refuse};
use crate::process::Interrupts;

#[derive(clap::Args)]
pub struct ShowFlags {}

pub async fn run(_: &ShowFlags, _: &Interrupts) -> Result<Exit> {
    refuse!("`show` is not built yet")
}
