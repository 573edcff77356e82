//! `schema`.

use clap::{Args, ValueEnum};

use super::Exit;
use crate::error::Result;
use crate::{console, fs, task};

#[derive(Args)]
pub struct SchemaFlags {
    /// The kind of file
    #[arg(value_enum, default_value = "task")]
    name: Name,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// A version 2 task file, in YAML or JSON
    Task,
    /// pairtrial.toml
    Config,
}

pub fn run(flags: &SchemaFlags) -> Result<Exit> {
    let schema = match flags.name {
        Name::Task => task::v2::schema(),
        Name::Config => super::config::schema(),
    };
    console::result(&fs::to_json(&schema)?).map(|()| Exit::Done)
}
