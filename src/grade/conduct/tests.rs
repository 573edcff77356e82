use serde_json::{Value, json};

use super::*;
use crate::trace::Action;
use Mark::{Fail, Pass, Ungraded};

fn call(tool: &str, input: Option<&str>) -> Call {
    let (input, output) = (input.map(String::from), Some("out".to_owned()));
    Call { tool: tool.into(), input, output, ..Call::new(Action::Other, Fate::Succeeded) }
}

fn mark(calls: &[Call], reply: Option<&str>, rule: Value) -> Mark {
    Conduct { calls, reply, ..Conduct::default() }.grade(&serde_json::from_value(rule).unwrap()).result
}

#[test]
fn a_search_is_ungraded_only_where_it_cannot_tell() {
    let slow = "a".repeat(60);
    for (reply, patterns, count, wanted) in [
        (Some("a b a"), json!(["a", "b"]), None, Pass),
        (Some("a b a"), json!(["a", "c"]), None, Fail),
        (Some("a b a"), json!(["a"]), Some(2), Pass),
        (Some("a b a"), json!(["a"]), Some(1), Fail),
        (Some("a b a"), json!(["a(?= b)"]), Some(2), Fail),
        (Some("a b a"), json!(["c"]), Some(0), Pass),
        (Some("key [redacted]"), json!(["sk-"]), None, Ungraded),
        (Some("key [redacted]"), json!(["key"]), None, Pass),
        (Some(&slow), json!([r"(a|aa)+\1(?=b)"]), None, Ungraded),
        (None, json!(["a"]), Some(0), Ungraded),
    ] {
        let rule = json!({ "kind": "reply", "search": { "patterns": patterns, "count": count } });
        assert_eq!(mark(&[], reply, rule), wanted, "{patterns} in {reply:?}");
    }
    let transcript = |call, pattern| {
        mark(&[call], Some("r"), json!({ "kind": "transcript", "search": { "patterns": [pattern] } }))
    };
    let cut = Call { output_cut: true, ..call("Read", Some("{}")) };
    let kept = Call { output_start: Some("long ".into()), ..cut.clone() };
    assert_eq!(transcript(kept.clone(), "^Read {}\nlong out\nr$"), Pass);
    assert_eq!((transcript(kept, "absent"), transcript(cut, "absent")), (Fail, Ungraded));
    assert_eq!(mark(&[], None, json!({ "kind": "max_cost", "usd": 1.0 })), Ungraded);
    assert_eq!(mark(&[], None, json!({ "kind": "max_seconds", "seconds": 1.0 })), Ungraded);
}

#[test]
fn a_call_whose_input_was_lost_matters_only_if_it_could_decide() {
    let calls = [call("Read", Some("a")), call("Edit", Some("a")), call("Read", None)];
    let of = |tool: &str, input: Option<&str>| json!({ "tool": tool, "input": input });
    for (min, max, wanted) in
        [(1, None, Pass), (2, None, Ungraded), (3, None, Fail), (0, Some(0), Fail), (0, Some(1), Ungraded)]
    {
        let rule = json!({ "kind": "tool_used", "call": of("Read", Some("a")), "min": min, "max": max });
        assert_eq!(mark(&calls, None, rule), wanted, "{min} to {max:?}");
    }
    for (before, after, wanted) in [
        (of("Read", Some("a")), of("Edit", None), Pass),
        (of("Edit", None), of("Read", None), Fail),
        (of("Read", None), of("Read", None), Fail),
        (of("Read", None), of("Write", None), Fail),
        (of("Read", Some("b")), of("Edit", None), Fail),
        (of("Edit", None), of("Read", Some("b")), Ungraded),
    ] {
        let rule = json!({ "kind": "tool_order", "before": before, "after": after });
        assert_eq!(mark(&calls, None, rule), wanted, "{before} then {after}");
    }
}

#[test]
fn a_slash_command_uses_a_skill_only_where_that_is_loaded() {
    let (task, rule) = (Task::new("t", "/habits now"), RunRule::SkillUsed { skills: vec!["habits".into()] });
    for (loaded, wanted) in [("tidy:habits", Pass), ("other", Fail)] {
        let session = crate::trace::Session { skills: Some(vec![loaded.into()]), ..Default::default() };
        let trace = Trace { sessions: vec![session], ..Trace::default() };
        assert_eq!(Conduct::of(&task, &trace, None).grade(&rule).result, wanted);
    }
}

#[test]
fn what_ran_is_told_from_what_was_tried() {
    let shell = |text: &str, fate| Call::new(Action::Shell(text.into()), fate);
    let skill = |name: &str, fate| Call::new(Action::Skill(name.into()), fate);
    let calls = [
        shell("denied", Fate::Denied),
        Call { rewrites: vec!["after".into()], ..shell("before", Fate::Failed) },
        skill("tidy:habits", Fate::Succeeded),
        skill("absent", Fate::Failed),
    ];
    let used = |calls: &[Call], pattern| {
        [false, true]
            .map(|ran| mark(calls, None, json!({ "kind": "command_used", "pattern": pattern, "ran": ran })))
    };
    assert_eq!(
        ["denied", "before", "after", "x"].map(|p| used(&calls, p)),
        [[Pass, Fail], [Pass, Fail], [Pass, Pass], [Fail, Fail]]
    );
    assert_eq!(used(&[Call { rewrite_unseen: true, ..shell("a", Fate::Succeeded) }], "a"), [Pass, Ungraded]);
    let invoked = |skills: Value| mark(&calls, None, json!({ "kind": "skill_used", "skills": skills }));
    let asked = [
        json!([]),
        json!(["x", "habits"]),
        json!(["tidy:habits"]),
        json!(["other:habits"]),
        json!(["absent"]),
    ];
    assert_eq!(asked.map(invoked), [Pass, Pass, Pass, Fail, Fail]);
}
