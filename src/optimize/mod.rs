//! `optimize` and `apply`: a search for a better skill or rubric, whose champion must then win on cases that the
//! search never saw. `docs/optimize.md` gives the method.

mod apply;
mod brief;
mod files;
mod finding;
mod forecast;
mod hearing;
mod pool;
mod propose;
mod reword;
mod rubric;
mod skill;
mod split;
mod trials;
mod used;
mod variant;

pub use self::apply::apply;
use self::brief::Found;
pub use self::brief::{Candidate, Case, Optimization, Target};
pub use self::finding::Finding;
pub use self::forecast::Forecast;
pub use self::hearing::Exhibit;
pub use self::pool::{Birth, Move, Pool};
use self::pool::{End, Part};
pub use self::rubric::{Labelled, Rubric};
pub use self::skill::Skill;
pub use self::split::{Least, assign};
pub use self::used::times_used;
pub use self::variant::read as variants;
use crate::console;
use crate::decision::Score;
use crate::error::Result;
use crate::search::{Crew, Pause, Search, Step};
use crate::task::Split;
use crate::text::count;

pub const DEFAULT_PROPOSALS: usize = 6;

/// The scores of a step that has ended.
type Tried = Result<Vec<Score>, Pause>;

impl Search<Optimization> {
    /// How many more trials the caps have room for, at the mean cost so far, and the flag of the nearest. Each keeps back
    /// what the whole final batch would take, or half of itself if that is less.
    fn room(&self) -> Option<(usize, &'static str)> {
        let trials = |step: &Step<Optimization>| match &step.asked {
            Move::Try { cases, .. } => cases.len(),
            _ => 1,
        };
        let (spent, so_far) = (self.spent(), self.steps().iter().map(trials).sum::<usize>().max(1) as f64);
        let room = |(cap, used, flag): (Option<f64>, f64, _)| {
            let (cap, each) = (cap?, Some(used / so_far).filter(|each| *each > 0.0)?);
            Some((((cap - used - (self.final_trials() as f64 * each).min(cap / 2.0)) / each) as usize, flag))
        };
        let caps = [
            (self.terms.max_runs.map(|runs| runs as f64), spent.runs as f64, "--max-runs N"),
            (self.cap(), spent.counted_usd, "--max-total-usd DOLLARS"),
            (Some(self.terms.plan.judge_cap()), spent.judge_usd, "--max-judge-usd DOLLARS"),
        ];
        caps.into_iter().filter_map(room).min()
    }

    fn spare_trials(&self) -> usize {
        self.room().map_or(usize::MAX, |(trials, _)| trials)
    }

    /// Why there is no champion, if the search has ended with none.
    fn end_without_champion(&self) -> Result<Option<End>> {
        let is_between_steps = self.under_way().is_none() && self.champion().is_none();
        Ok(self.pool()?.next(self.spare_trials()).err().filter(|_| is_between_steps))
    }

    /// Goes on to the end of the final batch, or until it must pause.
    pub async fn run(&mut self, crew: &mut Crew<'_>) -> Result<Option<Pause>> {
        loop {
            let next = match (self.under_way(), self.pool()?.next(self.spare_trials())) {
                (Some(asked), _) => asked.clone(),
                _ if self.champion().is_some() => return Ok(None),
                (None, Err(End::Budget)) => return Ok(Some(self.out_of_budget())),
                (None, Err(_)) => return Ok(None),
                (None, Ok(next)) => {
                    if matches!(next, Move::Confirm { .. }) {
                        self.terms.brief.used_before = times_used(self);
                        self.freeze()?;
                    }
                    used::note(self, matches!(next, Move::Confirm { .. }));
                    self.begin(next.clone()).map(|()| next)?
                }
            };
            console::note(format_args!("\nstep {}: {}", self.steps().len(), self.describe(&next)));
            let (candidates, is_rubric) = (self.candidates(), self.terms.brief.target.skill().is_none());
            let found = match next {
                Move::Propose { parent, window } => {
                    propose::propose(self, crew, parent, window).await?.map(Found::Proposal)
                }
                Move::Try { candidate, cases, .. } if is_rubric => {
                    let asked: Vec<_> =
                        cases.iter().map(|&case| (case, &candidates[candidate].files)).collect();
                    hearing::hear(self, crew, &asked).await?.map(Found::Scores)
                }
                Move::Try { candidate, cases, .. } => {
                    trials::attempt(self, crew, candidate, &cases).await?.map(Found::Scores)
                }
                Move::Confirm { champion } if is_rubric => {
                    let both = |case| [champion, pool::ORIGINAL].map(|one| (case, &candidates[one].files));
                    let asked: Vec<_> =
                        self.terms.brief.cases_of(Split::Test).into_iter().flat_map(both).collect();
                    hearing::hear(self, crew, &asked).await?.map(Found::Scores)
                }
                // It stays under way: its verdict is read from its batch, which may yet be extended or regraded.
                Move::Confirm { champion } => return trials::confirm(self, crew, champion).await,
            };
            match found {
                Ok(found) => self.end(found)?,
                Err(pause) => return Ok(Some(pause)),
            }
        }
    }

    fn out_of_budget(&self) -> Pause {
        let why = "the budget has no room for another proposal beside a final batch; raise it";
        Pause { cap: self.room().map(|(_, flag)| flag), ..Pause::because(why) }
    }

    fn describe(&self, next: &Move) -> String {
        match *next {
            Move::Try { candidate, part, ref cases } => {
                let kind =
                    if matches!(part, Part::Window(_)) { "training trial" } else { "validation trial" };
                format!("{} of {}", count(cases.len(), kind), Candidate::name(candidate))
            }
            Move::Propose { parent, .. } => {
                format!("a proposal from the failures of {}", Candidate::name(parent))
            }
            Move::Confirm { champion } => {
                format!("the final batch, {} against the original", Candidate::name(champion))
            }
        }
    }
}
