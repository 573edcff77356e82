//! What is known of two arms' trials.

use crate::design::Measure;
use crate::stats::Sample;
use crate::stats::stratified::Stratum;

/// The least and the most that a trial scored, from 0 to 1. They differ if any of it is missing.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Score(pub f64, pub f64);

impl Default for Score {
    fn default() -> Score {
        Score(0.0, 1.0)
    }
}

impl From<Option<bool>> for Score {
    fn from(passed: Option<bool>) -> Score {
        passed.map(f64::from).map_or(Score::default(), |score| Score(score, score))
    }
}

impl Score {
    /// For one that was read from a file.
    pub fn is_sound(self) -> bool {
        0.0 <= self.0 && self.0 <= self.1 && self.1 <= 1.0
    }

    pub fn known(self) -> Option<f64> {
        (self.0 == self.1).then_some(self.0)
    }
}

/// One trial that has been run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    pub score: Score,
    /// In the order of [`Measure::ALL`].
    pub measures: [Option<f64>; 3],
}

/// By task, then side (the arm, and the one it is compared against), then round.
#[derive(Clone, Debug)]
pub struct Table(Vec<[Vec<Option<Trial>>; 2]>);

impl Table {
    pub fn new(tasks: usize) -> Table {
        Table(vec![Default::default(); tasks])
    }

    pub fn set(&mut self, task: usize, side: usize, round: u32, trial: Trial) {
        let (rounds, index) = (&mut self.0[task][side], round as usize - 1);
        rounds.resize(rounds.len().max(index + 1), None);
        rounds[index] = Some(trial);
    }

    /// Puts each side's trial wherever there is none, in the first `rounds` of each task.
    pub(super) fn fill(&mut self, rounds: &[u32], trials: [Trial; 2]) {
        for (sides, &until) in self.0.iter_mut().zip(rounds) {
            for (side, trial) in sides.iter_mut().zip(trials) {
                side.resize(side.len().max(until as usize), None);
                side[..until as usize].iter_mut().for_each(|place| *place = place.or(Some(trial)));
            }
        }
    }

    /// The trials after round `after`, up to `until`, if they have all been run.
    fn trials(
        &self,
        task: usize,
        side: usize,
        after: u32,
        until: u32,
    ) -> Option<impl Iterator<Item = &Trial>> {
        let rounds = self.0[task][side].get(after as usize..until as usize)?;
        rounds.iter().all(Option::is_some).then(|| rounds.iter().flatten())
    }

    /// Of the same trials, on both sides.
    pub(super) fn count(&self, task: usize, after: u32, until: u32) -> Option<Counts> {
        let side = |side| Some(self.trials(task, side, after, until)?.map(|trial| trial.score).collect());
        Some(Counts([side(0)?, side(1)?]))
    }

    /// What the scored trials of a task's first `rounds` used, by side. A log needs a value above 0.
    pub(super) fn values(&self, task: usize, rounds: u32, measure: Measure) -> [Vec<f64>; 2] {
        [0, 1].map(|side| {
            let scored = self
                .trials(task, side, 0, rounds)
                .into_iter()
                .flatten()
                .filter(|t| t.score.known().is_some());
            scored
                .filter_map(|trial| trial.measures[measure as usize])
                .filter(|v| v.is_normal() && *v > 0.0)
                .collect()
        })
    }
}

/// One task in one arm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    pub scored: Sample,
    pub missing: Vec<Score>,
}

impl FromIterator<Score> for Cell {
    fn from_iter<I: IntoIterator<Item = Score>>(scores: I) -> Cell {
        let mut cell = Cell::default();
        for score in scores {
            match score.known() {
                Some(known) => cell.scored.extend([known]),
                None => cell.missing.push(score),
            }
        }
        cell
    }
}

impl Cell {
    /// With all that is missing taken to have passed, or to have failed.
    pub fn filled(&self, passing: bool) -> Sample {
        let mut sample = self.scored.clone();
        sample.extend(self.missing.iter().map(|Score(least, most)| if passing { *most } else { *least }));
        sample
    }

    pub fn scores(&self) -> impl Iterator<Item = Score> {
        self.scored.scores().map(|score| Score(score, score)).chain(self.missing.iter().copied())
    }

    /// Whether no trial has told anything.
    fn is_blank(&self) -> bool {
        self.scored.size() == 0 && self.missing.iter().all(|score| *score == Score::default())
    }
}

/// Which way the arm differs from the one it is compared against.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Better,
    Worse,
}

impl Direction {
    pub const BOTH: [Direction; 2] = [Direction::Better, Direction::Worse];

    pub fn sign(self) -> f64 {
        if self == Direction::Better { 1.0 } else { -1.0 }
    }

    pub fn opposite(self) -> Direction {
        if self == Direction::Better { Direction::Worse } else { Direction::Better }
    }

    pub fn as_str(self) -> &'static str {
        if self == Direction::Better { "better" } else { "worse" }
    }
}

/// One task in both arms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts(pub [Cell; 2]);

impl Counts {
    pub fn scored(&self) -> Stratum {
        (self.0[0].scored.clone(), self.0[1].scored.clone())
    }

    /// With every missing trial counted against `claim`.
    pub fn against(&self, claim: Direction) -> Stratum {
        (self.0[0].filled(claim == Direction::Worse), self.0[1].filled(claim == Direction::Better))
    }

    /// Whether an arm has no scored trial of it.
    pub fn is_unmeasured(&self) -> bool {
        self.0.iter().any(Cell::is_blank)
    }

    pub fn missing(&self) -> [u32; 2] {
        self.0.each_ref().map(|cell| cell.missing.len() as u32)
    }
}

impl From<Stratum> for Counts {
    fn from((a, b): Stratum) -> Counts {
        Counts([a, b].map(|scored| Cell { scored, missing: Vec::new() }))
    }
}

impl Counts {
    /// As if they were one task.
    pub fn pooled(tasks: &[Counts]) -> Counts {
        Counts([0, 1].map(|side| tasks.iter().flat_map(|counts| counts.0[side].scores()).collect()))
    }
}

/// Each of `tasks`, with every missing trial counted against `claim`.
pub fn against(tasks: &[Counts], claim: Direction) -> Vec<Stratum> {
    tasks.iter().map(|counts| counts.against(claim)).collect()
}
