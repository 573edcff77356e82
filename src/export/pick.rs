//! Which plugin or skill is meant.

use std::path::Path;

use super::catalog::Catalog;
use super::layout::{Layout, Located, SKILL_FILE, Shape, joined};
use super::plugin::MANIFEST;
use super::subject::Subject;
use super::tree::{Node, parent, shown};
use crate::error::{Error, Result, refuse};
use crate::fs;
use crate::text::{count, nearest, some_of};

const MAX_CHOICES: usize = 60;

fn choices(lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = lines.collect();
    let more =
        lines.len().checked_sub(MAX_CHOICES).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    lines.into_iter().take(MAX_CHOICES).chain(more).map(|line| format!("\n  {line}")).collect()
}

fn plugin_line(plugin: &Layout) -> String {
    format!(
        "{}  ({}, {})",
        if plugin.bare { "." } else { &plugin.name },
        shown(&plugin.root),
        count(plugin.skills.len(), "skill")
    )
}

impl Catalog {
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
        Error::Input(match (&self.remote[..], self.any_skill_folder()) {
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
        let at_root = |plugin: &&&Layout| {
            plugin.root.as_os_str().is_empty() && (plugin.shape == Shape::Verbatim || plugin.bare)
        };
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
    pub(super) fn holding(&self, skills: Vec<Located>) -> Layout {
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
}
