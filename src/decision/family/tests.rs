use super::*;
use crate::decision::{Direction, FRESH_ROUNDS, Progress, Score, Trial};
use crate::design::{Design, Stopping};

const IDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Six tasks, each of which passes at its arm's rate.
struct Scene {
    rates: &'static [f64],
    /// The headline is first.
    pairs: &'static [[usize; 2]],
    stopping: Stopping,
    stages: &'static [u32],
}

const THREE: &[[usize; 2]] = &[[2, 1], [1, 0], [2, 0]];
const STAR: &[[usize; 2]] = &[[1, 0], [2, 0], [3, 0], [4, 0], [5, 0]];
const TWO_BY_TWO: &[[usize; 2]] = &[[1, 0], [3, 2], [3, 1]];

impl Scene {
    fn new(rates: &'static [f64], pairs: &'static [[usize; 2]]) -> Scene {
        Scene { rates, pairs, stopping: Stopping::Early, stages: &[10] }
    }

    fn protocol(&self) -> Protocol {
        let stages: Vec<_> = self.stages.iter().map(|&rounds| vec![rounds; IDS.len()]).collect();
        Protocol::new(&Design { stopping: self.stopping, ..Design::default() }, &IDS, &stages)
    }

    fn tables(&self, seed: u64) -> Vec<Table> {
        let mut rng = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
        let mut tables = vec![Table::new(IDS.len()); self.pairs.len()];
        for round in 1..=self.stages[self.stages.len() - 1] + FRESH_ROUNDS {
            for task in 0..IDS.len() {
                let scores: Vec<Score> =
                    self.rates.iter().map(|rate| Some(rng.f64() < *rate).into()).collect();
                for (table, pair) in tables.iter_mut().zip(self.pairs) {
                    for (side, &arm) in pair.iter().enumerate() {
                        table.set(task, side, round, Trial { score: scores[arm], ..Trial::default() });
                    }
                }
            }
        }
        tables
    }

    /// The rounds at which the headline stops.
    fn stop(protocol: &Protocol, tables: &[Table]) -> Vec<u32> {
        let Progress::Decided(decision) = protocol.replay(&tables[0]) else {
            panic!("a trial was not drawn")
        };
        decision.reach.rounds
    }

    /// In percent: any false verdict in the family; the same if each had a plain 5% at the stop; and a
    /// right verdict for its first member.
    fn simulate(&self, batches: u64) -> [f64; 3] {
        let protocol = self.protocol();
        let family = Family::new(&protocol, self.pairs.len() - 1);
        let truth = |[a, b]: [usize; 2]| {
            Direction::BOTH.into_iter().find(|way| (self.rates[a] - self.rates[b]) * way.sign() > 0.0)
        };
        let errs = |shown: Vec<Option<Direction>>| {
            shown.iter().zip(&self.pairs[1..]).any(|(shown, pair)| shown.is_some() && *shown != truth(*pair))
        };
        let mut hits = [0u32; 3];
        for seed in 0..batches {
            let tables = self.tables(seed);
            let rounds = Scene::stop(&protocol, &tables);
            let shown: Vec<_> =
                family.read(&tables[1..], &rounds).unwrap().iter().map(|r| r.look.shown()).collect();
            let plain = |table| Look::only(protocol.counts(table, &rounds).unwrap()).shown();
            let found = shown[0].is_some() && shown[0] == truth(self.pairs[1]);
            let events = [errs(shown), errs(tables[1..].iter().map(plain).collect()), found];
            hits.iter_mut().zip(events).for_each(|(hits, hit)| *hits += u32::from(hit));
        }
        hits.map(|hits| 100.0 * f64::from(hits) / batches as f64)
    }
}

