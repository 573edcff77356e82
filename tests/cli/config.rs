//! `pairtrial.toml`.

use serde_json::json;

use crate::script::*;
use crate::support::*;

const TEAM: &str = "# Ours\nbase = \"base\"\nsuite = [\"suite\"]\nsamples = 4\nfixed = true\nmax_total_usd = 7.5\ngate = [\"better\"]\n";

fn with_config(config: &str) -> Lab {
    let lab = scripted(&[("t", "1", "0")]);
    lab.sh("cp -r ../tasks suite; mkdir deep");
    lab.write("repo/pairtrial.toml", config);
    lab
}

#[test]
fn flags_come_before_the_file_and_the_file_before_defaults() {
    let lab = with_config(&format!("\u{feff}{}", TEAM.replace('\n', "\r\n\r\n")));
    let from_below = lab.bare("plan").current_dir(lab.path("repo/deep")).finish().exits(0);
    from_below
        .says("--samples=4 --fixed --max-total-usd=7.5")
        .prints("8 planned")
        .prints("pauses at $7.50")
        .prints("gate better");
    let ran = lab
        .bare("plan --samples 6 --gate gain:10")
        .finish()
        .exits(0)
        .prints("12 planned")
        .prints("gate gain:10");
    assert!(!ran.stdout.contains("gate better"));
    lab.bare("run --smoke --claude ../agent").finish().exits(0);

    lab.bare("run --claude ../agent --out ../out --samples 5").finish().exits(0).prints("Better");
    lab.bare("run --claude ../agent --out ../out").finish().exits(0).says("nothing was run");
    lab.write(
        "repo/pairtrial.toml",
        "model = \"another\"\nchanged = true\njudge_model = \"x\"\ntag = \"y\"\nuse_login = true",
    );
    for command in ["run --resume ../out", "regrade ../out"] {
        assert!(!lab.bare(command).finish().exits(0).stderr.contains("from pairtrial.toml"));
    }
}

#[test]
fn a_cloned_file_cannot_weaken_anything_without_the_users_flag() {
    let lab = with_config("");
    for setting in [
        "sandbox = \"none\"",
        "pass_env = [\"PATH\"]",
        "allow_read = \"/etc\"",
        "claude = \"./evil\"",
        "use_login = true",
        "plugin_mcp = true",
        "plugin_writable = true",
        "max_processes = 99999",
        "out = \"../elsewhere\"",
        "suite = \"../tasks\"",
        "judge_url = \"http://127.0.0.1:9/v1\"",
        "judge_key_env = \"ANTHROPIC_API_KEY\"",
        "allow_commands = true",
    ] {
        lab.write("repo/pairtrial.toml", format!("base = \"base\"\n{setting}\n"));
        let ran = lab.program(BINARY).arg("run").finish().exits(2);
        ran.says("pairtrial.toml:2:1").says("--trust-config");
    }
    assert!(!lab.path("calibrations").exists());
    lab.write(
        "repo/pairtrial.toml",
        "base = \"base\"\nsuite = \"../tasks\"\nclaude = \"../agent\"\nsandbox = \"none\"",
    );
    lab.program(BINARY).args(["run", "--trust-config"]).finish().exits(0);
    assert_eq!(lab.calls(), 2);
}

#[test]
fn every_problem_is_named_with_its_place() {
    let lab =
        with_config("sampels = 3\njobs = 0\nfixed = \"yes\"\nsmoke = true\ngate = [\"beter\"]\n[run]\nx = 1");
    let ran = lab
        .bare("plan")
        .finish()
        .exits(2)
        .says("pairtrial.toml:1:1: `sampels` is not a setting; did you mean `samples`?");
    ran.says(":2:1: `jobs` is refused: invalid value")
        .says(":3:1: `fixed` must be true or false")
        .says("Did you mean `better`?")
        .says("6 problems");
    lab.write("repo/pairtrial.toml", "base = main");
    lab.bare("plan").finish().exits(2).says("pairtrial.toml:1:8: not valid TOML");
    lab.write("repo/pairtrial.toml", format!("base = {}", "[".repeat(50_000)));
    lab.bare("plan").finish().exits(2).says("not valid TOML");
    assert_eq!(
        lab.bare("schema config").finish().exits(0).json()["properties"]["fixed"]["type"],
        json!("boolean")
    );
}

#[test]
fn the_file_is_no_part_of_an_arm_and_check_lists_what_nothing_proves() {
    let lab = with_config("suite = \"six.yaml\"");
    lab.write("repo/six.yaml", "prompt: Say hello.\nchecks:\n  - reply_contains: hello\n");
    lab.sh("rm -r suite");
    lab.bare("plan --base HEAD").finish().exits(0).says("noise control");
    let ran = lab.bare("check --json").finish().exits(0).says("unproven: ");
    has(ran.json()["unproven"][0].as_str().unwrap(), "reply_contains_hello");
}

#[test]
fn a_task_cannot_leave_settings_for_the_agent_or_a_verifier_that_cannot_start() {
    let lab = with_config("suite = \"t.yaml\"");
    for world in [
        "files: {.claude/settings.json: '{}'}",
        "setup: mkdir ../x; touch ../x/settings.json; ln -s x ../.claude",
    ] {
        lab.write(
            "repo/t.yaml",
            format!("prompt: p\ninstructions: Be brief.\nchecks: {{folder: .}}\n{world}"),
        );
        lab.bare("run --claude ../agent")
            .finish()
            .exits(2)
            .says(".claude/settings.json, which the agent would obey");
    }
    assert!(!lab.path("calibrations").exists());
    lab.write("repo/t.yaml", "prompt: p\nchecks: [{command: pytestt -q}, {command: ./to-be-written.sh}]");
    lab.bare("check").finish().exits(1).says("pytestt: command not found").says("1 problem");
}
