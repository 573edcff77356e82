//! What no arm may have: suites, their solutions and saved results.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::catalog::Catalog;
use super::held::{self, Known};
use super::layout::SKILL_FILE;
use super::plugin::MANIFEST;
use super::reports::{is_report, may_be_report};
use super::strays::{Strays, is_data};
use super::tree::{Node, has_extension, last_name, parent, shown};
use crate::data;
use crate::import::is_suite_part;
use crate::text::some_of;

/// Only these are read to see if they are part of a suite.
const EXTENSIONS: [&str; 9] = ["json", "jsonc", "jsonl", "yaml", "yml", "md", "toml", "csv", "html"];
const EVAL_FOLDERS: [&str; 6] = ["eval", "evals", "evaluation", "evaluations", "benchmark", "benchmarks"];
/// Deeper in a skill, a folder with one of these names is more likely to be about testing.
const TEST_FOLDERS: [&str; 4] = ["test", "tests", "testing", "__tests__"];
/// Each of these has a folder to itself, with its fixtures and answers.
const CASE_FILES: [&str; 7] =
    ["prompt.md", "case.yaml", "case.yml", "eval.yaml", "eval.yml", "task.toml", "grading.json"];

/// The same paths are kept out of every ref, so that an edit to a suite makes no two exports differ.
pub struct Withheld {
    paths: BTreeSet<PathBuf>,
    /// Of files that a skill may miss, or that should have been withheld and cannot be.
    pub warnings: Vec<String>,
    /// The files that were searched, which the exports then need not read.
    _read: Vec<Arc<Known>>,
}

impl Withheld {
    /// Whether a file with this path in a skill's folder might be withheld. One that `is_new` may be in a folder that is.
    pub fn would_take(path: &Path, bytes: &[u8], is_new: bool) -> bool {
        let is_for_suites =
            |folder: &Path| EVAL_FOLDERS.iter().chain(&TEST_FOLDERS).any(|name| last_name(folder) == *name);
        is_new && path.ancestors().skip(1).any(is_for_suites)
            || may_be_report(path) && is_report(bytes)
            || may_be_suite(path) && is_suite_part(path, bytes)
    }

    /// `suites` are those of the batch, as absolute paths.
    pub fn find(catalogs: &[&Catalog], suites: &[PathBuf]) -> Withheld {
        let homes: BTreeSet<&Path> = catalogs.iter().flat_map(|catalog| homes(catalog)).collect();
        // Tasks that sit among a plugin's own files go one by one, and their folder stays.
        let needed: BTreeSet<&Path> = homes.iter().flat_map(|home| home.ancestors()).collect();
        let names: BTreeSet<&str> = catalogs
            .iter()
            .flat_map(|catalog| catalog.every_skill())
            .flat_map(|found| found.skill.names())
            .collect();
        let (mut withheld, mut strays) = (BTreeSet::new(), Strays::default());
        if let Some(catalog) = catalogs.first() {
            let root = &catalog.tree.source.repo.root;
            suites
                .iter()
                .filter(|suite| suite.starts_with(root))
                .for_each(|suite| strays.add_from_disk(root, suite));
        }
        let mut read = Vec::new();
        for Catalog { tree, .. } in catalogs {
            let searched =
                || tree.below(Path::new("")).filter(|(path, _)| may_be_suite(path) || may_be_report(path));
            let files = searched().filter_map(|(path, node)| {
                if let Node::File(_, content) = node { Some((path, content)) } else { None }
            });
            read.extend(held::read_ahead(files.collect()));
            let named = suites.iter().filter_map(|suite| suite.strip_prefix(&tree.source.repo.root).ok());
            withheld.extend(named.filter(|suite| !needed.contains(suite)).map(Path::to_owned));
            for (path, node) in searched() {
                let bytes = match node {
                    // A file that cannot be read stops any export that has it.
                    Node::File(_, content) => tree.reader.read(path, content).unwrap_or_default(),
                    _ => Vec::new(),
                };
                if is_report(&bytes) {
                    withheld.insert(path.to_owned());
                }
                if !may_be_suite(path) || !is_suite_part(path, &bytes) {
                    continue;
                }
                let is_native = is_version_1(path, &bytes);
                let goes_too = |folder: &&Path| {
                    let (name, holds_it) = (last_name(folder), *folder == parent(path));
                    // A version 1 task is whole in itself, and the digests of stored batches rest on this rule.
                    if is_native {
                        return holds_it && name == "evals";
                    }
                    let last_word = name.rsplit(['-', '_', '.']).next().unwrap_or(name);
                    EVAL_FOLDERS.contains(&last_word)
                        || name.ends_with("-workspace")
                        || TEST_FOLDERS.contains(&name) && homes.contains(parent(folder))
                        || names.contains(name)
                        || holds_it && CASE_FILES.contains(&last_name(path))
                };
                let folders = path.ancestors().skip(1).take_while(|folder| !needed.contains(folder));
                withheld.insert(folders.filter(goes_too).last().unwrap_or(path).to_owned());
                if is_data(path) {
                    strays.add(path, bytes, !is_native);
                }
            }
        }
        for Catalog { tree, .. } in catalogs {
            let paths = tree.below(Path::new("")).map(|(path, _)| path);
            withheld.extend(paths.filter(|path| strays.is_backup(path)).map(Path::to_owned));
        }
        let mut withheld = Withheld { paths: withheld, warnings: Vec::new(), _read: read };

        let verifiers = catalogs.iter().flat_map(|catalog| strays.verifiers(&catalog.tree));
        let (vital, verifiers): (BTreeSet<_>, BTreeSet<_>) = verifiers.partition(|path| {
            needed.contains(path.as_path())
                || homes.iter().any(|home| [SKILL_FILE, MANIFEST].iter().any(|file| home.join(file) == *path))
        });
        withheld.warn(&vital, "is a verifier's, but the arms need it, so the agent can read it");
        withheld.add(
            catalogs,
            verifiers,
            "is a verifier's, so no arm has it; if the skill needs it, give the verifier its own copy",
        );
        let others = catalogs.iter().flat_map(|catalog| strays.others(&catalog.tree, &names));
        let others = others.filter(|path| !needed.contains(path.as_path())).collect();
        withheld.add(catalogs, others, "looks like a suite's solutions, outputs or copy, so no arm has it; if the skill needs it, rename or change it");
        withheld
    }

