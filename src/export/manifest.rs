//! The list of what an export holds, and the test that a folder still holds just that.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::fs::{self, Stored};
use crate::id::sha256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Executable,
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub path: String,
    /// The SHA-256 of a file's content, or of a link's target.
    pub digest: String,
    /// Whether it is a plugin manifest of ours that says only what the agent assumes with none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub implied: bool,
}

/// In order of path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub entries: Vec<Entry>,
}

impl Stored for Manifest {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

impl Kind {
    /// The kind of what is at `path`, unless it is a folder or a special file.
    pub fn of(path: &Path) -> Option<Kind> {
        let meta = path.symlink_metadata().ok()?;
        match meta.permissions().mode() & 0o100 {
            _ if meta.is_symlink() => Some(Kind::Link),
            _ if !meta.is_file() => None,
            0 => Some(Kind::File),
            _ => Some(Kind::Executable),
        }
    }
}

impl Manifest {
    /// One digest for the whole export. It is part of the plan's hash, so it must never change.
    pub fn digest(&self) -> String {
        let line = |Entry { kind, path, digest, .. }: &Entry| {
            let letter = match kind {
                Kind::File => 'f',
                Kind::Executable => 'x',
                Kind::Link => 'l',
            };
            format!("{letter} {digest} {path}\0")
        };
        sha256(self.entries.iter().filter(|entry| !entry.implied).map(line).collect::<String>())
    }

    /// The paths at which two exports differ.
    pub fn differences<'a>(&'a self, other: &'a Manifest) -> Vec<&'a str> {
        let set = |manifest: &'a Manifest| {
            let own = manifest.entries.iter().filter(|entry| !entry.implied);
            own.map(|e| (e.path.as_str(), &e.digest)).collect::<BTreeSet<_>>()
        };
        let mut paths: Vec<&str> =
            set(self).symmetric_difference(&set(other)).map(|&(path, _)| path).collect();
        paths.dedup();
        paths
    }

    /// The paths that were changed, added or removed under `folder`.
    pub fn changes(&self, folder: &Path) -> Vec<String> {
        let mut expected: BTreeMap<&str, &Entry> =
            self.entries.iter().map(|e| (e.path.as_str(), e)).collect();
        let mut changed = Vec::new();
        for found in fs::walk(folder, |_| true).filter(|found| !found.kind.is_dir()) {
            let path = found.relative.to_string_lossy();
            let digest = |kind| match kind {
                Kind::Link => found.path.read_link().map(|target| sha256(target.as_os_str().as_bytes())).ok(),
                _ => fs::sha256(&found.path).ok(),
            };
            let same = |entry: &Entry| {
                Kind::of(&found.path) == Some(entry.kind)
                    && digest(entry.kind).as_ref() == Some(&entry.digest)
            };
            if !expected.remove(&*path).is_some_and(same) {
                changed.push(path.into_owned());
            }
        }
        changed.extend(expected.into_keys().map(String::from));
        changed.sort();
        changed
    }
}
