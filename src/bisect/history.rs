//! The first-parent commits between two refs, as the versions of one plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, refuse};
use crate::export::{Catalog, Export, Layout, Plugin, Source, Withheld, assemble};
use crate::git::Repository;
use crate::id::short;
use crate::process::Interrupts;
use crate::story::diff;
use crate::text::{decode, one_line};

const MAX_COMMITS: usize = 5000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// Commits with one export. If a later commit brings an export back, all that came between is part of it too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// The first to have it.
    pub commit: Commit,
    /// Those just before that which cannot be exported, any of which may have made the change.
    pub skipped: Vec<Skipped>,
    /// The last to bring it back after another.
    pub brought_back: Option<Commit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Skipped {
    #[serde(flatten)]
    pub commit: Commit,
    pub why: String,
}

/// Reads commits from git's objects, and never from the checkout.
pub struct History {
    /// Of the bad end, which says what the plugin is.
    lead: Catalog,
    layout: Layout,
    narrow: bool,
    suites: Vec<PathBuf>,
}

fn catalog(repo: &Repository, commit: &str) -> Result<Catalog> {
    Catalog::read(
        Source { repo: repo.clone(), commit: Some(commit.to_owned()) },
        &format!("the commit {}", short(commit)),
    )
}

impl History {
    /// `plugin` is what the commit `bad` exports.
    pub fn new(repo: &Repository, bad: &str, plugin: &Plugin, suites: &[PathBuf]) -> Result<History> {
        let lead = catalog(repo, bad)?;
        let Some((layout, narrow)) = lead.layout_of(plugin) else {
            refuse!("{} has no plugin {}; name another with --plugin", lead.tree.label, plugin.name);
        };
        Ok(History { lead, layout, narrow, suites: suites.to_vec() })
    }

    pub fn export(&self, commit: &str) -> Result<Export> {
        let catalog = catalog(&self.lead.tree.source.repo, commit)?;
        let withheld = Withheld::find(&[&catalog, &self.lead], &self.suites);
        let layout = catalog.counterpart(&self.layout, self.narrow);
        match layout.map(|layout| assemble(&catalog, &layout, &withheld)).transpose()? {
            Some(export) if !export.is_empty() => Ok(export),
            _ => refuse!("{} has no skill of {}", catalog.tree.label, self.layout.name),
        }
    }

    /// From that of `good` to that of `bad`. There is only one if those are the same.
    pub fn versions(&self, good: &str, bad: &str, interrupts: &Interrupts) -> Result<Vec<Version>> {
        let repo = &self.lead.tree.source.repo;
        let commits = repo.first_parents(good, bad)?;
        if commits.len() > MAX_COMMITS {
            refuse!(
                "there are {} commits from --good to --bad, and the most is {MAX_COMMITS}; name nearer ones",
                commits.len()
            );
        }
        let (mut versions, mut digests, mut skipped) = (Vec::<Version>::new(), Vec::new(), Vec::new());
        // While it is held, the next export reads only the blobs that differ.
        let mut _before = None;
        for (id, subject) in [(good.to_owned(), repo.subject(good)?)].into_iter().chain(commits) {
            let commit = Commit { subject: one_line(&subject, 200), id };
            let digest = match self.export(&commit.id) {
                _ if interrupts.raised() => return Err(Error::Interrupted),
                Ok(export) => _before.insert(export).manifest.digest(),
                Err(Error::Input(why)) if ![good, bad].contains(&&*commit.id) => {
                    skipped.push(Skipped { commit, why: one_line(&why, 200) });
                    continue;
                }
                Err(error) => return Err(error),
            };
            let skipped = std::mem::take(&mut skipped);
            if let Some(same) = digests.iter().position(|other| *other == digest) {
                if same + 1 < versions.len() {
                    versions[same].brought_back = Some(commit);
                }
                versions.truncate(same + 1);
                digests.truncate(same + 1);
            } else {
                versions.push(Version { commit, skipped, brought_back: None });
                digests.push(digest);
            }
        }
        Ok(versions)
    }

    /// Of the exports, so that it leaves out all that no trial could see.
    pub fn diff(&self, before: &str, after: &str) -> Result<String> {
        let (before, after) = (self.export(before)?, self.export(after)?);
        let differing = before.manifest.differences(&after.manifest);
        let texts = |export: &Export| -> Result<BTreeMap<String, String>> {
            let text = |(path, bytes): (&Path, Vec<u8>)| {
                let text = decode(&bytes).ok().filter(|text| !text.contains('\0') && text.len() <= 256 << 10);
                (
                    path.display().to_string(),
                    text.unwrap_or_else(|| {
                        format!("({} bytes, {})", bytes.len(), short(&crate::id::sha256(&bytes)))
                    }),
                )
            };
            Ok(export
                .contents(|path| differing.iter().any(|name| path == Path::new(name)))?
                .into_iter()
                .map(text)
                .collect())
        };
        Ok(diff::of_files(&texts(&before)?, &texts(&after)?))
    }
}
