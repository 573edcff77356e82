//! The programs that a batch needs, and the login.

use super::findings::{Findings, Topic};
use super::setup::Setup;
use crate::batch::Batch;
use crate::cli::flags::Flags;
use crate::cli::login::Consent;
use crate::cli::{contain, login};
use crate::driver::{Agent, Payer, version_in};
use crate::error::Result;
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::world::{Host, Setting};

/// An older git takes `--end-of-options` for a ref.
const OLDEST_GIT: [u32; 2] = [2, 30];

fn is_older(text: &str, than: &[u32]) -> bool {
    let version = version_in(text);
    !version.is_empty() && *version < *than
}

pub fn git(findings: &mut Findings) -> Result<()> {
    match findings.step(Topic::Git, crate::git::version())? {
        Some(version) if is_older(&version, &OLDEST_GIT) => {
            let [major, minor] = OLDEST_GIT;
            findings.problem(Topic::Git, format!("{version} is too old; install {major}.{minor} or later"));
        }
        Some(version) => findings.ok(Topic::Git, version),
        None => {}
    }
    Ok(())
}

/// That of the batch, if its sandbox works and can be set up as asked.
pub fn host(setup: &Setup, findings: &mut Findings, interrupts: &Interrupts) -> Result<Option<Host>> {
    let host = Host::new(&contain::setting(&setup.batch.plan, &setup.batch.store), interrupts.clone());
    Ok(findings.step(Topic::Sandbox, host)?.filter(|_| setup.contained))
}

pub async fn agent(
    flags: &Flags,
    Setup { batch, contained, .. }: &Setup,
    host: Option<&Host>,
    findings: &mut Findings,
    interrupts: &Interrupts,
) -> Result<()> {
    let plan = &batch.plan;
    if plan.simulated {
        findings.ok(Topic::Agent, "the built-in simulated one");
        return Ok(());
    }
    let consent = Consent { asked: flags.use_login, used_before: plan.runner.use_login };
    findings.step(Topic::Login, login::vet(plan, consent))?;
    // Even with no sandbox, the agent can be asked for its version.
    let plain =
        || Host::new(&Setting::plain(if *contained { plan.sandbox } else { Rung::None }), interrupts.clone());
    let host = host.cloned().or_else(|| plain().ok());
    for agent in plan.agents() {
        let payer = findings.step(Topic::Login, login::at_hand(agent, consent))?;
        if let Some(host) = &host {
            one_agent(batch, agent, payer, host, findings).await?;
        }
    }
    Ok(())
}

async fn one_agent(
    batch: &Batch,
    agent: &Agent,
    payer: Option<Payer>,
    host: &Host,
    findings: &mut Findings,
) -> Result<()> {
    let (plan, is_stored) = (&batch.plan, payer == Some(Payer::Stored));
    // A stored login is tried apart, so that its absence is not blamed on the program.
    let first = payer.filter(|_| !is_stored).unwrap_or(Payer::Nobody);
    let driver = findings.step(Topic::Agent, login::connect(plan, agent, first, host).await)?;
    if let Some(version) = driver.as_ref().map(|driver| driver.version()) {
        findings.ok(Topic::Agent, version);
        findings.step(Topic::Agent, batch.vet_agent(agent, version))?;
        if !agent.kind.is_real(version) {
            let title = agent.kind.title;
            let warning =
                format!("it does not call itself {title}; if it is a stand-in, its results are simulated");
            findings.warning(Topic::Agent, warning);
        }
        agent.kind.version_warning(version).into_iter().for_each(|line| findings.warning(Topic::Agent, line));
        if is_stored {
            findings.step(Topic::Login, login::connect(plan, agent, Payer::Stored, host).await)?;
        }
    }
    if let Some(payer) = payer.filter(|_| driver.is_some() || !is_stored) {
        let payer = login::describe(agent, payer);
        findings.ok(Topic::Login, format!("{payer}; only a run can show that it is accepted"));
    }
    Ok(())
}
