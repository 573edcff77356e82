//! From flags, the repository and the suites to the terms of a search.

use std::collections::BTreeSet;

use serde_json::json;

use super::{OptimizeFlags, What};
use crate::cli::arms::{self, Chosen};
use crate::cli::flags::Flags;
use crate::cli::{Form, contain, design, resolve, search, suites, triggers};
use crate::error::{Result, refuse};
use crate::export::{Export, Plugin, SKILL_FILE};
use crate::git::Repository;
use crate::optimize::{
    self, Case, DEFAULT_PROPOSALS, Exhibit, Labelled, Least, Optimization, Rubric, Skill, Target,
};
use crate::pattern::Glob;
use crate::plan::{Arm, BASE, CANDIDATE, Plan, Probe, Triggering, criteria};
use crate::process::Interrupts;
use crate::search::Search;
use crate::stats::FEWEST_UNITS;
use crate::task::{Sourced, Split};
use crate::text::{count, some_of, suggest};
use crate::{console, fs};

const LEAST_TASKS: Least = [2, 2, 4];
/// A verdict on queries or labels counts each once.
const LEAST_UNITS: Least = [2, 1, FEWEST_UNITS];

/// What a search has only when its flags have just been read.
#[derive(Default)]
pub struct Fresh {
    /// Those whose worlds will be built.
    pub tasks: Vec<Sourced>,
    pub export: Option<Export>,
}

fn vet_flags(own: &OptimizeFlags, what: What) -> Result<()> {
    let flags = &own.flags;
    let misplaced = [
        (what != What::Body && !own.edit.is_empty(), "--edit is for a skill's body"),
        (what != What::Rubric && own.labels.is_some(), "--labels is for `optimize rubric`"),
        (
            what == What::Rubric && (own.skill.is_some() || flags.layout.plugin.is_some()),
            "a rubric is of tasks, and --skill and --plugin choose none",
        ),
        (
            what == What::Rubric && (!flags.gate.is_empty() || flags.samples.is_some()),
            "a rubric's final step judges each labelled trial once, with no --gate or --samples",
        ),
    ];
    if let Some((_, why)) = misplaced.iter().find(|(is, _)| *is) {
        refuse!("{why}; leave that out");
    }
    for glob in &own.edit {
        if glob.split('/').any(|step| step.starts_with('.')) || glob.starts_with('/') {
            refuse!(
                "--edit {glob}: a path is relative to the skill's folder, and no part of it may start with a dot"
            );
        }
        Glob::new(glob).map(drop).or_else(|why| refuse!("--edit {glob} is no glob: {why}"))?;
    }
    Ok(())
}

/// The skill to improve. Tasks about another one are left out.
fn choose_skill(named: Option<&String>, plugin: &Plugin, tasks: &mut Vec<Sourced>) -> Result<String> {
    let own =
        |name: &String| plugin.skills.iter().find(|skill| skill.is_named(name)).map(|skill| &*skill.name);
    let all: Vec<&str> = plugin.skills.iter().map(|skill| &*skill.name).collect();
    let about = |sourced: &Sourced| sourced.origin.skill.as_ref().and_then(own);
    let skill =
        match (named, &all[..], &Vec::from_iter(tasks.iter().filter_map(about).collect::<BTreeSet<_>>())[..])
        {
            (Some(name), ..) => own(name).map_or_else(
                || refuse!("--skill: the plugin has no skill `{name}`; {}", suggest(name, &all)),
                Ok,
            )?,
            (None, [only], _) | (None, _, [only]) => only,
            (None, [], _) => {
                refuse!("the plugin {} has no skill to improve; name another with --plugin", plugin.name)
            }
            _ => refuse!(
                "the plugin has {}; say which to improve with --skill: {}",
                count(all.len(), "skill"),
                some_of(&all)
            ),
        };
    let others = tasks.extract_if(.., |sourced| about(sourced).is_some_and(|other| other != skill)).count();
    if tasks.is_empty() {
        refuse!(
            "no task is about the skill {skill}; write some in its evals/ folder, or name others with --suite"
        );
    } else if others > 0 {
        console::note(format_args!("left out: {} about other skills", count(others, "task")));
    }
    Ok(skill.to_owned())
}

