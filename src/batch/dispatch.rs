//! The dispatcher: the one place that decides what starts next, what is retried, and when to stop.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::allowance::{Admission, Allowance, Stop};
use super::pace::Pace;
use super::progress::Progress;
use super::queue::{Queue, Waiting};
use crate::analysis::Course;
use crate::driver::Feature;
use crate::error::{Error, Result, refuse};
use crate::plan::Plan;
use crate::process::joined;
use crate::record::{Calibration, Outcome, Record};
use crate::text::{count, one_line};
use crate::trace::Fault;
use crate::trial::{self, Context, Examined, Setback};

/// The pause before each retry, when the service failed. The agent has already backed off itself.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
pub const MAX_TRIES: usize = RETRY_PAUSES.len() + 1;
const MAX_STREAK: usize = 3;

/// What to do about a setback.
enum Next {
    Retry(Duration),
    GiveUp,
    Stop(Stop),
}

fn cause_of(setback: &Setback) -> String {
    setback.attempt.cause.clone().unwrap_or_default()
}

fn next(setback: &Setback, retries: usize) -> Next {
    match (setback.outcome, setback.fault, RETRY_PAUSES.get(retries)) {
        (None, ..) => Next::Stop(Stop::Interrupted),
        (_, Some(fault @ (Fault::Login | Fault::Billing | Fault::UnknownModel | Fault::UsageLimit)), _) => {
            Next::Stop(Stop::Service { fault, cause: cause_of(setback) })
        }
        (Some(Outcome::Infrastructure), fault, Some(&pause)) => {
            Next::Retry(fault.map_or(Duration::ZERO, |_| pause))
        }
        _ => Next::GiveUp,
    }
}

async fn pause(context: &Context, length: Duration) {
    if !length.is_zero() {
        let _ = tokio::time::timeout(length, context.host.interrupts.reach(1)).await;
    }
}

/// An error in one run pauses the batch, unless it is a bug of ours.
fn stop_for(error: Error) -> Result<Stop> {
    match error {
        Error::Interrupted => Ok(Stop::Interrupted),
        _ if error.is_full_disk() => Ok(Stop::Machine(format!("the disk is full; make room ({error})"))),
        Error::Io { .. } => Ok(Stop::Machine(error.to_string())),
        other => Err(other),
    }
}

fn show_setback(progress: &Progress, name: &dyn std::fmt::Display, setback: &Setback, next: &Next) {
    let then = if matches!(next, Next::Retry(_)) { "will retry" } else { "not recorded" };
    let (reasons, cause) = (setback.attempt.invalid_reasons.join(", "), one_line(&cause_of(setback), 160));
    progress.note(format_args!("{name}: {then}: {reasons} ({cause})"));
}

/// Calibrates, with the same retries and caps as a trial.
pub async fn calibrate(
    context: &Context,
    of: Option<&str>,
    allowance: &mut Allowance,
    progress: &Progress,
) -> Result<Result<Calibration, Stop>> {
    let (mut retries, kind, folder) = (0, context.plan.agent_of(of).kind, context.store.calibration_run(of));
    let name = of.map_or("calibration".to_owned(), |arm| format!("calibration for {arm}"));
    loop {
        if let Admission::Stop(stop) = allowance.admit(context, 0) {
            return Ok(Err(stop));
        }
        let running = progress.running(None);
        let ran = trial::calibrate(context, of).await;
        drop(running);
        let setback = match ran {
            Ok(Ok(calibration)) => {
                allowance.spend.add(calibration.cost_usd, context.plan.is_metered(of));
                let proof = if calibration.fired { "the canary fired" } else { "the agent answered" };
                progress.note(format_args!("{name}: {proof}; the model is {}", calibration.model));
                return Ok(Ok(calibration));
            }
            Ok(Err(setback)) => setback,
            Err(error) => return stop_for(error).map(Err),
        };
        allowance.spend.add_attempt(&setback.attempt, context.plan.is_metered(of));
        let next = next(&setback, retries);
        show_setback(progress, &name, &setback, &next);
        match (next, setback.fault) {
            (Next::Retry(length), _) => pause(context, length).await,
            // Nothing has been spent, and running again would not help.
            (Next::Stop(stop), Some(Fault::Login | Fault::Billing | Fault::UnknownModel)) => {
                refuse!("{}{stop}", of.map(|arm| format!("in the arm {arm}, ")).unwrap_or_default())
            }
            (Next::Stop(stop), _) => return Ok(Err(stop)),
            (Next::GiveUp, Some(fault)) => {
                return Ok(Err(Stop::Service { fault, cause: cause_of(&setback) }));
            }
            (Next::GiveUp, None) if !kind.has(Feature::Canary) => refuse!(
                "the agent failed on a plain greeting, so no trial was started: {}\n\
                 If it needs a file that the sandbox hides, add --allow-read, and for a variable, --pass-env. Its output is under {}",
                cause_of(&setback),
                folder.path().display()
            ),
            (Next::GiveUp, None) => refuse!(
                "the calibration canary did not fire, so no trial was started: {}\n\
                 With instruction files on, the agent should repeat a token from {}. Its output is under {}",
                cause_of(&setback),
                kind.instruction_file,
                folder.path().display()
            ),
        }
        retries += 1;
    }
}

