//! Which credentials reach the agent. All are made up.

use crate::support::*;

/// The login variables that the agent got, when the user had `variables`.
fn reaching(variables: &[(&str, &str)], flags: &str) -> (Vec<String>, String) {
    let (lab, mut task) = (Lab::new(), task("t", "fake: quiet env > agent.txt"));
    task["setup"] = serde_json::json!(["mkdir app", "env > setup.txt"]);
    lab.add(&task);
    lab.write("home/.aws/config", "");
    let mut command = lab.command(flags);
    let ran = command
        .args(["--arms", "off"])
        .env_remove("ANTHROPIC_API_KEY")
        .envs(variables.iter().copied())
        .finish()
        .exits(0);
    let about_login = |file: &str| {
        let text =
            lab.read(&format!("out/runs/t/off/1/world/{file}")).replace(lab.path("").to_str().unwrap(), "");
        let wanted = |line: &&str| {
            ["ANTHROPIC", "OAUTH", "_USE_", "AWS", "GOOGLE", "CLOUD", "CONFIG_DIR"]
                .iter()
                .any(|part| line.contains(part))
        };
        let mut lines: Vec<String> = text.lines().filter(wanted).map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(about_login("setup.txt"), [""; 0], "a setup gets no credential");
    (about_login("app/agent.txt"), ran.stderr + &lab.read("out/report.md"))
}

#[test]
fn each_kind_of_login_reaches_the_agent_and_no_other_does() {
    let (key, token) = (("ANTHROPIC_API_KEY", "k"), ("CLAUDE_CODE_OAUTH_TOKEN", "t"));
    let aws = ("AWS_REGION", "r");
    assert_eq!(
        reaching(&[token, aws, ("CLAUDE_CODE_USE_BEDROCK", "0")], "run").0,
        ["CLAUDE_CODE_OAUTH_TOKEN=t"]
    );
    let (both, said) = reaching(&[key, token], "run");
    assert_eq!(both, ["ANTHROPIC_API_KEY=k"]);
    has(&said, "unset that to pay with CLAUDE_CODE_OAUTH_TOKEN");
    assert_eq!(
        reaching(&[("ANTHROPIC_BASE_URL", "u"), ("ANTHROPIC_AUTH_TOKEN", "g")], "run").0,
        ["ANTHROPIC_AUTH_TOKEN=g", "ANTHROPIC_BASE_URL=u"]
    );
    assert_eq!(
        reaching(&[("CLAUDE_CODE_USE_BEDROCK", "1"), aws, key], "run").0,
        ["AWS_CONFIG_FILE=home/.aws/config", "AWS_REGION=r", "CLAUDE_CODE_USE_BEDROCK=1"]
    );
    assert_eq!(
        reaching(
            &[
                ("CLAUDE_CODE_USE_VERTEX", "1"),
                ("CLOUD_ML_REGION", "r"),
                ("GOOGLE_APPLICATION_CREDENTIALS", "key.json"),
                aws
            ],
            "run"
        )
        .0,
        ["CLAUDE_CODE_USE_VERTEX=1", "CLOUD_ML_REGION=r", "GOOGLE_APPLICATION_CREDENTIALS=repo/key.json"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn use_login_names_the_store_alone_and_the_report_says_so() {
    let (reached, said) = reaching(&[("ANTHROPIC_API_KEY", "k")], "run --use-login");
    assert_eq!(reached, ["CLAUDE_SECURESTORAGE_CONFIG_DIR=home/.claude"]);
    has(&said, "isolation was weaker");
    let (reached, said) = reaching(&[("CLAUDE_CONFIG_DIR", "/elsewhere")], "--jobs 1");
    assert_eq!(reached, ["CLAUDE_SECURESTORAGE_CONFIG_DIR=/elsewhere"]);
    has(&said, "--use-login is implied");
}

#[test]
fn with_no_login_run_says_how_to_get_one() {
    let lab = Lab::with_prompt("p");
    lab.command("run")
        .env("ANTHROPIC_API_KEY", "")
        .finish()
        .exits(2)
        .says("claude setup-token")
        .says("--use-login");
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());
}

#[test]
fn on_a_terminal_run_offers_the_login() {
    use std::io::Write;
    for (answer, code) in [("y\n", 0), ("\n", 2)] {
        let lab = Lab::with_prompt("fake: run true");
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut keyboard = std::fs::File::from(terminal.master);
        keyboard.write_all(answer.as_bytes()).unwrap();
        let mut command = lab.command("run --arms off --yes");
        command
            .env_remove("ANTHROPIC_API_KEY")
            .stdin(terminal.slave.try_clone().unwrap())
            .stderr(terminal.slave);
        assert_eq!(command.finish().exits(code).stdout.contains("isolation was weaker"), code == 0);
    }
}
