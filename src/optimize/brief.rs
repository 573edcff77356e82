//! What a search for a better skill or rubric freezes, and the candidates that its ledger adds.

use serde::{Deserialize, Serialize};

use super::files::{self, Files};
use super::pool::{Birth, Move, Pool};
use super::rubric::{self, Rubric};
use super::skill::{Freedom, Skill};
use crate::decision::Score;
use std::path::Path;

use crate::error::Result;
use crate::search::{Brief, Search};
use crate::task::Split;

#[derive(Serialize, Deserialize)]
pub struct Optimization {
    pub target: Target,
    /// The plan's tasks in their order, or for a rubric, the labelled trials.
    pub cases: Vec<Case>,
    /// The most. A later command may raise it.
    pub proposals: usize,
    pub proposer_model: Option<String>,
    pub variants: Vec<Variant>,
    /// How many of the cases of the final batch an earlier search had seen, or been judged on.
    pub used_before: usize,
}

impl Brief for Optimization {
    const COMMAND: &'static str = "optimize";
    type Asked = Move;
    type Found = Found;
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    Body(Skill),
    Description(Skill),
    Rubric(Rubric),
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    /// `None` is every split, for the weaker claim.
    pub split: Option<Split>,
}

#[derive(Serialize, Deserialize)]
pub struct Variant {
    /// As the user named it.
    pub name: String,
    pub files: Files,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    /// In the order of the step's cases.
    Scores(Vec<Score>),
    Proposal(Proposal),
}

#[derive(Serialize, Deserialize)]
pub struct Proposal {
    /// All that may be edited, as the proposer left it.
    pub files: Files,
    /// What it said of its edit.
    pub note: String,
    /// It completes "it ...".
    pub rejected: Option<String>,
}

pub struct Candidate {
    pub birth: Birth,
    pub files: Files,
    pub note: String,
    pub rejected: Option<String>,
}

impl Case {
    pub fn is_in(&self, split: Split) -> bool {
        self.split.is_none_or(|own| own == split)
    }
}

impl Candidate {
    /// What people call the one at this place.
    pub fn name(place: usize) -> String {
        if place == 0 { "original".to_owned() } else { format!("c{place}") }
    }
}

impl Target {
    pub fn kind(&self) -> &'static str {
        match self {
            Target::Body(_) => "body",
            Target::Description(_) => "description",
            Target::Rubric(_) => "rubric",
        }
    }

    pub fn skill(&self) -> Option<&Skill> {
        match self {
            Target::Body(skill) | Target::Description(skill) => Some(skill),
            Target::Rubric(_) => None,
        }
    }

    pub(super) fn rubric(&self) -> Option<&Rubric> {
        if let Target::Rubric(rubric) = self { Some(rubric) } else { None }
    }

    pub fn title(&self) -> String {
        self.skill()
            .map_or("the judge's rubric".to_owned(), |skill| format!("the {} of {}", self.kind(), skill.name))
    }

    /// What one of its cases is.
    pub fn unit(&self) -> &'static str {
        match self {
            Target::Body(_) => "task",
            Target::Description(_) => "query",
            Target::Rubric(_) => "labelled trial",
        }
    }

    /// The one that a variant given as a file takes the place of.
    pub fn main_file(&self) -> &'static str {
        self.skill().map_or(rubric::FILE, |_| crate::export::SKILL_FILE)
    }

    pub fn original(&self) -> Files {
        match self {
            Target::Body(skill) | Target::Description(skill) => files::all_plain(&skill.saved),
            Target::Rubric(rubric) => rubric.original(),
        }
    }

    pub fn may_edit(&self, name: &str) -> bool {
        self.skill().map_or(name == rubric::FILE, |skill| skill.may_edit(name))
    }

    /// The files as a candidate has them. The error completes "it ...". The author may change a description with a body.
    /// `repo` is asked what git ignores.
    pub fn vetted(&self, new: &Files, by_author: bool, repo: Option<&Path>) -> Result<Files, String> {
        if let Some(name) = new.keys().find(|name| !self.may_edit(name)) {
            return Err(format!("has {name}, which may not be edited"));
        } else if new.len() > files::MAX_FILES {
            return Err(format!("has over {} files", files::MAX_FILES));
        }
        self.skill().map_or(Ok(()), |skill| skill.vet_places(new, repo))?;
        match self {
            Target::Body(skill) => skill.vet(new, if by_author { Freedom::Both } else { Freedom::Body })?,
            Target::Description(skill) => skill.vet(new, Freedom::Description)?,
            Target::Rubric(rubric) => return rubric.vet(new),
        }
        Ok(new.clone())
    }
}

