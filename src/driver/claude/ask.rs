//! Claude Code as a judge.

use super::Claude;
use crate::driver::Question;
use crate::process::Launch;

impl Claude {
    pub(super) fn question(&self, question: &Question) -> Launch {
        self.command(question.workspace.launch(&self.host.sandbox, &self.program, "", None), [])
    }
}
