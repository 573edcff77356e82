//! `action.yml` and its scripts, on real shallow clones. `scripts/test-install` has the steps that install.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::runner::{Caches, Job};
use crate::support::*;

const KEY: &str = "made-up-key-of-the-action";
const ONLY_THE_BASE_PASSES: &str =
    r#"grep -qs Worse "$plugin/skills/habits/SKILL.md" || also run touch done"#;

/// `repo` is the origin, with a suite, and a branch `topic` that edits the skill in two commits.
fn origin(agent: &str) -> Lab {
    let lab = Lab::new();
    lab.agent(agent);
    lab.write("repo/evals/t.json", task("t", "Go.").to_string());
    lab.sh(&format!(
        "git add -A; git commit -qm suite; git checkout -qb topic
        echo Worse >> skills/habits/SKILL.md; git commit -qam edit; git commit -q --allow-empty -m more
        git checkout -q main; mkdir ../bin; ln -s '{BINARY}' ../bin/pairtrial; ln -s ../agent ../bin/claude"
    ));
    lab
}

fn commit(lab: &Lab, name: &str) -> String {
    lab.sh(&format!("git rev-parse {name}")).trim().to_owned()
}

/// As `actions/checkout` does: one commit, and no branch.
fn check_out(lab: &Lab, name: &str) {
    lab.sh(&format!(
        "id=$(git rev-parse {name}); rm -rf ../work; git init -q ../work; git -C ../work remote add origin \"file://$PWD\"
        cd ../work; git fetch -q --depth 1 origin $id; git checkout -q $id"
    ));
}

fn request(lab: &Lab, from: &str) -> Value {
    let side = |name, repo| json!({ "sha": commit(lab, name), "repo": { "full_name": repo } });
    json!({ "pull_request": { "base": side("main", "ours/tidy"), "head": side("topic", from) } })
}

/// Checks out the merge of `topic` into `main`.
fn merge(lab: &Lab) {
    lab.sh("git checkout -qB merge main; git merge -q --no-ff -m merge topic; git checkout -q main");
    check_out(lab, "merge");
}

fn job<'a>(lab: &'a Lab, event: &str, payload: &Value) -> Job<'a> {
    let job = Job::new(lab, event, payload).with("install", "false").with("anthropic-api-key", KEY);
    job.with("samples", "4").with("args", "--sandbox none")
}

fn pull_request(lab: &Lab) -> Job<'_> {
    job(lab, "pull_request", &request(lab, "ours/tidy"))
}

#[test]
fn a_regression_fails_and_no_rerun_or_new_commit_rolls_again() {
    let (lab, mut caches) = (origin(ONLY_THE_BASE_PASSES), Caches::new());
    merge(&lab);
    let done = pull_request(&lab).run(&mut caches).is("failed", 4);
    assert_eq!([&done.outputs["verdict"], &done.outputs["base"]], ["worse", &commit(&lab, "main")]);
    has(&done.summary, "no-regression");
    assert_eq!(lab.read(&done.outputs["summary"]), done.summary);
    has(&lab.read(&done.outputs["report"]), "<html");
    let paid = lab.calls();

    // From here on, a new throw would pass.
    lab.agent("also run touch done");
    assert_eq!(pull_request(&lab).run(&mut caches).is("failed", 4).summary, done.summary);
    lab.sh("git commit -q --allow-empty -m unrelated");
    merge(&lab);
    lab.write("work/left-by-an-earlier-step.log", "");
    pull_request(&lab).run(&mut caches).is("failed", 4);
    assert_eq!((lab.calls(), lab.read("calibrations").len()), (paid, 1));

    lab.sh("git checkout -q topic; sed -i s/Worse/Fixed/ skills/habits/SKILL.md; git commit -qam fix");
    merge(&lab);
    assert_eq!(pull_request(&lab).run(&mut caches).is("passed", 0).outputs["verdict"], "inconclusive");
    assert_eq!(lab.calls(), paid + 8);
}

