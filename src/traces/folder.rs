//! A run on disk: its snapshots, the manifest that orders them, and its reports.

use std::fs::File;
use std::path::{Path, PathBuf};

use fs2::FileExt;
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::name::{Label, RunId};
use super::read::time;
use super::report::Report;
use super::snapshot::Snapshot;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs::{self, Found, Stored};
use crate::text::{nearest, some_of};

pub struct Folder {
    pub id: RunId,
    pub root: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    run_id: String,
    /// In the order of their latest capture.
    snapshots: Vec<Entry>,
}

impl Stored for Manifest {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Serialize, Deserialize)]
struct Entry {
    label: Label,
    captured_at: String,
}

impl Folder {
    pub fn new(output_dir: &Path, id: RunId) -> Folder {
        Folder { root: output_dir.join(id.as_ref()), id }
    }

    fn manifest_file(&self) -> PathBuf {
        self.root.join("manifest.json")
    }

    fn snapshot_file(&self, label: &Label) -> PathBuf {
        self.root.join("snapshots").join(format!("{label}.json"))
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let manifest = fs::load::<Manifest>(&self.manifest_file()).map_err(Error::into_input)?;
        Ok(manifest.map(|manifest| manifest.snapshots).unwrap_or_default())
    }

    /// In the order of capture.
    pub fn labels(&self) -> Result<Vec<Label>> {
        Ok(self.entries()?.into_iter().map(|entry| entry.label).collect())
    }

    /// Finds what would stop [`Self::save`] before a long read, and writes nothing.
    pub fn vet(&self, label: &Label) -> Result<()> {
        let root = fs::resolve(&self.root)?;
        let nearest = root.ancestors().find(|folder| folder.exists()).unwrap_or(&root);
        if !nearest.is_dir() || access(nearest, AccessFlags::W_OK).is_err() {
            refuse!("{} is not a folder that you can write to; name another --output-dir", nearest.display());
        }
        self.entries()?;
        fs::find::<Snapshot>(&self.snapshot_file(label)).map(drop).map_err(Error::into_input)
    }

    /// Gives the snapshot's path, and whether it replaced another.
    pub fn save(&self, snapshot: &Snapshot) -> Result<(PathBuf, bool)> {
        let (file, lock_file) = (self.snapshot_file(&snapshot.label), self.root.join(".lock"));
        fs::create_dir(&self.root.join("snapshots"))?;
        // Two captures at once must not lose each other's entry.
        let lock = File::options().create(true).append(true).open(&lock_file).at("write", &lock_file)?;
        lock.lock_exclusive().at("lock", &lock_file)?;
        let (mut snapshots, replaced) = (self.entries()?, file.exists());
        snapshots.retain(|entry| entry.label != snapshot.label);
        snapshots.push(Entry { label: snapshot.label.clone(), captured_at: snapshot.captured_at.clone() });
        // The snapshot first, so that the manifest never lists what is not there.
        fs::save(&file, snapshot)?;
        fs::save(&self.manifest_file(), &Manifest { run_id: self.id.as_ref().to_owned(), snapshots })?;
        Ok((file, replaced))
    }

    pub fn save_report(&self, report: &Report) -> Result<PathBuf> {
        let folder = self.root.join("reports");
        let file = folder.join(format!("report-{}.json", time::show(time::now()).replace([':', '.'], "-")));
        fs::create_dir(&folder)?;
        fs::save(&file, report).map(|()| file)
    }

    pub fn snapshot(&self, label: &Label) -> Result<Snapshot> {
        read(&self.snapshot_file(label))
    }

    /// The snapshot that `given` names, as a label of this run or as a file.
    pub fn find(&self, flag: &str, given: &Path) -> Result<Snapshot> {
        let text = given.to_string_lossy();
        let like_path = text.contains('/') || text.ends_with(".json");
        let labelled = text.parse().ok().map(|label| self.snapshot_file(&label)).filter(|file| file.exists());
        match labelled {
            Some(file) if !(like_path && given.is_file()) => return read(&file),
            _ if like_path || given.is_file() => return read(given),
            _ => {}
        }
        let labels = self.labels()?;
        let fix = match nearest(&text, labels.iter().map(Label::as_ref)) {
            Some(label) if label != text => format!("did you mean `{label}`?"),
            _ if labels.is_empty() => {
                "capture it with `pairtrial traces capture`, or check --run-id and --output-dir".to_owned()
            }
            _ => format!("capture it, or choose from {}", some_of(&labels)),
        };
        refuse!("{flag}: {} has no snapshot `{text}`; {fix}", self.root.display())
    }
}

fn read(file: &Path) -> Result<Snapshot> {
    let why = match fs::find::<Snapshot>(file).map_err(Error::into_input)? {
        Found::Whole(snapshot) if snapshot.adds_up() => return Ok(snapshot),
        Found::Whole(_) => "its counts do not add up".to_owned(),
        Found::Damaged(why) => why,
        Found::Nothing => {
            refuse!("there is no snapshot at {}; check the path, or capture it", file.display())
        }
    };
    refuse!(
        "{} is damaged or not a snapshot ({why}); make one from the log with `pairtrial traces capture`",
        file.display()
    )
}
