//! The time and peak memory of `traces capture` on a million generated rows.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and may panic")]

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use fastrand::Rng;
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::{Value, json};
use support::*;

const ROWS: i64 = 1_000_000;
const REPEATS: usize = 5;

fn prose(random: &mut Rng, words: usize) -> String {
    let stock = [
        "the", "branch", "tests", "fix", "please", "and", "commit", "of", "\"main\"", "done.\n", "café",
        "[1]",
    ];
    (0..random.usize(1..2 * words)).map(|_| random.choice(stock).unwrap()).collect::<Vec<_>>().join(" ")
}

/// Twelve days of traffic in 50,000 chats, a little out of order, with one error in twenty.
fn row(random: &mut Rng, index: i64) -> Value {
    let time = jiff::Timestamp::from_millisecond(1_772_409_600_000 + index * 1000 + random.i64(0..60_000));
    let errors = ["request timed out", "429 Too Many Requests", "context length exceeded", "worker crashed"];
    let error =
        (random.u8(0..20) == 0).then(|| format!("{} ({})", random.choice(errors).unwrap(), random.u8(..)));
    let call = |random: &mut Rng| json!({ "name": "bash", "ok": random.u8(0..30) > 0, "ms": random.u16(..) });
    json!({
        "timestamp": time.unwrap().to_string(),
        "source": random.choice(["chat", "chat", "chat", "cron", "api", "Slack"]),
        "chat_id": format!("chat-{}", random.u32(0..50_000)),
        "model_id": random.choice(["small", "large", "large-2"]),
        "input_text": prose(random, 25),
        "output_text": if error.is_some() { String::new() } else { prose(random, 60) },
        "error_code": error,
        "latency_ms": (6.0 + 4.0 * random.f64()).exp().round(),
        "tokens_prompt": random.u32(200..20_000),
        "tokens_completion": random.u32(10..2000),
        "memory_recall_count": random.u8(0..8).saturating_sub(5),
        "tool_calls": (0..random.u8(0..6)).map(|_| call(random)).collect::<Vec<_>>(),
    })
}

fn main() {
    let (lab, mut random) = (Lab::new(), Rng::with_seed(1));
    let mut log = BufWriter::new(File::create(lab.path("log.jsonl")).unwrap());
    (0..ROWS).for_each(|index| writeln!(log, "{}", row(&mut random, index)).unwrap());
    // Or the snapshot's own sync would wait for the log to reach the disk.
    log.into_inner().unwrap().sync_all().unwrap();

    let mut seconds = [(); REPEATS].map(|()| {
        let started = Instant::now();
        let ran = lab.bare("traces capture --input ../log.jsonl --label all --json").finish().exits(0);
        let elapsed = started.elapsed().as_secs_f64();
        assert_eq!(ran.json()["baseline"]["records_total"], ROWS);
        elapsed
    });
    seconds.sort_by(f64::total_cmp);
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    println!(
        "{ROWS} rows, {} MB: {:.2} s, the median of {REPEATS} (target: 5), and {} MB at the peak",
        lab.path("log.jsonl").metadata().unwrap().len() / 1_000_000,
        seconds[REPEATS / 2],
        getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() * unit / 1_000_000,
    );
}
