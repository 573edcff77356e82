//! A skill as the thing to improve: which of its files may change, and how.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{self, Files};
use crate::error::{Result, refuse};
use crate::export::{Catalog, Export, SKILL_FILE, Withheld};
use crate::git::Repository;
use crate::id::sha256;
use crate::import::front_matter;
use crate::pattern::Glob;
use crate::{data, fs};

/// The most that agents take.
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    /// Its folder in the export, and in the repository.
    pub folder: PathBuf,
    pub place: PathBuf,
    /// Globs for what may be edited, added or removed in that folder.
    pub edit: Vec<String>,
    /// Those files, as saved.
    pub saved: Files,
    /// Of each of its files, by path in the repository.
    pub hashes: BTreeMap<PathBuf, String>,
}

/// What may differ in SKILL.md.
#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    Body,
    Description,
    Both,
}

impl Skill {
    /// `export` is of the working tree, and has the skill.
    pub fn find(export: &Export, name: &str, edit: Vec<String>) -> Result<Skill> {
        let catalog = Catalog::read(export.source.clone(), "the working tree")?;
        let layout = catalog.layout_of(&export.plugin).map(|(layout, _)| layout.skills).unwrap_or_default();
        let own = export.plugin.skills.iter().find(|skill| skill.name == name);
        let Some((own, located)) = own.zip(layout.iter().find(|found| found.skill.name == name)) else {
            refuse!("the folder of the skill {name} cannot be found; name it with --plugin PATH");
        };
        let (folder, place) = (own.folder(), located.real.clone());
        if let Some(glob) =
            edit.iter().find(|glob| place.iter().count() > 1 && Path::new(glob).starts_with(&place))
        {
            refuse!(
                "--edit {glob}: a path is relative to the skill's folder; leave out {}/",
                place.display()
            );
        }
        let mut skill = Skill {
            name: name.to_owned(),
            folder,
            place,
            edit,
            saved: Files::new(),
            hashes: BTreeMap::new(),
        };
        for (name, bytes) in skill.contents(export)? {
            let (path, editable) = (skill.place.join(&name), skill.may_edit(&name));
            let file = export.source.repo.root.join(&path);
            let is_own = file.canonicalize().is_ok_and(|real| real == file) && fs::holds(&file, &bytes);
            skill.hashes.extend(is_own.then(|| (path.clone(), sha256(&bytes))));
            if editable {
                let text =
                    files::text(bytes).and_then(|text| is_own.then_some(text).ok_or("is reached by a link"));
                let fix =
                    if name == SKILL_FILE { "put a plain file there" } else { "leave it out of --edit" };
                let text =
                    text.or_else(|why| refuse!("{} {why}, so it cannot be edited; {fix}", path.display()))?;
                skill.saved.insert(name, text);
            }
        }
        if skill.saved.len() > files::MAX_FILES {
            refuse!(
                "--edit names {} files, and the most is {}; name fewer",
                skill.saved.len(),
                files::MAX_FILES
            );
        } else if skill.may_edit(SKILL_FILE) && !skill.saved.contains_key(SKILL_FILE) {
            refuse!(
                "{} is a link, so it cannot be edited; put the file itself there",
                skill.place.join(SKILL_FILE).display()
            );
        }
        Ok(skill)
    }

    /// All its files in an export, by path in its folder.
    pub fn contents(&self, export: &Export) -> Result<BTreeMap<String, Vec<u8>>> {
        let named = |(path, bytes): (&Path, _)| {
            Some((path.strip_prefix(&self.folder).ok()?.to_str()?.to_owned(), bytes))
        };
        Ok(export.contents(|path| path.starts_with(&self.folder))?.into_iter().filter_map(named).collect())
    }

    /// A further SKILL.md would be another skill, and a hidden file may be a setting.
    pub fn may_edit(&self, name: &str) -> bool {
        let path = Path::new(name);
        let is_plain = name.split('/').all(|step| !step.is_empty() && !step.starts_with('.'));
        is_plain
            && (name == SKILL_FILE || !path.ends_with(SKILL_FILE))
            && self.edit.iter().any(|glob| Glob::new(glob).is_ok_and(|glob| glob.covers(path)))
    }

    pub fn edited(&self, original: Export, new: &Files) -> Export {
        let edits = files::edits(&self.saved, new).into_iter();
        original.edited(edits.map(|(name, text)| (self.folder.join(name), text.map(String::into_bytes))))
    }

