//! How often verdicts are wrong, and what right ones cost. Every batch here is simulated.
//!
//! `cargo bench --bench verdicts [SECTION...]`. It fails if a figure misses its target.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "it reports to a person")]

mod shares;
mod simulation;
mod speed;

use std::process::ExitCode;

use pairtrial::internal::verdicts::Direction::{Better, Worse};
use pairtrial::internal::verdicts::*;

use self::simulation::{Groups, Setup, batches, runs_for_power};

const MIXED: Groups = &[
    (2, 0.0, 0.0),
    (3, 1.0, 1.0),
    (1, 0.2, 0.2),
    (1, 0.4, 0.4),
    (1, 0.5, 0.5),
    (1, 0.6, 0.6),
    (1, 0.8, 0.8),
];
const NOISY: Groups = &[(20, 0.5, 0.5)];
const ONE_FIX: Groups = &[(1, 0.1, 0.9), (2, 0.0, 0.0), (4, 1.0, 1.0), (3, 0.5, 0.5)];
const SMALL: Groups = &[(4, 0.0, 0.0), (6, 1.0, 1.0), (5, 0.3, 0.5), (5, 0.6, 0.8)];
const LARGE: Groups = &[(2, 0.0, 0.0), (3, 1.0, 1.0), (5, 0.4, 0.8)];

const NULLS: [(&str, Groups); 4] = [
    ("null-single", &[(1, 0.5, 0.5)]),
    ("null-mixed", MIXED),
    ("null-noisy", NOISY),
    ("null-tradeoff", &[(8, 1.0, 0.9), (2, 0.3, 0.7)]),
];

/// With the mean runs for 80% power in the method's reference implementation, which has no screening.
const EFFECTS: [(&str, Groups, Direction, f64); 7] = [
    ("single", &[(1, 0.4, 0.8)], Better, 37.0),
    ("one-fix", ONE_FIX, Better, 385.0),
    ("one-fix-focused", &[(1, 0.1, 0.9)], Better, 12.0),
    ("small", SMALL, Better, 280.0),
    ("large", LARGE, Better, 81.0),
    ("huge", &[(2, 1.0, 1.0), (8, 0.15, 0.8)], Better, 27.0),
    ("regression", &[(3, 1.0, 1.0), (2, 0.5, 0.5), (5, 1.0, 0.7)], Worse, 130.0),
];

/// Prints the figures, and counts those that miss their targets.
#[derive(Default)]
struct Sheet {
    misses: usize,
}

impl Sheet {
    fn held(&mut self, figure: f64, on_target: bool) -> String {
        self.misses += usize::from(!on_target);
        format!("{figure:.1}{}", if on_target { "" } else { " MISSED" })
    }

    fn heading(&self, title: &str, columns: &[&str]) {
        println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
    }

    fn row(&self, name: &str, cells: impl IntoIterator<Item = String>) {
        println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
    }
}

fn nulls(sheet: &mut Sheet) {
    sheet.heading("False verdicts, %", &["Design", NULLS[0].0, NULLS[1].0, NULLS[2].0, NULLS[3].0]);
    let at_random: fn(usize, bool) -> f64 = |_, _| 0.05;
    let biased: fn(usize, bool) -> f64 = |side, passed| if side == 0 && !passed { 0.3 } else { 0.0 };
    let designs: [(&str, &dyn Fn(Groups) -> Setup); 12] = [
        ("5 rounds", &|groups| Setup::new(groups, 5)),
        ("10 rounds", &|groups| Setup::new(groups, 10)),
        ("10 rounds, fixed", &|groups| Setup::new(groups, 10).fixed()),
        ("3 rounds raised to 20", &|groups| Setup::new(groups, 3).raised_to(20)),
        ("5 rounds raised to 20", &|groups| Setup::new(groups, 5).raised_to(20)),
        ("10 rounds raised to 20", &|groups| Setup::new(groups, 10).raised_to(20)),
        ("10 rounds, 5% missing", &|groups| Setup::new(groups, 10).losing(at_random)),
        ("10 rounds, 30% of one arm's failures missing", &|groups| Setup::new(groups, 10).losing(biased)),
        ("5 raised to 20, 5% missing", &|groups| Setup::new(groups, 5).raised_to(20).losing(at_random)),
        ("5 raised to 20, failures missing", &|groups| Setup::new(groups, 5).raised_to(20).losing(biased)),
        ("3, 6 and 10 rounds by task", &|groups| Setup::new(groups, 10).unequal()),
        ("The same, raised to 20", &|groups| Setup::new(groups, 10).unequal().raised_to(20)),
    ];
    for (name, setup) in designs {
        // Gains and losses cancel only at equal weights, so with unequal rounds that is no null.
        let is_null = |setup: &Setup| {
            let gaps = setup.rates.iter().zip(&setup.stages[0]).map(|((a, b), n)| (b - a) * f64::from(*n));
            gaps.sum::<f64>().abs() < 1e-9
        };
        let cells = NULLS.map(|(_, groups)| {
            let ([wrong], _) = setup(groups).simulate(|decision| [decision.look.shown().is_some()]);
            if is_null(&setup(groups)) { sheet.held(wrong, wrong <= 5.0) } else { "not a null".to_owned() }
        });
        sheet.row(name, cells);
    }
    sheet.heading(
        "With no effect, at 10 rounds",
        &["Scenario", "A task named, %", "A task or a verdict, %", "Runs"],
    );
    for (name, groups) in &NULLS[..3] {
        let (setup, protocol) = (Setup::new(groups, 10), Setup::new(groups, 10).protocol());
        let ([task, either], runs) = setup.simulate(|decision| {
            let task = !decision.named(&protocol).is_empty();
            [task, task || decision.look.shown().is_some()]
        });
        let cells = [sheet.held(task, task <= 5.0), format!("{either:.1}"), format!("{runs:.0}")];
        sheet.row(name, cells);
    }
}

