//! A plan, shown before anything is spent.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::arms;
use super::table::Table;
use crate::analysis::{Outlook, caught};
use crate::design::{Gate, Stopping};
use crate::plan::{Arm, Pair, Plan};
use crate::text::{count, duration, inert, some_of, usd};

fn skills(arm: &Arm) -> Vec<&str> {
    arm.export.iter().flat_map(|export| &export.plugin.skills).map(|skill| skill.name.as_str()).collect()
}

pub(super) fn design(plan: &Plan) -> String {
    let design = &plan.design;
    let mut parts = vec![
        match design.stopping {
            _ if plan.shard.is_some() => "every trial of this shard runs, and the verdict waits for `merge`",
            _ if plan.pairs().is_empty() => "one arm, so no verdict",
            Stopping::Fixed => "every planned trial runs, with one look at the end",
            Stopping::Early if design.gates.is_empty() => {
                "a look after each round, and an early stop once it is decided"
            }
            Stopping::Early => "a look after each round, and an early stop once every gate is decided",
            Stopping::Overruled => "a look after each round, but every planned trial runs",
        }
        .to_owned(),
    ];
    let turns =
        plan.tasks.iter().filter_map(|task| task.staging.max_turns).max().filter(|_| plan.triggers.is_some());
    parts.extend(
        turns.map(|turns| format!("a run ends at its skill, or within {}", count(turns as usize, "turn"))),
    );
    parts.extend((!design.target.is_empty()).then(|| format!("target {}", some_of(&design.target))));
    parts.extend(design.gates.iter().map(|gate| format!("gate {gate}")));
    parts.join("; ")
}

/// `None` if there is only one arm.
pub fn comparisons(plan: &Plan) -> Option<String> {
    let pairs: Vec<String> =
        plan.pairs().iter().map(|(arm, against)| format!("{arm} against {against}")).collect();
    Some(match (pairs.split_first()?, plan.family()) {
        ((headline, []), _) => headline.clone(),
        ((headline, others), 2..) => {
            format!("{headline} (the headline); then as one family, {}", others.join(", "))
        }
        ((headline, others), _) => format!("{headline} (the headline); then {}", others.join(", ")),
    })
}

/// What the batch could detect, a sentence to a line.
fn power(plan: &Plan, outlook: &Outlook) -> Vec<String> {
    let Some(power) = &outlook.power else { return Vec::new() };
    let size = |what: &str, share: Option<f64>| {
        share.map(|share| format!("a {what} of {:.0} points", (share * 100.0).ceil()))
    };
    let sizes: Vec<String> =
        [size("gain", power.gain), size("loss", power.loss)].into_iter().flatten().collect();
    let mut lines = vec![match &sizes[..] {
        [] => "It cannot be counted on to detect a change of any size.".to_owned(),
        sizes => format!("Four times in five, it would detect {}.", sizes.join(", or ")),
    }];
    let (named, gain) = (&power.named, (power.named.gain * 1e5).round() / 1e3);
    lines.push(match named.rounds {
        _ if named.gain > power.room => {
            format!("A gain of {gain} points is out of reach: these tasks leave room for about {:.0} points. Add harder ones.", power.room * 100.0)
        }
        rounds => format!(
            "A gain of {gain} points would be detected about {:.0}% of the time; four times in five needs {}{}.",
            (named.chance * 100.0).min(99.0),
            rounds.map_or("more tasks".to_owned(), |n| format!("{} (--samples {n})", count(n as usize, "round"))),
            if plan.has_results { " in a new batch" } else { "" }
        ),
    });
    lines.extend(
        power.no_regression.map(|sensitivity| format!("Gate no-regression: {}.", caught(sensitivity))),
    );
    lines.extend(power.no_worse.iter().map(|(gate, harmless)| {
        format!(
            "Gate {gate}: a harmless edit would meet it about {:.0}% of the time; four times in five needs {}. One dead skill can \
             hide in its mean, so for a pull request, prefer no-regression.",
            (harmless.chance_met * 100.0).min(99.0),
            harmless.rounds.map_or("more tasks".to_owned(), |rounds| count(rounds as usize, "round"))
        )
    }));
    let thresholds = plan.design.gates.iter().filter(|gate| matches!(gate, Gate::Gain(_)));
    lines.extend(thresholds.map(|gate| {
        format!(
            "Gate {gate} is a threshold, not a test: a true gain of just that size meets it half the time."
        )
    }));
    lines.extend((plan.family() > 0 && plan.design.stopping == Stopping::Early).then(|| {
        "That is for the headline. The other comparisons stop when it does, and so detect less; --fixed gives them every round.".to_owned()
    }));
    lines.extend((plan.family() > 1 && plan.design.stopping != Stopping::Early).then(|| {
        "That is for the headline. The other comparisons share their error, and so detect less.".to_owned()
    }));
    lines.push(match power.known_tasks {
        0 => "With no earlier trials of these tasks, this takes each to be as noisy as it can be.".to_owned(),
        known => format!("This uses the earlier pass rates of {}.", count(known, "task")),
    });
    lines
}

