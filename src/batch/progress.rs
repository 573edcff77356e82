//! What a batch says as it runs: a plain line for each run, and on a terminal, a board under them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::analysis::summary;
use crate::console::{self, Board};
use crate::design::Stopping;
use crate::id::TrialId;
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::record::{Record, Spend};
use crate::text::{count, duration, one_line, usd};

/// The most runs that the board names.
const MAX_NAMED: usize = 6;
const ARMS_IN_A_LINE: usize = 3;

pub struct Progress {
    standing: Shared,
    board: Option<Board>,
    simulated: bool,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Standing>>);

impl Shared {
    fn get(&self) -> MutexGuard<'_, Standing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Standing {
    simulated: bool,
    may_stop_early: bool,
    /// Whether the trials are trigger queries, which go right or wrong and do not pass.
    of_queries: bool,
    jobs: usize,
    cap: Option<f64>,
    planned: usize,
    recorded: usize,
    arms: Vec<(String, Tally)>,
    /// What is held against the cap, and the words that say how the true spend stands to it.
    counted: (f64, &'static str),
    /// `None` is calibration.
    running: BTreeMap<Option<TrialId>, Instant>,
    /// The seconds of all the trials that have ended, and how many they are.
    timed: (f64, u32),
    halted: bool,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    missing: usize,
}

/// A run is on the board while this lives.
pub struct Running(Shared, Option<TrialId>);

impl Drop for Running {
    fn drop(&mut self) {
        let mut standing = self.0.get();
        if let Some(start) = standing.running.remove(&self.1).filter(|_| self.1.is_some()) {
            standing.timed = (standing.timed.0 + start.elapsed().as_secs_f64(), standing.timed.1 + 1);
        }
    }
}

impl Progress {
    pub fn start(plan: &Plan, records: &[Record], interrupts: Interrupts) -> Progress {
        let seconds = || records.iter().filter_map(|record| record.seconds);
        let mut standing = Standing {
            simulated: plan.simulated,
            may_stop_early: plan.design.stopping == Stopping::Early && plan.arms.len() > 1,
            of_queries: plan.triggers.is_some(),
            jobs: plan.runner.jobs,
            cap: plan.cap(),
            planned: plan.planned().count(),
            arms: plan.arms.iter().map(|arm| (arm.name.clone(), Tally::default())).collect(),
            timed: (seconds().sum(), seconds().count() as u32),
            ..Standing::default()
        };
        records.iter().for_each(|record| standing.count(record));
        let standing = Shared(Arc::new(Mutex::new(standing)));
        let shared = standing.clone();
        // It would draw over a question, and tell which arm is asking.
        let text = move || shared.get().text(Instant::now(), interrupts.raised());
        let board = if plan.ask_me { None } else { Board::show(text) };
        Progress { standing, board, simulated: plan.simulated }
    }

    pub fn note(&self, line: impl Display) {
        console::note(format_args!("{}{line}", if self.simulated { "simulated " } else { "" }));
    }

    pub fn running(&self, id: Option<&TrialId>) -> Running {
        self.standing.get().running.insert(id.cloned(), Instant::now());
        Running(self.standing.clone(), id.cloned())
    }

    /// `halted` is whether nothing more will start.
    pub fn update(&self, counted: f64, spend: Spend, halted: bool) {
        let mut standing = self.standing.get();
        let hedge = match (spend.unknown_runs > spend.held_runs, spend.held_runs > 0) {
            (false, false) => "",
            (true, false) => "an unknown amount, and ",
            (false, true) if spend.stopped_runs == 0 => "at most ",
            _ => "about ",
        };
        (standing.counted, standing.halted) = ((counted, hedge), halted);
        let (done, all) = (standing.recorded, standing.planned);
        drop(standing);
        self.board.iter().for_each(|board| board.fill(done, all));
    }

