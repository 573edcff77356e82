//! The suites in a folder or a working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::detect::{self, Format, GLANCE, is_data, is_evals_folder};
use super::keys::{has_any, is_blank};
use super::tree::{SKILL_FILE, Tree};
use crate::{data, fs, task};

const DEPENDENCIES: &[&str] =
    &[".git", "node_modules", "vendor", ".venv", "venv", "site-packages", "target", "third_party"];
const DECOYS: &[&str] = &[
    "fixture",
    "fixtures",
    "__fixtures__",
    "testdata",
    "test-data",
    "test-fixtures",
    "mocks",
    "mock-skills",
    "template",
    "templates",
    "examples",
    "assets",
    "references",
    "results",
    "outputs",
    "baseline",
    "dist",
];

pub enum Found {
    /// A task file of version 1 or 2.
    Ours,
    Other(Format, Value),
    CaseFolder,
    Harbor,
    /// It is meant to be a suite, and this says what is wrong.
    Broken(String),
}

/// Whether a file, given below `root`, is a sample, a saved copy or a dependency's.
pub fn is_decoy(root: &Path, file: &Path) -> bool {
    let (mut folder, mut in_evals, mut previous) = (root.to_owned(), false, "");
    for name in file.parent().into_iter().flatten().filter_map(|name| name.to_str()) {
        folder.push(name);
        let is_skill = || folder.join(SKILL_FILE).exists();
        let suspect = DEPENDENCIES.contains(&name)
            || DECOYS.contains(&name)
            || name.ends_with("-workspace")
            || name.starts_with("iteration-");
        // A real skill or case may have any name.
        let is_real =
            || previous == "skills" && is_skill() || is_evals_folder(previous) && is_case_folder(&folder);
        if suspect && !is_real() || in_evals && (name == "files" || is_skill()) {
            return true;
        }
        in_evals |= is_evals_folder(name) && !is_skill();
        previous = name;
    }
    false
}

/// What is at a path that the user named, or that a search came upon. `below` is the part of it
/// that may say that it holds evals.
pub fn identify(path: &Path, source: &str, below: Option<&Path>) -> Option<Found> {
    if path.is_dir() {
        let is_harbor = path.join("task.toml").is_file() && path.join("instruction.md").is_file();
        return if is_harbor {
            Some(Found::Harbor)
        } else {
            is_case_folder(path).then_some(Found::CaseFolder)
        };
    }
    let (by_name, expected) = (detect::is_named_as_suite(path), below.is_none_or(detect::is_expected));
    let mut bytes = fs::read_up_to(path, GLANCE as u64).ok()?;
    if !expected && !detect::is_worth_parsing(&bytes) {
        return None;
    } else if bytes.len() == GLANCE {
        bytes = fs::read_up_to(path, data::MAX_BYTES as u64 + 1).ok()?;
    }

    let parsed = data::parse(source, &bytes);
    match parsed.map(|value| (detect::format(&value, expected), value)) {
        Ok((Some(Format::Results), _)) if below.is_some() => None,
        // skill-creator saves each case again, beside its outputs.
        Ok(_) if below.is_some() && path.ends_with("eval_metadata.json") => None,
        Ok((Some(format), value)) => Some(Found::Other(format, value)),
        _ if task::is_task_file(path, &bytes) => Some(Found::Ours),
        Ok((None, value)) if by_name && (is_blank(&value) || value["evals"].is_array()) => {
            Some(Found::Other(Format::Cases, value))
        }
        // A version 1 file with a fault gets that reader's messages.
        Ok((_, value))
            if by_name || below.is_none() && !has_any(&value, &["schema_version", "prompt", "checks"]) =>
        {
            Some(Found::Broken(unknown(source)))
        }
        Ok(_) => None,
        Err(why) => {
            let is_meant = by_name || expected && names_checks(&bytes);
            is_meant.then_some(Found::Broken(why))
        }
    }
}

pub fn unknown(source: &str) -> String {
    format!(
        "{source}: no case was found in it; a case needs a `prompt`, and `assertions` or an `expected_output`"
    )
}

fn names_checks(bytes: &[u8]) -> bool {
    let keys =
        ["assertions", "expectations", "expected_behavior", "should_trigger", "taskDescription", "assert:"];
    keys.iter().any(|key| memchr::memmem::find(bytes, key.as_bytes()).is_some())
}

fn is_case_folder(folder: &Path) -> bool {
    let has_graders = folder.join("graders").is_dir();
    let says = |key: &str| {
        fs::read_up_to(&folder.join("case.yaml"), GLANCE as u64)
            .is_ok_and(|bytes| crate::text::decode(&bytes).is_ok_and(|text| text.contains(key)))
    };
    let in_evals = folder.parent().is_some_and(|parent| parent.ends_with("evals"));
    folder.join("prompt.md").is_file() && (has_graders || in_evals && folder.join("case.yaml").is_file())
        || has_graders && folder.join("case.yaml").is_file()
        || says("graders") && (says("schema_version") || says("execution"))
}

/// The files and folders below `folder` that could be suites, in order. Links are not followed.
pub fn candidates(folder: &Path, tree: &Tree) -> Vec<PathBuf> {
    let is_part =
        |file: &Path| ["prompt.md", "case.yaml", "task.toml"].iter().any(|name| file.ends_with(name));
    let listed =
        tree.files().into_iter().flatten().filter_map(|file| file.strip_prefix(tree.below(folder)).ok());
    let mut files: Vec<PathBuf> = listed.map(Path::to_owned).collect();
    if files.iter().all(|file| file.as_os_str().is_empty()) {
        // Outside a repository, or in a folder that git ignores and the user named.
        let enter = |entry: &fs::Entry| !DEPENDENCIES.iter().any(|name| entry.path.ends_with(name));
        files = fs::walk(folder, enter).map(|entry| entry.relative).collect();
    }
    let visible = |file: &Path| !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    files.retain(|file| (is_data(file) || is_part(file)) && visible(file) && !is_decoy(folder, file));
    let real = files
        .iter()
        .map(|file| folder.join(file))
        .filter(|file| file.canonicalize().is_ok_and(|real| real == *file));
    let paths = real.map(|file| file.parent().filter(|_| is_part(&file)).unwrap_or(&file).to_owned());
    paths.collect::<BTreeSet<_>>().into_iter().collect()
}
