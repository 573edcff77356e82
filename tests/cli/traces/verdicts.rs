//! What a comparison passes, fails and cannot tell.

use super::*;

const GATE: &str = "--superiority-gate";

#[test]
fn a_regression_fails_and_only_enforce_changes_the_exit_code() {
    let lab = Lab::new();
    lab.compare(&[(40, json!({}))], &[(40, json!({ "latency_ms": 2000 }))], "").exits(4).prints(
        "Failed: `after` is significantly worse than `before` on p50 latency, p95 latency and p99 latency.",
    );
    holds(
        &lab.traces("compare --json").exits(0).json(),
        json!({ "format": 1, "verdict": "failed", "passed": false }),
    );
    lab.traces(&format!("compare --enforce {GATE} --before after --after ../{RUN}/snapshots/before.json"))
        .exits(0);
}

#[test]
fn an_empty_side_has_no_figures_and_passes_nothing() {
    let lab = Lab::new();
    let ours = lab.compare(&[(30, json!({}))], &[], &format!("--json {GATE}")).exits(5).json();
    let unknown =
        json!({ "after": null, "delta": null, "p_value": null, "p_exact": null, "ci95": [null, null] });
    ours["comparisons"]["core"]
        .as_object()
        .unwrap()
        .values()
        .for_each(|change| holds(change, unknown.clone()));
    holds(&ours, json!({ "summary": { "passed": false }, "superiority_gate": { "passed": false } }));
    lab.compare(&[], &[(30, json!({}))], "").exits(5).prints("Inconclusive: `before` has no rows.");
}

#[test]
fn the_same_rows_prove_nothing_under_any_label() {
    let (lab, same) = (Lab::new(), [(30, json!({}))]);
    lab.compare(&same, &same, GATE).exits(5).prints("`before` and `after` hold the same rows");
    lab.traces("compare --enforce --after before").exits(5).prints("`before` is compared with itself");
    lab.compare(&same, &[(30, json!({ "timestamp": "2026-03-03" }))], GATE).exits(0);
}

#[test]
fn a_check_of_the_gate_with_no_figure_is_undecided() {
    let lab = Lab::new();
    for (field, check) in [
        ("latency_ms", "p95 latency"),
        ("tokens_prompt", "prompt tokens per success"),
        ("tool_calls", "tool success rate"),
        ("memory_recall_count", "memory carryover scenario"),
    ] {
        lab.compare(&[(30, json!({}))], &[(31, json!({ field: null }))], GATE)
            .exits(5)
            .prints(&format!("Inconclusive: the head-to-head gate has no figure for {check}"));
    }
}

#[test]
fn latency_is_tested_from_twenty_values_a_side() {
    let lab = Lab::new();
    let slow = |count| [(count, json!({ "latency_ms": 5000 })), (5, json!({ "latency_ms": -1 }))];
    lab.compare(&[(20, json!({}))], &slow(20), "").exits(4);
    lab.compare(&[(20, json!({}))], &slow(19), "").exits(0).prints("; the change in latency is unknown.");
    let ours = lab.traces("compare --json").json();
    holds(
        &ours["comparisons"]["core"]["latency_p95_ms"],
        json!({ "after": 5000, "delta": null, "p_value": null }),
    );
}

#[test]
fn a_source_without_a_figure_is_left_out_and_the_rest_renormalised() {
    let bare = json!({ "source": "cron", "tool_calls": [], "tokens_prompt": null, "latency_ms": null });
    let api = json!({ "source": "api", "tokens_prompt": 500 });
    let before = [(30, json!({})), (10, api.clone()), (60, json!({ "source": "cron", "tokens_prompt": 9 }))];
    let ours =
        Lab::new().compare(&before, &[(10, json!({})), (30, api), (60, bare)], "--json").exits(0).json();
    holds(
        &ours["comparisons"]["production_weighted"]["core"],
        json!({
            "tool_success_rate": { "before": 1, "after": 1 },
            "prompt_tokens_per_success": { "before": 200, "after": 200 },
            "latency_p50_ms": { "before": 1000, "after": 1000 },
        }),
    );
}

#[test]
fn a_source_that_is_gone_is_named_and_a_new_one_only_noted() {
    let (lab, one) = (Lab::new(), [(30, json!({}))]);
    let two = [(30, json!({})), (5, json!({ "source": "cron" }))];
    lab.compare(&two, &one, "").exits(5).prints("Inconclusive: `after` has no rows from cron");
    let ours = lab.traces(&format!("compare --enforce --json {GATE}")).exits(5).json();
    assert_eq!(ours["comparisons"]["production_weighted"]["missing_sources"], json!(["cron"]));
    lab.compare(&one, &two, "").exits(0).says("only `after` has rows from cron");
    let ours =
        lab.compare(&one, &[(30, json!({ "source": "new" }))], &format!("--json {GATE}")).exits(5).json();
    assert_eq!(ours["superiority_gate"]["checks"][0]["source"], "core");
}

#[test]
fn fisher_and_not_z_decides_on_few_rows() {
    let ours =
        Lab::new().compare(&[(3, json!({}))], &[(3, json!({ "error_code": "x" }))], "--json").exits(0).json();
    let success = &ours["comparisons"]["core"]["success_rate"];
    assert!(success["p_value"].as_f64().unwrap() < 0.05);
    holds(success, json!({ "p_exact": 0.1, "significant": false, "regressed": true }));
}

#[test]
fn a_win_head_to_head_does_not_hide_a_regression() {
    let slow_end = (10, json!({ "latency_ms": 9000 }));
    let (before, after) =
        ([(50, json!({})), slow_end.clone()], [(50, json!({ "latency_ms": 3000 })), slow_end]);
    holds(
        &Lab::new().compare(&before, &after, &format!("--json {GATE}")).exits(4).json(),
        json!({
            "passed": false, "superiority_gate": { "passed": true },
            "summary": { "significant_regressions": ["latency_p50_ms"] },
        }),
    );
}

#[test]
fn a_cost_may_rise_by_exactly_its_tolerance() {
    let lab = Lab::new();
    let dearer = [(10, json!({ "tokens_prompt": 115, "latency_ms": 1100 }))];
    lab.compare(&[(10, json!({}))], &dearer, GATE).exits(4);
    for (latency, tokens, code) in [(0.1, 0.15, 0), (0.099, 0.15, 4), (0.1, 0.149, 4)] {
        lab.traces(&format!(
            "compare --enforce {GATE} --latency-tolerance {latency} --token-tolerance {tokens}"
        ))
        .exits(code);
    }
}

#[test]
fn what_weakens_a_comparison_is_warned_of() {
    let lab = Lab::new();
    let later = json!({ "timestamp": "2026-03-03", "tokens_prompt": null });
    lab.capture("after", &rows(&[(5, json!({})), (5, later)]), "--recovery-window-ms 1");
    lab.traces("capture --input ../after.jsonl --label before --until 2026-03-02").exits(0);
    lab.traces("compare")
        .says("overlap in time")
        .says("differ in --recovery-window-ms")
        .says("`after` lacks a token count for 5 of its 10 successes");
}
