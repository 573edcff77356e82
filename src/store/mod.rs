//! A batch on disk. `docs/batches.md` describes the layout.

mod exports;
mod run_folder;
mod state;
mod upkeep;

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fs2::FileExt;

pub use self::run_folder::RunFolder;
pub use self::state::State;
pub use self::upkeep::Size;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs::{self, Found};
use crate::id::{TrialId, folder_name};
use crate::plan::Plan;
use crate::record::Calibration;

const LOCK: &str = ".lock";
const OTHERS: &str = "others";
const PLAN: &str = "plan.json";

/// The paths of a batch. Write through it only while holding its [`Lock`].
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

/// An exclusive `flock`, which the kernel releases however we end.
pub struct Lock(#[expect(dead_code, reason = "held for its drop")] File);

impl Store {
    pub fn at(folder: &Path) -> Result<Store> {
        fs::resolve(folder).map(|root| Store { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The plan that is here, or `None` if a batch may be created. Any other folder is refused.
    pub fn plan(&self) -> Result<Option<Plan>> {
        let entries = match std::fs::read_dir(&self.root) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            other => other.at("use the folder", &self.root).map_err(Error::into_input)?,
        };
        let (root, path) = (self.root.display(), self.root.join(PLAN));
        match fs::find::<Plan>(&path).map_err(Error::into_input)? {
            Found::Whole(plan) if plan.hash == plan.compute_hash() => Ok(Some(plan)),
            Found::Whole(_) => refuse!("{} was edited after it was frozen; restore it", path.display()),
            Found::Damaged(why) => refuse!(
                "{root} holds a {PLAN} that is damaged or not pairtrial's ({why}); name another folder"
            ),
            Found::Nothing => {
                // A crash before the plan was written can leave these two.
                let ours = |name: &str| name == LOCK || name.starts_with(fs::PARTIAL_PREFIX);
                match entries
                    .flatten()
                    .map(|entry| entry.file_name())
                    .find(|name| !name.to_str().is_some_and(ours))
                {
                    Some(name) => refuse!(
                        "{root} is not a batch and not empty (it holds {}); name another folder",
                        name.display()
                    ),
                    None => Ok(None),
                }
            }
        }
    }

    /// The plan of a batch that must already exist.
    pub fn existing_plan(&self) -> Result<Plan> {
        let plan = if self.root.join(PLAN).exists() { self.plan()? } else { None };
        plan.ok_or_else(|| {
            Error::Input(format!(
                "there is no batch in {}; name the folder that holds its {PLAN}",
                self.root.display()
            ))
        })
    }

    /// Creates the folder if need be, for its owner alone. Ask [`Self::plan`] first.
    pub fn lock(&self) -> Result<Lock> {
        let open = || {
            std::fs::create_dir_all(&self.root)?;
            let file = File::options().create(true).append(true).open(self.root.join(LOCK))?;
            // Fails only for a folder that someone else owns and has shared on purpose.
            let _ = std::fs::set_permissions(&self.root, Permissions::from_mode(0o700));
            Ok(file)
        };
        let file = open().at("write to", &self.root).map_err(Error::into_input)?;
        match file.try_lock_exclusive() {
            Ok(()) => Ok(Lock(file)),
            Err(error) if error.kind() == fs2::lock_contended_error().kind() => {
                refuse!(
                    "{} is locked by another pairtrial; wait for it to finish, or stop it",
                    self.root.display()
                )
            }
            Err(error) => Err(error).at("lock", &self.root).map_err(Error::into_input),
        }
    }

    pub fn save_plan(&self, plan: &Plan) -> Result<()> {
        fs::save(&self.root.join(PLAN), plan)
    }

    pub fn report(&self) -> PathBuf {
        self.root.join("report.md")
    }

    pub fn page(&self) -> PathBuf {
        self.root.join("report.html")
    }

    /// Whether `folder` is really in the batch. In a stranger's, a link could lead to the reader's own files.
    pub fn holds(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| real.is_dir() && real.starts_with(&self.root))
    }

    pub fn analysis(&self) -> PathBuf {
        self.root.join("analysis.json")
    }

    pub fn results(&self) -> PathBuf {
        self.root.join("results.json")
    }

    pub fn integrity(&self) -> PathBuf {
        self.root.join("integrity.json")
    }

    /// `arm` is as in [`Plan::calibration_of`], here and below.
    pub fn calibration(&self, arm: Option<&str>) -> PathBuf {
        match arm {
            None => self.root.join("canary-calibration.json"),
            Some(_) => self.calibration_run(arm).0.with_extension("json"),
        }
    }

    /// The calibration, if it fired and trials may start.
    pub fn calibrated(&self, arm: Option<&str>) -> Result<Option<Calibration>> {
        Ok(fs::load::<Calibration>(&self.calibration(arm))?.filter(|calibration| calibration.passed()))
    }

    /// Takes one that was paid for elsewhere.
    pub fn borrow_calibration(&self, arm: Option<&str>, calibration: Calibration) -> Result<()> {
        self.calibration(arm).parent().map_or(Ok(()), fs::create_dir)?;
        fs::save(&self.calibration(arm), &Calibration { cost_usd: Some(0.0), ..calibration })
    }

    pub fn calibrations(&self) -> PathBuf {
        self.root.join("calibrations")
    }

    pub fn calibration_run(&self, arm: Option<&str>) -> RunFolder {
        RunFolder(match arm {
            None => self.root.join("calibration"),
            Some(arm) => self.calibrations().join(folder_name(arm)),
        })
    }

    /// Where a merge keeps the calibration of a further shard.
    pub fn other_calibration(&self, arm: Option<&str>, other: &Calibration) -> PathBuf {
        self.calibration_run(arm).0.join(OTHERS).join(folder_name(&other.canary)).with_extension("json")
    }

    pub fn other_calibrations(&self, arm: Option<&str>) -> Result<Vec<Calibration>> {
        let files = fs::walk(&self.calibration_run(arm).0.join(OTHERS), |_| false);
        let files = files.filter(|file| file.path.extension().is_some_and(|end| end == "json"));
        files.filter_map(|file| fs::load(&file.path).transpose()).collect()
    }

    /// Holds the job, its logs, and while it runs, its shards.
    pub fn slurm(&self) -> PathBuf {
        self.root.join("slurm")
    }

    /// There from before a job is submitted until its shards have been taken in.
    pub fn slurm_job(&self) -> PathBuf {
        self.slurm().join("job.json")
    }

    /// Where trials live while they run. It is inside the batch so that keeping a world is a rename.
    pub fn live(&self) -> PathBuf {
        self.root.join("live")
    }

    pub fn trial(&self, id: &TrialId) -> RunFolder {
        let below = [folder_name(&id.task), folder_name(&id.arm), id.sample.to_string()];
        RunFolder(self.root.join("runs").join(below.join("/")))
    }

    /// The folders under `runs`, whether or not the plan has such a trial.
    pub fn trial_folders(&self) -> Vec<RunFolder> {
        let depth = |entry: &fs::Entry| entry.relative.components().count();
        let all = fs::walk(&self.root.join("runs"), |entry| depth(entry) < 3);
        all.filter(|entry| entry.kind.is_dir() && depth(entry) == 3)
            .map(|entry| RunFolder(entry.path))
            .collect()
    }
}
