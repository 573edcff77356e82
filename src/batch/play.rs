//! The paid part of a command: what is owed, calibration, and then the trials.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::allowance::{Allowance, Stop};
use super::dispatch;
use super::gather::{self, Grading};
use super::progress::Progress;
use crate::error::Result;
use crate::text::duration;
use crate::trace::Fault;
use crate::trial::Context;
use crate::{console, fs};

/// Our clock and the service's may differ by this much.
const RESET_MARGIN_SECONDS: i64 = 2;
/// No window is longer than a week.
const LONGEST_WAIT_SECONDS: i64 = 8 * 24 * 3600;

/// A batch that has passed every test that costs nothing, and has trials to run.
pub struct Ready {
    pub(super) context: Arc<Context>,
    pub(super) allowance: Allowance,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// The trials are to be run elsewhere.
    Calibration,
    Trials,
}

impl Ready {
    /// What is left of `--max-runs`.
    pub fn runs_left(&self) -> Option<usize> {
        self.allowance.max_runs.map(|most| most.saturating_sub(self.allowance.started))
    }

    pub async fn play(&mut self, goal: Goal) -> Result<Option<Stop>> {
        fs::create_dir(&self.context.store.live())?;
        self.context.host.templates.move_to(&self.context.store.live());
        let mut waited_for = None;
        loop {
            let stop = self.play_on(goal).await?;
            // A window that is still full after its own reset would be waited for without end.
            let Some(reset) = self.reset_after(stop.as_ref()).filter(|&reset| Some(reset) > waited_for)
            else {
                return Ok(stop);
            };
            self.wait_until(reset).await;
            self.context.forget_usage();
            waited_for = Some(reset);
        }
    }

    /// When the window that stopped the batch resets, if that is known and is to be waited for.
    fn reset_after(&self, stop: Option<&Stop>) -> Option<i64> {
        let is_usage = matches!(stop?, Stop::Usage(_) | Stop::Service { fault: Fault::UsageLimit, .. });
        let reset = self.context.usage()?.resets_at?;
        let is_near = reset.saturating_sub(Timestamp::now().as_second()) < LONGEST_WAIT_SECONDS;
        (is_usage && is_near && self.context.plan.runner.wait_for_reset).then_some(reset)
    }

    async fn wait_until(&self, reset: i64) {
        let left = || u64::try_from(reset + RESET_MARGIN_SECONDS - Timestamp::now().as_second()).unwrap_or(0);
        let length = duration(left() as f64);
        console::note(format_args!(
            "waiting {length} for the usage window to reset; Ctrl-C leaves the batch to be resumed"
        ));
        let interrupts = &self.context.host.interrupts;
        // By the calendar, as a timer stands still while the machine sleeps.
        while left() > 0 && !interrupts.raised() {
            let _ = tokio::time::timeout(Duration::from_secs(left().min(30)), interrupts.reach(1)).await;
        }
    }

    async fn play_on(&mut self, goal: Goal) -> Result<Option<Stop>> {
        let Ready { context, allowance } = self;
        let Context { store, plan, examiner, host, .. } = &**context;
        let mut ledger = gather::ledger(store, plan, Grading::Needed, &host.interrupts).await?;
        if ledger.for_the_judge > 0 || !ledger.owed.is_empty() {
            ledger = gather::examined(store, plan, Grading::Needed, examiner).await?;
        }
        // The dispatcher would take a trial with no record for one to run.
        if !ledger.owed.is_empty() {
            return Ok(Stop::of(examiner));
        }
        allowance.spend = ledger.spend(|arm| plan.is_metered(arm));
        let progress = Progress::start(plan, &ledger.records, host.interrupts.clone());
        progress.update(allowance.counted(context), allowance.spend, false);
        let mut calibrations = BTreeMap::new();
        for of in plan.calibrations() {
            let calibration = match ledger.calibrated(of) {
                Some(calibration) => calibration.clone(),
                None => match dispatch::calibrate(context, of, allowance, &progress).await? {
                    Ok(calibration) => calibration,
                    Err(stop) => return Ok(Some(stop)),
                },
            };
            calibrations.insert(of, Arc::new(calibration));
        }
        match goal {
            Goal::Calibration => Ok(None),
            Goal::Trials => dispatch::run(context, &calibrations, allowance, ledger.records, &progress).await,
        }
    }
}
