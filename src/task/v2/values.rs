//! The small values that many keys share.

use crate::pattern::Glob;
use crate::task::document::Field;

pub fn text(field: &Field) -> Option<String> {
    field.text().map(str::to_owned)
}

pub fn scalar(field: &Field) -> Option<String> {
    field.scalar().map(str::to_owned)
}

pub fn literal(field: &Field) -> Option<String> {
    scalar(field)
        .and_then(|text| if text.is_empty() { field.problem("must not be empty") } else { Some(text) })
}

/// Lines, or one block of them.
pub fn script(field: &Field) -> Option<Vec<String>> {
    let blocks = field.any_number_of(Field::scalar)?;
    Some(blocks.iter().flat_map(|block| block.lines()).map(str::to_owned).collect())
}

pub fn count(field: &Field) -> Option<u32> {
    field.integer(0, u32::MAX)
}

/// Where `path` leads from `folder`, below the world's root. `field` takes the blame.
pub fn join(folder: &str, path: &str, field: &Field) -> Option<String> {
    if path.starts_with('/') || path.trim().is_empty() || path.contains('\0') {
        return field.problem("must be a relative path, such as src/main.py");
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')).filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.pop().is_none() {
            break;
        }
    }
    if parts.is_empty() { field.problem("must stay below the world's root") } else { Some(parts.join("/")) }
}

pub fn path(cwd: &str, field: &Field) -> Option<String> {
    join(cwd, field.text()?, field)
}

pub fn glob(cwd: &str, field: &Field) -> Option<String> {
    let glob = path(&globset::escape(cwd), field)?;
    match Glob::new(&glob) {
        Err(why) => field.problem(format_args!("is not a valid glob: {why}")),
        Ok(_) if glob.split('/').any(|part| part == ".git") => {
            field.problem("is in .git, where this check does not look; use `command` or `path_present`")
        }
        Ok(_) => Some(glob),
    }
}

/// The first words of `text` that fit in `room`, as a name.
pub fn slug(text: &str, joiner: &str, room: usize) -> String {
    let text = crate::text::head(text, 400).to_ascii_lowercase();
    let mut used = 0;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let fitting = words.take_while(|word| {
        used += word.len() + 1;
        used <= room + 1
    });
    fitting.collect::<Vec<_>>().join(joiner)
}
