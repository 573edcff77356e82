//! A batch as the input.

use super::*;

/// Five rounds in which only the candidate does the work, and the first trial leaves no result.
fn batch() -> Lab {
    let lab = Lab::with_prompt("fake: run true\nfake: claim ls");
    lab.agent(&format!(
        r#"if grep -rq '{SENTENCE}' "$plugin"; then also run touch done; elif [[ ! -e $lab/cut ]]; then touch "$lab/cut"; also no-result; fi"#
    ));
    lab.run("run --fixed --samples 5 --jobs 1").exits(0);
    lab
}

#[test]
fn trials_become_rows_and_two_arms_compare() {
    let lab = batch();
    let untouched = contents(&lab.path("out"));
    let all = lab.traces("capture --dir ../out --label all --json").exits(0).json();
    holds(
        &all,
        json!({
            "simulated": false, "input": { "kind": "batch" }, "window": { "since": null },
            "baseline": {
                "records_total": 10, "records_success": 5, "empty_success_responses": 0,
                "tool_calls": { "total": 25, "failed": 10 },
                "top_errors": [{ "key": "checks_failed", "count": 4 }, { "key": "no_result", "count": 1 }],
                "top_models": [{ "key": lab.record("t/base/1")["isolation"]["model"], "count": 10 }],
            },
        }),
    );
    let milliseconds = |record: &Value| (record["seconds"].as_f64().unwrap() * 1000.0).round() as u64;
    assert_eq!(all["samples"]["latency_ms"], lab.records().iter().map(milliseconds).collect::<Value>());

    for (flag, source) in [("--arm", "t"), ("--source", "base")] {
        for (label, arm) in [("before", "base"), ("after", "candidate")] {
            lab.traces(&format!("capture --input ../out --label {label} {flag} {arm} --chat-id t")).exits(0);
        }
        let ran = lab.traces("compare --enforce --json").exits(0);
        assert_eq!(ran.stderr, "");
        holds(
            &ran.json()["comparisons"],
            json!({
                "core": { "success_rate": { "significant_improvement": true } },
                "production_weighted": { "source_mix": { source: 1 }, "core": { "success_rate": { "delta": 1 } } },
            }),
        );
    }
    lab.traces("capture --input ../out --label x --arm bse").exits(2).says("did you mean `base`?");
    let inside = lab.bare("traces capture --input ../out --label x --output-dir ../out/traces").finish();
    inside.exits(2).says("name an --output-dir outside it");
    assert!(contents(&lab.path("out")) == untouched);

    lab.sh("rm ../out/runs/t/base/2/stream.jsonl; rm -r ../out/runs/t/base/3");
    let ran = lab
        .traces("capture --input ../out --label x --json")
        .says("2/stream.jsonl: missing")
        .says("incomplete");
    assert_eq!(ran.json()["baseline"]["records_total"], 8);
}

#[test]
fn figures_of_a_simulated_batch_say_so_and_prompt_tokens_count_the_cache() {
    let lab = Lab::with_prompt("fake: run touch done");
    let usage = r#""modelUsage":{"m":{"inputTokens":1,"cacheReadInputTokens":20,"cacheCreationInputTokens":300,"outputTokens":7}},"#;
    lab.agent(&format!(r#"fake | sed 's/"is_error":false,"session_id"/{usage}&/'; exit"#));
    lab.run("run --samples 1").exits(0);
    lab.write(
        "out/plan.json",
        lab.read("out/plan.json").replace(r#""simulated": false"#, r#""simulated": true"#),
    );
    for args in [
        "capture --input ../out --arm base --label overall_start",
        "capture --input ../out/report.md --arm candidate --label overall_end",
        "compare --before overall_start --after overall_end --superiority-gate",
        "report",
    ] {
        assert_eq!(lab.traces(&format!("{args} --json")).exits(0).json()["simulated"], true);
        for part in lab.traces(args).stdout.split("\n\n") {
            has(part.lines().next().unwrap(), "(simulated)");
        }
    }
    holds(
        &lab.json(&format!("{RUN}/snapshots/overall_end.json")),
        json!({ "simulated": true, "baseline": { "token_usage": { "prompt_total": 321, "completion_total": 7 } } }),
    );
}
