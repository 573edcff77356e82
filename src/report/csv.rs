//! One row for each trial, for a spreadsheet.

use std::sync::LazyLock;

use regex::Regex;

use super::{Results, Trial};
use crate::analysis::score;
use crate::error::{Error, Result};
use crate::record::{EXCERPT_CHARS, Mark, Record};

/// Scripts read these by name or by place, so a new one goes last.
const COLUMNS: [&str; 19] = [
    "task",
    "arm",
    "sample",
    "simulated",
    "stand_in",
    "counted",
    "outcome",
    "passed",
    "score",
    "cost_usd",
    "seconds",
    "turns",
    "tokens",
    "skills_invoked",
    "failed_checks",
    "ungraded_checks",
    "invalid_reasons",
    "reason",
    "result_excerpt",
];

pub fn csv(results: &Results) -> Result<String> {
    let write = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(COLUMNS)?;
        results.trials().try_for_each(|trial| writer.write_record(row(results, trial)))?;
        Ok(writer.into_inner()?)
    };
    let bytes = write().map_err(|error| Error::Internal(format!("cannot write CSV: {error}")))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn row(results: &Results, trial: Trial) -> [String; COLUMNS.len()] {
    let (id, record) = (trial.id, trial.record.ok());
    let text = |text: &str| defused(&results.veil.shown(text));
    let words = |of: fn(&Record) -> String| text(&record.map(of).unwrap_or_default());
    let score =
        record.zip(results.plan.task(&id.task)).and_then(|(record, task)| score(task, record).known());
    [
        text(&id.task),
        text(&id.arm),
        id.sample.to_string(),
        results.plan.simulated.to_string(),
        or_empty(record.map(|record| results.plan.is_stand_in(&record.run.agent_version))),
        results.analysis.counts(id).to_string(),
        words(|record| record.outcome.as_str().to_owned()),
        or_empty(record.and_then(|record| record.passed)),
        or_empty(score),
        or_empty(record.and_then(|record| record.cost_usd)),
        or_empty(record.and_then(|record| record.seconds)),
        or_empty(record.and_then(|record| record.turns)),
        or_empty(record.and_then(|record| Some(record.tokens?.total()))),
        words(|record| record.skills_invoked.join(", ")),
        words(|record| record.marked(Mark::Fail).join(", ")),
        words(|record| record.marked(Mark::Ungraded).join(", ")),
        words(|record| record.invalid_reasons.join(", ")),
        text(&trial.reasons(results).join("; ")),
        words(excerpt),
    ]
}

/// With its cut marked, which the veil needs too.
fn excerpt(record: &Record) -> String {
    let text = record.result_excerpt.clone().unwrap_or_default();
    if text.chars().count() < EXCERPT_CHARS { text } else { text + "..." }
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// On one line, with `'` before whatever a spreadsheet would take for a formula. Where the list
/// separator is a semicolon, a cell starts after each of those too.
fn defused(text: &str) -> String {
    static FORMULA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(^|;)([\s"]*[-=+@＝＋－＠])"#).expect("a valid constant"));
    FORMULA.replace_all(&text.replace(['\n', '\t'], " "), "$1'$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::defused;

    #[test]
    fn no_cell_starts_a_formula() {
        for start in ["=", "+", "-", "@", "＝", " =", "\"="] {
            assert_eq!(defused(&format!("{start}1;{start}2")), format!("'{start}1;'{start}2"));
        }
        assert_eq!(defused("\t=a\n=b"), "' =a =b");
        assert_eq!(defused("a-b; c=d"), "a-b; c=d");
    }
}
