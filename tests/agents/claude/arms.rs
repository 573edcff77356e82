//! Named arms.

use super::*;

const RULE: &str = "House rule: leave done behind.";
const CONFIG: &str = r#"
model = "sonnet"
compare = ["cheap:cheap-off", "guided:off"]
arm.cheap = { model = "haiku" }
arm.cheap-off = { model = "haiku", plugin = false }
arm.guided = { instructions = "AGENTS.md", plugin = false }
"#;

#[test]
fn one_batch_tries_a_cheaper_model_and_an_instruction_file() {
    let rig = Rig::new(|request| match request.turn() {
        0 if request.has(RULE) => Reply::bash("git status --porcelain | grep . || touch done"),
        _ => obedient(request),
    });
    let mut task = task("t", "Tidy up.");
    task["setup"] = json!(["git init -q app"]);
    rig.lab.add(&task);
    rig.lab.write("repo/AGENTS.md", RULE);
    rig.lab.write("repo/pairtrial.toml", CONFIG);
    rig.command("run").finish().exits(0);

    for (arm, model, passed) in [
        ("cheap", "haiku", true),
        ("cheap-off", "haiku", false),
        ("guided", "sonnet", true),
        ("off", "sonnet", false),
    ] {
        let record = rig.lab.record(&format!("t/{arm}/1"));
        assert_eq!(json!([record["valid"], record["passed"]]), json!([true, passed]), "{record:#}");
        has(record["isolation"]["model"].as_str().unwrap(), &format!("claude-{model}-"));
    }
    // What the model itself was sent, at the start of each run.
    let requests = rig.model.requests();
    let started = |holds: &dyn Fn(&Request) -> bool| {
        requests.iter().filter(|one| one.turn() == 0 && holds(one)).count()
    };
    let is_cheap = |request: &Request| request.body["model"].as_str().unwrap().contains("haiku");
    assert_eq!([started(&|_| true), started(&is_cheap), started(&|one| one.canary().is_some())], [6, 3, 2]);
    assert_eq!(started(&|one| one.has(RULE) && !is_cheap(one)), 1);
    assert_eq!(started(&|one| one.has(RULE) || one.has("guided") || one.has("cheap-off")), 1);
}
