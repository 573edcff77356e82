//! The agents of a plan, and whether each can do what the plan asks of it.

use std::ffi::OsString;

use super::{Arm, Plan};
use crate::design::{Gate, Measure};
use crate::driver::{Agent, Feature, Kind};
use crate::error::{Error, Result};
use crate::export::Skill;
use crate::task::{Check, Rule, RunRule, Task};
use crate::text::{some_of, usd};

const PRICE: &str = "--price IN,OUT, its dollars for a million tokens";

impl Plan {
    /// `None` is the plan's own.
    pub fn agent_of(&self, arm: Option<&str>) -> &Agent {
        arm.and_then(|name| self.arm(name)?.agent.as_ref()).unwrap_or(&self.agent)
    }

    /// Each once, with the plan's own first. That is left out if it neither runs an arm nor judges.
    pub fn agents(&self) -> Vec<&Agent> {
        let is_used = self.arms.iter().any(|arm| arm.agent.is_none())
            || self.judge_in_use().is_some_and(|judge| judge.url.is_none());
        let mut agents = Vec::from_iter(is_used.then_some(&self.agent));
        for agent in self.arms.iter().filter_map(|arm| arm.agent.as_ref()) {
            agents.extend((!agents.contains(&agent)).then_some(agent));
        }
        agents
    }

    /// See [`crate::driver::Profile::project_settings`].
    pub fn project_settings(&self) -> Vec<&'static str> {
        self.agents().iter().flat_map(|agent| agent.kind.profile().project_settings).copied().collect()
    }

    /// The program of an agent, and its first arguments.
    pub fn command_of(&self, agent: &Agent) -> Vec<OsString> {
        match &agent.command[..] {
            [] if agent.kind == Kind::default() => vec![self.runner.program.clone().into()],
            [] => agent.kind.program.into_iter().map(OsString::from).collect(),
            words => words.iter().map(OsString::from).collect(),
        }
    }

    /// Those that the user named with `--agent-command`.
    pub fn commands(&self) -> Vec<&[String]> {
        self.agents().into_iter().map(|agent| &agent.command[..]).filter(|words| !words.is_empty()).collect()
    }

    /// Whether a run of unknown cost is held against the cap, at its whole budget. If no run could have
    /// a cost, that would only be a cap on runs in disguise.
    pub fn is_metered(&self, arm: Option<&str>) -> bool {
        self.agent_of(arm).is_metered()
    }

    /// Whether a run with this `agent_version` was by neither a real agent nor the demo's.
    pub fn is_stand_in(&self, agent_version: &str) -> bool {
        !self.simulated && !self.agents().iter().any(|agent| agent.kind.is_real(agent_version))
    }

    /// Refuses what an agent lacks, which would otherwise be found out at the price of a batch.
    pub fn vet_agents(&self) -> Result<()> {
        let mut problems = Vec::new();
        for agent in self.agents() {
            let lacks = self.lacks(agent).into_iter();
            let lacks = lacks.chain(self.tasks.iter().flat_map(|task| task_lacks(task, agent)));
            for problem in lacks.map(|what| format!("{}{} {what}", self.whose(agent), agent.kind.title)) {
                problems.extend((!problems.contains(&problem)).then_some(problem));
            }
        }
        let by_agent = self.judge_in_use().is_some_and(|judge| judge.url.is_none());
        if by_agent && !self.agent.kind.has(Feature::Judge) {
            problems.push(format!(
                "{} cannot be the judge of prose checks, or play a persona; name a model's API with --judge-url and --judge-model",
                self.agent.kind.title
            ));
        }
        Error::from_problems(problems)
    }

    /// Starts a message about an agent that is an arm's own, and so is not set by the flags that it names.
    fn whose(&self, agent: &Agent) -> String {
        let arms = self.arms.iter().filter(|arm| arm.agent.as_ref() == Some(agent));
        match arms.map(|arm| format!("[arm.{}]", arm.name)).collect::<Vec<_>>() {
            tables if tables.is_empty() => String::new(),
            tables => format!("in {}, whose keys stand for the agent's flags: ", tables.join(" and ")),
        }
    }

    fn has_skills(&self, agent: &Agent) -> bool {
        self.arms.iter().any(|arm| arm.export.is_some() && self.agent_of(Some(&arm.name)) == agent)
    }

    /// Whether there are two arms, and an agent that saw only the skills' names could not tell them apart.
    fn has_same_names(&self) -> bool {
        let names = |arm: &Arm| {
            arm.export
                .iter()
                .flat_map(|export| &export.plugin.skills)
                .flat_map(Skill::names)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        matches!(&self.arms[..], [one, other] if names(one) == names(other))
    }

    /// Each completes "the agent ...".
    fn lacks(&self, agent: &Agent) -> Vec<String> {
        let (kind, mut lacks) = (agent.kind, Vec::new());
        if let Some((effort, known)) = agent.effort.as_deref().zip(kind.efforts)
            && !known.contains(&effort)
        {
            lacks.push(format!("has no effort `{effort}`; use one of {}", known.join(", ")));
        }
        let no_plugins = !kind.has(Feature::Plugins);
        let gates_cost = self.design.gates.iter().any(|gate| matches!(gate, Gate::AtMost(Measure::Cost, _)));
        let cases = [
            (
                no_plugins && self.plugin_mcp,
                "is given a plugin's skills alone; leave out --plugin-mcp".to_owned(),
            ),
            (
                no_plugins && self.expect_hook_output.is_some(),
                "runs no hooks of a plugin; leave out --expect-hook-output".to_owned(),
            ),
            (
                kind.has(Feature::Cost) && agent.price.is_some(),
                "says what each run costs; leave out --price. A named arm has its own `price`, in its table"
                    .to_owned(),
            ),
            (gates_cost && agent.is_costless(), format!("reports no cost for the cost gate; add {PRICE}")),
        ];
        lacks.extend(cases.into_iter().filter_map(|(holds, what)| holds.then_some(what)));
        if let Some(command) =
            agent.hides_descriptions().filter(|_| self.triggers.is_some() && self.has_same_names())
        {
            lacks.push(format!(
                "shows its model only the skills' names, which are the same in both arms; to test a description, add --agent-command '{command}'"
            ));
        }
        let has_no_skill = |arm: &&Arm| {
            self.agent_of(Some(&arm.name)) == agent
                && arm.export.as_ref().is_some_and(|export| export.plugin.skills.is_empty())
        };
        lacks.extend(self.arms.iter().filter(|_| no_plugins).find(has_no_skill).map(|arm| {
            format!(
                "is given a plugin's skills alone, and the {} arm has none; use another --agent",
                arm.name
            )
        }));
        lacks
    }

    /// The caps that cannot be held, and the parts of the plugin that an agent will not get.
    pub fn agent_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for agent in self.agents() {
            let (kind, title) = (agent.kind, agent.kind.title);
            let arms = self.arms.iter().filter(|arm| self.agent_of(Some(&arm.name)) == agent);
            if arms.filter_map(|arm| arm.export.as_ref()).any(|export| export.has_parts)
                && !kind.has(Feature::Plugins)
            {
                warnings.push(format!(
                    "{title} is given the plugin's skills alone, so its hooks, commands, subagents and servers are not tested"
                ));
            }
            if let Some(command) = agent.hides_descriptions().filter(|_| self.has_skills(agent)) {
                warnings.push(format!(
                    "{}{title} shows its model each skill's name and not its description, so no description can make a skill fire; to test one, add --agent-command '{command}'",
                    self.whose(agent)
                ));
            }
            if agent.is_costless() {
                warnings.push(self.unpriced_warning(agent));
            } else if !agent.keeps_budget() {
                warnings.push(format!(
                    "{title} gives its usage only when a turn ends, so the budget of {} a run cannot be enforced; only the timeout bounds a run",
                    usd(agent.max_budget_usd)
                ));
            }
        }
        warnings.dedup();
        warnings
    }

    /// For an agent whose runs have no cost.
    pub fn unpriced_warning(&self, agent: &Agent) -> String {
        let total = self.max_total_usd.map(|cap| format!(" and the total cap of {}", usd(cap)));
        let fix = match self.whose(agent).is_empty() {
            true => format!("add {PRICE}"),
            false => "add `price = \"IN,OUT\"`, its dollars for a million tokens, and run without --resume"
                .to_owned(),
        };
        format!(
            "{}{agent} reports no cost, so the budget of {} a run{} cannot be enforced; {fix}, or bound the batch with --max-runs",
            self.whose(agent),
            usd(agent.max_budget_usd),
            total.unwrap_or_default()
        )
    }
}

