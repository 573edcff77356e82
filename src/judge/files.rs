//! What the agent changed in its world. Only regular files are opened, and no link is followed.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::Subject;
use super::dossier::Part;
use crate::fs;
use crate::id::sha256;
use crate::plan::criteria;
use crate::task::Content;
use crate::text::{count, decode};

/// Folders of dependencies, builds and caches.
const GENERATED: [&str; 20] = [
    ".cache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nuxt",
    ".pytest_cache",
    ".ruff_cache",
    ".terraform",
    ".tox",
    ".venv",
    "Pods",
    "__pycache__",
    "bower_components",
    "build",
    "dist",
    "node_modules",
    "site-packages",
    "target",
    "vendor",
    "venv",
];
const MAX_ENTRIES: usize = 200_000;

/// At most `most` files, and `room` bytes of each. What is left out is added to `cuts`.
pub fn changed(subject: &Subject, most: usize, room: usize, cuts: &mut Vec<String>) -> Vec<Part> {
    if subject.evidence.aftermath.credential_in.is_some() {
        cuts.push("every file, as the world may hold a credential".to_owned());
        return Vec::new();
    }
    let (before, cwd) = (&subject.evidence.start.snapshot.blobs, Path::new(&subject.task.cwd));
    // What the task itself points into is a deliverable, whatever its folder is called.
    let texts = || criteria(subject.task).map(|(_, criterion)| &criterion.text).chain([&subject.task.prompt]);
    let mut hidden = GENERATED.to_vec();
    hidden.retain(|name| *name == "node_modules" || !texts().any(|text| text.contains(&format!("{name}/"))));
    let is_generated =
        |folder: &Path| hidden.iter().any(|name| folder.ends_with(name)) && !cwd.starts_with(folder);
    let is_skipped = |folder: &Path| folder.ends_with(".git") || is_generated(folder);
    let mut entries = fs::walk(subject.world, |folder| !is_skipped(&folder.relative));
    let (mut parts, mut present, mut more) = (Vec::new(), BTreeSet::new(), 0);
    for entry in entries.by_ref().take(MAX_ENTRIES).filter(|entry| !entry.path.ends_with(".git")) {
        let name = entry.relative.to_string_lossy().into_owned();
        let old = before.get(&name);
        if entry.kind.is_dir() && is_generated(&entry.relative) {
            cuts.push(format!("the folder {name}"));
        } else if entry.kind.is_symlink() && parts.len() < most {
            parts.push(Part::new(format!("{name:?} is a link, which is not followed"), name, String::new()));
        } else if entry.kind.is_file() {
            present.insert(name.clone());
            let size = entry.path.symlink_metadata().map_or(0, |meta| meta.len());
            if old
                .is_some_and(|old| old.size == size && fs::sha256(&entry.path).is_ok_and(|s| s == old.sha256))
            {
                continue;
            } else if parts.len() >= most {
                more += 1;
                continue;
            }
            let verb = if old.is_some() { "changed" } else { "new" };
            let (heading, text) = match ends(&entry.path, size, room as u64) {
                Ok(Some(text)) => (format!("{verb} file {name:?}, {size} bytes"), text),
                found => {
                    let why = if found.is_ok() { "not text" } else { "unreadable" };
                    cuts.push(format!("{name}, which is {why}"));
                    (format!("{verb} file {name:?}, {size} bytes, {why}"), String::new())
                }
            };
            parts.push(Part::new(heading, name.clone(), text));
            // Only of a fixture do we still have the old text.
            parts.extend(subject.task.staging.files.iter().find_map(|fixture| match &fixture.content {
                Content::Text(text) if fixture.path == name && old?.sha256 == sha256(text) => Some(
                    Part::new(format!("{name:?} as it was before"), format!("the old {name}"), text.clone()),
                ),
                _ => None,
            }));
        }
    }
    cuts.extend((more > 0).then(|| count(more, "more changed file")));
    if entries.next().is_some() {
        cuts.push(format!("all but the first {MAX_ENTRIES} names in the world"));
        return parts;
    }
    let is_gone =
        |name: &&String| !present.contains(*name) && !Path::new(name).ancestors().skip(1).any(is_skipped);
    let gone: Vec<String> = before.keys().filter(is_gone).map(|name| format!("{name:?}")).collect();
    if !gone.is_empty() {
        parts.push(Part::new("removed files", "the list of removed files", gone.join("\n")));
    }
    parts
}

/// The text of a file, or of a long one its first and last `room` bytes, which is more than will
/// be kept. `None` if it is not text.
fn ends(path: &Path, size: u64, room: u64) -> io::Result<Option<String>> {
    let (mut file, mut bytes) = (fs::open(path)?, Vec::new());
    file.by_ref().take(room).read_to_end(&mut bytes)?;
    // An even offset, for the sake of UTF-16.
    file.seek(SeekFrom::Start((size.saturating_sub(room) & !1).max(room)))?;
    file.take(room + 1).read_to_end(&mut bytes)?;
    let text = decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Some(text).filter(|text| !text.contains('\0')))
}
