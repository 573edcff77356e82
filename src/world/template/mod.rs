//! A task's world, built once and then copied for each run, wherever a copy is as good as a setup.

mod index;
mod listing;
mod paths;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use regex::Regex;
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use self::listing::Listing;
pub use self::paths::SearchObjects;
use super::{Host, Snapshot, Workspace};
use crate::error::{Error, Result};
use crate::id::sha256;
use crate::task::{Content, Fixture, Task};

/// Of all the templates together, which take at most a tenth of the free disk too.
const MAX_BYTES: u64 = 2 << 30;

/// Signs that a setup differs from one run to the next, hides its path in a digest, or changes something beyond its world.
static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"random|uuid|\b(rand|shuf|mktemp)\b|sort +-(?-i:R)|import secrets",
        r"(^|[\s(`;|&])date\b|\$\{?EPOCH|time\.time|\.now\(",
        r"\b(md5(sum)?|sha\d*sum|cksum|base64|hashlib)\b",
        r"\b(curl|wget|nc|psql|mysql|mongosh|redis-cli|docker|kubectl)\b|/dev/tcp/",
    ];
    Regex::new(&format!("(?i-u){}", signs.join("|"))).expect("a valid constant")
});

struct Template {
    workspace: Workspace,
    listing: Listing,
    snapshot: Snapshot,
}

/// `None` once it is known that each run needs its own setup.
type Slot = OnceCell<Option<Template>>;

/// By the digest of all that a setup starts from. They go when the last copy of this does.
#[derive(Clone, Default)]
pub struct Templates {
    slots: Arc<Mutex<BTreeMap<String, Arc<Slot>>>>,
    bytes: Arc<AtomicU64>,
}

impl Templates {
    fn slots(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Slot>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For when the folder that they were moved to is about to go.
    pub fn forget(&self) {
        self.slots().clear();
        self.bytes.store(0, Ordering::Relaxed);
    }

    /// Moves them all to `folder`, where the copies will be made, as a reflink cannot cross file systems.
    /// One that cannot be moved is built again there.
    pub fn move_to(&self, folder: &Path) {
        self.slots().retain(|_, slot| {
            let Some(Some(template)) = Arc::get_mut(slot).and_then(OnceCell::get_mut) else { return true };
            let moved = template.workspace.move_to(folder).is_ok();
            self.bytes.fetch_sub(if moved { 0 } else { template.listing.bytes }, Ordering::Relaxed);
            moved
        });
    }
}

/// With no sandbox, nothing shows that a setup's effects stay in its workspace.
fn may_reuse(task: &Task, host: &Host) -> bool {
    let is_named = |file: &&Fixture| {
        let name = file.path.rsplit('/').next().unwrap_or_default();
        task.setup.iter().any(|line| line.contains(name))
    };
    let scripts = task.staging.files.iter().filter(is_named).filter_map(|file| match &file.content {
        Content::Text(text) => Some(text),
        Content::Hex(_) => None,
    });
    let is_steady = || !task.setup.iter().chain(scripts).any(|text| UNSTEADY.is_match(text));
    host.sandbox.hides_anything() && task.staging.reuse_world.unwrap_or_else(is_steady)
}

impl Workspace {
    /// Leaves it as the task's setup would, by a copy if that is the same. The inner error is what is wrong with the task.
    pub(super) async fn furnish(&self, task: &Task) -> Result<Result<Snapshot, String>> {
        if !may_reuse(task, self.host()) {
            return self.set_up(task).await;
        }
        let recipe = serde_json::json!([task.setup, task.staging.prepare, task.staging.files, task.cwd]);
        let slot = Arc::clone(self.host().templates.slots().entry(sha256(recipe.to_string())).or_default());
        // A failure is not remembered, so that a retry is one.
        let build = async || self.make_template(task).await.map_err(Err)?.map_err(Ok);
        match slot.get_or_try_init(build).await {
            Ok(Some(template)) if template.listing.is_still_in(template.workspace.root()) => {
                block_in_place(|| self.copy_of(template)).map(Ok)
            }
            Ok(_) => self.set_up(task).await,
            Err(failure) => failure.map(Err),
        }
    }

    async fn make_template(&self, task: &Task) -> Result<Result<Option<Template>, String>> {
        let parent =
            self.root().parent().ok_or_else(|| Error::Internal("a workspace has no parent".to_owned()))?;
        // A workspace that held the cache that holds it would never be dropped.
        let workspace =
            Workspace::create(parent, &Host { templates: Templates::default(), ..self.host().clone() })?;
        let snapshot = match workspace.set_up(task).await? {
            Ok(snapshot) => snapshot,
            Err(why) => return Ok(Err(why)),
        };
        let used = &self.host().templates.bytes;
        let room = MAX_BYTES.min(fs2::available_space(parent).unwrap_or(0) / 10);
        let room = room.saturating_sub(used.load(Ordering::Relaxed));
        let Some(mut listing) = block_in_place(|| Listing::of(workspace.root(), room)) else {
            return Ok(Ok(None));
        };
        if workspace.seen() != self.seen() && !paths::make_movable(&workspace, &mut listing).await? {
            return Ok(Ok(None));
        }
        used.fetch_add(listing.bytes, Ordering::Relaxed);
        Ok(Ok(Some(Template { workspace, listing, snapshot })))
    }

    fn copy_of(&self, Template { workspace, listing, snapshot }: &Template) -> Result<Snapshot> {
        let (mut snapshot, world) = (snapshot.clone(), self.world());
        for rewritten in listing.copy(workspace, self)? {
            snapshot.note(&world, &rewritten);
        }
        Ok(snapshot)
    }
}
