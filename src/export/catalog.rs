//! All the plugins and skills of one ref.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::layout::{Layout, Located, SKILL_FILE, SKILLS, Shape};
use super::marketplace::{BARE_MANIFEST, MARKETPLACE, Marketplace};
use super::plugin::{FOLDER_NAME, MANIFEST};
use super::tree::{Source, Tree, last_name, parent};
use crate::error::{Result, refuse};

/// A skill below one of these is a sample or someone else's, unless a manifest lists it.
const DECOY_FOLDERS: [&str; 12] = [
    "eval",
    "evaluation",
    "example",
    "fixture",
    "mock",
    "mock-skill",
    "node_module",
    "sample",
    "template",
    "test",
    "testdata",
    "vendor",
];

/// The folder of the skill that `skills install` writes. It is for the user's agent, and is never the one under test.
pub const OWN_SKILL: &str = "pairtrial-tasks";

pub struct Catalog {
    pub tree: Tree,
    pub plugins: Vec<Layout>,
    /// Every skill that is no decoy, whether or not a plugin loads it.
    pub skills: Vec<Located>,
    /// Every folder with a SKILL.md, decoys included.
    pub skill_folders: BTreeSet<PathBuf>,
    /// The plugins that the marketplace finds in other repositories.
    pub remote: Vec<String>,
}

/// Whether a path below `root` is in a folder such as `.claude` or `.agents`, where skills for contributors live.
pub fn is_for_contributors(root: &Path, path: &Path) -> bool {
    let hidden = |path: &Path| path.as_os_str().as_encoded_bytes().starts_with(b".");
    path.strip_prefix(root).is_ok_and(hidden)
}

fn is_decoy(folder: &Path) -> bool {
    let word = |folder: &Path| last_name(folder).trim_matches(['_', '.']).to_lowercase();
    let is_sample = |word: String| {
        DECOY_FOLDERS.contains(&word.strip_suffix('s').unwrap_or(&word)) || word.ends_with("-workspace")
    };
    // `skills/template` is a skill about templates, and `skills/examples/x` is a sample.
    let is_shipped = [SKILLS, "plugins"].contains(&last_name(parent(folder)));
    let is_template = ["template", "skill-template", "template-skill"].contains(&word(folder).as_str());
    folder.ends_with(OWN_SKILL)
        || is_template && !is_shipped
        || folder.ancestors().skip(1).map(word).any(is_sample)
}

