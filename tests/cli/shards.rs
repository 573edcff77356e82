//! `run --shard` and `merge`. Calibration costs $0.02 here, and a trial with one command $0.029.

use serde_json::{Value, json};

use crate::support::*;

const ADVISED: &str = r#"grep -qs Always "$plugin/skills/habits/SKILL.md""#;

fn three_tasks() -> Lab {
    let lab = Lab::new();
    for id in ["a", "b", "c"] {
        lab.add(&task(id, &format!("fake: run {ADVISED} && touch done")));
    }
    lab
}

fn shard(lab: &Lab, part: &str, out: &str, flags: &str) -> Ran {
    lab.run(&format!("run --samples 2 --shard {part} --out ../{out} {flags}"))
}

fn merge(lab: &Lab, out: &str, shards: &[&str]) -> Ran {
    lab.bare(&format!("merge --json --out ../{out} ../{}", shards.join(" ../"))).finish()
}

fn spent(analysis: &Value) -> i64 {
    (analysis["spend"]["usd"].as_f64().unwrap() * 1000.0).round() as i64
}

#[test]
fn shards_give_no_verdict_and_their_merge_gives_that_of_one_machine() {
    let lab = three_tasks();
    for number in 1..=4 {
        let out = format!("s{number}");
        let analysis = shard(&lab, &format!("{number}/4"), &out, "--gate better --json").exits(0).json();
        assert_eq!(
            ["complete", "shard", "comparisons", "gates"].map(|key| &analysis[key]),
            [&json!(true), &json!([number, 4]), &json!([]), &json!([])]
        );
        assert_eq!(analysis["arms"]["base"]["of"], analysis["arms"]["candidate"]["of"]);
        for format in ["text", "markdown", "html", "github"] {
            lab.bare(&format!("report ../{out} --format {format}")).finish().exits(0).prints("No verdict");
        }
    }
    assert_eq!(lab.calls(), 12);
    let before = contents(&lab.path("s2"));
    let merged = merge(&lab, "all", &["s3", "s1", "s4", "s2", "s1"]).exits(0).json();
    assert_eq!(contents(&lab.path("s2")), before);
    let alone = lab.run("run --samples 2 --fixed --gate better --json").exits(0).json();
    for key in ["verdict", "rounds", "difference", "interval", "p_exact"] {
        assert_eq!(merged["comparisons"][0][key], alone["comparisons"][0][key]);
    }
    assert_eq!((&merged["gates"], &merged["trials"]), (&alone["gates"], &alone["trials"]));
    assert_eq!(spent(&merged), spent(&alone) + 3 * 20, "each shard paid for a calibration");

    lab.sh("rm -r ../s[1-4]");
    let regraded = lab.bare("regrade ../all --json").finish().exits(0).json();
    assert_eq!(regraded["comparisons"], merged["comparisons"]);
    assert_eq!(lab.json("all/integrity.json")["unchanged"], true);
}

