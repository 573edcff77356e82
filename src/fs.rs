//! Files: atomic writes, versioned JSON, and walks that follow no link.

use std::fs::{self, File, FileType, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, IoContext, Result, refuse};

/// Starts the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".partial-";

/// A JSON document that outlives the release that wrote it.
pub trait Stored: Serialize {
    /// The newest `format` that this release reads, and the one that it writes.
    const FORMAT: u32;
    /// Whether a write must survive a power cut. False for what can be rebuilt.
    const DURABLE: bool = false;
}

/// A stored document as it is written: `format` first.
#[derive(Serialize)]
pub struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    document: &'a T,
}

pub fn versioned<T: Stored>(document: &T) -> Versioned<'_, T> {
    Versioned { format: T::FORMAT, document }
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value)
        .map(|json| json + "\n")
        .map_err(|e| Error::Internal(format!("cannot write JSON: {e}")))
}

pub fn save<T: Stored>(path: &Path, document: &T) -> Result<()> {
    replace(path, to_json(&versioned(document))?.as_bytes(), T::DURABLE)
}

/// What is at the path of a stored document.
pub enum Found<T> {
    Nothing,
    Damaged(String),
    Whole(T),
}

/// Reads a stored document. A newer format is an error, since to rebuild it would lose data.
pub fn find<T: Stored + DeserializeOwned>(path: &Path) -> Result<Found<T>> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let bytes = match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::Nothing),
        other => other.at("read", path)?,
    };
    let parsed = match serde_json::from_slice(&bytes) {
        Ok(Header { format }) if format > u64::from(T::FORMAT) => refuse!(
            "{} has format {format}, and this pairtrial reads up to format {}; upgrade pairtrial",
            path.display(),
            T::FORMAT
        ),
        Ok(_) => serde_json::from_slice(&bytes),
        Err(error) => Err(error),
    };
    Ok(parsed.map_or_else(|error| Found::Damaged(error.to_string()), Found::Whole))
}

/// Reads a stored document that cannot be rebuilt.
pub fn load<T: Stored + DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match find(path)? {
        Found::Nothing => Ok(None),
        Found::Whole(document) => Ok(Some(document)),
        Found::Damaged(why) => refuse!("{} is damaged ({why}); restore it from a copy", path.display()),
    }
}

/// Writes by rename, so that a reader finds the old content or the new and never a part.
pub fn replace(path: &Path, content: &[u8], durable: bool) -> Result<()> {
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
        file.persist(path)?;
        if durable { File::open(folder)?.sync_all() } else { Ok(()) }
    };
    write().at("write", path)
}

/// Opens a regular file. A FIFO or device in its place is an error and never blocks.
pub fn open(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(path, u64::MAX)
}

/// The first `limit` bytes of a regular file.
pub fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Hands a file to `each` a piece at a time.
pub fn stream(path: &Path, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = open(path)?;
    let mut buffer = vec![0; 64 << 10];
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

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at("create", path)
}

/// Whether `path` is itself a folder, and not a link to one.
pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}

/// One name found by [`walk`].
pub struct Entry {
    pub path: PathBuf,
    /// Below the root of the walk.
    pub relative: PathBuf,
    pub kind: FileType,
}

/// Everything under `root`, each folder before its content. It follows no link, enters only the
/// folders that `enter` accepts, and passes over what it cannot read.
pub fn walk<F: FnMut(&Entry) -> bool>(root: &Path, mut enter: F) -> impl Iterator<Item = Entry> + use<F> {
    let list = |folder: &Path, relative: &Path| -> Vec<Entry> {
        let names = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<Entry> = names
            .filter_map(|name| {
                let (path, relative) = (name.path(), relative.join(name.file_name()));
                Some(Entry { path, relative, kind: name.file_type().ok()? })
            })
            .collect();
        entries.sort_by(|a, b| b.path.cmp(&a.path));
        entries
    };
    let mut pending = if is_real_dir(root) { list(root, Path::new("")) } else { Vec::new() };
    std::iter::from_fn(move || {
        let entry = pending.pop()?;
        if entry.kind.is_dir() && enter(&entry) {
            pending.extend(list(&entry.path, &entry.relative));
        }
        Some(entry)
    })
}

/// Gives the owner full access to a folder, and leaves anything else alone.
pub fn unlock(folder: &Path) {
    if let Ok(meta) = folder.symlink_metadata()
        && meta.is_dir()
        && meta.permissions().mode() & 0o700 != 0o700
    {
        let _ = fs::set_permissions(folder, Permissions::from_mode(meta.permissions().mode() | 0o700));
    }
}

/// Removes whatever is at `path`, however deep, and even if it was made unreadable.
pub fn remove(path: &Path) -> Result<()> {
    match if is_real_dir(path) { remove_tree(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.at("remove", path),
    }
}

/// `remove_dir_all` needs a stack frame and an open file for each level. This needs neither: it
/// moves what lies deep up to the top, so that no path grows long.
fn remove_tree(root: &Path) -> io::Result<()> {
    const DEEP: usize = 512;
    let (mut pending, mut emptied, mut moved) = (vec![root.to_owned()], Vec::new(), 0u64);
    unlock(root);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder)? {
            let mut path = entry?.path();
            if !is_real_dir(&path) {
                fs::remove_file(&path)?;
                continue;
            }
            unlock(&path);
            if path.as_os_str().len() > root.as_os_str().len() + DEEP {
                let top = loop {
                    moved += 1;
                    let top = root.join(moved.to_string());
                    if top.symlink_metadata().is_err() {
                        break top;
                    }
                };
                fs::rename(std::mem::replace(&mut path, top), &path)?;
            }
            pending.push(path);
        }
        emptied.push(folder);
    }
    emptied.iter().rev().try_for_each(fs::remove_dir)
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

/// Folds away `.` and `..` without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut out = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(out.pop()),
            other => out.push(other),
        }
    }
    out
}

/// The real absolute path of something that may not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let mut out = PathBuf::new();
    for component in std::path::absolute(path).at("find", path).map_err(Error::into_input)?.components() {
        out = tidy(&out.join(component));
        if let Ok(real) = out.canonicalize() {
            out = real;
        }
    }
    if out.to_str().is_none() {
        refuse!("the path {} is not valid UTF-8; rename it", out.display());
    }
    Ok(out)
}

/// Follows the links on the way to `path` within some tree, and gives where it leads below the
/// tree's root. `None` if it loops or leaves. `target` reads a link, and `rebase` maps an absolute
/// path into the tree.
pub fn follow(
    path: &Path,
    through_last: bool,
    target: impl Fn(&Path) -> Option<PathBuf>,
    rebase: impl Fn(&Path) -> Option<PathBuf>,
) -> Option<PathBuf> {
    const MAX_LINKS: usize = 40;
    let (mut reached, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        if rest.is_absolute() {
            (reached, rest) = (PathBuf::new(), rebase(&rest)?);
        }
        let mut components = rest.components();
        let Some(next) = components.next() else { return Some(reached) };
        let mut after = components.as_path().to_owned();
        match next {
            Component::Normal(name) => {
                let follows = through_last || !after.as_os_str().is_empty();
                match target(&reached.join(name)).filter(|_| follows) {
                    Some(_) if links == MAX_LINKS => return None,
                    Some(target) => (after, links) = (target.join(after), links + 1),
                    None => reached.push(name),
                }
            }
            Component::ParentDir if !reached.pop() => return None,
            _ => {}
        }
        rest = after;
    }
}
