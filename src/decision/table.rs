//! What is known of two arms' trials.

use crate::design::Measure;
use crate::stats::Tally;
use crate::stats::stratified::Stratum;

/// One trial that has been run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    /// `None` is a missing trial.
    pub passed: Option<bool>,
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
        let side = |side| Some(self.trials(task, side, after, until)?.map(|trial| trial.passed).collect());
        Some(Counts([side(0)?, side(1)?]))
    }

    /// What the scored trials of a task's first `rounds` used, by side. A log needs a value above 0.
    pub(super) fn values(&self, task: usize, rounds: u32, measure: Measure) -> [Vec<f64>; 2] {
        [0, 1].map(|side| {
            let scored =
                self.trials(task, side, 0, rounds).into_iter().flatten().filter(|t| t.passed.is_some());
            scored
                .filter_map(|trial| trial.measures[measure as usize])
                .filter(|v| v.is_normal() && *v > 0.0)
                .collect()
        })
    }
}

/// One task in one arm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub scored: Tally,
    pub missing: u32,
}

impl FromIterator<Option<bool>> for Cell {
    fn from_iter<I: IntoIterator<Item = Option<bool>>>(results: I) -> Cell {
        let mut missing = 0;
        let scored =
            results.into_iter().inspect(|result| missing += u32::from(result.is_none())).flatten().collect();
        Cell { scored, missing }
    }
}

impl Cell {
    /// With every missing trial taken as a pass, or as a failure.
    pub fn filled(self, passing: bool) -> Tally {
        let Cell { scored, missing } = self;
        Tally { passed: scored.passed + if passing { missing } else { 0 }, of: scored.of + missing }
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
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts(pub [Cell; 2]);

impl Counts {
    pub fn scored(self) -> Stratum {
        (self.0[0].scored, self.0[1].scored)
    }

    /// With every missing trial counted against `claim`.
    pub fn against(self, claim: Direction) -> Stratum {
        (self.0[0].filled(claim == Direction::Worse), self.0[1].filled(claim == Direction::Better))
    }

    /// Whether an arm has no scored trial of it.
    pub fn is_unmeasured(self) -> bool {
        self.0.iter().any(|cell| cell.scored.of == 0)
    }

    pub fn missing(self) -> u32 {
        self.0[0].missing + self.0[1].missing
    }
}

impl From<Stratum> for Counts {
    fn from((a, b): Stratum) -> Counts {
        Counts([a, b].map(|scored| Cell { scored, missing: 0 }))
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        let add = |a: Cell, b: Cell| Cell {
            scored: Tally { passed: a.scored.passed + b.scored.passed, of: a.scored.of + b.scored.of },
            missing: a.missing + b.missing,
        };
        all.fold(Counts::default(), |sum, next| Counts([0, 1].map(|side| add(sum.0[side], next.0[side]))))
    }
}

/// Each of `tasks`, with every missing trial counted against `claim`.
pub fn against(tasks: &[Counts], claim: Direction) -> Vec<Stratum> {
    tasks.iter().map(|counts| counts.against(claim)).collect()
}