#[test]
fn a_cancelled_job_leaves_no_agent_and_its_rerun_pays_only_for_the_rest() {
    let lab = origin(r#"also run touch done; ((n != 4)) || also hang"#);
    let mut caches = Caches::new();
    merge(&lab);
    heed(Signal::SIGINT);
    let mut first = pull_request(&lab).with("args", "--sandbox none --jobs 1");
    first.meddle = |lab, step, process| {
        if step == "run" {
            wait_until("the agent hangs", || lab.path("pids").exists());
            signal(process, Signal::SIGINT);
        }
    };
    first.run(&mut caches).is("incomplete", 130);
    assert!(!lab.read("pids").lines().any(is_alive));
    pull_request(&lab).run(&mut caches).is("passed", 0);
    assert_eq!(lab.calls(), 8 + 1);
}

#[test]
fn the_key_is_in_no_log_or_cache_and_the_other_worlds_can_be_regraded() {
    // In one trial of the base. To lose one of the candidate's would start a screening.
    let once = r#"! grep -qs Worse "$plugin/skills/habits/SKILL.md" && mkdir "$lab/once" 2>/dev/null"#;
    let lab = origin(&format!("also run touch done; {once} && also run 'echo {KEY} | tee leak'"));
    let mut caches = Caches::new();
    merge(&lab);
    let done = pull_request(&lab).run(&mut caches).is("passed", 0);
    let holds_key = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(KEY);
    assert!(contents(&lab.path(&done.outputs["batch"])).iter().any(|(_, content)| holds_key(content)));
    assert!(!holds_key(&caches[0].1) && !holds_key(format!("{done:?}").as_bytes()));
    pull_request(&lab).run(&mut caches).is("passed", 0);

    lab.sh("git checkout -q topic");
    let mut corrected = task("t", "Go.");
    set_checks(&mut corrected, [json!({ "kind": "path_present", "path": "app" })]);
    lab.write("repo/evals/t.json", corrected.to_string());
    lab.sh("git commit -qam check");
    merge(&lab);
    let done = pull_request(&lab).run(&mut caches);
    let analysis = lab.json(&format!("{}/analysis.json", done.outputs["batch"]));
    assert_eq!((lab.calls(), &analysis["trials"]["scored"]), (8, &json!(7)), "{}", done.log);
}

#[test]
fn with_no_key_a_fork_is_skipped_and_our_own_request_is_an_error() {
    let lab = origin("");
    merge(&lab);
    let keyless = |from| job(&lab, "pull_request", &request(&lab, from)).with("anthropic-api-key", "");
    has(&keyless("theirs/tidy").run(&mut Caches::new()).is("skipped", 0).summary, "Nothing was tested");
    has(&keyless("ours/tidy").run(&mut Caches::new()).is("error", 2).summary, "There is no key");
    let mut bot = keyless("ours/tidy");
    bot.env.insert("GITHUB_ACTOR", "dependabot[bot]".to_owned());
    bot.run(&mut Caches::new()).is("skipped", 0);

    // The job's own variable is a login too, which an empty input must not replace.
    let mut capped = keyless("ours/tidy").with("max-total-usd", "0.01");
    capped.env.insert("ANTHROPIC_API_KEY", KEY.to_owned());
    capped.run(&mut Caches::new()).is("incomplete", 3);
}

#[test]
fn what_changed_on_the_base_is_not_the_requests() {
    let (lab, mut caches) = (origin(""), Caches::new());
    lab.sh("git checkout -qB topic main; git commit -q --allow-empty -m nothing; git checkout -q main");
    let stale = request(&lab, "ours/tidy");
    lab.sh("echo Newer >> skills/habits/SKILL.md; git commit -qam newer");
    merge(&lab);
    let done = job(&lab, "pull_request", &stale).run(&mut caches).is("unchanged", 0);
    has(&done.summary, "No skill with tasks has changed");
    assert_eq!(lab.sh("git -C ../work cat-file --batch-all-objects --batch-check | grep -c commit"), "2\n");
    assert!(caches.is_empty() && !lab.path("calibrations").exists());
}

#[test]
fn each_event_finds_its_base_in_a_shallow_checkout() {
    let lab = origin("");
    let start = commit(&lab, "main");
    lab.sh("git commit -q --allow-empty -m newer");
    let find = |event: &str, payload: Value, (name, value): (&str, &str)| {
        lab.write("event.json", payload.to_string());
        let mut script = lab.program(format!("{ROOT}/scripts/action-base"));
        script.current_dir(lab.path("work")).env("GITHUB_EVENT_PATH", lab.path("event.json"));
        script.env("GITHUB_EVENT_NAME", event).env(name, value).finish()
    };
    let push = |default, before| json!({ "before": before, "repository": { "default_branch": default } });
    let (on_topic, last) = (("GITHUB_REF", "refs/heads/topic"), commit(&lab, "topic~"));
    for (event, payload, variable, base) in [
        ("pull_request", request(&lab, "ours/tidy"), on_topic, &start),
        ("merge_group", json!({ "merge_group": { "base_sha": start } }), on_topic, &start),
        ("push", push("main", last.as_str()), on_topic, &start),
        ("push", push("topic", last.as_str()), on_topic, &last),
        ("schedule", json!({}), ("INPUT_BASE", "base"), &commit(&lab, "base")),
        ("schedule", json!({}), ("INPUT_BASE", "HEAD~2"), &start),
    ] {
        check_out(&lab, "topic");
        assert_eq!(find(event, payload, variable).exits(0).stdout.trim(), base, "{event} {variable:?}");
        lab.sh(&format!("git -C ../work archive {base} >/dev/null"));
    }
    find("push", push("topic", &"0".repeat(40)), on_topic).exits(2).says("first push");
    find("pull_request_target", request(&lab, "theirs/tidy"), on_topic).exits(2).says("set the input base");
    find("schedule", json!({}), ("INPUT_BASE", "nowhere")).exits(2).says("cannot be fetched");
    find("schedule", json!({}), ("INPUT_BASE", "--all")).exits(2).says("one branch");

    lab.sh("rm -rf ../work; git clone -q --single-branch -b topic \"file://$PWD\" ../work");
    find("schedule", json!({}), ("INPUT_BASE", "main")).exits(0).prints(&start);
    assert!(!lab.path("work/.git/shallow").exists());
}

#[test]
fn an_input_is_never_run_and_a_tasks_text_is_never_obeyed() {
    let lab = origin("");
    merge(&lab);
    let payload = request(&lab, "ours/tidy");
    for (input, value, said) in [
        (
            "args",
            "--sandbox none --match '$(touch ran) `touch ran`;'",
            "$(touch ran) `touch ran`; selects no task",
        ),
        ("args", "--match 'open", "unmatched quote"),
        ("args", "--sandbox none --out ../elsewhere", "leave out --out"),
        ("gate", "no-regression *", "invalid value '*'"),
        ("samples", "$(touch ran)", "invalid value '$(touch ran)'"),
        ("base", "$(touch${IFS}ran)", "cannot be fetched"),
    ] {
        let done =
            job(&lab, "pull_request", &payload).with(input, value).run(&mut Caches::new()).is("error", 2);
        has(&done.log, said);
        if let Some((_, stopped)) = done.log.split_once("::stop-commands::") {
            let (token, rest) = stopped.split_once('\n').unwrap();
            let quoted = rest.split_once(&format!("::{token}::")).unwrap().0;
            assert_eq!(quoted.contains(said), !said.contains("--out"));
        }
    }
    assert!(!lab.path("work/ran").exists() && !lab.path("calibrations").exists());
}

#[test]
fn the_script_runs_by_itself() {
    let lab = origin(ONLY_THE_BASE_PASSES);
    check_out(&lab, "topic");
    let mut script = lab.program(format!("{ROOT}/scripts/action"));
    script.env("PATH", format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap()));
    script.envs([("INPUT_BASE", "main"), ("INPUT_SAMPLES", "4"), ("INPUT_ARGS", "--sandbox none")]);
    script.current_dir(lab.path("work")).finish().exits(4).says("no-regression is not met");
}
