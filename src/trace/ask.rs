//! The questions that an agent puts to its user.

use std::fmt;

use serde_json::Value;

/// The agent is waiting for a response.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// None if it wants something else, such as a permission.
    pub questions: Vec<Ask>,
    /// For the driver to respond to.
    pub raw: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    pub text: String,
    pub options: Vec<String>,
}

impl fmt::Display for Ask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.options.iter().try_for_each(|option| write!(f, "\n- {option}"))
    }
}

/// A question is near the end of a reply, though options and a closing line may follow it.
const PARAGRAPHS_AFTER: usize = 1;

impl Ask {
    /// The end of a reply, from the first of its closing paragraphs that asks something.
    pub fn in_reply(reply: &str) -> Option<Ask> {
        let paragraphs = paragraphs(reply);
        let (mut first, mut plain) = (None, 0);
        for (index, lines) in paragraphs.iter().enumerate().rev() {
            if lines.iter().any(|line| asks(line)) {
                (first, plain) = (Some(index), PARAGRAPHS_AFTER);
            } else if !is_item(lines[0]) {
                plain += 1;
            }
            if plain > PARAGRAPHS_AFTER {
                break;
            }
        }
        let text = paragraphs[first?..].iter().map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n");
        Some(Ask { text, options: Vec::new() })
    }
}

/// Without code blocks, quotations and headings, in which a question is not put to the user.
fn paragraphs(reply: &str) -> Vec<Vec<&str>> {
    let (mut all, mut in_code) = (vec![Vec::new()], false);
    for line in reply.lines().map(str::trim_end) {
        let start = line.trim_start();
        let is_fence = start.starts_with("```") || start.starts_with("~~~");
        in_code ^= is_fence;
        match all.last_mut() {
            _ if in_code || is_fence || start.starts_with(['>', '#']) => {}
            Some(lines) if !start.is_empty() => lines.push(line),
            _ => all.push(Vec::new()),
        }
    }
    all.retain(|lines| !lines.is_empty());
    all
}

fn is_item(line: &str) -> bool {
    let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    line.starts_with([' ', '\t'])
        || ["- ", "* ", "+ ", ". ", ") ", "|"].iter().any(|mark| rest.starts_with(mark))
}

/// Whether a sentence outside any `code` ends with a question mark.
fn asks(line: &str) -> bool {
    let prose: String = line.split('`').step_by(2).collect::<Vec<_>>().join("code");
    let ends_sentence = |after: &str| {
        after.trim_start_matches(['*', '_', ')']).chars().next().is_none_or(char::is_whitespace)
    };
    prose.contains(['？', '؟']) || prose.match_indices('?').any(|(at, _)| ends_sentence(&prose[at + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_question_is_near_the_end_and_outside_code() {
        for (reply, question) in [
            ("Which branch?", Some("Which branch?")),
            ("I looked at main.\r\n\r\n**Which branch?**\r\n", Some("**Which branch?**")),
            (
                "Done.\n\nWhich?\n\n1. main\n\n2. dev\n\nSay one.",
                Some("Which?\n\n1. main\n\n2. dev\n\nSay one."),
            ),
            ("Done.\n\nName?\n\nLicence? MIT is usual.", Some("Name?\n\nLicence? MIT is usual.")),
            ("Shall I run `ls`?", Some("Shall I run `ls`?")),
            ("どのブランチですか？", Some("どのブランチですか？")),
            ("Why did it fail?\n\nA typo.\n\nIt is fixed.", None),
            ("## What changed?\n\nA typo.", None),
            ("Use `a ? b : c`, or see http://host/?q=1.", None),
            ("It now says \"Are you sure?\" first.", None),
            ("Done:\n```\nlet a = b?\n\nwhy?\n```", None),
            ("", None),
        ] {
            assert_eq!(Ask::in_reply(reply).map(|ask| ask.text).as_deref(), question, "{reply}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn only_a_question_mark_asks_and_a_closing_one_always_does(text in "[a é\n*>#1.-]{0,40}") {
            prop_assert_eq!(Ask::in_reply(&text), None);
            prop_assert!(Ask::in_reply(&(text + "\nWhich?")).unwrap().text.ends_with("Which?"));
        }
    }
}
