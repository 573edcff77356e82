//! Fixtures: written in the task, or copied from beside it.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::ignored::Ignored;
use super::{schema, values};
use crate::fs;
use crate::task::document::Field;
use crate::task::{Content, Fixture};

/// For one task file. The plan holds a copy, for each task that uses them.
pub const MAX_BYTES: usize = 32 << 20;
const MAX_FILES: usize = 5000;

/// The files that a task file may bring with it.
pub struct Shelf {
    task_file: PathBuf,
    folder: PathBuf,
    /// Its repository, or with none its folder.
    bound: PathBuf,
    ignored: Ignored,
    /// Whether git ignores the task file.
    is_own: OnceCell<bool>,
    bytes: Cell<usize>,
    files: Cell<usize>,
}

impl Shelf {
    pub fn beside(task_file: &Path) -> Shelf {
        let real = |path: &Path| fs::resolve(path).unwrap_or_else(|_| path.to_owned());
        let folder = real(&Path::new(".").join(task_file.parent().unwrap_or(task_file)));
        // A home that is itself a repository holds far more than the suite's own files.
        let home = std::env::home_dir().map(|home| real(&home)).unwrap_or_default();
        let repository = folder.ancestors().find(|above| above.join(".git").exists());
        let bound = repository.filter(|root| !home.starts_with(root)).unwrap_or(&folder).to_owned();
        Shelf {
            task_file: real(task_file),
            folder,
            bound,
            ignored: Ignored::default(),
            is_own: OnceCell::new(),
            bytes: Cell::new(0),
            files: Cell::new(0),
        }
    }

    /// Reads a `files` key, whose paths are relative to `cwd`.
    pub fn read(&self, cwd: &str, field: &Field) -> Option<Vec<Fixture>> {
        let some = |field: &Field| match field.is_object() {
            true => Some(field.object()?.entries(|path, entry| self.entry(cwd, path, entry))?.concat()),
            false => {
                let (from, real) = self.find(field)?;
                let name = Path::new(from).file_name().filter(|_| !real.is_dir()).unwrap_or(".".as_ref());
                self.copy(&real, values::join(cwd, &name.to_string_lossy(), field)?, field)
            }
        };
        layered(field.any_number_of(some)?.concat(), field)
    }

    fn entry(&self, cwd: &str, path: &str, field: &Field) -> Option<Vec<Fixture>> {
        let to = values::join(cwd, path, field);
        let inline = |text: &Field| {
            let (text, path) = (values::scalar(text)?, to.clone()?);
            if path == cwd {
                return field.problem("needs a file's name");
            }
            Some(vec![Fixture { path, executable: text.starts_with("#!"), content: Content::Text(text) }])
        };
        if !field.is_object() {
            return inline(field);
        }
        let entry = schema::object(field, "fixture")?;
        let executable = entry.optional("executable", Field::boolean);
        let mut files = match (entry.get("from"), entry.get("text")) {
            (Some(from), None) => self.copy(&self.find(&from)?.1, to.clone()?, &from)?,
            (None, Some(text)) => inline(&text)?,
            _ => {
                return field
                    .problem("needs either `from` or `text`; if this is its content, start it with `|`");
            }
        };
        if let Some(executable) = executable? {
            files.iter_mut().for_each(|file| file.executable = executable);
        }
        Some(files)
    }

    /// The path as it was written, and where that really is.
    fn find<'a>(&self, field: &Field<'a>) -> Option<(&'a str, PathBuf)> {
        let from = field.text()?;
        if from.starts_with('/') {
            return field.problem("must be relative to the task file");
        }
        Some((from, self.admit(&self.folder.join(from), field)?))
    }

    fn admit(&self, path: &Path, field: &Field) -> Option<PathBuf> {
        let real = path.canonicalize();
        let inside = real.as_deref().ok().map(|real| real.strip_prefix(&self.bound));
        let why = match inside {
            None => "which is not there; a path here is relative to the task file".to_owned(),
            Some(Err(_)) => format!("which leads outside {}; move it inside", self.bound.display()),
            Some(Ok(below)) if below.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
                "which is git's own; have `setup` build the repository".to_owned()
            }
            Some(Ok(below)) if self.task_file.starts_with(self.bound.join(below)) => {
                "which would show the agent this task's checks; keep fixtures in a folder of their own"
                    .to_owned()
            }
            Some(Ok(below)) if self.is_private(&self.bound.join(below)) => {
                "which git ignores, so it may be a secret; add it to git, or have `setup` write it".to_owned()
            }
            Some(Ok(_)) => return real.ok(),
        };
        field.problem(format_args!("names {}, {why}", self.shown(path)))
    }

    /// A task file that git itself ignores did not come with a clone, and may name others like it.
    fn is_private(&self, real: &Path) -> bool {
        let ignores = |path: &Path| self.ignored.has(&self.bound, path);
        ignores(real) && !self.is_own.get_or_init(|| ignores(&self.task_file))
    }

    fn shown(&self, path: &Path) -> String {
        crate::text::one_line(
            &Path::new(".").join(path.strip_prefix(&self.folder).unwrap_or(path)).to_string_lossy(),
            200,
        )
    }

    fn copy(&self, from: &Path, to: String, field: &Field) -> Option<Vec<Fixture>> {
        if !from.is_dir() {
            return self.file(from, to, field).map(|file| vec![file]);
        }
        let is_litter = |entry: &fs::Entry| {
            entry.path.ends_with(".git") || entry.path.ends_with(".DS_Store") || self.is_private(&entry.path)
        };
        let mut files = Vec::new();
        for entry in fs::walk(from, |folder| !is_litter(folder)).filter(|entry| !is_litter(entry)) {
            let readable = !entry.kind.is_dir() || entry.path.read_dir().is_ok();
            let Some(name) = entry.relative.to_str().filter(|_| readable) else {
                return field
                    .problem(format_args!("holds {}, which cannot be read", self.shown(&entry.path)));
            };
            if !entry.kind.is_dir() {
                files.push(self.file(&self.admit(&entry.path, field)?, format!("{to}/{name}"), field)?);
            }
        }
        if files.is_empty() {
            field.problem("names a folder with no files in it, or only those that git ignores")
        } else {
            Some(files)
        }
    }

    fn file(&self, from: &Path, path: String, field: &Field) -> Option<Fixture> {
        let room = MAX_BYTES.saturating_sub(self.bytes.get());
        let bytes = match fs::read_up_to(from, room as u64 + 1) {
            Ok(bytes) => bytes,
            Err(error) => {
                return field
                    .problem(format_args!("names {}, which cannot be read: {error}", self.shown(from)));
            }
        };
        self.bytes.set(self.bytes.get() + bytes.len());
        self.files.set(self.files.get() + 1);
        if bytes.len() > room || self.files.get() > MAX_FILES {
            return field.problem(format_args!(
                "is too much: a task file can bring {MAX_FILES} files and {} MiB; have `setup` generate the rest",
                MAX_BYTES >> 20
            ));
        }
        Some(Fixture { path, content: bytes.into(), executable: fs::is_program(from) })
    }
}

/// In order of path, where a later file takes the place of an earlier one.
pub fn layered(files: Vec<Fixture>, field: &Field) -> Option<Vec<Fixture>> {
    let by_path: BTreeMap<String, Fixture> =
        files.into_iter().map(|file| (file.path.clone(), file)).collect();
    let mut folders = by_path.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
    match folders.find(|folder| by_path.contains_key(*folder)) {
        Some(both) => field.problem(format_args!("makes {both} both a file and a folder; rename one")),
        None => Some(by_path.into_values().collect()),
    }
}
