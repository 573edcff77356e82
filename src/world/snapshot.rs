//! The state of a world after setup. It covers every repository and file, because a corrected
//! check may name any.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Refs, Repo, RepoError, World};
use crate::fs;
use crate::pattern::Glob;
use crate::process::helper::Helper;
use crate::task::{Check, FilesRule, Rule, WorldRule};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// By repository.
    pub refs: BTreeMap<String, Refs>,
    /// Regular files outside `.git` folders.
    pub blobs: BTreeMap<String, FileState>,
    /// Repositories that the grader cannot read, and why.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unsupported: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    pub size: u64,
    pub sha256: String,
}

impl FileState {
    fn of(file: &Path) -> Option<FileState> {
        Some(FileState { size: file.metadata().ok()?.len(), sha256: fs::sha256(file).ok()? })
    }
}

/// Asks a child process for the snapshot of a world.
#[derive(Serialize, Deserialize)]
pub struct TakeSnapshot(pub World);

impl Helper for TakeSnapshot {
    const NAME: &'static str = "snapshot";
    type Answer = Snapshot;

    fn folder(&self) -> &Path {
        &self.0.root
    }

    fn answer(self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for entry in self.0.walk() {
            // No check can name a path that is not UTF-8.
            let Some(name) = entry.relative.to_str().map(String::from) else { continue };
            if entry.kind.is_file() {
                snapshot.blobs.extend(FileState::of(&entry.path).map(|state| (name, state)));
            } else if !entry.path.ends_with(".git") {
                match Repo::open(&self.0, &entry.relative).and_then(|repo| repo.refs()) {
                    Ok(refs) => drop(snapshot.refs.insert(name, refs)),
                    Err(RepoError::Unsupported(why)) => drop(snapshot.unsupported.insert(name, why)),
                    Err(RepoError::Unreadable(_)) => {}
                }
            }
        }
        snapshot
    }
}

fn world_rules(checks: &[Check]) -> impl Iterator<Item = (&str, &WorldRule)> {
    checks.iter().filter_map(|check| match &check.rule {
        Rule::World(rule) => Some((check.id.as_str(), rule)),
        _ => None,
    })
}

impl Snapshot {
    /// Takes in a regular file that we have written ourselves, in the place of whatever was there.
    pub(super) fn note(&mut self, world: &World, file: &Path) {
        let Ok(name) = file.strip_prefix(&world.root) else { return };
        let is_walked = !name.ancestors().skip(1).any(|folder| folder.ends_with(".git"));
        let Some(name) = name.to_str().filter(|_| is_walked) else { return };
        if self.blobs.remove(name).is_none() {
            self.blobs.retain(|other, _| !Path::new(other).starts_with(name));
            self.refs.retain(|other, _| !Path::new(other).starts_with(name));
        }
        self.blobs.extend(FileState::of(file).map(|state| (name.to_owned(), state)));
    }

    /// What `checks` rely on that setup did not leave.
    pub fn gaps(&self, checks: &[Check]) -> Vec<String> {
        let gap = |(id, rule): (&str, &WorldRule)| match (rule, rule.repo()) {
            (WorldRule::BlobKept { path }, _) if !self.blobs.contains_key(path) => {
                Some(format!("check `{id}` names {path}, but setup leaves no such regular file"))
            }
            (_, Some(repo)) if !self.refs.contains_key(repo) => Some(match self.unsupported.get(repo) {
                Some(why) => format!(
                    "check `{id}` names {repo}, which cannot be graded ({why}); use git's default formats"
                ),
                None => format!("check `{id}` names {repo}, but setup leaves no such repository"),
            }),
            _ => None,
        };
        let mut gaps: Vec<String> = world_rules(checks).filter_map(gap).collect();
        // A misspelt path would stay unchanged whatever the agent did.
        for check in checks {
            let Rule::Files(FilesRule::Unchanged { globs }) = &check.rule else { continue };
            let covers_any = |glob: Glob| self.blobs.keys().any(|name| glob.covers(name.as_ref()));
            let empty = globs.iter().filter(|glob| !Glob::new(glob).is_ok_and(covers_any));
            gaps.extend(
                empty.map(|glob| format!("check `{}` names {glob}, but setup leaves no such file", check.id)),
            );
        }
        gaps
    }

    /// The part that `checks` name.
    pub fn named_by(&self, checks: &[Check]) -> Snapshot {
        let mut part = Snapshot::default();
        for (_, rule) in world_rules(checks) {
            if let WorldRule::BlobKept { path } = rule {
                part.blobs.extend(self.blobs.get(path).map(|state| (path.clone(), state.clone())));
            }
            let refs = rule.repo().and_then(|repo| self.refs.get_key_value(repo));
            part.refs.extend(refs.map(|(repo, refs)| (repo.clone(), refs.clone())));
        }
        part
    }
}
