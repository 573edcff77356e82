//! Text on its way in from files, and on its way out to people.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// As [`decode`], with an error for the user.
pub fn decode_file(name: impl std::fmt::Display, bytes: &[u8]) -> Result<String, String> {
    decode(bytes).map_err(|line| format!("{name}:{line}: not UTF-8 or UTF-16; save it as UTF-8"))
}

/// Decodes a file as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
/// The error is the line of the first bad byte.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => std::str::from_utf8(bytes)
            .map_err(|e| bytes[..e.valid_up_to()].split(|&byte| byte == b'\n').count())?
            .to_owned(),
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| text.split('\n').count())?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text.split('\n').count()) }
}

/// JSON as JavaScript writes it: it cuts strings between the halves of a surrogate pair, and `serde_json` rejects that.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\";
        Regex::new(pattern).expect("a valid constant")
    });
    ESCAPE.replace_all(text, |found: &Captures| {
        if found.get(1).is_some() { "\u{fffd}" } else { &found[0] }.to_owned()
    })
}

/// Spells out the characters that could steer a terminal or reorder a line. Newlines stay.
pub fn inert(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || c.is_control() && !matches!(c, '\n' | '\t') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// The first `max` characters.
pub fn head(text: &str, max: usize) -> &str {
    text.char_indices().nth(max).map_or(text, |(end, _)| &text[..end])
}

/// `text` on one line of about `max` characters, for quoting in a message.
pub fn one_line(text: &str, max: usize) -> String {
    let start = head(text, max.saturating_mul(8));
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    let kept = head(&line, max);
    if kept.len() < line.len() || start.len() < text.len() { format!("{kept}...") } else { line }
}

/// `1 task`, `2 tasks`.
pub fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) if !stem.ends_with('e') => format!("{n} {stem}ies"),
        _ if noun.ends_with("ch") => format!("{n} {noun}es"),
        _ => format!("{n} {noun}s"),
    }
}

/// Up to five items, then how many more there are.
pub fn some_of<S: AsRef<str>>(items: &[S]) -> String {
    let shown: Vec<&str> = items.iter().take(5).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Dollars, with enough digits that a small amount does not read as nothing.
pub fn usd(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount:.4}") } else { format!("${:.2}", amount.abs()) }
}

/// `45 s`, `12 min`, `2.5 h`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// `12 kB`, `3.4 MB`.
pub fn bytes(size: u64) -> String {
    match size {
        ..999_000 => format!("{} kB", size.div_ceil(1000)),
        999_000..999_900_000 => format!("{:.1} MB", size as f64 / 1e6),
        _ => format!("{:.1} GB", size as f64 / 1e9),
    }
}

/// A difference of two shares, in points and with its sign.
pub fn points(difference: f64) -> String {
    if difference.abs() < 1e-10 { "0".to_owned() } else { format!("{:+.1}", difference * 100.0) }
}

/// `-3.0 to +27.5`.
pub fn span([low, high]: [f64; 2]) -> String {
    // An end that would round to 0 must not seem to reach it.
    let end = |end: f64| match points(end).as_str() {
        "+0.0" => "just above 0".to_owned(),
        "-0.0" => "just below 0".to_owned(),
        other => other.to_owned(),
    };
    format!("{} to {}", end(low), end(high))
}

/// The choice that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 200).to_lowercase();
    choices
        .into_iter()
        .map(|choice| (strsim::damerau_levenshtein(&word, choice), choice))
        .filter(|&(distance, choice)| {
            distance <= (choice.len() / 3).max(1) || word.len() > 3 && choice.starts_with(&word)
        })
        .min()
        .map(|(_, choice)| choice)
}

/// The fix for a word that is not one of `choices`.
pub fn suggest(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("choose from {}", choices.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_alike() {
        let text = "{\"a\": \"é🚀\"}\r\n";
        for source in [text.to_owned(), format!("\u{feff}{text}")] {
            assert_eq!(decode(source.as_bytes()).unwrap(), text);
            for unit in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = source.encode_utf16().flat_map(unit).collect();
                assert_eq!(decode(&bytes).unwrap(), text);
            }
        }
        assert_eq!(decode(b"one\ntwo \xe9\n"), Err(2));
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(inert("a\x1b[2J\r\u{9b}\u{202e}é\n"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}é\n");
    }

    #[test]
    fn an_interval_that_leaves_out_0_reads_so() {
        let spans = [[1e-9, 0.5], [-0.5, -1e-4], [0.0, 0.5]].map(span);
        assert_eq!(spans, ["just above 0 to +50.0", "-50.0 to just below 0", "0 to +50.0"]);
    }

    #[test]
    fn only_near_words_are_suggested() {
        let keys = ["prompt", "samples", "timeout_seconds", "id"];
        assert_eq!(nearest("promt", keys), Some("prompt"));
        assert_eq!(nearest("timeout", keys), Some("timeout_seconds"));
        assert_eq!(nearest("ID", keys), Some("id"));
        assert_eq!(nearest("author", keys), None);
    }
}
