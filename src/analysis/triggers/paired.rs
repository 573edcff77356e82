//! Candidate against base, query by query. `docs/triggers.md` says what each figure claims.
//!
//! A description is written for the queries that nobody has listed, so a verdict counts each query once,
//! however often it ran. A loss needs only to be shown on the queries that were listed.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::analysis::Verdict;
use crate::decision::{Direction, Ruling};
use crate::plan::{BASE, CANDIDATE};
use crate::stats::stratified::{Stratum, Tails};
use crate::stats::{ALPHA, FEWEST_UNITS, Tally, holm, mean, normal, reaches, sign_flip};

/// The runs that went as they should, of those that were no error: in candidate, then in base.
#[derive(Clone, Copy)]
pub(super) struct Sides(pub [Tally; 2]);

impl Sides {
    pub fn gain(self) -> Option<f64> {
        let [ours, theirs] = self.0.map(|t| (t.of > 0).then(|| f64::from(t.passed) / f64::from(t.of)));
        Some(ours? - theirs?)
    }
}

/// One query.
#[derive(Clone, Copy)]
pub(super) struct Unit<'a> {
    pub skill: &'a str,
    pub should_trigger: bool,
    /// The runs in each arm, errors included.
    pub rounds: u32,
    pub sides: Sides,
}

impl Unit<'_> {
    /// With each error counted against a claim that the candidate is `claim`.
    fn against(&self, claim: Direction) -> [Tally; 2] {
        let helped = usize::from(claim == Direction::Better);
        [0, 1].map(|side| {
            let Tally { passed, of } = self.sides.0[side];
            Tally { passed: passed + if side == helped { self.rounds - of } else { 0 }, of: self.rounds }
        })
    }

    /// In runs.
    fn lead(&self, claim: Direction) -> i64 {
        let [ours, theirs] = self.against(claim);
        i64::from(ours.passed) - i64::from(theirs.passed)
    }
}

/// The queries of one kind, of one skill or of all.
struct Set<'a>(Vec<Unit<'a>>);

