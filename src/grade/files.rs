//! The checks on the files that the agent left. They run in the same child as those of `state`.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::finding::{Finding, is_within, range, search};
use crate::fs;
use crate::pattern::Glob;
use crate::record::{Grade, Mark};
use crate::task::{FilesRule, Search};
use crate::text::{count, decode, one_line, some_of};
use crate::world::{Snapshot, World};

const MAX_READ_BYTES: u64 = 16 << 20;

/// The error is a finding too, one that ends the search.
type Found<T = Grade> = Result<T, Finding>;

pub struct Files<'a> {
    world: &'a World,
    before: &'a Snapshot,
    listing: OnceCell<Listing>,
}

/// Names below the world's root, outside `.git` folders.
#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    links: Vec<PathBuf>,
    /// Folders that cannot be read.
    closed: Vec<PathBuf>,
}

fn ungraded(why: String) -> Finding {
    Grade::new(Mark::Ungraded, why).into()
}

fn behind_link(path: &str) -> Finding {
    Finding::Lost(format!("{path} lies behind a link that loops or leaves the world"))
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), 200)
}

impl<'a> Files<'a> {
    pub fn new(world: &'a World, before: &'a Snapshot) -> Self {
        Files { world, before, listing: OnceCell::new() }
    }

    pub fn grade(&self, rule: &FilesRule) -> Finding {
        let found = match rule {
            FilesRule::FileContains { glob, search } => self.contains(glob, search),
            FilesRule::FileCount { glob, min, max, created } => self.named(glob, false).map(|mut files| {
                files.retain(|file| !created || self.is_new(file));
                let found = count(files.len(), if *created { "new file" } else { "file" });
                let detail = format!("{glob} names {found}; wanted {}", range(*min, *max));
                Grade::passes_if(is_within(files.len(), *min, *max), detail)
            }),
            FilesRule::FolderPresent { path } => self.folder(path),
            FilesRule::CreatedNames { below, search: sought } => self.listing(Path::new(below)).map(|all| {
                let new = all.files.iter().filter(|file| self.is_new(file));
                let names: Vec<_> =
                    new.filter_map(|file| file.strip_prefix(below).ok()).map(Path::to_string_lossy).collect();
                search(sought, "the list of new files", &names.join("\n"), true)
            }),
            FilesRule::JsonValue { path, pointer, equals } => {
                self.json(path, pointer, equals.as_ref().map(|[value]| value))
            }
            FilesRule::Unchanged { globs } => self.unchanged(globs),
        };
        found.map_or_else(|finding| finding, Finding::from)
    }

    /// The world's names, unless some of those under `folder` are hidden from us.
    fn listing(&self, folder: &Path) -> Found<&Listing> {
        let listing = self.listing.get_or_init(|| {
            let mut listing = Listing::default();
            listing.closed.extend(self.world.root.read_dir().is_err().then(PathBuf::new));
            for fs::Entry { path, relative, kind } in self.world.walk() {
                if kind.is_file() {
                    listing.files.push(relative);
                } else if kind.is_symlink() {
                    listing.links.push(relative);
                } else if kind.is_dir() && !path.ends_with(".git") && path.read_dir().is_err() {
                    listing.closed.push(relative);
                }
            }
            listing
        });
        match listing.closed.iter().find(|closed| closed.starts_with(folder) || folder.starts_with(closed)) {
            Some(closed) => Err(Finding::Lost(format!("cannot look in {}", shown(closed)))),
            None => Ok(listing),
        }
    }

    fn glob(&self, source: &str) -> Found<(Glob, &Listing)> {
        let glob =
            Glob::new(source).map_err(|why| ungraded(format!("{source} is not a valid glob: {why}")))?;
        self.world.locate(glob.fixed_part()).ok_or_else(|| behind_link(source))?;
        let listing = self.listing(glob.fixed_part())?;
        Ok((glob, listing))
    }

    /// The regular files that a glob names, and perhaps the links too.
    fn named(&self, source: &str, with_links: bool) -> Found<Vec<PathBuf>> {
        let (glob, listing) = self.glob(source)?;
        let links = listing
            .links
            .iter()
            .filter(|link| with_links && !self.world.locate(link).is_some_and(|to| to.is_dir()));
        let mut names: Vec<PathBuf> =
            listing.files.iter().chain(links).filter(|name| glob.names(name)).cloned().collect();
        // The walk follows no link, but a plain path may pass through one that stays in the world.
        let located = self.world.locate(Path::new(source));
        let real = located
            .as_deref()
            .filter(|real| real.is_file())
            .and_then(|real| real.strip_prefix(&self.world.root).ok());
        if let Some(real) =
            real.filter(|real| names.is_empty() && listing.files.iter().any(|file| file == real))
        {
            names.push(real.to_owned());
        }
        Ok(names)
    }

    fn is_new(&self, file: &Path) -> bool {
        !self.before.blobs.contains_key(&*file.to_string_lossy())
    }

