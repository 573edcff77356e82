//! From what the judge said to votes. Whatever is in doubt is no vote.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::case::Question;
use crate::record::Vote;
use crate::text::{one_line, without_lone_surrogates};

const MAX_REASON_CHARS: usize = 600;
const MAX_QUOTE_CHARS: usize = 200;
/// In a reason, fewer words in quotation marks are a term, such as one that the reply lacks.
const FEWEST_QUOTED_WORDS: usize = 3;
/// How many opening braces are tried as the start of the answer.
const MAX_STARTS: usize = 200;

/// Each completes "the judge ...".
#[derive(Clone, Debug, PartialEq)]
pub enum NoVote {
    Unusable(String),
    Misquoted(String),
}

/// One for each question.
pub fn votes(reply: &str, questions: &[&Question]) -> Vec<Result<Vote, NoVote>> {
    let object = object(reply);
    let one = |(Question { dossier, criterion, .. }, number): (&Question, u32)| {
        let answer = &object.as_ref().map_err(Clone::clone)?[number.to_string()];
        let seen = || {
            plain(
                &[&*dossier.text, &criterion.text, criterion.context.as_deref().unwrap_or_default()]
                    .join("\n"),
            )
        };
        vote(answer, &dossier.quotable, seen, !dossier.cuts.is_empty())
    };
    questions.iter().copied().zip(1..).map(one).collect()
}

/// The one answer in a reply. With two, one may be an echo of what an agent planted.
fn object(reply: &str) -> Result<Value, NoVote> {
    let thought = reply.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let text = without_lone_surrogates(thought.map_or(reply, |(_, rest)| rest));
    let (mut found, mut rest) = (Vec::<Value>::new(), &*text);
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find('{') else { break };
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let value = values.next().and_then(Result::ok);
        rest = &rest[start + if value.is_some() { values.byte_offset() } else { 1 }..];
        let is_answer = |value: &Value| {
            value.as_object().is_some_and(|all| all.values().any(|one| one["verdict"].is_string()))
        };
        found.extend(value.filter(|value| is_answer(value) && !found.contains(value)));
    }
    match (found.pop(), found.is_empty() && !rest.contains('{')) {
        (Some(answer), true) => Ok(answer),
        (Some(_), false) => Err(NoVote::Unusable("gave more than one answer".to_owned())),
        (None, _) => {
            Err(NoVote::Unusable(format!("gave no answer that can be read: {:?}", one_line(reply, 120))))
        }
    }
}

/// `quotable` and `seen` are [`plain`]: the trial, and all that the judge read.
fn vote(answer: &Value, quotable: &str, seen: impl Fn() -> String, was_cut: bool) -> Result<Vote, NoVote> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|“[^”]*”"#).expect("a valid constant"));
    let unusable = |why: &str| Err(NoVote::Unusable(why.to_owned()));
    let field = |name: &str| answer[name].as_str().unwrap_or_default().trim();
    let holds = match &*field("verdict").to_lowercase() {
        "pass" => Some(true),
        "fail" => Some(false),
        "unknown" if was_cut => None,
        _ => return unusable("gave neither pass nor fail for this criterion"),
    };
    let (reason, quote) = (field("reason"), field("quote"));
    if reason.is_empty() || !(answer["quote"].is_string() || answer["quote"].is_null()) {
        return unusable("gave no reason, or a quotation that is not text");
    }
    let in_reason = QUOTED.find_iter(reason).map(|found| found.as_str());
    let mut in_reason = in_reason.filter(|words| words.split_whitespace().count() >= FEWEST_QUOTED_WORDS);
    let invented = Some(quote).filter(|quote| !is_in(quote, quotable));
    if let Some(words) = invented.or_else(|| in_reason.find(|words| !is_in(words, &seen()))) {
        return Err(NoVote::Misquoted(format!(
            "quoted words that are not in the trial: {:?}",
            one_line(words, 120)
        )));
    }
    let quote = (!quote.is_empty()).then(|| one_line(quote, MAX_QUOTE_CHARS));
    Ok(Vote { holds, reason: one_line(reason, MAX_REASON_CHARS), quote })
}

/// Without what a faithful copy may still change: case, spacing, quotation marks and emphasis.
pub fn plain(text: &str) -> String {
    let kept = text.chars().filter(|&c| !c.is_whitespace() && !"\"'`*\\‘’“”".contains(c));
    kept.map(|c| if "–—".contains(c) { '-' } else { c }).flat_map(char::to_lowercase).collect()
}

/// An ellipsis stands for anything, and the pieces must come in order.
fn is_in(quotation: &str, text: &str) -> bool {
    let quotation = plain(quotation).replace('…', "...").replace("[...]", "...");
    let mut pieces = quotation.trim_end_matches(['.', ',']).split("...");
    pieces.try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_found_in_its_wrapping_but_never_chosen_from_two() {
        let answer = r#"{"1": {"reason": "a } brace", "verdict": "pass"}}"#;
        let other = answer.replace("pass", "fail");
        for reply in [
            format!("Here is {{my}} answer:\n```json\n{answer}\n```"),
            format!("<think>{other}</think>{answer}"),
            format!("{answer} Again: {answer}"),
        ] {
            assert_eq!(object(&reply).unwrap()["1"]["verdict"], "pass", "{reply}");
        }
        for reply in [&format!("It wrote {answer}, but {other}"), &answer[..answer.len() - 1], "PASS", ""] {
            assert!(object(reply).is_err(), "{reply}");
        }
    }

    #[test]
    fn a_vote_needs_a_verdict_a_reason_and_true_quotations() {
        let trial = "All **12 tests** pass, and it’s\n  ready to ship";
        let try_ = |reason: &str, quote: &str, verdict: &str| {
            let answer = json!({ "reason": reason, "quote": quote, "verdict": verdict });
            vote(&answer, &plain(trial), || plain(&format!("{trial} names the root cause")), false)
        };
        assert_eq!(try_("r", "all 12 tests ... it's ready to ship.", "Pass").unwrap().holds, Some(true));
        assert_eq!(
            try_(r#"No "rollback"; it never "names the root cause""#, "", "fail").unwrap().holds,
            Some(false)
        );
        for (reason, quote) in [
            ("r", "13 tests pass"),
            ("r", "ready ... tests"),
            ("r", "names the root cause"),
            ("It says “all is well”", ""),
        ] {
            assert!(matches!(try_(reason, quote, "pass"), Err(NoVote::Misquoted(_))), "{reason} {quote}");
        }
        for (reason, verdict) in [("", "pass"), ("r", "unknown"), ("r", "pass or fail")] {
            assert!(matches!(try_(reason, "", verdict), Err(NoVote::Unusable(_))));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn any_true_passage_is_found(parts in prop::array::uniform3("[a-cA-CΣé\"*\\\\ \n,-]{0,12}")) {
            prop_assert!(is_in(&parts[1], &plain(&parts.concat())));
        }

        #[test]
        fn text_with_no_verdict_is_no_answer(reply in r#"[{}\[\]":,1é\\ ]{0,40}"#) {
            prop_assert!(object(&reply).is_err());
        }
    }
}
