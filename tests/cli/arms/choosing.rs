//! From the config and the flags to a plan.

use serde_json::{Value, json};

use super::*;
use crate::script::pick;

fn plan(lab: &Lab, args: &str) -> Value {
    lab.run(&format!("plan --json {args}")).exits(0).json()
}

fn names(plan: &Value) -> String {
    let mut names: Vec<&str> = plan["arms"].as_object().unwrap().keys().map(String::as_str).collect();
    names.sort_unstable();
    names.join(",")
}

#[test]
fn each_arm_is_compared_with_the_one_most_like_it_unless_the_user_says() {
    let lab = with_config(&TABLES.replace("[arm.", "[arms."));
    let usual =
        lab.run("plan --json").exits(0).says("candidate and guided differ in plugin and instructions").json();
    assert_eq!(pairs(&usual), "candidate:base,cheap:candidate,cheap:cheap-off,candidate:guided");
    assert_eq!(pairs(&plan(&lab, "--arms guided,off,cheap-off")), "guided:off,cheap-off:off");

    lab.write("repo/pairtrial.toml", format!("compare = ['cheap:cheap-off', 'guided:off']{TABLES}"));
    for (args, arms, compared) in [
        ("", "cheap,cheap-off,guided,off", "cheap:cheap-off,guided:off"),
        ("--arms off,guided", "guided,off", "guided:off"),
        ("--arms base,candidate", "base,candidate", "candidate:base"),
        ("--compare base:cheap", "base,cheap", "base:cheap"),
        ("--smoke", "cheap", ""),
        ("--smoke --arms guided", "guided", ""),
    ] {
        let plan = plan(&lab, args);
        assert_eq!((&*names(&plan), &*pairs(&plan)), (arms, compared), "{args}");
    }
    lab.write("repo/pairtrial.toml", format!("arms = ['off', 'guided', 'cheap']{TABLES}"));
    assert_eq!(names(&plan(&lab, "--compare candidate:base")), "base,candidate");
    lab.run("plan --arms off,guided,cheap --compare guided:off").exits(0).says("cheap is in no comparison");
    lab.run("plan").exits(0).prints("3 planned, and 2 to calibrate; 5 runs still to do");
    lab.run("--max-runs 4").exits(2).says("5 runs are still to do");
}

#[test]
fn what_is_said_of_one_agent_is_not_applied_to_another() {
    let lab = with_config(
        "model = 'big'\neffort = 'high'\n[arm.old]\nref = 'base'\neffort = 'low'\n\
         [arm.own]\nagent = 'command'\nagent_command = 'true'\n[arm.back]\nagent = 'claude'",
    );
    lab.run("plan").exits(2).says("pairtrial.toml:8:1: `agent_command`").says("--trust-config");
    lab.run("plan --arms old,candidate").exits(0);
    let setup = |plan: &Value, arm: &str| pick(&plan["arms"][arm], "ref agent model effort");
    let usual = plan(&lab, "--trust-config");
    assert_eq!(setup(&usual, "old"), json!(["base", "claude", "big", "low"]));
    assert_eq!(setup(&usual, "own"), json!(["candidate", "command", "default", null]));
    assert_eq!(usual["calibrations"], 2, "another effort needs none of its own");
    let turned = plan(&lab, "--arms candidate,back --agent command --agent-command true --price 1,2");
    assert_eq!(setup(&turned, "back"), json!(["candidate", "claude", "claude-opus-5-5", null]));
}

#[test]
fn only_arms_that_are_alike_in_everything_are_a_noise_control() {
    let lab = with_config(&format!("{TABLES}[arm.twin]\nmodel = 'small'\n[arm.keen]\neffort = 'high'"));
    lab.run("plan --arms cheap,twin")
        .exits(0)
        .says("cheap and twin are alike in everything, so this is a noise control");
    lab.run("doctor --arms cheap,twin").prints("choose another headline");
    for arms in ["candidate,cheap", "off,guided", "candidate,keen"] {
        assert!(!lab.run(&format!("plan --arms {arms}")).exits(0).stderr.contains("noise"), "{arms}");
    }
}

#[test]
fn line_endings_do_not_make_other_instructions() {
    let lab = with_config("arm.a.instructions = 'a.md'\narm.b.instructions = 'b.md'");
    lab.write("repo/a.md", "One.\nTwo.\n");
    lab.write("repo/b.md", "\u{feff}One.\r\nTwo.\r\n\r\n");
    lab.run("plan --arms a,b").exits(0).says("noise control");
    lab.write("repo/b.md", "@a.md");
    lab.run("plan --arms a,b").exits(0).says("b.md imports @a.md");
}

