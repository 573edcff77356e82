//! `tasks`.

use clap::Args;

use super::Exit;
use crate::error::Result;

#[derive(Args)]
pub struct TasksFlags {}

pub fn run(_flags: &TasksFlags) -> Result<Exit> {
    Ok(Exit::Done)
}
