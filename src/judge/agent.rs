//! A call to the judge through the agent's own CLI.

use std::time::Duration;

use super::{Failure, Response};
use crate::driver::{Agent, Driver, Question};
use crate::error::Result;
use crate::process::{self, Cut, Interrupts};
use crate::text::one_line;
use crate::trace::{End, Fault, Watch};
use crate::world::{Host, Workspace};

/// Far above what one answer costs, since the CLI throws away an answer that passes it.
const BUDGET_USD: f64 = 10.0;
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const UPKEEP_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn ask(
    (agent, driver): (&Agent, &dyn Driver),
    host: &Host,
    model: &str,
    (system, prompt): (&str, &str),
    timeout: Duration,
) -> Result<Response> {
    if let Some((_workspace, upkeep)) = driver.upkeep()? {
        process::capture(&upkeep, UPKEEP_TIMEOUT, 0, &Interrupts::never()).await?;
    }
    let workspace = Workspace::temporary(host)?;
    let question = Question { model, max_budget_usd: BUDGET_USD, workspace: &workspace, system, prompt };
    let mut captured =
        process::capture(&driver.ask(&question)?, timeout, MAX_OUTPUT_BYTES, &host.interrupts).await?;
    let secrets = driver.secrets();
    captured.stderr.edit(|text| secrets.redact(text));
    let price = agent.price.filter(|_| model == agent.model);
    let mut reader = agent.reader(Watch::default(), MAX_OUTPUT_BYTES as u64).priced(price);
    reader.feed(&captured.stdout);
    for line in driver.after_question(&question, &captured.ending) {
        reader.feed(format!("\n{line}").as_bytes());
    }
    let trace = reader.finish();
    // An answer is not redacted: it could only quote a credential that the task itself shows.
    let said = one_line(&secrets.redact(trace.reply().unwrap_or_default()), 200);
    let text = match trace.finish.as_ref().map(|finish| finish.end) {
        Some(End::Completed) => Ok(trace.reply().unwrap_or_default().to_owned()),
        _ if captured.ending.cut == Some(Cut::Timeout) => Err(Failure::timed_out(timeout)),
        Some(End::Fault(Fault::UnknownModel)) => {
            Err(Failure::Fatal(format!("cannot use {model}; choose another with --judge-model ({said})")))
        }
        Some(End::Fault(Fault::Login | Fault::Billing | Fault::UsageLimit)) => {
            Err(Failure::Fatal(format!("was refused by the account ({said})")))
        }
        Some(End::Fault(Fault::RateLimit | Fault::Service)) => {
            Err(Failure::Service(format!("could not reach its model ({said})")))
        }
        Some(End::Limit(_)) => Err(Failure::Trial(format!(
            "hit a limit ({said}); if the trial is too long, lower --judge-input-kb"
        ))),
        Some(End::Crashed) | None => Err(Failure::Service(format!("{} with no answer", captured.describe()))),
    };
    Ok(Response { text, cost_usd: trace.cost_usd() })
}
