//! What an export offers the agent: a plugin's name and its skills.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text::decode;

const MANIFEST: &str = ".claude-plugin/plugin.json";
/// The agent names a plugin with no manifest after its folder, so every arm's folder has this name.
pub const FOLDER_NAME: &str = "plugin";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plugin {
    pub name: String,
    pub skills: Vec<Skill>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// The name of its folder.
    pub name: String,
    /// The name in its front matter, which some versions of the agent use instead.
    pub alias: Option<String>,
    /// Whether a run that loaded it is sure to say so.
    pub announced: bool,
}

impl Plugin {
    /// Whether `name`, bare or as `plugin:name`, is one of its skills.
    pub fn has_skill(&self, name: &str) -> bool {
        let name = name.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix(':')).unwrap_or(name);
        self.skills.iter().any(|skill| skill.name == name || skill.alias.as_deref() == Some(name))
    }
}

/// Learns about the plugin from the files as they go by.
#[derive(Default)]
pub struct Survey {
    manifest: Option<Result<serde_json::Value, String>>,
    skills: Vec<Skill>,
}

/// Whether the agent would load this file as part of a plugin at the root.
pub fn is_plugin_part(path: &Path) -> bool {
    path == Path::new(MANIFEST) || path.file_name().is_some_and(|name| name == "SKILL.md")
}

impl Survey {
    pub fn see(&mut self, path: &str, content: &[u8]) {
        let text = || decode(content).unwrap_or_default();
        match path.split('/').collect::<Vec<_>>()[..] {
            _ if path == MANIFEST => {
                self.manifest = Some(serde_json::from_str(&text()).map_err(|e| e.to_string()))
            }
            ["skills", folder, "SKILL.md"] if !folder.starts_with('.') => {
                self.skills.push(skill(folder, &text()))
            }
            ["SKILL.md"] => {
                let name = skill(FOLDER_NAME, &text()).alias.unwrap_or(FOLDER_NAME.to_owned());
                self.skills.push(Skill { name, alias: None, announced: false });
            }
            _ => {}
        }
    }

    /// The error completes "the ref ...".
    pub fn finish(mut self) -> Result<Plugin, String> {
        let name = match self.manifest {
            Some(Err(why)) => return Err(format!("has a {MANIFEST} that is not valid JSON: {why}")),
            Some(Ok(manifest)) => {
                if manifest.get("skills").is_some() {
                    // Its own list may replace the `skills` folder.
                    self.skills.iter_mut().for_each(|skill| skill.announced = false);
                }
                let name = manifest["name"].as_str().filter(|name| !name.is_empty());
                name.ok_or(format!("has a {MANIFEST} with no \"name\"; add one"))?.to_owned()
            }
            None if self.skills.is_empty() => {
                return Err(format!(
                    "has no plugin at the repository's root; expected {MANIFEST}, skills/<name>/SKILL.md or SKILL.md"
                ));
            }
            None => FOLDER_NAME.to_owned(),
        };
        self.skills.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Plugin { name, skills: self.skills })
    }
}

fn skill(folder: &str, text: &str) -> Skill {
    let mut lines = text.lines().map(str::trim_end);
    let front_matter: Vec<&str> = match lines.next() {
        Some("---") => lines.take_while(|line| *line != "---").collect(),
        _ => Vec::new(),
    };
    let value = |key: &str| {
        let found = front_matter.iter().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        found.map(|value| value.trim().trim_matches(['"', '\'']))
    };
    Skill {
        name: folder.to_owned(),
        alias: value("name").filter(|name| *name != folder).map(String::from),
        announced: value("user-invocable").is_none_or(|flag| flag == "true") && value("paths").is_none(),
    }
}
