//! The demo: the true pipeline, on the bundled tasks and an example plugin, with a simulated agent.

mod agent;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use include_dir::{Dir, include_dir};

pub use self::agent::{COMMAND as AGENT_COMMAND, main as agent};
use crate::batch::{Access, Batch, Stop, Supplies};
use crate::driver::claude::Claude;
use crate::driver::{Agent, Drivers, Kind};
use crate::error::{Error, Result, refuse};
use crate::export::{Export, Source};
use crate::git::Repository;
use crate::oracle::Oracles;
use crate::plan::{Arm, BASE, CANDIDATE, Plan, Runner};
use crate::report::Results;
use crate::store::Store;
use crate::task::{self, Task};
use crate::world::{Host, Workspace};
use crate::{id, process, shell};

static TASKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks");
const BASE_SKILL: &str = include_str!("skill.md");
/// What the candidate adds to the skill.
const EDIT: &str = include_str!("edit.md");
const SKILL_PATH: &str = "skills/git-hygiene/SKILL.md";

fn bundled_task(file: &include_dir::File) -> Result<Task> {
    task::parse(&file.path().to_string_lossy(), file.contents())
        .map_err(|problems| Error::Internal(problems.join("\n")))
}

pub fn drivers(plan: &Plan, host: &Host) -> Result<Drivers> {
    Ok(Drivers(vec![(plan.agent.clone(), Arc::new(Claude::built_in(AGENT_COMMAND, host)?))]))
}

pub async fn run(out: Option<&Path>, host: Host) -> Result<(Batch, Results, Option<Stop>)> {
    let workspace = Workspace::temporary(&host)?;
    let repo = example_plugin(&workspace).await?;
    let (mut arms, mut exports) = (vec![Arm::off()], BTreeMap::new());
    for name in [BASE, CANDIDATE] {
        let export = Export::read(Source { commit: repo.commit(name)?, repo: repo.clone() }, name)?;
        arms.push(Arm::with(name, name, &export));
        exports.insert(name.to_owned(), export);
    }
    let mut tasks = TASKS.files().map(bundled_task).collect::<Result<Vec<_>>>()?;
    tasks.sort_by(|a, b| a.id.cmp(&b.id));
    let agent = Agent::new(Kind::default(), "simulated", 3.0);
    let runner = Runner { jobs: (process::cores() + 1).min(16), ..Runner::default() };
    let plan = Plan { simulated: true, runner, ..Plan::new(agent, arms, tasks) }.hashed();

    let fresh = std::env::temp_dir().join(format!("pairtrial-demo-{}", id::token()?));
    let mut batch = Batch::for_plan(Store::at(out.unwrap_or(&fresh))?, plan, Access::Write)?;
    let supplies =
        Supplies { exports, sources: BTreeMap::new(), host, max_runs: None, oracles: Oracles::Skip };
    let (results, stop) = batch.run(supplies, async |plan, host| drivers(plan, host), |_| ()).await?;
    Ok((batch, results, stop))
}

/// A repository whose tags `base` and `candidate` differ by one edit to a skill.
async fn example_plugin(workspace: &Workspace) -> Result<Repository> {
    let script = [
        "export GIT_AUTHOR_DATE='2026-01-01T00:00Z' GIT_COMMITTER_DATE='2026-01-01T00:00Z'",
        "git init -q && mkdir -p .claude-plugin skills/git-hygiene",
        r#"echo '{"name": "git-hygiene"}' > .claude-plugin/plugin.json"#,
        &format!("printf %s {} > {SKILL_PATH}", shell::quote(BASE_SKILL)),
        "git add -A && git commit -qm 'Add the skill' && git tag base",
        &format!("printf %s {} >> {SKILL_PATH}", shell::quote(EDIT)),
        "git commit -qam 'Cover more mistakes' && git tag candidate",
    ];
    let made = workspace.run_script(&script.map(String::from), "").await?;
    if !made.ending.succeeded() {
        refuse!("the demo needs a working git, but making its plugin {}", made.describe());
    }
    Ok(Repository { root: workspace.world().root })
}