fn judge(plan: &Plan, outlook: &Outlook) -> Option<String> {
    let (settings, judge) = plan.judge_in_use().zip(outlook.judge.as_ref())?;
    let split = match judge.most_calls {
        most if most > judge.calls => format!(" (up to {most} if votes differ)"),
        _ => String::new(),
    };
    let basis = if judge.from_earlier_calls { "going by earlier calls" } else { "at a guess" };
    let cost = judge.expected_usd.map_or("an unknown cost".to_owned(), |cost| {
        format!("about {} more, {basis}; it pauses at {}", usd(cost), usd(judge.max_usd))
    });
    let waiting = match judge.waiting_trials {
        0 => String::new(),
        trials => format!("; it has yet to answer for {} from before", count(trials, "trial")),
    };
    let persona =
        format!("a call for each question that a persona answers; it pauses at {}", usd(judge.max_usd));
    let checks = format!("{} in all{split} and {cost}{waiting}", count(judge.calls, "call"));
    Some(match (judge.calls, plan.has_personas()) {
        (0, true) => format!("Judge:   {settings}; {persona}"),
        (_, true) => {
            format!("Judge:   {settings}; {checks}; and a call for each question that a persona answers")
        }
        (_, false) => format!("Judge:   {settings}; {checks}"),
    })
}

/// The runs, and their cost.
fn facts(plan: &Plan, to_do: usize, outlook: &Outlook) -> Vec<String> {
    let screening = match outlook.screening_runs {
        0 => String::new(),
        runs => format!(", and up to {runs} more for screening"),
    };
    let (budget, most) =
        (plan.agent.max_budget_usd, to_do as f64 + f64::from(outlook.screening_runs * u32::from(to_do > 0)));
    let cap = plan
        .max_total_usd
        .map_or("no total cap".to_owned(), |cap| format!("the batch pauses at {}", usd(cap)));
    let unsure = plan.agents().into_iter().find(|agent| !agent.is_metered());
    let proviso = unsure
        .map(|agent| format!(". Neither holds unless {agent} reports a cost, or has a price"))
        .unwrap_or_default();
    let left = (to_do as f64 / plan.schedule().len() as f64).min(1.0);
    let expected = match (outlook.expected_usd, outlook.expected_seconds) {
        (None, None) => {
            let models = if plan.agents().len() > 1 { "one of these models" } else { "this model" };
            format!("cost and time are unknown, as this repository has no earlier batch with {models}")
        }
        (cost, seconds) => format!(
            "{} and {} if every trial that is left runs, going by {}",
            cost.map_or("an unknown cost".to_owned(), |cost| format!("about {}", usd(cost * left))),
            seconds.map_or("an unknown time".to_owned(), |seconds| duration(seconds * left)),
            count(outlook.earlier_batches, "earlier batch")
        ),
    };
    let mut facts = vec![
        format!(
            "Runs:    {} planned, and {} to calibrate; {} still to do{screening}",
            plan.schedule().len(),
            plan.calibrations().len(),
            count(to_do, "run")
        ),
        format!("Design:  {}", design(plan)),
        format!("Model:   {}", arms::models(plan)),
        format!("Expect:  {expected}"),
        match plan.agents().into_iter().find(|agent| !agent.keeps_budget()) {
            None => format!(
                "At most: {} if every run spends its {}; {cap}{proviso}",
                usd(most * budget),
                usd(budget)
            ),
            Some(agent) if agent.is_costless() => format!("At most: unknown, as {agent} reports no cost"),
            Some(agent) => format!("At most: unknown, as {agent} cannot be stopped at its budget; {cap}"),
        },
    ];
    if let Some(compared) = comparisons(plan).filter(|_| plan.has_named_arms() || plan.family() > 0) {
        facts.insert(1, format!("Compare: {compared}"));
    }
    if let Some(shard) = &plan.shard {
        let cap = plan.cap().map(|cap| format!(", and starts none once it has spent {}", usd(cap)));
        let (own, all) = (plan.planned().count(), count(plan.whole().planned().count(), "trial"));
        facts.push(format!("Part:    {shard} has {own} of the {all}{}", cap.unwrap_or_default()));
    }
    facts.extend(judge(plan, outlook));
    facts
}

