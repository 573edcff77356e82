//! From a trial's evidence to its record, by way of the verifiers and the judge.

use tokio::task::block_in_place;

use crate::error::{Error, Result};
use crate::grade::{self, Validity};
use crate::id::sha256;
use crate::judge::{Case, Judge, Subject};
use crate::plan::{Plan, criteria};
use crate::record::{Answers, Evidence, Grade, Grades, Mark, Outcome, Record};
use crate::store::RunFolder;
use crate::task::{OutsideRule, Rule, Task};
use crate::trace::Trace;
use crate::world::{Host, World};
use crate::{console, fs};

/// What can answer new questions. Without one, only stored answers are read, and nothing is written.
pub struct Examiner {
    pub host: Host,
    pub judge: Option<Judge>,
    /// Whether a verifier runs even if its answer is stored.
    pub verify_again: bool,
}

pub struct Examined {
    pub record: Record,
    /// Whether a question has yet to be put, so that the record is not one to keep or count.
    pub owed: bool,
    /// Whether the judge has yet to be asked one, or failed on one.
    pub for_the_judge: bool,
}

/// `world` is as for [`grade::record`].
pub async fn examine(
    plan: &Plan,
    folder: &RunFolder,
    (evidence, trace): (&Evidence, &Trace),
    world: Result<&World, &str>,
    examiner: Option<&Examiner>,
) -> Result<Examined> {
    let task = plan.task(&evidence.trial.task);
    let task = task.filter(|task| task.checks.iter().any(|check| matches!(check.rule, Rule::Outside(_))));
    let mut outside = Outside::default();
    if let (Some(task), Ok(world)) = (task, world) {
        let hook_output = plan.expect_hook_output.as_deref();
        match Validity::of(trace, &evidence.start.expected, &evidence.aftermath, hook_output).outcome {
            Outcome::Graded => {
                let plugins = plan.arms.iter().filter_map(|arm| arm.export.as_ref());
                let skills = plugins.flat_map(|export| &export.plugin.skills).map(|skill| &*skill.name);
                let subject = Subject { task, evidence, trace, world: &world.root, skills: skills.collect() };
                let mut answers = fs::load(&folder.answers())?.unwrap_or_default();
                outside.verify(&subject, folder, &mut answers, examiner).await?;
                let judge = examiner.and_then(|examiner| examiner.judge.as_ref());
                outside.judge(plan, &subject, folder, &mut answers, judge).await?;
            }
            outcome => outside.pass_over(task, outcome),
        }
    }
    let record = grade::record(plan, evidence, trace, world, outside.grades).await?;
    Ok(Examined { record, owed: outside.owed, for_the_judge: outside.for_the_judge })
}

#[derive(Default)]
struct Outside {
    grades: Grades,
    owed: bool,
    for_the_judge: bool,
}

impl Outside {
    /// No answer could change what such a trial counts for.
    fn pass_over(&mut self, task: &Task, outcome: Outcome) {
        let grade = Grade::new(Mark::Ungraded, format!("not asked, as the outcome is {}", outcome.as_str()));
        let checks = task.checks.iter().filter(|check| matches!(check.rule, Rule::Outside(_)));
        self.grades.extend(checks.map(|check| (check.id.clone(), grade.clone())));
    }

    async fn verify(
        &mut self,
        subject: &Subject<'_>,
        folder: &RunFolder,
        answers: &mut Answers,
        examiner: Option<&Examiner>,
    ) -> Result<()> {
        let world = World::at(subject.world, subject.evidence.start.world.clone());
        for check in &subject.task.checks {
            let Rule::Outside(OutsideRule::Command(verifier)) = &check.rule else { continue };
            let key = sha256(fs::to_json(verifier)?);
            if let Some(examiner) =
                examiner.filter(|e| e.verify_again || !answers.verifiers.contains_key(&key))
            {
                match grade::verify(verifier, subject.task, &world, &examiner.host).await {
                    Err(Error::Interrupted) => {}
                    // A verifier that cannot be started today takes away nothing that it said before.
                    Ok(grade) if grade.result == Mark::Ungraded && answers.verifiers.contains_key(&key) => {
                        console::warn(format_args!(
                            "{}: {} keeps its grade: {}",
                            subject.evidence.trial, check.id, grade.detail
                        ));
                    }
                    grade => {
                        answers.verifiers.insert(key.clone(), grade?);
                        block_in_place(|| fs::save(&folder.answers(), answers))?;
                    }
                }
            }
            let grade = answers.verifiers.get(&key).cloned();
            self.owed |= grade.is_none();
            let grade = grade.unwrap_or(Grade::new(Mark::Ungraded, "its command has yet to be run"));
            self.grades.insert(check.id.clone(), grade);
        }
        Ok(())
    }

    async fn judge(
        &mut self,
        plan: &Plan,
        subject: &Subject<'_>,
        folder: &RunFolder,
        answers: &mut Answers,
        judge: Option<&Judge>,
    ) -> Result<()> {
        if criteria(subject.task).next().is_none() {
            return Ok(());
        }
        let case = block_in_place(|| Case::new(subject, &plan.judge.clone().unwrap_or_default()));
        let save = |answers: &Answers, prompt: Option<&str>| {
            prompt.map_or(Ok(()), |prompt| fs::replace(&folder.judge_input(), prompt.as_bytes(), false))?;
            block_in_place(|| fs::save(&folder.answers(), answers))
        };
        if let Some(judge) = judge {
            match judge.hear(&case, answers, &save).await {
                Err(Error::Interrupted) => {}
                heard => heard?,
            }
        }
        self.owed |= case.is_owed(answers);
        self.for_the_judge = case.is_owed(answers) || case.has_failed(answers);
        self.grades.extend(case.grades(answers));
        Ok(())
    }
}