impl Optimization {
    /// The places of a split's cases. Where none is named for validation, the training cases stand in.
    pub fn cases_of(&self, split: Split) -> Vec<usize> {
        let is_in = |&case: &usize| self.cases[case].is_in(split);
        match (0..self.cases.len()).filter(is_in).collect::<Vec<_>>() {
            none if none.is_empty() && split == Split::Validation => self.cases_of(Split::Train),
            cases => cases,
        }
    }

    pub fn holds_out(&self) -> bool {
        self.cases.iter().any(|case| case.split.is_some())
    }
}

impl Search<Optimization> {
    /// The original, the variants and then each proposal.
    pub fn candidates(&self) -> Vec<Candidate> {
        let brief = &self.terms.brief;
        let given =
            |birth, files, note: &str| Candidate { birth, files, note: note.to_owned(), rejected: None };
        let variants = brief.variants.iter().map(|own| given(Birth::Variant, own.files.clone(), &own.name));
        let proposals = self.steps().iter().filter_map(|step| match (&step.asked, step.found.as_ref()?) {
            (&Move::Propose { parent, window }, Found::Proposal(Proposal { files, note, rejected })) => {
                Some(Candidate {
                    rejected: rejected.clone(),
                    ..given(Birth::Proposed { parent, window }, files.clone(), note)
                })
            }
            _ => None,
        });
        [given(Birth::Original, brief.target.original(), "")]
            .into_iter()
            .chain(variants)
            .chain(proposals)
            .collect()
    }

    /// Refuses a ledger that names what the search lacks, so that nothing after this can be out of range.
    pub fn pool(&self) -> Result<Pool> {
        let (brief, candidates) = (&self.terms.brief, self.candidates());
        let [train, validation] = [Split::Train, Split::Validation].map(|split| brief.cases_of(split));
        let units = brief.target.rubric().map_or(self.terms.plan.tasks.len(), |rubric| rubric.labelled.len());
        let is_known = |step: &crate::search::Step<Optimization>| match &step.asked {
            Move::Try { candidate, cases, .. } => {
                *candidate < candidates.len() && cases.iter().all(|case| *case < units)
            }
            Move::Propose { parent: one, .. } | Move::Confirm { champion: one } => *one < candidates.len(),
        };
        if train.is_empty() || units != brief.cases.len() || !self.steps().iter().all(is_known) {
            return Err(self.damaged());
        }
        let mut pool = Pool::new(train, validation, brief.proposals, files::bytes(&candidates[0].files));
        for Candidate { birth, files, rejected, .. } in &candidates[1..] {
            pool.add(*birth, rejected.is_none().then(|| files::bytes(files)));
        }
        for step in self.steps() {
            if let (&Move::Try { candidate, part, .. }, Some(Found::Scores(scores))) =
                (&step.asked, &step.found)
            {
                if scores.len() != pool.cases(part).len() || !scores.iter().all(|score| score.is_sound()) {
                    return Err(self.damaged());
                }
                pool.record(candidate, part, scores.iter().map(|score| score.known()).collect());
            }
        }
        Ok(pool)
    }

    /// Once it has one, the search itself is over.
    pub fn champion(&self) -> Option<usize> {
        match self.steps().last()?.asked {
            Move::Confirm { champion } => Some(champion),
            _ => None,
        }
    }
}
