//! The judge's sentences as the thing to improve, and the labelled trials that they are measured on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{self, Edits, Files};
use super::reword::reworded;
use crate::error::{Result, refuse};
use crate::id::TrialId;
use crate::labels::{Dataset, Label, Source, Trials};
use crate::plan::criteria;
use crate::record::Mark;
use crate::task::{OutsideRule, Rule, Sourced, Split, Task};
use crate::text::{count, some_of};
use crate::{console, fs};

/// The one file that a proposer edits: each sentence, under the task and check that first have it.
pub const FILE: &str = "rubric.json";
const MAX_SENTENCE_CHARS: usize = 2000;

type Sentences = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub struct Rubric {
    /// Those that may change.
    pub sentences: Sentences,
    /// The files that hold them, as saved, by path in the repository.
    pub saved: Files,
    /// In the order of the search's cases.
    pub labelled: Vec<Labelled>,
    /// What it takes to read those files again.
    pub suites: Vec<PathBuf>,
    pub prompt_var: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Labelled {
    pub id: String,
    pub split: Option<Split>,
    pub source: Source,
    pub batch: PathBuf,
    pub trial: TrialId,
    /// Whether each check should pass. `None` is all the judge's together.
    pub expected: Vec<(Option<String>, bool)>,
    pub feedback: Option<String>,
}

impl Labelled {
    /// The error says why the label is of no use.
    fn of(label: &Label, trials: &mut Trials, tasks: &[Sourced]) -> Result<Labelled, &'static str> {
        let (batch, plan, record) = trials.find(label).ok_or("their trials cannot be read")?;
        let is_same = |task: &&Task| {
            plan.task(&record.trial.task)
                .is_some_and(|old| old.id == task.id && old.trial_difference(task).is_none())
        };
        let task = tasks
            .iter()
            .map(|sourced| &sourced.task)
            .find(is_same)
            .ok_or("their tasks have changed, or are not selected")?;
        let checks = label
            .expected
            .assertions
            .iter()
            .filter_map(|one| Some((Some(one.check_in(task)?.id.clone()), one.passed)));
        // If another check has failed it, the label says nothing of the judge.
        let is_judged = |id: &&str| criteria(task).any(|(check, _)| check.id == *id);
        let rests_on_judge = criteria(task).any(|(check, _)| !check.unscored)
            && record.marked(Mark::Fail).iter().all(is_judged);
        let expected: Vec<_> = checks
            .chain(label.expected.case_passed.filter(|_| rests_on_judge).map(|passed| (None, passed)))
            .collect();
        if expected.is_empty() || !record.valid {
            return Err("they say nothing of what the judge answers");
        }
        Ok(Labelled {
            id: label.id.clone(),
            split: label.tags.first().and_then(|tag| serde_json::from_value(tag.as_str().into()).ok()),
            source: label.source,
            batch: batch.to_owned(),
            trial: record.trial,
            expected,
            feedback: label.feedback.clone(),
        })
    }

    /// The usable labels of a file, one for each trial. The rest are named.
    pub fn read(file: &Path, tasks: &[Sourced]) -> Result<Vec<Labelled>> {
        let Some(dataset) = Dataset::read(file)? else {
            refuse!(
                "there are no labels in {}; add some with `pairtrial annotate`, or name a file with --labels",
                file.display()
            );
        };
        let mut trials = Trials::beside(file);
        let (mut usable, mut left_out) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for label in &dataset.labels {
            match Labelled::of(label, &mut trials, tasks) {
                // Two labels of one trial could fall on both sides of the split.
                Ok(one) => left_out.entry("a later label is of the same trial").or_default().extend(
                    usable.insert((one.batch.clone(), one.trial.clone()), one).map(|earlier| earlier.id),
                ),
                Err(why) => left_out.entry(why).or_default().push(label.id.clone()),
            }
        }
        for (why, ids) in left_out.iter().filter(|(_, ids)| !ids.is_empty()) {
            console::warn(format_args!("left out {}, as {why}: {}", count(ids.len(), "label"), some_of(ids)));
        }
        Ok(usable.into_values().collect())
    }

    fn sentences<'t>(&self, tasks: &'t [Sourced]) -> impl Iterator<Item = &'t str> {
        let all = tasks
            .iter()
            .filter(|sourced| sourced.task.id == self.trial.task)
            .flat_map(|sourced| criteria(&sourced.task));
        all.filter(|(check, _)| {
            self.expected.iter().any(|(id, _)| id.as_ref().map_or(!check.unscored, |id| *id == check.id))
        })
        .map(|(_, criterion)| criterion.text.trim())
    }
}

