//! `follow_ups` and `answers`.

use super::schema;
use super::values::literal;
use crate::pattern::Pattern;
use crate::task::Answer;
use crate::task::document::Field;

const MAX_FOLLOW_UPS: usize = 50;

pub fn follow_ups(field: &Field) -> Option<Vec<String>> {
    let turns = field.one_or_more(said)?;
    if turns.len() > MAX_FOLLOW_UPS {
        return field.problem(format_args!("can have {MAX_FOLLOW_UPS} turns at most"));
    }
    Some(turns)
}

fn said(field: &Field) -> Option<String> {
    literal(field)
        .and_then(|text| if text.trim().is_empty() { field.problem("must not be blank") } else { Some(text) })
}

pub fn answer(field: &Field) -> Option<Answer> {
    let keys = schema::object(field, "answer")?;
    // Questions start sentences, and are worded anew in every trial.
    let when = keys.read("when", |when| match Pattern::try_from(format!("(?i){}", literal(when)?)) {
        Ok(pattern) => Some(pattern),
        Err(why) => when.problem(format_args!("is not a valid pattern: {why}")),
    });
    let say = match (keys.get("say"), keys.get("ignore")) {
        (Some(say), None) => Some(said(&say)?),
        (None, Some(ignore)) if ignore.boolean()? => None,
        _ => {
            return field
                .problem("needs either `say`, or `ignore: true` for a question that needs no answer");
        }
    };
    Some(Answer { when: when?, say })
}
