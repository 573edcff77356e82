//! Which plugins and tasks a batch is about, and which ref is its base.

mod changed;

use std::collections::BTreeSet;

use super::refs::Ref;
use super::tell;
use crate::console;
use crate::error::{Result, refuse};
use crate::export::{Catalog, Export, Layout, Located, Subject, Withheld, assemble, combine, shown};
use crate::task::Sourced;
use crate::text::{count, some_of};

pub struct Scope<'a> {
    catalog: &'a Catalog,
    withheld: &'a Withheld,
    /// One, but with `--changed` all that have a task.
    plugins: Vec<Layout>,
    /// Whether the user named skills, and not a whole plugin.
    narrow: bool,
    tasks: Vec<(Subject<'a>, Sourced)>,
}

pub struct Found<'r> {
    pub export: Export,
    pub base: Option<(&'r Ref, Export)>,
    pub tasks: Vec<Sourced>,
    pub tested: Tested,
}

/// What a batch does for want of a base.
#[derive(Clone, Copy)]
pub enum Fallback {
    Off,
    /// For trigger queries, which cannot fire with no plugin.
    Alone,
}

/// The plugins that an export was made from.
pub struct Tested {
    plugins: Vec<Layout>,
    narrow: bool,
}

impl Tested {
    /// The same in another ref, for a named arm.
    pub fn export(&self, other: &Ref, withheld: &Withheld) -> Result<Export> {
        let mut exports = Vec::new();
        for plugin in &self.plugins {
            let layout = other.catalog.counterpart(plugin, self.narrow);
            let export = layout.map(|layout| assemble(&other.catalog, &layout, withheld)).transpose()?;
            exports.extend(export.filter(|export| export.plugin.name == plugin.name));
        }
        match exports.len() {
            0 => refuse!(
                "{} has no plugin or skill that matches {}; name another ref, or for an arm with no plugin, write plugin = false",
                other.label(),
                tell::title(&self.plugins[0], self.narrow)
            ),
            _ if self.plugins.len() == 1 => Ok(exports.remove(0)),
            _ => combine(&other.catalog.tree, &exports),
        }
    }
}

