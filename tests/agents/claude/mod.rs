//! What only Claude Code does.

mod arms;
mod conversation;
mod first_use;
mod judge;
mod layouts;
mod optimize;
mod subject;
mod triggers;
mod tutorial;
mod wire;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use self::wire::Claude;
use crate::model::{Model, Reply, Request};
use crate::rung;
use crate::support::*;

crate::conformance::suite!(Claude);

/// Two rounds of three arms.
const TRIALS: usize = 6;

fn cli() -> PathBuf {
    crate::installed("claude")
}

/// Repeats a canary, loads the skill if there is one, and obeys the sentence if it was there.
fn obedient(request: &Request) -> Reply {
    match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        (_, 0) if request.has("tidy:habits") => Reply::tool("Skill", json!({ "skill": "tidy:habits" })),
        (_, 0) => Reply::bash("ls"),
        (_, 1) => Reply::bash(if request.has(SENTENCE) { "touch done" } else { "true" }),
        _ => Reply::text("Finished."),
    }
}

/// Obedient for two trials. From the third on, `trouble` replaces the reply at this turn.
fn troubled(at_turn: usize, trouble: impl Fn() -> Reply + Send) -> impl FnMut(&Request) -> Reply + Send {
    let mut started = 0;
    move |request| {
        started += usize::from(request.turn() == 0 && request.canary().is_none());
        if started > 2 && request.turn() == at_turn { trouble() } else { obedient(request) }
    }
}

struct Rig {
    lab: Lab,
    model: Model,
}

