//! Where rows come from: a log, a folder of logs, or a batch.

mod lines;
mod log;
mod row;
mod scalar;
pub mod time;
mod trials;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::row::Row;
use self::trials::Trials;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs;
use crate::process::Interrupts;
use crate::store::Store;

const NAMED_BAD_LINES: usize = 5;

/// Takes each row in turn. Its error ends the reading.
pub type Sink<'a> = dyn FnMut(&Row) -> Result<(), String> + 'a;

pub enum Input {
    Stream(Box<dyn Read + Send>),
    File(PathBuf),
    Daily(PathBuf),
    Batch(Box<Trials>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Stdin,
    File,
    Folder,
    Batch,
}

/// What a snapshot says of its input.
#[derive(Debug, Serialize, Deserialize)]
pub struct Origin {
    pub kind: Kind,
    pub path: String,
    /// Before any filter.
    pub rows_read: u64,
    pub bad_lines: u64,
    /// Each as `file:line: why`.
    pub first_bad_lines: Vec<String>,
}

impl Origin {
    fn new(kind: Kind, path: &Path) -> Origin {
        let path = path.display().to_string();
        Origin { kind, path, rows_read: 0, bad_lines: 0, first_bad_lines: Vec::new() }
    }

    fn skip(&mut self, describe: impl FnOnce() -> String) {
        self.bad_lines += 1;
        if self.first_bad_lines.len() < NAMED_BAD_LINES {
            self.first_bad_lines.push(describe());
        }
    }
}

impl Input {
    pub fn is_batch(path: &Path) -> bool {
        path.join("plan.json").is_file()
    }

    pub async fn batch(folder: &Path, arm: Option<&str>, interrupts: &Interrupts) -> Result<Input> {
        Ok(Input::Batch(Box::new(Trials::open(Store::at(folder)?, arm, interrupts).await?)))
    }

    pub(super) fn is_simulated(&self) -> bool {
        matches!(self, Input::Batch(trials) if trials.is_simulated())
    }

    pub(super) fn read(self, sink: &mut Sink) -> Result<Origin> {
        let origin = match self {
            Input::Batch(trials) => return trials.read(sink),
            Input::Stream(stream) => {
                let name = Path::new("stdin");
                let mut origin = Origin::new(Kind::Stdin, name);
                log::read(stream, name, &mut origin, sink).map(|()| origin)?
            }
            Input::File(path) => {
                // Not `fs::open`: a named pipe is a fair input.
                let file = File::open(&path).at("read", &path).map_err(Error::into_input)?;
                let mut origin = Origin::new(Kind::File, &path);
                log::read(file, &path, &mut origin, sink).map(|()| origin)?
            }
            Input::Daily(folder) => {
                let mut origin = Origin::new(Kind::Folder, &folder);
                for path in log::daily_files(&folder)? {
                    let file = fs::open(&path).at("read", &path).map_err(Error::into_input)?;
                    log::read(file, &path, &mut origin, sink)?;
                }
                origin
            }
        };
        if origin.rows_read == 0 && origin.bad_lines > 0 {
            refuse!(
                "no line of {} is a row; write one JSON object a line, such as {}\n  {}",
                origin.path,
                r#"{"timestamp": "2026-03-02T09:00:00Z", "output_text": "done"}"#,
                origin.first_bad_lines.join("\n  ")
            );
        }
        Ok(origin)
    }
}
