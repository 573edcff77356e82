//! What containment costs: the time that each rung adds to a trial, and our memory on a huge stream.
//! The agent is a stand-in. Linux only.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and may panic")]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use support::*;

const TRIALS: u32 = 100;
const REPEATS: usize = 7;

fn lab(prompt: &str) -> Lab {
    let lab = Lab::with_prompt(prompt);
    lab.write("agent", include_str!("../tests/fixtures/fake-claude"));
    lab
}

fn milliseconds_per_trial(rung: &str) -> f64 {
    let (lab, started) = (lab("fake: run true"), Instant::now());
    lab.run(&format!("--arms candidate --jobs 1 --samples {TRIALS} --max-runs 999 --sandbox {rung}"))
        .exits(0);
    (started.elapsed() / TRIALS).as_secs_f64() * 1000.0
}

fn peak_megabytes(prompt: &str) -> f64 {
    let lab = lab(prompt);
    let mut runner = lab.command("--arms off --timeout 600").spawn().unwrap();
    let mut peak = 0.0;
    while runner.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", runner.id())).unwrap_or_default();
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak = kilobytes.map_or(peak, |kilobytes: f64| kilobytes * 1024.0 / 1e6);
        std::thread::sleep(Duration::from_millis(2));
    }
    runner.finish().exits(0);
    assert!(lab.path("out/runs/t/off/1/stream.jsonl").metadata().unwrap().len() > 950_000_000);
    peak
}

fn main() {
    let rungs = ["none", "landlock", "bubblewrap"];
    let rounds: Vec<_> = (0..REPEATS).map(|_| rungs.map(milliseconds_per_trial)).collect();
    let median = |index: usize| {
        let mut times: Vec<f64> = rounds.iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        times[REPEATS / 2]
    };
    for (index, rung) in rungs.into_iter().enumerate() {
        println!(
            "{rung}: {:.1} ms a trial, {:+.1} ms against none (target: 20)",
            median(index),
            median(index) - median(0)
        );
    }
    println!("1 GB in 100 kB lines: {:.0} MB at the peak (target: 64)", peak_megabytes("fake: huge 1000"));
    println!(
        "1 GB in 16 MB lines: {:.0} MB at the peak (target: 64)",
        peak_megabytes(&"fake: huge-line 16\n".repeat(62))
    );
}
