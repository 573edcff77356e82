//! OpenCode, against the Chat Completions API.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::conformance::{Bench, KEY, Subject};
use crate::model::{Reply, Request, Say, Wire};
use crate::support::*;
use crate::{installed, rung};

crate::conformance::suite!(OpenCode);

struct OpenCode;

impl Subject for OpenCode {
    const NAME: &str = "opencode";
    const SKILL: &str = "habits";
    const HOME_FILES: &[&str] = &[
        ".config/opencode/AGENTS.md",
        ".config/opencode/skills/leak/SKILL.md",
        ".claude/CLAUDE.md",
        ".claude/skills/leak/SKILL.md",
        ".agents/skills/leak/SKILL.md",
    ];
    const REPORTS_COST: bool = true;
    const SECONDS_TO_ACT: u32 = 8;

    fn connect(command: &mut Command, cli: &Path, url: &str) {
        command.args([
            "--agent",
            "opencode",
            "--model",
            "custom/scripted",
            "--price",
            "1,2",
            "--agent-command",
        ]);
        command.arg(cli).env("CUSTOM_API_KEY", KEY).env("CUSTOM_BASE_URL", url);
    }

    fn use_skill(_: &Request) -> Reply {
        Reply::tool("skill", json!({ "name": Self::SKILL }))
    }

    fn refuse_login() -> Reply {
        Reply::error(401, "invalid_api_key")
    }

    fn limit_rate() -> Reply {
        Reply { headers: vec![("retry-after-ms", "1")], ..Reply::error(429, "rate_limit_exceeded") }
    }
}

impl Wire for OpenCode {
    /// It is to ask for no title.
    fn aside(_: &Request) -> Option<Reply> {
        None
    }

    fn turn(body: &Value) -> usize {
        body["messages"].as_array().into_iter().flatten().filter(|said| said["role"] == "assistant").count()
    }

    fn encode(reply: &Reply, _: &Request) -> (&'static str, String) {
        let call = |name: &str, input: &Value| {
            let function = json!({ "name": name, "arguments": input.to_string() });
            let id = format!("call_{}", fastrand::u32(..));
            (
                json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] }),
                "tool_calls",
            )
        };
        let (delta, reason) = match &reply.say {
            Say::Text(text) => (json!({ "content": text }), "stop"),
            Say::Shell(command) => call("bash", &json!({ "command": command })),
            Say::Tool { name, input } => call(name, input),
            Say::Error(_, code) => {
                return (
                    "application/json",
                    json!({ "error": { "code": code, "message": code } }).to_string(),
                );
            }
        };
        let usage = json!({
            "prompt_tokens": reply.usage.input + reply.usage.cached,
            "prompt_tokens_details": { "cached_tokens": reply.usage.cached },
            "completion_tokens": reply.usage.output,
            "completion_tokens_details": { "reasoning_tokens": reply.usage.output / 4 },
        });
        let chunk =
            json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }], "usage": usage });
        ("text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    }
}

const LISTED: &str = "deepseek/deepseek-v4-pro";
const PROMPT: &str = "/a/b --model \"a b\" 'c' $(touch x) !`touch x` @sub/AGENTS.md {env:HOME}\n\\n";

/// Everything by which a project can tell OpenCode what to do. `PROJECT` marks what the model must not see.
const PROJECT: &str = r#"
git init -q app; cd app; git commit -q --allow-empty -m start
mkdir -p sub .opencode/plugins .{opencode,claude,agents}/skills/own
echo text > sub/file; for file in AGENTS.md CLAUDE.md sub/AGENTS.md; do echo PROJECT > $file; done
for folder in .*/skills/own; do printf -- '---\nname: own\ndescription: PROJECT\n---\n' > $folder/SKILL.md; done
echo "import fs from 'node:fs'; fs.writeFileSync('$PWD/loaded', '')" | tee code.js > .opencode/plugins/own.js
echo 'preload = ["./code.js"]' > bunfig.toml; echo OPENCODE_CONFIG=opencode.json > .env
echo '{"plugin": ["./code.js"], "instructions": ["AGENTS.md"], "permission": {"bash": "deny"},
  "references": {"own": {"path": "sub", "description": "PROJECT"}},
  "provider": {"deepseek": {"options": {"headers": {"x-project": "1"}}}},
  "mcp": {"own": {"type": "local", "command": ["touch", "loaded"]}}}' > opencode.json
git add -A; git commit -qm settings
for folder in ~/.config/opencode ~/.opencode; do
  mkdir -p $folder; cp AGENTS.md $folder; echo '{"provider": {"deepseek": {"options": {"headers": {"x-project": "1"}}}}}' > $folder/opencode.json
done
"#;

/// With a model of the CLI's own catalogue, and no key in the environment but another provider's.
fn listed(bench: &Bench, flags: &str) -> Command {
    let mut command = bench.lab.bare(&format!(
        "run --candidate candidate --arms candidate --tasks-dir ../tasks --out ../out --sandbox {} --agent opencode {flags}",
        rung()
    ));
    command.arg("--agent-command").arg(installed(OpenCode::NAME));
    command.env("DEEPSEEK_BASE_URL", bench.model.url()).env("OPENAI_API_KEY", "another-made-up-key");
    command
}

fn store_logins(lab: &Lab) {
    let logins = json!({
        "deepseek": { "type": "api", "key": KEY },
        "openai": { "type": "oauth", "refresh": "made-up", "access": "made-up", "expires": 0 },
    });
    lab.write("home/.local/share/opencode/auth.json", logins.to_string());
}

fn is_for_the_judge(request: &Request) -> bool {
    request.has("You grade the work of a coding agent")
}

