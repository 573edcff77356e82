//! `compare`.

use std::path::Path;
use std::path::PathBuf;

use clap::Args;

use super::values::tolerance;
use super::{Exit, read, resolve};
use crate::analysis::{Across, Baseline, Side, Triggers};
use crate::batch::{Access, Batch};
use crate::error::{Error, Result, refuse};
use crate::plan::Shard;
use crate::process::Interrupts;
use crate::{console, fs, report};

#[derive(Args)]
pub struct CompareFlags {
    /// Before: a batch's folder, its analysis as a file, or a ship gate's expected-baseline.json
    #[arg(value_name = "A")]
    pub a: PathBuf,
    /// After: a batch's folder, or its analysis as a file
    #[arg(value_name = "B")]
    pub b: PathBuf,
    /// The arm to take from each [default: candidate, or else the arm of the headline, or the only one]
    #[arg(long, value_name = "NAME")]
    pub arm: Option<String>,
    /// Fail if a pass rate falls by more than this share, such as 0.05 [default: fail if a loss is shown; 0.05 for a ship gate]
    #[arg(long, visible_alias = "pass-rate-tolerance", value_name = "X", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

async fn side(path: &Path, interrupts: &Interrupts) -> Result<Side> {
    let holds = if path.is_dir() || path.ends_with("report.md") {
        let batch = Batch::open(resolve::stored(Some(path), None)?, Access::Look)?;
        if batch.plan.triggers.is_some() {
            refuse!("{} {}", path.display(), Triggers::NOT_COMPARED);
        } else if batch.plan.shard.is_some() {
            refuse!("{} {}", path.display(), Shard::NOT_COMPARED);
        }
        batch.report(interrupts).await?.analysis.into()
    } else if path.exists() {
        Baseline::read(path)?
    } else {
        refuse!("{} does not exist; name a batch's folder, or a baseline file", path.display());
    };
    Ok(Side { name: path.display().to_string(), holds })
}

pub async fn run(flags: &CompareFlags, interrupts: &Interrupts) -> Result<Exit> {
    let (a, b) = match (side(&flags.a, interrupts).await, side(&flags.b, interrupts).await) {
        (Err(Error::Input(a)), Err(Error::Input(b))) => refuse!("{a}\n{b}"),
        (a, b) => (a?, b?),
    };
    let mut across = Across::of(a, b, flags.arm.as_deref(), flags.tolerance)?;
    if fs::resolve(&flags.a)? == fs::resolve(&flags.b)? {
        across.warnings = vec!["A and B are the same batch, so this shows nothing".to_owned()];
    }
    across.warnings.iter().for_each(console::warn);
    console::result(&if flags.json {
        fs::to_json(&fs::versioned(&across))?
    } else {
        report::across(&across)
    })?;
    Ok(if across.complete { read::by_gates(&across.gates) } else { Exit::Incomplete })
}
