//! Questions for a user at a terminal.

use super::resolve;
use crate::analysis::{Earlier, Outlook, USUAL_GAIN};
use crate::batch::Batch;
use crate::error::{Result, refuse};
use crate::process::Interrupts;
use crate::{console, report};

/// Asks a question whose default answer is no, and heeds Ctrl-C while it waits.
pub async fn confirm(question: &str, interrupts: &Interrupts) -> Result<bool> {
    let question = question.to_owned();
    interrupts.unless_raised(move || Ok(console::confirm(&question))).await
}

/// The estimate, if this is the repository's first paid batch. A smoke run does not stand for a comparison.
pub async fn first_estimate(batch: &Batch, interrupts: &Interrupts) -> Result<Option<String>> {
    let (plan, earlier) = (&batch.plan, resolve::earlier(&batch.plan, Some(&batch.store)));
    let was_as_large =
        |old: &Earlier| old.was_paid_for() && (old.plan.arms.len() > 1 || plan.arms.len() == 1);
    if plan.has_results || earlier.iter().any(was_as_large) {
        return Ok(None);
    }
    let outlook = Outlook::of(plan, &earlier, USUAL_GAIN);
    Ok(Some(report::estimate(plan, batch.runs_to_do(interrupts).await?, &outlook)))
}

/// `what` is a batch or a search.
pub async fn to_pay(what: &str, estimate: &str, interrupts: &Interrupts) -> Result<()> {
    console::note(format_args!("\n{estimate}\n"));
    if !confirm(&format!("Start this {what}?"), interrupts).await? {
        refuse!(
            "the {what} was not started, and nothing was spent; --max-total-usd lowers the cap, and --yes skips the question"
        );
    }
    Ok(())
}
