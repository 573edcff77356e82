//! Which two trials of a task to read side by side.

use std::collections::BTreeMap;

use crate::analysis::{Analysis, score};
use crate::record::{Outcome, Record};
use crate::task::Task;

/// Of the trials of one arm that ended alike, only the first few are considered as a counterpart.
const MOST_ALIKE: usize = 6;

/// The first step at which two trials differ, from 0. `None` if they took the same steps.
pub fn parting(a: &[u32], b: &[u32]) -> Option<usize> {
    (a != b).then(|| shared(a, b))
}

fn shared(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[derive(Clone, Copy)]
pub struct Contender<'r> {
    pub record: &'r Record,
    /// In thousandths. `None` if it is not scored.
    score: Option<u32>,
    /// 2 in the arm of the headline that did better on this task, 1 in its other arm.
    standing: u8,
    /// Whether it is the first of its arm to end as it did.
    pub is_first: bool,
}

/// The trials that stand for all those of one task.
pub struct Contenders<'r> {
    task: &'r Task,
    /// The arms of the headline, with the one that did better first.
    arms: Vec<&'r str>,
    analysis: &'r Analysis,
    pub all: Vec<Contender<'r>>,
}

impl<'r> Contenders<'r> {
    /// `records` are of `task`.
    pub fn of(task: &'r Task, records: &[&'r Record], analysis: &'r Analysis) -> Contenders<'r> {
        let arms = analysis.comparisons.first().map_or_else(Vec::new, |headline| {
            let compared = headline.tasks.iter().find(|compared| compared.task == task.id);
            let lost = compared.and_then(|compared| compared.difference()).is_some_and(|gap| gap < 0.0);
            let (arm, against) = (&*headline.arm, &*headline.against);
            if lost { vec![against, arm] } else { vec![arm, against] }
        });
        let (mut contenders, mut seen) =
            (Contenders { task, arms, analysis, all: Vec::new() }, BTreeMap::new());
        for record in records {
            let contender = contenders.enter(record);
            let alike: &mut usize =
                seen.entry((&record.trial.arm, contender.score, record.outcome)).or_default();
            *alike += 1;
            contenders
                .all
                .extend((*alike <= MOST_ALIKE).then_some(Contender { is_first: *alike == 1, ..contender }));
        }
        contenders
    }

    fn enter(&self, record: &'r Record) -> Contender<'r> {
        let place = self.arms.iter().position(|arm| *arm == record.trial.arm);
        Contender {
            record,
            score: score(self.task, record).known().map(|score| (score * 1000.0) as u32),
            standing: place.map_or(0, |place| 2 - place as u8),
            is_first: false,
        }
    }

    /// The trial to open a task at: one that did best.
    pub fn best(&self) -> Option<&'r Record> {
        self.all.iter().rev().max_by_key(|one| (one.score, one.standing)).map(|one| one.record)
    }

    /// The trial that ended least like `record`, in another arm if there is one. Among those, the one that
    /// went the same way for longest, since what they did before they parted cannot be the cause.
    pub fn counterpart<'k>(
        &self,
        record: &'r Record,
        keys: impl Fn(&Record) -> &'k [u32],
    ) -> Option<&'r Record> {
        let own = self.enter(record);
        let is_compared = |other: &str| {
            let mut pairs = self.analysis.comparisons.iter().map(|pair| [&*pair.arm, &*pair.against]);
            pairs.any(|pair| pair.contains(&&*record.trial.arm) && pair.contains(&other))
        };
        let rank = |other: &&Contender| {
            (
                is_compared(&other.record.trial.arm),
                other.score.map(|score| score.abs_diff(own.score.unwrap_or(0))),
                other.record.trial.arm != record.trial.arm,
                other.standing > 0,
                other.record.outcome == Outcome::Graded,
                shared(keys(record), keys(other.record)),
                other.is_first,
            )
        };
        let others = self.all.iter().rev().filter(|other| other.record.trial != record.trial);
        others.max_by_key(rank).map(|other| other.record)
    }
}
