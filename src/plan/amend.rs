//! The changes that a frozen plan allows, each of which is logged and reported.

use super::change::listed;
use super::{Amendment, Change, Factor, JudgeSettings, Pair, Plan, Runner};
use crate::design::{Design, Stopping};
use crate::driver::Agent;
use crate::error::{Error, Result, refuse};
use crate::id;
use crate::task::{Check, Task};

impl Plan {
    fn log(&mut self, change: Change) {
        self.log_at(id::now(), change);
    }

    fn log_at(&mut self, at: String, change: Change) {
        self.amendments.push(Amendment { at, before_results: !self.has_results, change });
    }

    /// Whether an amendment of some kind was made once there were results to see.
    pub fn changed_late(&self, kind: impl Fn(&Change) -> bool) -> bool {
        self.amendments.iter().any(|amendment| !amendment.before_results && kind(&amendment.change))
    }

    pub fn judge_changed_late(&self) -> bool {
        self.changed_late(
            |change| matches!(change, Change::Judge { from, to } if from.grading() != to.grading()),
        )
    }

    /// Takes from a plan with the same hash all that may differ. What `wanted` leaves unset stays, so
    /// that forgetting a flag lifts no cap.
    pub fn amend_to(&mut self, wanted: Plan) -> Result<()> {
        self.raise_rounds(&wanted);
        self.equip(None, &wanted.agent);
        for (name, agent) in wanted.arms.iter().filter_map(|arm| Some((&arm.name, arm.agent.as_ref()?))) {
            self.equip(Some(name), agent);
        }
        self.scoring = wanted.scoring.or(self.scoring);
        self.correct_checks(&wanted.tasks)?;
        self.set_design(wanted.design)?;
        self.set_hook_output(wanted.expect_hook_output);
        self.set_cap(wanted.max_total_usd);
        self.set_runner(wanted.runner);
        (self.repo, self.suites) = (wanted.repo, wanted.suites);
        for arm in &mut self.arms {
            // The same files, perhaps under another ref.
            let Some(other) = wanted.arms.iter().find(|other| other.name == arm.name) else { continue };
            (arm.export, arm.instructions) = (other.export.clone(), other.instructions.clone());
        }
        Ok(())
    }

    /// Takes from `wanted` what is no part of a trial: where the agent is installed, and any price.
    /// `None` is the plan's own agent.
    pub fn equip(&mut self, arm: Option<&str>, wanted: &Agent) {
        // What an arm had from the plan's agent moves with it.
        let (main, heirs) = (&self.agent, self.arms.iter_mut().filter_map(|other| other.agent.as_mut()));
        for heir in heirs.filter(|heir| arm.is_none() && heir.kind == main.kind) {
            if heir.command == main.command {
                heir.command.clone_from(&wanted.command);
            }
            if (&heir.model, heir.price) == (&main.model, main.price) {
                heir.price = wanted.price.or(heir.price);
            }
        }
        let own =
            self.arms.iter_mut().find(|other| Some(&*other.name) == arm).and_then(|arm| arm.agent.as_mut());
        let agent = own.unwrap_or(&mut self.agent);
        agent.command.clone_from(&wanted.command);
        if let Some(to) = wanted.price.filter(|&to| Some(to) != agent.price) {
            let change = Change::Price { model: agent.model.clone(), from: agent.price.replace(to), to };
            self.log(change);
        }
    }

    /// Sets every task's rounds. To drop rounds once their results are known would be to choose the result.
    pub fn set_samples(&mut self, to: Option<u32>) -> Result<()> {
        let Some(to) = to else { return Ok(()) };
        if self.rounds() > to {
            refuse!(
                "this batch plans {} rounds, which cannot be taken back to {to}; leave out --samples, or start another batch with a new --out",
                self.rounds()
            );
        }
        self.add_rounds(|_| to);
        Ok(())
    }

    /// To those of `wanted`, wherever it has more.
    pub fn raise_rounds(&mut self, wanted: &Plan) {
        self.add_rounds(|task| wanted.task(&task.id).map_or(0, |task| task.samples));
    }

