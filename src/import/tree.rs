//! The files around a suite: what it may read, and which skills are there.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::detect::is_evals_folder;
use super::find::is_decoy;
use super::keys::front_matter;
use crate::git::Repository;
use crate::text::decode;
use crate::{data, fs};

pub const SKILL_FILE: &str = "SKILL.md";

/// Many cases may name one large file, or fill one large template.
const MAX_HELD_BYTES: usize = 512 << 20;

pub struct Tree {
    /// Nothing is read from outside it.
    pub root: PathBuf,
    files: OnceCell<Option<BTreeSet<PathBuf>>>,
    skills: OnceCell<Vec<Skill>>,
    held: Cell<usize>,
}

#[derive(Clone)]
pub struct Skill {
    pub name: String,
    pub folder: Option<PathBuf>,
}

impl Skill {
    fn at(folder: &Path) -> Option<Skill> {
        let bytes = fs::read_up_to(&folder.join(SKILL_FILE), 1 << 20).ok()?;
        let text = decode(&bytes).unwrap_or_default();
        // Only this line is parsed, as many a description is not valid YAML.
        let line = front_matter(&text).0.and_then(|head| head.lines().find(|line| line.starts_with("name:")));
        let named = line.and_then(|line| super::keys::text(&data::yaml(line).ok()?["name"]));
        let name = named.or_else(|| Some(folder.file_name()?.to_str()?.to_owned()))?;
        Some(Skill { name, folder: Some(folder.to_owned()) })
    }

    /// Its own name and its folder's. An agent may invoke it by either.
    pub fn names(&self) -> Vec<String> {
        let folder = self.folder.as_ref().filter(|folder| !folder.join(".git").exists());
        let other = folder.and_then(|folder| folder.file_name()?.to_str()).filter(|name| *name != self.name);
        [self.name.as_str()].into_iter().chain(other).map(String::from).collect()
    }
}

impl Tree {
    pub fn new(root: PathBuf) -> Tree {
        Tree { root, files: OnceCell::new(), skills: OnceCell::new(), held: Cell::new(0) }
    }

    /// Counts bytes that tasks will keep in memory.
    pub fn hold(&self, bytes: usize) -> Result<(), String> {
        self.held.set(self.held.get().saturating_add(bytes));
        if self.held.get() > MAX_HELD_BYTES {
            return Err(
                "the suites' prompts and fixtures pass 512 MiB in all; name fewer with --suite".to_owned()
            );
        }
        Ok(())
    }

    /// The repository around `folder`. With none: its plugin, its skill, what holds its evals folder, or itself.
    pub fn root_of(folder: &Path) -> PathBuf {
        let with = |name: &str| folder.ancestors().find(|above| above.join(name).exists());
        let evals = || {
            folder
                .ancestors()
                .find(|above| above.file_name().and_then(|n| n.to_str()).is_some_and(is_evals_folder))
        };
        let plugin = || with(".claude-plugin").or_else(|| with(SKILL_FILE));
        with(".git").or_else(plugin).or_else(evals).unwrap_or(folder).to_owned()
    }

    /// Tracked files and others that are not ignored, below the root. `None` outside a repository.
    pub fn files(&self) -> Option<&BTreeSet<PathBuf>> {
        let list = || {
            let repo = self.root.join(".git").exists().then(|| Repository { root: self.root.clone() })?;
            repo.working_files().ok().map(BTreeSet::from_iter)
        };
        self.files.get_or_init(list).as_ref()
    }

    /// Whether git ignores a file, which is then the user's own and may be a secret.
    pub fn ignores(&self, file: &Path) -> bool {
        // A submodule is listed by its folder.
        self.files().is_some_and(|files| !self.below(file).ancestors().any(|path| files.contains(path)))
    }

    pub fn below<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    pub fn enclosing_skill(&self, folder: &Path) -> Option<Skill> {
        folder.ancestors().take_while(|above| above.starts_with(&self.root)).find_map(Skill::at)
    }

    /// The skill of that name whose path has most in common with `near`.
    pub fn skill(&self, name: &str, near: &Path) -> Option<Skill> {
        let skills = self.skills.get_or_init(|| {
            let files = self.files().into_iter().flatten().filter(|file| file.ends_with(SKILL_FILE));
            let real = files.filter(|file| !is_decoy(&self.root, file));
            real.filter_map(|file| Skill::at(self.root.join(file).parent()?)).collect()
        });
        let name = name.rsplit(':').next()?;
        let named = |skill: &&Skill| {
            skill.name == name || skill.folder.as_ref().is_some_and(|f| f.ends_with(name) && *f != self.root)
        };
        let closeness = |skill: &&Skill| {
            let parts = || skill.folder.iter().flat_map(|folder| self.below(folder));
            let hidden = parts().any(|part| part.as_encoded_bytes().starts_with(b"."));
            (parts().filter(|part| self.below(near).iter().any(|other| other == *part)).count(), !hidden)
        };
        skills.iter().filter(named).max_by_key(closeness).cloned()
    }
}
