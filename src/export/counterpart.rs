//! A plugin or skill, followed from one ref to another.

use super::catalog::Catalog;
use super::layout::{Layout, Located, Shape};

impl Catalog {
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
