//! `schema`.

use clap::Args;

use super::Exit;
use crate::error::Result;

#[derive(Args)]
pub struct SchemaFlags {}

pub fn run(_flags: &SchemaFlags) -> Result<Exit> {
    Ok(Exit::Done)
}
