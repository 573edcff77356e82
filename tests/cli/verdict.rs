//! Looks, early stops, added rounds, missing trials, targets and screening.

use serde_json::json;

use crate::script::*;
use crate::support::*;

#[test]
fn a_clear_gain_stops_early_and_is_not_paid_for_again() {
    let lab = scripted(&[("t", "1", "0")]);
    let ran = lab.run("run --samples 10 --jobs 1").exits(0);
    assert!(ran.stdout.starts_with("Better"), "{}", ran.stdout);
    ran.prints("+100.0 points")
        .prints("on t, at 1.00 times the cost; keep the change")
        .prints("round 5 of 10");
    let found = headline(&lab);
    assert_eq!(
        pick(&found, "verdict rounds difference decided/reason"),
        json!(["better", 5, 1.0, "verdict"])
    );
    near(&found["p_exact"], 2.0 / 252.0);
    assert!(found["interval"][0].as_f64().unwrap() > 0.0);
    assert_eq!(
        pick(&lab.json("out/analysis.json"), "complete trials/planned trials/recorded"),
        json!([true, 20, 10])
    );

    for again in ["run --samples 10", "--resume", "run --resume --samples 15"] {
        lab.run(again).exits(0).says("already been decided");
    }
    lab.run("plan").exits(0).prints("0 runs still to do");
    assert_eq!((lab.calls(), headline(&lab)["interval"].clone()), (10, found["interval"].clone()));
}

#[test]
fn a_loss_is_worse_whichever_arm_is_named_first() {
    let lab = scripted(&[("a", "0", "1"), ("b", "0", "1")]);
    lab.run("run --samples 6 --jobs 1 --arms candidate,base").exits(0).prints("Worse");
    assert_eq!(pick(&headline(&lab), "verdict arm difference"), json!(["worse", "candidate", -1.0]));
}

#[test]
fn trials_that_finish_after_the_decision_are_kept_and_change_nothing() {
    let lab = scripted(&[("t", "1", "0")]);
    let analysis = lab.run("run --samples 10 --jobs 4 --json").exits(0).json();
    assert_eq!(pick(&analysis, "comparisons/0/rounds comparisons/0/tasks/0/of"), json!([5, [5, 5]]));
    assert!((11..=13).contains(&lab.calls()), "{} calls", lab.calls());
    assert_eq!(pick(&analysis, "trials/recorded trials/apart"), json!([lab.calls(), lab.calls() - 10]));
}

#[test]
fn fixed_and_the_flag_only_form_run_everything_and_look_once() {
    for form in ["run --fixed", "--arms base,candidate"] {
        let lab = scripted(&[("t", "1111110", "0")]);
        lab.run(&format!("{form} --samples 8 --jobs 1")).exits(0);
        assert_eq!(lab.calls(), 16);
        assert_eq!(pick(&headline(&lab), "verdict rounds difference"), json!(["better", 8, 0.75]));
        near(&headline(&lab)["decided"]["level"], 0.05);
    }
}

#[test]
fn extending_a_fixed_batch_gives_figures_but_no_new_verdict() {
    let lab = scripted(&[("t", "0111", "0")]);
    lab.run("run --fixed --samples 3 --jobs 1").exits(0).prints("This batch has had its one look");
    lab.run("run --samples 9 --jobs 1").exits(0).prints("Over all 9 rounds it is +88.9 points");
    let found = headline(&lab);
    assert_eq!(pick(&found, "verdict rounds decided/round"), json!(["inconclusive", 9, 3]));
    assert!(found["p_exact"].as_f64().unwrap() < 0.001);
}

#[test]
fn rounds_raised_before_any_result_are_planned_rounds() {
    let lab = scripted(&[("t", "1", "0")]);
    lab.run("run --fixed --samples 1 --max-runs 1").exits(3);
    lab.run("run --fixed --samples 5").exits(0);
    assert_eq!(pick(&headline(&lab), "verdict decided/round"), json!(["better", 5]));
}

#[test]
fn a_futile_batch_stops_and_added_rounds_go_on_with_the_error_that_was_kept() {
    let lab = scripted(&[("t", "0001", "0")]);
    let ran = lab.run("run --samples 6 --jobs 1").exits(0).prints("Ruled out: a mean gain of more than");
    ran.prints("More rounds cost about $0.06 each");
    assert_eq!(
        pick(&headline(&lab), "verdict rounds decided/reason"),
        json!(["inconclusive", 3, "futility"])
    );
    assert_eq!(lab.calls(), 6);
    lab.bare("run --resume --samples 14").finish().exits(0).says("rounds raised from 6 to 14");
    let found = headline(&lab);
    assert_eq!(pick(&found, "verdict rounds tasks/0/passed"), json!(["better", 9, [6, 0]]));
    assert!(found["decided"]["level"].as_f64().unwrap() < 0.02);
    assert_eq!(lab.calls(), 18);
}

