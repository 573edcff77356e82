//! Choosing a rung, and what still works inside one.

use serde_json::json;

use crate::*;

#[test]
fn the_version_1_tasks_pass_their_oracles() {
    for way in WAYS {
        let site = Site::new(way);
        site.sh(&format!("cp -r '{ROOT}/tests/fixtures/v1-tasks' ../tasks"));
        site.run("check").exits(0);
    }
}

#[test]
fn the_agent_and_the_users_tools_are_found_in_the_home() {
    for way in WAYS {
        let work = "git --version && nvm-tool && pipx-tool && shim && cat @/extra/file && touch ~/a \"$TMPDIR/b\" done";
        let site = Site::with_prompt(way, &format!("fake: run {work}"));
        for path in ["home/.nvm/v1/lib/data", "home/.local/pipx/tool/lib/data", "extra/file"] {
            site.write(path, "");
        }
        let beside = r#"cat "$(dirname "$(realpath "$0")")/../lib/data""#;
        site.script("home/.nvm/v1/bin/nvm-tool", beside);
        site.script("home/.local/pipx/tool/bin/pipx-tool", beside);
        site.script("home/.pyenv/shims/shim", r#"exec "$PYENV_ROOT/versions/1/tool""#);
        site.script("home/.pyenv/versions/1/tool", "true");
        site.script("home/wrapper", &site.fill(r#"exec "@/home/.local/bin/claude" "$@""#));
        site.sh("cd ../home; mkdir -p .local/bin .local/share/claude; mv ../agent .local/share/claude/1.0
            ln -s ../share/claude/1.0 .local/bin/claude; ln -s ../pipx/tool/bin/pipx-tool .local/bin; ln -s v1 .nvm/current");
        let mut command = site.command("run --arms off --claude ../home/wrapper --allow-read ../extra");
        command.env(
            "PATH",
            site.fill("@/home/.nvm/current/bin:@/home/.pyenv/shims:@/home/.local/bin:/usr/bin:/bin"),
        );
        command.finish().exits(0);
        assert_eq!(site.record("t/off/1")["passed"], true, "{}", site.read("out/runs/t/off/1/stream.jsonl"));
    }
}

#[test]
fn a_writable_plugin_is_each_trials_own() {
    for way in WAYS {
        let site =
            Site::with_prompt(way, "fake: run mkdir ../../plugin/cache && touch ../../plugin/cache/x done");
        site.run("run --samples 2 --plugin-writable").exits(0);
        assert!(site.records().iter().all(|record| record["passed"] == true));
        assert_eq!(site.json("out/integrity.json")["unchanged"], true);
        site.run("run --samples 2").exits(2).says("--plugin-writable");
    }
}

#[test]
fn auto_takes_the_best_rung_and_never_steps_down_in_silence() {
    let site = Site::with_prompt(WAYS[1], "fake: run true");
    site.run("run --sandbox auto").exits(0).says("sandbox: bubblewrap. Note that the network is shared");
    assert_eq!(
        json!([site.json("out/plan.json")["sandbox"], site.record("t/base/1")["sandbox"]]),
        json!(["bubblewrap", "bubblewrap"])
    );
    site.run("run --sandbox none").exits(2).says("differs in the sandbox");
    site.run("run --allow-read @/home").exits(2).says("stay hidden");

    site.script("home/.local/bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    for args in [
        "run --out ../other",
        "check --no-cache",
        "run --sandbox auto --samples 2",
        "run --sandbox auto --resume --samples 2",
    ] {
        site.run(args).exits(2).says("Permission denied").says("Ubuntu 24.04").says("Docker");
    }
    site.run("run --sandbox seatbelt --out ../other").exits(2).says("needs macOS");
    assert!(!site.path("other").exists());
    site.run("run --sandbox auto --out ../other").exits(0).says("sandbox: landlock. Note that");
    has(&site.read("other/report.md"), "Sandbox: landlock");
}

#[test]
fn with_no_rung_at_all_only_the_demo_runs() {
    let site = Site::with_prompt(WAYS[0], "p");
    // Landlock nests 16 deep and no further, and bubblewrap cannot start inside it.
    let nested = |args: &str| {
        use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
        let mut command = site.program(BINARY);
        command.args(args.split(' '));
        let run = move || {
            for _ in 0..16 {
                let layer = Ruleset::default().handle_access(AccessFs::Refer).unwrap().create().unwrap();
                layer.add_rules(path_beneath_rules(["/"], AccessFs::Refer)).unwrap().restrict_self().unwrap();
            }
            command.finish()
        };
        std::thread::spawn(run).join().unwrap()
    };
    nested("check --suite ../tasks").exits(2).says("no sandbox works here").says("--sandbox none");
    nested("demo").exits(0);
}

#[test]
fn a_hidden_file_is_explained_and_showing_it_later_is_an_amendment() {
    let (site, mut task) = (Site::with_prompt(WAYS[0], "fake: run true"), task("t", "p"));
    site.write("extra/file", "");
    site.run("run").exits(0);
    site.run("run --samples 2 --allow-read ../extra")
        .exits(0)
        .says("amended: --allow-read")
        .prints("could reach was changed");
    task["setup"] = json!(["mkdir app", site.fill("cat @/extra/file")]);
    site.add(&task);
    site.run("check").exits(2).says("--allow-read");
    site.run("check --allow-read ../extra").exits(0);
}