/// The files in the repository in which a task's sentences may be, as saved.
fn sources(Sourced { source, .. }: &Sourced, root: &Path) -> Files {
    let graders = fs::walk(&Path::new(source).with_file_name("graders"), |_| false).map(|entry| entry.path);
    let read = |file: PathBuf| {
        let (file, limit) = (file.canonicalize().ok()?, files::MAX_FILE_BYTES as u64 + 1);
        Some((
            file.strip_prefix(root).ok()?.to_str()?.to_owned(),
            files::text(fs::read_up_to(&file, limit).ok()?).ok()?,
        ))
    };
    [source.into()].into_iter().chain(graders).filter_map(read).collect()
}

impl Rubric {
    /// A sentence may change only if a trial that will be `tested` has a label for it, and its file can be rewritten.
    pub fn new(labelled: Vec<Labelled>, tested: &[usize], tasks: &[Sourced], root: &Path) -> Result<Rubric> {
        let mut open: BTreeSet<&str> =
            tested.iter().flat_map(|&case| labelled[case].sentences(tasks)).collect();
        let (mut sentences, mut saved, mut fixed) = (Sentences::new(), Files::new(), BTreeMap::new());
        for sourced in tasks {
            let files = sources(sourced, root);
            for (check, criterion) in
                criteria(&sourced.task).filter(|(_, criterion)| open.contains(criterion.text.trim()))
            {
                let (name, sentence) = (format!("{}/{}", sourced.task.id, check.id), criterion.text.trim());
                let holds_it = |(path, text): &(&String, &String)| {
                    reworded(path, &files::plain(text), sentence, "?").is_some()
                };
                match files.iter().find(holds_it) {
                    Some((path, text)) => _ = saved.insert(path.clone(), text.clone()),
                    None => _ = fixed.insert(sentence, name.clone()),
                }
                if !sentences.values().any(|known| known == sentence) {
                    sentences.insert(name, sentence.to_owned());
                }
            }
        }
        open.retain(|sentence| !fixed.contains_key(sentence));
        sentences.retain(|_, sentence| open.contains(&**sentence));
        let why = "is not one whole string in a UTF-8 file of the repository, of 256 KiB at most";
        let fixed = some_of(&Vec::from_iter(fixed.into_values()));
        if sentences.is_empty() {
            refuse!("no labelled sentence can be rewritten, as each {why}: {fixed}");
        } else if !fixed.is_empty() {
            console::warn(format_args!("these keep their sentence, which {why}: {fixed}"));
        }
        Ok(Rubric { sentences, saved, labelled, suites: Vec::new(), prompt_var: None })
    }

    fn file(sentences: &Sentences) -> Files {
        Files::from([(FILE.to_owned(), fs::to_json(sentences).unwrap_or_default())])
    }

    pub fn original(&self) -> Files {
        Rubric::file(&self.sentences)
    }

    /// Gives the files laid out as ours are. The error completes "it ...".
    pub fn vet(&self, new: &Files) -> Result<Files, String> {
        let text = new.get(FILE).ok_or("removes rubric.json")?;
        let mut sentences: Sentences = serde_json::from_str(text)
            .map_err(|why| format!("leaves {FILE} no JSON object of sentences: {why}"))?;
        sentences.values_mut().for_each(|sentence| *sentence = sentence.trim().to_owned());
        let distinct: BTreeSet<_> = sentences.values().collect();
        let is_taken = |(name, new): (&String, &String)| {
            self.sentences.iter().any(|(other, old)| other != name && old == new)
        };
        if !sentences.keys().eq(self.sentences.keys()) {
            return Err(format!("changes the keys of {FILE}"));
        } else if distinct
            .iter()
            .any(|sentence| !(1..=MAX_SENTENCE_CHARS).contains(&sentence.chars().count()))
        {
            return Err(format!("has a sentence that is empty, or over {MAX_SENTENCE_CHARS} characters"));
        } else if distinct.len() < sentences.len() || sentences.iter().any(is_taken) {
            return Err("gives two checks one sentence".to_owned());
        }
        Ok(Rubric::file(&sentences))
    }

    /// Each old sentence that a vetted candidate changes, with the new.
    fn changes(&self, candidate: &Files) -> BTreeMap<&str, String> {
        let new: Sentences =
            candidate.get(FILE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let pairs = new.into_iter().filter_map(|(name, new)| Some((&**self.sentences.get(&name)?, new)));
        pairs.filter(|(old, new)| old != new).collect()
    }

    pub fn reworded(&self, mut task: Task, candidate: &Files) -> Task {
        let changes = self.changes(candidate);
        for check in &mut task.checks {
            if let Rule::Outside(OutsideRule::Judge(criterion)) = &mut check.rule
                && let Some(new) = changes.get(criterion.text.trim())
            {
                criterion.text.clone_from(new);
            }
        }
        task
    }

    pub fn edits(&self, candidate: &Files) -> Edits {
        let (mut new, changes) = (files::all_plain(&self.saved), self.changes(candidate));
        for (path, text) in &mut new {
            for (old, sentence) in &changes {
                *text = reworded(path, text, old, sentence).unwrap_or_else(|| text.clone());
            }
        }
        files::edits(&self.saved, &new)
    }
}
