//! An export that was written earlier, and the same with some files changed.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::manifest::{Entry, Kind};
use super::tree::{Content, Reader};
use super::{Export, Files, Manifest, Parts, Placed, Plugin, Source};
use crate::error::{IoContext, Result};
use crate::fs::is_script;
use crate::id::sha256;

impl Export {
    /// `folder` must be known to hold just what `manifest` lists.
    pub fn reopen(folder: &Path, manifest: Manifest, plugin: Plugin, source: Source) -> Result<Export> {
        let file = |Entry { kind, path, .. }: &Entry| {
            let place = folder.join(path);
            let content = match kind {
                Kind::Link => {
                    Content::Held(place.read_link().at("read", &place)?.into_os_string().into_vec())
                }
                _ => Content::Disk(place),
            };
            Ok((path.into(), (*kind, content)))
        };
        let files: Files = manifest.entries.iter().map(file).collect::<Result<_>>()?;
        let placed = |skill: &super::Skill| Placed {
            has_front_matter: true,
            folder: skill.folder(),
            skill: skill.clone(),
        };
        let (skills, parts) =
            (plugin.skills.iter().map(placed).collect(), Parts::read(&files, &Reader::default())?);
        Ok(Export { source, manifest, plugin, parts, skills, files })
    }

    /// The content of its regular files for which `wanted` holds, by path.
    pub fn contents(&self, wanted: impl Fn(&Path) -> bool) -> Result<BTreeMap<&Path, Vec<u8>>> {
        let reader = Reader::default();
        let files = self.files.iter().filter(|(path, (kind, _))| *kind != Kind::Link && wanted(path));
        files.map(|(path, (_, content))| Ok((&**path, reader.read(path, content)?))).collect()
    }

    /// `None` removes a file. No edit may change which skills it has, or their names.
    pub fn edited(mut self, edits: impl IntoIterator<Item = (PathBuf, Option<Vec<u8>>)>) -> Export {
        for (path, content) in edits {
            let (name, entries) = (path.display().to_string(), &mut self.manifest.entries);
            let kind = self.files.remove(&path).map(|(kind, _)| kind);
            entries.retain(|entry| entry.path != name);
            if let Some(bytes) = content {
                let kind = kind.unwrap_or(if is_script(&bytes) { Kind::Executable } else { Kind::File });
                let at = entries.partition_point(|entry| entry.path < name);
                entries.insert(at, Entry { kind, path: name, digest: sha256(&bytes), implied: false });
                self.files.insert(path, (kind, Content::Held(bytes)));
            }
        }
        self
    }
}
