//! Version 2 task files, in YAML or JSON. `docs/tasks.md` describes them.

mod checks;
mod conversation;
mod detect;
mod files;
mod hidden;
mod ignored;
mod oracle;
mod rules;
mod schema;
#[cfg(test)]
mod tests;
mod values;
mod world_rules;

use std::path::Path;

use self::checks::Draft;
pub use self::detect::is_task_file;
use self::files::Shelf;
pub use self::hidden::verifier_sources;
pub use self::schema::schema;
use self::values::{literal, scalar, script, text};
use super::document::{Document, Field, Object};
use super::{DEFAULT_CWD, MAX_SAMPLES, MAX_TIMEOUT_SECONDS, Scoring, Split, Task};
use crate::text::decode_file;

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TASKS: usize = 1000;
const MAX_CHECKS: usize = 200;
/// Of shared checks, over all the tasks that compile their own copy.
const MAX_SHARED_CHECK_BYTES: usize = 2 << 20;
const TOO_LARGE: &str = "is too large once each task has its copy of the shared keys; split the file";
const MAX_TURNS: u32 = 1000;

/// Reads the file at `path`, which messages call `source`. The error is all its problems.
pub fn read(path: &Path, source: &str, bytes: &[u8]) -> Result<Vec<Task>, Vec<String>> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(vec![format!("{source}: a task file can be 1 MiB at most; keep large files beside it")]);
    }
    let text = decode_file(source, bytes).map_err(|why| vec![why])?;
    let document = Document::new(source, &text);
    let root = if has_extension(path, "json") { document.parse() } else { document.parse_yaml() };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let tasks = root.and_then(|root| tasks(&Field::root(&document, &root), &stem, &Shelf::beside(path)));
    let problems = document.problems();
    tasks.filter(|_| problems.is_empty()).ok_or(problems)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn tasks(root: &Field, stem: &str, shelf: &Shelf) -> Option<Vec<Task>> {
    // The rest of a file from another version would only give misleading problems.
    root.object()?.optional("schema_version", |version| version.integer(2, 2))?;
    let Some(list) = root.object()?.get("tasks") else {
        let task = task(root, None, shelf)?;
        return Some(vec![if task.id.is_empty() { Task { id: stem.to_owned(), ..task } } else { task }]);
    };
    let (shared, items) = (schema::object(root, "suite")?, list.nonempty_list(|item| Some(item.clone()))?);
    if items.len() > MAX_TASKS {
        return list.problem(format_args!("can hold {MAX_TASKS} tasks at most; split the file"));
    }
    let shared_checks = shared.get("checks").map_or(0, |checks| checks.to_json().to_string().len());
    if shared_checks * items.len() > MAX_SHARED_CHECK_BYTES {
        return list.problem(TOO_LARGE);
    }
    let (mut tasks, mut bytes) = (Vec::new(), 0);
    for item in &items {
        let task = task(item, Some(&shared), shelf);
        bytes += serde_json::to_vec(&task).map_or(0, |stored| stored.len());
        if bytes > 4 * files::MAX_BYTES {
            return list.problem(TOO_LARGE);
        }
        tasks.push(task);
    }
    named(tasks.into_iter().collect::<Option<_>>()?, &items, stem)
}

/// Names the tasks that have no id by their prompts, so that to add or move one renames no other.
fn named(mut tasks: Vec<Task>, items: &[Field], stem: &str) -> Option<Vec<Task>> {
    let plain = |task: &Task| match values::slug(&task.prompt, "-", 32) {
        _ if !task.id.is_empty() => task.id.clone(),
        words if words.is_empty() => stem.to_owned(),
        words => format!("{stem}-{words}"),
    };
    let ids: Vec<String> = tasks.iter().map(plain).collect();
    let mut seen = std::collections::BTreeSet::new();
    for ((task, id), item) in tasks.iter_mut().zip(&ids).zip(items) {
        let clashes = task.id.is_empty() && ids.iter().filter(|other| *other == id).count() > 1;
        task.id =
            if clashes { format!("{id}-{}", &crate::id::sha256(&task.prompt)[..6]) } else { id.clone() };
        if !seen.insert(task.id.clone()) {
            item.problem::<()>(format_args!("repeats the id `{}`; give each task its own `id`", task.id));
        }
    }
    Some(tasks)
}

/// A task's own keys, over those that its file shares.
struct Layers<'a, 'b>(Option<&'b Object<'a>>, &'b Object<'a>);

impl<'a> Layers<'a, '_> {
    /// What is wrong is left out. It has been reported, so the file will be refused.
    fn all<T>(&self, key: &str, read: impl Fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.fields(key).iter().filter_map(read).collect()
    }

    fn last<T>(&self, key: &str, read: impl Fn(&Field<'a>) -> Option<T>) -> Option<T> {
        self.all(key, read).pop()
    }

    fn fields(&self, key: &str) -> Vec<Field<'a>> {
        self.0.into_iter().chain([self.1]).filter_map(|keys| keys.get(key)).collect()
    }
}

