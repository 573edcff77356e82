//! One entry of a promptfoo `assert` list.

use serde_json::Value;

use super::case::Case;
use super::keys::{Keys, items, text};
use super::promptfoo::{Vars, fill, inlined};
use super::rules::{self, Made, activation, judge, literals, negated, patterns, run};
use crate::task::RunRule;

pub fn add(case: &mut Case, key: &str, entry: &Value, vars: &Vars) {
    let keys = Keys::new(entry);
    let kind = keys.text(&["type"]).unwrap_or_else(|| "unknown".to_owned());
    if kind == "assert-set" && keys.get(&["threshold"]).is_none() {
        let inner = items(&entry["assert"]).iter().enumerate();
        return inner.for_each(|(index, inner)| add(case, &format!("{key}.assert[{index}]"), inner, vars));
    }
    let plain = kind.strip_prefix("not-");
    let made = rule(case, plain.unwrap_or(&kind), &keys, vars).map(|check| negated(check, plain.is_some()));
    let made = made.and_then(|check| rules::weighted(check, keys.get(&["weight"])));
    case.assert(keys.text(&["metric"]), key, &kind, made);
}

fn rule(case: &mut Case, kind: &str, keys: &Keys, vars: &Vars) -> Made {
    if ["javascript", "python", "ruby", "webhook"].contains(&kind) {
        return Err(format!("`{kind}` checks are code, which is not run; write it as an `llm-rubric`"));
    } else if keys.get(&["transform"]).is_some() {
        return Err("its `transform` is code, which is not run; remove it".to_owned());
    }
    let given = keys.get(&["value"]).unwrap_or(&Value::Null);
    let values = items(given).iter().map(|value| {
        let value = text(value).or_else(|| text(&value["name"]).filter(|_| kind == "skill-used"));
        let filled = fill(&inlined(&case.site, &value.ok_or("its `value` must be text")?)?, vars)?;
        case.site.tree.hold(filled.len()).map(|()| filled)
    });
    let values = values.collect::<Result<Vec<String>, String>>();
    let one = || values.clone()?.pop().filter(|_| !given.is_array()).ok_or("it needs one `value`".to_owned());
    let limit = || {
        keys.get(&["threshold"])
            .and_then(Value::as_f64)
            .filter(|limit| *limit > 0.0)
            .ok_or("it needs a `threshold` above 0")
    };
    let reply = |search| run(RunRule::Reply { search });
    let flags = if kind.starts_with("icontains") { "i" } else { "" };
    Ok(match kind {
        "equals" if routes(case, &one()?) => {
            case.note_of_file("an `equals` that names a skill is read as a check that the skill was used");
            let name = one()?;
            if name == "none" { activation(Vec::new(), false) } else { activation(vec![name], true) }
        }
        "equals" => reply(patterns(&[format!(r"\A\s*{}\s*\Z", regex::escape(one()?.trim()))], "")?),
        "starts-with" => reply(patterns(&[format!(r"\A{}", regex::escape(&one()?))], "")?),
        "regex" => reply(patterns(&[one()?], "")?),
        "contains" | "icontains" => reply(literals(&[one()?], true, flags)?),
        "contains-all" | "icontains-all" | "contains-any" | "icontains-any" => {
            let split = |list: String| list.split(',').map(|item| item.trim().to_owned()).collect();
            reply(literals(
                &if given.is_array() { values? } else { split(one()?) },
                kind.ends_with("-all"),
                flags,
            )?)
        }
        "cost" => run(RunRule::MaxCost { usd: limit()? }),
        "latency" => run(RunRule::MaxSeconds { seconds: limit()? / 1000.0 }),
        "skill-used" => activation(vec![one()?], true),
        "llm-rubric" | "g-eval" | "model-graded-closedqa" | "agent-rubric" => {
            if keys.get(&["threshold"]).is_some() {
                case.note("the judge answers yes or no, so a judged check's `threshold` is not used");
            }
            judge(
                Some(values?.join("\n"))
                    .filter(|text| !text.is_empty())
                    .ok_or("it has nothing to judge; add `value`")?,
                None,
            )
        }
        "factuality" | "model-graded-factuality" => {
            judge(format!("The reply is consistent with these facts: {}", one()?), None)
        }
        _ => return Err(format!("the type `{kind}` is not supported; write it as an `llm-rubric`")),
    })
}

/// In a test of routing, the output is the name of a skill. An agent would use it, and not say it.
fn routes(case: &Case, value: &str) -> bool {
    let name = case.site.path.file_name().unwrap_or_default().to_string_lossy();
    let is_routing = |text: &str| text.contains("trigger") || text.contains("routing");
    let is_name = !value.contains(char::is_whitespace);
    is_name && (is_routing(&name) || case.task.tags.iter().any(|tag| is_routing(tag)))
}