fn power(sheet: &mut Sheet) {
    sheet.heading(
        "Mean runs for 80% power",
        &["Scenario", "Ours", "Reference", "Power at 10 rounds", "As `plan` estimates it"],
    );
    for (name, groups, direction, reference) in EFFECTS {
        let found = |decision: &Decision| decision.look.shown() == Some(direction);
        let runs = runs_for_power(|rounds| Setup::new(groups, rounds), found);
        let setup = Setup::new(groups, 10);
        let shift =
            setup.rates.iter().map(|(before, after)| after - before).sum::<f64>() / setup.rates.len() as f64;
        let estimate = setup.protocol().power(
            &Rates { means: setup.rates.iter().map(|rates| Some(rates.0)).collect(), dispersion: 1.0 },
            shift,
        );
        let ([power], _) = setup.simulate(|decision| [found(decision)]);
        let runs = sheet.held(runs, runs <= 1.05 * reference);
        sheet.row(
            name,
            [runs, reference.to_string(), format!("{power:.0}%"), format!("{:.0}%", 100.0 * estimate)],
        );
    }
}

fn screening(sheet: &mut Sheet) {
    sheet.heading("Naming the fixed task of one-fix", &["Design", "Found, %", "Mean runs"]);
    let protocol = Setup::new(ONE_FIX, 1).protocol();
    let found = |decision: &Decision| decision.named(&protocol).contains(&(0, Better));
    for rounds in [5, 8, 10] {
        let ([share], runs) = Setup::new(ONE_FIX, rounds).simulate(|decision| [found(decision)]);
        sheet.row(&format!("{rounds} rounds"), [format!("{share:.1}"), format!("{runs:.0}")]);
    }
    let runs = runs_for_power(|rounds| Setup::new(ONE_FIX, rounds), found);
    let runs = sheet.held(runs, runs < 135.0);
    sheet.row("No target", ["80".to_owned(), runs]);
    let runs =
        runs_for_power(|rounds| Setup::new(ONE_FIX, rounds).target(0), |d| d.look.shown() == Some(Better));
    sheet.row("As the target, with nine guards", ["80".to_owned(), format!("{runs:.1}")]);
}

fn no_regression(sheet: &mut Sheet) {
    let columns = [
        "Skills of five tasks",
        "Rounds",
        "Dead skill",
        "Caught, %",
        "Harmless edit met, %",
        "Runs if harmless",
    ];
    sheet.heading("no-regression", &columns);
    // Working skills are mostly at the ceiling, or else all as noisy as the dead one was.
    let usual = [1.0, 1.0, 0.9, 0.8, 0.5];
    for (skills, rounds, others, (alive, dead), has_target) in [
        (40, 2, usual, (0.9, 0.2), true),
        (40, 2, [0.8; 5], (0.8, 0.2), true),
        (8, 2, usual, (0.9, 0.2), true),
        (40, 2, usual, (0.9, 0.4), false),
        (40, 3, usual, (0.9, 0.4), false),
    ] {
        let setup = |after: f64| {
            let mut groups: Vec<_> =
                others.iter().cycle().take(5 * (skills - 1)).map(|&r| (1, r, r)).collect();
            // Last, since ties go to the first.
            groups.push((5, alive, after));
            Setup::new(&groups, rounds).in_suites_of(5).gate("no-regression")
        };
        let ([caught], _) = setup(dead).simulate(|decision| [decision.rulings[0].0 == Ruling::NotMet]);
        let ([met], runs) = setup(alive).simulate(|decision| [decision.rulings[0].0 == Ruling::Met]);
        let (caught, met) = (sheet.held(caught, caught >= 90.0 || !has_target), sheet.held(met, met >= 95.0));
        let cells = [rounds.to_string(), format!("{alive} to {dead}"), caught, met, format!("{runs:.0}")];
        sheet.row(&format!("{skills}, at {others:?}"), cells);
    }
    sheet.heading("The losses that no-regression says it would catch", &["In", "Points", "Caught, %"]);
    let setup = |groups: &[_]| Setup::new(groups, 3).in_suites_of(5).gate("no-regression");
    let stated = setup(NOISY).protocol().sensitivity(&Rates { means: vec![None; 20], dispersion: 1.0 });
    for (name, tasks, loss) in
        [("all 20 tasks", 20, stated.whole), ("a suite", 5, stated.suite), ("a task", 1, stated.task)]
    {
        let loss = loss.unwrap();
        let groups = [(20 - tasks, 0.5, 0.5), (tasks, 0.5 + loss / 2.0, 0.5 - loss / 2.0)];
        let ([caught], _) = setup(&groups).simulate(|decision| [decision.rulings[0].0 == Ruling::NotMet]);
        let caught = sheet.held(caught, caught >= 75.0);
        sheet.row(name, [format!("{:.0}", 100.0 * loss), caught]);
    }
}

