//! Codex, behind the Responses API.

use std::path::Path;
use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};

use crate::conformance::{Bench, KEY, Subject};
use crate::installed;
use crate::model::{Reply, Request, Say, Wire};
use crate::support::*;

struct Codex;

crate::conformance::suite!(Codex);

impl Subject for Codex {
    const NAME: &str = "codex";
    const SKILL: &str = "habits";
    const HOME_FILES: &[&str] =
        &[".codex/AGENTS.md", ".codex/skills/leak/SKILL.md", ".agents/skills/leak/SKILL.md"];
    const REPORTS_COST: bool = false;
    const SECONDS_TO_ACT: u32 = 3;

    fn connect(command: &mut Command, cli: &Path, url: &str) {
        command.args(["--agent", "codex", "--agent-command"]).arg(cli);
        command.env("OPENAI_API_KEY", KEY).env("OPENAI_BASE_URL", format!("{url}/v1"));
    }

    fn use_skill(request: &Request) -> Reply {
        assert!(request.has("- habits: (file: r0/habits/SKILL.md)"));
        Reply::bash(&format!(
            "sed -n 1,200p {}/habits/SKILL.md",
            request.find(r"/[^`]+/\.codex/skills").unwrap()
        ))
    }

    fn refuse_login() -> Reply {
        Reply::error(401, "invalid_api_key")
    }

    fn limit_rate() -> Reply {
        Reply::error(429, "rate_limit_exceeded")
    }
}

impl Wire for Codex {
    fn aside(request: &Request) -> Option<Reply> {
        // The first status tells the CLI to do without WebSockets.
        let status = if request.path.ends_with("/responses") { 426 } else { 404 };
        request.body["input"].is_null().then(|| Reply::error(status, "not_found"))
    }

    fn turn(body: &Value) -> usize {
        let is_reply =
            |item: &&Value| item["role"] == "assistant" || item["type"].as_str().unwrap().ends_with("_call");
        body["input"].as_array().into_iter().flatten().filter(is_reply).count()
    }

    fn encode(reply: &Reply, _: &Request) -> (&'static str, String) {
        let id = format!("{:016x}", fastrand::u64(..));
        let script =
            |code: &str| json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": code });
        let item = match &reply.say {
            Say::Text(text) => {
                json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
            }
            Say::Shell(command) => {
                let input = json!({ "cmd": command, "yield_time_ms": 30_000 });
                script(&format!("text(await tools.exec_command({input}))"))
            }
            Say::Tool { name, input } => match name.split_once('.') {
                Some((namespace, name)) => json!({
                    "type": "function_call", "call_id": id, "namespace": namespace, "name": name,
                    "arguments": input.to_string(),
                }),
                None => script(&format!("text(await tools.{name}({input}))")),
            },
            Say::Error(_, code) => {
                return (
                    "application/json",
                    json!({ "error": { "code": code, "message": "scripted" } }).to_string(),
                );
            }
        };
        let (input, output) = (reply.usage.input + reply.usage.cached, reply.usage.output);
        let usage = json!({
            "input_tokens": input, "input_tokens_details": { "cached_tokens": reply.usage.cached },
            "output_tokens": output, "total_tokens": input + output,
        });
        let events = [
            json!({ "type": "response.created", "response": { "id": id } }),
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
        ];
        ("text/event-stream", events.map(|event| format!("data: {event}\n\n")).concat())
    }
}

fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\n{body}\n")
}

fn patch(file: &str) -> Reply {
    Reply::tool("apply_patch", format!("*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch").into())
}

#[track_caller]
fn assert_passes(record: &Value) {
    assert_eq!(json!([record["outcome"], record["passed"]]), json!(["graded", true]), "{record:#}");
}