#[test]
fn changed_narrows_the_tasks_of_every_arm() {
    let lab = with_config("[arm.first]\nref = 'base'\nmodel = 'small'");
    assert_eq!(plan(&lab, "--changed")["arms"]["first"]["commit"], lab.sh("git rev-parse base").trim());
    lab.run("plan --changed --base candidate").exits(0).prints("nothing to run");
}

#[test]
fn every_fault_is_refused_with_its_place_before_any_run() {
    let lab = with_config("");
    lab.write("repo/empty.md", "\n");
    lab.write("repo/huge.md", "x".repeat(300_000));
    lab.sh("echo .env >> .git/info/exclude; echo TOKEN=1 > .env");
    lab.write("secret.md", "Mine.");
    lab.sh("ln -s ../secret.md link.md; git checkout -q --orphan bare; git rm -qrf --cached .; git commit -q --allow-empty -m x");
    for (config, args, said) in [
        ("[arm.Cheap]", "", ":1:6: `Cheap` cannot name an arm"),
        ("[arm.'a.manifest']", "", "cannot name an arm"),
        ("[arm.base]", "", ":1:6: `base` is a name of pairtrial's own"),
        ("[arm.a]\n[arms.a]", "", ":2:7: `a` is defined twice"),
        ("arms = ['a']\n[arms.a]", "", "write each table as [arm.NAME]"),
        ("[[arm]]\nname = 'a'", "", "must hold a table for each arm"),
        ("[arm]\nmodel = 'm'", "", ":2:1: `model` is in no arm"),
        (
            "[arm.a]\n modle = 'm'",
            "",
            ":2:2: `modle` is not something that an arm can set; did you mean `model`?",
        ),
        ("[arm.a]\nsamples = 3", "", "move it above the first table"),
        ("[arm.a]\nagent = 'clod'", "", ":2:1: `agent` is refused"),
        ("[arm.a]\nagent = 'command'", "", ":1:6: `a` needs a program"),
        (
            "[arm.a]\neffort = 'hgih'",
            "",
            "in [arm.a], whose keys stand for the agent's flags: Claude Code has no effort `hgih`",
        ),
        ("[arm.a]\nref = 'base'\nplugin = false", "", ":3:1: `plugin` is in an arm with both"),
        ("[arm.a]\nref = 'basse'", "", ":2:1: `ref` basse: there is no such commit"),
        ("[arm.a]\nref = 'bare'", "", ":2:1: `ref` bare has no plugin or skill that matches"),
        ("[arm.a]\ninstructions = 'gone.md'", "", ":2:1: `instructions` names gone.md, which cannot be read"),
        ("[arm.a]\ninstructions = 'skills'", "", "cannot be read"),
        ("[arm.a]\ninstructions = 'empty.md'", "", "which is empty"),
        ("[arm.a]\ninstructions = 'huge.md'", "", "256 KiB at most"),
        ("[arm.a]\ninstructions = '../secret.md'", "", "--trust-config"),
        ("[arm.a]\ninstructions = 'link.md'", "", "--trust-config"),
        ("[arm.a]\ninstructions = '.env'", "", "--trust-config"),
        ("[arm.a]\ninstructions = '.git/config'", "", "--trust-config"),
        (
            "compare = 'chep:off'\n[arm.cheap]",
            "",
            ":1:1: `compare` names `chep`, which is no arm; did you mean `cheap`?",
        ),
        ("compare = 'base'", "", "ARM:AGAINST"),
        ("", "--smoke --arms base,off", "tries one arm"),
        ("", "--compare base:base", "compared with itself"),
        ("", "--compare base:off,off:base", "compared twice"),
        ("", "--compare base:off --arms base,candidate", "needs the arm off"),
    ] {
        lab.write("repo/pairtrial.toml", config);
        lab.run(&format!("run {args}")).exits(2).says(said);
    }
    assert!(!lab.path("log").exists());
    let schema = lab.bare("schema config").finish().exits(0).json();
    let table = &schema["properties"]["arm"];
    assert_eq!(pick(table, "additionalProperties/properties/plugin/type"), json!(["boolean"]));
    assert!(schema["properties"]["arms"]["anyOf"].as_array().unwrap().contains(table));
}
