//! Reading each file once. Suites are sought in the files that are then exported, and two refs have most in common.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::Files;
use super::tree::{Content, Reader};
use crate::error::Result;
use crate::id::sha256;
use crate::process::{cores, in_parallel};

/// Of the blobs of one export, or of what is read ahead of it. Any more are read again.
const MAX_HELD_BYTES: usize = 64 << 20;
/// Fewer are not worth another git process.
const FILES_FOR_A_READER: usize = 200;

#[derive(Debug)]
pub struct Known {
    pub bytes: Vec<u8>,
    digest: String,
}

/// By git's id or by absolute path, for as long as anything holds them.
fn known() -> MutexGuard<'static, BTreeMap<OsString, Weak<Known>>> {
    static KNOWN: Mutex<BTreeMap<OsString, Weak<Known>>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key(content: &Content) -> Option<&OsStr> {
    match content {
        Content::Blob(_, object) => Some(object.as_ref()),
        Content::Disk(file) => Some(file.as_os_str()),
        Content::Held(_) | Content::Shared(_) => None,
    }
}

/// If it has been read, and is still held.
pub fn recall(content: &Content) -> Option<Arc<Known>> {
    match content {
        Content::Shared(known) => Some(Arc::clone(known)),
        _ => known().get(key(content)?)?.upgrade(),
    }
}

fn take(reader: &Reader, path: &Path, content: &Content) -> Result<Arc<Known>> {
    if let Some(before) = recall(content) {
        return Ok(before);
    }
    let read = reader.read(path, content).map(|bytes| Arc::new(Known { digest: sha256(&bytes), bytes }))?;
    known().extend(key(content).map(|key| (key.to_owned(), Arc::downgrade(&read))));
    Ok(read)
}

fn on_all_cores<I: Send, T: Send>(
    items: &mut [I],
    work: impl Fn(&Reader, &mut I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let share = items.len().div_ceil(cores()).max(FILES_FOR_A_READER);
    let done = in_parallel(items.chunks_mut(share), |items| {
        let reader = Reader::default();
        items.iter_mut().map(|item| work(&reader, item)).collect::<Result<Vec<_>>>()
    });
    Ok(done?.into_iter().flatten().collect())
}

/// While what this gives is held, none of those files is read again. One that cannot be read is left for later.
pub fn read_ahead(mut files: Vec<(&Path, &Content)>) -> Vec<Arc<Known>> {
    let held = AtomicUsize::new(0);
    let one = |reader: &Reader, (path, content): &mut (&Path, &Content)| {
        let read = (held.load(Ordering::Relaxed) < MAX_HELD_BYTES).then(|| take(reader, path, content).ok());
        Ok(read.flatten().inspect(|read| _ = held.fetch_add(read.bytes.len(), Ordering::Relaxed)))
    };
    on_all_cores(&mut files, one).into_iter().flatten().flatten().collect()
}

/// Gives each file's digest. The working tree may change, so all its files are held from here on.
pub fn take_in(files: &mut Files) -> Result<Vec<String>> {
    let held = AtomicUsize::new(0);
    on_all_cores(&mut Vec::from_iter(files), |reader, (path, (_, content))| {
        let read = take(reader, path, content)?;
        let fits =
            || held.fetch_add(read.bytes.len(), Ordering::Relaxed) + read.bytes.len() <= MAX_HELD_BYTES;
        if matches!(content, Content::Disk(_)) || matches!(content, Content::Blob(..)) && fits() {
            *content = Content::Shared(Arc::clone(&read));
        }
        Ok(read.digest.clone())
    })
}
