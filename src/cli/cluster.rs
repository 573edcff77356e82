//! `merge`, and the flags that spread a batch over machines.

use std::path::PathBuf;

use clap::{Args, value_parser};

use super::flags::Flags;
use super::{Exit, judge, read, resolve};
use crate::batch::{Access, Batch};
use crate::cluster::{self, Merged, Submission};
use crate::error::{Error, Result, refuse};
use crate::plan::{MAX_SHARDS, Plan, Shard};
use crate::process::Interrupts;
use crate::store::{State, Store};
use crate::text::{count, usd};
use crate::{console, shell};

const NOT_DIVIDED: [&str; 5] = ["smoke", "ask_me", "check_oracles", "report_only", "regrade"];

#[derive(Args, Clone, Default)]
pub struct ClusterFlags {
    /// Run only the Kth of N parts, from 1, for `merge` to join. It implies --fixed, and caps on money are for all N together
    #[arg(long, value_name = "K/N", help_heading = "Many machines", conflicts_with_all = NOT_DIVIDED)]
    pub shard: Option<Shard>,
    /// Have Slurm run the trials in up to N shards, then merge them. It implies --fixed [default: 4]
    #[arg(long, value_name = "N", help_heading = "Many machines", conflicts_with_all = NOT_DIVIDED, conflicts_with = "shard")]
    #[arg(num_args = 0..=1, default_missing_value = "4", value_parser = value_parser!(u32).range(1..=i64::from(MAX_SHARDS)))]
    pub slurm: Option<u32>,
    /// One option for sbatch, such as --sbatch=--time=2:00:00; may repeat
    #[arg(long, value_name = "OPTION", help_heading = "Many machines", allow_hyphen_values = true, value_parser = option)]
    pub sbatch: Vec<String>,
}

fn option(text: &str) -> Result<String, &'static str> {
    let ours =
        ["--array", "--job-name", "--output", "--chdir", "--wait", "--wrap", "--clusters", "--test-only"];
    match text.split('=').next() {
        // sbatch takes the start of a name for the whole.
        Some(name) if name.len() > 2 && ours.iter().any(|own| own.starts_with(name)) => {
            Err("pairtrial could not follow a job with that option; leave it out")
        }
        Some(name) if name.starts_with("--") && !name.contains(' ') => Ok(text.to_owned()),
        _ => Err("expected one long option with its value, such as --sbatch=--partition=batch"),
    }
}

impl ClusterFlags {
    pub fn divides(&self) -> bool {
        self.shard.is_some() || self.slurm.is_some()
    }

    /// Those that a batch does not keep.
    pub fn to_repeat(&self) -> String {
        let options = self.sbatch.iter().map(|option| format!(" --sbatch={}", shell::quote(option)));
        self.slurm
            .map(|shards| format!(" --slurm {shards}{}", options.collect::<String>()))
            .unwrap_or_default()
    }
}

pub fn submission(flags: &Flags) -> Option<Submission> {
    flags.cluster.slurm.map(|shards| Submission {
        shards,
        options: flags.cluster.sbatch.clone(),
        flags: flags.judge.to_repeat() + if flags.use_login { " --use-login" } else { "" },
    })
}

/// Refuses a batch that cannot be divided as asked.
pub fn vet(flags: &Flags, plan: &Plan) -> Result<()> {
    if flags.cluster.slurm.is_some() && (plan.shard.is_some() || plan.triggers.is_some() || plan.ask_me) {
        refuse!("Slurm cannot run a shard, trigger queries or a batch with --ask-me; leave out --slurm");
    }
    match &plan.shard {
        Some(shard) if plan.planned().next().is_some() && plan.cap().is_some_and(|cap| cap <= 0.0) => {
            refuse!(
                "the part of --max-total-usd that falls to {shard} is less than one run's budget; raise it to {} or more, lower --max-budget-usd, or use fewer shards",
                usd(plan.least_total_usd())
            )
        }
        _ => Ok(()),
    }
}

#[derive(Args)]
pub struct MergeFlags {
    /// The folders of the shards
    #[arg(value_name = "SHARD", required = true)]
    shards: Vec<PathBuf>,
    /// The batch's folder: a new one, or an earlier merge to add to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Print the analysis as JSON
    #[arg(long)]
    json: bool,
}

pub async fn merge(flags: &MergeFlags, interrupts: &Interrupts) -> Result<Exit> {
    let (mut shards, mut problems) = (Vec::<Batch>::new(), Vec::new());
    for folder in &flags.shards {
        match resolve::stored(Some(folder), None).and_then(|store| Batch::open(store, Access::Look)) {
            Ok(shard) if shards.iter().any(|other| other.store.root() == shard.store.root()) => {}
            Ok(shard) => shards.push(shard),
            Err(Error::Input(problem)) => problems.push(problem),
            Err(other) => return Err(other),
        }
    }
    Error::from_problems(problems)?;
    shards.sort_by_key(|shard| shard.plan.shard.as_ref().map(|shard| shard.number));
    let out = Store::at(&flags.out)?;
    let is_own = |store: &Store, plan: &Plan| State::is_own(store.root(), plan);
    let all_own = shards.iter().all(|shard| is_own(&shard.store, &shard.plan))
        && out.plan()?.is_none_or(|plan| is_own(&out, &plan));
    let Merged { batch, missing } = cluster::merge(&shards, out, interrupts)?;
    if all_own {
        judge::vouch_for(&batch);
        let _ = batch.plan.repo.as_ref().map(|repo| State::of(repo)?.set_latest(batch.store.root()));
    }
    let results = batch.report(interrupts).await?;
    let (given, trials) = (count(shards.len(), "shard"), count(results.ledger.records.len(), "trial"));
    console::note(format_args!(
        "merged {given} into {}, which now has {trials}",
        batch.store.root().display()
    ));
    console::result(&read::summary(&results, flags.json)?)?;
    missing.iter().for_each(console::note);
    Ok(if missing.is_empty() { read::exit(&batch, &results) } else { Exit::Incomplete })
}
