//! The folder of one trial, or of calibration.

use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::fs::{self, Found};
use crate::record::Attempt;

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

    pub fn record(&self) -> PathBuf {
        self.0.join("record.json")
    }

    pub fn answers(&self) -> PathBuf {
        self.0.join("answers.json")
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
