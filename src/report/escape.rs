//! Keeps text from becoming Markdown, or anything that GitHub makes of plain text.

use crate::text::inert;

/// A space of no width. A backslash does not stop GitHub from finding a mention or an issue.
const BREAK: &str = "&#8203;";

/// `text` on one line of Markdown, where it can be nothing but text. It must not start the line.
pub fn escape(text: &str) -> String {
    let text = inert(text);
    let mut out = String::new();
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let (word_next, digit_next) =
            (after.starts_with(char::is_alphanumeric), after.starts_with(char::is_numeric));
        let follows = |word: &str| {
            let start = before.len().checked_sub(word.len());
            start.and_then(|start| before.get(start..)).is_some_and(|end| end.eq_ignore_ascii_case(word))
        };
        match c {
            '\n' | '\t' => out.push(' '),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            // Inside a word it is never emphasis, and names such as `no_result` stay searchable.
            '_' if before.ends_with(char::is_alphanumeric) && word_next => out.push(c),
            '#' if digit_next => out.extend(["\\#", BREAK]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' => out.extend(['\\', c]),
            // Or a bare address would become a link.
            ':' if after.starts_with("//") => out.push_str("\\:"),
            '.' if follows("www") => out.push_str("\\."),
            '@' if word_next
                && (!before.ends_with(|c: char| c.is_ascii_alphanumeric()) || starts_domain(after)) =>
            {
                out.extend(["@", BREAK])
            }
            '-' if digit_next && follows("gh") => out.extend(["-", BREAK]),
            ':' if starts_emoji(after) => out.extend([":", BREAK]),
            // Before a digit it cannot end a formula, so an amount stays as it is.
            '$' if !digit_next => out.push_str("<span>$</span>"),
            _ => out.push(c),
        }
    }
    out
}

fn starts_domain(after: &str) -> bool {
    after.trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c)).starts_with('.')
}

/// Whether a name and a colon follow, as in `:tada:` but not in a time.
fn starts_emoji(after: &str) -> bool {
    let rest = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_+-".contains(c));
    rest.starts_with(':') && after[..after.len() - rest.len()].contains(|c: char| !c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(
            escape("</td>\n# _a_ *b* `c` ![d](https://e) | &lt; no_result \x1b"),
            r"&lt;/td&gt; \# \_a\_ \*b\* \`c\` !\[d\](https\://e) \| &amp;lt; no_result \\u{1b}"
        );
    }

    #[test]
    fn nobody_is_mentioned_and_nothing_is_linked() {
        assert_eq!(
            escape("@team a@b.c #12 GH-3 www.a.b :x: $a$ é$1.50 at 10:20:30, pass@3 no-worse:10")
                .replace(BREAK, "^"),
            r"@^team a@^b.c \#^12 GH-^3 www\.a.b :^x: <span>$</span>a<span>$</span> é$1.50 at 10:20:30, pass@3 no-worse:10"
        );
    }
}