/// `kinds` are split apart, each with what to call one of its cases and the fewest that each split needs.
fn split(
    own: &OptimizeFlags,
    all: &[(&str, Option<Split>)],
    kinds: &[(Vec<usize>, &str, Least)],
) -> Result<Vec<Case>> {
    let mut cases: Vec<Case> = all.iter().map(|(id, _)| Case { id: (*id).to_owned(), split: None }).collect();
    for (places, unit, least) in kinds.iter().filter(|_| !own.same_tasks) {
        let splits = optimize::assign(&places.iter().map(|&place| all[place]).collect::<Vec<_>>(), *least).or_else(|needed| {
            refuse!(
                "too few to hold any out: {}, and it takes {needed}, with {} to train on, {} to choose by and {} to test on. \
                 Add more, or give each a `split`.\nOr make the weaker claim with --same-tasks: the champion must then win fresh trials of the same ones",
                count(places.len(), unit),
                least[0],
                least[1],
                least[2]
            )
        })?;
        places.iter().zip(splits).for_each(|(&place, split)| cases[place].split = Some(split));
    }
    Ok(cases)
}

fn split_tasks(own: &OptimizeFlags, what: What, tasks: &[Sourced]) -> Result<Vec<Case>> {
    let all: Vec<_> = tasks.iter().map(|Sourced { task, .. }| (&*task.id, task.split)).collect();
    if what == What::Body {
        return split(own, &all, &[((0..all.len()).collect(), "task", LEAST_TASKS)]);
    }
    // Each split needs both kinds, or a description that always fires would win.
    let (positives, negatives): (Vec<_>, Vec<_>) =
        (0..all.len()).partition(|&place| Probe::of(&tasks[place].task).any(|probe| probe.should_trigger));
    let mut kinds =
        vec![(positives, "positive query", LEAST_UNITS), (negatives, "negative query", LEAST_UNITS)];
    kinds.sort_by_key(|(places, ..)| std::cmp::Reverse(places.len()));
    if kinds[1].0.is_empty() {
        refuse!(
            "every query is of one kind, so a description that always fires, or never does, would win; add some with the other `should_trigger`"
        );
    } else if kinds[1].0.len() < LEAST_UNITS.iter().sum() {
        kinds[1].2 = [1; 3];
    }
    split(own, &all, &kinds)
}

/// A task is not held out if the search runs it under another id.
fn vet_held_out(tasks: &[Sourced], cases: &[Case]) -> Result<()> {
    let (tested, seen): (Vec<_>, Vec<_>) =
        tasks.iter().zip(cases).partition(|(_, case)| case.split == Some(Split::Test));
    for (Sourced { task, .. }, _) in tested {
        if let Some((_, twin)) = seen.iter().find(|(other, _)| other.task.trial_difference(task).is_none()) {
            refuse!(
                "{} is in the test split, but has the prompt and world of {}, which the search would see; give both one `split`, or leave one out",
                task.id,
                twin.id
            );
        }
    }
    Ok(())
}

/// The target, its cases, and the suites and arms of the plan.
type Subject = (Target, Vec<Case>, Vec<std::path::PathBuf>, Vec<Arm>, Fresh);

fn of_skill(own: &OptimizeFlags, what: What, flags: &Flags, repo: &Repository) -> Result<Subject> {
    let (suites, tasks) =
        if what == What::Body { resolve::tasks(flags)? } else { triggers::queries(flags, &repo.root)? };
    let Chosen { arms, mut exports, mut tasks } =
        arms::choose(flags, Form::Command, Some(repo), &suites, tasks)?;
    let Some(export) = exports.remove(CANDIDATE) else {
        refuse!("the working tree has no plugin; name one with --plugin")
    };
    let name = choose_skill(own.skill.as_ref(), &export.plugin, &mut tasks)?;
    if let Some(problem) = export.unloadable().next() {
        refuse!("{problem}");
    } else if what == What::Description {
        tasks.iter_mut().for_each(|query| crate::triggers::aim(query, &arms, None));
    }
    let tasks = suites::runnable(flags, tasks)?;
    let edit: BTreeSet<String> = own.edit.iter().cloned().chain([SKILL_FILE.to_owned()]).collect();
    let skill = Skill::find(&export, &name, edit.into_iter().collect())?;
    let target = if what == What::Body { Target::Body(skill) } else { Target::Description(skill) };
    let arms = vec![Arm::with(BASE, arms::WORKING_TREE, &export)];
    let cases = split_tasks(own, what, &tasks)?;
    vet_held_out(&tasks, &cases)?;
    Ok((target, cases, suites, arms, Fresh { tasks, export: Some(export) }))
}

