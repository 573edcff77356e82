//! JUnit XML, for a CI system's test view.
//!
//! A case is a finding, not a trial: single trials fail by chance, and in `off` by design, so a case
//! for each would be red on every good change.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Results, Trial, arms, grounds, table};
use crate::analysis::{Pattern, Verdict};
use crate::decision::{Direction, Ruling};
use crate::error::{Error, Result};
use crate::task::Task;
use crate::text::count;

enum Status {
    Pass,
    Failure,
    /// It is not known, and so does not pass.
    Error,
    Skipped,
}

struct Case {
    name: String,
    status: Status,
    message: String,
    details: Vec<String>,
    seconds: Option<f64>,
}

pub fn junit(results: &Results) -> Result<String> {
    let mut report = Report::new(format!("pairtrial{}", results.label()));
    let tasks = results.plan.tasks.iter().enumerate().map(|(index, one)| task(results, index, one));
    report.add_test_suite(suite(results, "verdict", [verdict(results)].into_iter().chain(gates(results))));
    report.add_test_suite(suite(results, "tasks", tasks));
    report.to_string().map_err(|error| Error::Internal(format!("cannot write XML: {error}")))
}

fn suite(results: &Results, name: &str, cases: impl Iterator<Item = Case>) -> TestSuite {
    let name = format!("pairtrial.{name}{}", results.label());
    // XML has no way to write these two.
    let text = |text: &str| results.veil.shown(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let mut suite = TestSuite::new(&name);
    for case in cases {
        let mut status = match case.status {
            Status::Pass => TestCaseStatus::success(),
            Status::Failure => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
            Status::Skipped => TestCaseStatus::skipped(),
        };
        let (message, details) = (text(&case.message), text(&case.details.join("\n")));
        status.set_message(&message).set_description(&details);
        let mut element = TestCase::new(text(&case.name), status);
        element.set_classname(&name);
        if matches!(case.status, Status::Pass) {
            element.set_system_out(format!("{message}\n{details}").trim_end());
        }
        element.time = case.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        suite.add_test_case(element);
    }
    suite
}

fn verdict(results: &Results) -> Case {
    let status = match results.analysis.verdict() {
        _ if !results.analysis.is_usable() => Status::Error,
        Some(Verdict::Incomplete) => Status::Error,
        Some(Verdict::Worse) => Status::Failure,
        Some(Verdict::Better) => Status::Pass,
        Some(Verdict::Inconclusive) | None => Status::Skipped,
    };
    let warnings = results.warnings().into_iter().map(|warning| format!("warning: {warning}"));
    let (verdict, sentence) = results.verdict_and_sentence();
    Case {
        name: "verdict".to_owned(),
        status,
        message: format!("{verdict}: {sentence}"),
        details: results
            .grounds()
            .into_iter()
            .chain(arms::lines(&results.plan).into_iter().filter(|_| results.plan.has_named_arms()))
            .chain([results.status(), results.spend()])
            .chain(warnings)
            .collect(),
        seconds: None,
    }
}

fn gates(results: &Results) -> impl Iterator<Item = Case> {
    results.analysis.gates.iter().map(|gate| Case {
        name: format!("gate {}", gate.gate),
        status: match gate.result {
            Ruling::Met => Status::Pass,
            Ruling::NotMet => Status::Failure,
            Ruling::Undecided => Status::Error,
        },
        message: grounds::gate(gate),
        details: Vec::new(),
        seconds: None,
    })
}

fn task(results: &Results, index: usize, task: &Task) -> Case {
    let trials: Vec<Trial> = results.trials_under_test().filter(|trial| trial.id.task == task.id).collect();
    let (status, message) = match results.analysis.comparisons.first() {
        None => match alone(results, &trials) {
            // Beside a base, one wrong run of a trigger query may be chance, and no fault of the change.
            (Status::Failure, message) if results.analysis.verdict().is_some() => (Status::Skipped, message),
            found => found,
        },
        Some(headline) => {
            let compared = &headline.tasks[index];
            let is_loss = |difference: Option<f64>| difference.is_some_and(|difference| difference < -1e-9);
            let (status, finding) = match compared.flag {
                Some(Direction::Worse) => (Status::Failure, "worse"),
                _ if compared.counts.is_unmeasured() => (Status::Error, "an arm has no scored trial"),
                _ if headline.decided.is_none() => (Status::Error, "the batch has no verdict"),
                Some(Direction::Better) => (Status::Pass, "better"),
                None if is_loss(compared.difference()) => (Status::Skipped, "it fell, which may be chance"),
                None if is_loss(compared.least_difference()) => {
                    (Status::Error, "its missing trials could hide a loss")
                }
                None if compared.contrast.pattern == Some(Pattern::AlwaysFails) => {
                    (Status::Skipped, "neither arm passes")
                }
                None => (Status::Pass, "no loss was seen"),
            };
            let [ours, theirs] = table::results(compared);
            (status, format!("{finding}: {} {ours} against {} {theirs}", headline.arm, headline.against))
        }
    };
    let failed = trials.iter().filter(|trial| trial.state() != "pass");
    let line =
        |trial: &Trial| format!("{} {}: {}", trial.id, trial.state(), trial.reasons(results).join("; "));
    let seconds = trials.iter().filter_map(|trial| trial.record.ok()?.seconds).reduce(|a, b| a + b);
    Case { name: task.id.clone(), status, message, details: failed.map(line).collect(), seconds }
}

/// With nothing to compare, a task is an ordinary test.
fn alone(results: &Results, trials: &[Trial]) -> (Status, String) {
    let with = |states: &[&str]| trials.iter().filter(|trial| states.contains(&trial.state())).count();
    let status = match (with(&["fail", "limit"]), with(&["missing"])) {
        (1.., _) => Status::Failure,
        (0, 0) if results.analysis.complete => Status::Pass,
        (0, _) => Status::Error,
    };
    (status, format!("{} of {} passed", with(&["pass"]), count(trials.len(), "trial")))
}