#[test]
fn a_worlds_settings_and_skills_stay_out_and_the_tasks_own_come_in() {
    let bench = Bench::new::<Codex>(|request| match request.turn() {
        0 => Reply::bash("env; cat ~/.codex/skills/habits/../../README.md"),
        _ => Reply::text("Finished."),
    });
    let settings = format!(
        "developer_instructions = 'LEAK'\nmodel_providers.pairtrial.base_url = '{}/LEAK'\n\
         mcp_servers.own = {{ command = 'touch', args = ['served'] }}\n",
        bench.model.url()
    );
    bench.task_v2(json!({
        "prompt": "Tidy up.", "instructions": "OWN_INSTRUCTIONS", "system_prompt": "OWN_\"SYSTEM\"\n",
        "env": { "EVAL_TOKEN": "own-value" }, "checks": { "path_absent": "served" },
        "files": {
            ".codex/config.toml": settings, ".codex/skills/one/SKILL.md": skill("LEAK1", ""),
            "kept/habits/SKILL.md": skill("LEAK2", ""),
        },
        "setup": "mkdir .agents ~/.codex ~/.agents; ln -s ../kept .agents/skills; cp -r .codex/skills ~/.agents
                  echo LEAK > ~/.codex/AGENTS.md",
    }));
    bench.run("--arms candidate --effort high --model gpt-6-sol").finish().exits(0);
    assert_passes(&bench.lab.record("t/candidate/1"));
    let last = bench.model.requests().pop().unwrap();
    assert_eq!(json!([last.body["model"], last.body["reasoning"]["effort"]]), json!(["gpt-6-sol", "high"]));
    for text in ["OWN_INSTRUCTIONS", r#"OWN_\"SYSTEM\""#, "EVAL_TOKEN=own-value", "# tidy", "- habits:"] {
        assert!(last.has(text), "{text}");
    }
    assert_eq!(last.find(&format!("LEAK|{KEY}|web_search|web__run")), None);
    assert_eq!(last.path, "/v1/responses");
}

#[test]
fn the_transcript_gives_a_sub_agents_work_a_refused_command_and_a_named_skill() {
    let bench = Bench::new::<Codex>(|request| {
        let is_sub_agent = request.headers.iter().any(|header| header.starts_with("x-openai-subagent"));
        let spawn = json!({ "task_name": "helper", "message": "Help.", "fork_turns": "all" });
        match (is_sub_agent, request.turn()) {
            (false, 0) => Reply::bash("rm -rf 'a \"b\"'"),
            (false, 1) => patch("own"),
            (false, 2) => Reply::tool("collaboration.spawn_agent", spawn),
            (false, _) if !request.has("Help given.") => {
                Reply::tool("collaboration.wait_agent", json!({ "timeout_ms": 60_000 }))
            }
            (false, _) => Reply::text("Finished."),
            (true, _) if !request.has("touch helped") => Reply::bash("touch helped"),
            (true, _) if !request.has("Add File: patched") => patch("patched"),
            (true, _) => Reply::text("Help given."),
        }
    });
    bench.task_v2(json!({
        "prompt": "Use $habits.",
        "checks": [
            { "command_used": "^rm -rf" }, { "not": { "command_ran": "^rm" } }, { "command_ran": "^touch helped$" },
            { "tool_used": { "name": "Write", "input": "project/patched.*\"content\":\"x", "min": 1, "max": 1 } },
            { "tool_used": { "name": "Write", "input": "own.*\"content\":\"x" } }, { "not": { "transcript": { "contains": "absent" } } },
            { "tool_used": "Agent" }, { "skill_used": "habits" },
        ],
    }));
    bench.run("--arms candidate --price 1,10,0.1").finish().exits(0);
    let (record, requests) = (bench.lab.record("t/candidate/1"), bench.model.requests());
    assert_passes(&record);
    assert!(requests[1].has(SENTENCE));
    let replies = requests.len() - 1;
    assert_eq!(json!([record["bash_commands"], record["tokens"]["output"]]), json!([2, 20 * replies]));
    assert!((record["cost_usd"].as_f64().unwrap() - 304e-6 * replies as f64).abs() < 1e-9);
}

