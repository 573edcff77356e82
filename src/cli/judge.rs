//! From flags to a judge.

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, value_parser};

use super::flags::Flags;
use super::login::Consent;
use super::{Form, agent, contain, login, resolve};
use crate::batch::{Batch, Equipment};
use crate::error::{Result, refuse};
use crate::judge::{Key, vet_url};
use crate::plan::{JudgeSettings, Plan, Runner};
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::store::{State, Store};
use crate::trace::Price;
use crate::world::{Host, Setting, choose_rung};
use crate::{console, shell};

const HEADING: &str = "The judge";
/// In place of a URL.
const AGENT: &str = "agent";

#[derive(Args, Clone, Default)]
pub struct JudgeFlags {
    /// The model that judges prose checks, and plays a persona [default: claude-sonnet-5-6; with another agent, its own model]
    #[arg(long, value_name = "M", help_heading = HEADING, value_parser = NonEmptyStringValueParser::new())]
    pub judge_model: Option<String>,
    /// An OpenAI-compatible API, up to its /v1; `agent` is the agent's own CLI [default: agent]
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    pub judge_url: Option<String>,
    /// The variable that holds the key for that URL [default: no key is sent]
    #[arg(long, value_name = "NAME", help_heading = HEADING, requires = "judge_url")]
    pub judge_key_env: Option<String>,
    /// That API's dollars for a million tokens, such as 0.4,1.6 [default: unknown]
    #[arg(long, value_name = "IN,OUT", help_heading = HEADING, value_parser = price)]
    pub judge_price: Option<Price>,
    /// Votes on each check, of which the majority decides [default: 1]
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = value_parser!(u32).range(1..=15))]
    pub judge_votes: Option<u32>,
    /// The most that the judge reads of one trial [default: 400]
    #[arg(long, value_name = "KB", help_heading = HEADING, value_parser = value_parser!(u32).range(4..=4000))]
    pub judge_input_kb: Option<u32>,
    /// Seconds for one call [default: 180]
    #[arg(long, value_name = "S", help_heading = HEADING, value_parser = value_parser!(u32).range(1..=3600))]
    pub judge_timeout: Option<u32>,
    /// Dollars for the judge, after which the batch pauses [default: 20]
    #[arg(long, value_name = "X", help_heading = HEADING, value_parser = super::values::positive)]
    pub max_judge_usd: Option<f64>,
}

fn price(text: &str) -> Result<Price, &'static str> {
    let price = text.parse().ok().filter(|price: &Price| price.cached.is_none());
    price.ok_or("expected two prices, such as 0.4,1.6, or 0,0 if it is free")
}

impl JudgeFlags {
    /// `Some(None)` is the agent. It is not left to clap, whose error would repeat a password.
    fn url(&self) -> Result<Option<Option<String>>> {
        Ok(match self.judge_url.as_deref() {
            None => None,
            Some(AGENT) => Some(None),
            Some(text) => Some(Some(vet_url(text).or_else(|why| refuse!("--judge-url: {why}"))?)),
        })
    }

    /// Amends the plan with what these flags set. The rest stays as it was.
    pub fn apply(&self, plan: &mut Plan) -> Result<()> {
        let url = self.url()?;
        let Some(was) = plan.judge_in_use() else { return Ok(()) };
        let url = url.unwrap_or(was.url.clone());
        let model = match &self.judge_model {
            Some(model) => model.clone(),
            None if url.is_some() == was.url.is_some() => was.model.clone(),
            None if url.is_none() => plan.default_judge().model,
            None => refuse!("--judge-url needs the name of a model there; add --judge-model"),
        };
        let price = self.judge_price.or(was.price.filter(|_| url.is_some() && model == was.model));
        if url.is_none() && price.is_some() {
            refuse!("--judge-price is for --judge-url, as the agent says what it costs; leave it out");
        } else if url.is_some() && price.is_none() && self.max_judge_usd.is_some() {
            refuse!(
                "--max-judge-usd cannot hold an endpoint whose price is unknown; add --judge-price IN,OUT"
            );
        }
        plan.set_judge(JudgeSettings {
            model,
            url,
            price,
            votes: self.judge_votes.unwrap_or(was.votes),
            input_kb: self.judge_input_kb.unwrap_or(was.input_kb),
            timeout_seconds: self.judge_timeout.unwrap_or(was.timeout_seconds),
            max_usd: self.max_judge_usd.unwrap_or(was.max_usd),
        });
        Ok(())
    }

