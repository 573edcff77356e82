//! The state of the repository in which a snapshot was captured.

use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

/// Unknown outside a repository, or without git.
#[derive(Default, Serialize, Deserialize)]
pub struct Revision {
    pub sha: Option<String>,
    pub dirty: Option<bool>,
}

impl Revision {
    pub fn here() -> Revision {
        let mut git = Command::new("git");
        git.args(["--no-optional-locks", "status", "--porcelain=v2", "--branch"]).stdin(Stdio::null());
        let Some(output) = git.output().ok().filter(|output| output.status.success()) else {
            return Revision::default();
        };
        let status = String::from_utf8_lossy(&output.stdout);
        let head = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
        Revision {
            sha: head.filter(|&head| head != "(initial)").map(String::from),
            dirty: Some(status.lines().any(|line| !line.starts_with('#'))),
        }
    }
}
