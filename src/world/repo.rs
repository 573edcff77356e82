//! A repository inside a world, read with libgit2.
//!
//! Unlike the git CLI, libgit2 runs no hook, filter or monitor that the agent may have planted. It
//! can block for ever on a FIFO, so use this only in a [helper](crate::process::helper).

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use git2::{
    Config, ConfigLevel, Delta, DiffDelta, DiffOptions, ErrorCode, IndexEntryExtendedFlag, Pathspec,
    PathspecFlags, Repository, RepositoryOpenFlags,
};

use super::World;
use crate::fs;

/// Full ref names, and the object that each points at.
pub type Refs = BTreeMap<String, String>;

const GITLINK: u32 = 0o160000;
/// The only settings of a repository that count. They say how to compare a tracked file, and can
/// hide no untracked one.
const HONOURED: [&str; 5] = ["filemode", "symlinks", "autocrlf", "eol", "precomposeunicode"];

#[derive(Clone, Debug)]
pub enum RepoError {
    /// Missing or damaged: git could not read it either.
    Unreadable(String),
    /// In a format that git reads and libgit2 does not.
    Unsupported(String),
}

type Read<T> = Result<T, RepoError>;

impl From<git2::Error> for RepoError {
    fn from(error: git2::Error) -> Self {
        let message = error.message().to_owned();
        let formats = ["unsupported extension", "object format", "mandatory extension", "repository version"];
        if formats.iter().any(|sign| message.contains(sign)) {
            Self::Unsupported(message)
        } else {
            Self::Unreadable(message)
        }
    }
}

fn unreadable<T>(why: &str) -> Read<T> {
    Err(RepoError::Unreadable(why.to_owned()))
}

pub struct Repo<'w> {
    world: &'w World,
    git: Repository,
    /// `None` if it is bare.
    checkout: Option<PathBuf>,
    _settings: File,
}

