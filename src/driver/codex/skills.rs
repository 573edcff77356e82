//! Giving Codex an arm's skills, learning which it has, and telling when it reads one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::HOME;
use crate::driver::Run;
use crate::error::{IoContext, Result};
use crate::export::Skill;
use crate::fs;
use crate::text::head;

const SKILLS: &str = "home/.codex/skills";
const MIRROR: &str = "home/.codex/mirror";
const FILE: &str = "SKILL.md";

fn read(run: &Run, below_plugin: &Path) -> std::io::Result<Vec<u8>> {
    fs::read(&run.workspace.root().join(run.plugin.unwrap_or_default().0).join(below_plugin))
}

/// Codex names a skill `plugin:name` if its real path is below a manifest, and then ignores `$name`.
/// So it gets a mirror of the plugin without one, in which each SKILL.md is a copy and the rest are links.
pub fn install(run: &Run) -> Result<()> {
    let (Some((plugin, _)), Some(seen)) = (run.plugin, run.plugin_dir()) else { return Ok(()) };
    let (workspace, mirror) = (run.workspace, Path::new(MIRROR));
    let folders: Vec<PathBuf> = run.skills.iter().map(|skill| fs::tidy(&skill.folder())).collect();
    let on_the_way: BTreeSet<&Path> = folders.iter().flat_map(|folder| folder.ancestors()).collect();
    for folder in &on_the_way {
        let real = workspace.root().join(plugin).join(folder);
        for entry in std::fs::read_dir(&real).at("read", &real)? {
            let name = entry.at("read", &real)?.file_name();
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            let is_manifest = name == "plugin.json" || name.starts_with('.') && name.ends_with("-plugin");
            if !is_manifest && !on_the_way.contains(&*path) {
                workspace.link(&mirror.join(&path), &seen.join(&path))?;
            }
        }
    }
    for (skill, folder) in run.skills.iter().zip(&folders) {
        let file = folder.join(FILE);
        workspace.put(&mirror.join(&file), read(run, &file).at("read", &file)?)?;
        workspace.link(&Path::new(SKILLS).join(&skill.name), &workspace.seen().join(mirror).join(folder))?;
    }
    Ok(())
}

/// The file of each skill, if this text of a prompt is the list of them.
pub fn offered(text: &str) -> Vec<PathBuf> {
    let lines = text.strip_prefix("<skills_instructions>").unwrap_or_default().lines();
    let root = |line| str::strip_prefix(line, "- `")?.strip_suffix('`')?.split_once("` = `");
    let roots: Vec<(&str, &str)> = lines.clone().filter_map(root).collect();
    let file = |line: &str| {
        let file = Path::new(line.strip_prefix("- ")?.strip_suffix(')')?.rsplit_once("(file: ")?.1);
        let in_full =
            |(short, root): &(&str, &str)| Some(Path::new(root).join(file.strip_prefix(short).ok()?));
        Some(roots.iter().find_map(in_full).unwrap_or_else(|| file.to_owned()))
    };
    lines.filter_map(file).collect()
}

pub fn is_foreign(run: &Run, file: &Path) -> bool {
    !file.starts_with(run.workspace.seen().join(HOME))
}

/// Those of the arm's skills that Codex has.
pub fn loaded(run: &Run, offered: &[PathBuf]) -> Vec<Loaded> {
    let has = |skill: &&Skill| {
        // Such a skill is for `$name` alone, and is in no list.
        let unlisted = |line: &str| {
            let value = line.trim_start().strip_prefix("allow_implicit_invocation:");
            value.is_some_and(|value| value.trim_start().starts_with("false"))
        };
        let policy = read(run, &skill.folder().join("agents/openai.yaml")).unwrap_or_default();
        offered.contains(&run.workspace.seen().join(SKILLS).join(&skill.name).join(FILE))
            || String::from_utf8_lossy(&policy).lines().any(unlisted)
    };
    let describe = |skill: &Skill| {
        let text = read(run, &skill.folder().join(FILE)).unwrap_or_default();
        Loaded::new(&skill.name, &String::from_utf8_lossy(&text))
    };
    run.skills.iter().filter(has).map(describe).collect()
}

/// A skill, and the lines by which its file is known in a command's output.
#[derive(Debug, Serialize, Deserialize)]
pub struct Loaded {
    /// That of its folder.
    pub name: String,
    /// Of its front matter.
    name_line: Option<String>,
    /// The start of its body, past any headings.
    opening: String,
}

impl Loaded {
    fn new(name: &str, text: &str) -> Loaded {
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let fence = lines.iter().skip(1).position(|line| *line == "---");
        let (front, body) = lines.split_at(fence.map_or(0, |at| at + 2));
        let opening = body.iter().find(|line| !line.starts_with('#')).or(body.first()).or(front.last());
        Loaded {
            name: name.to_owned(),
            name_line: front
                .iter()
                .find(|line| line.starts_with("name:"))
                .map(|line| head(line, 200).to_owned()),
            opening: head(opening.unwrap_or(&""), 80).to_owned(),
        }
    }

    /// There is no tool for a skill: the model reads the file as it likes, so what came back decides.
    pub fn is_read_by(&self, command: &str, output: &str) -> bool {
        let in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let by_path = || {
            let path = format!("{}/{FILE}", self.name);
            command.match_indices(&path).any(|(at, _)| !command[..at].ends_with(in_name))
        };
        // As after a `cd`, or through a glob.
        let by_name = |wanted: &String| output.lines().any(|line| line.trim_end().ends_with(wanted));
        output.contains(&self.opening) && (by_path() || self.name_line.iter().any(by_name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_read_that_reaches_the_body_is_a_use() {
        let text = "\u{feff}---\r\nname: tidy\r\ndescription: d\r\n---\r\n\r\n# Tidy\r\nSort the files.\r\n";
        let (skill, sibling) = (Loaded::new("tidy", text), text.replace("name: tidy", "name: tidy-extra"));
        for (command, output, is_use) in [
            ("cat ~/.codex/skills/tidy/SKILL.md", text, true),
            ("sed -n 5,99p 'tidy/SKILL.md'; false", "# Tidy\nSort the files.\n", true),
            ("cd ~/.codex/skills/tidy && nl SKILL.md", "2\tname: tidy\n7\tSort the files.\n", true),
            ("cat skills/*/*.md", text, true),
            ("ls skills/tidy/SKILL.md", "skills/tidy/SKILL.md\n", false),
            ("head -6 skills/tidy/SKILL.md", "---\nname: tidy\ndescription: d\n---\n\n# Tidy\n", false),
            ("cat elsewhere/tidy/SKILL.md", "cat: No such file or directory\n", false),
            ("cat skills/tidy-extra/SKILL.md", &sibling, false),
            ("cat skills/extra-tidy/SKILL.md", &sibling, false),
        ] {
            assert_eq!(skill.is_read_by(command, output), is_use, "{command}");
        }
    }

    #[test]
    fn the_list_gives_whole_paths() {
        let list = "<skills_instructions>\n- `r1` = `/a`\n- `r10` = `/b c`\n- x: (file: r10/x/SKILL.md)\n\
                    - y: Not (file: r1/z) (file: r1/y/SKILL.md)\n- z: (file: /z/SKILL.md)\n- Advice (or not)\n";
        assert_eq!(offered(list), ["/b c/x/SKILL.md", "/a/y/SKILL.md", "/z/SKILL.md"].map(PathBuf::from));
        assert!(offered(&format!("Quoted: {list}")).is_empty());
    }
}
