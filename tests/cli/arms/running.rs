//! A batch of named arms, and all that reads it.

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;
use crate::script::pick;

const BOTH: &str = "--compare cheap:cheap-off,guided:off,cheap-off:off";

fn calibrations(lab: &Lab) -> Vec<String> {
    lab.read("log").lines().filter_map(|line| Some(line.strip_prefix("calibration ")?.to_owned())).collect()
}

#[test]
fn one_batch_answers_for_a_cheaper_model_and_for_an_instruction_file() {
    let lab = with_config(TABLES);
    let ran = lab.run(&format!("run {BOTH} --samples 5 --fixed")).exits(0);
    ran.prints("cheap against cheap-off is +100")
        .prints("Also, guided against off: better")
        .prints("Those 2 comparisons share one 5%");
    let analysis = lab.json("out/analysis.json");
    let verdicts = [0, 1, 2].map(|n| pick(&analysis["comparisons"][n], "verdict family noise_control"));
    assert_eq!(
        json!(verdicts),
        json!([["better", null, false], ["better", 2, false], ["inconclusive", 2, false]])
    );
    for (n, level) in [0.05, 0.025, 0.05].into_iter().enumerate() {
        crate::script::near(&analysis["comparisons"][n]["decided"]["level"], level);
    }

    assert_eq!(calibrations(&lab), ["small", "claude-opus-5-5"]);
    assert_eq!(lab.read("log").matches("trial claude-small-1").count(), 10);
    assert_eq!(
        pick(&analysis, "arms/cheap/model arms/off/model trials/valid"),
        json!(["claude-small-1", "claude-opus-5-5", 20])
    );
    let trials: f64 = lab.records().iter().map(|record| record["cost_usd"].as_f64().unwrap()).sum();
    crate::script::near(&analysis["spend"]["usd"], trials + 2.0 * 0.02);
    assert_eq!(lab.record("t/cheap-off/1")["treatment"], "off");
    assert!(!["cheap", "guided"].iter().any(|arm| lab.read("told").contains(arm)));

    for (command, says) in [
        ("report ../out --format markdown", "Model of cheap-off, cheap: small, resolved to claude-small-1"),
        ("report ../out --format html", "guided is no plugin, model claude-opus-5-5, instructions AGENTS.md"),
        ("report ../out --format github", "Also, guided against off: better"),
        ("report ../out --format junit", "cheap-off is no plugin, model small"),
        ("report ../out --format csv", "t,cheap-off,5,"),
        ("show ../out t/guided/1", "instructions AGENTS.md"),
        ("compare ../out ../out/analysis.json --json", r#""arm": "cheap""#),
        ("traces capture --input ../out --label x", "cheap-off"),
    ] {
        lab.bare(command).finish().exits(0).prints(says);
    }
    lab.bare("annotate ../out t/cheap-off/1 --assertion done=fail").finish().exits(0);

    lab.run("run --compare guided:off,cheap:cheap-off").exits(2).says("would choose the verdict");
    lab.bare("run --resume ../out --compare guided:off").finish().exits(2).says("would choose the verdict");
    lab.write("repo/AGENTS.md", "Another.");
    lab.write("repo/pairtrial.toml", TABLES.replacen("small", "tiny", 1));
    lab.run(&format!("run {BOTH}")).exits(2).says("the model of cheap").says("the instructions of guided");
}

#[test]
fn a_family_that_the_headline_cut_short_goes_on_with_fixed() {
    let lab = with_config(TABLES);
    let ran = lab.run("run --compare cheap:cheap-off,cheap-off:off --samples 12 --jobs 1").exits(0);
    ran.prints("--resume --fixed");
    let read = || {
        pick(
            &lab.json("out/analysis.json"),
            "comparisons/0/decided/round comparisons/1/decided/round comparisons/1/decided/reason",
        )
    };
    let stop = read()[0].clone();
    assert_eq!(read(), json!([stop, stop, "headline"]));
    lab.bare("run --resume ../out --fixed").finish().exits(0);
    assert_eq!(read(), json!([stop, 12, "last_round"]));
}

#[test]
fn each_calibration_is_capped_recovered_and_paid_for_once() {
    let lab = with_config(TABLES);
    let line = "run --arms off,cheap,guided";
    lab.run(&format!("{line} --max-runs 1")).exits(3).says("--max-runs 1");
    lab.write("hang-small", "");
    let runner = lab.command(line).spawn().unwrap();
    let stream = lab.path("out/calibrations/cheap/stream.jsonl");
    wait_until("it hangs", || {
        std::fs::read_to_string(&stream).is_ok_and(|text| text.contains("tool_result"))
    });
    signal(&runner, Signal::SIGKILL);
    runner.finish();
    lab.sh("mv ../hang-small ../deaf-small");
    lab.run(line).exits(2).says("calibration for cheap").says("the calibration canary did not fire");
    assert!(!lab.read("log").contains("trial"));

    // From the frozen plan alone.
    lab.sh("rm ../deaf-small AGENTS.md pairtrial.toml");
    let analysis = lab.bare("run --resume ../out --json").finish().exits(0).json();
    assert_eq!(calibrations(&lab), ["claude-opus-5-5", "small", "small", "small"]);
    assert_eq!(pick(&analysis, "spend/unknown_runs arms/guided/passed"), json!([1, 1]));
}

#[test]
fn instructions_leave_git_as_it_is_in_every_arm_and_join_those_of_a_task() {
    let lab = with_config(TABLES);
    let repo = "setup: git init -q; git commit -q --allow-empty -m first";
    lab.write(
        "suite/own.yaml",
        format!("prompt: p\ninstructions: Be brief.\nchecks: {{file: done}}\n{repo}"),
    );
    lab.write("suite/plain.yaml", format!("prompt: p\nchecks: {{file: done}}\n{repo}"));
    let line = "run --compare guided:off --suite ../suite --claude ../agent --samples 1";
    lab.bare(&format!("{line} --out ../out")).finish().exits(0);
    for (task, status) in [("plain", ""), ("own", "?? CLAUDE.md")] {
        for arm in ["off", "guided"] {
            has(
                &lab.read(&format!("out/runs/{task}/{arm}/1/stream.jsonl")),
                &format!(r#""toolu_1","content":"{status}""#),
            );
            assert_eq!(
                pick(&lab.record(&format!("{task}/{arm}/1")), "valid passed"),
                json!([true, arm == "guided"])
            );
        }
    }
    let joined = lab.sh("cat ../out/runs/own/guided/1/world/*/CLAUDE.md");
    assert_eq!(joined.trim(), format!("{RULE}\n\nBe brief."));
    has(&lab.read("out/report.html"), "AGENTS.md (instructions)");

    for (file, why) in [
        ("docs/CLAUDE.md", "which only the arms with `instructions` would read"),
        (".claude/rules/a.md", "which only the arms with `instructions` would read"),
        (".claude/settings.json", "which the agent would obey"),
    ] {
        lab.write("suite/plain.yaml", format!("prompt: p\nchecks: {{file: done}}\nfiles: {{{file}: x}}"));
        lab.bare(&format!("{line} --out ../refused")).finish().exits(2).says(why);
    }
    assert_eq!(calibrations(&lab).len(), 1);
}

#[test]
fn arms_of_another_agent_need_no_login_or_calibration_of_the_usual_one() {
    let table = "agent = 'command'\nagent_command = './harness'\nplugin = false";
    let lab = with_config(&format!(
        "[arm.with]\n{table}\ninstructions = 'AGENTS.md'\nprice = '2,0'\n[arm.without]\n{table}"
    ));
    lab.script(
        "repo/harness",
        &format!(
            r#"rules=$(cat "$PAIRTRIAL_INSTRUCTIONS" 2>/dev/null); [[ $rules == *'{RULE}'* ]] && touch done
            echo '{{"type": "start", "model": "m", "skills": []}}'
            echo '{{"type": "usage", "input_tokens": 500000, "output_tokens": 1}}'
            echo "{{\"type\": \"result\", \"reply\": \"$(grep -o 'CANARY-.*' <<< "$rules")\"}}""#
        ),
    );
    let mut command = lab.command("run --arms with,without --trust-config --json");
    let analysis = command.env_remove("ANTHROPIC_API_KEY").finish().exits(0).json();
    assert_eq!(pick(&analysis, "comparisons/0/tasks/0/passed arms/with/agent"), json!([[1, 0], "command"]));
    assert_eq!(
        json!(["with", "without"].map(|arm| lab.record(&format!("t/{arm}/1"))["cost_usd"].clone())),
        json!([1.0, null])
    );
    assert_eq!(lab.json("out/calibrations/with.json")["fired"], true);
    assert!(!lab.path("out/canary-calibration.json").exists() && !lab.path("log").exists());
}

#[test]
fn an_estimate_goes_by_the_earlier_trials_of_each_arms_model() {
    let lab = with_config(TABLES);
    let flags = "--suite ../tasks --claude ../agent";
    let expected = |arms: &str| {
        lab.bare(&format!("plan {flags} --json --samples 10 --arms {arms}")).finish().exits(0).json()["outlook"]["expected_usd"].as_f64()
    };
    lab.bare(&format!("run {flags} --arms cheap")).finish().exits(0);
    assert_eq!(expected("cheap,off"), None);
    lab.bare(&format!("run {flags} --arms off")).finish().exits(0);
    // The stand-in charges by the command.
    crate::script::near(&json!(expected("cheap,off")), 10.0 * (0.038 + 0.029));
}

#[test]
fn a_stored_batch_with_named_arms_keeps_its_hash_and_its_verdicts() {
    let lab = Lab::new();
    lab.sh(&format!("mkdir ../out; tar -xzf '{ROOT}/tests/fixtures/batch-with-arms.tar.gz' -C ../out"));
    let stored = lab.json("out/analysis.json");
    assert_eq!(pairs(&stored), "cheap:cheap-off,guided:off,cheap-off:off");
    lab.write("suite/t.yaml", "prompt: Tidy up.\nchecks: {file: done}");
    for command in ["report", "regrade --suite ../suite"] {
        assert_keeps(&lab.bare(&format!("{command} ../out --json")).finish().exits(0).json(), &stored);
    }
}
