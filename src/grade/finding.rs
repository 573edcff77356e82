//! What a grader found, before any negation, and the searches that several graders share.

use crate::pattern::Pattern;
use crate::record::{Grade, Mark};
use crate::secret::MASK;
use crate::task::Search;
use crate::text::{count, one_line};

pub enum Finding {
    Answer(Grade),
    /// What the check asks about is missing or damaged, so it fails whether negated or not.
    Lost(String),
}

impl From<Grade> for Finding {
    fn from(grade: Grade) -> Finding {
        Finding::Answer(grade)
    }
}

impl Finding {
    pub fn grade(self, negated: bool) -> Grade {
        match self {
            Finding::Lost(why) => Grade::new(Mark::Fail, why),
            Finding::Answer(Grade { result: result @ (Mark::Pass | Mark::Fail), detail }) if negated => {
                Grade::passes_if(result == Mark::Fail, format!("negated: {detail}"))
            }
            Finding::Answer(grade) => grade,
        }
    }
}

/// Searches `text`, which is called `name`. If it is not `whole`, only what is there proves anything.
pub fn search(search: &Search, name: &str, text: &str, whole: bool) -> Grade {
    let whole = whole && !text.contains(MASK);
    let (mut doubt, mut held) = (None, Vec::new());
    for pattern in &search.patterns {
        let shown = one_line(&as_written(pattern.as_str()), 100);
        let wanted = search.count.map(|wanted| wanted as usize);
        let Some(found) = pattern.count_in(text, wanted.map_or(1, |wanted| wanted + 1)) else {
            doubt = Some(format!("`{shown}` backtracked too long on {name}"));
            continue;
        };
        let wrong = match wanted {
            Some(wanted) if found > wanted => {
                format!("{name} has `{shown}` more than {}", count(wanted, "time"))
            }
            None if found > 0 => {
                held.push(format!("`{shown}`"));
                continue;
            }
            _ if !whole => {
                doubt = Some(format!("part of {name} was redacted or not kept, and `{shown}` may be there"));
                continue;
            }
            Some(wanted) if found == wanted => {
                held.push(format!("`{shown}` {}", count(found, "time")));
                continue;
            }
            Some(wanted) => format!("{name} has `{shown}` {}, not {wanted}", count(found, "time")),
            None => format!("{name} lacks `{shown}`"),
        };
        return Grade::new(Mark::Fail, wrong);
    }
    match doubt {
        Some(why) => Grade::new(Mark::Ungraded, why),
        None => Grade::new(Mark::Pass, format!("{name} has {}", crate::text::some_of(&held))),
    }
}

/// The text, if that is all that a pattern finds, as one from `contains` does.
fn as_written(source: &str) -> String {
    let (mut text, mut chars) = (String::new(), source.chars());
    while let Some(c) = chars.next() {
        text.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    if [Pattern::escape(&text), regex::escape(&text)].iter().any(|escaped| escaped == source) {
        text
    } else {
        source.to_owned()
    }
}

pub fn is_within(found: usize, min: u32, max: Option<u32>) -> bool {
    found >= min as usize && max.is_none_or(|max| found <= max as usize)
}

pub fn range(min: u32, max: Option<u32>) -> String {
    match max {
        None => format!("at least {min}"),
        Some(max) if max == min => format!("exactly {min}"),
        Some(max) if min == 0 => format!("at most {max}"),
        Some(max) => format!("{min} to {max}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_is_shown_without_its_escapes() {
        assert_eq!(as_written(&Pattern::escape(r"[a.b] \ c")), r"[a.b] \ c");
        for pattern in [r"a\d", r"^\[a]", r"a.b", "a\\"] {
            assert_eq!(as_written(pattern), pattern);
        }
    }
}
