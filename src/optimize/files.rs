//! The text files that a search edits, and how they go back as they were saved.

use std::collections::BTreeMap;

/// By path. Unless they are said to be as saved, they have no byte order mark, and lines end in `\n`.
pub type Files = BTreeMap<String, String>;

/// New content by path, as it is to be saved. `None` removes the file.
pub type Edits = BTreeMap<String, Option<String>>;

const BOM: char = '\u{feff}';
pub const MAX_FILE_BYTES: usize = 256 << 10;
pub const MAX_FILES: usize = 200;

/// The error completes "the file ...".
pub fn text(bytes: Vec<u8>) -> Result<String, &'static str> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err("is over 256 KiB");
    }
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or("is not text in UTF-8")
}

pub fn plain(saved: &str) -> String {
    saved.trim_start_matches(BOM).replace("\r\n", "\n")
}

pub fn all_plain(saved: &Files) -> Files {
    saved.iter().map(|(path, text)| (path.clone(), plain(text))).collect()
}

pub fn bytes(files: &Files) -> usize {
    files.values().map(String::len).sum()
}

/// What turns `saved` into `new`. A file keeps its byte order mark and its line ends.
pub fn edits(saved: &Files, new: &Files) -> Edits {
    let removed = saved.keys().filter(|path| !new.contains_key(*path)).map(|path| (path.clone(), None));
    let written = new.iter().filter_map(|(path, text)| {
        let Some(old) = saved.get(path) else { return Some((path.clone(), Some(text.clone()))) };
        let body = if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text.clone() };
        let mark = if old.starts_with(BOM) { BOM.to_string() } else { String::new() };
        (plain(old) != *text).then(|| (path.clone(), Some(mark + &body)))
    });
    removed.chain(written).collect()
}
