//! One arm against another. In every pair of numbers, the first is for `arm` and the second for `against`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::figures::TaskFigures;
use crate::decision::{Counts, Direction, Look, Reason};
use crate::design::Measure;
use crate::stats::stratified::{Stratum, difference};
use crate::stats::{Label, Ratio, Tally, fisher};
use crate::task::Scoring;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub arm: String,
    pub against: String,
    /// How many comparisons share its 5%, itself among them. `None` if it has its own, as the headline has.
    pub family: Option<usize>,
    pub verdict: Verdict,
    /// `share` if any task is scored by its share of checks, and otherwise `all`.
    pub scoring: Scoring,
    /// That the figures are over. Until a verdict, those in which both arms have every trial.
    pub rounds: u32,
    /// The mean score of `arm` less that of `against`, as a mean over the tasks that are not guards.
    pub difference: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub p_exact: Option<f64>,
    /// The look that gave the verdict. Its figures are those above, unless rounds were run after it.
    pub decided: Option<Decided>,
    pub noise_control: bool,
    /// Whether the verdict would fall if the losing arm's trials that hit a limit had passed.
    pub rests_on_limits: bool,
    pub other_tasks: Option<OtherTasks>,
    pub ratios: BTreeMap<Measure, Option<Usage>>,
    pub screening: Vec<Screening>,
    pub tasks: Vec<TaskComparison>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    Inconclusive,
    Incomplete,
}

impl Verdict {
    pub fn direction(self) -> Option<Direction> {
        match self {
            Verdict::Better => Some(Direction::Better),
            Verdict::Worse => Some(Direction::Worse),
            Verdict::Inconclusive | Verdict::Incomplete => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Verdict::Better => "better",
            Verdict::Worse => "worse",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Incomplete => "incomplete",
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Decided {
    pub round: u32,
    pub reason: Reason,
    pub difference: f64,
    pub interval: [f64; 2],
    /// A verdict needs it to be `level` or less.
    pub p: f64,
    pub level: f64,
}

/// Whether the difference is broad, with each task as one unit.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct OtherTasks {
    pub units: usize,
    pub gained: usize,
    pub lost: usize,
    pub p: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Usage {
    #[serde(flatten)]
    pub ratio: Ratio,
    /// Trials with no value, or no score.
    pub left_out: usize,
}

/// The fresh trials of a task or suite that had moved.
#[derive(Debug, Serialize)]
pub struct Screening {
    /// `None` is one task alone.
    pub suite: Option<String>,
    pub tasks: Vec<String>,
    pub suspected: Direction,
    /// The trials in which every check passed.
    pub passed: [u32; 2],
    pub of: [u32; 2],
    pub difference: Option<f64>,
    pub p_adjusted: f64,
    pub confirmed: bool,
}

#[derive(Debug, Serialize)]
pub struct TaskComparison {
    pub task: String,
    #[serde(flatten)]
    pub contrast: Contrast,
    pub missing: [u32; 2],
    /// The mean share of checks passed, if that is how it is scored.
    pub share: Option<[Option<f64>; 2]>,
    pub p_adjusted: Option<f64>,
    /// What the corrected test, or else screening, has shown of it.
    pub flag: Option<Direction>,
    pub guard: bool,
    /// Whether either arm's trials of it disagree.
    pub flaky: bool,
    pub checks: Vec<CheckComparison>,
    #[serde(skip)]
    pub counts: Counts,
}

#[derive(Debug, Serialize)]
pub struct CheckComparison {
    pub check: String,
    #[serde(flatten)]
    pub contrast: Contrast,
    pub label: Label,
}

#[derive(Debug, Serialize)]
pub struct Contrast {
    pub passed: [u32; 2],
    pub of: [u32; 2],
    pub p: Option<f64>,
    /// `None` if a side is empty.
    pub pattern: Option<Pattern>,
}

/// What a task or check did in the two arms together. Exploratory, as its test is uncorrected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    AlwaysPasses,
    AlwaysFails,
    Separates,
    Varies,
}

impl Pattern {
    pub fn as_str(self) -> &'static str {
        match self {
            Pattern::AlwaysPasses => "always passes",
            Pattern::AlwaysFails => "always fails",
            Pattern::Separates => "separates the arms",
            Pattern::Varies => "varies",
        }
    }
}

fn is_mixed(tally: Tally) -> bool {
    (1..tally.of).contains(&tally.passed)
}

impl Contrast {
    fn new(a: Tally, b: Tally) -> Contrast {
        let p = fisher(a, b);
        let pattern = p.map(|_| match a.passed + b.passed {
            0 => Pattern::AlwaysFails,
            passes if passes == a.of + b.of => Pattern::AlwaysPasses,
            _ if Label::of(a, b) == Label::Separated => Pattern::Separates,
            // Three rounds cannot reach 0.05, even with every trial on one side.
            _ if !is_mixed(a) && !is_mixed(b) && Label::of(a, b) == Label::Direction => Pattern::Separates,
            _ => Pattern::Varies,
        });
        Contrast { passed: [a.passed, b.passed], of: [a.of, b.of], p, pattern }
    }