struct Dispatcher<'p> {
    plan: &'p Plan,
    progress: &'p Progress,
    allowance: &'p mut Allowance,
    queue: Queue<'p>,
    pace: Pace,
    /// After a rate limit, no run starts before then.
    quiet_until: Instant,
    /// Lost trials in a row, by arm.
    streaks: BTreeMap<String, usize>,
}

/// Runs what the batch needs beyond `records`. Once it has a reason to stop it starts nothing more, but lets what is
/// under way finish, since that is already being paid for.
pub async fn run(
    context: &Arc<Context>,
    calibrations: &BTreeMap<Option<&str>, Arc<Calibration>>,
    allowance: &mut Allowance,
    records: Vec<Record>,
    progress: &Progress,
) -> Result<Option<Stop>> {
    let mut dispatcher = Dispatcher {
        plan: &context.plan,
        progress,
        allowance,
        queue: Queue::new(Course::new(&context.plan, &records)),
        pace: Pace::new(context.plan.runner.jobs),
        quiet_until: Instant::now(),
        streaks: BTreeMap::new(),
    };
    drop(records);
    let mut running = JoinSet::new();
    let mut halt: Option<Result<Stop>> = None;
    loop {
        if let Some(jobs) = context.take_rate_limit().and_then(|began| dispatcher.pace.limited(began)) {
            progress.note(format_args!(
                "requests are being rate-limited; going on with {} at once",
                count(jobs, "run")
            ));
        }
        while halt.is_none() && running.len() < dispatcher.pace.jobs() && dispatcher.queue.has_next() {
            match dispatcher.allowance.admit(context, running.len()) {
                Admission::Start => {}
                Admission::Wait => break,
                Admission::Stop(stop) => {
                    halt = Some(Ok(stop));
                    break;
                }
            }
            let Some(waiting) = dispatcher.queue.pop() else { break };
            let calibration = Arc::clone(&calibrations[&context.plan.calibration_of(&waiting.id.arm)]);
            let context = Arc::clone(context);
            let shown = progress.running(Some(&waiting.id));
            let length = waiting.pause.max(dispatcher.quiet_until.saturating_duration_since(Instant::now()));
            running.spawn(async move {
                let _shown = shown;
                pause(&context, length).await;
                trial::run(&context, &calibration, &waiting.id).await.map(|ran| (waiting, ran))
            });
        }
        progress.update(dispatcher.allowance.counted(context), dispatcher.allowance.spend, halt.is_some());
        let stop = match running.join_next().await.map(joined) {
            None => return halt.transpose(),
            Some(Ok((_, Ok(Examined { record, owed: false, .. })))) => dispatcher.recorded(&record).map(Ok),
            Some(Ok((_, Ok(Examined { record, .. })))) => {
                dispatcher
                    .allowance
                    .spend
                    .add_record(&record, context.plan.is_metered(Some(&record.trial.arm)));
                progress.note(format_args!("{}: has run, and is kept to be graded", record.trial));
                Stop::of(&context.examiner).map(Ok)
            }
            Some(Ok((waiting, Err(setback)))) => dispatcher.set_back(waiting, &setback).map(Ok),
            Some(Err(error)) => Some(stop_for(error)),
        };
        // The guard may have seen the full window first, but the refusal says more.
        let clearer = matches!(
            (&halt, &stop),
            (Some(Ok(Stop::Usage(_))), Some(Ok(Stop::Service { .. }))) | (_, Some(Err(_)))
        );
        if halt.is_none() || clearer {
            halt = stop;
        }
    }
}

impl Dispatcher<'_> {
    fn recorded(&mut self, record: &Record) -> Option<Stop> {
        self.allowance.spend.add_record(record, self.plan.is_metered(Some(&record.trial.arm)));
        self.progress.recorded(self.plan, record, self.queue.needed().saturating_sub(1));
        self.queue.record(record);
        self.pace.succeeded();
        if record.outcome >= Outcome::Contaminated {
            return self.lost(&record.trial.arm, record.cause.clone().unwrap_or_default());
        }
        self.streaks.remove(&record.trial.arm);
        None
    }

    fn set_back(&mut self, waiting: Waiting, setback: &Setback) -> Option<Stop> {
        self.allowance.spend.add_attempt(&setback.attempt, self.plan.is_metered(Some(&waiting.id.arm)));
        let next = next(setback, waiting.retries);
        show_setback(self.progress, &waiting.id, setback, &next);
        match next {
            Next::Retry(pause) => {
                if setback.fault == Some(Fault::RateLimit) {
                    self.quiet_until = self.quiet_until.max(Instant::now() + pause);
                }
                self.queue.retry(Waiting { retries: waiting.retries + 1, pause, ..waiting })
            }
            Next::GiveUp => {
                self.queue.give_up(&waiting.id);
                return self.lost(&waiting.id.arm, cause_of(setback));
            }
            Next::Stop(stop) => return Some(stop),
        }
        None
    }

    fn lost(&mut self, arm: &str, cause: String) -> Option<Stop> {
        let streak = self.streaks.entry(arm.to_owned()).or_default();
        *streak += 1;
        (*streak >= MAX_STREAK).then(|| Stop::Streak { arm: arm.to_owned(), cause })
    }
}