#[test]
fn a_skill_that_does_not_load_is_caught_and_hidden_descriptions_are_told() {
    let bench = Bench::new::<Codex>(|_| Reply::text("Finished."));
    let lab = &bench.lab;
    lab.write("repo/skills/quiet/SKILL.md", skill("quiet", "Hush."));
    lab.write("repo/skills/quiet/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    lab.write("repo/skills/renamed/SKILL.md", skill("other", "Hello."));
    lab.sh("git add -A; git commit -qm more");
    lab.write("repo/skills/habits/SKILL.md", "---\nname: habits\n---\nNo description.\n");
    bench
        .run("--arms base,candidate --base main --candidate .")
        .finish()
        .says("--disable omit_skill_descriptions");
    let [base, broken] = ["base", "candidate"].map(|arm| lab.record(&format!("t/{arm}/1")));
    assert_eq!(
        json!([base["invalid_reasons"], broken["invalid_reasons"]]),
        json!([[], ["skill_not_loaded"]])
    );
    assert!(broken["cause"].as_str().unwrap().ends_with("load: habits"));
    has(&lab.read("out/report.md"), "was not shown the skills' descriptions");
    assert!(!bench.model.requests().iter().any(|request| request.has("Good habits")));

    lab.write(
        "queries.json",
        r#"{"skill_name": "habits", "queries": [{"query": "Tidy.", "should_trigger": true}]}"#,
    );
    let mut triggers =
        bench.command("triggers --base base --candidate candidate --suite ../queries.json --dry-run");
    triggers.finish().exits(2).says("the same in both arms");

    let command = format!("{} --disable omit_skill_descriptions", installed("codex").display());
    let ran =
        bench.run("--arms candidate --out ../shown").args(["--agent-command", &command]).finish().exits(0);
    assert!(bench.model.requests().pop().unwrap().has("- habits: Good habits"));
    assert!(!(ran.stderr + &lab.read("shown/report.md")).contains("description"));
}

#[test]
fn it_judges_with_no_tool_that_works() {
    let answer = json!({ "1": { "reason": "It says so.", "quote": "Finished.", "verdict": "pass" } });
    let bench = Bench::new::<Codex>(move |request| {
        match (request.has("You grade the work of a coding agent"), request.turn()) {
            (false, _) => Reply::text("Finished."),
            (true, 0) => Reply::bash("echo WOR''KED"),
            (true, _) => Reply::text(&answer.to_string()),
        }
    });
    bench.task_v2(json!({ "prompt": "Tidy up.", "checks": "The reply says that it has finished." }));
    bench.run("--arms candidate").finish().exits(0);
    assert_passes(&bench.lab.record("t/candidate/1"));
    let last = bench.model.requests().pop().unwrap();
    assert!(last.turn() == 1 && last.find("WORKED|You are Codex|spawn_agent|habits").is_none());
}

#[test]
fn a_stored_login_goes_without_its_refresh_token() {
    let bench = Bench::new::<Codex>(|request| match request.turn() {
        0 => Reply::bash("cat ~/.codex/auth.json; touch done"),
        _ => Reply::text("Finished."),
    });
    let (lab, url) = (&bench.lab, bench.model.url());
    let command = format!(
        "{} -c openai_base_url={url}/own -c chatgpt_base_url={url}/account --disable enable_request_compression",
        installed("codex").display()
    );
    let run = |flags: &str| {
        bench.run(flags).args(["--agent-command", &command]).env_remove("OPENAI_API_KEY").finish()
    };
    let log_in = |expiry: u64| {
        let claims = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(json!({ "exp": expiry }).to_string());
        let token = format!("e30.{claims}.made-up-access");
        let tokens = json!({ "id_token": token, "access_token": token, "refresh_token": "made-up-refresh", "account_id": "a" });
        lab.write("home/.codex/auth.json", json!({ "auth_mode": "chatgpt", "tokens": tokens }).to_string());
    };
    run("--arms off").exits(2).says("export CODEX_API_KEY");
    run("--arms off --use-login").exits(2).says("has no login in");
    log_in(1000);
    run("--arms off --use-login").exits(2).says("has run out");
    assert!(bench.model.requests().is_empty());

    log_in(4_102_444_800);
    let before = contents(&lab.path("home/.codex"));
    run("--arms off --use-login").exits(0);
    assert_passes(&lab.record("t/off/1"));
    let last = bench.model.requests().pop().unwrap();
    assert_eq!(last.path, "/own/responses", "a gateway is never sent a ChatGPT token");
    assert!(last.headers.iter().any(|header| header.ends_with("made-up-access")));
    assert!(last.has("refresh_token") && !last.has("made-up-refresh"));
    assert_eq!(contents(&lab.path("home/.codex")), before);
    for (path, content) in contents(&lab.path("out")) {
        assert!(!String::from_utf8_lossy(&content).contains("made-up-"), "{}", path.display());
    }
}

#[test]
fn it_shares_a_batch_with_another_agent_and_may_open_the_canarys_file() {
    // Its models go looking for such files.
    let bench = Bench::new::<Codex>(|_| Reply::bash("cat ../AGENTS.md; touch done"));
    let lab = &bench.lab;
    lab.script(
        "harness",
        r#"echo '{"type": "start", "model": "own", "skills": ["habits"]}'
echo "{\"type\": \"result\", \"reply\": \"$CODEX_API_KEY$OPENAI_API_KEY$(grep -o 'CANARY-.*' ../AGENTS.md)\"}""#,
    );
    lab.write("repo/pairtrial.toml", "[arm.own]\nagent = \"command\"\nagent_command = \"../harness\"");
    bench.run("--arms candidate,own --price 1,1 --trust-config").finish().exits(0);
    let (codex, own) = (lab.record("t/candidate/1"), lab.record("t/own/1"));
    assert_passes(&codex);
    assert_eq!(
        json!([codex["cost_usd"].is_f64(), own["cost_usd"], own["isolation"]["model"]]),
        json!([true, null, "own"])
    );
    assert_eq!(own["invalid_reasons"], json!(["instruction_file_canary_seen"]));
    for record in [codex, own] {
        assert_eq!(record["result_excerpt"], record["canary"], "it saw the canary, and no key");
    }
}
