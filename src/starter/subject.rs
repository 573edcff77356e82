//! Which plugin a first task is for, and where it must lie to be found and to say so.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::export::{Catalog, Layout, Subject, shown, spelled};
use crate::import::DEFAULT_SUITE;
use crate::task::Sourced;
use crate::text::{count, head};

const STEM: &str = "first-task";
const EVALS: &str = "evals";

pub struct Choice {
    pub plugin: Layout,
    /// Whether the user named skills, and not a whole plugin.
    narrow: bool,
}

fn subjects<'a>(catalog: &'a Catalog, tasks: &[Sourced]) -> Vec<Subject<'a>> {
    let scored = tasks.iter().filter(|sourced| !sourced.origin.trigger);
    scored.map(|sourced| catalog.subject(&sourced.origin)).collect()
}

impl Choice {
    /// The one that is named; or that holds `here`; or that `run` would take; or else the first that is sound.
    pub fn of(catalog: &Catalog, named: Option<&str>, here: &Path, tasks: &[Sourced]) -> Result<Choice> {
        if let Some(word) = named {
            return catalog.named(word).map(|(plugin, narrow)| Choice { plugin, narrow });
        }
        let subjects = subjects(catalog, tasks);
        let holds_here = |plugin: &&Layout| plugin.root != Path::new("") && here.starts_with(&plugin.root);
        let around = catalog.plugins.iter().filter(holds_here).max_by_key(|plugin| &plugin.root);
        let first = || {
            catalog.plugins.iter().min_by_key(|plugin| {
                let has_tasks = subjects.iter().any(|subject| subject.fits(plugin));
                (plugin.problem.is_some(), plugin.skills.is_empty(), !has_tasks)
            })
        };
        let plugin = around.cloned().or_else(|| catalog.infer(&subjects).ok()).or_else(|| first().cloned());
        plugin.map(|plugin| Choice { plugin, narrow: false }).ok_or_else(|| catalog.emptiness())
    }

    pub fn title(&self) -> String {
        match &self.plugin.skills[..] {
            [one] if self.narrow || self.plugin.bare => format!("the skill {}", one.skill.name),
            all if self.narrow || self.plugin.bare => count(all.len(), "skill"),
            _ => format!("the plugin {}", self.plugin.name),
        }
    }

    /// What `--plugin` would take for it, from any folder if that can be. `named` is what it was given.
    pub fn word(&self, named: Option<&str>) -> String {
        match (&self.plugin.skills[..], named) {
            ([one], _) if self.narrow => shown(&one.path),
            (_, Some(word)) if self.narrow => word.to_owned(),
            _ if self.plugin.bare => shown(&self.plugin.root),
            _ => self.plugin.name.clone(),
        }
    }

    /// Whether `run` would test it on these tasks with no `--plugin`.
    pub fn is_implied(&self, catalog: &Catalog, tasks: &[Sourced]) -> bool {
        catalog.infer(&subjects(catalog, tasks)).is_ok_and(|found| {
            let has = |file: &PathBuf| found.skills.iter().any(|own| own.file == *file);
            self.plugin.skills.iter().all(|own| has(&own.file))
                && (self.narrow || found.name == self.plugin.name)
        })
    }

    /// Whether a batch for it would leave out none of these tasks.
    pub fn has_all(&self, catalog: &Catalog, tasks: &[Sourced]) -> bool {
        subjects(catalog, tasks).iter().all(|subject| subject.fits(&self.plugin))
    }

    /// The files that its first task could go in, best first.
    pub fn places(&self, catalog: &Catalog) -> Vec<PathBuf> {
        let at_top = |folder: &str| Path::new(folder).join(format!("{STEM}.yaml"));
        if catalog.tree.source.repo.root.join(DEFAULT_SUITE).exists() {
            return vec![at_top(DEFAULT_SUITE)];
        }
        let skill = self.plugin.skills.first().map(|found| (&found.real, &found.skill.name));
        let own = match () {
            () if self.narrow => skill.filter(|_| self.plugin.skills.len() == 1),
            () if catalog.plugins.len() == 1 => None,
            () if self.plugin.root == Path::new("") => skill,
            () => Some((&self.plugin.root, &self.plugin.name)),
        };
        // Each has its own id, as another may get a first task later.
        let own = own.map(|(folder, name)| {
            folder.join(EVALS).join(format!("{STEM}-{}.yaml", head(&spelled(name), 40)))
        });
        own.into_iter().chain([at_top(EVALS)]).collect()
    }
}