impl<'a> Scope<'a> {
    pub fn new(
        catalog: &'a Catalog,
        withheld: &'a Withheld,
        named: Option<&str>,
        changed: bool,
        tasks: Vec<Sourced>,
    ) -> Result<Scope<'a>> {
        let subjects: Vec<Subject> = tasks.iter().map(|sourced| catalog.subject(&sourced.origin)).collect();
        let (mut plugins, narrow) = match named {
            Some(word) => catalog.named(word).map(|(plugin, narrow)| (vec![plugin], narrow))?,
            None if changed && !catalog.plugins.is_empty() => (catalog.plugins.clone(), false),
            None => (vec![catalog.infer(&subjects)?], false),
        };
        if let [plugin] = &plugins[..]
            && named.is_none()
            && catalog.plugins.len() > 1
        {
            let total = count(catalog.plugins.len(), "plugin");
            let name = if plugin.bare { "the skills at the root" } else { &plugin.name };
            console::note(format_args!("plugin: {name}, of {total} here; --plugin chooses another"));
        }
        let (tasks, others): (Vec<_>, Vec<_>) = subjects
            .into_iter()
            .zip(tasks)
            .partition(|(subject, _)| plugins.iter().any(|plugin| subject.fits(plugin)));
        let about = others.iter().map(|(subject, sourced)| match subject {
            Subject::Skill(found) => shown(&found.path),
            Subject::Plugin(root) => shown(root),
            _ => sourced.origin.skill.clone().unwrap_or_else(|| sourced.source.clone()),
        });
        let about = some_of(&Vec::from_iter(about.collect::<BTreeSet<_>>()));
        if tasks.is_empty() {
            refuse!(
                "no task is about what is being tested in {}; they are about {about}. Name one of those with --plugin, or other tasks with --suite",
                catalog.tree.label
            );
        } else if !others.is_empty() {
            console::note(format_args!(
                "left out: {} about {about}, which no arm has",
                count(others.len(), "task")
            ));
        }
        plugins.retain(|plugin| tasks.iter().any(|(subject, _)| subject.fits(plugin)));
        Ok(Scope { catalog, withheld, plugins, narrow, tasks })
    }

    fn export(&self, plugin: &Layout) -> Result<Export> {
        assemble(self.catalog, plugin, self.withheld)
    }

    /// The export of the same plugin in `base`, if it is there, even under another name.
    fn earlier(&self, base: &Ref, plugin: &Layout) -> Result<Option<Export>> {
        let layout = base.catalog.counterpart(plugin, self.narrow);
        layout.map(|layout| assemble(&base.catalog, &layout, self.withheld)).transpose()
    }

    /// The same, if it could be a base arm.
    fn comparable(&self, base: &Ref, plugin: &Layout) -> Result<Option<Export>> {
        Ok(self.earlier(base, plugin)?.filter(|own| own.plugin.name == plugin.name && !own.is_empty()))
    }

    fn found<'r>(self, export: Export, base: Option<(&'r Ref, Export)>) -> Found<'r> {
        let tested = Tested { plugins: self.plugins, narrow: self.narrow };
        Found { export, base, tested, tasks: self.tasks.into_iter().map(|(_, sourced)| sourced).collect() }
    }

    /// Against the ref that the user named, if any.
    pub fn against(self, base: Option<&Ref>, fallback: Fallback) -> Result<Found<'_>> {
        let export = self.export(&self.plugins[0])?;
        let Some(base) = base else { return Ok(self.found(export, None)) };
        match self.earlier(base, &self.plugins[0])? {
            Some(earlier) if earlier.plugin.name == export.plugin.name => {
                Ok(self.found(export, Some((base, earlier))))
            }
            Some(earlier) => refuse!(
                "base is the plugin `{}` but candidate is `{}`; they must be the same plugin",
                earlier.plugin.name,
                export.plugin.name
            ),
            None => refuse!(
                "{} has no plugin or skill that matches {}, so the base arm would have no skill; {}",
                base.label(),
                tell::title(&self.plugins[0], self.narrow),
                match fallback {
                    Fallback::Off => "to compare with no plugin, use --arms off,candidate",
                    Fallback::Alone =>
                        "name a ref that has it, or to run the candidate alone, leave out --base",
                }
            ),
        }
    }

    /// Against the first of `bases` that differs, or else against none.
    pub fn against_first(self, bases: &[Ref], fallback: Fallback) -> Result<Found<'_>> {
        let plugin = &self.plugins[0];
        let export = self.export(plugin)?;
        let mut same = Vec::new();
        let mut why = "there is no commit yet".to_owned();
        for base in bases {
            let label = base.label();
            let earlier = self.comparable(base, plugin)?;
            let Some(earlier) = earlier.filter(|earlier| !self.is_all_new(plugin, earlier)) else {
                why = format!("what the tasks test is new since {label}");
                break;
            };
            if earlier.manifest.digest() != export.manifest.digest() {
                let paths = earlier.manifest.differences(&export.manifest);
                let paths = if paths.is_empty() { "the mode of a file".to_owned() } else { some_of(&paths) };
                let also = if same.is_empty() { "" } else { "HEAD has the same export, and " };
                console::note(format_args!(
                    "comparing the working tree with {label}: {also}they differ in {paths}"
                ));
                return Ok(self.found(export, Some((base, earlier))));
            }
            same.push(label);
            why = format!("its export is the same as that of {}", same.join(" and of "));
        }
        let otherwise = match fallback {
            Fallback::Off => "comparing the working tree with no plugin (off)",
            Fallback::Alone => "running the working tree alone",
        };
        console::note(format_args!("{otherwise}: {why}; --base REF names a base"));
        Ok(self.found(export, None))
    }

    /// Whether every task is about a skill that `earlier` lacks.
    fn is_all_new(&self, plugin: &Layout, earlier: &Export) -> bool {
        let is_new = |found: &Located| !found.skill.names().any(|name| earlier.plugin.has_skill(name));
        self.tasks.iter().all(|(subject, _)| subject.skill_in(plugin).is_some_and(is_new))
    }
}
