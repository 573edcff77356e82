//! The files that a trial changed, as diffs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use tokio::task::block_in_place;

use super::{FileChange, Patience, Story, diff};
use crate::process::helper;
use crate::record::Start;
use crate::secret::Veil;
use crate::task::Task;
use crate::text::{count, some_of};
use crate::world::{Change, Changes, FileState, Recall, Refs, Snapshot, World};

const MAX_DIFFS: usize = 40;
const MAX_NAMED: usize = 1000;
const MAX_REMEMBERED_BYTES: usize = 32 << 20;

/// What files held after setup, by digest. Most trials of a task start alike, so each is sought once.
#[derive(Default)]
pub struct Originals(Mutex<(BTreeMap<String, Option<String>>, usize)>);

impl Originals {
    fn get(&self, state: &FileState) -> Option<Option<String>> {
        self.0.lock().ok()?.0.get(&state.sha256).cloned()
    }

    fn remember(&self, state: &FileState, text: Option<String>) {
        let Ok(mut guard) = self.0.lock() else { return };
        let (texts, bytes) = &mut *guard;
        if *bytes < MAX_REMEMBERED_BYTES {
            *bytes += text.as_ref().map_or(0, String::len);
            texts.insert(state.sha256.clone(), text);
        }
    }

    /// By name, those that can be found.
    async fn find(
        &self,
        wanted: Vec<(&String, &FileState)>,
        (task, start, world): (&Task, &Start, &World),
        patience: &Patience,
    ) -> BTreeMap<String, String> {
        let (mut found, mut blobs) = (BTreeMap::new(), BTreeMap::new());
        for (name, state) in wanted.into_iter().filter(|(_, state)| state.size <= diff::MAX_FILE_BYTES) {
            let target = in_bare_repository(name, &start.snapshot).and_then(|(refs, path)| refs.get(path));
            match state.fixture(task, name).or(target).cloned().map(Some).or_else(|| self.get(state)) {
                Some(known) => found.extend(known.map(|text| (name.clone(), text))),
                None => drop(blobs.insert(name.clone(), state.clone())),
            }
        }
        if let Some(left) = patience.left().filter(|_| !blobs.is_empty() && !start.snapshot.refs.is_empty()) {
            let snapshot = Snapshot { blobs, refs: start.snapshot.refs.clone(), ..Snapshot::default() };
            let request = Recall { world: world.clone(), snapshot };
            let answer = helper::ask(&request, left, &patience.interrupts).await;
            let texts = answer.ok().and_then(Result::ok).unwrap_or_default();
            for ((name, state), text) in request.snapshot.blobs.into_iter().zip(texts) {
                self.remember(&state, text.clone());
                found.extend(text.map(|text| (name, text)));
            }
        }
        found.retain(|_, text| !text.contains('\0'));
        found
    }
}

/// A remote is evidence like any other folder, but of its files only the refs mean anything to a reader.
fn in_bare_repository<'a>(name: &'a str, snapshot: &'a Snapshot) -> Option<(&'a Refs, &'a str)> {
    snapshot.refs.iter().find_map(|(folder, refs)| {
        let path = name.strip_prefix(folder)?.strip_prefix('/')?;
        let has = |file: &str| snapshot.blobs.contains_key(&format!("{folder}/{file}"));
        (has("HEAD") && has("config")).then_some((refs, path))
    })
}

pub async fn add(
    story: &mut Story,
    (task, start, root): (&Task, &Start, PathBuf),
    originals: &Originals,
    veil: &Veil,
    patience: &Patience,
) {
    let world = World::at(root, start.world.clone());
    let Changes { found, removed } = block_in_place(|| Changes::of(&world.root, &start.snapshot, task));
    if removed.is_none() {
        story.notes.push(format!("Only the first {} names in its world were read.", Changes::MAX_ENTRIES));
    }
    // A name, where it is now unless it was removed, and what it was after setup.
    let (mut files, mut unread) = (Vec::new(), Vec::new());
    for (name, path, change) in &found {
        match change {
            Change::Generated => unread.push(veil.shown(name)),
            Change::Link => files.push((name, Some(path), None)),
            Change::File { before, .. } => files.push((name, Some(path), *before)),
        }
    }
    files.extend(removed.into_iter().flatten().map(|name| (name, None, start.snapshot.blobs.get(name))));
    files.retain(|(name, ..)| {
        in_bare_repository(name, &start.snapshot).is_none_or(|(_, path)| path.starts_with("refs/"))
    });
    // A thousand new files must not crowd out the one that was changed.
    files.sort_by_key(|&(name, now, before)| (before.is_none(), now.is_none(), name));
    if !unread.is_empty() {
        story.notes.push(format!("Dependency and build folders are not compared: {}.", some_of(&unread)));
    }
    if files.len() > MAX_NAMED {
        story.notes.push(format!("Left out: {}.", count(files.split_off(MAX_NAMED).len(), "more file")));
    }

    let wanted = files.iter().take(MAX_DIFFS).filter_map(|&(name, _, before)| Some((name, before?)));
    let old = originals.find(wanted.collect(), (task, start, &world), patience).await;
    let describe =
        |(index, (name, now, before)): (usize, (&String, Option<&PathBuf>, Option<&FileState>))| {
            let link = now.and_then(|path| path.read_link().ok());
            let change = match (before, now) {
                _ if link.is_some() => "link",
                (None, _) => "new",
                (_, None) => "removed",
                _ => "changed",
            };
            let text =
                || now.map_or(Ok(String::new()), |path| diff::text_of(path)).map(|text| veil.shown(&text));
            let (diff, note) = match (link, old.get(name)) {
                (Some(to), _) => {
                    (None, Some(format!("to {}; setup may have made it", veil.shown(&to.to_string_lossy()))))
                }
                _ if index >= MAX_DIFFS => {
                    (None, Some(format!("only the first {MAX_DIFFS} files are shown")))
                }
                _ if patience.left().is_none() => (None, Some("there was no time to read it".to_owned())),
                (_, old) => match text() {
                    Err(why) => (None, Some(format!("not shown, as it is {why}"))),
                    Ok(new) if before.is_some() && old.is_none() => {
                        let lines: Vec<String> = new.lines().map(|line| format!("  {line}")).collect();
                        (
                            Some(lines.join("\n")),
                            now.map(|_| "as it is now; the earlier text was not kept".to_owned()),
                        )
                    }
                    Ok(new) => (Some(diff::unified(&veil.shown(old.map_or("", |old| old)), &new)), None),
                },
            };
            FileChange { path: veil.shown(name), change, diff: diff.unwrap_or_default(), note }
        };
    story.files = block_in_place(|| files.into_iter().enumerate().map(describe).collect());
}
