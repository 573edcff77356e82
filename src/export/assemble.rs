//! From a layout to the files of its export.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::catalog::{Catalog, is_for_contributors};
use super::layout::{Layout, Located, SKILL_FILE, SKILLS, Shape};
use super::manifest::Kind;
use super::marketplace::MARKETPLACE;
use super::plugin::{FOLDER_NAME, MANIFEST, spelled};
use super::suites::Withheld;
use super::tree::{Content, Node, Tree, parent, plain_name, shown};
use super::{Export, Files, Placed};
use crate::error::{Result, refuse};

/// Links to folders of links can multiply without end.
const MAX_COPIES: usize = 100_000;

struct Assembly<'a> {
    tree: &'a Tree,
    withheld: &'a Withheld,
    /// Whether what is below each path is kept. The nearest one decides.
    kept: BTreeMap<PathBuf, bool>,
    files: Files,
    /// The links whose targets are being copied, outermost first.
    copying: Vec<PathBuf>,
    copies: usize,
}

pub fn assemble(catalog: &Catalog, layout: &Layout, withheld: &Withheld) -> Result<Export> {
    let (tree, label) = (&catalog.tree, &catalog.tree.label);
    if let Some(why) = &layout.problem {
        refuse!("{label} {why}");
    }
    let mut assembly = Assembly {
        tree,
        withheld,
        kept: kept(catalog, layout),
        files: Files::new(),
        copying: Vec::new(),
        copies: 0,
    };
    let mut skills: Vec<Placed> = Vec::new();
    for (index, found) in layout.skills.iter().enumerate() {
        let name = spelled(&found.skill.name);
        let is_namesake = |other: &&Located| {
            other.skill.name == found.skill.name
                || layout.shape == Shape::Gathered && spelled(&other.skill.name) == name
        };
        if let Some(other) = layout.skills[..index].iter().find(is_namesake).filter(|_| layout.bare) {
            let (first, second) = (shown(&other.path), shown(&found.path));
            refuse!(
                "{label} has two skills named `{name}`; choose one with --plugin {first} or --plugin {second}"
            );
        } else if withheld.has(&found.file) {
            refuse!(
                "{label} has the skill {} inside a suite, which no arm may have; move it",
                shown(&found.path)
            );
        }
        let folder = match layout.shape {
            Shape::Gathered => Path::new(SKILLS).join(name),
            _ => found.path.strip_prefix(&layout.root).unwrap_or(&found.path).to_owned(),
        };
        if layout.shape == Shape::Gathered {
            assembly.place(&found.real, &folder)?;
        }
        let mut skill = found.skill.clone();
        // Versions of the agent differ in how they name other skills, and in whether a list replaces the folder.
        skill.announced &= parent(&folder) == Path::new(SKILLS)
            && (layout.shape != Shape::Verbatim || !layout.manifest.contains_key(SKILLS));
        let has_front_matter =
            tree.text(&found.file)?.is_none_or(|text| text.trim_start().starts_with("---"));
        skills.push(Placed { skill, folder, has_front_matter });
    }
    if layout.shape != Shape::Gathered {
        assembly.place(&layout.root, Path::new(""))?;
    }
    let mut files = assembly.files;
    let mut implied = false;
    if layout.shape != Shape::Verbatim {
        let folders: Vec<PathBuf> = skills.iter().map(|placed| placed.folder.clone()).collect();
        let manifest = layout.description(tree, &folders);
        implied = manifest == json!({ "name": FOLDER_NAME });
        // The folder may be a link, and nothing is written through one.
        files.remove(parent(Path::new(MANIFEST)));
        files.insert(MANIFEST.into(), (Kind::File, Content::Held(format!("{manifest:#}\n").into_bytes())));
    }
    Export::freeze(tree, &layout.name, skills, files, implied)
}

