use proptest::prelude::*;

use super::*;
use crate::design::{Design, Gate, Stopping};

const IDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[derive(Clone, Debug)]
struct Case {
    design: Design,
    stages: Vec<Vec<u32>>,
    seed: u64,
}

impl Case {
    fn protocol(&self) -> Protocol {
        Protocol::new(&self.design, &IDS[..self.stages[0].len()], &self.stages)
    }

    /// Every trial that could be run, as (task, side, round, trial).
    fn trials(&self) -> Vec<(usize, usize, u32, Trial)> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let (lost, mut all) = ([0.0, 0.05][rng.usize(..2)], Vec::new());
        let checks = [1, 1, 3][rng.usize(..3)];
        for (task, side) in (0..self.stages[0].len()).flat_map(|task| [(task, 0), (task, 1)]) {
            let rate = [0.0, 0.2, 0.8, 1.0][rng.usize(..4)];
            for round in 1..=12 + FRESH_ROUNDS {
                let share = (0..checks).filter(|_| rng.f64() < rate).count() as f64 / f64::from(checks);
                let score = if rng.f64() < lost { Score::default() } else { Score(share, share) };
                all.push((task, side, round, Trial { score, measures: [Some(1.0 + rng.f64()); 3] }));
            }
        }
        all
    }

    fn table(&self, mut change: impl FnMut(usize, u32, Trial) -> Option<Trial>) -> Table {
        let mut table = Table::new(self.stages[0].len());
        for (task, side, round, trial) in self.trials() {
            change(task, round, trial).into_iter().for_each(|trial| table.set(task, side, round, trial));
        }
        table
    }

    fn decide(&self) -> Decision {
        match self.protocol().replay(&self.table(|_, _, trial| Some(trial))) {
            Progress::Decided(decision) => *decision,
            needs => panic!("{needs:?}"),
        }
    }
}

fn any_case() -> impl Strategy<Value = Case> {
    let gates =
        ["better", "no-worse:20", "gain:10", "no-regression", "cost:10"].map(|gate| gate.parse().unwrap());
    let gates = prop_oneof![Just(Vec::new()), prop::sample::subsequence(gates.to_vec(), 1..=2)];
    let stopping =
        prop::sample::select(&[Stopping::Early, Stopping::Early, Stopping::Fixed, Stopping::Overruled][..]);
    let rounds = (prop::collection::vec(1..=8u32, 1..=6), prop::option::of(8..=12u32));
    (stopping, gates, any::<bool>(), rounds, any::<u64>()).prop_map(
        |(stopping, gates, aimed, (rounds, raised), seed)| {
            let names = |ids: &[&str]| ids.iter().map(|id| id.to_string()).collect();
            let suites = [("one".to_owned(), names(&IDS[..3])), ("two".to_owned(), names(&IDS[3..]))].into();
            let design = Design { stopping, gates, suites, target: names(&IDS[..usize::from(aimed)]) };
            let stages = [Some(rounds.clone()), raised.map(|to| vec![to; rounds.len()])];
            Case { design, stages: stages.into_iter().flatten().collect(), seed }
        },
    )
}

fn last_rounds(reach: &Reach) -> Vec<u32> {
    reach.rounds.iter().zip(&reach.screened).map(|(a, b)| *a.max(b)).collect()
}