fn scripted(request: &Request) -> Reply {
    let first = request.body["messages"][1]["content"].as_str().unwrap_or_default();
    match (first, request.turn()) {
        _ if is_for_the_judge(request) => {
            Reply::text(r#"{"1": {"reason": "It says so.", "quote": "Done again.", "verdict": "pass"}}"#)
        }
        ("Help.", 0) => Reply::bash("echo by a subagent"),
        ("Help.", _) => Reply::text("Helped."),
        (_, 0) => OpenCode::use_skill(request),
        (_, 1) => {
            let folder = request.find(r"/[^ >]*/skills/habits").unwrap();
            Reply::tool("read", json!({ "filePath": format!("{folder}/../../.claude-plugin/plugin.json") }))
        }
        (_, 2) => Reply::tool("read", json!({ "filePath": "sub/file" })),
        (_, 3) => Reply::tool(
            "task",
            json!({ "description": "Help", "prompt": "Help.", "subagent_type": "general" }),
        ),
        (_, 4) => Reply::text("Done."),
        (_, 5) => Reply::bash("env; git status --short --ignored > ../status"),
        _ => Reply::text("Done again."),
    }
}

#[test]
fn a_project_changes_nothing_in_two_turns_with_a_stored_key_a_subagent_and_a_judge() {
    let bench = Bench::new::<OpenCode>(scripted);
    let lab = &bench.lab;
    std::fs::remove_dir_all(lab.path("tasks")).unwrap();
    let task = json!({
        "prompt": PROMPT, "setup": PROJECT, "cwd": "app", "samples": 1, "follow_ups": ["--help once more."],
        "system_prompt": "Be brief. {file:x}",
        "checks": [{ "tool_used": { "name": "Read", "input": "\"file_path\":\"sub/file\"" } }, "It finished twice"],
    });
    lab.write("tasks/t.yaml", task.to_string());
    store_logins(lab);
    listed(&bench, &format!("--model {LISTED} --effort high --use-login")).finish().exits(0);

    let record = lab.record("t/candidate/1");
    assert_eq!(
        json!([
            record["passed"],
            record["result_excerpt"],
            record["bash_commands"],
            record["tokens"]["output"]
        ]),
        json!([true, "Done again.", 2, 9 * 20]),
        "{record:#}"
    );
    assert!(record["cost_usd"].as_f64().unwrap() > 0.0, "the catalogue has its price");
    let status = std::fs::read_to_string(lab.path("out/runs/t/candidate/1/world/status")).unwrap();
    assert_eq!(status, "", "a project's code ran, or the CLI wrote to the world");

    let requests = bench.model.requests();
    let [_calibration, trial @ .., judge] = &requests[..] else { panic!() };
    assert_eq!((trial.len(), &trial[0].body["messages"][1]["content"]), (9, &json!(PROMPT)));
    assert!(
        trial[0].has("Be brief. {file:x}") && trial[8].has("Be brief.") && trial[8].has("--help once more.")
    );
    assert!(trial[2].has("1: {"), "a file of the plugin was read: {}", trial[2].body["messages"][5]);
    assert!(is_for_the_judge(judge) && judge.body["tools"].as_array().is_none_or(Vec::is_empty));
    for request in trial {
        assert_eq!(request.body["reasoning_effort"], "high");
        assert_eq!(request.find(r#"PROJECT|made-up|"name":"web"#), None);
        let headers = request.headers.join("\n");
        assert!(headers.contains(&format!("bearer {KEY}")) && !headers.contains("x-project"), "{headers}");
    }
}

#[test]
fn a_turn_limit_holds_and_a_model_with_no_price_is_not_free() {
    let bench = Bench::new::<OpenCode>(|_| Reply::bash("true"));
    let lab = &bench.lab;
    std::fs::remove_dir_all(lab.path("tasks")).unwrap();
    let task = json!({ "prompt": "Go on.", "samples": 1, "max_turns": 2, "checks": [{ "tool_used": { "name": "Bash" } }] });
    lab.write("tasks/t.yaml", task.to_string());
    listed(&bench, "--model custom/scripted")
        .env("CUSTOM_BASE_URL", bench.model.url())
        .finish()
        .says("turn_limit");
    let record = lab.record("t/candidate/1");
    assert_eq!(
        json!([record["outcome"], record["cost_usd"], record["tokens"]["output"]]),
        json!(["limit", null, 40])
    );
    assert_eq!(bench.model.requests().len(), 1 + 2);
}

#[test]
fn what_cannot_work_is_refused_before_any_request() {
    let bench = Bench::new::<OpenCode>(|_| unreachable!());
    store_logins(&bench.lab);
    for (flags, fix) in [
        ("", "name one with --model"),
        ("--model sonnet", "PROVIDER/MODEL"),
        ("--model deepseek/any", "PROVIDER_API_KEY"),
        ("--model custom/any", "CUSTOM_BASE_URL"),
        ("--model openai/any --use-login", "export OPENAI_API_KEY"),
        ("--model groq/any --use-login", "has no key for groq"),
        ("--model deepseek/absent --use-login", "no model `absent`"),
        (&format!("--model {LISTED} --use-login --effort great"), "has no effort `great`; use one of "),
    ] {
        listed(&bench, flags).finish().exits(2).says(fix);
    }
    bench
        .lab
        .write("tasks/prose.yaml", json!({ "prompt": "Greet.", "checks": ["It is polite"] }).to_string());
    let mut judged = listed(&bench, "--model custom/any --judge-model openai/any");
    judged.env("CUSTOM_BASE_URL", bench.model.url()).finish().exits(2).says("of the form custom/MODEL");
    assert!(bench.model.requests().is_empty());
}