    /// `needed` is how many more are known to be needed. With screening, that can go past what was planned.
    pub fn recorded(&self, plan: &Plan, record: &Record, needed: usize) {
        let mut standing = self.standing.get();
        standing.count(record);
        standing.planned = standing.planned.max(standing.recorded + needed);
        let (done, all) = (standing.recorded, standing.planned);
        drop(standing);
        // The demo's would only flash by.
        if self.simulated && self.board.is_some() {
            return;
        }
        let cost = record.cost_usd.map_or("cost unknown".to_owned(), usd);
        let seconds = record.seconds.map(|seconds| format!(", {seconds:.1} s")).unwrap_or_default();
        self.note(format_args!(
            "[{done}/{all}] {} ({cost}{seconds}) {}",
            record.trial,
            summary(plan, record)
        ));
    }
}

impl Standing {
    fn count(&mut self, record: &Record) {
        self.recorded += 1;
        if let Some((_, tally)) = self.arms.iter_mut().find(|(arm, _)| *arm == record.trial.arm) {
            *match record.passed {
                Some(true) => &mut tally.passed,
                Some(false) => &mut tally.failed,
                None => &mut tally.missing,
            } += 1;
        }
    }

    /// If every planned trial runs, and takes as long as the others have.
    fn seconds_left(&self, now: Instant) -> Option<f64> {
        let each = (self.timed.1 > 0).then(|| self.timed.0 / f64::from(self.timed.1))?;
        let rest_of = |start: &Instant| (each - (now - *start).as_secs_f64()).max(0.0);
        let waiting = self.planned.saturating_sub(self.recorded + self.running.len());
        let work = self.running.values().map(rest_of).sum::<f64>() + waiting as f64 * each;
        let longest = self.running.values().map(rest_of).fold(if waiting > 0 { each } else { 1.0 }, f64::max);
        Some((work / self.jobs.max(1) as f64).max(longest))
    }

    fn text(&self, now: Instant, interrupted: bool) -> String {
        let left = match self.seconds_left(now) {
            _ if interrupted => "stopping; Ctrl-C again to kill".to_owned(),
            _ if self.halted => "stopping once these end".to_owned(),
            None => "time left unknown".to_owned(),
            Some(seconds) if self.may_stop_early => format!("up to about {} left", duration(seconds)),
            Some(seconds) => format!("about {} left", duration(seconds)),
        };
        let label = if self.simulated { " (simulated)" } else { "" };
        let tally = |(arm, Tally { passed, failed, missing }): &(String, Tally)| {
            let missing = if *missing > 0 { format!(" ({missing} not scored)") } else { String::new() };
            format!("{arm} {passed}/{}{missing}", passed + failed)
        };
        let tallies = self
            .arms
            .chunks(ARMS_IN_A_LINE)
            .map(|arms| arms.iter().map(tally).collect::<Vec<_>>().join(", "));
        let mut lines = vec![
            format!("{} of {}{label}, {left}", self.recorded, count(self.planned, "trial")),
            format!(
                "  {:9}{}",
                if self.of_queries { "right" } else { "passed" },
                tallies.collect::<Vec<_>>().join(",\n           ")
            ),
            format!(
                "  spent    {}{}{}",
                self.counted.1,
                usd(self.counted.0),
                self.cap.map_or(", with no cap".to_owned(), |cap| format!(" of {}", usd(cap)))
            ),
        ];
        let mut running: Vec<_> = self.running.iter().collect();
        running.sort_by_key(|(_, start)| **start);
        lines.extend(running.iter().take(MAX_NAMED).map(|(id, start)| {
            let name = id.as_ref().map_or("calibration".to_owned(), |id| {
                format!("{}/{}/{}", one_line(&id.task, 40), id.arm, id.sample)
            });
            format!("  running  {name}, {} s", (now - **start).as_secs())
        }));
        lines.extend(
            (running.len() > MAX_NAMED).then(|| format!("           and {} more", running.len() - MAX_NAMED)),
        );
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_time_left_counts_jobs_and_what_is_under_way() {
        let start = Instant::now();
        let id = |sample| Some(TrialId { task: "t".to_owned(), arm: "base".to_owned(), sample });
        let running = BTreeMap::from([(id(1), start), (id(2), start)]);
        let mut standing = Standing { jobs: 2, planned: 12, recorded: 4, running, ..Standing::default() };
        let now = start + Duration::from_secs(20);
        assert_eq!(standing.seconds_left(now), None);
        standing.timed = (240.0, 4);
        assert_eq!(standing.seconds_left(now), Some(40.0 + 3.0 * 60.0));
        standing.recorded = 10;
        assert_eq!(standing.seconds_left(now), Some(40.0));
    }
}
