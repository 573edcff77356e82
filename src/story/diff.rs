//! The difference between two texts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{ChangeTag, TextDiff};

use crate::fs;
use crate::text::decode;

/// A larger file is named, and not shown.
pub(super) const MAX_FILE_BYTES: u64 = 256 << 10;
const CONTEXT_LINES: usize = 3;
/// After this, a diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Line {
    /// `+`, `-`, a space, or `@` for the start of a part.
    pub sign: char,
    /// Each with whether it is among the words that changed.
    pub pieces: Vec<(bool, String)>,
}

/// The text of a regular file. The error completes "not shown, as it is ...".
pub(super) fn text_of(file: &Path) -> Result<String, &'static str> {
    let bytes = fs::read_up_to(file, MAX_FILE_BYTES + 1).map_err(|_| "unreadable")?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("over 256 KiB");
    }
    decode(&bytes).ok().filter(|text| !text.contains('\0')).ok_or("not text")
}

pub(super) fn lines(old: &str, new: &str) -> Vec<Line> {
    // Or the last line would differ from itself whenever one was added after it.
    let ended = |text: &str| text.lines().flat_map(|line| [line, "\n"]).collect::<String>();
    let (old, new, deadline) = (ended(old), ended(new), Instant::now() + PATIENCE);
    let diff = TextDiff::configure().deadline(deadline).diff_lines(&old, &new);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        let start = group.first().map_or(0, |op| op.new_range().start);
        lines.extend(
            (start > 0).then(|| Line { sign: '@', pieces: vec![(false, format!("line {}", start + 1))] }),
        );
        for change in group.iter().flat_map(|op| diff.iter_inline_changes_deadline(op, Some(deadline))) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let pieces = change.iter_strings_lossy().map(|(changed, text)| (changed, text.replace('\n', "")));
            lines.push(Line { sign, pieces: pieces.collect() });
        }
    }
    lines
}

pub(super) fn unified(old: &str, new: &str) -> String {
    let line = |Line { sign, pieces }: Line| {
        format!("{sign} {}", pieces.into_iter().map(|(_, text)| text).collect::<String>())
    };
    lines(old, new).into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Of each path whose text differs.
pub fn of_files(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> String {
    let paths: BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
    let one = |path: &String| {
        let [before, after] = [old, new].map(|files| files.get(path).map(String::as_str));
        let change = before.map_or(" (new)", |_| after.map_or(" (removed)", |_| ""));
        let lines = unified(before.unwrap_or_default(), after.unwrap_or_default());
        format!("=== {}{change}\n{lines}", path.replace('\n', " "))
    };
    paths.into_iter().map(one).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changed_is_marked() {
        assert_eq!(unified("1\n2\n3\n4\n5", "1\n2\n3\n4\n5\n6\n"), "@ line 3\n  3\n  4\n  5\n+ 6");
        let added = lines("Run the tests now", "Run the linter now").pop().unwrap();
        let changed: Vec<_> = added.pieces.iter().filter(|(changed, _)| *changed).collect();
        assert_eq!(changed, [&(true, "linter".to_owned())]);
    }
}
