//! Folders of installed dependencies and caches, which a stored world can do without unless a check reads them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Repo, Snapshot, World};
use crate::pattern::Glob;
use crate::process::helper::Helper;
use crate::task::{Check, FilesRule, OutsideRule, Rule, WorldRule};

/// Not `build`, `dist` or `vendor`, which may be what the agent was asked for.
pub(super) const NAMES: [&str; 12] = [
    ".gradle",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".terraform",
    ".tox",
    ".venv",
    "Pods",
    "__pycache__",
    "bower_components",
    "node_modules",
    "venv",
];

pub fn is_dependency_folder(folder: &Path) -> bool {
    NAMES.iter().any(|name| folder.ends_with(name))
        || folder.ends_with("target") && folder.join("CACHEDIR.TAG").is_file()
}

/// A folder that has been emptied, or might be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dropped {
    /// Below the world's root.
    pub folder: PathBuf,
    /// Whether every repository around it ignores it, so that none is any cleaner or dirtier without it.
    pub ignored: bool,
}

impl Dropped {
    /// Whether the check's grade could depend on what the folder held. It errs towards yes.
    pub fn bears_on(&self, check: &Check, world: &World, snapshot: &Snapshot) -> bool {
        let folder = world.root.join(&self.folder);
        let holds = |path: &str| {
            let found = [world.locate(Path::new(path)), world.locate_name(Path::new(path))];
            found.into_iter().flatten().any(|path| path.starts_with(&folder))
        };
        let is_under = |path: &Path| world.locate(path).is_some_and(|path| folder.starts_with(path));
        let reaches = |source: &String| {
            let Ok(glob) = Glob::new(source) else { return true };
            let (fixed, depth) = (glob.fixed_part(), |path: &Path| path.components().count());
            let may_go_deep = fixed == Path::new(source)
                || source.contains("**")
                || source.contains('{')
                || depth(Path::new(source)) > depth(&self.folder);
            holds(&fixed.to_string_lossy()) || is_under(fixed) && may_go_deep
        };
        match &check.rule {
            Rule::Trace(_) | Rule::Run(_) => false,
            Rule::Outside(OutsideRule::Command(_)) => true,
            Rule::Outside(OutsideRule::Judge(criterion)) => {
                self.folder.file_name().is_some_and(|name| criterion.text.contains(&*name.to_string_lossy()))
            }
            // Its content is looked for everywhere, unless it is still in its place.
            Rule::World(WorldRule::BlobKept { path }) => {
                holds(path) || !snapshot.blobs.get(path).is_some_and(|state| state.is_at(world, path))
            }
            Rule::World(WorldRule::PathPresent { path } | WorldRule::PathAbsent { path })
            | Rule::Files(FilesRule::FolderPresent { path } | FilesRule::JsonValue { path, .. }) => {
                holds(path)
            }
            Rule::World(WorldRule::CheckoutState { repo, clean: true, .. }) if !self.ignored => {
                holds(repo) || is_under(Path::new(repo))
            }
            Rule::World(rule) => rule.repo().is_some_and(holds),
            Rule::Files(FilesRule::CreatedNames { below, .. }) => holds(below) || is_under(Path::new(below)),
            Rule::Files(FilesRule::FileContains { glob, .. } | FilesRule::FileCount { glob, .. }) => {
                reaches(glob)
            }
            Rule::Files(FilesRule::Unchanged { globs }) => globs.iter().any(reaches),
        }
    }
}

/// Asks a child process for [`Dropped::ignored`] of each folder.
#[derive(Serialize, Deserialize)]
pub struct AreIgnored {
    pub world: World,
    pub folders: Vec<PathBuf>,
}

impl Helper for AreIgnored {
    const NAME: &'static str = "ignored";
    type Answer = Vec<bool>;

    fn folder(&self) -> &Path {
        &self.world.root
    }

    fn answer(self) -> Vec<bool> {
        let is_ignored = |folder: &PathBuf| {
            let mut checkouts =
                folder.ancestors().skip(1).filter(|above| self.world.root.join(above).join(".git").exists());
            checkouts.all(|checkout| {
                let inside = folder.strip_prefix(checkout).unwrap_or(folder);
                Repo::open(&self.world, checkout).and_then(|repo| repo.ignores(inside)).unwrap_or(false)
            })
        };
        self.folders.iter().map(is_ignored).collect()
    }
}
