//! Git's index, made true of copied files.
//!
//! It notes each file's inode and time of change, which no copy can keep. Left as it is, `git diff-index`,
//! `git apply --index` and the like would take every file for modified. See gitformat-index(5).

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha1::{Digest, Sha1};

use crate::fs;

const MAX_BYTES: u64 = 32 << 20;
const HEADER: usize = 12;
const CHECKSUM: usize = 20;
/// In an entry.
const CHANGED: usize = 0;
const DEVICE: usize = 16;
const INODE: usize = 20;
const FLAGS: usize = 60;
const EXTENDED: u8 = 0x40;

/// A file as it was at one moment: its inode, and the second and nanosecond of its last change.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity([u32; 3]);

impl Identity {
    /// Git keeps the low 32 bits of each.
    pub fn of(meta: &Metadata) -> Identity {
        Identity([meta.ino() as u32, meta.ctime() as u32, meta.ctime_nsec() as u32])
    }
}

pub struct Index {
    /// Without the checksum.
    bytes: Vec<u8>,
    /// Where each starts.
    entries: Vec<usize>,
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl Index {
    pub fn read(path: &Path) -> Option<Index> {
        Index::parse(fs::read_up_to(path, MAX_BYTES).ok()?)
    }

    /// `None` unless it is of version 2 or 3, has a right SHA-1, and holds all its entries itself.
    fn parse(mut bytes: Vec<u8>) -> Option<Index> {
        let checksum = bytes.split_off(bytes.len().checked_sub(CHECKSUM)?);
        if !bytes.starts_with(b"DIRC")
            || !matches!(word(&bytes, 4)?, 2 | 3)
            || *Sha1::digest(&bytes) != *checksum
        {
            return None;
        }
        let (mut entries, mut at) = (Vec::new(), HEADER);
        for _ in 0..word(&bytes, 8)? {
            entries.push(at);
            let fixed = FLAGS + if bytes.get(at + FLAGS)? & EXTENDED == 0 { 2 } else { 4 };
            let name = memchr::memchr(0, bytes.get(at + fixed..)?)?;
            at += (fixed + name + 1).next_multiple_of(8);
        }
        while at < bytes.len() && !bytes[at..].starts_with(b"link") {
            at = at.checked_add(8)?.checked_add(word(&bytes, at + 4)? as usize)?;
        }
        (at == bytes.len()).then_some(Index { bytes, entries })
    }

    /// The file's content, where `copies` has the copy of each original. An entry that was stale stays so.
    pub fn with(&self, copies: &BTreeMap<Identity, Metadata>) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &at in &self.entries {
            let noted = [INODE, CHANGED, CHANGED + 4].map(|field| word(&bytes, at + field).unwrap_or(0));
            let Some(copy) = copies.get(&Identity(noted)) else { continue };
            let Identity([inode, second, nanosecond]) = Identity::of(copy);
            for (field, value) in
                [(INODE, inode), (CHANGED, second), (CHANGED + 4, nanosecond), (DEVICE, copy.dev() as u32)]
            {
                bytes[at + field..][..4].copy_from_slice(&value.to_be_bytes());
            }
        }
        let checksum = Sha1::digest(&bytes);
        [&bytes, &checksum[..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn whatever_parses_is_written_back_as_it_was(
            names in prop::collection::vec(("[a-z/]{1,20}", any::<bool>()), 0..5),
            damage in prop::option::of((any::<prop::sample::Index>(), any::<u8>())),
        ) {
            let mut bytes = [&b"DIRC\0\0\0\x03"[..], &(names.len() as u32).to_be_bytes()].concat();
            for (name, extended) in &names {
                let flags: &[u8] = if *extended { &[EXTENDED, 1, 0, 0] } else { &[0, 1] };
                let mut entry = [&[7; FLAGS][..], flags, name.as_bytes()].concat();
                entry.resize((entry.len() + 8) & !7, 0);
                bytes.extend(entry);
            }
            bytes.extend(b"TREE\0\0\0\x02ab");
            if let Some((place, byte)) = damage {
                *place.get_mut(&mut bytes) = byte;
            }
            let file = [&bytes, &Sha1::digest(&bytes)[..]].concat();
            let index = Index::parse(file.clone());
            prop_assert!(damage.is_some() || index.as_ref().is_some_and(|index| index.entries.len() == names.len()));
            prop_assert!(index.is_none_or(|index| index.with(&BTreeMap::new()) == file));
        }
    }
}
