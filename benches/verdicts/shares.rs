//! The share of checks passed, on six tasks of six checks.

use pairtrial::internal::verdicts::*;

use crate::Sheet;
use crate::simulation::{Checks, Setup};

const RATES: [f64; 6] = [0.4, 0.5, 0.6, 0.6, 0.7, 0.8];
const CORRELATIONS: [f64; 4] = [0.0, 0.3, 0.7, 1.0];

fn setup(gain: f64, rounds: u32, correlation: f64, share: bool) -> Setup {
    let setup = Setup::new(&RATES.map(|rate| (1, rate, rate + gain)), rounds);
    Setup { checks: Some(Checks { count: 6, correlation, share }), ..setup }
}

pub fn section(sheet: &mut Sheet) {
    let columns = |first| [first, "Independent checks", "Correlated 0.3", "Correlated 0.7", "Identical"];
    sheet.heading("Share of checks: wrong, %", &columns("What, and the design"));
    let designs: [(&str, &dyn Fn(f64) -> Setup); 5] = [
        ("A verdict, 3 rounds", &|alike| setup(0.0, 3, alike, true)),
        ("A verdict, 10 rounds", &|alike| setup(0.0, 10, alike, true)),
        ("A verdict, 5 rounds, fixed", &|alike| setup(0.0, 5, alike, true).fixed()),
        ("A verdict, 5 rounds raised to 12", &|alike| setup(0.0, 5, alike, true).raised_to(12)),
        ("A verdict, 5 rounds, 30% of one arm's low scores missing", &|alike| {
            setup(0.0, 5, alike, true).losing(|side, high| if side == 0 && !high { 0.3 } else { 0.0 })
        }),
    ];
    for (name, design) in designs {
        let cells = CORRELATIONS.map(|alike| {
            let ([wrong], _) = design(alike).simulate(|decision| [decision.look.shown().is_some()]);
            sheet.held(wrong, wrong <= 5.0)
        });
        sheet.row(name, cells);
    }
    let cells = CORRELATIONS.map(|alike| {
        let ([met], _) =
            setup(-0.1, 5, alike, true).gate("no-worse:10").simulate(|d| [d.rulings[0].0 == Ruling::Met]);
        sheet.held(met, met <= 5.0)
    });
    sheet.row("`no-worse:10` met on a loss of 10, 5 rounds", cells);
    let cells = CORRELATIONS.map(|alike| {
        let misses = |decision: &Decision| {
            [!matches!(decision.look.interval(), [low, high] if low <= 0.15 && 0.15 <= high)]
        };
        let ([missed], _) = setup(0.15, 5, alike, true).simulate(misses);
        sheet.held(missed, missed <= 5.0)
    });
    sheet.row("The interval misses a gain of 15, 5 rounds", cells);

    sheet.heading("Share of checks: power, % / mean runs", &columns("Each check gains 15 points"));
    for (rounds, share) in [(5, true), (5, false), (10, true), (10, false)] {
        let cells = CORRELATIONS.map(|alike| {
            let ([found], runs) =
                setup(0.15, rounds, alike, share).simulate(|d| [d.look.shown() == Some(Direction::Better)]);
            format!("{found:.0} / {runs:.0}")
        });
        sheet.row(&format!("{}, {rounds} rounds", if share { "Share" } else { "All must pass" }), cells);
    }
}
