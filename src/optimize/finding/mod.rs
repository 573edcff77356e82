//! What came of a search. Whether its champion is promoted is never stored: it is read from the final step.

mod told;

use std::path::PathBuf;

use serde::Serialize;

use super::brief::Found;
use super::hearing::Duel;
use super::pool::{Birth, End, Move, Part, Pool, Standing};
use super::{Candidate, Optimization, Target, files};
use crate::analysis::{Analysis, GateResult, Verdict};
use crate::batch::{Access, Batch};
use crate::decision::Ruling;
use crate::error::{Result, refuse};
use crate::labels::Source;
use crate::plan::{BASE, CANDIDATE};
use crate::process::Interrupts;
use crate::report::Results;
use crate::sandbox::Rung;
use crate::search::{Search, Spent};
use crate::store::Store;
use crate::story::diff;
use crate::task::Split;
use crate::text::{count, some_of};

/// `optimize --json` prints these keys.
#[derive(Serialize)]
pub struct Finding {
    pub complete: bool,
    /// Whether the agent was a stand-in.
    simulated: bool,
    target: &'static str,
    skill: Option<String>,
    pub promoted: bool,
    pub champion: Option<String>,
    /// `held_out`, or the weaker `same_tasks`.
    claim: &'static str,
    used_before: usize,
    split: Splits,
    candidates: Vec<Entry>,
    #[serde(rename = "final")]
    pub last: Option<Last>,
    spend: Spent,
    out: PathBuf,
    pub warnings: Vec<String>,
    pub headline: String,
    /// From the original to the champion.
    #[serde(skip)]
    pub(super) diff: Option<String>,
}

#[derive(Serialize)]
pub struct Splits {
    train: Vec<String>,
    validation: Vec<String>,
    test: Vec<String>,
}

#[derive(Serialize)]
struct Entry {
    id: String,
    parent: Option<String>,
    /// `original`, `variant` or `proposal`.
    origin: &'static str,
    /// `rejected`, `dropped`, `waiting`, `validated` or `champion`.
    state: &'static str,
    why: Option<String>,
    note: String,
    bytes: usize,
    /// Mean scores, on which it was chosen, and which so flatter it.
    train: Option<f64>,
    validation: Option<f64>,
    /// From its parent.
    diff: String,
}

/// The final step.
#[derive(Serialize)]
pub struct Last {
    verdict: Verdict,
    pub batch: Option<PathBuf>,
    analysis: Option<Analysis>,
    /// For a rubric, in the place of those two.
    labels: Option<Duel>,
    #[serde(skip)]
    lines: Vec<String>,
    /// Whether its checks or its judge were changed once there were results to see.
    #[serde(skip)]
    regraded: bool,
}

impl Last {
    pub fn gates(&self) -> &[GateResult] {
        self.analysis.as_ref().map_or(&[], |analysis| &analysis.gates)
    }

    fn of_batch(batch: PathBuf, results: Results) -> Last {
        let mut lines: Vec<String> = results.headline().into_iter().chain(results.grounds()).collect();
        lines.iter_mut().for_each(|line| *line = line.replace(crate::report::TRY_A_TARGET, ""));
        lines.extend(results.warnings().iter().map(|warning| format!("Warning: {warning}.")));
        let verdict = results
            .analysis
            .verdict()
            .filter(|_| results.analysis.is_usable())
            .unwrap_or(Verdict::Incomplete);
        let regraded = results.analysis.checks_changed || results.plan.judge_changed_late();
        Last { verdict, batch: Some(batch), analysis: Some(results.analysis), labels: None, lines, regraded }
    }

    fn of_duel(duel: Duel) -> Last {
        let Duel { agreement: [ours, theirs], trials, gained, lost, p, verdict } = duel;
        let lines = vec![
            format!(
                "The judge agreed with {:.0}% of the labels under the champion, and {:.0}% under the original.",
                100.0 * ours,
                100.0 * theirs
            ),
            format!(
                "Of {}, {gained} got better and {lost} worse: p {p:.3}, where a verdict needs 0.050 or less.",
                count(trials, "labelled trial")
            ),
        ];
        Last { verdict, batch: None, analysis: None, labels: Some(duel), lines, regraded: false }
    }
}

