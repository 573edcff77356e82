//! The files of a commit or of the working tree, submodules included.
//!
//! They come straight from git's objects. `git archive` would obey `export-ignore` and drop
//! submodules, which an install does not.

use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use super::manifest::Kind;
use crate::error::{Error, IoContext, Result, refuse};
use crate::git::Repository;

const MAX_FILE_BYTES: usize = 256 << 20;

/// Where an export comes from.
#[derive(Clone, Debug)]
pub struct Source {
    pub repo: Repository,
    /// `None` is the working tree.
    pub commit: Option<String>,
}

pub type Visit<'a> = dyn FnMut(&str, Kind, &[u8]) -> Result<()> + 'a;

impl Source {
    /// Calls `visit` with the path, kind and content of every file that is `wanted`.
    pub fn each(&self, wanted: &dyn Fn(&Path) -> bool, visit: &mut Visit) -> Result<()> {
        self.each_below(Path::new(""), wanted, visit)
    }

    fn each_below(&self, prefix: &Path, wanted: &dyn Fn(&Path) -> bool, visit: &mut Visit) -> Result<()> {
        let Some(commit) = &self.commit else { return self.each_working_file(prefix, wanted, visit) };
        let mut blobs = self.repo.blobs()?;
        for entry in self.repo.tree(commit)? {
            let path = prefix.join(&entry.path);
            let kind = match entry.mode {
                _ if !wanted(&path) => continue,
                0o160000 => {
                    self.submodule(&entry.path, Some(entry.object))?.each_below(&path, wanted, visit)?;
                    continue;
                }
                0o120000 => Kind::Link,
                mode if mode & 0o100 != 0 => Kind::Executable,
                _ => Kind::File,
            };
            let content =
                blobs.read(&entry.object, MAX_FILE_BYTES).map_err(|error| unreadable(&path, error))?;
            visit(name(&path)?, kind, &content)?;
        }
        Ok(())
    }

    fn each_working_file(
        &self,
        prefix: &Path,
        wanted: &dyn Fn(&Path) -> bool,
        visit: &mut Visit,
    ) -> Result<()> {
        for relative in self.repo.working_files()? {
            let (path, file) = (prefix.join(&relative), self.repo.root.join(&relative));
            let path: PathBuf = path.components().collect();
            let content = match Kind::of(&file).filter(|_| wanted(&path)) {
                Some(Kind::Link) => {
                    Some((Kind::Link, file.read_link().at("read", &file)?.into_os_string().into_vec()))
                }
                Some(kind) => Some((kind, read_limited(&file).map_err(|error| unreadable(&path, error))?)),
                None => None,
            };
            if let Some((kind, content)) = content {
                visit(name(&path)?, kind, &content)?;
            } else if wanted(&path) && file.join(".git").exists() {
                self.submodule(&relative, None)?.each_below(&path, wanted, visit)?;
            }
        }
        Ok(())
    }

    fn submodule(&self, path: &Path, commit: Option<String>) -> Result<Source> {
        let repo = Repository { root: self.repo.root.join(path) };
        let has_commit = |commit: &String| repo.commit(commit).is_ok_and(|found| found.is_some());
        if !repo.root.join(".git").exists() || !commit.as_ref().is_none_or(has_commit) {
            refuse!(
                "the submodule {} is not here at its pinned commit; run `git submodule update --init --recursive`",
                path.display()
            );
        }
        Ok(Source { repo, commit })
    }
}

fn read_limited(file: &Path) -> std::io::Result<Vec<u8>> {
    if file.metadata()?.len() > MAX_FILE_BYTES as u64 {
        return Err(std::io::ErrorKind::FileTooLarge.into());
    }
    crate::fs::read(file)
}

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    let limit = if error.kind() == std::io::ErrorKind::FileTooLarge { "; the limit is 256 MiB" } else { "" };
    Error::Input(format!("cannot export {}: {error}{limit}", path.display()))
}

/// A crafted tree can name `..` or `.git`. Git itself would refuse to check it out.
fn name(path: &Path) -> Result<&str> {
    let plain = path
        .components()
        .all(|part| matches!(part, Component::Normal(part) if !part.eq_ignore_ascii_case(".git")));
    match path.to_str() {
        Some(name) if plain => Ok(name),
        _ => refuse!("cannot export {}: its name is not plain UTF-8; rename it", path.display()),
    }
}
