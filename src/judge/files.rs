//! The changed files, as the judge reads them.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::Subject;
use super::dossier::Part;
use crate::fs;
use crate::text::{count, decode};
use crate::world::{Change, Changes};

/// At most `most` files, and `room` bytes of each. What is left out is added to `cuts`.
pub fn changed(subject: &Subject, most: usize, room: usize, cuts: &mut Vec<String>) -> Vec<Part> {
    if subject.evidence.aftermath.credential_in.is_some() {
        cuts.push("every file, as the world may hold a credential".to_owned());
        return Vec::new();
    }
    let Changes { found, removed } =
        Changes::of(subject.world, &subject.evidence.start.snapshot, subject.task);
    let (mut parts, mut more) = (Vec::new(), 0);
    for (name, path, change) in found {
        match change {
            Change::Generated => cuts.push(format!("the folder {name}")),
            Change::Link if parts.len() >= most => {}
            Change::Link => {
                parts.push(Part::new(
                    format!("{name:?} is a link, which is not followed"),
                    name,
                    String::new(),
                ));
            }
            Change::File { .. } if parts.len() >= most => more += 1,
            Change::File { size, before } => {
                let verb = if before.is_some() { "changed" } else { "new" };
                let (heading, text) = match ends(&path, size, room as u64) {
                    Ok(Some(text)) => (format!("{verb} file {name:?}, {size} bytes"), text),
                    found => {
                        let why = if found.is_ok() { "not text" } else { "unreadable" };
                        cuts.push(format!("{name}, which is {why}"));
                        (format!("{verb} file {name:?}, {size} bytes, {why}"), String::new())
                    }
                };
                parts.push(Part::new(heading, name.clone(), text));
                let old = before.and_then(|before| before.fixture(subject.task, &name));
                parts.extend(old.map(|text| {
                    Part::new(format!("{name:?} as it was before"), format!("the old {name}"), text.clone())
                }));
            }
        }
    }
    cuts.extend((more > 0).then(|| count(more, "more changed file")));
    let Some(removed) = removed else {
        cuts.push(format!("all but the first {} names in the world", Changes::MAX_ENTRIES));
        return parts;
    };
    let gone: Vec<String> = removed.iter().map(|name| format!("{name:?}")).collect();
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