    fn read(&self, name: &Path) -> Found<String> {
        let path = self.world.locate(name).ok_or_else(|| behind_link(&shown(name)))?;
        let bytes = fs::read_up_to(&path, MAX_READ_BYTES + 1)
            .map_err(|error| Finding::Lost(format!("cannot read {}: {error}", shown(name))))?;
        if bytes.len() as u64 > MAX_READ_BYTES {
            return Err(ungraded(format!("{} is over {} MiB", shown(name), MAX_READ_BYTES >> 20)));
        }
        Ok(decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn contains(&self, glob: &str, sought: &Search) -> Found {
        let (names, mut miss, mut obstacle) = (self.named(glob, true)?, None, None);
        for name in &names {
            match self.read(name).map(|text| search(sought, &shown(name), &text, true)) {
                Ok(grade) if grade.result == Mark::Pass => return Ok(grade),
                Ok(grade) if grade.result == Mark::Fail => miss = miss.or(Some(grade)),
                Ok(doubt) => obstacle = Some(doubt.into()),
                Err(finding) => obstacle = obstacle.or(Some(finding)),
            }
        }
        let mut miss =
            obstacle.map_or(Ok(miss), Err)?.ok_or_else(|| Finding::Lost(format!("{glob} names no file")))?;
        if names.len() > 1 {
            miss.detail = format!("in none of {}: {}", count(names.len(), "file"), miss.detail);
        }
        Ok(miss)
    }

    fn folder(&self, path: &str) -> Found {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        match self.world.locate(Path::new(path)).ok_or_else(|| behind_link(path))?.metadata() {
            Ok(meta) if meta.is_dir() => Ok(Grade::new(Mark::Pass, format!("{path} is a folder"))),
            Err(error) if !matches!(error.kind(), NotFound | NotADirectory) => {
                Err(Finding::Lost(format!("cannot look for {path}: {error}")))
            }
            _ => Ok(Grade::new(Mark::Fail, format!("there is no folder {path}"))),
        }
    }

    fn json(&self, path: &str, pointer: &str, equals: Option<&Value>) -> Found {
        let json: Value = serde_json::from_str(&self.read(Path::new(path))?)
            .map_err(|error| Finding::Lost(format!("{path} is not valid JSON: {error}")))?;
        let Some(value) = json.pointer(pointer) else {
            return Ok(Grade::new(Mark::Fail, format!("{path} has nothing at {pointer}")));
        };
        let brief = |value: &Value| one_line(&value.to_string(), 100);
        let place = if pointer.is_empty() { path.to_owned() } else { format!("{pointer} in {path}") };
        Ok(match equals.filter(|wanted| !is_equal(value, wanted)) {
            Some(wanted) => {
                Grade::new(Mark::Fail, format!("{place} is {}, not {}", brief(value), brief(wanted)))
            }
            None => Grade::new(Mark::Pass, format!("{place} is {}", brief(value))),
        })
    }

    fn unchanged(&self, globs: &[String]) -> Found {
        let mut changes = Vec::new();
        for source in globs {
            let (glob, listing) = self.glob(source)?;
            for (name, state) in self.before.blobs.iter().filter(|(name, _)| glob.covers(Path::new(name))) {
                let now = self.world.locate(Path::new(name));
                let Some((path, meta)) = now.and_then(|path| path.metadata().ok().map(|meta| (path, meta)))
                else {
                    changes.push(format!("{} is gone", shown(Path::new(name))));
                    continue;
                };
                let unreadable = |error| Finding::Lost(format!("cannot read {name}: {error}"));
                if !meta.is_file()
                    || meta.len() != state.size
                    || fs::sha256(&path).map_err(unreadable)? != state.sha256
                {
                    changes.push(format!("{} was changed", shown(Path::new(name))));
                }
            }
            let added = listing.files.iter().filter(|file| glob.covers(file) && self.is_new(file));
            changes.extend(added.map(|file| format!("{} is new", shown(file))));
        }
        changes.sort();
        changes.dedup();
        let detail = if changes.is_empty() { "nothing changed".to_owned() } else { some_of(&changes) };
        Ok(Grade::passes_if(changes.is_empty(), detail))
    }
}

/// As JSON has it, where 1 is 1.0.
fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_equal(a, b)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::FileState;

    #[test]
    fn created_names_are_the_new_files_below_a_folder() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("app/src")).unwrap();
        for name in ["app/old", "app/new", "app/src/deep", "beside"] {
            std::fs::write(root.path().join(name), "").unwrap();
        }
        let (world, mut before) = (World::at(root.path(), "/w"), Snapshot::default());
        before.blobs.insert("app/old".into(), FileState { size: 0, sha256: String::new() });
        let search = Search { patterns: vec!["^new\nsrc/deep$".to_owned().try_into().unwrap()], count: None };
        let rule = FilesRule::CreatedNames { below: "app".into(), search };
        assert_eq!(Files::new(&world, &before).grade(&rule).grade(false).result, Mark::Pass);
    }
}
