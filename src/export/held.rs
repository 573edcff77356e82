//! Reading an export's files once. Two refs have most of their blobs in common, and so share them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::Files;
use super::tree::{Content, Reader};
use crate::error::Result;
use crate::id::sha256;
use crate::process::{cores, in_parallel};

/// Of one export. Any more blobs are read again when it is written.
const MAX_HELD_BYTES: usize = 64 << 20;
/// Fewer are not worth another git process.
const FILES_FOR_A_READER: usize = 200;

#[derive(Debug)]
pub struct Known {
    pub bytes: Vec<u8>,
    digest: String,
}

/// By git's id, for as long as any export holds them.
fn known() -> MutexGuard<'static, BTreeMap<String, Weak<Known>>> {
    static KNOWN: Mutex<BTreeMap<String, Weak<Known>>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives each file's digest. The working tree may change, so all its files are held from here on.
pub fn take_in(files: &mut Files) -> Result<Vec<String>> {
    let mut all: Vec<_> = files.iter_mut().collect();
    let (share, held) = (all.len().div_ceil(cores()).max(FILES_FOR_A_READER), AtomicUsize::new(0));
    let digests = in_parallel(all.chunks_mut(share), |files| {
        let reader = Reader::default();
        files
            .iter_mut()
            .map(|(path, (_, content))| take(&reader, path, content, &held))
            .collect::<Result<Vec<_>>>()
    });
    Ok(digests?.concat())
}

fn take(reader: &Reader, path: &Path, content: &mut Content, held: &AtomicUsize) -> Result<String> {
    if let Content::Blob(_, object) = content
        && let Some(shared) = known().get(object).and_then(Weak::upgrade)
    {
        *content = Content::Shared(shared);
    }
    if let Content::Shared(known) = content {
        return Ok(known.digest.clone());
    }
    let bytes = reader.read(path, content)?;
    let digest = sha256(&bytes);
    match content {
        Content::Disk(_) => *content = Content::Held(bytes),
        Content::Blob(_, object)
            if held.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len() <= MAX_HELD_BYTES =>
        {
            let shared = Arc::new(Known { bytes, digest: digest.clone() });
            known().insert(object.clone(), Arc::downgrade(&shared));
            *content = Content::Shared(shared);
        }
        _ => {}
    }
    Ok(digest)
}