/// Each completes "the agent ...".
fn task_lacks(task: &Task, agent: &Agent) -> Vec<String> {
    let (id, kind, mut lacks) = (&task.id, agent.kind, Vec::new());
    if let Some(command) = task.slash_commands().next().filter(|_| !kind.has(Feature::SlashCommands)) {
        lacks.push(format!("has no /{command}, which {id} uses; ask for the skill in words"));
    }
    for Check { id: check, rule, .. } in task.checks.iter().filter(|check| !check.unscored) {
        let tools = match rule {
            Rule::Run(RunRule::ToolUsed { call, .. }) => vec![call],
            Rule::Run(RunRule::ToolOrder { before, after }) => vec![before, after],
            Rule::Run(RunRule::MaxCost { .. }) if agent.is_costless() => {
                lacks.push(format!("reports no cost for the check {check} of {id}; add {PRICE}"));
                continue;
            }
            _ => continue,
        };
        let Some(known) = kind.tools else { continue };
        let mut named = tools.into_iter().filter_map(|call| call.tool.as_deref());
        lacks.extend(named.find(|tool| !known.contains(tool)).map(|tool| {
            format!(
                "shows no {tool} tool, so the check {check} of {id} would test nothing; name one that it has ({}), or check the result",
                some_of(known)
            )
        }));
    }
    lacks
}
