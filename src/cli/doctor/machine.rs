//! The programs that a batch needs, and the login.

use super::findings::{Findings, Topic};
use super::setup::Setup;
use crate::cli::args::Flags;
use crate::cli::{contain, login};
use crate::driver::Driver;
use crate::driver::claude::{Claude, Login, TESTED_VERSION};
use crate::error::Result;
use crate::process::Interrupts;
use crate::sandbox::Rung;
use crate::world::{Host, Setting};

/// An older git takes `--end-of-options` for a ref.
const OLDEST_GIT: [u32; 2] = [2, 30];

/// The numbers of the first word that starts with one.
fn version_in(text: &str) -> Vec<u32> {
    let word = text.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    word.unwrap_or_default().split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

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
    let host = Host::new(&contain::setting(&setup.batch), interrupts.clone());
    Ok(findings.step(Topic::Sandbox, host)?.filter(|_| setup.contained))
}

pub async fn agent(
    flags: &Flags,
    Setup { batch, contained, .. }: &Setup,
    host: Option<&Host>,
    findings: &mut Findings,
    interrupts: &Interrupts,
) -> Result<()> {
    let (plan, program) = (&batch.plan, &batch.plan.runner.program);
    if plan.simulated {
        findings.ok(Topic::Agent, "the built-in simulated one");
        return Ok(());
    }
    let login = findings.step(Topic::Login, login::at_hand(flags.use_login, plan.runner.use_login))?;
    // Even with no sandbox, the agent can be asked for its version.
    let plain =
        || Host::new(&Setting::plain(if *contained { plan.sandbox } else { Rung::None }), interrupts.clone());
    let Some(host) = host.cloned().or_else(|| plain().ok()) else { return Ok(()) };
    let payer = login.as_ref().map(|login| login.describe().to_owned());
    // A stored login is tried apart, so that its absence is not blamed on the program.
    let (first, stored) = match login {
        Some(Login::InPlace) => (Login::None, Some(Login::InPlace)),
        other => (other.unwrap_or(Login::None), None),
    };
    let is_stored = stored.is_some();
    let claude = findings.step(Topic::Agent, Claude::connect(program, first, &host).await)?;
    if let Some(version) = claude.as_ref().map(Claude::version) {
        findings.ok(Topic::Agent, version);
        findings.step(Topic::Agent, batch.vet_agent(version))?;
        if plan.is_stand_in(version) {
            findings.warning(
                Topic::Agent,
                "it does not call itself Claude Code; if it is a stand-in, its results are simulated",
            );
        } else if is_older(version, &version_in(TESTED_VERSION)) {
            let fix = "if its runs fail, update it";
            findings.warning(
                Topic::Agent,
                format!("it is older than {TESTED_VERSION}, which pairtrial is tested with; {fix}"),
            );
        }
        if let Some(stored) = stored {
            findings.step(Topic::Login, Claude::connect(program, stored, &host).await)?;
        }
    }
    if let Some(payer) = payer.filter(|_| claude.is_some() || !is_stored) {
        findings.ok(Topic::Login, format!("{payer}; only a run can show that it is accepted"));
    }
    Ok(())
}
