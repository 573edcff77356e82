//! How often `optimize` promotes and `bisect` names rightly, and at what cost. Every trial is simulated, and every
//! choice is made by the product's own code.
//!
//! `cargo bench --bench searches`. It fails if a figure misses its target.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "it reports to a person")]

use std::process::ExitCode;

use fastrand::Rng;
use pairtrial::internal::searches::*;
use pairtrial::internal::verdicts::*;

const SEARCHES: u64 = 1000;
/// Of a suite of 20 tasks, as the hash divides it on average.
const SPLIT: [usize; 3] = [7, 5, 8];
const ROUNDS: u32 = 10;
/// The default of `--jobs`. A batch that stops early may also have started one trial fewer than this in vain.
const JOBS: usize = 3;

/// A paired batch with an early stop. `rates` are of each task, in the arm and in the other.
fn batch(
    rates: &[[f64; 2]],
    rounds: u32,
    rng: &mut Rng,
) -> (Box<Decision>, Vec<[Vec<bool>; 2]>, Protocol, usize) {
    let ids: Vec<String> = (0..rates.len()).map(|task| task.to_string()).collect();
    let design = Design { stopping: Stopping::Early, ..Design::default() };
    let protocol = Protocol::new(
        &design,
        &ids.iter().map(String::as_str).collect::<Vec<_>>(),
        &[vec![rounds; rates.len()]],
    );
    let draw =
        |rate: f64, rng: &mut Rng| (0..rounds + FRESH_ROUNDS).map(|_| rng.f64() < rate).collect::<Vec<_>>();
    let mut passes: Vec<[Vec<bool>; 2]> =
        rates.iter().map(|sides| sides.map(|rate| draw(rate, rng))).collect();
    let mut table = Table::new(rates.len());
    for (task, side) in (0..rates.len()).flat_map(|task| [(task, 0), (task, 1)]) {
        for (&passed, round) in passes[task][side].iter().zip(1..) {
            table.set(task, side, round, Trial { score: Some(passed).into(), ..Trial::default() });
        }
    }
    let Progress::Decided(decision) = protocol.replay(&table) else { panic!("a trial was not drawn") };
    for (task, sides) in passes.iter_mut().enumerate() {
        let run = decision.reach.rounds[task].max(decision.reach.screened[task]);
        sides.iter_mut().for_each(|side| side.truncate(run as usize));
    }
    let runs = passes.iter().flatten().map(Vec::len).sum::<usize>() + JOBS - 1;
    (decision, passes, protocol, runs)
}

/// What one of the proposals adds to its parent's pass rate, in each split. Its children keep that.
type Effect = [f64; 3];

/// Whether it promoted, whether what it promoted has the effect, and its runs.
fn optimize(effect: Effect, rng: &mut Rng) -> (bool, bool, usize) {
    let split = |task: usize| usize::from(task >= SPLIT[0]) + usize::from(task >= SPLIT[0] + SPLIT[1]);
    let tasks =
        |wanted: usize| (0..SPLIT.iter().sum()).filter(|&task| split(task) == wanted).collect::<Vec<_>>();
    let before: Vec<f64> = (0..SPLIT.iter().sum()).map(|_| 0.1 + 0.6 * rng.f64()).collect();
    let rate =
        |has_effect: bool, task: usize| before[task] + if has_effect { effect[split(task)] } else { 0.0 };
    let (mut pool, special) =
        (Pool::new(tasks(0), tasks(1), DEFAULT_PROPOSALS, 1000), rng.usize(1..=DEFAULT_PROPOSALS));
    // With the calibration.
    let (mut has_effect, mut runs) = (vec![false], 1);
    loop {
        match pool.next(usize::MAX) {
            Ok(Move::Try { candidate, part, cases }) => {
                let score = |&task: &usize| Some(f64::from(rng.f64() < rate(has_effect[candidate], task)));
                runs += cases.len();
                pool.record(candidate, part, cases.iter().map(score).collect());
            }
            Ok(Move::Propose { parent, window }) => {
                runs += 1;
                has_effect.push(has_effect[parent] || has_effect.len() == special);
                // Most proposals are longer than the original.
                pool.add(Birth::Proposed { parent, window }, Some(rng.usize(900..1400)));
            }
            Ok(Move::Confirm { champion }) => {
                let rates: Vec<_> = tasks(2)
                    .iter()
                    .map(|&task| [has_effect[champion], false].map(|has| rate(has, task)))
                    .collect();
                let (decision, .., last) = batch(&rates, ROUNDS, rng);
                return (decision.look.shown() == Some(Direction::Better), has_effect[champion], runs + last);
            }
            Err(_) => return (false, false, runs),
        }
    }
}

