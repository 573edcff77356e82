//! The real agent CLIs against scripted models, so every result here is simulated.
//! `scripts/test-agents` installs them and runs this in a network namespace of its own.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a panic is how a test fails")]

mod claude;
mod codex;
mod conformance;
mod gemini;
mod model;
mod opencode;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;

/// The pinned CLI of this name.
fn installed(name: &str) -> PathBuf {
    let routes = std::fs::read_to_string("/proc/self/net/route").unwrap();
    assert_eq!(routes.lines().skip(1).count(), 0, "this namespace has a network; use scripts/test-agents");
    let variable = format!("PAIRTRIAL_TEST_{}", name.to_uppercase());
    let cli = PathBuf::from(std::env::var_os(variable).expect("no CLI; use scripts/test-agents"));
    assert!(cli.is_file(), "{} is missing", cli.display());
    cli
}

fn rung() -> String {
    std::env::var("PAIRTRIAL_TEST_SANDBOX").unwrap_or("auto".to_owned())
}
