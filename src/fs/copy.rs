//! Copies that keep modes and times, and share blocks where the file system can.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::{create_dir, walk};
use crate::error::{IoContext, Result};

/// Gives `path` the time of modification in `like`. It follows no link.
pub fn keep_time(path: &Path, like: &Metadata) -> io::Result<()> {
    let modified = TimeSpec::new(like.mtime(), like.mtime_nsec());
    Ok(utimensat(AT_FDCWD, path, &TimeSpec::UTIME_OMIT, &modified, UtimensatFlags::NoFollowSymlink)?)
}

/// Copies a regular file. On Btrfs, XFS and APFS, that is a reflink.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::copy(from, to)?;
    keep_time(to, &from.symlink_metadata()?)
}

/// Makes `to` a folder like `from`, with each file put there by `place`. Links stay links, and special files are left out.
pub fn copy_tree(from: &Path, to: &Path, place: impl Fn(&Path, &Path) -> io::Result<()>) -> Result<()> {
    from.read_dir().at("read", from)?;
    create_dir(to)?;
    for entry in walk(from, |_| true) {
        let to = to.join(&entry.relative);
        match entry.kind {
            // The walk would pass over one that it cannot read.
            kind if kind.is_dir() => entry.path.read_dir().and_then(|_| std::fs::create_dir(&to)),
            kind if kind.is_symlink() => entry.path.read_link().and_then(|target| symlink(target, &to)),
            kind if kind.is_file() => place(&entry.path, &to),
            _ => Ok(()),
        }
        .at("copy", &entry.path)?;
    }
    Ok(())
}

/// A second name for a file that no one will write, or where there can be none, a copy.
pub fn link_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::hard_link(from, to).or_else(|_| copy_file(from, to))
}
