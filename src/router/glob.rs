//! The globs of `file_pattern`, which are those of Python's `fnmatch`.
//!
//! `globset` will not do: it reads braces and `**`, matches bytes and not characters, and refuses an
//! unclosed `[` or a reversed range, all of which mean something here.

#[derive(Debug)]
pub struct Glob(Vec<Token>);

#[derive(Debug, PartialEq)]
enum Token {
    Star,
    Any,
    Plain(char),
    Set { negated: bool, ranges: Vec<(char, char)> },
}

impl Glob {
    /// Every text is a glob.
    pub fn new(source: &str) -> Glob {
        let chars: Vec<char> = source.chars().collect();
        // No `[` after the last `]` can close, and to search from each would take quadratic time.
        let after_last_close = chars.iter().rev().take_while(|&&c| c != ']').count();
        let (mut tokens, mut rest) = (Vec::new(), chars.as_slice());
        while let [first, after @ ..] = rest {
            rest = after;
            tokens.push(match first {
                '*' => Token::Star,
                '?' => Token::Any,
                '[' if rest.len() > after_last_close => take_set(&mut rest).unwrap_or(Token::Plain('[')),
                &other => Token::Plain(other),
            });
        }
        Glob(tokens)
    }

    /// Whether it matches all of `path`.
    pub fn matches(&self, path: &str) -> bool {
        let (mut tokens, mut rest) = (self.0.as_slice(), path.chars());
        // Only the latest star ever needs to take more, so the time is at most tokens times characters.
        let mut star = None;
        loop {
            match tokens {
                [Token::Star, after @ ..] => {
                    tokens = after;
                    star = Some((after, rest.clone()));
                }
                [token, after @ ..] if rest.next().is_some_and(|c| token.takes(c)) => tokens = after,
                [] if rest.as_str().is_empty() => return true,
                _ => {
                    let Some((after, untaken)) = &mut star else { return false };
                    if untaken.next().is_none() {
                        return false;
                    }
                    (tokens, rest) = (*after, untaken.clone());
                }
            }
        }
    }
}

impl Token {
    fn takes(&self, c: char) -> bool {
        match self {
            Token::Star | Token::Any => true,
            Token::Plain(plain) => *plain == c,
            Token::Set { negated, ranges } => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != *negated
            }
        }
    }
}

/// Takes a set from what follows a `[`, if it closes. A `]` that comes first is a member.
fn take_set(rest: &mut &[char]) -> Option<Token> {
    let mut negated = rest.first() == Some(&'!');
    let start = usize::from(negated);
    let end = start + 1 + rest.get(start + 1..)?.iter().position(|&c| c == ']')?;
    let (mut members, mut ranges) = (&rest[start..end], Vec::new());
    *rest = &rest[end + 1..];
    loop {
        members = match members {
            [low, '-', high, after @ ..] if low > high => after,
            // Python looks for the `!` only after it has dropped the reversed ranges.
            ['!', after @ ..] if !negated && ranges.is_empty() => {
                negated = true;
                match after {
                    ['-', high, after @ ..] => {
                        ranges.extend([('-', '-'), (*high, *high)]);
                        after
                    }
                    _ => after,
                }
            }
            [low, '-', high, after @ ..] => {
                ranges.push((*low, *high));
                after
            }
            [one, after @ ..] => {
                ranges.push((*one, *one));
                after
            }
            [] => return Some(Token::Set { negated, ranges }),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each answer is that of `fnmatch.fnmatchcase` in Python 3.11.
    #[test]
    fn the_dialect_is_pythons() {
        let cases: &[(&str, &[&str], &[&str])] = &[
            ("*.md", &["a.md", "docs/a/b.md", ".md", "a\nb.md"], &["a.MD", "a.md\n", "a.mdx"]),
            ("**/a", &["b/a", "/a"], &["a"]),
            ("a?c", &["a/c", "aéc", "a🚀c", "a\nc"], &["ac", "abbc"]),
            ("*.{a,b}", &["x.{a,b}"], &["x.a"]),
            (r"\*", &[r"\", r"\a"], &["*"]),
            ("[a-c]", &["a", "b", "c"], &["d", "B", "-"]),
            ("[!a]", &["b", "/", "\n", "!"], &["a", ""]),
            ("[^a]", &["^", "a"], &["b"]),
            ("[]]", &["]"], &["[]]"]),
            ("[!]]", &["a"], &["]"]),
            ("[]-a]", &["]", "^", "a"], &["-"]),
            ("[]", &["[]"], &["", "]"]),
            ("[!]", &["[!]"], &["a"]),
            ("a[b*", &["a[b", "a[bc"], &["ab"]),
            ("[a-]", &["a", "-"], &["b"]),
            ("[-a]", &["a", "-"], &["A"]),
            ("[a-c-e]", &["b", "-", "e"], &["d"]),
            ("[z-a]", &[], &["a", "m", "z", "-", ""]),
            ("[z-ax]", &["x"], &["a", "z"]),
            ("[!z-a]", &["a", "-"], &[""]),
            ("[z-a!x]", &["a", "!"], &["x"]),
            ("[z-a!-x]", &["a", "!"], &["x", "-"]),
            ("[[:alpha:]]", &["a]", ":]"], &["a", "b]"]),
        ];
        for (glob, matched, unmatched) in cases {
            for (paths, wanted) in [(matched, true), (unmatched, false)] {
                for path in *paths {
                    assert_eq!(Glob::new(glob).matches(path), wanted, "{glob:?} on {path:?}");
                }
            }
        }
    }

    #[test]
    fn many_stars_or_brackets_do_not_take_for_ever() {
        assert!(!Glob::new(&("*a".repeat(200) + "b")).matches(&"a".repeat(2000)));
        let brackets = "[".repeat(200_000);
        assert!(Glob::new(&brackets).matches(&brackets));
    }

    /// Pieces of a glob, and the regular expression that each means.
    const PIECES: [(&str, &str); 10] = [
        ("*", ".*"),
        ("?", "."),
        ("a", "a"),
        ("é", "é"),
        ("/", "/"),
        ("]", r"\]"),
        ("[a-é]", "[a-é]"),
        ("[!a]", "[^a]"),
        ("[]/-]", r"[\]/\-]"),
        ("[b-aé]", "é"),
    ];

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_glob_agrees_with_its_regular_expression(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..5),
            paths in prop::collection::vec("[abé/\\]\n-]{0,4}", 30),
        ) {
            let (glob, pattern): (String, String) = pieces.into_iter().unzip();
            let pattern = regex::Regex::new(&format!(r"(?s)\A{pattern}\z")).unwrap();
            for path in paths {
                prop_assert_eq!(Glob::new(&glob).matches(&path), pattern.is_match(&path), "{:?} on {:?}", glob, path);
            }
        }

        #[test]
        fn any_text_can_be_quoted_with_sets(text in "[]\\[!^*?a-c\\\\-]{0,8}") {
            let quote = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() };
            let glob = Glob::new(&text.chars().map(quote).collect::<String>());
            let longer = text.clone() + "a";
            prop_assert!(glob.matches(&text) && !glob.matches(&longer));
        }
    }
}
