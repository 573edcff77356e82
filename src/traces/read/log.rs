//! Rows from JSON Lines.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::lines::{Line, Lines, MAX_LINE_BYTES};
use super::row::{Row, mend};
use super::{Origin, Sink};
use crate::console;
use crate::error::{Error, IoContext, Result, refuse};

const LINES_BETWEEN_NOTES: u64 = 2_000_000;

/// The daily logs in `folder`, in order of name.
pub fn daily_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_daily = |name: &str| {
        let date = name.strip_prefix("trace-").and_then(|rest| rest.strip_suffix(".jsonl"));
        date.is_some_and(|date| date.replace(|c: char| c.is_ascii_digit(), "0") == "0000-00-00")
    };
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).at("read", folder).map_err(Error::into_input)? {
        let entry = entry.at("read", folder).map_err(Error::into_input)?;
        if entry.file_name().to_str().is_some_and(is_daily) {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        refuse!(
            "{} holds no trace-YYYY-MM-DD.jsonl and is not a batch; name a log of any other name with --input",
            folder.display()
        );
    }
    files.sort();
    Ok(files)
}

/// Hands each row of `stream` to `sink`, and notes the lines that are none in `origin`.
pub fn read(stream: impl Read, name: &Path, origin: &mut Origin, sink: &mut Sink) -> Result<()> {
    let mut lines = Lines::new(stream).at("read", name).map_err(Error::into_input)?;
    let (mut number, mut is_first) = (0u64, true);
    while let Some(line) = lines.next().at("read", name).map_err(Error::into_input)? {
        number += 1;
        if number.is_multiple_of(LINES_BETWEEN_NOTES) {
            console::note(format_args!("read {number} lines of {}", name.display()));
        }
        let place = || format!("{}:{number}", name.display());
        let Line::Whole(bytes) = line else {
            origin.skip(|| format!("{}: longer than {} MiB", place(), MAX_LINE_BYTES >> 20));
            continue;
        };
        // The strict check is many times faster than the lossy one.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        // Joining files leaves their byte order marks and end marks within.
        let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\0' | '\x1a'));
        if text.is_empty() {
            continue;
        }
        if std::mem::take(&mut is_first) && (text == "[" || text.starts_with("[{\"")) {
            refuse!("{}: this is a JSON array; write one object a line, as `jq -c '.[]'` does", place());
        }
        let mended;
        let row = match Row::parse(text) {
            Err(_) if [r"\u", "NaN", "Infinity"].iter().any(|sign| text.contains(sign)) => {
                mended = mend(text);
                Row::parse(&mended)
            }
            row => row,
        };
        match row {
            Ok(row) => {
                origin.rows_read += 1;
                sink(&row).or_else(|why| refuse!("{}: {why}", place()))?;
            }
            Err(why) => origin.skip(|| format!("{}: {why}", place())),
        }
    }
    Ok(())
}
