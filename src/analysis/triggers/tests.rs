use proptest::prelude::*;

use super::*;

const ROUNDS: u32 = 3;

/// `n` queries, with the runs that went right and the runs that were no error, in candidate and then in base.
fn queries(n: usize, should_trigger: bool, sides: [(u32, u32); 2]) -> Vec<Unit<'static>> {
    let sides = Sides(sides.map(|(passed, of)| Tally { passed, of }));
    vec![Unit { skill: "a", should_trigger, rounds: ROUNDS, sides }; n]
}

const WON: [(u32, u32); 2] = [(3, 3), (0, 3)];
const LOST: [(u32, u32); 2] = [(0, 3), (3, 3)];
const KEPT: [(u32, u32); 2] = [(3, 3), (3, 3)];

fn paired(parts: &[Vec<Unit>]) -> Paired {
    Paired::of(&parts.concat(), true)
}

#[test]
fn four_queries_give_no_verdict_however_often_they_run() {
    for rounds in [3, 30] {
        let sides = Sides([rounds, 0].map(|passed| Tally { passed, of: rounds }));
        let found = paired(&[vec![Unit { skill: "a", should_trigger: true, rounds, sides }; 4]]);
        let recall = found.whole.recall.expect("there are positives");
        assert_eq!((found.verdict, recall.queries, recall.p), (Verdict::Inconclusive, 4, Some(0.125)));
        assert!(recall.p_these_queries < Some(0.001) && recall.interval == Some([0.0, 1.0]));
    }
}

#[test]
fn a_gain_is_better_beside_a_small_slip_and_no_other() {
    let with =
        |negative| paired(&[queries(6, true, WON), queries(5, false, KEPT), queries(1, false, negative)]);
    assert_eq!(with(KEPT).verdict, Verdict::Better);
    // One false fire in 18 runs, then two, then errors in their place.
    let slipped = with([(2, 3), (3, 3)]);
    let slip = slipped.whole.slip().map(|(name, slip)| (name, (slip * 18.0).round()));
    assert_eq!(
        (slipped.verdict, slip, with(KEPT).whole.slip()),
        (Verdict::Better, Some(("false fires", 1.0)), None)
    );
    assert_eq!(with([(1, 3), (3, 3)]).verdict, Verdict::Inconclusive);
    assert_eq!(with([(1, 1), (3, 3)]).verdict, Verdict::Inconclusive);
    assert_eq!(with([(3, 3), (1, 1)]).verdict, Verdict::Better);
    // Just at the margin, and then well within it but clear.
    for (kept, lost, sides) in [(7, 3, [(2, 3), (3, 3)]), (99, 1, LOST)] {
        let lost = queries(lost, false, sides).into_iter().map(|unit| Unit { skill: "b", ..unit }).collect();
        let found = paired(&[queries(9, true, WON), queries(kept, false, KEPT), lost]);
        assert_eq!((found.verdict, found.losses.len()), (Verdict::Inconclusive, 0));
    }
    let greedy = paired(&[queries(7, true, WON), queries(7, false, LOST)]);
    let verdicts: Vec<_> =
        greedy.whole.each().map(|(_, shift)| (shift.verdict, shift.difference, shift.level)).collect();
    assert_eq!(verdicts, [(Verdict::Better, Some(1.0), 0.025), (Verdict::Worse, Some(1.0), 0.025)]);
    assert_eq!(greedy.verdict, Verdict::Worse);
}

#[test]
fn errors_count_against_a_verdict_and_a_gate() {
    assert_eq!(
        paired(&[queries(5, true, WON), queries(1, true, [(1, 1), (0, 1)])]).verdict,
        Verdict::Inconclusive
    );
    assert_eq!(paired(&[queries(6, true, [(0, 0), (0, 3)])]).verdict, Verdict::Incomplete);
    let gate = |sides| paired(&[queries(4, true, sides)]).no_regression();
    assert_eq!([KEPT, [(1, 1), (3, 3)], LOST].map(gate), [Ruling::Met, Ruling::Undecided, Ruling::NotMet]);
}

#[test]
fn one_skill_that_dies_does_not_hide_behind_another_that_gains() {
    let dead = queries(2, true, LOST).into_iter().map(|unit| Unit { skill: "b", ..unit }).collect();
    let found = paired(&[queries(20, true, WON), dead]);
    assert_eq!(found.whole.recall.map(|shift| shift.verdict), Some(Verdict::Better));
    assert_eq!((found.verdict, found.no_regression()), (Verdict::Inconclusive, Ruling::NotMet));
    assert_eq!(found.losses.iter().map(Loss::to_string).collect::<Vec<_>>(), ["the recall of b"]);
    let unseen =
        queries(2, true, [(0, 0), (3, 3)]).into_iter().map(|unit| Unit { skill: "b", ..unit }).collect();
    let found = paired(&[queries(20, true, WON), unseen]);
    assert_eq!((found.verdict, found.no_regression()), (Verdict::Inconclusive, Ruling::Undecided));
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn swapping_the_arms_mirrors_each_rate(
        drawn in proptest::collection::vec((any::<bool>(), 1..=3u32, 0..=3u32, 0..=1u32, 2..=3u32), 1..24)
    ) {
        let units = |swap: bool| -> Vec<Vec<Unit>> {
            let unit = |&(kind, a, of_a, b, of_b): &(bool, u32, u32, u32, u32)| {
                let mut sides = [(a.min(of_a), of_a), (b, of_b)];
                sides.rotate_left(usize::from(swap));
                queries(1, kind, sides)
            };
            drawn.iter().map(unit).collect()
        };
        let (one, other) = (paired(&units(false)), paired(&units(true)));
        for ((_, one), (_, other)) in one.whole.each().zip(other.whole.each()) {
            prop_assert_eq!((one.p, one.better, one.difference), (other.p, other.worse, other.difference.map(|d| -d)));
            prop_assert_eq!(one.verdict == Verdict::Better, other.verdict == Verdict::Worse);
            if let Some(([low, high], difference)) = one.interval.zip(one.difference) {
                prop_assert!(-1.0 <= low && low <= difference && difference <= high && high <= 1.0);
                prop_assert_eq!(low > 0.0 || high < 0.0, one.verdict != Verdict::Inconclusive);
            }
        }
    }
}