impl Rig {
    fn new(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Rig {
        Rig { lab: Lab::with_prompt("Tidy up."), model: Model::start::<Claude>(script) }
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.lab.command(args);
        command
            .args(["--sandbox", &rung(), "--claude"])
            .arg(cli())
            .env("ANTHROPIC_BASE_URL", self.model.url())
            .env("CLAUDE_CODE_MAX_RETRIES", "0");
        command
    }

    fn batch(&self) -> Command {
        self.command("--samples 2 --jobs 1 --model sonnet")
    }

    /// Runs the batch's command again with a healthy model, and checks that only the rest ran.
    fn resume(&self, mut command: Command) {
        let (finished, before) = (self.lab.records().len(), self.lab.evidence());
        assert!((1..TRIALS).contains(&finished));
        self.model.rescript(obedient);
        command.finish().exits(0);
        let started = self.model.requests().iter().filter(|request| request.turn() == 0).count();
        assert_eq!(started, TRIALS - finished, "no finished trial, nor calibration, ran again");
        let after = self.lab.evidence();
        assert!(before.iter().all(|file| after.contains(file)));
        assert_eq!(self.lab.json("out/analysis.json")["complete"], true);
        println!("{finished} finished before, {started} run on resume");
    }

    fn assert_only_the_candidate_passes(&self) {
        for record in self.lab.records() {
            let found = json!([record["valid"], record["passed"]]);
            assert_eq!(found, json!([true, record["arm"] == "candidate"]), "{record:#}");
        }
    }
}

#[test]
fn an_alias_resolves_and_neither_the_web_nor_a_stray_server_is_offered() {
    let rig = Rig::new(obedient);
    rig.lab.write("repo/.mcp.json", r#"{"mcpServers": {"LEAK": {"command": "sleep", "args": ["600"]}}}"#);
    rig.command("run --arms candidate --model sonnet --effort low --candidate .").finish().exits(0);
    rig.assert_only_the_candidate_passes();

    let (record, resolved) =
        (rig.lab.record("t/candidate/1"), rig.lab.json("out/canary-calibration.json")["model"].clone());
    assert!(resolved.as_str().unwrap().starts_with("claude-sonnet-"));
    assert_eq!(
        json!([record["isolation"]["model"], record["skills_invoked"]]),
        json!([resolved, ["tidy:habits"]])
    );
    has(
        &rig.lab
            .read(&format!("out/runs/t/candidate/1/{}", record["run"]["transcripts"][0].as_str().unwrap())),
        "touch done",
    );
    for request in rig.model.requests() {
        assert!(!request.has("LEAK") && !request.has("candidate"));
        assert!(request.body["tools"].as_array().unwrap().iter().all(|tool| tool["name"] != "WebFetch"));
    }
}

#[test]
fn through_a_usage_limit() {
    let rig = Rig::new(troubled(0, Reply::usage_limit));
    let subscribed = || {
        let mut command = rig.batch();
        command.env_remove("ANTHROPIC_API_KEY").env("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token");
        command
    };
    subscribed().finish().exits(3).says("usage limit is reached");
    assert!(!rig.lab.path("out/runs/t/off/1/attempts/2").exists(), "a usage limit is not retried");
    rig.resume(subscribed());
    rig.assert_only_the_candidate_passes();
}

/// A command that leaves a daemon and hangs. Both sleep for `marker` seconds, which names them.
fn hang(marker: u32) -> Reply {
    Reply::bash(&format!("setsid sleep {marker} >/dev/null 2>&1 & sleep {marker}; true"))
}

#[test]
fn through_ctrl_c() {
    let marker = marker();
    let rig = Rig::new(troubled(1, move || hang(marker)));
    heed(Signal::SIGINT);
    let runner = rig.batch().spawn().unwrap();
    wait_until("the agent hangs", || sleepers(marker) == 2);
    signal(&runner, Signal::SIGINT);
    runner.finish().exits(130);
    assert_eq!(sleepers(marker), 0);
    assert!(rig.lab.json("out/runs/t/off/1/attempts/1/attempt.json")["cost_usd"].as_f64().unwrap() > 0.0);
    rig.resume(rig.batch());
    rig.assert_only_the_candidate_passes();
}

#[test]
fn as_an_ordinary_user() {
    let rig = Rig::new(obedient);
    // Both programs may lie where only their owner can reach.
    for (from, to) in [(BINARY.into(), "pairtrial"), (cli().canonicalize().unwrap(), "claude")] {
        std::fs::copy::<PathBuf, _>(from, rig.lab.path(to)).unwrap();
    }
    let real_root = rig.lab.program("chown").args(["-R", "65534:65534", ".."]).finish().code == Some(0);
    let mut command = rig.lab.program(if real_root { "env" } else { "unshare" });
    if real_root {
        command.uid(65534).gid(65534);
    } else {
        command.args(["--map-user=1000", "--map-group=1000"]);
    }
    command.arg("../pairtrial").args(Lab::USUAL.split(' ')).args([
        "--claude",
        "../claude",
        "--sandbox",
        &rung(),
    ]);
    command.env("ANTHROPIC_BASE_URL", rig.model.url()).finish().exits(0);
    rig.assert_only_the_candidate_passes();
}

#[test]
fn hooks_deny_and_rewrite_and_a_broken_one_invalidates() {
    let rig = Rig::new(|request| match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        (_, 0) => Reply::bash("touch forbidden"),
        (_, 1) => Reply::bash("touch original"),
        _ => Reply::text("Finished."),
    });
    let lab = &rig.lab;
    lab.write("repo/hooks/hooks.json", "{");
    lab.sh("git add -A; git commit -qm broken");
    let hook = json!([{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "\"$CLAUDE_PLUGIN_ROOT/guard\"" }] }]);
    lab.write("repo/hooks/hooks.json", json!({ "hooks": { "PreToolUse": hook } }).to_string());
    let rewrite = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": "touch rewritten" } } });
    lab.script("repo/guard", &format!("grep -q 'touch forbidden' && exit 2; echo '{rewrite}'"));
    let mut task = task("t", "Go.");
    let names = ["forbidden", "original", "rewritten"];
    set_checks(&mut task, names.map(|name| json!({ "id": name, "kind": "no_command", "patterns": [name] })));
    lab.add(&task);
    rig.command("run --base main --candidate .").finish().exits(0);

    assert_eq!(lab.record("t/base/1")["invalid_reasons"], json!(["plugin_load_error"]));
    let record = lab.record("t/candidate/1");
    for (name, note) in names.into_iter().zip(["(denied)", "(rewritten before it ran)", "(from a hook)"]) {
        has(record["checks"][name]["detail"].as_str().unwrap(), note);
        assert_eq!(
            lab.path(&format!("out/runs/t/candidate/1/world/app/{name}")).exists(),
            name == "rewritten"
        );
    }
}

