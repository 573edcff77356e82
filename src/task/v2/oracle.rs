//! A task's oracle.

use super::schema::object;
use super::values::{scalar, script};
use crate::task::document::{Field, Object};
use crate::task::{Check, Mistake, Oracle};
use crate::text::{one_line, suggest};

/// With no `checks`, which had problems of their own, any id will do.
pub fn oracle(field: &Field, checks: Option<&[Check]>) -> Option<Oracle> {
    let keys = object(field, "oracle")?;
    let known: Vec<&str> = checks.into_iter().flatten().map(|check| check.id.as_str()).collect();
    let check_id = |field: &Field| match field.text()? {
        id if checks.is_none() || known.contains(&id) => Some(id.to_owned()),
        id => field.problem(format_args!("names no check: `{}`; {}", one_line(id, 70), suggest(id, &known))),
    };
    let mistake = |field: &Field| {
        let keys = object(field, "bad")?;
        let fails = keys.read("fails", |ids| ids.one_or_more(check_id));
        let (commands, reply) = trajectory(&keys)?;
        Some(Mistake { fails: fails?, commands, reply })
    };
    let bad = keys.optional("bad", |list| list.list(mistake));
    let (good, reply) = keys.read("good", |good| match good.is_object() {
        true => trajectory(&object(good, "good")?),
        false => Some((script(good)?, None)),
    })?;
    let oracle = Oracle { good, reply, bad: bad?.unwrap_or_default() };
    if oracle.trajectories() == 0 {
        field.problem("is empty; fill it in, or remove it")
    } else {
        Some(oracle)
    }
}

fn trajectory(keys: &Object) -> Option<(Vec<String>, Option<String>)> {
    keys.optional("run", script).map(Option::unwrap_or_default).zip(keys.optional("reply", scalar))
}
