//! What makes a plan one of `triggers`. Each of its tasks is a query, whose checks say which skills should fire.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{BASE, CANDIDATE, Plan};
use crate::export::Skill;
use crate::stats::FEWEST_UNITS;
use crate::task::{Check, Rule, RunRule, Task};
use crate::text::some_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Triggering {
    /// Whether base and candidate tell the agent the same about each of their skills.
    pub same_descriptions: bool,
}

/// What a query asks of one kind: that some skills fire, or that some do not. Most queries ask one thing.
pub struct Probe<'t> {
    pub task: &'t Task,
    pub should_trigger: bool,
}

/// The names of which any one fires this check.
pub fn watched(check: &Check) -> &[String] {
    match &check.rule {
        Rule::Run(RunRule::SkillUsed { skills }) => skills,
        _ => &[],
    }
}

/// A skill's name, without its plugin's.
pub fn bare_name(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, bare)| bare)
}

impl<'t> Probe<'t> {
    pub fn of(task: &'t Task) -> impl Iterator<Item = Probe<'t>> {
        let both = [true, false].map(|should_trigger| Probe { task, should_trigger });
        both.into_iter().filter(|probe| probe.checks().next().is_some())
    }

    pub fn checks(&self) -> impl Iterator<Item = &'t Check> {
        self.task.checks.iter().filter(|check| check.negated != self.should_trigger)
    }
}

impl Plan {
    pub fn probes(&self) -> impl Iterator<Item = Probe<'_>> {
        self.tasks.iter().flat_map(Probe::of)
    }

    /// Of every arm, the last one's first.
    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.arms.iter().rev().flat_map(|arm| &arm.export).flat_map(|export| &export.plugin.skills)
    }

    /// The skill that a probe is reported under. Others that would do as well are not named.
    pub fn subject(&self, probe: &Probe) -> String {
        let known =
            |name: &String| self.skills().find(|skill| skill.is_named(name)).map(|skill| &*skill.name);
        let most = if probe.should_trigger { 1 } else { usize::MAX };
        let names: BTreeSet<&str> =
            probe.checks().flat_map(|check| watched(check).iter().filter_map(known).take(most)).collect();
        let is_all = names.len() > 1 && self.skills().all(|skill| names.contains(&*skill.name));
        match probe.should_trigger {
            false if is_all => "any skill".to_owned(),
            all => Vec::from_iter(names).join(if all { " and " } else { " or " }),
        }
    }

    /// Whether either rate has queries enough for a verdict.
    pub fn has_queries_enough(&self) -> bool {
        [true, false].iter().any(|&kind| self.queries(kind) >= FEWEST_UNITS)
    }

    fn queries(&self, should_trigger: bool) -> usize {
        self.probes().filter(|probe| probe.should_trigger == should_trigger).count()
    }

    pub(super) fn trigger_warnings(&self) -> Vec<String> {
        let Some(triggering) = &self.triggers else { return Vec::new() };
        let base =
            self.arm(BASE).filter(|_| self.arm(CANDIDATE).is_some()).and_then(|arm| arm.export.as_ref());
        let is_new = |probe: &Probe| {
            let mut names = probe.checks().flat_map(watched);
            base.is_some_and(|base| !names.any(|name| base.plugin.has_skill(name)))
        };
        let new: BTreeSet<String> = self.probes().filter(is_new).map(|probe| self.subject(&probe)).collect();
        let mut seen = BTreeSet::new();
        let repeats =
            self.probes().filter(|probe| !seen.insert((probe.task.prompt.trim(), self.subject(probe))));
        let repeats: Vec<&str> = repeats.map(|probe| &*probe.task.id).collect();
        // There, a skill that fires too often shows in the recall of the others.
        let is_routing = self.probes().map(|probe| self.subject(&probe)).collect::<BTreeSet<_>>().len() > 1;
        let warnings = [
            (
                triggering.same_descriptions,
                "base and candidate have the same descriptions, and the agent chooses a skill by those, so expect no change"
                    .to_owned(),
            ),
            (!new.is_empty(), format!("base lacks {}, which so cannot fire there", some_of(&Vec::from_iter(new)))),
            (
                base.is_some() && !self.has_queries_enough(),
                format!(
                    "no result could reach a verdict, however many runs there are; that takes {FEWEST_UNITS} or more queries of one kind"
                ),
            ),
            (self.queries(true) == 0, "no query should trigger, so a skill that never fires would look perfect".into()),
            (self.queries(false) == 0 && !is_routing, "every query should trigger, so a skill that always fires would look perfect".into()),
            (
                !repeats.is_empty(),
                format!("these repeat an earlier query of the same skill, which so counts twice: {}", some_of(&repeats)),
            ),
        ];
        warnings.into_iter().filter_map(|(holds, warning)| holds.then_some(warning)).collect()
    }
}
