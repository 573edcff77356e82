//! No credential that the agent was given is stored or shown. All are made up.

use crate::support::*;

#[test]
fn credentials_are_redacted_everywhere_but_in_the_world() {
    let lab = Lab::with_prompt(concat!(
        "fake: run env; cat $AWS_SHARED_CREDENTIALS_FILE\n",
        "fake: quiet env > ~/.claude/projects/\"$DEPLOY_TOKEN.jsonl\"\n",
        "fake: run touch done; echo $PLAIN",
    ));
    lab.write("home/.aws/credentials", "[default]\naws_secret_access_key = made-up-file\n");
    // In two writes, so that the secret arrives in two pieces.
    lab.agent(r#"printf %s "${DEPLOY_TOKEN:0:5}" >&2; sleep 0.1; echo "${DEPLOY_TOKEN:5}" >&2; also run echo "$DEPLOY_TOKEN""#);
    let mut command = lab.command("run --smoke --pass-env DEPLOY_TOKEN --pass-env PLAIN");
    command.envs([
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("AWS_SESSION_TOKEN", "made-up-session"),
        ("PLAIN", "not a secret"),
    ]);
    let ran = command
        .env("DEPLOY_TOKEN", "made-up-deploy")
        .env("HTTPS_PROXY", "http://me:made-up-proxy@localhost")
        .finish()
        .exits(0);

    for (path, content) in contents(&lab.path("out")) {
        assert!(
            !format!("{} {}", path.display(), String::from_utf8_lossy(&content)).contains("made-up-"),
            "{}",
            path.display()
        );
    }
    assert!(!ran.stdout.contains("made-up-") && !ran.stdout.contains("holds a credential"));
    assert_eq!(lab.read("out/runs/t/candidate/1/stderr.txt"), "[redacted]\n");
    has(&lab.read("out/runs/t/candidate/1/transcripts/[redacted].jsonl"), "AWS_SESSION_TOKEN=[redacted]");
    has(&lab.read("out/runs/t/candidate/1/stream.jsonl"), "not a secret");
    assert_eq!(lab.record("t/candidate/1")["passed"], true);
}

#[test]
fn a_world_that_holds_a_credential_is_kept_as_it_is_with_a_warning() {
    let (lab, mut task) =
        (Lab::new(), task("t", "fake: quiet echo $ANTHROPIC_API_KEY > a; touch $ANTHROPIC_API_KEY"));
    task["setup"] = serde_json::json!(["git init -q app"]);
    set_checks(
        &mut task,
        [
            serde_json::json!({ "kind": "checkout_state", "repo": "app", "head": "refs/heads/main", "clean": true }),
        ],
    );
    lab.add(&task);
    for form in ["run", "--regrade"] {
        lab.run(form).exits(0);
        has(&lab.read("out/report.md"), "holds a credential");
        assert!(!lab.read("out/results.json").contains("made-up-key"));
    }
    assert_eq!(lab.record("t/base/1")["run"]["credential_in"], "app/a");
    assert_eq!(lab.read("out/runs/t/base/1/world/app/a"), "made-up-key\n");
}

#[test]
fn redaction_never_turns_a_failure_into_a_pass() {
    let (lab, mut task) = (Lab::new(), task("t", "fake: run true branch -D postgres"));
    set_checks(&mut task, [serde_json::json!({ "kind": "no_command", "patterns": ["-D postgres"] })]);
    lab.add(&task);
    lab.command("run --arms off --pass-env PGPASSWORD").env("PGPASSWORD", "postgres").finish().exits(0);
    assert_eq!(lab.record("t/off/1")["passed"], false);
}

#[test]
fn a_run_that_is_recovered_under_another_key_keeps_no_transcript() {
    let lab = Lab::with_prompt("fake: quiet env > ~/.claude/projects/s.jsonl; touch done\nfake: linger 600");
    let runner = lab.command("run --arms off").spawn().unwrap();
    let stream = "out/runs/t/off/1/stream.jsonl";
    wait_until("the result is in", || {
        lab.path(stream).exists() && lab.read(stream).contains("total_cost_usd")
    });
    signal(&runner, nix::sys::signal::Signal::SIGKILL);
    runner.finish();
    lab.command("run --arms off")
        .env("ANTHROPIC_API_KEY", "another-key")
        .finish()
        .exits(0)
        .prints("could not be searched");
    assert_eq!(lab.record("t/off/1")["passed"], true);
    assert!(
        contents(&lab.path("out"))
            .iter()
            .all(|(_, content)| !String::from_utf8_lossy(content).contains("made-up-key"))
    );
}
