//! From paths to tasks, whatever their format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::case::unused;
use super::detect::{is_data, is_evals_folder, is_named_as_suite};
use super::find::{self, Found};
use super::site::{Site, slug};
use super::tree::{SKILL_FILE, Tree};
use super::{Options, plugin_eval};
use crate::error::{Error, Result};
use crate::task::{self, Sourced};
use crate::text::some_of;
use crate::{fs, id};

#[derive(Default)]
pub struct Loaded {
    /// Real paths, from which `load` gives the same tasks again. None holds a skill.
    pub suites: Vec<PathBuf>,
    pub tasks: Vec<Sourced>,
    /// Files that a search took for suites, but that cannot be read.
    pub broken: Vec<String>,
    /// What a search recognised, and passed over.
    pub warnings: Vec<String>,
}

/// Reads the files and folders that the user named.
pub fn load(paths: &[PathBuf], options: &Options) -> Result<Loaded> {
    let mut loader = Loader::new(options);
    paths.iter().try_for_each(|path| loader.named(path))?;
    loader.finish()
}

/// Reads every suite in a working tree.
pub fn discover(root: &Path, options: &Options) -> Result<Loaded> {
    let (mut loader, root) = (Loader::new(options), fs::resolve(root)?);
    let here = fs::resolve(Path::new("."))?;
    let shown = here.strip_prefix(&root).map_or(root.clone(), |below| below.iter().map(|_| "..").collect());
    loader.search(&root, &shown);
    loader.finish()
}

/// The files of a repository, outside `but`, whose names alone say that they are suites. None is opened.
pub fn named_suites(root: &Path, but: &Path) -> Vec<String> {
    let tree = Tree::new(root.to_owned());
    let named = tree.files().into_iter().flatten().filter(|file| is_named_as_suite(file) && is_data(file));
    let real = named
        .filter(|file| !file.starts_with(but) && !find::is_decoy(root, file) && root.join(file).is_file());
    real.map(|file| file.display().to_string()).collect()
}

struct Loader<'a> {
    options: &'a Options,
    trees: BTreeMap<PathBuf, Rc<Tree>>,
    /// Our own files and folders, as the user would name them.
    ours: Vec<PathBuf>,
    /// Those of them that a search found.
    our_sites: Vec<Site>,
    others: Vec<(Site, Vec<Sourced>)>,
    /// Test files that a config takes in, and which must not count again.
    included: BTreeSet<PathBuf>,
    harbor: Vec<String>,
    problems: Vec<String>,
    loaded: Loaded,
}

