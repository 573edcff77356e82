//! Our own skill for writing tasks, and the folders in which agents look for skills.

use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::export::OWN_SKILL;
use crate::fs::{self, Draft, Standing};
use crate::world::user_home;

const TEXT: &str = include_str!("templates/authoring-skill.md");
pub const SUMMARY: &str = "writes tasks, with checks and the oracles that prove them";

pub struct Platform {
    pub name: &'static str,
    /// The variable that moves its folder in the home, and that folder.
    profile: (&'static str, &'static str),
    /// Its folder in a project.
    project: &'static str,
}

pub const PLATFORMS: [Platform; 2] = [
    Platform { name: "claude", profile: ("CLAUDE_CONFIG_DIR", ".claude"), project: ".claude" },
    Platform { name: "codex", profile: ("CODEX_HOME", ".codex"), project: ".agents" },
];

/// Where one copy of the skill goes.
pub struct Place {
    root: PathBuf,
    /// No link may be on this part of the way.
    below: PathBuf,
}

impl Platform {
    pub fn in_profile(&self) -> Result<Place> {
        let (variable, usual) = self.profile;
        match (std::env::var_os(variable).filter(|folder| !folder.is_empty()), user_home()) {
            (Some(folder), _) => Ok(Place::new(fs::resolve(folder.as_ref())?, "skills")),
            (None, Some(home)) => Ok(Place::new(home, Path::new(usual).join("skills"))),
            (None, None) => refuse!("neither {variable} nor HOME is set; name a folder of skills with --dir"),
        }
    }

    pub fn in_project(&self, root: &Path) -> Place {
        Place::new(root.to_owned(), Path::new(self.project).join("skills"))
    }
}

impl Place {
    fn new(root: PathBuf, skills: impl AsRef<Path>) -> Place {
        Place { root, below: skills.as_ref().join(OWN_SKILL).join("SKILL.md") }
    }

    /// In a folder of skills that the user named.
    pub fn named(folder: &Path) -> Result<Place> {
        Ok(match folder.parent().zip(folder.file_name()) {
            Some((parent, name)) => Place::new(fs::resolve(&Path::new(".").join(parent))?, name),
            None => Place::new(fs::resolve(folder)?, ""),
        })
    }

    pub fn file(&self) -> PathBuf {
        self.root.join(&self.below)
    }

    pub fn standing(&self) -> Result<Standing> {
        fs::standing(&self.root, &self.below, TEXT)
    }

    /// The same for a reader, to whom a link is no obstacle.
    pub fn as_read(&self) -> Standing {
        match fs::read_up_to(&self.file(), TEXT.len() as u64 + 1) {
            Ok(held) if held == TEXT.as_bytes() => Standing::Same,
            Ok(_) => Standing::Different,
            Err(_) => Standing::Absent,
        }
    }
}

/// Installs in all of `places` or in none, and says what was in each before.
pub fn install(places: &[Place], force: bool) -> Result<Vec<Standing>> {
    let (mut draft, mut before) = (Draft::default(), Vec::new());
    for place in places {
        let standing =
            place.standing().or_else(|why| refuse!("{why}, or name the real folder with --dir"))?;
        if standing == Standing::Different && !force {
            refuse!(
                "{} was edited, or is from another version of pairtrial; add --force to replace it",
                place.file().display()
            );
        }
        before.push(standing);
    }
    places.iter().try_for_each(|place| draft.write(&place.root, &place.below, TEXT))?;
    draft.keep();
    Ok(before)
}
