//! How a run of Codex is paid for.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::HOME;
use crate::driver::Payer;
use crate::driver::json::string;
use crate::driver::program::variable;
use crate::error::{Result, refuse};
use crate::fs;
use crate::process::Env;
use crate::secret::Secrets;
use crate::world::{Workspace, user_home};

pub const HOW_TO_LOG_IN: &str = "To get a login, do one of these:
  with an API key: export CODEX_API_KEY or OPENAI_API_KEY, and for a gateway OPENAI_BASE_URL
  with ChatGPT:    run `codex login`, then add --use-login (weaker isolation)";

/// The only variable that the CLI takes a key from.
pub const KEY: &str = "CODEX_API_KEY";
const GATEWAY: &str = "OPENAI_BASE_URL";
/// Which of a key's accounts is billed.
const ACCOUNT: [&str; 2] = ["OPENAI_ORGANIZATION", "OPENAI_PROJECT"];
const FILE: &str = "auth.json";
/// A token with less time left would hardly see one trial through.
const SPARE_SECONDS: i64 = 15 * 60;

pub enum Login {
    Key {
        key: String,
        stored: bool,
        gateway: Option<String>,
    },
    /// An `auth.json` without the user's refresh token. That works once, so a run that used it would log them out.
    ChatGpt(Value),
    None,
}

fn text(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().into_owned())
}

pub fn key_variable() -> Option<&'static str> {
    [KEY, "OPENAI_API_KEY"].into_iter().find(|name| variable(name).is_some())
}

impl Login {
    pub fn of(payer: Payer) -> Result<Login> {
        match (payer, key_variable().and_then(text)) {
            (Payer::Stored, _) => Login::stored(),
            (Payer::Environment, Some(key)) => Login::key(key, false),
            _ => Ok(Login::None),
        }
    }

    fn key(key: String, stored: bool) -> Result<Login> {
        let gateway = text(GATEWAY);
        if gateway.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            refuse!("{GATEWAY} must start with https:// or http://; correct it, or unset it");
        }
        Ok(Login::Key { key, stored, gateway })
    }

    fn stored() -> Result<Login> {
        let home = variable("CODEX_HOME").map(PathBuf::from);
        let file = home.unwrap_or_else(|| user_home().unwrap_or_default().join(".codex")).join(FILE);
        let stored =
            fs::read_up_to(&file, 1 << 20).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let stored: Value = stored.unwrap_or_default();
        let tokens = &stored["tokens"];
        if stored["auth_mode"] != "apikey"
            && let Some(access) = tokens["access_token"].as_str()
        {
            let now = jiff::Timestamp::now();
            if expiry(access).is_some_and(|at| at < now.as_second() + SPARE_SECONDS) {
                refuse!(
                    "the login in {} has run out, or is about to; run `codex login` again",
                    file.display()
                );
            }
            // The mode of an app that renews its own tokens, in which the CLI never tries to.
            return Ok(Login::ChatGpt(json!({
                "auth_mode": "chatgptAuthTokens",
                "tokens": {
                    "id_token": tokens["id_token"], "access_token": access, "refresh_token": "",
                    "account_id": tokens["account_id"],
                },
                "last_refresh": now.to_string(),
            })));
        }
        match string(&stored["OPENAI_API_KEY"]) {
            "" => refuse!(
                "Codex has no login in {}, and one in a keyring cannot be used. {HOW_TO_LOG_IN}",
                file.display()
            ),
            key => Login::key(key.to_owned(), true),
        }
    }

    pub fn is_stored(&self) -> bool {
        matches!(self, Login::ChatGpt(_) | Login::Key { stored: true, .. })
    }

    pub fn gateway(&self) -> Option<&str> {
        if let Login::Key { gateway, .. } = self { gateway.as_deref() } else { None }
    }

    pub fn variables(&self) -> Env {
        let Login::Key { key, .. } = self else { return Env::new() };
        let account = ACCOUNT.into_iter().filter_map(|name| Some((name.to_owned(), variable(name)?)));
        account.chain([(KEY.to_owned(), key.into())]).collect()
    }

    pub fn install(&self, workspace: &Workspace) -> Result<()> {
        let Login::ChatGpt(file) = self else { return Ok(()) };
        workspace.put(&Path::new(HOME).join(FILE), file.to_string())
    }

    pub fn add_secrets(&self, secrets: &mut Secrets) {
        match self {
            Login::Key { key, gateway, .. } => {
                secrets.add_named(KEY, key);
                gateway.iter().for_each(|url| secrets.add_named(GATEWAY, url));
            }
            Login::ChatGpt(file) => {
                for name in ["access_token", "id_token"] {
                    secrets.add_named(name, string(&file["tokens"][name]));
                }
            }
            Login::None => {}
        }
    }
}

/// Of a JSON web token, in seconds since 1970.
fn expiry(token: &str) -> Option<i64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
}
