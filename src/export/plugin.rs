//! What an export offers the agent: a plugin's name and its skills.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::SKILLS;

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
/// The agent names a plugin with no manifest after its folder, so every arm's folder has this name.
pub const FOLDER_NAME: &str = "plugin";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plugin {
    pub name: String,
    pub skills: Vec<Skill>,
    /// The names of its MCP servers. A trial notes them only if they may start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp_servers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// The name of its folder.
    pub name: String,
    /// The name in its front matter, which some versions of the agent use instead.
    pub alias: Option<String>,
    /// Whether a run that loaded it is sure to say so.
    pub announced: bool,
    /// Its folder in the export, where that is not the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) elsewhere: Option<PathBuf>,
}

impl Plugin {
    /// Whether `name`, bare or as `plugin:name`, is one of its skills.
    pub fn has_skill(&self, name: &str) -> bool {
        let name = name.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix(':')).unwrap_or(name);
        self.skills.iter().any(|skill| skill.is_named(name))
    }
}

impl Skill {
    /// `text` is its SKILL.md. A skill with no folder of its own goes by the name in its front matter.
    pub fn read(folder: Option<&str>, text: &str) -> Skill {
        let mut lines = text.lines().map(str::trim_end);
        let front_matter: Vec<&str> = match lines.next() {
            Some("---") => lines.take_while(|line| *line != "---").collect(),
            _ => Vec::new(),
        };
        let value = |key: &str| {
            let found = front_matter.iter().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
            found.map(|value| value.trim().trim_matches(['"', '\''])).filter(|value| !value.is_empty())
        };
        let name = folder.or(value("name")).unwrap_or(FOLDER_NAME);
        let has_key = |key: &str| front_matter.iter().any(|line| line.starts_with(key));
        Skill {
            name: name.to_owned(),
            alias: value("name").filter(|alias| *alias != name).map(String::from),
            announced: value("user-invocable").is_none_or(|flag| flag == "true") && !has_key("paths:"),
            elsewhere: None,
        }
    }

    /// In the export.
    pub fn folder(&self) -> PathBuf {
        self.elsewhere.clone().unwrap_or_else(|| Path::new(SKILLS).join(&self.name))
    }

    pub(super) fn placed_at(&self, folder: &Path) -> Skill {
        let is_usual = folder == Path::new(SKILLS).join(&self.name);
        Skill { elsewhere: (!is_usual).then(|| folder.to_owned()), ..self.clone() }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.alias.as_deref())
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }
}

/// A name as the agent spells it, which is also safe as a folder's.
pub fn spelled(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect()
}
