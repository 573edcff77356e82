//! The files of a replay, from disk or from a commit, and what their two readers share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::data::MAX_BYTES;
use crate::error::{Error, IoContext, Result, refuse};
use crate::export::{Source, Tree};
use crate::fs;
use crate::git::Repository;
use crate::task::document::{Document, Field, Object};
use crate::text::{decode_file, nearest, one_line};

/// What a file holds and its warnings, or else its problems.
pub type Parsed<T> = Result<(T, Vec<String>), Vec<String>>;

pub struct File {
    /// As a message names it.
    pub name: String,
    pub bytes: Vec<u8>,
}

pub enum Syntax {
    Json,
    Yaml,
}

impl File {
    /// `flag` is the one that named it.
    pub fn read(path: &Path, flag: &str) -> Result<File, Vec<String>> {
        let name = path.display().to_string();
        match fs::read_up_to(path, MAX_BYTES as u64 + 1) {
            Ok(bytes) => Ok(File { name, bytes }),
            Err(error) => Err(vec![format!("cannot read {name}: {error}; check the path in {flag}")]),
        }
    }

    /// `noun` is what the file should hold.
    pub fn parse<T>(
        &self,
        syntax: Syntax,
        noun: &'static str,
        read: impl FnOnce(&Field) -> Option<T>,
    ) -> Parsed<T> {
        let name = &self.name;
        if self.bytes.len() > MAX_BYTES {
            return Err(vec![format!("{name}: the file can be 8 MiB at most; make it smaller")]);
        }
        let text = decode_file(name, &self.bytes).map_err(|why| vec![why])?;
        let document = Document::new(name, &text).holding(noun);
        let root = match syntax {
            Syntax::Json => document.parse(),
            Syntax::Yaml => document.parse_yaml(),
        };
        let value = root.and_then(|root| read(&Field::root(&document, &root)));
        let problems = document.problems();
        value.filter(|_| problems.is_empty()).map(|value| (value, document.warnings())).ok_or(problems)
    }
}

/// The ids that a file has used.
#[derive(Default)]
pub struct Ids(BTreeSet<String>);

impl Ids {
    /// A number or a boolean is an id too, as it was spelled.
    pub fn claim(&mut self, field: &Field) -> Option<String> {
        match field.scalar()? {
            "" => field.problem("is empty; give it a name"),
            id if self.0.insert(id.to_owned()) => Some(id.to_owned()),
            id => field.problem(format_args!("repeats the id `{}`; rename or remove one", one_line(id, 60))),
        }
    }
}

/// Other tools keep keys of their own in these files, so only a near miss of one of ours is named.
pub fn warn_of_misspellings(object: &Object, known: &[&str]) {
    let absent = || known.iter().copied().filter(|key| object.get(key).is_none());
    for key in object.keys().filter(|key| !known.contains(key)) {
        // `comment` is near `command`, and no slip.
        let meant = nearest(key, absent()).filter(|_| !key.starts_with("comment"));
        if let Some((meant, field)) = meant.and_then(|meant| Some((meant, object.get(key)?))) {
            field.warn(format_args!("is not read; did you mean `{meant}`?"));
        }
    }
}

/// A ref, and what it stood for.
#[derive(Clone, Serialize)]
pub struct Version {
    #[serde(rename = "ref")]
    pub reference: String,
    /// `None` is the working tree.
    pub commit: Option<String>,
}

/// A path in a repository. Nothing need be there in the working tree.
pub struct Tracked {
    pub repo: Repository,
    below: PathBuf,
}

impl Tracked {
    /// In the repository that we are in, or failing that in the one around `path`.
    pub fn find(path: &Path) -> Result<Tracked> {
        // Links are left for each commit to follow, as they may lead elsewhere there.
        let named = fs::tidy(&std::path::absolute(path).at("find", path).map_err(Error::into_input)?);
        let folder = fs::resolve(named.parent().unwrap_or(&named))?;
        let real = folder.join(named.file_name().unwrap_or_default());
        let existing = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(&folder);
        let mut why = String::new();
        for (start, file) in [(Path::new("."), &named), (existing, &real)] {
            match Repository::enclosing(start)? {
                Ok(repo) => match file.strip_prefix(&repo.root) {
                    Ok(below) => return Ok(Tracked { below: below.to_owned(), repo }),
                    Err(_) => why = format!("it is outside {}", repo.root.display()),
                },
                Err(said) => why = said,
            }
        }
        refuse!(
            "--router {} is in no git repository ({why}), so it has no refs; leave out --base and --candidate",
            path.display()
        )
    }

    /// Straight from git's objects, so the checkout is left alone.
    pub fn at(&self, reference: &str, commit: &str) -> Result<File> {
        let tree =
            Tree::list(Source { repo: self.repo.clone(), commit: Some(commit.to_owned()) }, reference)?;
        let path = self.below.display();
        match tree.bytes(&self.below)? {
            Some(bytes) => Ok(File { name: format!("{reference}:{path}"), bytes }),
            None => refuse!(
                "the ref {reference} has no file {path}; name a ref that has the router, or if it is generated, commit it"
            ),
        }
    }
}
