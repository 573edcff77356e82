//! Which skill or plugin a task is about.

use std::path::Path;

use super::catalog::{Catalog, is_for_contributors};
use super::layout::{Layout, Located};
use crate::task::Origin;

/// What a task is about.
pub enum Subject<'a> {
    Skill(&'a Located),
    /// A skill that this ref lacks.
    Missing,
    /// The plugin in this folder.
    Plugin(&'a Path),
    Anything,
}

impl Subject<'_> {
    /// The skill of `plugin` that it is, or is a part of.
    pub fn skill_in<'a>(&self, plugin: &'a Layout) -> Option<&'a Located> {
        let Subject::Skill(subject) = self else { return None };
        let holds = |own: &&Located| {
            own.file == subject.file
                || subject.real.starts_with(&own.real) && !is_for_contributors(&own.real, &subject.real)
        };
        plugin
            .skills
            .iter()
            .filter(holds)
            .max_by_key(|own| (own.file == subject.file, own.real.iter().count()))
    }

    pub fn fits(&self, plugin: &Layout) -> bool {
        match self {
            Subject::Skill(_) => self.skill_in(plugin).is_some(),
            Subject::Missing => false,
            Subject::Plugin(root) => {
                plugin.root == *root || plugin.skills.iter().any(|own| own.path.starts_with(root))
            }
            Subject::Anything => true,
        }
    }
}

impl Catalog {
    pub fn subject(&self, origin: &Origin) -> Subject<'_> {
        let inside = |path: &Path| path.strip_prefix(&self.tree.source.repo.root).ok().map(Path::to_owned);
        let folder = origin.skill_folder.as_deref().and_then(inside);
        let at_folder = folder.as_ref().and_then(|folder| self.tree.real(folder));
        // The folder is the working tree's, and in a commit the skill may be elsewhere.
        let found = self.every_skill().find(|found| Some(&found.real) == at_folder.as_ref()).or_else(|| {
            self.every_skill()
                .find(|found| origin.skill.as_ref().is_some_and(|name| found.skill.is_named(name)))
        });
        let suite = inside(&origin.suite).unwrap_or_default();
        let roots = self.plugins.iter().map(|plugin| plugin.root.as_path());
        let root = roots.filter(|root| !root.as_os_str().is_empty() && suite.starts_with(root)).max();
        match found {
            Some(skill) => Subject::Skill(skill),
            None if folder.is_some() => Subject::Missing,
            None => root.map_or(Subject::Anything, Subject::Plugin),
        }
    }
}
