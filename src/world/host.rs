//! What a world takes from the machine that it runs on.

use std::env::var_os;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::prepare::Prepared;
use super::template::Templates;
use crate::error::{Result, refuse};
use crate::process::{Env, Interrupts, which};
use crate::sandbox::{Limits, Rung, Sandbox};
use crate::secret::Secrets;

/// The variables that are inherited, beside `LC_*` and those below.
const INHERITED: [&str; 14] = [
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

/// These are inherited too, and name paths that a program must be able to read.
const PATHS: [&str; 7] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "JAVA_HOME",
    "DEVELOPER_DIR",
];

/// What the user chose about a host.
pub struct Setting {
    pub rung: Rung,
    pub limits: Limits,
    pub pass_env: Vec<String>,
    pub allow_read: Vec<PathBuf>,
    /// What stays hidden, wherever it lies.
    pub sealed: Vec<PathBuf>,
}

impl Setting {
    pub fn plain(rung: Rung) -> Setting {
        Setting {
            rung,
            limits: Limits::default(),
            pass_env: Vec::new(),
            allow_read: Vec::new(),
            sealed: Vec::new(),
        }
    }
}

#[derive(Clone)]
pub struct Host {
    pub sandbox: Arc<Sandbox>,
    pub limits: Limits,
    /// Those among `env`.
    pub secrets: Secrets,
    pub env: Env,
    pub bash: PathBuf,
    pub interrupts: Interrupts,
    pub prepared: Prepared,
    pub templates: Templates,
}

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

impl Host {
    pub fn new(setting: &Setting, interrupts: Interrupts) -> Result<Host> {
        let Some(bash) = which(Path::new("bash")) else { refuse!("bash is not on PATH; install it") };
        let all = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut env: Env = all
            .filter(|(name, _)| {
                INHERITED.contains(&name.as_str())
                    || PATHS.contains(&name.as_str())
                    || name.starts_with("LC_")
            })
            .collect();
        for (name, folder) in TOOL_HOMES {
            let usual =
                || user_home().map(|home| home.join(folder)).filter(|path| path.is_dir()).map(Into::into);
            env.extend(var_os(name).or_else(usual).map(|value| (name.to_owned(), value)));
        }
        for name in &setting.pass_env {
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
        let mut secrets = Secrets::default();
        env.iter().for_each(|(name, value)| secrets.add_named(name, &value.to_string_lossy()));
        Ok(Host {
            sandbox: Arc::new(sandbox(setting, &env, &bash)?),
            limits: setting.limits,
            secrets,
            env,
            bash,
            interrupts,
            prepared: Prepared::default(),
            templates: Templates::default(),
        })
    }
}

fn sandbox(setting: &Setting, env: &Env, bash: &Path) -> Result<Sandbox> {
    let mut sandbox = Sandbox::new(setting.rung, user_home().as_deref());
    if setting.rung == Rung::None {
        return Ok(sandbox);
    }
    let named = PATHS.into_iter().chain(TOOL_HOMES.map(|(name, _)| name));
    named.filter_map(|name| env.get(name)).for_each(|path| drop(sandbox.allow(Path::new(path))));
    env.get("PATH").iter().flat_map(std::env::split_paths).for_each(|folder| sandbox.allow_tools(&folder));
    setting.sealed.iter().for_each(|path| sandbox.seal(path));
    sandbox.allow(bash);
    for path in &setting.allow_read {
        if !path.exists() {
            refuse!("--allow-read {}: there is no such file or folder", path.display());
        } else if sandbox.allow(path).is_none() {
            refuse!(
                "--allow-read {}: your home, the repository, suites and batches stay hidden; name just the part that is needed",
                path.display()
            );
        }
    }
    Ok(sandbox)
}