/// Its id is empty if it gives none. It is good only if nothing was reported.
fn task<'a>(field: &Field<'a>, shared: Option<&Object<'a>>, shelf: &Shelf) -> Option<Task> {
    let own = schema::object(field, "task")?;
    let keys = Layers(shared, &own);
    own.read("schema_version", |version| version.integer(2, 2));
    let (id, prompt) = (own.read("id", task_id), own.read("prompt", text));
    let mut task = Task::new(id.unwrap_or_default(), prompt.unwrap_or_default());
    let cwd = keys.last("cwd", |cwd| values::path("", cwd)).unwrap_or(DEFAULT_CWD.to_owned());

    task.measures = keys.last("measures", text).unwrap_or_default();
    task.not_measured = keys.last("not_measured", text).unwrap_or_default();
    task.reference = keys.last("reference", text);
    task.samples = keys.last("samples", |n| n.integer(1, MAX_SAMPLES)).unwrap_or(task.samples);
    task.timeout_seconds =
        keys.last("timeout", |n| n.integer(1, MAX_TIMEOUT_SECONDS)).unwrap_or(task.timeout_seconds);
    let scorings = [("all", Scoring::All), ("share", Scoring::Share)];
    task.scoring = keys.last("scoring", |word| word.choice(&scorings)).unwrap_or_default();
    let splits = [("train", Split::Train), ("validation", Split::Validation), ("test", Split::Test)];
    task.split = keys.last("split", |word| word.choice(&splits));
    task.tags = keys.all("tags", |tags| tags.one_or_more(literal)).concat();
    task.tags.sort();
    task.tags.dedup();

    task.setup = started_in(&cwd, keys.all("setup", script).concat());
    let files = keys.all("files", |files| shelf.read(&cwd, files)).concat();
    task.staging.files = files::layered(files, field).unwrap_or_default();
    task.staging.prepare = keys.all("prepare", script).concat();
    task.staging.reuse_world = keys.last("reuse_world", Field::boolean);
    task.staging.max_turns = keys.last("max_turns", |n| n.integer(1, MAX_TURNS));
    task.staging.instructions = keys.last("instructions", text);
    task.staging.system_prompt = keys.last("system_prompt", text);
    task.staging.env = keys.all("env", |env| env.object()?.entries(variable)).into_iter().flatten().collect();
    let talk = &mut task.staging.conversation;
    talk.follow_ups = keys.last("follow_ups", conversation::follow_ups).unwrap_or_default();
    talk.persona = keys.last("persona", text);
    // The first that fits is given, so a task's own come before its file's.
    talk.answers = keys
        .all("answers", |all| all.one_or_more(conversation::answer))
        .into_iter()
        .rev()
        .flatten()
        .collect();

    let lists = keys.fields("checks");
    let drafts = lists.iter().map(|list| list.one_or_more(|check| checks::draft(check, &cwd, shelf)));
    let drafts: Option<Vec<Vec<Draft>>> = drafts.collect::<Vec<_>>().into_iter().collect();
    let checks = drafts.and_then(|drafts| match drafts.concat() {
        // A misspelling of the key has been reported.
        all if all.is_empty() && own.keys().any(|key| crate::text::nearest(key, ["checks"]).is_some()) => {
            None
        }
        all if all.is_empty() => field.problem("lacks `checks`"),
        all if all.len() > MAX_CHECKS => field.problem(format_args!("can have {MAX_CHECKS} checks at most")),
        all => checks::finish(&all, field),
    });
    task.oracle = own.read("oracle", |oracle| oracle::oracle(oracle, checks.as_deref())).unwrap_or_default();
    Some(Task { checks: checks?, cwd, ..task })
}

fn task_id(field: &Field) -> Option<String> {
    let id = field.text()?;
    let is_name = id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    if is_name && id.len() <= 64 {
        Some(id.to_owned())
    } else {
        field.expected("up to 64 letters, digits and hyphens")
    }
}

fn variable(name: &str, field: &Field) -> Option<(String, String)> {
    let is_plain =
        |rest: &str| !rest.is_empty() && rest.bytes().all(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    if !name.strip_prefix("EVAL_").is_some_and(is_plain) {
        return field
            .problem("must be named in capitals, starting with EVAL_; for any other, use --pass-env");
    }
    Some((name.to_owned(), scalar(field)?))
}

/// The model's setup starts in the world's root. The move shares a line, so that line numbers hold.
fn started_in(cwd: &str, mut lines: Vec<String>) -> Vec<String> {
    let folder = crate::shell::quote(&format!("./{cwd}")).to_string();
    match lines.first_mut() {
        Some(first) => *first = format!("mkdir -p {folder}; cd {folder}; {first}"),
        None => lines.push(format!("mkdir -p {folder}")),
    }
    lines
}
