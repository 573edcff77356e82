//! `doctor`, which must reach no model.

use crate::support::*;
use crate::{Rig, obedient};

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
