//! Chooses who pays for a batch.

use super::{Form, ask};
use crate::console;
use crate::driver::claude::{HOW_TO_LOG_IN, Login};
use crate::error::{Result, refuse};
use crate::process::Interrupts;

const WEAKER: &str = "isolation is weaker, because every trial can reach that login";

/// The login that needs no question. `asked` is `--use-login`, and `used_before` is whether the batch being resumed had it.
pub fn at_hand(asked: bool, used_before: bool) -> Result<Login> {
    Ok(match Login::from_environment() {
        _ if asked => Login::InPlace,
        Some(login) => login,
        None if used_before => Login::InPlace,
        None => refuse!("no key or token is set, so the agent cannot log in. {HOW_TO_LOG_IN}"),
    })
}

pub async fn choose(form: Form, asked: bool, used_before: bool, interrupts: &Interrupts) -> Result<Login> {
    match at_hand(asked, used_before) {
        Err(_) if form == Form::FlagsOnly => {
            console::warn(format_args!("no key or token is set, so --use-login is implied; {WEAKER}"));
            Ok(Login::InPlace)
        }
        Err(_) if console::is_interactive() && offer(interrupts).await? => Ok(Login::InPlace),
        found => found,
    }
}

async fn offer(interrupts: &Interrupts) -> Result<bool> {
    console::note(format_args!(
        "No key or token is set. pairtrial can use your Claude Code login where it is, without copying it\n\
         or leaving transcripts behind (--use-login); {WEAKER}."
    ));
    ask::confirm("Use it?", interrupts).await
}
