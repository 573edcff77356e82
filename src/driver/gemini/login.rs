//! How a run is paid for: which of the user's credentials reach the agent.

use std::path::{Path, PathBuf};

use crate::driver::Payer;
use crate::driver::program::variable;
use crate::error::{Result, refuse};
use crate::fs;
use crate::process::Env;
use crate::sandbox::Sandbox;
use crate::secret::Secrets;
use crate::world::user_home;

pub const HOW_TO_LOG_IN: &str = "To get a login, do one of these:
  with an API key:       export GEMINI_API_KEY, and for a gateway GOOGLE_GEMINI_BASE_URL
  with Vertex AI:        export GOOGLE_GENAI_USE_VERTEXAI=true, and GOOGLE_API_KEY or else
                         GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION
  with a Google account: sign in with `gemini`, then add --use-login (weaker isolation)
`pairtrial demo` needs no login.";

const KEY: &str = "GEMINI_API_KEY";
const VERTEX: &str = "GOOGLE_GENAI_USE_VERTEXAI";
const VERTEX_KEY: &str = "GOOGLE_API_KEY";
const FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const HEADERS: &str = "GEMINI_CLI_CUSTOM_HEADERS";
/// What the agent's commands are not given.
pub const PRIVATE: [&str; 4] = [KEY, VERTEX_KEY, FILE, HEADERS];

const PROJECT: [&str; 3] = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_QUOTA_PROJECT"];
const LOCATION: &str = "GOOGLE_CLOUD_LOCATION";
/// How requests are sent, with a key or on Vertex.
const MANNER: [&str; 3] = [HEADERS, "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION"];
const BY_KEY: &str = "gemini-api-key";
const BY_ACCOUNT: &str = "oauth-personal";

pub struct Login {
    /// As the CLI's settings name it.
    pub method: &'static str,
    pub variables: Env,
}

fn named(lists: &[&[&str]]) -> Env {
    lists.concat().into_iter().filter_map(|name| Some((name.to_owned(), variable(name)?))).collect()
}

impl Login {
    /// The login that the environment holds, if any, and its description.
    pub fn from_environment() -> Option<(String, Login)> {
        if variable(VERTEX).is_none_or(|value| value != "true") {
            let variables = named(&[&[KEY, "GOOGLE_GEMINI_BASE_URL"], &MANNER]);
            return variable(KEY)
                .map(|_| (format!("an API key ({KEY})"), Login { method: BY_KEY, variables }));
        }
        let mut variables = named(&[&[VERTEX_KEY, LOCATION, "GOOGLE_VERTEX_BASE_URL"], &PROJECT, &MANNER]);
        if variable(VERTEX_KEY).is_none() {
            variable(PROJECT[0]).and(variable(LOCATION))?;
            let usual =
                user_home().map(|home| home.join(".config/gcloud/application_default_credentials.json"));
            let file = variable(FILE).map(PathBuf::from).or(usual.filter(|file| file.is_file()));
            // The agent starts in another folder, where a relative path would miss.
            let file = file.and_then(|file| std::path::absolute(file).ok());
            variables.extend(file.map(|file| (FILE.to_owned(), file.into())));
        }
        Some((format!("Vertex AI ({VERTEX})"), Login { method: "vertex-ai", variables }))
    }

    pub fn of(payer: Payer) -> Result<Login> {
        let nobody = Login { method: BY_KEY, variables: Env::new() };
        match payer {
            Payer::Environment => Ok(Login::from_environment().map_or(nobody, |(_, login)| login)),
            Payer::Stored => Login::stored(),
            Payer::Nobody => Ok(nobody),
        }
    }

    /// The CLI only reads a file that it is given this way, and saves a renewed token in the fresh home.
    fn stored() -> Result<Login> {
        let home = variable("GEMINI_CLI_HOME").map(PathBuf::from).or_else(user_home).unwrap_or_default();
        let file = home.join(".gemini/oauth_creds.json");
        let Some(file) = std::path::absolute(&file).ok().filter(|file| file.is_file()) else {
            refuse!("Gemini CLI has no stored login at {}. {HOW_TO_LOG_IN}", file.display());
        };
        let mut variables = named(&[&PROJECT]);
        variables.insert(FILE.to_owned(), file.into());
        Ok(Login { method: BY_ACCOUNT, variables })
    }

    pub fn is_stored(&self) -> bool {
        self.method == BY_ACCOUNT
    }

    fn file(&self) -> Option<&Path> {
        self.variables.get(FILE).map(Path::new).filter(|file| file.is_file())
    }

    pub fn open(&self, sandbox: &mut Sandbox) {
        self.file().into_iter().for_each(|file| drop(sandbox.allow(file)));
    }

    pub fn add_secrets(&self, secrets: &mut Secrets) {
        // Its value is a word such as `bearer`, though its name is like that of a key.
        let values = self.variables.iter().filter(|(name, _)| !name.ends_with("_MECHANISM"));
        values.for_each(|(name, value)| secrets.add_named(name, &value.to_string_lossy()));
        // The CLI parts its headers with commas.
        if let Some(headers) = self.variables.get(HEADERS) {
            secrets.add_settings(&headers.to_string_lossy().replace(',', "\n"));
        }
        if let Some(content) = self.file().and_then(|file| fs::read_up_to(file, 1 << 20).ok()) {
            secrets.add_settings(&String::from_utf8_lossy(&content));
        }
    }
}