    /// Each file that a candidate wins with must reach the agent once it is applied. The error completes "it ...".
    pub fn vet_places(&self, new: &Files, repo: Option<&Path>) -> Result<(), String> {
        let repo = repo.map(|root| Repository { root: root.to_owned() });
        let old = files::all_plain(&self.saved);
        for (name, text) in new.iter().filter(|(name, text)| old.get(*name) != Some(text)) {
            let (path, is_added) = (self.place.join(name), !old.contains_key(name));
            let clashes = |other: &PathBuf| other.starts_with(&path) || path.starts_with(other);
            if Withheld::would_take(Path::new(name), text.as_bytes(), is_added) {
                return Err(format!("has {name}, which an export would leave out as part of a suite"));
            } else if is_added && self.hashes.keys().any(clashes) {
                return Err(format!("has {name}, which makes a folder of a file, or a file of a folder"));
            } else if is_added && repo.as_ref().is_some_and(|repo| repo.ignores(&path).unwrap_or(false)) {
                return Err(format!("has {name}, which git ignores, so that no export would have it"));
            }
        }
        Ok(())
    }

    /// The error completes "it ...".
    pub fn vet(&self, new: &Files, freedom: Freedom) -> Result<(), String> {
        let Some(old) = self.saved.get(SKILL_FILE).map(|text| files::plain(text)) else { return Ok(()) };
        let new = new.get(SKILL_FILE).ok_or("removes SKILL.md")?;
        let (old, new) = (Parts::of(&old), Parts::of(new));
        let (Some((old_keys, old_description)), Some((keys, description))) = (&old.head, &new.head) else {
            return Err(
                "breaks the front matter, which must stand between two lines of `---` at the top".to_owned()
            );
        };
        if keys != old_keys || freedom == Freedom::Body && description != old_description {
            let but = if freedom == Freedom::Body { "" } else { " beyond its description" };
            return Err(format!("changes the front matter{but}"));
        } else if freedom == Freedom::Description && new.body.trim() != old.body.trim() {
            return Err("changes more than the description".to_owned());
        } else if description == old_description {
            return Ok(());
        }
        let read =
            data::yaml(&description.join("\n")).map_err(|why| format!("breaks the front matter: {why}"))?;
        match read["description"].as_str().map(|text| text.trim().chars().count()) {
            None | Some(0) => Err("breaks the front matter, which has no description".to_owned()),
            Some(1..=MAX_DESCRIPTION_CHARS) => Ok(()),
            Some(_) => Err(format!("has a description of over {MAX_DESCRIPTION_CHARS} characters")),
        }
    }
}

/// By lines, as agents read front matter that is not quite YAML.
struct Parts<'t> {
    /// The other lines of the front matter, and those of the description.
    head: Option<(Vec<&'t str>, Vec<&'t str>)>,
    body: &'t str,
}

impl Parts<'_> {
    fn of(text: &str) -> Parts<'_> {
        let (head, body) = front_matter(text);
        let mut within = false;
        let is_other = |line: &&str| {
            within = line.starts_with("description:") || within && line.starts_with([' ', '\t']);
            !within
        };
        let lines = head.map(|head| head.lines().map(str::trim_end).filter(|line| !line.is_empty()));
        Parts { head: lines.map(|lines| lines.partition(is_other)), body }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_freedom_allows_only_its_own_edits() {
        let files = |text: &str| Files::from([(SKILL_FILE.to_owned(), text.to_owned())]);
        let skill = Skill {
            name: "a".into(),
            folder: "skills/a".into(),
            place: "a".into(),
            edit: vec!["**".into()],
            saved: files("\u{feff}---\r\nname: a\r\ndescription: Use when: x\r\n---\r\nOld\r\n"),
            hashes: BTreeMap::new(),
        };
        for (text, allowed) in [
            ("---\nname: a\ndescription: Use when: x\n---\nNew", [true, false, true]),
            ("---\ndescription: >\n  For\n\n  y\nname: a\n---\nOld", [false, true, true]),
            ("---\nname: a\ndescription: For y\n---\nNew", [false, false, true]),
            ("---\nname: a\ndescription: Use when: y\n---\nOld", [false; 3]),
            ("---\nname: a\ndescription: y\nallowed-tools: Bash\n---\nOld", [false; 3]),
            ("---\nname: a\ndescription: y\n  hooks: z\n---\nOld", [false; 3]),
            ("---\nname: b\ndescription: Use when: x\n---\nOld", [false; 3]),
            ("---\nname: a\n---\nOld", [false; 3]),
            ("name: a\ndescription: Use when: x\n---\nNew", [false; 3]),
        ] {
            let freedoms = [Freedom::Body, Freedom::Description, Freedom::Both];
            assert_eq!(freedoms.map(|freedom| skill.vet(&files(text), freedom).is_ok()), allowed, "{text}");
        }
        let names = ["SKILL.md", "a/b.md", "a/SKILL.md", "../x", "/x", ".claude/x", "a/.git/x"];
        assert_eq!(names.map(|name| skill.may_edit(name)), [true, true, false, false, false, false, false]);
    }
}
