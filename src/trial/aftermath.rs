//! What is kept of a run once the agent is gone. Nothing that it left is trusted.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{Context, Lender};
use crate::driver::Agent;
use crate::error::{IoContext, Result};
use crate::export::FOLDER_NAME;
use crate::fs;
use crate::process::Ending;
use crate::record::Aftermath;
use crate::secret::Secrets;
use crate::store::RunFolder;
use crate::trace::Trace;
use crate::world::{Workspace, World};

const MAX_SESSION_FILES: usize = 1000;
const MAX_NAMED: usize = 100;
/// The search for credentials passes over larger files, and gives up after this long.
const MAX_SEARCHED_BYTES: u64 = 64 << 20;
const SEARCH_TIME: Duration = Duration::from_secs(10);

pub struct Remains<'a> {
    pub agent: &'a Agent,
    pub workspace: &'a Workspace,
    pub folder: &'a RunFolder,
    pub export: Option<&'a Lender>,
    pub ending: Ending,
    pub trace: &'a Trace,
    pub stderr: String,
    /// `None` if the run's are no longer known, as when the key has changed since a crash.
    pub secrets: Option<Secrets>,
}

/// Moves the world and the transcripts to the run's folder, and notes what the agent did to the
/// rest. If a crash cuts this short, it can be done again.
pub fn collect(context: &Context, remains: Remains) -> Result<Aftermath> {
    let Remains { agent, workspace, folder, export, ending, trace, stderr, secrets } = remains;
    let (plan, known, secrets) = (&context.plan, secrets.is_some(), secrets.unwrap_or_default());
    match workspace.real_folder(Path::new("world")) {
        Some(world) => std::fs::rename(&world, folder.world()).at("move", &world)?,
        // An agent that removed its world left an empty one.
        None => fs::create_dir(&folder.world())?,
    }
    let world = World::at(folder.world(), workspace.world().seen_at);
    let saved = match agent.kind.transcripts.and_then(|folder| workspace.real_folder(Path::new(folder))) {
        Some(_) if !known => withhold_transcripts(folder)?,
        Some(from) => copy_transcripts(&from, folder, &secrets, plan.limits.stream_bytes)?,
        None => Vec::new(),
    };
    // Those of subagents lie deeper than the run's own.
    let depth = |path: &String| path.ends_with(".jsonl").then(|| path.matches('/').count().max(2));
    let own = saved.iter().filter_map(depth).min();
    let (transcripts, session_files) =
        saved.into_iter().partition(|path| own.is_some() && depth(path) == own);
    let changes = export.map(|export| export.changes(workspace)).unwrap_or_default();
    let too_large = |entry: &fs::Entry| {
        entry.path.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() > plan.limits.file_bytes)
    };
    let may_have_grown = |folder: &fs::Entry| {
        plan.plugin_writable || !changes.is_empty() || folder.relative != Path::new(FOLDER_NAME)
    };
    let mut oversized = None;
    let outline = world.outline(&[], |entry, size| {
        if entry.kind.is_file() && size > plan.limits.file_bytes {
            oversized.get_or_insert_with(|| entry.relative.clone());
        }
    });
    let oversized =
        oversized.or_else(|| Some(fs::walk(workspace.root(), may_have_grown).find(too_large)?.relative));
    Ok(Aftermath {
        ending,
        stream_sha256: trace.sha256.clone(),
        world_outline: Some(outline),
        stderr,
        export_changes: changes.iter().take(MAX_NAMED).map(|path| secrets.redact(path)).collect(),
        transcripts,
        session_files,
        oversized_file: oversized.map(|name| secrets.redact(&name.to_string_lossy())),
        credential_in: if known {
            find_credential(&world, &secrets)
        } else {
            Some("(not searched)".to_owned())
        },
    })
}

fn withhold_transcripts(folder: &RunFolder) -> Result<Vec<String>> {
    let name = format!("{}/withheld.jsonl", RunFolder::TRANSCRIPTS);
    fs::create_dir(&folder.transcripts())?;
    let note = b"{\"withheld\": \"the credentials changed before this run could be redacted\"}\n";
    fs::replace(&folder.path().join(&name), note, false).map(|()| vec![name])
}

/// Copies the regular files under `from`, redacted, while they fit in `room`. Gives their new paths.
fn copy_transcripts(
    from: &Path,
    folder: &RunFolder,
    secrets: &Secrets,
    mut room: u64,
) -> Result<Vec<String>> {
    fs::remove(&folder.transcripts())?;
    let mut saved = Vec::new();
    let shallow = |entry: &fs::Entry| entry.relative.components().count() < 6;
    for entry in fs::walk(from, shallow).filter(|entry| entry.kind.is_file()).take(MAX_SESSION_FILES) {
        let size = fs::open(&entry.path).and_then(|file| file.metadata()).map(|meta| meta.len());
        let (Some(name), Some(left)) =
            (entry.relative.to_str(), size.ok().and_then(|size| room.checked_sub(size)))
        else {
            continue;
        };
        let name = format!("{}/{}", RunFolder::TRANSCRIPTS, secrets.redact(name));
        let to = folder.path().join(&name);
        match copy_redacted(&entry.path, &to, secrets).at("write", &to) {
            Err(error) if error.is_full_disk() => return Err(error),
            // Such as a name that is now too long. It is not worth a paid run.
            Err(_) => {}
            Ok(()) => saved.push(name),
        }
        room = left;
    }
    Ok(saved)
}

fn copy_redacted(from: &Path, to: &Path, secrets: &Secrets) -> io::Result<()> {
    to.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let (mut file, mut redactor, mut written) = (std::fs::File::create(to)?, secrets.redactor(), Ok(()));
    fs::stream(from, |piece| {
        if written.is_ok() {
            written = file.write_all(&redactor.push(piece));
        }
    })?;
    written.and_then(|()| file.write_all(&redactor.finish()))
}

/// The first file with a credential in its name or content. It stays: a world is evidence.
fn find_credential(world: &World, secrets: &Secrets) -> Option<String> {
    let started = Instant::now();
    let holds_one = |entry: &fs::Entry| {
        let mut redactor = secrets.redactor();
        redactor.push(entry.relative.as_os_str().as_bytes());
        if entry.kind.is_file() && entry.path.metadata().is_ok_and(|meta| meta.len() <= MAX_SEARCHED_BYTES) {
            let _ = fs::stream(&entry.path, |piece| drop(redactor.push(piece)));
        }
        redactor.finish();
        redactor.found()
    };
    let mut entries = fs::walk(&world.root, |_| true)
        .take_while(|_| !secrets.is_empty() && started.elapsed() < SEARCH_TIME);
    entries.find(holds_one).map(|entry| secrets.redact(&entry.relative.to_string_lossy()))
}
