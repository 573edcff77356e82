//! `annotate`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{Exit, resolve, show};
use crate::error::{Error, IoContext, Result, refuse};
use crate::labels::{self, Agreement, Assertion, Dataset, Expected, Label, Source};
use crate::plan::criteria;
use crate::task::Task;
use crate::text::suggest;
use crate::{console, data, fs, id};

#[derive(Args)]
pub struct AnnotateFlags {
    /// A trial's folder, or TASK/ARM/N after an optional BATCH. With --agreement, only an optional BATCH
    #[arg(value_name = "TRIAL", num_args = 0..=2, required_unless_present = "agreement")]
    trial: Vec<PathBuf>,
    /// Whether the trial should pass as a whole
    #[arg(long, value_name = "pass|fail", value_parser = passed)]
    label: Option<bool>,
    /// What it should score, from 0 to 1
    #[arg(long, value_name = "X", value_parser = score)]
    score: Option<f64>,
    /// What one check should say, such as a1=pass or a2=fail:0.25; may repeat
    #[arg(long, value_name = "ID=RESULT", value_parser = assertion)]
    assertion: Vec<Assertion>,
    /// The file of labels [default: labels.json in the batch]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Report how often the judge agrees with the labels, and add none
    #[arg(long, conflicts_with_all = ["label", "score", "assertion"])]
    agreement: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,

    /// The task's file, sought upward from here, to note in the label
    #[arg(long, value_name = "FILE", help_heading = "Provenance")]
    rubric: Option<PathBuf>,
    /// The label's id, which replaces any earlier use of it [default: one for the trial]
    #[arg(long, help_heading = "Provenance", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// Becomes the first tag
    #[arg(long, help_heading = "Provenance", value_parser = ["train", "validation", "test"])]
    split: Option<String>,
    /// May repeat
    #[arg(long, help_heading = "Provenance", value_delimiter = ',')]
    tag: Vec<String>,
    /// Why, for whoever improves the checks
    #[arg(long, value_name = "TEXT", help_heading = "Provenance")]
    feedback: Option<String>,
    /// Who made the label
    #[arg(long, value_name = "NAME", help_heading = "Provenance")]
    annotator: Option<String>,
    /// Who checked it
    #[arg(long, value_name = "NAME", help_heading = "Provenance")]
    reviewer: Option<String>,
    /// `synthetic` if a model or a script made it
    #[arg(long, value_enum, default_value = "human", help_heading = "Provenance")]
    source: Source,
}

fn passed(text: &str) -> Result<bool, &'static str> {
    ["fail", "pass"]
        .iter()
        .position(|word| text.eq_ignore_ascii_case(word))
        .map(|at| at == 1)
        .ok_or("expected pass or fail")
}

fn score(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|score| (0.0..=1.0).contains(score)).ok_or("expected a score from 0 to 1")
}

fn assertion(text: &str) -> Result<Assertion, &'static str> {
    let (id, result) = text.rsplit_once('=').ok_or("expected a check's id, then =pass or =fail")?;
    let (word, number) = result.split_once(':').map_or((result, None), |(word, number)| (word, Some(number)));
    Ok(Assertion {
        id: id.to_owned(),
        passed: passed(word)?,
        score: number.map(score).transpose()?,
        sentence: None,
    })
}

/// Finds the file, which must be this task's if it names one.
fn rubric(named: &Path, task: &Task) -> Result<PathBuf> {
    let here = fs::resolve(Path::new("."))?;
    let Some(path) = here.ancestors().map(|folder| folder.join(named)).find(|path| path.is_file()) else {
        refuse!("--rubric {}: there is no such file here or in a folder above", named.display());
    };
    let bytes =
        fs::read_up_to(&path, data::MAX_BYTES as u64 + 1).at("read", &path).map_err(Error::into_input)?;
    match data::parse(&path.to_string_lossy(), &bytes).map_err(Error::Input)?["id"].as_str() {
        Some(id) if id != task.id => {
            refuse!("--rubric {} is for `{id}`, but the trial is of `{}`", named.display(), task.id)
        }
        _ => fs::resolve(&path),
    }
}

pub fn run(flags: &AnnotateFlags) -> Result<Exit> {
    if flags.agreement {
        return report(flags);
    } else if flags.label.is_none() && flags.score.is_none() && flags.assertion.is_empty() {
        refuse!("say what the trial should have scored, with --label, --score or --assertion");
    }
    let (store, trial) = show::locate(&flags.trial, None)?;
    let (plan, folder) = (store.existing_plan()?, store.trial(&trial));
    let Some(task) = plan.task(&trial.task).filter(|_| folder.record().exists()) else {
        refuse!("{} has no graded trial {trial}; results.json there lists them", store.root().display());
    };
    let checks: Vec<&str> = task.checks.iter().map(|check| check.id.as_str()).collect();
    for (index, Assertion { id, .. }) in flags.assertion.iter().enumerate() {
        if !checks.contains(&id.as_str()) {
            refuse!("--assertion: {} has no check `{id}`; {}", task.id, suggest(id, &checks));
        } else if flags.assertion[..index].iter().any(|other| other.id == *id) {
            refuse!("--assertion names `{id}` twice; keep one");
        }
    }
    let file = fs::resolve(&flags.out.clone().unwrap_or_else(|| store.labels()))?;
    let way_to = |path: &Path| labels::relative(file.parent().unwrap_or(&file), path);
    let mut tags = Vec::new();
    for tag in flags.split.iter().chain(&flags.tag).map(|tag| tag.trim().to_owned()) {
        tags.extend((!tag.is_empty() && !tags.contains(&tag)).then_some(tag));
    }
    let mut assertions = flags.assertion.clone();
    for assertion in &mut assertions {
        assertion.sentence =
            criteria(task).find(|(check, _)| check.id == assertion.id).map(|(_, asked)| asked.text.clone());
    }
    let run_dir = way_to(folder.path());
    let label = Label {
        id: flags.id.clone().unwrap_or_else(|| labels::usual_id(&task.id, &run_dir)),
        run_dir,
        rubric_path: flags
            .rubric
            .as_ref()
            .map(|named| rubric(named, task))
            .transpose()?
            .map(|path| way_to(&path)),
        tags,
        source: flags.source,
        annotator: flags.annotator.clone(),
        reviewer: flags.reviewer.clone(),
        labeled_at: id::now(),
        feedback: flags.feedback.clone(),
        expected: Expected { case_passed: flags.label, case_score: flags.score, assertions },
        others: Default::default(),
    };
    let done = if Dataset::upsert(&file, label.clone())? { "Replaced" } else { "Added" };
    console::result(&match flags.json {
        true => fs::to_json(&fs::versioned(&Dataset { labels: vec![label] }))?,
        false => {
            crate::text::inert(&format!("{done} the label {} for {trial} in {}", label.id, file.display()))
        }
    })?;
    Ok(Exit::Done)
}

fn report(flags: &AnnotateFlags) -> Result<Exit> {
    let file = match &flags.out {
        Some(file) => fs::resolve(file)?,
        None => resolve::stored(flags.trial.first().map(PathBuf::as_path), None)?.labels(),
    };
    let Some(dataset) = Dataset::read(&file)? else {
        refuse!(
            "there are no labels in {}; add one with `pairtrial annotate TASK/ARM/N --assertion ID=pass`",
            file.display()
        );
    };
    let agreement = Agreement::of(&dataset, &file);
    console::result(&if flags.json { fs::to_json(&fs::versioned(&agreement))? } else { agreement.text() })?;
    Ok(Exit::Done)
}
