//! Which plugin or skill is meant, and which it is in another ref.

use std::path::Path;

use super::catalog::{Catalog, is_for_contributors};
use super::layout::{Layout, Located, SKILL_FILE, Shape, joined};
use super::plugin::MANIFEST;
use super::tree::{Node, parent, shown};
use crate::error::{Error, Result, refuse};
use crate::fs;
use crate::task::Origin;
use crate::text::{count, nearest, some_of};

const MAX_CHOICES: usize = 60;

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

fn choices(lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = lines.collect();
    let more =
        lines.len().checked_sub(MAX_CHOICES).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    lines.into_iter().take(MAX_CHOICES).chain(more).map(|line| format!("\n  {line}")).collect()
}

fn plugin_line(plugin: &Layout) -> String {
    format!("{}  ({}, {})", plugin.name, shown(&plugin.root), count(plugin.skills.len(), "skill"))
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

    /// Why a ref with no plugin has none.
    pub fn emptiness(&self) -> Error {
        let (label, top) = (&self.tree.label, Path::new(""));
        let lost = self.tree.below(top).find_map(|(path, node)| match node {
            Node::Link(_) if self.tree.follow_within(top, path).is_none() => {
                Some(format!(". The link {} loops or leaves the repository", path.display()))
            }
            Node::Absent => Some(format!(
                ". The submodule {} is not here; run `git submodule update --init --recursive`",
                path.display()
            )),
            _ => None,
        });
        Error::Input(match (&self.remote[..], self.skill_folders.first()) {
            ([], None) => format!(
                "{label} has no plugin or skill; expected a {SKILL_FILE} or a {MANIFEST} that git does not ignore{}",
                lost.unwrap_or_default()
            ),
            ([], Some(decoy)) => format!(
                "{label} has no plugin, and its skills look like samples or fixtures; to test one, add --plugin {}",
                shown(decoy)
            ),
            (remote, _) => format!(
                "{label} has nothing local to test: its marketplace lists only plugins in other repositories ({}), and nothing is downloaded; clone one, and run there",
                some_of(remote)
            ),
        })
    }

    /// The plugin that is meant when none is named: the only one, or the only one that fits the tasks.
    pub fn infer(&self, subjects: &[Subject]) -> Result<Layout> {
        let telling: Vec<_> =
            subjects.iter().filter(|s| self.plugins.iter().any(|plugin| s.fits(plugin))).collect();
        let fitting: Vec<_> =
            self.plugins.iter().filter(|plugin| telling.iter().all(|s| s.fits(plugin))).collect();
        let at_root =
            |plugin: &&&Layout| plugin.root.as_os_str().is_empty() && plugin.shape == Shape::Verbatim;
        match (&fitting[..], fitting.iter().find(at_root)) {
            ([plugin], _) | (_, Some(plugin)) => Ok((*plugin).clone()),
            _ if self.plugins.is_empty() => Err(self.emptiness()),
            _ => refuse!(
                "{} has {}; choose one with --plugin NAME or PATH, or test what has changed with --changed:{}",
                self.tree.label,
                count(self.plugins.len(), "plugin"),
                choices(self.plugins.iter().map(plugin_line))
            ),
        }
    }

    /// What `--plugin` names, and whether that is skills and not a whole plugin.
    pub fn named(&self, word: &str) -> Result<(Layout, bool)> {
        let root = &self.tree.source.repo.root;
        let from_here = fs::resolve(Path::new(word))?.strip_prefix(root).ok().map(Path::to_owned);
        let path = [from_here, joined(Path::new(""), word)]
            .into_iter()
            .flatten()
            .find_map(|path| self.tree.real(if path.ends_with(SKILL_FILE) { parent(&path) } else { &path }));
        let plugins =
            |wanted: &dyn Fn(&Layout) -> bool| self.plugins.iter().filter(|p| wanted(p)).collect::<Vec<_>>();
        let mut found = plugins(&|plugin| plugin.is_named(word));
        if found.is_empty() {
            found = plugins(&|plugin| Some(&plugin.root) == path.as_ref());
        }
        match found[..] {
            [] => {}
            [plugin] => return Ok((plugin.clone(), false)),
            _ => refuse!(
                "--plugin {word} fits {}; choose one by its name or its path:{}",
                count(found.len(), "plugin"),
                choices(found.into_iter().map(plugin_line))
            ),
        }
        let at_path = match &path {
            Some(path) => Located::at(&self.tree, Path::new(""), path)?,
            None => None,
        };
        let mut skills = at_path.map_or_else(|| self.skills_named(word), |skill| vec![skill]);
        if skills.len() > 1 {
            let paths = choices(skills.iter().map(|found| shown(&found.path)));
            refuse!("--plugin {word} fits {}; choose one by its path:{paths}", count(skills.len(), "skill"));
        } else if let Some(folder) = path.filter(|_| skills.is_empty()) {
            skills = self.outermost(&folder).cloned().collect();
        }
        if skills.is_empty() { Err(self.unknown(word)) } else { Ok((self.holding(skills), true)) }
    }

    /// Those that plugins load, or failing that any.
    fn skills_named(&self, word: &str) -> Vec<Located> {
        let mut found = Layout::gathered([]);
        for plugin in &self.plugins {
            let own =
                word.split_once(':').filter(|(name, _)| plugin.is_named(name)).map_or(word, |(_, own)| own);
            found.add(plugin.skills.iter().filter(|skill| skill.skill.is_named(own)).cloned());
        }
        if found.skills.is_empty() {
            found.add(self.skills.iter().filter(|skill| skill.skill.is_named(word)).cloned());
        }
        found.skills
    }

    /// Just these skills, with the rest of their plugin if they have one.
    fn holding(&self, skills: Vec<Located>) -> Layout {
        let is_wanted = |own: &Located| skills.iter().any(|skill| skill.file == own.file);
        let has_all =
            |plugin: &&Layout| plugin.skills.iter().filter(|own| is_wanted(own)).count() == skills.len();
        match self.plugins.iter().find(has_all) {
            Some(plugin) if !plugin.bare || skills.iter().any(|skill| skill.real == plugin.root) => {
                plugin.narrowed(is_wanted)
            }
            _ => Layout::gathered(skills),
        }
    }

    fn unknown(&self, word: &str) -> Error {
        let label = &self.tree.label;
        if self.remote.iter().any(|name| name == word) {
            return Error::Input(format!(
                "--plugin {word}: it lives in another repository, so there is nothing local to test, and nothing is downloaded; clone it, and run there"
            ));
        } else if self.plugins.is_empty() {
            return self.emptiness();
        }
        let plugins = self.plugins.iter().filter(|plugin| !plugin.bare);
        let names = plugins.clone().map(|plugin| plugin.name.as_str());
        let guess = nearest(word, names.chain(self.every_skill().map(|found| found.skill.name.as_str())));
        let skills = self
            .skills
            .iter()
            .map(|found| format!("{}  (the skill in {})", found.skill.name, shown(&found.path)));
        Error::Input(format!(
            "--plugin {word}: {label} has no such plugin or skill; {}choose from:{}",
            guess.map(|name| format!("did you mean `{name}`? Or ")).unwrap_or_default(),
            choices(plugins.map(plugin_line).chain(skills))
        ))
    }

    /// What `wanted`, from another ref, is in this one, wherever it has moved. A plugin that was renamed keeps
    /// its own name, for the caller to refuse. `narrow` is whether it stands for its skills alone.
    pub fn counterpart(&self, wanted: &Layout, narrow: bool) -> Option<Layout> {
        let same_skill = |theirs: &Located| {
            let named = || self.every_skill().filter(|own| own.skill.name == theirs.skill.name);
            let in_place = || self.every_skill().find(|own| own.path == theirs.path);
            let in_same_plugin = |own: &&Located| {
                let mut same = self.plugins.iter().filter(|plugin| plugin.name == wanted.name);
                same.any(|plugin| plugin.skills.iter().any(|skill| skill.file == own.file))
            };
            in_place().or_else(|| named().find(in_same_plugin)).or_else(|| named().next()).cloned()
        };
        let same_skills = || {
            let skills = Layout::gathered(wanted.skills.iter().filter_map(same_skill)).skills;
            let held = |skills| {
                if wanted.shape == Shape::Gathered { Layout::gathered(skills) } else { self.holding(skills) }
            };
            (!skills.is_empty()).then(|| held(skills).renamed(&wanted.name))
        };
        if narrow {
            return same_skills();
        }
        let by_name = |own: &&Layout| own.name == wanted.name;
        let in_place = |own: &&Layout| own.root == wanted.root;
        let plugins = || self.plugins.iter();
        let found = plugins().filter(by_name).find(in_place).or_else(|| plugins().find(by_name));
        // Entries of a marketplace may share a folder, so there the folder tells nothing.
        let found = found.or_else(|| {
            plugins().filter(in_place).find(|own| own.shape != Shape::Listed && wanted.shape != Shape::Listed)
        });
        match found {
            Some(own) if own.bare => Some(own.clone().renamed(&wanted.name)),
            Some(own) => Some(own.clone()),
            // The skills may be older than their plugin.
            None => same_skills().filter(|own| own.bare),
        }
    }
}
