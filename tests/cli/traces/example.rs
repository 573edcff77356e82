//! The worked example. `expected.json` is what dotclaw made of the two logs, with our own figures under `ours`.

use super::*;

fn captured() -> Lab {
    let lab = Lab::new();
    for label in ["before", "after"] {
        lab.traces(&format!("capture --input '{}.jsonl' --label {label}", fixture(label))).exits(0);
    }
    lab
}

#[test]
fn every_value_agrees() {
    let lab = captured();
    let mut expected: Value =
        serde_json::from_slice(&std::fs::read(fixture("expected.json")).unwrap()).unwrap();

    // The one place where Fisher's test overturns the z test.
    let overturned = json!("scenario_tool_heavy_pass_rate");
    assert_eq!(expected["ours"]["significance_differs"], json!([overturned]));
    let comparison = &mut expected["comparison"];
    for flag in ["significant", "significant_improvement"] {
        comparison["comparisons"]["scenarios"][1][flag] = false.into();
    }
    let summary = &mut comparison["summary"];
    summary["significant_improvements"].as_array_mut().unwrap().retain(|name| *name != overturned);
    summary["improved_without_significance"].as_array_mut().unwrap().insert(3, overturned);

    let ours = lab.traces("compare --superiority-gate --json").exits(0).json();
    let changes = ours["comparisons"]["core"].as_object().unwrap().values();
    let changes = changes.chain(ours["comparisons"]["scenarios"].as_array().unwrap());
    let p_exact =
        changes.map(|change| (change["name"].as_str().unwrap(), change["p_exact"].clone())).collect();
    let count = agrees(&lab.json(&format!("{RUN}/snapshots/before.json")), &expected["before"], "before")
        + agrees(&lab.json(&format!("{RUN}/snapshots/after.json")), &expected["after"], "after")
        + agrees(&ours, &expected["comparison"], "comparison")
        + agrees(&ours["superiority_gate"], &expected["superiority_gate"], "superiority_gate")
        + agrees(&p_exact, &expected["ours"]["p_exact"], "p_exact");
    println!("{count} values agree");
}

#[test]
fn holm_corrects_the_eleven_tests() {
    let ours = captured().traces("compare --json").exits(0).json();
    holds(
        &ours["comparisons"]["core"],
        json!({
            "tool_success_rate": { "p_adjusted": 11.0 * 0.000_550_986_588_879_189_1 },
            "latency_p50_ms": { "p_adjusted": 10.0 / 1200.0 },
            "latency_p95_ms": { "p_adjusted": 8.0 * 0.004_106_339_533_675_576 },
            "empty_success_rate": { "p_adjusted": 1 },
            "total_tokens_per_success": { "p_adjusted": null },
        }),
    );
}

#[test]
fn the_manual_shows_what_is_printed_and_names_every_flag() {
    let lab = captured();
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/traces.md")).unwrap();
    let printed = lab.traces("compare --enforce").exits(0).stdout;
    let shown = manual.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    shown.split("  ...\n").for_each(|piece| has(&printed, piece));

    let flag = regex::Regex::new(r"--[a-z][a-z-]+").unwrap();
    for command in ["capture", "compare", "report"] {
        let help = lab.bare(&format!("traces {command} --help")).finish().exits(0).stdout;
        flag.find_iter(&help).for_each(|flag| has(&manual, &format!("`{}", flag.as_str())));
    }
}
