//! `init`, `doctor`, `skills` and `batches`.

mod batches;
mod doctor;
mod init;
mod skills;
mod slim;

use crate::support::*;

/// A lab whose `repo` is an empty folder, and no repository.
fn empty() -> Lab {
    let lab = Lab::new();
    lab.sh("find . -mindepth 1 -delete");
    lab
}

/// A lab whose repository has just these files, committed.
fn with_files(files: &[(&str, &str)]) -> Lab {
    let lab = empty();
    files.iter().for_each(|(path, text)| lab.write(&format!("repo/{path}"), text));
    lab.sh("git init -q -b trunk; git add -A; git commit -qm start");
    lab
}

const SKILL: &str = "---\ndescription: Does things\n---\nDo things.\n";

/// Every check must be proven, as well as pass.
#[track_caller]
fn assert_proven(lab: &Lab, flags: &str) {
    let found = lab.bare(&format!("check --json {flags}")).finish().exits(0).json();
    assert_eq!(found["unproven"], serde_json::json!([]));
}