fn of_rubric(own: &OptimizeFlags, flags: &Flags, repo: &Repository) -> Result<Subject> {
    let (mut suites, mut tasks) = suites::tasks(flags)?;
    let file = match &own.labels {
        Some(file) => fs::resolve(file)?,
        None => resolve::stored(None, flags.repo.as_deref())?.labels(),
    };
    let labelled = Labelled::read(&file, &tasks)?;
    labelled.iter().try_for_each(|one| Exhibit::of(&one.batch, &one.trial).map(drop))?;
    tasks.retain(|Sourced { task, .. }| {
        criteria(task).next().is_some() && labelled.iter().any(|one| one.trial.task == task.id)
    });
    let all: Vec<_> = labelled.iter().map(|one| (&*one.id, one.split)).collect();
    let cases = split(own, &all, &[((0..all.len()).collect(), "labelled trial", LEAST_UNITS)])?;
    let tested: Vec<usize> = (0..cases.len()).filter(|&case| cases[case].is_in(Split::Test)).collect();
    if tested.len() < FEWEST_UNITS {
        refuse!(
            "the test split has {}, and no result could reach a verdict with under {FEWEST_UNITS}; label more",
            count(tested.len(), "labelled trial")
        );
    }
    let mut rubric = Rubric::new(labelled, &tested, &tasks, &repo.root)?;
    rubric.suites =
        suites.iter().map(|suite| suite.strip_prefix(&repo.root).unwrap_or(suite).to_owned()).collect();
    rubric.prompt_var.clone_from(&flags.suites.prompt_var);
    // Sealed along with the suites, as they hold what the proposer must not see.
    suites.extend(rubric.labelled.iter().map(|one| one.batch.clone()).chain([file]).collect::<BTreeSet<_>>());
    Ok((Target::Rubric(rubric), cases, suites, vec![Arm::off()], Fresh { tasks, export: None }))
}

/// Refuses a final batch that could never promote.
fn vet_final(search: &Search<Optimization>) -> Result<()> {
    let Some(last) = search.final_plan(None) else { return search.terms.plan.vet_agents() };
    let prospects = design::vet(&last, true)?;
    let tested = count(last.tasks.len(), search.terms.brief.target.unit());
    if last.triggers.is_some() && !last.has_queries_enough() {
        refuse!(
            "the test split has {tested}, and no result could reach a verdict; that takes {FEWEST_UNITS} or more of one kind"
        );
    } else if prospects.no_verdict {
        let rounds = design::rounds_for_a_verdict(&last);
        refuse!(
            "the test split has {tested}, and no result could reach a verdict in {}; it takes --samples {rounds}, or more tasks",
            count(last.rounds() as usize, "round")
        );
    } else if let Some(gate) = prospects.never_met.first() {
        refuse!("no result on the test split could meet the gate {gate}; raise --samples");
    }
    Ok(())
}

pub async fn planned(
    own: &OptimizeFlags,
    flags: &Flags,
    interrupts: &Interrupts,
) -> Result<(Search<Optimization>, Fresh)> {
    let (what, repo) = (own.what.unwrap_or_default(), resolve::repository(flags.repo.as_deref())?);
    vet_flags(own, what)?;
    let flags = &Flags {
        arms: vec![CANDIDATE.to_owned()],
        fixed: flags.fixed || what == What::Description,
        ..flags.clone()
    };
    let (target, cases, suites, arms, mut fresh) =
        if what == What::Rubric { of_rubric(own, flags, &repo)? } else { of_skill(own, what, flags, &repo)? };
    let variants = optimize::variants(&target, &own.variant, &repo.root)?;
    let is_tested = |(_, case): &(&Sourced, &Case)| case.is_in(Split::Test);
    let tested: Vec<Sourced> =
        fresh.tasks.iter().zip(&cases).filter(is_tested).map(|(sourced, _)| sourced.clone()).collect();
    let plan = Plan {
        design: design::wanted(flags, Form::Command, &tested)?,
        triggers: (what == What::Description).then(Triggering::default),
        ..resolve::plan(
            flags,
            Some(&repo),
            suites,
            arms,
            &fresh.tasks,
            contain::rung(flags, interrupts).await?,
        )?
    };
    if what == What::Rubric {
        fresh.tasks.clear();
    }
    let files: Vec<_> = variants.iter().map(|variant| &variant.files).collect();
    let shape = json!([target, cases, files, own.proposer_model]);
    let proposals = if variants.is_empty() { DEFAULT_PROPOSALS } else { 0 };
    let brief = Optimization {
        target,
        cases,
        proposals,
        proposer_model: own.proposer_model.clone(),
        variants,
        used_before: 0,
    };
    let search = search::settle(flags, &repo, plan.hashed(), shape, brief)?;
    vet_final(&search).map(|()| (search, fresh))
}
