//! Plugins that a manifest or a marketplace names.

use super::*;

#[test]
fn a_root_plugin_needs_no_flag_and_has_no_contributor_skill_or_decoy() {
    let repo =
        Repo::new("skills/a .claude/skills/release .agents/skills/review template tests/fixtures/mock");
    repo.plugin(".", "tidy");
    repo.plugin("tests/fixtures/mock", "mock");
    repo.put(".cursor-plugin/plugin.json", json!({ "name": "other", "skills": "../skills" }));
    repo.marketplace(json!([{ "name": "tidy", "source": "./" }]));
    repo.sh("mkdir .codex; ln -s ../.agents/skills/review .codex/review");
    assert_eq!(arms(repo.plan("")), "off() candidate(a)");
    let files = repo.export("");
    assert!(
        files.contains("skills/a/SKILL.md") && !files.contains("release") && !files.contains("review"),
        "{files}"
    );
}

#[test]
fn plugins_in_subfolders_are_picked_by_name_or_path_or_else_listed() {
    let repo =
        Repo::new("plugins/one/skills/a plugins/one/skills/b plugins/deep/two/skills/c three/skills/d");
    [("plugins/one", "one"), ("plugins/deep/two", "two"), ("three", "three")]
        .into_iter()
        .for_each(|(at, name)| repo.plugin(at, name));
    repo.put("plugins/one/shared.md", "s");
    repo.marketplace(json!([{ "name": "one", "source": "./plugins/one" }, { "name": "second", "source": "./plugins/deep/two/" }]));
    repo.plan("")
        .exits(2)
        .says("3 plugins")
        .says("one  (plugins/one, 2 skills)")
        .says("two  (plugins/deep/two")
        .says("three  (");
    for word in ["two", "second", "plugins/deep/two/", "c", "two:c", "plugins/deep/two/skills/c/SKILL.md"] {
        assert_eq!(arms(repo.plan(&format!("--plugin {word}"))), "off() candidate(c)", "{word}");
    }
    let mut inside = repo.bare("plan --json --suite ../../tasks --plugin .");
    assert_eq!(arms(inside.current_dir(repo.path("repo/three")).finish()), "off() candidate(d)");
    repo.plan("--plugin thre").exits(2).says("did you mean `three`?");
    assert_eq!(repo.export("--plugin one"), "shared.md skills/a/SKILL.md skills/b/SKILL.md");
    assert_eq!(repo.export("--plugin b"), "shared.md skills/b/SKILL.md");
    assert_eq!(repo.manifest()["name"], "one");

    repo.put("three/.claude-plugin/plugin.json", "{");
    repo.plan("--plugin three").exits(2).says("three/.claude-plugin/plugin.json that is not valid JSON");
    repo.plan("--plugin one").exits(0);
}

#[test]
fn a_manifest_beside_the_skills_is_rewritten_for_the_agent() {
    let repo = Repo::new("plugins/build/skills/a");
    repo.put(
        "plugins/build/plugin.json",
        json!({ "name": "build", "skills": ["./skills/"], "agents": ["./agents/"] }),
    );
    repo.put("plugins/build/agents/helper.md", "h");
    repo.put("web/plugin.json", json!({ "name": "not-for-agents" }));
    let marketplace = json!({ "metadata": { "pluginRoot": "./plugins" }, "plugins": [{ "name": "build", "source": "build" }] });
    repo.put(".claude-plugin/marketplace.json", marketplace);
    assert_eq!(repo.export(""), "agents/helper.md plugin.json skills/a/SKILL.md");
    assert_eq!(repo.manifest(), json!({ "name": "build", "agents": ["./agents/helper.md"] }));
}

