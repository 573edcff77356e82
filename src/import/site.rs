//! Where a suite is: the skill that it is about, and the files that it may name.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::detect::is_evals_folder;
use super::tree::{Skill, Tree};
use crate::text::decode_file;
use crate::{data, fs};

#[derive(Clone)]
pub struct Site {
    /// The suite's file or case folder, as a real path.
    pub path: PathBuf,
    /// What its own relative paths start from.
    pub folder: PathBuf,
    /// As the user would name it.
    pub source: String,
    pub tree: Rc<Tree>,
    pub skill: Option<Skill>,
}

impl Site {
    pub fn new(path: PathBuf, source: String, tree: Rc<Tree>) -> Site {
        let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path).to_owned();
        let mut site = Site { skill: tree.enclosing_skill(&folder), path, folder, source, tree };
        site.skill =
            site.skill.take().or_else(|| site.names().find_map(|name| site.tree.skill(name, &site.path)));
        site
    }

    pub fn nowhere(name: &str) -> Site {
        let folder = PathBuf::from("/dev/null/evals");
        Site::new(folder.join(name), name.to_owned(), Rc::new(Tree::new(folder)))
    }

    /// The same place, for a file or case that names its skill.
    pub fn about(&self, name: Option<&str>) -> Site {
        let name = name.map(|name| name.trim_end_matches("SKILL.md").trim_end_matches('/'));
        let name =
            name.and_then(|name| name.rsplit('/').next()).filter(|name| !name.trim_matches('.').is_empty());
        let own = |name: &str| self.skill.clone().filter(|skill| skill.names().iter().any(|own| own == name));
        let skill = name.and_then(|name| own(name).or_else(|| self.tree.skill(name, &self.path)));
        let unknown = || name.map(|name| Skill { name: name.to_owned(), folder: None });
        Site { skill: skill.or_else(|| self.skill.clone()).or_else(unknown), ..self.clone() }
    }

    /// The file's stem, and then the folders around it, nearest first.
    fn names(&self) -> impl Iterator<Item = &str> {
        let folders = self.path.parent().into_iter().flat_map(|folder| self.tree.below(folder).iter().rev());
        self.path.file_stem().into_iter().chain(folders).filter_map(|name| name.to_str())
    }

    /// What the ids of its tasks start with.
    pub fn label(&self) -> String {
        let says_nothing = |name: &str| {
            let words = [
                "test", "tests", "testing", "case", "cases", "queries", "set", "fixture", "fixtures",
                "config",
            ];
            let common = |word: &str| words.contains(&word) || super::detect::is_expected(Path::new(word));
            name.split(['-', '_', '.']).all(common) || is_evals_folder(name)
        };
        // The name of a checkout differs from one machine to the next, and an id must not.
        let outer = self.tree.root.iter().rev().take(2).filter(|_| self.tree.files().is_none());
        let mut names =
            self.names().skip(usize::from(self.path == self.folder)).chain(outer.filter_map(|n| n.to_str()));
        let name = self.skill.as_ref().map(|skill| skill.name.as_str());
        slug(name.or_else(|| names.find(|name| !says_nothing(name))).unwrap_or("evals"))
    }

    /// Where a path that the suite names really is. `Ok(None)` if nothing is there.
    pub fn locate(&self, base: &Path, named: &str) -> Result<Option<PathBuf>, String> {
        let outside = || format!("`{named}` is outside the repository or suite; put a copy beside the suite");
        let real = base.join(named).canonicalize().ok();
        let reached = real.clone().unwrap_or_else(|| fs::tidy(&base.join(named)));
        if Path::new(named).is_absolute()
            || named.get(1..3) == Some(":\\")
            || !reached.starts_with(&self.tree.root)
        {
            Err(outside())
        } else if self.tree.below(&reached).iter().any(|part| part == ".git") {
            Err(format!("`{named}` is one of git's own files; remove it from the suite"))
        } else if reached.is_file() && self.is_private(&reached) {
            Err(format!("`{named}` is ignored by git, so it may be private; add it with `git add -f`"))
        } else {
            Ok(real)
        }
    }

    /// A suite that git itself ignores did not come with a clone, and may name others like it.
    pub fn is_private(&self, file: &Path) -> bool {
        let parts = ["prompt.md", "case.yaml"].map(|name| self.path.join(name));
        self.tree.ignores(file) && parts.iter().any(|part| !self.tree.ignores(part))
    }

    /// A file beside the suite, or else below the root, where its author ran the tool.
    pub fn file(&self, named: &str) -> Result<PathBuf, String> {
        let found = self.locate(&self.folder, named)?.or_else(|| self.locate(&self.tree.root, named).ok()?);
        found.ok_or_else(|| format!("`{named}` is missing; add it"))
    }

    pub fn text(&self, named: &str) -> Result<String, String> {
        let file = self.file(named)?;
        self.tree.hold(size(&file, data::MAX_BYTES))?;
        let bytes = fs::read_up_to(&file, data::MAX_BYTES as u64 + 1)
            .map_err(|error| format!("`{named}` cannot be read: {error}"))?;
        if bytes.len() > data::MAX_BYTES {
            return Err(format!("`{named}` can be 8 MiB at most; shorten it"));
        }
        let text = decode_file(named, &bytes)?;
        Ok(text.replace("\r\n", "\n"))
    }
}

/// How much of a file would be read.
pub fn size(file: &Path, limit: usize) -> usize {
    file.metadata().map_or(0, |meta| usize::try_from(meta.len()).unwrap_or(limit).min(limit))
}

/// A name as part of an id: easy to type in a list, and short enough for a folder's name.
pub fn slug(name: &str) -> String {
    let words =
        name.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.' | '-' | '\u{300}'..='\u{36f}'));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let mut room = 100usize;
    let fits = |c: &char| {
        room = room.saturating_sub(crate::id::folder_name(c.encode_utf8(&mut [0; 4])).len());
        room > 0
    };
    joined.chars().take_while(fits).collect()
}
