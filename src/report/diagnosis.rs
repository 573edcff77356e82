//! Why the verdict is what it is: skill use, reliability, and the tasks and checks that measure nothing.

use super::Results;
use super::table::Table;
use crate::analysis::{Comparison, Pattern, TaskComparison};
use crate::text::{count, some_of};

/// The k of pass@k and pass^k, where there are rounds enough.
const DRAWN: usize = 3;

/// Whether a task fell by more than half, with too few trials to say that it is real.
pub fn fell(task: &TaskComparison) -> bool {
    let screened_or_shown = task.flag.is_some() || task.guard;
    !screened_or_shown
        && task.contrast.of.iter().all(|&of| of > 1)
        && task.difference().is_some_and(|gap| gap < -0.5)
}

/// A few words for the task's row in a table.
pub fn remarks(task: &TaskComparison) -> String {
    let missing = format!("{} missing", task.missing[0] + task.missing[1]);
    let remarks = [
        task.guard.then_some("guard"),
        task.flag.map(|direction| direction.as_str()),
        (task.contrast.pattern == Some(Pattern::AlwaysPasses)).then_some("ceiling"),
        (task.contrast.pattern == Some(Pattern::AlwaysFails)).then_some("floor"),
        task.flaky.then_some("flaky"),
        (task.missing != [0, 0]).then_some(missing.as_str()),
    ];
    remarks.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn arms(results: &Results) -> Table {
    let figures = || results.plan.arms.iter().map(|arm| (&arm.name, &results.analysis.arms[&arm.name]));
    let k = figures().map(|(_, arm)| arm.pass_at_k.len()).filter(|&k| k > 0).min().unwrap_or(1).min(DRAWN);
    let heading = [
        "arm",
        "loaded",
        "invoked",
        "passed",
        "if invoked",
        "if not",
        &format!("pass@{k}"),
        &format!("pass^{k}"),
    ];
    let mut table = Table::new(heading);
    for (name, arm) in figures() {
        let [loaded, invoked, if_invoked, if_not] = arm.skill.map_or(["-"; 4].map(String::from), |skill| {
            let of = |n: usize| format!("{n} of {}", skill.of);
            [
                of(skill.loaded),
                of(skill.invoked),
                skill.passed_if_invoked.to_string(),
                skill.passed_if_not.to_string(),
            ]
        });
        let [any, all] = [&arm.pass_at_k, &arm.pass_hat_k].map(|chances| {
            super::known(chances.get(k - 1).copied(), |chance| format!("{:.0}%", chance * 100.0))
        });
        table.row([name.clone(), loaded, invoked, arm.all.tally.to_string(), if_invoked, if_not, any, all]);
    }
    table
}

pub fn findings(headline: &Comparison) -> Vec<String> {
    let tasks = |holds: &dyn Fn(&TaskComparison) -> bool| -> Vec<String> {
        headline.tasks.iter().filter(|task| holds(task)).map(|task| task.task.clone()).collect()
    };
    let checks = |pattern: Pattern| -> Vec<String> {
        let all = headline.tasks.iter().flat_map(|task| task.checks.iter().map(move |check| (task, check)));
        let with = all.filter(|(_, check)| check.contrast.pattern == Some(pattern));
        with.map(|(task, check)| format!("{}/{}", task.task, check.check)).collect()
    };
    let with = |pattern| tasks(&|task| task.contrast.pattern == Some(pattern));
    let lines = [
        ("task", "that fell by over 50 points, which may be chance", tasks(&fell)),
        ("task", "at the ceiling, with no room for a gain", with(Pattern::AlwaysPasses)),
        ("task", "at the floor, which neither arm passes", with(Pattern::AlwaysFails)),
        ("flaky task", "whose trials in one arm disagree", tasks(&|task| task.flaky)),
        ("check", "that told the arms apart", checks(Pattern::Separates)),
        ("check", "that always failed", checks(Pattern::AlwaysFails)),
        ("check", "that always passed", checks(Pattern::AlwaysPasses)),
    ];
    let found = lines.into_iter().filter(|(.., names)| !names.is_empty());
    found
        .map(|(noun, what, names)| format!("{} {what}: {}", count(names.len(), noun), some_of(&names)))
        .collect()
}
