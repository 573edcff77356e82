//! Putting labelled trials to the judge under a candidate's sentences. No agent runs, and no batch is changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::task::block_in_place;

use super::files::Files;
use super::rubric::{Labelled, Rubric};
use super::{Optimization, Tried};
use crate::analysis::Verdict;
use crate::batch::{Access, Batch, Stop};
use crate::decision::{Direction, Score};
use crate::error::{Error, Result, refuse};
use crate::id::TrialId;
use crate::judge::{Case, Judge, Meter, Subject};
use crate::plan::{Plan, criteria};
use crate::process::each;
use crate::record::{Answers, Evidence, Grades, JudgeSpend, Ledger, Mark};
use crate::search::{Crew, Pause, Search};
use crate::stats::{ALPHA, mean, reaches, sign_flip};
use crate::store::Store;
use crate::task::Task;
use crate::trace::Trace;
use crate::{fs, grade};

/// A labelled trial, as the judge reads it.
pub struct Exhibit {
    skills: Vec<String>,
    evidence: Evidence,
    trace: Trace,
    world: PathBuf,
}

impl Exhibit {
    pub fn of(batch: &Path, trial: &TrialId) -> Result<Exhibit> {
        let Batch { store, plan, .. } = Batch::open(Store::at(batch)?, Access::Look)?;
        let folder = store.trial(trial);
        let lost = |why: &str| {
            refuse!(
                "the labelled trial {} cannot be judged again, as {why}; restore it, or remove its label",
                folder.path().display()
            )
        };
        let Some(evidence) = folder.read_evidence()?.filter(|_| store.holds(&folder.world())) else {
            return lost("its evidence or world is missing");
        };
        let trace =
            grade::replay(&folder.stream(), &plan, plan.agent_of(Some(&trial.arm)), &evidence.start.watch);
        if let Err(damage) = grade::intact(&evidence, &trace, &folder.world()) {
            return lost(damage);
        }
        let skills = plan.skills().map(|skill| skill.name.clone()).collect();
        Ok(Exhibit { skills, evidence, trace, world: folder.world() })
    }

    fn case<'a>(&'a self, task: &'a Task, plan: &Plan) -> Case<'a> {
        let Exhibit { evidence, trace, world, skills } = self;
        let subject =
            Subject { task, evidence, trace, world, skills: skills.iter().map(String::as_str).collect() };
        block_in_place(|| Case::new(&subject, &plan.judge.clone().unwrap_or_default()))
    }
}

/// What the judge made of a check, or with none, of all the scored ones together. `grades` are before any negation.
fn passes(task: &Task, grades: &Grades, check: Option<&str>) -> Option<bool> {
    let asked = criteria(task).filter(|(own, _)| check.map_or(!own.unscored, |id| own.id == id));
    let marks: Vec<Option<bool>> = asked
        .map(|(own, _)| {
            grades
                .get(&own.id)
                .filter(|grade| grade.result != Mark::Ungraded)
                .map(|grade| (grade.result == Mark::Pass) != own.negated)
        })
        .collect();
    if marks.contains(&Some(false)) { Some(false) } else { marks.iter().all(Option::is_some).then_some(true) }
}

/// The share of a trial's labels that the judge agrees with.
fn agreement(labelled: &Labelled, task: &Task, grades: &Grades) -> Score {
    let share = |unknown: bool| {
        let agrees = |(check, wanted): &(Option<String>, bool)| {
            passes(task, grades, check.as_deref()).map_or(unknown, |got| got == *wanted)
        };
        mean(labelled.expected.iter().map(agrees).map(f64::from)).unwrap_or_default()
    };
    Score(share(false), share(true))
}

fn task_of(plan: &Plan, rubric: &Rubric, case: usize, candidate: &Files) -> Result<Task> {
    let id = &rubric.labelled[case].trial.task;
    let task = plan.task(id).ok_or_else(|| Error::Internal(format!("the search has no task {id}")))?;
    Ok(rubric.reworded(task.clone(), candidate))
}

fn answers_file(step: &Path, place: usize) -> PathBuf {
    step.join(format!("answers-{}.json", place + 1))
}

fn answers(step: &Path, place: usize) -> Result<Answers> {
    fs::load(&answers_file(step, place)).map(Option::unwrap_or_default)
}

fn spend(step: &Path, places: usize) -> Result<JudgeSpend> {
    let mut spend = JudgeSpend::default();
    for place in 0..places {
        answers(step, place)?.calls.iter().for_each(|call| spend.add(call));
    }
    Ok(spend)
}

