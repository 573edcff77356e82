//! One plugin's place in a ref: its folder, its manifest and the skills that it loads.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::plugin::{FOLDER_NAME, Skill};
use super::tree::{Tree, last_name, parent};
use crate::error::Result;

pub const SKILL_FILE: &str = "SKILL.md";
pub const SKILLS: &str = "skills";

/// A skill in a ref.
#[derive(Clone, Debug)]
pub struct Located {
    pub skill: Skill,
    /// Its folder, as the plugin reaches it.
    pub path: PathBuf,
    /// Its folder, with links followed.
    pub real: PathBuf,
    /// Its SKILL.md, with links followed. Aliases of one skill share it.
    pub file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A folder with a manifest that the agent can read, exported as it is.
    Verbatim,
    /// A folder with a manifest that we write.
    Described,
    /// The same, less every skill that it does not list.
    Listed,
    /// Skills with no plugin round them, each copied to `skills/<name>`.
    Gathered,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub name: String,
    /// Its name in the marketplace, where it has one.
    pub listed_as: Option<String>,
    pub root: PathBuf,
    pub shape: Shape,
    /// Whether no manifest or marketplace names it.
    pub bare: bool,
    pub manifest: Map<String, Value>,
    pub skills: Vec<Located>,
    /// Other paths that lead to those skills.
    pub aliases: Vec<PathBuf>,
    /// Why it cannot be exported, completing "the ref ...". Other plugins of the ref are none the worse.
    pub problem: Option<String>,
}

impl Located {
    /// The skill in `folder`, if there is one. `root` is the plugin's, which lends a skill no name.
    pub fn at(tree: &Tree, root: &Path, folder: &Path) -> Result<Option<Located>> {
        let Some((real, file)) = tree.real(folder).zip(tree.real(&folder.join(SKILL_FILE))) else {
            return Ok(None);
        };
        let name = (folder != root).then(|| last_name(folder));
        let located =
            |text: String| Located { skill: Skill::read(name, &text), path: folder.to_owned(), real, file };
        Ok(tree.text(&folder.join(SKILL_FILE))?.map(located))
    }

    /// The skills directly in `folder`.
    pub fn inside(tree: &Tree, root: &Path, folder: &Path) -> Result<Vec<Located>> {
        let names = tree.children(folder).into_iter().filter(|name| !last_name(name).starts_with('.'));
        names.filter_map(|name| Located::at(tree, root, &folder.join(name)).transpose()).collect()
    }
}

/// A manifest's paths: one, or a list.
pub fn paths(value: Option<&Value>) -> Vec<&str> {
    match value {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        other => other.and_then(Value::as_str).into_iter().collect(),
    }
}

/// `path` from a manifest in `root`, unless it leaves the repository.
pub fn joined(root: &Path, path: &str) -> Option<PathBuf> {
    crate::fs::follow(&root.join(path), true, |_| None, |_| None)
}

impl Layout {
    pub fn new(name: &str, root: &Path, shape: Shape) -> Layout {
        Layout {
            name: name.to_owned(),
            listed_as: None,
            root: root.to_owned(),
            shape,
            bare: false,
            manifest: Map::new(),
            skills: Vec::new(),
            aliases: Vec::new(),
            problem: None,
        }
    }

    pub fn gathered(skills: impl IntoIterator<Item = Located>) -> Layout {
        let mut layout = Layout { bare: true, ..Layout::new(FOLDER_NAME, Path::new(""), Shape::Gathered) };
        layout.add(skills);
        layout
    }

    /// The plugin whose manifest is `file`.
    pub fn of_manifest(tree: &Tree, root: &Path, file: &Path) -> Result<Option<Layout>> {
        let Some(manifest) = tree.json(file)? else { return Ok(None) };
        // The agent does not look for a manifest beside the skills.
        let shape = if parent(file) == root { Shape::Described } else { Shape::Verbatim };
        let mut layout =
            Layout::new(Some(last_name(root)).filter(|n| !n.is_empty()).unwrap_or(FOLDER_NAME), root, shape);
        let manifest = manifest.map_err(|why| layout.problem = Some(why)).unwrap_or_default();
        match manifest["name"].as_str().filter(|name| !name.is_empty()) {
            Some(name) => name.clone_into(&mut layout.name),
            None => layout.fault(format!("has a {} with no \"name\"; add one", file.display())),
        }
        layout.manifest = manifest.as_object().cloned().unwrap_or_default();
        layout.add(Located::inside(tree, root, &root.join(SKILLS))?);
        layout.add_listed(tree, manifest.get(SKILLS), file)?;
        if layout.skills.is_empty() {
            layout.add(Located::at(tree, root, root)?);
        }
        Ok(Some(layout))
    }

