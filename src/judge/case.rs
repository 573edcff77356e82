//! The questions about one trial, and the grades that its stored votes give.

use std::sync::Arc;

use serde_json::json;

use super::blind;
use super::dossier::{Dossier, Subject};
use crate::id::sha256;
use crate::plan::{JudgeSettings, MAX_IN_ONE_CALL, criteria};
use crate::record::{Answers, Grade, Grades, Mark, Vote};
use crate::task::{Check, Criterion};
use crate::text::some_of;

pub struct Case<'a> {
    /// With the id of each one's check.
    questions: Vec<(&'a str, Question<'a>)>,
}

pub(super) struct Question<'a> {
    /// Of all that its answer depends on.
    pub key: String,
    pub criterion: &'a Criterion,
    pub dossier: Arc<Dossier>,
    majority: usize,
}

impl Question<'_> {
    /// `None` while it needs another vote. Votes that could not change it are never asked for.
    fn grade(&self, answers: &Answers) -> Option<Grade> {
        let most = 2 * self.majority - 1;
        let votes = answers.votes.get(&self.key)?;
        (1..=votes.len().min(most)).find_map(|cast| {
            let (votes, last) = (&votes[..cast], &votes[cast - 1]);
            let agree = votes.iter().filter(|vote| vote.holds == last.holds).count();
            let tally = if most > 1 { format!(" ({agree} of {cast} votes)") } else { String::new() };
            let detail = format!("{}{tally}{}", explain(last), self.cuts());
            match last.holds {
                Some(holds) if agree >= self.majority => Some(Grade::passes_if(holds, detail)),
                _ => (agree >= self.majority || cast == most)
                    .then(|| Grade::new(Mark::Ungraded, format!("the judge could not tell: {detail}"))),
            }
        })
    }

    fn cuts(&self) -> String {
        match &self.dossier.cuts[..] {
            [] => String::new(),
            cuts => format!(" [cut from what the judge saw: {}]", some_of(cuts)),
        }
    }
}

fn explain(vote: &Vote) -> String {
    match &vote.quote {
        Some(quote) => format!("{} Quoted: \"{quote}\"", vote.reason),
        None => vote.reason.clone(),
    }
}

impl<'a> Case<'a> {
    pub fn new(subject: &Subject<'a>, settings: &JudgeSettings) -> Case<'a> {
        let mut dossiers = [None, None];
        let question = |(check, criterion): (&'a Check, &'a Criterion)| {
            let sighted = check.unscored && blind::is_about_skills(&criterion.text, subject);
            let room = settings.input_kb as usize * 1000;
            let dossier: &Arc<Dossier> = dossiers[usize::from(sighted)]
                .get_or_insert_with(|| Arc::new(Dossier::new(subject, sighted, room)));
            let key = json!([settings.identity(), dossier.digest, criterion.text, criterion.context]);
            let (key, majority) = (sha256(key.to_string()), settings.majority(criterion));
            (check.id.as_str(), Question { key, criterion, dossier: Arc::clone(dossier), majority })
        };
        Case { questions: criteria(subject.task).map(question).collect() }
    }

    fn open(&self, answers: &Answers) -> impl Iterator<Item = &Question<'a>> {
        self.questions.iter().map(|(_, question)| question).filter(|q| q.grade(answers).is_none())
    }

    /// The open questions that one call can take, leaving out those with the keys in `failed`.
    pub(super) fn next_call(&self, answers: &Answers, failed: &[&str]) -> Vec<&Question<'a>> {
        let mut call: Vec<&Question> = Vec::new();
        for question in self.open(answers).filter(|question| !failed.contains(&&*question.key)) {
            // What one criterion brings for the judge to read must not sway the others.
            let fits = |other: &&Question| {
                (&other.dossier.digest, &other.criterion.context)
                    == (&question.dossier.digest, &question.criterion.context)
                    && other.key != question.key
            };
            if call.len() < MAX_IN_ONE_CALL && call.iter().all(fits) {
                call.push(question);
            }
        }
        call
    }

    /// Whether a question is open that the judge has not failed on.
    pub fn is_owed(&self, answers: &Answers) -> bool {
        self.open(answers).any(|question| !answers.failures.contains_key(&question.key))
    }

    pub fn has_failed(&self, answers: &Answers) -> bool {
        self.open(answers).any(|question| answers.failures.contains_key(&question.key))
    }

    /// What the judge reads of the trial, for its first criterion.
    pub fn record(&self) -> &str {
        self.questions.first().map_or("", |(_, question)| &question.dossier.text)
    }

    /// Before any negation.
    pub fn grades(&self, answers: &Answers) -> Grades {
        let grade = |question: &Question| {
            question.grade(answers).unwrap_or_else(|| match answers.failures.get(&question.key) {
                Some(why) => Grade::new(Mark::Ungraded, format!("the judge {why}")),
                None => Grade::new(Mark::Ungraded, "the judge has yet to be asked"),
            })
        };
        self.questions.iter().map(|(id, question)| (id.to_string(), grade(question))).collect()
    }
}