/// The chance that a query goes right in candidate and in base.
type Chances = fn(&mut fastrand::Rng, bool) -> [f64; 2];

/// Most queries nearly always go one way, as the runs of one query are alike.
fn steady(rng: &mut fastrand::Rng, share_right: f64) -> f64 {
    if rng.f64() < share_right { 0.95 } else { 0.05 }
}

/// In percent: `better`, `worse`, no-regression not met, and intervals for the change in recall that miss `truth`.
fn simulate(each_kind: usize, chances: Chances, lost_misses: f64, truth: f64) -> [f64; 4] {
    let batches = std::env::var("PAIRTRIAL_TEST_BATCHES").map_or(400, |n| n.parse().expect("a number"));
    let (mut rng, mut counts) = (fastrand::Rng::with_seed(1), [0u32; 4]);
    for _ in 0..batches {
        let unit = |index: usize| {
            let should_trigger = index < each_kind;
            let [ours, theirs] = chances(&mut rng, should_trigger);
            let sides = [(ours, lost_misses), (theirs, 0.0)].map(|(chance, lost)| {
                let runs = (0..ROUNDS).map(|_| (rng.f64() < chance, rng.f64() < lost));
                runs.filter(|&(right, lost)| right || !lost).map(|(right, _)| right).collect()
            });
            Unit { skill: "a", should_trigger, rounds: ROUNDS, sides: Sides(sides) }
        };
        let found = paired(&[(0..2 * each_kind).map(unit).collect()]);
        let interval = found.whole.recall.and_then(|recall| recall.interval);
        let events = [
            found.verdict == Verdict::Better,
            found.verdict == Verdict::Worse,
            found.no_regression() == Ruling::NotMet,
            interval.is_some_and(|[low, high]| !(low..=high).contains(&truth)),
        ];
        counts.iter_mut().zip(events).for_each(|(count, event)| *count += u32::from(event));
    }
    counts.map(|count| 100.0 * f64::from(count) / f64::from(batches))
}

#[test]
#[allow(clippy::print_stdout, reason = "the figures in docs/triggers.md")]
fn false_trigger_verdicts_stay_rare() {
    let coin: Chances = |_, _| [0.5; 2];
    let same: Chances = |rng, _| [steady(rng, 0.6); 2];
    let others: Chances = |rng, _| [steady(rng, 0.6), steady(rng, 0.6)];
    let gain: Chances = |rng, positive| if positive { [0.95, steady(rng, 1.0 / 3.0)] } else { [1.0; 2] };
    let noisy: Chances = |rng, positive| if positive { [0.95, steady(rng, 1.0 / 3.0)] } else { [0.95; 2] };
    let greedy: Chances = |rng, positive| if positive { [0.95, steady(rng, 1.0 / 3.0)] } else { [0.8, 0.95] };
    let greedier: Chances =
        |rng, positive| if positive { [0.95, steady(rng, 1.0 / 3.0)] } else { [0.65, 0.95] };
    let loss: Chances = |rng, positive| if positive { [steady(rng, 2.0 / 3.0), 0.95] } else { [0.95; 2] };
    println!("scenario, queries of each kind: better, worse, no-regression not met, interval misses (%)");
    // The last is how often it may be `better`, with 30 of each kind.
    for (name, chances, lost, truth, wanted) in [
        ("no change, every run a coin", coin, 0.0, 0.0, 0.0..=5.0),
        ("no change, steady queries", same, 0.0, 0.0, 0.0..=5.0),
        ("no change, 30% of the candidate's wrong runs are errors", coin, 0.3, 0.0, 0.0..=5.0),
        ("as good, but on other queries", others, 0.0, 0.0, 0.0..=5.0),
        ("recall 35% to 95%, no false fires", gain, 0.0, 0.6, 95.0..=100.0),
        ("recall 35% to 95%, 5% false fires in both", noisy, 0.0, 0.6, 90.0..=100.0),
        ("recall 35% to 95%, false fires 5% to 20%", greedy, 0.0, 0.6, 0.0..=15.0),
        ("recall 35% to 95%, false fires 5% to 35%", greedier, 0.0, 0.6, 0.0..=1.0),
        ("recall 95% to 65%", loss, 0.0, -0.3, 0.0..=0.0),
    ] {
        for each_kind in [10, 30] {
            let figures @ [better, worse, not_met, misses] = simulate(each_kind, chances, lost, truth);
            println!("{name}, {each_kind}: {figures:.1?}");
            assert!(misses <= 7.0 && (truth != 0.0 || better + worse <= 5.0), "{name}: {figures:?}");
            assert!(each_kind < 30 || wanted.contains(&better) && (truth >= 0.0 || not_met > 80.0));
        }
    }
}