    fn add_rounds(&mut self, wanted: impl Fn(&Task) -> u32) {
        let mut raised = std::collections::BTreeMap::<_, Vec<String>>::new();
        for task in &mut self.tasks {
            let (from, to) = (task.samples, wanted(task));
            if to > from {
                task.samples = to;
                raised.entry((from, to)).or_default().push(task.id.clone());
            }
        }
        let at = id::now();
        for ((from, to), tasks) in raised {
            self.log_at(at.clone(), Change::Rounds { tasks, from, to });
        }
    }

    /// Takes what `wanted` sets, where that cannot choose the verdict: the looks stay as they were.
    pub fn set_design(&mut self, wanted: Design) -> Result<()> {
        if !wanted.target.is_empty() && wanted.target != self.design.target {
            if self.has_results {
                refuse!(
                    "--target differs from this batch's, and a target chosen after seeing results would choose the verdict; \
                     leave it out, or start another batch with a new --out"
                );
            }
            self.design.target.clone_from(&wanted.target);
            self.log(Change::Target { to: wanted.target });
        }
        if wanted.stopping == Stopping::Fixed && self.design.stopping == Stopping::Early {
            self.design.stopping = if self.has_results { Stopping::Overruled } else { Stopping::Fixed };
            self.log(Change::NoEarlyStop);
        }
        let same_gates = wanted.gates.len() == self.design.gates.len()
            && wanted.gates.iter().all(|gate| self.design.gates.contains(gate));
        if !wanted.gates.is_empty() && !same_gates {
            let from = std::mem::replace(&mut self.design.gates, wanted.gates.clone());
            self.log(Change::Gates { from, to: wanted.gates });
        }
        Ok(())
    }

    /// An empty list changes nothing.
    pub fn set_comparisons(&mut self, to: &[Pair]) -> Result<()> {
        let now: Vec<Pair> = self.pairs_of_whole().into_iter().map(Pair::new).collect();
        if to.is_empty() || to == now {
            return Ok(());
        } else if self.has_results {
            refuse!(
                "this batch compares {}, and comparisons chosen after seeing results would choose the verdict; \
                 keep those, or start another batch with a new --out",
                listed(&now)
            );
        }
        self.comparisons = to.to_vec();
        self.log(Change::Comparisons { to: to.to_vec() });
        Ok(())
    }

    /// Takes the checks of those `tasks` that are in this plan.
    pub fn correct_checks(&mut self, tasks: &[Task]) -> Result<()> {
        let (mut problems, mut changes) = (Vec::new(), Vec::new());
        for frozen in &mut self.tasks {
            let Some(new) = tasks.iter().find(|task| task.id == frozen.id) else { continue };
            if let Some(key) = frozen.trial_difference(new) {
                problems.push(format!(
                    "the {key} of {} has changed since this batch ran, so its trials cannot be graded as that task; \
                     restore it, or run a new batch",
                    frozen.id
                ));
                continue;
            }
            let before = std::mem::replace(&mut frozen.checks, new.checks.clone());
            let differs = |check: &&Check| !(before.contains(check) && new.checks.contains(check));
            let mut changed: Vec<String> =
                before.iter().chain(&new.checks).filter(differs).map(|c| c.id.clone()).collect();
            changed.sort();
            changed.dedup();
            changed.extend((frozen.reference != new.reference).then(|| "(reference)".to_owned()));
            let scoring = self.scoring.unwrap_or(new.scoring);
            changed.extend((frozen.scoring != scoring).then(|| "(scoring)".to_owned()));
            (frozen.reference, frozen.scoring) = (new.reference.clone(), scoring);
            if !changed.is_empty() {
                changes.push(Change::Checks { task: frozen.id.clone(), changed, before });
            }
            frozen.oracle = new.oracle.clone();
            (frozen.tags, frozen.split) = (new.tags.clone(), new.split);
            (frozen.measures, frozen.not_measured) = (new.measures.clone(), new.not_measured.clone());
        }
        changes.into_iter().for_each(|change| self.log(change));
        Error::from_problems(problems)
    }