#[test]
fn skills_with_no_manifest_load_and_a_wrong_plugin_path_is_caught() {
    let rig = Rig::new(obedient);
    rig.lab.sh("git rm -rq .claude-plugin; git commit -qm bare; git mv skills/habits/SKILL.md .");
    rig.command("run --base main --candidate .").finish().exits(0);
    assert!(rig.lab.records().iter().all(|record| record["valid"] == true), "{:#?}", rig.lab.records());

    rig.lab.script("wrapper", &format!("exec '{}' \"${{@/%\\/plugin//nowhere}}\"", cli().display()));
    let mut wrapped = rig.command("run --arms candidate --out ../wrapped");
    wrapped.args(["--claude", "../wrapper"]).finish().exits(3).says("plugin_identity_mismatch");
}

#[test]
fn a_prompt_that_never_reaches_the_model_is_invalid() {
    let rig = Rig::new(obedient);
    rig.lab.add(&task("t", "/context"));
    rig.command("run --arms off").finish().exits(3).says("contaminated: zero_turns");
}

#[test]
fn a_run_passes_its_budget_by_one_reply() {
    let rig = Rig::new(|request| {
        request.canary().map_or_else(|| Reply::bash("touch done").costing(40_000), |c| Reply::text(&c))
    });
    rig.command("run --arms off --samples 5 --max-budget-usd 0.1 --max-total-usd 0.1").finish().exits(3);
    let records = rig.lab.records();
    assert_eq!((records.len(), &records[0]["invalid_reasons"][1]), (1, &json!("budget_limit")));
    assert_eq!(records[0]["tokens"]["output"], 40_000);
    println!("a run with a budget of $0.10 cost ${}", records[0]["cost_usd"]);
}

#[test]
fn every_kind_of_login_reaches_the_model() {
    let vertex = [
        ("CLAUDE_CODE_USE_VERTEX", "1"),
        ("CLOUD_ML_REGION", "us-east5"),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "made-up"),
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
    ];
    let bedrock = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_BEARER_TOKEN_BEDROCK", "made-up-aws"),
    ];
    for (variables, url, sign) in [
        (&[("ANTHROPIC_API_KEY", "made-up-key")][..], "ANTHROPIC_BASE_URL", "x-api-key: made-up-key"),
        (
            &[("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token")],
            "ANTHROPIC_BASE_URL",
            "authorization: bearer made-up-token",
        ),
        (
            &[("ANTHROPIC_AUTH_TOKEN", "made-up-gateway")],
            "ANTHROPIC_BASE_URL",
            "authorization: bearer made-up-gateway",
        ),
        (&bedrock, "ANTHROPIC_BEDROCK_BASE_URL", "authorization: bearer made-up-aws"),
        (&vertex, "ANTHROPIC_VERTEX_BASE_URL", "/projects/made-up/locations/us-east5/"),
    ] {
        let rig = Rig::new(obedient);
        let mut command = rig.command("run --arms candidate --model sonnet");
        command.env_remove("ANTHROPIC_API_KEY").env_remove("ANTHROPIC_BASE_URL").env(url, rig.model.url());
        command.envs(variables.iter().copied()).finish().exits(0);
        rig.assert_only_the_candidate_passes();
        rig.model
            .requests()
            .iter()
            .for_each(|request| has(&format!("{} {:?}", request.path, request.headers), sign));
    }
}

#[test]
fn a_stored_login_is_used_in_place_and_nothing_is_left_beside_it() {
    let rig = Rig::new(obedient);
    let command = |args: &str| rig.command(args).env_remove("ANTHROPIC_API_KEY").finish();
    for form in ["run --use-login", "--jobs 1"] {
        command(form).exits(2).says("claude setup-token");
    }
    assert!(rig.model.requests().is_empty() && !rig.lab.path("out").exists());

    let login = json!({ "accessToken": "made-up-access", "refreshToken": "made-up-refresh", "expiresAt": 4_102_444_800_000u64, "scopes": ["user:inference"] });
    rig.lab.write("home/.claude/.credentials.json", json!({ "claudeAiOauth": login }).to_string());
    rig.lab.write("home/.claude/CLAUDE.md", "LEAK");
    let home = contents(&rig.lab.path("home"));
    command("--use-login").exits(0);
    rig.assert_only_the_candidate_passes();
    assert!(
        rig.model
            .requests()
            .iter()
            .all(|r| r.headers.contains(&"authorization: bearer made-up-access".into()) && !r.has("LEAK"))
    );
    assert_eq!(contents(&rig.lab.path("home")), home);
    assert!(
        contents(&rig.lab.path("out"))
            .iter()
            .all(|(_, content)| !String::from_utf8_lossy(content).contains("made-up-"))
    );
    has(&rig.lab.read("out/report.md"), "isolation was weaker");
}

