//! Many trials, and many agents at once.

use std::cell::Cell;
use std::fs::read_to_string;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::measure::{Sheet, Used, lab, run, rung, seconds, side_by_side};
use crate::support::{self, Finish, Lab, signal, task, wait_until};

const TASKS: usize = 10;
const SLEEPERS: usize = 200;
const REPEATS: usize = 7;

/// A batch, and what its run and its resume took. It may stop early, and so has a look after every round, but a gate on
/// cost keeps it going. It is stopped 20 trials short, and then resumed.
fn batch(trials: usize) -> (Lab, [Used; 2]) {
    let lab = lab();
    for number in 0..TASKS {
        // About half of the trials pass.
        lab.add(&task(&format!("t{number}"), "fake: run ((RANDOM % 2)) || : > done"));
    }
    let flags =
        format!("--samples {} --max-total-usd 1e6 --gate cost:900 --sandbox {}", trials / TASKS / 2, rung());
    let first = run(&lab, &mut lab.command(&format!("run {flags} --max-runs {}", trials - 19)), 3);
    let resume = run(&lab, &mut lab.command(&format!("run {flags}")), 0);
    assert_eq!(lab.json("out/analysis.json")["trials"]["scored"], trials);
    (lab, [first, resume])
}

pub fn trials(sheet: &mut Sheet) {
    let ((small, few), (large, many)) = (batch(1000), batch(10_000));
    let mut row = |step: &str, few: &[f64], many: &[f64], peak: f64| {
        sheet.ratio(&format!("10,000 trials over 1,000: {step}"), many, few, Some(11.0));
        sheet.row("  its peak, in MB", peak, Some(200.0), "");
    };
    for ((step, few), many) in ["run", "resume"].iter().zip(few).zip(many) {
        row(step, &[few.seconds], &[many.seconds], many.megabytes);
    }
    for (step, args) in [("regrade", "regrade ../out"), ("report", "report ../out --format html")] {
        let peak = Cell::new(0.0);
        let time = |lab: &Lab| {
            let used = run(lab, &mut lab.bare(args), 0);
            peak.set(used.megabytes.max(peak.get()));
            used.seconds
        };
        let [few, many] = side_by_side(REPEATS, [&|_| time(&small), &|_| time(&large)]);
        row(step, &few, &many, peak.get());
    }
}

/// Of all the threads of a process.
fn busy_seconds(pid: &str) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let nanoseconds = |stat: String| stat.split(' ').next()?.parse::<f64>().ok();
    threads
        .filter_map(|thread| nanoseconds(read_to_string(thread.path().join("schedstat")).ok()?))
        .sum::<f64>()
        / 1e9
}

fn megabytes(file: &str, key: &str) -> f64 {
    let text = read_to_string(file).unwrap();
    let kilobytes = text.lines().find_map(|line| line.strip_prefix(key)?.trim().strip_suffix(" kB"));
    kilobytes.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// The keepers and sandboxes below a process.
fn keepers(pid: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| read_to_string(thread.path().join("children")).ok()).collect();
    let is_ours = |pid: &&str| {
        read_to_string(format!("/proc/{pid}/comm"))
            .is_ok_and(|name| ["keeper", "bwrap"].contains(&name.trim()))
    };
    lists
        .split_whitespace()
        .filter(is_ours)
        .flat_map(|pid| [vec![pid.to_owned()], keepers(pid)].concat())
        .collect()
}

pub fn sleepers(sheet: &mut Sheet) {
    support::heed(Signal::SIGINT);
    let (lab, marker) = (lab(), support::marker());
    let mut sleepy = task("t", &format!("fake: sleep {marker}"));
    sleepy["timeout_seconds"] = 600.into();
    lab.add(&sleepy);
    let flags = format!("--samples {} --jobs {SLEEPERS} --max-runs 999 --sandbox {}", SLEEPERS / 2, rung());
    let runner = lab.command(&format!("--arms base,candidate {flags}")).spawn().unwrap();
    wait_until("every agent sleeps", || support::sleepers(marker) == SLEEPERS);
    std::thread::sleep(Duration::from_secs(15));

    let own = runner.id().to_string();
    let groups = [vec![own.clone()], keepers(&own)];
    let busy = || groups.each_ref().map(|pids| pids.iter().map(|pid| busy_seconds(pid)).sum::<f64>());
    let mut readings = Vec::new();
    let window = seconds(|| {
        readings.push(busy());
        std::thread::sleep(Duration::from_secs(10));
        readings.push(busy());
    });
    let percent = |group: usize| 100.0 * (readings[1][group] - readings[0][group]) / window;
    let peak = megabytes(&format!("/proc/{own}/status"), "VmHWM:");
    let theirs = groups[1].iter().map(|pid| megabytes(&format!("/proc/{pid}/smaps_rollup"), "Pss:")).sum();
    signal(&runner, Signal::SIGINT);
    runner.finish().exits(130);
    sheet.row(&format!("{SLEEPERS} sleeping agents: the supervisor's peak, in MB"), peak, Some(100.0), "");
    sheet.row("  its share of a core, in percent", percent(0), Some(2.0), "");
    sheet.row("  all their keepers and sandboxes, in MB", theirs, None, "");
    sheet.row("  and their share of a core, in percent", percent(1), None, "");
}
