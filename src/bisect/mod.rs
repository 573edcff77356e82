//! `bisect`: the commit at which a skill got worse, from noisy trials. `docs/bisect.md` gives the method.

mod finding;
mod history;
mod posterior;

use serde::{Deserialize, Serialize};

pub use self::finding::{Finding, Outcome};
pub use self::history::History;
use self::history::Version;
pub use self::posterior::{Posterior, SURE};
use crate::analysis::{Analysis, Verdict, score};
use crate::console;
use crate::decision::{Direction, Score};
use crate::error::Result;
use crate::id::short;
use crate::plan::{Arm, BASE, CANDIDATE, Plan};
use crate::record::Record;
use crate::search::{Brief, Crew, Pause, Played, Search};
use crate::text::count;

/// By default, the search that follows the ends pauses after this many runs for each halving of its versions.
const RUNS_FOR_A_HALVING: usize = 25;
/// The ends stop early once they differ, so it costs little to plan many.
const PAIRS_FOR_ENDS: usize = 36;
/// A version is passed over once it has had this many trials, and none could be scored.
const MAX_UNSCORED: usize = 3;

/// Of the search that follows the ends, if `--max-runs` is not given.
pub fn default_max_runs(versions: usize) -> usize {
    RUNS_FOR_A_HALVING * (versions - 1).next_power_of_two().ilog2().max(4) as usize
}

/// The fewest rounds to plan for the ends.
pub fn rounds_for_ends(tasks: usize) -> u32 {
    PAIRS_FOR_ENDS.div_ceil(tasks) as u32
}

#[derive(Serialize, Deserialize)]
pub struct Bisection {
    /// The commits of the two ends.
    pub good: String,
    pub bad: String,
    /// In order, from that of the one to that of the other.
    pub versions: Vec<Version>,
}

