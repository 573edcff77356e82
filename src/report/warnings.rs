//! What a reader must know before trusting the figures.

use std::collections::BTreeSet;

use super::Results;
use super::triggers;
use crate::plan::{Arm, Change};
use crate::record::{Mark, Outcome, Record};
use crate::text::{count, some_of};

impl Results {
    /// Of the arms that go by this calibration.
    pub(super) fn agent_versions(&self, of: Option<&str>) -> Vec<&str> {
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
        let unknown: Vec<_> = unknown.collect::<BTreeSet<_>>().into_iter().collect();
        if !unknown.is_empty() {
            warnings.push(format!(
                "the agent sent events of unknown types, which no check could see: {}",
                some_of(&unknown)
            ));
        }
        let late = [
            ("checks were", self.analysis.checks_changed),
            ("the judge was", self.plan.judge_changed_late()),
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
