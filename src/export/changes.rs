//! Which skills differ between two exports of one plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::manifest::{Entry, Kind};
use super::plugin::MANIFEST;
use super::{Export, follow};

#[derive(Debug, Default)]
pub struct Changes {
    /// Those that were edited, added or removed. A move alone is no change.
    pub skills: BTreeSet<String>,
    /// The files that differ and belong to no one skill.
    pub shared: BTreeSet<String>,
}

/// What each file holds, by its skill and its path in that skill.
type Holdings<'a> = BTreeMap<(Option<&'a str>, PathBuf), (Kind, &'a str)>;

impl Changes {
    /// With no base, all is new.
    pub fn between(base: Option<&Export>, candidate: &Export) -> Changes {
        let (before, after) = (base.map(holdings).unwrap_or_default(), holdings(candidate));
        let mut changes = Changes::default();
        for key in before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key)) {
            match key {
                (Some(skill), _) => changes.skills.insert((*skill).to_owned()),
                (None, path) => changes.shared.insert(path.display().to_string()),
            };
        }
        // To list a new skill is no change to the others.
        let rest = |export: &Export| {
            let mut manifest = export.parts.manifest.as_object().cloned().unwrap_or_default();
            manifest.remove("skills");
            manifest
        };
        if base.is_some_and(|base| rest(base) == rest(candidate)) {
            changes.shared.remove(MANIFEST);
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.skills.is_empty() && self.shared.is_empty()
    }
}

fn holdings(export: &Export) -> Holdings<'_> {
    // The files of a skill at the root are shared with the skills inside it.
    let mut owners = BTreeMap::new();
    for placed in export.skills.iter().filter(|placed| !placed.folder.as_os_str().is_empty()) {
        let folders = follow(&export.files, &placed.folder).into_iter().chain([placed.folder.clone()]);
        owners.extend(folders.map(|folder| (folder, placed.skill.name.as_str())));
    }
    let mut holdings = Holdings::new();
    for Entry { kind, path, digest, .. } in &export.manifest.entries {
        let path = Path::new(path);
        let owner =
            path.ancestors().find_map(|folder| Some((*owners.get(folder)?, path.strip_prefix(folder).ok()?)));
        let (skill, below) = owner.map_or((None, path), |(skill, below)| (Some(skill), below));
        holdings.insert((skill, below.to_owned()), (*kind, digest));
        // A skill also changes with what it links to.
        let Some(target) = follow(&export.files, path).filter(|_| *kind == Kind::Link && skill.is_some())
        else {
            continue;
        };
        for other in &export.manifest.entries {
            if let Ok(rest) = Path::new(&other.path).strip_prefix(&target) {
                holdings.insert((skill, below.join(rest)), (other.kind, &other.digest));
            }
        }
    }
    holdings
}
