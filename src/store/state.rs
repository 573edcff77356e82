//! Where batches go when the user names no folder, and which is a repository's latest.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::upkeep::DISCARDED;
use crate::error::{Result, refuse};
use crate::fs::{self, Found, Stored};
use crate::id::{folder_name, sha256, short};
use crate::plan::{Plan, Runner};
use crate::text::head;
use crate::world::user_home;

/// How many batches before the latest are remembered.
const MAX_EARLIER: usize = 9;
const LATEST: &str = "latest.json";

/// What [`State::name_for`] and [`State::batch`] give.
static STATE_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("-[0-9a-f]{8}$").expect("a valid constant"));
static BATCH_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^[0-9a-f]{12}(-[0-9a-f]{4})?(-smoke|-[0-9]+of[0-9]+)?$").expect("a valid constant")
});

/// One repository's folder under the XDG state directory.
#[derive(Clone)]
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

    fn real_root() -> Result<PathBuf> {
        let Some(root) = State::root() else {
            refuse!("neither XDG_STATE_HOME nor HOME is set; name a batch folder with --out");
        };
        fs::resolve(&root)
    }

    pub fn of(repo: &Path) -> Result<State> {
        fs::resolve(&State::real_root()?.join(State::name_for(repo))).map(State)
    }

    /// The same for the searches of one command, which are kept apart from batches.
    pub fn of_searches(repo: &Path, command: &str) -> Result<State> {
        fs::resolve(&State::real_root()?.join(command).join(State::name_for(repo))).map(State)
    }

    /// That of every repository, whether or not it is still there.
    pub fn all() -> Result<Vec<State>> {
        let is_named =
            |entry: &fs::Entry| entry.relative.to_str().is_some_and(|name| STATE_NAME.is_match(name));
        let folders =
            fs::walk(&State::real_root()?, |_| false).filter(|entry| entry.kind.is_dir() && is_named(entry));
        Ok(folders.map(|entry| State(entry.path)).collect())
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Those in it that may be batches. A link is none.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let is_visible = |entry: &fs::Entry| !entry.relative.to_string_lossy().starts_with('.');
        fs::walk(&self.0, |_| false)
            .filter(move |entry| entry.kind.is_dir() && is_visible(entry))
            .map(|entry| entry.path)
    }

    /// Whether [`Self::batch`] could have chosen this real path, with no link on the way from the root.
    pub fn is_usual(&self, batch: &Path) -> bool {
        batch.parent() == Some(&self.0)
            && batch.file_name().and_then(|name| name.to_str()).is_some_and(|name| BATCH_NAME.is_match(name))
            && State::real_root().is_ok_and(|root| self.0.parent() == Some(&root))
    }

    /// Finishes removing what an interrupted prune left.
    pub fn sweep(&self) -> Result<()> {
        let is_left = |entry: &fs::Entry| {
            let token = entry.relative.to_str().and_then(|name| name.strip_prefix(DISCARDED));
            entry.kind.is_dir() && token.is_some_and(|token| self.is_usual(&self.0.join(token)))
        };
        fs::walk(&self.0, |_| false).filter(is_left).try_for_each(|entry| fs::remove(&entry.path))
    }

    /// A folder's name that is readable, and is this project's alone.
    pub fn name_for(project: &Path) -> String {
        let name = folder_name(head(&project.file_name().unwrap_or_default().to_string_lossy(), 16));
        format!("{name}-{}", head(&sha256(project.as_os_str().as_encoded_bytes()), 8))
    }

    /// Named after the plan's hash, so that repeating a command resumes its batch. A rehearsal with
    /// another program, a smoke run or a shard gets a folder of its own.
    pub fn batch(&self, plan: &Plan, smoke: bool) -> PathBuf {
        let program = Some(&plan.runner.program).filter(|program| **program != Runner::default().program);
        let commands = plan.commands().concat().join(" ");
        let named =
            [program.map_or(&[][..], |path| path.as_os_str().as_encoded_bytes()), commands.as_bytes()]
                .concat();
        let program = (!named.is_empty()).then(|| format!("-{}", head(&sha256(named), 4)));
        let part = match &plan.shard {
            Some(shard) => format!("-{}of{}", shard.number, shard.of),
            None if smoke => "-smoke".to_owned(),
            None => String::new(),
        };
        self.0.join(format!("{}{}{part}", short(&plan.hash), program.unwrap_or_default()))
    }

    /// A file whose name covers all in a plan that could start a program or choose an address.
    fn voucher(batch: &Path, plan: &Plan) -> Option<PathBuf> {
        let Runner { program, pass_env, allow_read, use_login, .. } = &plan.runner;
        let url = plan.judge.as_ref().and_then(|judge| judge.url.as_ref());
        let about = (batch, &plan.hash, &plan.created_at, program, pass_env, allow_read, use_login, url);
        let commands = plan.commands().into_iter().map(|words| serde_json::to_string(words).ok());
        let about: Option<String> =
            [serde_json::to_string(&about).ok()].into_iter().chain(commands).collect();
        Some(State::root()?.join("own").join(sha256(about?)))
    }

    /// Notes that this user has run the batch as its plan now stands.
    pub fn vouch_for(batch: &Path, plan: &Plan) -> Result<()> {
        let Some(file) = State::voucher(batch, plan) else { return Ok(()) };
        file.parent().map_or(Ok(()), fs::create_dir)?;
        fs::replace(&file, b"", false)
    }

    /// For a batch that is gone.
    pub fn disown(batch: &Path, plan: &Plan) -> Result<()> {
        State::voucher(batch, plan).map_or(Ok(()), |file| fs::remove(&file))
    }

    /// If not, it may be anyone's, and a regrade must not act on what its plan names.
    pub fn is_own(batch: &Path, plan: &Plan) -> bool {
        State::voucher(batch, plan).is_some_and(|file| file.exists())
    }

    /// The repository's last few batches, newest first.
    pub fn recent(&self) -> Result<Vec<PathBuf>> {
        Ok(match fs::find(&self.0.join(LATEST))? {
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
        fs::save(&self.0.join(LATEST), &Latest { batch: batch.to_owned(), earlier })
    }

    /// Takes a batch that is gone from the recent ones, so that the one before it is the latest.
    pub fn forget(&self, batch: &Path) -> Result<()> {
        let recent = self.recent().unwrap_or_default();
        if !recent.iter().any(|other| other == batch) {
            return Ok(());
        }
        let mut rest = recent.into_iter().filter(|other| other.exists());
        match rest.next() {
            Some(batch) => fs::save(&self.0.join(LATEST), &Latest { batch, earlier: rest.collect() }),
            None => fs::remove(&self.0.join(LATEST)),
        }
    }
}
