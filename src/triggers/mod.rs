//! From trigger sets to a plan. `batch` runs it, and `analysis::Triggers` reads the records.

mod descriptions;

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::Triggers;
use crate::design::Gate;
use crate::error::{Result, refuse};
use crate::export::{Export, Skill, spelled};
use crate::plan::{Arm, BASE, CANDIDATE, Plan, Triggering, bare_name, watched};
use crate::stats::FEWEST_UNITS;
use crate::task::{Rule, RunRule, Scoring, Sourced, Task};
use crate::text::{nearest, one_line, some_of};

pub const DEFAULT_RUNS: u32 = 3;
/// Room to look around before choosing a skill.
pub const DEFAULT_TURNS: u32 = 5;

/// Keeps the trigger queries, and what was meant for one and cannot be read, so that it is not lost in silence.
pub fn queries(mut tasks: Vec<Sourced>) -> Vec<Sourced> {
    let is_activation = |rule: &Rule| matches!(rule, Rule::Run(RunRule::SkillUsed { .. }));
    let is_query = |Sourced { task, origin, .. }: &Sourced| match origin.trigger {
        true => task.checks.iter().any(|check| is_activation(&check.rule)),
        false => origin.format == Some("triggers"),
    };
    let sets: BTreeSet<String> = tasks.iter().filter(|s| is_query(s)).map(|s| s.source.clone()).collect();
    tasks.retain(|s| is_query(s) || sets.contains(&s.source) && s.origin.listed.is_empty());
    for Sourced { task, .. } in &mut tasks {
        task.checks.retain(|check| is_activation(&check.rule));
    }
    tasks
}

/// Makes a query the task that a batch of these arms runs. One that names no skill of theirs is marked unsupported.
pub fn aim(Sourced { source, task, origin }: &mut Sourced, arms: &[Arm], max_turns: Option<u32>) {
    let plugins = || arms.iter().rev().flat_map(|arm| &arm.export).map(|export| &export.plugin);
    let skills: Vec<&Skill> = plugins().flat_map(|plugin| &plugin.skills).collect();
    for check in &mut task.checks {
        match names(watched(check), &skills, check.negated) {
            Ok(skills) => check.rule = Rule::Run(RunRule::SkillUsed { skills }),
            Err(why) => {
                origin.unsupported.push(format!("{source}: {}: {why}", task.id));
                origin.unrunnable = true;
            }
        }
        check.unscored = false;
    }
    task.scoring = Scoring::All;
    task.staging.max_turns = max_turns.or(task.staging.max_turns).or(Some(DEFAULT_TURNS));
    // With more to watch for, a stop at the first would hide the rest.
    if let [only] = &task.checks[..] {
        task.staging.until_skills = watched(only).to_vec();
    }
}

/// Every name by which an agent may start the skills that a check means. To name none is to mean the plugin's.
fn names(named: &[String], skills: &[&Skill], forbidden: bool) -> Result<Vec<String>, String> {
    let all = Vec::from_iter(skills.iter().map(|skill| &*skill.name).collect::<BTreeSet<_>>());
    if named.is_empty() && !forbidden && all.len() > 1 {
        return Err(format!(
            "it does not say which of {} should fire; move the file into that skill's folder, or give it a `skill_name`",
            some_of(&all)
        ));
    }
    let bare = named.iter().map(|name| bare_name(name));
    let named: Vec<&str> = if named.is_empty() { all.clone() } else { bare.collect() };
    if !skills.iter().any(|skill| named.iter().any(|name| skill.is_named(name))) {
        let name = named.first().copied().unwrap_or_default();
        let fix = match nearest(name, all.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("name one of {}, or another plugin with --plugin", some_of(&all)),
        };
        return Err(format!("no arm has a skill `{}`, so it could never fire; {fix}", one_line(name, 80)));
    }
    let mut names = indexmap::IndexSet::new();
    for name in named {
        let aliases = skills.iter().filter(|skill| skill.is_named(name)).flat_map(|skill| skill.names());
        names.extend([name].into_iter().chain(aliases).flat_map(|name| [name.to_owned(), spelled(name)]));
    }
    Ok(names.into_iter().collect())
}

/// Makes a plan of aimed queries one of `triggers`. `exports` are by arm.
pub fn plan(plan: Plan, exports: &BTreeMap<String, Export>) -> Result<Plan> {
    let [base, candidate] = [BASE, CANDIDATE].map(|arm| exports.get(arm).map(descriptions::of).transpose());
    let same_descriptions = base?.zip(candidate?).is_some_and(|(base, candidate)| base == candidate);
    Ok(Plan { triggers: Some(Triggering { same_descriptions }), ..plan }.hashed())
}

/// A query as it is now, for a regrade of `planned`.
pub fn corrected(sourced: Sourced, planned: &Task, plan: &Plan) -> Option<Sourced> {
    let mut query = queries(vec![sourced]).pop()?;
    aim(&mut query, &plan.arms, planned.staging.max_turns);
    Some(query)
}

/// Refuses a design that means nothing for triggers, and a gate that could only go one way.
pub fn vet(plan: &Plan) -> Result<()> {
    if !plan.design.target.is_empty() {
        refuse!(
            "a batch of trigger queries has no target; choose its queries with --tasks, --match or --tag"
        );
    }
    if plan.pairs().iter().any(|&pair| pair != (CANDIDATE, BASE)) {
        refuse!("a batch of trigger queries compares only candidate with base; leave out --compare");
    }
    for gate in &plan.design.gates {
        match gate {
            Gate::Better | Gate::NoRegression if plan.arm(BASE).is_none() => {
                refuse!("the gate {gate} needs a base to compare with; add --base REF")
            }
            Gate::Better if !plan.has_queries_enough() => refuse!(
                "no result of this plan could meet or fail the gate better; that takes {FEWEST_UNITS} or more queries of one kind"
            ),
            Gate::NoRegression if !Triggers::could_show_loss(plan) => refuse!(
                "no result of this plan could fail the gate {gate}, so it would test nothing; raise --samples"
            ),
            Gate::Better | Gate::NoRegression => {}
            _ => refuse!("the gate {gate} is not for trigger queries; use better or no-regression"),
        }
    }
    Ok(())
}
