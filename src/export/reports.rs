//! Our own reports, saved in a repository. They quote checks, so no arm may have one.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::tree::has_extension;

const EXTENSIONS: [&str; 8] = ["csv", "htm", "html", "json", "markdown", "md", "txt", "xml"];

/// Only such files are read.
pub fn may_be_report(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}

/// By how each format starts.
pub fn is_report(bytes: &[u8]) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let starts = [
            r"<!DOCTYPE html>.{0,2000} - pairtrial</title>",
            r"# pairtrial (?:report|optimize|bisect)(?: \(simulated\))?\r?\n",
            r"(?:Promoted|Nothing won|First bad commit|No commit|No one commit)(?: \([^)\n]*\))?: [^\n]*\r?\n(?:  Warning[^\n]*\n)*  Spent",
            r"<!-- pairtrial -->",
            r"task,arm,sample,simulated,",
            r#"<\?xml [^>]*>\s*<testsuites name="pairtrial"#,
            r#"\{\s*"format": \d+,\s*(?:"complete": \w+,\s*"simulated"|"first_bad"): "#,
            r"(?:Better|Worse|Inconclusive|Incomplete)[^:\n]*: \S+ against \S+ is ",
            r"(?:Complete|Incomplete|No usable result)[^:\n]*: \d+ of \d+ trials? recorded",
        ];
        Regex::new(&format!(r"(?-u)\A(?:\xEF\xBB\xBF)?(?:{})", starts.join("|"))).expect("a valid constant")
    });
    START.is_match(bytes)
}
