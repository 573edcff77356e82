//! Names, digests and tokens.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

/// Who wrote a stored file.
pub const TOOL: &str = concat!("pairtrial ", env!("CARGO_PKG_VERSION"));

/// One trial of a batch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TrialId {
    pub task: String,
    pub arm: String,
    /// The round, from 1.
    pub sample: u32,
}

impl fmt::Display for TrialId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.task, self.arm, self.sample)
    }
}

/// Any name as one path component: every byte outside `[A-Za-z0-9_-]` is percent-encoded.
pub fn folder_name(name: &str) -> String {
    let mut out = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-') {
            out.push(char::from(byte));
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
    }
    out
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Enough of a digest or commit to tell it from its neighbours.
pub fn short(digest: &str) -> &str {
    crate::text::head(digest, 12)
}

/// Twelve random hex digits.
pub fn token() -> Result<String> {
    let mut bytes = [0; 6];
    getrandom::fill(&mut bytes).map_err(|e| Error::Internal(format!("no randomness: {e}")))?;
    Ok(hex::encode(bytes))
}

/// The time now, in RFC 3339.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_is_one_folder() {
        assert_eq!(folder_name("fix-off_main2"), "fix-off_main2");
        assert_eq!(folder_name("a/b é"), "a%2Fb%20%C3%A9");
        assert_eq!(folder_name(".."), "%2E%2E");
        assert_ne!(folder_name("a%2Fb"), folder_name("a/b"));
    }
}