#[test]
fn a_marketplace_entry_loads_only_its_own_list() {
    let repo = Repo::new("skills/a skills/b skills/c extra/d template");
    let entries = |more: &str| {
        json!([
            { "name": "docs", "source": "./", "strict": false, "skills": ["./skills/a", "./extra/d"] },
            { "name": "art", "source": "./", "strict": false, "skills": ["./skills/b", more] },
        ])
    };
    repo.marketplace(entries("./skills/c"));
    repo.put("shared.md", "s");
    repo.plan("--plugin .").exits(2).says("fits 2 plugins").says("docs").says("art");
    assert_eq!(repo.export("--plugin docs"), "extra/d/SKILL.md shared.md skills/a/SKILL.md");
    assert_eq!(repo.manifest(), json!({ "name": "docs", "skills": ["./extra/d"] }));

    repo.commit();
    repo.edit("skills/b");
    repo.marketplace(entries("./skills/gone"));
    repo.plan("--plugin docs").exits(0).says("its export is the same as that of HEAD");
    repo.plan("--plugin art").exits(2).says("lists the skill ./skills/gone, which is not there");
    repo.marketplace(entries("../tasks"));
    repo.plan("--plugin art").exits(2).says("leads out of the plugin");
}

#[test]
fn a_marketplace_of_remote_sources_has_nothing_to_test() {
    let repo = Repo::new(".claude/skills/release");
    repo.marketplace(json!([
        { "name": "far", "source": { "source": "url", "url": "https://example.invalid/far.git" } },
        { "name": "away", "source": { "source": "npm", "package": "away" } },
    ]));
    repo.plan("").exits(2).says("nothing local to test").says("far, away");
    repo.skills("skills/a");
    assert_eq!(arms(repo.plan("")), "off() candidate(a)");
    repo.plan("--plugin far").exits(2).says("nothing local to test");
}

#[test]
fn a_source_with_the_repositorys_own_url_is_read_from_each_ref() {
    let repo = Repo::new("skills/a skills/unlisted");
    let source = json!({ "source": "git-subdir", "url": "https://example.invalid/acme/tools.git", "path": "./skills" });
    repo.marketplace(json!([{ "name": "tools", "source": source, "skills": ["./a"] }]));
    repo.commit();
    repo.edit("skills/a");
    repo.batch("--suite ../tasks");
    assert_eq!([repo.files("base"), repo.files("candidate")], ["a/SKILL.md"; 2]);
    assert_eq!(repo.read("out/arms/base/a/SKILL.md") + "More.\n", repo.read("out/arms/candidate/a/SKILL.md"));
    assert_eq!(arms(repo.plan("--plugin unlisted")), "off() candidate(unlisted)");

    // With no list to know it by, the remote tells.
    repo.marketplace(json!([{ "name": "tools", "source": source }]));
    repo.sh("git remote add origin git@example.invalid:Acme/tools");
    repo.export("");
    assert_eq!(repo.manifest(), json!({ "name": "tools", "skills": ["./a", "./unlisted"] }));
}

#[test]
fn nested_skills_stay_whole_and_load_if_listed() {
    let repo = Repo::new("p/skills/outer p/skills/outer/listed p/skills/outer/part p/skills/other");
    repo.put("p/.claude-plugin/plugin.json", json!({ "name": "p", "skills": ["./skills/outer/listed"] }));
    repo.suite("p/skills/outer/listed/evals/evals.json", "listed");
    repo.suite("p/skills/outer/part/evals/evals.json", "part");
    assert_eq!(arms(repo.plan("")), "off() candidate(listed other outer)");
    assert_eq!(
        repo.export("--plugin outer"),
        "skills/outer/SKILL.md skills/outer/listed/SKILL.md skills/outer/part/SKILL.md"
    );
    repo.commit();
    repo.edit("p/skills/outer/listed");
    assert_eq!(prompts(repo.own_plan("--changed")), "listed");
    repo.commit();
    repo.edit("p/skills/outer/part");
    assert_eq!(prompts(repo.own_plan("--changed")), "part");
}

#[test]
fn hooks_and_servers_are_shown_before_any_spend() {
    let repo = Repo::new("skills/a");
    repo.plugin(".", "tidy");
    repo.put(
        ".mcp.json",
        json!({ "mcpServers": { "db": { "command": "serve", "args": ["--ro"], "env": { "KEY": "hush" } } } }),
    );
    repo.commit();
    let hook = json!([{ "hooks": [{ "type": "command", "command": "sh hello.sh" }] }]);
    repo.put("hooks/hooks.json", json!({ "hooks": { "SessionStart": hook } }));
    let off = repo.plan("").exits(0).says("in candidate, a hook will run on SessionStart: sh hello.sh");
    off.says("in base and candidate, an MCP server stays off without --plugin-mcp, db: serve --ro");
    let on = repo.plan("--plugin-mcp").exits(0).says("an MCP server will start, db: serve --ro");
    assert!(!on.stderr.contains("hush"));
}

