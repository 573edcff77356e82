//! Installing an arm's skills, and finding which ones a run loaded.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::driver::Run;
use crate::error::Result;
use crate::export::Skill;
use crate::fs;

/// Of the CLI's two places for a user's skills, this one has nothing beside it that the CLI reads.
const FOLDER: &str = "home/.agents/skills";
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// Gives the plugin's folder, if the CLI's file tools must be let into it. They can read a skill that is
/// in use anyway, and any other folder is listed for the model and searched along with the world.
pub fn install(run: &Run) -> Result<Option<PathBuf>> {
    run.link_skills(Path::new(FOLDER))?;
    let Some(((name, _), seen)) = run.plugin.zip(run.plugin_dir()) else { return Ok(None) };
    let plugin = run.workspace.root().join(name);
    let reaching = run.skills.iter().map(Skill::folder).filter(|folder| reaches_out(&plugin.join(folder)));
    let reaching: Vec<PathBuf> = reaching.collect();
    // The tools take `..` off a path before they follow a link, so the skill's neighbours need links too.
    for folder in &reaching {
        for (from, to) in folder.ancestors().skip(1).zip(Path::new(FOLDER).ancestors().take(2)) {
            for entry in fs::walk(&plugin.join(from), |_| false) {
                let link = to.join(&entry.relative);
                let is_taken = run.workspace.root().join(&link).symlink_metadata().is_ok();
                if !is_taken && !entry.path.join("SKILL.md").exists() {
                    run.workspace.link(&link, &seen.join(from).join(&entry.relative))?;
                }
            }
        }
    }
    Ok((!reaching.is_empty()).then_some(seen))
}

/// Whether a skill has a link or names a path that may lead out of its folder.
fn reaches_out(skill: &Path) -> bool {
    let climbs = |text: Vec<u8>| memchr::memmem::find(&text, b"../").is_some();
    fs::walk(skill, |_| true).any(|entry| {
        let is_prose = entry.path.extension().is_some_and(|extension| extension == "md");
        entry.kind.is_symlink() || is_prose && fs::read_up_to(&entry.path, MAX_TEXT_BYTES).is_ok_and(climbs)
    })
}

/// The name and file of each skill that a system prompt offers.
pub fn offered(prompt: &str) -> impl Iterator<Item = (&str, &str)> {
    static SKILL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<skill>\s*<name>(.*)</name>(?s:.*?)<location>(.*)</location>\s*</skill>")
            .expect("a valid constant")
    });
    SKILL.captures_iter(prompt).map(|found| found.extract::<2>().1.into())
}
