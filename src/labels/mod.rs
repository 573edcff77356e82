//! Labels: what a person says that a trial should have scored.

mod agreement;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::agreement::Agreement;
use crate::error::{Error, IoContext, Result, refuse};
use crate::fs::{self, Stored};
use crate::id::sha256;
use crate::plan::{Plan, criteria};
use crate::record::Record;
use crate::store::Store;
use crate::task::{Check, Task};
use crate::text::{decode_file, head};

const MAX_BYTES: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Dataset {
    pub labels: Vec<Label>,
}

impl Stored for Dataset {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    pub id: String,
    /// The trial's folder, relative to the dataset's. So is `rubric_path`.
    pub run_dir: String,
    pub rubric_path: Option<String>,
    /// The split, if there is one, comes first.
    pub tags: Vec<String>,
    pub source: Source,
    pub annotator: Option<String>,
    pub reviewer: Option<String>,
    pub labeled_at: String,
    pub feedback: Option<String>,
    pub expected: Expected,
    /// Whatever a person has added to the file, which must outlast the next label.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Human,
    Synthetic,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Expected {
    pub case_passed: Option<bool>,
    pub case_score: Option<f64>,
    pub assertions: Vec<Assertion>,
}

/// What one check should have said.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assertion {
    pub id: String,
    pub passed: bool,
    pub score: Option<f64>,
    /// What the judge was asked at the time. An imported check's id is its place, which an edit can change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sentence: Option<String>,
}

impl Assertion {
    /// The judge's check that it is about: the one with its sentence, or else with its id.
    pub fn check_in<'t>(&self, task: &'t Task) -> Option<&'t Check> {
        let same = criteria(task).find(|(_, criterion)| Some(&criterion.text) == self.sentence.as_ref());
        same.or_else(|| criteria(task).find(|(check, _)| check.id == self.id)).map(|(check, _)| check)
    }
}

/// Finds the trials that the labels of a file are about.
pub struct Trials {
    folder: PathBuf,
    plans: BTreeMap<PathBuf, Option<Plan>>,
}

impl Trials {
    pub fn beside(file: &Path) -> Trials {
        Trials { folder: file.parent().unwrap_or(file).to_owned(), plans: BTreeMap::new() }
    }

    /// With the folder and plan of its batch.
    pub fn find(&mut self, label: &Label) -> Option<(&Path, &Plan, Record)> {
        let trial = fs::tidy(&self.folder.join(&label.run_dir));
        let batch = trial.ancestors().nth(4)?;
        self.plans
            .entry(batch.to_owned())
            .or_insert_with(|| Store::at(batch).and_then(|store| store.existing_plan()).ok());
        let (batch, plan) = self.plans.get_key_value(batch)?;
        Some((batch, plan.as_ref()?, fs::load(&trial.join("record.json")).ok()??))
    }
}

/// The way from the folder `from` to `to`, with `/`. Both are resolved.
pub fn relative(from: &Path, to: &Path) -> String {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let way =
        from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared));
    way.collect::<PathBuf>().to_string_lossy().into_owned()
}

/// Names a trial's label so that labelling it again replaces that.
pub fn usual_id(task: &str, run_dir: &str) -> String {
    let name =
        format!("{task}-{}-{}", run_dir.rsplit('/').next().unwrap_or_default(), head(&sha256(run_dir), 10));
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

impl Dataset {
    /// People edit these files, so it is read as an editor saves it. `None` if there is none.
    pub fn read(path: &Path) -> Result<Option<Dataset>> {
        let name = path.display();
        let bytes = match fs::read_up_to(path, MAX_BYTES + 1) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            read => read.at("read", path).map_err(Error::into_input)?,
        };
        if bytes.len() as u64 > MAX_BYTES {
            refuse!("{name}: a file of labels can be 64 MiB at most; start another with --out");
        }
        let text = decode_file(&name, &bytes).map_err(Error::Input)?;
        if text.trim().is_empty() {
            return Ok(Some(Dataset::default()));
        }
        match fs::parse::<Dataset>(path, text.as_bytes())? {
            Ok(dataset) => Ok(Some(dataset)),
            Err(why) => {
                refuse!("{name} is not a file of labels ({why}); correct it, or name another with --out")
            }
        }
    }

    /// Adds `label` to the file, in the place of any with its id. True if there was one.
    pub fn upsert(path: &Path, label: Label) -> Result<bool> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir(folder).map_err(Error::into_input)?;
        // Two people may label at once, and the file itself is replaced by rename.
        let _lock = fs::lock_folder(folder)?;
        let mut dataset = Dataset::read(path)?.unwrap_or_default();
        let place = dataset.labels.iter().position(|other| other.id == label.id);
        match place {
            Some(place) => dataset.labels[place] = label,
            None => dataset.labels.push(label),
        }
        fs::save(path, &dataset).map_err(Error::into_input).map(|()| place.is_some())
    }
}
