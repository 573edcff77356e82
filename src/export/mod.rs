//! Exports: the files that an install of one plugin would have at one ref, less every suite.
//!
//! A [`Catalog`] lists a ref's plugins, each as a [`Layout`], and [`assemble`] makes an [`Export`] of one.

mod assemble;
mod catalog;
mod changes;
mod combine;
mod counterpart;
mod edit;
mod held;
mod layout;
mod manifest;
mod marketplace;
mod parts;
mod pick;
mod plugin;
mod reports;
mod strays;
mod subject;
mod suites;
mod tree;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

pub use self::assemble::assemble;
pub use self::catalog::{Catalog, OWN_SKILL};
pub use self::changes::Changes;
pub use self::combine::combine;
pub use self::layout::{Layout, Located, SKILL_FILE};
pub use self::manifest::Manifest;
use self::manifest::{Entry, Kind};
use self::parts::Parts;
pub use self::plugin::{FOLDER_NAME, Plugin, Skill, spelled};
pub use self::reports::{is_report, may_be_report};
pub use self::subject::Subject;
pub use self::suites::Withheld;
use self::tree::{Content, Reader};
pub use self::tree::{Source, Tree, shown};
use crate::error::{IoContext, Result, refuse};
use crate::fs;

/// By path in the export. A link's content is its target, and is always held.
type Files = BTreeMap<PathBuf, (Kind, Content)>;

#[derive(Clone, Debug)]
struct Placed {
    has_front_matter: bool,
    skill: Skill,
    /// In the export.
    folder: PathBuf,
}

/// An export that has been read and not yet written.
#[derive(Clone, Debug)]
pub struct Export {
    pub source: Source,
    pub manifest: Manifest,
    pub plugin: Plugin,
    pub parts: Parts,
    skills: Vec<Placed>,
    files: Files,
}

impl Export {
    /// What is wrong with each skill that the agent will pass over.
    pub fn unloadable(&self) -> impl Iterator<Item = String> {
        self.skills.iter().filter(|placed| !placed.has_front_matter).map(|Placed { skill, .. }| {
            format!("the skill {} has no front matter, so the agent will not load it; start its SKILL.md with `---`, a `description:` and `---`", skill.name)
        })
    }

    /// Each skill, with the text of its SKILL.md.
    pub fn skill_texts(&self) -> impl Iterator<Item = Result<(&Skill, String)>> {
        let reader = Reader::default();
        self.skills.iter().filter_map(move |Placed { skill, folder, .. }| {
            let path = follow(&self.files, &folder.join("SKILL.md"))?;
            let bytes = reader.read(&path, &self.files.get(&path)?.1);
            Some(bytes.map(|bytes| (skill, crate::text::decode(&bytes).unwrap_or_default())))
        })
    }

    /// The export of a ref's one plugin. `label` is how the user would name the ref.
    pub fn read(source: Source, label: &str) -> Result<Export> {
        let catalog = Catalog::read(source, label)?;
        assemble(&catalog, &catalog.infer(&[])?, &Withheld::find(&[&catalog], &[]))
    }

    /// `implied` is whether the plugin's manifest says only what the agent assumes with none.
    fn freeze(
        tree: &Tree,
        name: &str,
        mut skills: Vec<Placed>,
        mut files: Files,
        implied: bool,
    ) -> Result<Export> {
        if let Some(path) =
            files.keys().find(|path| path.ancestors().skip(1).any(|above| files.contains_key(above)))
        {
            refuse!("{} has {} below a link; commit one or the other", tree.label, path.display());
        }
        let digests = held::take_in(&mut files)?;
        let entry = |((path, (kind, _)), digest): ((&PathBuf, &(Kind, _)), _)| Entry {
            kind: *kind,
            path: path.display().to_string(),
            digest,
            implied: implied && path == Path::new(plugin::MANIFEST),
        };
        let mut entries: Vec<Entry> = files.iter().zip(digests).map(entry).collect();
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        skills.sort_by(|a, b| a.skill.name.cmp(&b.skill.name));
        let parts = Parts::read(&files, &tree.reader)?;
        let plugin = Plugin {
            name: name.to_owned(),
            skills: skills.iter().map(|placed| placed.skill.placed_at(&placed.folder)).collect(),
            mcp_servers: parts.servers.keys().cloned().collect(),
        };
        Ok(Export {
            source: tree.source.clone(),
            manifest: Manifest { entries },
            plugin,
            parts,
            skills,
            files,
        })
    }

    /// Whether an arm with it would be the same as an arm with no plugin.
    pub fn is_empty(&self) -> bool {
        self.skills.is_empty() && !self.parts.any
    }

    /// Writes the files into a new `folder`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir(folder)?;
        let (reader, mut made) = (Reader::default(), Path::new(""));
        self.files.iter().try_for_each(|(path, (kind, content))| {
            if std::mem::replace(&mut made, tree::parent(path)) != made {
                fs::create_dir(&folder.join(made))?;
            }
            put(&folder.join(path), *kind, &reader.read(path, content)?)
        })
    }
}

/// Where `path` leads among the files of an export.
fn follow(files: &Files, path: &Path) -> Option<PathBuf> {
    let target = |link: &Path| match files.get(link) {
        Some((Kind::Link, Content::Held(target))) => Some(OsStr::from_bytes(target).into()),
        _ => None,
    };
    fs::follow(path, true, target, |_| None)
}

fn put(path: &Path, kind: Kind, content: &[u8]) -> Result<()> {
    let create = |mode| {
        let mut file = std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?;
        file.write_all(content)?;
        file.set_modified(fs::Stamp::settled_time())
    };
    match kind {
        Kind::Link => symlink(OsStr::from_bytes(content), path),
        Kind::Executable => create(0o755),
        Kind::File => create(0o644),
    }
    .at("write", path)
}
