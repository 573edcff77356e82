//! The edit under test: how the export and instructions of one arm differ from those of another.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::{self, Line};
use crate::plan::{Arm, Plan};
use crate::secret::Veil;
use crate::store::Store;

/// Past this much text, files are only named, and past this many, only counted.
const MAX_BYTES: usize = 200_000;
const MAX_FILES: usize = 200;

pub struct Edit {
    /// Instructions first, and then skills.
    pub files: Vec<Edited>,
    pub more_files: usize,
}

pub struct Edited {
    pub path: String,
    /// `new`, `changed` or `removed`.
    pub change: &'static str,
    /// The error completes "not shown, as it is ...".
    pub lines: Result<Vec<Line>, &'static str>,
}

fn change<T>(old: Option<T>, new: Option<T>) -> &'static str {
    match (old, new) {
        (None, _) => "new",
        (_, None) => "removed",
        _ => "changed",
    }
}

/// `None` if they are the same.
fn instructions(against: &Arm, arm: &Arm, veil: &Veil) -> Option<Edited> {
    let (old, new) = (against.instruction_text(), arm.instruction_text());
    let named = arm.instructions.as_ref().or(against.instructions.as_ref()).filter(|_| old != new)?;
    let [before, after] = [old, new].map(|text| veil.shown(text.unwrap_or_default()));
    let path = format!("{} (instructions)", veil.shown(&named.path));
    Some(Edited { path, change: change(old, new), lines: Ok(diff::lines(&before, &after)) })
}

impl Edit {
    /// Of the headline's arms. `None` if there is no headline, or the batch has lost a manifest.
    pub fn read(store: &Store, plan: &Plan, veil: &Veil) -> Option<Edit> {
        let &(arm, against) = plan.pairs().first()?;
        // What each path holds.
        let entries = |name: &str| -> Option<BTreeMap<String, String>> {
            let arm = plan.arm(name)?;
            let manifest = if arm.export.is_some() { store.manifest(arm).ok()?? } else { Default::default() };
            let own = manifest.entries.into_iter().filter(|entry| !entry.implied);
            Some(own.map(|entry| (entry.path, format!("{:?} {}", entry.kind, entry.digest))).collect())
        };
        let (new, old) = (entries(arm)?, entries(against)?);
        let differing = new.keys().chain(old.keys()).filter(|&path| new.get(path) != old.get(path));
        let paths: BTreeSet<_> = differing.map(|path| (!path.ends_with("SKILL.md"), path)).collect();

        let text = |arm: &str, path: Option<&String>| {
            let Some(path) = path else { return Ok(String::new()) };
            match store.export(arm).join(path) {
                file if !file.parent().is_some_and(|folder| store.holds(folder)) => Err("not in the batch"),
                file if file.is_symlink() => {
                    Ok(format!("a link to {}", file.read_link().map_err(|_| "unreadable")?.display()))
                }
                file => diff::text_of(&file),
            }
            .map(|text| veil.shown(&text))
        };
        let mut room = MAX_BYTES;
        let edited = |&(_, path): &(bool, &String)| {
            let (new, old) = (new.get(path).and(Some(path)), old.get(path).and(Some(path)));
            let change = change(old, new);
            let lines = text(against, old).and_then(|old| {
                let lines = diff::lines(&old, &text(arm, new)?);
                let size = lines.iter().flat_map(|line| &line.pieces).map(|(_, text)| text.len() + 20).sum();
                room = room.checked_sub(size).ok_or("more than the page has room for")?;
                Ok(lines)
            });
            Edited { path: veil.shown(path), change, lines }
        };
        let files = instructions(plan.arm(against)?, plan.arm(arm)?, veil).into_iter();
        let files = files.chain(paths.iter().take(MAX_FILES).map(edited)).collect();
        Some(Edit { files, more_files: paths.len().saturating_sub(MAX_FILES) })
    }
}
