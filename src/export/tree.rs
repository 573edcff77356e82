//! The files of a commit or of the working tree, submodules included.
//!
//! They come straight from git's objects. `git archive` would obey `export-ignore` and drop
//! submodules, which an install does not.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::held::{self, Known};
use super::manifest::Kind;
use crate::error::{Error, IoContext, Result};
use crate::fs;
use crate::git::{Blobs, Repository};
use crate::text::decode;

const MAX_FILE_BYTES: usize = 256 << 20;

/// Where an export comes from.
#[derive(Clone, Debug)]
pub struct Source {
    pub repo: Repository,
    /// `None` is the working tree.
    pub commit: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Content {
    Held(Vec<u8>),
    /// A blob or a file that has been read.
    Shared(Arc<Known>),
    Blob(Arc<Repository>, String),
    Disk(PathBuf),
}

pub enum Node {
    File(Kind, Content),
    Link(PathBuf),
    /// A submodule that is not here at its pinned commit. It matters only to an export that holds it.
    Absent,
}

/// Keeps one git process for each repository that it reads.
#[derive(Default)]
pub struct Reader(RefCell<BTreeMap<PathBuf, Blobs>>);

impl Reader {
    /// `path` is for the message.
    pub fn read(&self, path: &Path, content: &Content) -> Result<Vec<u8>> {
        if let Some(known) = held::recall(content) {
            return Ok(known.bytes.clone());
        }
        let read = match content {
            Content::Held(bytes) => Ok(bytes.clone()),
            Content::Shared(known) => Ok(known.bytes.clone()),
            Content::Disk(file) => match file.metadata() {
                Ok(meta) if meta.len() > MAX_FILE_BYTES as u64 => Err(io::ErrorKind::FileTooLarge.into()),
                _ => fs::read(file),
            },
            Content::Blob(repo, object) => {
                let mut open = self.0.borrow_mut();
                let read = match open.entry(repo.root.clone()) {
                    Entry::Occupied(blobs) => blobs.into_mut(),
                    Entry::Vacant(place) => place.insert(repo.blobs()?),
                }
                .read(object, MAX_FILE_BYTES);
                // After a failure, the pipe may still hold that blob.
                read.inspect_err(|_| drop(open.remove(&repo.root)))
            }
        };
        read.map_err(|error| {
            let limit =
                if error.kind() == io::ErrorKind::FileTooLarge { "; the limit is 256 MiB" } else { "" };
            Error::Input(format!("cannot export {}: {error}{limit}", path.display()))
        })
    }
}

pub struct Tree {
    pub source: Source,
    /// How the user would name the ref.
    pub label: String,
    pub reader: Reader,
    nodes: BTreeMap<PathBuf, Node>,
    submodules: BTreeSet<PathBuf>,
}

impl Tree {
    pub fn list(source: Source, label: &str) -> Result<Tree> {
        let mut tree = Tree {
            source: source.clone(),
            label: label.to_owned(),
            reader: Reader::default(),
            nodes: BTreeMap::new(),
            submodules: BTreeSet::new(),
        };
        match &source.commit {
            Some(commit) => tree.add_commit(Path::new(""), source.repo, commit)?,
            None => tree.add_checkout(Path::new(""), &source.repo)?,
        }
        Ok(tree)
    }

    fn add_commit(&mut self, prefix: &Path, repo: Repository, commit: &str) -> Result<()> {
        let repo = Arc::new(repo);
        for entry in repo.tree(commit)? {
            let path = prefix.join(&entry.path);
            let blob = Content::Blob(Arc::clone(&repo), entry.object.clone());
            let node = match entry.mode {
                0o160000 => {
                    let inner = Repository { root: repo.root.join(&entry.path) };
                    let is_here = plain_name(&path).is_some() && inner.root.join(".git").exists();
                    if is_here && inner.commit(&entry.object)?.is_some() {
                        self.add_commit(&path, inner, &entry.object)?;
                        self.submodules.insert(path);
                        continue;
                    }
                    Node::Absent
                }
                0o120000 => Node::Link(OsString::from_vec(self.reader.read(&path, &blob)?).into()),
                mode if mode & 0o100 != 0 => Node::File(Kind::Executable, blob),
                _ => Node::File(Kind::File, blob),
            };
            self.nodes.insert(path, node);
        }
        Ok(())
    }

