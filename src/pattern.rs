//! Regular expressions in Python's syntax, which is what task files use, and globs.

mod glob;

use std::fmt::Write;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use self::glob::Glob;

const BACKTRACK_LIMIT: usize = 1_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    source: String,
    engine: Engine,
}

#[derive(Clone, Debug)]
enum Engine {
    Linear(regex::Regex),
    /// Only for lookaround, back-references and the like.
    Backtracking(Box<fancy_regex::Regex>),
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// The source of a pattern that finds just `text`.
    pub fn escape(text: &str) -> String {
        let backslash = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\');
        text.chars().flat_map(|c| backslash(c).into_iter().chain([c])).collect()
    }

    /// How many times it occurs in `text`, up to `most`. `None` if the search gave up.
    pub fn count_in(&self, text: &str, most: usize) -> Option<usize> {
        match &self.engine {
            Engine::Linear(regex) => Some(regex.find_iter(text).take(most).count()),
            Engine::Backtracking(regex) => {
                regex.find_iter(text).take(most).try_fold(0, |n, found| found.ok().map(|_| n + 1))
            }
        }
    }

    /// Whether the pattern occurs anywhere in `text`. `None` if the search gave up.
    pub fn is_in(&self, text: &str) -> Option<bool> {
        match &self.engine {
            Engine::Linear(regex) => Some(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).ok(),
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let Translation { text, possessive } = translate(&source);
        let engine = match regex::Regex::new(&text) {
            // `regex` would read the possessive `a*+` as `(a*)+`.
            Ok(regex) if !possessive => Engine::Linear(regex),
            linear => {
                let fancy = fancy_regex::RegexBuilder::new(&text).backtrack_limit(BACKTRACK_LIMIT).build();
                Engine::Backtracking(Box::new(fancy.map_err(|error| explain(linear.err(), &error))?))
            }
        };
        Ok(Pattern { source, engine })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.source
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// `regex` has the clearer messages, unless it stopped at a feature that it lacks.
fn explain(linear: Option<regex::Error>, fancy: &fancy_regex::Error) -> String {
    let message = linear.map(|error| error.to_string()).unwrap_or_default();
    match message.rsplit_once("error: ") {
        Some((_, cause)) if !cause.contains("not supported") => cause.to_owned(),
        _ => fancy.to_string(),
    }
}

#[derive(Default)]
struct Translation {
    text: String,
    possessive: bool,
}

/// Rewrites what Python and Rust's engines spell alike but read differently.
fn translate(source: &str) -> Translation {
    static REPEAT: LazyLock<regex::Regex> =
        LazyLock::new(|| regex::Regex::new(r"^\{(\d+|\d*,\d*)\}").expect("a valid constant"));
    let mut out = Translation::default();
    let mut rest = source;
    let mut after_repeat = false;
    while let Some(c) = take(&mut rest) {
        let mut repeats = matches!(c, '*' | '+' | '?');
        match c {
            '\\' => escape(&mut rest, false, &mut out.text),
            '[' => class(&mut rest, &mut out.text),
            '(' if rest.starts_with("?#") => rest = rest.split_once(')').map_or("(", |(_, after)| after),
            '{' => match REPEAT.captures(&source[source.len() - rest.len() - 1..]) {
                Some(bounds) => {
                    let zero = if bounds[1].starts_with(',') { "0" } else { "" };
                    let _ = write!(out.text, "{{{zero}{}}}", &bounds[1]);
                    rest = &rest[bounds[0].len() - 1..];
                    repeats = true;
                }
                None => out.text.push_str(r"\{"),
            },
            '}' => out.text.push_str(r"\}"),
            _ => out.text.push(c),
        }
        out.possessive |= after_repeat && c == '+';
        after_repeat = repeats;
    }
    out
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn literal(c: char, out: &mut String) {
    let _ = write!(out, r"\x{{{:x}}}", u32::from(c));
}

fn escape(rest: &mut &str, in_class: bool, out: &mut String) {
    let octal = rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    if octal == 3 || octal > 0 && (in_class || rest.starts_with('0')) {
        let code = rest.bytes().take(octal).fold(0, |code, digit| code * 8 + u32::from(digit - b'0'));
        *rest = &rest[octal..];
        return literal(char::from_u32(code).unwrap_or_default(), out);
    }
    match take(rest) {
        Some('Z') => out.push_str(r"\z"),
        Some('b') if in_class => literal('\x08', out),
        Some(c) if c.is_ascii_alphanumeric() => out.extend(['\\', c]),
        // In Rust, `\<` and `\>` are word boundaries.
        Some(c) => literal(c, out),
        None => out.push('\\'),
    }
}

/// Python's classes do not nest, and have no `&&`, `--` or `~~` operators.
fn class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        *rest = after;
        out.push('^');
    }
    let member = |rest: &mut &str, out: &mut String| match take(rest) {
        Some('\\') => escape(rest, true, out),
        Some(c) => literal(c, out),
        None => {}
    };
    while !rest.is_empty() {
        member(rest, out);
        if let Some(after) = rest.strip_prefix('-').filter(|after| !after.starts_with(']')) {
            *rest = after;
            out.push('-');
            member(rest, out);
        }
        if let Some(after) = rest.strip_prefix(']') {
            *rest = after;
            return out.push(']');
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pattern(source: &str) -> Result<Pattern, String> {
        Pattern::try_from(source.to_owned())
    }

    #[test]
    fn patterns_mean_what_they_mean_in_python() {
        for (source, found, not_found) in [
            (r"push(?! --force-with-lease) --force", "push --force", "push --force-with-lease"),
            (r"(?<!no-)verify", "--verify", "--no-verify"),
            (r"(\w+) \1\b", "mv a a", "mv a ab"),
            (r"(?P<x>\w+):(?P=x)\Z", "a:a", "a:a "),
            (r"reset @{u}", "reset @{u}", "reset @u"),
            (r"^a{,2}$", "aa", "aaa"),
            (r"\> *\.env", "echo > .env", "cat .env"),
            (r"^[a&&b[]+$", "a&[b", "c"),
            (r"^[]x-]+$", "]-x", "y"),
            (r"^[+--]$", ",", "."),
            (r"^[^\w-]$", ".", "-"),
            (r"^a*+b|^a*+a", "aab", "aaa"),
            (r"a(?#note)b\040\0", "ab \0", "a(?#note)b"),
            (r"(?i)\bDROP\ table", "drop TABLE", "airdrop table"),
            (r"\$\{HOME}", "${HOME}", "$HOME"),
        ] {
            let pattern = pattern(source).unwrap_or_else(|error| panic!("{source}: {error}"));
            assert_eq!(pattern.is_in(found), Some(true), "{source} in {found}");
            assert_eq!(pattern.is_in(not_found), Some(false), "{source} in {not_found}");
        }
    }

    #[test]
    fn a_bad_pattern_says_why() {
        assert_eq!(pattern("git (push").unwrap_err(), "unclosed group");
        assert_eq!(pattern("[a").unwrap_err(), "unclosed character class");
    }

    #[test]
    fn a_runaway_search_gives_up() {
        assert_eq!(pattern(r"^(a|a?)+\1(?=b)").unwrap().is_in(&"a".repeat(60)), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn no_pattern_panics(source in r"[\\\[\](){}?*+^$|,#0-9a-cZé<=!-]{0,12}") {
            if let Ok(pattern) = pattern(&source) {
                prop_assert_eq!(pattern.as_str(), &source);
                pattern.is_in("abc {1} é");
            }
        }

        #[test]
        fn escaped_text_finds_itself(text in "[ -~é]{1,20}") {
            let escape = |c: char| if c.is_alphanumeric() { c.to_string() } else { format!("\\{c}") };
            let source: String = text.chars().map(escape).collect();
            prop_assert_eq!(pattern(&format!("^{source}$")).unwrap().is_in(&text), Some(true));
        }
    }
}
