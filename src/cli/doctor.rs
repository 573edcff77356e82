//! `doctor`.

use super::Exit;
use crate::error::{Result, refuse};
use crate::process::Interrupts;

pub async fn run(_: &super::args::Flags, _: Interrupts) -> Result<Exit> {
    refuse!("`doctor` is not built yet")
}
