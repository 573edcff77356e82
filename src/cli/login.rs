//! Chooses who pays for a batch, and connects to its agents.

use std::sync::Arc;

use super::{Form, ask};
use crate::console;
use crate::driver::{Agent, Driver, Drivers, Feature, Kind, Payer, Wanted};
use crate::error::{Result, refuse};
use crate::plan::Plan;
use crate::process::Interrupts;
use crate::world::Host;

const WEAKER: &str = "isolation is weaker, because every trial can reach that login";

/// What the user has said of a stored login.
#[derive(Clone, Copy)]
pub struct Consent {
    /// `--use-login`, for the agents that can.
    pub asked: bool,
    /// Whether the batch being resumed had it.
    pub used_before: bool,
}

/// The payer that needs no question.
pub fn at_hand(agent: &Agent, consent: Consent) -> Result<Payer> {
    let kind = agent.kind;
    Ok(match ((kind.credentials)(agent), kind.has(Feature::StoredLogin)) {
        (_, true) if consent.asked => Payer::Stored,
        (Some(_), _) => Payer::Environment,
        (None, true) if consent.used_before => Payer::Stored,
        (None, _) => refuse!("no key or token is set, so the agent cannot log in. {}", kind.how_to_log_in),
    })
}

/// Refuses `--use-login` if it would change nothing, and so leave someone else paying.
pub fn vet(plan: &Plan, consent: Consent) -> Result<()> {
    if consent.asked && !plan.agents().iter().any(|agent| agent.kind.has(Feature::StoredLogin)) {
        let kind = plan.agent.kind;
        refuse!("{} cannot use a stored login; leave out --use-login. {}", kind.title, kind.how_to_log_in);
    }
    Ok(())
}

pub fn describe(agent: &Agent, payer: Payer) -> String {
    let from_environment = (agent.kind.credentials)(agent).filter(|_| payer == Payer::Environment);
    from_environment.unwrap_or_else(|| format!("your stored {} login", agent.kind.title))
}

pub async fn choose(agent: &Agent, form: Form, consent: Consent, interrupts: &Interrupts) -> Result<Payer> {
    match at_hand(agent, consent) {
        found if !agent.kind.has(Feature::StoredLogin) => found,
        Err(_) if form == Form::FlagsOnly => {
            console::warn(format_args!("no key or token is set, so --use-login is implied; {WEAKER}"));
            Ok(Payer::Stored)
        }
        Err(_) if console::is_interactive() && offer(agent.kind, interrupts).await? => Ok(Payer::Stored),
        found => found,
    }
}

async fn offer(kind: Kind, interrupts: &Interrupts) -> Result<bool> {
    console::note(format_args!(
        "No key or token is set. pairtrial can use your {} login, without changing it\n\
         or leaving transcripts behind (--use-login); {WEAKER}.",
        kind.title
    ));
    ask::confirm("Use it?", interrupts).await
}

pub async fn connect(plan: &Plan, agent: &Agent, payer: Payer, host: &Host) -> Result<Box<dyn Driver>> {
    let driver =
        (agent.kind.connect)(Wanted { agent, command: &plan.command_of(agent), payer, host }).await?;
    let secrets = driver.secrets();
    if agent.command.iter().any(|word| secrets.redact(word) != *word) {
        refuse!(
            "--agent-command holds a credential, and would be stored in the batch; give it in a variable, with --pass-env"
        );
    }
    let judge = plan.judge_in_use().filter(|judge| judge.url.is_none()).map(|judge| judge.model);
    for served in plan.agents().into_iter().filter(|other| other.shares_driver_with(agent)) {
        driver.vet(served, judge.as_deref().filter(|_| *served == plan.agent))?;
    }
    Ok(driver)
}

/// Says of each what it is and who pays.
pub async fn connect_all(plan: &Plan, form: Form, mut consent: Consent, host: &Host) -> Result<Drivers> {
    vet(plan, consent)?;
    let (mut drivers, mut told) = (Drivers(Vec::new()), Vec::new());
    for agent in plan.agents() {
        if drivers.of(agent).is_ok() {
            continue;
        }
        if !plan.arms.iter().any(|arm| plan.agent_of(Some(&arm.name)).kind == agent.kind) {
            console::note(format_args!(
                "{} runs no arm, but is needed as the judge; --agent or --judge-url names another",
                agent.kind.title
            ));
        }
        let payer = choose(agent, form, consent, &host.interrupts).await?;
        consent.used_before |= payer == Payer::Stored;
        let driver = connect(plan, agent, payer, host).await?;
        let line = format!("agent: {}, paid for by {}", driver.version(), describe(agent, payer));
        if !told.contains(&line) {
            console::note(&line);
            agent.kind.version_warning(driver.version()).into_iter().for_each(console::warn);
            told.push(line);
        }
        drivers.0.push((agent.clone(), Arc::from(driver)));
    }
    Ok(drivers)
}
