//! The plan: everything about a batch that is decided before its first run.

mod agents;
mod amend;
mod arm;
mod calibrations;
mod change;
mod judge;
mod pairs;
mod schedule;
mod shard;
mod triggers;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::arm::{Factor, Instructions};
pub use self::change::{Amendment, Change};
pub use self::judge::{JudgeSettings, MAX_IN_ONE_CALL, criteria};
pub use self::pairs::Pair;
pub use self::schedule::Place;
pub use self::shard::{Given, MAX_SHARDS, Shard};
pub use self::triggers::{Probe, Triggering, bare_name, watched};
use crate::design::Design;
use crate::driver::Agent;
use crate::export::{Export, Plugin};
use crate::fs::Stored;
use crate::id::{self, sha256};
use crate::sandbox::{Limits, Rung};
use crate::task::{Scoring, Task};

pub const OFF: &str = "off";
pub const BASE: &str = "base";
pub const CANDIDATE: &str = "candidate";
pub const BUILT_IN: [&str; 3] = [OFF, BASE, CANDIDATE];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Of what decides a trial. See [`Plan::compute_hash`].
    pub hash: String,
    pub created_at: String,
    pub created_by: String,
    /// Whether the agent is the built-in simulated one.
    pub simulated: bool,
    pub repo: Option<PathBuf>,
    /// Where a regrade looks for corrected checks.
    pub suites: Vec<PathBuf>,
    pub agent: Agent,
    pub sandbox: Rung,
    #[serde(default)]
    pub limits: Limits,
    /// Whether a trial may change its copy of the export.
    #[serde(default)]
    pub plugin_writable: bool,
    /// Whether the plugin's MCP servers start.
    #[serde(default)]
    pub plugin_mcp: bool,
    /// Whether the person at the terminal answers what a task's script does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ask_me: bool,
    pub arms: Vec<Arm>,
    /// With their samples and checks as last amended.
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub design: Design,
    /// Set if it is only a part of a batch. It then compares nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Set if its tasks are trigger queries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triggers: Option<Triggering>,
    /// See [`Plan::pairs`] and [`Plan::family`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<Pair>,
    /// What the user chose in the place of each task's own.
    #[serde(default)]
    pub scoring: Option<Scoring>,
    /// Set once a check needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<JudgeSettings>,
    pub expect_hook_output: Option<String>,
    pub max_total_usd: Option<f64>,
    pub runner: Runner,
    pub amendments: Vec<Amendment>,
    /// Whether the batch has a trial whose result the user may have seen.
    #[serde(skip)]
    pub has_results: bool,
}

impl Stored for Plan {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    pub name: String,
    /// `None` is no plugin at all.
    pub export: Option<Frozen>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Instructions>,
    /// `None` is the plan's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
}

/// Which export an arm has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frozen {
    #[serde(rename = "ref")]
    pub reference: String,
    /// `None` is the working tree.
    pub commit: Option<String>,
    pub digest: String,
    pub plugin: Plugin,
    /// Whether it has more than skills.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_parts: bool,
}

/// How the batch was last run. `--resume` starts from these, and they may change freely.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runner {
    pub program: PathBuf,
    pub pass_env: Vec<String>,
    #[serde(default)]
    pub allow_read: Vec<PathBuf>,
    pub use_login: bool,
    pub jobs: usize,
    pub stop_util: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wait_for_reset: bool,
}

impl Default for Runner {
    fn default() -> Self {
        Runner {
            program: "claude".into(),
            pass_env: Vec::new(),
            allow_read: Vec::new(),
            use_login: false,
            jobs: 3,
            stop_util: 0.9,
            wait_for_reset: false,
        }
    }
}

impl Arm {
    pub fn off() -> Arm {
        Arm { name: OFF.to_owned(), export: None, agent: None, instructions: None }
    }

    pub fn with(name: &str, reference: &str, export: &Export) -> Arm {
        let frozen = Frozen {
            reference: reference.to_owned(),
            commit: export.source.commit.clone(),
            digest: export.manifest.digest(),
            plugin: export.plugin.clone(),
            has_parts: export.parts.any,
        };
        Arm { name: name.to_owned(), export: Some(frozen), ..Arm::off() }
    }

    /// Version 1's name for the arm.
    pub fn treatment(&self) -> &'static str {
        match self.name.as_str() {
            _ if self.export.is_none() => "off",
            BASE => "reference",
            _ => "full",
        }
    }

    pub fn digest(&self) -> Option<&str> {
        self.export.as_ref().map(|export| export.digest.as_str())
    }
}

impl Plan {
    /// With no sandbox and no hash yet: see [`Plan::hashed`].
    pub fn new(agent: Agent, arms: Vec<Arm>, tasks: Vec<Task>) -> Plan {
        Plan {
            hash: String::new(),
            created_at: id::now(),
            created_by: id::TOOL.to_owned(),
            simulated: false,
            repo: None,
            suites: Vec::new(),
            agent,
            sandbox: Rung::None,
            limits: Limits::default(),
            plugin_writable: false,
            plugin_mcp: false,
            ask_me: false,
            arms,
            tasks,
            design: Design::default(),
            shard: None,
            triggers: None,
            comparisons: Vec::new(),
            scoring: None,
            judge: None,
            expect_hook_output: None,
            max_total_usd: None,
            runner: Runner::default(),
            amendments: Vec::new(),
            has_results: false,
        }
        .comparing(Vec::new())
    }