impl Brief for Bisection {
    const COMMAND: &'static str = "bisect";
    type Asked = Probe;
    type Found = Vec<Seen>;
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Probe {
    /// It ends only if they differ.
    Ends,
    /// A trial for each of `tasks`, which may repeat.
    At { version: usize, tasks: Vec<usize> },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Seen {
    version: usize,
    task: usize,
    score: Score,
}

enum Next {
    Run(Probe),
    Pause(Pause),
    Done,
}

/// Whether the bad end has been shown to be worse: on the whole, or in a suite or a task.
fn shows_loss(analysis: &Analysis) -> bool {
    analysis.comparisons.first().is_some_and(|ends| {
        ends.verdict == Verdict::Worse
            || ends.tasks.iter().any(|task| task.flag == Some(Direction::Worse))
            || ends.screening.iter().any(|one| one.confirmed && one.suspected == Direction::Worse)
    })
}

/// `version` is asked of each record's arm.
fn seen(plan: &Plan, records: &[Record], version: impl Fn(&str) -> usize) -> Vec<Seen> {
    let one = |record: &Record| {
        let task = plan.tasks.iter().position(|task| task.id == record.trial.task)?;
        Some(Seen { version: version(&record.trial.arm), task, score: score(&plan.tasks[task], record) })
    };
    records.iter().filter_map(one).collect()
}

impl Search<Bisection> {
    fn seen(&self) -> impl Iterator<Item = Seen> {
        self.steps().iter().flat_map(|step| &step.found).flatten().copied()
    }

    /// The versions that can be measured, and the posterior over those.
    fn posterior(&self) -> Result<(Vec<usize>, Posterior)> {
        let (versions, tasks) = (self.terms.brief.versions.len(), self.terms.plan.tasks.len());
        let is_wild = |probe: &Probe| matches!(probe, Probe::At { version, tasks: asked } if *version >= versions || asked.iter().any(|task| *task >= tasks));
        if versions < 2
            || self
                .seen()
                .any(|seen| seen.version >= versions || seen.task >= tasks || !seen.score.is_sound())
            || self.under_way().is_some_and(is_wild)
        {
            return Err(self.damaged());
        }
        let is_usable = |&version: &usize| {
            let own: Vec<_> = self.seen().filter(|seen| seen.version == version).collect();
            [0, versions - 1].contains(&version)
                || own.len() < MAX_UNSCORED
                || own.iter().any(|seen| seen.score != Score::default())
        };
        let usable: Vec<usize> = (0..versions).filter(is_usable).collect();
        let mut posterior = Posterior::new(usable.len(), tasks);
        for Seen { version, task, score } in self.seen() {
            usable.binary_search(&version).iter().for_each(|&place| posterior.record(place, task, score));
        }
        Ok((usable, posterior))
    }

    fn next(&self) -> Result<Next> {
        let (usable, posterior) = self.posterior()?;
        let probed: usize = self.steps().iter().skip(1).map(|step| step.spent.runs).sum();
        Ok(match (self.under_way(), posterior.probe(self.terms.plan.runner.jobs)) {
            (Some(probe), _) => Next::Run(probe.clone()),
            _ if self.steps().is_empty() => Next::Run(Probe::Ends),
            (None, None) => Next::Done,
            (None, Some(_))
                if self.terms.max_runs.is_none()
                    && probed >= default_max_runs(self.terms.brief.versions.len()) =>
            {
                let why = format!("{} between the ends have named no commit", count(probed, "run"));
                Next::Pause(Pause { cap: Some("--max-runs N"), ..Pause::because(why) })
            }
            (None, Some((place, tasks))) => Next::Run(Probe::At { version: usable[place], tasks }),
        })
    }

    /// Goes on until a version is named, or the ends are not shown to differ, or it must pause.
    pub async fn run(&mut self, crew: &mut Crew<'_>, history: &History) -> Result<Option<Pause>> {
        loop {
            let probe = match self.next()? {
                Next::Run(probe) => probe,
                Next::Pause(pause) => return Ok(Some(pause)),
                Next::Done => return Ok(None),
            };
            if self.under_way().is_none() {
                self.begin(probe.clone())?;
            }
            let (plan, Bisection { good, bad, versions }) = (&self.terms.plan, &self.terms.brief);
            let (last, step) = (versions.len() - 1, self.steps().len());
            let arm = |name: &str, commit: &str| {
                history
                    .export(commit)
                    .map(|export| (Arm::with(name, short(commit), &export), (name.to_owned(), export)))
            };
            let (own, exports) = match &probe {
                Probe::Ends => {
                    console::note(format_args!("\nstep {step}: do the ends differ?"));
                    let (arms, exports): (Vec<_>, Vec<_>) =
                        [arm(BASE, good)?, arm(CANDIDATE, bad)?].into_iter().unzip();
                    (Plan { design: plan.design.clone(), ..plan.derived(arms, plan.tasks.clone()) }, exports)
                }
                Probe::At { version, tasks } => {
                    let (commit, range) = (&versions[*version].commit, self.posterior()?.1.range().0);
                    let left = count(range.count(), "version");
                    console::note(format_args!(
                        "\nstep {step}, with {left} left: {} {}",
                        short(&commit.id),
                        commit.subject
                    ));
                    let (arm, export) = arm(CANDIDATE, &commit.id)?;
                    (plan.sampled(arm, tasks), vec![export])
                }
            };
            let Played { results, pause, is_hopeless, .. } =
                self.play(crew, own, exports.into_iter().collect()).await?;
            let (plan, records) = (&self.terms.plan, &results.ledger.records);
            let found = match probe {
                // A version that keeps the agent from working is passed over, and is no reason to stop.
                Probe::At { version, mut tasks } if pause.is_none() || is_hopeless => {
                    let scored = seen(plan, records, |_| version);
                    for Seen { task, .. } in &scored {
                        if let Some(place) = tasks.iter().position(|asked| asked == task) {
                            tasks.swap_remove(place);
                        }
                    }
                    let lost = tasks.into_iter().map(|task| Seen { version, task, score: Score::default() });
                    scored.into_iter().chain(lost).collect()
                }
                Probe::Ends if pause.is_none() && shows_loss(&results.analysis) => {
                    seen(plan, records, |arm| if arm == BASE { 0 } else { last })
                }
                _ => return Ok(pause),
            };
            self.end(found)?;
        }
    }
}
