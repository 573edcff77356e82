//! A shard: the part of a batch that one machine runs.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Place, Plan};
use crate::id::TrialId;

/// As many as a job array can have, unless its cluster allows more.
pub const MAX_SHARDS: u32 = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub number: u32,
    pub of: u32,
    /// Set if whoever made it chose its trials. Otherwise they follow from the numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<Given>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub trials: BTreeSet<TrialId>,
    /// Those of all the shards together.
    pub out_of: usize,
}

impl Shard {
    pub const NOT_COMPARED: &str =
        "is only a shard; join it to the others with `pairtrial merge`, and name that batch";
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let numbers =
            text.split_once('/').and_then(|(k, n)| k.trim().parse().ok().zip(n.trim().parse().ok()));
        match numbers {
            Some((number, of)) if (1..=of).contains(&number) && of <= MAX_SHARDS => {
                Ok(Shard { number, of, given: None })
            }
            _ => Err(format!(
                "expected K/N, such as 2/4, where K is from 1 to N, and N is at most {MAX_SHARDS}"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {}/{}", self.number, self.of)
    }
}

impl Plan {
    /// The same plan, for all the machines together.
    pub fn whole(&self) -> Plan {
        Plan { shard: None, ..self.clone() }
    }

    /// Whether it is a shard that `--slurm` made, and will take back.
    pub fn is_part_of_a_job(&self) -> bool {
        self.shard.as_ref().is_some_and(|shard| shard.given.is_some())
    }

    /// The number of the shard that has each trial, when there are `of`. Stored shards depend on this.
    ///
    /// All the arms of a task's round stay together, so that a machine's quirks fall on all alike. Tasks go by id,
    /// and are dealt out in turn from a start that moves each round. Adding rounds moves no trial.
    pub fn dealing(&self, of: u32) -> impl Fn(Place) -> u32 + use<> {
        let mut ids: Vec<&str> = self.tasks.iter().map(|task| &*task.id).collect();
        ids.sort_unstable();
        let ranks: Vec<usize> =
            self.tasks.iter().map(|task| ids.partition_point(|id| *id < &*task.id)).collect();
        move |Place { task, sample, .. }| {
            let round = sample as usize - 1;
            ((round * ranks.len() + (ranks[task] + round) % ranks.len()) % of.max(1) as usize) as u32 + 1
        }
    }

    /// Whether a trial is this batch's to run.
    pub(super) fn ownership(&self) -> impl Fn(Place) -> bool {
        let dealt = self.shard.as_ref().map(|shard| (shard, self.dealing(shard.of)));
        move |place| match &dealt {
            None => true,
            Some((Shard { given: Some(given), .. }, _)) => given.trials.contains(&self.id(place)),
            Some((shard, dealing)) => dealing(place) == shard.number,
        }
    }

    /// How much of a cap is this batch's. Unless its trials were chosen, that is an equal part: one that went by its
    /// trials would shrink as rounds are added, perhaps after it was spent.
    fn share(&self) -> f64 {
        match &self.shard {
            None => 1.0,
            Some(Shard { given: Some(given), .. }) => given.trials.len() as f64 / given.out_of.max(1) as f64,
            Some(shard) => 1.0 / f64::from(shard.of.max(1)),
        }
    }

    /// How many rounds of each task are this batch's to run.
    pub fn own_rounds(&self) -> Vec<u32> {
        let mut rounds = vec![0; self.tasks.len()];
        self.planned().filter(|place| place.arm == 0).for_each(|place| rounds[place.task] += 1);
        rounds
    }

    /// What this batch may have spent and still start a run.
    ///
    /// A batch can pass its cap by one run. Shards cannot talk, so they divide that run between them too, and
    /// together pass the cap by no more than one machine would.
    pub fn cap(&self) -> Option<f64> {
        let is_metered = self.agents().iter().any(|agent| agent.is_metered());
        let run = if is_metered && self.shard.is_some() { self.agent.max_budget_usd } else { 0.0 };
        self.max_total_usd.map(|cap| self.share() * (cap + run) - run)
    }

    pub fn judge_cap(&self) -> f64 {
        self.share() * self.judge.clone().unwrap_or_default().max_usd
    }

    /// The least `--max-total-usd` that leaves this shard a run's budget, once it has set one aside.
    pub fn least_total_usd(&self) -> f64 {
        self.agent.max_budget_usd * (2.0 / self.share() - 1.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::driver::{Agent, Kind};
    use crate::plan::Arm;
    use crate::task::Task;

    fn plan(samples: &[u32]) -> Plan {
        let task =
            |(number, &samples): (usize, &u32)| Task { samples, ..Task::new(format!("t{number}"), "p") };
        let arms = ["a", "b"].map(|name| Arm { name: name.to_owned(), ..Arm::off() });
        let tasks = samples.iter().enumerate().map(task).collect();
        Plan {
            max_total_usd: Some(50.0),
            ..Plan::new(Agent::new(Kind::default(), "m", 3.0), arms.into(), tasks)
        }
    }

    fn shard(plan: &Plan, number: u32, of: u32) -> Plan {
        Plan { shard: Some(Shard { number, of, given: None }), ..plan.clone() }
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn shards_divide_the_rounds_and_the_cap(samples in prop::collection::vec(1..8u32, 1..14), of in 1..9u32) {
            let whole = plan(&samples);
            let (mut reversed, mut longer) = (whole.clone(), whole.clone());
            reversed.tasks.reverse();
            longer.tasks.iter_mut().for_each(|task| task.samples += 3);
            let (mut all, mut most) = (Vec::new(), 0.0);
            for number in 1..=of {
                let own = |plan| shard(plan, number, of).schedule().into_iter().collect::<BTreeSet<_>>();
                let trials = own(&whole);
                prop_assert_eq!(&trials, &own(&reversed));
                prop_assert!(trials.is_subset(&own(&longer)));
                let is_paired = |id: &TrialId| ["a", "b"].iter().all(|arm| trials.contains(&TrialId { arm: arm.to_string(), ..id.clone() }));
                prop_assert!(trials.iter().all(is_paired));
                most += shard(&whole, number, of).cap().unwrap() + 3.0;
                all.extend(trials);
            }
            let mut planned = whole.schedule();
            planned.sort();
            all.sort();
            prop_assert_eq!(all, planned);
            prop_assert!((most - 53.0_f64).abs() < 1e-9);
        }
    }

    #[test]
    fn the_dealing_never_changes() {
        let trials = shard(&plan(&[2; 4]), 2, 4).schedule();
        assert_eq!(
            trials.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["t1/a/1", "t1/b/1", "t0/a/2", "t0/b/2"]
        );
    }
}