    /// A new plan with the same agent and settings, but no design.
    pub fn derived(&self, arms: Vec<Arm>, tasks: Vec<Task>) -> Plan {
        let (created_at, created_by, design) = (id::now(), id::TOOL.to_owned(), Design::default());
        let plan =
            Plan { created_at, created_by, arms, tasks, design, amendments: Vec::new(), ..self.clone() };
        plan.comparing(Vec::new()).hashed()
    }

    /// A new plan of one arm, with a trial for each time that `tasks` has a task's place.
    pub fn sampled(&self, arm: Arm, tasks: &[usize]) -> Plan {
        let with_samples = |(place, task): (usize, &Task)| {
            let samples = tasks.iter().filter(|&&one| one == place).count() as u32;
            (samples > 0).then(|| Task { samples, ..task.clone() })
        };
        self.derived(vec![arm], self.tasks.iter().enumerate().filter_map(with_samples).collect())
    }

    pub fn hashed(self) -> Plan {
        Plan { hash: self.compute_hash(), ..self }
    }

    /// Stored batches are matched by this, so a new recipe needs a new `format`. It leaves out commits,
    /// checks, sample counts, the design and all versions: none of them makes a paid trial worthless.
    pub fn compute_hash(&self) -> String {
        let arms: BTreeMap<_, _> = self.arms.iter().map(|arm| (&arm.name, arm.digest())).collect();
        let tasks: BTreeMap<_, _> =
            self.tasks.iter().map(|t| (&t.id, (&t.prompt, &t.setup, &t.cwd, t.timeout_seconds))).collect();
        let Agent { kind, model, effort, max_budget_usd, .. } = &self.agent;
        let mut recipe =
            json!([arms, tasks, kind, model, effort, max_budget_usd.to_string(), self.sandbox]).to_string();
        // A setting counts only once it leaves its default, so that adding one changes no hash.
        if (self.limits, self.plugin_writable) != Default::default() {
            recipe += &json!([self.limits, self.plugin_writable]).to_string();
        }
        let staged = self.tasks.iter().filter(|task| task.staging != Default::default());
        let staged: BTreeMap<_, _> = staged.map(|task| (&task.id, &task.staging)).collect();
        if !staged.is_empty() || self.plugin_mcp {
            recipe += &json!([staged, self.plugin_mcp]).to_string();
        }
        if self.ask_me {
            recipe += "ask_me";
        }
        let others = self.arms.iter().filter_map(|arm| Some((&arm.name, arm.agent.as_ref()?)));
        let others: BTreeMap<_, _> = others
            .map(|(name, agent)| (name, (agent.kind, &agent.model, &agent.effort, agent.identity())))
            .collect();
        if !others.is_empty() || self.agent.identity().is_some() {
            recipe += &json!([others, self.agent.identity()]).to_string();
        }
        let instructed = self.arms.iter().filter_map(|arm| Some((&arm.name, arm.instruction_text()?)));
        let instructed: BTreeMap<_, _> = instructed.collect();
        if !instructed.is_empty() {
            recipe += &json!({ "instructions": instructed }).to_string();
        }
        recipe.extend(self.triggers.as_ref().map(|_| "triggers"));
        sha256(recipe)
    }

    /// Of what decides the grades of a task's trials. A record with another is out of date.
    pub fn checks_hash(&self, task: &Task) -> String {
        let mut recipe = json!([task.checks, self.expect_hook_output]).to_string();
        if criteria(task).next().is_some() {
            recipe += &json!([self.judge.clone().unwrap_or_default().grading(), task.reference]).to_string();
        }
        let prices: Vec<_> = self.arms.iter().map(|arm| self.agent_of(Some(&arm.name)).price).collect();
        if prices.iter().any(Option::is_some) {
            recipe += &json!(prices).to_string();
        }
        sha256(recipe)
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.id == id)
    }

    pub fn arm(&self, name: &str) -> Option<&Arm> {
        self.arms.iter().find(|arm| arm.name == name)
    }

    /// What would make the results mean less than they seem to, known before any run.
    pub fn warnings(&self) -> Vec<String> {
        self.noise_warning()
            .into_iter()
            .chain(self.trigger_warnings())
            .chain(self.prompt_warnings())
            .chain(self.pair_warnings())
            .chain(self.agent_warnings())
            .collect()
    }

    pub fn noise_warning(&self) -> Option<String> {
        let (arm, against) =
            self.pairs().first().copied().filter(|&headline| self.is_noise_control(headline))?;
        let alike = if self.has_named_arms() { "are alike in everything" } else { "have identical exports" };
        Some(format!(
            "{against} and {arm} {alike}, so this is a noise control: any difference between them is chance"
        ))
    }

    pub fn prompt_warnings(&self) -> impl Iterator<Item = String> {
        self.tasks.iter().filter_map(|task| {
            let (id, command) = (&task.id, task.slash_command()?);
            let off = &self.arms.iter().find(|arm| arm.export.is_none())?.name;
            Some(format!("the prompt of {id} starts with /{command}; unless that command is built in, the {off} arm lacks it"))
        })
    }
}