impl Catalog {
    /// `label` is how the user would name the ref.
    pub fn read(source: Source, label: &str) -> Result<Catalog> {
        let tree = Tree::list(source, label)?;
        let top = Path::new("");
        let folders_with = |file: &str| -> BTreeSet<PathBuf> {
            let depth = Path::new(file).components().count();
            let files = tree.below(top).map(|(path, _)| path).filter(|path| path.ends_with(file));
            files.filter_map(|path| path.ancestors().nth(depth)).map(Path::to_owned).collect()
        };
        let is_ours = |folder: &&PathBuf| !is_decoy(folder) && !tree.is_in_submodule(folder);
        let skill_folders = folders_with(SKILL_FILE);
        let skills = skill_folders
            .iter()
            .filter(is_ours)
            .filter_map(|folder| Located::at(&tree, top, folder).transpose());
        let skills: Vec<Located> = skills.collect::<Result<_>>()?;

        let at_root = Layout::of_manifest(&tree, top, Path::new(MANIFEST))?;
        let Marketplace { local: mut plugins, remote } = match tree.json(Path::new(MARKETPLACE))? {
            Some(Ok(document)) if document["plugins"].is_array() => {
                Marketplace::read(&tree, &document, &skills)?
            }
            Some(Ok(_)) if at_root.is_none() => {
                refuse!("{label} has a {MARKETPLACE} with no \"plugins\" list; add one")
            }
            Some(Err(why)) if at_root.is_none() => refuse!("{label} {why}"),
            _ => Marketplace::default(),
        };
        let is_new = |plugins: &[Layout], root: &Path| plugins.iter().all(|known| known.root != root);
        plugins.extend(
            at_root.filter(|own| plugins.iter().all(|known| known.name != own.name || known.root != top)),
        );
        let in_skill = |folder: &Path| folder.ancestors().skip(1).any(|above| skill_folders.contains(above));
        for file in [MANIFEST, BARE_MANIFEST] {
            for root in folders_with(file).iter().filter(is_ours) {
                if root == top || !is_new(&plugins, root) || in_skill(root) || is_for_contributors(top, root)
                {
                    continue;
                }
                // Many tools have a plugin.json, so a bare one counts only beside skills.
                let is_plugin = |found: &Layout| {
                    file == MANIFEST
                        || found.problem.is_none()
                            && !found.skills.is_empty()
                            && !last_name(root).starts_with('.')
                };
                plugins.extend(Layout::of_manifest(&tree, root, &root.join(file))?.filter(is_plugin));
            }
        }
        let mut catalog = Catalog { tree, plugins, skills, skill_folders, remote };
        // Beside plugins, `skills/` is one more only if none of them draws on it.
        let is_apart = |bare: &Layout| {
            catalog.plugins.iter().all(|plugin| {
                let is_shipped = |own: &Located| {
                    bare.skills
                        .iter()
                        .any(|found| found.file == own.file || found.skill.name == own.skill.name)
                };
                bare.shape != Shape::Gathered && plugin.root != top && !plugin.skills.iter().any(is_shipped)
            })
        };
        let bare = catalog.bare()?.filter(is_apart);
        catalog.plugins.extend(bare);
        Ok(catalog)
    }

    /// The skills below `folder` that are not part of another one there.
    pub fn outermost(&self, folder: &Path) -> impl Iterator<Item = &Located> {
        let is_part = move |found: &Located| {
            let mut above = found.path.ancestors().skip(1).take_while(|above| above.starts_with(folder));
            above.any(|above| self.skill_folders.contains(above))
        };
        self.skills.iter().filter(move |found| found.path.starts_with(folder) && !is_part(found))
    }

    /// The skills of a ref that has no manifest, as one plugin.
    fn bare(&self) -> Result<Option<Layout>> {
        let (tree, top) = (&self.tree, Path::new(""));
        // The agent can load these where they are, so the whole repository goes with them.
        let mut layout = Layout { bare: true, ..Layout::new(FOLDER_NAME, top, Shape::Described) };
        layout.add(Located::inside(tree, top, Path::new(SKILLS))?);
        layout.add(Located::at(tree, top, top)?);
        if !layout.skills.is_empty() {
            layout.add(self.outermost(Path::new(SKILLS)).cloned());
            return Ok(Some(layout));
        }
        let (mut hidden, mut skills): (Vec<_>, Vec<_>) =
            self.outermost(top).cloned().partition(|found| is_for_contributors(top, &found.path));
        if skills.is_empty() && self.remote.is_empty() {
            // Each agent's folder may hold its own copy of one skill.
            hidden.sort_by_key(|found| (found.skill.name.clone(), !found.path.starts_with(".claude")));
            hidden.dedup_by(|a, b| a.skill.name == b.skill.name);
            skills = hidden;
        }
        Ok((!skills.is_empty()).then(|| Layout::gathered(skills)))
    }

    /// A skill that no plugin need load, such as a sample.
    pub(super) fn any_skill_folder(&self) -> Option<&PathBuf> {
        self.skill_folders.iter().find(|folder| !folder.ends_with(OWN_SKILL))
    }

    /// Whether there is nothing here that the user could mean to test.
    pub fn is_blank(&self) -> bool {
        self.plugins.is_empty() && self.remote.is_empty() && self.any_skill_folder().is_none()
    }

    /// The skills that plugins load, and then all the others.
    pub fn every_skill(&self) -> impl Iterator<Item = &Located> {
        self.plugins.iter().flat_map(|plugin| &plugin.skills).chain(&self.skills)
    }
}
