//! A plugin or skill, followed from one ref to another.

use super::catalog::Catalog;
use super::layout::{Layout, Located, Shape};
use super::plugin::{Plugin, Skill, spelled};

impl Catalog {
    /// What an export of this ref with `plugin` was made from, and whether that was skills and not a whole plugin.
    pub fn layout_of(&self, plugin: &Plugin) -> Option<(Layout, bool)> {
        let is_whole = |own: &&Layout| {
            spelled(&own.name) == spelled(&plugin.name)
                && own.skills.len() == plugin.skills.len()
                && own.skills.iter().all(|found| plugin.has_skill(&found.skill.name))
        };
        let same_skill = |skill: &Skill| {
            let homes = self.plugins.iter().filter(|own| spelled(&own.name) == spelled(&plugin.name));
            homes
                .flat_map(|own| &own.skills)
                .chain(self.every_skill())
                .find(|found| found.skill.name == skill.name)
                .cloned()
        };
        let narrowed =
            || Some((self.holding(plugin.skills.iter().map(same_skill).collect::<Option<_>>()?), true));
        self.plugins.iter().find(is_whole).map(|own| (own.clone(), false)).or_else(narrowed)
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
