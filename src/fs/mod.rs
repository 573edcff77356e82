//! Files: reads that cannot block, and writes that cannot be seen half done.

mod copy;
mod draft;
mod path;
mod stamp;
mod stored;
mod tree;

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, PersistError};

pub use self::copy::{copy_file, copy_tree, keep_time, link_file};
pub use self::draft::{Draft, Standing, is_script, standing};
pub use self::path::{follow, resolve, tidy};
pub use self::stamp::Stamp;
pub use self::stored::{Found, Stored, find, load, parse, save, to_json, to_printed_json, versioned};
pub use self::tree::{Entry, is_real_dir, remove, unlock, walk, walk_sized};
use crate::error::{IoContext, Result};

/// Starts the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".partial-";

/// Writes by rename, so that a reader finds the old content or the new and never a part.
pub fn replace(path: &Path, content: &[u8], durable: bool) -> Result<()> {
    put(path, content, durable, |file| file.persist(path))
}

/// The same, unless the file already has this content.
pub fn refresh(path: &Path, content: &[u8]) -> Result<()> {
    if holds(path, content) { Ok(()) } else { replace(path, content, false) }
}

pub fn holds(path: &Path, content: &[u8]) -> bool {
    let mut rest = Some(content);
    stream(path, |piece| rest = rest.and_then(|rest| rest.strip_prefix(piece))).is_ok() && rest == Some(&[])
}

/// As [`replace`], but fails if anything has the name, even a link.
pub fn create(path: &Path, content: &[u8]) -> Result<()> {
    put(path, content, false, |file| file.persist_noclobber(path))
}

fn put(
    path: &Path,
    content: &[u8],
    durable: bool,
    name: impl FnOnce(NamedTempFile) -> Result<File, PersistError>,
) -> Result<()> {
    let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(content)?;
        if durable {
            file.as_file().sync_all()?;
        }
        name(file)?;
        if durable { File::open(folder)?.sync_all() } else { Ok(()) }
    };
    write().at("write", path)
}

/// Opens a regular file. A FIFO or device in its place is an error and never blocks.
pub fn open(path: &Path) -> io::Result<File> {
    open_sized(path).map(|(file, _)| file)
}

fn open_sized(path: &Path) -> io::Result<(File, u64)> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    let meta = file.metadata()?;
    if meta.is_file() { Ok((file, meta.len())) } else { Err(io::Error::other("not a regular file")) }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(path, u64::MAX)
}

/// The first `limit` bytes of a regular file.
pub fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, size) = open_sized(path)?;
    let mut bytes = Vec::with_capacity(size.min(limit).min(64 << 20) as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Hands a file to `each` a piece at a time.
pub fn stream(path: &Path, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut file, size) = open_sized(path)?;
    let mut buffer = vec![0; size.clamp(512, 64 << 10) as usize];
    loop {
        match file.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(n) => each(&buffer[..n]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

pub fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    stream(path, |piece| hasher.update(piece))?;
    Ok(hex::encode(hasher.finalize()))
}

/// A file with no name, which needs no room on disk where the system allows. Gives a path for it.
pub fn anonymous(content: &[u8]) -> io::Result<(File, PathBuf)> {
    #[cfg(target_os = "linux")]
    let (mut file, folder) =
        (File::from(rustix::fs::memfd_create("", rustix::fs::MemfdFlags::CLOEXEC)?), "/proc/self/fd");
    #[cfg(not(target_os = "linux"))]
    let (mut file, folder) = (tempfile::tempfile()?, "/dev/fd");
    file.write_all(content)?;
    file.rewind()?;
    let path = Path::new(folder).join(file.as_raw_fd().to_string());
    Ok((file, path))
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at("create", path)
}

/// Waits for an exclusive lock, which lasts as long as what is returned.
pub fn lock_folder(folder: &Path) -> Result<File> {
    File::open(folder).and_then(|held| fs2::FileExt::lock_exclusive(&held).map(|()| held)).at("lock", folder)
}

/// An error if the file system of `path` has next to no room, so that writes may have been failing.
pub fn ensure_room(path: &Path) -> Result<()> {
    const SPARE_BYTES: u64 = 64 << 10;
    let out_of_inodes =
        nix::sys::statvfs::statvfs(path).is_ok_and(|stat| stat.files() > 0 && stat.files_available() < 8);
    if out_of_inodes || fs2::available_space(path).is_ok_and(|bytes| bytes < SPARE_BYTES) {
        return Err(io::ErrorKind::StorageFull.into()).at("write to", path);
    }
    Ok(())
}