    /// `None` changes nothing.
    pub fn set_cap(&mut self, to: Option<f64>) {
        if to.is_some() && to != self.max_total_usd {
            let from = std::mem::replace(&mut self.max_total_usd, to);
            self.log(Change::Cap { from, to });
        }
    }

    /// `None` changes nothing.
    pub fn set_hook_output(&mut self, to: Option<String>) {
        if to.is_some() && to != self.expect_hook_output {
            let from = std::mem::replace(&mut self.expect_hook_output, to.clone());
            self.log(Change::HookOutput { from, to });
        }
    }

    /// The first settings are no change: they come with the checks that need them.
    pub fn set_judge(&mut self, to: JudgeSettings) {
        if let Some(from) = self.judge.replace(to.clone()).filter(|from| *from != to) {
            self.log(Change::Judge { from, to });
        }
    }

    /// An empty list of paths or of variables changes nothing.
    pub fn set_runner(&mut self, mut runner: Runner) {
        let reach = |runner: &Runner| {
            runner
                .allow_read
                .iter()
                .map(|path| path.display().to_string())
                .chain(runner.pass_env.clone())
                .collect::<Vec<_>>()
        };
        if runner.allow_read.is_empty() {
            runner.allow_read = self.runner.allow_read.clone();
        }
        if runner.pass_env.is_empty() {
            runner.pass_env = self.runner.pass_env.clone();
        }
        let (from, to) = (reach(&self.runner), reach(&runner));
        self.runner = runner;
        if from != to {
            self.log(Change::Reach { from, to });
        }
    }

    /// Why `other` has another hash, in the user's terms.
    pub fn differences(&self, other: &Plan) -> Vec<String> {
        let (ours, theirs) = (&self.agent, &other.agent);
        let settings = [
            (
                "the agent",
                (ours.kind, ours.identity()) == (theirs.kind, theirs.identity())
                    && self.simulated == other.simulated,
            ),
            ("--model", ours.model == theirs.model),
            ("--effort", ours.effort == theirs.effort),
            ("--max-budget-usd", ours.max_budget_usd == theirs.max_budget_usd),
            ("whether it is of `triggers`", self.triggers.is_some() == other.triggers.is_some()),
            ("--shard", self.shard == other.shard),
            ("the sandbox", self.sandbox == other.sandbox),
            ("the limits", self.limits == other.limits),
            ("--ask-me", self.ask_me == other.ask_me),
            ("--plugin-mcp", self.plugin_mcp == other.plugin_mcp),
            ("--plugin-writable", self.plugin_writable == other.plugin_writable),
            (
                "the arms",
                self.arms.len() == other.arms.len() && self.arms.iter().all(|a| other.arm(&a.name).is_some()),
            ),
            (
                "the tasks",
                self.tasks.len() == other.tasks.len()
                    && self.tasks.iter().all(|t| other.task(&t.id).is_some()),
            ),
        ];
        let mut found: Vec<String> =
            settings.iter().filter(|(_, same)| !same).map(|(name, _)| name.to_string()).collect();
        for (arm, new) in self.arms.iter().filter_map(|arm| Some((arm, other.arm(&arm.name)?))) {
            // What it has from the batch is named above.
            let has_own = arm.agent.is_some() || new.agent.is_some();
            found.extend(self.factors_across(arm, other, new).into_iter().filter_map(
                |factor| match factor {
                    Factor::Plugin => Some(format!("the files of {}", arm.name)),
                    Factor::Agent | Factor::Model | Factor::Effort if !has_own => None,
                    factor => Some(format!("the {} of {}", factor.as_str(), arm.name)),
                },
            ));
        }
        for (task, new) in self.tasks.iter().filter_map(|task| Some((task, other.task(&task.id)?))) {
            let timeout = (task.timeout_seconds != new.timeout_seconds).then_some("timeout");
            found.extend(
                task.trial_difference(new).or(timeout).map(|key| format!("the {key} of {}", task.id)),
            );
        }
        found
    }
}
