//! Each agent and model has a calibration of its own. It is known by the first arm that needs it, or by
//! `None` if it is that of the plan's own agent.

use super::Plan;

impl Plan {
    /// The calibration that an arm goes by.
    pub fn calibration_of(&self, arm: &str) -> Option<&str> {
        let is_alike =
            |other: Option<&str>| self.agent_of(other).shares_driver_with(self.agent_of(Some(arm)));
        let first = self.arms.iter().map(|arm| &*arm.name).find(|name| is_alike(Some(name)));
        first.filter(|_| !is_alike(None))
    }

    /// Those that its arms need, each once.
    pub fn calibrations(&self) -> Vec<Option<&str>> {
        let mut all = Vec::new();
        for one in self.arms.iter().map(|arm| self.calibration_of(&arm.name)) {
            all.extend((!all.contains(&one)).then_some(one));
        }
        all
    }

    /// What to say if the canary of this one did not fire, and it was waived.
    pub fn unproven_instructions(&self, of: Option<&str>) -> impl Iterator<Item = String> {
        let arms = self
            .arms
            .iter()
            .filter(move |arm| arm.instructions.is_some() && self.calibration_of(&arm.name) == of);
        arms.map(|arm| {
            format!("the agent of {} ignored an instruction file at calibration, so it may not read that arm's instructions", arm.name)
        })
    }

    /// Where one could have been made. A new `agent_command` can change which arms share one.
    pub fn possible_calibrations(&self) -> impl Iterator<Item = Option<&str>> {
        let own = self.arms.iter().filter(|arm| arm.agent.is_some());
        [None].into_iter().chain(own.map(|arm| Some(&*arm.name)))
    }
}
