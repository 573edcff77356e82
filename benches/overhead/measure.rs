//! Timing, and the sheet of results.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::libc;

use crate::support::Lab;

pub fn rung() -> String {
    std::env::var("PAIRTRIAL_TEST_SANDBOX").unwrap_or("bubblewrap".to_owned())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

/// With the plain stand-in, which answers at once.
pub fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("agent", include_str!("../../tests/fixtures/fake-claude"));
    lab
}

/// Starts with nothing waiting to be written, so that neither side pays for the other's files.
pub fn seconds(work: impl FnOnce()) -> f64 {
    nix::unistd::sync();
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

#[derive(Clone, Copy)]
pub struct Used {
    pub seconds: f64,
    /// The peak of its largest process.
    pub megabytes: f64,
}

/// Runs a command that must exit with `code`.
#[expect(unsafe_code, clippy::zombie_processes, reason = "only wait4 gives the peak memory of one child")]
pub fn run(lab: &Lab, command: &mut Command, code: i32) -> Used {
    command.stdout(Stdio::null()).stderr(File::create(lab.path("stderr")).unwrap());
    // SAFETY: all zeroes is a valid `rusage`.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    let seconds = seconds(|| {
        let child = command.spawn().unwrap();
        // SAFETY: both pointers outlive the call.
        assert!(unsafe { libc::wait4(child.id().cast_signed(), &raw mut status, 0, &raw mut usage) } > 0);
    });
    assert_eq!(status, code << 8, "{command:?}:\n{}", lab.read("stderr"));
    Used { seconds, megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6 }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The seconds of each of `sides`, `repeats` times. They take turns to go first.
pub fn side_by_side<const N: usize>(repeats: usize, sides: [&dyn Fn(usize) -> f64; N]) -> [Vec<f64>; N] {
    let mut times = sides.map(|_| Vec::new());
    for repeat in 0..repeats {
        (0..N).map(|turn| (turn + repeat) % N).for_each(|side| times[side].push(sides[side](repeat)));
    }
    times
}

#[derive(Default)]
pub struct Sheet {
    pub missed: bool,
}

impl Sheet {
    pub fn row(&mut self, name: &str, value: f64, most: Option<f64>, detail: &str) {
        let met = most.is_none_or(|most| value <= most);
        self.missed |= !met;
        let target = most.map(|most| format!("at most {most:.3}: {}", if met { "met" } else { "MISSED" }));
        println!("{name:58} {value:8.3}  {:24} {detail}", target.unwrap_or_default());
    }

    /// The median of the ratios, each within one repeat.
    pub fn ratio(&mut self, name: &str, ours: &[f64], other: &[f64], most: Option<f64>) -> f64 {
        let ratios = || ours.iter().zip(other).map(|(ours, other)| ours / other);
        let (low, high) = (ratios().fold(f64::MAX, f64::min), ratios().fold(0.0, f64::max));
        let [ours, other] = [ours, other].map(|times| median(times.iter().copied()));
        let detail = format!("{ours:.3} s against {other:.3} s; from {low:.3} to {high:.3}");
        self.row(name, median(ratios()), most, &detail);
        median(ratios())
    }
}
