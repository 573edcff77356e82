//! The one error type. `cli` maps it to an exit code.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user can fix it. The message says where and how.
    #[error("{0}")]
    Input(String),
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{0}")]
    Internal(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Several input problems as one error, so that the user fixes them in one pass.
    pub fn from_problems(problems: Vec<String>) -> Result<()> {
        match problems.as_slice() {
            [] => Ok(()),
            [one] => Err(Error::Input(one.clone())),
            many => Err(Error::Input(format!("{} problems:\n{}", many.len(), many.join("\n")))),
        }
    }

    pub fn is_full_disk(&self) -> bool {
        matches!(self, Error::Io { source, .. } if matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }

    /// Blames the user's input, for a failure on a path that they named.
    pub fn into_input(self) -> Error {
        match self {
            Error::Io { .. } if !self.is_full_disk() => Error::Input(self.to_string()),
            other => other,
        }
    }
}

/// Returns early with an [`Error::Input`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::error::Error::Input(format!($($message)*))) };
}
pub(crate) use refuse;

pub trait IoContext<T> {
    /// Names what was being done, and to which path.
    fn at(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.as_ref().to_owned(), source })
    }
}
