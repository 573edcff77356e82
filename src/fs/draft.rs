//! Writing several files among the user's own: all of them or none, and never through a link.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{read, read_up_to, remove, replace};
use crate::error::{Error, IoContext, Result, refuse};

/// What is at the place of a file that is to be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Absent,
    Same,
    Different,
}

/// Refuses a link anywhere in `below`, and whatever else would be in the way. `root` may be reached by links.
pub fn standing(root: &Path, below: &Path, content: &str) -> Result<Standing> {
    let (mut path, file) = (root.to_owned(), root.join(below));
    for name in below {
        path.push(name);
        let kind = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Standing::Absent),
            found => found.at("look at", &path).map_err(Error::into_input)?.file_type(),
        };
        let (fits, wanted) = if path == file { (kind.is_file(), "file") } else { (kind.is_dir(), "folder") };
        if kind.is_symlink() {
            refuse!("{} is a link, and nothing is written through one; move it away", path.display());
        } else if !fits {
            refuse!("{} is not a {wanted}, and one must go there; move it away", path.display());
        }
    }
    let held = read_up_to(&file, content.len() as u64 + 1).at("read", &file).map_err(Error::into_input)?;
    Ok(if held == content.as_bytes() { Standing::Same } else { Standing::Different })
}

pub fn is_script(content: &[u8]) -> bool {
    content.starts_with(b"#!")
}

/// Changes that are undone when it is dropped, unless they are kept.
#[derive(Default)]
pub struct Draft(Vec<Change>);

enum Change {
    Folder(PathBuf),
    New(PathBuf),
    Replaced(PathBuf, Vec<u8>, Permissions),
}

impl Draft {
    /// Replaces any file that is there, so ask [`standing`] first. A new script is made executable.
    pub fn write(&mut self, root: &Path, below: &Path, content: &str) -> Result<()> {
        let file = root.join(below);
        let mut write = || {
            let change = match standing(root, below, content)? {
                Standing::Same => return Ok(()),
                Standing::Absent => Change::New(file.clone()),
                Standing::Different => {
                    let mode = file.metadata().at("read", &file)?.permissions();
                    Change::Replaced(file.clone(), read(&file).at("read", &file)?, mode)
                }
            };
            let missing = file.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err());
            for folder in missing.collect::<Vec<_>>().into_iter().rev() {
                fs::create_dir(folder).at("create", folder)?;
                self.0.push(Change::Folder(folder.to_owned()));
            }
            let mode = match &change {
                Change::Replaced(.., mode) => Some(mode.clone()),
                _ => is_script(content.as_bytes()).then(|| Permissions::from_mode(0o755)),
            };
            replace(&file, content.as_bytes(), false).map(|()| self.0.push(change))?;
            mode.map_or(Ok(()), |mode| fs::set_permissions(&file, mode).at("write", &file))
        };
        write().map_err(Error::into_input)
    }

    /// Of a regular file.
    pub fn remove(&mut self, root: &Path, below: &Path) -> Result<()> {
        let file = root.join(below);
        let change = read(&file)
            .and_then(|content| Ok(Change::Replaced(file.clone(), content, file.metadata()?.permissions())));
        let change = change.and_then(|change| fs::remove_file(&file).map(|()| change));
        change.map(|change| self.0.push(change)).at("remove", &file).map_err(Error::into_input)
    }

    /// Notes a path that is not there yet, and that another program is about to make.
    pub fn expect(&mut self, path: PathBuf) {
        self.0.push(Change::New(path));
    }

    /// Keeps or undoes the changes of `later` along with these.
    pub fn take(&mut self, mut later: Draft) {
        self.0.append(&mut later.0);
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // What caused this is the error to report.
        for change in self.0.drain(..).rev() {
            match change {
                Change::Folder(folder) => drop(fs::remove_dir(folder)),
                Change::New(path) => drop(remove(&path)),
                Change::Replaced(file, content, mode) => {
                    let _ = replace(&file, &content, false).map(|()| fs::set_permissions(&file, mode));
                }
            }
        }
    }
}