    pub fn fault(&mut self, why: String) {
        self.problem.get_or_insert(why);
    }

    /// Counts each skill once, under the path with no link in it if there is one.
    pub fn add(&mut self, skills: impl IntoIterator<Item = Located>) {
        for mut found in skills {
            match self.skills.iter_mut().find(|known| known.file == found.file) {
                None => self.skills.push(found),
                Some(known) if known.path == found.path => {}
                Some(known) => {
                    if found.file == found.path.join(SKILL_FILE) {
                        std::mem::swap(known, &mut found);
                    }
                    // The agent may use either name.
                    known.skill.announced = false;
                    self.aliases.push(found.path);
                }
            }
        }
    }

    /// Adds the skills that a `skills` key in `file` names: each path is a skill, or a folder of them.
    pub fn add_listed(&mut self, tree: &Tree, listed: Option<&Value>, file: &Path) -> Result<()> {
        for text in paths(listed) {
            let path = joined(&self.root, text).map(|path| match path.ends_with(SKILL_FILE) {
                true => parent(&path).to_owned(),
                false => path,
            });
            let inside = path.filter(|path| path.starts_with(&self.root));
            let Some(path) = inside.as_ref().filter(|path| tree.real(path).is_some()) else {
                let leaves = inside.is_none_or(|path| tree.follow_within(Path::new(""), &path).is_none());
                let what = if leaves { "leads out of the plugin" } else { "is not there" };
                self.fault(format!(
                    "has a {} that lists the skill {text}, which {what}; correct the path, or add its files to git",
                    file.display()
                ));
                continue;
            };
            let found = match Located::at(tree, &self.root, path)? {
                Some(skill) => vec![skill],
                None => Located::inside(tree, &self.root, path)?,
            };
            self.add(found);
        }
        Ok(())
    }

    pub fn is_named(&self, name: &str) -> bool {
        !self.bare && (self.name == name || self.listed_as.as_deref() == Some(name))
    }

    /// The same plugin with only some of its skills.
    pub fn narrowed(&self, wanted: impl Fn(&Located) -> bool) -> Layout {
        let skills: Vec<Located> = self.skills.iter().filter(|found| wanted(found)).cloned().collect();
        if skills.len() == self.skills.len() {
            return self.clone();
        }
        Layout { shape: if self.bare { Shape::Gathered } else { Shape::Listed }, skills, ..self.clone() }
    }

    pub fn renamed(mut self, name: &str) -> Layout {
        if self.shape == Shape::Verbatim && self.name != name {
            self.shape = Shape::Described;
        }
        name.clone_into(&mut self.name);
        self
    }

    /// The manifest to write, given where the skills are in the export.
    pub fn description(&self, tree: &Tree, folders: &[PathBuf]) -> Value {
        let listed = |path: &Path| format!("./{}", path.display());
        let mut manifest = self.manifest.clone();
        manifest.insert("name".to_owned(), self.name.clone().into());
        manifest.shift_remove(SKILLS);
        // Unasked, the agent loads `skills/*`, or with no such folder a skill at the root.
        let is_alone = |folder: &Path| {
            folder.as_os_str().is_empty()
                && folders.len() == 1
                && tree.real(&self.root.join(SKILLS)).is_none()
        };
        let extra = folders.iter().filter(|folder| parent(folder) != Path::new(SKILLS) && !is_alone(folder));
        let extra: Vec<String> = extra.map(|folder| listed(folder)).collect();
        if !extra.is_empty() {
            manifest.insert(SKILLS.to_owned(), json!(extra));
        }
        // Manifests for other agents name a folder of subagents, which this one refuses.
        if let Some(agents) = manifest.get_mut("agents") {
            let files = |text: &str| match text.ends_with(".md") {
                true => vec![text.to_owned()],
                false => {
                    let folder = joined(Path::new(""), text).unwrap_or_default();
                    let names = tree.children(&self.root.join(&folder)).into_iter();
                    names
                        .filter(|name| last_name(name).ends_with(".md"))
                        .map(|name| listed(&folder.join(name)))
                        .collect()
                }
            };
            *agents = paths(Some(agents)).into_iter().flat_map(files).collect();
        }
        Value::Object(manifest)
    }
}
