//! Walking and removing folders that an agent has had the run of. Nothing here follows a link.

use std::fs::{self, DirEntry, FileType, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};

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
pub fn walk<F: FnMut(&Entry) -> bool>(root: &Path, enter: F) -> impl Iterator<Item = Entry> + use<F> {
    walk_with(root, enter, |_| ()).map(|(entry, ())| entry)
}

/// The same, with the size and mode of each, if they can be read. That is quicker than to ask by its path.
pub fn walk_sized<F: FnMut(&Entry) -> bool>(
    root: &Path,
    enter: F,
) -> impl Iterator<Item = (Entry, Option<(u64, u32)>)> + use<F> {
    walk_with(root, enter, |entry| entry.metadata().ok().map(|meta| (meta.len(), meta.permissions().mode())))
}

fn walk_with<F: FnMut(&Entry) -> bool, T>(
    root: &Path,
    mut enter: F,
    about: fn(&DirEntry) -> T,
) -> impl Iterator<Item = (Entry, T)> + use<F, T> {
    // Not whole paths, as a folder may hold a million names under a very long one.
    let list = move |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?, about(&entry))))
            .collect();
        names.sort_by(|a, b| b.0.cmp(&a.0));
        names
    };
    let root = root.to_owned();
    let mut open = if is_real_dir(&root) { vec![(PathBuf::new(), list(&root))] } else { Vec::new() };
    std::iter::from_fn(move || {
        while open.pop_if(|(_, names)| names.is_empty()).is_some() {}
        let (folder, names) = open.last_mut()?;
        let (name, kind, about) = names.pop()?;
        let relative = folder.join(name);
        let entry = Entry { path: root.join(&relative), relative, kind };
        if kind.is_dir() && enter(&entry) {
            open.push((entry.relative.clone(), list(&entry.path)));
        }
        Some((entry, about))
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