#[test]
fn the_family_errs_in_one_batch_of_twenty_at_most() {
    let asked = std::env::var("PAIRTRIAL_TEST_BATCHES").ok().map(|n| n.parse().unwrap());
    let fixed = |scene| Scene { stopping: Stopping::Fixed, ..scene };
    let scenes = [
        ("six arms, all alike, fixed", fixed(Scene::new(&[0.5; 6], STAR))),
        ("six arms, all alike", Scene::new(&[0.5; 6], STAR)),
        ("six arms, the headline gains 20", Scene::new(&[0.5, 0.7, 0.5, 0.5, 0.5, 0.5], STAR)),
        ("six arms, three others gain 40", Scene::new(&[0.5, 0.5, 0.9, 0.9, 0.9, 0.5], STAR)),
        ("three arms, all alike", Scene::new(&[0.5; 3], THREE)),
        (
            "three arms, all alike, 5 rounds raised to 20",
            Scene { stages: &[5, 20], ..Scene::new(&[0.5; 3], THREE) },
        ),
        ("three arms, the candidate gains 20", Scene::new(&[0.5, 0.5, 0.7], THREE)),
        ("two models, 40 on both", Scene::new(&[0.3, 0.7, 0.3, 0.7], TWO_BY_TWO)),
        (
            "two models, 40 on both, then --fixed",
            Scene { stopping: Stopping::Overruled, ..Scene::new(&[0.3, 0.7, 0.3, 0.7], TWO_BY_TWO) },
        ),
    ];
    // Unasked, only enough to tell a correction from none.
    for (name, scene) in &scenes[..if asked.is_some() { scenes.len() } else { 1 }] {
        let batches = asked.unwrap_or(600);
        let [wrong, uncorrected, found] = scene.simulate(batches);
        println!("| {name} | {wrong:.1} | {uncorrected:.1} | {found:.1} |");
        // A fixed batch spends nearly all of it, so allow two standard errors.
        assert!(wrong <= 5.0 + 2.0 * (5.0 * 95.0 / batches as f64).sqrt(), "{name}");
        assert!(asked.is_some() || uncorrected > 10.0);
    }
}

#[test]
fn p_verdict_and_interval_agree_and_more_rounds_undo_nothing() {
    let scene = Scene::new(&[0.4, 0.8, 0.7, 0.6, 0.4, 0.1], STAR);
    let protocol = scene.protocol();
    let (family, mut seen) = (Family::new(&protocol, 4), [0; 2]);
    for seed in 0..20 {
        let tables = scene.tables(seed);
        let [early, late] = [Scene::stop(&protocol, &tables), protocol.all_rounds.clone()]
            .map(|rounds| family.read(&tables[1..], &rounds).unwrap());
        for Reading { look, .. } in early.iter().chain(&late) {
            let ([low, high], shown) = (look.interval(), look.shown().is_some());
            assert_eq!((look.p() <= look.level(), low > 0.0 || high < 0.0), (shown, shown));
            seen[usize::from(shown)] += 1;
        }
        for (early, late) in early.iter().zip(&late) {
            assert!(early.look.shown().is_none_or(|way| late.look.shown() == Some(way)));
        }
    }
    assert!(seen.iter().all(|&n| n > 20), "{seen:?}");
}

#[test]
fn one_that_is_shown_leaves_its_share_to_the_rest() {
    let protocol = Protocol::new(&Design::default(), &["a"], &[vec![10]]);
    let table = |passes: [u32; 2]| {
        let mut table = Table::new(1);
        for (side, round) in (1..=10).flat_map(|round| [(0, round), (1, round)]) {
            table.set(
                0,
                side,
                round,
                Trial { score: Some(round <= passes[side]).into(), ..Trial::default() },
            );
        }
        table
    };
    // 7/10 against 2/10 has a mid-p of 0.038.
    for (other, level, shown) in [([10, 0], 0.05, Some(Direction::Better)), ([5, 5], 0.025, None)] {
        let readings = Family::new(&protocol, 2).read(&[table([7, 2]), table(other)], &[10]).unwrap();
        assert!((readings[0].look.level() - level).abs() < 1e-9);
        assert_eq!(readings[0].look.shown(), shown);
    }
}