impl<'w> Repo<'w> {
    /// Opens the repository at exactly `path`, never one that encloses it.
    pub fn open(world: &'w World, path: &Path) -> Read<Repo<'w>> {
        let inside =
            |path: &Path| world.locate(path).map_or_else(|| unreadable("it leads out of the world"), Ok);
        let folder = inside(path)?;
        let dot_git = inside(&folder.join(".git"))?;
        let (git_dir, checkout) = if dot_git.is_dir() {
            (dot_git, Some(folder))
        } else if let Some(target) = pointer(&dot_git, b"gitdir: ") {
            (inside(&folder.join(target))?, Some(folder))
        } else {
            (folder, None)
        };
        if !git_dir.join("HEAD").is_file() {
            return unreadable("there is no repository there");
        }
        let common = pointer(&git_dir.join("commondir"), b"")
            .map_or(Ok(git_dir.clone()), |to| inside(&git_dir.join(to)))?;
        let objects = inside(&common.join("objects"))?;
        inside(&common.join("refs"))?;

        for folder in BTreeSet::from([&common, &git_dir]).into_iter().filter(|_| !world.is_plain) {
            refuse_traps(
                world,
                fs::walk(folder, |entry| !entry.path.ends_with("hooks"))
                    .filter(|entry| !entry.path.ends_with("hooks")),
            )?;
        }

        forget_the_machine();
        let flags =
            RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT | RepositoryOpenFlags::BARE;
        let git = Repository::open_ext(&git_dir, flags, [""; 0])?;
        git.find_reference("HEAD")?;
        let settings = keep_honoured_settings(&git)?;
        if let Some(checkout) = &checkout {
            git.set_workdir(checkout, false)?;
        }
        // `git clone --shared` borrows objects by an absolute path, which the move broke.
        let alternates = fs::read_up_to(&objects.join("info/alternates"), 1 << 16).unwrap_or_default();
        for line in String::from_utf8_lossy(&alternates).lines() {
            if let Some(lender) = world.locate(&objects.join(line)).as_deref().and_then(Path::to_str) {
                let _ = git.odb()?.add_disk_alternate(lender);
            }
        }
        Ok(Repo { world, git, checkout, _settings: settings })
    }

    /// Every ref that resolves.
    pub fn refs(&self) -> Read<Refs> {
        let mut refs = Refs::new();
        for reference in self.git.references()? {
            let reference = reference?;
            if let Some(target) = reference.resolve().ok().and_then(|direct| direct.target()) {
                refs.insert(String::from_utf8_lossy(reference.name_bytes()).into_owned(), target.to_string());
            }
        }
        Ok(refs)
    }

    /// What one ref points at. Unlike a listing, this tells a damaged ref from an absent one.
    pub fn resolve(&self, name: &str) -> Read<Option<String>> {
        match self.git.refname_to_id(name) {
            Ok(id) if self.git.odb()?.exists(id) => Ok(Some(id.to_string())),
            Ok(_) => unreadable(&format!("{name} points at an object that is gone")),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The branch that HEAD names. `None` if it is detached.
    pub fn head(&self) -> Read<Option<String>> {
        let head = self.git.find_reference("HEAD")?;
        Ok(head.symbolic_target_bytes().map(|name| String::from_utf8_lossy(name).into_owned()))
    }

    /// The paths that `git status` would list.
    pub fn dirt(&self) -> Read<Vec<String>> {
        let Some(checkout) = &self.checkout else { return unreadable("it is bare, so it has no checkout") };
        let is_rules = |entry: &fs::Entry| {
            [".gitignore", ".gitattributes", ".gitmodules"].iter().any(|name| entry.path.ends_with(name))
        };
        refuse_traps(self.world, fs::walk(checkout, |entry| !entry.path.ends_with(".git")).filter(is_rules))?;
        let tree = match self.git.head() {
            Err(error) if error.code() == ErrorCode::UnbornBranch => None,
            head => Some(head?.peel_to_tree()?),
        };
        let index = self.git.index()?;
        let staged = self.git.diff_tree_to_index(tree.as_ref(), Some(&index), None)?;
        let mut options = DiffOptions::new();
        options
            .include_untracked(true)
            .include_unreadable(true)
            .include_ignored(true)
            .ignore_submodules(true);
        let unstaged = self.git.diff_index_to_workdir(Some(&index), Some(&mut options))?;
        let listed = |delta: &DiffDelta| {
            let path = delta.new_file().path();
            match delta.status() {
                Delta::Ignored => path.is_some_and(|path| self.hides_a_repository(checkout, path)),
                // A sparse checkout leaves such files out on purpose.
                Delta::Deleted => !path.and_then(|path| index.get_path(path, 0)).is_some_and(|entry| {
                    IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree()
                }),
                _ => true,
            }
        };
        let deltas = staged.deltas().chain(unstaged.deltas()).filter(listed);
        let mut paths: BTreeSet<Vec<u8>> =
            deltas.filter_map(|d| d.new_file().path_bytes().map(Vec::from)).collect();

        // libgit2 would read a submodule under the submodule's own settings, and at its old path.
        for entry in index.iter().filter(|entry| entry.mode == GITLINK) {
            let folder = checkout.join(OsStr::from_bytes(&entry.path));
            let unchanged = fs::is_real_dir(&folder)
                && (folder.join(".git").symlink_metadata().is_err() || {
                    let module = Repo::open(self.world, &folder)?;
                    module.git.refname_to_id("HEAD").ok() == Some(entry.id) && module.dirt()?.is_empty()
                });
            paths.extend((!unchanged).then_some(entry.path));
        }
        Ok(paths.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }

    /// Whether a folder is ignored, and has nothing that is tracked all the same.
    pub fn ignores(&self, folder: &Path) -> Read<bool> {
        let is_tracked = self
            .git
            .index()?
            .iter()
            .any(|entry| Path::new(OsStr::from_bytes(&entry.path)).starts_with(folder));
        Ok(!is_tracked && self.git.is_path_ignored(folder)?)
    }

    /// libgit2 calls a folder with no files ignored, but git lists one that holds a repository.
    fn hides_a_repository(&self, checkout: &Path, folder: &Path) -> bool {
        let visible = |path: &Path| !self.git.is_path_ignored(path).unwrap_or(false);
        let enter =
            |entry: &fs::Entry| !entry.path.ends_with(".git") && visible(&folder.join(&entry.relative));
        visible(folder) && fs::walk(&checkout.join(folder), enter).any(|entry| entry.path.ends_with(".git"))
    }

    /// The first committed file under `pathspec` that holds `text`.
    pub fn find_text(&self, branch: &str, pathspec: &str, text: &str) -> Read<Option<String>> {
        let glob = Pathspec::new([pathspec])?;
        let needle = regex::bytes::Regex::new(&regex::escape(text))
            .map_err(|e| RepoError::Unsupported(e.to_string()))?;
        let mut pending = vec![(PathBuf::new(), self.git.find_reference(branch)?.peel_to_tree()?.id())];
        while let Some((folder, tree)) = pending.pop() {
            for entry in &self.git.find_tree(tree)? {
                let path = folder.join(OsStr::from_bytes(entry.name_bytes()));
                let named = || {
                    let globs = pathspec.contains(['*', '?', '[', '\\']);
                    path.starts_with(pathspec) || globs && glob.matches_path(&path, PathspecFlags::USE_CASE)
                };
                match entry.filemode() & 0o170000 {
                    0o040000 => pending.push((path, entry.id())),
                    0o100000 if named() && needle.is_match(self.git.find_blob(entry.id())?.content()) => {
                        return Ok(Some(path.to_string_lossy().into_owned()));
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    /// The content of a file in a commit.
    pub fn file(&self, commit: &str, path: &Path) -> Option<Vec<u8>> {
        let tree = self.git.find_object(commit.parse().ok()?, None).ok()?.peel_to_tree().ok()?;
        Some(self.git.find_blob(tree.get_path(path).ok()?.id()).ok()?.content().to_owned())
    }

    /// The length of `git worktree list`, which counts one whose folder is gone until it is pruned.
    pub fn worktree_count(&self) -> usize {
        let linked =
            std::fs::read_dir(self.git.commondir().join("worktrees")).into_iter().flatten().flatten();
        1 + linked.filter(|entry| pointer(&entry.path().join("gitdir"), b"").is_some()).count()
    }
}

/// Whether any object in a repository's `objects` folder holds `word`.
pub(super) fn objects_hold(objects: &str, word: &str) -> Read<bool> {
    forget_the_machine();
    let (store, mut ids) = (git2::Odb::new()?, Vec::new());
    store.add_disk_alternate(objects)?;
    store.foreach(|id| {
        ids.push(*id);
        true
    })?;
    for id in ids {
        if memchr::memmem::find(store.read(id)?.data(), word.as_bytes()).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The path in one of git's one-line files.
fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let content = fs::read_up_to(file, 1 << 16).ok()?;
    let path = content.strip_prefix(prefix)?.trim_ascii_end();
    (!path.is_empty()).then(|| OsStr::from_bytes(path).into())
}

/// Replaces the repository's config, in memory, by the part of it that is [`HONOURED`].
fn keep_honoured_settings(git: &Repository) -> Read<File> {
    let (theirs, mut text) = (git.config()?.snapshot()?, "[core]\n".to_owned());
    for name in HONOURED.into_iter().chain(cfg!(target_os = "macos").then_some("ignorecase")) {
        let value = theirs
            .get_string(&format!("core.{name}"))
            .ok()
            .filter(|value| value.chars().all(char::is_alphanumeric));
        text.extend(value.map(|value| format!("{name} = {value}\n")));
    }
    let (file, path) =
        fs::anonymous(text.as_bytes()).map_err(|error| RepoError::Unsupported(error.to_string()))?;
    git.set_config(&Config::open(&path)?)?;
    Ok(file)
}

/// Refuses files that git would open and that are traps: a FIFO, which would hang git itself, or a
/// link out of the world.
fn refuse_traps(world: &World, entries: impl Iterator<Item = fs::Entry>) -> Read<()> {
    let is_fifo = |path: PathBuf| path.symlink_metadata().is_ok_and(|meta| meta.file_type().is_fifo());
    let is_trap = |entry: &fs::Entry| {
        entry.kind.is_fifo() || entry.kind.is_symlink() && world.locate(&entry.path).is_none_or(is_fifo)
    };
    match entries.into_iter().find(is_trap) {
        Some(trap) => {
            unreadable(&format!("{} is a FIFO, or a link out of the world", trap.relative.display()))
        }
        None => Ok(()),
    }
}

/// A grade must not depend on the grader's own git config, or on who owns a copied batch.
#[expect(unsafe_code, reason = "libgit2's options are global")]
fn forget_the_machine() {
    static DONE: Once = Once::new();
    // SAFETY: this runs once, before the first repository is opened, in a helper that has one request at a time.
    DONE.call_once(|| unsafe {
        for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
            let _ = git2::opts::set_search_path(level, "");
        }
        let _ = git2::opts::set_verify_owner_validation(false);
    });
}
