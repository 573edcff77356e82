//! All that a setup left in its workspace, and how to make the same in another.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::index::{Identity, Index};
use super::paths;
use crate::error::{IoContext, Result};
use crate::fs;
use crate::world::Workspace;
use crate::world::workspace::WRITABLE;

const MAX_ITEMS: usize = 100_000;
/// What a name takes on disk, beside its content.
const BYTES_FOR_A_NAME: u64 = 4096;

pub struct Listing {
    /// Each folder before its content.
    pub items: Vec<Item>,
    pub bytes: u64,
}

pub struct Item {
    /// Below the workspace.
    pub name: PathBuf,
    meta: Metadata,
    pub what: What,
}

pub enum What {
    Folder,
    Link(Vec<u8>),
    File,
    /// Another name for an earlier file, as a local clone makes.
    SameAs(PathBuf),
    /// A file of git's own that holds the workspace's path.
    Pointer(Vec<u8>),
    Index(Index),
}

/// Whether `folder` is one that git keeps for a repository or a worktree.
pub fn is_git_folder(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && ["objects", "commondir"].iter().any(|name| folder.join(name).exists())
}

/// A copy would fill them.
fn has_holes(meta: &Metadata) -> bool {
    meta.len() > 64 << 10 && meta.blocks() * 512 < meta.len() / 16
}

/// A copy would lack them.
fn has_attributes(#[cfg_attr(not(target_os = "linux"), expect(unused_variables))] path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        let mut names = [0; 1024];
        let is_own = |name: &[u8]| name.starts_with(b"user.") || name.starts_with(b"system.posix_acl");
        match rustix::fs::llistxattr(path, &mut names) {
            Ok(length) => names[..length].split(|&byte| byte == 0).any(is_own),
            Err(error) => error == rustix::io::Errno::RANGE,
        }
    }
    #[cfg(not(target_os = "linux"))]
    false
}

impl Listing {
    /// `None` if a copy could not be the same, or would take more than `room` bytes.
    pub fn of(root: &Path, room: u64) -> Option<Listing> {
        let (mut listing, mut first_names) = (Listing { items: Vec::new(), bytes: 0 }, BTreeMap::new());
        let is_kept = |name: &Path| WRITABLE.iter().any(|kept| name.starts_with(kept));
        for entry in
            fs::walk(root, |folder| is_kept(&folder.relative)).filter(|entry| is_kept(&entry.relative))
        {
            let (path, meta) = (&entry.path, entry.path.symlink_metadata().ok()?);
            let what = if meta.is_symlink() {
                What::Link(path.read_link().ok()?.as_os_str().as_bytes().to_owned())
            } else if meta.is_dir() && meta.mode() & 0o500 == 0o500 {
                What::Folder
            } else if !meta.is_file() || meta.mode() & 0o7400 != 0o400 || has_holes(&meta) {
                return None;
            } else if let Some(first) = first_names.get(&meta.ino()) {
                What::SameAs(PathBuf::clone(first))
            } else if path.ends_with("index") && is_git_folder(path.parent()?) {
                What::Index(Index::read(path).filter(|_| meta.nlink() == 1)?)
            } else {
                first_names.extend((meta.nlink() > 1).then(|| (meta.ino(), entry.relative.clone())));
                What::File
            };
            listing.bytes += meta.len() + BYTES_FOR_A_NAME;
            if listing.bytes > room || listing.items.len() == MAX_ITEMS || has_attributes(path) {
                return None;
            }
            listing.items.push(Item { name: entry.relative, meta, what });
        }
        let tops = listing.items.iter().filter(|item| item.is_top() && matches!(item.what, What::Folder));
        (tops.count() == WRITABLE.len()).then_some(listing)
    }

    /// Whether nothing has touched the files that a copy would read.
    pub fn is_still_in(&self, root: &Path) -> bool {
        self.items.iter().filter(|item| matches!(item.what, What::File)).all(|item| {
            root.join(&item.name)
                .symlink_metadata()
                .is_ok_and(|now| Identity::of(&now) == Identity::of(&item.meta))
        })
    }

    /// Fills the new workspace `to`. Gives the files whose content is not what it is in `from`.
    pub fn copy(&self, from: &Workspace, to: &Workspace) -> Result<Vec<PathBuf>> {
        to.empty()?;
        let moved = |bytes: &[u8]| paths::moved(bytes, from.seen(), to.seen());
        let each = |step: &mut dyn FnMut(&Item, &Path) -> io::Result<()>| {
            self.items.iter().try_for_each(|item| {
                let path = to.root().join(&item.name);
                step(item, &path).at("create", &path)
            })
        };
        let mut rewritten = Vec::new();
        each(&mut |item, path| match &item.what {
            What::Folder if !item.is_top() => std::fs::create_dir(path),
            What::Link(target) => symlink(OsStr::from_bytes(&moved(target)), path),
            What::File => std::fs::copy(from.root().join(&item.name), path).map(drop),
            What::SameAs(first) => std::fs::hard_link(to.root().join(first), path),
            What::Pointer(text) => {
                rewritten.push(path.to_owned());
                item.write(path, &moved(text))
            }
            What::Index(_) => File::create_new(path).map(drop),
            What::Folder => Ok(()),
        })?;
        // Only now that nothing more is added to a folder. Then nothing changes a file again, but for an index.
        let mut copies = BTreeMap::new();
        each(&mut |item, path| {
            fs::keep_time(path, &item.meta)?;
            if matches!(item.what, What::Folder) {
                return std::fs::set_permissions(path, item.meta.permissions());
            }
            copies.insert(Identity::of(&item.meta), path.symlink_metadata()?);
            Ok(())
        })?;
        each(&mut |item, path| match &item.what {
            What::Index(index) => {
                item.write(path, &index.with(&copies)).and_then(|()| fs::keep_time(path, &item.meta))
            }
            _ => Ok(()),
        })?;
        Ok(rewritten)
    }
}

impl Item {
    fn is_top(&self) -> bool {
        self.name.iter().count() == 1
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = File::create(path)?;
        file.write_all(content)?;
        file.set_permissions(self.meta.permissions())
    }
}