#[test]
fn an_early_stop_can_be_overruled_but_not_its_verdict() {
    let lab = scripted(&[("t", "111110", "000001")]);
    lab.run("run --samples 10 --jobs 1").exits(0);
    lab.run("run --fixed").exits(0).says("no early stop").prints("Over all 10 rounds it is 0 points");
    assert_eq!((lab.calls(), pick(&headline(&lab), "verdict decided/round")), (20, json!(["better", 5])));
}

#[test]
fn tasks_with_different_samples_are_weighted_and_keep_their_looks_when_raised() {
    let lab = scripted(&[]);
    for (id, samples, results) in [("long", 8, "1 0"), ("short", 2, "1 1")] {
        let mut task = task(id, &format!("{id} {results}"));
        task["samples"] = samples.into();
        lab.add(&task);
    }
    lab.run("run --jobs 1").exits(0);
    let found = headline(&lab);
    assert_eq!(pick(&found, "verdict tasks/1/of"), json!(["better", [2, 2]]));
    let long = found["rounds"].as_f64().unwrap();
    near(&found["difference"], long / (long + 2.0));
    lab.run("run --samples 9").exits(0).says("already been decided");
    assert_eq!(headline(&lab)["decided"], found["decided"]);
}

#[test]
fn missing_trials_count_against_the_verdict() {
    // Left out, the two would give 5/5 against 0/5.
    let lab = scripted(&[("t", "1m1m1", "0m0m0")]);
    lab.run("run --fixed --samples 7 --jobs 1")
        .exits(0)
        .prints("Missing: 2 trials in candidate and 2 in base");
    assert_eq!(pick(&headline(&lab), "verdict difference tasks/0/flag"), json!(["inconclusive", 1.0, null]));
    assert_eq!(headline(&lab)["interval"][0].as_f64().map(|low| low <= 0.0), Some(true));

    let lab = scripted(&[("t", "m1", "0")]);
    lab.run("run --fixed --samples 7 --jobs 1").exits(0).prints("Better");
}

#[test]
fn a_trial_that_fails_every_retry_is_missing_and_is_retried_only_if_it_could_matter() {
    let lab = scripted(&[("t", "xxx1", "0")]);
    lab.run("run --samples 10 --jobs 1").exits(0).prints("Better").prints("Missing: 1 trial in candidate");
    let calls = lab.calls();
    lab.run("run").exits(0);
    assert_eq!(lab.calls(), calls);

    let lab = scripted(&[("t", "xxx1", "0")]);
    lab.run("run --samples 4 --jobs 1").exits(3).prints("Incomplete");
    lab.run("run --jobs 1").exits(0).prints("Better");
}

#[test]
fn a_regrade_replays_the_looks_and_can_undo_an_early_stop() {
    let lab = scripted(&[("t", "1", "0")]);
    lab.run("run --samples 20 --jobs 1").exits(0).prints("Better");
    let (calls, mut task) = (lab.calls(), task("t", "t 1 0"));
    set_checks(&mut task, [json!({ "kind": "path_present", "path": "app/never" })]);
    lab.add(&task);
    let ran = lab.bare("regrade").finish().exits(3).says("the verdict was better, and is now incomplete");
    ran.prints("checks changed after the results were seen");
    assert_eq!(pick(&lab.json("out/analysis.json"), "complete checks_changed"), json!([false, true]));
    lab.bare("run --resume").finish().exits(0).prints("Inconclusive");
    assert!(lab.calls() > calls);
}

#[test]
fn a_verdict_that_rests_on_timeouts_says_so() {
    for (base, rests) in [("t0t0t", true), ("0", false)] {
        let lab = scripted(&[("t", "1", base)]);
        let ran = lab.run("run --fixed --samples 5 --jobs 1").exits(0).prints("Better");
        assert_eq!(
            (ran.stdout.contains("rests on timeouts"), &headline(&lab)["rests_on_limits"]),
            (rests, &json!(rests))
        );
    }
}

#[test]
fn a_task_that_moved_against_the_rest_is_named_in_the_headline() {
    let lab = scripted(&[("a", "1", "0"), ("b", "0", "1"), ("top", "1", "1"), ("shaky", "101010", "101010")]);
    let ran = lab.run("run --fixed --samples 6").exits(0);
    ran.prints("though clearly better on a, and clearly worse on b")
        .prints("fix that loss")
        .prints("1 flaky task");
    let found = headline(&lab);
    assert_eq!(
        pick(&found, "verdict tasks/0/flag tasks/1/flag tasks/2/flag"),
        json!(["inconclusive", "better", "worse", null])
    );
    // The task that always passes is no part of the family.
    near(&found["tasks"][0]["p_adjusted"], 3.0 * 2.0 / 924.0);
    let base = &lab.json("out/analysis.json")["arms"]["base"];
    near(&base["pass_at_k"][1], (0.0 + 1.0 + 0.8 + 1.0) / 4.0);
    near(&base["pass_hat_k"][1], (0.0 + 1.0 + 0.2 + 1.0) / 4.0);
}

