//! What a world takes from the machine that it runs on.

use std::env::var_os;
use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::process::{Env, Interrupts, which};

/// The only variables that are inherited, beside `LC_*`, a login's, and those the user passes.
const INHERITED: [&str; 21] = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "USER",
    "LOGNAME",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "JAVA_HOME",
    "DEVELOPER_DIR",
];

/// Version managers put shims on `PATH` that look in the home, which a trial does not share.
const TOOL_HOMES: [(&str, &str); 6] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];

/// To pass one of these would undo the fresh home, or aim git at the user's own repository.
const OURS: [&str; 7] = [
    "HOME",
    "TMPDIR",
    "CLAUDE_CONFIG_DIR",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_CONFIG_GLOBAL",
];

#[derive(Clone)]
pub struct Host {
    pub env: Env,
    pub bash: PathBuf,
    pub interrupts: Interrupts,
}

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

impl Host {
    pub fn new(pass_env: &[String], interrupts: Interrupts) -> Result<Host> {
        let Some(bash) = which(Path::new("bash")) else { refuse!("bash is not on PATH; install it") };
        let all = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut env: Env =
            all.filter(|(name, _)| INHERITED.contains(&name.as_str()) || name.starts_with("LC_")).collect();
        for (name, folder) in TOOL_HOMES {
            let usual =
                || user_home().map(|home| home.join(folder)).filter(|path| path.is_dir()).map(Into::into);
            env.extend(var_os(name).or_else(usual).map(|value| (name.to_owned(), value)));
        }
        for name in pass_env {
            if let Some((name, _)) = name.split_once('=') {
                refuse!("--pass-env takes a name alone; export the variable, then use --pass-env {name}");
            }
            if OURS.contains(&name.as_str()) {
                refuse!("--pass-env {name}: each trial gets its own {name}; leave this flag out");
            }
            let Some(value) = var_os(name) else {
                refuse!("--pass-env {name}: that variable is not set; export it")
            };
            env.insert(name.clone(), value);
        }
        Ok(Host { env, bash, interrupts })
    }
}