impl Splits {
    /// With nothing held out, only the test has one.
    pub fn line(&self, split: Split) -> Option<String> {
        let (name, ids) = match split {
            Split::Test if self.test == self.train => ("for everything", &self.test),
            _ if self.test == self.train => return None,
            Split::Train => ("train", &self.train),
            Split::Validation => ("validation", &self.validation),
            Split::Test => ("test", &self.test),
        };
        Some(format!("{name} ({}): {}", ids.len(), some_of(ids)))
    }
}

impl Optimization {
    pub(super) fn splits(&self) -> Splits {
        let ids = |split| self.cases_of(split).iter().map(|&case| self.cases[case].id.clone()).collect();
        Splits { train: ids(Split::Train), validation: ids(Split::Validation), test: ids(Split::Test) }
    }
}

impl Search<Optimization> {
    /// What weakens a promotion. `used` is how many test cases have been used before.
    pub(super) fn caveats(&self, used: usize) -> Vec<String> {
        let (brief, unit) = (&self.terms.brief, self.terms.brief.target.unit());
        let tested = count(brief.cases_of(Split::Test).len(), unit);
        let synthetic = brief
            .target
            .rubric()
            .map_or(0, |own| own.labelled.iter().filter(|one| one.source == Source::Synthetic).count());
        let caveats = [
            (
                !brief.holds_out(),
                format!(
                    "this is the weaker claim: nothing is held out, so a win may hold for these {tested} alone"
                ),
            ),
            (
                used > 0,
                format!(
                    "the test split has been used before: earlier searches had {used} of its {tested}, and each search is another chance to win by luck"
                ),
            ),
            (
                self.terms.plan.sandbox == Rung::None && brief.proposals > 0 && brief.holds_out(),
                "with --sandbox none, nothing keeps the proposer from reading what is held out".to_owned(),
            ),
            (
                synthetic > 0,
                format!(
                    "{synthetic} of the labels are synthetic, so to agree with them may not be to be right"
                ),
            ),
        ];
        caveats.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat)).collect()
    }

    /// Graded again from its evidence, and refused unless it is of this champion and original, under these gates.
    async fn last(&self, champion: usize, interrupts: &Interrupts) -> Result<Option<Last>> {
        if let Target::Rubric(_) = self.terms.brief.target {
            let Some(Found::Scores(scores)) = self.steps().last().and_then(|step| step.found.as_ref()) else {
                return Ok(None);
            };
            return Ok(Some(Last::of_duel(Duel::of(scores))));
        }
        let store = Store::at(&self.last_folder())?;
        if store.plan()?.is_none() {
            return Ok(None);
        }
        let (folder, results) =
            (store.root().to_owned(), Batch::open(store, Access::Look)?.audit(interrupts).await?);
        let (plan, wanted) = (&results.plan, self.final_plan(None).ok_or_else(|| self.damaged())?);
        let digest = |arm: &str| plan.arm(arm).and_then(|arm| arm.digest().map(String::from));
        let differs = [
            (
                digest(CANDIDATE) != Some(self.export_of(champion)?.manifest.digest()),
                "its candidate is not the champion",
            ),
            (digest(BASE).as_deref() != wanted.arms[0].digest(), "its base is not the original"),
            (
                !plan.tasks.iter().map(|task| &task.id).eq(wanted.tasks.iter().map(|task| &task.id)),
                "its tasks are not the test split",
            ),
            (
                !wanted.design.gates.iter().all(|gate| plan.design.gates.contains(gate)),
                "a gate has been taken from it",
            ),
            (results.integrity.unchanged == Some(false), "its exports have changed"),
        ];
        if let Some((_, why)) = differs.iter().find(|(differs, _)| *differs) {
            refuse!("{} is no longer this search's final batch, as {why}; restore it", folder.display());
        }
        Ok(Some(Last::of_batch(folder, results)))
    }

    fn entry(&self, place: usize, candidates: &[Candidate], pool: &Pool) -> Entry {
        let Candidate { birth, files, note, rejected } = &candidates[place];
        let (origin, parent) = match *birth {
            Birth::Original => ("original", None),
            Birth::Variant => ("variant", Some(0)),
            Birth::Proposed { parent, .. } => ("proposal", Some(parent)),
        };
        let (state, why) = match pool.standing(place) {
            _ if self.champion() == Some(place) => ("champion", None),
            Standing::Rejected => ("rejected", rejected.as_ref().map(|why| format!("it {why}"))),
            Standing::Dropped(Part::Window(_)) => {
                ("dropped", Some("no better than its parent in training".to_owned()))
            }
            Standing::Dropped(_) => {
                ("dropped", Some("behind its parent halfway through validation".to_owned()))
            }
            Standing::Awaits(_) => ("waiting", None),
            Standing::Validated => ("validated", None),
        };
        let mean = |training: bool| {
            let scores = self.steps().iter().filter_map(|step| match (&step.asked, &step.found) {
                (&Move::Try { candidate, part, .. }, Some(Found::Scores(scores))) => {
                    (candidate == place && matches!(part, Part::Window(_)) == training).then_some(scores)
                }
                _ => None,
            });
            crate::stats::mean(scores.flatten().filter_map(|score| score.known()))
        };
        Entry {
            id: Candidate::name(place),
            parent: parent.map(Candidate::name),
            origin,
            state,
            why,
            note: note.clone(),
            bytes: files::bytes(files),
            train: mean(true),
            validation: mean(false),
            diff: parent.map(|parent| diff::of_files(&candidates[parent].files, files)).unwrap_or_default(),
        }
    }
}