#[test]
fn what_is_missing_is_named_and_can_be_added_later() {
    let lab = three_tasks();
    shard(&lab, "1/3", "s1", "").exits(0);
    // Its first trial fails once, and that attempt is paid for too.
    lab.agent(r#"((n != 5)) || { fake | sed 's/"is_error":false,"session_id"/"is_error":true,"api_error_status":529,"session_id"/'; exit 1; }"#);
    shard(&lab, "2/3", "s2", "--max-runs 3 --jobs 1").exits(3);
    let ran = merge(&lab, "all", &["s1", "s2"]).exits(3).says("shard 3/3 is missing, with 4 trials (c/");
    let analysis = ran.says("shard 2/3 lacks 3 trials").says("run --resume").json();
    assert_eq!(
        (&analysis["complete"], &analysis["comparisons"][0]["verdict"]),
        (&json!(false), &json!("incomplete"))
    );

    lab.bare("run --resume ../s2").finish().exits(0);
    shard(&lab, "3/3", "s3", "").exits(0);
    for shards in [&["s2", "s3"][..], &["s1", "s2", "s3"]] {
        let analysis = merge(&lab, "all", shards).exits(0).json();
        assert_eq!((&analysis["trials"]["recorded"], spent(&analysis)), (&json!(12), 3 * 20 + 13 * 29));
    }
}

#[test]
fn a_merge_that_lacks_a_shard_can_run_its_trials_itself() {
    let lab = three_tasks();
    shard(&lab, "1/2", "s1", "").exits(0);
    merge(&lab, "all", &["s1"]).exits(3);
    lab.bare("run --resume ../all").finish().exits(0).prints("Better");
    assert_eq!(lab.calls(), 12);
}

#[test]
fn shards_of_other_plans_are_refused_by_name() {
    let lab = three_tasks();
    shard(&lab, "1/2", "first", "").exits(0);
    let others = [
        ("2/2", "--model other", "--model"),
        ("2/2", "--candidate base", "the files of candidate"),
        ("2/2", "--tasks a,b", "the tasks"),
        ("2/2", "--samples 3", "the rounds"),
        ("2/2", "--gate better", "--gate"),
        ("2/3", "", "the number of shards"),
    ];
    for (index, (part, flags, differs)) in others.into_iter().enumerate() {
        let out = format!("other{index}");
        shard(&lab, part, &out, flags).exits(0);
        merge(&lab, "all", &["first", &out])
            .exits(2)
            .says(&format!("{out} has another plan than"))
            .says(differs);
    }
    lab.sh("sed -i 's,app/done,app/other,' ../tasks/b.json");
    shard(&lab, "2/2", "rechecked", "").exits(0);
    merge(&lab, "all", &["first", "rechecked"]).exits(2).says("the checks of b");
    assert!(!lab.path("all").exists());
}

#[test]
fn two_accounts_of_a_trial_or_of_the_model_are_refused() {
    let lab = three_tasks();
    for (part, out) in [("1/2", "s1"), ("1/2", "again"), ("2/2", "s2")] {
        shard(&lab, part, out, "").exits(0);
    }
    merge(&lab, "all", &["s1", "again", "s2"])
        .exits(2)
        .says("again have different evidence for 6 trials (a/");
    lab.sh("cp -a ../s1 ../copy");
    merge(&lab, "all", &["s1", "copy", "s2"]).exits(0);
    merge(&lab, "all", &["again"]).exits(2).says("different evidence");

    lab.sh("sed -i 's/claude-opus-5-5/claude-opus-9/' ../s2/canary-calibration.json");
    merge(&lab, "new", &["s1", "s2"]).exits(2).says("s2 ran claude-opus-9");
}

#[test]
fn what_is_no_shard_or_no_place_for_a_merge_is_refused() {
    let lab = three_tasks();
    lab.run("run --samples 1").exits(0);
    shard(&lab, "1/2", "s1", "").exits(0);
    merge(&lab, "all", &["out"]).exits(2).says("is a whole batch");
    merge(&lab, "all", &["nowhere"]).exits(2).says("there is no batch in");
    merge(&lab, "s1", &["s1"]).exits(2).says("is in the shard");
    merge(&lab, "tasks", &["s1"]).exits(2).says("not a batch and not empty");
    shard(&lab, "2/2", "s1", "").exits(2).says("--shard");
    lab.run("run --samples 2 --out ../s1").exits(2).says("--shard");
    for side in ["../s1", "../s1/analysis.json"] {
        lab.bare(&format!("compare ../out {side}")).finish().exits(2).says("is only a shard");
    }
    for part in ["0/2", "3/2", "2", "1/1001", "a/b"] {
        shard(&lab, part, "x", "").exits(2).says("expected K/N");
    }
    for option in ["--array=1-2", "--cluster=other"] {
        lab.run(&format!("run --slurm --sbatch={option}")).exits(2).says("could not follow");
    }
    lab.run("run --slurm --out ../a%j").exits(2).says("as a pattern");
    lab.command("run --slurm --out ../b").env("SBATCH_CLUSTERS", "other").finish().exits(2).says("unset it");
}

#[test]
fn the_cap_holds_across_shards() {
    let lab = Lab::with_prompt("fake: run true");
    let flags = "--samples 20 --max-budget-usd 0.03 --jobs 4 --json";
    let each = (1..=4).map(|number| {
        let ran = shard(
            &lab,
            &format!("{number}/4"),
            &format!("s{number}"),
            &format!("{flags} --max-total-usd 0.4"),
        );
        spent(&ran.exits(3).says("this shard's part of the cap").json())
    });
    let total: i64 = each.sum();
    assert!((300..=430).contains(&total), "{total}");
    shard(&lab, "1/20", "x", &format!("{flags} --max-total-usd 0.4")).exits(2).says("raise it to $1.17");
}

#[test]
fn a_shard_with_nothing_to_do_is_finished() {
    let lab = Lab::with_prompt("fake: run touch done");
    for number in 1..=3 {
        shard(&lab, &format!("{number}/3"), &format!("s{number}"), "").exits(0);
    }
    merge(&lab, "all", &["s3", "s2", "s1"]).exits(0);
}

#[test]
fn a_shard_that_was_harmed_on_the_way_is_said_to_be() {
    let lab = three_tasks();
    shard(&lab, "1/1", "s", "").exits(0);
    lab.sh("rmdir ../s/runs/a/base/1/world/app");
    merge(&lab, "all", &["s"]).exits(0).says("1 trial whose files have changed since they ran (a/base/1)");
    lab.sh("mkdir ../s/runs/a/base/1/world/app; echo x >> ../s/arms/base/README.md");
    merge(&lab, "all", &["s"]).exits(0).says("the export of base has changed in");
    assert!(lab.path("all/runs/a/base/1/world/app").exists());
}

#[test]
fn rounds_can_be_added_whichever_shards_were_idle_or_lost() {
    let lab = Lab::with_prompt("fake: run touch done");
    let play = |number: u32, samples: u32| {
        shard(&lab, &format!("{number}/3"), &format!("s{number}"), &format!("--samples {samples}"))
    };
    (1..=3).for_each(|number| _ = play(number, 2).exits(0));
    merge(&lab, "all", &["s1", "s2", "s3"]).exits(0);
    lab.sh("rm -r ../s1");
    (1..=3).for_each(|number| _ = play(number, 6).exits(0));
    merge(&lab, "all", &["s2", "s3"]).exits(3).says("shard 1/3 is missing, with 2 trials");
    merge(&lab, "new", &["s1", "s2", "s3"]).exits(0);
    for out in ["all", "new"] {
        let amendments = lab.json(&format!("{out}/plan.json"))["amendments"].clone();
        let told = ["from", "to", "before_results"].map(|key| &amendments[0][key]);
        assert_eq!(json!([told, amendments[1]]), json!([[2, 6, false], null]));
    }
}

#[test]
fn the_runs_that_a_killed_shard_had_under_way_are_paid_for_once() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent("((n != 2)) || also hang");
    let runner = lab.command("run --samples 2 --shard 1/1 --jobs 1").spawn().unwrap();
    wait_until("the second trial hangs", || lab.path("pids").exists());
    signal(&runner, nix::sys::signal::Signal::SIGKILL);
    runner.finish();
    let unknown = |code| merge(&lab, "all", &["out"]).exits(code).json()["spend"]["unknown_runs"].clone();
    assert_eq!([unknown(3), unknown(3)], [1, 1]);
    lab.bare("run --resume ../out").finish().exits(0);
    assert_eq!(unknown(0), 1);
}

