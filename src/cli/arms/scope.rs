//! Which plugins and tasks a batch is about, and which ref is its base.

use std::collections::BTreeSet;

use super::refs::Ref;
use super::tell;
use crate::console;
use crate::error::{Result, refuse};
use crate::export::{Catalog, Changes, Export, Layout, Subject, Withheld, assemble, combine, shown};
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
            console::note(format_args!("plugin: {}, of {total} here; --plugin chooses another", plugin.name));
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

    fn found<'r>(self, export: Export, base: Option<(&'r Ref, Export)>) -> Found<'r> {
        Found { export, base, tasks: self.tasks.into_iter().map(|(_, sourced)| sourced).collect() }
    }

    /// Against the ref that the user named, if any.
    pub fn against(self, base: Option<&Ref>) -> Result<Found<'_>> {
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
                "{} has no plugin or skill that matches {}, so the base arm would have no skill; to compare with no plugin, use --arms off,candidate",
                base.label(),
                tell::title(&self.plugins[0], self.narrow)
            ),
        }
    }

    /// Against the first of `bases` that differs, or else against no plugin.
    pub fn against_first(self, bases: &[Ref]) -> Result<Found<'_>> {
        let plugin = &self.plugins[0];
        let export = self.export(plugin)?;
        let mut same = Vec::new();
        let mut why = "there is no commit yet".to_owned();
        for base in bases {
            let label = base.label();
            let earlier =
                self.earlier(base, plugin)?.filter(|own| own.plugin.name == plugin.name && !own.is_empty());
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
        console::note(format_args!(
            "comparing the working tree with no plugin (off): {why}; --base REF names a base"
        ));
        Ok(self.found(export, None))
    }

    /// Whether every task is about a skill that `earlier` lacks.
    fn is_all_new(&self, plugin: &Layout, earlier: &Export) -> bool {
        let is_new =
            |found: &crate::export::Located| !found.skill.names().any(|name| earlier.plugin.has_skill(name));
        self.tasks.iter().all(|(subject, _)| subject.skill_in(plugin).is_some_and(is_new))
    }

    /// Only what differs from the first of `bases` in which anything does. `None` if no task is about that.
    pub fn changed(mut self, bases: &[Ref]) -> Result<Option<Found<'_>>> {
        let exports = self.plugins.iter().map(|plugin| self.export(plugin)).collect::<Result<Vec<_>>>()?;
        // With no commit, all is new.
        let bases: Vec<Option<&Ref>> =
            if bases.is_empty() { vec![None] } else { bases.iter().map(Some).collect() };
        for &base in &bases {
            let mut differing = Vec::new();
            for (plugin, export) in self.plugins.iter().zip(&exports) {
                let earlier = base.map(|base| self.earlier(base, plugin)).transpose()?.flatten();
                let earlier = earlier.filter(|own| own.plugin.name == plugin.name && !own.is_empty());
                let changes = Changes::between(earlier.as_ref(), export);
                differing.extend((!changes.is_empty()).then_some((plugin, changes, export, earlier)));
            }
            if differing.is_empty() {
                continue;
            }
            let label = base.map_or("an empty repository", Ref::label);
            for (plugin, changes, ..) in &differing {
                console::note(tell::changes(plugin, changes, label));
            }
            let total = self.tasks.len();
            self.tasks.retain(|(subject, _)| {
                differing.iter().any(|(plugin, changes, ..)| selects(subject, plugin, changes))
            });
            differing.retain(|(plugin, changes, ..)| {
                self.tasks.iter().any(|(subject, _)| selects(subject, plugin, changes))
            });
            if self.tasks.is_empty() {
                console::note("no skill that changed has a suite, so there is nothing to run");
                return Ok(None);
            }
            let suites: BTreeSet<_> = self.tasks.iter().map(|(_, sourced)| &sourced.origin.suite).collect();
            let root = &self.catalog.tree.source.repo.root;
            let suites: Vec<String> =
                suites.iter().map(|suite| shown(suite.strip_prefix(root).unwrap_or(suite))).collect();
            console::note(format_args!(
                "selected {} of {}, in {}",
                self.tasks.len(),
                count(total, "task"),
                some_of(&suites)
            ));

            let earlier: Vec<Export> = differing.iter().filter_map(|(.., earlier)| earlier.clone()).collect();
            let base = base.filter(|_| !earlier.is_empty());
            let (export, base) = match &differing[..] {
                [(plugin, _, export, earlier)] => {
                    let earlier = earlier.clone().filter(|earlier| !self.is_all_new(plugin, earlier));
                    ((*export).clone(), base.zip(earlier))
                }
                _ => {
                    let later: Vec<Export> =
                        differing.iter().map(|(_, _, export, _)| (*export).clone()).collect();
                    self.vet_commands(&later)?;
                    let base =
                        base.map(|base| combine(&base.catalog.tree, &earlier).map(|export| (base, export)));
                    (combine(&self.catalog.tree, &later)?, base.transpose()?)
                }
            };
            console::note(match base {
                Some(_) => format!("comparing {} with {label}", self.catalog.tree.label),
                None => format!("comparing with no plugin (off): what the tasks test is new since {label}"),
            });
            return Ok(Some(self.found(export, base)));
        }
        let labels: Vec<&str> = bases.iter().flatten().map(|base| base.label()).collect();
        console::note(format_args!(
            "no skill with a suite has changed: {} does not differ from {}, so there is nothing to run",
            self.catalog.tree.label,
            labels.join(" or ")
        ));
        Ok(None)
    }

    /// Plugins that share an arm lose their own names.
    fn vet_commands(&self, exports: &[Export]) -> Result<()> {
        for (_, Sourced { task, .. }) in &self.tasks {
            let prefix =
                task.slash_command().and_then(|command| command.split_once(':')).map(|(plugin, _)| plugin);
            if let Some(name) = prefix.filter(|name| exports.iter().any(|export| export.plugin.name == *name))
            {
                refuse!(
                    "the prompt of {} starts with a command of the plugin {name}, which loses its name when several plugins share an arm; test them apart, with --changed --plugin NAME",
                    task.id
                );
            }
        }
        Ok(())
    }
}

/// Whether these changes to `plugin` bear on a task.
fn selects(subject: &Subject, plugin: &Layout, changes: &Changes) -> bool {
    match subject.skill_in(plugin) {
        Some(own) => !changes.shared.is_empty() || changes.skills.contains(&own.skill.name),
        None => subject.fits(plugin),
    }
}
