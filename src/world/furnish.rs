//! Putting files in a workspace while nothing runs in it. No write follows a link.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{Workspace, World};
use crate::error::{IoContext, Result, refuse};
use crate::fs;
use crate::task::{Content, Fixture};

const MAX_COPIED_BYTES: u64 = 8 << 30;
/// A larger file is copied as it is, whatever paths it holds.
const MAX_REBASED_BYTES: u64 = 1 << 20;

impl Workspace {
    /// Writes `files` into the world, in the place of whatever is in their way.
    pub fn stage(&self, files: &[Fixture]) -> Result<()> {
        for Fixture { path, content, executable } in files {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            if matches!(name, "" | "." | "..") {
                refuse!("the fixture {path} has no file name");
            }
            let path = self.make_folder(folder)?.join(name);
            fs::remove(&path)?;
            let bytes = match content {
                Content::Text(text) => text.as_bytes(),
                Content::Hex(bytes) => bytes,
            };
            let file = File::options()
                .write(true)
                .create_new(true)
                .mode(if *executable { 0o755 } else { 0o644 })
                .open(&path);
            file.and_then(|mut file| file.write_all(bytes)).at("write", &path)?;
        }
        Ok(())
    }

    /// Makes each step of `below` a real folder in the world.
    pub(super) fn make_folder(&self, below: &str) -> Result<PathBuf> {
        if below.split('/').any(|step| step == "..") {
            refuse!("{below} is not below the world's root");
        }
        self.claim_folder(Path::new(&format!("world/{below}")))
    }

    /// Makes the folder at `below`. A setup may have left anything on the way, so what is no folder goes.
    pub fn claim_folder(&self, below: &Path) -> Result<PathBuf> {
        below.iter().try_fold(self.root().to_owned(), |parent, name| {
            let folder = parent.join(name);
            if !fs::is_real_dir(&folder) {
                fs::remove(&folder)?;
                fs::create_dir(&folder)?;
            }
            fs::unlock(&folder);
            Ok(folder)
        })
    }

    /// Removes what is at `below`, through no link, and gives its path.
    pub fn clear(&self, below: &Path) -> Result<PathBuf> {
        let folder = self.claim_folder(below.parent().unwrap_or(Path::new("")))?;
        let path = folder.join(below.file_name().unwrap_or_default());
        fs::remove(&path).map(|()| path)
    }

    /// Writes the file at `below`, through no link.
    pub fn put(&self, below: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.clear(below)?;
        std::fs::write(&path, content).at("write", &path)
    }

    /// `target` is a path as the workspace's programs see it.
    pub fn link(&self, below: &Path, target: &Path) -> Result<()> {
        let path = self.clear(below)?;
        std::os::unix::fs::symlink(target, &path).at("write", &path)
    }

    /// Makes its own world a copy of `world`.
    pub fn take_world(&self, world: &World) -> Result<()> {
        self.take("world", &world.root, world.seen_at.parent().unwrap_or(self.seen()))
    }

    /// Replaces its folder `name` with a copy of `from`, which is from a workspace seen at `seen`.
    pub(super) fn take(&self, name: &str, from: &Path, seen: &Path) -> Result<()> {
        let moved =
            |name| Some((seen.join(name).to_str()?.to_owned(), self.seen().join(name).to_str()?.to_owned()));
        let moves =
            Moves(["world", "home"].into_iter().filter_map(moved).filter(|(old, new)| old != new).collect());
        let root = self.root().join(name);
        fs::remove(&root)?;
        fs::create_dir(&root)?;
        from.read_dir().at("read", from)?;
        let mut room = MAX_COPIED_BYTES;
        for entry in fs::walk(from, |_| true) {
            copy(&entry, &root.join(&entry.relative), &moves, &mut room).at("copy", &entry.path)?;
        }
        Ok(())
    }
}

/// The absolute paths that have changed. Worktrees, virtual environments and links hold them.
struct Moves(Vec<(String, String)>);

impl Moves {
    fn apply(&self, bytes: &[u8]) -> Vec<u8> {
        match str::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => {
                self.0.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new)).into_bytes()
            }
            _ => bytes.to_owned(),
        }
    }
}

/// Keeps modes and the times of files, which build tools go by. Leaves out FIFOs and sockets.
fn copy(entry: &fs::Entry, to: &Path, moves: &Moves, room: &mut u64) -> io::Result<()> {
    let meta = entry.path.symlink_metadata()?;
    let mode = meta.permissions().mode() & 0o777;
    if meta.is_dir() {
        // The walk would pass over it in silence.
        entry.path.read_dir()?;
        std::fs::create_dir(to)?;
        std::fs::set_permissions(to, Permissions::from_mode(mode | 0o700))?;
    } else if meta.is_symlink() {
        let target = moves.apply(entry.path.read_link()?.as_os_str().as_bytes());
        symlink(std::ffi::OsStr::from_bytes(&target), to)?;
    } else if meta.is_file() {
        let too_much = || io::Error::other(format!("there is over {} GiB to copy", MAX_COPIED_BYTES >> 30));
        *room = room.checked_sub(meta.len()).ok_or_else(too_much)?;
        let (mut source, mut copy) = (fs::open(&entry.path)?, File::create_new(to)?);
        if moves.0.is_empty() || meta.len() > MAX_REBASED_BYTES {
            io::copy(&mut source, &mut copy)?;
        } else {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes)?;
            copy.write_all(&moves.apply(&bytes))?;
        }
        copy.set_modified(meta.modified()?)?;
        copy.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(())
}
