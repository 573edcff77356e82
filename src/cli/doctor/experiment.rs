//! Whether the batch could show anything: its arms differ, its checks work, and its design can decide.

use std::collections::BTreeMap;

use super::findings::{Findings, Topic};
use super::setup::Setup;
use crate::analysis::Prospects;
use crate::batch::Batch;
use crate::cli::{arms, design};
use crate::error::Result;
use crate::export::{Changes, Export};
use crate::plan::{BASE, CANDIDATE, Plan};
use crate::text::{count, some_of};
use crate::world::Host;
use crate::{oracle, report};

/// Whether there is any difference to find.
pub fn compare(plan: &Plan, exports: &BTreeMap<String, Export>, findings: &mut Findings) {
    let names: Vec<&str> = plan.arms.iter().map(|arm| arm.name.as_str()).collect();
    let compared = plan.has_named_arms().then(|| report::comparisons(plan)).flatten();
    let compared = compared.map(|compared| format!("; comparing {compared}")).unwrap_or_default();
    findings.ok(Topic::Arms, format!("to run: {}{compared}", names.join(", ")));
    if let Some(warning) = plan.noise_warning() {
        let fix = match plan.pairs()[0] == (CANDIDATE, BASE) {
            true => "edit the skill, name another --base, or use --arms off,candidate",
            false => "make one of them differ, or choose another headline with --compare",
        };
        findings.problem(Topic::Arms, format!("{warning}; unless you mean to measure noise, {fix}"));
    }
    arms::unloadable(exports).into_iter().for_each(|problem| findings.problem(Topic::Arms, problem));
    plan.agent_warnings().into_iter().for_each(|warning| findings.warning(Topic::Agent, warning));
    plan.prompt_warnings()
        .chain(plan.pair_warnings())
        .for_each(|warning| findings.warning(Topic::Arms, warning));
    let Some((base, candidate)) = exports.get(BASE).zip(exports.get(CANDIDATE)) else { return };
    let Changes { skills, shared } = Changes::between(Some(base), candidate);
    let is_for_people = |path: &String| {
        ["README", "LICENSE", "CHANGELOG", "CONTRIBUTING", ".git"].iter().any(|start| path.starts_with(start))
    };
    if skills.is_empty() && !shared.is_empty() && shared.iter().all(is_for_people) {
        let paths = some_of(&Vec::from_iter(shared));
        let fix = "edit the skill, or name another --base";
        findings.warning(
            Topic::Arms,
            format!("base and candidate differ only in {paths}, which the agent is unlikely to read; {fix}"),
        );
    }
}

pub async fn oracles(setup: &Setup, host: Option<&Host>, findings: &mut Findings) -> Result<()> {
    // Setups never run outside the sandbox that was asked for.
    let Some(host) = host.filter(|_| !setup.tasks.is_empty()) else { return Ok(()) };
    let Some(problems) = findings.step(
        Topic::Oracles,
        oracle::prove(&setup.tasks, &setup.batch.plan.project_settings(), host, None).await,
    )?
    else {
        return Ok(());
    };
    findings.step(Topic::Arms, oracle::try_instructions(&setup.tasks, &setup.batch.plan, host).await)?;
    for problem in problems {
        findings.problem(Topic::Oracles, format!("{problem}; correct the check or its oracle"));
    }
    let played = setup.tasks.iter().map(|sourced| sourced.task.oracle.trajectories()).sum();
    findings.ok(
        Topic::Oracles,
        format!("every setup works, and {} graded as expected", count(played, "trajectory")),
    );
    let unproven = oracle::unproven(&setup.tasks).len();
    if unproven > 0 {
        findings.ok(
            Topic::Oracles,
            format!(
                "nothing proves that {} can fail; `pairtrial check` says which",
                count(unproven, "check")
            ),
        );
    }
    Ok(())
}

pub fn design(Setup { batch: Batch { plan, .. }, tasks, .. }: &Setup, findings: &mut Findings) -> Result<()> {
    if tasks.is_empty() || findings.has_problem(Topic::Design) {
        return Ok(());
    }
    let Some(prospects) = findings.step(Topic::Design, design::vet(plan, false))? else { return Ok(()) };
    prospects.dead_ends(plan).into_iter().for_each(|problem| findings.problem(Topic::Design, problem));
    for warning in Prospects::slips(plan).into_iter().chain(prospects.few_tasks_warning()) {
        findings.warning(Topic::Design, warning);
    }
    let reach = if plan.pairs().is_empty() {
        "one arm, so no verdict"
    } else {
        "`pairtrial plan` says what that could detect"
    };
    findings.ok(Topic::Design, format!("up to {}; {reach}", count(plan.rounds() as usize, "round")));
    Ok(())
}
