//! The batches in which a skill's candidates are tried, and the final one.

use std::collections::BTreeMap;

use super::pool::ORIGINAL;
use super::{Candidate, Optimization, Target, Tried};
use crate::analysis::score;
use crate::decision::Score;
use crate::error::{Result, refuse};
use crate::export::{Export, Source};
use crate::git::Repository;
use crate::id::TrialId;
use crate::plan::{Arm, BASE, CANDIDATE, Plan};
use crate::record::Record;
use crate::search::{Crew, Pause, Played, Search};
use crate::task::{Split, Task};

impl Search<Optimization> {
    /// The frozen original, with a candidate's edits.
    pub(super) fn export_of(&self, candidate: usize) -> Result<Export> {
        let (plan, folder) = (&self.terms.plan, self.store.export(BASE));
        let arm = plan.arm(BASE).ok_or_else(|| self.damaged())?;
        let manifest =
            self.store.manifest(arm)?.filter(|own| self.store.export_changes(arm, own, false).is_empty());
        let (Some(manifest), Some(frozen), Some(skill)) =
            (manifest, &arm.export, self.terms.brief.target.skill())
        else {
            refuse!(
                "{} has changed since it was frozen; remove it, and repeat the command that began the search",
                folder.display()
            );
        };
        let source = Source { repo: Repository { root: folder.clone() }, commit: None };
        let original = Export::reopen(&folder, manifest, frozen.plugin.clone(), source)?;
        Ok(skill.edited(original, &self.candidates()[candidate].files))
    }

    fn test_tasks(&self) -> Vec<Task> {
        let (plan, brief) = (&self.terms.plan, &self.terms.brief);
        brief.cases_of(Split::Test).iter().filter_map(|&case| plan.tasks.get(case).cloned()).collect()
    }

    /// With the original in both arms, unless `champion` is given. `None` for a rubric, whose final step is no batch.
    pub fn final_plan(&self, champion: Option<Arm>) -> Option<Plan> {
        let plan = &self.terms.plan;
        let original = plan.arm(BASE)?.clone();
        let champion = champion.unwrap_or_else(|| Arm { name: CANDIDATE.to_owned(), ..original.clone() });
        Some(Plan {
            design: plan.design.clone(),
            ..plan.derived(vec![original, champion], self.test_tasks())
        })
    }

    /// If it does not stop early.
    pub(super) fn final_trials(&self) -> usize {
        match self.terms.brief.target {
            Target::Rubric(_) => 2 * self.terms.brief.cases_of(Split::Test).len(),
            _ => self.test_tasks().iter().map(|task| 2 * task.samples as usize).sum(),
        }
    }
}

/// The trial of each of a step's cases.
pub fn ids(plan: &Plan, cases: &[usize]) -> Vec<TrialId> {
    let id = |(place, case): (usize, &usize)| TrialId {
        task: plan.tasks[*case].id.clone(),
        arm: CANDIDATE.to_owned(),
        sample: cases[..=place].iter().filter(|other| *other == case).count() as u32,
    };
    cases.iter().enumerate().map(id).collect()
}

/// Runs the last step: a candidate alone, on these cases.
pub async fn attempt(
    search: &mut Search<Optimization>,
    crew: &mut Crew<'_>,
    candidate: usize,
    cases: &[usize],
) -> Result<Tried> {
    let export = search.export_of(candidate)?;
    let plan = search.terms.plan.sampled(Arm::with(CANDIDATE, &Candidate::name(candidate), &export), cases);
    let Played { batch, results, pause, is_hopeless } =
        search.play(crew, plan, [(CANDIDATE.to_owned(), export)].into()).await?;
    // An edit that keeps the agent from working has lost, and is no reason to stop.
    if let Some(pause) = pause.filter(|_| !is_hopeless) {
        return Ok(Err(pause));
    } else if candidate == ORIGINAL && !results.analysis.is_usable() {
        let report = batch.store.report();
        return Ok(Err(Pause::because(format!(
            "no trial of the original could be scored; {} says why",
            report.display()
        ))));
    }
    let records: BTreeMap<&TrialId, &Record> =
        results.ledger.records.iter().map(|record| (&record.trial, record)).collect();
    let scored = |id: &TrialId| Some(score(results.plan.task(&id.task)?, records.get(id)?));
    Ok(Ok(ids(&search.terms.plan, cases).iter().map(|id| scored(id).unwrap_or(Score::default())).collect()))
}

pub async fn confirm(
    search: &mut Search<Optimization>,
    crew: &mut Crew<'_>,
    champion: usize,
) -> Result<Option<Pause>> {
    let (original, edited) = (search.export_of(ORIGINAL)?, search.export_of(champion)?);
    let arm = Arm::with(CANDIDATE, &Candidate::name(champion), &edited);
    let plan = search.final_plan(Some(arm)).ok_or_else(|| search.damaged())?;
    let exports = [(BASE.to_owned(), original), (CANDIDATE.to_owned(), edited)];
    Ok(search.play(crew, plan, exports.into()).await?.pause)
}