    pub fn tallies(&self) -> (Tally, Tally) {
        let side = |index: usize| Tally { passed: self.passed[index], of: self.of[index] };
        (side(0), side(1))
    }
}

impl TaskComparison {
    /// Compares those of `checks` that both sides have.
    pub fn new<'c>(
        task: &str,
        checks: impl Iterator<Item = &'c String>,
        sides: [&TaskFigures; 2],
    ) -> TaskComparison {
        let [arm, against] = sides;
        let check = |id: &String| {
            let (a, b) = (*arm.checks.get(id)?, *against.checks.get(id)?);
            Some(CheckComparison { check: id.clone(), contrast: Contrast::new(a, b), label: Label::of(a, b) })
        };
        let counts = Counts(sides.map(TaskFigures::cell));
        let mut contrast = Contrast::new(arm.all.tally, against.all.tally);
        // A task that never passes whole is not at the floor while some of its checks pass.
        if contrast.pattern == Some(Pattern::AlwaysFails)
            && counts.0.iter().any(|cell| cell.scored.sum() > 0.0)
        {
            contrast.pattern = Some(Pattern::Varies);
        }
        TaskComparison {
            task: task.to_owned(),
            contrast,
            missing: counts.missing(),
            share: arm.scores.as_ref().map(|_| counts.0.each_ref().map(|cell| cell.scored.mean())),
            p_adjusted: None,
            flag: None,
            guard: false,
            flaky: counts.0.iter().any(|cell| cell.scored.varies()),
            checks: checks.filter_map(check).collect(),
            counts,
        }
    }

    pub fn difference(&self) -> Option<f64> {
        difference(&[self.counts.scored()])
    }

    /// With every missing trial counted against the arm.
    pub fn least_difference(&self) -> Option<f64> {
        let [ours, theirs] = &self.counts.0;
        Some(ours.filled(false).mean()? - theirs.filled(true).mean()?)
    }

    /// At 95%, as if it were the only task and this the only look.
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.difference().map(|_| Look::only(vec![self.counts.clone()]).interval())
    }
}

impl Comparison {
    /// With the counts so far, and no verdict.
    pub fn new((arm, against): (&str, &str), rounds: u32, tasks: Vec<TaskComparison>) -> Comparison {
        let strata: Vec<Stratum> =
            tasks.iter().filter(|task| !task.guard).map(|task| task.counts.scored()).collect();
        Comparison {
            arm: arm.to_owned(),
            against: against.to_owned(),
            family: None,
            verdict: Verdict::Incomplete,
            scoring: if tasks.iter().any(|task| task.share.is_some()) {
                Scoring::Share
            } else {
                Scoring::All
            },
            rounds,
            difference: difference(&strata),
            interval: None,
            p_exact: None,
            decided: None,
            noise_control: false,
            rests_on_limits: false,
            other_tasks: None,
            ratios: Measure::ALL.map(|measure| (measure, None)).into(),
            screening: Vec::new(),
            tasks,
        }
    }

    /// The tasks that the verdict is about.
    pub fn headline_tasks(&self) -> impl Iterator<Item = &TaskComparison> {
        self.tasks.iter().filter(|task| !task.guard)
    }

    /// Takes the verdict of `look`, which came after `round`. The other figures are over all the tasks' trials.
    pub fn decide(&mut self, look: &Look, round: u32, reason: Reason) {
        let Some(difference) = look.difference() else { return };
        self.verdict = match look.shown() {
            Some(Direction::Better) => Verdict::Better,
            Some(Direction::Worse) => Verdict::Worse,
            None => Verdict::Inconclusive,
        };
        let (mut interval, p, level) = (look.interval(), look.p(), look.level());
        self.decided = Some(Decided { round, reason, difference, interval, p, level });

        let counts: Vec<Counts> = self.headline_tasks().map(|task| task.counts.clone()).collect();
        let size = |tasks: &[Counts]| tasks.iter().map(|counts| counts.0[0].scores().count()).sum::<usize>();
        let later = (size(&counts) != size(&look.tasks)).then(|| Look::only(counts));
        later.iter().for_each(|later| interval = later.interval());
        let look = later.as_ref().unwrap_or(look);
        (self.interval, self.p_exact) = (Some(interval), Some(look.p_exact()));
        for (task, flag) in self.tasks.iter_mut().filter(|task| !task.guard).zip(look.flags()) {
            task.p_adjusted = flag.p_adjusted;
        }
        let moved = |sign: f64| {
            self.headline_tasks().filter(|t| t.difference().is_some_and(|d| d * sign > 1e-9)).count()
        };
        self.other_tasks = Some(OtherTasks {
            units: look.tasks.len(),
            gained: moved(1.0),
            lost: moved(-1.0),
            p: look.p_other_tasks(),
        });
    }
}
