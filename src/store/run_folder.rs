//! The folder of one trial, or of calibration.

use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::fs::{self, Found};
use crate::id::token;
use crate::record::{Attempt, Evidence};

const ATTEMPTS: &str = "attempts";
const ATTEMPT_FILE: &str = "attempt.json";

#[derive(Clone, Debug)]
pub struct RunFolder(pub(super) PathBuf);

impl RunFolder {
    pub const TRANSCRIPTS: &str = "transcripts";

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn stream(&self) -> PathBuf {
        self.0.join("stream.jsonl")
    }

    pub fn stderr(&self) -> PathBuf {
        self.0.join("stderr.txt")
    }

    pub fn world(&self) -> PathBuf {
        self.0.join("world")
    }

    pub fn transcripts(&self) -> PathBuf {
        self.0.join(Self::TRANSCRIPTS)
    }

    pub fn underway(&self) -> PathBuf {
        self.0.join("underway.json")
    }

    pub fn evidence(&self) -> PathBuf {
        self.0.join("evidence.json")
    }

    /// With what has been dropped from its world since.
    pub fn read_evidence(&self) -> Result<Option<Evidence>> {
        let with_note = |evidence| Ok(Evidence { slimmed: fs::load(&self.slimmed())?, ..evidence });
        fs::load(&self.evidence())?.map(with_note).transpose()
    }

    pub fn record(&self) -> PathBuf {
        self.0.join("record.json")
    }

    pub fn answers(&self) -> PathBuf {
        self.0.join("answers.json")
    }

    pub fn slimmed(&self) -> PathBuf {
        self.0.join("slimmed.json")
    }

    /// What the judge was last sent.
    pub fn judge_input(&self) -> PathBuf {
        self.0.join("judge-input.txt")
    }

    fn attempt(&self, number: usize) -> PathBuf {
        self.0.join(ATTEMPTS).join(number.to_string())
    }

    pub fn attempts(&self) -> Result<Vec<Attempt>> {
        (1..).map_while(|number| fs::load(&self.attempt(number).join(ATTEMPT_FILE)).transpose()).collect()
    }

    /// A place to put together what [`Self::absorb`] will take.
    pub fn staged_in(folder: &Path) -> Result<RunFolder> {
        Ok(RunFolder(folder.join(format!("m{}", token()?))))
    }

    /// Whether a run began here, and has been neither kept nor set aside.
    pub fn is_unsettled(&self) -> bool {
        !self.evidence().exists() && !self.record().exists() && self.stream().exists()
    }

    /// By what each holds.
    fn attempt_digests(&self) -> Vec<Option<String>> {
        let folders = (1..).map(|number| RunFolder(self.attempt(number)));
        let digest = |folder: RunFolder| {
            Some(fs::sha256(&folder.0.join(ATTEMPT_FILE)).ok()? + &fs::sha256(&folder.stream()).ok()?)
        };
        folders.take_while(|folder| folder.0.join(ATTEMPT_FILE).exists()).map(digest).collect()
    }

    /// Copies the attempts of `other` that it does not have yet, so that each is paid for once in the ledger.
    pub fn adopt_attempts(&self, other: &RunFolder, scratch: &Path) -> Result<()> {
        let mut own = self.attempt_digests();
        let mut next = own.len() + 1;
        for (digest, number) in other.attempt_digests().into_iter().zip(1..) {
            if let Some(same) = own.iter().position(|own| *own == digest) {
                own.swap_remove(same);
                continue;
            }
            let (copy, to) = (RunFolder::staged_in(scratch)?, self.attempt(next));
            fs::copy_tree(&other.attempt(number), &copy.0, fs::copy_file)?;
            fs::create_dir(&self.0.join(ATTEMPTS))?;
            fs::remove(&to)?;
            std::fs::rename(&copy.0, &to).at("move", &copy.0)?;
            next += 1;
        }
        Ok(())
    }

    /// Moves `other` here, in the place of all but this folder's attempts. After a crash at
    /// any step, this can be done again.
    pub fn absorb(&self, other: &RunFolder, scratch: &Path) -> Result<()> {
        other.adopt_attempts(self, scratch)?;
        fs::remove(&self.0)?;
        self.0.parent().map_or(Ok(()), fs::create_dir)?;
        std::fs::rename(&other.0, &self.0).at("move", &other.0)
    }

    /// Moves what a run left to `attempts/<k>/`, which clears the way for the next.
    ///
    /// The stream goes last, as it is the sign of a run to set aside. After a crash at any step,
    /// doing this again counts the run once.
    pub fn set_aside(&self, attempt: &Attempt) -> Result<()> {
        fs::remove(&self.underway())?;
        fs::create_dir(&self.0)?;
        // A run whose setup failed has none yet.
        std::fs::File::options().create(true).append(true).open(self.stream()).at("create", self.stream())?;
        let stream = |number: &usize| RunFolder(self.attempt(*number)).stream();
        let to = RunFolder(self.attempt((1..).find(|number| !stream(number).exists()).unwrap_or(1)));
        fs::create_dir(&to.0)?;
        if !matches!(fs::find::<Attempt>(&to.0.join(ATTEMPT_FILE))?, Found::Whole(_)) {
            fs::save(&to.0.join(ATTEMPT_FILE), attempt)?;
        }
        for part in [Self::world, Self::transcripts, Self::stderr, Self::stream] {
            if part(self).exists() {
                fs::remove(&part(&to))?;
                std::fs::rename(part(self), part(&to)).at("move", part(self))?;
            }
        }
        Ok(())
    }
}
