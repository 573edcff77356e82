//! The plugins that a marketplace lists. Nothing is ever downloaded.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::layout::{Layout, Located, SKILLS, Shape, joined, paths};
use super::plugin::MANIFEST;
use super::tree::Tree;
use crate::error::Result;

pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
pub const BARE_MANIFEST: &str = "plugin.json";
/// The keys of an entry, other than `skills`, that change what the agent loads.
pub const COMPONENTS: [&str; 6] = ["commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles"];

#[derive(Default)]
pub struct Marketplace {
    pub local: Vec<Layout>,
    /// The names of the plugins that live in other repositories.
    pub remote: Vec<String>,
}

impl Marketplace {
    /// `skills` are all those of the ref.
    pub fn read(tree: &Tree, document: &Value, skills: &[Located]) -> Result<Marketplace> {
        let mut marketplace = Marketplace::default();
        let own: Vec<String> = tree.source.repo.remote_urls()?.iter().map(|url| address(url)).collect();
        for entry in document["plugins"].as_array().into_iter().flatten() {
            let Some(name) = entry["name"].as_str() else { continue };
            let root = match &entry["source"] {
                Value::String(path) if !path.contains(':') => {
                    let above = document["metadata"]["pluginRoot"].as_str().unwrap_or_default();
                    let places = [above, ""].map(|above| tree.real(&joined(Path::new(above), path)?));
                    places.into_iter().flatten().next()
                }
                Value::Null => None,
                source => match own_folder(tree, entry, source, &own)? {
                    Some(folder) => tree.real(&folder),
                    None => {
                        marketplace.remote.push(name.to_owned());
                        continue;
                    }
                },
            };
            let mut layout = match root {
                Some(root) => layout(tree, name, entry, &root, skills)?,
                None => {
                    let why = format!(
                        "has a {MARKETPLACE} whose plugin `{name}` has the source {}, which is not in the repository; correct it, or add its files to git",
                        entry["source"]
                    );
                    Layout { problem: Some(why), ..Layout::new(name, Path::new(name), Shape::Described) }
                }
            };
            layout.listed_as = Some(name.to_owned());
            // One plugin may be listed twice, say for a stable branch and a newer one.
            let is_new =
                marketplace.local.iter().all(|known| known.name != layout.name || known.root != layout.root);
            marketplace.local.extend(is_new.then_some(layout));
        }
        Ok(marketplace)
    }
}

/// The folder that a URL source names, if the URL is this repository's.
fn own_folder(tree: &Tree, entry: &Value, source: &Value, own: &[String]) -> Result<Option<PathBuf>> {
    let url = source.as_str().or(source["url"].as_str()).or(source["repo"].as_str());
    let folder = joined(Path::new(""), source["path"].as_str().unwrap_or_default());
    let Some((url, folder)) = url.zip(folder) else { return Ok(None) };
    // A fork or a copy has other remotes, but it has the plugin's own files.
    let listed = paths(entry.get(SKILLS));
    let is_skill =
        |path: &&str| joined(&folder, path).is_some_and(|path| tree.real(&path.join("SKILL.md")).is_some());
    let is_here = !listed.is_empty() && listed.iter().all(is_skill)
        || matches!(tree.json(&folder.join(MANIFEST))?, Some(Ok(found)) if found["name"] == entry["name"]);
    Ok((is_here || own.contains(&address(url))).then_some(folder))
}

/// `host/owner/name`, however git or a marketplace spells it.
fn address(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let is_shorthand = !url.contains(':') && url.split('/').count() == 2;
    let rest = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
    let rest = rest.split_once('@').map_or(rest, |(_, rest)| rest).replace(':', "/");
    let rest = rest.trim_end_matches('/').trim_end_matches(".git");
    if is_shorthand { format!("github.com/{rest}") } else { rest.to_owned() }
}

fn layout(tree: &Tree, name: &str, entry: &Value, root: &Path, skills: &[Located]) -> Result<Layout> {
    let own = match Layout::of_manifest(tree, root, &root.join(MANIFEST))? {
        None => Layout::of_manifest(tree, root, &root.join(BARE_MANIFEST))?,
        found => found,
    };
    let listed = entry.get(SKILLS).filter(|listed| !paths(Some(listed)).is_empty());
    let mut layout = match own {
        // An entry adds to the manifest of the same plugin.
        Some(own) if listed.is_none() || own.name == name && entry["strict"] != false => own,
        Some(own) => Layout { manifest: own.manifest, ..Layout::new(name, root, Shape::Listed) },
        None if listed.is_some() => Layout::new(name, root, Shape::Listed),
        None => {
            let mut layout = Layout::new(name, root, Shape::Described);
            layout.add(Located::inside(tree, root, &root.join(SKILLS))?);
            layout.add(Located::at(tree, root, root)?);
            if layout.skills.is_empty() {
                layout.add(skills.iter().filter(|found| found.path.starts_with(root)).cloned());
            }
            layout
        }
    };
    let before = (layout.skills.len(), layout.manifest.len());
    layout.add_listed(tree, listed, Path::new(MARKETPLACE))?;
    for key in COMPONENTS.into_iter().filter(|key| entry.get(key).is_some()) {
        layout.manifest.entry(key).or_insert_with(|| entry[key].clone());
    }
    if layout.shape == Shape::Verbatim && before != (layout.skills.len(), layout.manifest.len()) {
        layout.shape = Shape::Described;
    }
    Ok(layout)
}

#[cfg(test)]
mod tests {
    use super::address;

    #[test]
    fn every_spelling_of_a_repository_is_one_address() {
        for url in [
            "Acme/tools",
            "https://github.com/acme/tools.git",
            "https://token@github.com/acme/tools/",
            "git@github.com:acme/tools.git",
            "ssh://git@github.com/acme/tools",
        ] {
            assert_eq!(address(url), "github.com/acme/tools", "{url}");
        }
        assert_ne!(address("https://example.invalid/acme/tools"), address("acme/tools"));
    }
}
