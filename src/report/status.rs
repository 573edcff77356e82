//! The lines that say how far a batch has got, and what it has cost.

use std::collections::BTreeMap;

use super::Results;
use crate::text::{count, usd};

impl Results {
    pub(super) fn status(&self) -> String {
        let trials = &self.analysis.trials;
        let state = match self.analysis.complete {
            false => "Incomplete",
            true if !self.analysis.is_usable() => "No usable result",
            true if trials.recorded - trials.apart < trials.planned => "Complete, with an early stop",
            true => "Complete",
        };
        let counts =
            format!("{} of {} recorded", trials.recorded - trials.apart, count(trials.planned, "trial"));
        let apart = match trials.apart {
            0 => String::new(),
            apart => format!(", and {apart} more that screened or ran after the decision; of all these"),
        };
        let owed = match self.ledger.owed.len() {
            0 => String::new(),
            owed => format!(" Run and kept, but yet to be graded: {}.", count(owed, "more trial")),
        };
        format!(
            "{state}{}: {counts}{apart}, {} valid, {} scored.{owed}",
            self.label(),
            trials.valid,
            trials.scored
        )
    }

    pub(super) fn spend(&self) -> String {
        let spend = self.analysis.spend;
        let unknown = match spend.unknown_runs {
            0 => String::new(),
            runs => format!(", and an unknown amount on {}", count(runs, "run")),
        };
        let uncounted = match spend.stopped_runs {
            _ if spend.partial_usd > 0.0 => {
                format!(", and counts the {} that is known of those", usd(spend.partial_usd))
            }
            _ if spend.unknown_runs > spend.held_runs => ", and cannot count what is unknown".to_owned(),
            0 => String::new(),
            runs => format!(
                ", and counts an estimate of {} a run for the {runs} stopped early",
                usd(spend.each_stopped(self.plan.agent.max_budget_usd))
            ),
        };
        let of_all = if self.plan.shard.is_some() { " for all the shards" } else { "" };
        let cap = self
            .plan
            .max_total_usd
            .map(|cap| format!(" The cap{of_all} is {}{uncounted}.", usd(cap)))
            .unwrap_or_default();
        let judge = spend.judge.map(|judge| {
            let cost = match judge.unknown_calls {
                0 => usd(judge.usd),
                all if all == judge.calls => "an unknown amount".to_owned(),
                some => format!("{}, and an unknown amount on {some} of them", usd(judge.usd)),
            };
            let model =
                self.plan.judge.as_ref().map(|judge| format!(" ({})", judge.model)).unwrap_or_default();
            format!(" Apart from that, {} to the judge{model} cost {cost}.", count(judge.calls, "call"))
        });
        let (label, judge) = (self.label(), judge.unwrap_or_default());
        if spend.usd == 0.0 && spend.unknown_runs > spend.held_runs {
            return format!(
                "Spent{label}: an unknown amount on {}.{judge}{cap}",
                count(spend.unknown_runs, "run")
            );
        }
        format!("Spent{label}: {} with calibration and retries{unknown}.{judge}{cap}", usd(spend.usd))
    }

    /// How many runs had each set of reasons, by arm and outcome. Attempts count as `not recorded`.
    pub(super) fn invalid_runs(&self) -> BTreeMap<(&str, &str, String), usize> {
        let records = self
            .ledger
            .records
            .iter()
            .map(|r| (r.trial.arm.as_str(), r.outcome.as_str(), &r.invalid_reasons));
        let attempts = self.ledger.attempts.iter().map(|attempt| {
            (attempt.arm.as_deref().unwrap_or("calibration"), "not recorded", &attempt.invalid_reasons)
        });
        let mut counts = BTreeMap::new();
        for (arm, outcome, reasons) in records.chain(attempts).filter(|(.., reasons)| !reasons.is_empty()) {
            *counts.entry((arm, outcome, reasons.join(", "))).or_default() += 1;
        }
        counts
    }
}