/// Runs the last step, in which each of `asked` is a case under some candidate.
pub async fn hear(
    search: &mut Search<Optimization>,
    crew: &mut Crew<'_>,
    asked: &[(usize, &Files)],
) -> Result<Tried> {
    let (step, mut plan) = (search.last_folder(), search.terms.plan.clone());
    search.ration(&mut plan);
    let (rubric, settings) = (
        search.terms.brief.target.rubric().ok_or_else(|| search.damaged())?,
        plan.judge.clone().unwrap_or_default(),
    );
    let driver = match settings.url {
        None => Some((plan.agent.clone(), Arc::clone(crew.drivers().await?.of(&plan.agent)?))),
        Some(_) => None,
    };
    let meter = Meter::new(&plan, &Ledger { judge: spend(&step, asked.len())?, ..Ledger::default() });
    let judge = Judge::connect(settings, crew.judge_key.clone(), driver, &crew.host, meter).await?;
    let is_first_try = !step.exists();
    fs::create_dir(&step)?;
    let job = |(place, &(case, candidate)): (usize, &(usize, &Files))| {
        Ok((place, rubric.labelled[case].clone(), task_of(&plan, rubric, case, candidate)?))
    };
    let jobs = asked.iter().enumerate().map(job).collect::<Result<Vec<_>>>()?;
    let (at_once, shared) = (plan.runner.jobs, Arc::new((judge, plan, step.clone())));
    let hear_one = |(place, labelled, task): (usize, Labelled, Task)| {
        let shared = Arc::clone(&shared);
        async move {
            let (judge, plan, step) = &*shared;
            let (exhibit, mut answers) =
                (Exhibit::of(&labelled.batch, &labelled.trial)?, answers(step, place)?);
            let case = exhibit.case(&task, plan);
            let save = |answers: &Answers, _: Option<&str>| {
                block_in_place(|| fs::save(&answers_file(step, place), answers))
            };
            match judge.hear(&case, &mut answers, &save).await {
                Err(Error::Interrupted) => {}
                heard => heard?,
            }
            let unfinished = case.is_owed(&answers) || case.has_failed(&answers);
            Ok((agreement(&labelled, &task, &case.grades(&answers)), unfinished))
        }
    };
    let heard = each(jobs, at_once, hear_one).await;
    search.charge(spend(&step, asked.len())?.into())?;
    let (scores, unfinished): (Vec<_>, Vec<_>) = heard?.into_iter().unzip();
    let stop =
        crew.host.interrupts.raised().then_some(Stop::Interrupted).or(shared.0.meter.halt().map(Stop::Judge));
    let failed =
        || Pause::because("the judge failed on some trials; if it fails again, they count as ungraded");
    let pause = stop.map(|stop| search.pause_for(&stop)).or_else(|| is_first_try.then(failed));
    Ok(pause.filter(|_| unfinished.contains(&true)).map_or(Ok(scores), Err))
}

/// For a proposer: where the judge went wrong on the case at this place in a step, and what it read.
pub fn failure(
    search: &Search<Optimization>,
    (step, place): (usize, usize),
    case: usize,
    candidate: &Files,
) -> Result<String> {
    let (plan, rubric) =
        (&search.terms.plan, search.terms.brief.target.rubric().ok_or_else(|| search.damaged())?);
    let (labelled, task) = (&rubric.labelled[case], task_of(plan, rubric, case, candidate)?);
    let exhibit = Exhibit::of(&labelled.batch, &labelled.trial)?;
    let case = exhibit.case(&task, plan);
    let (grades, word) =
        (
            case.grades(&answers(&search.folder_of(step), place)?),
            |passed| if passed { "pass" } else { "fail" },
        );
    let mut lines = Vec::new();
    for (check, wanted) in &labelled.expected {
        let got = passes(&task, &grades, check.as_deref()).map_or("no grade", word);
        lines.push(format!(
            "{}: the label is {}, and the judge gave {got}",
            check.as_deref().unwrap_or("The whole run"),
            word(*wanted)
        ));
    }
    for (check, criterion) in criteria(&task) {
        let sense = if check.negated { "must be false" } else { "must be true" };
        lines.push(format!(
            "\n{} {sense}: {}\nThe judge's reason: {}",
            check.id, criterion.text, grades[&check.id].detail
        ));
    }
    lines.extend(labelled.feedback.iter().map(|feedback| format!("\nThe labeller's note: {feedback}")));
    Ok(format!("{}\n\nWhat the judge read:\n{}", lines.join("\n"), case.record()))
}

/// The champion against the original, with the labelled trial as the unit. Asking a judge again adds no evidence.
#[derive(serde::Serialize)]
pub struct Duel {
    pub verdict: Verdict,
    /// The mean share of a trial's labels that the judge agreed with.
    pub agreement: [f64; 2],
    pub trials: usize,
    pub gained: usize,
    pub lost: usize,
    pub p: f64,
}

impl Duel {
    /// `scores` has the champion's and then the original's, for each trial in turn.
    pub fn of(scores: &[Score]) -> Duel {
        /// Shares of up to 8 labels stay whole.
        const SCALE: f64 = 840.0;
        let pairs = || scores.as_chunks::<2>().0.iter();
        // With all that is ungraded counted against the claim.
        let leads = |claim: Direction| -> Vec<i64> {
            let lead = |[ours, theirs]: &[Score; 2]| {
                if claim == Direction::Better { ours.0 - theirs.1 } else { theirs.0 - ours.1 }
            };
            pairs().map(|pair| (SCALE * lead(pair)).round() as i64).collect()
        };
        let leaning = Direction::BOTH.into_iter().find(|&claim| leads(claim).iter().sum::<i64>() > 0);
        let p = leaning.map_or(1.0, |claim| sign_flip(&leads(claim)));
        let [gained, lost] =
            Direction::BOTH.map(|claim| leads(claim).iter().filter(|lead| **lead > 0).count());
        let verdict = match leaning.filter(|_| reaches(p, ALPHA)) {
            Some(Direction::Better) => Verdict::Better,
            Some(Direction::Worse) => Verdict::Worse,
            None => Verdict::Inconclusive,
        };
        let agreement = [0, 1].map(|side| mean(pairs().map(|pair| pair[side].0)).unwrap_or_default());
        Duel { verdict, agreement, trials: pairs().len(), gained, lost, p }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rubric_wins_on_six_trials_and_never_by_what_is_ungraded() {
        let duel = |pair: [Option<bool>; 2], trials| Duel::of(&pair.map(Score::from).repeat(trials)).verdict;
        assert_eq!(
            [duel([Some(true), Some(false)], 6), duel([Some(false), Some(true)], 6)],
            [Verdict::Better, Verdict::Worse]
        );
        for (pair, trials) in
            [([Some(true), Some(false)], 5), ([Some(true), None], 9), ([None, Some(false)], 9)]
        {
            assert_eq!(duel(pair, trials), Verdict::Inconclusive);
        }
    }
}
