//! Reports. Each renders the same results, and none does any I/O.

mod across;
mod arms;
mod blocks;
mod csv;
mod diagnosis;
mod escape;
mod github;
mod grounds;
mod headline;
mod html;
mod junit;
mod markdown;
mod plan;
mod provenance;
mod smoke;
mod table;
mod text;
mod trial;
mod triggers;

use std::collections::{BTreeMap, BTreeSet};

pub use self::across::across;
pub use self::blocks::Block;
pub use self::csv::csv;
pub use self::github::github;
pub use self::headline::finding;
pub use self::html::{Page, fits};
pub use self::junit::junit;
pub use self::markdown::markdown;
pub use self::plan::{comparisons, estimate, plan_json, plan_text};
pub use self::smoke::smoke;
pub use self::table::Table;
pub use self::text::text;
pub use self::trial::{Parting, Told, Trial};
use crate::analysis::Analysis;
use crate::plan::{Arm, Change, Plan};
use crate::record::{Integrity, Ledger, Mark, Outcome, Record};
use crate::secret::Veil;
use crate::text::{count, some_of, usd};

/// All that a report is made from.
pub struct Results {
    pub plan: Plan,
    pub ledger: Ledger,
    pub integrity: Integrity,
    pub analysis: Analysis,
    /// For the formats that are made to be passed on.
    pub veil: Veil,
}

impl Results {
    /// Goes after every heading or line that has a figure.
    fn label(&self) -> &'static str {
        if self.plan.simulated { " (simulated)" } else { "" }
    }

    fn status(&self) -> String {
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

    fn spend(&self) -> String {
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
    fn invalid_runs(&self) -> BTreeMap<(&str, &str, String), usize> {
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

    /// Of the arms that go by this calibration.
    fn agent_versions(&self, of: Option<&str>) -> Vec<&str> {
        let arms: Vec<_> = self
            .plan
            .arms
            .iter()
            .map(|arm| &arm.name)
            .filter(|arm| self.plan.calibration_of(arm) == of)
            .collect();
        let records = self.ledger.records.iter().filter(|record| arms.contains(&&record.trial.arm));
        let versions: BTreeSet<&str> = records.map(|r| r.run.agent_version.as_str()).collect();
        versions.into_iter().collect()
    }

    /// What a reader must know before trusting the figures.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.plan.warnings();
        warnings.extend(self.analysis.triggers.iter().flat_map(|found| triggers::warnings(self, found)));
        let mut about = |what: &str, holds: &dyn Fn(&Record) -> bool| {
            let in_arm = |arm: &Arm| {
                let n = self
                    .ledger
                    .records
                    .iter()
                    .filter(|record| record.trial.arm == arm.name && holds(record))
                    .count();
                (n > 0).then(|| format!("{n} in {}", arm.name))
            };
            let counts: Vec<String> = self.plan.arms.iter().filter_map(in_arm).collect();
            warnings.extend((!counts.is_empty()).then(|| format!("{what}: {}", counts.join(", "))));
        };
        about("trials that hit a limit count as failed, and are left out of the counts by check", &|r| {
            r.outcome == Outcome::Limit && r.passed.is_some()
        });
        about(
            "trials ended on a question that none of the task's `answers` fits; add one, perhaps with `ignore: true`, or a `persona`",
            &|r| r.invalid_reasons.iter().any(|reason| reason == "unanswered_question"),
        );
        about("trials that could not be scored, which count against any claim that they bear on", &|r| {
            r.passed.is_none()
        });
        about("valid trials have a check that could not be graded", &|r| {
            r.valid && !r.marked(Mark::Ungraded).is_empty()
        });
        about(
            "the world of a trial holds a credential, or could not be searched for one (see run.credential_in), so do not share it",
            &|r| r.run.credential_in.is_some(),
        );
        about(
            "a hook of the plugin broke (see failed_hooks; one that writes to the plugin needs --plugin-writable)",
            &|r| !r.isolation.failed_hooks.is_empty(),
        );
        about("trials named paths outside their world (see suspect_paths)", &|r| !r.suspect_paths.is_empty());
        about("isolation was weaker, as trials shared your own login (--use-login)", &|r| {
            r.isolation.used_login
        });

        if self.ledger.for_the_judge > 0 {
            let trials = count(self.ledger.for_the_judge, "trial");
            warnings.push(format!(
                "the judge has yet to answer for {trials}; `pairtrial regrade` asks it, and runs no agent"
            ));
        }
        for (arm, paths) in &self.integrity.changed {
            warnings.push(format!("the export of {arm} has changed since it was frozen: {}", some_of(paths)));
        }
        if self.ledger.records.windows(2).any(|pair| pair[0].graded_by != pair[1].graded_by) {
            warnings.push(
                "different versions of pairtrial graded these trials; `pairtrial regrade` evens that out"
                    .into(),
            );
        }
        for of in self.plan.calibrations() {
            let (versions, kind) = (self.agent_versions(of), self.plan.agent_of(of).kind);
            let changed = (versions.len() > 1)
                .then(|| format!("the agent changed during the batch: {}", versions.join(", ")));
            let stand_in = (!self.plan.simulated && versions.iter().any(|version| !kind.is_real(version)))
                .then(|| {
                    format!(
                        "the agent did not call itself {}; if it is a stand-in, these figures are simulated",
                        kind.title
                    )
                });
            let hidden = versions.iter().any(|version| version.ends_with(crate::driver::DESCRIPTIONS_HIDDEN));
            let hidden = hidden.then(|| {
                format!(
                    "{} was not shown the skills' descriptions, so none could make a skill fire",
                    self.plan.agent_of(of)
                )
            });
            let waived = self.ledger.calibrated(of).is_some_and(|calibration| !calibration.fired);
            for warning in changed
                .into_iter()
                .chain(stand_in)
                .chain(hidden)
                .chain(self.plan.unproven_instructions(of).filter(|_| waived))
            {
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
        }
        let unknown = self.ledger.records.iter().flat_map(|record| &record.run.unknown_events);
        let unknown: Vec<_> = unknown.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        if !unknown.is_empty() {
            warnings.push(format!(
                "the agent sent events of unknown types, which no check could see: {}",
                some_of(&unknown)
            ));
        }
        let late = [
            ("checks were", self.analysis.checks_changed),
            (
                "the judge was",
                self.plan.changed_late(
                    |change| matches!(change, Change::Judge { from, to } if from.grading() != to.grading()),
                ),
            ),
            ("gates were", self.plan.changed_late(|change| matches!(change, Change::Gates { .. }))),
            (
                "what the agent could reach was",
                self.plan.changed_late(|change| matches!(change, Change::Reach { .. })),
            ),
        ];
        let late = late.into_iter().filter(|(_, changed)| *changed);
        warnings.extend(late.map(|(what, _)| {
            format!("{what} changed after the batch began, once there were results to see")
        }));
        warnings
    }
}

fn p_value(p: Option<f64>) -> String {
    match p {
        None => "unknown".to_owned(),
        Some(p) if p < 0.001 => "<0.001".to_owned(),
        Some(p) => format!("{p:.3}"),
    }
}

fn known(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or("unknown".to_owned(), show)
}
