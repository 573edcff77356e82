//! Whether the judge may be called again.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::plan::Plan;
use crate::record::{JudgeCall, JudgeSpend, Ledger};
use crate::text::usd;

/// Of trials on which the judge gave no vote.
const MAX_STREAK: usize = 3;

#[derive(Clone, Debug)]
pub enum Halt {
    OwnCap { counted: f64, cap: f64 },
    TotalCap { counted: f64, cap: f64 },
    Failing(String),
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (counted, cap, on, flag) = match self {
            Halt::OwnCap { counted, cap } => (counted, cap, "the judge", "--max-judge-usd"),
            Halt::TotalCap { counted, cap } => (counted, cap, "the agent and the judge", "--max-total-usd"),
            Halt::Failing(why) => return write!(f, "the judge {why}. No run is lost"),
        };
        write!(f, "{} spent on {on}, which reaches the cap of {}; raise {flag}", usd(*counted), usd(*cap))
    }
}

pub struct Meter {
    own_cap: f64,
    total_cap: f64,
    state: Mutex<State>,
}

struct State {
    spend: JudgeSpend,
    /// What the agent's runs count for.
    runs_usd: f64,
    streak: usize,
    failing: Option<String>,
}

impl Meter {
    pub fn new(plan: &Plan, ledger: &Ledger) -> Meter {
        let runs_usd = ledger.spend(|arm| plan.is_metered(arm)).counted(plan.agent.max_budget_usd);
        Meter {
            own_cap: plan.judge_cap(),
            total_cap: plan.cap().unwrap_or(f64::INFINITY),
            state: Mutex::new(State { spend: ledger.judge, runs_usd, streak: 0, failing: None }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes what the agent's runs now count for, and gives what the judge's calls do.
    pub fn beside(&self, runs_usd: f64) -> f64 {
        let mut state = self.state();
        state.runs_usd = runs_usd;
        state.spend.counted
    }

    pub fn halt(&self) -> Option<Halt> {
        let state = self.state();
        let (own, total) = (state.spend.counted, state.spend.counted + state.runs_usd);
        (state.failing.clone().map(Halt::Failing))
            .or((own >= self.own_cap).then_some(Halt::OwnCap { counted: own, cap: self.own_cap }))
            .or((total >= self.total_cap).then_some(Halt::TotalCap { counted: total, cap: self.total_cap }))
    }

    pub(super) fn add(&self, call: &JudgeCall) {
        self.state().spend.add(call);
    }

    pub(super) fn has_ever_worked(&self) -> bool {
        let spend = self.state().spend;
        spend.calls > spend.failed_calls
    }

    pub(super) fn worked(&self) {
        self.state().streak = 0;
    }

    pub(super) fn failed(&self, why: String) {
        let mut state = self.state();
        state.streak += 1;
        if state.streak >= MAX_STREAK {
            state.failing.get_or_insert(format!("failed on three trials in a row; the last time, it {why}"));
        }
    }

    pub(super) fn give_up(&self, why: String) {
        self.state().failing.get_or_insert(why);
    }
}