/// What to know before agreeing to pay.
pub fn estimate(plan: &Plan, to_do: usize, outlook: &Outlook) -> String {
    facts(plan, to_do, outlook)
        .into_iter()
        .chain(power(plan, outlook).into_iter().take(1))
        .collect::<Vec<_>>()
        .join("\n")
}

/// `to_do` is the runs that the batch in `out` still needs, calibration included.
pub fn plan_text(plan: &Plan, out: &Path, to_do: usize, outlook: &Outlook) -> String {
    let arms = arms::table(plan, ["skills"], |arm| [some_of(&skills(arm))]);
    let mut tasks = Table::new(["task", "rounds", "checks", "timeout", ""]);
    for task in &plan.tasks {
        let (timeout, guard) = (
            format!("{} s", task.timeout_seconds),
            if plan.design.is_guard(&task.id) { "guard" } else { "" },
        );
        tasks.row([
            &task.id,
            &plan.rounds_of(task).to_string(),
            &task.checks.len().to_string(),
            &timeout,
            guard,
        ]);
    }
    let mut facts = facts(plan, to_do, outlook);
    facts.push(format!("Batch:   {}", out.display()));
    facts.push(format!("Sandbox: {}. Note that {}", plan.sandbox.as_str(), plan.sandbox.gaps()));
    let blocks = [arms.text(), tasks.text(), facts.join("\n"), power(plan, outlook).join("\n")];
    inert(blocks.join("\n\n").trim_end())
}

pub fn plan_json(
    plan: &Plan,
    tasks: Vec<Value>,
    out: &Path,
    outlook: &Outlook,
    warnings: &[String],
) -> Value {
    let arm = |arm: &Arm| {
        let export = arm.export.as_ref();
        let (reference, commit) = (export.map(|e| &e.reference), export.and_then(|e| e.commit.as_ref()));
        let mut about = json!({ "ref": reference, "commit": commit, "skills": skills(arm) });
        if plan.has_named_arms() {
            let agent = plan.agent_of(Some(&arm.name));
            (about["agent"], about["model"], about["effort"]) =
                (json!(agent.kind), json!(agent.model), json!(agent.effort));
            about["instructions"] = json!(arm.instructions.as_ref().map(|file| &file.path));
        }
        (arm.name.clone(), about)
    };
    json!({
        "format": 1,
        "runs": plan.schedule().len(),
        "arms": plan.arms.iter().map(arm).collect::<Map<_, _>>(),
        "calibrations": plan.calibrations().len(),
        "comparisons": plan.pairs().into_iter().map(Pair::new).collect::<Vec<_>>(),
        "tasks": tasks,
        "out": out,
        "outlook": outlook,
        "warnings": warnings,
    })
}