    fn add_checkout(&mut self, prefix: &Path, repo: &Repository) -> Result<()> {
        let mut is_real = BTreeMap::new();
        for relative in repo.working_files()? {
            let relative: PathBuf = relative.components().collect();
            let (path, file) = (prefix.join(&relative), repo.root.join(&relative));
            // The index still lists the files of a folder that a link has replaced.
            let folder = parent(&file).to_owned();
            let has_no_link = |folder: &PathBuf| {
                !folder.ancestors().take_while(|above| *above != repo.root).any(Path::is_symlink)
            };
            if !*is_real.entry(folder).or_insert_with_key(has_no_link) {
                continue;
            }
            let node = match Kind::of(&file) {
                Some(Kind::Link) => Node::Link(file.read_link().at("read", &file)?),
                Some(kind) => Node::File(kind, Content::Disk(file)),
                None if file.join(".git").exists() => {
                    self.add_checkout(&path, &Repository { root: file })?;
                    self.submodules.insert(path);
                    continue;
                }
                None if file.read_dir().is_ok_and(|mut inside| inside.next().is_none()) => Node::Absent,
                None => continue,
            };
            self.nodes.insert(path, node);
        }
        Ok(())
    }

    /// What is at or below `real`, a path with no link on its way.
    pub fn below<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Node)> {
        let from = self.nodes.range(real.to_owned()..).map(|(path, node)| (path.as_path(), node));
        from.take_while(move |(path, _)| path.starts_with(real))
    }

    /// The names in a folder.
    pub fn children(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let Some(real) = self.real(folder) else { return BTreeSet::new() };
        let name = |path: &Path| Some(path.strip_prefix(&real).ok()?.iter().next()?.into());
        self.below(&real).filter_map(|(path, _)| name(path)).collect()
    }

    pub fn is_in_submodule(&self, real: &Path) -> bool {
        real.ancestors().any(|folder| self.submodules.contains(folder))
    }

    /// Where `path` leads below `root`, unless it loops or at any step leaves `root`.
    pub fn follow_within(&self, root: &Path, path: &Path) -> Option<PathBuf> {
        let target = |link: &Path| match self.nodes.get(&root.join(link)) {
            Some(Node::Link(target)) => Some(target.clone()),
            _ => None,
        };
        fs::follow(path, true, target, |_| None)
    }

    /// Where `path` leads, if anything is there.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        self.follow_within(Path::new(""), path).filter(|real| self.below(real).next().is_some())
    }

    /// The content of the file that `path` leads to, if it is one.
    pub fn bytes(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.real(path).and_then(|real| self.nodes.get(&real)) {
            Some(Node::File(_, content)) => self.reader.read(path, content).map(Some),
            _ => Ok(None),
        }
    }

    pub fn text(&self, path: &Path) -> Result<Option<String>> {
        Ok(self.bytes(path)?.map(|bytes| decode(&bytes).unwrap_or_default()))
    }

    /// The inner error completes "the ref ...".
    pub fn json(&self, path: &Path) -> Result<Option<Result<Value, String>>> {
        let invalid = |why| format!("has a {} that is not valid JSON: {why}", path.display());
        Ok(self.text(path)?.map(|text| serde_json::from_str(&text).map_err(invalid)))
    }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// In any case.
pub fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|end| known.iter().any(|known| end.eq_ignore_ascii_case(known)))
}

pub fn last_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A path in the repository, as the user would type it.
pub fn shown(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.display().to_string() }
}

/// A crafted tree can name `..` or `.git`. Git itself would refuse to check it out.
pub fn plain_name(path: &Path) -> Option<&str> {
    let is_plain = |part| matches!(part, Component::Normal(part) if !part.eq_ignore_ascii_case(".git"));
    path.to_str().filter(|_| path.components().all(is_plain))
}
