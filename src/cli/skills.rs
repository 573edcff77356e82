//! `skills`.

use super::Exit;
use crate::error::{Result, refuse};

#[derive(clap::Args)]
pub struct SkillsFlags {}

pub fn run(_: &SkillsFlags) -> Result<Exit> {
    refuse!("`skills` is not built yet")
}