#[test]
fn only_the_plugins_own_servers_are_allowed_and_only_when_asked_for() {
    for (flag, server, valid) in [
        ("--plugin-mcp", "plugin:tidy:db", true),
        ("--plugin-mcp", "plugin:other:db", false),
        ("--plugin-mcp", "db", false),
        ("", "plugin:tidy:db", false),
    ] {
        let lab = Lab::with_prompt("fake: run true");
        lab.write("repo/.mcp.json", r#"{"db": {"command": "serve"}}"#);
        let listed = format!(r#"s/"mcp_servers":\[/&{{"name":"{server}"}}/"#);
        lab.agent(&format!(r#"echo "${{args[*]}}" > "$lab/args"; fake | sed '{listed}'; exit"#));
        lab.run(&format!("run --candidate . --arms candidate {flag}"));
        let reasons = if valid { json!([]) } else { json!(["mcp_servers_present"]) };
        assert_eq!(lab.record("t/candidate/1")["invalid_reasons"], reasons, "{flag} {server}");
        assert_eq!(lab.read("args").contains("--strict-mcp-config"), flag.is_empty());
    }
}

#[test]
fn a_plugin_that_exports_no_skill_stops_the_batch() {
    let repo = Repo::new("elsewhere/a");
    repo.plugin(".", "tidy");
    repo.plan("").exits(2).says("exports no skill");
    repo.commit();
    repo.skills("skills/a");
    repo.plan("--base HEAD").exits(2).says("--base HEAD exports no skill");
    repo.sh("rm -r skills");
    repo.put("commands/go.md", "Go.");
    repo.plan("").exits(0).says("in candidate, no skill");
}

#[test]
fn a_marketplace_reads_alike_however_it_was_saved_and_a_wrong_one_is_named() {
    let repo = Repo::new("skills/a skills/b");
    let file = "repo/.claude-plugin/marketplace.json";
    let text =
        "\u{feff}\r\n{\"plugins\": [{\"name\": \"p\", \"source\": \".\", \"skills\": \"skills/a\"}]}\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        repo.write(file, bytes);
        assert_eq!(arms(repo.plan("")), "off() candidate(a)");
    }
    for (text, says) in [
        ("{", "not valid JSON"),
        (&"[".repeat(10_000), "not valid JSON"),
        (r#"{"plugins": {}}"#, "no \"plugins\" list"),
        (r#"{"plugins": [{"name": "p", "source": "../tasks"}]}"#, "is not in the repository"),
        (r#"{"plugins": [{"name": "p"}]}"#, "is not in the repository"),
    ] {
        repo.write(file, text);
        repo.plan("--plugin p").exits(2).says("marketplace.json").says(says);
    }
}

#[test]
fn any_manifest_gives_a_plan_or_a_refusal() {
    let repo = Repo::new("skills/a p/skills/b");
    let values = json!([null, 1, "", ".", "./p", "../..", "/", "skills/a", ["./skills", 2], {}, { "path": "p", "url": "u" }, { "x": [1, { "hooks": 3 }] }]);
    let mut random = fastrand::Rng::with_seed(5);
    let mut entry = |name: &str| -> Value {
        let keys = ["source", "skills", "agents", "commands", "hooks", "mcpServers", "strict"];
        let fields = keys.map(|key| (key, random.choice(values.as_array().unwrap()).unwrap().clone()));
        fields.into_iter().chain([("name", name.into())]).collect()
    };
    for round in 0..16 {
        repo.marketplace(json!([entry("p"), entry("q")]));
        repo.put("p/plugin.json", entry("p"));
        let ran = repo.plan(["--changed", "--plugin p"][round % 2]);
        assert!(matches!(ran.code, Some(0 | 2)), "{ran:?}");
    }
}
