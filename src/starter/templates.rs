//! The files that `init` writes.

use crate::task::Task;

pub const EXAMPLE_NAME: &str = "release-notes";
pub const EXAMPLE_SKILL: &str = include_str!("templates/example-skill.md");
/// It tests the example skill.
pub const EXAMPLE_TASK: &str = include_str!("templates/example-task.yaml");
/// For a skill of the user's, which no template could test.
pub const PLACEHOLDER_TASK: &str = include_str!("templates/placeholder-task.yaml");
const CONFIG: &str = include_str!("templates/config.toml");

/// Whether this is the task that `init` wrote for the user to rewrite.
pub fn is_placeholder(task: &Task) -> bool {
    PLACEHOLDER_TASK.lines().any(|line| line.strip_prefix("prompt: ") == Some(&task.prompt))
}

pub fn config(branch: &str, plugin: Option<&str>, cap_usd: u32) -> String {
    // Both are written as JSON strings, which TOML reads alike.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let plugin = plugin.map(|name| {
        format!(
            "\n# The tasks do not say which one is meant. This holds for --changed too.\nplugin = {}\n",
            quoted(name)
        )
    });
    CONFIG.replace("CAP", &cap_usd.to_string()).replace("BRANCH", &quoted(branch))
        + &plugin.unwrap_or_default()
}
