//! Exports: the files that an install of one ref would have, less every suite.

mod manifest;
mod plugin;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

pub use self::manifest::Manifest;
use self::manifest::{Entry, Kind};
pub use self::plugin::{FOLDER_NAME, Plugin};
pub use self::source::Source;
use crate::error::{IoContext, Result, refuse};
use crate::fs;
use crate::id::sha256;
use crate::import::is_suite_part;

/// An export that has been read and not yet written.
#[derive(Clone, Debug)]
pub struct Export {
    pub source: Source,
    pub manifest: Manifest,
    pub plugin: Plugin,
    /// By path. The working tree may change, so it is frozen as it is read; a commit is read again.
    frozen: BTreeMap<String, Vec<u8>>,
}

impl Export {
    /// `label` is how the user named the ref. `suites` are absolute.
    pub fn read(source: Source, label: &str, suites: &[PathBuf]) -> Result<Export> {
        let (mut entries, mut links, mut survey) = (Vec::new(), BTreeMap::new(), plugin::Survey::default());
        let mut frozen = BTreeMap::new();
        let inside = |suite: &PathBuf| suite.strip_prefix(&source.repo.root).ok().map(Path::to_owned);
        let mut hidden: BTreeSet<PathBuf> = suites.iter().filter_map(inside).collect();
        source.each(&|_| true, &mut |path, kind, content| {
            let file = Path::new(path);
            if is_suite_part(file, content) {
                // A folder named for evals also holds their fixtures and saved results.
                hidden.extend(file.parent().filter(|folder| folder.ends_with("evals")).map(Path::to_owned));
                return Ok(());
            }
            match kind {
                Kind::Link => drop(links.insert(file.to_owned(), PathBuf::from(OsStr::from_bytes(content)))),
                _ => survey.see(path, content),
            }
            frozen.extend(source.commit.is_none().then(|| (path.to_owned(), content.to_vec())));
            entries.push(Entry { kind, path: path.to_owned(), digest: sha256(content) });
            Ok(())
        })?;
        // Tasks that sit among the plugin's own files go one by one, and their folder stays.
        let parts: Vec<&Path> =
            entries.iter().map(|e| Path::new(&e.path)).filter(|p| plugin::is_plugin_part(p)).collect();
        let own = |part: &&&Path| part.components().count() <= 3;
        hidden.retain(|folder| !parts.iter().filter(own).any(|part| part.starts_with(folder)));
        entries.retain(|entry| !Path::new(&entry.path).ancestors().any(|folder| hidden.contains(folder)));
        entries.sort_by(|a, b| a.path.cmp(&b.path));

        for Entry { path, .. } in &entries {
            if Path::new(path).ancestors().skip(1).any(|folder| links.contains_key(folder)) {
                refuse!("{label} has {path} below a link; commit one or the other");
            }
            if fs::follow(Path::new(path), true, |link| links.get(link).cloned(), |_| None).is_none() {
                refuse!(
                    "{label} has a link that loops or leaves the repository: {path}; ignore it in git, or put the file itself there"
                );
            }
        }
        let plugin = survey.finish().or_else(|why| refuse!("{label} {why}"))?;
        Ok(Export { source, manifest: Manifest { entries }, plugin, frozen })
    }

    /// Writes the files into a new `folder`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir(folder)?;
        let entries = &self.manifest.entries;
        if self.source.commit.is_none() {
            return entries
                .iter()
                .try_for_each(|entry| put(&folder.join(&entry.path), entry.kind, &self.frozen[&entry.path]));
        }
        let wanted: BTreeSet<&Path> =
            entries.iter().flat_map(|entry| Path::new(&entry.path).ancestors()).collect();
        self.source.each(&|path| wanted.contains(path), &mut |path, kind, content| {
            put(&folder.join(path), kind, content)
        })
    }
}

/// Copies the export in `from` to a new folder, for one trial to use.
pub fn copy(manifest: &Manifest, from: &Path, to: &Path) -> Result<()> {
    for Entry { kind, path, .. } in &manifest.entries {
        let (from, to) = (from.join(path), to.join(path));
        to.parent().map_or(Ok(()), fs::create_dir)?;
        match kind {
            Kind::Link => from.read_link().and_then(|target| symlink(target, &to)),
            _ => std::fs::copy(&from, &to).map(drop),
        }
        .at("copy", &from)?;
    }
    Ok(())
}

fn put(path: &Path, kind: Kind, content: &[u8]) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir)?;
    let create = |mode| {
        std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
    };
    match kind {
        Kind::Link => symlink(OsStr::from_bytes(content), path),
        Kind::Executable => create(0o755),
        Kind::File => create(0o644),
    }
    .at("write", path)
}
