//! Copies that keep modes and times, and share blocks where the file system can.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::Path;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{Mode, UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::{Entry, create_dir, walk};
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

/// Makes `to` a folder like `from`, with each file put there by `place`. Links stay links.
///
/// An agent may have left anything. What its owner cannot read keeps its name, size and mode, and so is as unreadable
/// in the copy. Sockets, and paths that are too long to use, are left out.
pub fn copy_tree(from: &Path, to: &Path, place: impl Fn(&Path, &Path) -> io::Result<()>) -> Result<()> {
    from.read_dir().at("read", from)?;
    create_dir(to)?;
    let mut folders = Vec::new();
    for Entry { path, relative, kind } in walk(from, |_| true) {
        let to = to.join(relative);
        let copy = || match kind {
            _ if kind.is_dir() => {
                let meta = path.symlink_metadata()?;
                // The walk would pass over it in silence.
                (meta.mode() & 0o400 != 0).then(|| path.read_dir()).transpose()?;
                std::fs::create_dir(&to).map(|()| Some(meta.permissions()))
            }
            _ if kind.is_symlink() => symlink(path.read_link()?, &to).map(|()| None),
            _ if kind.is_fifo() => {
                Ok(nix::unistd::mkfifo(&to, Mode::S_IRUSR | Mode::S_IWUSR).map(|()| None)?)
            }
            _ if kind.is_file() => {
                place(&path, &to).or_else(|error| stand_in(&path, &to, error)).map(|()| None)
            }
            _ => Ok(None),
        };
        match copy() {
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename || is_out_of_reach(&path) => {}
            copied => folders.extend(copied.at("copy", &path)?.map(|permissions| (to, permissions))),
        }
    }
    folders
        .into_iter()
        .rev()
        .try_for_each(|(folder, mode)| std::fs::set_permissions(&folder, mode).at("copy", &folder))
}

/// Whether it is in a folder that can be listed, but not searched.
fn is_out_of_reach(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

fn stand_in(from: &Path, to: &Path, error: io::Error) -> io::Result<()> {
    let meta = from.symlink_metadata().ok().filter(|meta| meta.mode() & 0o400 == 0).ok_or(error)?;
    let file = std::fs::File::create(to)?;
    file.set_len(meta.len()).and_then(|()| file.set_permissions(meta.permissions()))
}

/// A second name for a file that no one will write, or where there can be none, a copy.
pub fn link_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::hard_link(from, to).or_else(|_| copy_file(from, to))
}
