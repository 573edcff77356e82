//! `doctor`: the steps that `run` takes before it spends, each tried even if an earlier one failed.

mod experiment;
mod findings;
mod machine;
mod means;
mod setup;

use self::findings::{Findings, Topic};
use super::flags::Flags;
use super::{Exit, Form};
use crate::console;
use crate::error::{Result, refuse};
use crate::process::Interrupts;

/// It speaks for `run`.
const FORM: Form = Form::Command;

pub async fn run(flags: &Flags, interrupts: Interrupts) -> Result<Exit> {
    if flags.dry_run || flags.check_oracles || flags.report_only || flags.regrade {
        refuse!(
            "--dry-run, --check-oracles, --report-only and --regrade ask for other commands; leave them out"
        );
    }
    let mut findings = Findings::new();
    examine(flags, &mut findings, &interrupts).await?;
    let (is_ok, text) = (findings.is_ok(), if flags.json { findings.json()? } else { findings.text() });
    drop(findings);
    console::result(&text)?;
    Ok(if is_ok { Exit::Done } else { Exit::Failed })
}

async fn examine(flags: &Flags, findings: &mut Findings, interrupts: &Interrupts) -> Result<()> {
    if let Some(problem) = &flags.config_problem {
        findings.problem(Topic::Config, format!("{problem}\nAll that follows is without that file."));
    }
    findings.ok(Topic::Config, flags.config_used.as_deref().unwrap_or("no settings from pairtrial.toml"));
    machine::git(findings)?;
    let setup = match &flags.resume {
        Some(named) => setup::resumed(flags, named.as_deref(), findings, interrupts).await?,
        None => setup::planned(flags, findings, interrupts).await?,
    };
    let host = machine::host(&setup, findings, interrupts)?;
    machine::agent(flags, &setup, host.as_ref(), findings, interrupts).await?;
    experiment::oracles(&setup, host.as_ref(), findings).await?;
    experiment::design(&setup, findings)?;
    means::judge(flags, &setup, findings, interrupts).await?;
    means::money_and_room(flags, &setup, findings, interrupts).await?;
    findings.heed(interrupts)
}
