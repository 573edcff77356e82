//! Claude Code as a judge.

use super::Claude;
use crate::driver::Question;
use crate::process::Launch;

impl Claude {
    pub(super) fn question(&self, question: &Question) -> Launch {
        let budget = question.max_budget_usd.to_string();
        let switches = [
            "-p",
            "--verbose",
            "--strict-mcp-config",
            "--disable-slash-commands",
            "--no-session-persistence",
        ];
        let options = [
            ["--model", question.model],
            ["--tools", ""],
            ["--setting-sources", ""],
            ["--system-prompt", question.system],
            ["--max-budget-usd", &budget],
            ["--output-format", "stream-json"],
        ];
        let args = switches.into_iter().chain(options.into_iter().flatten());
        let mut launch = self.equipped(self.program.in_workspace(question.workspace, args));
        // With attachments on, an `@path` in an agent's reply would make the CLI read that file.
        for feature in ["CLAUDE_MDS", "ATTACHMENTS"] {
            launch.env.insert(format!("CLAUDE_CODE_DISABLE_{feature}"), "1".into());
        }
        question.prompt.clone_into(&mut launch.stdin);
        launch
    }
}