    /// Withholds `paths`, and says so of those that are in a skill, or that a skill links to or names.
    fn add(&mut self, catalogs: &[&Catalog], mut paths: BTreeSet<PathBuf>, why: &str) {
        paths.retain(|path| !self.has(path));
        let mut missed = BTreeSet::new();
        for catalog in catalogs.iter().filter(|_| !paths.is_empty()) {
            let tree = &catalog.tree;
            for skill in catalog.every_skill() {
                let links = tree.below(&skill.real).filter(|(_, node)| matches!(node, Node::Link(_)));
                let reach: Vec<PathBuf> =
                    links.filter_map(|(link, _)| tree.real(link)).chain([skill.real.clone()]).collect();
                let text = tree.text(&skill.file).ok().flatten().unwrap_or_default();
                let is_used = |path: &&PathBuf| {
                    reach.iter().any(|real| path.starts_with(real) || real.starts_with(path))
                        || text.contains(&format!("/{}", last_name(path)))
                };
                missed.extend(paths.iter().filter(is_used).cloned());
            }
        }
        self.warn(&missed, why);
        self.paths.extend(paths);
    }

    fn warn(&mut self, paths: &BTreeSet<PathBuf>, why: &str) {
        let names: Vec<String> = paths.iter().map(|path| shown(path)).collect();
        let each = if names.len() > 1 { "each of " } else { "" };
        self.warnings.extend((!names.is_empty()).then(|| format!("{each}{} {why}", some_of(&names))));
    }

    pub fn has(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.paths.contains(folder))
    }
}

/// The top of the repository, and the folder of each plugin and skill.
fn homes(catalog: &Catalog) -> impl Iterator<Item = &Path> {
    let loaded = catalog.plugins.iter().flat_map(|plugin| &plugin.skills).map(|found| found.path.as_path());
    let skills = catalog.every_skill().map(|found| found.real.as_path());
    skills
        .chain(loaded)
        .chain(catalog.plugins.iter().map(|plugin| plugin.root.as_path()))
        .chain([Path::new("")])
}

fn may_be_suite(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS) && !path.ends_with(SKILL_FILE)
}

fn is_version_1(path: &Path, bytes: &[u8]) -> bool {
    let name = last_name(path);
    name.to_ascii_lowercase().ends_with(".json")
        && data::parse(name, bytes).is_ok_and(|task| task["schema_version"] == 1)
}
