//! What the search does next, as a pure function of the scores so far.
//!
//! None of this bears on whether a promotion is right, which only the final batch decides. It bears on whether the
//! best candidate gets there, and at what cost. `docs/optimize.md` gives the method.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stats::mean;

/// The trials that a proposer's failures come from, and that its proposal must then do better on.
const WINDOW: usize = 6;
/// So that one lucky window does not end a search for want of failures.
const FEWEST_WINDOWS: usize = 2;
const FEWEST_VALIDATION_TRIALS: usize = 12;
const FINALISTS: usize = 3;
/// Means this close are equal.
const TIE: f64 = 1e-9;
pub const ORIGINAL: usize = 0;

/// Some trials that a candidate has all or none of. Every candidate has the same cases in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Of the training cases.
    Window(usize),
    FirstHalf,
    SecondHalf,
    /// The validation cases again.
    PlayOff,
}

const VALIDATION: [Part; 2] = [Part::FirstHalf, Part::SecondHalf];
const WITH_PLAY_OFF: [Part; 3] = [Part::FirstHalf, Part::SecondHalf, Part::PlayOff];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Move {
    /// One trial for each of `cases`, which may repeat.
    Try {
        candidate: usize,
        part: Part,
        cases: Vec<usize>,
    },
    Propose {
        parent: usize,
        window: usize,
    },
    Confirm {
        champion: usize,
    },
}

