//! JSON documents that carry their format.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{read, replace};
use crate::error::{Error, IoContext, Result, refuse};

/// A JSON document that outlives the release that wrote it.
pub trait Stored: Serialize {
    /// The newest `format` that this release reads, and the one that it writes.
    const FORMAT: u32;
    /// Whether a write must survive a power cut. False for what can be rebuilt.
    const DURABLE: bool = false;
}

/// A stored document as it is written: `format` first.
#[derive(Serialize)]
pub struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    document: &'a T,
}

pub fn versioned<T: Stored>(document: &T) -> Versioned<'_, T> {
    Versioned { format: T::FORMAT, document }
}

/// What `--json` prints, where that is not a stored document.
pub fn to_printed_json(document: &impl Serialize) -> Result<String> {
    to_json(&Versioned { format: 1, document })
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value)
        .map(|json| json + "\n")
        .map_err(|e| Error::Internal(format!("cannot write JSON: {e}")))
}

pub fn save<T: Stored>(path: &Path, document: &T) -> Result<()> {
    replace(path, to_json(&versioned(document))?.as_bytes(), T::DURABLE)
}

/// What is at the path of a stored document.
pub enum Found<T> {
    Nothing,
    Damaged(String),
    Whole(T),
}

/// Reads a stored document.
pub fn find<T: Stored + DeserializeOwned>(path: &Path) -> Result<Found<T>> {
    match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Found::Nothing),
        other => Ok(parse(path, &other.at("read", path)?)?.map_or_else(Found::Damaged, Found::Whole)),
    }
}

/// The inner error is how it is damaged. A newer format is an error, since to rebuild it would lose data.
pub fn parse<T: Stored + DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<Result<T, String>> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let parsed = match serde_json::from_slice(bytes) {
        Ok(Header { format }) if format > u64::from(T::FORMAT) => refuse!(
            "{} has format {format}, and this pairtrial reads up to format {}; upgrade pairtrial",
            path.display(),
            T::FORMAT
        ),
        Ok(_) => serde_json::from_slice(bytes),
        Err(error) => Err(error),
    };
    Ok(parsed.map_err(|error| error.to_string()))
}

/// Reads a stored document that cannot be rebuilt.
pub fn load<T: Stored + DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match find(path)? {
        Found::Nothing => Ok(None),
        Found::Whole(document) => Ok(Some(document)),
        Found::Damaged(why) => refuse!("{} is damaged ({why}); restore it from a copy", path.display()),
    }
}
