//! What a plugin has other than skills: hooks, MCP servers, commands and subagents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::layout::{joined, paths};
use super::marketplace::COMPONENTS;
use super::plugin::MANIFEST;
use super::tree::Reader;
use super::{Files, follow};
use crate::error::Result;
use crate::text::{decode, one_line};

/// Where the agent looks for parts that no manifest names.
const USUAL_PLACES: [&str; 8] =
    ["commands", "agents", "hooks", "output-styles", "bin", ".mcp.json", ".lsp.json", "settings.json"];

#[derive(Clone, Debug, Default)]
pub struct Parts {
    pub manifest: Value,
    /// Each event, with one group of hooks for it.
    pub hooks: Vec<(String, Value)>,
    pub servers: Map<String, Value>,
    /// Whether there is anything but skills for the agent to load.
    pub any: bool,
}

impl Parts {
    /// A file that is not valid adds nothing here, and the agent reports it in the first trial.
    pub fn read(files: &Files, reader: &Reader) -> Result<Parts> {
        let json = |path: &Path| -> Result<Value> {
            let Some((_, content)) = follow(files, path).and_then(|real| files.get(&real)) else {
                return Ok(Value::Null);
            };
            Ok(serde_json::from_str(&decode(&reader.read(path, content)?).unwrap_or_default())
                .unwrap_or_default())
        };
        let manifest = json(Path::new(MANIFEST))?;
        // The usual file, those that the manifest names, and what it has inline.
        let tables = |key: &str, usual: &str| -> Result<Vec<(String, Value)>> {
            let named = paths(manifest.get(key)).into_iter().chain([usual]);
            let named: BTreeSet<PathBuf> = named.filter_map(|path| joined(Path::new(""), path)).collect();
            let mut documents = named.iter().map(|path| json(path)).collect::<Result<Vec<_>>>()?;
            documents
                .extend(manifest[key].as_array().cloned().unwrap_or_else(|| vec![manifest[key].clone()]));
            let tables =
                documents.iter().filter_map(|document| document.get(key).unwrap_or(document).as_object());
            Ok(tables.flatten().map(|(name, value)| (name.clone(), value.clone())).collect())
        };
        let mut hooks = Vec::new();
        for (event, groups) in tables("hooks", "hooks/hooks.json")? {
            hooks.extend(groups.as_array().into_iter().flatten().map(|group| (event.clone(), group.clone())));
        }
        let mut servers: Map<_, _> =
            tables("mcpServers", ".mcp.json")?.into_iter().filter(|(_, server)| server.is_object()).collect();
        let bundles = paths(manifest.get("mcpServers"))
            .into_iter()
            .filter(|path| path.ends_with(".mcpb") || path.ends_with(".dxt"));
        servers.extend(bundles.map(|bundle| (bundle.to_owned(), "a bundle".into())));
        let any = COMPONENTS.iter().any(|key| manifest.get(key).is_some())
            || files.keys().any(|path| USUAL_PLACES.iter().any(|place| path.starts_with(place)));
        Ok(Parts { manifest, hooks, servers, any })
    }

    /// `EVENT: what runs`, for each hook.
    pub fn hook_lines(&self) -> Vec<String> {
        let lines = self.hooks.iter().flat_map(|(event, group)| {
            group["hooks"]
                .as_array()
                .into_iter()
                .flatten()
                .map(move |hook| format!("{event}: {}", action(hook)))
        });
        lines.collect()
    }

    /// `NAME: what starts`, for each MCP server.
    pub fn server_lines(&self) -> Vec<String> {
        self.servers.iter().map(|(name, server)| format!("{name}: {}", action(server))).collect()
    }
}

/// Leaves out `env` and `headers`, which may hold secrets.
fn action(part: &Value) -> String {
    let what =
        ["command", "url", "prompt", "type"].iter().find_map(|key| part[key].as_str()).or(part.as_str());
    one_line(&what.into_iter().chain(paths(part.get("args"))).collect::<Vec<_>>().join(" "), 200)
}
