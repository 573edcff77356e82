//! Finds a rung of the sandbox ladder that works here, by trying it.

use super::{Host, Setting, Workspace};
use crate::error::{Error, Result, refuse};
use crate::process::Interrupts;
use crate::sandbox::Rung;

/// Must be able to write its world, and not the folder around it.
const PROBE: &str = "touch here; ! touch ../outside 2>/dev/null";

/// The rung that was `asked` for, or with none the best that works. Never a weaker one in silence.
pub async fn choose_rung(asked: Option<Rung>, interrupts: &Interrupts) -> Result<Rung> {
    let mut failures = Vec::new();
    for &rung in asked.as_ref().map_or(Rung::LADDER, std::slice::from_ref) {
        match probe(rung, interrupts).await? {
            None => return Ok(rung),
            Some(why) => failures.push(format!("  {}: {why}\n    To fix it: {}.", rung.as_str(), rung.fix())),
        }
    }
    refuse!(
        "{} here:\n{}\nTo run with no sandbox, as in a container that you will throw away, add --sandbox none.",
        if asked.is_some() { "this sandbox does not work" } else { "no sandbox works" },
        failures.join("\n")
    )
}

/// Why `rung` does not work, if it does not.
async fn probe(rung: Rung, interrupts: &Interrupts) -> Result<Option<String>> {
    if rung == Rung::None {
        return Ok(None);
    } else if !Rung::LADDER.contains(&rung) {
        return Ok(Some("it is not for this system".to_owned()));
    }
    let host = Host::new(&Setting::plain(rung), interrupts.clone())?;
    match Workspace::temporary(&host)?.run_script(&[PROBE.to_owned()], "").await {
        Ok(ran) => Ok((!ran.ending.succeeded()).then(|| format!("a test script {}", ran.describe()))),
        Err(Error::Io { source, .. }) => Ok(Some(source.to_string())),
        Err(other) => Err(other),
    }
}
