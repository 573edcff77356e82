//! The state of the repository in which a snapshot was captured.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::git::Repository;

/// Unknown outside a repository, or without git.
#[derive(Default, Serialize, Deserialize)]
pub struct Revision {
    pub sha: Option<String>,
    pub dirty: Option<bool>,
}

impl Revision {
    pub fn here() -> Revision {
        let Ok(Ok(repository)) = Repository::enclosing(Path::new(".")) else { return Revision::default() };
        Revision { sha: repository.commit("HEAD").ok().flatten(), dirty: repository.is_dirty().ok() }
    }
}
