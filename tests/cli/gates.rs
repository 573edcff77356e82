//! Gates and their exit codes, and what `plan` says before anything is spent.

use serde_json::json;

use crate::script::*;
use crate::support::*;

fn gates(lab: &Lab) -> serde_json::Value {
    lab.json("out/analysis.json")["gates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gate| gate["result"].clone())
        .collect()
}

#[test]
fn gain_30_is_met_by_exactly_30_points_and_not_by_29() {
    let lab = scripted(&[("t", &first(14), &first(8))]);
    let ran = lab.run("run --samples 20 --gate gain:30").exits(0);
    ran.prints("Gate gain:30 is met: the observed gain is +30.0 points (interval ");
    assert_eq!(pick(&headline(&lab), "tasks/0/passed tasks/0/of"), json!([[14, 8], [20, 20]]));

    let (full, short) = (first(15), first(14));
    let lab = scripted(&[("a", &full, "0"), ("b", &short, "0"), ("c", "0", "0"), ("d", "0", "0")]);
    lab.run("run --samples 25 --gate gain:30").exits(4).prints("+29.0 points").prints("1.0 short");
    assert_eq!(gates(&lab), json!(["not_met"]));
}

#[test]
fn better_exits_0_4_or_5_from_every_command() {
    for (candidate, base, code, result) in
        [("1", "0", 0, "met"), ("0", "1", 4, "not_met"), ("1", "1", 5, "undecided")]
    {
        let lab = scripted(&[("t", candidate, base)]);
        lab.run("run --samples 6 --gate better --jobs 1").exits(code);
        assert_eq!(gates(&lab), json!([result]));
        assert_eq!(lab.calls(), if code == 5 { 12 } else { 10 }, "only a decided gate stops a batch");
        for command in ["report", "regrade", "--report-only --out ../out --gate better"] {
            lab.bare(command).finish().exits(code);
        }
        lab.run("--report-only --gate gain:5").exits(2).says("this batch has no gate gain:5");
    }
}

#[test]
fn a_batch_stops_only_when_every_gate_is_decided_and_the_worst_sets_the_exit() {
    let lab = scripted(&[("t", "1", "0")]);
    play(
        &lab,
        r#"[[ $arm == candidate ]] && { fake | sed 's/"total_cost_usd":[0-9.]*/"total_cost_usd":0.5/'; exit; }"#,
    );
    let ran = lab.run("run --samples 8 --gate better --gate cost:50 --gate tokens:50").exits(4);
    ran.prints("times the cost (interval")
        .prints("the ratio of tokens is unknown")
        .says("the gate cost:50 is not met");
    assert_eq!((lab.calls(), gates(&lab)), (16, json!(["met", "not_met", "undecided"])));
    lab.run("run --gate cost:5000").exits(0).prints("gates were changed after");
    assert_eq!(lab.calls(), 16);
}

#[test]
fn no_gate_passes_on_what_is_absent() {
    let lab = scripted(&[("t", "1", "1")]);
    play(&lab, r#"((n == 2)) && { fake | sed 's/"total_cost_usd":[0-9.]*,//'; exit; }"#);
    lab.run("run --samples 3 --gate cost:50 --gate gain:0 --max-runs 4").exits(3);
    assert_eq!(gates(&lab), json!(["undecided", "undecided"]));
    lab.run("run").exits(5).prints("1 trial had no score or no figure for cost");
    assert_eq!(gates(&lab), json!(["undecided", "met"]));

    let lab = scripted(&[("t", "m", "1")]);
    lab.run("run --samples 2 --gate gain:0 --gate seconds:500").exits(5).prints("is unknown");
    assert_eq!(
        pick(&headline(&lab), "verdict difference interval p_exact"),
        json!(["incomplete", null, null, null])
    );
}

#[test]
fn with_missing_trials_a_gate_is_decided_only_if_both_fillings_agree() {
    let lab = scripted(&[("t", "11m0", "0")]);
    lab.run("run --samples 5 --jobs 1 --gate gain:40 --gate gain:60 --gate gain:61").exits(4);
    assert_eq!(gates(&lab), json!(["met", "undecided", "not_met"]));
}

#[test]
fn no_worse_is_met_early_at_the_ceiling() {
    let lab = scripted(&[("a", "1", "1"), ("b", "1", "1"), ("c", "1", "1")]);
    lab.run("run --samples 12 --gate no-worse:25 --jobs 1").exits(0).prints("when every gate was decided");
    assert!(lab.calls() < 72 && headline(&lab)["interval"][0].as_f64().unwrap() > -0.25);
}

#[test]
fn no_regression_catches_one_dead_suite_and_says_what_it_would_have_caught() {
    for (dead, code) in [("0", 4), ("1", 0)] {
        let lab = scripted(&[("up-a", "1", "0"), ("up-b", "1", "1"), ("up-c", "1", "1")]);
        for id in ["x", "y", "z"] {
            lab.write(&format!("other/{id}.json"), task(id, &format!("{id} {dead} 1")).to_string());
        }
        let ran = lab.run("run --suite ../other --samples 1 --gate no-regression").exits(code);
        if code == 4 {
            ran.prints(&format!("a loss was shown in the suite {}", lab.path("other").display()));
        } else {
            ran.prints("no loss was shown; four times in five it would catch a loss of about");
            assert_eq!(lab.calls(), 12, "nothing fell, so nothing is screened");
        }
    }
}

#[test]
fn no_regression_is_undecided_while_a_task_has_never_been_scored() {
    let lab = scripted(&[("a", "1", "1"), ("b", "1", "1"), ("z", "m", "1")]);
    lab.run("run --samples 2 --gate no-regression").exits(5).prints("no scored trial of z");
    assert_eq!(lab.calls(), 12);
}

#[test]
fn gates_that_are_added_later_change_no_verdict() {
    let lab = scripted(&[("t", "000001", "111110")]);
    lab.run("run --samples 6 --jobs 1").exits(0).prints("Worse");
    lab.run("run --samples 9 --gate no-regression --gate cost:50").exits(4).prints("Worse");
    assert_eq!((lab.calls(), gates(&lab)), (18, json!(["not_met", "met"])));
}

#[test]
fn rounds_added_to_a_fixed_batch_count_for_its_gain_and_cost() {
    let lab = scripted(&[("t", "110", "0")]);
    lab.run("run --fixed --samples 2 --gate gain:50").exits(0);
    lab.run("run --samples 5").exits(4).prints("the observed gain is +40.0 points");
}

#[test]
fn added_rounds_go_on_after_gates_stopped_a_batch_with_no_verdict() {
    let lab = scripted(&[("a", "1", "1110"), ("b", "1", "1110")]);
    lab.run("run --samples 8 --gate no-worse:70 --jobs 1").exits(0).prints("Inconclusive");
    lab.run("run --samples 12").exits(0).prints("Better");
}

#[test]
fn a_bad_gate_or_target_is_refused_before_any_spend() {
    let lab = scripted(&[("task", "1", "0")]);
    for (flags, says) in [
        ("--gate beter", "Did you mean `better`?"),
        ("--gate gain", "as in gain:10"),
        ("--gate no-worse:-5", "no sign"),
        ("--target tsk", "--target: there is no task `tsk`; did you mean `task`?"),
        ("--samples 9 --gate no-worse:100", "could fail the gate no-worse:100"),
        ("--samples 9 --gate better --arms candidate", "need two arms"),
    ] {
        for command in ["run", "plan"] {
            lab.run(&format!("{command} {flags}")).exits(2).says(says);
        }
    }
    for gate in ["better", "cost:10"] {
        lab.run(&format!("plan --gate {gate}")).exits(0).says(&format!("could meet the gate {gate}"));
        lab.run(&format!("run --gate {gate}")).exits(2).says("so it would test nothing");
    }
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());
}

#[test]
fn plan_says_what_it_can_detect_and_learns_from_earlier_batches() {
    let lab = scripted(&[("t", "1", "1")]);
    let ran = lab.run("plan --samples 10 --detect 40 --gate no-worse:10").exits(0);
    ran.prints("cost and time are unknown")
        .prints("prefer no-regression")
        .prints("needs 31 rounds (--samples 31)");
    let outlook = lab.run("plan --samples 10 --json").json()["outlook"].clone();
    assert_eq!(pick(&outlook, "expected_usd power/known_tasks"), json!([null, 0]));

    lab.run("run --fixed --samples 3 --out ../first").exits(0);
    lab.run("run --samples 1 --out ../second --model other").exits(0);
    let ran = lab.run("plan --samples 10 --detect 40").exits(0).prints("going by 1 earlier batch");
    ran.prints("A gain of 40 points is out of reach");
    let outlook = lab.run("plan --samples 10 --json").json()["outlook"].clone();
    near(&outlook["expected_usd"], 20.0 * lab.json("first/results.json")[0]["cost_usd"].as_f64().unwrap());
    assert!(outlook["expected_seconds"].as_f64().unwrap() > 0.0 && !lab.path("out").exists());
}
