//! Where batches go when the user names no folder, and which is a repository's latest.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Result, refuse};
use crate::fs::{self, Found, Stored};
use crate::id::{folder_name, sha256, short};
use crate::plan::{Plan, Runner};
use crate::text::head;
use crate::world::user_home;

/// How many batches before the latest are remembered.
const MAX_EARLIER: usize = 9;

/// One repository's folder under the XDG state directory.
pub struct State(PathBuf);

#[derive(Serialize, Deserialize)]
struct Latest {
    batch: PathBuf,
    /// Those before it, newest first.
    #[serde(default)]
    earlier: Vec<PathBuf>,
}

impl Stored for Latest {
    const FORMAT: u32 = 1;
}

impl State {
    /// The folder of every repository's batches.
    pub fn root() -> Option<PathBuf> {
        let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(chosen.or_else(|| Some(user_home()?.join(".local/state")))?.join("pairtrial"))
    }

    pub fn of(repo: &Path) -> Result<State> {
        let Some(root) = State::root() else {
            refuse!("neither XDG_STATE_HOME nor HOME is set; name a batch folder with --out");
        };
        fs::resolve(&root.join(State::name_for(repo))).map(State)
    }

    /// A folder's name that is readable, and is this project's alone.
    pub fn name_for(project: &Path) -> String {
        let name = folder_name(head(&project.file_name().unwrap_or_default().to_string_lossy(), 16));
        format!("{name}-{}", head(&sha256(project.as_os_str().as_encoded_bytes()), 8))
    }

    /// Named after the plan's hash, so that repeating a command resumes its batch. A rehearsal with
    /// another program, or a smoke run, gets a folder of its own.
    pub fn batch(&self, plan: &Plan, smoke: bool) -> PathBuf {
        let program = Some(&plan.runner.program).filter(|program| **program != Runner::default().program);
        let program =
            program.map(|program| format!("-{}", head(&sha256(program.as_os_str().as_encoded_bytes()), 4)));
        self.0.join(format!(
            "{}{}{}",
            short(&plan.hash),
            program.unwrap_or_default(),
            if smoke { "-smoke" } else { "" }
        ))
    }

    /// A file whose name covers all in a plan that could start a program or choose an address.
    fn voucher(batch: &Path, plan: &Plan) -> Option<PathBuf> {
        let Runner { program, pass_env, allow_read, use_login, .. } = &plan.runner;
        let url = plan.judge.as_ref().and_then(|judge| judge.url.as_ref());
        let about = (batch, &plan.hash, &plan.created_at, program, pass_env, allow_read, use_login, url);
        Some(State::root()?.join("own").join(sha256(serde_json::to_string(&about).ok()?)))
    }

    /// Notes that this user has run the batch as its plan now stands.
    pub fn vouch_for(batch: &Path, plan: &Plan) -> Result<()> {
        let Some(file) = State::voucher(batch, plan) else { return Ok(()) };
        file.parent().map_or(Ok(()), fs::create_dir)?;
        fs::replace(&file, b"", false)
    }

    /// If not, it may be anyone's, and a regrade must not act on what its plan names.
    pub fn is_own(batch: &Path, plan: &Plan) -> bool {
        State::voucher(batch, plan).is_some_and(|file| file.exists())
    }

    /// The repository's last few batches, newest first.
    pub fn recent(&self) -> Result<Vec<PathBuf>> {
        Ok(match fs::find(&self.0.join("latest.json"))? {
            Found::Whole(Latest { batch, earlier }) => [batch].into_iter().chain(earlier).collect(),
            Found::Nothing | Found::Damaged(_) => Vec::new(),
        })
    }

    pub fn latest(&self) -> Result<Option<PathBuf>> {
        Ok(self.recent()?.into_iter().next())
    }

    pub fn set_latest(&self, batch: &Path) -> Result<()> {
        fs::create_dir(&self.0)?;
        let earlier = self.recent()?.into_iter().filter(|other| other != batch).take(MAX_EARLIER).collect();
        fs::save(&self.0.join("latest.json"), &Latest { batch: batch.to_owned(), earlier })
    }
}
