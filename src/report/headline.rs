//! The headline: one sentence that holds.

use super::{Results, diagnosis};
use crate::analysis::{Comparison, Screening, TaskComparison, Verdict};
use crate::decision::{Direction, Ruling};
use crate::design::Measure;
use crate::plan::Factor;
use crate::record::Record;
use crate::task::Scoring;
use crate::text::{count, points, some_of, span};

/// The most tasks that one sentence names.
const MAX_NAMED: usize = 3;
/// An interval wider than this has said next to nothing.
const WIDE: f64 = 0.4;

pub(super) fn capital(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

pub(super) fn unit_name(unit: &Screening) -> String {
    unit.suite.as_ref().map_or_else(|| some_of(&unit.tasks), |suite| format!("the suite {suite}"))
}

/// The tasks and suites that have themselves been shown to have moved this way.
pub(super) fn shown(comparison: &Comparison, direction: Direction) -> Vec<String> {
    let confirmed = comparison.screening.iter().filter(|unit| unit.confirmed && unit.suspected == direction);
    let suites = confirmed.filter(|unit| unit.suite.is_some()).map(unit_name);
    let tasks = comparison.tasks.iter().filter(|task| task.flag == Some(direction));
    // With one task, the headline has said it.
    suites
        .chain(
            tasks
                .filter(|task| task.guard || comparison.headline_tasks().count() > 1)
                .map(|t| t.task.clone()),
        )
        .collect()
}

/// What was found: the verdict, its size and its tasks. `notes` go in brackets after the verdict.
pub fn finding(comparison: &Comparison, notes: &[String]) -> String {
    let Comparison { arm, against, verdict, .. } = comparison;
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    let start = format!("{}{notes}: {arm} against {against} is", capital(verdict.as_str()));
    let tasks: Vec<&TaskComparison> = comparison.headline_tasks().collect();
    let scope = match tasks[..] {
        [one] => format!("on {}", one.task),
        _ if tasks.len() < comparison.tasks.len() => format!("over the {} target tasks", tasks.len()),
        _ => format!("over these {} tasks", tasks.len()),
    };
    let Some(decided) = comparison.decided else {
        return match comparison.difference {
            None => format!("{start} unknown, as no task has scored trials in both"),
            Some(difference) => {
                format!("{start} {} points so far {scope}, which is no verdict", points(difference))
            }
        };
    };
    let measure = if comparison.scoring == Scoring::Share { "checks passed" } else { "pass rate" };
    let when = if decided.round < comparison.rounds {
        format!(" after round {}", decided.round)
    } else {
        String::new()
    };
    let mut sentence = format!(
        "{start} {} points of {measure} (interval {}) {scope}{when}",
        points(decided.difference),
        span(decided.interval)
    );
    let found = Direction::BOTH.map(|direction| (direction, shown(comparison, direction)));
    for (direction, names) in found.iter().filter(|(_, names)| !names.is_empty()) {
        let link = match (verdict.direction() == Some(*direction), sentence.contains(", though clearly")) {
            (true, _) => "clearly",
            (false, false) => "though clearly",
            (false, true) => "and clearly",
        };
        sentence += &format!(", {link} {} on {}", direction.as_str(), some_of(names));
    }
    if let Some(direction) =
        verdict.direction().filter(|_| tasks.len() > 1 && found.iter().all(|(_, n)| n.is_empty()))
    {
        let moved = |task: &TaskComparison| task.difference().unwrap_or(0.0) * direction.sign();
        let mut most: Vec<&TaskComparison> = tasks.into_iter().filter(|task| moved(task) > 0.0).collect();
        most.sort_by(|a, b| moved(b).total_cmp(&moved(a)));
        // Among many that moved alike, to name a few would mislead.
        let tied = most.get(MAX_NAMED).map_or(0.0, |task| moved(task));
        most.retain(|task| moved(task) > tied + 1e-9);
        sentence
            .extend((!most.is_empty()).then(|| {
                format!(", most on {}", some_of(&most.iter().map(|t| &t.task).collect::<Vec<_>>()))
            }));
    }
    sentence
}

impl Results {
    /// The one sentence. `None` if there is only one arm.
    pub fn headline(&self) -> Option<String> {
        if let Some(found) = &self.analysis.triggers {
            return Some(super::triggers::headline(self, found));
        }
        if let Some(shard) = &self.plan.shard {
            let label = self.label();
            return Some(format!(
                "No verdict{label}: this is only {shard}; join it to the others with `pairtrial merge`."
            ));
        }
        let headline = self.analysis.comparisons.first()?;
        let notes = [
            self.plan.simulated.then(|| "simulated".to_owned()),
            headline.noise_control.then(|| "noise control".to_owned()),
            self.never_invoked().map(|trials| format!("skill invoked in 0 of {}", count(trials, "trial"))),
            self.analysis.checks_changed.then(|| "checks changed after the results were seen".to_owned()),
        ];
        let cost = match headline.ratios[&Measure::Cost] {
            _ if headline.decided.is_none() => String::new(),
            Some(usage) => format!(", at {:.2} times the cost", usage.ratio.ratio),
            None => ", at an unknown cost".to_owned(),
        };
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        Some(format!("{}{cost}; {}.", finding(headline, &notes), self.advice(headline)))
    }

    /// Whether some arm's plugin has failed to load in every trial.
    pub fn has_broken_plugin(&self) -> bool {
        self.plan.arms.iter().any(|arm| {
            let mut own = self.ledger.records.iter().filter(|record| record.trial.arm == arm.name).peekable();
            own.peek().is_some() && own.all(Record::has_broken_plugin)
        })
    }

    /// The headline in two parts: the verdict with its notes, which are all our own words, and the rest.
    pub(super) fn verdict_and_sentence(&self) -> (String, String) {
        match self.headline().as_ref().and_then(|headline| headline.split_once(": ")) {
            Some((verdict, rest)) => (verdict.to_owned(), rest.to_owned()),
            None => (
                format!("No verdict{}", self.label()),
                "With one arm, there is nothing to compare.".to_owned(),
            ),
        }
    }

    /// Whether nothing else sets its arms apart.
    fn is_about_the_plugin(&self, comparison: &Comparison) -> bool {
        let factors = self.plan.factors((&comparison.arm, &comparison.against));
        factors.into_iter().flatten().all(|factor| factor == Factor::Plugin)
    }

    /// The trials of the headline's arm, if it has a skill that none of them invoked.
    fn never_invoked(&self) -> Option<usize> {
        let headline =
            self.analysis.comparisons.first().filter(|headline| self.is_about_the_plugin(headline))?;
        let skill = self.analysis.arms[&headline.arm].skill?;
        (skill.invoked == 0 && skill.of > 0).then_some(skill.of)
    }

    fn advice(&self, headline: &Comparison) -> String {
        let [gains, losses] = Direction::BOTH.map(|direction| !shown(headline, direction).is_empty());
        let unmet = self
            .analysis
            .gates
            .iter()
            .filter(|gate| gate.result != Ruling::Met)
            .max_by_key(|gate| gate.result);
        let more = self.analysis.more_rounds.filter(|more| more.to_confirm.is_some());
        let unscored = headline.headline_tasks().any(|task| task.counts.is_unmeasured());
        let (keep, ship) = match self.is_about_the_plugin(headline) {
            true => ("keep the change".to_owned(), "ship it".to_owned()),
            false => (format!("prefer {}", headline.arm), format!("choose {}", headline.arm)),
        };
        match headline.verdict {
            Verdict::Incomplete if self.has_broken_plugin() => {
                "fix what kept the skill from loading, and run again".into()
            }
            Verdict::Incomplete if self.analysis.complete => {
                "find out why its trials could not be scored".into()
            }
            Verdict::Incomplete => "resume the batch".into(),
            Verdict::Inconclusive if headline.noise_control => {
                "that is as it should be, with the same files in both".into()
            }
            _ if headline.noise_control => {
                "both have the same files, so this is the false verdict that up to 1 batch in 20 gives".into()
            }
            _ if headline.rests_on_limits => {
                "this rests on timeouts or other limits, so check that they are fair".into()
            }
            Verdict::Worse => format!("read its failed trials before you {ship}"),
            _ if losses => format!("fix that loss before you {ship}"),
            _ if let Some(gate) = unmet => format!("the gate {} is {}", gate.gate, gate.result.as_str()),
            verdict
                if (gains || verdict == Verdict::Better) && headline.tasks.iter().any(diagnosis::fell) =>
            {
                format!("look at the tasks that fell before you {keep}")
            }
            Verdict::Better => keep,
            Verdict::Inconclusive if gains => format!("{keep} if that is what it was for"),
            Verdict::Inconclusive
                if self.never_invoked().is_some()
                    && self.plan.agent_of(Some(&headline.arm)).hides_descriptions().is_none() =>
            {
                "work on the skill's description first".into()
            }
            Verdict::Inconclusive if unscored => {
                "first fix or leave out the tasks that could not be scored".into()
            }
            Verdict::Inconclusive => match more {
                Some(more) if more.new_batch => "start a larger batch if a difference of this size matters",
                Some(_) => "add rounds if a difference of this size matters",
                None if headline.decided.is_some_and(|d| d.interval[1] - d.interval[0] > WIDE) => {
                    "this batch was too small to tell"
                }
                None => "any difference is too small to be worth more rounds",
            }
            .into(),
        }
    }
}