    /// For the URL of these very flags, and so never for one that only a stored plan names.
    pub fn key(&self, plan: &Plan) -> Result<Option<Key>> {
        let Some(name) = self.judge_key_env.as_ref().filter(|_| plan.judge_in_use().is_some()) else {
            return Ok(None);
        };
        let Some(Some(url)) = self.url()? else {
            refuse!("--judge-key-env is for an endpoint; name one with --judge-url")
        };
        // The name is not repeated, in case it is the key itself.
        match std::env::var(name).map(|value| value.trim().to_owned()) {
            Ok(value) if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(Some(Key { url, value }))
            }
            _ => {
                refuse!("--judge-key-env takes the name of a variable, and that one holds no key; export it")
            }
        }
    }

    /// What a later command must say again, with a space before it.
    pub fn to_repeat(&self) -> String {
        // What names no variable may be the key itself.
        let name = self.judge_key_env.as_deref().filter(|name| std::env::var_os(name).is_some());
        let both = self.judge_url.as_deref().zip(name);
        both.map(|(url, name)| {
            format!(" --judge-url {} --judge-key-env {}", shell::quote(url), shell::quote(name))
        })
        .unwrap_or_default()
    }
}

/// What a user should hear before the judge is paid.
pub fn warning(plan: &Plan) -> Option<String> {
    plan.judge_in_use().filter(|judge| judge.url.is_some() && judge.price.is_none()).map(|_| {
        "the judge's endpoint has no price, so no cap holds it; add --judge-price IN,OUT, or 0,0 if it is free"
            .to_owned()
    })
}

/// Lets a later regrade use this batch's program, sandbox and URL.
pub fn vouch_for(batch: &Batch) {
    if batch.plan.has_outside_checks()
        && let Err(error) = State::vouch_for(batch.store.root(), &batch.plan)
    {
        console::warn(format_args!("this batch cannot be noted as your own: {error}"));
    }
}

/// What a regrade runs with. From a batch that is not the user's `own`, it takes no program, URL,
/// variable, path or sandbox. `asks` is whether the judge is needed.
pub async fn equip(
    flags: &Flags,
    (plan, store): (&Plan, &Store),
    own: bool,
    asks: bool,
    interrupts: &Interrupts,
) -> Result<Equipment> {
    let judge = plan.judge_in_use().filter(|_| asks);
    warning(plan).filter(|_| asks).into_iter().for_each(console::warn);
    let by_agent = judge.as_ref().is_some_and(|judge| judge.url.is_none());
    let foreign = "this batch was not run here by you, so";
    if !own
        && flags.judge.judge_url.is_none()
        && let Some(url) = judge.and_then(|judge| judge.url)
    {
        refuse!("{foreign} nothing is sent to its judge at {url}; name a judge with --judge-url");
    }
    let mut runner = resolve::runner(flags, if own { plan.runner.clone() } else { Runner::default() })?;
    if by_agent && flags.claude.is_none() && runner.program != plan.runner.program {
        refuse!(
            "{foreign} its program {} is not started; name one: pairtrial --regrade --out {} --claude PATH",
            plan.runner.program.display(),
            shell::quote(&store.root().to_string_lossy())
        );
    }
    let agent = agent::resumed(flags, &plan.agent)?;
    if by_agent && !own && flags.agent_command.is_none() && !agent.command.is_empty() {
        refuse!(
            "{foreign} its command {} is not started; name one: pairtrial --regrade --out {} --agent-command WORDS",
            agent.command.join(" "),
            shell::quote(&store.root().to_string_lossy())
        );
    } else if by_agent {
        plan.vet_agents()?;
    }
    if own {
        runner.allow_read.extend(plan.runner.allow_read.clone());
        // A regrade may need none of them, so one that is gone is no error.
        runner
            .pass_env
            .extend(plan.runner.pass_env.iter().filter(|name| std::env::var_os(name).is_some()).cloned());
    }
    let rung = match by_agent || plan.has_verifiers() {
        true => choose_rung(contain::asked(flags).or(own.then_some(plan.sandbox)), interrupts).await?,
        // Nothing will be started.
        false => Rung::None,
    };
    let setting = Setting {
        rung,
        limits: plan.limits,
        pass_env: runner.pass_env.clone(),
        allow_read: runner.allow_read.clone(),
        sealed: contain::sealed(plan.repo.as_ref().filter(|_| own), &plan.suites, Some(store)),
    };
    let host = Host::new(&setting, interrupts.clone())?;
    if !by_agent {
        return Ok((host, None));
    }
    let consent = Consent { asked: flags.use_login, used_before: runner.use_login };
    let payer = login::choose(&agent, Form::Command, consent, interrupts).await?;
    let driver = login::connect(&Plan { runner, ..plan.clone() }, &agent, payer, &host).await?;
    Ok((host, Some(driver)))
}