/// Whether it named the right commit, if it named one, and its runs. `rates` are of each task, when good and bad.
fn bisect(commits: usize, rates: &[[f64; 2]], rng: &mut Rng) -> (Option<bool>, usize) {
    let first_bad = rng.usize(1..=commits);
    let ends: Vec<_> = rates.iter().map(|&[good, bad]| [bad, good]).collect();
    let (decision, passes, protocol, runs) = batch(&ends, rounds_for_ends(rates.len()).max(ROUNDS), rng);
    let named_worse = decision.named(&protocol).iter().any(|&(_, way)| way == Direction::Worse);
    if decision.look.shown() != Some(Direction::Worse) && !named_worse {
        return (None, 1 + runs);
    }
    let mut posterior = Posterior::new(commits + 1, rates.len());
    for (task, sides) in passes.iter().enumerate() {
        for (version, side) in [commits, 0].into_iter().zip(sides) {
            side.iter().for_each(|&passed| posterior.record(version, task, Some(passed).into()));
        }
    }
    let mut probed = 0;
    while let Some((version, tasks)) =
        posterior.probe(JOBS).filter(|_| probed < default_max_runs(commits + 1))
    {
        probed += tasks.len();
        for task in tasks {
            let passed = rng.f64() < rates[task][usize::from(version >= first_bad)];
            posterior.record(version, task, Some(passed).into());
        }
    }
    let (leader, chance) = posterior.leader();
    ((chance >= SURE).then_some(leader == first_bad), 1 + runs + probed)
}

fn repeat<T>(once: impl Fn(&mut Rng) -> T) -> Vec<T> {
    (0..SEARCHES).map(|seed| once(&mut Rng::with_seed(Rng::with_seed(seed).u64(..)))).collect()
}

fn mean<T>(all: &[T], value: impl Fn(&T) -> f64) -> f64 {
    all.iter().map(value).sum::<f64>() / all.len() as f64
}

fn main() -> ExitCode {
    let mut missed = false;
    let mut held = |figure: f64, on_target: bool| {
        missed |= !on_target;
        format!("{figure:.1}{}", if on_target { "" } else { " MISSED" })
    };
    println!(
        "Simulated, {SEARCHES} searches each\n\n| One proposal of {DEFAULT_PROPOSALS} | Promoted, % | With that edit, % | Mean runs |"
    );
    for (name, effect) in [
        ("Does nothing", [0.0; 3]),
        ("Gains 30 points on the training tasks alone", [0.3, 0.0, 0.0]),
        ("Gains 30 points on all but the test tasks", [0.3, 0.3, 0.0]),
        ("Gains 15 points", [0.15; 3]),
        ("Gains 30 points", [0.3; 3]),
    ] {
        let all = repeat(|rng| optimize(effect, rng));
        let (promoted, with) =
            (100.0 * mean(&all, |one| one.0.into()), 100.0 * mean(&all, |one| (one.0 && one.1).into()));
        let promoted = held(promoted, effect[2] > 0.0 || promoted <= 5.0);
        println!("| {name} | {promoted} | {with:.1} | {:.0} |", mean(&all, |one| one.2 as f64));
    }

    println!("\n| Commits | Pass rates | Right, % | Wrong, % | Mean runs |");
    let one_of_six = [&[[0.9, 0.2]][..], &[[0.9; 2]; 5]].concat();
    for (commits, name, rates, has_target) in [
        (16, "0.9 to 0.4", &[[0.9, 0.4]][..], true),
        (16, "0.9 to 0.4, in each of 6 tasks", &[[0.9, 0.4]; 6], false),
        (16, "0.95 to 0.1", &[[0.95, 0.1]], false),
        (16, "0.8 to 0.5", &[[0.8, 0.5]], false),
        (16, "0.9 to 0.2, in 1 task of 6", &one_of_six, false),
        (128, "0.9 to 0.4", &[[0.9, 0.4]], false),
        (16, "0.65 throughout", &[[0.65; 2]], false),
    ] {
        let all = repeat(|rng| bisect(commits, rates, rng));
        let has_drop = rates[0][0] > rates[0][1];
        let right = 100.0 * mean(&all, |one| (one.0 == Some(true) && has_drop).into());
        let (wrong, runs) =
            (100.0 * mean(&all, |one| one.0.is_some().into()) - right, mean(&all, |one| one.1 as f64));
        let figures = [(right, right >= 85.0), (wrong, wrong <= 3.0), (runs, runs <= 80.0)];
        println!(
            "| {commits} | {name} | {} |",
            figures.map(|(figure, met)| held(figure, met || !has_target)).join(" | ")
        );
    }
    if missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
