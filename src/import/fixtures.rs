//! The files that a case brings with it.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::case::Case;
use super::keys::{Keys, text};
use super::rules::in_world;
use super::site::size;
use super::tree::SKILL_FILE;
use crate::fs;
use crate::task::{Content, DEFAULT_CWD, Fixture};

/// For one task.
const MAX_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 2000;
const MAX_ANNOUNCED: usize = 50;

impl Case {
    /// One entry of `files`: a path, `{path, content}`, or `{source, path}`. `root` is a folder to look in.
    pub fn stage_entry(&mut self, key: &str, root: Option<&str>, entry: &Value) {
        let keys = Keys::new(entry);
        let target =
            text(entry).or_else(|| keys.text(&["dest", "destination", "target", "path", "name", "filename"]));
        let source = keys.text(&["source", "src", "from"]).or_else(|| keys.text(&["path"]));
        let staged = match (keys.get(&["content", "contents"]), target, source) {
            (Some(Value::String(content)), Some(path), _) => {
                self.put(&path, content.clone().into_bytes(), false)
            }
            (None, Some(path), source) | (None, source @ None, Some(path)) => {
                let source = source.unwrap_or_else(|| path.clone());
                self.stage(&root.map_or(source.clone(), |root| format!("{root}/{source}")), &path)
            }
            _ => Err("write a path, or an object with `path` and `content`".to_owned()),
        };
        if let Err(why) = staged {
            self.block(key, why);
        }
    }

    /// Copies a file or folder that the suite names to `target`, in the agent's folder.
    pub fn stage(&mut self, named: &str, target: &str) -> Result<(), String> {
        let found = self.find(named)?;
        let skill = self.site.skill.as_ref().and_then(|skill| skill.folder.as_ref());
        if skill.is_some_and(|skill| skill.starts_with(&found) && *skill != found) {
            return Err(format!(
                "`{named}` holds the skill, which only an arm may bring; name the files that are needed"
            ));
        }
        if let Some(part) = skill.and_then(|skill| found.strip_prefix(skill).ok()) {
            let first = part.iter().next().and_then(|name| name.to_str()).unwrap_or(SKILL_FILE);
            if [SKILL_FILE, "references", "reference", "scripts"].contains(&first) {
                self.note_of_file("fixtures that are the skill's own instructions or scripts are not staged, as every arm would have them");
                return Ok(());
            } else if !["eval", "test", "fixture"].iter().any(|word| part.to_string_lossy().contains(word)) {
                self.note_of_file(format_args!(
                    "`{first}` is part of the skill, yet a fixture from it is staged in every arm"
                ));
            }
        }
        if found.is_dir() && self.site.path.starts_with(&found) {
            return Err(format!(
                "`{named}` holds the suite, with its answers; name the files that are needed"
            ));
        }
        let target: PathBuf =
            Path::new(target).components().skip_while(|part| *part == Component::ParentDir).collect();
        self.copy_fixtures(&found, &target)
    }

    /// Authors mean the suite's folder, the skill's, or the repository's root.
    fn find(&self, named: &str) -> Result<PathBuf, String> {
        let site = &self.site;
        let above = site.folder.parent().filter(|_| site.folder.ends_with("evals"));
        let skill = site.skill.as_ref().and_then(|skill| skill.folder.as_deref());
        let located =
            [Some(site.folder.as_path()), skill, above].map(|base| base.map(|base| site.locate(base, named)));
        let mut found = located.iter().flatten().flatten().flatten();
        let Some(first) = found.next() else {
            located.into_iter().flatten().next().transpose()?;
            let missing = || {
                format!("the fixture `{named}` is missing; add it beside the suite or in the skill's folder")
            };
            // The path may start with the skill's folder, under a name that it no longer has.
            let in_evals = named.split_once("/evals/").filter(|_| site.folder.ends_with("evals"));
            let bases = [Some((&site.tree.root, named)), in_evals.map(|(_, rest)| (&site.folder, rest))];
            return bases
                .into_iter()
                .flatten()
                .find_map(|(base, named)| site.locate(base, named).ok()?)
                .ok_or_else(missing);
        };
        let same = |other: &&PathBuf| {
            *other == first || fs::sha256(first).is_ok_and(|a| fs::sha256(other).is_ok_and(|b| a == b))
        };
        match found.find(|other| !same(other)) {
            Some(other) => Err(format!(
                "`{named}` could be {} or {}; rename one",
                site.tree.below(first).display(),
                site.tree.below(other).display()
            )),
            None => Ok(first.clone()),
        }
    }

