//! Several plugins as one, so that a batch can test a change that spans them.
//!
//! Each keeps its own folder, named after it, so paths inside it hold. One manifest lists all their parts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::layout::{joined, paths};
use super::manifest::Kind;
use super::plugin::{MANIFEST, spelled};
use super::tree::{Content, Tree, last_name};
use super::{Export, Files, Placed};
use crate::error::{Result, refuse};

const NAME: &str = "plugins";
const ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";
/// The agent finds these only at a plugin's own root.
const FIXED_PLACES: [&str; 4] = ["bin", "output-styles", ".lsp.json", "settings.json"];
const FIXED_KEYS: [&str; 3] = ["lspServers", "outputStyles", "userConfig"];
const APART: &str = "test them apart, with --changed --plugin NAME";

pub fn combine(tree: &Tree, exports: &[Export]) -> Result<Export> {
    let (mut files, mut skills) = (Files::new(), Vec::new());
    let (mut lists, mut hooks, mut servers) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new(), Map::new());
    let mut claimed = BTreeMap::new();
    for (index, export) in exports.iter().enumerate() {
        let (plugin, manifest) = (&export.plugin.name, &export.parts.manifest);
        let mut claim = |what: &'static str, name: &str| match claimed
            .insert((what, spelled(name)), (index, plugin))
        {
            Some((earlier, other)) if earlier != index => {
                refuse!(
                    "the plugins {other} and {plugin} both have the {what} `{name}`, so one arm cannot hold both; {APART}"
                )
            }
            _ => Ok(()),
        };
        let fixed =
            FIXED_PLACES.into_iter().find(|place| export.files.keys().any(|path| path.starts_with(place)));
        let fixed = fixed.or(FIXED_KEYS.into_iter().find(|key| manifest.get(key).is_some()));
        let inline = manifest["commands"].is_object().then_some("inline commands");
        let bundle = export.parts.servers.values().any(Value::is_string).then_some("an MCP bundle");
        if let Some(part) = fixed.or(inline).or(bundle) {
            refuse!(
                "the plugin {plugin} has {part}, so it cannot share an arm with the other plugins that changed; {APART}"
            );
        }
        claim("name", plugin)?;
        // A plugin may well be called `skills` or `hooks`, which at the root would mean something else.
        let home = Path::new(NAME).join(spelled(plugin));
        let root = format!("{ROOT}/{}", home.display());
        let mut list = |key, path: &Path| {
            let path: PathBuf = home.iter().chain(path).collect();
            lists.entry(key).or_default().push(format!("./{}", path.display()));
        };

        for placed in &export.skills {
            placed.skill.names().try_for_each(|name| claim("skill or command", name))?;
            list("skills", &placed.folder);
            let skill = super::Skill { announced: false, ..placed.skill.clone() };
            skills.push(Placed { skill, folder: home.join(&placed.folder), ..*placed });
        }
        for (key, what) in [("commands", "skill or command"), ("agents", "subagent")] {
            let places = manifest.get(key).map_or(vec![key], |listed| paths(Some(listed)));
            let places: Vec<PathBuf> =
                places.iter().filter_map(|place| joined(Path::new(""), place)).collect();
            for path in export.files.keys().filter(|path| places.iter().any(|place| path.starts_with(place)))
            {
                if let Some(name) = last_name(path).strip_suffix(".md").filter(|name| *name != "README") {
                    claim(what, name)?;
                    list(key, path);
                }
            }
        }
        for (event, group) in &export.parts.hooks {
            let mut group = moved(group, &root);
            let own = group.get_mut("hooks").and_then(Value::as_array_mut).into_iter().flatten();
            for hook in own.filter(|hook| hook.get("args").is_none()) {
                // Its script may read the variable.
                if let Some(Value::String(command)) = hook.get_mut("command") {
                    let plain = command.replace(&root, "$CLAUDE_PLUGIN_ROOT");
                    *command = format!("export CLAUDE_PLUGIN_ROOT=\"{root}\"; {plain}");
                }
            }
            hooks.entry(event).or_default().push(group);
        }
        for (name, server) in &export.parts.servers {
            claim("MCP server", name)?;
            servers.insert(name.clone(), moved(server, &root));
        }
        for (path, (kind, content)) in &export.files {
            let is_prompt = *kind != Kind::Link && last_name(path).ends_with(".md");
            let text = is_prompt.then(|| tree.reader.read(path, content)).transpose()?;
            let text =
                text.and_then(|bytes| String::from_utf8(bytes).ok()).filter(|text| text.contains(ROOT));
            let content =
                text.map_or_else(|| content.clone(), |text| Content::Held(text.replace(ROOT, &root).into()));
            files.insert(home.join(path), (*kind, content));
        }
    }
    let mut manifest = json!({ "name": NAME, "hooks": hooks, "mcpServers": servers });
    lists.into_iter().for_each(|(key, listed)| manifest[key] = json!(listed));
    files.insert(MANIFEST.into(), (Kind::File, Content::Held(format!("{manifest:#}\n").into_bytes())));
    Export::freeze(tree, NAME, skills, files, false)
}

/// `value`, with each mention of the plugin's root leading to `root`.
fn moved(value: &Value, root: &str) -> Value {
    match value {
        Value::String(text) => text.replace(ROOT, root).into(),
        Value::Array(items) => items.iter().map(|item| moved(item, root)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| (key.clone(), moved(item, root))).collect(),
        other => other.clone(),
    }
}
