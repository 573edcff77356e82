//! What pairtrial costs beyond the agent. `docs/speed.md` gives the method, and `scripts/bench-overhead`
//! runs it. Every agent or model here is scripted. Linux only.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and may panic")]

mod floor;
mod instant;
mod measure;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/agents/model.rs"]
mod model;
mod oracles;
mod real_cli;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;
#[path = "../../tests/agents/claude/wire.rs"]
mod wire;

use std::process::ExitCode;

use self::measure::Sheet;

type Part = (&'static str, fn(&mut Sheet));

const PARTS: [Part; 5] = [
    ("instant", instant::measure),
    ("cli", real_cli::measure),
    ("oracles", oracles::measure),
    ("trials", scale::trials),
    ("sleepers", scale::sleepers),
];

fn main() -> ExitCode {
    let asked: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(asked.iter().all(|word| names.contains(&&**word)), "the parts are {}", names.join(", "));
    println!("Simulated, under {}, on {} cores", measure::rung(), measure::cores());
    let mut sheet = Sheet::default();
    for (_, part) in
        PARTS.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|word| word == name))
    {
        part(&mut sheet);
    }
    if sheet.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
