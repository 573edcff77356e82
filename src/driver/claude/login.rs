//! How a run is paid for: which of the user's credentials reach the agent.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::driver::program::variable;
use crate::fs;
use crate::process::{Env, Launch, SECRET_FD};
use crate::sandbox::Sandbox;
use crate::secret::Secrets;
use crate::world::user_home;

pub const HOW_TO_LOG_IN: &str = "To get a login, do one of these:
  with a subscription: run `claude setup-token`, and export the token as CLAUDE_CODE_OAUTH_TOKEN
  with an API key:     export ANTHROPIC_API_KEY
  with neither set:    run `claude auth login`, then add --use-login (weaker isolation)
`pairtrial demo` needs no login.";

/// A way to pay: its name, the variable that selects it, and the prefixes of the others it needs.
/// They stand in the order in which the CLI prefers them.
const PROVIDERS: [(&str, &str, &[&str]); 5] = [
    ("Bedrock", "CLAUDE_CODE_USE_BEDROCK", &["AWS_", "ANTHROPIC_BEDROCK_", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"]),
    (
        "Vertex",
        "CLAUDE_CODE_USE_VERTEX",
        &[
            "CLOUD_ML_REGION",
            "ANTHROPIC_VERTEX_",
            "VERTEX_REGION_",
            "GOOGLE_CLOUD_",
            "GCLOUD_PROJECT",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        ],
    ),
    ("a gateway token", "ANTHROPIC_AUTH_TOKEN", &["ANTHROPIC_API_KEY"]),
    ("an API key", "ANTHROPIC_API_KEY", &[]),
    ("a subscription token", "CLAUDE_CODE_OAUTH_TOKEN", &[]),
];

/// Where requests go and what aliases mean, whoever pays.
const ROUTING: [&str; 5] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_DEFAULT_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
];

/// Files that a cloud's SDK would look for in the home: the provider, the variable, the usual place.
const CLOUD_FILES: [(&str, &str, &str); 3] = [
    ("Bedrock", "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ("Bedrock", "AWS_CONFIG_FILE", ".aws/config"),
    ("Vertex", "GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud/application_default_credentials.json"),
];

/// The variables that the CLI can take from a pipe instead, and how to tell it so.
const PIPED: [(&str, &str); 2] = [
    ("ANTHROPIC_API_KEY", "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR"),
    ("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR"),
];
const STORE: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
const STORED_LOGIN: &str = ".credentials.json";
/// The CLI renews a token in its last five minutes.
const RENEWAL_WINDOW_MS: i64 = 5 * 60 * 1000;

pub enum Login {
    /// A key, a token or a cloud account, from the environment.
    Variables(Env),
    /// The user's stored subscription login. It is never copied: a refresh token works once, so
    /// the first copy to refresh would log the others out.
    InPlace,
    /// For the simulated agent.
    None,
}

fn starting_with(prefixes: &[&str]) -> Env {
    let all = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    all.filter(|(name, value)| !value.is_empty() && prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .collect()
}

impl Login {
    /// The login that the environment holds, if any, after its description.
    pub fn from_environment() -> Option<(String, Login)> {
        let is_on = |name: &str| variable(name).is_some_and(|value| value != "0" && value != "false");
        let &(provider, selector, others) = PROVIDERS.iter().find(|(_, selector, _)| is_on(selector))?;
        let mut env = starting_with(others);
        env.extend(variable(selector).map(|value| (selector.to_owned(), value)));
        for (_, name, usual) in CLOUD_FILES.into_iter().filter(|(owner, ..)| *owner == provider) {
            let usual = || user_home().map(|home| home.join(usual)).filter(|file| file.is_file());
            // The agent starts in another folder, where a relative path would miss.
            let file = variable(name)
                .map(PathBuf::from)
                .or_else(usual)
                .and_then(|file| std::path::absolute(file).ok());
            env.extend(file.map(|file| (name.to_owned(), file.into())));
        }
        let mut description = format!("{provider} ({selector})");
        let token = "CLAUDE_CODE_OAUTH_TOKEN";
        if selector != token && is_on(token) {
            description += &format!("; unset that to pay with {token} instead");
        }
        Some((description, Login::Variables(env)))
    }

    fn variables(&self) -> Env {
        let mut env = if matches!(self, Login::None) { Env::new() } else { starting_with(&ROUTING) };
        if let Login::Variables(variables) = self {
            env.extend(variables.clone());
        }
        env
    }

    /// Adds what a run needs. With `pipe`, a key goes in one, where the agent's commands cannot see it.
    pub(super) fn apply(&self, launch: &mut Launch, pipe: bool) {
        let mut variables = self.variables();
        if matches!(self, Login::InPlace) {
            variables.extend(in_place(Path::new(&launch.env["HOME"])));
        }
        if let Some((name, pointer)) =
            PIPED.into_iter().find(|(name, _)| pipe && variables.contains_key(*name))
        {
            launch.secret = variables.remove(name).map(|key| key.to_string_lossy().into_owned());
            variables.insert(pointer.to_owned(), SECRET_FD.to_string().into());
        }
        launch.env.extend(variables);
    }

    pub(super) fn could_pipe(&self) -> bool {
        PIPED.iter().any(|(name, _)| self.variables().contains_key(*name))
    }

    /// The files of credentials that a run must be able to read.
    fn files(&self) -> Vec<PathBuf> {
        let is_file = |name: &str| {
            CLOUD_FILES.iter().any(|file| file.1 == name)
                || name.starts_with("CLAUDE_CODE_CLIENT_")
                || name.ends_with("_FILE")
                || name == "AWS_CA_BUNDLE"
        };
        let named = self
            .variables()
            .into_iter()
            .filter(|(name, _)| is_file(name))
            .map(|(_, path)| PathBuf::from(path));
        named
            .chain(matches!(self, Login::InPlace).then(|| store().join(STORED_LOGIN)))
            .filter(|path| path.is_file())
            .collect()
    }

    /// A stored login is shown as one file in a read-only folder. The CLI cannot take its refresh
    /// lock there, so it never spends the refresh token that it could not save.
    pub(super) fn open(&self, sandbox: &mut Sandbox) {
        if matches!(self, Login::InPlace) {
            sandbox.seal(&store());
            if cfg!(target_os = "macos") {
                sandbox.allow(&user_home().unwrap_or_default().join("Library/Keychains"));
            }
        }
        self.files().iter().for_each(|file| drop(sandbox.allow(file)));
    }

    pub(super) fn add_secrets(&self, secrets: &mut Secrets) {
        self.variables().iter().for_each(|(name, value)| secrets.add_named(name, &value.to_string_lossy()));
        for content in self.files().iter().filter_map(|file| fs::read_up_to(file, 1 << 20).ok()) {
            secrets.add_settings(&String::from_utf8_lossy(&content));
        }
    }

    /// Whether the stored login may be due for renewal. In the Keychain we cannot tell.
    pub(super) fn may_expire(&self) -> bool {
        let expiry = || {
            let stored: serde_json::Value =
                serde_json::from_slice(&fs::read(&store().join(STORED_LOGIN)).ok()?).ok()?;
            stored["claudeAiOauth"]["expiresAt"].as_i64()
        };
        matches!(self, Login::InPlace)
            && expiry().is_none_or(|at| at < jiff::Timestamp::now().as_millisecond() + RENEWAL_WINDOW_MS)
    }
}

fn chosen_store() -> Option<OsString> {
    std::env::var_os(STORE).or_else(|| variable("CLAUDE_CONFIG_DIR")).filter(|store| !store.is_empty())
}

/// The folder in which the CLI keeps its login.
fn store() -> PathBuf {
    let store = chosen_store().map_or_else(|| user_home().unwrap_or_default().join(".claude"), PathBuf::from);
    std::path::absolute(&store).unwrap_or(store)
}

/// Only the credential store is the user's. Settings, history and transcripts stay in the fresh
/// `home`, so not even a crash leaves any behind.
fn in_place(home: &Path) -> Env {
    if !cfg!(target_os = "macos") {
        return Env::from([(STORE.to_owned(), store().into())]);
    }
    // The Keychain is found through HOME, and its entry is named after this exact text.
    Env::from([
        (STORE.to_owned(), chosen_store().unwrap_or_default()),
        ("HOME".to_owned(), user_home().unwrap_or_default().into()),
        ("CLAUDE_CONFIG_DIR".to_owned(), home.join(".claude").into()),
    ])
}