    /// Leaves out the suite itself, what git ignores, and the files of a folder that `skip` holds for.
    pub fn copy(
        &mut self,
        from: &Path,
        target: &Path,
        mut skip: impl FnMut(&Case, &Path) -> bool,
    ) -> Result<(), String> {
        if !from.is_dir() {
            return self.copy_file(from, target);
        }
        let enter =
            |entry: &fs::Entry| !entry.path.ends_with(".git") && !entry.path.ends_with("node_modules");
        for entry in fs::walk(from, enter).filter(|entry| !entry.kind.is_dir() && enter(entry)) {
            if entry.path != self.site.path && !self.site.is_private(&entry.path) {
                let named = self.site.tree.below(&entry.path).to_string_lossy();
                let real = self.site.locate(&self.site.tree.root, &named)?;
                let real = real.ok_or_else(|| format!("`{named}` is a link to nothing; remove it"))?;
                if !(skip(self, &real) || real != entry.path && skip(self, &entry.path)) {
                    self.copy_file(&real, &target.join(&entry.relative))?;
                }
            }
        }
        Ok(())
    }

    fn copy_file(&mut self, file: &Path, target: &Path) -> Result<(), String> {
        let named = self.site.tree.below(file).display();
        if file.starts_with(&self.site.path)
            && file.parent() == Some(&self.site.folder)
            && self.site.path.is_file()
        {
            return Err(format!("`{named}` is the suite, with its answers; remove it from the fixtures"));
        }
        self.site.tree.hold(size(file, MAX_BYTES))?;
        let bytes = fs::read_up_to(file, MAX_BYTES as u64 + 1)
            .map_err(|error| format!("`{named}` cannot be read: {error}"))?;
        if file.ends_with(SKILL_FILE) {
            self.note_of_file("a fixture has a SKILL.md in it, which every arm can read");
        }
        self.put(&target.to_string_lossy(), bytes, fs::is_program(file))
    }

    pub fn put(&mut self, target: &str, bytes: Vec<u8>, executable: bool) -> Result<(), String> {
        let (path, files) = (in_world(target)?, &mut self.task.staging.files);
        files.retain(|file| file.path != path);
        let size = |file: &Fixture| match &file.content {
            Content::Text(text) => text.len(),
            Content::Hex(bytes) => bytes.len(),
        };
        let nested = |file: &Fixture| {
            Path::new(&path).starts_with(&file.path) || Path::new(&file.path).starts_with(&path)
        };
        if path == DEFAULT_CWD || files.iter().any(nested) {
            return Err(format!("`{target}` would be both a file and a folder; rename it"));
        } else if path.split('/').any(|part| part == ".git") {
            return Err(format!("`{target}` would be one of git's own files; remove it from the fixtures"));
        } else if files.len() == MAX_FILES || files.iter().map(size).sum::<usize>() + bytes.len() > MAX_BYTES
        {
            return Err(format!(
                "with `{target}`, the fixtures pass the limit of 16 MiB or {MAX_FILES} files; use fewer"
            ));
        }
        files.push(Fixture { path, content: bytes.into(), executable });
        Ok(())
    }

    /// Many prompts never say where their files are, and a prompt is sent unchanged.
    pub(super) fn announce_files(&mut self) {
        let staging = &mut self.task.staging;
        let start = format!("{DEFAULT_CWD}/");
        let names: Vec<&str> =
            staging.files.iter().filter_map(|file| file.path.strip_prefix(&start)).collect();
        if names.is_empty() {
            return;
        }
        let more = if names.len() > MAX_ANNOUNCED { "\n- and more" } else { "" };
        let list: String = names.iter().take(MAX_ANNOUNCED).map(|name| format!("\n- {name}")).collect();
        let before = staging.system_prompt.take().map(|text| text + "\n\n").unwrap_or_default();
        staging.system_prompt =
            Some(format!("{before}The user has put these files in the working directory:{list}{more}"));
    }
}
