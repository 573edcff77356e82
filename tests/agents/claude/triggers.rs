//! `triggers`, with a model that goes by the descriptions that the CLI shows it.

use serde_json::{Value, json};

use super::Rig;
use crate::model::{Reply, Request};
use crate::support::*;

/// Looks around once, then starts the skill whose description has the query's topic. With none, it never finishes.
fn chooser(request: &Request) -> Reply {
    if let Some(canary) = request.canary() {
        return Reply::text(&canary);
    }
    let topic = request.find(r"Help me to \w+").map(|query| query["Help me to ".len()..].to_owned());
    let fits = |skill: &&str| {
        request.find(&format!(r"{skill}: Use to[a-z ]* {}", topic.as_deref().unwrap())).is_some()
    };
    match ["tidy:habits", "tidy:chores"].into_iter().find(fits) {
        Some(skill) if request.turn() == 1 => Reply::tool("Skill", json!({ "skill": skill })),
        _ => Reply::bash("ls"),
    }
}

#[test]
fn a_better_description_raises_recall_at_1_job_and_at_8_alike() {
    let rig = Rig::new(chooser);
    let describe = |skill: &str, description: &str| {
        let text = format!("---\ndescription: {description}\n---\nWork.\n");
        rig.lab.write(&format!("repo/skills/{skill}/SKILL.md"), text);
    };
    describe("habits", "Use to sweep");
    describe("chores", "Use to dust or cook");
    let set = json!({
        "should_trigger": ["Help me to sweep", "Help me to dust", "Help me to mop"],
        "should_not_trigger": ["Help me to cook"],
    });
    rig.lab.write("repo/skills/habits/evals/triggers.json", set.to_string());
    rig.lab.sh("git add -A; git commit -qm before");
    describe("habits", "Use to sweep or dust or mop");

    let [alone, crowded] = [1, 8].map(|jobs| {
        let rest = format!("--samples 1 --max-turns 3 --jobs {jobs} --out ../out-{jobs} --json");
        rig.command(&format!("triggers --base HEAD --candidate . --suite skills {rest}"))
            .finish()
            .exits(0)
            .json()
    });
    assert_eq!(alone["queries"], crowded["queries"]);
    for found in [alone, crowded] {
        let counts = ["base", "candidate"].map(|arm| {
            let Value::Object(rates) = &found["arms"][arm] else { panic!("{found:#}") };
            json!([
                rates["positives"]["triggered"],
                rates["positives"]["of"],
                rates["negatives"]["triggered"],
                rates["errors"]
            ])
        });
        assert_eq!(counts, [json!([1, 3, 0, 0]), json!([3, 3, 0, 0])], "{found:#}");
        assert_eq!(found["queries"][1]["arms"]["base"]["taken_by"], json!({ "chores": 1 }));
        // Or each run that was stopped would be held against the cap at its whole budget.
        assert_eq!(found["spend"]["unknown_runs"], 0);
    }
    assert_eq!(rig.model.requests().iter().map(Request::turn).max(), Some(2));
}
