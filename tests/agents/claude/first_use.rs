//! `doctor`, which must reach no model, and `skills install`, which must reach the agent.

use super::{Rig, cli, obedient};
use crate::model::Reply;
use crate::support::*;

#[test]
fn doctor_tries_the_real_cli_and_sends_it_no_request() {
    let rig = Rig::new(obedient);
    let ran = rig.command("doctor --samples 8").finish().exits(0).prints("(Claude Code)");
    assert!(!ran.stdout.contains("warning  agent"), "{}", ran.stdout);
    // The lab's home has no stored login.
    rig.command("doctor --samples 8 --use-login")
        .finish()
        .exits(1)
        .prints("PROBLEM  login")
        .prints("1 problem ");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn the_agent_is_offered_the_skill_that_we_install() {
    for flags in ["", "--project"] {
        let rig = Rig::new(|_| Reply::text("Hello."));
        rig.lab.bare(&format!("skills install {flags}")).finish().exits(0);
        let mut agent = rig.lab.program(cli());
        agent.env("ANTHROPIC_BASE_URL", rig.model.url()).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        agent.args(["-p", "Hello."]).finish().exits(0);
        assert!(
            rig.model.requests().iter().any(|request| request.has("pairtrial-tasks: Write, fix")),
            "{flags}"
        );
    }
}
