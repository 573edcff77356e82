//! Runs one of our own functions in a child process, where a hang or a crash costs only its answer.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Interrupts, Launch, capture, own_binary};
use crate::error::{IoContext, Result};
use crate::fs::to_json;

const MAX_ANSWER: usize = 256 << 20;

/// A request that a child of our own binary answers.
pub trait Helper: Serialize + DeserializeOwned {
    /// The hidden command that serves it.
    const COMMAND: &'static str;
    type Answer: Serialize + DeserializeOwned;

    /// The only folder that the child may read. It may write none.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Landlock enforces it"))]
    fn folder(&self) -> &Path;

    /// Runs in the child.
    fn answer(self) -> Self::Answer;
}

/// The inner error says how the child failed to answer.
pub async fn ask<H: Helper>(
    request: &H,
    deadline: Duration,
    interrupts: &Interrupts,
) -> Result<Result<H::Answer, String>> {
    let launch = Launch {
        program: own_binary().at("find", "pairtrial")?.into(),
        args: vec![H::COMMAND.into()],
        cwd: "/".into(),
        stdin: to_json(request)?,
        ..Launch::default()
    };
    let captured = capture(&launch, deadline, MAX_ANSWER, interrupts).await?;
    Ok(serde_json::from_slice(&captured.stdout).map_err(|_| captured.describe()))
}

/// The child's side.
pub fn serve<H: Helper>() -> io::Result<()> {
    let request: H = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    #[cfg(target_os = "linux")]
    {
        // A second line of defence, so it is no error that an old kernel lacks it.
        let _ = crate::sandbox::landlock::Rules::new(&[request.folder()], &[""; 0])
            .and_then(|rules| rules.enforce());
        super::spawn::lower(nix::sys::resource::Resource::RLIMIT_DATA, 2 << 30)?;
    }
    io::stdout().write_all(&serde_json::to_vec(&request.answer())?)
}