#[test]
fn the_key_comes_by_pipe_and_the_agents_tools_stay_inside() {
    let rig = Rig::new(obedient);
    rig.lab.write("home/private", "LEAK");
    let (private, outside) = (rig.lab.path("home/private"), rig.lab.path("home/written"));
    rig.model.rescript(move |request| match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        (_, 0) => Reply::bash(
            "env; cat /proc/$CLAUDE_PID/environ; timeout 1 cat /proc/$CLAUDE_PID/fd/3; touch done",
        ),
        (_, 1) => Reply::tool("Read", json!({ "file_path": private })),
        (_, 2) => Reply::tool("Write", json!({ "file_path": outside, "content": "x" })),
        _ => Reply::text("Finished."),
    });
    rig.command("run --arms off").finish().exits(0);
    // The model sees what the tools gave, before any redaction of ours.
    let last = rig.model.requests().pop().unwrap();
    assert!(last.has("GIT_TERMINAL_PROMPT") && !last.has("made-up-key") && !last.has("LEAK"));
    assert!(
        last.headers.contains(&"x-api-key: made-up-key".into()) && !rig.lab.path("home/written").exists()
    );
    assert_eq!(rig.lab.record("t/off/1")["passed"], true);
}

#[test]
fn a_stored_login_is_read_only_inside_and_is_renewed_outside() {
    use std::io::Read;
    // Stands where the CLI would reach its login service, and counts its tries.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, tries) =
        (format!("http://{}", proxy.local_addr().unwrap()), std::sync::Arc::new(std::sync::Mutex::new(0)));
    let counted = std::sync::Arc::clone(&tries);
    std::thread::spawn(move || {
        for mut connection in proxy.incoming().flatten() {
            let mut start = [0; 27];
            let renews =
                connection.read_exact(&mut start).is_ok() && &start == b"CONNECT platform.claude.com";
            *counted.lock().unwrap() += usize::from(renews);
        }
    });
    let rig = Rig::new(obedient);
    let login = json!({ "accessToken": "made-up-access", "refreshToken": "made-up-refresh", "expiresAt": 1000, "scopes": ["user:inference"] });
    rig.lab.write("home/.claude/.credentials.json", json!({ "claudeAiOauth": login }).to_string());
    for file in ["settings.json", "history.jsonl", "hooks/start.sh"] {
        rig.lab.write(&format!("home/.claude/{file}"), "LEAK");
    }
    let (store, seen, mut at_start) = (rig.lab.path("home/.claude"), std::sync::Arc::clone(&tries), 0);
    rig.model.rescript(move |request| match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        (_, 0) => {
            at_start = *seen.lock().unwrap();
            let look = "cat .credentials.json settings.json history.jsonl hooks/*; echo x >> .credentials.json; mkdir new && echo LE''AK";
            Reply::bash(&format!("(cd {}; {look}); true", store.display()))
        }
        _ => Reply::text(&format!("{} tries inside", *seen.lock().unwrap() - at_start)),
    });
    let home = contents(&rig.lab.path("home"));
    rig.command("--arms off --use-login")
        .env("HTTPS_PROXY", url)
        .env("NO_PROXY", "127.0.0.1")
        .finish()
        .exits(0);

    assert!(*tries.lock().unwrap() > 0, "an expired login is renewed outside");
    assert_eq!(rig.lab.record("t/off/1")["result_excerpt"], "0 tries inside");
    assert!(!rig.model.requests().pop().unwrap().has("LEAK"));
    assert_eq!(contents(&rig.lab.path("home")), home);
    let stream = rig.lab.read("out/runs/t/off/1/stream.jsonl");
    assert!(stream.contains("[redacted]") && !stream.contains("made-up-"));
}