fn is_promoted(last: &Last) -> bool {
    last.verdict == Verdict::Better && last.gates().iter().all(|gate| gate.result == Ruling::Met)
}

impl Finding {
    pub async fn of(search: &Search<Optimization>, interrupts: &Interrupts) -> Result<Finding> {
        let (brief, pool, candidates) = (&search.terms.brief, search.pool()?, search.candidates());
        let (end, champion) = (search.end_without_champion()?, search.champion());
        let last = match champion {
            Some(champion) => search.last(champion, interrupts).await?,
            None => None,
        };
        let mut warnings = search.caveats(brief.used_before);
        warnings.extend(pool.proposals_if_cut_short().filter(|_| champion.is_some()).map(|made| {
            format!(
                "the budget had room for {made} of {} before the final batch, and none is made after it",
                count(brief.proposals, "proposal")
            )
        }));
        warnings.extend(last.as_ref().filter(|last| last.regraded).map(|_| {
            "the final batch's checks or judge were changed after its results were seen, which can choose the verdict".to_owned()
        }));
        Ok(Finding {
            complete: end.is_some_and(|end| end != End::Budget)
                || last.as_ref().is_some_and(|last| last.verdict != Verdict::Incomplete),
            simulated: search.has_stand_in(),
            target: brief.target.kind(),
            skill: brief.target.skill().map(|skill| skill.name.clone()),
            promoted: last.as_ref().is_some_and(is_promoted),
            champion: champion.map(Candidate::name),
            claim: if brief.holds_out() { "held_out" } else { "same_tasks" },
            used_before: brief.used_before,
            split: brief.splits(),
            candidates: (0..candidates.len()).map(|place| search.entry(place, &candidates, &pool)).collect(),
            headline: told::headline(search, end, last.as_ref()),
            last,
            spend: search.spent_by_now(interrupts).await?,
            out: search.store.root().to_owned(),
            warnings,
            diff: champion.map(|champion| diff::of_files(&candidates[0].files, &candidates[champion].files)),
        })
    }
}
