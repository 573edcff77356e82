//! Every trial, by task and arm.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::{list, shown};
use crate::id::{TrialId, folder_name};
use crate::report::{Results, Trial, arms, diagnosis};
use crate::task::Task;

const LEGEND: [(&str, &str, &str); 4] = [
    ("pass", "✓", "passed"),
    ("fail", "✗", "failed"),
    ("limit", "!", "hit a limit, and so failed"),
    ("missing", "?", "not scored"),
];

fn address(results: &Results, task: &str) -> String {
    format!("#task={}", folder_name(&shown(results, task)))
}

pub(super) fn task_link(results: &Results, task: &str) -> Markup {
    html! { a href=(address(results, task)) { (shown(results, task)) } }
}

fn mark(results: &Results, task: &Task, address: &str, trial: Trial) -> Markup {
    let (state, TrialId { arm, sample, .. }) = (trial.state(), trial.id);
    let (_, sign, words) = LEGEND.into_iter().find(|(class, ..)| *class == state).unwrap_or_default();
    let share = trial.share(task).filter(|_| state == "fail");
    let apart = !results.analysis.counts(trial.id);
    let label = format!(
        "{} round {sample}: {words}{}{}",
        shown(results, arm),
        share.map(|share| format!(", {share}% of checks")).unwrap_or_default(),
        if apart { ", apart" } else { "" }
    );
    html! {
        a.mark.(state).apart[apart] href={ (address) "&a=" (folder_name(&shown(results, arm))) "/" (sample) } aria-label=(label) {
            @if let Some(share) = share { (share) } @else { (sign) }
        }
    }
}

pub(super) fn grid(results: &Results) -> Markup {
    let (plan, headline) = (&results.plan, results.analysis.comparisons.first());
    let mut cells = BTreeMap::<(&str, &str), Vec<Trial>>::new();
    results.trials().for_each(|trial| cells.entry((&trial.id.task, &trial.id.arm)).or_default().push(trial));
    cells.values_mut().for_each(|trials| trials.sort_by_key(|trial| trial.id.sample));
    let queries = results.analysis.triggers.iter().flat_map(|found| &found.queries);
    let changed: BTreeSet<&String> =
        queries.filter_map(|query| query.change.and(Some(&query.task))).collect();
    let row = |(index, task): (usize, &Task)| {
        let (compared, address) =
            (headline.map(|headline| &headline.tasks[index]), address(results, &task.id));
        let differs = compared.and_then(|task| task.difference()).is_some_and(|gap| gap.abs() > 1e-9)
            || changed.contains(&task.id);
        html! {
            tr.differs[differs] {
                th scope="row" { (task_link(results, &task.id)) " " span.muted { (compared.map(diagnosis::remarks).unwrap_or_default()) } }
                @for arm in &plan.arms {
                    @let trials = cells.get(&(&*task.id, &*arm.name)).map_or(&[][..], Vec::as_slice);
                    @let to_run = (plan.rounds_of(task) as usize).saturating_sub(trials.len());
                    td data-arm=(shown(results, &arm.name)) { div.marks {
                        @for &trial in trials { (mark(results, task, &address, trial)) }
                        @if to_run > 0 && !results.analysis.complete { span.muted { (to_run) " to run" } }
                    } }
                }
            }
        }
    };
    let has_shares =
        results.trials().any(|t| plan.task(&t.id.task).is_some_and(|task| t.share(task).is_some()));
    html! {
        div.filters.scripted {
            label { "Task " input #query type="search" placeholder="Part of its id" autocomplete="off"; }
            label { "Show " select #only {
                option value="" { "all tasks" }
                option value="differs" { "tasks that differ" }
                option value="failed" { "tasks with a failure" }
                option value="missing" { "tasks with a trial not scored" }
            } }
            span #matching .muted role="status" {}
        }
        noscript { p { "Filters and single trials need JavaScript. " code { "pairtrial show" } " prints any trial." } }
        @if plan.has_named_arms() { (list(results, arms::lines(plan))) }
        table #grid {
            thead { tr { th scope="col" { "Task" } @for arm in &plan.arms { th scope="col" { (shown(results, &arm.name)) } } } }
            tbody { @for task in plan.tasks.iter().enumerate() { (row(task)) } }
        }
        ul.legend {
            @for (class, sign, words) in LEGEND { li { span.mark.(class) aria-hidden="true" { (sign) } (words) } }
            @if has_shares { li { span.mark.fail aria-hidden="true" { "75" } "passed this percentage of its checks" } }
            @if results.analysis.trials.apart > 0 {
                li { span.mark.missing.apart aria-hidden="true" {} "apart: it screened, or ran after the decision" }
            }
        }
    }
}