#[test]
fn stored_shards_of_format_1_still_merge() {
    let lab = Lab::new();
    lab.sh(&format!("tar -xzf {ROOT}/tests/fixtures/shards-format-1.tar.gz -C .."));
    let now = merge(&lab, "all", &["shards/1", "shards/2"]).exits(0);
    assert!(!now.stderr.contains("warning"), "{}", now.stderr);
    let stored = lab.json("shards/merged/analysis.json");
    assert_keeps(&now.json(), &stored);
    // Its worlds have been slimmed.
    assert_keeps(&lab.bare("report ../shards/merged --json").finish().exits(0).json(), &stored);
    lab.sh("rm ../shards/merged/runs/*/*/*/record.json");
    assert_keeps(&lab.bare("report ../shards/merged --json").finish().exits(0).json(), &stored);
}

#[test]
fn the_github_example_runs_resumes_and_merges() {
    let page = include_str!("../../docs/shards.md");
    let workflow: Value =
        serde_saphyr::from_str(page.split("```yaml").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    let lab = three_tasks();
    lab.sh("cp -r ../tasks evals; echo 'samples = 2' > pairtrial.toml; mkdir ../artifacts");
    let agent = lab.path("agent");
    let flags = format!("[[ $1 == run ]] && set -- \"$@\" --sandbox none --claude {}", agent.display());
    lab.script("bin/pairtrial", &format!("{flags}\nexec {BINARY} \"$@\""));
    let play = |job: &str, shard: &Value, cwd: &str| {
        let steps = workflow["jobs"][job]["steps"].as_array().unwrap().iter();
        for script in steps.filter(|step| step["name"] != "Install").filter_map(|step| step["run"].as_str()) {
            let mut bash = lab.program("bash");
            bash.args(["-ec", script]).current_dir(lab.path(cwd)).env("SHARD", shard.to_string());
            bash.env("PATH", format!("{}:{}", lab.path("bin").display(), env!("PATH")));
            bash.env("RUNNER_TEMP", lab.path("artifacts")).env("GITHUB_STEP_SUMMARY", lab.path("summary"));
            bash.finish().exits(0);
        }
        lab.sh("rm -rf ../artifacts/[0-9]");
    };
    let numbers = workflow["jobs"]["shard"]["strategy"]["matrix"]["number"].as_array().unwrap();
    numbers.iter().chain(&numbers[..1]).for_each(|number| play("shard", number, "repo"));
    play("merge", &Value::Null, "artifacts");
    assert_eq!(lab.calls(), 12);
    has(&lab.read("summary"), "Better");
}
