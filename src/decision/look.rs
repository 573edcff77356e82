//! One look at the results: the test, its interval, and the tasks that stand out.

use std::sync::OnceLock;

use super::table::{Counts, Direction, against};
use crate::stats::stratified::{Stratum, Tails, bound, difference, has_partial, least_p, p_alone, score};
use crate::stats::{ALPHA, holm, normal, reaches, sign_flip};

/// Where an interval is moved to when it holds 0 and the test says that it should not.
const JUST_PAST_ZERO: f64 = 1e-9;

/// Every claim here holds with each missing trial counted against it.
#[derive(Clone, Debug)]
pub struct Look {
    pub tasks: Vec<Counts>,
    critical: f64,
    /// The way that the arm leads. `None` is a tie, or a lead that is not safe.
    lead: Option<Direction>,
    /// The test of that lead. It is slow on a large batch, and most looks can do without it.
    tails: OnceLock<Tails>,
}

/// One task's test, corrected for the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flag {
    /// Over scored trials.
    pub p_adjusted: Option<f64>,
    pub shown: Option<Direction>,
}

impl Look {
    pub fn new(tasks: Vec<Counts>, critical: f64) -> Look {
        let leads = |claim: &Direction| {
            difference(&against(&tasks, *claim)).is_some_and(|d| d * claim.sign() > 1e-12)
        };
        Look { lead: Direction::BOTH.into_iter().find(leads), tasks, critical, tails: OnceLock::new() }
    }

    fn tails(&self) -> Option<Tails> {
        self.lead.map(|claim| *self.tails.get_or_init(|| Tails::of(&against(&self.tasks, claim))))
    }

    /// The only look that there will be, so it has all the error to spend.
    pub fn only(tasks: Vec<Counts>) -> Look {
        Look::new(tasks, Look::critical_alone())
    }

    /// The same look at other results.
    pub fn with_tasks(&self, tasks: Vec<Counts>) -> Look {
        Look::new(tasks, self.critical)
    }

    pub(super) fn hold_to(&mut self, critical: f64) {
        self.critical = critical;
    }

    pub(super) fn critical_alone() -> f64 {
        normal::quantile(1.0 - ALPHA / 2.0)
    }

    /// The p at or below which this look gives a verdict.
    pub fn level(&self) -> f64 {
        2.0 * normal::cdf(-self.critical)
    }

    pub fn p_exact(&self) -> f64 {
        self.tails().map_or(1.0, Tails::p_exact)
    }

    /// What decides. With passes and failures there are so few results that the exact p would waste
    /// power, and this is the mid-p. Shares have many, and there the mid-p can err too often.
    pub fn p(&self) -> f64 {
        let partial =
            self.tasks.iter().flat_map(|counts| &counts.0).any(|cell| !cell.scored.partial.is_empty());
        self.tails().map_or(1.0, |tails| if partial { tails.p_exact() } else { tails.p_mid() })
    }

    pub fn shown(&self) -> Option<Direction> {
        let may_show = |&claim: &Direction| {
            self.tails.get().is_some() || reaches(least_p(&against(&self.tasks, claim)), self.level())
        };
        self.lead.filter(may_show).filter(|_| reaches(self.p(), self.level()))
    }

    /// Over scored trials.
    pub fn difference(&self) -> Option<f64> {
        difference(&self.tasks.iter().map(|counts| counts.scored()).collect::<Vec<_>>())
    }

    /// It holds 0 just when nothing is [shown](Self::shown).
    pub fn interval(&self) -> [f64; 2] {
        // How far the arm leads at least, if it leads that way.
        let least = |claim: Direction| {
            let scored = self.difference().map_or(1.0, |difference| difference * claim.sign());
            let end = claim.sign() * bound(&against(&self.tasks, claim), self.critical, -claim.sign());
            let end = end.min(scored);
            if self.shown() == Some(claim) { end.max(JUST_PAST_ZERO) } else { end.min(0.0) }
        };
        // Adding 0 turns -0 into 0.
        [least(Direction::Better), -least(Direction::Worse) + 0.0]
    }

