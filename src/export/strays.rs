//! What belongs to a suite but may lie outside its folder: verifiers, solutions, outputs and backups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid};

use super::layout::SKILL_FILE;
use super::tree::{Content, Node, Tree, has_extension, last_name, parent};
use crate::fs;
use crate::task::v2::verifier_sources;

const SOLUTION_FOLDERS: [&str; 3] = ["solutions", "solution", "targets"];
/// A skill that teaches how to write evals may ship an `evals.json.template` in one of these.
const SHIPPED_FOLDERS: [&str; 4] = ["assets", "references", "templates", "examples"];
/// Shorter files can be alike by chance.
const MIN_COPY_BYTES: usize = 32;
const MAX_TASK_BYTES: u64 = 1 << 20;

/// What the suite files of every ref say of other paths.
#[derive(Default)]
pub struct Strays {
    files: BTreeSet<PathBuf>,
    by_length: BTreeMap<u64, BTreeSet<Vec<u8>>>,
    objects: BTreeSet<String>,
    solutions: BTreeSet<PathBuf>,
    /// As they were written, with any `..` or link.
    verifiers: BTreeSet<PathBuf>,
}

impl Strays {
    pub fn add(&mut self, path: &Path, bytes: Vec<u8>, has_solutions: bool) {
        self.add_verifiers(path, &bytes);
        self.files.insert(path.to_owned());
        if has_solutions {
            self.solutions.extend(SOLUTION_FOLDERS.map(|name| parent(path).join(name)));
        }
        if bytes.len() >= MIN_COPY_BYTES {
            self.objects.extend(Oid::hash_object(ObjectType::Blob, &bytes).map(|id| id.to_string()));
            self.by_length.entry(bytes.len() as u64).or_default().insert(bytes);
        }
    }

    /// A suite of the batch may be in no ref: git may ignore it, or both refs may be commits.
    pub fn add_from_disk(&mut self, root: &Path, suite: &Path) {
        let inside = fs::walk(suite, |folder| !folder.path.ends_with(".git")).map(|entry| entry.path);
        for file in inside.chain([suite.to_owned()]).filter(|file| is_data(file)) {
            if let (Ok(path), Ok(bytes)) = (file.strip_prefix(root), fs::read_up_to(&file, MAX_TASK_BYTES)) {
                self.add_verifiers(path, &bytes);
            }
        }
    }

    fn add_verifiers(&mut self, path: &Path, bytes: &[u8]) {
        self.verifiers.extend(verifier_sources(path, bytes).iter().map(|from| parent(path).join(from)));
    }

    /// The verifiers' files and folders, and what links among them lead to.
    pub fn verifiers(&self, tree: &Tree) -> Vec<PathBuf> {
        let mut found: Vec<PathBuf> = self.verifiers.iter().filter_map(|path| tree.real(path)).collect();
        let links =
            found.iter().flat_map(|real| tree.below(real)).filter(|(_, node)| matches!(node, Node::Link(_)));
        let targets: Vec<PathBuf> = links.filter_map(|(link, _)| tree.real(link)).collect();
        found.extend(targets);
        found
    }

    /// Solutions, the workspaces of the skills with these `names`, and copies of suites.
    pub fn others(&self, tree: &Tree, names: &BTreeSet<&str>) -> BTreeSet<PathBuf> {
        let is_stray = |folder: &&Path| {
            self.solutions.contains(*folder)
                || last_name(folder).strip_suffix("-workspace").is_some_and(|skill| names.contains(skill))
        };
        let mut found = BTreeSet::new();
        for (path, node) in tree.below(Path::new("")) {
            found.extend(path.ancestors().skip(1).filter(is_stray).map(Path::to_owned));
            if !path.ends_with(SKILL_FILE) && self.is_copy(node) {
                found.insert(path.to_owned());
            }
        }
        found
    }

    fn is_copy(&self, node: &Node) -> bool {
        match node {
            Node::File(_, Content::Blob(_, object)) => self.objects.contains(object),
            Node::File(_, Content::Disk(file)) => {
                let alike = file.metadata().ok().and_then(|meta| self.by_length.get(&meta.len()));
                alike.is_some_and(|suites| fs::read(file).is_ok_and(|bytes| suites.contains(&bytes)))
            }
            _ => false,
        }
    }

    /// Such as `t.yaml.bak`, `t.yaml~`, `#t.yaml#` or `.t.yaml.swp`.
    pub fn is_backup(&self, path: &Path) -> bool {
        let name = last_name(path).trim_start_matches(['.', '#', '_']);
        let is_shipped = || path.iter().any(|part| SHIPPED_FOLDERS.iter().any(|folder| part == *folder));
        let mut originals = name.match_indices(['.', '~', '#', '-', '_', ' ']).map(|(end, _)| &name[..end]);
        originals.any(|original| {
            self.files.contains(&parent(path).join(original)) || original == "evals.json" && !is_shipped()
        })
    }
}

pub fn is_data(path: &Path) -> bool {
    has_extension(path, &["json", "jsonc", "jsonl", "yaml", "yml"])
}