fn gates(sheet: &mut Sheet) {
    sheet.heading("Other gates, at 10 rounds", &["Gate", "Truth", "Met, %", "Not met, %", "Runs"]);
    let costing = |ratio| Setup { cost: Some(ratio), ..Setup::new(MIXED, 10) };
    // The last figure is the most often that the gate may be met.
    for (gate, truth, setup, most) in [
        ("no-worse:10", "10 tasks at 100%, no change", Setup::new(&[(10, 1.0, 1.0)], 10), 100.0),
        ("no-worse:10", "20 tasks at 50%, no change", Setup::new(NOISY, 10), 100.0),
        ("no-worse:10", "10 tasks at 100% lose 10", Setup::new(&[(10, 1.0, 0.9)], 10), 5.0),
        ("no-worse:10", "20 tasks at 55% lose 10", Setup::new(&[(20, 0.55, 0.45)], 10), 5.0),
        (
            "no-worse:10",
            "1 of 10 breaks",
            Setup::new(&[(1, 1.0, 0.0), (5, 1.0, 1.0), (4, 0.5, 0.5)], 10),
            5.0,
        ),
        ("gain:30", "10 tasks gain 30", Setup::new(&[(10, 0.3, 0.6)], 10), 100.0),
        ("gain:30", "10 tasks gain 20", Setup::new(&[(10, 0.3, 0.5)], 10), 100.0),
        ("cost:5", "the same cost", costing(1.0), 100.0),
        ("cost:5", "30% dearer", costing(1.3), 100.0),
        ("no-regression", "10 mixed tasks, no change", Setup::new(MIXED, 10), 100.0),
        ("no-regression", "20 tasks at 50%, no change", Setup::new(NOISY, 10), 100.0),
        ("no-regression", "a target is fixed, and 9 guards stay", Setup::new(ONE_FIX, 10).target(0), 100.0),
        (
            "no-regression",
            "a target is fixed, and 8 guards lose 40",
            Setup::new(&[(1, 0.1, 0.9), (8, 0.9, 0.5)], 10).target(0),
            20.0,
        ),
    ] {
        let ([met, not_met], runs) = setup
            .gate(gate)
            .simulate(|decision| [Ruling::Met, Ruling::NotMet].map(|r| decision.rulings[0].0 == r));
        let met = sheet.held(met, met <= most);
        sheet.row(gate, [truth.to_owned(), met, format!("{not_met:.1}"), format!("{runs:.0}")]);
    }
}

fn speed(sheet: &mut Sheet) {
    sheet.heading("Analysis, from records in memory", &["Batch", "Milliseconds"]);
    for (name, tasks, rounds, most) in
        [("1,000 tasks, 20 rounds", 1000, 20, 1.0), ("1 task, 1,000 rounds", 1, 1000, f64::INFINITY)]
    {
        let seconds = speed::analysis(tasks, rounds);
        let milliseconds = sheet.held(seconds * 1000.0, seconds < most);
        sheet.row(name, [milliseconds]);
    }
}

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let mut sheet = Sheet::default();
    println!("{} simulated batches for each figure", batches());
    for (name, section) in [
        ("nulls", nulls as fn(&mut Sheet)),
        ("power", power),
        ("screening", screening),
        ("no-regression", no_regression),
        ("gates", gates),
        ("shares", shares::section),
        ("speed", speed),
    ] {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            section(&mut sheet);
        }
    }
    println!("\n{} figures missed their targets", sheet.misses);
    ExitCode::from(u8::from(sheet.misses > 0))
}
