//! What one run may use. A trial that passes one of these is a `limit`, and the batch goes on.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Of stdout, and of stderr.
    pub stream_bytes: u64,
    pub line_bytes: u64,
    pub file_bytes: u64,
    /// Alive at once.
    pub processes: u32,
}

/// A plan that names no limits has these, so they can never change.
impl Default for Limits {
    fn default() -> Self {
        Limits { stream_bytes: 1 << 30, line_bytes: 16 << 20, file_bytes: 2 << 30, processes: 512 }
    }
}
