//! What the agent changed in its world. Only regular files are opened, and no link is followed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{FileState, Repo, Snapshot, World, dependencies};
use crate::fs;
use crate::id::sha256;
use crate::process::helper::Helper;
use crate::task::{Content, OutsideRule, Rule, Task};

/// Folders of builds and caches, beside those of [`dependencies::NAMES`].
const GENERATED: [&str; 8] =
    [".cache", ".next", ".nuxt", "build", "dist", "site-packages", "target", "vendor"];

pub struct Changes<'s> {
    /// In order of name.
    pub found: Vec<(String, PathBuf, Change<'s>)>,
    /// `None` if the world has more than [`Changes::MAX_ENTRIES`] names, so that some went unread.
    pub removed: Option<Vec<&'s String>>,
}

pub enum Change<'s> {
    /// A folder of dependencies or builds, which is not entered.
    Generated,
    /// A snapshot has no links, so setup may have made it.
    Link,
    File {
        size: u64,
        before: Option<&'s FileState>,
    },
}

impl<'s> Changes<'s> {
    pub const MAX_ENTRIES: usize = 200_000;

    pub fn of(world: &Path, snapshot: &'s Snapshot, task: &Task) -> Changes<'s> {
        // What the task itself points into is a deliverable, whatever its folder is called.
        let sentences = task.checks.iter().filter_map(|check| match &check.rule {
            Rule::Outside(OutsideRule::Judge(criterion)) => Some(&criterion.text),
            _ => None,
        });
        let is_named =
            |name| sentences.clone().chain([&task.prompt]).any(|t| t.contains(&format!("{name}/")));
        let mut hidden = [&GENERATED[..], &dependencies::NAMES].concat();
        hidden.retain(|&name| name == "node_modules" || !is_named(name));
        let is_generated = |folder: &Path| {
            hidden.iter().any(|name| folder.ends_with(name)) && !Path::new(&task.cwd).starts_with(folder)
        };
        let is_skipped = |folder: &Path| folder.ends_with(".git") || is_generated(folder);
        let mut entries = fs::walk(world, |folder| !is_skipped(&folder.relative));
        let (mut found, mut present) = (Vec::new(), BTreeSet::new());
        for entry in entries.by_ref().take(Self::MAX_ENTRIES).filter(|entry| !entry.path.ends_with(".git")) {
            let name = entry.relative.to_string_lossy().into_owned();
            let change = if entry.kind.is_dir() && is_generated(&entry.relative) {
                Change::Generated
            } else if entry.kind.is_symlink() {
                Change::Link
            } else if entry.kind.is_file() {
                present.insert(name.clone());
                let size = entry.path.symlink_metadata().map_or(0, |meta| meta.len());
                let before = snapshot.blobs.get(&name);
                if before.is_some_and(|old| old.is_of(&entry.path, size)) {
                    continue;
                }
                Change::File { size, before }
            } else {
                continue;
            };
            found.push((name, entry.path, change));
        }
        let is_gone =
            |name: &&String| !present.contains(*name) && !Path::new(name).ancestors().skip(1).any(is_skipped);
        let removed = entries.next().is_none().then(|| snapshot.blobs.keys().filter(is_gone).collect());
        Changes { found, removed }
    }
}

impl FileState {
    /// The text that the file `name` had, if `task` brought it and setup left it alone.
    pub fn fixture<'t>(&self, task: &'t Task, name: &str) -> Option<&'t String> {
        task.staging.files.iter().find_map(|fixture| match &fixture.content {
            Content::Text(text) if fixture.path == name && self.sha256 == sha256(text) => Some(text),
            _ => None,
        })
    }

    /// Whether the regular file `name` still has this content.
    pub(super) fn is_at(&self, world: &World, name: &str) -> bool {
        let file = world.locate(Path::new(name));
        file.is_some_and(|file| file.metadata().is_ok_and(|meta| self.is_of(&file, meta.len())))
    }

    fn is_of(&self, file: &Path, size: u64) -> bool {
        self.size == size && fs::sha256(file).is_ok_and(|digest| digest == self.sha256)
    }
}

/// Asks a child process what files held after setup. A snapshot has only their digests, but most
/// were committed, and git still has those.
#[derive(Serialize, Deserialize)]
pub struct Recall {
    pub world: World,
    /// Just the files that are wanted, and every repository.
    pub snapshot: Snapshot,
}

impl Helper for Recall {
    const NAME: &'static str = "recall";
    /// In the order of the files.
    type Answer = Vec<Option<String>>;

    fn folder(&self) -> &Path {
        &self.world.root
    }

    fn answer(self) -> Self::Answer {
        let recall = |(name, state): (&String, &FileState)| {
            self.snapshot.refs.iter().find_map(|(folder, refs)| {
                let path = Path::new(name).strip_prefix(folder).ok()?;
                let repo = Repo::open(&self.world, Path::new(folder)).ok()?;
                let mut versions = refs.values().filter_map(|commit| repo.file(commit, path));
                String::from_utf8(versions.find(|bytes| sha256(bytes) == state.sha256)?).ok()
            })
        };
        self.snapshot.blobs.iter().map(recall).collect()
    }
}