impl Set<'_> {
    fn leads(&self, claim: Direction) -> Vec<i64> {
        self.0.iter().map(|unit| unit.lead(claim)).collect()
    }

    /// The same, as shares of each query's runs.
    fn gains(&self, claim: Direction) -> Vec<f64> {
        self.0.iter().map(|unit| unit.lead(claim) as f64 / f64::from(unit.rounds)).collect()
    }

    /// Whether it leans towards `claim`, with each error counted against `filled`.
    fn leans(&self, claim: Direction, filled: Direction) -> bool {
        self.leads(filled).iter().sum::<i64>() as f64 * claim.sign() > 0.0
    }

    /// The way that it leans, whatever its errors would have been.
    fn leaning(&self) -> Option<Direction> {
        Direction::BOTH.into_iter().find(|&claim| self.leans(claim, claim))
    }

    /// Whether it may have got worse by [`SLIP_MARGIN`], or by less but clearly, were its errors to go that way.
    fn may_have_fallen(&self) -> bool {
        let worst = Direction::Better;
        let gain = mean(self.gains(worst)).unwrap_or_default();
        gain < BESIDE_ZERO - SLIP_MARGIN
            || self.leans(Direction::Worse, worst) && reaches(self.within(worst).p_mid(), ALPHA)
    }

    /// A set in which too few queries moved can give no verdict, and so takes no share of the error.
    fn is_testable(&self) -> bool {
        let moved = |claim| self.leads(claim).iter().filter(|lead| **lead != 0).count();
        Direction::BOTH.into_iter().any(|claim| moved(claim) >= FEWEST_UNITS)
    }

    /// The test within each query, which speaks of these queries alone.
    fn within(&self, filled: Direction) -> Tails {
        let strata = self.0.iter().map(|unit| unit.against(filled)).map(|[a, b]| (a.into(), b.into()));
        Tails::of(&strata.collect::<Vec<Stratum>>())
    }

    /// The end of the interval that is least kind to `claim`. Two made-up queries, one won outright and one
    /// lost, keep a few that agree from seeming certain (Bonett and Price, 2012).
    fn bound(&self, claim: Direction, level: f64) -> f64 {
        let gains = [self.gains(claim), vec![1.0, -1.0]].concat();
        let centre = mean(gains.iter().copied()).unwrap_or_default();
        let error = gains.iter().map(|gain| (gain - centre).powi(2)).sum::<f64>().sqrt() / gains.len() as f64;
        (centre - claim.sign() * normal::quantile(1.0 - level / 2.0) * error).clamp(-1.0, 1.0)
    }

    /// `None` if it has no query.
    fn shift(&self, level: f64, complete: bool) -> Option<Shift> {
        let sign = if self.0.first()?.should_trigger { 1.0 } else { -1.0 };
        let gains: Vec<f64> = self.0.iter().filter_map(|unit| unit.sides.gain()).collect();
        let moved = |way: Direction| gains.iter().filter(|gain| **gain * way.sign() > 0.0).count();
        let gain = mean(gains.iter().copied());
        let shift = Shift {
            verdict: Verdict::Incomplete,
            // Adding 0 turns -0 into 0.
            difference: gain.map(|gain| gain * sign + 0.0),
            slip: gain.map(|gain| -gain).filter(|slip| *slip > BESIDE_ZERO),
            interval: None,
            p: None,
            level,
            p_these_queries: None,
            queries: self.0.len(),
            better: moved(Direction::Better),
            worse: moved(Direction::Worse),
        };
        let Some(gain) = gain.filter(|_| complete) else { return Some(shift) };
        let leaning = self.leaning();
        let p = leaning.map_or(1.0, |claim| sign_flip(&self.leads(claim)));
        let (low, high) = (self.bound(Direction::Better, level), self.bound(Direction::Worse, level));
        let (low, high) = (low.min(gain), high.max(gain));
        // Where the interval and the test disagree about 0, the test decides.
        let (verdict, [low, high]) = match leaning.filter(|_| reaches(p, level)) {
            Some(Direction::Better) => (Verdict::Better, [low.max(BESIDE_ZERO), high]),
            Some(Direction::Worse) => (Verdict::Worse, [low, high.min(-BESIDE_ZERO)]),
            None => (Verdict::Inconclusive, [low.min(0.0), high.max(0.0)]),
        };
        Some(Shift {
            verdict,
            interval: Some(if sign > 0.0 { [low, high] } else { [0.0 - high, 0.0 - low] }),
            p: Some(p),
            p_these_queries: Some(leaning.map_or(1.0, |claim| self.within(claim).p_mid())),
            ..shift
        })
    }
}

const BESIDE_ZERO: f64 = 1e-6;
/// A rate must slip by less than this for a gain in the other to be `better`. It leaves room for a stray
/// run or two, and none for one query in ten that always goes wrong.
const SLIP_MARGIN: f64 = 0.1;

/// How one rate changed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Shift {
    pub verdict: Verdict,
    /// The rate of firing in candidate less that in base, as a mean over queries.
    pub difference: Option<f64>,
    /// Its size, if it is the wrong way.
    #[serde(skip)]
    pub slip: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// A verdict needs it to be `level` or less.
    pub p: Option<f64>,
    pub level: f64,
    /// Of the smaller claim that the rate changed on these very queries.
    pub p_these_queries: Option<f64>,
    pub queries: usize,
    /// How many of them moved each way.
    pub better: usize,
    pub worse: usize,
}

impl Shift {
    /// Whether it changed on these very queries, before any correction.
    pub fn is_clear(&self) -> bool {
        self.p_these_queries.is_some_and(|p| reaches(p, ALPHA))
    }
}

/// Each is `None` if there is no query of its kind.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Shifts {
    pub recall: Option<Shift>,
    pub false_fires: Option<Shift>,
}

impl Shifts {
    /// With their names in words.
    pub fn each(&self) -> impl Iterator<Item = (&'static str, &Shift)> {
        let both = [("recall", &self.recall), ("false fires", &self.false_fires)];
        both.into_iter().filter_map(|(name, shift)| Some((name, shift.as_ref()?)))
    }

    /// A rate that moved the wrong way, and by how much.
    pub fn slip(&self) -> Option<(&'static str, f64)> {
        self.each().find_map(|(name, shift)| Some((name, shift.slip?)))
    }
}

