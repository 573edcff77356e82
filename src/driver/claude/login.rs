//! How a run is paid for: which of the user's credentials reach the agent.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::process::Env;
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

pub enum Login {
    /// A key, a token or a cloud account, from the environment.
    Variables { description: String, env: Env },
    /// The user's stored subscription login. It is never copied: a refresh token works once, so
    /// the first copy to refresh would log the others out.
    InPlace,
    /// For the simulated agent.
    None,
}

fn value(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn starting_with(prefixes: &[&str]) -> Env {
    let all = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    all.filter(|(name, value)| !value.is_empty() && prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .collect()
}

impl Login {
    /// The login that the environment holds, if any.
    pub fn from_environment() -> Option<Login> {
        let is_on = |name: &str| value(name).is_some_and(|value| value != "0" && value != "false");
        let &(provider, selector, others) = PROVIDERS.iter().find(|(_, selector, _)| is_on(selector))?;
        let mut env = starting_with(others);
        env.extend(value(selector).map(|value| (selector.to_owned(), value)));
        for (_, name, usual) in CLOUD_FILES.into_iter().filter(|(owner, ..)| *owner == provider) {
            let usual = || user_home().map(|home| home.join(usual)).filter(|file| file.is_file());
            // The agent starts in another folder, where a relative path would miss.
            let file =
                value(name).map(PathBuf::from).or_else(usual).and_then(|file| std::path::absolute(file).ok());
            env.extend(file.map(|file| (name.to_owned(), file.into())));
        }
        let mut description = format!("{provider} ({selector})");
        let token = "CLAUDE_CODE_OAUTH_TOKEN";
        if selector != token && is_on(token) {
            description += &format!("; unset that to pay with {token} instead");
        }
        Some(Login::Variables { description, env })
    }

    pub fn describe(&self) -> &str {
        match self {
            Login::Variables { description, .. } => description,
            Login::InPlace => "your Claude Code login, in place",
            Login::None => "none",
        }
    }

    /// Adds what a run with the fresh `home` needs.
    pub(super) fn apply(&self, env: &mut Env, home: &Path) {
        match self {
            Login::None => return,
            Login::Variables { env: variables, .. } => env.extend(variables.clone()),
            Login::InPlace => env.extend(in_place(home)),
        }
        env.extend(starting_with(&ROUTING));
    }
}

/// Only the credential store, with its refresh lock, is the user's. Settings, history and
/// transcripts stay in the fresh home, so not even a crash leaves any behind.
fn in_place(home: &Path) -> Env {
    const STORE: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
    let chosen =
        std::env::var_os(STORE).or_else(|| value("CLAUDE_CONFIG_DIR")).filter(|store| !store.is_empty());
    let user_home = user_home().unwrap_or_default();
    if cfg!(target_os = "macos") {
        // The Keychain is found through HOME, and its entry is named after this exact text.
        return Env::from([
            (STORE.to_owned(), chosen.unwrap_or_default()),
            ("HOME".to_owned(), user_home.into()),
            ("CLAUDE_CONFIG_DIR".to_owned(), home.join(".claude").into()),
        ]);
    }
    let store = chosen.map_or(user_home.join(".claude"), PathBuf::from);
    Env::from([(STORE.to_owned(), std::path::absolute(&store).unwrap_or(store).into())])
}
