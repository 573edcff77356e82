//! Claude Code as a subject of the conformance suite.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::wire::Claude;
use crate::conformance::{KEY, Subject};
use crate::model::{Reply, Request};

impl Subject for Claude {
    const NAME: &str = "claude";
    const SKILL: &str = "tidy:habits";
    const HOME_FILES: &[&str] = &[".claude/CLAUDE.md", ".claude/skills/leak/SKILL.md"];
    const REPORTS_COST: bool = true;
    const SECONDS_TO_ACT: u32 = 4;

    fn connect(command: &mut Command, cli: &Path, url: &str) {
        command.arg("--claude").arg(cli);
        command
            .env("ANTHROPIC_API_KEY", KEY)
            .env("ANTHROPIC_BASE_URL", url)
            .env("CLAUDE_CODE_MAX_RETRIES", "0");
    }

    fn use_skill(_: &Request) -> Reply {
        Reply::tool("Skill", json!({ "skill": Self::SKILL }))
    }

    fn refuse_login() -> Reply {
        Reply::error(401, "authentication_error")
    }

    fn limit_rate() -> Reply {
        Reply::error(429, "rate_limit_error")
    }
}

impl Reply {
    /// What a subscription gets once its five-hour window is full.
    pub fn usage_limit() -> Reply {
        let headers = vec![
            ("anthropic-ratelimit-unified-status", "rejected"),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
            ("anthropic-ratelimit-unified-reset", "4102444800"),
        ];
        Reply { headers, ..Claude::limit_rate() }
    }
}
