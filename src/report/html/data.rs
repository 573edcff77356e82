//! The tasks and trials, as JSON for the page's script.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::shown;
use crate::id::TrialId;
use crate::record::Record;
use crate::report::trial::about_checks;
use crate::report::{Results, Trial};
use crate::story::{Story, shortened};
use crate::task::Task;

/// For the prompts of all tasks, and as much again for what their checks ask.
const PROMPT_BYTES: usize = 400_000;

/// JSON that cannot end the element that holds it.
fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// In arrays, as names would take more room than a short step does.
fn story(story: &Story) -> Value {
    let steps = story
        .steps
        .iter()
        .zip(&story.keys)
        .map(|(s, key)| json!([key, s.tool, s.input, s.trouble, s.output]));
    let files = story.files.iter().map(|file| json!([file.path, file.change, file.note, file.diff]));
    let checks = story.checks.iter().map(|reason| json!([reason.check, reason.result, reason.detail]));
    json!({
        "steps": steps.collect::<Value>(), "length": story.keys.len(), "reply": story.reply,
        "files": files.collect::<Value>(), "checks": checks.collect::<Value>(), "notes": story.notes, "cut": story.cut,
    })
}

/// Whether a story would add no more than `room` bytes to the page.
pub fn fits(told: &Story, room: usize) -> bool {
    embedded(&story(told)).len() <= room
}

pub(super) fn of(results: &Results, trials: &[Trial], stories: &[Option<Story>]) -> String {
    let (plan, contenders) = (&results.plan, results.contenders());
    let places: BTreeMap<&TrialId, usize> = trials.iter().map(|trial| trial.id).zip(0..).collect();
    let tasks: BTreeMap<&str, (&Task, usize)> =
        plan.tasks.iter().zip(0..).map(|(t, n)| (&*t.id, (t, n))).collect();
    let place = |record: &Record| places.get(&record.trial).copied();
    let told = |place: usize| stories.get(place).and_then(Option::as_ref);
    let keys = |record: &Record| place(record).and_then(told).map_or(&[][..], |story| &story.keys);

    let room = PROMPT_BYTES / plan.tasks.len().max(1);
    let task = |task: &Task| {
        let (about, cut) = (about_checks(task), |text: &str, most| shortened(&shown(results, text), most));
        let each = room / about.len().max(1);
        json!({
            "id": shown(results, &task.id), "prompt": cut(&task.prompt, room), "measures": cut(&task.measures, room / 4),
            "checks": about.iter().map(|(id, about)| json!([shown(results, id), cut(about, each)])).collect::<Value>(),
            "first": contenders[&*task.id].best().and_then(place),
        })
    };
    let trial = |(index, trial): (usize, &Trial)| {
        let Some(&(task, number)) = tasks.get(&*trial.id.task) else { return Value::Null };
        let other = trial.record.ok().and_then(|record| contenders[&*task.id].counterpart(record, keys));
        json!({
            "task": number, "name": shown(results, &format!("{}/{}", trial.id.arm, trial.id.sample)),
            "state": trial.state(), "summary": shown(results, &trial.summary(results)),
            "facts": shown(results, &trial.facts(task, results)),
            "other": other.and_then(place), "story": told(index).map(story),
        })
    };
    // One at a time, so that they are never all in memory as values.
    let trials: Vec<String> = trials.iter().enumerate().map(trial).map(|value| embedded(&value)).collect();
    format!(
        r#"{{"tasks":{},"trials":[{}]}}"#,
        embedded(&plan.tasks.iter().map(task).collect()),
        trials.join(",")
    )
}
