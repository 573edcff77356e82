//! Cost that is reported, priced or unknown.

use super::*;

const USAGE: &str =
    r#"emit usage '"input_tokens": 1000000, "output_tokens": 100000, "cached_tokens": 2000000'"#;

#[test]
fn an_unknown_cost_holds_no_cap_and_says_so_until_it_is_priced() {
    let lab = lab_with("prompt: Go.\nchecks: {max_cost: 2.5}", &format!("{USAGE}; reply Done."));
    run(&lab, "--samples 3 --max-total-usd 4")
        .says("the total cap of $4.00 cannot be enforced; add --price")
        .prints("Spent: an unknown amount on 4 runs. The cap is $4.00, and cannot count what is unknown.");
    let figures =
        || json!(lab.records().iter().map(|r| json!([r["cost_usd"], r["passed"]])).collect::<Vec<_>>());
    assert_eq!(figures(), json!([[null, null], [null, null], [null, null]]));

    let resume = |args: &str| lab.bare(&format!("run --resume ../out {args}")).finish();
    resume("--price 1,10,0.125").exits(0).says("changed from unknown to 1,10,0.125");
    assert_eq!((figures(), lab.calls()), (json!([[2.25, true], [2.25, true], [2.25, true]]), 3));
    resume("--samples 4").exits(3).says("reaches the cap of $4.00");
    assert_eq!(lab.calls(), 3);
}

#[test]
fn a_run_is_stopped_once_it_has_passed_its_budget() {
    let spend = r#"emit usage '"cost_usd": 0.75'"#;
    let lab = lab_with(DONE, &format!("touch done; {spend}; {spend}; sleep 60; reply Done."));
    run(&lab, "--max-budget-usd 1").exits(3);
    assert_eq!(ending(&lab), json!(["limit", ["budget_limit"]]));
    assert_eq!(lab.record("t/off/1")["cost_usd"], 1.5);

    // Neither a part of unknown cost nor a quick result saves it.
    let both = format!(r#"echo "$({spend}; {spend}; reply Done.)""#);
    let lab = lab_with(DONE, &format!("touch done; {USAGE}; {both}"));
    run(&lab, "--max-budget-usd 1 --max-total-usd 2 --samples 3 --jobs 1")
        .exits(3)
        .says("reaches the cap of $2.00");
    assert_eq!((ending(&lab), lab.calls()), (json!(["limit", ["budget_limit"]]), 2));
    assert!(lab.record("t/off/1")["cost_usd"].is_null());
}
