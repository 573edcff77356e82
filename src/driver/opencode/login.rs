//! Who serves a model, and the one key that reaches the run.

use std::path::PathBuf;

use serde_json::Value;

use crate::driver::Agent;
use crate::driver::program::variable;
use crate::error::{Result, refuse};
use crate::fs;
use crate::secret::Secrets;
use crate::world::user_home;

pub const HOW_TO_LOG_IN: &str = "OpenCode takes --model PROVIDER/MODEL, and one of these:
  that provider's key:         export it as PROVIDER_API_KEY, such as OPENROUTER_API_KEY
  a key that OpenCode stores:  run `opencode auth login`, then add --use-login
  an OpenAI-compatible server: export CUSTOM_BASE_URL, and any key as CUSTOM_API_KEY, with --model custom/MODEL";

/// Our name for an OpenAI-compatible server that is not in OpenCode's catalogue.
const CUSTOM: &str = "custom";
/// These sign their requests with whatever their SDK finds.
const CLOUDS: [&str; 3] = ["amazon-bedrock", "google-vertex", "google-vertex-anthropic"];
/// The usual variables that are not named after their provider.
const OTHER_KEYS: [(&str, &str); 10] = [
    ("alibaba", "DASHSCOPE_API_KEY"),
    ("fireworks-ai", "FIREWORKS_API_KEY"),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY"),
    ("google", "GEMINI_API_KEY"),
    ("huggingface", "HF_TOKEN"),
    ("moonshotai", "MOONSHOT_API_KEY"),
    ("opencode-go", "OPENCODE_API_KEY"),
    ("togetherai", "TOGETHER_API_KEY"),
    ("vercel", "AI_GATEWAY_API_KEY"),
    ("zai", "ZHIPU_API_KEY"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model<'a> {
    pub provider: &'a str,
    /// It may have slashes of its own.
    pub id: &'a str,
}

impl Model<'_> {
    pub fn parse(name: &str) -> Result<Model<'_>> {
        let is_plain =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        match name.split_once('/') {
            Some((provider, id)) if is_plain(provider) && !provider.is_empty() && !id.is_empty() => {
                Ok(Model { provider, id })
            }
            _ => refuse!(
                "OpenCode names a model as PROVIDER/MODEL, which `{name}` is not; `opencode models` lists them"
            ),
        }
    }

    pub fn is_custom(self) -> bool {
        self.provider == CUSTOM
    }

    fn variable(self, suffix: &str) -> String {
        format!("{}_{suffix}", self.provider.to_uppercase().replace('-', "_"))
    }

    /// Its variable and its value.
    fn key(self) -> Option<(String, String)> {
        let others = OTHER_KEYS.iter().filter(|(provider, _)| *provider == self.provider);
        let mut names =
            [self.variable("API_KEY")].into_iter().chain(others.map(|(_, name)| (*name).to_owned()));
        names.find_map(|name| text(&name).map(|key| (name, key)))
    }
}

fn text(name: &str) -> Option<String> {
    Some(variable(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn credentials(agent: &Agent) -> Option<String> {
    // Connecting says what is wrong with the name.
    let Ok(model) = Model::parse(&agent.model) else { return Some("no provider".to_owned()) };
    let address = Some(model.variable("BASE_URL")).filter(|name| text(name).is_some());
    match (model.key(), address) {
        _ if CLOUDS.contains(&model.provider) => Some("whatever --pass-env gives it".to_owned()),
        (Some((name, _)), None) => Some(format!("an API key ({name})")),
        (Some((name, _)), Some(address)) => Some(format!("an API key ({name}), sent to {address}")),
        (None, address) => address.filter(|_| model.is_custom()).map(|name| format!("the server at {name}")),
    }
}

#[derive(Default)]
pub struct Login {
    pub key: Option<String>,
    pub base_url: Option<String>,
}

impl Login {
    pub fn from_environment(model: Model) -> Result<Login> {
        Login::with(model, model.key().map(|(_, key)| key))
    }

    /// Only a key will do. To renew a subscription's token in a fresh home would log the user out.
    pub fn stored(model: Model) -> Result<Login> {
        let (file, provider) =
            (user_folder("XDG_DATA_HOME", ".local/share").join("auth.json"), model.provider);
        let all = fs::read_up_to(&file, 1 << 20).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let stored: &Value = all.as_ref().map_or(&Value::Null, |all: &Value| &all[provider]);
        match (stored["type"].as_str(), stored["key"].as_str()) {
            (Some("api"), Some(key)) if !key.trim().is_empty() => Login::with(model, Some(key.to_owned())),
            (Some("oauth"), _) => refuse!(
                "OpenCode's login for {provider} is a subscription, and a trial that renewed it would log you out; export {} and leave out --use-login",
                model.variable("API_KEY")
            ),
            _ => refuse!("{} has no key for {provider}. {HOW_TO_LOG_IN}", file.display()),
        }
    }

    fn with(model: Model, key: Option<String>) -> Result<Login> {
        let name = model.variable("BASE_URL");
        match text(&name) {
            None if model.is_custom() => {
                refuse!("set {name} to the server's address, such as http://localhost:11434/v1")
            }
            Some(url) if !url.starts_with("http://") && !url.starts_with("https://") => {
                refuse!("{name} must start with http:// or https://")
            }
            base_url => Ok(Login { key, base_url }),
        }
    }

    pub fn add_secrets(&self, secrets: &mut Secrets) {
        self.key.iter().for_each(|key| secrets.add_named("API_KEY", key));
        self.base_url.iter().for_each(|url| secrets.add_named("BASE_URL", url));
    }
}

/// One of the folders of the user's own OpenCode.
pub fn user_folder(chosen_by: &str, usual: &str) -> PathBuf {
    let chosen = variable(chosen_by).map(PathBuf::from).filter(|folder| folder.is_absolute());
    chosen.unwrap_or_else(|| user_home().unwrap_or_default().join(usual)).join("opencode")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_split_at_its_first_slash() {
        let model = Model::parse("fireworks-ai/accounts/a/b").unwrap();
        assert_eq!((model.id, &*model.variable("API_KEY")), ("accounts/a/b", "FIREWORKS_AI_API_KEY"));
        for bad in ["sonnet", "/a", "a/", "a b/c", ""] {
            assert!(Model::parse(bad).is_err(), "{bad}");
        }
    }
}
