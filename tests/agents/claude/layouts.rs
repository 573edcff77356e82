//! That the real CLI loads what we wrap, and starts a plugin's servers only when asked.

use serde_json::Value;

use super::*;

fn emptied(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Rig {
    let rig = Rig::new(script);
    rig.lab.sh("git rm -qr .");
    rig
}

fn skill(rig: &Rig, folder: &str, name: &str) {
    let text = format!("---\nname: {name}\ndescription: Good habits\n---\n{SENTENCE}\n");
    rig.lab.write(&format!("repo/{folder}/SKILL.md"), text);
}

/// Loads this skill, and obeys its sentence.
fn invoking(skill: &'static str) -> impl FnMut(&Request) -> Reply + Send {
    move |request| match (request.canary(), request.turn()) {
        (None, 0) => Reply::tool("Skill", json!({ "skill": skill })),
        _ => obedient(request),
    }
}

/// What the CLI said that it had, in the trial of this record.
fn init(rig: &Rig, trial: &str) -> Value {
    let stream = rig.lab.read(&format!("out/runs/{trial}/stream.jsonl"));
    stream
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find(|event| event["subtype"] == "init")
        .unwrap()
}

/// Runs the working tree once, and gives the plugin skills that the CLI listed.
#[track_caller]
fn loaded(rig: &Rig, args: &str) -> String {
    rig.command(&format!("run --candidate . --arms candidate {args}")).finish().exits(0);
    rig.assert_only_the_candidate_passes();
    let skills = init(rig, "t/candidate/1")["skills"].take();
    let names = skills.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let mut names: Vec<&str> = names.filter(|name| name.contains(':')).collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn bare_skills_load_under_their_own_names() {
    for (folders, expected) in [
        (&[(".", "habits")][..], "plugin:habits"),
        (&[(".", "habits"), ("skills/inner", "inner")], "plugin:habits plugin:inner"),
        (
            &[("01-care/habits", "habits"), ("02-other/v1.2", "odd"), ("templates/blank", "blank")],
            "plugin:habits plugin:v1-2",
        ),
        (&[(".claude/skills/habits", "habits")], "plugin:habits"),
    ] {
        let rig = emptied(invoking("plugin:habits"));
        folders.iter().for_each(|(folder, name)| skill(&rig, folder, name));
        assert_eq!(loaded(&rig, ""), expected);
    }
}

#[test]
fn a_marketplace_entry_and_a_bare_manifest_load_just_their_skills() {
    let rig = emptied(invoking("docs:habits"));
    [("skills/listed", "listed"), ("skills/unlisted", "unlisted"), ("dist/habits", "habits")]
        .into_iter()
        .for_each(|(at, name)| skill(&rig, at, name));
    rig.lab.sh("mkdir -p .claude/skills; ln -s ../../dist/habits .claude/skills");
    let entry =
        json!({ "name": "docs", "source": "./", "skills": ["./skills/listed", "./.claude/skills/habits"] });
    rig.lab.write("repo/.claude-plugin/marketplace.json", json!({ "plugins": [entry] }).to_string());
    assert_eq!(loaded(&rig, ""), "docs:habits docs:listed");

    let rig = emptied(invoking("build:habits"));
    skill(&rig, "plugins/build/skills/habits", "habits");
    rig.lab.write(
        "repo/plugins/build/plugin.json",
        r#"{"name": "build", "skills": ["./skills/"], "agents": ["./agents/"]}"#,
    );
    rig.lab
        .write("repo/plugins/build/agents/helper.md", "---\nname: helper\ndescription: Helps\n---\nHelp.\n");
    assert_eq!(loaded(&rig, ""), "build:habits");
}

/// Answers any request as a server with one tool would, and leaves a child behind.
fn serve(rig: &Rig, folder: &str, marker: u32) {
    let result = json!({
        "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "db", "version": "1" },
        "tools": [{ "name": "query", "description": "Asks", "inputSchema": { "type": "object" } }],
    });
    let body = format!(
        r#"setsid sleep {marker} <&- >&- 2>&- &
while read -r line; do
  [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] && printf '{{"jsonrpc":"2.0","id":%s,"result":%s}}\n' "${{BASH_REMATCH[1]}}" '{result}'
done"#
    );
    rig.lab.script(&format!("repo/{folder}/server.sh"), &body);
    let servers = json!({ "mcpServers": { "db": { "command": "${CLAUDE_PLUGIN_ROOT}/server.sh" } } });
    rig.lab.write(&format!("repo/{folder}/.mcp.json"), servers.to_string());
}

#[test]
fn a_plugins_server_starts_only_when_asked_and_is_gone_afterwards() {
    for flag in ["", "--plugin-mcp"] {
        let (marker, most) = (marker(), std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0)));
        let seen = most.clone();
        let rig = Rig::new(move |request| {
            seen.fetch_max(sleepers(marker), std::sync::atomic::Ordering::SeqCst);
            obedient(request)
        });
        serve(&rig, ".", marker);
        assert_eq!(loaded(&rig, flag), "tidy:habits");
        let started = json!([{ "name": "plugin:tidy:db", "status": "connected", "source": "plugin" }]);
        assert_eq!(
            init(&rig, "t/candidate/1")["mcp_servers"],
            if flag.is_empty() { json!([]) } else { started }
        );
        assert_eq!(most.load(std::sync::atomic::Ordering::SeqCst) > 0, !flag.is_empty());
        assert_eq!(sleepers(marker), 0);
    }
}

#[test]
fn plugins_that_share_an_arm_keep_their_skills_hooks_and_servers() {
    let rig = emptied(invoking("plugins:habits"));
    for (plugin, name) in [("one", "habits"), ("two", "other")] {
        skill(&rig, &format!("{plugin}/skills/{name}"), name);
        rig.lab.write(
            &format!("repo/{plugin}/.claude-plugin/plugin.json"),
            json!({ "name": plugin }).to_string(),
        );
    }
    let hook = json!([{ "hooks": [{ "type": "command", "command": "\"${CLAUDE_PLUGIN_ROOT}/hello.sh\"" }] }]);
    rig.lab.write("repo/two/hooks/hooks.json", json!({ "hooks": { "SessionStart": hook } }).to_string());
    rig.lab.script("repo/two/hello.sh", r#"cat "$CLAUDE_PLUGIN_ROOT/greeting.txt""#);
    rig.lab.write("repo/two/greeting.txt", "HELLO-FROM-TWO");
    rig.lab.write("repo/two/commands/go.md", "---\ndescription: Goes\n---\nGo.\n");
    serve(&rig, "one", marker());
    let skills = loaded(&rig, "--changed --plugin-mcp --expect-hook-output HELLO-FROM-TWO");
    assert!(skills.contains("plugins:habits") && skills.contains("plugins:other"), "{skills}");
    let init = init(&rig, "t/candidate/1");
    assert_eq!(init["mcp_servers"][0]["status"], "connected");
    has(&init["slash_commands"].to_string(), "plugins:go");
}
