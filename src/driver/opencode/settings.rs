//! What OpenCode is told, and what its fresh home holds.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::login::{Login, Model};
use crate::error::Result;
use crate::process::{Launch, SECRET_FD};
use crate::world::Workspace;

const CONFIG: &str = "home/.config/opencode";
const OBSERVER: &str = "home/.config/opencode/pairtrial.js";
const NO_MODELS: &str = "home/.config/opencode/no-models.json";
const RIPGREP: &str = "home/.cache/opencode/bin/rg";

/// Each ends the name of a variable that turns something off.
const DISABLED: [&str; 6] =
    ["AUTOUPDATE", "EXTERNAL_SKILLS", "FFF", "LSP_DOWNLOAD", "MODELS_FETCH", "PROJECT_CONFIG"];

/// Where it would find settings, logins or a catalogue, any of which could send its key elsewhere.
const OBEYED: [&str; 5] = [
    CONFIG,
    "home/.opencode",
    "home/.claude",
    "home/.cache/opencode",
    "home/.local/share/opencode/auth.json",
];
/// Its database, which has the conversation.
pub const DATA: &str = "home/.local/share/opencode";

/// Leaves the CLI nothing to download, and nothing to obey that a setup or an earlier turn left.
pub fn furnish(workspace: &Workspace, ripgrep: &Path) -> Result<()> {
    OBEYED.iter().try_for_each(|path| workspace.clear(Path::new(path)).map(drop))?;
    let config = Path::new(CONFIG);
    // It would install its package for plugins here, unless that seems done.
    workspace.claim_folder(&config.join("node_modules"))?;
    let lock = json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    workspace.put(&config.join("package-lock.json"), lock.to_string())?;
    workspace.put(Path::new(OBSERVER), include_str!("observer.js"))?;
    workspace.put(Path::new(NO_MODELS), "{}")?;
    workspace.link(Path::new(RIPGREP), ripgrep)
}

/// For one process. What is serialized is for `observer.js`.
#[derive(Default, Serialize)]
pub struct Settings<'a> {
    /// Instruction files are read from the working folder up to this one.
    pub instructions_up_to: Option<PathBuf>,
    pub system_prompt: Option<&'a str>,
    pub max_turns: Option<u64>,
    /// There are no tools, and `system_prompt` is the whole of it.
    pub is_question: bool,
    /// The npm package that speaks to the provider, which the CLI may have to fetch.
    pub package: Option<&'a str>,
    #[serde(skip)]
    pub effort: Option<&'a str>,
    #[serde(skip)]
    pub skills: Vec<PathBuf>,
}

impl Settings<'_> {
    pub fn apply(&self, launch: &mut Launch, workspace: &Workspace, model: Model, login: &Login) {
        let observer = workspace.seen().join(OBSERVER);
        let mut observed = json!(self);
        observed["provider"] = model.provider.into();
        observed["key_fd"] = login.key.as_ref().map(|_| SECRET_FD).into();
        launch.secret.clone_from(&login.key);

        let env = &mut launch.env;
        let claude = self.instructions_up_to.is_none().then_some("CLAUDE_CODE");
        let off = DISABLED.into_iter().chain(claude).map(|name| format!("OPENCODE_DISABLE_{name}"));
        env.extend(off.map(|name| (name, "1".into())));
        env.insert("OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER".to_owned(), "true".into());
        env.insert(
            "OPENCODE_CONFIG_CONTENT".to_owned(),
            literal(&self.config(&observer, model, login)).into(),
        );
        env.insert("PAIRTRIAL_OPENCODE".to_owned(), observed.to_string().into());
        if model.is_custom() {
            // Half the time of a start goes on the catalogue.
            env.insert("OPENCODE_MODELS_PATH".to_owned(), workspace.seen().join(NO_MODELS).into());
        }
    }

    fn config(&self, observer: &Path, model: Model, login: &Login) -> Value {
        let options = login.base_url.as_ref().map_or(json!({}), |url| json!({ "baseURL": url }));
        let mut provider = json!({ "options": options, "whitelist": [model.id] });
        if model.is_custom() {
            let variants =
                self.effort.map_or(json!({}), |effort| json!({ effort: { "reasoningEffort": effort } }));
            provider["models"] = json!({ model.id: { "variants": variants } });
        }
        let permission = match self.is_question {
            true => json!({ "*": "deny" }),
            // No one is there to approve anything, and the sandbox is the guard.
            false => json!({
                "external_directory": "allow", "read": "allow", "doom_loop": "allow",
                "webfetch": "deny", "websearch": "deny", "question": "deny",
            }),
        };
        json!({
            "plugin": [observer.to_string_lossy()],
            "enabled_providers": [model.provider],
            "provider": { model.provider: provider },
            // Not links: the model is told a skill's folder, and `../..` from there must be the plugin.
            "skills": { "paths": self.skills.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>() },
            "permission": permission,
            "snapshot": false,
            "formatter": false,
            "lsp": false,
            "share": "disabled",
        })
    }
}

/// The CLI replaces `{env:NAME}` and `{file:PATH}` in its config before it parses that.
fn literal(config: &Value) -> String {
    config.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_the_config_names_no_file_or_variable() {
        let config = json!({ "file": { "env": "\\{env:A} {file:b}" } });
        let text = literal(&config);
        assert!(!text.contains("{env:") && !text.contains("{file:"), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), config);
    }
}