impl<'a> Loader<'a> {
    fn new(options: &'a Options) -> Loader<'a> {
        let (ours, our_sites, others, harbor, problems) = Default::default();
        let (trees, included, loaded) = Default::default();
        Loader { options, trees, ours, our_sites, others, included, harbor, problems, loaded }
    }

    fn tree(&mut self, path: &Path) -> Rc<Tree> {
        let root = Tree::root_of(path.parent().filter(|_| !path.is_dir()).unwrap_or(path));
        self.trees.entry(root.clone()).or_insert_with(|| Rc::new(Tree::new(root))).clone()
    }

    fn named(&mut self, path: &Path) -> Result<()> {
        let real = fs::resolve(path)?;
        let is_part =
            ["case.yaml", "prompt.md", "task.toml", "instruction.md"].iter().any(|name| real.ends_with(name));
        if let Some(folder) = path
            .parent()
            .filter(|_| is_part && real.parent().is_some_and(|f| find::identify(f, "", None).is_some()))
        {
            return self.named(if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
        }
        let source = shown(path);
        match find::identify(&real, &source, None) {
            Some(found) => {
                if let Err(problem) = self.take(found, real.clone(), source) {
                    self.problems.push(problem);
                }
            }
            None if real.is_dir() && !is_version_1_folder(&real) => {
                let before = self.loaded.suites.len();
                if self.search(&real, path) {
                    if self.holds_only_evals(&real) {
                        self.loaded.suites.splice(before.., [real]);
                    }
                    return Ok(());
                }
                self.ours.push(path.to_owned());
            }
            // It is nothing that we know, and our own reader says best what it lacks.
            None => self.ours.push(path.to_owned()),
        }
        self.loaded.suites.push(real);
        Ok(())
    }

    /// Whether a folder can be hidden whole, with the solutions that may lie beside its suites.
    fn holds_only_evals(&mut self, folder: &Path) -> bool {
        let is_evals = folder.file_name().and_then(|name| name.to_str()).is_some_and(is_evals_folder);
        let is_shipped = |path: &Path| {
            [SKILL_FILE, ".claude-plugin", ".git", "plugin.json"].iter().any(|name| path.ends_with(name))
        };
        !fs::walk(folder, |entry| !is_evals && !entry.path.ends_with("node_modules"))
            .any(|entry| is_shipped(&entry.path))
    }

    /// Whether anything was found. `named` is how the user would name `folder`.
    fn search(&mut self, folder: &Path, named: &Path) -> bool {
        let (tree, mut any) = (self.tree(folder), false);
        let mut case_folder: Option<PathBuf> = None;
        for path in find::candidates(folder, &tree) {
            if case_folder.as_ref().is_some_and(|case| path.starts_with(case)) {
                continue;
            }
            let source = shown(&named.join(path.strip_prefix(folder).unwrap_or(&path)));
            let hint = path.strip_prefix(if folder == tree.root && tree.files().is_some() {
                folder
            } else {
                tree.root.parent().unwrap_or(folder)
            });
            let Some(found) = find::identify(&path, &source, Some(hint.unwrap_or(&path))) else { continue };
            any = true;
            if path.is_dir() {
                case_folder = Some(path.clone());
            } else if matches!(found, Found::Ours) {
                self.our_sites.push(Site::new(path.clone(), source.clone(), tree.clone()));
            }
            match self.take(found, path.clone(), source) {
                Ok(()) => self.loaded.suites.push(path),
                Err(problem) => self.loaded.broken.push(problem),
            }
        }
        any
    }

    fn take(&mut self, found: Found, path: PathBuf, source: String) -> Result<(), String> {
        if self.others.iter().any(|(site, _)| site.path == path) {
            return Ok(());
        }
        let tree = self.tree(&path);
        let site = || Site::new(path, source.clone(), tree);
        match found {
            Found::Ours => {
                let file = PathBuf::from(&source);
                if self.options.tolerant {
                    task::load(std::slice::from_ref(&file)).map_err(|error| error.to_string())?;
                }
                self.ours.push(file);
            }
            Found::Harbor => self.harbor.push(source.clone()),
            Found::Broken(why) => return Err(why),
            Found::CaseFolder => {
                let site = site();
                let tasks = vec![plugin_eval::read(&site)?];
                self.others.push((site, tasks));
            }
            Found::Other(format, value) => {
                let site = site();
                let read = super::read(format, &site, &value, self.options)?;
                self.included.extend(read.included.into_iter().filter(|file| *file != site.path));
                self.others.push((site, read.tasks));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded> {
        Error::from_problems(self.problems)?;
        let mut tasks = task::load(&self.ours)?;
        for Sourced { source, origin, .. } in &mut tasks {
            let skill =
                self.our_sites.iter().find(|site| site.source == *source).and_then(|site| site.skill.clone());
            (origin.skill, origin.skill_folder) =
                skill.map_or((None, None), |skill| (Some(skill.name), skill.folder));
        }
        self.others.retain(|(site, _)| !self.included.contains(&site.path));
        name_apart(&mut tasks, self.others);
        if !self.harbor.is_empty() {
            self.loaded.warnings.push(format!(
                "{}: a Harbor task needs a container, which is not supported; run it with Harbor, or write it as a task with a `command` check",
                some_of(&self.harbor)
            ));
        }
        if tasks.is_empty() {
            Error::from_problems([self.loaded.broken.clone(), self.loaded.warnings.clone()].concat())?;
        }
        Ok(Loaded { tasks, ..self.loaded })
    }
}

/// Adds the imported tasks. Where files share an id, each takes its path for a prefix, so that no id depends on their order.
fn name_apart(tasks: &mut Vec<Sourced>, others: Vec<(Site, Vec<Sourced>)>) {
    let mut taken: BTreeSet<String> = tasks.iter().map(|sourced| sourced.task.id.clone()).collect();
    let mut files: BTreeMap<String, usize> = taken.iter().map(|id| (id.clone(), 1)).collect();
    for (_, found) in &others {
        for id in found.iter().map(|sourced| &sourced.task.id).collect::<BTreeSet<_>>() {
            *files.entry(id.clone()).or_default() += 1;
        }
    }
    for (site, found) in others {
        let clashes = found.iter().any(|sourced| files[&sourced.task.id] > 1);
        let place = site.tree.below(&site.path).with_extension("");
        let parts = place
            .iter()
            .map(|part| part.to_string_lossy())
            .filter(|part| !is_evals_folder(part) && part != "skills");
        let mut prefix = parts.map(|part| slug(&part)).collect::<Vec<_>>().join("/");
        if id::folder_name(&prefix).len() > 120 {
            prefix = format!("{}-{}", site.label(), id::short(&id::sha256(&prefix)));
        }
        for mut sourced in found {
            let id = &mut sourced.task.id;
            if clashes && !prefix.is_empty() {
                *id = format!("{prefix}/{}", id.rsplit('/').next().unwrap_or_default());
            }
            *id = unused(id, |id| taken.contains(id));
            taken.insert(id.clone());
            tasks.push(sourced);
        }
    }
}

/// Such a folder is read as it always was: every `*.json` in it, and nothing below.
fn is_version_1_folder(folder: &Path) -> bool {
    fs::walk(folder, |_| false).filter(|entry| is_data(&entry.path)).any(|entry| {
        let bytes = fs::read_up_to(&entry.path, crate::data::MAX_BYTES as u64).unwrap_or_default();
        let parsed = crate::data::parse(&entry.relative.to_string_lossy(), &bytes);
        parsed.is_ok_and(|value| value["schema_version"] == 1 && value.get("checks").is_some())
    })
}

fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let below = path.strip_prefix(here).or_else(|_| path.strip_prefix(".")).ok();
    let parts: PathBuf =
        below.filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).components().collect();
    parts.display().to_string()
}
