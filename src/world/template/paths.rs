//! Where each workspace is seen at a path of its own: the proof that a copy can be given that path.
//!
//! A workspace's name is random, so wherever it is found, the setup put the path there. Links and git's own
//! pointers can be rewritten. Anywhere else, something may have been derived from it, such as a commit's id.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::listing::{Listing, What, is_git_folder};
use crate::error::Result;
use crate::fs;
use crate::process::helper::{self, Helper};
use crate::world::{READ_DEADLINE, Workspace, repo};

/// In a folder of git's, beside all under `logs`.
const POINTERS: [&str; 6] =
    ["gitdir", "commondir", "config", "config.worktree", "FETCH_HEAD", "objects/info/alternates"];
/// How the files start that we cannot search: gzip, zip, xz, zstd, bzip2, zlib, and git's bundles and packs.
const PACKED: [&[u8]; 11] = [
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"BZh",
    b"\x78\x01",
    b"\x78\x9c",
    b"\x78\xda",
    b"# v2 git bundle",
    b"# v3 git bundle",
    b"PACK\0",
];
const MAX_SEARCHED_BYTES: u64 = 16 << 20;

/// `bytes`, with each `old` path changed to `new`.
pub fn moved(bytes: &[u8], old: &Path, new: &Path) -> Vec<u8> {
    let (old, mut out, mut done) = (old.as_os_str().as_bytes(), Vec::new(), 0);
    for at in memmem::find_iter(bytes, old) {
        out.extend([&bytes[done..at], new.as_os_str().as_bytes()].concat());
        done = at + old.len();
    }
    [&out, &bytes[done..]].concat()
}

/// Marks the files to rewrite. False if the workspace's path is, or may be, anywhere else.
pub async fn make_movable(workspace: &Workspace, listing: &mut Listing) -> Result<bool> {
    let word = workspace.seen().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let Some(stores) = block_in_place(|| mark(workspace, listing, &word)) else { return Ok(false) };
    let request = SearchObjects { root: workspace.root().to_owned(), stores, word };
    Ok(request.stores.is_empty()
        || helper::ask(&request, READ_DEADLINE, &workspace.host().interrupts).await? == Ok(false))
}

/// Gives the folders of git's objects, which are still to be searched.
fn mark(workspace: &Workspace, listing: &mut Listing, word: &str) -> Option<Vec<String>> {
    let has_word = |bytes: &[u8]| memmem::find(bytes, word.as_bytes()).is_some();
    let can_move = |bytes: &[u8]| !has_word(&moved(bytes, workspace.seen(), Path::new("")));
    let (mut git_folders, mut stores) = (Vec::<PathBuf>::new(), Vec::new());
    for item in &mut listing.items {
        let (name, path) = (&item.name, workspace.root().join(&item.name));
        let in_git = git_folders.iter().rev().find_map(|folder| name.strip_prefix(folder).ok());
        let is_pointer = name.ends_with(".git")
            || name == Path::new("home/.gitconfig")
            || in_git.is_some_and(|name| {
                name.starts_with("logs") || POINTERS.iter().any(|one| name == Path::new(one))
            });
        match &item.what {
            _ if has_word(name.as_os_str().as_bytes()) => return None,
            What::Folder if in_git == Some(Path::new("objects")) => stores.push(path.to_str()?.to_owned()),
            What::Folder if is_git_folder(&path) => git_folders.push(name.clone()),
            What::Link(target) if !can_move(target) => return None,
            What::File | What::SameAs(_)
                if is_pointer || !in_git.is_some_and(|name| name.starts_with("objects")) =>
            {
                let bytes = fs::read_up_to(&path, MAX_SEARCHED_BYTES + 1).ok()?;
                if bytes.len() as u64 > MAX_SEARCHED_BYTES
                    || PACKED.iter().any(|start| bytes.starts_with(start))
                {
                    return None;
                } else if has_word(&bytes) {
                    item.what = (is_pointer && can_move(&bytes)).then_some(What::Pointer(bytes))?;
                }
            }
            _ => {}
        }
    }
    Some(stores)
}

/// Asks a child process whether any of git's objects may hold a word.
#[derive(Serialize, Deserialize)]
pub struct SearchObjects {
    root: PathBuf,
    stores: Vec<String>,
    word: String,
}

impl Helper for SearchObjects {
    const NAME: &'static str = "search";
    type Answer = bool;

    fn folder(&self) -> &Path {
        &self.root
    }

    fn answer(self) -> bool {
        self.stores.iter().any(|store| repo::objects_hold(store, &self.word).unwrap_or(true))
    }
}