proptest! {
    #![proptest_config(crate::seeded(120))]

    #[test]
    fn running_only_what_is_asked_for_reaches_the_same_decision(case in any_case()) {
        let (protocol, mut have) = (case.protocol(), vec![0; case.stages[0].len()]);
        let decision = loop {
            match protocol.replay(&case.table(|task, round, trial| (round <= have[task]).then_some(trial))) {
                Progress::Decided(decision) => break decision,
                Progress::Needs(reach, _) => {
                    let wanted: Vec<u32> = last_rounds(&reach).iter().zip(&have).map(|(a, b)| *a.max(b)).collect();
                    prop_assert_ne!(std::mem::replace(&mut have, wanted), have.clone());
                }
            }
        };
        prop_assert_eq!(&have, &last_rounds(&decision.reach));
        prop_assert_eq!(format!("{decision:?}"), format!("{:?}", case.decide()));
        if protocol.stopping == Stopping::Early && case.stages.len() == 1 {
            let most = 2 * protocol.all_rounds.iter().sum::<u32>() + protocol.most_screening();
            prop_assert!(2 * have.iter().sum::<u32>() <= most);
        }
    }

    #[test]
    fn the_interval_agrees_with_the_test_and_with_each_bar(case in any_case()) {
        let look = case.decide().look;
        let [low, high] = look.interval();
        prop_assert!(look.difference().is_none_or(|difference| (low..=high).contains(&difference)));
        prop_assert_eq!(low > 0.0, look.shown() == Some(Direction::Better));
        prop_assert_eq!(high < 0.0, look.shown() == Some(Direction::Worse));
        prop_assert_eq!(low > -0.2, look.clears(-0.2, Direction::Better));
        prop_assert_eq!(high < -0.2, look.clears(-0.2, Direction::Worse));
    }

    #[test]
    fn a_verdict_holds_however_its_missing_trials_are_filled(case in any_case(), fill in any::<u64>()) {
        let (decision, mut rng) = (case.decide(), fastrand::Rng::with_seed(fill));
        let filled = case.table(|_, _, trial| Some(Trial { score: if trial.score.known().is_some() { trial.score } else { Some(rng.bool()).into() }, ..trial }));
        let shown = case.protocol().look(&filled, decision.index).unwrap().shown();
        prop_assert!(decision.look.shown().is_none_or(|direction| shown == Some(direction)));
    }

    #[test]
    fn added_rounds_and_gates_leave_a_verdict_alone(case in any_case()) {
        let design = Design { gates: Vec::new(), ..case.design.clone() };
        let (first, later) = (Case { design, stages: case.stages[..1].to_vec(), ..case.clone() }.decide(), case.decide());
        let cut_short = later.reason == Reason::Gates;
        if first.look.shown().is_some() && !cut_short || case.design.stopping == Stopping::Fixed {
            prop_assert_eq!(format!("{:?}", first.look), format!("{:?}", later.look));
        }
    }

    #[test]
    fn added_rounds_never_undo_a_loss_that_was_shown(case in any_case()) {
        let case = Case { design: Design { gates: vec![Gate::NoRegression], ..case.design }, ..case };
        let (first, later) = (Case { stages: case.stages[..1].to_vec(), ..case.clone() }.decide(), case.decide());
        prop_assert!(first.rulings[0].0 != Ruling::NotMet || later.rulings[0].0 == Ruling::NotMet);
    }

    #[test]
    fn no_regression_fails_wherever_a_batch_without_it_finds_a_guard_worse(case in any_case()) {
        prop_assume!(case.stages[0].len() > 1);
        let with = |gates| Case { design: Design { gates, target: vec!["a".into()], ..case.design.clone() }, ..case.clone() }.decide();
        let (plain, gated) = (with(Vec::new()), with(vec![Gate::NoRegression]));
        prop_assert_eq!(format!("{:?}", plain.screening), format!("{:?}", gated.screening));
        prop_assert!(!plain.screening.iter().any(Screened::confirmed) || gated.rulings[0].0 != Ruling::Met);
    }
}

#[test]
fn coin_flips_give_a_false_verdict_at_most_one_time_in_twenty() {
    let design = Design { stopping: Stopping::Early, ..Design::default() };
    let protocol = Protocol::new(&design, &IDS[..3], &[vec![10; 3], vec![15; 3]]);
    let (mut rng, mut table, mut wrong) = (fastrand::Rng::with_seed(1), Table::new(3), 0);
    for _ in 0..4000 {
        for (task, side) in (0..3).flat_map(|task| [(task, 0), (task, 1)]) {
            let flip = |round| {
                table.set(task, side, round, Trial { score: Some(rng.bool()).into(), ..Trial::default() })
            };
            (1..=15 + FRESH_ROUNDS).for_each(flip);
        }
        let Progress::Decided(decision) = protocol.replay(&table) else { panic!("every trial is there") };
        wrong += u32::from(decision.look.shown().is_some());
    }
    // Far fewer would mean that error, and so power, is going unspent.
    assert!((100..=200).contains(&wrong), "{wrong} of 4000");
}
