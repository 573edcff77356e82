//! A task's `prepare` script, which runs once, and the home that it leaves for every trial.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use super::{Host, Workspace};
use crate::error::Result;
use crate::fs;
use crate::task::Task;

const TIMEOUT: Duration = Duration::from_secs(900);

/// Where a script ran, or what went wrong with it.
type Outcome = Result<Workspace, String>;

/// By the digest of a script and its fixtures. The homes go when the last copy of this does.
#[derive(Clone, Default)]
pub struct Prepared(Arc<Mutex<BTreeMap<String, Arc<OnceCell<Outcome>>>>>);

impl Workspace {
    /// Makes its home a copy of the one that `task` prepares, if any. The inner error is what is wrong with the task.
    pub async fn take_prepared_home(&self, task: &Task) -> Result<Result<(), String>> {
        if task.staging.prepare.is_empty() {
            return Ok(Ok(()));
        }
        let recipe = serde_json::json!([task.staging.prepare, task.staging.files, task.cwd]);
        let once = {
            let mut all = self.host().prepared.0.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(all.entry(crate::id::sha256(recipe.to_string())).or_default())
        };
        match once.get_or_try_init(|| prepare(task, self.host())).await? {
            Ok(prepared) => block_in_place(|| self.take("home", &prepared.home(), prepared.seen())).map(Ok),
            Err(why) => Ok(Err(format!("`prepare` of the task {} {why}", task.id))),
        }
    }
}

async fn prepare(task: &Task, host: &Host) -> Result<Outcome> {
    // A workspace that held the cache that holds it would never be dropped.
    let workspace = Workspace::temporary(&Host {
        prepared: Prepared::default(),
        templates: Default::default(),
        ..host.clone()
    })?;
    block_in_place(|| workspace.stage(&task.staging.files).and_then(|()| workspace.make_folder(&task.cwd)))?;
    let ran = workspace.run_script_for(&task.staging.prepare, &task.cwd, TIMEOUT).await?;
    if !ran.ending.succeeded() {
        return Ok(Err(workspace.explain(&ran)));
    } else if workspace.real_folder(Path::new("home")).is_none() {
        return Ok(Err("leaves no home".to_owned()));
    }
    block_in_place(|| fs::remove(&workspace.world().root))?;
    Ok(Ok(workspace))
}
