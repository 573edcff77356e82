//! What the CLI finds in its fresh home.

use std::path::Path;

use serde_json::{Value, json};

use super::login::{self, Login};
use super::{PRO, PROFILE, skills};
use crate::driver::{Question, Run};
use crate::error::{IoContext, Result};
use crate::fs;
use crate::process::Env;
use crate::world::Workspace;

pub const FOLDER: &str = "home/.gemini";
/// Where the CLI writes the system prompt that it sends, which lists the skills that it loaded.
pub const SENT_PROMPT: &str = "home/.gemini/sent-prompt.md";
/// The system prompt of a question.
pub const OWN_PROMPT: &str = "home/.gemini/system.md";
const SETTINGS: &str = "home/.gemini/settings.json";
const SHELL_START: &str = "home/.gemini/shell-start";

/// Through this the CLI turns off git's hooks, on which a task may rely.
const GIT_OVERRIDES: &str = "GIT_CONFIG_COUNT";

/// With about 35 s of waits in all. The CLI's own ten take minutes, all charged to the trial's clock.
const REQUEST_ATTEMPTS: u32 = 4;

/// In an untrusted folder, git and `rm` run only under a rule that has a pattern.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "allow"
priority = 1

[[rule]]
toolName = "run_shell_command"
argsPattern = "."
allowRedirection = true
allowCommandSubstitution = true
decision = "allow"
priority = 2

[[rule]]
toolName = ["web_fetch", "google_web_search"]
decision = "deny"
priority = 3
"#;

/// Those of every launch.
pub fn variables(workspace: &Workspace) -> Env {
    let paths = [("GEMINI_WRITE_SYSTEM_MD", SENT_PROMPT), ("BASH_ENV", SHELL_START)];
    let paths = paths.map(|(name, below)| (name.to_owned(), workspace.seen().join(below).into()));
    let switches = [
        // Or it loads itself twice, to give the second process a larger heap.
        ("GEMINI_CLI_NO_RELAUNCH", "true"),
        ("GEMINI_CLI_TRUST_WORKSPACE", "false"),
        ("NO_BROWSER", "true"),
    ];
    paths.into_iter().chain(switches.map(|(name, value)| (name.to_owned(), value.into()))).collect()
}

fn settings(model: &str, login: &Login) -> Value {
    // The usual chains go on to another model after an error, and give some models ten attempts.
    let alone = json!([{ "model": model, "isLastResort": true, "actions": {}, "stateTransitions": {} }]);
    json!({
        "advanced": { "ignoreLocalEnv": true },
        "context": {
            // The search for instruction files would stop at a repository, short of the canary.
            "memoryBoundaryMarkers": [SETTINGS],
            // The other format swaps a word such as `@alice` for an error.
            "importFormat": "flat",
            // Or `@word` in a prompt attaches any file with that word in its name.
            "fileFiltering": { "enableRecursiveFileSearch": false },
        },
        "experimental": { "dynamicModelConfiguration": true },
        "general": {
            "enableAutoUpdate": false,
            "enableAutoUpdateNotification": false,
            "maxAttempts": REQUEST_ATTEMPTS,
            // Plan mode changes models by itself.
            "plan": { "enabled": false },
        },
        "modelConfigs": {
            "modelChains": { "default": alone, "preview": alone, "lite": alone },
            // Once the chains can be set, the CLI would swap this one for a variant.
            "modelIdResolutions": { PRO: { "default": PRO, "contexts": [] } },
        },
        "privacy": { "usageStatisticsEnabled": false },
        // With the check on, the CLI refuses to start in an untrusted folder.
        "security": { "auth": { "selectedType": login.method }, "folderTrust": { "enabled": false } },
        "telemetry": { "enabled": false },
        "ui": { "showCompatibilityWarnings": false },
    })
}

/// Adds `config` to the requests of every model that holds a conversation.
fn add_to_requests(settings: &mut Value, config: &Value) {
    settings["modelConfigs"]["customOverrides"] =
        json!([{ "match": { "model": "chat-base" }, "modelConfig": { "generateContentConfig": config } }]);
}

pub fn for_trial(run: &Run, login: &Login) -> Result<()> {
    let (workspace, mut settings) = (run.workspace, settings(run.model, login));
    let put = |below: &str, content: &str| workspace.put(Path::new(below), content);
    // A setup may have left anything there.
    workspace.clear(Path::new(FOLDER))?;
    if let Some(plugin) = skills::install(run)? {
        settings["context"]["includeDirectories"] = json!([plugin.to_string_lossy()]);
    }
    if let Some(turns) = run.staging.max_turns {
        settings["model"]["maxSessionTurns"] = turns.into();
    }
    if let Some(effort) = &run.agent.effort {
        add_to_requests(
            &mut settings,
            &json!({ "thinkingConfig": { "thinkingLevel": effort.to_uppercase() } }),
        );
    }
    if run.calibrates {
        // From a trusted folder, the search for this file would go on up to the user's own.
        put(".gemini/.env", "")?;
    }

    // The home's instruction file is read whatever is trusted, and goes at the end of the system prompt.
    let mut instructions: Vec<String> = run.staging.system_prompt.iter().cloned().collect();
    if run.instruction_files && !run.calibrates {
        let world = workspace.world();
        // A task's own are in `cwd`, and an arm's alone at the root.
        let cwd = run.staging.instructions.as_ref().and_then(|_| world.locate(Path::new(run.cwd)));
        let file = cwd.unwrap_or(world.root).join(PROFILE.instruction_file);
        instructions.push(String::from_utf8_lossy(&fs::read(&file).at("read", &file)?).into_owned());
    }
    if !instructions.is_empty() {
        put(&format!("{FOLDER}/{}", PROFILE.instruction_file), &instructions.join("\n\n"))?;
    }

    // The CLI's own filter also drops the likes of GIT_AUTHOR_NAME and SSL_CERT_FILE. GEMINI_CLI is set only
    // for its commands, so a wrapper script around the CLI keeps the key.
    let ours = variables(workspace);
    let hidden: Vec<&str> =
        ours.keys().map(String::as_str).chain(login::PRIVATE).chain([GIT_OVERRIDES]).collect();
    put(SHELL_START, &format!("test -z \"${{GEMINI_CLI-}}\" || unset {}\n", hidden.join(" ")))?;
    put(&format!("{FOLDER}/policies/tools.toml"), POLICY)?;
    put(SETTINGS, &settings.to_string())
}

pub fn for_question(question: &Question, login: &Login) -> Result<()> {
    let mut settings = settings(question.model, login);
    // With no tool at all the CLI sends an empty list, which the API refuses. This one can list an empty folder.
    settings["tools"]["core"] = json!(["list_directory"]);
    add_to_requests(&mut settings, &json!({ "toolConfig": { "functionCallingConfig": { "mode": "NONE" } } }));
    settings["model"]["maxSessionTurns"] = 2.into();
    settings["skills"]["enabled"] = false.into();
    settings["experimental"]["enableAgents"] = false.into();
    settings["context"]["includeDirectoryTree"] = false.into();
    question.workspace.put(Path::new(OWN_PROMPT), question.system)?;
    question.workspace.put(Path::new(SETTINGS), settings.to_string())
}
