//! A call to the judge through the agent's own CLI.

use std::time::Duration;

use super::{Failure, Response, prompt};
use crate::driver::{Driver, Kind, Question};
use crate::error::Result;
use crate::process::{self, Cut, Interrupts};
use crate::text::one_line;
use crate::trace::{End, Fault, Reader, Watch};
use crate::world::{Host, Workspace};

/// Far above what one answer costs, since the CLI throws away an answer that passes it.
const BUDGET_USD: f64 = 10.0;
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const UPKEEP_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn ask(
    driver: &dyn Driver,
    host: &Host,
    model: &str,
    prompt: &str,
    timeout: Duration,
) -> Result<Response> {
    if let Some((_workspace, upkeep)) = driver.upkeep()? {
        process::capture(&upkeep, UPKEEP_TIMEOUT, 0, &Interrupts::never()).await?;
    }
    let workspace = Workspace::temporary(host)?;
    let question =
        Question { model, max_budget_usd: BUDGET_USD, workspace: &workspace, system: prompt::SYSTEM, prompt };
    let mut captured =
        process::capture(&driver.ask(&question), timeout, MAX_OUTPUT_BYTES, &host.interrupts).await?;
    let secrets = driver.secrets();
    captured.stderr.edit(|text| secrets.redact(text));
    let mut reader = Reader::new(Kind::Claude.decoder(), Watch::default(), MAX_OUTPUT_BYTES as u64);
    reader.feed(&captured.stdout);
    let trace = reader.finish();
    // It may quote the task, whose text can be a credential's too, so only a failure is redacted.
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