    /// Standard errors by which the arm is beyond `bar`, in the direction of `claim`.
    fn beyond(&self, bar: f64, claim: Direction) -> f64 {
        score(&against(&self.tasks, claim), bar) * claim.sign()
    }

    /// Standard errors by which either arm leads. It is negative if the missing trials could reverse the lead.
    pub(super) fn lead(&self) -> f64 {
        self.beyond(0.0, Direction::Better).max(self.beyond(0.0, Direction::Worse))
    }

    /// Whether the whole interval lies beyond `bar`, without the cost of finding its ends.
    pub(super) fn clears(&self, bar: f64, claim: Direction) -> bool {
        let (shown, by_score) = (self.shown() == Some(claim), || self.beyond(bar, claim) >= self.critical);
        match bar * claim.sign() {
            0.0 => shown,
            ..0.0 => shown || by_score(),
            _ => shown && by_score(),
        }
    }

    pub fn flags(&self) -> Vec<Flag> {
        let scored = corrected(&self.tasks.iter().map(|counts| counts.scored()).collect::<Vec<_>>());
        let mut flags: Vec<Flag> =
            scored.into_iter().map(|p_adjusted| Flag { p_adjusted, shown: None }).collect();
        let low = |p: Option<f64>| p.is_some_and(|p| reaches(p, ALPHA));
        for claim in Direction::BOTH {
            let strata = against(&self.tasks, claim);
            for ((flag, p), stratum) in flags.iter_mut().zip(corrected(&strata)).zip(&strata) {
                let leads = difference(std::slice::from_ref(stratum))
                    .is_some_and(|difference| difference * claim.sign() > 0.0);
                // A lone task is the headline, whose test allows for the looks and so has the last word.
                let agrees = self.tasks.len() > 1 || self.shown() == Some(claim);
                if leads && agrees && low(p) && low(flag.p_adjusted) {
                    flag.shown = Some(claim);
                }
            }
        }
        flags
    }

    /// The sign-flip p, with the task as the unit.
    pub fn p_other_tasks(&self) -> f64 {
        let Some(claim) = self.lead else { return 1.0 };
        let strata = against(&self.tasks, claim);
        // These are passes, where the arms have as many trials.
        let gap = |(a, b): &Stratum| {
            let (n1, n2) = (f64::from(a.size()), f64::from(b.size()));
            2.0 * (a.sum() * n2 - b.sum() * n1) / (n1 + n2)
        };
        // The test needs whole numbers, and its time grows with their sum.
        let all: f64 = strata.iter().map(|stratum| gap(stratum).abs()).sum();
        let scale = if has_partial(&strata) { (20_000.0 / all).floor().clamp(1.0, 840.0) } else { 1.0 };
        sign_flip(&strata.iter().map(|stratum| (scale * gap(stratum)).round() as i64).collect::<Vec<_>>())
    }
}

/// Each task's p, with Holm's correction. A task whose trials all agree tests nothing, so it costs nothing.
fn corrected(strata: &[Stratum]) -> Vec<Option<f64>> {
    let mut p: Vec<Option<f64>> = strata.iter().map(p_alone).collect();
    let varies = |(a, b): &Stratum| {
        a.varies() || b.varies() || a.mean().zip(b.mean()).is_some_and(|(a, b)| (a - b).abs() > 1e-9)
    };
    let family: Vec<&mut f64> =
        p.iter_mut().zip(strata).filter(|(_, s)| varies(s)).flat_map(|(p, _)| p).collect();
    let adjusted = holm(&family.iter().map(|p| **p).collect::<Vec<_>>());
    family.into_iter().zip(adjusted).for_each(|(p, adjusted)| *p = adjusted);
    p
}
