//! `show`, and how any command names a trial.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Exit, resolve};
use crate::batch::{Access, Batch};
use crate::error::{Error, Result, refuse};
use crate::id::TrialId;
use crate::process::Interrupts;
use crate::record::Record;
use crate::report::{Parting, Results, Told, Trial};
use crate::store::Store;
use crate::story::{Detail, Patience, Teller, parting};
use crate::text::{nearest, some_of};
use crate::{console, fs};

#[derive(Args)]
#[command(override_usage = "pairtrial show [OPTIONS] [BATCH] <TASK/ARM/N>")]
pub struct ShowFlags {
    /// TASK/ARM/N after an optional BATCH, or a trial's folder
    #[arg(value_name = "TRIAL", num_args = 1..=2, required = true)]
    trial: Vec<PathBuf>,
    /// The repository whose latest batch to take [default: the enclosing one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Cut no command, output, reply or diff
    #[arg(long)]
    full: bool,
    /// Print one JSON document, uncut
    #[arg(long)]
    json: bool,
}

/// The batch, and the trial in it.
pub fn locate(named: &[PathBuf], repo: Option<&Path>) -> Result<(Store, TrialId)> {
    let (batch, trial) =
        (named.first().filter(|_| named.len() > 1), named.last().cloned().unwrap_or_default());
    if batch.is_none()
        && let Some(record) = fs::load::<Record>(&trial.join("record.json")).map_err(Error::into_input)?
    {
        let folder = fs::resolve(&trial)?;
        return Ok((Store::at(folder.ancestors().nth(4).unwrap_or(&folder))?, record.trial));
    }
    let text = trial.to_string_lossy();
    let parts: Vec<&str> = text.rsplitn(3, '/').collect();
    let (Some(sample), [_, arm, task]) = (parts[0].parse().ok(), &parts[..]) else {
        refuse!(
            "{text} is neither a graded trial's folder nor TASK/ARM/N; if it is a task, try {text}/candidate/1"
        );
    };
    Ok((
        resolve::stored(batch.map(PathBuf::as_path), repo)?,
        TrialId { task: (*task).to_owned(), arm: (*arm).to_owned(), sample },
    ))
}

/// What there is in the place of a trial that the batch lacks.
fn instead(id: &TrialId, results: &Results) -> String {
    let among = |what: &str, word: &str, names: Vec<&str>| match nearest(word, names.iter().copied()) {
        Some(name) => format!("did you mean the {what} `{name}`?"),
        None => format!("its {what}s are {}", some_of(&names)),
    };
    let (plan, trials) = (&results.plan, results.trials());
    if plan.task(&id.task).is_none() {
        return among("task", &id.task, plan.tasks.iter().map(|task| &*task.id).collect());
    } else if plan.arm(&id.arm).is_none() {
        return among("arm", &id.arm, plan.arms.iter().map(|arm| &*arm.name).collect());
    }
    let same = trials.filter(|trial| (&trial.id.task, &trial.id.arm) == (&id.task, &id.arm));
    match &same.map(|trial| trial.id.sample.to_string()).collect::<Vec<_>>()[..] {
        [] => "that task has not run in that arm".to_owned(),
        rounds => format!("the rounds that have run are {}", some_of(rounds)),
    }
}

pub async fn run(flags: &ShowFlags, interrupts: &Interrupts) -> Result<Exit> {
    let (store, id) = locate(&flags.trial, flags.repo.as_deref())?;
    let batch = Batch::open(store, Access::Look)?;
    let results = batch.report(interrupts).await?;
    let Some((trial, task)) = results.trials().find(|trial| *trial.id == id).zip(results.plan.task(&id.task))
    else {
        refuse!("{} has no trial {id}; {}", batch.store.root().display(), instead(&id, &results));
    };
    let whole = flags.full || flags.json;
    let teller = Teller::new(&batch.store, &batch.plan, &results.veil, whole, Patience::new(interrupts));
    let story = teller.tell(&id, trial.record.ok()).await;

    let contenders = &results.contenders()[&*id.task];
    let outline = |record: &Record| (record.trial.clone(), teller.outline(&record.trial).keys);
    let mut keys: BTreeMap<_, _> = contenders.all.iter().map(|contender| outline(contender.record)).collect();
    keys.insert(id.clone(), story.keys.clone());
    let other =
        trial.record.ok().and_then(|record| contenders.counterpart(record, |record| &keys[&record.trial]));
    let other = other.map(|record| (record, teller.outline(&record.trial).cut_to(Detail::TERMINAL)));
    let parting = other.as_ref().map(|(record, theirs)| Parting {
        other: Told { trial: Trial { id: &record.trial, record: Ok(record) }, story: theirs },
        step: parting(&story.keys, &theirs.keys),
    });

    let story = if whole { story } else { story.cut_to(Detail::TERMINAL) };
    let told = Told { trial, story: &story };
    if flags.json {
        return console::result(&fs::to_json(&told.json(parting.as_ref(), &results))?).map(|()| Exit::Done);
    }
    console::result(&told.text(task, parting.as_ref(), &results))?;
    let rest = match (story.cut, whole) {
        (true, false) => "this transcript is cut; --full shows all of it. ",
        (true, true) => "this transcript is too long to hold; stream.jsonl has all of it. ",
        (false, _) => "",
    };
    console::note(format_args!("\n{rest}Its folder: {}", batch.store.trial(&id).path().display()));
    Ok(Exit::Done)
}
