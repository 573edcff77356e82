//! `completions`.

use super::Exit;
use crate::error::{Result, refuse};

#[derive(clap::Args)]
pub struct CompletionsFlags {}

pub fn run(_: &CompletionsFlags) -> Result<Exit> {
    refuse!("`completions` is not built yet")
}