/// Leaves out the skills that the plugin does not ship.
fn kept(catalog: &Catalog, layout: &Layout) -> BTreeMap<PathBuf, bool> {
    let root = &layout.root;
    let is_part =
        |folder: &Path| layout.skills.iter().any(|own| own.real != *root && folder.starts_with(&own.real));
    let mut kept = BTreeMap::new();
    let loaded = catalog.plugins.iter().flat_map(|plugin| &plugin.skills).map(|found| found.path.clone());
    let usual =
        catalog.tree.children(&root.join(SKILLS)).into_iter().map(|name| root.join(SKILLS).join(name));
    let usual = usual.filter(|folder| catalog.tree.real(&folder.join(SKILL_FILE)).is_some());
    for folder in catalog.skill_folders.iter().cloned().chain(loaded).chain(usual) {
        let is_other = layout.shape == Shape::Listed || is_for_contributors(root, &folder);
        if is_other && folder.starts_with(root) && !is_part(&folder) {
            kept.insert(if folder == *root { folder.join(SKILL_FILE) } else { folder }, false);
        }
    }
    if !layout.bare && layout.shape != Shape::Verbatim {
        // It describes other plugins too, and an edit to one of those is none to this one.
        kept.insert(MARKETPLACE.into(), false);
    }
    if !root.as_os_str().is_empty() {
        // Copied, an alias would load as a second skill.
        kept.extend(layout.aliases.iter().map(|alias| (alias.clone(), false)));
    }
    for own in &layout.skills {
        kept.extend([&own.path, &own.real, &own.file].map(|path| (path.clone(), true)));
    }
    kept.remove(root);
    kept
}

impl Assembly<'_> {
    /// What the nearest rule at or below `from` says of `path`.
    fn rule(&self, from: &Path, path: &Path) -> Option<bool> {
        let mut above = path.ancestors().take_while(|above| above.starts_with(from) && *above != from);
        above.find_map(|above| self.kept.get(above).copied())
    }

    /// Puts the file or folder `from` at `to`.
    fn place(&mut self, from: &Path, to: &Path) -> Result<()> {
        let (tree, label) = (self.tree, &self.tree.label);
        for (path, node) in tree.below(from) {
            if self.withheld.has(path) || self.rule(from, path) == Some(false) {
                continue;
            }
            let relative = path.strip_prefix(from).unwrap_or(path);
            let place: PathBuf = to.iter().chain(relative).collect();
            if plain_name(&place).is_none() {
                refuse!("cannot export {}: its name is not plain UTF-8; rename it", path.display());
            }
            self.copies += usize::from(!self.copying.is_empty());
            match node {
                _ if self.copies > MAX_COPIES => {
                    refuse!(
                        "{label} has links that lead to over {MAX_COPIES} files, {} among them; link to less",
                        path.display()
                    )
                }
                Node::File(kind, content) => drop(self.files.insert(place, (*kind, content.clone()))),
                Node::Link(target) => self.link(from, path, target, place)?,
                Node::Absent => refuse!(
                    "the submodule {} is not here at its pinned commit; run `git submodule update --init --recursive`",
                    path.display()
                ),
            }
        }
        Ok(())
    }

    /// A link stays one if it will still lead to the same file. Otherwise a copy of that takes its place.
    fn link(&mut self, from: &Path, path: &Path, target: &Path, place: PathBuf) -> Result<()> {
        let (tree, label) = (self.tree, &self.tree.label);
        let real =
            tree.follow_within(Path::new(""), path).filter(|_| !self.copying.iter().any(|link| link == path));
        let Some(real) = real else {
            refuse!(
                "{label} has a link that loops or leaves the repository: {}; ignore it in git, or put the file itself there",
                path.display()
            );
        };
        let stays_inside = path.strip_prefix(from).is_ok_and(|path| tree.follow_within(from, path).is_some());
        let is_left_out = stays_inside && self.rule(from, &real) == Some(false);
        // A skill may borrow from a sibling that is left out. Any other link to one is only its alias.
        let in_skill = self.rule(from, path) == Some(true)
            || tree.real(&from.join(SKILL_FILE)).is_some() && !is_for_contributors(from, path);
        if self.withheld.has(&real) || is_left_out && !in_skill {
            return Ok(());
        } else if stays_inside && !is_left_out {
            self.files.insert(place, (Kind::Link, Content::Held(target.as_os_str().as_bytes().to_vec())));
            return Ok(());
        } else if tree.real(path).is_none() {
            refuse!(
                "{label} has a link to nothing: {} leads to {}; add that to git, or remove the link",
                path.display(),
                real.display()
            );
        }
        self.copying.push(path.to_owned());
        self.place(&real, &place)?;
        self.copying.pop();
        Ok(())
    }
}
