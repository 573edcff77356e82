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

/// `text`, with the byte order mark of `saved`. A line that is in both keeps its end, and a new one gets the commoner.
fn as_saved(saved: &str, text: &str) -> String {
    let mark = &saved[..saved.len() - saved.trim_start_matches(BOM).len()];
    let (lines, old) = (Vec::from_iter(saved[mark.len()..].split_inclusive('\n')), plain(saved));
    let end = if 2 * saved.matches("\r\n").count() > saved.matches('\n').count() { "\r\n" } else { "\n" };
    let [old, new] = [&*old, text].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let steps = similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new);
    let body = steps.iter().map(|step| match step.as_tag_tuple() {
        (similar::DiffTag::Equal, kept, _) => lines[kept].concat(),
        (_, _, added) => new[added].concat().replace('\n', end),
    });
    [mark.to_owned()].into_iter().chain(body).collect()
}

/// What turns `saved` into `new`.
pub fn edits(saved: &Files, new: &Files) -> Edits {
    let removed = saved.keys().filter(|path| !new.contains_key(*path)).map(|path| (path.clone(), None));
    let written = new.iter().filter_map(|(path, text)| {
        let Some(old) = saved.get(path) else { return Some((path.clone(), Some(text.clone()))) };
        (plain(old) != *text).then(|| (path.clone(), Some(as_saved(old, text))))
    });
    removed.chain(written).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn an_edit_changes_no_other_line(saved in "\u{feff}?([ab]{0,2}\r?\n){0,6}", text in "([ab]{0,2}\n){0,6}b?") {
            prop_assert_eq!(&plain(&as_saved(&saved, &text)), &text);
            prop_assert!(as_saved(&saved, &(plain(&saved) + "new\n")).starts_with(&saved));
        }
    }
}
