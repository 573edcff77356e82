//! Whether another run may start, and the reasons that a batch stops early.

use std::fmt;

use crate::judge::Halt;
use crate::record::Spend;
use crate::text::usd;
use crate::trace::{Fault, Usage};
use crate::trial::{Context, Examiner};

/// Why a batch stopped with trials still to do. Each leaves it resumable.
#[derive(Debug)]
pub enum Stop {
    Interrupted,
    Usage(Usage),
    Money {
        spend: Spend,
        counted: f64,
        cap: f64,
        /// Whether that is only a shard's part.
        divided: bool,
    },
    Runs(usize),
    /// A failure that a retry would not mend.
    Service {
        fault: Fault,
        cause: String,
    },
    /// Three lost trials in a row.
    Streak {
        arm: String,
        cause: String,
    },
    Judge(Halt),
    /// New grades have undone an early stop.
    Reopened,
    /// What the shards that stopped short said.
    Shards(String),
    /// Such as a full disk.
    Machine(String),
}

impl Stop {
    /// Why the examiner would leave a question unasked, if it would.
    pub fn of(examiner: &Examiner) -> Option<Stop> {
        let halt = || examiner.judge.as_ref()?.meter.halt().map(Stop::Judge);
        examiner.host.interrupts.raised().then_some(Stop::Interrupted).or_else(halt)
    }

    /// The flag to raise, if it is a cap on money.
    pub fn cap(&self) -> Option<&'static str> {
        match self {
            Stop::Money { .. } | Stop::Judge(Halt::TotalCap { .. }) => Some("--max-total-usd"),
            Stop::Judge(Halt::OwnCap { .. }) => Some("--max-judge-usd"),
            Stop::Shards(said) => {
                ["--max-total-usd", "--max-judge-usd"].into_iter().find(|flag| said.contains(flag))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stop::Interrupted => write!(f, "interrupted"),
            Stop::Usage(Usage { share, resets_at }) => {
                write!(f, "a rate-limit window is {:.0}% used, which reaches --stop-util", share * 100.0)?;
                let reset = resets_at.and_then(|second| jiff::Timestamp::from_second(second).ok());
                reset.map_or(Ok(()), |time| write!(f, "; it resets at {time}"))
            }
            Stop::Money { spend, counted, cap, divided } => {
                let unknown = match (spend.stopped_runs, spend.held_runs - spend.stopped_runs) {
                    (0, 0) => "",
                    (0, _) => ", with each run of unknown cost at its full budget",
                    (_, 0) => ", with an estimate for each run that was stopped early",
                    _ => {
                        ", with an estimate for each run that was stopped early, and the full budget for any other of unknown cost"
                    }
                };
                write!(
                    f,
                    "{} spent{unknown}, which reaches {} {}; raise --max-total-usd",
                    usd(*counted),
                    if *divided { "this shard's part of the cap," } else { "the cap of" },
                    usd(*cap)
                )
            }
            Stop::Runs(cap) => write!(f, "reached --max-runs {cap}"),
            Stop::Service { fault, cause } => {
                let what = match fault {
                    Fault::Login => "the login was refused; renew it, or set another key",
                    Fault::Billing => "the account has no credit; add some",
                    Fault::UnknownModel => "the model is not available; choose another with --model",
                    Fault::UsageLimit => {
                        "the account's usage limit is reached; wait for it to reset, as --wait-for-reset does if the agent says when"
                    }
                    Fault::RateLimit => "requests are being rate-limited; wait, or lower --jobs",
                    Fault::Service => "the model's service is failing or cannot be reached",
                };
                write!(f, "{what} ({cause})")
            }
            Stop::Streak { arm, cause } => write!(f, "three trials in a row were lost in {arm}: {cause}"),
            Stop::Judge(halt) => write!(f, "{halt}"),
            Stop::Reopened => write!(f, "with its new grades, the batch needs more trials"),
            Stop::Shards(cause) | Stop::Machine(cause) => write!(f, "{cause}"),
        }
    }
}

pub enum Admission {
    Start,
    /// Not until a run that is under way has said what it cost.
    Wait,
    Stop(Stop),
}

/// What this command has used of its caps. Calibration and retries count like any other run.
pub struct Allowance {
    /// Of the whole batch, so far.
    pub spend: Spend,
    pub cap: Option<f64>,
    pub max_runs: Option<usize>,
    pub started: usize,
}

impl Allowance {
    /// What is held against the cap, the judge's share included.
    pub fn counted(&self, context: &Context) -> f64 {
        let runs = self.spend.counted(context.plan.agent.max_budget_usd);
        let before = self.spend.judge.map_or(0.0, |judge| judge.counted);
        runs + context.examiner.judge.as_ref().map_or(before, |judge| judge.meter.beside(runs))
    }

    /// Counts the run if it may start. Each one `running` is taken to spend its whole budget, so
    /// the total cap is passed by one run at most, however many jobs there are.
    pub fn admit(&mut self, context: &Context, running: usize) -> Admission {
        let plan = &context.plan;
        let counted = self.counted(context);
        let has_costs = self.spend.usd + self.spend.partial_usd > 0.0
            || plan.agents().iter().any(|agent| agent.is_metered());
        let cap = self.cap.unwrap_or(f64::INFINITY);
        Admission::Stop(if let Some(stop) = Stop::of(&context.examiner) {
            stop
        } else if let Some(usage) = context.usage().filter(|usage| usage.share >= plan.runner.stop_util) {
            Stop::Usage(usage)
        } else if let Some(cap) = self.max_runs.filter(|&cap| self.started >= cap) {
            Stop::Runs(cap)
        } else if counted >= cap {
            Stop::Money { spend: self.spend, counted, cap, divided: plan.shard.is_some() }
        } else if has_costs && counted + running as f64 * plan.agent.max_budget_usd >= cap {
            return Admission::Wait;
        } else {
            self.started += 1;
            return Admission::Start;
        })
    }
}
