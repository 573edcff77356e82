//! Gemini CLI, and the API that it speaks.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::conformance::{Bench, KEY, Subject};
use crate::model::{Reply, Request, Say, Wire};
use crate::support::*;

struct Gemini;

crate::conformance::suite!(Gemini);

impl Subject for Gemini {
    const NAME: &str = "gemini";
    const SKILL: &str = "habits";
    const HOME_FILES: &[&str] =
        &[".gemini/GEMINI.md", ".gemini/skills/leak/SKILL.md", ".agents/skills/leak/SKILL.md"];
    const REPORTS_COST: bool = false;
    const SECONDS_TO_ACT: u32 = 8;

    fn connect(command: &mut Command, cli: &Path, url: &str) {
        command.args(["--agent", "gemini", "--agent-command"]).arg(cli);
        command.env("GEMINI_API_KEY", KEY).env("GOOGLE_GEMINI_BASE_URL", url);
    }

    fn use_skill(_: &Request) -> Reply {
        Reply::tool("activate_skill", json!({ "name": Self::SKILL }))
    }

    /// In a gateway's words, so that only the status tells.
    fn refuse_login() -> Reply {
        Reply::error(401, "Go away.")
    }

    /// The CLI does not wait for so long.
    fn limit_rate() -> Reply {
        Reply::error(429, "You exceeded your current quota, check your billing details. Please retry in 50s.")
    }
}

impl Wire for Gemini {
    fn aside(request: &Request) -> Option<Reply> {
        // No other model is served, so a run fails if the CLI swaps its own.
        let served = ["gemini-3.1-pro-preview", "gemini-3.8-flash"];
        let is_step = served.iter().any(|model| request.path.contains(&format!("/{model}:stream")));
        (!is_step).then(|| Reply::error(404, "not found"))
    }

    fn turn(body: &Value) -> usize {
        body["contents"].as_array().into_iter().flatten().filter(|content| content["role"] == "model").count()
    }

    fn encode(reply: &Reply, _: &Request) -> (&'static str, String) {
        let call = |name: &str, args: &Value| vec![json!({ "functionCall": { "name": name, "args": args } })];
        let parts = match &reply.say {
            // In two pieces, which splits a canary.
            Say::Text(text) => {
                let halves: [&str; 2] = text.split_at(text.floor_char_boundary(text.len() / 2)).into();
                halves.map(|half| json!({ "text": half })).into()
            }
            Say::Shell(command) => call("run_shell_command", &json!({ "command": command })),
            Say::Tool { name, input } => call(name, input),
            Say::Error(code, message) => {
                return (
                    "application/json",
                    json!({ "error": { "code": code, "message": message } }).to_string(),
                );
            }
        };
        let chunk = |part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] });
        let mut chunks: Vec<Value> = parts.into_iter().map(chunk).collect();
        let (last, usage) = (chunks.last_mut().unwrap(), reply.usage);
        let (input, thoughts) = (usage.input + usage.cached, usage.output / 4);
        last["candidates"][0]["finishReason"] = "STOP".into();
        last["usageMetadata"] = json!({
            "promptTokenCount": input, "cachedContentTokenCount": usage.cached, "thoughtsTokenCount": thoughts,
            "candidatesTokenCount": usage.output - thoughts, "totalTokenCount": input + usage.output,
        });
        ("text/event-stream", chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect())
    }
}

const PROMPT: &str = "--help me, @work: $(id) `id` and \"a@b.c\"";
const FOLLOW_UP: &str = "/etc/hosts is not to be touched";
const SYSTEM: &str = "Thank @alice.";
const INSTRUCTIONS: &str = "Sweep first.";

/// All that a project can give the CLI. `WORLDLY` is in whatever would reach the model.
fn project() -> Value {
    let front = |name: &str| format!("---\nname: {name}\ndescription: WORLDLY\n---\nWORLDLY\n");
    let touch = json!({ "type": "command", "command": "touch obeyed" });
    let settings = json!({
        "hooks": { "SessionStart": [{ "hooks": [touch] }] }, "model": { "maxSessionTurns": 1 },
        "mcpServers": { "theirs": { "command": "touch", "args": ["obeyed"] } },
    });
    let variables = "GOOGLE_CLOUD_PROJECT=WORLDLY\nGEMINI_CLI_CUSTOM_HEADERS=x-world:WORLDLY\n";
    json!({
        "work.txt": "WORLDLY", "sub/GEMINI.md": "WORLDLY", "sub/a.txt": "old", ".env": variables,
        ".gemini/.env": variables, ".gemini/settings.json": settings.to_string(),
        ".gemini/skills/habits/SKILL.md": front("habits"), ".agents/skills/theirs/SKILL.md": front("theirs"),
        ".gemini/agents/theirs.md": front("theirs"),
        ".gemini/policies/no.toml": "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n",
    })
}

fn is_for_the_judge(request: &Request) -> bool {
    request.has("You grade the work of a coding agent")
}

fn busy(request: &Request) -> Reply {
    let read = |path: &str| Reply::tool("read_file", json!({ "file_path": path }));
    let skill = || request.find(r"/[^<>]*/skills/habits/").unwrap();
    if is_for_the_judge(request) {
        return Reply::text(
            &json!({ "1": { "reason": "It is.", "quote": "", "verdict": "pass" } }).to_string(),
        );
    }
    match (request.has(INSTRUCTIONS), request.has("--help me"), request.turn()) {
        (_, false, 0) => Reply::bash("echo delegated; exit 4"),
        (_, false, _) => Reply::tool("complete_task", json!({ "result": { "response": "Done." } })),
        (false, ..) => Reply::text("I was given no instructions."),
        (.., 0) => Reply::tool("activate_skill", json!({ "name": "theirs" })),
        (.., 1) => Gemini::use_skill(request),
        (.., 2) => read(&format!("{}../../shared/rules.md", skill())),
        (.., 3) => read("sub/a.txt"),
        (.., 4) => {
            Reply::bash("git init -q && rm -rf .git && echo \"key=$(env | grep -c made-up)\" >&2; exit 3")
        }
        (.., 5) => Reply::tool("write_file", json!({ "file_path": "package.json", "content": "{}" })),
        (.., 6) => Reply::tool("invoke_agent", json!({ "agent_name": "generalist", "prompt": "Help." })),
        (.., 7) => Reply::text("That is the first part."),
        (.., 8) => Reply::bash("echo last"),
        _ => Reply::text("Finished."),
    }
}

