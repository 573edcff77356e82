//! The batches that a repository has, and which of them may go.

mod prune;
mod slim;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::prune::{Rule, SHORTEST_PREFIX, remove};
pub use self::slim::Slimming;
use crate::analysis::Trials;
use crate::batch::{Access, Batch};
use crate::error::{Error, Result};
use crate::fs;
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::store::{State, Store};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Running,
    Complete,
    Incomplete,
    Damaged,
    /// From a later release.
    Newer,
}

/// One batch of `batches --json`.
#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub folder: PathBuf,
    pub repo: Option<PathBuf>,
    pub created_at: Option<String>,
    #[serde(serialize_with = "to_the_second")]
    pub last_run_at: Timestamp,
    pub state: Stage,
    /// Why it cannot be read.
    pub problem: Option<String>,
    pub arms: Vec<String>,
    /// That of the headline.
    pub verdict: Option<String>,
    pub trials: Option<Trials>,
    /// The agent's and the judge's, as far as it is known.
    pub spend_usd: Option<f64>,
    pub unknown_runs: Option<usize>,
    pub bytes: u64,
    /// The part of that which is in dependency folders.
    pub dependency_bytes: u64,
    pub latest: bool,
    pub simulated: bool,
    /// Whether the agent did not call itself the real one.
    pub stand_in: bool,
    pub labelled: bool,
    /// Why it is never pruned.
    #[serde(rename = "why_never_pruned")]
    pub not_ours: Option<String>,
    #[serde(skip)]
    store: Store,
    #[serde(skip)]
    home: State,
}

impl Listed {
    /// Whether it is outside its repository's folder of batches, so that its name does not find it.
    pub fn is_elsewhere(&self) -> bool {
        self.folder.parent() != Some(self.home.folder())
    }
}

fn to_the_second<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.0}"))
}

/// What a list shows of an analysis.
#[derive(Deserialize)]
struct Figures {
    complete: bool,
    trials: Trials,
    spend: Spend,
    comparisons: Vec<Headline>,
}

#[derive(Deserialize)]
struct Spend {
    usd: f64,
    #[serde(default)]
    unknown_runs: usize,
    judge: Option<Box<Spend>>,
}

#[derive(Deserialize)]
struct Headline {
    verdict: String,
}

/// Those in a repository's own folder, and its last few elsewhere. The last to be run is first.
pub async fn list(home: &State, interrupts: &Interrupts) -> Result<Vec<Listed>> {
    // A pointer from a later release must not hide the batches themselves.
    let recent = home.recent().unwrap_or_default();
    let folders: IndexSet<PathBuf> = home.folders().chain(recent.iter().cloned()).collect();
    let mut found = Vec::new();
    for folder in folders.iter().filter(|folder| fs::is_real_dir(folder)) {
        if interrupts.raised() {
            return Err(Error::Interrupted);
        }
        let Ok(store) = Store::at(folder) else { continue };
        if store.plan_file().exists() || home.is_usual(folder) && store.was_begun() {
            found.push(describe(store, home, recent.first() == Some(folder), interrupts).await?);
        }
    }
    found.sort_by(|a, b| (b.last_run_at, &a.name).cmp(&(a.last_run_at, &b.name)));
    Ok(found)
}

fn last_run(store: &Store) -> Timestamp {
    store.last_run().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
}

fn not_ours(store: &Store, home: &State) -> Option<String> {
    match home.is_usual(store.root()) {
        true => store.foreign_part(),
        false => Some("its folder is not one that pairtrial chose".to_owned()),
    }
}

fn is_labelled(store: &Store) -> bool {
    store.labels().symlink_metadata().is_ok()
}

async fn describe(store: Store, home: &State, latest: bool, interrupts: &Interrupts) -> Result<Listed> {
    let is_running = store.is_locked() || store.slurm_job().exists();
    let plan = store.existing_plan();
    let figures = match &plan {
        Ok(_) => figures(&store, interrupts).await,
        Err(error) => Err(Error::Input(error.to_string())),
    };
    let (figures, problem) = match figures {
        Ok(figures) => (Some(figures), None),
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => (None, Some(error.to_string()).filter(|_| !is_running)),
    };
    let state = match &figures {
        _ if is_running => Stage::Running,
        Some(figures) if figures.complete => Stage::Complete,
        Some(_) => Stage::Incomplete,
        None if is_newer(&store.plan_file()) => Stage::Newer,
        None => Stage::Damaged,
    };
    let plan = plan.ok();
    let version = store
        .calibrated(plan.as_ref().and_then(|plan| *plan.calibrations().first()?))
        .ok()
        .flatten()
        .and_then(|calibration| calibration.agent_version);
    let simulated = plan.as_ref().is_some_and(|plan| plan.simulated);
    let (spend, size) = (figures.as_ref().map(|figures| &figures.spend), store.size());
    Ok(Listed {
        name: store.root().file_name().unwrap_or_default().to_string_lossy().into_owned(),
        folder: store.root().to_owned(),
        repo: plan.as_ref().and_then(|plan| plan.repo.clone()),
        created_at: plan.as_ref().map(|plan| plan.created_at.clone()),
        last_run_at: last_run(&store),
        state,
        problem,
        arms: plan.iter().flat_map(|plan| &plan.arms).map(|arm| arm.name.clone()).collect(),
        verdict: figures.as_ref().and_then(|figures| Some(figures.comparisons.first()?.verdict.clone())),
        trials: figures.as_ref().map(|figures| figures.trials),
        spend_usd: spend.map(|spend| spend.usd + spend.judge.as_ref().map_or(0.0, |judge| judge.usd)),
        unknown_runs: spend.map(|spend| spend.unknown_runs),
        bytes: size.all,
        dependency_bytes: size.dependencies,
        latest,
        simulated,
        stand_in: plan.zip(version).is_some_and(|(plan, seen)| plan.is_stand_in(&seen)),
        labelled: is_labelled(&store),
        not_ours: not_ours(&store, home),
        store,
        home: home.clone(),
    })
}

/// A newer format is all that `parse` refuses outright.
fn is_newer(plan: &Path) -> bool {
    fs::read(plan).is_ok_and(|bytes| fs::parse::<Plan>(plan, &bytes).is_err())
}

/// From the stored analysis if that is up to date, and otherwise from the records.
async fn figures(store: &Store, interrupts: &Interrupts) -> Result<Figures> {
    let stored = || serde_json::from_slice(&fs::read(&store.analysis()).ok()?).ok();
    if let Some(figures) = store.has_fresh_analysis().then(stored).flatten() {
        return Ok(figures);
    }
    let results = Batch::open(store.clone(), Access::Look)?.report(interrupts).await?;
    serde_json::to_value(&results.analysis)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::Internal(format!("cannot read its analysis: {error}")))
}
