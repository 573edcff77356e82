//! `triggers`, with a stand-in whose choice of skill is scripted, so every rate here is simulated.

use serde_json::{Value, json};

use crate::support::*;

const SET: &str = "repo/skills/habits/evals/triggers.json";

/// Each line of a prompt is a step. `fits WORD` starts the first skill whose description has that word.
const AGENT: &str = r#"
call() { echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t'$((++id))'","name":"'$1'","input":'$2'}]}}'; }
done_() { echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t'$id'","content":"x","is_error":'${1:-false}'}]}}'; }
skill() { call Skill '{"skill":"'$1'"}'; done_ $2; }
finish() { echo '{"type":"result","subtype":"'$1'","is_error":'$2',"num_turns":'${3:-1}',"total_cost_usd":0.01,"result":"OK"}'; }
fits() { for file in "$plugin"/skills/{habits,habits-extra}/SKILL.md; do
  [[ $(<"$file") == *description:*$1* ]] && file=${file%/*} && skill "tidy:${file##*/}" && return; done; }
steps=$prompt prompt='fake: no-result'
trap '' INT; fake; eval "$steps"; finish success false; exit 0"#;

fn describe(lab: &Lab, skill: &str, description: &str) {
    lab.write(
        &format!("repo/skills/{skill}/SKILL.md"),
        format!("---\ndescription: {description}\n---\nWork.\n"),
    );
}

/// HEAD has the skills `habits` and `habits-extra`.
fn lab(should: &[&str], should_not: &[&str]) -> Lab {
    let lab = Lab::new();
    lab.agent(AGENT);
    describe(&lab, "habits", "sweep");
    describe(&lab, "habits-extra", "dust polish");
    lab.write(SET, json!({ "should_trigger": should, "should_not_trigger": should_not }).to_string());
    lab.sh("git add -A; git commit -qm siblings");
    lab
}

fn triggers(lab: &Lab, args: &str) -> Ran {
    lab.bare(&format!("triggers --claude ../agent --sandbox none {args}")).finish()
}

/// Triggered and of, for positives and then negatives, and the errors.
fn counts(rates: &Value) -> Value {
    let (yes, no) = (&rates["positives"], &rates["negatives"]);
    json!([yes["triggered"], yes["of"], no["triggered"], no["of"], rates["errors"]])
}

#[test]
fn a_better_description_is_better_in_every_report() {
    let should =
        ["fits dust #1", "fits dust #2", "fits mop #1", "fits mop #2", "fits mop #3", "fits mop # <b>"];
    let lab = lab(&should, &["fits polish"]);
    describe(&lab, "habits", "sweep dust mop");
    let ran = triggers(&lab, "--samples 1 --gate better --gate no-regression --json").exits(0);
    let found = ran.json();
    assert!(!ran.stderr.contains("same descriptions"));
    let said = |end: &str| ran.stderr.lines().filter(|line| line.ends_with(end)).count();
    assert_eq!([") fired", ") did not fire (a miss)", ") did not fire"].map(said), [6, 6, 2]);
    assert_eq!(counts(&found["arms"]["base"]), json!([0, 6, 0, 1, 0]));
    assert_eq!(counts(&found["arms"]["candidate"]), json!([6, 6, 0, 1, 0]));
    let paired = &found["comparisons"][0];
    assert_eq!(
        json!([found["format"], paired["verdict"], paired["recall"]["p"], paired["false_fires"]["verdict"]]),
        json!([1, "better", 0.03125, "inconclusive"])
    );
    assert_eq!(found["queries"][0]["arms"]["base"]["taken_by"], json!({ "habits-extra": 1 }));
    assert_eq!(
        json!([found["queries"][0]["change"], found["queries"][6]["change"]]),
        json!(["better", null])
    );

    for format in ["text", "markdown", "html", "github"] {
        let report = lab.bare(&format!("report --format {format}")).finish().exits(0);
        let report =
            report.prints("Better").prints("6/6, 100% (61% to 100%)").prints("habits-extra took 1").stdout;
        assert!(!report.contains("pass rate") && (format == "text" || !report.contains("<b>")), "{report}");
    }
    lab.bare("report --format junit").finish().prints("+100.0 points").prints(r#"failures="0""#);
    assert_eq!(lab.bare("batches --json").finish().json()["batches"][0]["verdict"], "better");
    lab.bare("show habits/trigger-1/base/1")
        .finish()
        .prints("base/1: did not fire (a miss)")
        .prints("habits should fire -- invoked tidy:habits-extra");

    // The same command runs nothing more, and a relabelled query needs no agent.
    assert_eq!(triggers(&lab, "--samples 1 --json").exits(0).json(), found);
    let labels = should
        .iter()
        .chain(&["fits polish"])
        .zip(0..)
        .map(|(q, n)| json!({ "query": q, "should_trigger": n < 5 }));
    lab.write(SET, labels.collect::<Value>().to_string());
    let again =
        lab.bare("regrade --json").finish().exits(5).says("was better, and is now inconclusive").json();
    assert_eq!((counts(&again["arms"]["candidate"]), lab.calls()), (json!([5, 5, 1, 2, 0]), 14));
}

/// Field report 7.
#[test]
fn the_whole_trace_is_read_and_only_the_named_skill_counts() {
    let late = r#"call Bash '{"command":"ls"}'; done_; call Read '{}'; done_; printf %s "$(call Skill '{"skill":"tidy:habits"}')"; exit 0"#;
    let lab = lab(&[late, "skill tidy:habits-extra", "skill tidy:habits-extra; skill habits"], &[]);
    let found = triggers(&lab, "--samples 1 --json").exits(0).says("running the working tree alone").json();
    let fired = found["queries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|query| query["arms"]["candidate"]["triggered"].clone());
    assert_eq!(fired.collect::<Value>(), json!([1, 0, 1]));
    assert_eq!(json!([found["comparisons"], found["arms"].as_object().unwrap().len()]), json!([[], 1]));
    triggers(&lab, "--tasks habits/trigger-2")
        .exits(0)
        .prints("No verdict")
        .prints("0/3")
        .prints("ever fired");
}

/// Field report 8.
#[test]
fn an_error_is_never_a_run_that_did_not_fire() {
    let cases = [
        ("skill tidy:habits-extra", [0, 1, 0]),
        ("finish error_max_turns true; exit 1", [0, 1, 0]),
        ("skill tidy:habits; exit 1", [1, 1, 0]),
        ("finish success false; exit 1", [0, 0, 1]),
        ("call Read '{}'; exit 1", [0, 0, 1]),
        ("finish success false 0; exit 0", [0, 0, 1]),
        ("finish error_max_budget_usd true; exit 1", [0, 0, 1]),
        ("skill tidy:habits true", [0, 0, 1]),
        ("exit 1", [0, 0, 1]),
    ];
    let lab = lab(&[], &cases.map(|(steps, _)| steps));
    // The last fails before it acts, and so is left to be run again.
    let found =
        triggers(&lab, "--samples 1 --jobs 1 --json").exits(3).says(") error, limit: agent_crashed").json();
    for (index, (steps, wanted)) in cases.into_iter().enumerate() {
        let runs = &found["queries"][index]["arms"]["candidate"];
        assert_eq!(json!([runs["triggered"], runs["of"], runs["errors"]]), json!(wanted), "{steps}");
    }
    assert_eq!(counts(&found["arms"]["candidate"]), json!([0, 0, 1, 3, 6]));
    assert_eq!(found["arms"]["candidate"]["positives"]["rate"], Value::Null);
}

#[test]
fn a_run_stops_at_its_skill_and_a_timeout_is_an_error() {
    let hang = "exec env --default-signal sleep 600";
    let lab = lab(&[&format!("skill tidy:habits; {hang}"), hang], &[]);
    let bounded = "--samples 1 --max-turns 2 --out ../out --tasks habits/trigger-1";
    lab.agent(&format!("echo \"${{args[*]}}\" > \"$lab/args\"\n{AGENT}"));
    triggers(&lab, bounded).exits(0).prints("1/1");
    has(&lab.read("args"), "--max-turns 2");
    assert_eq!(lab.record("habits%2Ftrigger-1/candidate/1")["run"]["timed_out"], false);
    let found = triggers(&lab, "--samples 1 --timeout 1 --tasks habits/trigger-2 --json").exits(3).json();
    assert_eq!(counts(&found["arms"]["candidate"]), json!([0, 0, 0, 0, 1]));
}

#[test]
fn a_small_slip_is_named_beside_a_better_verdict() {
    let should = [1, 2, 3, 4, 5, 6].map(|n| format!("fits mop #{n}"));
    let should_not =
        Vec::from_iter((0..11).map(|n| if n == 0 { "fits mop".into() } else { format!("true #{n}") }));
    let lab =
        lab(&should.each_ref().map(String::as_str), &Vec::from_iter(should_not.iter().map(String::as_str)));
    describe(&lab, "habits", "sweep mop");
    triggers(&lab, "--samples 1 --gate better").exits(0).prints("false fires slipped by 9.1 points");
    // A gain and a slip that are each clear, though neither is after the correction.
    triggers(&lab, "--tasks habits/trigger-1,habits/trigger-7").exits(0).prints("these queries got worse");
}

#[test]
fn a_stopped_run_with_no_cost_is_held_at_an_estimate() {
    // It gives its usage only at its end. Calibration costs $0.25.
    let harness = r#"prompt=$(cat)
echo '{"type": "start", "model": "m", "skills": ['"$([[ $prompt == *greeting* ]] || echo '"habits", "habits-extra"')"']}'
[[ $prompt == *greeting* ]] || { eval "$prompt"; exec sleep 600; }
echo '{"type": "usage", "input_tokens": 250000, "output_tokens": 0}'; echo '{"type": "result", "reply": "Hello."}'"#;
    let fire = r#"echo '{"type": "skill", "name": "habits"}'"#;
    let lab = lab(&[fire], &[r#"for n in 1 2; do echo '{"type": "tool", "name": "Read"}'; done"#]);
    lab.script("harness", harness);
    let agent = "--agent command --agent-command ../harness --price 1,1 --sandbox none";
    let run = |args: &str| lab.bare(&format!("triggers {agent} --max-turns 1 --jobs 1 {args}")).finish();
    run("--max-total-usd 2")
        .exits(3)
        .says("$2.25 spent, with an estimate for each run that was stopped early")
        .prints("unknown amount on 4 runs. The cap is $2.00, and counts an estimate of $0.50 a run for the 4 stopped");
    run("--max-total-usd 3").exits(0).prints("3/3").prints("0/3");
}

#[test]
fn with_no_plugin_in_the_base_it_never_offers_the_off_arm() {
    let lab = lab(&["fits sweep"], &[]);
    lab.sh("git tag empty $(git commit-tree -m empty $(git mktree </dev/null))");
    let refused = triggers(&lab, "--base empty").exits(2).says("leave out --base");
    let alone = triggers(&lab, "--base empty --changed --dry-run").exits(0).says(" alone: ");
    assert!(!refused.stderr.contains("--arms") && !alone.stderr.contains("(off)"));
}

#[test]
fn a_routing_set_is_reported_by_skill_and_a_loss_fails_the_gate() {
    let lab = lab(&[], &[]);
    lab.sh(&format!("rm ../{SET}"));
    let cases = json!({ "cases": [
        { "prompt": "fits dust", "expect": "habits-extra", "forbid": "habits" },
        { "prompt": "fits polish", "expect": "tidy:habits-extra" },
        { "prompt": "fits sweep", "expect": "habits" },
        { "prompt": "skill built-in", "expect": "none" },
    ] });
    lab.write("repo/evals/triggers.json", cases.to_string());
    describe(&lab, "habits", "sweep dust polish");
    let ran = triggers(&lab, "--samples 3 --gate no-regression --json").exits(4);
    let ran = ran.says("habits-extra did not fire (a miss); habits fired (a false fire)");
    let found = ran.json();
    let candidate = |skill: &str| counts(&found["skills"][skill]["candidate"]);
    assert_eq!(
        ["habits", "habits-extra", "any skill"].map(candidate),
        [json!([3, 3, 3, 3, 0]), json!([0, 6, 0, 0, 0]), json!([0, 0, 0, 3, 0])]
    );
    has(found["gates"][0]["detail"].as_str().unwrap(), "the recall of habits-extra");
    lab.bare("report").finish().exits(4).prints("By skill").prints("0/3 (habits took 3)");
}

#[test]
fn it_resumes_apart_from_run_and_added_rounds_give_no_new_verdict() {
    let lab = lab(&["fits sweep"], &[]);
    lab.write("repo/skills/habits/notes.md", "Only this differs.");
    lab.write(
        "repo/pairtrial.toml",
        "samples = 9\ngate = ['gain:5']\nsuite = ['skills/habits-extra']\n[arm.cheap]\nmodel = 'm'",
    );
    let plan = triggers(&lab, "--dry-run --json").exits(0).says("same descriptions").json();
    assert_eq!((&plan["runs"], lab.calls()), (&json!(6), 0));
    lab.sh("rm pairtrial.toml");
    triggers(&lab, "--dry-run --changed").exits(0).prints("habits, habits-extra").prints("within 5 turns");
    triggers(&lab, "--dry-run --plugin habits").exits(0).says("no sibling competes");

    triggers(&lab, "--samples 1 --out ../out --max-runs 2").exits(3).prints("Incomplete");
    triggers(&lab, "--resume --max-turns 9").exits(2).says("--max-turns differs");
    lab.bare("run --resume --gate gain:5").finish().exits(2).says("use better or no-regression");
    lab.bare("run --resume --samples 2").finish().exits(0).prints("2/2").prints("that of the first 1 round");
    assert_eq!((&lab.json("out/analysis.json")["comparisons"][0]["rounds"], lab.calls()), (&json!(1), 4));
    for batch in ["../out", "../out/analysis.json"] {
        lab.bare(&format!("compare {batch} {batch}")).finish().exits(2).says("is of trigger queries");
    }
    lab.add(&task("t", "true"));
    lab.run("run").exits(2).says("whether it is of `triggers`");
    lab.run("run --out ../other").exits(0);
    triggers(&lab, "--resume").exits(2).says("is a batch of tasks");
}

#[test]
fn what_cannot_be_measured_is_refused_before_any_run() {
    let lab = lab(&["fits sweep"], &[]);
    for (args, says) in [
        ("--arms off,candidate", "takes no --arms"),
        ("--judge-model m", "no judge is asked"),
        ("--gate better", "needs a base"),
        ("--base base --gate better", "6 or more queries"),
        ("--base base --gate no-regression --samples 1", "raise --samples"),
        ("--tasks habits/trigger-9", "habits/trigger-1"),
    ] {
        triggers(&lab, args).exits(2).says(says);
    }
    lab.sh(&format!("rm ../{SET}"));
    triggers(&lab, "").exits(2).says("no trigger query was found");
    let good = json!({ "query": "a", "expect": "habits" });
    for (query, says) in [
        (json!({ "query": "b", "should_trigger": true }), "does not say which of habits, habits-extra"),
        (json!({ "query": "b", "expect": "habbits" }), "did you mean `habits`?"),
        (json!({ "query": "b", "should_trigger": 1 }), "must be true, false or"),
        (json!({ "query": "b", "should_trigger": null }), "it is blank"),
        (json!({ "query": "b", "should_triger": true }), "has no check"),
    ] {
        lab.write("repo/evals/triggers.json", json!([good, query]).to_string());
        triggers(&lab, "").exits(2).says("evals/triggers.json").says(says);
        assert_eq!(triggers(&lab, "--skip-unsupported --dry-run --json").exits(0).json()["runs"], 3);
    }
    assert_eq!(lab.calls(), 0);
}

#[test]
fn a_stored_batch_keeps_its_findings() {
    let lab = Lab::new();
    let sample = std::fs::File::open(format!("{ROOT}/tests/fixtures/triggers-format-1.tar")).unwrap();
    tar::Archive::new(sample).unpack(lab.path("out")).unwrap();
    let stored = lab.json("out/analysis.json");
    assert_eq!(counts(&stored["arms"]["candidate"]), json!([1, 1, 0, 1, 0]));
    assert_keeps(&lab.bare("regrade ../out --json").finish().exits(0).json(), &stored);
}
