//! A corpus: prompts, with what is open around each and the rules that its author expects.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;

use super::input::{File, Ids, Parsed, Syntax, warn_of_misspellings};
use crate::task::document::{Field, Object};

const LISTS: [&str; 2] = ["tasks", "prompts"];

/// `NAME:PATH`.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub path: PathBuf,
}

impl FromStr for Named {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Named, Self::Err> {
        let parts = text.split_once(':').filter(|(name, path)| !name.is_empty() && !path.is_empty());
        let (name, path) = parts.ok_or("expected NAME:PATH, such as dev:prompts.yaml")?;
        Ok(Named { name: name.to_owned(), path: path.into() })
    }
}

pub struct Corpus {
    pub name: String,
    /// In order of id, and never empty.
    pub prompts: Vec<Prompt>,
}

pub struct Prompt {
    pub id: String,
    pub text: String,
    pub lower_case: String,
    /// Empty if there is none.
    pub command: String,
    pub open_files: Vec<String>,
    pub intended: BTreeSet<String>,
    /// Expected live, where replay cannot see why.
    pub opaque: BTreeSet<String>,
}

impl Corpus {
    /// Keeps the first `cap` prompts.
    pub fn parse(name: &str, file: &File, cap: usize) -> Parsed<Corpus> {
        let syntax =
            if file.name.to_ascii_lowercase().ends_with(".json") { Syntax::Json } else { Syntax::Yaml };
        let (mut prompts, mut warnings) = file.parse(syntax, "corpus", prompts)?;
        // The order of UTF-8's bytes is that of its code points.
        prompts.sort_by(|a, b| a.id.cmp(&b.id));
        if prompts.len() > cap {
            let (file, all) = (&file.name, prompts.len());
            warnings.push(format!(
                "{file}: replaying the first {cap} of {all} prompts by id; for all, add --sample-cap {all}"
            ));
            prompts.truncate(cap);
        }
        Ok((Corpus { name: name.to_owned(), prompts }, warnings))
    }
}

fn prompts(root: &Field) -> Option<Vec<Prompt>> {
    if !root.is_object() {
        return root.expected("an object with a list under `tasks` or `prompts`");
    }
    let (top, mut ids) = (root.object()?, Ids::default());
    top.report_repeats();
    warn_of_misspellings(&top, &LISTS);
    let [tasks, prompts] = LISTS.map(|key| list(&top, key, |entry| Prompt::read(entry, &mut ids)));
    let prompts: Vec<Prompt> = tasks?.into_iter().chain(prompts?).flatten().collect();
    if prompts.is_empty() {
        return root.problem(
            "has no prompt to replay; list entries under `tasks` or `prompts`, each with an `id` and a `prompt`",
        );
    }
    Some(prompts)
}

impl Prompt {
    /// The inner `None` is an entry that is dropped.
    fn read(field: &Field, ids: &mut Ids) -> Option<Option<Prompt>> {
        let dropped = |lacks: &str| {
            field.warn(format_args!("is dropped, as it has no {lacks}"));
            Some(None)
        };
        if !field.is_object() {
            return dropped("`id` or `prompt`; write it as {id: ..., prompt: ...}");
        }
        let entry = field.object()?;
        entry.report_repeats();
        warn_of_misspellings(
            &entry,
            &["command", "open_files", "intended_triggers", "replay_opaque_triggers"],
        );
        let id = get(&entry, "id").filter(|id| id.peek_text() != Some("")).map(|id| ids.claim(&id));
        let scalar = |key| get(&entry, key).map_or(Some(""), |field| field.scalar());
        let text =
            scalar("prompt").and_then(|text| if text.is_empty() { scalar("text") } else { Some(text) });
        let command = scalar("command");
        let [open_files, intended, opaque] = ["open_files", "intended_triggers", "replay_opaque_triggers"]
            .map(|key| list(&entry, key, |item| item.scalar().map(String::from)));
        match (id, text?) {
            (None, _) => dropped("`id`; give it one"),
            (_, "") => dropped("`prompt` or `text`; give it one"),
            (Some(id), text) => Some(Some(Prompt {
                id: id?,
                text: text.to_owned(),
                lower_case: text.to_lowercase(),
                command: command?.to_owned(),
                open_files: open_files?,
                intended: intended?.into_iter().collect(),
                opaque: opaque?.into_iter().collect(),
            })),
        }
    }
}

/// A value that is not null, from the object or else from those that YAML's `<<` merges into it.
fn get<'a>(object: &Object<'a>, key: &str) -> Option<Field<'a>> {
    let merged = || object.get("<<")?.any_number_of(Field::object)?.iter().find_map(|other| get(other, key));
    object.get(key).or_else(merged).filter(|field| !field.is_null())
}

/// What is not a list counts as an empty one.
fn list<'a, T>(object: &Object<'a>, key: &str, read: impl FnMut(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
    match get(object, key) {
        Some(field) if field.is_list() => return field.list(read),
        Some(field) => field.warn("is not a list, so it counts as empty; put its items in [ ]"),
        None => {}
    }
    Some(Vec::new())
}
