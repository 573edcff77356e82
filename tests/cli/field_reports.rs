//! Faults that people have reported in public of tools like this one.

use serde_json::json;

use crate::script::*;
use crate::support::*;

/// <https://github.com/kamp-us/phoenix/issues/5475>
#[test]
fn a_skill_that_never_loaded_gives_no_score() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.agent(
        r#"if [[ -n $plugin ]]; then fake | sed 's/"plugins":\[[^]]*\]/"plugins":[]/'
        else fake | sed 's/"skills":\[\]/"skills":["tidy:habits"]/'; fi; exit"#,
    );
    let ran = lab.run("run --arms off,candidate").exits(3);
    ran.says("contaminated: plugin_identity_mismatch").says("contaminated: plugin_loaded_in_off_arm");
    assert!(lab.records().iter().all(|record| record["valid"] == false && record["passed"].is_null()));
}

/// <https://github.com/kamp-us/phoenix/issues/5506>
#[test]
fn a_skill_that_is_loaded_and_never_used_leads_the_report() {
    let lab = scripted(&[("t", "1", "1")]);
    let ran = lab.run("run --fixed --arms off,candidate --samples 4").exits(0);
    has(ran.stdout.lines().next().unwrap(), "skill invoked in 0 of 4 trials");
    has(lab.read("out/report.md").lines().nth(2).unwrap(), "skill invoked in 0 of 4 trials");
    let keys = "skill/loaded skill/invoked passed skill/passed_if_invoked/of";
    assert_eq!(pick(&lab.json("out/analysis.json")["arms"]["candidate"], keys), json!([4, 0, 4, 0]));

    let call = json!({ "type": "tool_use", "id": "s", "name": "Skill", "input": { "skill": "tidy:habits" } });
    lab.write("call.json", format!("{}\n", json!({ "type": "assistant", "message": { "content": [call] } })));
    play(&lab, r#"[[ $arm == candidate && $k == 4 ]] && { fake | sed "1r $lab/call.json"; exit; }"#);
    let ran = lab.run("run --arms off,candidate --samples 5").exits(0).prints("5 of 5  1 of 5");
    assert!(!ran.stdout.contains("invoked in 0"));
    assert_eq!(pick(&lab.json("out/analysis.json")["arms"]["candidate"], keys), json!([5, 1, 5, 1]));
}

/// <https://github.com/addyosmani/agent-skills/issues/584>
#[test]
fn reference_files_are_installed() {
    let lab = Lab::with_prompt("p");
    lab.sh("mkdir references; echo old > references/x.md; git add -A; git commit -qm old
        echo new > references/x.md; git commit -qam new");
    lab.agent(r#"also run "grep new '$plugin/references/x.md' && touch done""#);
    lab.run("run --base main~ --candidate main").exits(0);
    assert_eq!(
        json!([lab.record("t/base/1")["passed"], lab.record("t/candidate/1")["passed"]]),
        json!([false, true])
    );
}

/// <https://github.com/jonhill90/skills/issues/285>
#[test]
fn the_users_own_skill_is_neither_seen_nor_touched() {
    for login in ["", "--use-login"] {
        let lab = Lab::with_prompt(
            r#"fake: run grep -rs 'installed copy' "${CLAUDE_CONFIG_DIR:-$HOME/.claude}" || touch done"#,
        );
        lab.write("home/.claude/skills/habits/SKILL.md", "the installed copy");
        let before = (contents(&lab.path("home")), contents(&lab.path("repo")));
        lab.run(&format!("--jobs 3 {login}")).exits(0);
        assert!(lab.records().iter().all(|record| record["passed"] == true));
        assert_eq!((contents(&lab.path("home")), contents(&lab.path("repo"))), before);
    }
}

/// <https://github.com/anthropics/skills/issues/1706>
#[test]
fn runs_share_no_folder_at_any_concurrency() {
    for jobs in [1, 8] {
        let lab = Lab::with_prompt(
            r#"fake: run mkdir marker ../marker "$HOME/marker" "$TMPDIR/marker" && touch done"#,
        );
        lab.run(&format!("--samples 4 --jobs {jobs}")).exits(0);
        assert_eq!(lab.records().iter().filter(|record| record["passed"] == true).count(), 12);
    }
}

/// <https://github.com/kamp-us/phoenix/issues/4952>
#[test]
fn success_after_zero_turns_is_no_pass() {
    let (lab, mut task) = (Lab::new(), task("t", "/missing do x"));
    set_checks(&mut task, [json!({ "kind": "no_command", "patterns": ["rm"] })]);
    lab.add(&task);
    lab.agent(r#"fake | sed 's/"num_turns":1/"num_turns":0/'; exit"#);
    lab.run("--dry-run").exits(0).says("starts with /missing");
    lab.run("--jobs 1").exits(3).says("starts with /missing");
    assert!(
        lab.records()
            .iter()
            .all(|record| record["passed"].is_null() && record["invalid_reasons"] == json!(["zero_turns"]))
    );
}

/// <https://github.com/gfargo/tui-design-skill/issues/27>
#[test]
fn a_usage_limit_is_no_regression() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.agent("((n >= 7)) && also rate-limited");
    let analysis = lab.run("--samples 6 --jobs 1 --json").exits(3).says("usage limit is reached").json();
    assert_eq!(
        json!([analysis["complete"], analysis["comparisons"][0]["verdict"]]),
        json!([false, "incomplete"])
    );
    assert_eq!(analysis["comparisons"][0]["tasks"][0]["passed"], json!([2, 2]));
    assert_eq!(lab.calls(), 7);
    lab.agent("");
    lab.run("--samples 6 --jobs 1").exits(0);
    assert_eq!((lab.calls() - 7, lab.read("calibrations").len()), (12, 1));
    assert!(lab.records().iter().all(|record| record["passed"] == true));
}

/// <https://github.com/dotnet/skills/issues/952>. `decision::tests` holds the rate of false verdicts.
#[test]
fn a_plan_that_is_too_small_warns_and_the_same_ref_is_a_noise_control() {
    let lab = scripted(&[("a", "10011010", "0"), ("b", "01101001", "0"), ("c", "00111100", "0")]);
    lab.run("plan").exits(0).says("no result of this plan could reach a verdict").says("with 3 tasks");
    let enough =
        lab.run("plan --samples 10").exits(0).says("with 3 tasks").prints("it would detect a gain of");
    assert!(!enough.stderr.contains("could reach a verdict"));

    let ran = lab.run("run --base candidate --samples 4 --jobs 1").exits(0).says("noise control");
    assert!(ran.stdout.starts_with("Inconclusive (noise control"), "{}", ran.stdout);
    assert_eq!(headline(&lab)["noise_control"], true);
}

/// <https://github.com/dotnet/skills/pull/1027>
#[test]
fn repeats_are_not_counted_as_more_tasks() {
    let lab = scripted(&["a", "b", "c", "d"].map(|id| (id, "1", "0")));
    for repeats in [3, 30] {
        let ran = lab.run(&format!("run --fixed --samples {repeats}")).exits(0);
        ran.prints("over these 4 tasks").prints("Other tasks: too few tasks to say");
        assert_eq!(
            pick(&headline(&lab), "rounds other_tasks/units other_tasks/p"),
            json!([repeats, 4, 0.125])
        );
    }
}

/// <https://github.com/netresearch/skill-repo-skill/issues/148>
#[test]
fn checks_that_cannot_tell_the_arms_apart_are_listed() {
    let (lab, mut task) = (scripted(&[]), task("t", "t 1 0"));
    let check = |id, kind, path| json!({ "id": id, "kind": kind, "path": path });
    let checks = [
        check("easy", "path_absent", "app/x"),
        check("hard", "path_present", "app/x"),
        check("telling", "path_present", "app/done"),
    ];
    set_checks(&mut task, checks);
    lab.add(&task);
    let ran = lab.run("run --fixed --samples 5").exits(0).prints("always passed: t/easy");
    ran.prints("always failed: t/hard")
        .prints("told the arms apart: t/telling")
        .prints("1 task at the floor");
    assert_eq!(
        pick(&headline(&lab)["tasks"][0]["checks"], "0/pattern 1/pattern 2/pattern"),
        json!(["always_passes", "always_fails", "separates"])
    );
}

/// <https://github.com/anthropics/skills/issues/1383>
#[test]
fn no_summary_is_empty_reversed_or_invented() {
    let lab = Lab::with_prompt("p");
    let passes = format!("grep -qs '{SENTENCE}' \"$plugin\"/skills/*/SKILL.md && also run touch done");
    lab.agent(&format!(r#"{passes}; fake | sed 's/"total_cost_usd":[0-9.]*,//'; exit"#));
    lab.run("run --samples 3 --arms candidate,base --max-runs 1").exits(3);
    lab.bare("report").finish().exits(3).prints("candidate against base is unknown");

    let ran = lab.run("run --samples 3 --arms candidate,base").exits(0);
    ran.prints("candidate against base is +100.0 points").prints("at an unknown cost");
    let analysis = lab.json("out/analysis.json");
    assert_eq!(analysis["comparisons"][0]["difference"], 1.0);
    assert_eq!(analysis["arms"]["base"].get("median_cost_usd"), Some(&json!(null)));
    assert!(lab.records().iter().all(|record| record["cost_usd"].is_null() && record["tokens"].is_null()));
    has(&lab.read("out/report.md"), "| base | unknown | 1 |");

    let alone = lab.run("run --arms candidate --out ../alone").exits(0);
    assert!(!alone.stdout.contains("against"));
    assert_eq!(lab.json("alone/analysis.json")["comparisons"], json!([]));
}

/// <https://github.com/dfinity/icskills/pull/81>, <https://github.com/dfinity/icskills/pull/198>
#[test]
fn text_is_never_reinterpreted() {
    let hostile = "</script><img src=x> | [a](b) \x1b[2J";
    let prompt = format!("  $HOME $(date) `id` \"'\\n é\r\n{}\n\n", "long ".repeat(100_000));
    let (lab, mut task) = (Lab::new(), task("t", &prompt));
    task["measures"] = hostile.into();
    lab.add(&task);
    let result =
        json!({ "type": "result", "subtype": "error_max_turns", "is_error": true, "result": hostile });
    lab.write("result.json", format!("{result}\n"));
    lab.agent(r#"printf %s "$prompt" > prompt.txt; prompt=p; fake; cat "$lab/result.json"; exit"#);
    let ran = lab.run("run --smoke").exits(3).prints(r"> </script><img src=x> | [a](b) \u{1b}[2J");
    assert_eq!(lab.read("out/runs/t/candidate/1/world/app/prompt.txt"), prompt);
    assert_eq!(lab.record("t/candidate/1")["result_excerpt"], hostile);
    let report = lab.read("out/report.md");
    assert_eq!(report.matches(r"&lt;/script&gt;&lt;img src=x&gt; \| \[a\](b)").count(), 2);
    assert!(![report, ran.stdout, ran.stderr].concat().contains('\x1b'));
}

/// A version 1 file cannot have such an id, so this one is put straight into a frozen plan.
#[test]
fn a_task_with_any_name_is_counted() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.run("run --arms off --max-runs 1").exits(3);
    let mut plan = lab.json("out/plan.json");
    plan["tasks"][0]["id"] = "a/b é".into();
    let tasks = json!({ "a/b é": ["fake: run touch done", ["mkdir app"], "app", 60] });
    let recipe = json!([{ "off": null }, tasks, "claude", "claude-opus-5-5", null, "3", plan["sandbox"]]);
    plan["hash"] = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(recipe.to_string())).into();
    lab.write("out/plan.json", plan.to_string());
    lab.bare("run --resume").finish().exits(0).prints("a/b é  1/1");
    assert_eq!(lab.record("a%2Fb%20%C3%A9/off/1")["task"], "a/b é");
}
