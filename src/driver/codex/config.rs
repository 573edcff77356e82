//! The `config.toml` of a fresh home. No project is marked as trusted, so the CLI ignores a world's
//! own settings, hooks and MCP servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::login::{KEY, Login};
use crate::driver::Run;
use crate::error::Result;
use crate::world::Workspace;

const FILE: &str = "home/.codex/config.toml";

/// TOML values, by dotted key.
pub struct Config(BTreeMap<String, String>);

fn quoted(text: &str) -> String {
    // JSON's escapes are all TOML's too, but TOML wants one more.
    serde_json::Value::from(text).to_string().replace('\x7f', r"\u007f")
}

impl Config {
    pub fn new(model: &str, login: &Login) -> Config {
        let config = Config(BTreeMap::new())
            .text("model", Some(model))
            .text("approval_policy", Some("never"))
            .text("web_search", Some("disabled"))
            .text("cli_auth_credentials_store", Some("file"))
            // The workspace is the project, so the search for AGENTS.md reaches the world's root, and no further.
            .set("project_root_markers", format!("[{}]", quoted(FILE)))
            .set("project_doc_max_bytes", "0")
            .set("shell_environment_policy.exclude", format!("[{}]", quoted(KEY)))
            // A login shell would reset PATH.
            .off(["allow_login_shell", "analytics.enabled", "skills.bundled.enabled"])
            // What an account would bring.
            .off(["features.plugins", "features.apps", "features.memories", "features.image_generation"])
            // The first writes the key to a file, and the second would spend a trial's time on an outage.
            .off(["features.shell_snapshot", "features.unbounded_connection_retries"]);
        // The built-in provider can be redirected too, but it spends seconds on WebSockets first.
        let Some(url) = login.gateway() else { return config };
        config
            .text("model_provider", Some("pairtrial"))
            .text("model_providers.pairtrial.name", Some("OPENAI_BASE_URL"))
            .text("model_providers.pairtrial.base_url", Some(url))
            .text("model_providers.pairtrial.env_key", Some(KEY))
    }

    pub fn for_run(run: &Run, login: &Login) -> Config {
        let mut config = Config::new(run.model, login)
            .text("model_reasoning_effort", run.agent.effort.as_deref())
            .text("developer_instructions", run.staging.system_prompt.as_deref());
        if run.instruction_files {
            config.0.remove("project_doc_max_bytes");
        }
        config
    }

    pub fn without_skills<'a>(self, files: impl Iterator<Item = &'a PathBuf>) -> Config {
        let rule =
            |file: &PathBuf| format!("{{ path = {}, enabled = false }}", quoted(&file.to_string_lossy()));
        self.set("skills.config", format!("[{}]", files.map(rule).collect::<Vec<_>>().join(", ")))
    }

    /// Some models are always offered `exec` or `apply_patch`. The first then fails, and the second may not write.
    pub fn only_answering(self, system_prompt: &Path) -> Config {
        self.text("model_instructions_file", Some(&system_prompt.to_string_lossy()))
            .text("sandbox_mode", Some("read-only"))
            .off(["features.shell_tool", "features.code_mode_host", "features.view_image", "features.goals"])
            .off(["features.sleep_tool", "agents.enabled", "tools.experimental_request_user_input.enabled"])
            .off([
                "skills.include_instructions",
                "include_environment_context",
                "include_permissions_instructions",
            ])
    }

    fn set(mut self, key: &str, value: impl Into<String>) -> Config {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    fn text(self, key: &str, text: Option<&str>) -> Config {
        text.into_iter().fold(self, |config, text| config.set(key, quoted(text)))
    }

    fn off<const N: usize>(self, keys: [&str; N]) -> Config {
        keys.into_iter().fold(self, |config, key| config.set(key, "false"))
    }

    pub fn write(&self, workspace: &Workspace) -> Result<()> {
        let lines = self.0.iter().map(|(key, value)| format!("{key} = {value}\n"));
        workspace.put(Path::new(FILE), lines.collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn any_text_is_one_toml_string(text in "[\\x00-\\x7f\u{85}\u{2028}\u{feff}é😀]{0,20}") {
            let table: toml::Table = toml::from_str(&format!("key = {}", super::quoted(&text))).unwrap();
            prop_assert_eq!((table.len(), table["key"].as_str()), (1, Some(&*text)));
        }
    }
}
