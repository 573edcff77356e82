//! An agent's program: finding it, letting the sandbox run it, and asking it what costs nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Run, Wanted};
use crate::error::{Error, Result, refuse};
use crate::process::{self, Captured, Launch, which};
use crate::secret::Secrets;
use crate::text::one_line;
use crate::world::{Host, Workspace};

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Program {
    pub path: PathBuf,
    /// Arguments before the agent's own.
    pub prefix: Vec<OsString>,
    /// With the program readable.
    pub host: Host,
}

impl Program {
    pub fn find(Wanted { agent, command, host, .. }: Wanted) -> Result<Program> {
        let name = command.first().map_or(Path::new(""), Path::new);
        let Some(path) = which(name) else {
            if name.is_absolute() && name.is_file() {
                refuse!(
                    "{} is not executable; run `chmod +x` on it, or name its interpreter first",
                    name.display()
                );
            }
            refuse!("cannot find a program to run at `{}`; {}", name.display(), agent.kind.how_to_install);
        };
        let (prefix, mut host) = (command.iter().skip(1).cloned().collect::<Vec<_>>(), host.clone());
        let sandbox = Arc::make_mut(&mut host.sandbox);
        sandbox.allow_program(&path);
        // Such as the script after an interpreter.
        prefix
            .iter()
            .map(Path::new)
            .filter(|file| file.is_file())
            .for_each(|file| sandbox.allow_program(file));
        Ok(Program { path, prefix, host })
    }

    /// Whether it is started with no script or other command in between.
    pub fn is_native(&self) -> bool {
        self.prefix.is_empty()
            && crate::fs::read_up_to(&self.path, 2).is_ok_and(|start| !crate::fs::is_script(&start))
    }

    fn with(&self, launch: Launch, args: impl IntoIterator<Item = impl Into<OsString>>) -> Launch {
        Launch {
            args: self.prefix.iter().cloned().chain(args.into_iter().map(Into::into)).collect(),
            ..launch
        }
    }

    /// At the root of an empty world.
    pub fn in_workspace(
        &self,
        workspace: &Workspace,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Launch {
        self.with(workspace.launch(&self.host.sandbox, &self.path, "", None), args)
    }

    /// Where the task starts, with its plugin and variables.
    pub fn in_trial(&self, run: &Run, args: impl IntoIterator<Item = impl Into<OsString>>) -> Launch {
        let mut launch = run.workspace.launch(&self.host.sandbox, &self.path, run.cwd, run.plugin);
        launch.env.extend(run.staging.env.iter().map(|(name, value)| (name.clone(), value.into())));
        self.with(launch, args)
    }

    /// Runs what `launch` gives in a workspace of its own.
    pub async fn probe(
        &self,
        secrets: &Secrets,
        launch: impl FnOnce(&Workspace) -> Result<Launch>,
    ) -> Result<Captured> {
        let workspace = Workspace::temporary(&self.host)?;
        let captured =
            process::capture(&launch(&workspace)?, PROBE_TIMEOUT, 64 << 10, &self.host.interrupts).await;
        let mut captured = captured.map_err(Error::into_input)?;
        captured.stderr.edit(|text| secrets.redact(text));
        Ok(captured)
    }

    /// What a probe of `--version` printed: the line with `sign` in it, if there is one.
    pub fn version(&self, probe: &Captured, sign: &str) -> Result<String> {
        if !probe.ending.succeeded() {
            refuse!(
                "`{} --version` {}; if it needs a file that the sandbox hides, add --allow-read, and for a variable, --pass-env. A wrapper cannot rely on $HOME, which is a fresh folder",
                self.path.display(),
                probe.describe()
            );
        }
        let printed = String::from_utf8_lossy(&probe.stdout);
        Ok(one_line(printed.lines().find(|line| line.contains(sign)).unwrap_or(&printed), 100))
    }
}

/// For a CLI that prints its number and nothing else: adds its signature, which a stand-in's version then lacks.
pub fn signed(version: String, signature: &str) -> String {
    let is_bare = version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains(' ');
    if is_bare { format!("{version} {signature}") } else { version }
}

/// The numbers of the first word that starts with one.
pub fn version_in(text: &str) -> Vec<u32> {
    let word = text.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    word.unwrap_or_default().split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

/// A variable of the user's, unless it is empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