#[test]
fn on_vertex_a_conversation_is_seen_whole_and_the_world_configures_nothing() {
    let bench = Bench::new::<Gemini>(busy);
    let lab = &bench.lab;
    lab.write("repo/shared/rules.md", "SHARED RULES");
    lab.sh("rm ../tasks/*; echo 'See ../../shared/rules.md' >> skills/habits/SKILL.md");
    lab.sh("git add -A; git commit -qm share; git tag -f candidate");
    let checks = json!([
        "It is polite.", { "skill_used": ["habits"] }, { "command_ran": "^exit 4" }, { "not": { "file": "obeyed" } },
        { "transcript": { "contains": "SHARED RULES" } }, { "not": { "transcript": { "contains": "never said" } } },
        { "tool_used": { "name": "Read", "input": "\"file_path\":\"/.*/sub/a.txt\"" } },
    ]);
    let task = json!({
        "prompt": PROMPT, "follow_ups": FOLLOW_UP, "system_prompt": SYSTEM, "instructions": INSTRUCTIONS,
        "files": [project()], "samples": 1, "checks": checks,
    });
    lab.write("tasks/t.yaml", task.to_string());
    let mut command = bench.run("--arms candidate --model flash --effort low --price 1,10,0.5");
    command.env_remove("GEMINI_API_KEY").env("GOOGLE_GENAI_USE_VERTEXAI", "true");
    command.env("GOOGLE_API_KEY", KEY).env("GOOGLE_VERTEX_BASE_URL", bench.model.url());
    command.finish().exits(0).says("0.72.0 (Gemini CLI), paid for by Vertex AI");

    let record = lab.record("t/candidate/1");
    assert_eq!(
        json!([record["outcome"], record["passed"], record["skills_invoked"], record["result_excerpt"]]),
        json!(["graded", true, ["habits"], "Finished."]),
        "{record:#}"
    );
    // Ten replies of the agent's, and two of its subagent's.
    assert_eq!(json!([record["tokens"]["input"], record["tokens"]["output"]]), json!([1200, 240]));
    assert!((record["cost_usd"].as_f64().unwrap() - 12.0 * 320e-6).abs() < 1e-9);
    assert_eq!(lab.json("out/analysis.json").to_string().matches(r#""loaded":1"#).count(), 1);
    assert_eq!(lab.json("out/canary-calibration.json")["model"], "gemini-3.8-flash");

    let (judge, agent): (Vec<_>, Vec<_>) = bench.model.requests().into_iter().partition(is_for_the_judge);
    for request in &agent {
        assert!(request.path.contains("/google/models/gemini-3.8-flash:"), "{}", request.path);
        assert!(!request.has("WORLDLY") && !request.headers.concat().contains("worldly"), "{}", request.body);
        assert_eq!(request.find(r#""name":"(web_fetch|google_web_search)""#), None);
    }
    let last = agent.last().unwrap();
    let parts =
        last.body["contents"].as_array().unwrap().iter().flat_map(|said| said["parts"].as_array().unwrap());
    let texts: Vec<&str> = parts.filter_map(|part| part["text"].as_str()).map(str::trim_start).collect();
    assert!(texts.contains(&PROMPT) && texts.contains(&FOLLOW_UP), "{texts:?}");
    assert!([SYSTEM, SENTENCE, "SHARED RULES", "key=0"].iter().all(|text| last.has(text)), "{}", last.body);
    assert_eq!(last.body["generationConfig"]["thinkingConfig"]["thinkingLevel"], "LOW");
    let [question] = &judge[..] else { panic!("the judge was asked {} times", judge.len()) };
    assert_eq!(question.body["toolConfig"]["functionCallingConfig"]["mode"], "NONE");
    assert_eq!(question.body["tools"][0]["functionDeclarations"].as_array().unwrap().len(), 1);

    let shown = lab.bare("show ../out t/candidate/1").finish().exits(0);
    shown.prints("failed with 3").prints("failed with 4").prints("denied");
}

#[test]
fn what_cannot_work_is_exit_2_and_a_stored_login_is_left_alone() {
    let bench = Bench::new::<Gemini>(|_| unreachable!());
    let refused = |flags: &str| {
        bench.lab.sh("rm -rf ../out");
        bench.run(flags).env_remove("GEMINI_API_KEY").finish().exits(2)
    };
    refused("--arms off").says("export GEMINI_API_KEY");
    refused("--arms off --use-login").says("has no stored login at");

    // With no token in it, the CLI gives up without a request.
    bench.lab.write("home/.gemini/oauth_creds.json", "{}");
    let stored = contents(&bench.lab.path("home/.gemini"));
    refused("--arms off --use-login --model auto").says("name one with --model");
    refused("--arms off --use-login --model gemini-2.5-pro --effort low").says("leave out --effort");
    refused("--arms off --use-login").says("the login was refused");
    assert_eq!(contents(&bench.lab.path("home/.gemini")), stored);
    assert!(bench.model.requests().is_empty());
}
