//! `--changed`: only the tasks that a change bears on.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use super::{Fallback, Found, Ref, Scope, tell};
use crate::console;
use crate::error::{Result, refuse};
use crate::export::{Changes, Export, Layout, Subject, combine, shown};
use crate::task::Sourced;
use crate::text::{count, some_of};

impl Scope<'_> {
    /// Only what differs from the first of `bases` whose differences select a task. `None` if none do.
    pub fn changed(mut self, bases: &[Ref], fallback: Fallback) -> Result<Option<Found<'_>>> {
        let exports = self.plugins.iter().map(|plugin| self.export(plugin)).collect::<Result<Vec<_>>>()?;
        // With no commit, all is new.
        let bases: Vec<Option<&Ref>> =
            if bases.is_empty() { vec![None] } else { bases.iter().map(Some).collect() };
        let mut same = Vec::new();
        for &base in &bases {
            let mut differing = Vec::new();
            for (plugin, export) in self.plugins.iter().zip(&exports) {
                let earlier = base.map(|base| self.comparable(base, plugin)).transpose()?.flatten();
                let mut changes = Changes::between(earlier.as_ref(), export);
                changes.shared.retain(|path| !self.is_anothers(plugin, Path::new(path)));
                differing.extend((!changes.is_empty()).then_some((plugin, changes, export, earlier)));
            }
            let label = base.map_or("an empty repository", Ref::label);
            if differing.is_empty() {
                same.push(label);
                continue;
            }
            for (plugin, changes, ..) in &differing {
                console::note(tell::changes(plugin, changes, label));
            }
            let total = self.tasks.len();
            let is_selected = |(subject, _): &(Subject, Sourced)| {
                differing.iter().any(|(plugin, changes, ..)| selects(subject, plugin, changes))
            };
            if !self.tasks.iter().any(is_selected) {
                console::note(format_args!("no skill that changed has a suite, against {label}"));
                continue;
            }
            self.tasks.retain(is_selected);
            // A bundle may list the skills of other plugins, so take only as many as the tasks need.
            let selected = |plugin, changes: &Changes| -> BTreeSet<usize> {
                (0..self.tasks.len())
                    .filter(|&index| selects(&self.tasks[index].0, plugin, changes))
                    .collect()
            };
            differing.sort_by_cached_key(|(plugin, changes, ..)| {
                (Reverse(selected(plugin, changes).len()), plugin.skills.len())
            });
            let (mut covered, has_general) =
                (BTreeSet::new(), self.tasks.iter().any(|(subject, _)| matches!(subject, Subject::Anything)));
            differing.retain(|(plugin, changes, ..)| {
                let before = covered.len();
                covered.extend(selected(plugin, changes));
                has_general || covered.len() > before
            });
            differing.sort_by_key(|(plugin, ..)| &plugin.name);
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
            let why = format!("what the tasks test is new since {label}");
            console::note(match (&base, fallback) {
                (Some(_), _) => format!("comparing {} with {label}", self.catalog.tree.label),
                (None, Fallback::Off) => format!("comparing with no plugin (off): {why}"),
                (None, Fallback::Alone) => format!("running {} alone: {why}", self.catalog.tree.label),
            });
            self.plugins = differing.iter().map(|(plugin, ..)| (*plugin).clone()).collect();
            return Ok(Some(self.found(export, base)));
        }
        if !same.is_empty() {
            console::note(format_args!(
                "in the plugins that have tasks, {} does not differ from {}",
                self.catalog.tree.label,
                same.join(" or ")
            ));
        }
        Ok(None)
    }

    /// Whether a file of `plugin` is that of another plugin, in a folder inside it.
    fn is_anothers(&self, plugin: &Layout, path: &Path) -> bool {
        let inside =
            self.catalog.plugins.iter().filter_map(|other| other.root.strip_prefix(&plugin.root).ok());
        inside.filter(|folder| !folder.as_os_str().is_empty()).any(|folder| path.starts_with(folder))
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