#[test]
fn a_target_is_the_headline_and_a_guard_that_broke_is_found_on_fresh_trials() {
    let lab =
        scripted(&[("aim", "1", "0"), ("broken", "0", "1"), ("fine", "1", "1"), ("unlucky", "01", "1")]);
    lab.run("plan --samples 10 --target aim").exits(0).prints("32 planned").prints("more for screening");
    let ran = lab
        .run("run --samples 10 --target aim --jobs 1")
        .exits(0)
        .prints("though clearly worse on the suite ")
        .prints("tasks, broken");
    ran.prints("unlucky was suspected of being worse, which fresh trials did not confirm (4/4 against 4/4");
    let found = headline(&lab);
    assert_eq!(
        pick(&found, "verdict difference tasks/2/of tasks/2/guard"),
        json!(["better", 1.0, [2, 2], true])
    );
    assert_eq!(
        pick(&found["screening"][1], "tasks passed of confirmed"),
        json!([["broken"], [0, 10], [10, 10], true])
    );

    let calls = lab.calls();
    lab.run("run --target fine").exits(2).says("would choose the verdict");
    lab.bare("regrade")
        .finish()
        .exits(0)
        .prints("broken was suspected of being worse, which fresh trials confirmed");
    assert_eq!(lab.calls(), calls);
}

#[test]
fn before_giving_up_a_batch_screens_for_one_fixed_task_within_its_planned_runs() {
    let lab =
        scripted(&[("fixed", "1", "0"), ("noise", "00001", "1"), ("floor", "0", "0"), ("top", "1", "1")]);
    let stopped = lab.run("run --samples 10 --jobs 1 --max-runs 36").exits(3).says("screening");
    stopped.prints("Incomplete");
    lab.bare("run --resume").finish().exits(0).prints("though clearly better on fixed");
    assert_eq!(
        pick(&headline(&lab), "verdict decided/reason tasks/0/flag"),
        json!(["inconclusive", "futility", "better"])
    );
    assert!(lab.calls() < 80);
}

#[test]
fn an_early_gain_does_not_hide_a_task_that_died() {
    let mut tasks = ["a", "b", "c", "d", "e", "f", "g"].map(|id| (id, "1", "0")).to_vec();
    tasks.push(("z", "0", "1"));
    let lab = scripted(&tasks);
    lab.run("run --samples 5")
        .exits(0)
        .prints("Better")
        .prints("though clearly worse on z")
        .prints("fix that loss");
    assert!(lab.calls() <= 80);
}

#[test]
fn with_runs_to_screen_only_one_of_a_gain_and_a_loss_it_is_the_loss() {
    let lab = scripted(&[("a", "1", "0"), ("b", "0", "1")]);
    lab.run("run --samples 10 --jobs 1").exits(0).prints("though clearly worse on b").prints("fix that loss");
}

#[test]
fn the_advice_to_add_rounds_names_its_batch_and_allows_for_missing_trials() {
    let lab = scripted(&[("t", "1", "0")]);
    let ran = lab.run("run --samples 2").exits(0);
    let advised = ran.stderr.lines().find_map(|line| line.strip_prefix("to add rounds: pairtrial ")).unwrap();
    lab.run("run --arms off --out ../newer").exits(0);
    lab.bare(advised).finish().exits(0).prints("Better");

    let lab = scripted(&[("t", "1", "0"), ("lost", "m", "m")]);
    lab.run("run --samples 2 --jobs 1").exits(0).prints("An arm has no scored trial of lost");
    assert_eq!(lab.json("out/analysis.json")["more_rounds"]["to_confirm"], json!(null));
}

#[test]
fn a_guard_that_always_crashes_is_not_screened_and_blocks_no_verdict() {
    let lab = scripted(&[("aim", "1", "0"), ("guard", "x", "1")]);
    lab.run("run --samples 10 --target aim --jobs 1")
        .exits(0)
        .prints("Better")
        .prints("no scored trial of guard");
    assert_eq!(headline(&lab)["screening"], json!([]));
}

/// Never regenerate this sample: it is what a release wrote.
#[test]
fn a_stored_batch_with_a_design_replays_to_the_same_decision() {
    let lab = Lab::new();
    lab.sh(&format!("mkdir ../out; tar -xzf '{ROOT}/tests/fixtures/batch-with-design.tar.gz' -C ../out"));
    let mut stored = lab.json("out/analysis.json");
    // Prose for a person may be reworded.
    stored["gates"][0]["detail"].take();
    assert_eq!(pick(&stored, "comparisons/0/screening/0/confirmed gates/0/result"), json!([true, "not_met"]));
    for command in ["report", "regrade"] {
        assert_keeps(&lab.bare(&format!("{command} ../out --json")).finish().exits(4).json(), &stored);
    }
}
