//! Writing a promoted champion into the checkout: all of it or none, and only over what the search began from.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::files::{self, Files};
use super::rubric::Rubric;
use super::{Finding, Optimization, Target};
use crate::error::{Result, refuse};
use crate::fs::{self, Draft};
use crate::id::sha256;
use crate::import;
use crate::plan::{Plan, criteria};
use crate::search::Search;
use crate::task::Task;
use crate::text::some_of;

/// What `apply` did, or would do.
pub struct Applied {
    /// In the repository. None is left if the champion was there already.
    pub files: Vec<PathBuf>,
    pub diff: String,
}

/// The hash of each file that the search began from, and the champion's edits, by path in the repository.
fn stakes(
    target: &Target,
    champion: &Files,
) -> (BTreeMap<PathBuf, String>, BTreeMap<PathBuf, Option<String>>) {
    let (hashes, edits, place) = match target {
        Target::Body(skill) | Target::Description(skill) => {
            (skill.hashes.clone(), files::edits(&skill.saved, champion), &*skill.place)
        }
        Target::Rubric(rubric) => (
            rubric.saved.iter().map(|(path, text)| (path.into(), sha256(text))).collect(),
            rubric.edits(champion),
            Path::new(""),
        ),
    };
    (hashes, edits.into_iter().map(|(name, text)| (place.join(name), text)).collect())
}

/// An importer takes some wordings for a kind of check, or for a negation, and the search did not try them so.
fn vet_reading(rubric: &Rubric, plan: &Plan, champion: &Files, root: &Path) -> Result<()> {
    let suites: Vec<PathBuf> = rubric.suites.iter().map(|suite| root.join(suite)).collect();
    let read =
        import::load(&suites, &import::Options { prompt_var: rubric.prompt_var.clone(), tolerant: true });
    let read = read.or_else(|error| {
        refuse!("nothing was written, as the suite could not be read with the new sentences: {error}")
    })?;
    let asked = |task: &Task| -> Vec<_> {
        criteria(task)
            .map(|(check, criterion)| (criterion.text.trim().to_owned(), check.negated, check.unscored))
            .collect()
    };
    for task in &plan.tasks {
        let now = read.tasks.iter().find(|sourced| sourced.task.id == task.id);
        if now.is_none_or(|now| asked(&now.task) != asked(&rubric.reworded(task.clone(), champion))) {
            refuse!(
                "nothing was written, as {} would not be read as the search tried it; copy the sentences from the report by hand",
                task.id
            );
        }
    }
    Ok(())
}

/// A file may be as it was, or as the champion has it, so that an `apply` that was killed can be finished.
pub fn apply(
    search: &Search<Optimization>,
    finding: &Finding,
    root: &Path,
    dry_run: bool,
) -> Result<Applied> {
    let Some(champion) = search.champion().filter(|_| finding.promoted) else {
        refuse!("this search has promoted nothing, so there is nothing to apply\n{}", finding.headline);
    };
    let (target, champion) = (&search.terms.brief.target, search.candidates().swap_remove(champion).files);
    let (hashes, mut edits) = stakes(target, &champion);
    // A search may be a stranger's.
    let is_plain =
        |step: Component| matches!(step, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    if target.vetted(&champion, true, None).is_err()
        || !edits.keys().chain(hashes.keys()).all(|path| path.components().all(is_plain))
    {
        return Err(search.damaged());
    }
    let now = |path: &Path| {
        root.join(path).symlink_metadata().ok().map(|_| fs::sha256(&root.join(path)).unwrap_or_default())
    };
    let is_done = |path: &Path, text: &Option<String>| now(path) == text.as_ref().map(sha256);
    let is_touched = |path: &&PathBuf| {
        now(path).as_ref() != hashes.get(*path) && !edits.get(*path).is_some_and(|text| is_done(path, text))
    };
    let mut touched: Vec<_> =
        hashes.keys().chain(edits.keys()).filter(is_touched).map(|path| path.display().to_string()).collect();
    touched.sort();
    touched.dedup();
    if !touched.is_empty() {
        refuse!(
            "nothing was written, as these have changed since the search began: {}\nPut them back as they were, search again, or take the diff from {} by hand",
            some_of(&touched),
            search.store.report().display()
        );
    }
    edits.retain(|path, text| !is_done(path, text));
    let applied =
        Applied { files: edits.keys().cloned().collect(), diff: finding.diff.clone().unwrap_or_default() };
    edits.iter().try_for_each(|(path, _)| fs::standing(root, path, "").map(drop))?;
    if dry_run {
        return Ok(applied);
    }
    let mut draft = Draft::default();
    for (path, text) in &edits {
        match text {
            Some(text) => draft.write(root, path, text)?,
            None => draft.remove(root, path)?,
        }
    }
    if let Some(rubric) = target.rubric() {
        vet_reading(rubric, &search.terms.plan, &champion, root)?;
    }
    draft.keep();
    Ok(applied)
}