/// A rate that is shown to have got worse on these very queries.
#[derive(Debug, Serialize)]
pub struct Loss {
    /// `None` is all of them.
    pub skill: Option<String>,
    /// `recall` or `false_fires`.
    pub rate: &'static str,
    pub p_adjusted: f64,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = self.rate.replace('_', " ");
        match &self.skill {
            Some(skill) => write!(f, "the {rate} of {skill}"),
            None => write!(f, "{rate}"),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Paired {
    pub arm: &'static str,
    pub against: &'static str,
    pub verdict: Verdict,
    /// That it is over: those that were planned before any result was seen.
    pub rounds: u32,
    #[serde(flatten)]
    pub whole: Shifts,
    /// A family of their own.
    pub skills: BTreeMap<String, Shifts>,
    pub losses: Vec<Loss>,
    #[serde(skip)]
    may_hide_loss: bool,
}

/// A skill or all of them, with its positives and its negatives.
type Group<'a> = (Option<&'a str>, [Set<'a>; 2]);

fn judge(family: &[Group], complete: bool) -> Vec<Shifts> {
    let tests = family.iter().flat_map(|(_, sets)| sets).filter(|set| set.is_testable()).count();
    let shift = |set: &Set| set.shift(ALPHA / tests.max(1) as f64, complete);
    family.iter().map(|(_, sets)| Shifts { recall: shift(&sets[0]), false_fires: shift(&sets[1]) }).collect()
}

fn losses(family: &[Group], filled: Direction) -> Vec<Loss> {
    let mut tests = Vec::new();
    for (skill, sets) in family {
        for (set, rate) in sets.iter().zip(["recall", "false_fires"]) {
            let tails = set.within(filled);
            let varies = tails.fewer + tails.more > 0.0;
            tests.extend(varies.then(|| (skill, rate, set.leans(Direction::Worse, filled), tails.p_mid())));
        }
    }
    let adjusted = holm(&tests.iter().map(|&(.., p)| p).collect::<Vec<_>>());
    let shown = tests.into_iter().zip(adjusted).filter(|&((_, _, fell, _), p)| fell && reaches(p, ALPHA));
    shown
        .map(|((skill, rate, ..), p_adjusted)| Loss { skill: skill.map(String::from), rate, p_adjusted })
        .collect()
}

impl Paired {
    pub(super) fn of(units: &[Unit], complete: bool) -> Paired {
        let mut groups = BTreeMap::from([(None, [Set(Vec::new()), Set(Vec::new())])]);
        for (unit, skill) in units.iter().flat_map(|unit| [(unit, None), (unit, Some(unit.skill))]) {
            let sets = groups.entry(skill).or_insert([Set(Vec::new()), Set(Vec::new())]);
            sets[usize::from(!unit.should_trigger)].0.push(*unit);
        }
        let groups: Vec<Group> = groups.into_iter().collect();
        let (all, each) = groups.split_at(1);
        let searched = if each.len() > 1 { &groups } else { all };
        let (whole, shown) = (judge(all, complete)[0], losses(searched, Direction::Worse));
        let has = |verdict| whole.each().any(|(_, shift)| shift.verdict == verdict);
        let may_have_lost = !losses(searched, Direction::Better).is_empty();
        // A description can always buy one rate with the other.
        let may_have_paid = may_have_lost || !shown.is_empty() || all[0].1.iter().any(Set::may_have_fallen);
        let verdict = match () {
            () if has(Verdict::Worse) => Verdict::Worse,
            () if has(Verdict::Incomplete) => Verdict::Incomplete,
            () if has(Verdict::Better) && !may_have_paid => Verdict::Better,
            () => Verdict::Inconclusive,
        };
        let names = each.iter().map(|(skill, _)| skill.unwrap_or_default().to_owned());
        Paired {
            arm: CANDIDATE,
            against: BASE,
            verdict,
            rounds: units.iter().map(|unit| unit.rounds).max().unwrap_or(0),
            whole,
            skills: names.zip(judge(each, complete)).collect(),
            losses: if complete { shown } else { Vec::new() },
            may_hide_loss: units.iter().any(|unit| unit.sides.gain().is_none()) || may_have_lost,
        }
    }

    pub(super) fn no_regression(&self) -> Ruling {
        Ruling::of(!self.may_hide_loss, self.verdict == Verdict::Worse || !self.losses.is_empty())
    }
}
