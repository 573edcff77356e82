//! Where a task came from, and what its reader had to say about it. None of it is stored.

use std::path::PathBuf;

use super::Task;

#[derive(Clone, Debug)]
pub struct Sourced {
    /// The file that it came from, as the user would name it.
    pub source: String,
    pub task: Task,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The file or folder that holds its suite, as an absolute path.
    pub suite: PathBuf,
    /// The name of the skill that it tests, if that is known.
    pub skill: Option<String>,
    /// That skill's folder in the working tree, as an absolute path.
    pub skill_folder: Option<PathBuf>,
    /// Whether it only asks if a skill activates. Such a task is listed, but is no part of a batch.
    pub trigger: bool,
    /// Why it cannot run as its author meant, each with the place and the fix.
    pub unsupported: Vec<String>,
    /// What was assumed in reading it.
    pub notes: Vec<String>,
    /// The other tool's format that it is in. `None` is one of ours.
    pub format: Option<&'static str>,
    /// Whether more than a check is unsupported, so that it cannot run even without those.
    pub unrunnable: bool,
    /// Whether its setup is a script from another tool's suite, which needs the user's consent.
    pub scripted: bool,
    /// Every check of an imported task, in the file's order, with those that `task.checks` lacks.
    pub listed: Vec<Listed>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub id: String,
    pub kind: String,
    /// Made from the reference or from an activation key, and not from one of the file's assertions.
    pub derived: bool,
}

impl Origin {
    pub fn list(&mut self, id: &str, kind: &str, derived: bool) {
        self.listed.push(Listed { id: id.to_owned(), kind: kind.to_owned(), derived });
    }
}

impl Sourced {
    pub fn new(source: String, task: Task) -> Sourced {
        Sourced { source, task, origin: Origin::default() }
    }
}
