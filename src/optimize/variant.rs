//! The author's own candidates.

use std::path::{Path, PathBuf};

use super::Target;
use super::brief::Variant;
use super::files::{self, Files};
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs;
use crate::id::sha256;
use crate::text::decode;

fn text(file: &Path) -> Result<String> {
    let bytes = fs::read_up_to(file, 2 * files::MAX_FILE_BYTES as u64 + 3)
        .at("read", file)
        .map_err(Error::into_input)?;
    let text = decode(&bytes)
        .map_err(|_| "is not text in UTF-8 or UTF-16")
        .and_then(|text| files::text(text.into_bytes()));
    text.map(|text| files::plain(&text))
        .or_else(|why| refuse!("--variant: {} {why}; name another", file.display()))
}

/// A file takes the place of the main one. A folder is laid over the skill's.
fn files_of(target: &Target, path: &Path) -> Result<Files> {
    let mut files = target.original();
    let Some(skill) = target.skill().filter(|_| path.is_dir()) else {
        files.insert(target.main_file().to_owned(), text(path)?);
        return Ok(files);
    };
    let is_shown =
        |entry: &fs::Entry| !entry.relative.iter().any(|step| step.as_encoded_bytes().starts_with(b"."));
    for entry in fs::walk(path, is_shown).filter(|entry| !entry.kind.is_dir() && is_shown(entry)) {
        let (name, known) =
            (entry.relative.display().to_string(), skill.hashes.get(&skill.place.join(&entry.relative)));
        if skill.may_edit(&name) {
            files.insert(name, text(&entry.path)?);
        } else if known.is_some_and(|hash| fs::read(&entry.path).is_ok_and(|bytes| sha256(bytes) != *hash)) {
            refuse!(
                "--variant {} changes {name}, which may not be edited; add --edit {name}",
                path.display()
            );
        } else if known.is_none() {
            crate::console::warn(format_args!(
                "--variant {}: {name} is left out, as --edit does not name it",
                path.display()
            ));
        }
    }
    Ok(files)
}

/// `root` is the repository's.
pub fn read(target: &Target, paths: &[PathBuf], root: &Path) -> Result<Vec<Variant>> {
    let mut variants: Vec<Variant> = Vec::new();
    for path in paths {
        let (name, real) = (path.display().to_string(), fs::resolve(path)?);
        if let Some(skill) = target.skill().filter(|skill| real.starts_with(root.join(&skill.place))) {
            refuse!(
                "--variant {name} is in the folder of {}, so every arm would have it; move it out",
                skill.name
            );
        }
        let files = target
            .vetted(&files_of(target, path)?, true, Some(root))
            .or_else(|why| refuse!("--variant {name} {why}; correct it"))?;
        let twin = variants.iter().find(|other| other.files == files).map(|other| &*other.name);
        if let Some(twin) = twin.or((files == target.original()).then_some("the original")) {
            refuse!("--variant {name} is the same as {twin}; leave it out");
        }
        variants.push(Variant { name, files });
    }
    Ok(variants)
}