/// Why a search has no champion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    NoFailures,
    NoneBetter,
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Birth {
    Original,
    Variant,
    Proposed { parent: usize, window: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Rejected,
    /// Its next trials.
    Awaits(Part),
    Dropped(Part),
    Validated,
}

struct Member {
    birth: Birth,
    /// `None` if it was rejected.
    bytes: Option<usize>,
    /// In the order of [`Pool::cases`]. A missing score is `None`.
    scores: BTreeMap<Part, Vec<Option<f64>>>,
}

/// Cases and candidates are known by their places.
pub struct Pool {
    train: Vec<usize>,
    validation: Vec<usize>,
    proposals: usize,
    members: Vec<Member>,
}

impl Pool {
    /// Neither list may be empty. `bytes` is the original's length.
    pub fn new(train: Vec<usize>, validation: Vec<usize>, proposals: usize, bytes: usize) -> Pool {
        let mut pool = Pool { train, validation, proposals, members: Vec::new() };
        pool.add(Birth::Original, Some(bytes));
        pool
    }

    /// `bytes` is its length, or `None` if it is rejected.
    pub fn add(&mut self, birth: Birth, bytes: Option<usize>) {
        self.members.push(Member { birth, bytes, scores: BTreeMap::new() });
    }

    pub fn record(&mut self, candidate: usize, part: Part, scores: Vec<Option<f64>>) {
        self.members[candidate].scores.insert(part, scores);
    }

    fn validation_trials(&self) -> usize {
        FEWEST_VALIDATION_TRIALS.next_multiple_of(self.validation.len())
    }

    pub fn cases(&self, part: Part) -> Vec<usize> {
        let all = self.validation_trials();
        let (cases, places) = match part {
            Part::Window(number) => {
                let first = number % self.train.len() * WINDOW;
                (&self.train, first..first + WINDOW)
            }
            Part::FirstHalf => (&self.validation, 0..all / 2),
            Part::SecondHalf => (&self.validation, all / 2..all),
            Part::PlayOff => (&self.validation, 0..all),
        };
        places.map(|place| cases[place % cases.len()]).collect()
    }

    /// For one more proposal, if it gets through every stage.
    fn trials_of_a_proposal(&self) -> usize {
        2 * WINDOW + self.validation_trials()
    }

    /// If nothing is dropped. A search for failures among many training cases can add more.
    pub fn most_trials(&self) -> usize {
        let variants = self.members.iter().filter(|member| member.birth == Birth::Variant).count();
        let entrants = variants + self.proposals;
        let play_off = if entrants > 1 { entrants.min(FINALISTS) } else { 0 };
        match self.has_one_entrant() {
            true => 0,
            false => {
                self.proposals * self.trials_of_a_proposal()
                    + (1 + variants + play_off) * self.validation_trials()
            }
        }
    }

    /// There is then nothing to choose between.
    fn has_one_entrant(&self) -> bool {
        self.proposals == 0 && self.members.len() == 2 && self.members[1].birth == Birth::Variant
    }

    fn scores(&self, candidate: usize, parts: &[Part]) -> Option<Vec<f64>> {
        let scores = parts.iter().map(|part| self.members[candidate].scores.get(part));
        // What is missing must not help a candidate.
        Some(scores.collect::<Option<Vec<_>>>()?.into_iter().flatten().map(|s| s.unwrap_or(0.0)).collect())
    }

    /// `None` until all those parts have been tried.
    fn mean(&self, candidate: usize, parts: &[Part]) -> Option<f64> {
        mean(self.scores(candidate, parts)?)
    }

    /// Higher is better, and of two equals the shorter.
    fn rank(&self, candidate: usize, parts: &[Part]) -> impl Ord + use<> {
        let score = self.mean(candidate, parts).map(|mean| (mean / TIE).round() as i64);
        (score, std::cmp::Reverse(self.members[candidate].bytes))
    }

    pub fn standing(&self, candidate: usize) -> Standing {
        let member = &self.members[candidate];
        let (parent, window) = match member.birth {
            _ if member.bytes.is_none() => return Standing::Rejected,
            Birth::Proposed { parent, window } => (parent, Some(Part::Window(window))),
            Birth::Original | Birth::Variant => (ORIGINAL, None),
        };
        for part in window.into_iter().chain(VALIDATION) {
            let Some(own) = self.mean(candidate, &[part]) else { return Standing::Awaits(part) };
            let is_weak = match part {
                Part::Window(_) => self.rank(candidate, &[part]) <= self.rank(parent, &[part]),
                Part::FirstHalf => self.mean(parent, &[part]).is_some_and(|theirs| own < theirs - TIE),
                Part::SecondHalf | Part::PlayOff => false,
            };
            if is_weak {
                return Standing::Dropped(part);
            }
        }
        Standing::Validated
    }

    /// The best first.
    fn validated(&self) -> Vec<usize> {
        let mut all: Vec<usize> =
            (0..self.members.len()).filter(|&one| self.standing(one) == Standing::Validated).collect();
        all.sort_by_key(|&one| std::cmp::Reverse(self.rank(one, &VALIDATION)));
        all
    }

    /// Each candidate once for every validation case on which it is the best, as in GEPA. One that only ever shares
    /// the lead with the others is left out, the weakest first.
    fn front(&self) -> Vec<usize> {
        let (validated, cases) = (self.validated(), VALIDATION.map(|part| self.cases(part)).concat());
        let sums = |&one: &usize| {
            let mut sums = BTreeMap::<usize, f64>::new();
            for (&case, score) in cases.iter().zip(self.scores(one, &VALIDATION).unwrap_or_default()) {
                *sums.entry(case).or_default() += score;
            }
            (one, sums)
        };
        let sums: Vec<_> = validated.iter().map(sums).collect();
        let leaders = |case: &usize| -> Vec<usize> {
            let best = sums.iter().map(|(_, own)| own[case]).fold(0.0, f64::max);
            sums.iter().filter(|(_, own)| own[case] > best - TIE).map(|&(one, _)| one).collect()
        };
        let mut leaders: Vec<Vec<usize>> = self.validation.iter().map(leaders).collect();
        for one in validated.iter().rev() {
            if !leaders.iter().any(|those| those == &[*one]) {
                leaders.iter_mut().for_each(|those| those.retain(|other| other != one));
            }
        }
        let mut front = leaders.concat();
        front.sort_unstable();
        if front.is_empty() { vec![ORIGINAL] } else { front }
    }

    fn attempt(&self, candidate: usize, part: Part) -> Move {
        Move::Try { candidate, part, cases: self.cases(part) }
    }

    /// The way to the proposal with this number. `None` if no parent fails in training.
    fn towards_proposal(&self, turn: usize) -> Option<Move> {
        // The golden ratio spreads the turns over the front by weight, with no random state to store.
        let front = self.front();
        let first = ((0.5 + turn as f64 * 0.618_033_988_75).fract() * front.len() as f64) as usize;
        let windows = self.train.len().div_ceil(WINDOW).max(FEWEST_WINDOWS);
        front.iter().cycle().skip(first).take(front.len()).find_map(|&parent| {
            (turn..turn + windows).map(|window| window % windows).find_map(|window| {
                match self.members[parent].scores.get(&Part::Window(window)) {
                    None => Some(self.attempt(parent, Part::Window(window))),
                    Some(scores) => scores
                        .iter()
                        .flatten()
                        .any(|&score| score < 1.0)
                        .then_some(Move::Propose { parent, window }),
                }
            })
        })
    }

    fn proposed(&self) -> usize {
        self.members.iter().filter(|member| matches!(member.birth, Birth::Proposed { .. })).count()
    }

    /// How many have been made, if more are allowed and there are failures to make them from.
    pub fn proposals_if_cut_short(&self) -> Option<usize> {
        Some(self.proposed()).filter(|&made| made < self.proposals && self.towards_proposal(made).is_some())
    }

    /// `spare` is how many more trials the budget has room for, beside the final batch.
    pub fn next(&self, spare: usize) -> Result<Move, End> {
        if self.has_one_entrant() {
            return Ok(Move::Confirm { champion: 1 });
        }
        for candidate in 1..self.members.len() {
            let Standing::Awaits(part) = self.standing(candidate) else { continue };
            // The original is validated only once there is something to set beside it.
            let is_first = VALIDATION.contains(&part) && self.mean(ORIGINAL, &[part]).is_none();
            return Ok(self.attempt(if is_first { ORIGINAL } else { candidate }, part));
        }
        let turn = self.proposed();
        let end = match self.towards_proposal(turn) {
            _ if turn >= self.proposals => End::NoneBetter,
            Some(_) if turn > 0 && spare < self.trials_of_a_proposal() => End::Budget,
            Some(next) => return Ok(next),
            None if self.members.len() == 1 => End::NoFailures,
            None => End::NoneBetter,
        };

        let bar = self.mean(ORIGINAL, &VALIDATION).map(|original| original + TIE);
        let mut finalists = self.validated();
        finalists.retain(|&one| self.mean(one, &VALIDATION) > bar);
        finalists.truncate(FINALISTS);
        let owed: Vec<_> =
            finalists.iter().filter(|&&one| self.mean(one, &[Part::PlayOff]).is_none()).collect();
        if finalists.len() > 1 && spare >= owed.len() * self.validation_trials() {
            if let Some(&&one) = owed.first() {
                return Ok(self.attempt(one, Part::PlayOff));
            }
            finalists.sort_by_key(|&one| std::cmp::Reverse(self.rank(one, &WITH_PLAY_OFF)));
        }
        finalists.first().map(|&champion| Move::Confirm { champion }).ok_or(end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Plays a search. `score` is asked of a candidate and a case, and `bytes` of each proposal.
    fn play(
        pool: &mut Pool,
        mut score: impl FnMut(usize, usize) -> Option<f64>,
        bytes: impl Fn(usize) -> Option<usize>,
    ) -> (Result<usize, End>, usize) {
        let mut trials = 0;
        loop {
            match pool.next(usize::MAX) {
                Ok(Move::Try { candidate, part, cases }) => {
                    trials += cases.len();
                    assert!(!pool.members[candidate].scores.contains_key(&part), "paid for twice");
                    pool.record(candidate, part, cases.iter().map(|&case| score(candidate, case)).collect());
                }
                Ok(Move::Propose { parent, window }) => {
                    pool.add(Birth::Proposed { parent, window }, bytes(pool.members.len()))
                }
                Ok(Move::Confirm { champion }) => return (Ok(champion), trials),
                Err(end) => return (Err(end), trials),
            }
        }
    }

    fn pool(proposals: usize) -> Pool {
        Pool::new(vec![0, 1, 2], vec![3, 4, 5], proposals, 100)
    }

    #[test]
    fn a_weak_proposal_costs_one_window_and_a_rejected_one_nothing() {
        let played = play(&mut pool(2), |_, _| Some(0.0), |one| (one == 1).then_some(200));
        assert_eq!(played, (Err(End::NoneBetter), 3 * WINDOW));
        assert_eq!(play(&mut pool(2), |_, _| Some(1.0), |_| None), (Err(End::NoFailures), 2 * WINDOW));
    }

    #[test]
    fn of_two_equals_the_shorter_wins_but_not_against_the_original() {
        let better = |one: usize, _| Some(if one == ORIGINAL { 0.0 } else { 0.5 });
        assert_eq!(play(&mut pool(3), better, |one| Some([0, 300, 200, 250][one])).0, Ok(2));
        assert_eq!(play(&mut pool(1), |_, _| Some(0.5), |_| Some(50)).0, Err(End::NoneBetter));
    }

    #[test]
    fn a_missing_score_is_no_pass_and_no_failure_to_learn_from() {
        assert_eq!(play(&mut pool(1), |_, _| None, |_| None).0, Err(End::NoFailures));
        let lost = |one: usize, _| (one == ORIGINAL).then_some(0.0);
        assert_eq!(play(&mut pool(1), lost, |_| Some(200)).0, Err(End::NoneBetter));
    }

    #[test]
    fn the_front_has_whoever_is_alone_the_best_on_a_case() {
        let table = [[0.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 0.5], [1.0, 0.0, 0.0]];
        let mut pool = pool(0);
        (1..table.len()).for_each(|_| pool.add(Birth::Variant, Some(100)));
        assert_eq!(play(&mut pool, |one, case| Some(table[one][case - 3]), |_| None).0, Ok(1));
        assert_eq!(pool.front(), [1, 1, 2]);
    }

    #[test]
    fn the_budget_ends_the_proposals_but_never_the_first() {
        let mut pool = pool(2);
        pool.record(ORIGINAL, Part::Window(0), vec![Some(0.0); WINDOW]);
        assert_eq!(pool.next(0), Ok(Move::Propose { parent: ORIGINAL, window: 0 }));
        pool.add(Birth::Proposed { parent: ORIGINAL, window: 0 }, None);
        assert_eq!(pool.next(0), Err(End::Budget));
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn every_search_ends_within_its_plan(train in 1..13usize, validation in 1..20usize, proposals in 0..6usize, variants in 0..3usize, seed: u64) {
            let mut pool = Pool::new((0..train).collect(), (100..100 + validation).collect(), proposals, 100);
            (0..variants).for_each(|_| pool.add(Birth::Variant, Some(100)));
            let (most, mut random) = (pool.most_trials(), fastrand::Rng::with_seed(seed));
            let (champion, trials) = play(&mut pool, |_, _| Some(random.f64()), |one| Some(90 + 7 * one % 20));
            prop_assert!(trials <= most && champion != Ok(ORIGINAL));
        }
    }
}
